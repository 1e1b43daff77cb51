"""Putting features on one scale, on which more is always better."""

from collections.abc import Callable

import numpy as np

from proxmap.errors import InputError
from proxmap.model.arrays import Floats
from proxmap.ranking.criteria import LESS_IS_BETTER, Criteria

_OTHER_BASES = "Set `base` to range or zscore, which need no true zero."


def by_mean(criteria: Criteria) -> Floats:
    """Return x / mean, and 2 − x / mean for a cost."""
    _require_true_zero(criteria)
    ratios = _ratios(criteria, criteria.moments.mean)
    ratios[:, criteria.is_cost] = 2 - ratios[:, criteria.is_cost]
    return ratios


def by_maximum(criteria: Criteria) -> Floats:
    """Return x / max, and min / x for a cost."""
    _require_true_zero(criteria)
    low = criteria.moments.lowest
    ratios = _ratios(criteria, criteria.moments.highest)
    for column in np.flatnonzero(criteria.is_cost & ~criteria.moments.constant):
        name, values = criteria.columns[column], criteria.values[:, column]
        if low[column] == 0:
            state = "is 0" if criteria.directions[name] == LESS_IS_BETTER else "is on target"
            raise InputError(
                f"Row {criteria.labels[np.nanargmin(values)]!r}, column {name!r} {state}, so the "
                "ratio min/x would be 0 for all other objects. Set `base` to mean, range or zscore."
            )
        ratios[:, column] = low[column] / values
    return ratios


def by_range(criteria: Criteria) -> Floats:
    """Return (x − min) / (max − min), and (max − x) / (max − min) for a cost."""
    low, high, _, _ = criteria.moments
    return _scaled(criteria, np.where(criteria.is_cost, high, low), high - low)


def z_scores(criteria: Criteria) -> Floats:
    """Return (x − mean) / sd, with the sign changed for a cost."""
    return _scaled(criteria, criteria.moments.mean, criteria.moments.sd)


def by_length(criteria: Criteria) -> Floats:
    """Return x / √Σx², with the sign changed for a cost."""
    # In this form nothing overflows, and a column with gaps is not too short.
    lengths = np.hypot(criteria.moments.mean, criteria.moments.sd) * len(criteria.labels) ** 0.5
    return _scaled(criteria, np.zeros(len(lengths)), lengths)


BASES: dict[str, Callable[[Criteria], Floats]] = {
    "mean": by_mean,
    "max": by_maximum,
    "range": by_range,
    "zscore": z_scores,
}


def _scaled(criteria: Criteria, origins: Floats, units: Floats) -> Floats:
    """Shift and divide the columns. One that never varies has no unit, and becomes NaN."""
    scaled = criteria.values - origins
    scaled /= np.where(criteria.moments.constant, np.nan, np.where(criteria.is_cost, -units, units))
    scaled += 0.0  # no "-0"
    return scaled


def _ratios(criteria: Criteria, bases: Floats) -> Floats:
    """Divide the columns. Distances to a target that every object meets are all 0, and become 1."""
    zero = bases == 0
    ratios = criteria.values / np.where(zero, 1, bases)
    ratios[:, zero] += 1
    return ratios


def _require_true_zero(criteria: Criteria) -> None:
    for name, values, low, high in zip(
        criteria.columns, criteria.values.T, *criteria.moments[:2], strict=True
    ):
        if low < 0:
            raise InputError(
                f"Row {criteria.labels[np.nanargmin(values)]!r}, column {name!r} is {low:g}, and "
                f"ratios of negative values mean nothing. {_OTHER_BASES}"
            )
        # With every object on target, the distances are rightly all 0.
        if high == 0 and not criteria.directions[name].startswith("best"):
            raise InputError(
                f"Column {name!r} is 0 throughout, so nothing can be divided by it. {_OTHER_BASES}"
            )
