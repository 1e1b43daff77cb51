"""The kernels of ordinal scaling: the pairs' order, exact monotone regression, and levels.

The search sorts nothing in its loop: each pair gets a code, once. A monotone fit is a rising
sequence of levels. A pair with code 2u takes level u as its disparity. A pair with code 2u + 1 is
one of a run of primary ties, and takes its own distance, clipped to lie between levels u and u + 1.
So a fit needs only a sum for each level, and PAV on those.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.compiling import bare_kernel, kernel
from proxmap.core.threads import run_tasks, spans
from proxmap.scaling.vectors import as_written

#: An array in whichever number type a problem has.
Cells = NDArray[Any]
Flags = NDArray[np.bool_]
Ends = NDArray[np.uint32]

# Up to this length, an insertion sort beats a call of NumPy.
_SHORT_RUN = 48
# The pairs of one task, whose temporary arrays stay in the cache.
_STRETCH = 2**18
# Where ranks share levels, about so many stay in the cache and still give the map of exact ranks.
_SHARED_LEVELS = 2048
# Levels narrow towards both ends, where outliers and twins lie, to this share of the pairs beyond.
_TAPER = 32
# Of two neighbouring levels, one is full or ends at a gap. Full ones number up to 1.5 times
# `_SHARED_LEVELS`, those at gaps 1 time, and those in the tapering ends fewer: 7 times in all.
_MOST_SHARED_LEVELS = 16 * _SHARED_LEVELS
# Freeing a run of ties that fills fewer shared levels than this would not move the map.
_FREED_WIDTHS = 4
# The level above the last run of ties starts at this multiple of it, where it clips nothing.
_OPEN_TOP = 1e3
# Each level is held at its last value by this mass, which counts only if no pair touches it.
_ANCHOR = 1e-30


class PairOrder(NamedTuple):
    """The observed pairs from the most alike to the least."""

    #: Their places in the condensed matrix.
    positions: Integers
    #: Whether each begins a new value, rather than being tied with the one before.
    rises: Flags


class Levels(NamedTuple):
    """The pairs' codes, and a first guess at the levels."""

    codes: Cells
    #: Each level twice, so that entries c and c + 1 clip a pair of code c.
    bounds: Cells
    #: Whether any code is odd.
    has_ties: bool


def order_pairs(values: Floats) -> PairOrder:
    """Sort dissimilarities, leaving out the NaN.

    Sorting plain integers is several times faster than an argsort, so each key is the leading bits
    of a value followed by its position. Values that share those bits are then put right.
    """
    position_bits = np.uint64(max(1, len(values)).bit_length())
    keys = np.abs(values).view(np.uint64)
    keys >>= position_bits - np.uint64(1)
    keys <<= position_bits
    for first, last in spans(len(keys), _STRETCH):
        keys[first:last] |= np.arange(first, last, dtype=np.uint64)
    keys.sort()
    keys = keys[: len(keys) - np.count_nonzero(np.isnan(values))]
    rises = np.ones(len(keys), dtype=bool)
    for first, last in spans(len(keys) - 1, _STRETCH):
        leading = keys[first : last + 1] >> position_bits
        rises[first + 1 : last + 1] = leading[1:] != leading[:-1]
    keys &= (np.uint64(1) << position_bits) - np.uint64(1)
    positions = keys.view(np.int64)
    ascending = taken(values, positions)
    sort_runs(ascending, positions, rises)
    for first, last in spans(len(keys) - 1, _STRETCH):
        part = ascending[first : last + 1]
        rises[first + 1 : last + 1] = part[:-1] < part[1:] * (1 - TIE)
    return PairOrder(positions, rises)


def order_rows(values: Floats) -> Iterator[PairOrder]:
    """Sort many short rows of complete dissimilarities at once."""
    positions = np.argsort(values, axis=1)
    ascending = np.take_along_axis(values, positions, axis=1)
    rises = np.ones(values.shape, dtype=bool)
    rises[:, 1:] = ascending[:, :-1] < ascending[:, 1:] * (1 - TIE)
    return map(PairOrder, positions, rises)


