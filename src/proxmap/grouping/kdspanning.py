"""The shortest tree of many points with few features: Borůvka's stages on a k-d tree.

Each point knows either its nearest point in another cluster, or a floor under the distance to it.
A stage searches only from the points whose floor is not above their cluster's best known link.
Lengths are squared until the end.
"""

from typing import NamedTuple

import numpy as np

from proxmap.grouping.joining import SLACK, Forest, Links, gathered, pair_key, precedes
from proxmap.grouping.kdtree import Axes, KdTree, build_tree
from proxmap.grouping.spanning import TASK
from proxmap.model.arrays import Floats, Integers
from proxmap.runtime import progress
from proxmap.runtime.compiling import kernel
from proxmap.runtime.threads import run_tasks, spans

# Below this, a pass over all pairs takes less time than is worth compiling for.
_LEAST_POINTS = 2**14
_NEIGHBOURS = 4
_SLACK = SLACK**2
_TASK_POINTS = 2**14
# A task remembers the best link that it has found for this many clusters.
_REMEMBERED = 256


class _Nearest(NamedTuple):
    """A few entries for each point, in order: another point, or −1 and a floor. Flat."""

    targets: Integers
    lengths: Floats


def suits_tree(points: int, features: int) -> bool:
    """Whether a k-d tree is quicker than visiting every pair."""
    return points >= max(_LEAST_POINTS, 2 ** min(features + 8, 62))


def span_points(rows: Floats, order: Integers) -> Links:
    """Return the arcs of the shortest tree, with objects as places in `order`."""
    # A power of two keeps the squares in range, and costs no digit.
    unit = np.ldexp(0.5, np.frexp(max(rows.max(), -rows.min()))[1])
    scaled = rows.take(order, axis=0)
    scaled /= unit
    stages = _Stages(build_tree(scaled), (0,) * rows.shape[1])
    while stages.forest.count > 1:
        stages.run()
        progress.report(TASK, len(rows) - stages.forest.count, len(rows) - 1)
    sources, targets, squares = gathered(stages.forest.arcs)
    return Links(stages.tree.ranks[sources], stages.tree.ranks[targets], np.sqrt(squares) * unit)


class _Stages:
    """The clusters so far, and what each point knows of its way out of its own."""

    def __init__(self, tree: KdTree, axes: Axes) -> None:
        n = len(tree.ranks)
        self.tree, self.axes, self.forest = tree, axes, Forest(tree.ranks, _SLACK)
        # Small tasks keep Ctrl-C prompt, since a search costs more with every feature.
        self.spans = spans(n, max(256, 4 * _TASK_POINTS >> len(axes)))
        self.owners = np.full(len(tree.lowest), -1)
        self.lists = _Nearest(np.full(n * _NEIGHBOURS, -1), np.zeros(n * _NEIGHBOURS))
        self._search(self.lists, np.full(n, np.inf))
        targets, lengths = self.lists
        self.known = _Nearest(targets[::_NEIGHBOURS].copy(), lengths[::_NEIGHBOURS].copy())

    def run(self) -> None:
        """Join every cluster to its nearest cluster."""
        forest = self.forest
        if forest.arcs:
            limits = np.full(forest.count, np.inf)
            _advance(forest.clusters, self.lists, self.known, limits)
            _mark_owners(self.tree.edges, forest.clusters, self.owners)
            self._search(self.known, limits)
            sources = np.flatnonzero(self.known.targets >= 0)
            forest.join(Links(sources, self.known.targets[sources], self.known.lengths[sources]))
        else:
            forest.join(Links(np.arange(forest.count), *self.known))

    def _search(self, found: _Nearest, limits: Floats) -> None:
        state = self.axes, self.tree, self.forest.clusters, self.owners, limits, found
        run_tasks(lambda span: _search(*state, *span), self.spans)


@kernel
def _advance(clusters: Integers, lists: _Nearest, known: _Nearest, limits: Floats) -> None:
    """Replace targets that have joined their point's cluster, and find each cluster's shortest."""
    targets, lengths = known
    listed, listed_lengths = lists
    for i in range(len(clusters)):
        if targets[i] < 0:
            continue
        own = clusters[i]
        if clusters[targets[i]] == own:
            targets[i] = -1
            entry, last = i * _NEIGHBOURS + 1, (i + 1) * _NEIGHBOURS - 1
            while entry <= last and clusters[listed[entry]] == own:
                entry += 1
            if entry > last:
                if listed_lengths[last] > lengths[i]:
                    lengths[i] = listed_lengths[last]
                continue
            targets[i], lengths[i] = listed[entry], listed_lengths[entry]
        limits[own] = lengths[i] if lengths[i] < limits[own] else limits[own]


@kernel
def _mark_owners(edges: Integers, clusters: Integers, owners: Integers) -> None:
    """Give each node the cluster of all its points, or −1 if they differ."""
    leaves = len(edges) - 1
    for leaf in range(leaves):
        owner = clusters[edges[leaf]]
        if owners[leaves + leaf] < 0:
            differences = 0
            for i in range(edges[leaf], edges[leaf + 1]):
                differences |= clusters[i] ^ owner
            owner = -1 if differences else owner
        owners[leaves + leaf] = owner
    for node in range(leaves - 1, 0, -1):
        owners[node] = owners[2 * node] if owners[2 * node] == owners[2 * node + 1] else -1


