"""Where a map misleads: by object, by pair, and among near neighbours."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, read_only
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_objects, pairs_among, upper_triangle
from proxmap.core.memory import require_memory
from proxmap.core.result import Note, Result
from proxmap.core.samples import Sample, simple_sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.inference.procrustes import mapped_data
from proxmap.scaling.pairs import PairFit, WeightedPairs
from proxmap.scaling.result import Map

# As many pairs as a reader takes in, and as a Shepard diagram can show.
_WORST_PAIRS, _SHEPARD_PAIRS = 10, 20_000
# The neighbours that are compared, which must still be near; and those that a report lists.
_MOST_NEIGHBOURS, _LISTED = 10, 5
# Finding the neighbours of so many objects takes about a second, in blocks that stay in the cache.
_MOST_OBJECTS, _BLOCK_CELLS = 10_000, 2**16


class Pair(NamedTuple):
    """Two objects, their distance on the map, and the disparity that it should have been.

    Attributes
    ----------
    a, b : str
    dissimilarity, distance, disparity : float
    """

    a: str
    b: str
    dissimilarity: float
    distance: float
    disparity: float


class Shepard(NamedTuple):
    """The pairs of a Shepard diagram by rising dissimilarity.

    Attributes
    ----------
    dissimilarities, distances, disparities : ndarray of shape (pairs,)
    first, second : ndarray of shape (pairs,)
        Each pair's objects, as rows of the map.
    sampled : bool
        Whether the pairs are a sample.
    """

    dissimilarities: Floats
    distances: Floats
    disparities: Floats
    first: Integers
    second: Integers
    sampled: bool


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Diagnostics(Result):
    """The misfit of a map, taken apart.

    Attributes
    ----------
    labels : sequence of str
        The objects that were assessed, in the map's order.
    positions : ndarray
        Their rows in the map.
    sampled : bool
        Whether they are a sample.
    object_stress : ndarray
        Stress-1 over each object's own pairs.
    object_share : ndarray
        Each object's share of Σ (d − d̂)², half of each of its pairs'. They add up to 1.
    worst_pairs : tuple of Pair
        Up to ten pairs, by falling abs(d − d̂).
    shepard : Shepard
        All observed pairs, or 20,000 drawn at random.
    neighbourhood : int
        How many neighbours were compared: a quarter of the other objects, from 1 to 10.
    object_neighbours_kept : ndarray
        The share of each object's nearest neighbours on the map that are so in the data too.
    neighbours_kept, neighbours_by_chance : float
        Its mean, and what a random map would reach.
    notes : tuple of Note
    """

    labels: Labels
    positions: Integers
    sampled: bool
    object_stress: Floats
    object_share: Floats
    worst_pairs: tuple[Pair, ...]
    shepard: Shepard
    neighbourhood: int
    object_neighbours_kept: Floats
    neighbours_kept: float
    neighbours_by_chance: float
    notes: tuple[Note, ...]

    @property
    def worst_objects(self) -> Integers:
        """Rows of this record, by falling share of the misfit."""
        return np.lexsort((self.labels.ranks, -self.object_share.round(9)))

    def summary(self) -> str:
        """Name the worst objects and pairs, and say how well neighbours are kept."""
        objects = [f"{self.labels[i]} ({self.object_share[i]:.1%})" for i in self.worst_objects[:3]]
        pairs = [f"{pair.a} – {pair.b}" for pair in self.worst_pairs[:3]]
        return (
            f"Largest shares of the misfit: {listed(objects)}\nWorst pairs: {listed(pairs)}\n"
            f"Kept of the {counted(self.neighbourhood, 'nearest neighbour')}: "
            f"{self.neighbours_kept:.0%} ({self.neighbours_by_chance:.0%} on a random layout)"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return each object's figures."""
        return {
            "label": self.labels,
            "stress": self.object_stress,
            "share": self.object_share,
            "neighbours_kept": self.object_neighbours_kept,
        }


