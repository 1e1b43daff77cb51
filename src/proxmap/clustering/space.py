"""Objects as the methods of grouping see them: a matrix, coordinates and nearest neighbours."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from proxmap.clustering.cuts import is_clear_gap
from proxmap.clustering.spanning import TILE_CELLS, Links, connected_components, upper_tiles
from proxmap.core.arrays import TIE, Floats, Integers, Mask, tie_ranks
from proxmap.core.compiling import strict_kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.seeds import generator
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import counted
from proxmap.scaling.spectrum import from_pivots

#: Each object is linked to so many nearest neighbours, in the graph that groupings are judged on.
NEIGHBOURS = 8
# Listing so many costs little more, and nearly always reaches an object of a subsample.
_LISTED = 48
# More neighbours would blur small groups and narrow gaps.
_SMOOTHING = 6
# Dissimilarities are rounded to nine digits, by clearing these bits, so that no unit breaks a tie.
_LOW_BITS = 2**21 - 1
# So many objects span the classical axes, and bound the missing pairs.
_PIVOTS, _CLASSICAL_AXES = 400, 50
# An axis that is shorter than this share of the first is rounding error.
_FLAT = 1e-6
# Data with this share of copies lie on a grid, such as a rating scale. Normal noise of the second
# number of grid steps evens that out.
_GRIDDED, DITHER = 0.1, 0.45
# A pile of copies whose step is more times the usual one stands apart, and is spread no further.
_UNEVEN = 2
# Under a measure such as the cosine, steps are longer on the leading axes than in the matrix. The
# later axes would stretch them under any measure that is not Euclidean.
_LEADING_AXES = 2
# From two steps, a gap has room for a place of the grid. This allows for unequal steps.
_ROOM = 1.9
# Outliers come in parts of under a hundredth of the objects, kept within these sizes. Among very
# few objects, a pair is already a group.
_LEAST_GROUP, _ALWAYS_A_GROUP, _PAIRS_COUNT_BELOW = 3, 10, 12
# Outliers are rare: at most one object in so many.
_OUTLIER_ONE_IN = 8


def least_group(objects: int) -> int:
    """Return the fewest objects that count as a group, and not as outliers."""
    if objects < _PAIRS_COUNT_BELOW:
        return 2
    return min(max(objects // 100, _LEAST_GROUP), _ALWAYS_A_GROUP)


def small_groups(sizes: Integers) -> Mask:
    """Mark the groups of outliers: the small ones, unless they hold over a third of the objects."""
    small = sizes < least_group(int(sizes.sum()))
    return small & (3 * sizes[small].sum() <= sizes.sum()) & (sizes.sum() > 3)


@dataclass(frozen=True, eq=False)
class Space:
    """Some objects, in an order and a unit that depend on their dissimilarities alone."""

    #: Their positions in the dissimilarities that they came from.
    positions: Integers
    #: Their dissimilarities over `unit`, with none missing.
    square: Floats
    unit: float
    #: Rows over `unit` whose Euclidean distances are `square`, if there are such.
    rows: Floats | None = None
    notes: tuple[Note, ...] = ()

    @classmethod
    def of(cls, d: Dissimilarities, some: Integers | None = None) -> Self:
        """Hold all objects or some, in n² memory."""
        positions = np.arange(len(d)) if some is None else some
        positions, n = positions[np.argsort(d.labels.ranks[positions])], len(positions)
        remedy = "`cluster` with its default method takes a table of any size."
        require_memory(10 * n * n, f"Grouping {n:,} objects by all their pairs", remedy)
        totals, unit = _totals(d, positions)
        # Labels may merely count the rows. The shuffle makes the first objects a fair sample.
        positions = positions[np.argsort(tie_ranks(totals), kind="stable")]
        positions, square = positions[generator(0).permutation(n)], np.empty((n, n))

        def fill(tile: tuple[slice, slice]) -> None:
            rows, columns = tile
            block = d.block(positions[rows], positions[columns])
            _round_off(np.divide(block, unit, out=block))
            square[rows, columns], square[columns, rows] = block, block.T

        run_tasks(fill, upper_tiles(n))
        notes = _fill_missing(square) if d.missing_pairs else ()
        rows = None if d.euclidean_rows is None else d.euclidean_rows[positions]
        return cls(
            positions, square, unit, None if rows is None else (rows - rows[0]) / unit, notes
        )

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, kept: Integers) -> "Space":
        """Return the objects at some ascending places."""
        if len(kept) == len(self):
            return self
        rows = None if self.rows is None else self.rows[kept]
        square = np.empty((len(kept), len(kept)))
        for start, stop in spans(len(kept), TILE_CELLS // len(self)):
            square[start:stop] = self.square.take(kept[start:stop, None] * len(self) + kept)
        return Space(self.positions[kept], square, self.unit, rows)

    @cached_property
    def coordinates(self) -> Floats:
        """The principal components of Euclidean rows, or else classical axes."""
        points = self.rows
        if points is None and self.square.any():
            # The matrix is rounded, so its zeros are those of single precision.
            points = from_pivots(self.square[:_PIVOTS], _CLASSICAL_AXES, np.dtype("float32")).T
        if points is None or not (points := points - points.mean(axis=0)).any():
            return np.zeros((len(self), 1))
        axes, lengths, _ = np.linalg.svd(points, full_matrices=False)
        axes *= np.where(axes[0] < 0, -lengths, lengths)
        return np.ascontiguousarray(axes[:, lengths > _FLAT * lengths[0]])

    @cached_property
    def nearest(self) -> Integers:
        """Each object's nearest others, from the nearest; of tied ones, the first."""
        n, count = len(self), min(_LISTED, len(self) - 1)

        def search(span: tuple[int, int]) -> Integers:
            return least_columns(self.square[slice(*span)], count + 1, span[0])[:, 1:]

        return np.concatenate(run_tasks(search, spans(n, TILE_CELLS // n)))

    def nearest_among(self, kept: Integers) -> Integers:
        """Return the place in `kept` of each object's nearest there, which may be itself."""
        places = np.full(len(self), -1)
        places[kept] = np.arange(len(kept))
        found, open_ = places.copy(), np.flatnonzero(places < 0)
        for rank in range(self.nearest.shape[1]):
            if not len(open_):
                break
            found[open_] = offers = places[self.nearest[open_, rank]]
            open_ = open_[offers < 0]
        found[open_] = self.square[np.ix_(open_, kept)].argmin(axis=1)
        return found

    def radii(self, neighbours: int) -> Floats:
        """Return each object's distance to the last of so many nearest others."""
        last = self.nearest[:, min(neighbours, len(self) - 1) - 1]
        return self.square[np.arange(len(self)), last]

    @cached_property
    def graph(self) -> tuple[Integers, Integers]:
        """The two ends of each link from an object to one of its nearest neighbours."""
        targets = self.nearest[:, : min(NEIGHBOURS, max(1, int(len(self) ** 0.5) - 1))]
        return np.repeat(np.arange(len(self)), targets.shape[1]), targets.ravel()

    @cached_property
    def tree(self) -> Links:
        """The dendrite, as `spanning_tree` gives it."""
        return spanning_tree(self.square, np.zeros(len(self)))

    @property
    def smoothing(self) -> int:
        """The number of neighbours by whose distance an object's density is judged."""
        return min(_SMOOTHING, len(self.graph[0]) // len(self))

    @cached_property
    def dense_tree(self) -> Links:
        """The dendrite of mutual reachability, which runs through the densest regions."""
        return spanning_tree(self.square, self.radii(self.smoothing))

    @cached_property
    def distinct(self) -> int:
        """The number of objects that are not copies of earlier ones."""
        return 1 + int(np.count_nonzero(self.tree.lengths))

    @cached_property
    def originals(self) -> Integers:
        """For each object, the one that stands for it and its copies."""
        found, copies = np.arange(len(self)), self.tree.take(self.tree.lengths == 0)
        for source, target in zip(copies.sources.tolist(), copies.targets.tolist(), strict=True):
            found[target] = found[source]
        return found

    @property
    def is_original(self) -> Mask:
        """Which objects are left if copies count once."""
        return np.asarray(self.originals == np.arange(len(self)))

    def steps(self, lengths: Floats) -> Floats:
        """Return each object's shortest arc to a different one, given lengths for the `tree`."""
        shortest, real = np.full(len(self), np.inf), self.tree.lengths > 0
        for ends in self.tree[:2]:
            np.minimum.at(shortest, self.originals[ends[real]], lengths[real])
        return shortest[self.originals]

    @cached_property
    def grid_step(self) -> float:
        """The usual step of the grid on which the objects lie, or 0."""
        if not 1 < self.distinct <= (1 - _GRIDDED) * len(self):
            return 0.0
        return float(np.median(self.tree.lengths[self.tree.lengths > 0]))

    @cached_property
    def resolution(self) -> float:
        """The width up to which a gap may be the grid's own, where that is coarsest; or 0."""
        return _ROOM * float(self.steps(self.tree.lengths).max()) if self.grid_step else 0.0

    @cached_property
    def evened(self) -> Floats:
        """The coordinates, with enough noise to hide a grid. Copies spread over their own step."""
        if not self.grid_step:
            return self.coordinates
        points, tree = self.coordinates, self.tree
        arcs = (points[tree.sources] - points[tree.targets])[:, :_LEADING_AXES]
        lengths = np.maximum(np.linalg.norm(arcs, axis=1), tree.lengths)
        usual = np.median(lengths[tree.lengths > 0])
        has_copies = np.bincount(self.originals)[self.originals] > 1
        steps = np.clip(self.steps(lengths) * has_copies, usual, _UNEVEN * usual)
        return points + DITHER * steps[:, None] * generator(0).normal(size=points.T.shape).T

    @cached_property
    def outliers(self) -> Mask:
        """Which objects lack the neighbours to form a group, by a clear gap from all others."""
        n, fellows = len(self), least_group(len(self)) - 1
        if n < 4:
            return np.zeros(n, dtype=bool)
        radii = self.radii(fellows)
        widest = np.sort(radii)[::-1][: max(1, n // _OUTLIER_ONE_IN) + 1]
        widest = widest[widest > 0]
        gaps = np.flatnonzero(is_clear_gap(widest[:-1] / widest[1:]))
        is_lone = radii >= (widest[gaps[-1]] if len(gaps) else np.inf)
        ends, lengths = np.stack(self.tree[:2]), self.tree.lengths
        parts = connected_components(n, *ends[:, is_lone[ends].all(axis=0)].copy())
        holds = is_lone[ends].sum(axis=0) == 1
        held, holders = np.where(is_lone[ends[0]], ends, ends[::-1])[:, holds]
        # A part must hang by one arc, which is long for the place that it hangs from. Without a
        # stepping stone between others, a chance gap would look wider.
        arcs = np.bincount(parts[held], minlength=n)
        far = parts[held[is_clear_gap(lengths[holds] / np.maximum(radii[holders], TIE))]]
        # A loose group is not outliers either: its members are as lonely as each other.
        around = radii[self.nearest[:, :fellows]].min(axis=1)
        is_small = np.bincount(parts)[parts] <= fellows
        is_lonelier = is_small | is_clear_gap(radii / np.maximum(around, TIE))
        return is_lone & is_lonelier & (arcs[parts] == 1) & np.isin(parts, far)

    def normalised_cut(self, membership: Integers, neighbours: int = NEIGHBOURS) -> float:
        """Return the share of a group's links in `graph` that leave it, averaged over groups."""
        leaving, links = self.leaving_links(membership, neighbours)
        return float((leaving / links).mean())

    def leaving_links(self, membership: Integers, neighbours: int) -> tuple[Integers, Integers]:
        """Count each group's links to so many neighbours at most: those that leave it, and all."""
        ends = membership[np.reshape(self.graph, (2, len(self), -1))[:, :, :neighbours]]
        links = np.bincount(ends.ravel())
        return np.bincount(ends[:, ends[0] != ends[1]].ravel(), minlength=len(links)), links


def least_columns(band: Floats, count: int, own: int | None = None) -> Integers:
    """List the columns of each row's least cells in a space's band; of tied ones, the first.

    With `own`, the column `own` + r leads in row r.
    """
    # Rounding has left room for the column in each cell's low bits.
    keys = band.view(np.int64) | np.arange(band.shape[1])
    if own is not None:
        np.fill_diagonal(keys[:, own:], -1)
    keys.partition(count - 1, axis=1)
    return np.sort(keys[:, :count], axis=1) & _LOW_BITS


def spanning_tree(square: Floats, radii: Floats) -> Links:
    """Run Prim's algorithm on max(δ, radius, radius). Each link's source is already in the tree.

    Unlike `dendrite`, this needs the matrix, but lists the links from the root outwards.
    """
    n = len(square)
    reach, sources = np.full(n, np.inf), np.zeros(n, dtype=np.int64)
    targets, lengths = np.zeros(n, dtype=np.int64), np.empty(n)
    # Radii tie many links, and then the nearer object is the better.
    nearness = _FLAT if radii.any() else 0.0
    _prim(np.ascontiguousarray(square), radii.copy(), nearness, reach, sources, targets, lengths)
    return Links(sources[targets[1:]], targets[1:], lengths[1:])


@strict_kernel
def _prim(
    square: Floats,
    radii: Floats,
    nearness: float,
    reach: Floats,
    sources: Integers,
    targets: Integers,
    lengths: Floats,
) -> None:
    for turn in range(1, len(square)):
        last, least, nearest = targets[turn - 1], np.inf, 0
        # An infinite radius keeps an object of the tree out of reach, without a branch.
        own, radii[last], reach[last] = radii[last], np.inf, np.inf
        for i in range(len(square)):
            floor = radii[i] if radii[i] > own else own
            offer = square[last, i] if square[last, i] > floor else floor
            offer += nearness * square[last, i]
            if offer < reach[i]:
                reach[i], sources[i] = offer, last
            if reach[i] < least:
                least, nearest = reach[i], i
        targets[turn], lengths[turn] = nearest, least


def renumbered(membership: Integers) -> Integers:
    """Number the groups that have members from 0."""
    return np.unique(membership, return_inverse=True)[1]


def _totals(d: Dissimilarities, positions: Integers) -> tuple[Floats, float]:
    """Return each object's sum of dissimilarities over n, and the largest one, or 1 for 0."""
    n, has_gaps = len(positions), d.missing_pairs > 0

    def add_up(tile: tuple[slice, slice]) -> tuple[Floats, Floats, float]:
        block = d.block(positions[tile[0]], positions[tile[1]])
        block, shares = np.nan_to_num(block) if has_gaps else block, np.full(n, 1 / n)
        return block @ shares[tile[1]], shares[tile[0]] @ block, block.max()

    totals, parts = np.zeros(n), run_tasks(add_up, tiles := upper_tiles(n))
    for (rows, columns), (across, down, _) in zip(tiles, parts, strict=True):
        totals[rows] += across
        totals[columns] += down * (rows != columns)
    return totals, float(max(part[2] for part in parts)) or 1.0


def _round_off(cells: Floats) -> None:
    bits = cells.view(np.int64)
    bits += _LOW_BITS // 3  # a half would put simple fractions on the edge
    bits &= 2**63 - 1 - _LOW_BITS  # without its sign, −0 sorts by its bits as 0 does


def _fill_missing(square: Floats) -> tuple[Note, ...]:
    """Put each missing pair midway between the bounds that the triangle inequality sets."""
    pivots, missing = square[:, :_PIVOTS].copy(), np.isnan(square)
    for row in np.flatnonzero(missing.any(axis=1)):
        others = pivots[missing[row]]
        bounds = (
            np.fmax.reduce(abs(others - pivots[row]), 1),
            np.fmin.reduce(others + pivots[row], 1),
        )
        square[row, missing[row]] = np.nan_to_num(np.mean(bounds, axis=0), nan=2.0)
    _round_off(square)
    text = (
        f"For grouping, {counted(int(missing.sum()) // 2, 'missing pair')} got a value midway "
        "between the bounds that the other objects set, or twice the largest where they set none."
    )
    return (Note("filled-pairs", text),) if missing.any() else ()
