"""Measures, and dissimilarities computed on demand."""
