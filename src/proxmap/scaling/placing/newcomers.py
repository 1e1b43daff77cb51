"""Understanding what a user gives to be placed: rows of features, or dissimilarities."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, counted, listed
from proxmap.features.matching import are_numbered, new_rows
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.labels import Labels, chosen_index
from proxmap.model.notes import Note
from proxmap.model.table import Table, as_table


class Newcomers(NamedTuple):
    """New objects, with either their prepared rows or their dissimilarities to the landmarks."""

    labels: Labels
    rows: Any = None
    deltas: Floats | None = None
    notes: tuple[Note, ...] = ()


def newcomers(new: Any, recipe: Recipe | None, mapped: Labels, landmarks: Integers) -> Newcomers:
    """Understand the input, given the map's measure, its labels and its landmarks' positions."""
    if isinstance(new, Dissimilarities):
        return _from_matrix(new, mapped, landmarks)
    if not (recipe and len(recipe.table_columns) + len(recipe.text_columns) == 1):
        new = _as_one_row(new)
    table = as_table(new)
    if recipe is None:
        return _from_table(table, mapped, landmarks)
    if _holds_dissimilarities(table, recipe, mapped):
        found = _from_table(table, mapped, landmarks)
        text = "The columns were taken as dissimilarities to the mapped objects, not as features."
        return found._replace(notes=(Note("taken-as-dissimilarities", text), *found.notes))
    # Only categories can be mistaken for labels, which takes a second look at the frame.
    table = new_rows(
        new if recipe.text_columns else table, recipe.table_columns, recipe.text_columns
    )
    return Newcomers(table.labels, rows=recipe.prepare(table), notes=table.notes)


def _as_one_row(new: Any) -> Any:
    """Turn a mapping, a series or a flat sequence into the table of one object."""
    if isinstance(new, Mapping):
        if any(np.ndim(cell) for cell in new.values()):
            raise InputError("A mapping describes one object. Give several as a data frame.")
        names, cells = list(new), list(new.values())
    elif isinstance(new, list | tuple) and new and not isinstance(new[0], Mapping):
        return [new] if np.ndim(new[0]) == 0 else new
    elif getattr(new, "ndim", 2) != 1:
        return new
    elif (names := chosen_index(new)) is None:
        return new.reshape(1, -1) if hasattr(new, "reshape") else [list(new)]
    else:
        cells = list(new)
    named = dict(zip(map(str, names), cells, strict=True))
    text = {name: [cell] for name, cell in named.items() if isinstance(cell, str)}
    numbers = {name: cell for name, cell in named.items() if name not in text}
    label = getattr(new, "name", None)
    labels = None if label is None else [label]
    return Table([list(numbers.values())], labels, list(numbers), metadata=text)


def _holds_dissimilarities(table: Table, recipe: Recipe, mapped: Labels) -> bool:
    """Whether the columns fit the mapped objects, and cannot be the features."""
    columns = table.columns
    if len(columns) != len(mapped) or columns == recipe.table_columns:
        return False
    if are_numbered(columns):
        return len(columns) != len(recipe.table_columns)
    return all(name in mapped.positions for name in columns)


def _from_matrix(new: Dissimilarities, mapped: Labels, landmarks: Integers) -> Newcomers:
    """Take the objects that are not on the map from a matrix of old and new objects."""
    old = mapped.find_in(new.labels, "The matrix of old and new objects")
    fresh = np.setdiff1d(np.arange(len(new)), old)
    rows = fresh if len(fresh) else np.arange(len(new))
    return Newcomers(new.labels.take(rows), deltas=new.block(rows, old[landmarks]))


def _from_table(table: Table, mapped: Labels, landmarks: Integers) -> Newcomers:
    """Read a table whose columns are the mapped objects, by label where it has labels."""
    values = table.values.toarray() if table.is_sparse else table.values
    columns, notes = _columns_of(table, mapped)
    given = np.flatnonzero(columns >= 0)
    if (bad := np.argwhere((values < 0)[:, columns[given]])).size:
        row, column = bad[0, 0], given[bad[0, 1]]
        raise InputError(
            f"The dissimilarity of {table.labels[row]} – {mapped[column]} is "
            f"{values[row, columns[column]]:g}, but none can be negative. Correct it, or leave it "
            "missing."
        )
    deltas = np.where(columns[landmarks] >= 0, values[:, columns[landmarks]], np.nan)
    return Newcomers(table.labels, deltas=deltas, notes=(*table.notes, *notes))


def _columns_of(table: Table, mapped: Labels) -> tuple[Integers, tuple[Note, ...]]:
    """Return each mapped object's column, or −1 where it has none."""
    columns = np.array([table.columns.positions.get(label, -1) for label in mapped])
    if (columns >= 0).all():
        return columns, ()
    if are_numbered(table.columns) or (mapped.numbered and (columns < 0).all()):
        if len(table.columns) != len(mapped):
            raise InputError(
                f"This map places an object by its dissimilarities to the {len(mapped):,} mapped "
                f"objects, but the input has {counted(len(table.columns), 'column')}. Give a "
                "column for each, with NaN for gaps, or name the columns by label."
            )
        return np.arange(len(mapped)), ()
    if any(name not in mapped.positions for name in table.columns):
        # A spare column beside an absent one suggests a misspelling, which this lists.
        mapped.find_in(table.columns, "The table of new dissimilarities")
    absent = mapped.take(np.flatnonzero(columns < 0))
    text = f"There is no column for {listed(absent)}, so the new objects were placed by the others."
    return columns, (Note("absent-columns", text),)
