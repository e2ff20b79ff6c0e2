"""Published defenses that new ones are compared with."""
