"""Disparities at each level, and the figures of fit that follow from them."""

from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, read_only
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.memory import require_memory
from proxmap.scaling import monotone
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import EQUAL, Band, Pairs, band_distances, observed
from proxmap.scaling.result import Fit

#: The peak memory for each pair of a fit at ordinal level, and of the order alone.
ORDINAL_BYTES, ORDER_BYTES = 28, 9
# What weights, and pooling each run of ties, add to that.
_WEIGHTED_BYTES, _POOLING_BYTES = 16, 30
# A variance below this share of the mean square is rounding error.
_CONSTANT = 1e-14
# A smaller misfit would drown in a difference of sums, so the pairs are then read again.
_CLEAR_MISFIT = 1e-3


class PairFit(NamedTuple):
    """Every pair of a map, in condensed order. A pair that was not observed has no disparity."""

    dissimilarities: Floats
    distances: Floats
    disparities: Floats
    weights: Floats


class _Sums(NamedTuple):
    """Weighted sums over pairs, of distances d and of other values f."""

    mass: float
    f: float
    d: float
    ff: float
    fd: float
    dd: float
    misfit: float


def score(pairs: Pairs, coordinates: Floats, level: str, ties: str) -> Fit:
    """Score checked coordinates."""
    return _score(pairs, _unit_axes(coordinates)[0], level, ties, None, None)


def _score(
    pairs: Pairs, axes: Floats, level: str, ties: str, order: PairOrder | None, raw: _Sums | None
) -> Fit:
    if level == "ordinal":
        order = order or sorted_pairs(pairs, ties)
        distances, weights = _in_order(pairs, axes, order, ties)

        def sums(by: Floats) -> _Sums:
            fitted = monotone.monotone_fit(distances, by, order.rises, ties == "secondary")
            return _sums(fitted, distances, by)

        plain = sums(EQUAL)
        weighted = plain if pairs.weights is None else sums(weights)
    else:
        weighted = _line_sums(pairs, axes, level, True, raw)
        plain = weighted if pairs.weights is None else _line_sums(pairs, axes, level, False)
    return _figures(plain, weighted, pairs.survey.observed, axes.size, level, ties)


def _figures(
    plain: _Sums, weighted: _Sums, pairs: int, coordinates: int, level: str, ties: str
) -> Fit:
    spread_d = plain.dd - _ratio(plain.d**2, plain.mass)
    spread_f = plain.ff - _ratio(plain.f**2, plain.mass)
    stress1 = _ratio(plain.misfit, plain.dd) ** 0.5
    is_perfect = stress1**2 <= _CONSTANT
    if spread_d <= _CONSTANT * plain.dd or spread_f <= _CONSTANT * plain.ff:
        r_squared = float(is_perfect)
    else:
        r_squared = min(1, (plain.fd - plain.f * plain.d / plain.mass) ** 2 / spread_d / spread_f)
    # Equal distances leave stress-2 nothing to divide by.
    spread_d = plain.dd if is_perfect and spread_d <= _CONSTANT * plain.dd else spread_d
    return Fit(
        stress1=stress1,
        stress2=_ratio(plain.misfit, max(spread_d, _CONSTANT * plain.dd)) ** 0.5,
        energy=_ratio(weighted.misfit, weighted.dd) ** 0.5,
        r_squared=float(r_squared),
        quotient=pairs / coordinates,
        level=level,
        ties=ties,
        pairs=pairs,
    )


def pair_fit(
    d: Dissimilarities, coordinates: Floats, level: str, ties: str, weights: Floats | None = None
) -> PairFit:
    """Return δ, d, the weighted fit d̂ and the weight of every pair. Costs 60 bytes a pair."""
    pairs = Pairs(d, d.weights if weights is None else weights)
    require_memory(60 * pairs.count, f"Listing {pairs.count:,} pairs", "Use a sample of objects.")
    axes, unit = _unit_axes(coordinates)
    values = d.condensed()
    distances = pairs.collected(lambda band: band_distances(axes, band))
    masses = pairs.collected(lambda band: band.weights if pairs.is_weighted else np.ones(1))
    if level == "ordinal":
        order = sorted_pairs(pairs)
        in_order, by = _in_order(pairs, axes, order, ties)
        fitted = np.full(pairs.count, np.nan)
        pooled = ties == "secondary"
        fitted[order.positions] = monotone.monotone_fit(in_order, by, order.rises, pooled)
    else:
        a, b = _line(_band_sums(pairs, axes, level, True), level)
        lowest, per_span = _span(pairs, level)
        fitted = np.where(masses > 0, a + b * per_span * (values - lowest), np.nan)
    return PairFit(values, distances * unit, fitted * unit, masses)


def weighted_figures(pairs: PairFit, coordinates: int, level: str, ties: str) -> Fit:
    """Score listed pairs with their weights in every sum, as a weighted sample needs."""
    used = pairs.weights > 0
    unit = pairs.distances.max() or 1.0
    sums = _sums(pairs.disparities[used] / unit, pairs.distances[used] / unit, pairs.weights[used])
    return _figures(sums, sums, int(used.sum()), coordinates, level, ties)


