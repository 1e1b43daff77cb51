"""The items of a questionnaire, which are alike where their answers correlate."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from proxmap.core.answers import LEAST_ITEMS, refuse_codes
from proxmap.core.arrays import Floats, Integers, Mask, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import choose_many
from proxmap.core.matrices import upper_triangle
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.rules import Role, Rule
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
# A scale is common if this share of the columns keep to it.
_COMMON = 2 / 3

_IDLE = Rule("idle-items", Role.DROPPED, "its answers are too few or all alike")
_OFF_SCALE = Rule("off-scale", Role.DROPPED, "its values lie off the items' common scale")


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


def from_answers(answers: Any, *, features: Iterable[str] | None = None) -> ItemDissimilarities:
    """Turn a questionnaire into dissimilarities between its items.

    δ = √(2 (1 − r)), where r is Pearson's correlation among the respondents who answered both
    items. With gaps, a pair is weighted by the number of those; it is missing where they are
    fewer than three, or gave one answer throughout. Costs O(respondents × items²).

    Parameters
    ----------
    answers : Table, array or data frame of shape (respondents, items)
        NaN is no answer, and a code such as 99 is refused. Items that do not vary are left out.
    features : sequence of str, optional
        The items. By default, all columns but those far off the others' common scale, such as age.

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
    if features is not None:
        chosen = table.columns.take(choose_many("features", features, table.columns, "column"))
        table = table.without(set(table.columns) - set(chosen))
    values = dense(table.values)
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
        table = _without(table, idle, _IDLE, text)
    low, high, is_off = _off_scale(values[:, varies])
    if features is None and (others := table.columns.take(np.flatnonzero(is_off))):
        text = (
            f"Left out {listed(others)}, whose values lie off the items' scale of {low:g} to "
            f"{high:g}. To choose the items yourself, name them in `features`."
        )
        table = _without(table, others, _OFF_SCALE, text)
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
    return found._with(answers=table, notes=(*table.notes, Note("items", text)))


def _off_scale(values: Floats) -> tuple[float, float, Mask]:
    """Return the ends of the scale of whole numbers that most columns share, and those off it.

    Items on a somewhat longer scale are not: they overlap it, and centre within its length of it.
    """
    lows, highs = np.fmin.reduce(values), np.fmax.reduce(values)
    low, high = np.quantile(lows, 0.5, method="lower"), np.quantile(highs, 0.5, method="higher")
    is_within = (lows >= low - 1) & (highs <= high + 1) & ~(values % 1 > 0).any(axis=0)
    # Measurements may keep within the same bounds too, but do not all reach them.
    is_common = (is_within & ((lows == low) | (highs == high))).sum() >= max(
        LEAST_ITEMS, _COMMON * len(lows)
    )
    is_far = np.abs(np.nanmedian(values, axis=0) - (low + high) / 2) > 1.5 * (high - low)
    return low, high, is_common & ~is_within & (is_far | (lows > high) | (highs < low))


def _without(table: Table, names: Sequence[str], rule: Rule, text: str) -> Table:
    """Leave out some columns, with the rule among the roles and a note."""
    roles = (*table.roles, *(rule.decided("column", name) for name in names))
    return table.without(names).replace(roles=roles).with_notes(Note(rule.name, text))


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
