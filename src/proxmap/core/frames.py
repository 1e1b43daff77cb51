"""Taking a pandas, polars or Arrow data frame apart."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import chosen_index
from proxmap.core.result import Note
from proxmap.errors import InputError

_NUMBERS_IN_A_NUMERIC_COLUMN = 0.8
_DISTINCT_IN_A_LABEL_COLUMN = 2 / 3
# In fewer rows, a feature may well be 1, 2, 3, … by chance.
_COUNTING_FROM = 10
# What pandas and polars call the first column of a file that has no heading there.
_NO_HEADING = ("Unnamed: 0", "")
_DEFAULT_HEADINGS = ("0", "column_0")


@dataclass(frozen=True)
class FrameParts:
    """A frame's numeric columns, its text columns, and the names of its rows if it has any."""

    values: Floats
    columns: list[str]
    text: dict[str, tuple[str, ...]]
    labels: Sequence[object] | None
    notes: tuple[Note, ...]
    #: The frame's pandas index, if it has one.
    index: Any

    def has_matrix_labels(self) -> bool:
        """Whether the rows and the numeric columns have the same names."""
        return self.labels is not None and set(map(str, self.labels)) == set(self.columns)


def is_frame(data: object) -> bool:
    """Tell a data frame from an array, without importing any library of frames."""
    return hasattr(data, "shape") and hasattr(data, "columns")


def is_series(data: object) -> bool:
    """Tell a frame's single column from a flat array."""
    return hasattr(data, "to_frame") and hasattr(data, "dtype")


def cell_text(cell: Any) -> str:
    """Write a cell as the name of a category; a missing one is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else f"{float(cell):.12g}"
    # pandas' missing values are known by their spelling, to spare importing it.
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def split_frame(data: Any) -> FrameParts:
    """Split a frame. Rows are named by a pandas index, or else by a first column of names."""
    import narwhals as nw

    index, labels = getattr(data, "index", None), chosen_index(data)
    if hasattr(data, "set_axis"):
        data = data.set_axis([str(name) for name in data.columns], axis="columns")
    try:
        frame = nw.from_native(data, eager_only=True)
    except (TypeError, nw.exceptions.DuplicateError) as error:
        raise InputError(f"The data frame cannot be used: {error}") from None
    notes: tuple[Note, ...] = ()
    if labels is None and len(frame.columns) > 1 and _numbers_rows(first := frame[:, 0]):
        labels, frame = first.to_list(), frame[:, 1:]
        said = (
            f"The first column, {first.name!r}, numbers the rows, so it gives the labels. If it is "
            "a feature, make it a column of floats."
        )
        notes = (Note("label-column", said),)
    numeric: dict[str, Any] = {}
    text: dict[str, tuple[str, ...]] = {}
    for name, kind in frame.schema.items():
        column = frame[name]
        if kind == nw.Unknown and hasattr(column.to_native(), "sparse"):
            column = nw.from_native(column.to_native().sparse.to_dense(), series_only=True)
            kind = column.dtype
        if kind.is_numeric() or kind == nw.Boolean:
            numeric[name] = column.cast(nw.Float64).to_numpy()
            continue
        gaps = column.is_null().to_list()
        cells = ["" if gap else str(cell) for cell, gap in zip(column.to_list(), gaps, strict=True)]
        if labels is None and name == frame.columns[0] and _names_rows(cells, frame):
            labels = cells
        elif kind in (nw.String, nw.Object) and (numbers := _numbers(name, cells)) is not None:
            numeric[name] = numbers
        else:
            text[name] = tuple(cells)
    values = np.empty((len(frame), len(numeric)))
    for position, numbers in enumerate(numeric.values()):
        values[:, position] = numbers
    return FrameParts(values, list(numeric), text, labels, notes, index)


def _numbers_rows(column: Any) -> bool:
    """Whether a column holds the row numbers that a file was saved with."""
    if not column.dtype.is_integer() or column.name in _DEFAULT_HEADINGS:
        return False
    if column.name in _NO_HEADING:
        return bool(column.n_unique() == len(column))
    counting = np.arange(1, len(column) + 1)
    return len(column) >= _COUNTING_FROM and np.array_equal(column.to_numpy(), counting)


def _names_rows(cells: list[str], frame: Any) -> bool:
    """Whether a first column of text holds labels, of which a few may repeat, or categories."""
    import narwhals as nw

    if len(frame.columns) == 1:
        return False
    if frame.schema[frame.columns[0]] in (nw.Categorical, nw.Enum):
        return len(set(cells)) == len(cells)
    return len(set(cells)) >= _DISTINCT_IN_A_LABEL_COLUMN * len(cells)


def _numbers(name: str, cells: list[str]) -> Floats | None:
    """Recover a column of numbers held as text, so that one slip does not drop a feature."""
    numbers = np.full(len(cells), np.nan)
    filled = sum(map(bool, cells))
    slips = []
    for row, cell in enumerate(cells):
        try:
            numbers[row] = float(cell or "nan")
        except ValueError:
            slips.append(row)
            if len(slips) > max(1, (1 - _NUMBERS_IN_A_NUMERIC_COLUMN) * filled):
                return None
    if 2 * len(slips) >= filled:
        return None
    if slips:
        raise InputError(
            f"Column {name!r} holds numbers, but row {slips[0] + 1} is {cells[slips[0]]!r}. "
            "Correct the cell, or make the column categorical."
        )
    return numbers
