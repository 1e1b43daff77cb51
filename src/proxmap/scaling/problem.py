"""A scaling problem as the kernels see it: shuffled, normalised, and laid out in cycles.

Row r holds the pairs (i, i + r + 1 mod n) for all i, so n // 2 rows hold every pair, and every loop
over a row is a plain vector operation. A row touches each object equally, which lets a few random
rows stand for all of them in annealing. Rows are padded with weightless cells to whole vectors.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.compiling import bare_kernel, kernel
from proxmap.core.matrices import object_count, pair_count
from proxmap.core.threads import spans
from proxmap.scaling.monotone import Cells, Levels
from proxmap.scaling.pairs import Band, WeightedPairs
from proxmap.scaling.transformations import Transformation
from proxmap.scaling.vectors import aligned, as_written

# Above ratio level an offset means nothing, and a large one would use up float32's digits.
_WIDEST_OFFSET = 20
# Dissimilarities that span this share of the largest have no such offset.
_LEAST_SPAN = 0.1
# Sources with fewer levels are padded with this one, which lies above every distance.
_UNUSED_LEVEL = 1e6
# So many cells of every basis function stay in the cache.
_GRAM_CELLS = 2**14
_NO_LEVELS = Levels(np.zeros((0, 0), np.int32), np.zeros(0, np.float32), False)


class Cone(NamedTuple):
    """The disparities that a transformation allows, for each source."""

    #: The line is a + b (δ − floor).
    floors: Floats
    #: Further basis functions, laid out. With None, numba compiles no loop for them.
    functions: Cells | None
    #: Σ w u v among 1, δ − floor and those functions. Without an intercept, Σ w is given as 0.
    grams: Floats
    #: See `monotone.Levels`. Both are empty where the order of δ does not count.
    codes: Cells
    bounds: Cells
    has_ties: bool
    #: The share of the loss that is against the line and the functions, not the levels.
    line_share: float


class Problem(NamedTuple):
    """The pairs of one source or of several, which are the first axis of the arrays by pair.

    A source's loss is Σ w (d − δ)² / Σ w δ² at ratio level, and stress-1 squared above it.
    """

    #: The dissimilarities, at most 1; for a missing pair, their mean.
    cells: Cells
    #: Their mean over the observed pairs is 1. For complete data, see `equal_weights`.
    weights: Cells
    #: Each source's Σ w δ², and its share of Σ w, and so of the loss.
    squares: Floats
    shares: Floats
    #: None at ratio level, where nothing is refitted.
    cone: Cone | None
    #: Where each object stands, and the sum of weights at each place.
    places: Integers
    degrees: Floats
    #: Σ w, the mean δ, and the mean δ², which is twice the variance of points that fit.
    mass: float
    mean: float
    mean_square: float
    #: For several sources, the ratio problem of their mean, which gives the starts their points.
    pooled: "Problem | None" = None

    @property
    def is_weighted(self) -> bool:
        """Whether each row of pairs has weights of its own."""
        return bool(self.weights.shape[1] >= self.cells.shape[1])


def lay_out(
    pairs: WeightedPairs, places: Integers, transformation: Transformation, dtype: Any = np.float32
) -> Problem:
    """Lay pairs out with object i at `places[i]`: in float32 to search, in float64 to finish."""
    n, (smallest, largest, observed, totals) = pairs.objects, pairs.summary
    offset = 0.0
    if largest > smallest and not transformation.is_proportional:
        offset = max(0.0, smallest - _WIDEST_OFFSET * (largest - smallest))

    def scaled(values: Any) -> Any:
        return (values - offset if offset else values) / (largest - offset)

    levels = transformation.levels(pairs, scaled, exact=dtype is np.float64)
    functions, mean = transformation.functions(pairs), (totals / 2 / observed).sum()
    cells, codes = blank(n, dtype), blank(n, np.int32) if levels else _NO_LEVELS.codes
    weights = blank(n, dtype) if pairs.is_weighted else equal_weights(n, dtype)
    further = np.zeros((len(functions), *cells.shape), dtype)

    def scatter_band(band: Band) -> None:
        values, rows = band.values, (band.first, band.last, places)
        if pairs.is_weighted:
            values = np.where(band.weights > 0, values, mean)
            scatter(band.weights, *rows, weights)
        scatter(scaled(values), *rows, cells)
        if levels:
            scatter(levels.codes[band.where], *rows, codes)
        for function, out in zip(functions, further, strict=True):
            scatter(function(values), *rows, out)

    pairs.over_bands(scatter_band)
    degrees = np.full(n, n - 1.0)
    if pairs.is_weighted:
        weights *= observed / weights.sum(dtype=np.float64)
        # An object that no pair holds, as in a resample, feels no force and stays where it is.
        degrees = np.maximum(object_sums(weights, n), 1e-30)
    laid = (levels or _NO_LEVELS)._replace(codes=codes)
    return _problem(
        transformation, cells, weights, places, degrees, scaled(smallest), laid, further
    )


def lay_out_rows(
    values: Floats, weights: Floats | None, transformation: Transformation
) -> Iterator[Problem]:
    """Yield what `lay_out` makes of each row of condensed values.

    Preparing a small fit costs more than running it, and holds Python's lock meanwhile. So rows
    that need nothing special are sorted and scattered all at once.
    """
    n, smallest, largest = object_count(values.shape[1]), values.min(axis=1), values.max(axis=1)
    places = np.arange(n)
    # A missing pair fails this comparison too.
    is_plain = weights is None and (smallest <= (1 - _LEAST_SPAN) * largest).all()
    if not is_plain or transformation.functions(WeightedPairs(read_only(values[0]))):
        for at, row in enumerate(values):
            pairs = WeightedPairs(read_only(row), None if weights is None else weights[at])
            yield lay_out(pairs, places, transformation)
        return
    values, levels = values / largest[:, None], [_NO_LEVELS] * len(values)
    if coded := list(transformation.levels_by_row(values)):
        codes = _scattered_rows(np.array([each.codes for each in coded]), n, np.int32)
        levels = [each._replace(codes=laid) for each, laid in zip(coded, codes, strict=True)]
    shared = equal_weights(n, np.float32), places, np.full(n, n - 1.0)
    rows = zip(_scattered_rows(values, n, np.float32), smallest / largest, levels, strict=True)
    for cells, least, own in rows:
        yield _problem(transformation, cells, *shared, least, own, ())


def stacked(sources: Sequence[Problem], pooled: Problem) -> Problem:
    """Join the problems of several sources, which must all have weights or all have none."""

    def joined(records: Sequence[Any], *names: str) -> dict[str, Any]:
        parts = {name: [getattr(record, name) for record in records] for name in names}
        return {name: np.concatenate(part) for name, part in parts.items() if part[0] is not None}

    cone, masses = None, np.array([source.mass for source in sources])
    if cones := [source.cone for source in sources if source.cone]:
        widest = max(each.bounds.size for each in cones)
        bounds = np.full((len(cones), widest), _UNUSED_LEVEL, cones[0].bounds.dtype)
        for row, each in zip(bounds, cones, strict=True):
            row[: each.bounds.size] = each.bounds
        arrays = joined(cones, "floors", "functions", "grams", "codes")
        cone = cones[0]._replace(**arrays, bounds=bounds, has_ties=any(c.has_ties for c in cones))
    return pooled._replace(
        **joined(sources, "cells", "weights", "squares"),
        shares=masses / masses.sum(),
        cone=cone,
        degrees=np.sum([source.degrees for source in sources], axis=0),
        mass=masses.sum(),
        pooled=pooled,
    )


def _problem(
    transformation: Transformation,
    cells: Cells,
    weights: Cells,
    places: Integers,
    degrees: Floats,
    smallest: float,
    levels: Levels,
    functions: Any,
) -> Problem:
    """Take the sums of one source's laid-out arrays."""
    floor, cone = float(cells.dtype.type(transformation.floor(smallest))), None
    mass, first, second, squares = _moments(cells, weights, floor)
    if not transformation.is_proportional:
        gram = np.array([[mass, first], [first, second]])
        if len(functions):
            gram = _gram(cells, weights, floor, functions)
        gram[0, 0] *= transformation.has_intercept
        cone = Cone(
            floors=np.array([floor]),
            functions=functions[None] if len(functions) else None,
            grams=gram[None],
            codes=levels.codes[None],
            bounds=levels.bounds.astype(cells.dtype, copy=False)[None],
            has_ties=levels.has_ties,
            line_share=float(transformation.line_share),
        )
    by_source = cells[None], weights[None], np.array([squares]), np.array([1.0]), cone
    return Problem(*by_source, places, degrees, mass, floor + first / mass, squares / mass)


