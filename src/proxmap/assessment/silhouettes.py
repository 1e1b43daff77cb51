"""Mean distances from objects to groups, and the silhouettes that follow from them."""

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.compiling import kernel


def mean_distances(tile: Floats, row_groups: Integers, own: Integers, groups: int) -> Floats:
    """Return the mean distance from each column's object to each group of the rows' objects.

    The objects of the columns, whose groups are `own`, are among those of the rows, and do not
    count themselves. The result has a row for each group, with NaN where no pair is known.
    """
    sums = np.zeros((groups, tile.shape[1]))
    gaps = np.zeros_like(sums)
    _add_rows(tile, row_groups, sums, gaps)
    known = np.bincount(row_groups, minlength=groups)[:, None] - gaps
    known[own, np.arange(len(own))] -= 1
    return np.divide(sums, known, out=np.full_like(sums, np.nan), where=known > 0)


def silhouettes(means: Floats, own: Integers) -> tuple[Floats, Floats]:
    """Return (b − a) / max(a, b) for each column of `mean_distances`, 0 if undefined, and a."""
    entries = own, np.arange(len(own))
    others = means.copy()
    others[entries] = np.nan
    within, between = means[entries], np.fmin.reduce(others, axis=0)
    larger = np.maximum(within, between)
    return np.divide(between - within, larger, out=np.zeros(len(own)), where=larger > 0), within


@kernel
def _add_rows(tile: Floats, row_groups: Integers, sums: Floats, gaps: Floats) -> None:
    for r in range(tile.shape[0]):
        row, total, missing = tile[r], sums[row_groups[r]], 0
        for c in range(len(row)):
            total[c] += row[c] if row[c] >= 0 else 0.0
            missing += not row[c] >= 0
        for c in range(len(row) if missing else 0):
            gaps[row_groups[r], c] += not row[c] >= 0
