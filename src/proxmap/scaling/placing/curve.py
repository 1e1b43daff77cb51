"""A map's transformation of δ into disparities, as a function that new δ can be put through."""

from dataclasses import dataclass, replace

import numpy as np

from proxmap.core.arrays import TIE, Floats
from proxmap.scaling.fit import PairFit
from proxmap.scaling.placing.kernels import Targets

# A small map's curve is jagged, and keeps every pair. A large one's is smooth.
_ALL_KNOTS, _KNOTS = 8192, 512
_STEPS = 8192


@dataclass(frozen=True)
class Curve:
    """A rising polyline from δ = 0, whose last segment runs on without end.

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

    @classmethod
    def of(cls, pairs: PairFit, level: str, power: float | None, unit: float) -> "Curve":
        """Trace the disparities of a fit whose distances are of the order of `unit`."""
        curve = cls._traced(pairs, level, unit)
        if not power or not len(apart := pairs.dissimilarities[pairs.dissimilarities > 0]):
            return curve
        return replace(curve, power=power, closest=float(apart.min()))

    @classmethod
    def _traced(cls, pairs: PairFit, level: str, unit: float) -> "Curve":
        used = pairs.weights > 0
        deltas, disparities = pairs.dissimilarities[used], pairs.disparities[used]
        distances, weights = pairs.distances[used] / unit, pairs.weights[used]
        if not deltas.any() or not disparities.any():
            return cls._line(0.0, 1.0, unit, 0.0)
        shortfall = (weights * distances * (distances - disparities / unit)).sum()
        slack = max(0.0, float(shortfall / (weights * distances**2).sum()))
        if level == "ordinal":
            return cls._steps(np.sort(deltas), np.sort(disparities), slack)
        first, last = deltas.argmin(), deltas.argmax()
        if level == "ratio" or deltas[first] >= deltas[last] * (1 - TIE):
            return cls._line(0.0, disparities[last] / deltas[last], unit, slack)
        slope = (disparities[last] - disparities[first]) / (deltas[last] - deltas[first])
        return cls._line(disparities[first] - slope * deltas[first], slope, deltas[last], slack)

    @classmethod
    def _line(cls, intercept: float, slope: float, span: float, slack: float) -> "Curve":
        knots = np.array([0.0, span])
        return cls(knots, intercept + slope * knots, intercept + slope * knots, slack)

    @classmethod
    def _steps(cls, deltas: Floats, disparities: Floats, slack: float) -> "Curve":
        """Follow sorted pairs at quantiles, closely in the tails, and in proportion outside."""
        last = len(deltas) - 1
        tail = np.geomspace(1, last + 1, 64) - 1
        ranks = np.concatenate(
            [np.linspace(0, last, last + 1 if last < _ALL_KNOTS else _KNOTS), tail, last - tail]
        )
        knots = np.unique(deltas[ranks.round().astype(np.int64)])
        knots = knots[np.diff(knots, prepend=-np.inf) > 4 * TIE * knots]
        lows = disparities[np.searchsorted(deltas, knots * (1 - TIE))]
        highs = disparities[np.searchsorted(deltas, knots * (1 + TIE), side="right") - 1]
        origin = [0.0] * bool(knots[0] > 0)
        return cls(
            np.concatenate([origin, knots, 2 * knots[-1:]]),
            np.concatenate([origin, lows, 2 * highs[-1:]]),
            np.concatenate([origin, highs, 2 * highs[-1:]]),
            slack,
        )

    def targets(self, unit: float) -> Targets:
        """Return the curve in a unit, indexed for the kernel."""
        knots, lows, highs = self.knots / unit, self.lows / unit, self.highs / unit
        slopes = (lows[1:] - highs[:-1]) / np.diff(knots)
        # Equal steps cover the bulk of the knots; the last step holds the long tail.
        per_unit = _STEPS / knots[max(1, len(knots) * 9 // 10, len(knots) - 64)]
        edges = np.arange(_STEPS + 1) / per_unit
        before = (np.searchsorted(knots, edges, side="right") - 1).astype(np.uint16)
        knots, slopes = np.append(knots, 1e300), np.append(slopes, slopes[-1])
        weighting = self.power, self.closest / unit
        return Targets(knots, lows, highs, slopes, before, per_unit, self.slack, *weighting)
