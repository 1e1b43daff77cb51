"""Rankings: the multidimensional mean and its relatives."""
