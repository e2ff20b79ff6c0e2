"""The corner that imports Ray: connecting, moving files, training and attacking on workers."""