def taken(values: Floats, positions: Integers) -> Floats:
    """Return ``values[positions]``, gathered on threads."""
    out = np.empty(len(positions))

    def gather(span: tuple[int, int]) -> None:
        np.take(values, positions[slice(*span)], out=out[slice(*span)], mode="clip")

    run_tasks(gather, spans(len(positions), _STRETCH))
    return out


def sort_runs(values: Floats, positions: Integers, rises: Flags) -> None:
    """Sort the values within each run of ties, in place, and move the positions along."""

    def sort_stretch(span: tuple[int, int]) -> None:
        first, last = span
        while first < last:
            first, end = _sort_short_runs(values, positions, rises, first, last)
            if first < end:
                order = values[first:end].argsort()
                values[first:end] = values[first:end][order]
                positions[first:end] = positions[first:end][order]
            first = end

    run_tasks(sort_stretch, spans(len(values), _STRETCH))


def monotone_fit(distances: Floats, weights: Floats, rises: Flags, pool_ties: bool) -> Floats:
    """Return the non-decreasing sequence nearest to distances that stand in the pairs' order.

    `weights` may be empty, for equal weights. With `pool_ties`, each run of ties gets one value.
    """
    if pool_ties:
        starts = np.flatnonzero(rises)
        lengths = np.diff(starts, append=len(rises))
        masses = np.add.reduceat(weights, starts) if len(weights) else lengths.astype(float)
        fitted = np.add.reduceat(distances * weights if len(weights) else distances, starts)
        pool_violators(fitted, masses, np.empty(len(fitted), np.uint32))
        return np.repeat(fitted, lengths)
    fitted = distances * weights if len(weights) else distances.copy()
    pool_violators(fitted, weights.copy(), np.empty(len(fitted), np.uint32))
    return fitted


@kernel
def pool_violators(sums: Floats, masses: Floats, ends: Ends) -> None:
    """Replace weighted sums by the non-decreasing means nearest to them (PAV).

    `masses` is used up, and may be empty for masses of 1. The pooled blocks are stacked at the
    front of the same arrays, so that the only other memory is `ends`.
    """
    counting = len(masses) == 0
    top = 0
    for k in range(len(sums)):
        total, mass = sums[k], 1.0 if counting else masses[k]
        while top > 0:
            if counting:
                below = float(ends[top - 1]) - (ends[top - 2] if top > 1 else 0)
            else:
                below = masses[top - 1]
            if sums[top - 1] * mass <= total * below:
                break
            top -= 1
            total += sums[top]
            mass += below
        sums[top], ends[top] = total, k + 1
        if not counting:
            masses[top] = mass
        top += 1
    for block in range(top - 1, -1, -1):
        start = int(ends[block - 1]) if block else 0
        mean = sums[block] / (float(ends[block]) - start if counting else masses[block])
        for k in range(start, int(ends[block])):
            sums[k] = mean


@kernel
def _sort_short_runs(
    values: Floats, positions: Integers, rises: Flags, first: int, last: int
) -> tuple[int, int]:
    """Sort the runs that begin in a stretch, up to the first long unsorted one, and return that."""
    start = first
    while start < last and not rises[start]:
        start += 1
    while start < last:
        end, in_order = start + 1, True
        while end < len(values) and not rises[end]:
            in_order &= values[end - 1] <= values[end]
            end += 1
        if not in_order:
            if end - start > _SHORT_RUN:
                return start, end
            for k in range(start + 1, end):
                value, position, to = values[k], positions[k], k
                while to > start and values[to - 1] > value:
                    values[to], positions[to] = values[to - 1], positions[to - 1]
                    to -= 1
                values[to], positions[to] = value, position
        start = end
    return last, last


