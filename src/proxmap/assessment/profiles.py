"""What the features of a table say about groups of its objects."""

from typing import Any, NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers, power_of_two

# A feature that varies by less than this share of its size differs by rounding alone.
_CONSTANT = 1e-14


class Profiles(NamedTuple):
    """Each group's feature means, the means of all, and the between-group shares of variance."""

    means: Floats
    overall_means: Floats
    variance_shares: Floats


def profiles(values: Any, membership: Integers, groups: int) -> Profiles:
    """Describe groups by the columns of a dense or sparse table, passing over missing cells."""
    means = np.full((groups, values.shape[1]), np.nan)
    overall, shares = np.full((2, values.shape[1]), np.nan)
    dense = isinstance(values, np.ndarray)
    by_column = values if dense else values.tocsc()
    sizes = np.bincount(membership, minlength=groups)
    for feature in range(values.shape[1]):
        if dense:
            cells, owners = np.ascontiguousarray(values[:, feature]), membership
        else:
            stored = slice(*by_column.indptr[feature : feature + 2])
            cells, owners = by_column.data[stored], membership[by_column.indices[stored]]
        counts = sizes
        if (missing := np.isnan(cells)).any():
            counts = sizes - np.bincount(owners[missing], minlength=groups)
            cells, owners = cells[~missing], owners[~missing]
        if counts.any():
            means[:, feature], overall[feature], shares[feature] = _profile(cells, owners, counts)
    return Profiles(means, overall, shares)


def _profile(cells: Floats, owners: Integers, counts: Integers) -> tuple[Floats, float, float]:
    """Summarise one feature. Objects that are in `counts` but have no cell hold a zero."""
    # In this unit no square overflows.
    unit = power_of_two(np.abs(cells).max(initial=0))
    cells = cells / unit
    mean = cells.sum() / counts.sum()
    sums = np.bincount(owners, cells, len(counts))
    cells -= mean
    zeros = counts - np.bincount(owners, minlength=len(counts))
    with np.errstate(invalid="ignore"):
        means = sums / counts
        offsets = (np.bincount(owners, cells, len(counts)) - zeros * mean) / counts
    total = np.square(cells).sum() + zeros.sum() * mean**2
    varies = total > counts.sum() * _CONSTANT**2
    share = min(1.0, np.nansum(counts * offsets**2) / total) if varies else 0.0
    return means * unit, mean * unit, share
