"""A scaling problem as the kernels see it: shuffled, normalised and laid out in cycles."""

from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.classes import classify
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import Band, Pairs

# Above ratio level an offset means nothing, and a large one would use up float32's digits.
_WIDEST_OFFSET = 20
_NO_CODES = np.zeros((0, 0), np.int32)


class Problem(NamedTuple):
    """The loss is Σ w (d − δ)² / Σ w δ² at ratio level, and stress-1 squared above it."""

    #: The dissimilarities, at most 1; for a missing pair, their mean.
    cells: Cells
    #: Their mean over the observed pairs is 1.
    weights: Cells
    #: See `classes`. Empty below ordinal level.
    codes: Cells
    #: A first guess at the levels, each twice, as in `Refit.bounds`.
    first_bounds: Cells
    #: Each object's sum of weights.
    degrees: Floats
    has_ties: bool
    has_intercept: bool
    #: The share of the loss that is metric: 1 below ordinal level.
    metric_share: float
    #: The smallest δ at interval level, where a + b (δ − floor) has no negative term; else 0.
    floor: float
    #: Σ w, Σ w (δ − floor), Σ w (δ − floor)² and Σ w δ².
    moments: tuple[float, float, float, float]

    @property
    def mean_square(self) -> float:
        """The weighted mean of δ², which is twice the variance of points that fit them."""
        return self.moments[3] / self.moments[0]


def lay_out(
    pairs: Pairs,
    places: Integers,
    level: str,
    ties: str,
    order: PairOrder | None,
    exact_ranks: bool,
    dtype: Any = np.float32,
) -> Problem:
    """Lay pairs out with object i at `places[i]`. `order` is needed at ordinal level."""
    n, survey = pairs.objects, pairs.survey
    span = survey.largest - survey.smallest
    offset = max(0, survey.smallest - _WIDEST_OFFSET * span) if level != "ratio" and span else 0
    unit = survey.largest - offset
    codes, first_bounds, has_ties = _NO_CODES, np.zeros(0, np.float32), False
    if order is not None:
        values = pairs.collected(lambda band: (band.values - offset) / unit)
        condensed, first_bounds, has_ties = classify(values, order, ties, exact_ranks)
        del values
        codes = layout.blank(n, np.int32)
        pairs.over_bands(
            lambda band: layout.deal(condensed[band.where], band.first, band.last, places, codes)
        )
    cells = layout.blank(n, dtype)
    weights = layout.blank(n, dtype) if pairs.is_weighted else layout.equal_weights(n, dtype)
    mean = (survey.totals / 2 / survey.observed).sum()

    def deal(band: Band) -> None:
        values = band.values
        if pairs.is_weighted:
            values = np.where(band.weights > 0, values, mean)
            layout.deal(band.weights, band.first, band.last, places, weights)
        values = (values - offset if offset else values) / unit
        layout.deal(values, band.first, band.last, places, cells)

    pairs.over_bands(deal)
    degrees = np.full(n, n - 1.0)
    if pairs.is_weighted:
        weights *= survey.observed / weights.sum(dtype=np.float64)
        # An object that no pair holds, as in a resample, feels no force and stays where it is.
        degrees = np.maximum(layout.object_sums(weights, n), 1e-30)
    floor = float(dtype((survey.smallest - offset) / unit)) if level == "interval" else 0.0
    return Problem(
        cells,
        weights,
        codes,
        first_bounds.astype(dtype),
        degrees,
        has_ties,
        has_intercept=level == "interval",
        metric_share=float(order is None),
        floor=floor,
        moments=layout.moments(cells, weights, floor),
    )
