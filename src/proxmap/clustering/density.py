"""Cuts of the dendrite that withstand outliers and thin bridges.

The tree is built on mutual reachability, the largest of a pair's dissimilarity and its two objects'
distances to their sixth neighbours, so it runs through dense regions and strays hang from it as
leaves. Arcs are then deleted one by one, each time the one that adds least to the normalised cut of
the graph of nearest neighbours. A thin bridge carries few links, and so does a gap; a few strays
have too few links of their own to be worth a cut.
"""

from collections.abc import Iterator

import numpy as np

from proxmap.clustering.space import Space
from proxmap.clustering.spanning import Links
from proxmap.core.arrays import Floats, Integers

# A cut counts as so many more links, so that of two clean cuts the more even one comes first.
_EXTRA_LINKS = 0.5


def density_cuts(space: Space, least: int) -> Iterator[Integers]:
    """Yield 1, 2, 3, … groups, of `least` members for as long as that can be. A step is O(n)."""
    n = len(space)
    yield np.zeros(n, dtype=np.int64)
    if n == 1:
        return
    places, parents, ends = _preorder(space.dense_tree)
    first, second = np.sort(places[np.stack(space.graph)], axis=0)
    # A link crosses the arcs from each of its ends up to their common ancestor.
    tops = first.copy()
    while len(low := np.flatnonzero(ends[tops] <= second)):
        tops[low] = parents[tops[low]]
    links, parts = np.bincount(np.append(first, second), minlength=n), np.zeros(n, dtype=np.int64)
    best: dict[int, tuple[float, Integers]] = {}
    for new in range(1, n):
        inner = parts[first] == parts[second]
        staying = np.bincount(np.append(first[inner], second[inner]), minlength=n)
        crossing = staying - 2 * np.bincount(tops[inner], minlength=n)
        counts = np.stack([links, links - staying, crossing])
        for part in set(range(new)) - best.keys():
            best[part] = _best_split(np.flatnonzero(parts == part), ends, counts, least)
        parts[best.pop(min(best, key=lambda part: (best[part][0], part)))[1]] = new
        yield parts[places]


def longest_cuts(tree: Links, groups: int, least: int) -> Integers:
    """Delete the longest arcs that leave `least` objects on either side, as far as there are any.

    Noise all around the groups carries more links than a cut through a thin group, and then the
    lengths of the arcs are the better guide.
    """
    places, _, ends = _preorder(tree)
    n = len(places)
    lengths, parts = np.zeros(n), np.zeros(n, dtype=np.int64)
    lengths[places[tree.targets]] = tree.lengths
    for new in range(1, groups):
        members = np.argsort(parts, kind="stable")
        keys = parts[members] * (n + 1)
        stops = np.searchsorted(keys + members, keys + ends[members])
        sizes = stops - np.arange(n)
        is_allowed = np.minimum(sizes, np.bincount(parts)[parts[members]] - sizes) >= least
        if not is_allowed.any():
            break
        at = int(np.where(is_allowed, lengths[members], -1).argmax())
        parts[members[at : stops[at]]] = new
    return parts[places]


def _preorder(tree: Links) -> tuple[Integers, Integers, Integers]:
    """Return the objects' places in preorder, and each place's parent and branch's end."""
    n = len(tree.lengths) + 1
    arcs = list(zip(tree.sources.tolist(), tree.targets.tolist(), strict=True))
    sizes, starts, free = [1] * n, [0] * n, [1] * n
    for parent, child in reversed(arcs):
        sizes[parent] += sizes[child]
    for parent, child in arcs:
        starts[child], free[child] = free[parent], free[parent] + 1
        free[parent] += sizes[child]
    places, (parents, ends) = np.array(starts), np.zeros((2, n), dtype=np.int64)
    parents[places[tree.targets]], ends[places] = places[tree.sources], places + sizes
    return places, parents, ends


def _best_split(
    members: Integers, ends: Integers, counts: Integers, least: int
) -> tuple[float, Integers]:
    """Return the least rise in the normalised cut from splitting a part, and the branch to take."""
    if len(members) == 1:
        return np.inf, members
    totals: Floats = np.pad(counts[:, members].cumsum(axis=1, dtype=float), ((0, 0), (1, 0)))
    stops = np.searchsorted(members, ends[members[1:]])
    (links, leaving, cut), (all_links, all_leaving, _) = (
        totals[:, stops] - totals[:, 1:-1],
        totals[:, -1],
    )
    cut += _EXTRA_LINKS
    rises = (leaving + cut) / links + (all_leaving - leaving + cut) / (all_links - links)
    sizes = stops - np.arange(1, len(members))
    rises += 2 * np.maximum(
        least - np.minimum(sizes, len(members) - sizes), 0
    )  # no rise is above 2
    at = int(rises.argmin())
    return rises[at] - all_leaving / all_links, members[at + 1 : stops[at]]
