"""Grids whose cells stay in a polars frame: Parquet, and the bulk of a large text."""

import io
import json
import threading
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from proxmap.core.arrays import Floats, Integers
from proxmap.core.frames import ordered_levels
from proxmap.core.labels import DeferredLabels, Labels
from proxmap.core.threads import run_tasks
from proxmap.errors import InputError
from proxmap.io.cells import (
    AFFIXED,
    COMMA,
    MAYBE_NOT_TEXT,
    NUMBER,
    POINT,
    POINT_UNSURE,
    TEXT,
    Grid,
    Kinds,
    classify_all,
    grid_of_rows,
    tidy,
)
from proxmap.io.options import check_shape
from proxmap.io.text import Bytes, decode, delimited_grid

#: Returns a column of numbers as the file holds them, at least as far as some row.
Spelling = Callable[[int, int], pl.Series]

# The cells that `tidy` may change.
_UNTIDY = r"[\p{C}\p{M}\p{Z}&&[^ ]]|^[ '=]| $|  "
# The head of a large text is split in Python: enough lines to pass any title and header, or at
# least a few if they are long.
_HEAD_LINES, _FEWEST_HEAD_LINES, _HEAD_BYTES = 200, 8, 2**17
# Columns are judged by fewer rows than this, so only these need be parsed again as text.
_SAMPLED_ROWS = 21_000
# From so many rows on, numbers and labels are taken out of a frame only where they are asked for.
_TALL = 2**16
# So are the numbers of so many cells, unless the columns are too short to repay a step for each.
_LARGE_CELLS, _ROWS_A_COLUMN = 2**22, 16
# Bytes are counted in pieces that stay in the cache.
_CHUNK_BYTES = 2**20
# A live pool writes and reads one cell in milliseconds.
_TRIAL_SECONDS = 5.0
# pandas' names for the lengths of periods, and NumPy's.
_PERIOD_UNITS = {"Y": "Y", "A": "Y", "M": "M", "D": "D", "h": "h", "min": "m", "s": "s"}
#: The column in which pandas stores an index without a name.
PANDAS_INDEX = "__index_level_0__"
#: What polars raises on a damaged file.
FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


