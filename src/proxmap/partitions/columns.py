"""Which columns of a Parquet table are its features and its labels, and a part as a `Table`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, listed
from proxmap.features.matching import are_numbered
from proxmap.model.labels import Labels
from proxmap.model.notes import Note
from proxmap.model.table import Table
from proxmap.partitions.source import Part, width_of
from proxmap.reading import vocabulary
from proxmap.reading.options import choose_many, choose_one

_PANDAS_INDEX = "__index_level_0__"


@dataclass(frozen=True)
class Feature:
    """A column, or one element of a column of vectors."""

    name: str
    column: str
    #: The element's position and the vectors' length, for a column of vectors.
    element: tuple[int, int] | None = None

    def values(self) -> pl.Expr:
        """Return the expression that reads it as numbers."""
        cells = pl.col(self.column)
        if self.element:
            position, width = self.element
            cells = cells.cast(pl.Array(pl.Float64, width)).arr.get(position)
        return cells.cast(pl.Float64).alias(self.name)


@dataclass(frozen=True)
class Columns:
    """What to read of every part."""

    numeric: tuple[Feature, ...]
    text: tuple[str, ...]
    label: str | None
    notes: tuple[Note, ...] = ()

    def read(self, part: Part) -> Table:
        """Read a part's features. Rows are labelled by their number in the file."""
        texts = [pl.col(name).cast(pl.String).fill_null("") for name in self.text]
        frame = part.read([*(feature.values() for feature in self.numeric), *texts])
        names = [feature.name for feature in self.numeric]
        values = frame.select(names).to_numpy(order="c") if names else np.empty((part.rows, 0))
        labels = Labels(map(str, range(part.first + 1, part.first + part.rows + 1)))
        return Table(values, labels, names, metadata={x: frame[x].to_list() for x in self.text})

    def used_by(self, recipe: Recipe) -> "Columns":
        """Leave out the columns that a fitted measure does not read."""
        numeric = tuple(x for x in self.numeric if x.name in recipe.columns.positions)
        return Columns(numeric, tuple(recipe.text_columns), self.label, self.notes)

    def read_labels(self, part: Part) -> pl.Series | None:
        """Read a part's labels, in the type that the file has."""
        return None if self.label is None else part.read([pl.col(self.label)]).to_series()


def columns_to_fit(
    head: pl.DataFrame, features: Any, label_column: str | int | None, with_text: bool
) -> Columns:
    """Take the named columns as features, or all that hold numbers and are no codes."""
    notes: list[Note] = []
    if features is not None:
        wanted = [
            head.columns[at] for at in choose_many("features", features, head.columns, "column")
        ]
        label = _label(head, label_column, wanted, notes)
    else:
        label = _label(head, label_column, [], notes)
        codes = [name for name in head.columns if name != label and _is_code(head, name)]
        wanted = [name for name in head.columns if name != label and name not in codes]
        if codes:
            text = f"Left out as codes: {listed(codes)}. To use them, name them in `features`."
            notes.append(Note("code-columns", text))
    numeric = [feature for name in wanted for feature in _features_of(head[name])]
    others = [name for name in wanted if not _features_of(head[name])]
    texts = [name for name in others if with_text and not head[name].dtype.is_nested()]
    if unused := [name for name in others if name not in texts]:
        text = f"Text columns are not compared unless `measure` is gower: {listed(unused)}."
        if features is not None or not numeric + texts:
            raise InputError(f"{text} Name columns of numbers in `features`.")
        notes.append(Note("text-left-out", text))
    if not numeric and not texts:
        raise InputError(f"No feature is left among {listed(head.columns)}. Set `features`.")
    return Columns(tuple(numeric), tuple(texts), label, tuple(notes))


def columns_to_place(head: pl.DataFrame, recipe: Recipe, label_column: str | int | None) -> Columns:
    """Find a fitted table's features by name or, if it had no names, by position."""
    notes: list[Note] = []
    available = {f.name: f for column in head for f in _features_of(column)}
    absent = [name for name in recipe.columns if name not in available]
    if absent and are_numbered(recipe.table_columns):
        found = columns_to_fit(head, None, label_column, with_text=False)
        if len(found.numeric) == len(recipe.table_columns):
            by_name = dict(zip(recipe.table_columns, found.numeric, strict=True))
            numeric = (Feature(x, by_name[x].column, by_name[x].element) for x in recipe.columns)
            return Columns(tuple(numeric), (), found.label, found.notes)
    if absent := absent + [name for name in recipe.text_columns if name not in head.columns]:
        raise InputError(
            f"The table has no values for {listed(absent)}. Its columns are "
            f"{listed(head.columns)}. Name the columns as in the fitted table."
        )
    chosen = tuple(available[name] for name in recipe.columns)
    used = [*(feature.column for feature in chosen), *recipe.text_columns]
    label = _label(head, label_column, used, notes)
    return Columns(chosen, tuple(recipe.text_columns), label, tuple(notes))


def _features_of(column: pl.Series) -> list[Feature]:
    width = width_of(column)
    kind = column.dtype.inner if width else column.dtype  # type: ignore[attr-defined]
    if not (kind.is_numeric() or kind == pl.Boolean):
        return []
    elements = [Feature(f"{column.name} {at + 1}", column.name, (at, width)) for at in range(width)]
    return elements or [Feature(column.name, column.name)]


def _label(
    head: pl.DataFrame, wanted: str | int | None, features: Iterable[str], notes: list[Note]
) -> str | None:
    """Return the column that was asked for, or else the first that tells all rows apart."""
    if wanted is not None:
        if str(wanted) == "0" and "0" not in head.columns:
            return None
        return head.columns[choose_one("label_column", wanted, head.columns, "column")]
    taken = set(features)
    order: Sequence[str] = sorted(head.columns, key=lambda name: name != _PANDAS_INDEX)
    for name in order:
        names_rows = head[name].dtype == pl.String or _is_code(head, name)
        if name not in taken and names_rows and head[name].n_unique() > 0.9 * len(head):
            notes.append(
                Note("label-column", f"Column {name!r} gives the labels; see `label_column`.")
            )
            return name
    return None


def _is_code(head: pl.DataFrame, name: str) -> bool:
    """Whether a column's whole numbers only identify or count the rows."""
    column, is_first = head[name], name == head.columns[0]
    if not column.dtype.is_integer():
        return False
    if vocabulary.CODE.fullmatch(name) or (is_first and name.casefold() in ("label", "index")):
        return True
    return is_first and len(column) > 2 and bool((column.diff().drop_nulls() == 1).all())
