"""Opening a file, and choosing its reader by content rather than by name."""

import io
import math
import mmap
import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from tokenize import TokenError
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

from proxmap.core.arrays import Floats, Integers
from proxmap.core.matrices import object_count
from proxmap.core.memory import require_memory
from proxmap.errors import InputError
from proxmap.io.cells import NUMBER, Grid
from proxmap.io.matrix import RawMatrix, empty_square
from proxmap.io.options import (
    FILE_BYTES,
    SPACES,
    USE_PARQUET,
    Options,
    check_shape,
    has_address_space,
)
from proxmap.io.phylip import counted_matrix, starts_with_count
from proxmap.io.text import (
    BRACKETED,
    Bytes,
    decode,
    delimited_grid,
    encoding_notes,
    guess_encoding,
    guess_separator,
    is_utf8,
    separator_notes,
    without_brackets,
)
from proxmap.io.workbook import XLS_MAGIC, ZIP_MAGIC, workbook_grids

FileName = str | os.PathLike[str]
STANDARD_INPUT = "-"
#: From this size on, importing polars costs less than it saves.
LARGE_TEXT_BYTES = 2**20
_MARKUP = re.compile(r'\s*(<(html|!doctype|\?xml|table)|\[?\s*\{\s*")', re.IGNORECASE)
# gzip, bzip2, xz and Zstandard.
_COMPRESSED = (b"\x1f\x8b", b"BZh91AY", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
# So much of a file shows its signature, and so much of a text its form.
_SIGNATURE_BYTES, _HEAD_BYTES = 200, 2**20
# The address space that polars takes for its threads, whatever it reads.
_POLARS_RESERVES = 2 * 2**30
# A stream's size is checked after each piece of this size.
_CHUNK_BYTES = 2**24


@dataclass
class Contents:
    """What a file holds: grids by the name of their sheet, or a matrix that needs no layout."""

    grids: dict[str, Grid] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)
    matrix: RawMatrix | None = None


def open_file(source: FileName, options: Options) -> Contents:
    """Read a file or standard input as far as its cells."""
    data, path = _read_bytes(source)
    start = data[:_SIGNATURE_BYTES]
    if start.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return Contents(*workbook_grids(data[:], options.sheet))
    if start.startswith(_COMPRESSED):
        raise InputError("This is not text but a compressed file. Unpack it first.")
    if options.sheet is not None:
        raise InputError("`sheet` is for workbooks, and this file is none.")
    if start.startswith(b"PAR1") and b"\0" in start:
        from proxmap.io.columnar import parquet_grid

        return Contents({"": parquet_grid(data[:])})
    if start.startswith(b"\x93NUMPY"):
        found = npy_contents(data[:], options)
        return Contents({"": found}) if isinstance(found, Grid) else Contents(matrix=found)
    return _text_contents(data, path, options)


def _read_bytes(source: FileName) -> tuple[Bytes, Path | None]:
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
    if size > FILE_BYTES:
        raise InputError(
            f"The file is larger than the limit of {FILE_BYTES / 2**30:g} GiB. " + USE_PARQUET
        )
    require_memory(2 * size, "Reading the file", USE_PARQUET)


def _text_contents(data: Bytes, path: Path | None, options: Options) -> Contents:
    encoding = options.encoding or guess_encoding(data)
    notes = [] if options.encoding else encoding_notes(encoding)
    if not is_utf8(encoding):
        require_memory(6 * len(data), "Decoding the text", "Save it as UTF-8.")
        data, path = decode(data[:], encoding).encode(errors="replace"), None
    head = data[:_HEAD_BYTES].decode("utf-8-sig", errors="ignore")
    if _MARKUP.match(head):
        raise InputError("This is a web page, XML or JSON. Save its table as CSV or xlsx.")
    if BRACKETED.match(head):
        text = without_brackets(decode(data[:], "utf-8"))
        return _text_contents(text.encode(), None, replace(options, encoding="utf-8"))
    if options.kind in (None, "matrix") and options.header is None and starts_with_count(head):
        require_memory(6 * len(data), "Reading the matrix", "Save it as .npy.")
        if matrix := counted_matrix(decode(data[:], "utf-8")):
            matrix.notes[:0] = notes
            return Contents(matrix=matrix)
    separator = options.separator or guess_separator(head)
    grid = _text_grid(data, path, separator, options.decimal)
    grid.by_program = separator == "\t" and is_utf8(encoding)
    grid.notes = notes + ([] if options.separator else separator_notes(separator))
    return Contents({"": grid})


def _text_grid(data: Bytes, path: Path | None, separator: str, decimal: str | None) -> Grid:
    # Polars ends the process if it cannot reserve what it wants.
    has_room = has_address_space(_POLARS_RESERVES + 8 * len(data))
    if len(data) > LARGE_TEXT_BYTES and separator != SPACES and has_room:
        from proxmap.io.columnar import large_grid

        if grid := large_grid(data, path, separator, decimal):
            return grid
    data = data[:]
    cells = data.count(separator.encode()) + 2 * max(data.count(b"\n"), data.count(b"\r"))
    cells = min(cells, len(data) // 2)
    require_memory(80 * cells + 6 * len(data), "Reading this text", USE_PARQUET)
    return delimited_grid(decode(data, "utf-8"), separator)


@dataclass
class _ArrayTexts:
    values: Floats

    def row(self, row: int) -> list[str]:
        return _spelled(self.values[row])

    def column(self, column: int, rows: Integers) -> list[str]:
        return _spelled(self.values[rows, column])


def _spelled(values: Floats) -> list[str]:
    return ["" if math.isnan(v) else repr(v).removesuffix(".0") for v in values.tolist()]


def npy_contents(data: bytes, options: Options) -> Grid | RawMatrix:
    """Return the cells of an array, or the matrix of a list such as SciPy's ``pdist`` gives."""
    values = _array(data)
    if values.ndim == 1 and options.kind != "table":
        square = empty_square(object_count(len(values)))
        upper = np.triu(np.ones(square.shape, dtype=bool), 1)
        square[upper] = square.T[upper] = values
        np.fill_diagonal(square, 0 if options.similarity is None else np.nan)
        return RawMatrix(square, None)
    values = values.reshape(len(values), -1)
    kinds = np.multiply(~np.isnan(values), NUMBER, dtype=np.uint8, order="F")
    return Grid(kinds, values, _ArrayTexts(values), np.arange(1, len(values) + 1), "row", header=0)


def _array(data: bytes) -> Floats:
    """Check the header against the file's size, since loading would trust it."""
    stream = io.BytesIO(data)
    try:
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, by_columns, kind = read_header(stream)
    except (ValueError, SyntaxError, TokenError, TypeError) as error:
        raise InputError(f"The .npy file is damaged: {error!s:.100}") from None
    if kind.kind not in "biuf" or len(shape) not in (1, 2) or min(shape) < 1:
        raise InputError(
            f"The array has shape {shape} and type {kind}. Save real numbers in one or two "
            "dimensions, with at least one row and column."
        )
    if math.prod(shape) * kind.itemsize > len(data) - stream.tell():
        raise InputError(f"The .npy file is cut short: it should hold an array of shape {shape}.")
    check_shape(shape[0], math.prod(shape[1:]), bytes_per_cell=20)
    flat = np.frombuffer(data, kind, math.prod(shape), stream.tell())
    return flat.reshape(shape, order="F" if by_columns else "C").astype(np.float64, copy=False)
