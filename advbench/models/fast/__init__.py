"""The fast path on a CPU: the same arithmetic as transformers' with less waste, and 8 bits for screening."""
