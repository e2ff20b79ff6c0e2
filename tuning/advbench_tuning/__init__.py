"""Searching a defense's parameters with Ray Tune, on validation data."""