def finish(
    pairs: Pairs, coordinates: Floats, level: str, ties: str, order: PairOrder | None = None
) -> tuple[Floats, Fit]:
    """Scale a map so that its distances match δ by least squares, and score it."""
    axes, unit = _unit_axes(coordinates)
    raw = _band_sums(pairs, axes, "ratio", True)
    scaled = coordinates / unit * (_ratio(raw.fd, raw.dd) * pairs.survey.largest)
    return scaled, _score(pairs, axes, level, ties, order, raw if level == "ratio" else None)


def sorted_pairs(pairs: Pairs, ties: str = "primary") -> PairOrder:
    """Sort the observed pairs by their dissimilarities, if there is room to fit them as well."""
    extra = _WEIGHTED_BYTES * (pairs.weights is not None) + _POOLING_BYTES * (ties == "secondary")
    require_memory(
        (ORDINAL_BYTES + extra) * pairs.count,
        f"Ranking the pairs of {pairs.objects:,} objects",
        "Use a sample of objects, or ratio level.",
    )

    def values(band: Band) -> Floats:
        return np.where(band.weights > 0, band.values, np.nan) if pairs.is_weighted else band.values

    return monotone.order_pairs(pairs.collected(values))


def _in_order(pairs: Pairs, axes: Floats, order: PairOrder, ties: str) -> tuple[Floats, Floats]:
    """Return distances and weights in the pairs' order, primary ties being broken by distance."""
    distances = monotone.taken(
        pairs.collected(lambda band: band_distances(axes, band)), order.positions
    )
    if ties == "primary":
        monotone.sort_runs(distances, order.positions, order.rises)
    return distances, EQUAL if pairs.weights is None else pairs.weights[order.positions]


def _unit_axes(coordinates: Floats) -> tuple[Floats, float]:
    """Return a map as rows of axes and at a size whose squares cannot overflow, and that size."""
    axes = np.array(coordinates.T - coordinates.T[:, :1], order="C")
    unit = float(np.abs(axes).max()) or 1.0
    return axes / unit, unit


def _span(pairs: Pairs, level: str) -> tuple[float, float]:
    """Return c and k such that the level allows just the lines a + b k (δ − c) with a, b ≥ 0."""
    lowest = pairs.survey.smallest if level == "interval" else 0.0
    span = pairs.survey.largest - lowest
    return lowest, 0.0 if span == 0 or (level == "interval" and pairs.all_tied) else 1 / span


def _line(raw: _Sums, level: str) -> tuple[float, float]:
    return best_line(raw.mass, raw.f, raw.ff, raw.d, raw.fd, level == "interval")


@kernel
def best_line(
    mass: float, f: float, ff: float, d: float, fd: float, has_intercept: bool
) -> tuple[float, float]:
    """Fit d = a + b f from weighted sums, with neither a nor b negative."""
    if has_intercept and mass > 0:
        spread = ff - f * f / mass
        slope = max(0.0, (fd - f * d / mass) / spread) if spread > 0 else 0.0
        if d >= slope * f:
            return (d - slope * f) / mass, slope
    return 0.0, fd / ff if ff > 0 else 0.0


def _line_sums(
    pairs: Pairs, axes: Floats, level: str, weighted: bool, raw: _Sums | None = None
) -> _Sums:
    """Return the sums for the best line. `raw` has those for δ itself, if they are known."""
    raw = raw or _band_sums(pairs, axes, level, weighted)
    a, b = _line(raw, level)
    f, fd = a * raw.mass + b * raw.f, a * raw.d + b * raw.fd
    ff = a * f + b * (a * raw.f + b * raw.ff)
    if (misfit := raw.dd - 2 * fd + ff) > _CLEAR_MISFIT * raw.dd:
        return raw._replace(f=f, ff=ff, fd=fd, misfit=misfit)
    return _band_sums(pairs, axes, level, weighted, a, b)


def _band_sums(
    pairs: Pairs, axes: Floats, level: str, weighted: bool, a: float = 0.0, b: float = 1.0
) -> _Sums:
    lowest, per_span = _span(pairs, level)

    def add(band: Band) -> _Sums:
        values = observed(band.values, band.weights)
        distances = observed(band_distances(axes, band), band.weights)
        by = observed(band.weights, band.weights) if weighted else EQUAL
        return _sums(values, distances, by, (lowest, a, b * per_span))

    return _Sums(*np.reshape(pairs.over_bands(add), (-1, 7)).sum(axis=0).tolist())


def _sums(
    values: Floats,
    distances: Floats,
    weights: Floats,
    line: tuple[float, float, float] = (0.0, 0.0, 1.0),
) -> _Sums:
    return _Sums(*_add_products(read_only(values), distances, read_only(weights), *line))


@kernel
def _add_products(
    values: Floats,
    distances: Floats,
    weights: Floats,
    lowest: float,
    intercept: float,
    slope: float,
) -> tuple[float, float, float, float, float, float, float]:
    mass = f = d = ff = fd = dd = misfit = 0.0
    for k in range(len(values)):
        weight = weights[k] if len(weights) else 1.0
        fitted, distance = intercept + slope * (values[k] - lowest), distances[k]
        mass += weight
        f += weight * fitted
        d += weight * distance
        ff += weight * fitted * fitted
        fd += weight * fitted * distance
        dd += weight * distance * distance
        misfit += weight * (distance - fitted) ** 2
    return mass, f, d, ff, fd, dd, misfit


def _ratio(above: float, below: float) -> float:
    return above / below if below > 0 else 0.0
