"""Telling rows and columns of totals from objects and features."""

from collections.abc import Sequence

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.reading import vocabulary

# Published totals differ from the sum of their rounded parts by less than this share.
_ROUNDING = 0.002
_LONGEST_SEARCH = 50_000


def named_rows(labels: Sequence[str]) -> list[int]:
    """Return the rows whose label speaks of a total or a mean. A huge table has them at its ends."""
    count = len(labels)
    rows = range(count) if count <= _LONGEST_SEARCH else [*range(5), *range(count - 5, count)]
    return [
        row
        for row in rows
        if vocabulary.TOTAL.fullmatch(labels[row]) or vocabulary.MEAN.fullmatch(labels[row])
    ]


def total_rows(values: Floats, labels: Sequence[str] | None) -> list[int]:
    """Return the rows that sum up others. A name alone is no proof: Total is also a company."""
    named = named_rows(labels) if labels else []
    if len(values) - len(named) < 2 or not values.shape[1]:
        return []
    with np.errstate(all="ignore"):
        found = [row for row in named[:200] if _sums_up(values, row, named)]
        if found:
            return found
        leading = values[:, np.argmax(np.abs(np.nan_to_num(values[0])) > 0)]
        largest = int(np.argmax(np.nan_to_num(np.abs(leading))))
        is_half = np.isclose(2 * leading[largest], np.nansum(leading), rtol=_ROUNDING, atol=0)
        return [largest] if is_half and _is_unnamed_total(values, largest) else []


def _sums_up(values: Floats, row: int, named: list[int]) -> bool:
    """Whether a row is the sum or mean of all others, or of its section, where they add up."""
    before = max((other for other in named if other < row), default=-1)
    after = min((other for other in named if other > row), default=len(values))
    parts = [values[before + 1 : row], values[row + 1 : after], np.delete(values, named, axis=0)]
    telling = np.nan_to_num(values[row]) != 0
    for part in parts:
        if len(part) < min(2, len(values) - len(named)) and len(named) == 1:
            continue
        sums = np.nansum(part, axis=0)
        means = sums / np.count_nonzero(~np.isnan(part), axis=0)
        is_sum = np.isclose(values[row], sums, rtol=5 * _ROUNDING, atol=0) & telling
        is_mean = np.isclose(values[row], means, rtol=5 * _ROUNDING, atol=0.05) & telling
        if is_sum.any() or (telling.any() and is_mean[telling].all()):
            return True
    return False


def _is_unnamed_total(values: Floats, row: int) -> bool:
    """Whether a row is the sum of the others in every column, too often to be chance."""
    total = values[row]
    given = ~np.isnan(total)
    others = np.nansum(values, axis=0) - total
    # The far corner of a rectangle is the sum of the other three, but adds one term at a time.
    terms = np.count_nonzero(np.nan_to_num(values), axis=0) - 2
    additions = int(np.maximum(terms, 0)[given].sum())
    several = np.count_nonzero(given) > 1
    if not several and 0 < row < len(values) - 1 and abs(total[given][0]) < 1000:
        return False
    if np.allclose(total[given], others[given], rtol=1e-9, atol=0):
        large = np.nanmax(np.abs(total)) >= 100
        return additions >= (4 - 2 * large if several else 8 - 5 * large)
    slack = _ROUNDING if several else _ROUNDING / 20
    return additions >= 8 and np.allclose(total[given], others[given], rtol=slack, atol=0)


def total_columns(values: Floats, names: Sequence[str]) -> list[int]:
    """Return the columns that are called a total and are the sum of all the others."""
    named = [column for column, name in enumerate(names) if vocabulary.TOTAL.fullmatch(name)]
    if not named or len(names) - len(named) < 2:
        return []
    with np.errstate(all="ignore"):
        sums = np.nansum(np.delete(values, named, axis=1), axis=1)
        close = np.isclose(values[:, named], sums[:, None], rtol=5 * _ROUNDING, atol=0)
    fits = (close | np.isnan(values[:, named])).all(axis=0)
    return [column for column, is_total in zip(named, fits, strict=True) if is_total]
