"""The steps behind each result, as tables: `--explain` prints them, and the workbook holds them."""
