"""The test of whether objects fall into groups at all.

Any data can be cut into groups, and a search for the best cut finds valleys in noise. So the same
search is run on simulated data without groups. An even spread is the hardest such data to tell from
groups, since any other single cloud thins out towards its edges and not in its middle.

Four signs are tested, and Bonferroni's inequality joins their p-values:

- a **valley** between the cells of k-means, against even clouds with the data's covariance and
  against even lines, of which the larger p-value counts;
- a **gap**: an arc of the dendrite with many objects within its own length of either end;
- a **pass**: a place on the densest route between two density cuts where neighbours are scarce;
- a **step** in the lengths of the arcs, which finds groups that are too small to count in.

Objects strewn along a line leave the widest gaps by chance, and for them the last three have known
distributions, which need no simulation. The spacings of a grid are not random, so there copies
count once, and a gap counts only if the grid has room for an object within it.

Where the groups come from a sample, valleys are sought in a `Census`, which is a fifth sign.
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from proxmap.clustering.census import Census
from proxmap.clustering.centres import lloyd
from proxmap.clustering.density import density_cuts
from proxmap.clustering.hierarchy import cut_merges
from proxmap.clustering.space import Space, least_group
from proxmap.clustering.spanning import TILE_CELLS
from proxmap.clustering.valleys import (
    VALLEY,
    Landscape,
    along_centres,
    depth,
    shallowest_tree,
    to_centres,
)
from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.factors import member_rows
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans

#: Data count as grouped at this level, and no p-value is given below the second number.
LEVEL, LEAST_P = 0.05, 0.001
#: The numbers of simulations after which the test may stop. It goes on while the count that match
#: the data is within `_DECISIVE` standard errors of the level, or the seed would decide.
SIMULATIONS, _DECISIVE = (33, 99, 198, 396, 660, 990), 2.5
# The shares of the level. The other signs give tiny p-values where they are real, so need little.
_VALLEY_SHARE, _OTHER_SHARE = 0.8, 0.2 / 3
# A census takes this share from that of the valleys.
_CENSUS_SHARE = 0.05
# Another sample may well reverse a p-value within this factor of the level.
_BORDERLINE = 3
# The search for valleys sees so many objects, on so many leading axes.
_OBJECTS, _AXES = 1000, 10
# Its numbers of cells. Up to the second number each has several starts and needs a few members;
# finer ones, which follow groups of any shape, need more.
_CELLS, _FEW_CELLS, _STARTS, _FEW_MEMBERS, _MEMBERS = (2, 3, 4, 6, 10, 16, 30), 4, 3, 4, 15
_LLOYD_STEPS = 8
# A cell below this share of the mean size holds strays, and is no bridge between groups.
_STRAY_CELL = 0.25
# A step that leaves more than this share in one group may only cut off a heavy tail.
_BULK = 0.7
# Paths do not straighten a bent gradient fully, so this share of the depth that they take off a
# valley is taken off again. Between round groups they take off little, so it costs little power.
_BEND = 0.5
# A measure also stretches a gradient unevenly. In deviations, that slight dip grows as √n, and is
# allowed for at this rate beyond the number of objects at which it starts to show.
_STRETCH, _STRETCH_SHOWS = 0.05, 150
# With so many objects on both sides, the chance of a gap is as good as 0.
_CERTAIN_GAP = 100
# Simulations are run in batches of this size.
_BATCH = 33


class Step(NamedTuple):
    """The cut of the dendrite at its most striking step in length, with that step's p-value."""

    membership: Integers
    p_value: float

    @property
    def is_real(self) -> bool:
        """Whether this step alone makes the data count as grouped."""
        return self.p_value <= LEVEL * _OTHER_SHARE


