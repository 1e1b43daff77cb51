"""From bytes to cells, to a layout, to a table or a matrix."""