@dataclass
class _FrameTexts:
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
        return [_spelled(self._series(column, at)[at : at + 1])[0] for column in range(width)]

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some ascending rows."""
        if not len(rows) or rows[-1] < len(self.head.kinds):
            return self.head.column(column, rows)
        return self._cells(column, rows).to_list()

    def labels(self, column: int, rows: Integers) -> Sequence[str]:
        """Return cells that are known to be distinct."""
        cells = self._cells(column, rows)
        return DeferredLabels(cells) if len(rows) >= _TALL else Labels(cells.to_list())

    def _cells(self, column: int, rows: Integers) -> pl.Series:
        count = len(self.head.kinds)
        split = int(np.searchsorted(rows, count))
        above = pl.Series(self.head.column(column, rows[:split]), dtype=pl.String)
        if split == len(rows):
            return above
        first, last = int(rows[split]) - count, int(rows[-1]) - count
        chosen = self._series(column, last)[first : last + 1]
        if len(chosen) > len(rows) - split:
            chosen = chosen.gather(rows[split:] - rows[split])
        return above.append(chosen if column in self.strings else _spelled(chosen))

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


def _spelled(cells: pl.Series) -> pl.Series:
    texts = cells.cast(pl.String)
    texts = texts.fill_null("") if texts.has_nulls() else texts
    return texts.str.strip_chars() if cells.dtype == pl.String else texts


class _FrameValues:
    """The numbers of some columns, left in the chunks that polars made until they are asked for."""

    def __init__(self, columns: list[list[Floats]]) -> None:
        self._columns = [(chunks, [0, *accumulate(map(len, chunks))]) for chunks in columns]
        self._shape = sum(map(len, columns[0])), len(columns)
        self._changed: Floats | None = None

    def __getitem__(self, where: Any) -> Any:
        if self._changed is not None:
            return self._changed[where]
        (top, bottom, rows), (left, right, columns) = map(_extent, where, self._shape)
        parts = [np.empty(0)]
        for chunks, starts in self._columns[left:right]:
            for at in range(bisect_right(starts, top) - 1, bisect_left(starts, bottom)):
                parts.append(chunks[at][max(0, top - starts[at]) : bottom - starts[at]])
        return np.concatenate(parts).reshape(right - left, bottom - top).T[rows, columns]

    def __setitem__(self, where: Any, numbers: Any) -> None:
        self._changed, self._columns = self[:, :], []
        self._changed[where] = numbers


def _extent(index: Any, length: int) -> tuple[int, int, Any]:
    """Return the span that a slice or some positions lie in, and their index within it."""
    if isinstance(index, slice):
        start, stop, step = index.indices(length)
        return start, max(start, stop), slice(None, None, step)
    positions = np.asarray(index, dtype=np.int64) % length
    start, stop = (int(positions.min()), int(positions.max()) + 1) if positions.size else (0, 0)
    return start, stop, positions - start


def _frame_grid(head: Grid, frame: pl.DataFrame, spelling: Spelling) -> Grid:
    """Return the grid of some first rows followed by a frame, whose rows take a line each.

    Its columns are named by their positions.
    """
    count = len(head.kinds)
    kinds = np.empty((count + frame.height, frame.width), dtype=np.uint8, order="F")
    kinds[:count] = head.kinds
    texts, columns = _FrameTexts(head, {}, spelling), frame.get_columns()
    first_text = next((at for at, each in enumerate(columns) if each.dtype == pl.String), None)
    distinct: dict[int, Callable[[Integers], Sequence[str]]] = {}
    # A query shares even one column among the threads.
    is_odd = pl.col(pl.String).str.contains(f"{MAYBE_NOT_TEXT}|{_UNTIDY}").fill_null(True)
    odd = {} if first_text is None else frame.lazy().select(is_odd).collect().to_dict()

    def classify(at: int) -> list[Floats]:
        if columns[at].dtype != pl.String:
            return [head.values[:, at], *_classify_numbers(columns[at], kinds[count:, at])]
        rows = odd[str(at)].arg_true()
        texts.strings[at], numbers = _classify_strings(columns[at], rows, kinds[count:, at])
        if at == first_text and texts.has_distinct_cells(at):
            distinct[at] = partial(texts.labels, at)
        return [head.values[:, at], numbers]

    chunked = _FrameValues(run_tasks(classify, range(frame.width), task="Reading the file"))
    is_large = frame.height >= max(_ROWS_A_COLUMN * frame.width, _LARGE_CELLS // frame.width)
    values = chunked if frame.height >= _TALL or is_large else chunked[:, :]
    lines = np.arange(head.lines[-1] + 1 - count, head.lines[-1] + 1 + frame.height)
    lines[:count] = head.lines
    return Grid(
        kinds, values, texts, lines, usual_decimal=head.usual_decimal, distinct_columns=distinct
    )


def _classify_numbers(column: pl.Series, kinds: Kinds) -> list[Floats]:
    """Tell the numbers from the gaps, and return the column's chunks."""
    # Single precision is widened as it is taken out, which spares a copy of the whole.
    column = column if column.dtype == pl.Float32 else column.cast(pl.Float64)
    chunks = [chunk.to_numpy() for chunk in column.get_chunks()]
    np.concatenate([chunk == chunk for chunk in chunks], out=kinds.view(bool))
    kinds *= NUMBER
    return chunks


def _classify_strings(column: pl.Series, rows: pl.Series, kinds: Kinds) -> tuple[pl.Series, Floats]:
    """Classify as `cells.classify` does, common spellings in bulk. Return tidy text and values.

    All but some `rows` are known to be tidy text.
    """
    kinds[:] = TEXT
    if not len(rows):
        return column, np.broadcast_to(np.nan, len(column))
    column = column.fill_null("")
    some, positions, values = column.gather(rows), rows.to_numpy(), np.full(len(column), np.nan)
    plain = some.str.contains(r"^-?[0-9]+([.,][0-9]+)?$")
    here, rest = positions[plain.to_numpy()], positions[~plain.to_numpy()]
    kinds[here], values[here] = _classify_plain(some.filter(plain))
    others = some.filter(~plain)
    kinds[rest], values[rest] = classify_all(others.to_list())
    untidy = others.str.contains(_UNTIDY)
    if not untidy.any():
        return column, values
    tidied = [tidy(cell) for cell in others.filter(untidy)]
    return column.scatter(rest[untidy.to_numpy()], tidied), values


