"""The rows of a decision table that give the features' weights and directions."""

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats
from proxmap.core.result import Note
from proxmap.core.rules import Role, Rule
from proxmap.core.table import Table
from proxmap.errors import InputError, listed

#: Such rows stand among so many at either end of the table.
END_ROWS = 3
# Rounded weights, such as three of 0.33, miss their sum by up to this share.
_ROUNDING = 0.02
_DIRECTIONS = Rule("direction-row", Role.DIRECTIONS, "it is named so, and holds only directions")
_WEIGHTS = Rule("weight-row", Role.WEIGHTS, "it is named so, and its numbers are weights")


def with_preferences(table: Table) -> Table:
    """Move the rows of weights and of directions from a table's objects to its attributes."""
    if len(table) < END_ROWS or not table.columns or table.is_sparse or table.is_numbered:
        return table
    count, labels = len(table), table.given_labels or ()
    ends = sorted({*range(END_ROWS), *range(count - END_ROWS, count)})
    signs = [at for at in ends if vocabulary.DIRECTION.fullmatch(labels[at])][:1]
    sizes = [at for at in ends if vocabulary.FEATURE_WEIGHTS.fullmatch(labels[at])][:1]
    if not (signs or sizes):
        return table
    is_sign = np.abs(table.values) == 1
    signs = [at for at in signs if is_sign[at].all() and not is_sign.all()]
    sizes = [at for at in sizes if (table.values[at] >= 0).all() and table.values[at].any()]
    if sizes and not (signs or _are_weights(labels[sizes[0]], table.values[sizes[0]])):
        text = f"Kept as an object, though it may hold weights: {labels[sizes[0]]}; see `exclude`."
        return table.with_notes(Note("possible-weights", text))
    if not (signs or sizes):
        return table
    found = table.take(np.delete(np.arange(count), signs + sizes))
    for at in sizes:
        weights = dict(zip(table.columns, table.values[at].tolist(), strict=True))
        text = f"Row {labels[at]!r} is no object: it gives a ranking its weights; see `weights`."
        roles = (*found.roles, _WEIGHTS.decided("row", labels[at]))
        found = found.replace(weights=weights, roles=roles).with_notes(Note("weight-row", text))
    for at in signs:
        costs = tuple(table.columns.take(np.flatnonzero(table.values[at] < 0)))
        ways = f"less is better in {listed(costs)}" if costs else "more is better throughout"
        text = f"Row {labels[at]!r} is no object: it says that {ways}; `costs` adds others."
        roles = (*found.roles, _DIRECTIONS.decided("row", labels[at]))
        found = found.replace(costs=costs, roles=roles).with_notes(Note("direction-row", text))
    return found


def refuse_criteria_in_rows(table: Table) -> None:
    """Stop at a decision table with a column of weights or directions: its rows are no objects."""
    found = [
        f"{name!r} holds directions"
        for name, cells in table.metadata.items()
        if vocabulary.DIRECTION.fullmatch(name) and all(map(_is_direction, cells))
    ] + [
        f"{name!r} adds up as weights do"
        for at, name in enumerate(table.columns)
        if vocabulary.FEATURE_WEIGHTS.fullmatch(name) and _add_up(table.values[:, [at]])
    ]
    if found:
        raise InputError(
            f"Column {found[0]}, so the rows seem to be criteria and the columns the objects. "
            "Set `transpose` (of a data frame, pass its transpose). If the columns are the "
            "features, name one in `costs` or `weights`."
        )


def _is_direction(cell: str) -> bool:
    # A single letter under Type is more often a category.
    is_word = len(cell) > 1 or not cell.isalpha()
    return is_word and any(x.fullmatch(cell) for x in (vocabulary.BENEFIT, vocabulary.COST))


def _add_up(cells: Floats) -> bool:
    return bool(cells.shape[0] > 1 and np.isclose(cells.sum(), [1, 100], rtol=_ROUNDING).any())


def _are_weights(label: str, cells: Floats) -> bool:
    """Tell weights from a row such as Weight among Height and Age."""
    return _add_up(cells) or not vocabulary.MASS.fullmatch(label)
