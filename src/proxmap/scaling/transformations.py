"""The transformations of dissimilarities δ into disparities d̂, from ratio to ordinal level.

A transformation is chosen once, at the public call. It fits disparities exactly, for the figures of
a map, and tells the search's kernels what to refit. Those know two families: non-negative
combinations of basis functions of δ, and rising levels on the order of δ.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import ClassVar

import numpy as np

from proxmap.core.arrays import TIE, Floats, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.memory import require_memory
from proxmap.scaling import monotone
from proxmap.scaling.monotone import Levels, PairOrder
from proxmap.scaling.pairs import EQUAL, Band, PairFit, Sums, WeightedPairs, unit_axes

#: A function of dissimilarities, taken one by one.
Function = Callable[[Floats], Floats]
#: The knots of a `Curve`, and its low and its high value at each.
Corners = tuple[Floats, Floats, Floats]

# A smaller misfit would drown in a difference of sums, so the pairs are then read again.
_CLEAR_MISFIT = 1e-3
# A function that adds less than this share of its squares to the others adds only rounding error.
_DEPENDENT = 1e-13
# Far more than a few functions need. It ends a cycle that rounding might start.
_MOST_PIVOTS = 200
# Up to this many pairs, each rank can have a level of its own at little cost.
_EXACT_RANKS = 8192
# A small map's curve is jagged, and keeps every pair. A large one's is smooth but for its tails.
_ALL_KNOTS, _KNOTS, _TAIL_KNOTS = 8192, 512, 64


@dataclass(frozen=True)
class Curve:
    """Fitted disparities as a rising polyline from δ = 0, whose last segment runs on without end.

    At a knot, any disparity from its low to its high value fits: that is how primary ties work.
    Between knots the line runs from the high value of one to the low value of the next.
    """

    knots: Floats
    lows: Floats
    highs: Floats
    #: The share by which least-squares disparities fall short of the map's scale: its stress².
    slack: float
    #: A pair weighs max(δ, closest) to this power.
    power: float = 0.0
    closest: float = 0.0


@dataclass(frozen=True)
class Transformation(ABC):
    """The functions of δ that a map's distances may follow.

    Attributes
    ----------
    name : str
        The `level` that chooses it.
    ties : {"primary", "secondary"}
    metric_share : float
        The share of ratio stress that is mixed into the loss. It enters no figure of fit.
    is_metric, is_proportional : bool
        Whether the values of δ count, and not only their order; whether d̂ is a multiple of δ.
    description, disparities_are, reproduces : str
        Phrases for the level, for d̂, and for what a map without stress shows.
    """

    ties: str = "primary"
    metric_share: float = 0.0

    name: ClassVar[str]
    disparities_are: ClassVar[str]
    reproduces: ClassVar[str] = "the data"
    is_metric: ClassVar[bool] = True
    is_proportional: ClassVar[bool] = False
    #: Whether the line in δ that the kernels fit has a constant.
    has_intercept: ClassVar[bool] = False
    #: The most objects that are fitted exactly by default: about half a gigabyte, and seconds.
    exact_objects: ClassVar[int] = 10_000
    #: With fewer observed pairs for each coordinate, a map fits almost anything.
    least_quotient: ClassVar[int] = 1
    #: The metric shares to try in turn if a map collapses. Without any, none is looked for.
    remedies: ClassVar[tuple[float, ...]] = ()

    @property
    def description(self) -> str:
        """The level in words, as in "scaling at ratio level"."""
        return f"{self.name} level"

    @abstractmethod
    def bytes_per_pair(self, pairs: WeightedPairs) -> int:
        """Return the peak memory of an exact fit."""

    @abstractmethod
    def sums(self, pairs: WeightedPairs, axes: Floats) -> tuple[Sums, Sums]:
        """Fit disparities to a map and sum them: with equal weights, and with the pairs' own."""

    @abstractmethod
    def disparities(self, pairs: WeightedPairs, axes: Floats) -> Floats:
        """Return the weighted fit to a map of shape (dims, n), with NaN for unobserved pairs."""

    def scaled_sums(self, pairs: WeightedPairs, axes: Floats) -> tuple[float, Sums, Sums]:
        """Return the factor that matches a map's distances to δ by least squares, and `sums`."""
        return _best_scale(pairs, Ratio().moments(pairs, axes, True)), *self.sums(pairs, axes)

    def pair_fit(
        self, d: Dissimilarities, coordinates: Floats, weights: Floats | None = None
    ) -> PairFit:
        """Return δ, d, the weighted fit d̂ and the weight of every pair. Costs 60 bytes a pair."""
        pairs = WeightedPairs(d, d.weights if weights is None else weights)
        what = f"Listing {pairs.count:,} pairs"
        require_memory(60 * pairs.count, what, "Use a sample of objects.")
        axes, unit = unit_axes(coordinates)
        distances, fitted = pairs.distances(axes) * unit, self.disparities(pairs, axes) * unit
        masses = pairs.collected(lambda band: band.weights if pairs.is_weighted else np.ones(1))
        return PairFit(d.condensed(), distances, fitted, masses)

    def curve(
        self, d: Dissimilarities, coordinates: Floats, weights: Floats | None, power: float | None
    ) -> Curve:
        """Trace a map's disparities, for placing. `power` is that of δ in the weights."""
        deltas, distances, fitted, masses = self.pair_fit(d, coordinates, weights)
        if share := self.metric_share:
            metric = Ratio().pair_fit(d, coordinates, weights).disparities
            fitted = (1 - share) * fitted + share * metric
        apart, used, unit = deltas[deltas > 0], masses > 0, distances.max(initial=0) or 1.0
        deltas, fitted, masses = deltas[used], fitted[used], masses[used]
        corners, slack = _line(0.0, 1.0, unit), 0.0
        if deltas.any() and fitted.any():
            corners, distances = self._corners(deltas, fitted), distances[used] / unit
            shortfall = (masses * distances * (distances - fitted / unit)).sum()
            slack = max(0.0, float(shortfall / (masses * distances**2).sum()))
        knots, lows, highs = map(read_only, corners)
        curve = Curve(knots, lows, highs, slack)
        return (
            replace(curve, power=power, closest=float(apart.min()))
            if power and len(apart)
            else curve
        )

    def _corners(self, deltas: Floats, disparities: Floats) -> Corners:
        """Follow the pairs at quantiles, closely in the tails, and in proportion outside."""
        deltas, disparities, last = np.sort(deltas), np.sort(disparities), len(deltas) - 1
        tail = np.geomspace(1, last + 1, _TAIL_KNOTS) - 1
        bulk = np.linspace(0, last, last + 1 if last < _ALL_KNOTS else _KNOTS)
        knots = np.unique(deltas[np.r_[bulk, tail, last - tail].round().astype(np.int64)])
        knots = knots[np.diff(knots, prepend=-np.inf) > 4 * TIE * knots]
        lows = disparities[np.searchsorted(deltas, knots * (1 - TIE))]
        highs = disparities[np.searchsorted(deltas, knots * (1 + TIE), side="right") - 1]
        origin, beyond = [0.0] * bool(knots[0] > 0), 2 * highs[-1]
        knots = np.r_[origin, knots, 2 * knots[-1]]
        return knots, np.r_[origin, lows, beyond], np.r_[origin, highs, beyond]

    # What the kernels refit: a line in δ, with further `functions` or beside `levels`.

    @property
    def line_share(self) -> float:
        """The share of the loss that is against the line and the functions, not the levels."""
        return 1.0

    def floor(self, smallest: float) -> float:
        """Return the c for which the lines allowed are a + b (δ − c), with a, b ≥ 0."""
        return smallest if self.has_intercept else 0.0

    def functions(self, pairs: WeightedPairs) -> Sequence[Function]:
        """Return the basis functions beyond the line: rising, from 0 to about 1 over these δ."""
        return ()

    def levels(self, pairs: WeightedPairs, scaled: Function, exact: bool) -> Levels | None:
        """Code the pairs by their order, if that counts. `scaled` takes δ to the kernels' unit."""
        return None

    def levels_by_row(self, values: Floats) -> Iterator[Levels]:
        """Yield the `levels`, if any, of rows of complete dissimilarities in the kernels' unit."""
        yield from ()


