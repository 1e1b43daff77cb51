"""Grids whose cells stay in a polars frame: Parquet, and the bulk of a large text."""

import io
import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from proxmap.core.arrays import Floats, Integers
from proxmap.core.threads import run_tasks
from proxmap.errors import InputError
from proxmap.io import cells
from proxmap.io.grid import Grid, Kinds, classify_all, grid_of_rows
from proxmap.io.options import check_shape

#: Returns a column of numbers as the file spells them, at least as far as some row.
Spelling = Callable[[int, int], pl.Series]

# The cells that `tidy` may change.
_UNTIDY = r"[\p{C}\p{M}\p{Z}&&[^ ]]|^[ '=]| $|  "


@dataclass
class FrameTexts:
    """The text of a few rows split in Python, followed by the rows of a frame."""

    head: Grid
    #: The frame's columns of text, tidy.
    strings: dict[int, pl.Series]
    spelling: Spelling

    def row(self, row: int) -> list[str]:
        """Return a row's cells."""
        count, width = self.head.kinds.shape
        if row < count:
            return self.head.texts.row(row)
        at = row - count
        return [(self._series(column, at)[at] or "").strip() for column in range(width)]

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some ascending rows."""
        count = len(self.head.kinds)
        split = int(np.searchsorted(rows, count))
        if split == len(rows):
            return self.head.column(column, rows)
        first, last = int(rows[split]) - count, int(rows[-1]) - count
        chosen = self._series(column, last)[first : last + 1]
        if len(chosen) > len(rows) - split:
            chosen = chosen.gather(rows[split:] - rows[split])
        if column not in self.strings:
            chosen = chosen.fill_null("").str.strip_chars()
        return pl.concat(
            [pl.Series(self.head.column(column, rows[:split]), dtype=pl.String), chosen]
        ).to_list()

    def has_distinct_cells(self, column: int) -> bool:
        """Whether no text is in a column twice, by hashes: far quicker than a set in Python."""
        first = pl.Series(
            self.head.column(column, np.arange(len(self.head.kinds))), dtype=pl.String
        )
        hashes = np.sort(
            pl.concat([first.filter(first != ""), self.strings[column]]).hash().to_numpy()
        )
        return bool((hashes[1:] != hashes[:-1]).all())

    def _series(self, column: int, last_row: int) -> pl.Series:
        return self.strings[column] if column in self.strings else self.spelling(column, last_row)


def frame_grid(head: Grid, frame: pl.DataFrame, spelling: Spelling) -> Grid:
    """Return the grid of some first rows followed by a frame, whose rows take a line each."""
    count = len(head.kinds)
    shape = (count + frame.height, frame.width)
    kinds, values = np.empty(shape, dtype=np.uint8, order="F"), np.empty(shape, order="F")
    kinds[:count], values[:count] = head.kinds, head.values
    texts, columns = FrameTexts(head, {}, spelling), frame.get_columns()

    def fill(at: int) -> None:
        if columns[at].dtype == pl.String:
            texts.strings[at] = _classify_strings(
                columns[at], kinds[count:, at], values[count:, at]
            )
        else:
            _copy_numbers(columns[at], kinds[count:, at], values[count:, at])

    run_tasks(fill, range(frame.width))
    lines = np.append(head.lines, np.arange(head.lines[-1] + 1, head.lines[-1] + frame.height + 1))
    grid = Grid(kinds, values, texts, lines, usual_decimal=head.usual_decimal)
    grid.distinct_columns = {at for at in sorted(texts.strings)[:1] if texts.has_distinct_cells(at)}
    return grid


def _copy_numbers(column: pl.Series, kinds: Kinds, values: Floats) -> None:
    np.concatenate([chunk.to_numpy() for chunk in column.cast(pl.Float64).get_chunks()], out=values)
    np.multiply(values == values, cells.NUMBER, out=kinds, dtype=np.uint8)


def _classify_strings(column: pl.Series, kinds: Kinds, values: Floats) -> pl.Series:
    """Classify as `cells.classify` does, the common spellings in bulk. Return the column tidy."""
    kinds[:], values[:] = cells.TEXT, np.nan
    column = column.fill_null("")
    rows = column.str.contains(f"{cells.MAYBE_NOT_TEXT}|{_UNTIDY}").arg_true()
    if not len(rows):
        return column
    some, positions = column.gather(rows), rows.to_numpy()
    plain = some.str.contains(r"^-?[0-9]+([.,][0-9]+)?$")
    here, rest = positions[plain.to_numpy()], positions[~plain.to_numpy()]
    kinds[here], values[here] = _classify_plain(some.filter(plain))
    others = some.filter(~plain)
    kinds[rest], values[rest] = classify_all(others.to_list())
    untidy = others.str.contains(_UNTIDY)
    if not untidy.any():
        return column
    tidied = [cells.tidy(cell) for cell in others.filter(untidy)]
    return column.scatter(rest[untidy.to_numpy()], tidied)


def _classify_plain(numbers: pl.Series) -> tuple[Integers, Floats]:
    point, comma = (numbers.str.contains(mark, literal=True).to_numpy() for mark in ".,")
    kinds = np.where(point, cells.POINT, np.where(comma, cells.COMMA, cells.NUMBER))
    if point.any() or comma.any():
        unsure = numbers.str.contains(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$").to_numpy()
        kinds += unsure * (cells.POINT_UNSURE - cells.POINT)
        numbers = numbers.str.replace(",", ".", literal=True)
    return kinds, numbers.cast(pl.Float64).to_numpy()


def parquet_grid(data: bytes) -> Grid:
    """Return the cells of a Parquet file, a pandas index first."""
    try:
        scan = pl.scan_parquet(io.BytesIO(data))
        rows = scan.select(pl.len()).collect().item()
        check_shape(rows, len(scan.collect_schema()), bytes_per_cell=28)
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
    if not any(names) or not frame.height:
        raise InputError("There is no data: the file has no rows or no columns.")
    spelled = cache(lambda column: frame[:, column].cast(pl.String))
    grid = frame_grid(grid_of_rows([names], [1]), frame, lambda column, _: spelled(column))
    grid.line_noun, grid.header, grid.usual_decimal = "row", 1, "."
    return grid


def _flat(column: pl.Series) -> list[pl.Series]:
    """Return a column as numbers or text, and a column of vectors as one for each element."""
    if column.dtype == pl.List and column.list.len().n_unique() == 1:
        column = column.list.to_array(column.list.len()[0])
    if isinstance(column.dtype, pl.Array):
        check_shape(len(column), column.dtype.size, bytes_per_cell=28)
        parts = (column.arr.get(at) for at in range(column.dtype.size))
        return [_flat(p.alias(f"{column.name} {at}"))[0] for at, p in enumerate(parts, start=1)]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return [pl.Series(column.name, ["" if v is None else str(v) for v in column], pl.String)]
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return [column if is_number else column.cast(pl.String)]
