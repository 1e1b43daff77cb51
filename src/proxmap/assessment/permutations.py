"""What the permutation tests share: shuffles, p-values and their adjustment."""

from collections.abc import Iterator

import numpy as np

from proxmap.errors import check_count
from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.seeds import generator

#: The level at which the verdict calls a result significant.
SIGNIFICANT = 0.05
_MOST_PERMUTATIONS = 10_000_000
_BATCH_CELLS = 2**20
_SAME_SHARE = 1e-12
_STREAM = 510


def check_permutations(permutations: object) -> int:
    """Return the `permutations` option as a whole number."""
    return check_count("permutations", permutations, highest=_MOST_PERMUTATIONS)


def shuffles(
    objects: int, permutations: int, seed: int, strata: Integers | None = None
) -> Iterator[Integers]:
    """Yield batches of random orders, one in each row. No object leaves its stratum."""
    random = generator(seed, _STREAM)
    size = max(1, _BATCH_CELLS // objects)
    for done in range(0, permutations, size):
        orders = np.tile(np.arange(objects), (min(size, permutations - done), 1))
        if strata is None:
            yield random.permuted(orders, axis=1, out=orders)
            continue
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            orders[:, members] = random.permuted(orders[:, members], axis=1)
        yield orders


def p_value(observed: float, permuted: Floats) -> float:
    """Return the share of statistics, the observed one included, that reach it or tie with it.

    The statistics are shares of variance, so a tie is judged against their whole, which is 1.
    """
    return (1 + int(np.count_nonzero(permuted >= observed - _SAME_SHARE))) / (1 + len(permuted))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values so that they bound the chance of any false finding."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p_values: Floats) -> Floats:
    """Adjust p-values so that they bound the expected share of false findings."""
    order = np.argsort(p_values)[::-1]
    adjusted = np.empty(len(order))
    scaled = p_values[order] * len(order) / np.arange(len(order), 0, -1)
    adjusted[order] = np.minimum.accumulate(scaled)
    return adjusted
