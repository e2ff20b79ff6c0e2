"""Word lists, synonyms and helper models that recipes draw on."""
