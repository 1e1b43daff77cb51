"""Whether two neighbouring groups are distinct, or just two pieces of one cloud or chain.

Any cut of any data gives groups, and often a fair silhouette: halving an even gradient scores 0.62.
So groups count as distinct only by one of two signs, each with a bar that cuts of structureless
data seldom clear: a gap far wider than any within them, or two clouds that are not just a chain
with a chance gap in it. The bars were set by simulation, which benchmarks/grouping.py repeats.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from proxmap.clustering.cuts import Arcs
from proxmap.clustering.quality import mean_distances
from proxmap.clustering.spanning import SLACK
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.seeds import Stream, generator

# Outliers come in parts of under a hundredth of the objects, kept within these sizes. Among very
# few objects, a pair is already a group.
_LEAST_GROUP, _ALWAYS_A_GROUP, _PAIRS_COUNT_BELOW = 3, 10, 12
# A gap is this many times the longest arc within the groups, and more by chance in small ones.
_GAP, _GAP_BY_CHANCE = 1.6, 14
# Clouds are this many deviations apart; any two pieces of an even spread are 3.46. By chance, a
# group of m adds the next two numbers over √m and over m.
_APART, _APART_BY_CHANCE = 3.75, (3, 11)
# A group that is this many times smaller than its neighbour may be its tail, and must lie farther.
_TAIL_RATIO, _APART_FROM_TAIL = 4, 1.5
# Groups that are distinct with this share of the allowance for chance are a hint.
_HINT = 0.4
# The larger group is thinned to the first number, unless the smaller would fall below the second.
_MEMBERS_TESTED, _LEAST_TESTED, _MOST_TESTED = 200, 20, 1000
# Of very many borders, this many of the narrowest and of the widest settle whether all or any hold.
_EXTREME_BORDERS = 100
# About half of the 1/16 that the halves of a chain score.
_MOST_MIXING = 0.035
# Shortest paths and triples are cubic, so they use at most so many members of each group.
_MOST_ON_PATHS, _MOST_IN_TRIPLES = 100, 40
# In a compact group of many dimensions, the median pair is within this ratio of the nearest one.
_ELONGATED = 1.6
# A path's steps may exceed by this ratio the least that keeps everything connected.
_LONG_STEP = 1.35
# So many arcs of the least length mark it as the step of a grid, such as a rating scale.
_GRID_ARCS = 4
# Groups are pieces of a chain if this share of their triples is in line. Noise scores 1/3.
_IN_LINE = 0.85
# A high power of the dissimilarities favours short steps, so that paths follow a chain.
_STEP_POWER = 4
# Dissimilarities within this ratio have levelled off.
_LEVEL = 1.01
# A gap in a chain counts if chance leaves one so wide at most this often.
_CHANCE_GAP = 0.02


def least_group(objects: int) -> int:
    """Return the fewest objects that count as a group, and not as outliers."""
    if objects < _PAIRS_COUNT_BELOW:
        return 2
    return min(max(objects // 100, _LEAST_GROUP), _ALWAYS_A_GROUP)


def small_groups(sizes: Integers) -> NDArray[np.bool_]:
    """Mark the groups of outliers: the small ones, unless they hold over a third of the objects."""
    small = sizes < least_group(int(sizes.sum()))
    return small & (3 * sizes[small].sum() <= sizes.sum()) & (sizes.sum() > 3)


def only_peels(sizes: Integers) -> bool:
    """Whether groups of these sizes are just one group and its outliers."""
    return len(sizes) > 1 and np.count_nonzero(~small_groups(sizes)) == 1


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
    allowance: float = 1

    @classmethod
    def of(cls, d: Dissimilarities, arcs: Arcs, seed: int) -> Self:
        """Prepare the tests."""
        shortest = arcs.lengths[arcs.lengths > 0][-_GRID_ARCS:]
        gridded = len(shortest) == _GRID_ARCS and shortest[0] <= shortest[-1] * SLACK
        shuffled = d.labels.order[generator(seed, Stream.BORDERS).permutation(len(d))]
        return cls(d, arcs, shuffled, shortest[0] if gridded else 0.0)

    def structure(self, membership: Integers, requested: bool) -> str:
        """Grade a grouping "clear", "weak" or "none", as `GroupFindings.structure` describes."""
        distinct = list(self.judgements(membership))
        if all(distinct):
            return "clear"
        if requested:
            return "weak" if any(distinct) else "none"
        return "weak" if all(replace(self, allowance=_HINT).judgements(membership)) else "none"

    def judgements(self, membership: Integers) -> Iterator[bool]:
        """Yield whether each border is distinct, and False for whatever cannot be tested."""
        sizes = np.bincount(membership)
        counted = ~small_groups(sizes)
        found = self._between(membership, counted & (sizes > 1))
        if not found or (sizes[counted] == 1).any():
            yield False
        yield from (self._is_distinct(membership, border) for border in found)

    def _between(self, membership: Integers, large: NDArray[np.bool_]) -> list[Border]:
        """Return the borders between the groups that are marked `large`, the narrowest first.

        Other groups are passed over, and two groups that they connect are neighbours. Of very many
        borders, only the narrowest and the widest are returned.
        """
        starts, ends = membership[self.arcs.first], membership[self.arcs.second]
        parents = list(range(len(large)))

        def root(group: int) -> int:
            while parents[group] != group:
                parents[group] = parents[parents[group]]
                group = parents[group]
            return group

        borders: dict[tuple[int, int], Border] = {}
        for arc in np.flatnonzero(starts != ends)[::-1].tolist():
            a, b = sorted((root(starts[arc]), root(ends[arc])))
            if not large[a]:
                parents[a] = b
            elif not large[b]:
                parents[b] = a
            elif a != b:
                borders.setdefault((a, b), Border(a, b, self.arcs.lengths[arc]))
        found = list(borders.values())
        del found[_EXTREME_BORDERS:-_EXTREME_BORDERS]
        return found

    def _is_distinct(self, membership: Integers, border: Border) -> bool:
        """Whether the two groups at a border stand apart."""
        if border.width <= self.step * SLACK:
            return False
        starts, ends = membership[self.arcs.first], membership[self.arcs.second]
        groups = membership[self.shuffled]
        a, b = self.shuffled[groups == border.a], self.shuffled[groups == border.b]
        inside = (starts == ends) & ((starts == border.a) | (starts == border.b))
        inner = self.arcs.lengths[inside]
        if border.width > (_GAP + _GAP_BY_CHANCE / min(len(a), len(b))) * inner.max(initial=0):
            return True
        if not self._are_clouds(a, b):
            return False
        chance = len(self.d) * _chance_of_gap(border.width, inner)
        if chance <= _CHANCE_GAP / self.allowance**2:
            return True
        return not _is_chain(*self._square(a[:_MOST_IN_TRIPLES], b[:_MOST_IN_TRIPLES]))

    def _are_clouds(self, a: Integers, b: Integers) -> bool:
        """Whether two groups lie far apart for their spread, with few objects in between."""
        smaller, larger = sorted((len(a), len(b)))
        # Both groups are thinned alike, which keeps their densities in proportion.
        share = min(1, max(_MEMBERS_TESTED / larger, _LEAST_TESTED / smaller))
        a, b = (group[: min(round(len(group) * share), _MOST_TESTED)] for group in (a, b))
        square, side = self._square(a, b)
        bar = _separation_bar(smaller, larger, self.allowance)
        if not (_separation(square, side) > bar and _mixing(square, side) <= _MOST_MIXING):
            return False
        few = np.flatnonzero(np.arange(len(side)) - side * len(a) < _MOST_ON_PATHS)
        return _separation(_geodesics(square[np.ix_(few, few)], side[few]), side[few]) > bar

    def _square(self, a: Integers, b: Integers) -> tuple[Floats, Integers]:
        """Return the dissimilarities of two groups, scaled to at most 1, and each object's side."""
        both = np.append(a, b)
        square = self.d.block(both, both)
        square /= np.fmax.reduce(square, axis=None) or 1.0
        return square, np.repeat([0, 1], [len(a), len(b)])


def _separation(square: Floats, side: Integers) -> float:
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


def _geodesics(square: Floats, side: Integers) -> Floats:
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
    """Run Floyd and Warshall's algorithm, which at this size is quicker than importing SciPy's."""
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
    paths = _shortest_paths(np.nan_to_num(square, nan=1.0) ** _STEP_POWER)
    end = np.argmax(tie_ranks(paths.sum(axis=1)))
    return np.argsort(tie_ranks(paths[end]), kind="stable")


def _separation_bar(smaller: int, larger: int, allowance: float) -> float:
    """Return how many deviations apart the centres of two groups of these sizes must be."""
    chance = _APART_BY_CHANCE[0] / smaller**0.5 + _APART_BY_CHANCE[1] / smaller
    tail = max(0, math.log(larger / (_TAIL_RATIO * smaller)))
    return _APART + allowance * chance + _APART_FROM_TAIL * tail