class Basis(Transformation):
    """d̂ is a non-negative combination of a constant, δ above its floor, and any `functions`."""

    def bytes_per_pair(self, pairs: WeightedPairs) -> int:
        """Count arrays of float32: δ, the disparities, each function and the weights."""
        return 4 * (2 - self.is_proportional + len(self.functions(pairs)) + pairs.is_weighted)

    def sums(
        self, pairs: WeightedPairs, axes: Floats, moments: Floats | None = None
    ) -> tuple[Sums, Sums]:
        """Sum the best combination. `moments` are the weighted ones, if they are known."""
        weighted = self._sums(pairs, axes, True, moments)
        return weighted if pairs.weights is None else self._sums(pairs, axes, False), weighted

    def disparities(self, pairs: WeightedPairs, axes: Floats) -> Floats:
        """Return the best combination."""
        fitted = self._combination(pairs, self._coefficients(self.moments(pairs, axes, True)))
        return pairs.collected(lambda band: band.where_observed(fitted(band.values)))

    def moments(self, pairs: WeightedPairs, axes: Floats, weighted: bool) -> Floats:
        """Return Σ w u v, for u and v among 1, the basis functions and the distance."""
        functions, line = self.functions(pairs), self._line_of(pairs)

        def add(band: Band) -> Floats:
            values, distances, weights = band.observed_on(axes, weighted)
            terms = [values, *(function(values) for function in functions), distances]
            found = np.zeros((len(terms) + 1,) * 2)
            for (j, u), (k, v) in combinations(enumerate(terms, 1), 2):
                sums = Sums.of(u, v, weights, *(line if j == 1 else ()))
                found[0, 0], found[j, 0], found[k, 0] = sums.mass, sums.f, sums.d
                found[j, j], found[k, j], found[k, k] = sums.ff, sums.fd, sums.dd
            return found

        lower = pairs.summed(add, np.zeros((len(functions) + 3,) * 2))
        return lower + lower.T - np.diag(lower.diagonal())

    def _line_of(self, pairs: WeightedPairs) -> tuple[float, float]:
        """Return the floor, and the factor that takes δ above it to between 0 and 1."""
        floor = self.floor(pairs.summary.smallest)
        span = pairs.summary.largest - floor
        return floor, 0.0 if span == 0 or (self.has_intercept and pairs.all_tied) else 1 / span

    def _coefficients(self, moments: Floats) -> Floats:
        gram, size = moments[:-1, :-1].copy(), len(moments) - 1
        gram[0, 0] *= self.has_intercept
        nonnegative_fit(gram, moments[-1, :-1], np.empty((size, size + 1)), found := np.empty(size))
        return found

    def _combination(self, pairs: WeightedPairs, coefficients: Floats) -> Function:
        (floor, by), (a, b, *rest) = self._line_of(pairs), coefficients.tolist()
        terms = list(zip(rest, self.functions(pairs), strict=True))
        return lambda values: sum((c * f(values) for c, f in terms), a + b * by * (values - floor))

    def _sums(
        self, pairs: WeightedPairs, axes: Floats, weighted: bool, moments: Floats | None = None
    ) -> Sums:
        moments = self.moments(pairs, axes, weighted) if moments is None else moments
        coefficients = self._coefficients(moments)
        mass, d, dd = moments[0, 0], moments[0, -1], moments[-1, -1]
        products = coefficients @ moments[:-1]
        f, ff, fd = products[0], products[:-1] @ coefficients, products[-1]
        if (misfit := dd - 2 * fd + ff) > _CLEAR_MISFIT * dd:
            return Sums(*map(float, (mass, f, d, ff, fd, dd, misfit)))
        fitted = self._combination(pairs, coefficients)

        def add(band: Band) -> Floats:
            values, distances, weights = band.observed_on(axes, weighted)
            return np.array(Sums.of(fitted(values), distances, weights))

        return Sums(*pairs.summed(add, np.zeros(len(Sums._fields))).tolist())


