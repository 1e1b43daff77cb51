"""Deleting arcs from the longest, but only those that leave both sides large enough."""

import numpy as np

from proxmap.grouping.arcs import Arcs
from proxmap.model.arrays import Integers
from proxmap.runtime.compiling import kernel


def allowed_deletions(arcs: Arcs, min_size: int, most: int, among: int) -> Integers:
    """Return up to `most` of the first `among` arcs, skipping any that leaves too small a part."""
    if min_size == 1:
        return np.arange(min(most, among))
    n = len(arcs.labels)
    peeled, parents, lower_ends = np.empty((3, n), dtype=np.int64)
    degrees = np.bincount(arcs.first, minlength=n) + np.bincount(arcs.second, minlength=n)
    sizes = np.ones(n, dtype=np.int64)
    _hang(arcs.first, arcs.second, degrees, peeled, parents, lower_ends, sizes)
    places, above, spans = np.empty((3, n), dtype=np.int64)
    roots, losses = np.zeros((2, 2 * n), dtype=np.int64)
    _lay_out(peeled, parents, sizes, places, above, spans, roots[n:])
    deleted = np.empty(min(most, among), dtype=np.int64)
    tops = places[lower_ends[:among]]
    return deleted[: _delete(tops, above, spans, roots, losses, min_size, deleted)]


@kernel
def _hang(
    first: Integers,
    second: Integers,
    degrees: Integers,
    peeled: Integers,
    parents: Integers,
    lower_ends: Integers,
    sizes: Integers,
) -> None:
    """Root the forest by peeling its leaves; `peeled` lists children before their parents."""
    # Once an object has one arc left, the sum of the positions of its arcs names that arc.
    arc_sums = np.empty(len(degrees), np.int64)
    for i in range(len(degrees)):
        arc_sums[i] = 0
    for arc in range(len(first)):
        arc_sums[first[arc]] += arc
        arc_sums[second[arc]] += arc
    done = 0
    for start in range(len(degrees)):
        i = start
        while 0 <= degrees[i] <= 1:
            peeled[done], parents[i] = i, i
            done += 1
            if degrees[i] == 1:
                arc = arc_sums[i]
                parent = first[arc] + second[arc] - i
                parents[i], lower_ends[arc] = parent, i
                sizes[parent] += sizes[i]
                arc_sums[parent] -= arc
                degrees[parent] -= 1
            degrees[i] = -1
            i = parents[i]


@kernel
def _lay_out(
    peeled: Integers,
    parents: Integers,
    sizes: Integers,
    places: Integers,
    above: Integers,
    spans: Integers,
    roots: Integers,
) -> None:
    """Place each object just before all that hang from it; give its parent, size and root there."""
    n, taken = len(peeled), 0
    free = np.empty(n, np.int64)
    for step in range(n):
        i = peeled[n - 1 - step]
        if parents[i] == i:
            place, taken = taken, taken + sizes[i]
            above[place], roots[place] = -1, place
        else:
            place = free[parents[i]]
            free[parents[i]] += sizes[i]
            above[place] = places[parents[i]]
            roots[place] = roots[above[place]]
        places[i], spans[place], free[i] = place, sizes[i], place + 1


@kernel
def _delete(
    tops: Integers,
    above: Integers,
    spans: Integers,
    roots: Integers,
    losses: Integers,
    min_size: int,
    deleted: Integers,
) -> int:
    """Try the arcs in turn, each in O(log n), by the places of their lower ends.

    `roots` and `losses` are segment trees over the places. The largest root on the way up from a
    place is that of its part; the losses within its span are what no longer hangs from it.
    """
    n, count = len(spans), 0
    for arc in range(len(tops)):
        if count == len(deleted):
            break
        top = tops[arc]
        size = _hanging(top, spans, losses) if spans[top] >= min_size else 0
        if size < min_size:
            continue
        root, node = 0, n + top
        while node:
            root, node = max(root, roots[node]), node // 2
        if _hanging(root, spans, losses) - size < min_size:
            continue
        deleted[count] = arc
        count += 1
        # Whatever is above the root lost these objects when the root's own arc went.
        for place, loss in (above[top], size), (above[root], -size):
            node = n + place if place >= 0 else 0
            while node:
                losses[node] += loss
                node //= 2
        low, high = n + top, n + top + spans[top]
        while low < high:
            if low % 2:
                roots[low] = max(roots[low], top)
            if high % 2:
                roots[high - 1] = max(roots[high - 1], top)
            low, high = (low + 1) // 2, high // 2
    return count


@kernel
def _hanging(place: int, spans: Integers, losses: Integers) -> int:
    """Count the objects that still hang from a place, its own included."""
    size, low = spans[place], len(spans) + place
    high = low + size
    while low < high:
        size -= (losses[low] if low % 2 else 0) + (losses[high - 1] if high % 2 else 0)
        low, high = (low + 1) // 2, high // 2
    return size
