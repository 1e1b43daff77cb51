"""Choosing columns, missing cells, standardising and directions."""