def _gram(cells: Cells, weights: Cells, floor: float, functions: Cells) -> Floats:
    """Return Σ w u v among 1, δ − floor and the functions, in float64, some rows at a time."""
    gram = np.zeros((len(functions) + 2,) * 2)
    for first, last in spans(len(cells), max(1, _GRAM_CELLS // cells.shape[1])):
        line = cells[first:last] - np.float64(floor)
        terms = np.array([np.ones(line.shape), line, *functions[:, first:last]])
        terms = terms.reshape(len(gram), -1)
        rows = np.maximum(0, np.arange(first, last) - len(cells) + len(weights))
        gram += (terms * weights[rows].ravel()) @ terms.T
    return gram


def blank(objects: int, dtype: Any) -> Cells:
    """Return a layout of zeros."""
    return aligned(objects // 2, objects, dtype)


def equal_weights(objects: int, dtype: Any) -> Cells:
    """Return the weights of complete data: one row that serves all but the last, and the last."""
    weights = aligned(2, objects, dtype)
    weights[0, :objects] = 1
    # Half way round an even cycle, each pair would come twice.
    weights[1, : objects if objects % 2 else objects // 2] = 1
    return weights


def scatter(values: Cells, first: int, last: int, places: Integers, cells: Cells) -> None:
    """Write the pairs of some condensed rows into the layout, where object i is at `places[i]`."""
    # As bits, so that one kernel serves all types of a size.
    bits = f"u{cells.itemsize}"
    values = np.ascontiguousarray(values, dtype=cells.dtype)
    _scatter(read_only(values.view(bits)), first, last, places, cells.view(bits))


def square_rows(cells: Cells, places: Integers, objects: int, padded: bool = False) -> Cells:
    """Return some rows of the square matrix that a layout, or its weights, hold."""
    square = np.zeros((len(places), cells.shape[1]), cells.dtype)
    _gather(cells, places, objects, square)
    return square if padded else square[:, :objects]


def object_sums(cells: Cells, objects: int) -> Floats:
    """Add up each object's pairs."""
    sums = np.zeros(2 * objects)
    for shift, row in enumerate(cells[:, :objects], 1):
        sums[shift : shift + objects] += row
    return sums[:objects] + sums[objects:] + cells[:, :objects].sum(axis=0, dtype=np.float64)


def _scattered_rows(values: Cells, objects: int, dtype: Any) -> Cells:
    shape, positions = _positions(objects)
    cells = aligned(len(values), shape[0] * shape[1], dtype)
    cells[:, positions] = values
    return cells.reshape(len(values), *shape)


@lru_cache(maxsize=4)
def _positions(objects: int) -> tuple[tuple[int, ...], Integers]:
    """Return the shape of a layout, and the position in it of each condensed pair."""
    numbers, pairs = blank(objects, np.int32), pair_count(objects)
    scatter(np.arange(1, pairs + 1), 0, objects - 1, np.arange(objects), numbers)
    return numbers.shape, np.argsort(numbers, axis=None)[-pairs:]


@kernel
def _scatter(values: Cells, first: int, last: int, places: Integers, cells: Cells) -> None:
    n = len(places)
    at = 0
    for i in range(first, last):
        for j in range(i + 1, n):
            low, high = min(places[i], places[j]), max(places[i], places[j])
            forwards = 2 * (high - low) <= n
            row = high - low if forwards else n - high + low
            cells[np.uint64(row - 1), np.uint64(low if forwards else high)] = values[np.uint64(at)]
            at += 1


@bare_kernel
def _gather(cells: Cells, places: Integers, n: int, square: Cells) -> None:
    as_written()
    for row in range(n // 2):
        cell = cells[max(0, row - n // 2 + len(cells))]
        for at in range(len(places)):
            place = places[at]
            before, after = place - row - 1, place + row + 1
            before, after = (
                np.uint64(before + n * (before < 0)),
                np.uint64(after - n * (after >= n)),
            )
            # Half way round an even cycle both are one object, and one of the cells is 0.
            square[at, before] = cell[before]
            square[at, after] = cell[np.uint64(place)] + (cell[before] if before == after else 0)


@kernel
def _moments(cells: Cells, weights: Cells, floor: float) -> tuple[float, float, float, float]:
    """Return Σ w, Σ w (δ − floor), Σ w (δ − floor)² and Σ w δ²."""
    mass = first = second = squares = 0.0
    for row in range(len(cells)):
        cell, weight = cells[row], weights[max(0, row - len(cells) + len(weights))]
        for i in range(len(cell)):
            w, value = np.float64(weight[i]), np.float64(cell[i])
            mass += w
            first += w * (value - floor)
            second += w * (value - floor) ** 2
            squares += w * value**2
    return mass, first, second, squares
