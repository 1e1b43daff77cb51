"""How well groups and their members withstand a change of the sample."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxmap.clustering.space import Space
from proxmap.core.arrays import Floats, Integers
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks

RESAMPLES = 20
# A resample holds this share of the objects. Copies, as in a bootstrap, would distort neighbours.
_SHARE = 0.8


class Stability(NamedTuple):
    """Each group's mean Jaccard index with its best match; how often each object stays in it."""

    groups: Floats
    objects: Floats


def resample(
    space: Space,
    membership: Integers,
    count: int,
    divide: Callable[[Integers], Integers],
    most: int,
    seed: int,
) -> Stability:
    """Divide subsamples of at most `most` objects afresh, and compare with `membership`.

    `divide` is given places in the space. An object that is left out follows its nearest neighbour
    in the subsample, and a new group counts as the old one from which it has the most members.
    """
    n = len(space)

    def run(turn: int) -> tuple[Floats, Floats]:
        size = min(most, max(1, round(_SHARE * n)))
        kept = np.sort(generator(seed, Stream.GROUP_RESAMPLES, turn).permutation(n)[:size])
        old, new = membership[kept], divide(kept)
        both = np.zeros((count, new.max() + 1))
        np.add.at(both, (old, new), 1)
        sizes = both.sum(axis=1)
        jaccard = (both / np.maximum(sizes[:, None] + both.sum(axis=0) - both, 1)).max(axis=1)
        placed = new[space.nearest_among(kept)]
        return np.where(sizes > 0, jaccard, np.nan), both.argmax(axis=0)[placed] == membership

    jaccard, stays = map(np.array, zip(*run_tasks(run, range(RESAMPLES)), strict=True))
    with np.errstate(invalid="ignore"):
        return Stability(np.nansum(jaccard, 0) / (jaccard >= 0).sum(axis=0), stays.mean(axis=0))
