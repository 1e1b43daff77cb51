"""Splitting a large text with polars, into the grid that `delimited` would give."""

from functools import cache

import numpy as np
import polars as pl

from proxmap.reading import limits
from proxmap.reading.cells import AFFIXED, COMMA, NUMBER, POINT, TEXT
from proxmap.reading.decoding import decode
from proxmap.reading.delimited import delimited_grid
from proxmap.reading.frames import frame_grid
from proxmap.reading.grid import Grid

_HEAD_LINES = 200
_HEAD_BYTES = 2**17
_CHUNK_BYTES = 2**20


def large_grid(data: bytes, separator: str, decimal: str | None) -> Grid | None:
    """Return the cells of UTF-8 text, or None if its lines are not one row each of one width."""
    cut = _end_of_head(data)
    if not cut or not separator.isascii() or data.count(b'"', 0, cut) % 2:
        return None
    head = delimited_grid(decode(data[:cut], "utf-8"), separator)
    lines = data.count(b"\n", 0, cut)
    if not head.kinds.size or head.lines[-1] != lines:
        return None
    width = head.kinds.shape[1]
    limits.check_shape(lines * len(data) // cut, width, bytes_per_cell=26)
    names = [str(column) for column in range(width)]
    all_text: dict[str, type[pl.DataType]] = dict.fromkeys(names, pl.String)
    mark = _decimal_mark(head, decimal, data, cut)

    def parse(schema: dict[str, type[pl.DataType]]) -> pl.DataFrame:
        return pl.read_csv(
            data,
            separator=separator,
            has_header=False,
            skip_lines=lines,
            schema=schema,
            decimal_comma=mark == ",",
            null_values={name: "NA" for name in names if schema[name] != pl.String} or None,
        )

    @cache
    def text_frame() -> pl.DataFrame:
        limits.check_shape(lines * len(data) // cut, width, bytes_per_cell=40)
        return parse(all_text)

    def strings(column: int) -> pl.Series:
        source = frame if frame.dtypes[column] == pl.String else text_frame()
        return source.to_series(column)

    try:
        try:
            frame = parse(dict(zip(names, _types(head, mark), strict=True)))
        except pl.exceptions.ComputeError:
            frame = text_frame()
    except pl.exceptions.PolarsError:
        return None
    if not _is_split_alike(data, cut, frame):
        return None
    return frame_grid(head, frame, strings)


def _end_of_head(data: bytes) -> int:
    """Return where the lines end that are split in Python: enough to pass any title and header."""
    end = 0
    for line in range(_HEAD_LINES):
        end = data.find(b"\n", end) + 1
        if not end or (end > _HEAD_BYTES and line >= 8):
            break
    return end if end < len(data) else 0


def _decimal_mark(head: Grid, decimal: str | None, data: bytes, cut: int) -> str | None:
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
    whole = (kinds <= NUMBER).all(axis=0)
    plain[0] &= not whole[0]
    if mark is None:
        return [pl.Int64 if is_whole else pl.String for is_whole in plain & whole]
    return [pl.Float64 if is_plain else pl.String for is_plain in plain]


def _is_split_alike(data: bytes, cut: int, frame: pl.DataFrame) -> bool:
    """Whether no quotation mark has joined lines, or stands where the two splitters differ."""
    if data.find(b'"', cut) < 0:
        return True
    view = np.frombuffer(data, dtype=np.uint8)
    starts = range(cut, len(data), _CHUNK_BYTES)
    ends = sum(np.count_nonzero(view[at : at + _CHUNK_BYTES] == 10) for at in starts)
    if frame.height != ends + (not data.endswith(b"\n")):
        return False
    texts = (column for column in frame if column.dtype == pl.String)
    return not any(column.str.starts_with(' "').any() for column in texts)
