"""Numbers for groups that do not depend on the order of the rows."""

import numpy as np

from proxmap.model.arrays import Integers, read_only
from proxmap.model.labels import Labels


def by_size(parts: Integers, labels: Labels) -> Integers:
    """Renumber groups from 0, the largest first and then by their lowest label."""
    sizes = np.bincount(parts)
    lowest = np.full(len(sizes), len(labels))
    np.minimum.at(lowest, parts, labels.ranks)
    numbers = np.empty(len(sizes), dtype=np.int64)
    numbers[np.lexsort((lowest, -sizes))] = np.arange(len(sizes))
    return read_only(numbers[parts])


def group_names(membership: Integers) -> tuple[str, ...]:
    """Name the groups "1", "2", …."""
    return tuple(map(str, range(1, membership.max() + 2)))
