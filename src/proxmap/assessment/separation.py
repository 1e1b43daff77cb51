"""Whether two neighbouring groups are distinct, or just two pieces of one cloud or chain.

Any cut of any data gives groups, and often a fair silhouette: halving an even gradient scores 0.62.
So groups count as distinct only by one of two signs, each with a bar that cuts of structureless
data seldom clear. The bars were set by simulation, which benchmarks/grouping.py repeats.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proxmap.assessment.silhouettes import mean_distances, silhouettes
from proxmap.grouping.arcs import Arcs
from proxmap.grouping.joining import SLACK
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.ties import TIE
from proxmap.runtime.seeds import generator
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling.subsets import subset

#: Groupings are compared on at most this many objects.
COMPARED_UP_TO = 2000
# The larger group is thinned to the first number, unless the smaller would fall below the second.
_MEMBERS_TESTED, _LEAST_TESTED, _MOST_TESTED = 200, 20, 1000
_EXTREME_BORDERS = 100
_MOST_MIXING = 0.035
_MOST_STRAIGHTENED = 100
_ELONGATED, _LONG_STEP = 1.6, 1.35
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


class Border(NamedTuple):
    """Two neighbouring groups, and the length of the arc that parts them."""

    a: int
    b: int
    width: float


@dataclass(frozen=True)
class Borders:
    """Tests the borders between groups that arcs of the dendrite join."""

    d: Dissimilarities
    arcs: Arcs
    #: All objects, shuffled, so that the first members of a group are a sample of it.
    shuffled: Integers
    #: The step of the grid on which the data lies, or 0. One step is no gap.
    step: float
    #: How much of the allowance for chance in small groups is made.
    caution: float = 1

    @classmethod
    def of(cls, d: Dissimilarities, arcs: Arcs, seed: int) -> "Borders":
        """Prepare the tests."""
        shortest = arcs.lengths[arcs.lengths > 0][-_GRID_ARCS:]
        gridded = len(shortest) == _GRID_ARCS and shortest[0] <= shortest[-1] * SLACK
        shuffled = d.labels.order[generator(seed, 1).permutation(len(d))]
        return cls(d, arcs, shuffled, shortest[0] if gridded else 0.0)

    def between(self, membership: Integers, large: np.ndarray) -> list[Border]:
        """Return the borders between the groups that are marked `large`, the narrowest first.

        Other groups are passed over, and two groups that they connect are neighbours. Of very many
        borders, only the narrowest and the widest are returned.
        """
        starts, ends = membership[self.arcs.first], membership[self.arcs.second]
        hosts = list(range(len(large)))

        def host(group: int) -> int:
            while hosts[group] != group:
                hosts[group] = hosts[hosts[group]]
                group = hosts[group]
            return group

        borders: dict[tuple[int, int], Border] = {}
        for arc in np.flatnonzero(starts != ends)[::-1].tolist():
            a, b = sorted((host(starts[arc]), host(ends[arc])))
            if not large[a]:
                hosts[a] = b
            elif not large[b]:
                hosts[b] = a
            elif a != b:
                borders.setdefault((a, b), Border(a, b, self.arcs.lengths[arc]))
        found = list(borders.values())
        del found[_EXTREME_BORDERS:-_EXTREME_BORDERS]
        return found

    def is_distinct(self, membership: Integers, border: Border) -> bool:
        """Whether the two groups at a border stand apart."""
        if border.width <= self.step * SLACK:
            return False
        starts, ends = membership[self.arcs.first], membership[self.arcs.second]
        groups = membership[self.shuffled]
        a, b = self.shuffled[groups == border.a], self.shuffled[groups == border.b]
        smaller, larger = sorted((len(a), len(b)))
        inner = (starts == ends) & ((starts == border.a) | (starts == border.b))
        if border.width > _gap_bar(smaller) * self.arcs.lengths[inner].max(initial=0):
            return True
        # Both groups are thinned alike, which keeps their densities in proportion.
        share = min(1, max(_MEMBERS_TESTED / larger, _LEAST_TESTED / smaller))
        a, b = (group[: min(round(len(group) * share), _MOST_TESTED)] for group in (a, b))
        both, side = np.append(a, b), np.repeat([0, 1], [len(a), len(b)])
        square = self.d.block(both, both)
        square /= np.fmax.reduce(square, axis=None) or 1.0
        bar = _spread_bar(smaller, larger, self.caution)
        if not (_spread(square, side) > bar and _mixing(square, side) <= _MOST_MIXING):
            return False
        few = np.flatnonzero(np.arange(len(side)) - side * len(a) < _MOST_STRAIGHTENED)
        return _spread(_straightened(square[np.ix_(few, few)], side[few]), side[few]) > bar


def _spread(square: Floats, side: Integers) -> float:
    """Return how many standard deviations apart two groups lie on the line through their centres.

    An object's place on that line is the difference of its mean squared distances to the groups.
    It does not count itself, which would pull it towards its own.
    """
    to_first, to_second = mean_distances(np.square(square), side, side, 2)
    places = to_first - to_second
    first, second = (places[~np.isnan(places) & (side == group)] for group in (0, 1))
    if min(len(first), len(second)) < 3:
        return 0.0
    variance = (first.var(ddof=1) + second.var(ddof=1)) / 2
    return float((second.mean() - first.mean()) / max(variance**0.5, TIE))


def _mixing(square: Floats, side: Integers) -> float:
    """Return the share of close neighbours that lie across the border.

    Each object has half as many of them as the smaller group has members. The halves of a bent
    chain lie far apart, but score 1/16 here, as those of a straight one do.
    """
    smaller = np.bincount(side).min()
    count = smaller // 2
    reach = np.partition(square, count, axis=1)[:, count, None]  # the first is the object itself
    across = np.count_nonzero((square <= reach * SLACK) & (side[:, None] != side))
    return across / (2 * smaller * count)


def _straightened(square: Floats, side: Integers) -> Floats:
    """Measure elongated groups by paths of short steps, which makes a bent chain straight.

    Along a gradient on which species come and go, the ends share nothing, and distances level off.
    Compact groups in many dimensions are left alone: a path through them only adds noise.
    """
    together = side[:, None] == side
    within = np.where(together & (square > 0), square, np.nan)
    nearest = np.fmin.reduce(within, axis=1)
    if np.isnan(nearest).all():
        return square
    usual = np.nanmedian(within)
    if usual < _ELONGATED * np.nanmedian(nearest):
        return square
    step = _LONG_STEP * max(usual, np.nanmax(nearest), np.nanmin(square[~together]))
    paths = np.where(square <= step, square, np.inf)
    for via in range(len(paths)):
        np.minimum(paths, paths[:, via, None] + paths[via], out=paths)
    return np.where(np.isinf(paths), np.nan, paths)


def _gap_bar(smaller: int) -> float:
    """How many times longer than every arc within the groups the arc between them must be."""
    return 1.6 + 14 / smaller


def _spread_bar(smaller: int, larger: int, caution: float) -> float:
    """How many deviations apart the centres must be. Any two pieces of an even spread are 3.46.

    Small groups vary more by chance, and a small one beside a large one may be its tail.
    """
    chance = caution * (3 / smaller**0.5 + 11 / smaller)
    return 3.75 + chance + 1.5 * max(0, math.log(larger / (4 * smaller)))
