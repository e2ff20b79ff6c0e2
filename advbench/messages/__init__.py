"""What people read while a command runs, and how their own text is kept harmless in it."""
