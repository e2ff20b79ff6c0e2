"""Records on disk, and everything that is derived from them."""
