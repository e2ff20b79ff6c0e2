"""The fast path on a CPU: the same arithmetic as transformers' with less waste, and a rough kind for guesses."""
