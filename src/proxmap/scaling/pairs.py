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
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError

Outcome = TypeVar("Outcome")

#: Stands for "all weights are 1" where a kernel needs an array.
EQUAL = read_only(np.empty(0))
_BAND_PAIRS = 2**17
_MOST_BANDS, _BANDS_AT_ONCE = 1024, 64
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


class Survey(NamedTuple):
    """The observed pairs in brief."""

    smallest: float
    largest: float
    observed: int
    #: Each object's sum of dissimilarities.
    totals: Floats


class Pairs:
    """Dissimilarities, or a condensed array of them, with condensed weights or None.

    `stored` keeps even very many computed pairs, for a caller that reads them many times.
    """

    def __init__(
        self, source: Dissimilarities | Floats, weights: Floats | None = None, stored: bool = False
    ) -> None:
        self.weights = weights
        self._source = source
        self._triangle: Triangle | None = None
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
        for first, last in spans(len(self._spans), _BANDS_AT_ONCE):
            for each in run_tasks(lambda span: part(self._band(*span)), self._spans[first:last]):
                total += each
        return total

    def collected(self, part: Callable[[Band], Floats]) -> Floats:
        """Return a condensed array made of a part from each band."""
        whole = np.empty(self.count)
        self.over_bands(lambda band: np.copyto(whole[band.where], part(band)))
        return whole

    @cached_property
    def survey(self) -> Survey:
        """The range and the sums of the observed pairs."""

        def look(band: Band) -> Survey:
            seen = observed(band.values, band.weights)
            totals = np.zeros(self.objects)
            values = band.values * (band.weights > 0) if self.is_weighted else band.values
            _add_to_both(read_only(values), band.first, band.last, totals)
            return Survey(seen.min(initial=np.inf), seen.max(initial=0), len(seen), totals)

        parts = self.over_bands(look)
        largest = float(max((part.largest for part in parts), default=0))
        if largest and not _LEAST_UNIT <= largest <= _GREATEST_UNIT:
            raise InputError(
                f"The largest dissimilarity, {largest:g}, is too close to the limits of "
                "floating-point numbers. Multiply all by one factor, which changes no map."
            )
        return Survey(
            float(min([largest, *(part.smallest for part in parts)])),
            largest,
            sum(part.observed for part in parts),
            sum((part.totals for part in parts), np.zeros(self.objects)),
        )

    @property
    def all_tied(self) -> bool:
        """Whether the observed pairs are all equal."""
        return self.survey.smallest >= self.survey.largest * (1 - TIE)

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


def observed(values: Floats, weights: Floats) -> Floats:
    """Leave out the pairs of weight 0."""
    return values[weights > 0] if len(weights) else values


def chosen_weights(d: Dissimilarities, weights: Any) -> Floats | None:
    """Turn the `weights` option (None, a matrix, or a power of δ) into condensed weights ≤ 1."""
    if weights is None:
        chosen = d.weights
    elif (power := weight_power(weights)) is None:
        chosen = pair_weights(weights, d.labels)
    else:
        chosen = _powers(d, power)
    if chosen is None or not len(chosen):
        return None
    if not chosen.any():
        raise InputError("Every weight is 0. Give some pairs a positive weight.")
    return read_only(chosen / chosen.max())


def _powers(d: Dissimilarities, power: float) -> Floats | None:
    """Return the pairs' own weights times δ to a power."""
    require_memory(
        16 * pair_count(len(d)),
        f"Weighting the pairs of {len(d):,} objects",
        "Use fewer objects, or no `weights`.",
    )
    values = np.fmax(d.condensed(), 0)
    if not values.any():
        return d.weights
    # Twins would weigh infinitely, or not at all: they count as the closest other pair.
    np.maximum(values, values.min(where=values > 0, initial=np.inf), out=values)
    values /= values.min() if power < 0 else values.max()
    values **= power
    if d.weights is not None:
        values *= d.weights
    return values


def weight_power(weights: Any) -> float | None:
    """Return the power of δ that the `weights` option names, if it names one."""
    if isinstance(weights, str | bool) or (
        isinstance(weights, Real) and not abs(float(weights)) <= 8
    ):
        raise InputError(
            f"`weights` must be a matrix, or a power of the dissimilarities from -8 to 8 (-1 is "
            f"Sammon's), not {weights!r}."
        )
    return float(weights) if isinstance(weights, Real) else None


def band_distances(axes: Floats, band: Band) -> Floats:
    """Return the distances of a band's pairs on a map of shape (dims, n)."""
    distances = np.zeros(len(band.values))
    _fill_distances(axes, band.first, band.last, distances)
    return distances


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


def canonical_places(pairs: Pairs, ranks: Integers, seed: int) -> Integers:
    """Shuffle the objects in a way that neither their order in the input nor the unit affects."""
    canonical = np.lexsort((ranks, _kinds(pairs)))
    places = np.empty(pairs.objects, np.int64)
    places[canonical] = generator(seed, Stream.LAYOUT).permutation(pairs.objects)
    return places


def first_twins(pairs: Pairs, places: Integers) -> Integers:
    """For each place, return the first place of an object that is identical to the one there."""
    kinds = tie_ranks(pairs.survey.totals)

    def firsts_in(band: Band) -> Integers:
        a, b = pair_objects(pairs.objects, band.where.start + np.flatnonzero(band.values == 0))
        a, b = places[a[kinds[a] == kinds[b]]], places[b[kinds[a] == kinds[b]]]
        firsts = np.arange(pairs.objects)
        np.minimum.at(firsts, np.maximum(a, b), np.minimum(a, b))
        return firsts

    return np.stack(pairs.over_bands(firsts_in)).min(axis=0)


def _kinds(pairs: Pairs) -> Integers:
    """Number the objects by their dissimilarities alone. Twins share a number."""
    kinds, known = tie_ranks(pairs.survey.totals), -1
    # Graded data give many objects the same total. Whom they are far from still differs.
    while known < kinds.max() < pairs.objects - 1 and pairs.count <= _REFINED_PAIRS:
        a, b = pair_objects(pairs.objects, np.arange(pairs.count))
        values, marks = pairs.collected(lambda band: band.values), np.sqrt(kinds + np.pi)
        marked = np.bincount(np.r_[a, b], np.r_[values * marks[b], values * marks[a]])
        sums = tie_ranks(marked.astype(float))
        known = int(kinds.max())
        kinds = np.unique(kinds * pairs.objects + sums, return_inverse=True)[1]
    return kinds
