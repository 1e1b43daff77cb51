"""Telling a table of abundances from other tables, and the defaults that it gets."""

from collections.abc import Callable
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.phrases import percent
from proxmap.core.result import Note
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.distances.columns import have_one_length, stored_cells
from proxmap.distances.missing import has_gaps
from proxmap.distances.transforms import LARGEST_TOTAL, Clr, chosen_transforms, row_totals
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
# Deep counts have few zeros. But indicators are seldom so many, nor ratings so unlike in size.
_MANY_SPECIES, _COMMONER = 30, 4
# A drawn count's variance is its mean: ratings have less, and the totals of unequal draws far more.
_AS_DRAWN, _UNEQUAL = (0.5, 3), 5
# Domin's scale of cover, the finest in use, has no more classes.
_CLASSES = 11


def default_measure(
    table: Table, settings: Settings, *, is_whole: bool = True
) -> tuple[dict[str, Any], tuple[Note, ...]]:
    """Return the options for abundances, if these are some and no option speaks against it.

    A table that `is_whole` is no mere part of a stream.
    """
    # A ranking's columns are criteria, and only the Minkowski family has an exponent.
    is_named = settings.given("measure", "p") or settings.standardize not in (None, "auto")
    if is_named or settings.wants_ranking or (cells := _amounts(table)) is None:
        return {}, ()
    # Log-ratios are compared by Euclidean distance, and rows of one length are vectors.
    if Clr in chosen_transforms(settings.transform) or have_one_length(table.values):
        return {}, ()
    amounts = np.where(cells > 0, cells, np.nan)
    is_drawn = _are_one_draw(cells) and not _share_a_top(amounts)
    if not (is_drawn or (cells == 0).mean() >= _LEAST_ZEROS or _are_many_counts(cells)):
        return {}, ()
    if not is_drawn and (doubt := next((x for x, holds in _DOUBTS.items() if holds(amounts)), "")):
        text = (
            f"The table has many zeros or counts, but was not taken for abundances, as {doubt}. If "
            f"it does hold abundances, set `measure` to {MEASURE}."
        )
        return {}, (Note("species-counts", text),)
    zeros = _count_zeros(table)
    # A `depth` leaves out the empty rows with the other shallow ones.
    empty = table.labels.take(np.flatnonzero(zeros == len(table.columns)))
    if empty and settings.depth in (None, "auto"):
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
    may_draw = is_whole and (is_drawn or not _is_cover(amounts))
    options, notes = _at_one_total(table, settings, may_draw, is_whole)
    return {"measure": MEASURE, **options}, (Note("abundances", text), *notes)


def _at_one_total(
    table: Table, settings: Settings, may_draw: bool, is_whole: bool
) -> tuple[dict[str, Any], tuple[Note, ...]]:
    """Return the options that keep unequal totals from passing for a difference between rows.

    Shares alone would leave small counts noisier, and so more dispersed, than large ones.
    """
    if settings.transform is not None:
        return {}, ()
    if settings.depth is not None:
        return {"transform": "rarefy"}, ()
    totals, cells = row_totals(table.values), stored_cells(table.values)
    # Equal totals are equal no longer once some columns are left out.
    is_changed = not is_whole or settings.given("weights", "min_prevalence", "missing")
    if np.ptp(totals) <= TIE * totals.max() and not is_changed:
        return {}, ()
    has_fractions = (cells % 1 > 0).any() or (
        settings.missing in ("mean", "pairwise") and has_gaps(table.values)
    )
    is_rarefied = may_draw and not has_fractions and totals.max() < LARGEST_TOTAL
    done = "the counts were rarefied" if is_rarefied else "each row was divided by its total"
    text = (
        f"Totals (here {totals.min():,.6g} to {totals.max():,.6g}) may show only how much was "
        f"sampled, so {done}. If they are part of the question, set `transform` to none."
    )
    options = {"transform": "rarefy", "depth": "auto"} if is_rarefied else {"transform": "shares"}
    return options, (Note("unequal-totals", text),)


def with_defaults(settings: Settings, d: Dissimilarities) -> Settings:
    """Return the settings with the measure and the method that the data chose, if they did."""
    if settings.measure is not None or d.measure != MEASURE or not hasattr(d, "recipe"):
        return settings
    return Settings(**{"measure": MEASURE, "method": METHOD, **settings.given()})


def _count_zeros(table: Table) -> np.ndarray:
    """Count each row's zeros."""
    return np.asarray(len(table.columns) - (table.values != 0).sum(axis=1))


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
    """Whether the amounts are classes, or percentages judged by eye, and so count nothing."""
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
