"""The optimal leaf ordering of an average-linkage tree, by dynamic programming.

SciPy's ``optimal_leaf_ordering`` mostly misses the optimum, by a tenth on 50 random points.
"""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.threads import spans

_CELLS_AT_ONCE = 2**18


class _Branch(NamedTuple):
    """The leaves of the left half and then those of the right; a single leaf has no halves."""

    leaves: Integers
    halves: tuple["_Branch", ...] = ()


def leaf_order(square: Floats) -> Integers:
    """Of the orders that keep the branches whole, return the one of least neighbour distances."""
    # The length of the best order of the smallest branch with two leaves, from one to the other.
    lengths = np.zeros_like(square)
    branches = [_Branch(np.array([leaf])) for leaf in range(len(square))]
    root = branches[0]
    for first, second in _merges(square):
        a, b = branches[first], branches[second]
        to_b = _shortest_sums(_ways(a, a.leaves, lengths), square[np.ix_(a.leaves, b.leaves)])
        across = _shortest_sums(to_b, _ways(b, b.leaves, lengths))
        lengths[np.ix_(a.leaves, b.leaves)], lengths[np.ix_(b.leaves, a.leaves)] = across, across.T
        root = branches[first] = _Branch(np.append(a.leaves, b.leaves), (a, b))
    ends = np.unravel_index(_ways(root, root.leaves, lengths).argmin(), square.shape)
    order, waiting = [], [(root, root.leaves[ends[0]], root.leaves[ends[1]])]
    while waiting:
        branch, start, end = waiting.pop()
        if not branch.halves:
            order.append(start)
            continue
        a, b = branch.halves if start in branch.halves[0].leaves else branch.halves[::-1]
        from_start, to_end = (_ways(h, np.array([x]), lengths) for h, x in ((a, start), (b, end)))
        totals = from_start.T + square[np.ix_(a.leaves, b.leaves)] + to_end
        last, following = np.unravel_index(totals.argmin(), totals.shape)
        waiting += [(b, b.leaves[following], end), (a, start, a.leaves[last])]
    return np.array(order if order[0] < order[-1] else order[::-1])


def _merges(square: Floats) -> list[tuple[int, int]]:
    """Join the two clusters of least mean distance until one is left; the first keeps its place."""
    means, sizes, merges = square.copy(), np.ones(len(square)), []
    np.fill_diagonal(means, np.inf)
    for _ in range(len(square) - 1):
        a, b = divmod(int(means.argmin()), len(square))
        means[a] = means[:, a] = (sizes[a] * means[a] + sizes[b] * means[b]) / (sizes[a] + sizes[b])
        means[b] = means[:, b] = np.inf
        sizes[a] += sizes[b]
        merges.append((a, b))
    return merges


def _ways(branch: _Branch, starts: Integers, lengths: Floats) -> Floats:
    """Return the best lengths through a branch; an order ends in the half that it did not start."""
    ways = lengths[np.ix_(starts, branch.leaves)]
    if branch.halves:
        on_left = np.zeros(len(lengths), dtype=bool)
        on_left[branch.halves[0].leaves] = True
        ways[on_left[starts, None] == on_left[branch.leaves]] = np.inf
    return ways


def _shortest_sums(first: Floats, second: Floats) -> Floats:
    """Return the least ``first[i, k] + second[k, j]`` over k."""
    bands = spans(len(first), _CELLS_AT_ONCE // second.size)
    return np.concatenate([(first[slice(*band), :, None] + second).min(axis=1) for band in bands])