def code_levels(values: Floats, order: PairOrder, pool_ties: bool, exact: bool) -> Levels:
    """Code condensed dissimilarities. Unless `exact`, neighbours in rank share a level."""
    width = 1 if exact else max(1, len(order.positions) // _SHARED_LEVELS)
    codes = np.zeros(len(values), np.int32)
    levels = np.empty(len(order.positions) + 1 if width == 1 else _MOST_SHARED_LEVELS)
    count, has_ties = _assign(values, *order, width, pool_ties, codes, levels)
    return Levels(codes, levels[:count].astype(np.float32).repeat(2), has_ties)


@kernel
def _assign(
    values: Floats,
    positions: Integers,
    rises: Flags,
    width: int,
    pool_ties: bool,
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
        if not pool_ties and end - start > (1 if width == 1 else _FREED_WIDTHS * width):
            if start and not members:
                levels[level] = (levels[level] + value) / 2
            code = 2 * level + 1
            level, members, has_ties = level + 1, 0, True
            levels[level] = value if end < total else _OPEN_TOP * value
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


@bare_kernel
def total_levels(
    distances: Cells,
    codes: Cells,
    weights: Cells,
    rows: Integers,
    has_ties: bool,
    bounds: Cells,
    totals: Floats,
    scratch: Cells,
) -> None:
    """Total w d and w, in two rows of `totals`, for the level that holds each pair.

    A tied pair is held by the level that clips it, if either does. Pooling these totals is then a
    Newton step on the levels, which lands on the exact fit once no pair changes sides.
    """
    as_written()
    sums, masses = totals[0], totals[1]
    # Without ties no pair changes its level, so masses that are already there still hold.
    is_weighed = not has_ties and masses[0] > 0
    for k in range(len(sums)):
        sums[k], masses[k] = _ANCHOR * bounds[2 * k], masses[k] if is_weighed else _ANCHOR
    length, one = np.uint64(codes.shape[1]), np.uint64(1)
    for row in rows:
        distance, code = distances[row], codes[row]
        weight = weights[max(0, row - len(codes) + len(weights))]
        if is_weighed:
            for i in range(length):
                sums[np.uint64(code[i]) >> one] += np.float64(weight[i]) * distance[i]
            continue
        # A loop of its own, so that the next one knows its addresses early.
        for i in range(length):
            at = np.uint64(code[i])
            scratch[i] = distance[i] - min(max(distance[i], bounds[at]), bounds[at + one])
        for i in range(length):
            at = np.uint64(code[i])
            level = (at + np.uint64(scratch[i] > 0)) >> one
            mass = weight[i] * np.float64(np.int64(scratch[i] != 0) | (~code[i] & 1))
            sums[level] += mass * distance[i]
            masses[level] += mass


@bare_kernel
def pool_levels(totals: Floats, ends: Ends, bounds: Cells) -> float:
    """Move the levels to the monotone fit of their totals, and return the misfit that this gains.

    PAV is slow for its unforeseeable branches, and most of the last fit's blocks are still blocks.
    So it is given these whole. The last two rows of `totals`, and `ends`, are room to work in.
    """
    as_written()
    sums, masses, piece_sums, piece_masses = totals[0], totals[1], totals[2], totals[3]
    one, two, count = np.uint64(1), np.uint64(2), np.uint64(len(sums))
    start = end = pieces = np.uint64(0)
    while start < count:
        # What is left of a block that had to be cut, or else the next one.
        if start == end:
            end += one
            while end < count and bounds[two * end] == bounds[two * start]:
                end += one
        cut = end
        while True:
            total = mass = 0.0
            for level in range(start, cut):
                total, mass = total + sums[level], mass + masses[level]
            # Levels belong together if no first part of them has a lower mean than all.
            mean, excess, lowest, at = total / mass, 0.0, 0.0, cut
            for level in range(start, cut - one):
                excess += sums[level] - mean * masses[level]
                at = level + one if excess < lowest else at
                lowest = min(lowest, excess)
            if at == cut:
                break
            cut = at
        piece_sums[pieces], piece_masses[pieces], ends[0, pieces] = total, mass, cut
        start, pieces = cut, pieces + one
    pool_violators(piece_sums[:pieces], piece_masses[:pieces], ends[1])
    gain, start = 0.0, np.uint64(0)
    for piece in range(pieces):
        mean, end = piece_sums[piece], np.uint64(ends[0, piece])
        for level in range(start, end):
            gain += masses[level] * (mean - bounds[two * level]) ** 2
            bounds[two * level] = bounds[two * level + one] = mean
        start = end
    return gain
