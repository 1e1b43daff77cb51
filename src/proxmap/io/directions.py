"""A decision table's row of directions, whose words would pass for a header or a footnote."""

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.preferences import END_ROWS
from proxmap.io.cells import NUMBER, TEXT, Grid

# The row is looked for this far from either end, which leaves room for titles and footnotes.
_REACH = END_ROWS + 7


def mark_directions(grid: Grid, transposed: bool) -> None:
    """Turn min and max, cost and benefit, or − and + into −1 and 1, under a name such as Type."""
    kinds = grid.kinds.T if transposed else grid.kinds
    lines = range(len(kinds))
    for line in sorted({*lines[:_REACH], *lines[-_REACH:]})[1:]:
        filled = np.flatnonzero(kinds[line])
        if len(filled) < 2 or kinds[line, filled[0]] != TEXT:
            continue
        name = grid.cell(filled[0], line) if transposed else grid.cell(line, filled[0])
        # A header such as "type, min, max" has no line as full before it.
        if not (
            vocabulary.DIRECTION.fullmatch(name) and kinds[:line, filled[1:]].all(axis=1).any()
        ):
            continue
        cells = grid.column(line, filled) if transposed else [grid.row(line)[at] for at in filled]
        signs = [
            bool(vocabulary.BENEFIT.fullmatch(cell)) - bool(vocabulary.COST.fullmatch(cell))
            for cell in cells[1:]
        ]
        if all(signs):
            where = (filled[1:], line) if transposed else (line, filled[1:])
            grid.kinds[where], grid.values[where] = NUMBER, signs
