"""A large map's curve is traced on a sample, and then calibrated on all pairs.

Where stress is high, an object's loss is almost flat across the map, and an error of a thousandth
in the curve's scale moves it far in or out. So the slack is set to Σ w d (d − d̂) / Σ w d², for the
very d̂ that placing uses: the fitted map then gains nothing by growing or shrinking.
"""

from dataclasses import replace

import numpy as np

from proxmap.core.arrays import TIE, Floats
from proxmap.scaling.pairs import Band, WeightedPairs, unit_axes
from proxmap.scaling.transformations import Curve

#: The million pairs of so many objects trace a curve's shape well.
TRACED_OBJECTS = 1500


def calibrated(curve: Curve, pairs: WeightedPairs, coordinates: Floats) -> Curve:
    """Return the curve with the slack of all pairs."""
    axes, unit = unit_axes(coordinates)

    def add(band: Band) -> Floats:
        deltas, distances, weights = band.observed_on(axes, True)
        weighted = weights * distances if len(weights) else distances
        fitted = _disparities(curve, deltas, distances * unit) / unit
        return np.array([(weighted * fitted).sum(), (weighted * distances).sum()])

    reached, size = pairs.summed(add, np.zeros(2))
    return _with_slack(curve, reached / size) if size else curve


def calibrated_line(curve: Curve, coordinates: Floats) -> Curve:
    """Calibrate a straight curve a + bδ without δ, since a map is scaled so that Σ d δ = Σ d².

    Unless a is 0, all pairs must have been observed, with equal weights.
    """
    intercept, slope = curve.lows[0], (curve.lows[1] - curve.lows[0]) / curve.knots[1]
    if not intercept:
        return _with_slack(curve, slope)
    axes, unit = unit_axes(coordinates)
    points = axes.T
    total = sum(np.linalg.norm(points[:row] - x, axis=1).sum() for row, x in enumerate(points))
    size = len(points) ** 2 * points.var(axis=0).sum()
    return _with_slack(curve, slope + intercept / unit * total / size)


def _with_slack(curve: Curve, share_reached: float) -> Curve:
    return replace(curve, slack=float(np.clip(1 - share_reached, 0, 1 - TIE)))


def _disparities(curve: Curve, deltas: Floats, distances: Floats) -> Floats:
    """Return the disparities nearest to the distances that the curve allows."""
    knots, lows, highs = curve.knots, curve.lows, curve.highs
    slopes = (lows[1:] - highs[:-1]) / np.diff(knots)
    if len(knots) == 2:
        return np.maximum(lows[0] + slopes[0] * deltas, 0)
    k = np.searchsorted(knots[:-1], deltas * (1 + TIE), side="right") - 1
    past = deltas - knots[k]
    high = highs[k] + slopes[k] * past
    return np.clip(distances, np.where(past <= TIE * deltas, lows[k], high), high)
