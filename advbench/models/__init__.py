"""Finding, tokenizing for and running transformer models."""
