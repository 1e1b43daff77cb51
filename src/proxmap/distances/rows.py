"""What a measure does to each row once, so that the loop over pairs need not.

Each step takes rows and the features' weights, and may overwrite the rows. All but `centred` and
`on_sphere` keep zeros, and give the same bits whether or not a row's zeros are present.
"""

import numpy as np

from proxmap.features.columns import ROUNDING
from proxmap.model.arrays import Floats


def weighted(rows: Floats, weights: Floats) -> Floats:
    """Multiply each feature by its weight."""
    return np.multiply(rows, weights, out=rows)


def presences(rows: Floats, weights: Floats) -> Floats:
    """Put the feature's weight where a count is not zero."""
    return weighted(np.sign(rows), weights)


def unit_length(rows: Floats, weights: Floats) -> Floats:
    """Scale each row to a weighted length of 1."""
    rows = _by_peak(weighted(_by_peak(rows), np.sqrt(weights)))
    return rows / np.sqrt(row_sums(rows * rows))


def root_shares(rows: Floats, weights: Floats) -> Floats:
    """Take the square root of each cell's share of its row."""
    rows = _by_peak(weighted(rows, weights))
    return np.sqrt(rows / row_sums(rows))


def centred(rows: Floats, weights: Floats) -> Floats:
    """Subtract each row's weighted mean, and scale the rest to length 1."""
    rows = _by_peak(rows - np.fmin.reduce(rows, axis=1, keepdims=True))
    rows -= row_sums(rows * weights) / row_sums(~np.isnan(rows) * weights)
    return unit_length(rows, weights)


def on_sphere(rows: Floats, weights: Floats) -> Floats:
    """Turn latitude and longitude, in degrees, into a point of the unit sphere."""
    latitude, longitude = np.radians(rows[:, 0]), np.radians(rows[:, 1] % 360)
    girth = np.where(np.abs(rows[:, 0]) == 90, 0, np.cos(latitude))
    return np.column_stack([girth * np.cos(longitude), girth * np.sin(longitude), np.sin(latitude)])


def are_zero(rows: Floats) -> np.ndarray:
    """Mark the rows that have nothing but zeros."""
    return _peaks(rows)[:, 0] == 0


def are_constant(rows: Floats) -> np.ndarray:
    """Mark the rows whose cells differ by rounding at most."""
    spread = np.fmax.reduce(rows, axis=1) - np.fmin.reduce(rows, axis=1)
    return spread <= ROUNDING * _peaks(rows)[:, 0]


def row_sums(rows: Floats) -> Floats:
    """Add each row's filled cells, as a column, from first to last as the kernels do."""
    return np.nancumsum(rows, axis=1)[:, -1:]


def _peaks(rows: Floats) -> Floats:
    return np.fmax.reduce(np.abs(rows), axis=1, keepdims=True, initial=0)


def _by_peak(rows: Floats) -> Floats:
    """Bring each row's largest cell to 1, so that no square overflows or vanishes."""
    return rows / _peaks(rows)
