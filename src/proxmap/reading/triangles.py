"""The ways in which half of a matrix is typed."""

from dataclasses import dataclass

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.reading.grid import Mask


@dataclass(frozen=True)
class Triangle:
    """The square of cells that a triangle spans, and the half of it that holds the numbers."""

    rows: slice
    columns: slice
    is_lower: bool
    #: Whether the rows of an upper triangle all start in the first column.
    flush_left: bool

    def edge(self, values: Floats) -> Floats:
        """Return the long side, which is the matrix's diagonal or lies next to it."""
        return np.nan_to_num(values[:, 0] if self.flush_left else np.diagonal(values))

    def fill(self, square: Floats, values: Floats) -> Floats:
        """Write the triangle into both halves of a square of its own size, or one larger."""
        size, shift = len(values), len(square) - len(values)
        for at, cells in enumerate(values):
            if self.is_lower:
                row, others, given = at + shift, slice(0, at + 1), cells[: at + 1]
            else:
                row, others = at, slice(at + shift, None)
                given = cells[: size - at] if self.flush_left else cells[at:]
            square[row, others] = square[others, row] = given
        np.fill_diagonal(square, np.nan_to_num(np.diagonal(square)))
        return square


def find_triangle(numbers: Mask) -> Triangle | None:
    """Return the triangle that the marked cells form, gaps allowed, if they form one."""
    rows, columns = np.flatnonzero(numbers.any(axis=1)), np.flatnonzero(numbers.any(axis=0))
    if len(rows) < 2 or np.ptp(rows) != np.ptp(columns):
        return None
    spans = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    core = numbers[spans]
    lower = np.tri(len(core), dtype=bool)
    for half, is_lower, flush_left in (
        (lower, True, False),
        (lower.T, False, False),
        (lower[::-1], False, True),
    ):
        if not core[~half].any() and core[half].mean() > 0.7:
            return Triangle(*spans, is_lower, flush_left)
    return None
