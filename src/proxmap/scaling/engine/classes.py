"""Ordinal level without sorting in the loop: each pair gets a code, once.

A monotone fit is a rising sequence of levels. A pair with code 2u takes level u as its disparity.
A pair with code 2u + 1 is one of a run of primary ties, and takes its own distance, clipped to lie
between levels u and u + 1. So a fit needs only a sum for each level, and PAV on those.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import kernel
from proxmap.scaling.monotone import Flags, PairOrder

#: Above this many pairs, neighbours in rank share a level. The final score is always exact.
EXACT_PAIRS = 8192
_SHARED_LEVELS = 2048
# Levels narrow towards both ends, where outliers and twins lie, to this share of the pairs beyond.
_TAPER = 32
# Of two neighbouring levels, one is full or ends at a gap. Full ones number up to 1.5 times
# `_SHARED_LEVELS`, those at gaps 1 time, and those in the tapering ends fewer: 7 times in all.
_MOST_SHARED_LEVELS = 16 * _SHARED_LEVELS


class Classes(NamedTuple):
    """The condensed pairs' codes."""

    codes: NDArray[np.int32]
    #: A first guess at the levels, in the dissimilarities' unit, each twice as in `Refit.bounds`.
    bounds: NDArray[np.float32]
    has_ties: bool


def classify(values: Floats, order: PairOrder, ties: str, exact: bool) -> Classes:
    """Code condensed dissimilarities, whose order is known."""
    width = 1 if exact else max(1, len(order.positions) // _SHARED_LEVELS)
    codes = np.zeros(len(values), np.int32)
    levels = np.empty(len(order.positions) + 1 if width == 1 else _MOST_SHARED_LEVELS)
    count, has_ties = _assign(values, *order, width, ties == "primary", codes, levels)
    return Classes(codes, levels[:count].astype(np.float32).repeat(2), has_ties)


@kernel
def _assign(
    values: Floats,
    positions: Integers,
    rises: Flags,
    width: int,
    primary: bool,
    codes: NDArray[np.int32],
    levels: Floats,
) -> tuple[int, bool]:
    total = len(positions)
    # A level never spans a gap in the values, such as the one between two clusters.
    gap = (values[positions[total - 1]] - values[positions[0]]) / _SHARED_LEVELS
    level, members, has_ties = 0, 0, False
    levels[0] = 0.0
    start = 0
    while start < total:
        end = start + 1
        while end < total and not rises[end]:
            end += 1
        value = values[positions[start]]
        room = min(width, min(start, total - end) // _TAPER)
        # Freeing a run that is short even for a shared level would not move the map.
        if primary and end - start > (1 if width == 1 else 4 * width):
            if start and not members:
                levels[level] = (levels[level] + value) / 2
            code = 2 * level + 1
            level, members, has_ties = level + 1, 0, True
            levels[level] = value if end < total else 1e3 * value
        else:
            if members and (max(members, end - start) >= room or value - levels[level] > gap):
                level, members = level + 1, 0
            if not members:
                levels[level] = value
            code = 2 * level
            members += end - start
        for k in range(start, end):
            codes[positions[k]] = code
        start = end
    return level + 1, has_ties
