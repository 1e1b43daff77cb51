"""Czekanowski's diagram: the matrix, reordered so that alike objects are adjacent."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.assessment.leaf_order import leaf_order
from proxmap.distances.computed import as_dissimilarities
from proxmap.errors import check_count, counted
from proxmap.model.arrays import Floats, Integers
from proxmap.model.labels import Labels
from proxmap.model.matrices import upper_triangle
from proxmap.model.notes import Note
from proxmap.model.result import Result
from proxmap.model.table import label_heading
from proxmap.model.ties import TIE
from proxmap.scaling.subsets import subset

_MOST_OBJECTS = 1000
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
    classes = check_count("classes", classes, highest=100)
    max_objects = check_count("max_objects", max_objects, highest=_MOST_OBJECTS)
    d = as_dissimilarities(data)
    objects, notes = subset(d.labels, max_objects, seed), d.notes
    if len(d) > max_objects:
        text = (
            f"The diagram shows a random {max_objects:,} of the {len(d):,} objects; "
            "see `max_objects`."
        )
        notes = (*notes, Note("sampled-diagram", text))
    square = d.block(objects, objects)
    order = leaf_order(_in_steps(square))
    values, edges = square[np.ix_(order, order)], _class_edges(upper_triangle(square), classes)
    shades = np.searchsorted(edges[1:-1] * (1 + TIE), values)
    return Diagram(
        order=objects[order],
        labels=d.labels.take(objects[order]),
        values=values,
        classes=np.where(np.isnan(values), -1, shades),
        edges=edges,
        sampled=len(objects) < len(d),
        notes=notes,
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
