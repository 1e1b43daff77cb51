"""The minimum spanning tree of many points with few features: Borůvka's stages on a k-d tree.

Each point knows either its nearest point in another cluster, or a floor under the distance to it.
A stage searches only from the points whose floor is not above their cluster's best known link.
Lengths are squared until the end.

Kernels take the number of features as the length of a tuple, `axes`. So they are compiled for that
number, and their loops over the features unroll.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from proxmap.clustering.spanning import SLACK, TASK, Forest, Links, concatenated, pair_key, precedes
from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers, power_of_two
from proxmap.core.compiling import kernel
from proxmap.core.threads import run_tasks, spans

Axes = tuple[int, ...]

# A leaf is scanned in vectors, and boxes rule out less with every feature, so leaves grow with
# the square of their number, between these sizes.
_LEAF_A_SQUARE, _LEAF_SIZES = 4, (20, 256)
# From so many features, a vector pass first tells whether a leaf has anything to offer.
_SIFTED_FEATURES = 4
# Enough work to be worth a thread. A search costs more with every feature, so its tasks shrink
# towards the second number, which keeps Ctrl-C prompt.
_TASK_POINTS, _LEAST_TASK_POINTS = 2**16, 256
# Below this, a pass over all pairs takes less time than is worth compiling for.
_LEAST_POINTS = 2**14
# A search visits about 2 ** features leaves, so the tree needs this many points for each of those.
_POINTS_PER_ORTHANT = 32
_SLACK = SLACK**2
# A task remembers the best link of this many clusters: a power of two, to serve as a hash.
_REMEMBERED = 256
_NO_COLUMNS = np.empty((0, 0))
# The bits of infinity. Squares are ordered as their bits are, whose minimum vectorises.
_ENDLESS = 0x7FF << 52


class KdTree(NamedTuple):
    """Points sorted into leaves of equal size; leaf l holds ``edges[l]:edges[l + 1]``."""

    #: The coordinates, point after point, in one flat array.
    points: Floats
    #: Each point's row in the input.
    ranks: Integers
    edges: Integers
    #: For each node, its points' least coordinates and then their greatest; flat.
    boxes: Floats
    #: For each node, the lowest rank of its points.
    lowest: Integers


def build_tree(rows: Floats) -> KdTree:
    """Halve the rows again and again across their widest feature. `rows` is overwritten."""
    n, features = rows.shape
    depth = ((n - 1) // int(np.clip(_LEAF_A_SQUARE * features**2, *_LEAF_SIZES))).bit_length()
    leaves = 1 << depth
    edges = (np.arange(leaves + 1) * n + leaves - 1) >> depth
    boxes, lowest = np.empty(4 * leaves * features), np.empty(2 * leaves, dtype=np.int64)
    # Each level reads one copy of the points and writes the other.
    copies = [(rows.reshape(-1), np.arange(n)), (np.empty(rows.size), np.empty(n, dtype=np.int64))]
    axes = (0,) * features

    def split(nodes: tuple[int, int, int]) -> None:
        level, start, stop = nodes
        points, ranks = copies[level % 2]
        tree = KdTree(points, ranks, edges, boxes, lowest)
        _split(axes, tree, 1 << level, start, stop, *copies[1 - level % 2])

    for level in range(depth + 1):
        shares = spans(1 << level, (_TASK_POINTS << level) // n)
        run_tasks(split, [(level, *share) for share in shares])
    points, ranks = copies[depth % 2]
    return KdTree(points, ranks, edges, boxes, lowest)


@kernel
def _split(
    axes: Axes,
    tree: KdTree,
    width: int,
    first: int,
    last: int,
    new_points: Floats,
    new_ranks: Integers,
) -> None:
    """Measure some of the `width` nodes of a level, and share their points between children."""
    points, ranks, edges, boxes, lowest = tree
    p, leaves_each = len(axes), (len(edges) - 1) // width
    for index in range(first, last):
        start, stop = edges[index * leaves_each], edges[(index + 1) * leaves_each]
        own, box = points[start * p : stop * p], boxes[(width + index) * 2 * p :]
        lowest[width + index] = ranks[start]  # the split is stable, so ranks ascend
        widest = 0
        for axis in range(p):
            low = high = own[axis]
            for i in range(stop - start):
                low = own[i * p + axis] if own[i * p + axis] < low else low
                high = own[i * p + axis] if own[i * p + axis] > high else high
            box[axis], box[p + axis] = low, high
            if high - low > box[p + widest] - box[widest]:
                widest = axis
        if leaves_each == 1:
            continue
        left, right = start, edges[index * leaves_each + leaves_each // 2]
        keys = new_points[start * p : start * p + stop - start]
        for i in range(len(keys)):
            keys[i] = own[i * p + widest]
        median, equal_left = _select(keys, right - left)
        for i in range(stop - start):
            key = own[i * p + widest]
            goes_left = key < median
            if key == median:
                goes_left = equal_left > 0
                equal_left -= 1
            place = right + (left - right) * goes_left
            left += goes_left
            right += 1 - goes_left
            new_ranks[place] = ranks[start + i]
            for axis in range(p):
                new_points[place * p + axis] = own[i * p + axis]


@kernel
def _select(keys: Floats, rank: int) -> tuple[float, int]:
    """Return the key of a rank, and how many equal keys rank below it. `keys` is overwritten."""
    count, state = len(keys), 1
    while True:
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF  # C's rand(), to place the pivots
        at = state * count >> 31
        a, b, c = keys[at], keys[at >> 1], keys[count - 1 - (at >> 2)]
        low, high = (a, b) if a < b else (b, a)
        pivot = low if c < low else high if c > high else c
        less = equal = kept = 0
        for i in range(count):
            less += keys[i] < pivot
            equal += keys[i] == pivot
        if less <= rank < less + equal:
            return pivot, rank - less
        # Writing every key and counting only some avoids a branch that cannot be predicted.
        if rank < less:
            for i in range(count):
                keys[kept] = key = keys[i]
                kept += key < pivot
        else:
            rank -= less + equal
            for i in range(count):
                keys[kept] = key = keys[i]
                kept += key > pivot
        count = kept


class _Nearest(NamedTuple):
    """For each point, its nearest outsider and the length to it, or −1 and a floor."""

    targets: Integers
    lengths: Floats


def suits_tree(points: int, features: int) -> bool:
    """Whether a k-d tree is quicker than visiting every pair."""
    return points >= max(_LEAST_POINTS, _POINTS_PER_ORTHANT << features)


def span_points(rows: Floats, order: Integers) -> Links:
    """Return the arcs of the shortest tree, with objects as places in `order`."""
    # In this unit no square overflows.
    unit = power_of_two(max(rows.max(), -rows.min()))
    scaled = rows.take(order, axis=0)
    scaled /= unit
    tree = build_tree(scaled)
    sources, targets, squares = _run_stages((0,) * rows.shape[1], tree)
    return Links(tree.ranks[sources], tree.ranks[targets], np.sqrt(squares) * unit)


def _run_stages(axes: Axes, tree: KdTree) -> Links:
    n = len(tree.ranks)
    forest, known = Forest(tree.ranks, _SLACK), _Nearest(np.full(n, -1), np.zeros(n))
    owners = np.full(len(tree.lowest), -1)
    tasks = spans(n, max(_LEAST_TASK_POINTS, _TASK_POINTS >> len(axes)))
    columns = tree.points.reshape(n, -1).T.copy() if len(axes) >= _SIFTED_FEATURES else _NO_COLUMNS
    search = partial(_search, axes, tree, columns)
    while forest.count > 1:
        limits = np.full(forest.count, np.inf)
        _forget_insiders(forest.clusters, tree.ranks, known, limits)
        _mark_owners(tree.edges, forest.clusters, owners)
        run_tasks(partial(search, forest.clusters, owners, limits, known), tasks)
        sources = np.flatnonzero(known.targets >= 0)
        forest.join(Links(sources, known.targets[sources], known.lengths[sources]))
        progress.report(TASK, n - forest.count, n - 1)
    return concatenated(forest.arcs)


@kernel
def _forget_insiders(clusters: Integers, ranks: Integers, known: _Nearest, limits: Floats) -> None:
    """Drop the targets that have joined their point's cluster; note each cluster's best left."""
    targets, lengths = known
    for i in range(len(clusters)):
        own, target = clusters[i], targets[i]
        if target < 0:
            continue
        if clusters[target] != own:
            limits[own] = lengths[i] if lengths[i] < limits[own] else limits[own]
            continue
        targets[i] = -1
        # A twin with a lower label has the same links, and they come first.
        if lengths[i] == 0 and ranks[target] < ranks[i]:
            lengths[i] = np.inf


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
    columns: Floats,
    clusters: Integers,
    owners: Integers,
    limits: Floats,
    known: _Nearest,
    span: tuple[int, int],
) -> None:
    """Find the nearest outsider of each point in doubt, or else raise its floor.

    A search climbs from the point's leaf and descends into each sibling that may hold a link before
    the cluster's best so far. The lowest rank in a node bounds its tied links, so that duplicates
    and grids cost little more than other data. The loops stay in one function, since a call that
    passes arrays costs as much as a leaf.
    """
    points, ranks, edges, boxes, lowest = tree
    targets, lengths = known
    p, leaves = len(axes), len(edges) - 1
    nodes, gaps = np.empty(64, np.int64), np.empty(64, np.float64)
    tags, best_keys = np.empty(_REMEMBERED, np.int64), np.empty(_REMEMBERED, np.int64)
    best_lengths = np.empty(_REMEMBERED, np.float64)
    squares = np.empty(_LEAF_SIZES[1], np.float64)
    for slot in range(_REMEMBERED):
        tags[slot] = -1
    for i in range(span[0], span[1]):
        own, slot, rank = clusters[i], clusters[i] & (_REMEMBERED - 1), ranks[i]
        if tags[slot] != own:
            tags[slot], best_lengths[slot], best_keys[slot] = own, limits[own], 2**63 - 1
        limit, limit_key = best_lengths[slot], best_keys[slot]
        if targets[i] >= 0 or lengths[i] > limit * _SLACK:
            continue
        floor, climbed = np.inf, leaves + i * leaves // len(ranks)
        nodes[0], gaps[0], waiting = climbed, 0.0, 1
        while waiting:
            waiting -= 1
            node, gap = nodes[waiting], gaps[waiting]
            if owners[node] == own:
                pass
            elif not precedes(gap, pair_key(rank, lowest[node]), limit, limit_key, _SLACK):
                floor = gap if gap < floor else floor
            elif node < leaves:
                left = _gap(axes, points, i, boxes, 2 * node)
                right = _gap(axes, points, i, boxes, 2 * node + 1)
                swap = precedes(right, lowest[2 * node + 1], left, lowest[2 * node], _SLACK)
                nodes[waiting + swap], gaps[waiting + swap] = 2 * node + 1, right
                nodes[waiting + 1 - swap], gaps[waiting + 1 - swap] = 2 * node, left
                waiting += 2
            else:
                start, stop = edges[node - leaves], edges[node - leaves + 1]
                if p >= _SIFTED_FEATURES:
                    first, size = np.uint64(start), np.uint64(stop - start)
                    for k in range(size):
                        square = 0.0
                        for axis in range(p):
                            square += (points[i * p + axis] - columns[axis, first + k]) ** 2
                        squares[k] = square
                    least = _ENDLESS
                    for k in range(size):
                        bits = int(np.float64(squares[k]).view(np.int64))
                        least = min(least, _ENDLESS if clusters[first + k] == own else bits)
                    nearest = np.int64(least).view(np.float64)
                    floor = nearest if nearest < floor else floor
                    reach = min(limit, nearest * _SLACK) * _SLACK
                    stop = start if nearest > reach else stop
                for j in range(start, stop):
                    if p >= _SIFTED_FEATURES and squares[j - start] > reach:
                        continue
                    square = np.inf if clusters[j] == own else 0.0
                    for axis in range(p):
                        square += (points[i * p + axis] - points[j * p + axis]) ** 2
                    floor = square if square < floor else floor
                    if square <= limit * _SLACK and clusters[j] != own:
                        key = pair_key(rank, ranks[j])
                        if precedes(square, key, limit, limit_key, _SLACK):
                            targets[i], limit, limit_key = j, square, key
            if waiting == 0 and climbed > 1:
                margin = _margin(axes, points, i, boxes, climbed)
                if margin > limit * _SLACK:
                    floor = margin if margin < floor else floor
                else:
                    nodes[0], gaps[0] = climbed ^ 1, _gap(axes, points, i, boxes, climbed ^ 1)
                    climbed, waiting = climbed >> 1, 1
        lengths[i] = floor if targets[i] < 0 else limit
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