class Ratio(Basis):
    """d̂ = bδ."""

    name, is_proportional = "ratio", True
    disparities_are = "the best multiple of δ"

    def scaled_sums(self, pairs: WeightedPairs, axes: Floats) -> tuple[float, Sums, Sums]:
        """Take the factor and the sums from one reading of the pairs."""
        moments = self.moments(pairs, axes, True)
        return _best_scale(pairs, moments), *self.sums(pairs, axes, moments)

    def _corners(self, deltas: Floats, disparities: Floats) -> Corners:
        last = deltas.argmax()
        return _line(0.0, disparities[last] / deltas[last], deltas[last])


class Interval(Basis):
    """d̂ = a + bδ, rising and not negative."""

    name, has_intercept = "interval", True
    disparities_are = "the best rising line a + bδ"

    def _corners(self, deltas: Floats, disparities: Floats) -> Corners:
        first, last = deltas.argmin(), deltas.argmax()
        if deltas[first] >= deltas[last] * (1 - TIE):
            return Ratio()._corners(deltas, disparities)
        slope = (disparities[last] - disparities[first]) / (deltas[last] - deltas[first])
        return _line(disparities[first] - slope * deltas[first], slope, deltas[last])


class Spline(Basis):
    """d̂ is a constant plus quadratic I-splines of δ, with two knots at the thirds of distinct δ.

    The line that every `Basis` has is a sum of these splines, and so widens nothing.
    """

    name, has_intercept = "spline", True
    disparities_are = "the best rising quadratic spline of δ"
    reproduces = "a smooth rising function of the dissimilarities"
    exact_objects = 5_000

    def bytes_per_pair(self, pairs: WeightedPairs) -> int:
        """Count δ, the disparities, four splines, the weights, and the order that finds knots."""
        return 4 * (6 + pairs.is_weighted) + 9

    def functions(self, pairs: WeightedPairs) -> Sequence[Function]:
        """Return a spline for each knot and end. Where those coincide, some stay 0."""
        low, high = pairs.summary[:2]
        knots = [low] * 6 if pairs.all_tied else [low, low, *pairs.thirds, high, high]
        return [partial(_i_spline, knots[at], knots[at + 1], knots[at + 2]) for at in range(4)]


