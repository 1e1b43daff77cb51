"""The passes over pairs that the ball method needs. `objects` are positions, in label order."""

import numpy as np

from proxmap.grouping.tiles import visit_tiles
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.runtime.compiling import kernel
from proxmap.runtime.threads import run_tasks, spans

_TILE_CELLS = 150_000


def nearest_distances(d: Dissimilarities, objects: Integers) -> Floats:
    """Return each object's distance to the nearest of the others; NaN if all are missing."""
    nearest = np.full(len(objects), np.nan)

    def visit(rows: slice, columns: slice) -> None:
        tile = d.block(objects[rows], objects[columns])
        if rows == columns:
            np.fill_diagonal(tile, np.nan)
        np.fmin(nearest[rows], np.fmin.reduce(tile, axis=1), out=nearest[rows])
        np.fmin(nearest[columns], np.fmin.reduce(tile, axis=0), out=nearest[columns])

    visit_tiles(len(objects), visit, "Finding nearest neighbours")
    return nearest


def ball_contents(d: Dissimilarities, objects: Integers, reach: float) -> tuple[Floats, Floats]:
    """Count the objects within reach of each, itself included, and sum their distances."""
    counts, sums = np.zeros((2, len(objects)))

    def visit(rows: slice, columns: slice) -> None:
        tile = d.block(objects[rows], objects[columns])
        across = np.zeros((2, len(tile))) if rows == columns else (counts[columns], sums[columns])
        _tally(tile, reach, counts[rows], sums[rows], across[0], across[1])

    visit_tiles(len(objects), visit, "Counting the balls")
    return counts, sums


def contents_among(
    d: Dissimilarities, objects: Integers, members: Integers, reach: float
) -> tuple[Floats, Floats]:
    """Count the `members` within reach of each object, and sum their distances."""
    counts, sums = np.zeros((2, len(objects)))
    height = min(len(members), round(_TILE_CELLS**0.5))

    def visit(span: tuple[int, int]) -> None:
        columns = slice(*span)
        for start, stop in spans(len(members), height):
            tile = d.block(members[start:stop], objects[columns])
            unused = np.zeros(len(tile))
            _tally(tile, reach, unused, unused, counts[columns], sums[columns])

    run_tasks(visit, spans(len(objects), _TILE_CELLS // height))
    return counts, sums


@kernel
def _tally(
    tile: Floats,
    reach: float,
    row_counts: Floats,
    row_sums: Floats,
    column_counts: Floats,
    column_sums: Floats,
) -> None:
    for r in range(tile.shape[0]):
        row, count, total = tile[r], 0.0, 0.0
        for c in range(len(row)):
            inside = 1.0 if row[c] <= reach else 0.0
            length = row[c] if row[c] <= reach else 0.0
            count += inside
            total += length
            column_counts[c] += inside
            column_sums[c] += length
        row_counts[r] += count
        row_sums[r] += total
