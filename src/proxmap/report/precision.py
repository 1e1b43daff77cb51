"""How many decimals a table's numbers show, in the page and in the workbook alike."""

import math
from typing import Any

import numpy as np

_DIGITS = 4
_PLAIN_FROM, _PLAIN_BELOW = 1e-5, 1e12


def plain_cells(column: Any) -> list[Any]:
    """Return a column as Python's own values, with None for a missing number and "∞" as text."""
    cells = column.tolist() if isinstance(column, np.ndarray) else list(column)
    return [_plain(cell.item() if isinstance(cell, np.generic) else cell) for cell in cells]


def is_number(cell: Any) -> bool:
    """Whether a plain cell is a number."""
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def column_decimals(cells: list[Any]) -> list[int | None]:
    """Give each cell its decimals, or None where it needs an exponent.

    A column of one quantity shows the same decimals throughout: up to four digits of its
    typical value. Where counts and fractions stand in one column, the counts show none.
    """
    sizes = np.abs([cell for cell in cells if isinstance(cell, float)])
    largest = sizes.max(initial=0)
    # What is tiny beside the largest is rounding, and says nothing of the column.
    fractional = sizes[(sizes % 1 != 0) & (sizes > 1e-12 * largest)]
    typical = float(np.median(fractional)) if len(fractional) else 0.0
    decimals = max(0, _DIGITS - 1 - math.floor(math.log10(typical))) if typical else 0
    most = _DIGITS if largest > 0.05 else 9
    shared = None if 0 < typical < _PLAIN_FROM else min(decimals, most)
    return [
        0 if not isinstance(cell, float) else shared if abs(cell) < _PLAIN_BELOW else None
        for cell in cells
    ]


def _plain(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else "∞" if cell > 0 else "−∞"
    return cell