class Ordinal(Transformation):
    """d̂ is any non-decreasing function of δ; with primary ties, equal δ may differ in it."""

    name, is_metric = "ordinal", False
    disparities_are = "d made non-decreasing in δ by pooling adjacent violators"
    reproduces = "the order of the dissimilarities"
    exact_objects, least_quotient = 5_000, 2
    # The least that works is wanted, so each is about three times the last.
    remedies = (0.1, 0.3, 0.7)

    @property
    def description(self) -> str:
        """The level and the rule for ties."""
        return f"ordinal level with {self.ties} ties"

    @property
    def line_share(self) -> float:
        """The line goes through 0, and serves only the ratio stress that is mixed in."""
        return self.metric_share

    def bytes_per_pair(self, pairs: WeightedPairs) -> int:
        """Count the order with the sorted distances, and what weights or pooled ties add."""
        for_weights = 16 if pairs.weights is not None else 4 * pairs.has_gaps
        return 28 + for_weights + 30 * self._pools_ties

    def sums(self, pairs: WeightedPairs, axes: Floats) -> tuple[Sums, Sums]:
        """Sum the monotone regression."""
        order, distances, weights = self._in_order(pairs, axes)

        def add(by: Floats) -> Sums:
            fitted = monotone.monotone_fit(distances, by, order.rises, self._pools_ties)
            return Sums.of(fitted, distances, by)

        plain = add(EQUAL)
        return plain, plain if pairs.weights is None else add(weights)

    def disparities(self, pairs: WeightedPairs, axes: Floats) -> Floats:
        """Return the monotone regression."""
        (positions, rises), distances, weights = self._in_order(pairs, axes)
        fitted = np.full(pairs.count, np.nan)
        fitted[positions] = monotone.monotone_fit(distances, weights, rises, self._pools_ties)
        return fitted

    def levels(self, pairs: WeightedPairs, scaled: Function, exact: bool) -> Levels:
        """Give each rank a level or, for many pairs unless `exact`, a few ranks each."""
        order = self._order(pairs)
        return self._coded(pairs.collected(lambda band: scaled(band.values)), order, exact)

    def levels_by_row(self, values: Floats) -> Iterator[Levels]:
        """Sort all rows at once."""
        for row, order in zip(values, monotone.order_rows(values), strict=True):
            yield self._coded(row, order, exact=False)

    @property
    def _pools_ties(self) -> bool:
        return self.ties == "secondary"

    def _coded(self, values: Floats, order: PairOrder, exact: bool) -> Levels:
        exact = exact or len(values) <= _EXACT_RANKS
        return monotone.code_levels(values, order, self._pools_ties, exact)

    def _order(self, pairs: WeightedPairs) -> PairOrder:
        return pairs.order(self.bytes_per_pair(pairs))

    def _in_order(self, pairs: WeightedPairs, axes: Floats) -> tuple[PairOrder, Floats, Floats]:
        """Return the order, in which distance breaks primary ties, its distances and weights."""
        order = self._order(pairs)
        distances = monotone.taken(pairs.distances(axes), order.positions)
        if not self._pools_ties:
            monotone.sort_runs(distances, *order)
        return order, distances, EQUAL if pairs.weights is None else pairs.weights[order.positions]


