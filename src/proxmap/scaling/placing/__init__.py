"""Putting new objects on a map that does not move."""
