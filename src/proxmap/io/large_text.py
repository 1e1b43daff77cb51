"""Splitting a large text with polars, into the grid that `delimited` would give."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import polars as pl

from proxmap.errors import InputError
from proxmap.io.cells import AFFIXED, COMMA, NUMBER, POINT, TEXT
from proxmap.io.decoding import Bytes, decode
from proxmap.io.frames import frame_grid
from proxmap.io.grid import Grid
from proxmap.io.options import check_shape
from proxmap.io.text import delimited_grid

_HEAD_LINES = 200
_HEAD_BYTES = 2**17
# Columns are judged by fewer rows than this, so only these need be parsed again as text.
_SAMPLED_ROWS = 21_000
_FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)
_CHUNK_BYTES = 2**20


def large_grid(data: Bytes, path: Path | None, separator: str, decimal: str | None) -> Grid | None:
    """Return the cells of UTF-8 text, or None if its lines are not one row each of one width."""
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
        except _FAILURES:
            raise InputError("A number has a stray quotation mark. Remove it.") from None

    try:
        try:
            frame = parse(_types(head, mark), None)
        except pl.exceptions.ComputeError:
            frame = as_text(None)
    except _FAILURES:
        return None
    if is_quoted and not _is_split_alike(data, cut, frame):
        return None
    return frame_grid(head, frame, spelling)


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
        if not end or (end > _HEAD_BYTES and line >= 8):
            break
    return end if end < len(data) else 0


def _decimal_mark(head: Grid, decimal: str | None, data: Bytes, cut: int) -> str | None:
    """Return the decimal mark if it is certain, and polars can be trusted with it."""
    kinds = head.kinds[len(head.kinds) // 2 :, 1:] % AFFIXED
    shown = [mark for mark, kind in ((".", POINT), (",", COMMA)) if (kinds == kind).any()]
    if len(shown) > 1 or (decimal and shown not in ([], [decimal])):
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
