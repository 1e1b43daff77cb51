"""The formats of figure files, which can be checked without loading matplotlib."""

FIGURE_FORMATS = ("png", "svg", "pdf")
