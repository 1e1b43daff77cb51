"""Vegetation tables on the Braun-Blanquet scale of cover, whose symbols are no numbers."""

from dataclasses import replace

import numpy as np

from proxmap.core.result import Note
from proxmap.io.cells import NUMBER, TEXT, Grid, grid_of_rows

# Van der Maarel (1979), Vegetatio 39, 97–114.
_ORDINAL = {"r": 1, "+": 2, "1": 3, "2m": 4, "2": 5, "2a": 5, "2b": 6, "3": 7, "4": 8, "5": 9}
_ORDINAL |= dict.fromkeys(["", ".", "·", "-", "0"], 0)
# So many rows and columns show whether to look further.
_GLANCED_ROWS, _GLANCED_COLUMNS = 300, 20
# Beside the symbols stand names, and above them headings and facts about each relevé.
_MOSTLY = 0.6


def _has_plus_among_digits(grid: Grid) -> bool:
    """Glance at a corner, since spelling out every cell of a large file is slow."""
    kinds = grid.kinds[:_GLANCED_ROWS, :_GLANCED_COLUMNS]
    mixed = np.flatnonzero((kinds >= NUMBER).any(axis=0)).tolist()
    return any("+" in grid.column(at, np.flatnonzero(kinds[:, at] == TEXT)) for at in mixed)


def with_cover_as_numbers(grid: Grid) -> Grid:
    """Put van der Maarel's numbers in place of the symbols, if the cells are on that scale."""
    if not _has_plus_among_digits(grid):
        return grid
    cells = np.array([grid.row(row) for row in range(len(grid.kinds))], dtype=object)
    scores = np.vectorize(lambda cell: _ORDINAL.get(cell, -1))(cells)
    filled = cells != ""
    columns = ((scores >= 0).mean(axis=0) > _MOSTLY) & (scores > 0).any(axis=0)
    columns |= (scores[1:] == 0).all(axis=0) & filled[1:].any(axis=0)
    if columns.sum() < 2:
        return grid
    rows = ((scores >= 0)[:, columns].mean(axis=1) > _MOSTLY) & filled[:, columns].any(axis=1)
    # The header may number the relevés from 1.
    top = int((filled[:, columns].mean(axis=1) > _MOSTLY).argmax())
    rows[top] &= len(set(cells[top, columns])) < columns.sum()
    symbols = (scores >= 0) & np.outer(rows, columns)
    # One row or column of + and - gives the directions of criteria; without digits, they are tests.
    rare = symbols & np.isin(scores, (1, 2))
    if min(rare.any(axis=0).sum(), rare.any(axis=1).sum()) < 2 or scores[symbols].max() <= 2:
        return grid
    cells[symbols] = scores[symbols].astype(str)
    scored = grid_of_rows(cells.tolist(), grid.lines.tolist())
    text = (
        "The cells are on the Braun-Blanquet scale of cover: . r + 1 2 3 4 5 became van der "
        "Maarel's 0 1 2 3 5 7 8 9. The rows are the objects, unless `transpose` is set."
    )
    notes = [*grid.notes, Note("cover-scale", text)]
    return replace(grid, kinds=scored.kinds, values=scored.values, texts=scored.texts, notes=notes)
