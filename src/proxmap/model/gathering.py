"""Reading blocks of a stored triangle."""

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.compiling import kernel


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
