"""The arcs of a dendrite, in the order in which cuts delete them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxmap.clustering.spanning import Forest, Links
from proxmap.core.arrays import Floats, Integers, read_only, tie_ranks
from proxmap.core.labels import Labels
from proxmap.errors import counted, listed


class Arc(NamedTuple):
    """Two joined objects, their dissimilarity, and the stage that joined them."""

    a: str
    b: str
    length: float
    stage: int


@dataclass(frozen=True, eq=False, repr=False)
class Arcs:
    """A dendrite's arcs from the longest; among tied arcs, the later stage and then by label.

    Indexing or iterating gives named tuples (a, b, length, stage), whose ends are labels.

    Attributes
    ----------
    first, second : ndarray of shape (arcs,)
        The two ends, as positions in `labels`. The first has the lower label.
    lengths, stages : ndarray of shape (arcs,)
    """

    labels: Labels
    first: Integers
    second: Integers
    lengths: Floats
    stages: Integers

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        a, b = self.labels[self.first[index]], self.labels[self.second[index]]
        return Arc(a, b, float(self.lengths[index]), int(self.stages[index]))

    def __iter__(self) -> Iterator[Arc]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        shown = listed([f"{arc.a} – {arc.b} ({arc.length:.6g})" for arc in self[:8]])
        return f"{counted(len(self), 'arc')}: {shown}{', …' if len(self) > 8 else ''}"


def sorted_arcs(labels: Labels, links: Links) -> Arcs:
    """Give stages to a forest's links, whose ends are places in the order of labels, and sort."""
    # A cluster's shortest link is in the tree, so the tree alone gives the stages.
    stages = Forest(np.arange(len(labels))).join_all(links)
    lower = np.minimum(links.sources, links.targets)
    higher = np.maximum(links.sources, links.targets)
    order = np.argsort(lower * len(labels) + higher)
    priority = tie_ranks(links.lengths) * (stages.max(initial=0) + 1) + stages
    order = order[np.argsort(-priority[order], kind="stable")]
    first, second = read_only(labels.order[lower[order]]), read_only(labels.order[higher[order]])
    return Arcs(labels, first, second, read_only(links.lengths[order]), read_only(stages[order]))