def _classify_plain(numbers: pl.Series) -> tuple[Integers, Floats]:
    point, comma = (numbers.str.contains(mark, literal=True).to_numpy() for mark in ".,")
    kinds = np.where(point, POINT, np.where(comma, COMMA, NUMBER))
    if point.any() or comma.any():
        unsure = numbers.str.contains(r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$").to_numpy()
        kinds += unsure * (POINT_UNSURE - POINT)
        numbers = numbers.str.replace(",", ".", literal=True)
    return kinds, numbers.cast(pl.Float64).to_numpy()


def refuse_dead_pool() -> None:
    """Refuse to wait for ever in a forked child. Only a trial tells if polars still has threads."""

    def round_trip() -> None:
        pl.DataFrame({"a": [0]}).write_parquet(buffer := io.BytesIO())
        pl.read_parquet(buffer.getvalue())

    trial = threading.Thread(target=round_trip, daemon=True)
    trial.start()
    trial.join(_TRIAL_SECONDS)
    if trial.is_alive():
        raise InputError(
            "Parquet cannot be read in a process that was forked after polars had run. Start "
            'workers with multiprocessing.get_context("spawn"), or read the file before forking.'
        )


def parquet_grid(source: Path | bytes) -> Grid:
    """Return the cells of a Parquet file, a pandas index first."""
    try:
        scan = pl.scan_parquet(source, glob=False, hive_partitioning=False)
        rows = scan.select(pl.len()).collect().item()
        check_shape(rows, len(scan.collect_schema()), bytes_per_cell=28)
        frame = scan.collect()
        pandas = json.loads(pl.read_parquet_metadata(source).get("pandas", "{}"))
        index = [name for name in pandas.get("index_columns", []) if name in frame.columns]
        stored = {c.get("field_name"): c.get("numpy_type") for c in pandas.get("columns", [])}
        frame = frame.select(
            _with_periods(frame[name], str(stored.get(name)))
            for name in dict.fromkeys([*index, *frame.columns])
        )
        orders = ordered_levels(frame) if pl.Enum in frame.dtypes else {}
        frame = pl.DataFrame([part for column in frame for part in _flat(column)])
    except InputError:
        raise
    except (*FAILURES, OSError, ValueError) as error:
        raise InputError(f"The Parquet file cannot be read: {error!s:.200}") from None
    names = ["" if name == PANDAS_INDEX else name for name in frame.columns]
    if not any(names) or not frame.height:
        raise InputError("There is no data: the file has no rows or no columns.")
    # Polars takes some names, such as * or ^x$, for patterns.
    frame.columns = list(map(str, range(frame.width)))
    grid = _frame_grid(grid_of_rows([names], [1]), frame, lambda at, _: frame.to_series(at))
    grid.line_noun, grid.header, grid.usual_decimal = "row", 1, "."
    grid.index_columns, grid.orders = len(index), orders
    return grid


def _with_periods(column: pl.Series, pandas_type: str) -> pl.Series:
    """Spell out pandas' periods, which it stores as counts from 1970. Other columns stay."""
    if not pandas_type.startswith("period["):
        return column
    unit = pandas_type.removeprefix("period[").removesuffix("]").lstrip("0123456789").split("-")[0]

    def spelled(count: int) -> str:
        if unit == "Q":
            return f"{1970 + count // 4}Q{count % 4 + 1}"
        if unit in _PERIOD_UNITS:
            return str(np.array(count, f"datetime64[{_PERIOD_UNITS[unit]}]"))
        return f"{unit}{count}"

    counts = column.to_physical()
    texts = {count: spelled(count) for count in counts.drop_nulls().unique()}
    return pl.Series(column.name, [texts.get(count) for count in counts], pl.String)


def vector_width(column: pl.Series) -> int:
    """Return the length of a column's vectors, or 0 if it holds none of one length."""
    if isinstance(column.dtype, pl.Array):
        return column.dtype.size
    if column.dtype != pl.List:
        return 0
    lengths = column.list.len().drop_nulls().unique()
    return int(lengths[0]) if len(lengths) == 1 else 0


def _flat(column: pl.Series) -> list[pl.Series]:
    """Return a column as numbers or text, and a column of vectors as one for each element."""
    if width := vector_width(column):
        check_shape(len(column), width, bytes_per_cell=28)
        vectors = column.list.to_array(width) if column.dtype == pl.List else column
        parts = (vectors.arr.get(at).alias(f"{column.name} {at + 1}") for at in range(width))
        return [_flat(part)[0] for part in parts]
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration):
        return [pl.Series(column.name, ["" if v is None else str(v) for v in column], pl.String)]
    is_number = column.dtype.is_numeric() or column.dtype == pl.Boolean
    return [column if is_number else column.cast(pl.String)]


