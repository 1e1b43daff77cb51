"""Moving cells into and out of a stored triangle."""

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import kernel

# Rows that are read down their columns together, and so must stay in the cache.
_STRIP = 16


@kernel
def gather(
    cells: Floats, offsets: Integers, rows: Integers, columns: Integers, out: Floats
) -> None:
    """Fill `out` with δ(row, column), where pair i < j is ``cells[offsets[i] + j]``."""
    for r in range(len(rows)):
        i = rows[r]
        for c in range(len(columns)):
            j = columns[c]
            out[r, c] = 0.0 if i == j else cells[offsets[min(i, j)] + max(i, j)]


@kernel
def fold_rows(square: Floats, offsets: Integers, first: int, last: int, cells: Floats) -> bool:
    """Tell whether some rows equal their columns, and copy their pairs unless `cells` is empty."""
    differences = 0
    for top in range(first, last, _STRIP):
        bottom = min(top + _STRIP, last)
        for i in range(top, bottom if len(cells) else top):
            row, out = square[i, i + 1 :], cells[offsets[i] + i + 1 :]
            for j in range(len(row)):
                out[j] = row[j]
        for j in range(np.uint64(top), np.uint64(len(square))):
            for k in range(np.uint64(top), np.uint64(bottom)):
                differences += square[j, k] != square[k, j]
    return differences == 0
