"""Czekanowski's diagram: the matrix, reordered so that alike objects are adjacent.

The order is Bar-Joseph's optimal leaf ordering of an average-linkage tree. SciPy's
``optimal_leaf_ordering`` mostly misses the optimum.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxmap.clustering.hierarchy import merge
from proxmap.clustering.spanning import TILE_CELLS
from proxmap.core.arrays import TIE, Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.matrices import upper_triangle
from proxmap.core.result import Note, Result
from proxmap.core.samples import simple_sample
from proxmap.core.table import label_heading
from proxmap.core.threads import spans
from proxmap.errors import check_count, counted
from proxmap.inputs import as_dissimilarities

# The ordering is cubic, and takes seconds at this size. More shades cannot be told apart.
_MOST_OBJECTS, _MOST_CLASSES = 1000, 100
# The ordering sees whole numbers up to this, so that rounding errors decide nothing.
_STEPS = 2**24 - 1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagram(Result):
    """A dissimilarity matrix in an order that shows its blocks, with a class for each cell.

    Attributes
    ----------
    order : ndarray of shape (m,)
        The objects along the diagram, as positions in the input.
    labels : sequence of str
        Their labels.
    values : ndarray of shape (m, m)
        Their dissimilarities.
    classes : ndarray of shape (m, m)
        0 for the most alike pairs, and upwards; −1 for a missing pair.
    edges : ndarray
        Class c runs from ``edges[c]`` to ``edges[c + 1]``, closed on the right.
    sampled : bool
        Whether the objects are a sample.
    notes : tuple of Note
    """

    order: Integers
    labels: Labels
    values: Floats
    classes: Integers
    edges: Floats
    sampled: bool
    notes: tuple[Note, ...]

    def summary(self) -> str:
        """Give the diagram's size."""
        classes = counted(len(self.edges) - 1, "class", "classes")
        return f"Czekanowski's diagram of {counted(len(self.labels), 'object')} in {classes}"

    def to_dict(self) -> dict[str, Any]:
        """Return the reordered matrix by columns, after the labels."""
        body = dict(zip(self.labels, self.values, strict=True))
        return {label_heading(body): self.labels, **body}


def czekanowski(data: Any, *, classes: int = 5, max_objects: int = 300, seed: int = 0) -> Diagram:
    """Reorder a dissimilarity matrix so that alike objects are adjacent, and class its cells.

    The order is the optimal leaf ordering of the average-linkage tree: of the orders that keep its
    branches whole, the one with the least sum of dissimilarities between neighbours. Costs O(m³)
    for m objects.

    Parameters
    ----------
    data : Dissimilarities, table, array or data frame
        A table gets the defaults of `dissimilarities`. A missing pair is ordered as the largest.
    classes : int, default 5
        The number of shades. Each holds an equal share of the pairs, as far as ties allow.
    max_objects : int, default 300
        More objects than this are sampled. At most 1,000.
    seed : int, default 0
        For the sample.

    Returns
    -------
    Diagram

    Examples
    --------
    >>> import proxmap as pm
    >>> list(pm.czekanowski(pm.Table([0, 9, 1, 7], labels="abcd")).labels)
    ['a', 'c', 'd', 'b']
    """
    classes = check_count("classes", classes, highest=_MOST_CLASSES)
    max_objects = check_count("max_objects", max_objects, highest=_MOST_OBJECTS)
    d = as_dissimilarities(data)
    sample = simple_sample(d.labels, max_objects, seed)
    objects = sample.positions
    text = (
        f"The diagram shows a random {len(sample):,} of the {len(d):,} objects; see `max_objects`."
    )
    square = d.block(objects, objects)
    order = _leaf_order(_in_steps(square))
    values, edges = square[np.ix_(order, order)], _class_edges(upper_triangle(square), classes)
    shades = np.searchsorted(edges[1:-1] * (1 + TIE), values)
    return Diagram(
        order=read_only(objects[order]),
        labels=d.labels.take(objects[order]),
        values=read_only(values),
        classes=read_only(np.where(np.isnan(values), -1, shades)),
        edges=read_only(edges),
        sampled=sample.is_partial,
        notes=(*d.notes, *sample.notes("diagram", text)),
    )


def _in_steps(square: Floats) -> Floats:
    largest = np.nanmax(square) or 1.0
    # The offset keeps simple fractions, such as a half, away from the edge between two steps.
    return np.floor(np.nan_to_num(square / largest, nan=1) * _STEPS + 1 / np.pi)


def _class_edges(pairs: Floats, classes: int) -> Floats:
    known = pairs[~np.isnan(pairs)]
    if not len(known):
        return np.zeros(2)
    tops = np.quantile(known, np.arange(1, classes + 1) / classes, method="inverted_cdf")
    distinct = np.append(tops[:-1] * (1 + TIE) < tops[1:], True)
    return np.append(0, tops[distinct])


class _Branch(NamedTuple):
    """The leaves of the left half and then those of the right; a single leaf has no halves."""

    leaves: Integers
    halves: tuple["_Branch", ...] = ()


def _leaf_order(square: Floats) -> Integers:
    """Of the orders that keep the branches whole, return the one of least neighbour distances."""
    # The length of the best order of the smallest branch with two leaves, from one to the other.
    lengths = np.zeros_like(square)
    branches = [_Branch(np.array([leaf])) for leaf in range(len(square))]
    root = branches[0]
    merges = merge(square, "average")
    for first, second in zip(merges.sources, merges.targets, strict=True):
        a, b = branches[first], branches[second]
        to_b = _min_plus(_path_lengths(a, a.leaves, lengths), square[np.ix_(a.leaves, b.leaves)])
        across = _min_plus(to_b, _path_lengths(b, b.leaves, lengths))
        lengths[np.ix_(a.leaves, b.leaves)], lengths[np.ix_(b.leaves, a.leaves)] = across, across.T
        root = branches[first] = _Branch(np.append(a.leaves, b.leaves), (a, b))
    ends = np.unravel_index(_path_lengths(root, root.leaves, lengths).argmin(), square.shape)
    order, waiting = [], [(root, root.leaves[ends[0]], root.leaves[ends[1]])]
    while waiting:
        branch, start, end = waiting.pop()
        if not branch.halves:
            order.append(start)
            continue
        a, b = branch.halves if start in branch.halves[0].leaves else branch.halves[::-1]
        from_start, to_end = (
            _path_lengths(h, np.array([x]), lengths) for h, x in ((a, start), (b, end))
        )
        totals = from_start.T + square[np.ix_(a.leaves, b.leaves)] + to_end
        last, following = np.unravel_index(totals.argmin(), totals.shape)
        waiting += [(b, b.leaves[following], end), (a, start, a.leaves[last])]
    return np.array(order if order[0] < order[-1] else order[::-1])


def _path_lengths(branch: _Branch, starts: Integers, lengths: Floats) -> Floats:
    """Return the best lengths through a branch; an order ends in the half that it did not start."""
    ways = lengths[np.ix_(starts, branch.leaves)]
    if branch.halves:
        on_left = np.zeros(len(lengths), dtype=bool)
        on_left[branch.halves[0].leaves] = True
        ways[on_left[starts, None] == on_left[branch.leaves]] = np.inf
    return ways


def _min_plus(first: Floats, second: Floats) -> Floats:
    """Return the least ``first[i, k] + second[k, j]`` over k."""
    bands = spans(len(first), TILE_CELLS // second.size)
    return np.concatenate([(first[slice(*band), :, None] + second).min(axis=1) for band in bands])
