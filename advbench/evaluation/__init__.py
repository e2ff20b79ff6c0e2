"""Turning attacks on a predictor into checked records."""
