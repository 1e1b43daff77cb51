"""The defaults that a table of abundances gets."""

from typing import Any

import numpy as np

from proxmap.core.arrays import TIE
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.phrases import percent
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.abundances import recognise
from proxmap.distances.columns import stored_cells
from proxmap.distances.missing import has_gaps
from proxmap.distances.transforms import LARGEST_TOTAL, Clr, chosen_transforms, row_totals
from proxmap.errors import InputError, listed
from proxmap.options import Settings

MEASURE, METHOD = "braycurtis", "ordinal"


def default_measure(
    table: Table, settings: Settings, *, is_whole: bool = True
) -> tuple[dict[str, Any], tuple[Note, ...]]:
    """Return the options for abundances, if these are some and no option speaks against it.

    A table that `is_whole` is no mere part of a stream.
    """
    # A ranking's columns are criteria, and only the Minkowski family has an exponent.
    is_named = settings.given("measure", "p") or settings.standardize not in (None, "auto")
    # Log-ratios are compared by Euclidean distance.
    if is_named or settings.wants_ranking or Clr in chosen_transforms(settings.transform):
        return {}, ()
    if (found := recognise(table)) is None:
        return {}, ()
    if doubt := found.doubt:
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
    options, notes = _at_one_total(table, settings, is_whole and not found.is_cover, is_whole)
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
