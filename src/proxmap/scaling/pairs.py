"""Weighted pairs, read in bands of rows so that no second copy of them all is needed."""

from collections.abc import Callable
from functools import cached_property
from itertools import pairwise
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, read_only, tie_ranks
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities, Triangle, pair_weights
from proxmap.core.matrices import condensed_offsets, object_count, pair_count, pair_objects
from proxmap.core.memory import require_memory
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import in_batches, run_tasks
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError
from proxmap.scaling.monotone import PairOrder, order_pairs

Outcome = TypeVar("Outcome")
Weights = TypeVar("Weights", bound=Floats | None)

#: Stands for "all weights are 1" where a kernel needs an array.
EQUAL = read_only(np.empty(0))
# A band stays in the cache, unless there would be so many that their results fill the memory.
_BAND_PAIRS, _MOST_BANDS, _BANDS_AT_ONCE = 2**17, 1024, 64
# The order of a pair takes a position and a flag.
_ORDER_BYTES = 9
# Beyond this power of δ, a few pairs would hold all the weight.
MOST_POWER = 8
# Beyond these, sums of dissimilarities overflow, or their reciprocals do.
_LEAST_UNIT, _GREATEST_UNIT = 1e-300, 1e302
# Above this, dissimilarities from a table are computed anew for each reading.
_STORED_PAIRS = 2**24
# With more pairs than this, objects are told apart by their totals and then by their labels.
_REFINED_PAIRS = 2**16


class Band(NamedTuple):
    """The pairs i < j with `first` ≤ i < `last`. A missing pair has value 0 and weight 0."""

    first: int
    last: int
    #: Where they lie in a condensed matrix.
    where: slice
    values: Floats
    weights: Floats

    def observed(self, values: Floats) -> Floats:
        """Leave out the values of the pairs of weight 0."""
        return values[self.weights > 0] if len(self.weights) else values

    def where_observed(self, values: Floats) -> Floats:
        """Replace the values of the pairs of weight 0 by NaN."""
        return np.where(self.weights > 0, values, np.nan) if len(self.weights) else values

    def distances(self, axes: Floats) -> Floats:
        """Return the pairs' distances on a map of shape (dims, n)."""
        distances = np.zeros(len(self.values))
        _fill_distances(axes, self.first, self.last, distances)
        return distances

    def observed_on(self, axes: Floats, weighted: bool) -> tuple[Floats, Floats, Floats]:
        """Return the observed pairs' δ, their distances, and their weights or `EQUAL`."""
        weights = self.observed(self.weights) if weighted else EQUAL
        return self.observed(self.values), self.observed(self.distances(axes)), weights


class PairFit(NamedTuple):
    """Every pair of a map, in condensed order. A pair that was not observed has no disparity."""

    dissimilarities: Floats
    distances: Floats
    disparities: Floats
    weights: Floats


class Sums(NamedTuple):
    """Weighted sums over pairs, of fitted values f and of distances d."""

    mass: float
    f: float
    d: float
    ff: float
    fd: float
    dd: float
    misfit: float

    @classmethod
    def of(
        cls, values: Floats, distances: Floats, weights: Floats, floor: float = 0.0, by: float = 1.0
    ) -> "Sums":
        """Add up listed pairs, with f = (value − floor) × by. `weights` may be `EQUAL`."""
        return cls(*_add_products(read_only(values), distances, read_only(weights), floor, by))


class Extent(NamedTuple):
    """The observed pairs in brief."""

    smallest: float
    largest: float
    observed: int
    #: Each object's sum of dissimilarities.
    totals: Floats


