"""Prompted language models as classifiers, with and without DDM."""
