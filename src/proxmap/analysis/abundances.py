"""Telling a table of abundances from other tables, and the defaults that it gets."""

from collections.abc import Callable

import numpy as np

from proxmap.core.arrays import Floats, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.phrases import percent
from proxmap.core.result import Note
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.errors import InputError, listed
from proxmap.options import Settings

MEASURE, METHOD = "braycurtis", "ordinal"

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


def default_measure(table: Table, settings: Settings) -> tuple[str | None, tuple[Note, ...]]:
    """Return the measure for abundances, if these are some and no option speaks against it."""
    # A ranking's columns are criteria, and only the Minkowski family has an exponent.
    is_named = settings.given("measure", "p") or settings.standardize not in (None, "auto")
    if is_named or settings.wants_ranking or (amounts := _sparse_amounts(table)) is None:
        return None, ()
    if doubt := next((why for why, holds in _DOUBTS.items() if holds(amounts)), None):
        text = (
            f"The table has many zeros, but was not taken for abundances, as {doubt}. If it does "
            f"hold abundances, set `measure` to {MEASURE}."
        )
        return None, (Note("species-counts", text),)
    zeros = _count_zeros(table)
    if empty := table.labels.take(np.flatnonzero(zeros == len(table.columns))):
        raise InputError(
            "The table looks like abundances, which call for Bray-Curtis dissimilarities, but "
            f"these are undefined for rows of zeros: {listed(empty)}. Leave those out (in a file, "
            "with `exclude`), or set `measure` to euclidean."
        )
    text = (
        f"The table looks like abundances ({percent(zeros.mean() / len(table.columns))} zeros, "
        "nothing negative, one unit). So it gets Bray-Curtis dissimilarities, which do not count "
        "shared absences as likeness, and by default an ordinal map (NMDS), since only their order "
        "is reliable. For other data, set `measure` to euclidean."
    )
    return MEASURE, (Note("abundances", text),)


def with_defaults(settings: Settings, d: Dissimilarities) -> Settings:
    """Return the settings with the measure and the method that the data chose, if they did."""
    if settings.measure is not None or d.measure != MEASURE or not hasattr(d, "recipe"):
        return settings
    return Settings(**{"measure": MEASURE, "method": METHOD, **settings.given()})


def _count_zeros(table: Table) -> np.ndarray:
    """Count each row's zeros."""
    return np.asarray(len(table.columns) - (table.values != 0).sum(axis=1))


def _sparse_amounts(table: Table) -> Floats | None:
    """Return the columns that hold amounts, with NaN for zeros, if the table is sparse."""
    if len(table.columns) < _LEAST_SPECIES:
        return None
    values = table.values[simple_sample(table.labels, _JUDGED_ROWS, 0).positions]
    values = dense(values[:, simple_sample(table.columns, _JUDGED_COLUMNS, 0).positions])
    # Columns of 0 and 1 may be rare species or answers of yes and no, so they are no evidence.
    values = values[:, ((values > 0) & (values != 1)).any(axis=0)]
    if values.shape[1] < _LEAST_SPECIES or (values == 0).mean() < _LEAST_ZEROS:
        return None
    return None if (table.values < 0).sum() else np.where(values > 0, values, np.nan)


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
    small, large = np.quantile(lowest[np.isnan(amounts).any(axis=0)], [_SOME, 1 - _SOME])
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
