"""The ways in which half of a matrix is typed."""

from dataclasses import dataclass, replace

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.reading.cells import NUMBER, TEXT
from proxmap.reading.grid import Grid, Mask, grid_of_rows

_LARGEST_ATLAS = 1000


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


def with_labels_in_front(grid: Grid) -> Grid:
    """Move labels from the diagonal, where a road atlas prints them, to a column of their own."""
    if not 3 <= min(grid.kinds.shape) <= max(grid.kinds.shape) <= _LARGEST_ATLAS:
        return grid
    words, numbers = grid.kinds == TEXT, grid.kinds >= NUMBER
    starts = words[:-2, :-2] & words[1:-1, 1:-1] & words[2:, 2:]
    starts &= (numbers[1:-1, :-2] & numbers[2:, :-2]) | (numbers[:-2, 1:-1] & numbers[:-2, 2:])
    if not starts.any():
        return grid
    top, left = (int(at) for at in np.argwhere(starts)[0])
    count = int(np.append(np.diagonal(words[top:, left:]), False).argmin())
    rows = [grid.row(row) for row in range(len(words))]
    labels = [rows[top + at][left + at] for at in range(count)]
    if words[top : top + count].sum() > count or len(set(labels)) < count:
        return grid
    for at, label in enumerate(labels):
        rows[top + at][left + at] = "0"
        rows[top + at][:left] = [label]
    moved = grid_of_rows(rows, grid.lines.tolist())
    return replace(grid, kinds=moved.kinds, values=moved.values, texts=moved.texts)
