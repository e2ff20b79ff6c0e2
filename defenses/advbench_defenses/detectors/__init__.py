"""Detectors give each word of a text a score; higher means more suspicious."""
