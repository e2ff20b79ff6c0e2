"""The built-in defenses, a file each."""