class WeightedPairs:
    """Dissimilarities, or a condensed array of them, with condensed weights or None.

    `stored` keeps even very many computed pairs, for a caller that reads them many times.
    """

    def __init__(
        self, source: Dissimilarities | Floats, weights: Floats | None = None, stored: bool = False
    ) -> None:
        self.weights = weights
        self._source = source
        self._triangle: Triangle | None = None
        self._order: PairOrder | None = None
        if isinstance(source, np.ndarray):
            self.objects, self.has_gaps = object_count(len(source)), bool(np.isnan(source).any())
            self._triangle = Triangle(source, condensed_offsets(self.objects))
        else:
            self.objects, self.has_gaps = len(source), source.missing_pairs > 0
            on_demand = isinstance(source, ComputedDissimilarities)
            if stored or not on_demand or pair_count(self.objects) <= _STORED_PAIRS:
                self._triangle = source.triangle()
        self.count = pair_count(self.objects)
        self.is_weighted = self.has_gaps or weights is not None
        self._row_starts = condensed_offsets(self.objects) + np.arange(1, self.objects + 1)
        size = max(_BAND_PAIRS, self.count // _MOST_BANDS)
        firsts = np.searchsorted(self._row_starts, np.arange(0, self.count, size))
        self._spans = list(pairwise(sorted({*firsts.tolist(), self.objects - 1})))

    def over_bands(self, function: Callable[[Band], Outcome]) -> list[Outcome]:
        """Apply a function to every band, on threads."""
        return run_tasks(lambda span: function(self._band(*span)), self._spans)

    def summed(self, part: Callable[[Band], Floats], total: Floats) -> Floats:
        """Add an array from each band to `total`, without holding them all."""
        for each in in_batches(lambda span: part(self._band(*span)), self._spans, _BANDS_AT_ONCE):
            total += each
        return total

    def collected(self, part: Callable[[Band], Floats]) -> Floats:
        """Return a condensed array made of a part from each band."""
        whole = np.empty(self.count)
        self.over_bands(lambda band: np.copyto(whole[band.where], part(band)))
        return whole

    def distances(self, axes: Floats) -> Floats:
        """Return the condensed distances on a map of shape (dims, n)."""
        return self.collected(lambda band: band.distances(axes))

    def order(self, bytes_per_pair: int = _ORDER_BYTES) -> PairOrder:
        """Sort the observed pairs, once, if there is room for what the caller will need."""
        if self._order is None:
            what = f"Ranking the pairs of {self.objects:,} objects"
            remedy = "Use a sample of objects, or ratio level."
            require_memory(bytes_per_pair * self.count, what, remedy)
            self._order = order_pairs(self.collected(lambda band: band.where_observed(band.values)))
        return self._order

    @cached_property
    def summary(self) -> Extent:
        """The range and the sums of the observed pairs."""

        def look(band: Band) -> Extent:
            seen = band.observed(band.values)
            totals = np.zeros(self.objects)
            values = band.values * (band.weights > 0) if self.is_weighted else band.values
            _add_to_both(read_only(values), band.first, band.last, totals)
            return Extent(seen.min(initial=np.inf), seen.max(initial=0), len(seen), totals)

        parts = self.over_bands(look)
        largest = float(max((part.largest for part in parts), default=0))
        if largest and not _LEAST_UNIT <= largest <= _GREATEST_UNIT:
            raise InputError(
                f"The largest dissimilarity, {largest:g}, is too close to the limits of "
                "floating-point numbers. Multiply all by one factor, which changes no map."
            )
        return Extent(
            float(min([largest, *(part.smallest for part in parts)])),
            largest,
            sum(part.observed for part in parts),
            sum((part.totals for part in parts), np.zeros(self.objects)),
        )

    @cached_property
    def thirds(self) -> list[float]:
        """The quantiles 1/3 and 2/3 of the distinct observed δ, at the positions p (n + 1)."""
        positions, rises = self.order()
        distinct = self.collected(lambda band: band.values)[positions[rises]]
        return list(np.quantile(distinct, [1 / 3, 2 / 3], method="weibull").tolist())

    @property
    def all_tied(self) -> bool:
        """Whether the observed pairs are all equal."""
        return self.summary.smallest >= self.summary.largest * (1 - TIE)

    def _band(self, first: int, last: int) -> Band:
        n = self.objects
        where = slice(int(self._row_starts[first]), int(self._row_starts[last]))
        if self._triangle is None:
            assert isinstance(self._source, Dissimilarities)
            block = self._source.block(np.arange(first, last), np.arange(first, n))
            values = np.concatenate([row[skip:] for skip, row in enumerate(block, 1)])
        elif len(cells := self._triangle.cells) == self.count:
            values = cells[where]
        else:
            rows = enumerate(self._triangle.offsets[first:last], first + 1)
            values = np.concatenate([cells[offset + j : offset + n] for j, offset in rows])
        weights = EQUAL if self.weights is None else self.weights[where]
        if self.has_gaps:
            gaps = np.isnan(values)
            values = np.where(gaps, 0, values)
            weights = np.where(gaps, 0.0, 1.0 if self.weights is None else weights)
        return Band(first, last, where, read_only(values), read_only(weights))


def chosen_weights(d: Dissimilarities, weights: Any) -> Floats | None:
    """Turn the `weights` option (None, a matrix, or a power of δ) into condensed weights ≤ 1."""
    chosen = d.weights
    if (power := weight_power(weights)) is not None:
        what = f"Weighting the pairs of {len(d):,} objects"
        require_memory(16 * pair_count(len(d)), what, "Use fewer objects, or no `weights`.")
        chosen = powered(d.condensed(), power, chosen)
    elif weights is not None:
        chosen = pair_weights(weights, d.labels)
    if chosen is None or not len(chosen):
        return None
    if not chosen.any():
        raise InputError("Every weight is 0. Give some pairs a positive weight.")
    return read_only(chosen / chosen.max())


def powered(values: Floats, power: float, own: Weights) -> Floats | Weights:
    """Return the pairs' own weights, if any, times δ to a power."""
    values = np.fmax(values, 0)
    if not values.any():
        return own
    # Twins would weigh infinitely, or not at all: they count as the closest other pair.
    np.maximum(values, values.min(where=values > 0, initial=np.inf), out=values)
    values /= values.min() if power < 0 else values.max()
    values **= power
    if own is not None:
        values *= own
    return values


def weight_power(weights: Any) -> float | None:
    """Return the power of δ that the `weights` option names, if it names one."""
    if isinstance(weights, str | bool) or (
        isinstance(weights, Real) and not abs(float(weights)) <= MOST_POWER
    ):
        raise InputError(
            f"`weights` must be a matrix, or a power of the dissimilarities from {-MOST_POWER} to "
            f"{MOST_POWER} (-1 is Sammon's), not {weights!r}."
        )
    return float(weights) if isinstance(weights, Real) else None


def unit_axes(coordinates: Floats) -> tuple[Floats, float]:
    """Return a map as rows of axes and at a size whose squares cannot overflow, and that size."""
    axes = np.array(coordinates.T - coordinates.T[:, :1], order="C")
    unit = float(np.abs(axes).max()) or 1.0
    return axes / unit, unit


@kernel
def _add_products(
    values: Floats, distances: Floats, weights: Floats, floor: float, by: float
) -> tuple[float, float, float, float, float, float, float]:
    mass = f = d = ff = fd = dd = misfit = 0.0
    for k in range(len(values)):
        weight = weights[k] if len(weights) else 1.0
        value, distance = (values[k] - floor) * by, distances[k]
        mass += weight
        f += weight * value
        d += weight * distance
        ff += weight * value * value
        fd += weight * value * distance
        dd += weight * distance * distance
        misfit += weight * (distance - value) ** 2
    return mass, f, d, ff, fd, dd, misfit


@kernel
def _fill_distances(axes: Floats, first: int, last: int, out: Floats) -> None:
    at = 0
    for i in range(first, last):
        row = out[at : at + axes.shape[1] - 1 - i]
        for axis in range(len(axes)):
            own, others = axes[axis, i], axes[axis, i + 1 :]
            for j in range(len(row)):
                row[j] += (others[j] - own) ** 2
        at += len(row)
    for k in range(len(out)):
        out[k] = np.sqrt(out[k])


@kernel
def _add_to_both(values: Floats, first: int, last: int, totals: Floats) -> None:
    at = 0
    for i in range(first, last):
        others = totals[i + 1 :]
        row = values[at : at + len(others)]
        total = 0.0
        for j in range(len(row)):
            total += row[j]
            others[j] += row[j]
        totals[i] += total
        at += len(row)


def canonical_places(pairs: WeightedPairs, ranks: Integers, seed: int) -> Integers:
    """Shuffle the objects in a way that neither their order in the input nor the unit affects."""
    canonical = np.lexsort((ranks, _kinds(pairs)))
    places = np.empty(pairs.objects, np.int64)
    places[canonical] = generator(seed, Stream.LAYOUT).permutation(pairs.objects)
    return places


def first_twins(pairs: WeightedPairs, places: Integers) -> Integers:
    """For each place, return the first place of an object that is identical to the one there."""
    kinds = tie_ranks(pairs.summary.totals)

    def firsts_in(band: Band) -> Integers:
        a, b = pair_objects(pairs.objects, band.where.start + np.flatnonzero(band.values == 0))
        a, b = places[a[kinds[a] == kinds[b]]], places[b[kinds[a] == kinds[b]]]
        firsts = np.arange(pairs.objects)
        np.minimum.at(firsts, np.maximum(a, b), np.minimum(a, b))
        return firsts

    return np.stack(pairs.over_bands(firsts_in)).min(axis=0)


def _kinds(pairs: WeightedPairs) -> Integers:
    """Number the objects by their dissimilarities alone. Twins share a number."""
    kinds, known = tie_ranks(pairs.summary.totals), -1
    # Graded data give many objects the same total. Whom they are far from still differs.
    while known < kinds.max() < pairs.objects - 1 and pairs.count <= _REFINED_PAIRS:
        a, b = pair_objects(pairs.objects, np.arange(pairs.count))
        values, marks = pairs.collected(lambda band: band.values), np.sqrt(kinds + np.pi)
        marked = np.bincount(np.r_[a, b], np.r_[values * marks[b], values * marks[a]])
        sums = tie_ranks(marked.astype(float))
        known = int(kinds.max())
        kinds = np.unique(kinds * pairs.objects + sums, return_inverse=True)[1]
    return kinds
