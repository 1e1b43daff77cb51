"""Which columns an analysis uses. No others get into its results, which people pass on."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import compress
from typing import TYPE_CHECKING

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.columns import EMAIL, are_addresses
from proxmap.core.labels import choose_many, make_labels
from proxmap.core.result import Note, withdrawn
from proxmap.core.roles import CHOSEN_LABEL, INDEX
from proxmap.core.rules import Role
from proxmap.core.table import Table, column_cells
from proxmap.errors import listed
from proxmap.options import Settings

if TYPE_CHECKING:
    from proxmap.analysis.result import Study

_PERSONAL_HEADING = re.compile(
    r"(?:.*[\W_])?(?:e?[ _-]?mail|(?:tele)?phone|telefon[eo]?|tel|fax|address|passport|ssn|mrn|iban"
    r"|pesel|dob|birth[ _]?(?:date|day)|date[ _]of[ _]birth|remarks?|comments?|notes?|surname"
    r"|(?:first|last|full|given|family|user|patient|participant)[ _.-]?name)"
    r"(?:[ _.-]?(?:no\.?|nr|number|address|\d))?|name|mobile",
    re.IGNORECASE,
)
# An e-mail address or a link anywhere in a cell, or a cell of nine or more digits that is no date.
_CONTACT = re.compile(EMAIL.pattern + r"|://|^(?!\d{4}-\d\d-\d\d)[+(]*(?:\d[ ().-]{0,2}){9,}$")
# A category's name has at most so many words, and categories are at most this share of the cells.
_MOST_WORDS, _MOST_LEVELS = 6, 0.75
# More values than these, of which most occur once, are names or answers in the writer's own words.
_FEW_LEVELS = 6
# Whole numbers from here on, if all have one length, are telephone or account numbers.
_LONG_NUMBER = 1e8


def without_addresses(table: Table) -> Table:
    """Number the rows of a table whose labels were guessed, and are e-mail addresses."""
    named = CHOSEN_LABEL.name, INDEX.name
    guessed = [x for x in table.roles if x.role == Role.LABEL and x.rule not in named]
    if not guessed or not are_addresses(table.labels):
        return table
    text = (
        f"The rows are numbered, since column {guessed[0].name!r} holds e-mail addresses. To label "
        "by them, name it in `label_column`, or make it a frame's index."
    )
    notes = withdrawn(table.notes, "label-column", "unbalanced-panel")
    if panel := table.panel:
        numbers = make_labels(None, len(panel.objects))[0]
        table = table.replace(panel=replace(panel, objects=numbers))
    return table.replace(labels=None, notes=(*notes, Note("withheld-labels", text)))


def only_features(study: "Study") -> "Study":
    """Drop from the table each column that neither the measure nor the ranking uses."""
    from proxmap.distances.computed import ComputedDissimilarities  # loads the compiler

    d, ranking = study.dissimilarities, study.ranking
    if not isinstance(d, ComputedDissimilarities):
        return study
    used = {*d.recipe.columns, *d.recipe.text_columns}
    if ranking is not None:
        used.update(compress(ranking.columns, ranking.weights))
    if not (unused := {*d.table.columns, *d.table.metadata} - used):
        return study
    d = ComputedDissimilarities(d.table.without(unused), d.recipe, d.features, d.notes)
    return replace(study, table=d.table, dissimilarities=d)


def unused_variables(
    known: Table, own: Collection[str], factors: Collection[str], data: object, settings: Settings
) -> tuple[list[str], tuple[Note, ...]]:
    """Name the outside columns that are not to be fitted, and say so.

    `own` are those that came with the `data`, and `factors` those that other options name.
    """
    names = [name for name in (*known.columns, *known.metadata) if name not in factors]
    if (wanted := settings.variables) is not None:
        every = [*names, *factors]
        is_none = not wanted or (wanted in ("none", ["none"]) and "none" not in every)
        places = [] if is_none else choose_many("variables", wanted, every, "outside column")
        chosen = {every[at] for at in places}
        return [name for name in names if name not in chosen], ()
    passed_over = set(own) if settings.features is not None else set()
    roles = (*getattr(data, "roles", ()), *known.roles)
    codes = {each.name for each in roles if each.axis == "column" and each.role == Role.IDENTIFIER}
    withheld = [
        name
        for name in names
        if name not in passed_over and (name in codes or not _is_variable(known, name))
    ]
    text = (
        "Not fitted, and in no output, as they look like identifiers, contact details or free "
        f"text, or do not vary: {listed(withheld)}. `variables` names the columns to fit."
    )
    notes = (Note("withheld-columns", text),) if withheld else ()
    return [*withheld, *passed_over.intersection(names)], notes


def _is_variable(known: Table, name: str) -> bool:
    if _PERSONAL_HEADING.fullmatch(name):
        return False
    if name in known.metadata:
        return not vocabulary.CODE.fullmatch(name) and _are_categories(known.metadata[name])
    values = column_cells(known, name)
    values = np.unique(values[~np.isnan(values)])
    if len(values) < 2 or (values % 1).any():
        return len(values) > 1
    is_long = values[0] >= _LONG_NUMBER and np.ptp(np.floor(np.log10(values))) == 0
    return not (is_long or vocabulary.CODE.fullmatch(name))


def _are_categories(cells: Sequence[str]) -> bool:
    sizes = Counter(filter(None, cells))
    if not 2 <= len(sizes) <= _MOST_LEVELS * sizes.total():
        return False
    single = [level for level, size in sizes.items() if size == 1]
    if len(sizes) > _FEW_LEVELS and 2 * len(single) > len(sizes):
        return False
    # A questionnaire's fixed answers may be long, but several people give them.
    is_free = any(len(level.split()) > _MOST_WORDS for level in single)
    return not is_free and not any(map(_CONTACT.search, sizes))
