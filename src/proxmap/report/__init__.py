"""The writers, which loop over the sections of an analysis and compute nothing."""
