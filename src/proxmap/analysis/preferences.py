"""Telling rankings from other tables, and finding out which end of them is best."""

import re
from itertools import product

import numpy as np

from proxmap.core.answers import LEAST_ITEMS, LEAST_ROWS, MOST, share_of_rankings
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.errors import InputError, listed
from proxmap.options import MeasureOptions, Settings

# A larger table is judged by a sample.
_JUDGED_ROWS = 2000
# Most tables are ruled out by a glance at so many rows, with up to so many codes on either side.
_GLANCED_ROWS, _MOST_CODES = 12, 3
_ONE_IS = r"\b1(?:st)?\s*(?:=|:|is|means|for)\s*(?:the\s+)?"
_LIKED = r"\s+(?:preferred|liked|important|favou?rite)"
_SAYS = {
    "low": re.compile(rf"{_ONE_IS}(?:best|favou?rite|first choice|most{_LIKED})", re.IGNORECASE),
    "high": re.compile(rf"{_ONE_IS}(?:worst|last choice|least{_LIKED})", re.IGNORECASE),
}

NO_ARROWS = Note(
    "rankings-without-arrows",
    "The rows are rankings, so the items get no arrows, which might point at those who like them "
    "least. To see the items among the people, unfold them with `best`.",
)


def ranked_items(data: object) -> Labels | None:
    """Return the columns that each row ranks, if most columns are such. Ages may stand beside."""
    if not isinstance(data, Table) or data.is_sparse or len(data) < LEAST_ROWS:
        return None
    width, glance = len(data.columns), data.values[:: -(-len(data) // _GLANCED_ROWS)]
    could_be = np.flatnonzero(((2 * glance % 1 > 0) | (glance > width)).mean(axis=0) < 0.5)
    # Codes, such as 1 and 2 for sex, come before the ranks or after them.
    for before, after in product(range(_MOST_CODES + 1), repeat=2):
        columns = could_be[before : max(0, len(could_be) - after)]
        is_enough = len(columns) >= max(LEAST_ITEMS, width / 2)
        if not is_enough or share_of_rankings(glance[:, columns]) < MOST / 2:
            continue
        judged = data.values[simple_sample(data.labels, _JUDGED_ROWS, 0).positions]
        if share_of_rankings(judged[:, columns], LEAST_ROWS) >= MOST:
            return data.columns.take(columns)
    return None


def stated_end(table: Table) -> tuple[str | None, Table]:
    """Return the end that a title, a footnote or the headings call best, and note it."""
    text = " ".join([*table.notes, *table.columns])
    said = {end: found[0] for end, words in _SAYS.items() if (found := words.search(text))}
    if len(said) != 1:
        return None, table
    ((end, words),) = said.items()
    note = f"The file says “{words}”, so {end} values were taken as best. See `best`."
    return end, table.with_notes(Note("best-stated", note))


def best_end(data: object, settings: Settings) -> tuple[str, Table] | None:
    """Return the best end and the table if it is to be unfolded, or ask which end it is."""
    if settings.best is not None:
        return settings.best, as_preferences(data, settings)
    # Whoever chose a measure or ranks the rows wants them compared as objects.
    if settings.given(MeasureOptions) or settings.wants_ranking or not ranked_items(data):
        return None
    end, table = stated_end(as_preferences(data, settings))
    if end is None:
        raise InputError(
            f"The rows are rankings of {len(table.columns):,} items. Which end is best? Set `best` "
            "to low if 1 is the favourite, or to high if the largest number is. To map and group "
            "the rows alone, by how alike they are, set `measure` to euclidean."
        )
    return end, table


def as_preferences(data: object, settings: Settings) -> Table:
    """Return people's answers, without the columns that stand beside a ranking."""
    if not isinstance(data, Table):
        raise InputError(
            "An unfolding needs a table of people by items, and these data were read as "
            "dissimilarities. If they are a table, set `kind` to table."
        )
    items = None if settings.features else ranked_items(data)
    if not items or not (others := [name for name in data.columns if name not in items.positions]):
        return data
    text = f"No part of the rankings, and so left out: {listed(others)}. See `features`."
    return data.without(others).with_notes(Note("not-ranked", text))
