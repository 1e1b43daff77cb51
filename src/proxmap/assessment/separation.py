"""Whether two neighbouring groups are distinct, or just two pieces of one cloud or chain.

Any cut of any data gives groups, and often a fair silhouette: halving an even gradient scores 0.62.
So groups count as distinct only by one of two signs, each with a bar that cuts of structureless
data seldom clear. The bars were set by simulation, which benchmarks/grouping.py repeats.
"""

from dataclasses import dataclass

import numpy as np

from proxmap.assessment.silhouettes import mean_distances, silhouettes
from proxmap.grouping.arcs import Arcs
from proxmap.grouping.joining import SLACK
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.ties import tie_ranks
from proxmap.runtime.seeds import generator
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling.subsets import subset

#: Groupings are compared on at most this many objects.
COMPARED_UP_TO = 2000
_MEMBERS_TESTED = 200
_HALVED_FROM = 12
# So many arcs of the least length mark it as the step of a grid, such as a rating scale.
_GRID_ARCS = 4


@dataclass(frozen=True)
class Comparison:
    """The dissimilarities of all objects, or of a sample, held for scoring many groupings."""

    objects: Integers
    square: Floats

    @classmethod
    def of(cls, d: Dissimilarities, seed: int) -> "Comparison":
        """Compute the matrix."""
        objects = subset(d.labels, COMPARED_UP_TO, seed)
        square = np.empty((len(objects), len(objects)))

        def fill(span: tuple[int, int]) -> None:
            square[slice(*span)] = d.block(objects[slice(*span)], objects)

        run_tasks(fill, spans(len(objects), 128))
        return cls(objects, square)

    def silhouette(self, membership: Integers) -> float:
        """Return a grouping's mean silhouette; NaN for a single group."""
        present, own = np.unique(membership[self.objects], return_inverse=True)
        if len(present) < 2:
            return np.nan
        means = mean_distances(self.square, own, own, len(present))
        return float(silhouettes(means, own)[0].mean())


@dataclass(frozen=True)
class Borders:
    """Tests the borders between groups that arcs of the dendrite join."""

    d: Dissimilarities
    arcs: Arcs
    #: All objects, shuffled, so that the first members of a group are a sample of it.
    shuffled: Integers
    #: The step of the grid on which the data lies, or 0. One step is no gap.
    step: float

    @classmethod
    def of(cls, d: Dissimilarities, arcs: Arcs, seed: int) -> "Borders":
        """Prepare the tests."""
        shortest = arcs.lengths[arcs.lengths > 0][-_GRID_ARCS:]
        gridded = len(shortest) == _GRID_ARCS and shortest[0] <= shortest[-1] * SLACK
        shuffled = d.labels.order[generator(seed, 1).permutation(len(d))]
        return cls(d, arcs, shuffled, shortest[0] if gridded else 0.0)

    def crossings(self, membership: Integers, min_size: int) -> list[int]:
        """Return the shortest arc between each two neighbouring groups, the shortest first.

        Groups below `min_size` are passed over.
        """
        large = np.bincount(membership) >= min_size
        a, b = membership[self.arcs.first], membership[self.arcs.second]
        shortest: dict[frozenset[int], int] = {}
        for arc in np.flatnonzero((a != b) & large[a] & large[b])[::-1].tolist():
            shortest.setdefault(frozenset((a[arc], b[arc])), arc)
        return list(shortest.values())

    def is_distinct(self, membership: Integers, arc: int) -> bool:
        """Whether the two groups at the ends of an arc stand apart."""
        if self.arcs.lengths[arc] <= self.step * SLACK:
            return False
        starts, ends = membership[self.arcs.first], membership[self.arcs.second]
        groups = membership[self.shuffled]
        a, b = self.shuffled[groups == starts[arc]], self.shuffled[groups == ends[arc]]
        smaller = min(len(a), len(b))
        inner = (starts == ends) & ((starts == starts[arc]) | (starts == ends[arc]))
        if self.arcs.lengths[arc] > _gap_bar(smaller) * self.arcs.lengths[inner].max(initial=0):
            return True
        a, b = a[:_MEMBERS_TESTED], b[:_MEMBERS_TESTED]
        spread, near_a, near_b = self._spread(a, b)
        if not spread > _spread_bar(smaller):
            return False
        # The two halves of a bent chain also lie far apart, but their facing ends do not.
        return smaller < _HALVED_FROM or self._spread(near_a, near_b)[0] > _facing_bar(smaller)

    def _spread(self, a: Integers, b: Integers) -> tuple[float, Integers, Integers]:
        """Return how many deviations apart two groups lie, and the halves that face each other.

        An object's place on the line through the two centres is the difference of its mean squared
        distances to the groups. It does not count itself, which would pull it towards its own.
        """
        both, side = np.append(a, b), np.repeat([0, 1], [len(a), len(b)])
        square = self.d.block(both, both)
        square /= np.fmax.reduce(square, axis=None) or 1.0
        to_a, to_b = mean_distances(np.square(square), side, side, 2)
        known = ~np.isnan(to_a - to_b)
        in_a, in_b = (to_a - to_b)[known & (side == 0)], (to_a - to_b)[known & (side == 1)]
        if min(len(in_a), len(in_b)) < 2:
            return 0.0, a, b
        deviation = max(in_a.std(ddof=1), in_b.std(ddof=1), 1e-6)
        near_a = np.argsort(tie_ranks(to_b[: len(a)]), kind="stable")[: (len(a) + 1) // 2]
        near_b = np.argsort(tie_ranks(to_a[len(a) :]), kind="stable")[: (len(b) + 1) // 2]
        return (in_b.mean() - in_a.mean()) / deviation, a[near_a], b[near_b]


def _gap_bar(members: int) -> float:
    """How many times longer than every arc within the groups the arc between them must be."""
    return 1.7 + 8 / members


def _spread_bar(members: int) -> float:
    """How many deviations apart the centres must be. The halves of an even spread are 3.46."""
    return 3.7 + 5 / members**0.5


def _facing_bar(members: int) -> float:
    return 4.0 + 3 / members**0.5
