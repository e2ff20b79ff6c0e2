"""Published defenses that new ones are compared with.

Their defaults are those of the published code. Each file's docstring says where it departs from its paper.
"""
