"""The search for a dip in density among the many objects of a large table.

The sample that groups are found in favours sparse regions, and so fills their valleys. A census is
a fair one, and large enough that chance matters little: the size of a dip decides.

Objects are counted along the line through the centres of each two cells of k-means, within a tube
around it. One convex cloud has no dip there (Prékopa's theorem). A bent gradient has, since it
piles up where it turns away from the line, and so the counts of peaks are discounted for that.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from proxmap.clustering.centres import lloyd, spread_seeds, squared_distances
from proxmap.clustering.rounding import has_columns, spread_out, unrounded
from proxmap.clustering.space import DITHER, Space
from proxmap.clustering.valleys import depth, shallowest_tree
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import group_means
from proxmap.core.seeds import generator
from proxmap.core.threads import run_tasks
from proxmap.scaling.spectrum import from_pivots

#: So many objects are counted, which measures a dip between two halves to a few per cent.
COUNTED = 30_000
# A dip counts only beyond this share of the lower peak. A measure stretches a gradient unevenly,
# and among so many objects that alone would be significant.
_LEAST_DIP = 0.15
# So many objects span so many axes, and the third number are divided into cells from each start.
_PIVOTS, _AXES, _DIVIDED = 200, 10, 3000
_CELLS, _STARTS, _LLOYD_STEPS = (2, 3, 4, 6, 10), 3, 12
# The farthest share of the objects is left out, lest outliers take up cells and axes.
_TRIMMED = 0.01
# A tube is as wide as this share of its two cells need. It keeps other groups out of their valley.
_TUBE = 0.9
# The line runs from 0 at one centre to 1 at the other. Objects count by their nearness to each of
# these places, out to so many places away. The outer ones only show how the data run there.
_SPACING, _REACH = 1 / 16, 4
_PLACES = np.arange(-0.5, 1.5 + _SPACING, _SPACING)
# Bins this fine count as the objects themselves would.
_BINS = 256
# Across the line, they count likewise.
_SIDEWAYS, _SIDE_REACH = np.arange(-1, 1 + _SPACING, _SPACING), 2 * _SPACING
# The variance of a depth, with such triangular weights.
_VARIANCE = 2 / 3


@dataclass(frozen=True, eq=False)
class Census:
    """A fair sample of many objects, which depends on no seed."""

    d: Dissimilarities
    #: The space that groups are found in, without outliers or the steps of coarse columns.
    core: Space

    @cached_property
    def positions(self) -> Integers:
        """The objects, shuffled so that the first ones are a fair sample too."""
        order, count = self.d.canonical_order(), min(len(self.d), COUNTED)
        return generator(0).permutation(order[np.arange(count) * len(order) // count])

    def space(self, count: int) -> Space:
        """Return the first objects, prepared as `core` is."""
        space = Space.of(self.d, self.positions[:count])
        return unrounded(self.d, space.take(np.flatnonzero(~space.outliers)))

    @cached_property
    def _links(self) -> list[Floats]:
        """For each number of cells, how far the valleys that part them exceed `_LEAST_DIP`."""
        points = self._points()
        return [] if points is None else run_tasks(partial(_valleys, points), _CELLS)

    @property
    def depth(self) -> float:
        """The depth of the deepest valley that parts the objects."""
        return max((float(each.max(initial=-np.inf)) for each in self._links), default=-np.inf)

    @property
    def p_value(self) -> float:
        """The chance of that depth in one cloud or gradient, at most."""
        return _chance(self.depth)

    def parts(self, level: float) -> int:
        """Return the number of parts that valleys of that significance leave."""
        return 1 + max((sum(_chance(x) <= level for x in each) for each in self._links), default=0)

    def _points(self) -> Floats | None:
        """Place the objects on classical axes; None where their dips would mean nothing."""
        d, positions, blur = self.d, self.positions, 0.0
        if (spread := spread_out(d, positions, 0)) is not None:
            d, positions = spread, np.arange(len(positions))
        elif self.core.grid_step:
            return None  # more objects would only show the grid more clearly
        elif not has_columns(d):
            # Steps cannot be undone here, but none is longer than the way to a neighbour.
            blur = DITHER * float(np.median(self.core.tree.lengths)) * self.core.unit
        band = d.block(positions[:_PIVOTS], positions)
        if np.isnan(band).any():
            return None
        remoteness = tie_ranks(band[tie_ranks(band[:, :_PIVOTS].sum(axis=1)).argmin()])
        kept = remoteness <= np.quantile(remoteness, 1 - _TRIMMED)
        band = band[np.ix_(kept[:_PIVOTS], kept)]
        if not (unit := band[:, : len(band)].max()):
            return None
        axes = from_pivots(band / unit, _AXES, np.dtype("float32"))
        axes = axes[axes.any(axis=1)]
        axes *= np.where(axes[:, :1] < 0, -1, 1)
        return np.ascontiguousarray((axes + blur / unit * generator(1).normal(size=axes.shape)).T)


def _chance(found: float) -> float:
    """Bound the chance of such a depth at any two places of any link, as Bonferroni does."""
    tried = (sum(_CELLS) - len(_CELLS)) * (len(_PLACES) - 2 * _REACH) ** 2
    return tried * math.erfc(found / math.sqrt(2 * _VARIANCE)) / 2


def _valleys(points: Floats, count: int) -> Floats:
    """Join so many cells through their shallowest valleys, and return the depths of those."""
    some, random = points[:_DIVIDED], generator(0, count)
    square = np.linalg.norm(some[:_PIVOTS, None] - some[:_PIVOTS], axis=2)
    starts = (some[spread_seeds(square, count, random)] for _ in range(_STARTS))
    cells = min((lloyd(some, each, _LLOYD_STEPS) for each in starts), key=lambda run: run[1])[0]
    cells = lloyd(points, group_means(some, cells), _LLOYD_STEPS)[0]
    centres = group_means(points, cells)
    squares, depths = squared_distances(points, centres), np.zeros((len(centres), len(centres)))
    for a, b in combinations(range(len(centres)), 2):
        line, are_members = centres[b] - centres[a], (cells == a) | (cells == b)
        along = (squares[a] - squares[b]) / (2 * line @ line) + 0.5
        aside = squares[a] / (line @ line) - along**2
        in_tube = are_members | (aside <= np.quantile(aside[are_members], _TUBE) + TIE)
        along = along[in_tube]
        counts = _counts(along)
        # Discounts only make a valley shallower, so they are needed only where there is one.
        if (found := _dip(counts, np.tile(counts, (len(counts), 1)))) > 0:
            across = (points[in_tube] - centres[a] - along[:, None] * line) / np.linalg.norm(line)
            weights = _nearness(along, _PLACES, _REACH * _SPACING)
            weights /= weights.sum(axis=1, keepdims=True) + TIE
            piling = _slant(weights, across) * _strands(weights[_REACH:-_REACH], across)
            found = _dip(counts, counts / piling)
        depths[a, b] = depths[b, a] = found
    return np.asarray(depths.ravel()[shallowest_tree(depths[None])[0]])


def _counts(along: Floats) -> Floats:
    """Count the objects at the inner places, by their nearness."""
    numbers, edges = np.histogram(along, _BINS, (_PLACES[0], _PLACES[-1]))
    middles = (edges[1:] + edges[:-1]) / 2
    return np.asarray(_nearness(middles, _PLACES[_REACH:-_REACH], _REACH * _SPACING) @ numbers)


def _dip(counts: Floats, peaks: Floats) -> float:
    """Return the deepest valley, given for each place a row of the peaks to set against it."""
    lower = np.minimum(np.tril(peaks).max(axis=1), np.triu(peaks).max(axis=1))
    return float(depth((1 - _LEAST_DIP) * lower, counts).max())


def _nearness(values: Floats, places: Floats, reach: float) -> Floats:
    return np.maximum(1 - abs(values - places[:, None]) / reach, 0)


def _slant(weights: Floats, across: Floats) -> Floats:
    """Return 1 + slope² at the inner places, from the means and spreads of the slices around them.

    A gradient that runs aslant piles up by the root of that, and by more where it folds back.
    """
    means = weights @ across
    slices = np.hstack([means, np.sqrt(np.maximum(weights @ across**2 - means**2, 0))])
    slopes = np.linalg.norm(slices[_REACH:] - slices[:-_REACH], axis=1) / (_REACH * _SPACING)
    return np.asarray(1 + np.maximum(slopes[:-_REACH], slopes[_REACH:]) ** 2)


def _strands(weights: Floats, across: Floats) -> Floats:
    """Return how many times more thinly each slice is spread than each other one, or 1.

    A winding gradient crosses some slices several times, or lengthwise, and is no denser there.
    """
    widest = across @ np.linalg.eigh(across.T @ across)[1][:, -1]
    crowding = (weights @ _nearness(widest, _SIDEWAYS, _SIDE_REACH).T).max(axis=1) + TIE
    return np.asarray(np.maximum(crowding[:, None] / crowding, 1))