def structure_test(space: Space, seed: int, census: Census | None = None) -> float:
    """Return the p-value of the hypothesis that the objects form one cloud or gradient."""
    if space.distinct == 1:
        return 1.0
    others = np.inf
    for test in _gap_test, _pass_test, lambda space: widest_step(space).p_value:
        if (others := min(others, test(space) / _OTHER_SHARE)) <= LEAST_P:
            return LEAST_P
    share = _VALLEY_SHARE
    if census is not None:
        if (others := min(others, census.p_value / _CENSUS_SHARE)) <= LEAST_P:
            return LEAST_P
        space, share = census.space(_OBJECTS), share - _CENSUS_SHARE
    return min(1.0, others, _valley_test(space, seed, LEVEL * share) / share)


def is_borderline(p_value: float, census: Census | None) -> bool:
    """Whether another sample of the same objects may well give the other verdict."""
    if census is None or p_value < LEVEL / _BORDERLINE:
        return False
    return p_value < LEVEL * _BORDERLINE or census.depth > VALLEY


def _valley_test(space: Space, seed: int, level: float) -> float:
    space = space.take(np.arange(min(len(space), _OBJECTS)))
    n, points, random = len(space), space.evened[:, :_AXES], generator(seed, Stream.BORDERS)
    cells = [k for k in _CELLS if n >= k * (_FEW_MEMBERS if k <= _FEW_CELLS else _MEMBERS)]
    if not cells:
        return 1.0

    def simulate(axes: int, batch: int) -> Floats:
        random = generator(seed, Stream.BORDERS, axes, batch)
        clouds = random.uniform(-1, 1, (_BATCH, n, axes))
        clouds *= points[:, :axes].std(axis=0) / clouds.std(axis=1, keepdims=True)
        return _search(clouds, cells, random)

    def tallies(axes: int) -> Iterator[tuple[int, int]]:
        depths = [observed]
        for runs in SIMULATIONS:
            depths += run_tasks(partial(simulate, axes), range(len(depths) - 1, runs // _BATCH))
            found = np.vstack(depths)
            scores = ((found - found.mean(axis=0)) / (found.std(axis=0) + TIE)).max(axis=1)
            scores[0] -= allowance if axes == 1 else 0
            yield int((scores[1:] >= scores[0] - TIE).sum()), runs

    allowance = _STRETCH * max(math.sqrt(n) - math.sqrt(_STRETCH_SHOWS), 0)
    observed = _search(points[None], cells, random, Landscape(space))
    nulls = [tallies(axes) for axes in sorted({1, points.shape[1]})]
    return sequential_p_value(nulls, level)


def sequential_p_value(nulls: list[Iterator[tuple[int, int]]], level: float) -> float:
    """Return the largest Monte Carlo p-value of some hypotheses, drawing more only near the level.

    Each yields, round by round, how many simulations have matched the data and how many there were.
    """

    def excess(matches: int, runs: int) -> float:
        # The root of a rare event's count has a standard error of a half.
        return 2 * (math.sqrt(matches) - math.sqrt(level * runs))

    tallies = [next(null) for null in nulls]
    for at, null in enumerate(nulls):
        while excess(*tallies[at]) > -_DECISIVE and all(excess(*t) < _DECISIVE for t in tallies):
            if (tally := next(null, None)) is None:
                break
            tallies[at] = tally
    return max((matches + 1) / (runs + 1) for matches, runs in tallies)


def _search(
    clouds: Floats, cells: list[int], random: np.random.Generator, paths: Landscape | None = None
) -> Floats:
    """Return each cloud's deepest and mean valley, for each number of cells.

    With `paths`, a valley must show along those too. That can only raise the p-value.
    """
    seeds = [_seeds(clouds, cells[-1], random)]
    seeds += [_seeds(clouds, _FEW_CELLS, random) for _ in range(_STARTS - 1)]
    found = []
    for k in cells:
        starts = seeds if k <= _FEW_CELLS else seeds[:1]
        runs = (
            min(
                (lloyd(cloud, each[i, :k], _LLOYD_STEPS) for each in starts), key=lambda run: run[1]
            )
            for i, cloud in enumerate(clouds)
        )
        inside = member_rows(np.array([run[0] for run in runs]), k)
        depths = depth(*along_centres(to_centres(clouds, inside), inside))
        if paths is not None:
            depths -= (1 + _BEND) * np.maximum(depths - paths.along_paths(inside[0]), 0)
        is_stray = inside.mean(axis=2) < _STRAY_CELL / k
        depths[is_stray[:, None] | is_stray[:, :, None]] = np.inf
        links = np.nan_to_num(depths.ravel()[shallowest_tree(depths)], posinf=-1)
        found += [links.max(axis=1), links.mean(axis=1)]
    return np.column_stack(found)


def _seeds(clouds: Floats, count: int, random: np.random.Generator) -> Floats:
    """Draw the centres of k-means++ in each cloud."""
    each, lengths = np.arange(len(clouds)), np.square(clouds).sum(axis=2)
    nearest, seeds = np.full(lengths.shape, 4 * lengths.max()), []
    for chances in random.random((count, len(clouds), 1)):
        totals = nearest.cumsum(axis=1)
        drawn = (totals >= chances * totals[:, -1:]).argmax(axis=1)
        seeds.append(clouds[each, drawn])
        squares = (
            lengths - 2 * (clouds @ seeds[-1][:, :, None])[:, :, 0] + lengths[each, drawn, None]
        )
        nearest = np.minimum(nearest, squares)
    return np.stack(seeds, axis=1)


def _gap_test(space: Space) -> float:
    """Bound the chance that some arc has so many objects within its own length of both ends.

    On a line of random spacings, one gap has m or more on both sides with the probability
    2¹⁻ᵐ P(Binomial(2m − 1, ⅓) ≥ m). Copies count once.
    """
    tree, is_original = space.tree, space.is_original
    m, longest = 0, np.argsort(-tree.lengths)[: np.count_nonzero(tree.lengths > space.resolution)]
    for span in spans(len(longest), TILE_CELLS // len(space)):
        arcs = tree.take(longest[slice(*span)])
        near = [(space.square[ends] < arcs.lengths[:, None]) & is_original for ends in arcs[:2]]
        m = max(m, int(np.minimum(*(each.sum(axis=1) for each in near)).max()) - 1)
        if m >= _CERTAIN_GAP:
            return 0.0
    if not m:
        return 1.0
    ways = sum(math.comb(2 * m - 1, i) * 2 ** (2 * m - 1 - i) for i in range(m, 2 * m))
    return space.distinct * ways / (3 ** (2 * m - 1) * 2 ** (m - 1))


def _pass_test(space: Space) -> float:
    """Bound the chance of a pass whose radius would hold so many objects within the groups.

    Where a ball should hold m objects, it holds fewer than s with Poisson's probability. On a line,
    a single spacing is as long as its radius with the probability exp(−m / 2).
    """
    landscape, most = Landscape(space), 1.0
    for membership in islice(density_cuts(space, least_group(len(space))), 1, _FEW_CELLS):
        peaks = landscape.at_passes(membership)
        most = max(most, peaks.ravel()[shallowest_tree(peaks[None])].max())
    m = most - 1
    few = sum(m**i / math.factorial(i) for i in range(space.smoothing)) * math.exp(-m)
    return len(space) * (few + math.exp(-m / 2))


def widest_step(space: Space) -> Step:
    """Find the least likely ratio of one arc to the next, among cuts that leave nobody alone.

    On a line of m random spacings, the j-th longest is r times the next or more with the
    probability ∏ i / (i + j (r − 1)), over i from j + 1 to m.
    """
    arcs = space.tree.ascending()
    lengths, m = arcs.lengths[arcs.lengths > 0][::-1], space.distinct - 1
    # Copies are no company, or every grid would fall into groups.
    cuts = int((lengths > max(space.steps(space.tree.lengths).max(), space.resolution)).sum())
    chances = [
        -np.log1p(j * (lengths[j - 1] / lengths[j] - 1) / np.arange(j + 1, m + 1)).sum()
        for j in range(1, cuts + 1)
    ]
    membership = cut_merges(arcs, int(np.argmin(chances)) + 2 if cuts else 1)
    if np.bincount(membership).max() > _BULK * len(space):
        return Step(membership, 1.0)
    return Step(membership, m / 2 * math.exp(min(chances)))
