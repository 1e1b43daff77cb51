"""Which columns of a Parquet table are its features and its labels, and a part as a `Table`."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.choosing import are_numbered
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, listed
from proxmap.io import vocabulary
from proxmap.io.options import choose_many, choose_one
from proxmap.streaming.source import Part, reading, width_of

_PANDAS_INDEX = "__index_level_0__"


class Feature(NamedTuple):
    """A column, or one element of a column of vectors."""

    name: str
    column: str
    #: The element's position and the vectors' length, for a column of vectors.
    element: tuple[int, int] | None = None


@dataclass(frozen=True)
class Columns:
    """What to read of every part."""

    numeric: tuple[Feature, ...]
    text: tuple[str, ...]
    label: str | None
    notes: tuple[Note, ...] = ()

    def read(self, part: Part) -> Table:
        """Read a part's features. Rows are labelled by their number in the file."""
        frame = part.read([*(feature.column for feature in self.numeric), *self.text])
        by_feature = np.empty((len(self.numeric), len(frame)))
        cells: dict[str, np.ndarray] = {}
        with reading(part.path):
            for row, (_, column, element) in zip(by_feature, self.numeric, strict=True):
                if column not in cells:
                    kind = pl.Array(pl.Float64, element[1]) if element else pl.Float64
                    cells = {column: frame.get_column(column).cast(kind).to_numpy()}
                row[:] = cells[column][:, element[0]] if element else cells[column]
            texts = {
                x: frame.get_column(x).cast(pl.String).fill_null("").to_list() for x in self.text
            }
        labels = Labels(map(str, range(part.first + 1, part.first + len(frame) + 1)))
        names = [feature.name for feature in self.numeric]
        return Table(np.ascontiguousarray(by_feature.T), labels, names, metadata=texts)

    def used_by(self, recipe: Recipe) -> "Columns":
        """Leave out the columns that a fitted measure does not read."""
        numeric = tuple(x for x in self.numeric if x.name in recipe.columns.positions)
        return Columns(numeric, tuple(recipe.text_columns), self.label, self.notes)

    def read_labels(self, part: Part) -> pl.Series | None:
        """Read a part's labels, in the type that the file has."""
        return None if self.label is None else part.read([self.label]).to_series()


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
    numeric = [feature for name in wanted for feature in _features_of(head.get_column(name))]
    others = [name for name in wanted if not _features_of(head.get_column(name))]
    texts = [name for name in others if with_text and not head.get_column(name).dtype.is_nested()]
    if unused := [name for name in others if name not in texts]:
        text = (
            f"These hold no numbers, and text counts only if `measure` is gower: {listed(unused)}."
        )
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
    if not (kind.is_numeric() or kind == pl.Boolean or _spells_numbers(column)):
        return []
    elements = [Feature(f"{column.name} {at + 1}", column.name, (at, width)) for at in range(width)]
    return elements or [Feature(column.name, column.name)]


def _spells_numbers(column: pl.Series) -> bool:
    """Whether a column of text holds measurements. Whole numbers kept as text are codes."""
    if column.dtype != pl.String:
        return False
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.null_count() == column.null_count() and bool((numbers % 1 > 0).any())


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
        column = head.get_column(name)
        names_rows = _is_code(head, name) or (
            column.dtype == pl.String and not _features_of(column)
        )
        if name not in taken and names_rows and column.n_unique() > 0.9 * len(head):
            notes.append(
                Note("label-column", f"Column {name!r} gives the labels; see `label_column`.")
            )
            return name
    return None


def _is_code(head: pl.DataFrame, name: str) -> bool:
    """Whether a column's whole numbers only identify or count the rows."""
    column, is_first = head.get_column(name), name == head.columns[0]
    if not column.dtype.is_integer():
        return False
    if vocabulary.CODE.fullmatch(name) or (is_first and name.casefold() in ("label", "index")):
        return True
    return is_first and len(column) > 2 and bool(column.diff()[1:].eq_missing(1).all())
