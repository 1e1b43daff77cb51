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
    deleted = np.empty(min(most, among), dtype=np.int64)
    return deleted[: _delete(peeled, parents, lower_ends[:among], sizes, min_size, deleted)]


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
def _delete(
    peeled: Integers,
    parents: Integers,
    lower_ends: Integers,
    sizes: Integers,
    min_size: int,
    deleted: Integers,
) -> int:
    """Try the arcs in turn; `sizes` counts the objects that still hang from each object."""
    n = len(peeled)
    roots, children, siblings = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    for step in range(n):
        i = peeled[n - 1 - step]
        roots[i], children[i] = i, -1
        if parents[i] != i:
            roots[i] = roots[parents[i]]
            siblings[i], children[parents[i]] = children[parents[i]], i
    count, stack = 0, peeled
    for arc in range(len(lower_ends)):
        if count == len(deleted):
            break
        top = lower_ends[arc]
        if sizes[top] < min_size or sizes[roots[top]] - sizes[top] < min_size:
            continue
        deleted[count] = arc
        count += 1
        above, root = top, roots[top]
        while above != root:
            above = parents[above]
            sizes[above] -= sizes[top]
        stack[0], waiting = top, 1
        while waiting:
            waiting -= 1
            roots[stack[waiting]] = top
            child = children[stack[waiting]]
            while child >= 0:
                if roots[child] == root:
                    stack[waiting] = child
                    waiting += 1
                child = siblings[child]
    return count