#: The choices of `level`.
TRANSFORMATIONS: dict[str, type[Transformation]] = {
    kind.name: kind for kind in (Ratio, Interval, Spline, Ordinal)
}


def nonnegative_fit(gram: Floats, products: Floats, tableau: Floats, out: Floats) -> None:
    """Set `out` to the least-squares coefficients ≥ 0, given Σ w u v and Σ w u d of functions.

    This is principal pivoting, in plain loops that can be compiled. The last column of `tableau`
    has the coefficient of each function in use, and the loss's slope for each other; the first that
    is negative changes sides. A function with 0 on the diagonal of `gram` is never used.
    """
    size = len(products)
    for a in range(size):
        for b in range(size):
            tableau[a, b] = gram[a, b]
        tableau[a, size], out[a] = -products[a], 0.0
    k = pivots = 0
    while k < size and pivots < _MOST_PIVOTS:
        pivot = tableau[k, k]
        if tableau[k, size] >= 0 or (out[k] == 0 and pivot <= _DEPENDENT * gram[k, k]):
            k += 1
            continue
        tableau[k, k], out[k] = -1.0, 1 - out[k]
        for b in range(size + 1):
            tableau[k, b] /= -pivot
        for a in range(size):
            if a != k:
                factor, tableau[a, k] = tableau[a, k], 0.0
                for b in range(size + 1):
                    tableau[a, b] += factor * tableau[k, b]
        k, pivots = 0, pivots + 1
    for a in range(size):
        out[a] = tableau[a, size] if out[a] else 0.0


def _i_spline(start: float, peak: float, end: float, values: Floats) -> Floats:
    """Rise from 0 at `start` to 1 at `end`, with a slope that is a triangle topped at `peak`."""
    found = np.zeros(len(values))
    if peak > start:
        up = (np.clip(values, start, peak) - start) / (peak - start)
        found += (peak - start) / (end - start) * up**2
    if end > peak:
        down = (np.clip(values, peak, end) - peak) / (end - peak)
        found += (end - peak) / (end - start) * down * (2 - down)
    return found


def _best_scale(pairs: WeightedPairs, ratio_moments: Floats) -> float:
    _, fd, dd = ratio_moments[-1].tolist()
    return fd / dd * pairs.summary.largest if dd > 0 else 0.0


def _line(intercept: float, slope: float, span: float) -> Corners:
    knots = np.array([0.0, span])
    return knots, intercept + slope * knots, intercept + slope * knots
