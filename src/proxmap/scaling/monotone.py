"""Exact monotone regression of distances on the order of the dissimilarities."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.compiling import kernel
from proxmap.core.threads import run_tasks, spans

Flags = NDArray[np.bool_]
Ends = NDArray[np.uint32]

_SHORT_RUN = 48
_STRETCH = 2**18


class PairOrder(NamedTuple):
    """The observed pairs from the most alike to the least."""

    #: Their places in the condensed matrix.
    positions: Integers
    #: Whether each begins a new value, rather than being tied with the one before.
    rises: Flags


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
