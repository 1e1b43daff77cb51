"""The items of a questionnaire, which are alike where their answers correlate."""

from typing import Any

import numpy as np

from proxmap.core.answers import refuse_codes
from proxmap.core.arrays import Floats, Integers, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import upper_triangle
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.table import Table, as_table
from proxmap.errors import InputError, counted, listed

#: So many respondents give a correlation to about 0.01, and take a resample only milliseconds.
MOST_RESAMPLED = 5000
# Any two respondents correlate perfectly.
_LEAST_RESPONDENTS = 3
# A variance below this share of the mean square is rounding error.
_CONSTANT = 1e-12
# The sums of products take so many arrays of items by items.
_SQUARES = 10


class ItemDissimilarities(Dissimilarities):
    """The `Dissimilarities` that `from_answers` gives. They keep the answers, to resample them.

    Attributes
    ----------
    answers : Table
        Respondents by items.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.from_answers([[1, 2, 5], [2, 1, 4], [5, 4, 1], [4, 5, 3]]).answers
    Table of 4 objects by 3 features
    """

    answers: Table
    measure = "correlation"
    measure_title = "correlations"

    def scores(self, items: Integers) -> Floats:
        """Return some items' answers, within ±1 of 0, with the respondents in canonical order."""
        return _scores(self.answers)[:, items]

    def take(self, positions: Integers) -> "ItemDissimilarities":
        """Return the dissimilarities among some items, with their answers."""
        part, values = super().take(positions), self.answers.values[:, positions]
        answers = self.answers.replace(values=values, columns=part.labels)
        return ItemDissimilarities(part)._with(answers=answers, notes=self.notes)

    def summary(self) -> str:
        """Give the numbers of items and respondents."""
        gaps = f", {counted(self.missing_pairs, 'pair')} missing" if self.missing_pairs else ""
        return (
            f"Dissimilarities of {counted(len(self), 'item')}, from the correlations among "
            f"{counted(len(self.answers), 'respondent')}{gaps}"
        )


def from_answers(answers: Any) -> ItemDissimilarities:
    """Turn a questionnaire into dissimilarities between its items.

    δ = √(2 (1 − r)), where r is Pearson's correlation among the respondents who answered both
    items. With gaps, a pair is weighted by the number of those; it is missing where they are
    fewer than three, or gave one answer throughout. Costs O(respondents × items²).

    Parameters
    ----------
    answers : Table, array or data frame of shape (respondents, items)
        NaN is no answer, and a code such as 99 is refused. Items that do not vary are left out.

    Returns
    -------
    ItemDissimilarities
        `bootstrap_regions` resamples their respondents, and `chance_test` shuffles the answers.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.from_answers([[1, 2, 5], [2, 3, 4], [5, 6, 1], [4, None, 2]]).condensed().round(6)
    array([0., 2., 2.])
    """
    table = as_table(answers)
    values, notes = dense(table.values), []
    refuse_codes(table, values)
    varies = np.fmax.reduce(values) > np.fmin.reduce(values)
    varies &= np.count_nonzero(~np.isnan(values), axis=0) >= _LEAST_RESPONDENTS
    if varies.sum() < 2:
        raise InputError(
            f"A questionnaire needs two items or more, each with {_LEAST_RESPONDENTS} answers that "
            "are numbers and not all alike. It has a row for each respondent; see `transpose`."
        )
    if idle := table.columns.take(np.flatnonzero(~varies)):
        text = f"Left out {listed(idle)}, whose answers are too few or all alike."
        table, notes = table.without(idle), [Note("idle-items", text)]
    what = f"Correlating {len(table.columns):,} items"
    remedy = "The items are the columns; see `transpose`."
    require_memory(8 * _SQUARES * len(table.columns) ** 2, what, remedy)
    pairs, counts = item_pairs(_scores(table))
    text = (
        f"The {len(table.columns):,} items are the objects: their correlations r among "
        f"{counted(len(table), 'respondent')} became √(2 (1 − r))."
    )
    if is_uneven := bool(np.ptp(counts)):
        text += (
            " Each pair rests on, and is weighted by, those who answered both "
            f"({counts.min():,.0f} to {counts.max():,.0f})."
        )
    found = ItemDissimilarities(pairs, table.columns, weights=counts if is_uneven else None)
    return found._with(answers=table, notes=(*table.notes, *notes, Note("items", text)))


def item_pairs(scores: Floats) -> tuple[Floats, Floats]:
    """Return each pair's δ, and the number of respondents on whom it rests: 0 where it is NaN."""
    answered = (~np.isnan(scores)).astype(np.float64)
    filled = np.where(answered, scores, 0.0)
    counts, sums, squares = answered.T @ answered, filled.T @ answered, (filled**2).T @ answered
    spreads = counts * squares - sums**2
    spreads[(counts < _LEAST_RESPONDENTS) | (spreads <= _CONSTANT * counts * squares)] = np.nan
    r = upper_triangle(
        (counts * (filled.T @ filled) - sums * sums.T) / np.sqrt(spreads * spreads.T)
    )
    return np.sqrt(2 * (1 - np.clip(r, -1, 1))), upper_triangle(counts) * ~np.isnan(r)


def _scores(table: Table) -> Floats:
    """Centre and scale the items, so that sums of products neither cancel nor overflow."""
    values = dense(table.values)[table.labels.order]
    centred = values - np.nanmean(values, axis=0)
    return np.asarray(centred / np.nanmax(np.abs(centred), axis=0))
