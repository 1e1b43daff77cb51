"""The ball method: take the fullest ball of one radius, remove it, and repeat."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from proxmap.clustering.clusterer import Clusterer, GroupingTask, Proposal
from proxmap.clustering.cuts import above_mean
from proxmap.clustering.spanning import TILE_CELLS, visit_tiles
from proxmap.core import progress
from proxmap.core.arrays import TIE, Floats, Integers, read_only, tie_ranks
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping, group_names
from proxmap.core.result import Note
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, check_choice, check_number, counted
from proxmap.inputs import as_dissimilarities
from proxmap.options import choices_of

RADII = choices_of("radius")
BALL_TIES = choices_of("tie")
# Every round's counts are kept for up to this many objects, since they take n × rounds.
_COUNTS_KEPT_UP_TO = 100
# A sum from which distances were subtracted is known to this share of its first value.
_ROUNDING = 1e-13


class Round(NamedTuple):
    """The taking of one ball.

    Attributes
    ----------
    centre : str
    members : list of str
    radius : float
    radius_set_by : str or None
        As in `BallGrouping`, for this round.
    counts : dict of str to int, or None
        How many objects the ball around each remaining one held; None above 100 objects.
    """

    centre: str
    members: list[str]
    radius: float
    radius_set_by: str | None
    counts: dict[str, int] | None


class _Radius(NamedTuple):
    length: float
    set_by: str | None


class _Ball(NamedTuple):
    centre: int
    members: Integers
    radius: _Radius
    counts: dict[str, int] | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BallGrouping(Grouping):
    """Groups that are balls, in the order in which they were taken.

    Attributes
    ----------
    centres : ndarray of shape (groups,)
        Each group's centre, as a position in `labels`.
    radius : float
        The radius; that of the first round, if it was recomputed.
    radius_set_by : str or None
        The object farthest from its nearest neighbour, if that distance is the radius.
    nearest : ndarray of shape (n,)
        Each object's distance to its nearest neighbour.
    """

    centres: Integers
    radius: float
    radius_set_by: str | None
    nearest: Floats
    _balls: tuple[_Ball, ...]

    @cached_property
    def rounds(self) -> tuple[Round, ...]:
        """The working, a `Round` for each group. Above 100 objects, `counts` is None."""
        return tuple(
            Round(self.labels[ball.centre], members, *ball.radius, ball.counts)
            for ball, members in zip(self._balls, self.groups, strict=True)
        )

    def summary(self) -> str:
        """List the first groups, and give the radius."""
        origin = "" if self.radius_set_by is None else f", set by {self.radius_set_by}"
        return f"{super().summary()}\nRadius {self.radius:.6g}{origin}"


def balls(
    data: Any,
    radius: float | str = "max",
    *,
    deviations: float = 2,
    tie: str = "sum",
    inclusive: bool = False,
    recompute_radius: bool = False,
    n_jobs: int | None = None,
) -> BallGrouping:
    """Group objects by the ball method.

    Among the remaining objects, take the centre whose ball (δ < ρ, always with the centre and its
    duplicates) holds the most; remove that ball, and repeat. Costs three passes over the pairs
    (two more for each round with `recompute_radius`), and memory linear in n.

    Parameters
    ----------
    data : Dissimilarities, table, array or data frame
        A table gets the defaults of `dissimilarities`. A missing pair counts as outside a ball.
    radius : {"max", "deviation"} or float, default "max"
        With cᵢ the distance from object i to its nearest neighbour, ρ is max cᵢ, or
        mean c + `deviations` × sd c, or the given number.
    deviations : float, default 2
        For the "deviation" radius.
    tie : {"sum", "origin"}, default "sum"
        Of equally full balls, take the one with the smallest sum of distances from centre to
        members, or the one whose centre is nearest the origin of the standardised features.
    inclusive : bool, default False
        Whether a ball also holds the objects at exactly ρ.
    recompute_radius : bool, default False
        Whether each round takes a new radius from the remaining objects.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    BallGrouping
        A `Grouping` that also has `centres`, `radius`, `radius_set_by` and `rounds`.

    Examples
    --------
    >>> import proxmap as pm
    >>> d = pm.dissimilarities(pm.Table([0, 1, 2, 7, 8, 11], labels="abcdef"), standardize="none")
    >>> found = pm.balls(d)
    >>> found.groups, found.radius, found.radius_set_by
    ([['a', 'b', 'c'], ['d', 'e'], ['f']], 3.0, 'f')
    """
    check_choice("tie", tie, BALL_TIES)
    if isinstance(radius, str):
        check_choice("radius", radius, RADII)
    else:
        radius = check_number("radius", radius)
        if recompute_radius:
            raise InputError("A given `radius` stays as it is. Leave out `recompute_radius`.")
    deviations = check_number("deviations", deviations, signed=True)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        origin_ranks = _origin_ranks(d) if tie == "origin" else None
        search = _Search(d, radius, deviations, bool(inclusive), origin_ranks)
        nearest = _nearest_distances(d, d.labels.order)
        taken = tuple(search.rounds(nearest, bool(recompute_radius)))
    membership = np.empty(len(d), dtype=np.int64)
    for group, ball in enumerate(taken):
        membership[ball.members] = group
    return BallGrouping(
        labels=d.labels,
        membership=read_only(membership),
        names=group_names(membership),
        method="balls",
        notes=(*d.notes, *_notes(d, radius, taken[0].radius)),
        centres=read_only(np.array([ball.centre for ball in taken])),
        radius=taken[0].radius.length,
        radius_set_by=taken[0].radius.set_by,
        nearest=read_only(nearest[d.labels.ranks]),
        _balls=taken,
    )


def _candidates(task: GroupingTask, **options: Any) -> Proposal:
    found = balls(task.d, **options)
    return Proposal(found, (found,))


BALLS = Clusterer(
    name="balls",
    candidates=_candidates,
    selected_by=("radius", "tie", "inclusive", "recompute_radius"),
    also_reads=("deviations",),
    opening="The requested balls give",
    full_name="the ball method",
)


@dataclass(frozen=True)
class _Search:
    """The rounds of the method. Lists of objects hold positions, in the order of labels."""

    d: Dissimilarities
    rule: float | str
    deviations: float
    inclusive: bool
    origin_ranks: Integers | None

    def rounds(self, nearest: Floats, recompute: bool) -> Iterator[_Ball]:
        """Take balls until no object is left."""
        left = self.d.labels.order
        radius = self._radius(left, nearest) or _Radius(0.0, None)
        while recompute and len(left):
            yield (ball := next(self._of_radius(left, radius)))
            left = left[~np.isin(left, ball.members)]
            radius = self._radius(left, _nearest_distances(self.d, left)) or radius
        yield from self._of_radius(left, radius)

    def _radius(self, objects: Integers, nearest: Floats) -> _Radius | None:
        if not isinstance(self.rule, str):
            return _Radius(self.rule, None)
        known = nearest[~np.isnan(nearest)]
        if not len(known):
            return None
        if self.rule == "deviation":
            return _Radius(above_mean(known, self.deviations), None)
        loneliest = objects[np.argmax(nearest >= known.max() * (1 - TIE))]
        return _Radius(abs(float(known.max())), self.d.labels[loneliest])  # never −0

    def _of_radius(self, left: Integers, radius: _Radius) -> Iterator[_Ball]:
        reach = radius.length * (1 + TIE if self.inclusive else 1 - TIE)
        counts, sums = _ball_contents(self.d, left, reach)
        error = _ROUNDING * sums
        # An object alone in its ball is in no other, so the rounds can pass it over.
        alone = left[:0]
        while counts.max(initial=0) > 1:
            fullest = np.flatnonzero(counts == counts.max())
            centre = left[fullest[self._best(left[fullest], sums[fullest], error[fullest])]]
            inside = self.d.block(np.array([centre]), left)[0] <= reach
            yield _Ball(int(centre), left[inside], radius, self._shown(left, counts, alone))
            alone = np.append(alone, left[~inside & (counts <= 1)])
            stay = ~inside & (counts > 1)
            lost_counts, lost_sums = _contents_among(self.d, left[stay], left[inside], reach)
            counts, sums = counts[stay] - lost_counts, sums[stay] - lost_sums
            left, error = left[stay], error[stay]
            progress.report("Taking balls", len(self.d) - len(left), len(self.d))
        alone = np.append(alone, left)
        alone = alone[np.argsort(self.d.labels.ranks[alone])]
        if self.origin_ranks is not None:
            alone = alone[np.argsort(self.origin_ranks[alone], kind="stable")]
        for turn, centre in enumerate(alone.tolist()):
            shown = self._shown(left[:0], counts[:0], alone[turn:])
            yield _Ball(centre, alone[turn : turn + 1], radius, shown)

    def _best(self, centres: Integers, sums: Floats, error: Floats) -> int:
        """Choose among the centres of equally full balls."""
        if self.origin_ranks is not None:
            return int(np.argmin(self.origin_ranks[centres]))
        return int(np.argmax(sums - error <= (sums + error).min() * (1 + TIE)))

    def _shown(self, left: Integers, counts: Floats, alone: Integers) -> dict[str, int] | None:
        labels = self.d.labels
        if len(labels) > _COUNTS_KEPT_UP_TO:
            return None
        held = np.zeros(len(labels), dtype=np.int64)
        held[left], held[alone] = counts, 1
        return {labels[i]: int(held[i]) for i in labels.order.tolist() if held[i]}


def _origin_ranks(d: Dissimilarities) -> Integers:
    """Rank the objects by the Euclidean length of their prepared rows."""
    if not isinstance(d, ComputedDissimilarities):
        raise InputError(
            "A matrix of dissimilarities has no origin. Give the table, or set `tie` to sum."
        )
    rows = d.features[:, : len(d.recipe.columns)]
    if isinstance(rows, np.ndarray):
        rows = np.nan_to_num(rows)
    rows = rows / (abs(rows).max() or 1.0)
    return tie_ranks(np.sqrt((rows * rows).sum(axis=1)))


def _notes(d: Dissimilarities, rule: float | str, radius: _Radius) -> Iterator[Note]:
    if d.missing_pairs:
        gaps = counted(d.missing_pairs, "missing pair")
        yield Note("missing-pairs", f"The balls treat {gaps} as farther apart than the radius.")
    if radius.length == 0 and rule == "max" and radius.set_by is not None:
        yield Note(
            "zero-radius",
            "Every object has a duplicate, so the radius is 0 and each ball holds identical "
            "objects. Give a `radius` to join unlike ones.",
        )


def _nearest_distances(d: Dissimilarities, objects: Integers) -> Floats:
    """Return each object's distance to the nearest of the others; NaN if all are missing."""
    nearest = np.full(len(objects), np.nan)

    def visit(rows: slice, columns: slice) -> None:
        tile = d.block(objects[rows], objects[columns])
        if rows == columns:
            np.fill_diagonal(tile, np.nan)
        np.fmin(nearest[rows], np.fmin.reduce(tile, axis=1), out=nearest[rows])
        np.fmin(nearest[columns], np.fmin.reduce(tile, axis=0), out=nearest[columns])

    visit_tiles(len(objects), visit, "Finding nearest neighbours")
    return nearest


