"""Unfolding: people and items on one map."""
