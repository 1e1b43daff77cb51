"""Opening a file, and choosing its reader by content rather than by name."""

import mmap
import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from proxmap.errors import InputError
from proxmap.reading import decoding, delimited, limits
from proxmap.reading.counted import counted_matrix, starts_with_count
from proxmap.reading.decoding import Bytes
from proxmap.reading.grid import Grid
from proxmap.reading.matrix import RawMatrix
from proxmap.reading.npy import npy_contents
from proxmap.reading.options import SPACES, Options
from proxmap.reading.workbook import XLS_MAGIC, ZIP_MAGIC, workbook_grids
from proxmap.runtime.memory import require_memory

Source = str | os.PathLike[str]
STANDARD_INPUT = "-"
#: From this size on, importing polars costs less than it saves.
LARGE_TEXT_BYTES = 2**20
_MARKUP = re.compile(r'\s*(<(html|!doctype|\?xml|table)|\[?\s*\{\s*")', re.IGNORECASE)
# gzip, bzip2, xz and Zstandard.
_COMPRESSED = (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_HEAD_BYTES = 2**20
_POLARS_RESERVES = 2 * 2**30
_CHUNK_BYTES = 2**24


@dataclass
class Contents:
    """What a file holds: grids by the name of their sheet, or a matrix that needs no layout."""

    grids: dict[str, Grid] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)
    matrix: RawMatrix | None = None


def open_source(source: Source, options: Options) -> Contents:
    """Read a file or standard input as far as its cells."""
    data, path = _read_bytes(source)
    start = data[:200]
    if start.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return Contents(*workbook_grids(data[:], options.sheet))
    if start.startswith(_COMPRESSED):
        raise InputError("This is not text but a compressed file. Unpack it first.")
    if options.sheet is not None:
        raise InputError("`sheet` is for workbooks, and this file is none.")
    if start.startswith(b"PAR1") and b"\0" in start:
        from proxmap.reading.frames import parquet_grid

        return Contents({"": parquet_grid(data[:])})
    if start.startswith(b"\x93NUMPY"):
        found = npy_contents(data[:], options)
        return Contents({"": found}) if isinstance(found, Grid) else Contents(matrix=found)
    return _text_contents(data, path, options)


def _read_bytes(source: Source) -> tuple[Bytes, Path | None]:
    """Return the bytes, and the path if they are mapped from it rather than copied."""
    try:
        if source == STANDARD_INPUT:
            return _read_stream(sys.stdin.buffer), None
        path = Path(source).expanduser()
        if path.is_dir():
            raise InputError("This is a folder. Name the file or files in it.")
        with path.open("rb") as file:
            _check_size(size := path.stat().st_size)
            if size <= LARGE_TEXT_BYTES:
                return _read_stream(file), None
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path.resolve()
    except FileNotFoundError:
        raise InputError("There is no such file.") from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror or error}.") from None


def _read_stream(stream: BinaryIO) -> bytes:
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        _check_size(sum(map(len, chunks)))
    return b"".join(chunks)


def _check_size(size: int) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(
            f"The file is larger than the limit of {limits.FILE_BYTES / 2**30:g} GiB. "
            + limits.USE_PARQUET
        )
    require_memory(2 * size, "Reading the file", limits.USE_PARQUET)


def _text_contents(data: Bytes, path: Path | None, options: Options) -> Contents:
    encoding = options.encoding or decoding.guess_encoding(data)
    notes = [] if options.encoding else decoding.encoding_notes(encoding)
    if not decoding.is_utf8(encoding):
        require_memory(6 * len(data), "Decoding the text", "Save it as UTF-8.")
        data, path = decoding.decode(data[:], encoding).encode(errors="replace"), None
    head = data[:_HEAD_BYTES].decode("utf-8-sig", errors="ignore")
    if _MARKUP.match(head):
        raise InputError("This is a web page, XML or JSON. Save its table as CSV or xlsx.")
    if delimited.BRACKETED.match(head):
        text = delimited.without_brackets(decoding.decode(data[:], "utf-8"))
        return _text_contents(text.encode(), None, replace(options, encoding="utf-8"))
    if options.kind in (None, "matrix") and options.header is None and starts_with_count(head):
        require_memory(6 * len(data), "Reading the matrix", "Save it as .npy.")
        if matrix := counted_matrix(decoding.decode(data[:], "utf-8")):
            matrix.notes[:0] = notes
            return Contents(matrix=matrix)
    separator = options.separator or delimited.guess_separator(head)
    grid = _text_grid(data, path, separator, options.decimal)
    grid.by_program = separator == "\t" and decoding.is_utf8(encoding)
    grid.notes = notes + ([] if options.separator else delimited.separator_notes(separator))
    return Contents({"": grid})


def _text_grid(data: Bytes, path: Path | None, separator: str, decimal: str | None) -> Grid:
    # Polars ends the process if it cannot reserve what it wants.
    has_room = limits.has_address_space(_POLARS_RESERVES + 8 * len(data))
    if len(data) > LARGE_TEXT_BYTES and separator != SPACES and has_room:
        from proxmap.reading.large_text import large_grid

        if grid := large_grid(data, path, separator, decimal):
            return grid
    data = data[:]
    cells = data.count(separator.encode()) + 2 * max(data.count(b"\n"), data.count(b"\r"))
    cells = min(cells, len(data) // 2)
    require_memory(80 * cells + 6 * len(data), "Reading this text", limits.USE_PARQUET)
    return delimited.delimited_grid(decoding.decode(data, "utf-8"), separator)