def diagnose(
    map: Map, *, sample: int = 2000, seed: int = 0, n_jobs: int | None = None
) -> Diagnostics:
    """Find the objects and pairs that a map shows worst, and whether it keeps neighbours.

    An object's stress is √(Σⱼ (d − d̂)² / Σⱼ d²) over its own pairs, with the disparities d̂ of the
    map's stress-1. A neighbour on the map counts as kept if no more than k − 1 objects are nearer
    in the data, so ties do no harm. Costs O(sample²) time and 100 bytes a pair.

    Parameters
    ----------
    map : Map
    sample : int
        Assess at most so many objects, drawn at random.
    seed : int
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Diagnostics

    Examples
    --------
    >>> import proxmap as pm
    >>> found = pm.diagnose(pm.classical(pm.example("cities")))
    >>> found.worst_pairs[0][:3]
    ('Berlin', 'Hamburg', 289.0)
    """
    d = mapped_data(map, "diagnose")
    drawn = simple_sample(d.labels, check_count("sample", sample, lowest=2), seed)
    among, n = drawn.positions, len(drawn)
    require_memory(50 * n * n, f"Diagnosing {n:,} objects", "Lower `sample`.")
    with using_threads(n_jobs):
        square = _observed_square(d, map.weights, among)
        part = Dissimilarities(upper_triangle(square), d.labels.take(among))
        if part.missing_pairs == len(part.condensed()):
            raise InputError("There is no observed pair to diagnose.")
        points = map.coordinates[among]
        fit = map.transformation.pair_fit(part, points)
        unit = fit.distances.max() or 1.0
        misfit = np.subtract(fit.distances, fit.disparities)
        np.abs(np.divide(misfit, unit, out=misfit), out=misfit)
        # One array serves for both sums, since fresh memory costs more than the arithmetic.
        errors = WeightedPairs(squares := np.square(misfit)).summary.totals
        np.square(np.divide(fit.distances, unit, out=squares), out=squares)
        squares[np.isnan(misfit)] = np.nan
        sizes = WeightedPairs(squares).summary.totals
        count = min(max(1, (n - 1) // 4), _MOST_NEIGHBOURS)
        kept, by_chance = _neighbours_kept(square, points / unit, count)
    rows = np.argsort(among)
    text = f"Stress per object, pairs and neighbours come from a random sample of {n:,} objects."
    return Diagnostics(
        labels=part.labels.take(rows),
        positions=among[rows],
        sampled=drawn.is_partial,
        object_stress=np.sqrt(errors / np.where(sizes > 0, sizes, np.inf))[rows],
        object_share=errors[rows] / errors.sum() if errors.any() else np.full(n, 1 / n),
        worst_pairs=_worst_pairs(fit, misfit, part.labels),
        shepard=_shepard(fit, drawn, seed),
        neighbourhood=count,
        object_neighbours_kept=kept[rows],
        neighbours_kept=float(np.nanmean(kept)),
        neighbours_by_chance=by_chance,
        notes=drawn.notes("diagnostics", text),
    )


def _observed_square(d: Dissimilarities, weights: Floats | None, among: Integers) -> Floats:
    """Return a square with NaN on its diagonal and for each pair that the map left out."""
    square = d.block(among, among)
    if weights is not None:
        first, second = pair_objects(len(among), np.flatnonzero(pairs_among(weights, among) == 0))
        square[first, second] = square[second, first] = np.nan
    np.fill_diagonal(square, np.nan)
    return square


def _worst_pairs(fit: PairFit, misfit: Floats, labels: Labels) -> tuple[Pair, ...]:
    """Find the pairs of the largest `misfit`, which is overwritten."""
    # Turned over and kept away from 0, misfits tie relative to the size of the map.
    turned = np.subtract(np.fmax.reduce(misfit) + 1, misfit, out=misfit)
    pairs = smallest(turned[None], -1, _WORST_PAIRS)[0][0]
    pairs = pairs[pairs >= 0]
    return tuple(
        Pair(labels[a], labels[b], *(float(values[pair]) for values in fit[:3]))
        for pair, a, b in zip(pairs, *pair_objects(len(labels), pairs), strict=True)
    )


def _shepard(fit: PairFit, sample: Sample, seed: int) -> Shepard:
    missing = np.flatnonzero(np.isnan(fit.disparities))
    count, random = len(fit.disparities) - len(missing), generator(seed, Stream.SHEPARD_PAIRS)
    too_many = count > _SHEPARD_PAIRS
    pairs = random.choice(count, _SHEPARD_PAIRS, replace=False) if too_many else np.arange(count)
    # These count the observed pairs, so each moves up past the missing ones before it.
    pairs += np.searchsorted(missing - np.arange(len(missing)), pairs, side="right")
    pairs = pairs[np.lexsort((fit.disparities[pairs], fit.dissimilarities[pairs]))]
    first, second = (read_only(sample.positions[x]) for x in pair_objects(len(sample), pairs))
    deltas, distances, disparities = (read_only(values[pairs]) for values in fit[:3])
    return Shepard(deltas, distances, disparities, first, second, sample.is_partial or too_many)


def _neighbours_kept(square: Floats, points: Floats, count: int) -> tuple[Floats, float]:
    """Return each object's share of neighbours kept, and the mean share on a random map."""
    axes = np.array(points.T, order="C")

    def compare(span: tuple[int, int]) -> Floats:
        band = square[slice(*span)]
        on_map = band * 0  # keeps the missing pairs
        for axis in axes:
            offsets = axis[slice(*span), None] - axis
            on_map += np.square(offsets, out=offsets)
        columns, _ = smallest(on_map, span[0], count)
        reach = np.fmax.reduce(smallest(band, span[0], count)[1], axis=1)
        is_near, found = band <= reach[:, None] * (1 + TIE), columns >= 0
        are_kept = np.take_along_axis(is_near, columns, axis=1) & found
        counts = [x.sum(1, dtype=np.int32) for x in (are_kept, is_near, found, band >= 0)]
        with np.errstate(invalid="ignore"):
            return np.divide(counts[:2], counts[2:])

    kept, by_chance = np.hstack(run_tasks(compare, spans(len(square), _BLOCK_CELLS // len(square))))
    return kept, float(np.nanmean(by_chance))


class Neighbours(NamedTuple):
    """The nearest neighbours of the objects at `positions`, nearest first.

    `nearest` holds positions too, and −1 where too few pairs are known. In a sample, they are the
    nearest within that sample.
    """

    positions: Integers
    nearest: Integers
    dissimilarities: Floats
    sampled: bool


def nearest_neighbours(d: Dissimilarities, seed: int) -> Neighbours:
    """Find five neighbours for each object, or for each of a sample of 10,000."""
    sample = simple_sample(d.labels, _MOST_OBJECTS, seed)
    among, count = sample.positions, min(_LISTED, len(sample) - 1)

    def search(span: tuple[int, int]) -> tuple[Integers, Floats]:
        return smallest(d.block(among[slice(*span)], among), span[0], count)

    parts = run_tasks(search, spans(len(among), _BLOCK_CELLS // len(among)))
    columns, values = (np.concatenate(side) for side in zip(*parts, strict=True))
    rows = np.argsort(among)
    nearest = np.where(columns < 0, -1, among[columns])
    found = read_only(among[rows]), read_only(nearest[rows]), read_only(values[rows])
    return Neighbours(*found, sample.is_partial)


def smallest(block: Floats, first: int, count: int) -> tuple[Integers, Floats]:
    """Return the columns and values of each row's smallest cells, the earlier among tied ones.

    Missing cells are skipped, and so is row r's own column, `first` + r.
    """
    columns = np.full((len(block), count), -1, dtype=np.int64)
    values = np.full((len(block), count), np.inf)
    _keep_smallest(block, first, columns, values)
    return columns, np.where(columns < 0, np.nan, values)


@kernel
def _keep_smallest(block: Floats, first: int, columns: Integers, values: Floats) -> None:
    last = values.shape[1] - 1
    for r in range(len(block)):
        reach = np.inf
        for c in range(block.shape[1]):
            raised = block[r, c] * (1 + TIE)
            if raised < reach and c != first + r:
                at = last
                while at > 0 and raised < values[r, at - 1]:
                    columns[r, at], values[r, at] = columns[r, at - 1], values[r, at - 1]
                    at -= 1
                columns[r, at], values[r, at] = c, block[r, c]
                reach = values[r, last]
