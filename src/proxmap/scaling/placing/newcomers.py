"""New objects: what a user gives to be placed, and the positions that come back."""

from collections.abc import Collection, Mapping
from datetime import date, time, timedelta
from typing import Any, NamedTuple, Self

import numpy as np

from proxmap.core.arrays import Floats, Integers, axis_columns, dense
from proxmap.core.columns import are_numbered
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.frames import cell_text
from proxmap.core.labels import Labels, chosen_index
from proxmap.core.result import Note, Result
from proxmap.core.table import Table, as_table
from proxmap.distances.choosing import new_rows
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, counted, listed
from proxmap.scaling.placing.rows import Refusals, as_fitted, prepared, without_infinity

# What a frame's columns hold that are kept as text.
_TEXTS = (str, date, time, timedelta, np.datetime64, np.timedelta64)
_AS_DISSIMILARITIES = Note(
    "taken-as-dissimilarities",
    "The columns were taken as dissimilarities to the mapped objects, not as features.",
)


class Newcomers(NamedTuple):
    """New objects, with either their prepared rows or their dissimilarities to the landmarks."""

    #: None where they are the table's, which spells them out only on demand.
    labels: Labels | None
    rows: Any = None
    deltas: Floats | None = None
    notes: tuple[Note, ...] = ()
    table: Table | None = None


def newcomers(
    new: Any, recipe: Recipe | None, mapped: Labels, landmarks: Integers, refusals: Refusals | None
) -> Newcomers:
    """Understand the input, given the map's measure, its labels and its landmarks' positions.

    Rows that cannot be measured are entered in `refusals`, if there are such, and not prepared.
    """
    if isinstance(new, Dissimilarities):
        return _from_matrix(new, mapped, landmarks)
    names = (*recipe.table_columns, *recipe.text_columns) if recipe else ()
    if len(names) != 1 or isinstance(new, Mapping):
        new = as_one_row(new, recipe.text_columns if recipe else ())
    new, infinite = (new, []) if refusals is None else without_infinity(new)
    table = as_table(new, [names])
    if recipe and not _holds_dissimilarities(table, recipe, mapped):
        table = as_fitted(new_rows(table, recipe.table_columns, ()), new, recipe)
    else:
        recipe = None
    if refusals is not None:
        refusals.update(
            {x: f"Row {x!r} has an infinite cell." for x in table.labels.take(infinite)}
        )
    if recipe:
        return Newcomers(None, prepared(table, recipe, refusals), None, table.notes, table)
    found = _from_table(table, mapped, landmarks, refusals)
    return found._replace(notes=(_AS_DISSIMILARITIES, *found.notes)) if names else found


def as_one_row(new: Any, text_columns: Collection[str] = ()) -> Any:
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
    text, numbers = {}, {}
    for name, cell in zip(map(str, names), cells, strict=True):
        if name in text_columns or isinstance(cell, _TEXTS):
            text[name] = [cell]
        else:
            numbers[name] = cell if cell_text(cell) else np.nan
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


def _from_table(
    table: Table, mapped: Labels, landmarks: Integers, refusals: Refusals | None
) -> Newcomers:
    """Read a table whose columns are the mapped objects, by label where it has labels."""
    values = dense(table.values)
    is_unnamed = mapped.numbered and mapped.positions.keys().isdisjoint(table.columns)
    columns, notes = columns_of(table, mapped, is_unnamed, "mapped objects", "dissimilarities")
    given = np.flatnonzero(columns >= 0)
    negative = (values < 0)[:, columns[given]]
    for row in np.flatnonzero(negative.any(axis=1)):
        column = given[negative[row].argmax()]
        text = (
            f"The dissimilarity of {table.labels[row]} – {mapped[column]} is "
            f"{values[row, columns[column]]:g}, but none can be negative. Correct it, or leave it "
            "missing."
        )
        if refusals is None:
            raise InputError(text)
        refusals[table.labels[row]] = text
    deltas = np.where(columns[landmarks] >= 0, values[:, columns[landmarks]], np.nan)
    return Newcomers(table.labels, deltas=deltas, notes=(*table.notes, *notes))


def columns_of(
    table: Table, wanted: Labels, is_unnamed: bool, things: str, cells: str
) -> tuple[Integers, tuple[Note, ...]]:
    """Return the column of each `wanted` label, or −1 where it has none.

    They go by position where the columns have no names, or the map `is_unnamed`. Messages call the
    labels `things`, and what the table holds `cells`.
    """
    given = table.columns
    columns = np.array([given.positions.get(label, -1) for label in wanted])
    if (columns >= 0).all():
        return columns, ()
    if is_unnamed or are_numbered(given):
        if len(given) != len(wanted):
            raise InputError(
                f"This map needs {cells} for its {len(wanted):,} {things}, but the input has "
                f"{counted(len(given), 'column')}. Give a column for each, with NaN for gaps, or "
                "name the columns by label."
            )
        return np.arange(len(wanted)), ()
    if any(name not in wanted.positions for name in given):
        # A spare column beside an absent one suggests a misspelling, which this lists.
        wanted.find_in(given, f"The table of new {cells}")
    absent = wanted.take(np.flatnonzero(columns < 0))
    text = f"There is no column for {listed(absent)}, so the new rows were placed by the others."
    return columns, (Note("absent-columns", text),)


class Placed(np.ndarray):
    """An array of coordinates, of shape (m, dims), that knows its objects and their fit.

    Parts of it, and the results of arithmetic on it, are plain arrays.

    Attributes
    ----------
    labels : sequence of str
        The new objects, in the input's order.
    misfit : ndarray of shape (m,)
        Each object's own stress-1, √(Σ (d − d̂)² / Σ d²) over its pairs with the landmarks. Well
        above the map's stress-1, it says that the map has no good place for the object.
    notes : tuple of Note
        How the input was understood.

    Examples
    --------
    >>> import proxmap as pm
    >>> placed = pm.mds(pm.Dissimilarities([3, 4, 5], labels="ABC")).place([[5, 4, 3]])
    >>> placed.shape, list(placed.labels), bool(placed.misfit[0] < 1e-5)
    ((1, 2), ['1'], True)
    """

    labels: Labels
    misfit: Floats
    notes: tuple[Note, ...]

    def __new__(
        cls, coordinates: Floats, labels: Labels, misfit: Floats, notes: tuple[Note, ...] = ()
    ) -> Self:
        """Wrap the coordinates, without a copy."""
        placed = coordinates.view(cls)
        vars(placed).update(labels=labels, misfit=misfit, notes=notes)
        return placed

    @property
    def coordinates(self) -> Floats:
        """The coordinates as a plain array."""
        return self.view(np.ndarray)

    def to_dict(self) -> dict[str, Any]:
        """Return the labels, the coordinates as dim1, dim2, …, and the misfit."""
        return {"label": self.labels, **axis_columns(self.coordinates), "misfit": self.misfit}

    to_pandas, to_polars = Result.to_pandas, Result.to_polars

    def copy(self, order: Any = "C") -> Any:
        """Return a copy that keeps the labels and the misfit."""
        return self._described(self.coordinates.copy(order))

    def _described(self, coordinates: Floats) -> Floats:
        # Views such as the transpose have this class but describe no objects.
        return Placed(coordinates, **vars(self)) if vars(self) else coordinates

    def __getitem__(self, key: Any) -> Any:
        return self.coordinates[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return array if array is self else plain[()] if return_scalar else plain

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        if not vars(self):
            return self.coordinates.__reduce__()
        return Placed, (self.coordinates, self.labels, self.misfit, self.notes)
