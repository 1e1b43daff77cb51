"""Opening a file, and choosing its reader by content rather than by name."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from proxmap.errors import InputError
from proxmap.reading import decoding, delimited, limits
from proxmap.reading.counted import counted_matrix, starts_with_count
from proxmap.reading.grid import Grid
from proxmap.reading.matrix import RawMatrix
from proxmap.reading.options import SPACES, Options
from proxmap.reading.workbook import XLS_MAGIC, ZIP_MAGIC, workbook_grids
from proxmap.runtime.memory import require_memory

Source = str | os.PathLike[str]
STANDARD_INPUT = "-"
#: From this size on, importing polars costs less than it saves.
LARGE_TEXT_BYTES = 2**20
_HEAD_BYTES = 2**20
_CHUNK_BYTES = 2**24


@dataclass
class Contents:
    """What a file holds: grids by the name of their sheet, or a matrix that needs no layout."""

    grids: dict[str, Grid] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)
    matrix: RawMatrix | None = None


def open_source(source: Source, options: Options) -> Contents:
    """Read a file or standard input as far as its cells."""
    data = _read_bytes(source)
    if data.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return Contents(*workbook_grids(data, options.sheet))
    if options.sheet is not None:
        raise InputError("`sheet` is for workbooks, and this file is none.")
    if data.startswith(b"PAR1") and (data.endswith(b"PAR1") or b"\0" in data[:200]):
        from proxmap.reading.frames import parquet_grid

        return Contents({"": parquet_grid(data)})
    if data.startswith(b"\x93NUMPY"):
        from proxmap.reading.npy import npy_contents

        found = npy_contents(data, options)
        return Contents({"": found}) if isinstance(found, Grid) else Contents(matrix=found)
    return _text_contents(data, options)


def _read_bytes(source: Source) -> bytes:
    try:
        if source == STANDARD_INPUT:
            return _read_stream(sys.stdin.buffer)
        path = Path(source).expanduser()
        if path.is_dir():
            raise InputError("This is a folder. Name the file or files in it.")
        with path.open("rb") as file:
            if not path.is_file():
                return _read_stream(file)
            _check_size(path.stat().st_size)
            return file.read()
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


def _text_contents(data: bytes, options: Options) -> Contents:
    encoding = options.encoding or decoding.guess_encoding(data)
    notes = [] if options.encoding else decoding.encoding_notes(encoding)
    if not decoding.is_utf8(encoding):
        data = decoding.decode(data, encoding).encode(errors="replace")
    head = data[:_HEAD_BYTES].decode("utf-8-sig", errors="ignore")
    if head.lstrip()[:5].lower() in ("<html", "<!doc", "<?xml", "<tabl") or head[:2] in (
        '{"',
        "[{",
    ):
        raise InputError("This is a web page, XML or JSON. Save its table as CSV or xlsx.")
    if options.kind in (None, "matrix") and options.header is None and starts_with_count(head):
        require_memory(6 * len(data), "Reading the matrix", "Save it as .npy.")
        if matrix := counted_matrix(decoding.decode(data, "utf-8")):
            matrix.notes[:0] = notes
            return Contents(matrix=matrix)
    separator = options.separator or delimited.guess_separator(head)
    grid = None
    if len(data) > LARGE_TEXT_BYTES and separator != SPACES:
        from proxmap.reading.large_text import large_grid

        grid = large_grid(data, separator, options.decimal)
    if grid is None:
        cells = data.count(separator.encode()) + 2 * data.count(b"\n")
        require_memory(100 * cells + 6 * len(data), "Reading this text", limits.USE_PARQUET)
        grid = delimited.delimited_grid(decoding.decode(data, "utf-8"), separator)
    grid.notes = notes + ([] if options.separator else delimited.separator_notes(separator))
    return Contents({"": grid})