def _ball_contents(d: Dissimilarities, objects: Integers, reach: float) -> tuple[Floats, Floats]:
    """Count the objects within reach of each, itself included, and sum their distances."""
    counts, sums = np.zeros((2, len(objects)))

    def visit(rows: slice, columns: slice) -> None:
        tile = d.block(objects[rows], objects[columns])
        across = np.zeros((2, len(tile))) if rows == columns else (counts[columns], sums[columns])
        _tally(tile, reach, counts[rows], sums[rows], across[0], across[1])

    visit_tiles(len(objects), visit, "Counting the balls")
    return counts, sums


def _contents_among(
    d: Dissimilarities, objects: Integers, members: Integers, reach: float
) -> tuple[Floats, Floats]:
    """Count the `members` within reach of each object, and sum their distances."""
    counts, sums = np.zeros((2, len(objects)))
    height = min(len(members), round(TILE_CELLS**0.5))

    def visit(span: tuple[int, int]) -> None:
        columns = slice(*span)
        for start, stop in spans(len(members), height):
            tile = d.block(members[start:stop], objects[columns])
            unused = np.zeros(len(tile))
            _tally(tile, reach, unused, unused, counts[columns], sums[columns])

    run_tasks(visit, spans(len(objects), TILE_CELLS // height))
    return counts, sums


@kernel
def _tally(
    tile: Floats,
    reach: float,
    row_counts: Floats,
    row_sums: Floats,
    column_counts: Floats,
    column_sums: Floats,
) -> None:
    for r in range(tile.shape[0]):
        row, count, total = tile[r], 0.0, 0.0
        for c in range(len(row)):
            inside = 1.0 if row[c] <= reach else 0.0
            length = row[c] if row[c] <= reach else 0.0
            count += inside
            total += length
            column_counts[c] += inside
            column_sums[c] += length
        row_counts[r] += count
        row_sums[r] += total