@kernel
def _search(
    axes: Axes,
    tree: KdTree,
    clusters: Integers,
    owners: Integers,
    limits: Floats,
    found: _Nearest,
    start: int,
    stop: int,
) -> None:
    """Fill the entries of the points in doubt with their nearest points in other clusters.

    A search climbs from the point's leaf and descends into each sibling that may hold a link before
    the best so far. The lowest rank in a node bounds its tied links, so that duplicates and grids
    cost no more than other data. One function, since calls that pass arrays are slow.
    """
    points, ranks, edges, boxes, lowest = tree
    targets, lengths = found
    p, leaves, wanted = len(axes), len(edges) - 1, len(targets) // len(ranks)
    nodes, gaps = np.empty(64, np.int64), np.empty(64, np.float64)
    tags, best_keys = np.empty(_REMEMBERED, np.int64), np.empty(_REMEMBERED, np.int64)
    best_lengths = np.empty(_REMEMBERED, np.float64)
    for slot in range(_REMEMBERED):
        tags[slot] = -1
    for i in range(start, stop):
        first, last, own = i * wanted, (i + 1) * wanted - 1, clusters[i]
        if targets[first] >= 0 or lengths[first] > limits[own] * _SLACK:
            continue
        slot, rank = own & (_REMEMBERED - 1), ranks[i]
        if tags[slot] != own:
            tags[slot], best_lengths[slot], best_keys[slot] = own, limits[own], 2**63 - 1
        limit, limit_key = best_lengths[slot], best_keys[slot]
        if lengths[first] > limit * _SLACK:
            continue
        filled, floor, climbed = first, np.inf, leaves + i * leaves // len(ranks)
        nodes[0], gaps[0], waiting = climbed, 0.0, 1
        while True:
            while waiting:
                waiting -= 1
                node, gap = nodes[waiting], gaps[waiting]
                if owners[node] == own:
                    continue
                if gap * _SLACK >= limit and not precedes(
                    gap, pair_key(rank, lowest[node]), limit, limit_key, _SLACK
                ):
                    floor = gap if gap < floor else floor
                elif node < leaves:
                    left = _gap(axes, points, i, boxes, 2 * node)
                    right = _gap(axes, points, i, boxes, 2 * node + 1)
                    swap = precedes(right, lowest[2 * node + 1], left, lowest[2 * node], _SLACK)
                    nodes[waiting + swap], gaps[waiting + swap] = 2 * node + 1, right
                    nodes[waiting + 1 - swap], gaps[waiting + 1 - swap] = 2 * node, left
                    waiting += 2
                else:
                    for j in range(edges[node - leaves], edges[node - leaves + 1]):
                        length = 0.0
                        for axis in range(p):
                            length += (points[i * p + axis] - points[j * p + axis]) ** 2
                        length = np.inf if clusters[j] == own else length
                        floor = length if length < floor else floor
                        if length > limit * _SLACK or clusters[j] == own:
                            continue
                        if not precedes(length, pair_key(rank, ranks[j]), limit, limit_key, _SLACK):
                            continue
                        place = filled if filled < last else last
                        while place > first and precedes(
                            length, ranks[j], lengths[place - 1], ranks[targets[place - 1]], _SLACK
                        ):
                            targets[place], lengths[place] = targets[place - 1], lengths[place - 1]
                            place -= 1
                        targets[place], lengths[place] = j, length
                        filled += 1
                        if filled > last:
                            limit, limit_key = lengths[last], pair_key(rank, ranks[targets[last]])
            margin = _margin(axes, points, i, boxes, climbed) if climbed > 1 else np.inf
            if margin > limit * _SLACK or climbed == 1:
                break
            nodes[0], gaps[0], waiting = climbed ^ 1, _gap(axes, points, i, boxes, climbed ^ 1), 1
            climbed >>= 1
        if filled == first:
            lengths[first] = margin if margin < floor else floor
        best_lengths[slot], best_keys[slot] = limit, limit_key


@kernel
def _gap(axes: Axes, points: Floats, i: int, boxes: Floats, node: int) -> float:
    """Return the squared distance from a point to a node's box."""
    p, total = len(axes), 0.0
    for axis in range(p):
        below = boxes[2 * p * node + axis] - points[i * p + axis]
        above = points[i * p + axis] - boxes[2 * p * node + p + axis]
        outside = below if below > above else above
        outside = outside if outside > 0 else 0.0
        total += outside * outside
    return total


@kernel
def _margin(axes: Axes, points: Floats, i: int, boxes: Floats, node: int) -> float:
    """Return the squared distance from a point to the sides of a box that holds it."""
    p, least = len(axes), np.inf
    for axis in range(p):
        below = points[i * p + axis] - boxes[2 * p * node + axis]
        above = boxes[2 * p * node + p + axis] - points[i * p + axis]
        inside = below if below < above else above
        least = inside if inside < least else least
    return least * least
