"""Grids whose cells stay in a polars frame: Parquet, and the bulk of a large text."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from proxmap.errors import InputError
from proxmap.model.arrays import Floats, Integers
from proxmap.reading import cells, limits
from proxmap.reading.grid import Grid, Kinds, classify_all, grid_of_rows

# The cells that `tidy` may change.
_UNTIDY = r"[\p{C}\p{M}\p{Z}&&[^ ]]|^[ '=]| $|  "


@dataclass
class FrameTexts:
    """The text of a few rows split in Python, followed by the rows of a frame."""

    head: Grid
    #: Returns a column of the frame as the text that the file has.
    strings: Callable[[int], pl.Series]

    def row(self, row: int) -> list[str]:
        """Return a row's cells."""
        count, width = self.head.kinds.shape
        if row < count:
            return self.head.texts.row(row)
        return [cells.tidy(self.strings(column)[row - count] or "") for column in range(width)]

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some ascending rows."""
        count = len(self.head.kinds)
        split = int(np.searchsorted(rows, count))
        texts = self.head.column(column, rows[:split])
        if split < len(rows):
            chosen = self.strings(column).gather(rows[split:] - count).fill_null("")
            texts += chosen.to_list()
            for at in chosen.str.contains(_UNTIDY).arg_true():
                texts[split + at] = cells.tidy(texts[split + at])
        return texts


def frame_grid(head: Grid, frame: pl.DataFrame, strings: Callable[[int], pl.Series]) -> Grid:
    """Return the grid of some first rows followed by a frame, whose rows take a line each."""
    count = len(head.kinds)
    shape = (count + frame.height, frame.width)
    kinds, values = np.empty(shape, dtype=np.uint8, order="F"), np.empty(shape, order="F")
    kinds[:count], values[:count] = head.kinds, head.values
    for at, column in enumerate(frame.iter_columns()):
        fill = _classify_strings if column.dtype == pl.String else _copy_numbers
        fill(column, kinds[count:, at], values[count:, at])
    lines = np.append(head.lines, head.lines[-1] + np.arange(1, frame.height + 1))
    return Grid(kinds, values, FrameTexts(head, strings), lines, usual_decimal=head.usual_decimal)


def _copy_numbers(column: pl.Series, kinds: Kinds, values: Floats) -> None:
    start = 0
    for chunk in column.cast(pl.Float64).get_chunks():
        values[start : start + len(chunk)] = chunk.to_numpy()
        start += len(chunk)
    np.multiply(values == values, cells.NUMBER, out=kinds, dtype=np.uint8)


def _classify_strings(column: pl.Series, kinds: Kinds, values: Floats) -> None:
    """Classify as `cells.classify` does: the common spellings in bulk, the rest through it."""
    kinds[:], values[:] = cells.TEXT, np.nan
    column = column.fill_null("")
    rows = column.str.contains(f"{cells.MAYBE_NOT_TEXT}|{_UNTIDY}").arg_true()
    column, positions = column.gather(rows), rows.to_numpy()
    plain = column.str.contains(r"^-?[0-9]+([.,][0-9]+)?$")
    numbers = column.filter(plain)
    point, comma = (numbers.str.contains(mark, literal=True).to_numpy() for mark in ".,")
    kind = np.where(point, cells.POINT, np.where(comma, cells.COMMA, cells.NUMBER))
    if point.any() or comma.any():
        unsure = numbers.str.contains(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$").to_numpy()
        kind += unsure * (cells.POINT_UNSURE - cells.POINT)
        numbers = numbers.str.replace(",", ".", literal=True)
    here, rest = positions[plain.to_numpy()], positions[~plain.to_numpy()]
    kinds[here], values[here] = kind, numbers.cast(pl.Float64).to_numpy()
    kinds[rest], values[rest] = classify_all(column.filter(~plain).to_list())


def parquet_grid(data: bytes) -> Grid:
    """Return the cells of a Parquet file, a pandas index first."""
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        rows = scan.select(pl.len()).collect().item()
        limits.check_shape(rows, len(scan.collect_schema()), bytes_per_cell=28)
        frame = scan.collect()
        pandas = json.loads(pl.read_parquet_metadata(io.BytesIO(data)).get("pandas", "{}"))
        index = [name for name in pandas.get("index_columns", []) if name in frame.columns]
        frame = frame.select(frame[name] for name in dict.fromkeys([*index, *frame.columns]))
        frame = pl.DataFrame([part for column in frame for part in _flat(column)])
    except InputError:
        raise
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise InputError(f"The Parquet file cannot be read: {error!s:.200}") from None
    names = ["" if name == "__index_level_0__" else name for name in frame.columns]
    if not any(names):
        raise InputError("There is no data: the file has no columns.")
    grid = frame_grid(grid_of_rows([names], [1]), frame, lambda at: frame[:, at].cast(pl.String))
    grid.line_noun, grid.header, grid.usual_decimal = "row", 1, "."
    return grid


def _flat(column: pl.Series) -> list[pl.Series]:
    """Return a column as numbers or text, and a column of vectors as one for each element."""
    if column.dtype == pl.List and column.list.len().n_unique() == 1:
        column = column.list.to_array(column.list.len()[0])
    if isinstance(column.dtype, pl.Array):
        limits.check_shape(len(column), column.dtype.size, bytes_per_cell=28)
        parts = (column.arr.get(at) for at in range(column.dtype.size))
        return [_flat(p.alias(f"{column.name} {at}"))[0] for at, p in enumerate(parts, start=1)]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return [pl.Series(column.name, ["" if v is None else str(v) for v in column], pl.String)]
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return [column if is_number else column.cast(pl.String)]
