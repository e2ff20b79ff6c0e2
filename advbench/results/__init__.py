"""The result folder, and everything derived from its records."""
