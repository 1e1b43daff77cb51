"""Mapping and placing Parquet part by part, in bounded memory, on any executor."""
