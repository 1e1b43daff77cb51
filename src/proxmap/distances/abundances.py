"""Telling a table of abundances from other tables."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, dense
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.distances.columns import have_one_length
from proxmap.distances.transforms import LARGEST_TOTAL

# Fewer columns show no pattern, and scores from 0 to 4 have a fifth of zeros by chance.
_LEAST_SPECIES, _LEAST_ZEROS = 8, 0.2
# A larger table is judged by a sample of its rows and, if it is very wide, of its columns.
_JUDGED_ROWS, _JUDGED_COLUMNS = 2000, 2000
# Few species are the most abundant somewhere, but most items of a scale reach its top.
_AT_THE_TOP = 0.4
# In one unit, a column comes within the first factor of the next, and traces within the second.
_GAP, _TRACES = 3, 30
# So many values show a column's kind of number, and this share of columns is no exception.
_TELLING_VALUES, _SOME = 8, 0.1
# Deep counts have few zeros. But indicators are seldom so many, nor ratings so unlike in size.
_MANY_SPECIES, _COMMONER = 30, 4
# A drawn count's variance is its mean: ratings have less, and the totals of unequal draws far more.
_AS_DRAWN, _UNEQUAL = (0.5, 3), 5
# Domin's scale of cover, the finest in use, has no more classes.
_CLASSES = 11


class Abundances(NamedTuple):
    """What is seen of a table with many zeros or counts."""

    #: Why it holds no abundances after all; empty if it does.
    doubt: str
    #: Whether its cells are classes or percentages judged by eye, and so count nothing.
    is_cover: bool = False


def recognise(table: Table) -> Abundances | None:
    """Judge whether a table holds abundances; None if nothing suggests it."""
    # Rows of one length are vectors.
    if (cells := _amounts(table)) is None or have_one_length(table.values):
        return None
    amounts = np.where(cells > 0, cells, np.nan)
    if _are_one_draw(cells) and not _share_a_top(amounts):
        return Abundances("")
    if not ((cells == 0).mean() >= _LEAST_ZEROS or _are_many_counts(cells)):
        return None
    doubt = next((text for text, holds in _DOUBTS.items() if holds(amounts)), "")
    return Abundances(doubt, _is_cover(amounts))


def _amounts(table: Table) -> Floats | None:
    """Return the columns that hold amounts, if there are enough and nothing is negative."""
    if len(table.columns) < _LEAST_SPECIES or table.extremes.lowest < 0:
        return None
    values = table.values[simple_sample(table.labels, _JUDGED_ROWS, 0).positions]
    values = dense(values[:, simple_sample(table.columns, _JUDGED_COLUMNS, 0).positions])
    # Columns of 0 and 1 may be rare species or answers of yes and no, so they are no evidence.
    values = values[:, ((values > 0) & (values != 1)).any(axis=0)]
    return None if values.shape[1] < _LEAST_SPECIES else values


def _are_one_draw(cells: Floats) -> bool:
    """Whether the rows are counts that vary much as draws of unequal size from one community do."""
    counts = np.nan_to_num(cells)
    counts = counts[counts.any(axis=1)]
    totals = counts.sum(axis=1)
    if (counts % 1 > 0).any() or totals.max() >= LARGEST_TOTAL:
        return False
    expected = np.outer(totals, counts.sum(axis=0) / totals.sum())
    scatter = np.median(((counts - expected) ** 2 / expected).mean(axis=0))
    # One stray column, such as an age, would make the totals vary too.
    rest = totals - counts[:, counts.var(axis=0).argmax()]
    least, most = _AS_DRAWN
    return bool(least < scatter < most and rest.var() > _UNEQUAL * scatter * rest.mean())


def _are_many_counts(cells: Floats) -> bool:
    """Whether there are many columns of whole numbers, of which some are common and some scarce."""
    if cells.shape[1] < _MANY_SPECIES or (cells % 1 > 0).any():
        return False
    scarce, common = np.quantile(np.nanmean(cells, axis=0), [_SOME, 1 - _SOME])
    return bool(common > _COMMONER * scarce)


def _is_cover(amounts: Floats) -> bool:
    given = amounts[amounts > 0]
    large = given[given >= 10]
    is_rounded = 2 * np.count_nonzero(large % 5 == 0) > len(large)
    return bool(given.max() <= 100 and (is_rounded or len(np.unique(given)) <= _CLASSES))


def _share_a_top(amounts: Floats) -> bool:
    # Not the very highest, which a stray column such as an age would set.
    tops, columns = np.unique(np.nanmax(amounts, axis=0), return_counts=True)
    reaches = columns[tops >= np.quantile(np.repeat(tops, columns), 0.75, method="lower")]
    return bool(reaches.max() >= _AT_THE_TOP * amounts.shape[1])


def _differ_in_size(amounts: Floats) -> bool:
    lowest, highest = np.nanmin(amounts, axis=0), np.nanmax(amounts, axis=0)
    order = np.argsort(lowest)
    if (lowest[order][1:] / _GAP > np.maximum.accumulate(highest[order])[:-1]).any():
        return True
    # What is absent from some places is scarce in others, down to the least that can be recorded.
    if not (patchy := np.isnan(amounts).any(axis=0)).any():
        return False
    small, large = np.quantile(lowest[patchy], [_SOME, 1 - _SOME])
    return bool(large / _TRACES > small)


def _mix_counts_and_measurements(amounts: Floats) -> bool:
    present = (amounts > 0).sum(axis=0)
    fractions = ((amounts % 1 > 0).sum(axis=0) / present)[present >= _TELLING_VALUES]
    rarer_kind = min((fractions == 0).sum(), (fractions > 0.75).sum())
    return bool(rarer_kind > _SOME * len(fractions))


_DOUBTS: dict[str, Callable[[Floats], bool]] = {
    "its columns share a highest value, like ratings": _share_a_top,
    "its columns differ in size, like different units": _differ_in_size,
    "it mixes whole numbers with measurements": _mix_counts_and_measurements,
}
