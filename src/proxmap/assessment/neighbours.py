"""Each object's nearest neighbours."""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.ties import TIE
from proxmap.runtime.compiling import kernel
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling.subsets import subset

_LISTED = 5
_MOST_OBJECTS = 10_000
_BLOCK_CELLS = 2**18


class Neighbours(NamedTuple):
    """The nearest neighbours of the objects at `positions`, nearest first.

    `nearest` holds positions too, and −1 where too few pairs are known. In a sample, they are the
    nearest within that sample.
    """

    positions: Integers
    nearest: Integers
    dissimilarities: Floats
    sampled: bool


def nearest_neighbours(d: Dissimilarities, seed: int) -> Neighbours:
    """Find five neighbours for each object, or for each of a sample of 10,000."""
    among = subset(d.labels, _MOST_OBJECTS, seed)
    count = min(_LISTED, len(among) - 1)

    def search(span: tuple[int, int]) -> tuple[Integers, Floats]:
        return smallest(d.block(among[slice(*span)], among), span[0], count)

    parts = run_tasks(search, spans(len(among), _BLOCK_CELLS // len(among)))
    columns, values = (np.concatenate(side) for side in zip(*parts, strict=True))
    rows = np.argsort(among)
    nearest = np.where(columns < 0, -1, among[columns])
    return Neighbours(among[rows], nearest[rows], values[rows], len(among) < len(d))


def smallest(block: Floats, first: int, count: int) -> tuple[Integers, Floats]:
    """Return the columns and values of each row's smallest cells, the earlier among tied ones.

    Missing cells are skipped, and so is row r's own column, `first` + r.
    """
    columns = np.full((len(block), count), -1, dtype=np.int64)
    values = np.full((len(block), count), np.inf)
    _keep_smallest(block, first, columns, values)
    return columns, np.where(columns < 0, np.nan, values)


@kernel
def _keep_smallest(block: Floats, first: int, columns: Integers, values: Floats) -> None:
    last = values.shape[1] - 1
    for r in range(len(block)):
        for c in range(block.shape[1]):
            raised = block[r, c] * (1 + TIE)
            if raised < values[r, last] and c != first + r:
                at = last
                while at > 0 and raised < values[r, at - 1]:
                    columns[r, at], values[r, at] = columns[r, at - 1], values[r, at - 1]
                    at -= 1
                columns[r, at], values[r, at] = c, block[r, c]
