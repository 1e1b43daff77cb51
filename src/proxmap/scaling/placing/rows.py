"""New rows of features, whose types may differ from the fitted ones, and some of which may fail."""

from typing import Any

import numpy as np

from proxmap.core.arrays import Integers, dense
from proxmap.core.frames import is_frame
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.table import Table, column_cells
from proxmap.distances.choosing import numeric_features
from proxmap.distances.missing import find_gaps
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, counted, listed

#: Why rows got no place, by their labels.
Refusals = dict[str, str]

OR_NAN = 'In Python, `on_error="nan"` places the other rows.'
_TRUTH = {"True": 1.0, "False": 0.0, "": np.nan}


def as_fitted(table: Table, given: Any, recipe: Recipe) -> Table:
    """Give columns their fitted kind, since gaps turn true and false, or nothing, into text."""
    numbers = {
        name: [_TRUTH[cell] for cell in table.metadata[name]]
        for name in recipe.columns
        if name in table.metadata and _TRUTH.keys() >= set(table.metadata[name])
    }
    texts = {}
    if is_frame(given) and (lost := set(recipe.text_columns) & set(table.columns)):
        import narwhals as nw

        texts = {
            str(column.name): column.to_list()
            for column in nw.from_native(given, eager_only=True).iter_columns()
            if str(column.name) in lost and column.dtype == nw.Boolean
        }
    if not (numbers or texts):
        return table
    rest = table.without([*numbers, *texts])
    return rest.replace(
        values=np.column_stack([dense(rest.values), *numbers.values()]),
        columns=[*rest.columns, *numbers],
        metadata={**rest.metadata, **texts},
    )


def without_infinity(new: Any) -> tuple[Any, list[int]]:
    """Blank a frame's or an array's infinite cells, which no table takes, and list their rows."""
    if isinstance(new, np.ndarray) and new.dtype.kind == "f":
        rows = np.unique(np.nonzero(infinite := np.isinf(new))[0]).tolist()
        return np.where(infinite, np.nan, new) if rows else new, rows
    if not is_frame(new):
        return new, []
    import narwhals as nw

    frame, found = nw.from_native(new, eager_only=True), set()
    for column in [column for column in frame.iter_columns() if column.dtype.is_float()]:
        if rows := np.flatnonzero(np.isinf(column.to_numpy())).tolist():
            frame = frame.with_columns(column.scatter(rows, [np.nan] * len(rows)))
            found.update(rows)
    return frame.to_native(), sorted(found)


def prepared(table: Table, recipe: Recipe, refusals: Refusals | None) -> Any:
    """Prepare the rows. With `refusals`, those that fail are entered there and left out."""
    # What is wrong with a column is wrong with every row.
    values = numeric_features(table, recipe.columns, recipe.table_columns)
    for name in recipe.text_columns:
        if name not in table.metadata and name not in table.columns:
            raise InputError(f"The new rows have no column {name!r}. Add it, blank where unknown.")
    if refusals is None:
        try:
            return recipe.prepare(table)
        except InputError as error:
            raise InputError(f"{error} {OR_NAN}") from None
    if recipe.missing != "pairwise" and recipe.means is None:
        # Gaps can be in most rows, which halving would take long to find.
        for row, column in zip(*find_gaps(values), strict=True):
            label, name = table.labels[row], recipe.columns[column]
            refusals.setdefault(label, f"Row {label!r}, column {name!r} is missing.")

    def rest() -> Integers:
        return np.flatnonzero([label not in refusals for label in table.labels])

    def attempt(rows: Integers) -> Any:
        try:
            return recipe.prepare(table.take(rows)) if len(rows) else None
        except InputError as error:
            if len(rows) == 1:
                refusals[table.labels[rows[0]]] = str(error)
            else:
                for half in np.array_split(rows, 2):
                    attempt(half)
            return None

    found = attempt(rest())
    return attempt(rest()) if found is None else found


def refusal_notes(refusals: Refusals, labels: Labels) -> tuple[Note, ...]:
    """Name the rows that got no place, with the reason of the first."""
    if not refusals:
        return ()
    names = [label for label in labels if label in refusals]
    text = f"No place, and so NaN, for {counted(len(names), 'row')}: {listed(names)}."
    return (Note("not-placed", f"{text} {refusals[names[0]]}"),)


def unseen_categories(
    recipe: Recipe, table: Table, rows: Any, landmarks: Any, noun: str
) -> tuple[Note, ...]:
    """Name the categories of some prepared rows that none of the landmarks has."""
    ordered, notes = {order.column for order in recipe.orders}, []
    for at, name in enumerate(recipe.text_columns, len(recipe.columns)):
        codes, known = dense(rows[:, [at]])[:, 0], dense(landmarks[:, [at]])
        unseen = np.flatnonzero(~(np.isnan(codes) | np.isin(codes, known)))
        if len(unseen) and name not in ordered:
            cells = column_cells(table, name)
            spelled = str if name in table.metadata else "{:.15g}".format
            found = sorted({repr(spelled(cells[row])) for row in unseen})
            text = (
                f"No {noun} has the {name} {listed(found)}, so it counts as unlike them all in "
                f"{counted(len(unseen), 'row')}: {listed(table.labels.take(unseen))}."
            )
            notes.append(Note("unseen-category", text))
    return tuple(notes)
