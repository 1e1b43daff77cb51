"""A balanced k-d tree. Node 1 is the root, and node i has the children 2i and 2i + 1.

Kernels take the number of features as the length of a tuple, `axes`. So they are compiled for that
number, and their loops over the features unroll.
"""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.compiling import kernel
from proxmap.runtime.threads import run_tasks, spans

Axes = tuple[int, ...]

_LEAF_SIZE = 20
_TASK_POINTS = 2**16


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
    depth = ((n - 1) // _LEAF_SIZE).bit_length()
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
        state = (state * 1103515245 + 12345) & 0x7FFFFFFF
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
