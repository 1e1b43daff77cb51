"""Maps: classical and stress-based multidimensional scaling."""