def large_grid(data: Bytes, path: Path | None, separator: str, decimal: str | None) -> Grid | None:
    """Return the grid of `delimited_grid`, or None if the lines are not a row each of one width."""
    cut = _end_of_head(data)
    if not cut or not separator.isascii() or data[:cut].count(b'"') % 2:
        return None
    head = delimited_grid(decode(data[:cut], "utf-8"), separator)
    lines = data[:cut].count(b"\n")
    if not head.kinds.size or head.lines[-1] != lines:
        return None
    rows, width = lines * len(data) // cut, head.kinds.shape[1]
    check_shape(rows, width, bytes_per_cell=26)
    is_quoted = data.find(b'"', cut) >= 0
    if is_quoted and _count(data, cut, b'"') % 2:
        return None
    mark = _decimal_mark(head, decimal, data, cut)
    parse = partial(_parse, path or data[:], separator, lines, mark)

    @cache
    def as_text(first_rows: int | None) -> pl.DataFrame:
        check_shape(first_rows or rows, width, bytes_per_cell=40)
        return parse([pl.String] * width, first_rows)

    def spelling(column: int, last_row: int) -> pl.Series:
        try:
            return as_text(_SAMPLED_ROWS if last_row < _SAMPLED_ROWS < rows else None)[:, column]
        except FAILURES:
            raise InputError("A number has a stray quotation mark. Remove it.") from None

    try:
        try:
            frame = parse(_types(head, mark), None)
        except pl.exceptions.ComputeError:
            frame = as_text(None)
    except FAILURES:
        return None
    if is_quoted and not _is_split_alike(data, cut, frame):
        return None
    return _frame_grid(head, frame, spelling)


def _parse(
    source: Path | bytes,
    separator: str,
    skipped: int,
    decimal: str | None,
    types: Sequence[type[pl.DataType]],
    first_rows: int | None,
) -> pl.DataFrame:
    schema = {str(column): kind for column, kind in enumerate(types)}
    return pl.read_csv(
        source,
        glob=False,
        separator=separator,
        has_header=False,
        skip_lines=skipped,
        n_rows=first_rows,
        schema=schema,
        decimal_comma=decimal == ",",
        null_values={name: "NA" for name in schema if schema[name] != pl.String} or None,
    )


def _end_of_head(data: Bytes) -> int:
    """Return where the lines end that are split in Python: enough to pass any title and header."""
    end = 0
    for line in range(_HEAD_LINES):
        end = data.find(b"\n", end) + 1
        if not end or (end > _HEAD_BYTES and line >= _FEWEST_HEAD_LINES):
            break
    return end if end < len(data) else 0


def _decimal_mark(head: Grid, decimal: str | None, data: Bytes, cut: int) -> str | None:
    """Return the decimal mark if it is certain, and polars can be trusted with it."""
    kinds = head.kinds[len(head.kinds) // 2 :, 1:] % AFFIXED
    shown = [mark for mark, kind in ((".", POINT), (",", COMMA)) if (kinds == kind).any()]
    if len(shown) > 1 or (decimal and shown not in ([], [decimal])):
        return None
    # Whether 12.000 beside 800 parts thousands can only be told from the text.
    is_mixed = (kinds == POINT_UNSURE).any(axis=0) & (kinds == NUMBER).any(axis=0)
    if is_mixed.any() and not (decimal or shown):
        return None
    mark = decimal or next(iter(shown), head.usual_decimal)
    # With decimal commas, polars still reads 1.234 as a little over 1.
    return None if mark == "," and data.find(b".", cut) >= 0 else mark


def _types(head: Grid, mark: str | None) -> list[type[pl.DataType]]:
    """Parse as numbers the columns that start with plain ones, but for any that may be labels."""
    kinds = head.kinds[len(head.kinds) // 2 :]
    plain = ((kinds != TEXT) & (kinds < AFFIXED)).all(axis=0) & (kinds >= NUMBER).any(axis=0)
    whole = kinds.max(axis=0) <= NUMBER
    plain[0] &= not whole[0]
    if mark is None:
        return [pl.Int64 if is_whole else pl.String for is_whole in plain & whole]
    return [pl.Float64 if is_plain else pl.String for is_plain in plain]


def _is_split_alike(data: Bytes, cut: int, frame: pl.DataFrame) -> bool:
    """Whether no quotation mark has joined lines, or stands where the two splitters differ."""
    if frame.height != _count(data, cut, b"\n") + (data[-1:] != b"\n"):
        return False
    texts = (column for column in frame if column.dtype == pl.String)
    return not any(column.str.starts_with(' "').any() for column in texts)


def _count(data: Bytes, start: int, byte: bytes) -> int:
    view = np.frombuffer(data, dtype=np.uint8)
    chunks = (view[at : at + _CHUNK_BYTES] for at in range(start, len(view), _CHUNK_BYTES))
    return sum(int(np.count_nonzero(chunk == ord(byte))) for chunk in chunks)
