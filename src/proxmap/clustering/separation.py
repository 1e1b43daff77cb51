"""Whether two neighbouring groups are distinct, or just two pieces of one cloud or chain.

Any cut of any data gives groups, and often a fair silhouette: halving an even gradient scores 0.62.
So groups count as distinct only by one of two signs, each with a bar that cuts of structureless
data seldom clear: a gap far wider than any within them, or two clouds that are not just a chain
with a chance gap in it. The bars were set by simulation, which benchmarks/grouping.py repeats.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proxmap.clustering.arcs import Arcs
from proxmap.clustering.quality import mean_distances, silhouettes
from proxmap.clustering.spanning import SLACK
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.samples import simple_sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans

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
# Groups are pieces of a chain if this share of their triples is in line. Noise scores 1/3.
_IN_LINE, _MOST_LINED_UP = 0.85, 40
# Dissimilarities within this ratio have levelled off.
_LEVEL = 1.01
# A gap in a chain counts if chance leaves one so wide at most this often.
_CHANCE_GAP = 0.02


@dataclass(frozen=True)
class Comparison:
    """The dissimilarities of all objects, or of a sample, held for scoring many groupings."""

    objects: Integers
    square: Floats

    @classmethod
    def of(cls, d: Dissimilarities, seed: int) -> "Comparison":
        """Compute the matrix."""
        objects = simple_sample(d.labels, COMPARED_UP_TO, seed).positions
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
        shuffled = d.labels.order[generator(seed, Stream.BORDERS).permutation(len(d))]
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
        inside = (starts == ends) & ((starts == border.a) | (starts == border.b))
        inner = self.arcs.lengths[inside]
        if border.width > _gap_bar(min(len(a), len(b))) * inner.max(initial=0):
            return True
        if not self._are_clouds(a, b):
            return False
        chance = len(self.d) * _chance_of_gap(border.width, inner)
        if chance <= _CHANCE_GAP / self.caution**2:
            return True
        return not _is_chain(*self._square(a[:_MOST_LINED_UP], b[:_MOST_LINED_UP]))

    def _are_clouds(self, a: Integers, b: Integers) -> bool:
        """Whether two groups lie far apart for their spread, with few objects in between."""
        smaller, larger = sorted((len(a), len(b)))
        # Both groups are thinned alike, which keeps their densities in proportion.
        share = min(1, max(_MEMBERS_TESTED / larger, _LEAST_TESTED / smaller))
        a, b = (group[: min(round(len(group) * share), _MOST_TESTED)] for group in (a, b))
        square, side = self._square(a, b)
        bar = _spread_bar(smaller, larger, self.caution)
        if not (_spread(square, side) > bar and _mixing(square, side) <= _MOST_MIXING):
            return False
        few = np.flatnonzero(np.arange(len(side)) - side * len(a) < _MOST_STRAIGHTENED)
        return _spread(_straightened(square[np.ix_(few, few)], side[few]), side[few]) > bar

    def _square(self, a: Integers, b: Integers) -> tuple[Floats, Integers]:
        """Return the dissimilarities of two groups, scaled to at most 1, and each object's side."""
        both = np.append(a, b)
        square = self.d.block(both, both)
        square /= np.fmax.reduce(square, axis=None) or 1.0
        return square, np.repeat([0, 1], [len(a), len(b)])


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
    paths = _shortest_paths(np.where(square <= step, square, np.inf))
    return np.where(np.isinf(paths), np.nan, paths)


def _shortest_paths(steps: Floats) -> Floats:
    for via in range(len(steps)):
        np.minimum(steps, steps[:, via, None] + steps[via], out=steps)
    return steps


def _chance_of_gap(width: float, inner: Floats) -> float:
    """Return the chance that one spacing of objects strewn along a chain is as wide as a border.

    Such spacings are exponential, above a floor that the noise of measurement sets.
    """
    if len(inner) < 2 or width <= (floor := inner.min()):
        return 1.0
    excess = (inner - floor).sum()
    return float((excess / (excess + width - floor)) ** len(inner))


def _is_chain(square: Floats, side: Integers) -> bool:
    """Whether two groups are chains that lie end to end, even where distances level off.

    Along a chain, the ends of a triple are the farthest apart, and each step leads the same way:
    towards the other group, or away from it.
    """
    in_line, onward = [], []
    for own in side == 0, side == 1:
        order = np.flatnonzero(own)[_lengthwise(square[np.ix_(own, own)])]
        within, across = square[np.ix_(order, order)], square[np.ix_(order, ~own)]
        i, j, k = np.indices((len(order),) * 3, sparse=True)
        i, j, k = np.nonzero((i < j) & (j < k))
        in_line.append(within[i, k] * SLACK >= np.maximum(within[i, j], within[j, k]))
        early, late = (across[at] for at in np.triu_indices(len(order), 1))
        ways = early * _LEVEL >= late, late * _LEVEL >= early
        onward.append(max(ways, key=np.count_nonzero).ravel())
    shares = np.concatenate(in_line), np.concatenate(onward)
    return all(len(each) and each.mean() >= _IN_LINE for each in shares)


def _lengthwise(square: Floats) -> Integers:
    """Order the members of a group from one of its ends."""
    # A high power favours short steps, so that paths follow a chain.
    paths = _shortest_paths(np.nan_to_num(square, nan=1.0) ** 4)
    end = np.argmax(tie_ranks(paths.sum(axis=1)))
    return np.argsort(tie_ranks(paths[end]), kind="stable")


def _gap_bar(smaller: int) -> float:
    """How many times longer than every arc within the groups the arc between them must be."""
    return 1.6 + 14 / smaller


def _spread_bar(smaller: int, larger: int, caution: float) -> float:
    """How many deviations apart the centres must be. Any two pieces of an even spread are 3.46.

    Small groups vary more by chance, and a small one beside a large one may be its tail.
    """
    chance = caution * (3 / smaller**0.5 + 11 / smaller)
    return 3.75 + chance + 1.5 * max(0, math.log(larger / (4 * smaller)))
