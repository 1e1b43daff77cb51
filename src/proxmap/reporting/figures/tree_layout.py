"""A tree drawn in layers without crossings, and a large tree reduced to its longest arcs."""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers


class _Branch(NamedTuple):
    """A laid-out subtree: its nodes' offsets from its root, and its outline in each layer."""

    offsets: dict[int, float]
    low: list[float]
    high: list[float]


def layered(ends: Integers, breadths: Floats, *, from_middle: bool) -> tuple[Integers, Floats]:
    """Return each node's layer, and its centre within the layer, where it takes up its breadth.

    The longest path runs straight through the layers, from one end or `from_middle`, and side
    branches are packed against it. The trees of a forest stand side by side.
    """
    neighbours: list[list[int]] = [[] for _ in breadths]
    for a, b in ends.tolist():
        neighbours[a].append(b)
        neighbours[b].append(a)
    layers, centres = np.full(len(breadths), -1), np.zeros(len(breadths))
    edge = 0.0
    for node in range(len(breadths)):
        if layers[node] >= 0:
            continue
        path = _farthest_path(neighbours, _farthest_path(neighbours, node)[-1])
        root = path[len(path) // 2 if from_middle else -1]
        branch = _branch(root, -1, 0, neighbours, breadths, layers)
        shift = edge - min(branch.low)
        centres[list(branch.offsets)] = np.array(list(branch.offsets.values())) + shift
        edge = shift + max(branch.high)
    return layers, centres


def parts_between(ends: Integers, kept: Integers, count: int) -> Integers:
    """Return for each node the lowest node of the part that it is in, once `kept` arcs are gone."""
    a, b = np.delete(ends, kept, axis=0).T
    parts = np.arange(count)
    while (parts[a] != parts[b]).any():
        np.minimum.at(parts, np.maximum(parts[a], parts[b]), np.minimum(parts[a], parts[b]))
        while (parts != parts[parts]).any():
            parts = parts[parts]
    return parts


def _farthest_path(neighbours: list[list[int]], start: int) -> list[int]:
    paths = [[start]]
    for path in paths:
        paths.extend([*path, node] for node in neighbours[path[-1]] if node not in path[-2:])
    return paths[-1]


def _branch(
    node: int,
    parent: int,
    layer: int,
    neighbours: list[list[int]],
    breadths: Floats,
    layers: Integers,
) -> _Branch:
    layers[node] = layer
    children = [
        _branch(child, node, layer + 1, neighbours, breadths, layers)
        for child in neighbours[node]
        if child != parent
    ]
    offsets: dict[int, float] = {node: 0.0}
    low: list[float] = []
    high: list[float] = []
    for child in sorted(children, key=lambda branch: -len(branch.low)):
        depth = len(child.low)
        after = max((h - c for h, c in zip(high, child.low, strict=False)), default=0.0)
        before = min((e - c for e, c in zip(low, child.high, strict=False)), default=0.0)
        # Sides alternate between layers when they are equally near, which balances the tree.
        shift = after if after + before < (1 if layer % 2 else -1) else before
        offsets.update({each: offset + shift for each, offset in child.offsets.items()})
        if not low:
            low, high = list(child.low), list(child.high)
        elif shift == after:
            high[:depth] = [edge + shift for edge in child.high]
        else:
            low[:depth] = [edge + shift for edge in child.low]
    return _Branch(offsets, [-breadths[node] / 2, *low], [breadths[node] / 2, *high])
