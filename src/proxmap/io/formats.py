"""Opening a file, and choosing its reader by content rather than by name."""

import io
import math
import mmap
import multiprocessing
import os
import re
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy

from proxmap.core.matrices import JUDGED_CORNER, looks_like_matrix, object_count
from proxmap.core.memory import require_memory
from proxmap.errors import InputError
from proxmap.io import foreign
from proxmap.io.archives import check_size, read_stream, unpacked
from proxmap.io.cells import Grid, grid_of_array
from proxmap.io.matrix import BY_POSITION, RawMatrix, empty_square
from proxmap.io.nexus import mega_matrix, nexus_matrix
from proxmap.io.options import (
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
_TABLES = {
    rb"\x89HDF": foreign.biom_grid,
    rb"\$FL[23]": foreign.spss_grid,
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": foreign.stata_grid,
}
_BIOM_JSON = b"Biological Observation Matrix"
_MATRICES = {r"(?i)\s*#mega\b": mega_matrix, r"(?i)\s*#nexus\b": nexus_matrix}
_UNPACK, _EXPORT = "Unpack it first.", "Export its table as CSV."
#: Formats that are only named, lest they be read as text.
_UNREAD = {
    rb"\x28\xb5\x2f\xfd": f"a file compressed with Zstandard. {_UNPACK}",
    rb"7z\xbc\xaf|Rar!\x1a|(?s:.{257})ustar(  )?\0": f"a tar, 7z or RAR archive. {_UNPACK}",
    rb"RD[XA][23]\n|X\n\0\0\0": f"a file of R's own. {_EXPORT}",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}": f"a SAS file. {_EXPORT}",
    rb"ARROW1\0": "an Arrow or Feather file. Save its table as Parquet.",
    rb"SQLite format 3\0": f"an SQLite database. {_EXPORT}",
    rb"%PDF-": f"a PDF document. {_EXPORT}",
    rb"(?i).*\r?\n *\( *\d*I\d+ *,.*F\d+\.\d.*\)": f"a Canoco (Cornell, CEP) file. {_EXPORT}",
}
# So much of a file shows its signature, and so much of a text its form.
_SIGNATURE_BYTES, _HEAD_BYTES = 512, 2**20
# The address space that polars takes for its threads, whatever it reads.
_POLARS_RESERVES = 2 * 2**30
# A forked child inherits the pool of polars without its threads, and would wait for them for ever.
_polars_may_hang = (
    "polars" in sys.modules
    and multiprocessing.parent_process() is not None
    and multiprocessing.get_start_method(allow_none=True) == "fork"
)


def _after_fork() -> None:
    global _polars_may_hang
    _polars_may_hang = "polars" in sys.modules


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


@dataclass
class Contents:
    """What a file holds: grids by the name of their sheet, or a matrix that needs no layout."""

    grids: dict[str, Grid] = field(default_factory=dict)
    sheets: list[str] = field(default_factory=list)
    matrix: RawMatrix | None = None


def open_file(source: FileName, options: Options) -> Contents:
    """Read a file or standard input as far as its cells."""
    data, path = _read_bytes(source)
    if (inner := unpacked(data)) is not data:
        data, path = inner, None
    start = data[:_SIGNATURE_BYTES]
    if start.startswith((ZIP_MAGIC, XLS_MAGIC)):
        return Contents(*workbook_grids(data[:], options.sheet))
    for signature, what in _UNREAD.items():
        if re.match(signature, start):
            raise InputError(f"This is {what}")
    if options.sheet is not None:
        raise InputError("`sheet` is for workbooks, and this file is none.")
    if start.startswith(b"PAR1") and b"\0" in start:
        from proxmap.io.columnar import parquet_grid, refuse_dead_pool

        if _polars_may_hang:
            refuse_dead_pool()
        return Contents({"": parquet_grid(path or data[:])})
    if start.startswith(b"\x93NUMPY"):
        found = npy_contents(data[:], options)
        return Contents({"": found}) if isinstance(found, Grid) else Contents(matrix=found)
    for signature, reader in _TABLES.items():
        if re.match(signature, start):
            return Contents({"": reader(data[:])})
    if start.lstrip().startswith(b"{") and data.find(_BIOM_JSON) >= 0:
        return Contents({"": foreign.biom_grid(data[:])})
    return _text_contents(data, path, options)


def _read_bytes(source: FileName) -> tuple[Bytes, Path | None]:
    """Return the bytes, and the path if they are mapped from it rather than copied."""
    try:
        if source == STANDARD_INPUT:
            return read_stream(sys.stdin.buffer), None
        path = Path(source).expanduser()
        if path.is_dir():
            raise InputError("This is a folder. Name the file or files in it.")
        with path.open("rb") as file:
            check_size(size := path.stat().st_size)
            if size <= LARGE_TEXT_BYTES:
                return read_stream(file), None
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path.resolve()
    except FileNotFoundError:
        raise InputError("There is no such file.") from None
    except OSError as error:
        raise InputError(f"The file cannot be read: {error.strerror or error}.") from None


def _text_contents(data: Bytes, path: Path | None, options: Options) -> Contents:
    encoding = options.encoding or guess_encoding(data)
    notes = [] if options.encoding else encoding_notes(encoding)
    if not is_utf8(encoding):
        require_memory(6 * len(data), "Decoding the text", "Save it as UTF-8.")
        data, path = decode(data[:], encoding).encode(errors="replace"), None
    head = data[:_HEAD_BYTES].decode("utf-8-sig", errors="ignore")
    if _MARKUP.match(head):
        raise InputError("This is a web page, XML or JSON. Save its table as CSV or xlsx.")
    for signature, reader in _MATRICES.items():
        if re.match(signature, head):
            require_memory(30 * len(data), "Reading the matrix", "Save it as .npy.")
            declared = reader(decode(data[:], "utf-8"))
            declared.notes[:0] = notes
            return Contents(matrix=declared)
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
    if options.header is None:
        foreign.apply_orange_header(grid)
    return Contents({"": grid})


def _text_grid(data: Bytes, path: Path | None, separator: str, decimal: str | None) -> Grid:
    # Polars ends the process if it cannot reserve what it wants.
    has_room = has_address_space(_POLARS_RESERVES + 8 * len(data))
    if len(data) > LARGE_TEXT_BYTES and separator != SPACES and has_room and not _polars_may_hang:
        from proxmap.io.columnar import large_grid

        if grid := large_grid(data, path, separator, decimal):
            return grid
    data = data[:]
    cells = data.count(separator.encode()) + 2 * max(data.count(b"\n"), data.count(b"\r"))
    cells = min(cells, len(data) // 2)
    require_memory(80 * cells + 6 * len(data), "Reading this text", USE_PARQUET)
    return delimited_grid(decode(data, "utf-8"), separator)


def npy_contents(data: bytes, options: Options) -> Grid | RawMatrix:
    """Return the cells of an array, or the matrix of a list such as SciPy's ``pdist`` gives."""
    values = _array(data)
    if values.ndim == 1 and options.kind != "table":
        square = empty_square(object_count(len(values)))
        upper = np.triu(np.ones(square.shape, dtype=bool), 1)
        square[upper] = square.T[upper] = values
        np.fill_diagonal(square, 0 if options.rule is None else np.nan)
        return RawMatrix(square, None)
    # A large matrix stays as it is stored: a grid of its cells would take five times the memory.
    is_plain = options.kind in (None, "matrix") and options.label_column is None
    is_large = len(values) > JUDGED_CORNER and values.dtype.kind == "f"
    if is_plain and is_large and looks_like_matrix(values) and not np.diagonal(values).any():
        return RawMatrix(values, None, [BY_POSITION])
    return grid_of_array(values.reshape(len(values), -1).astype(np.float64, copy=False))


def _array(data: bytes) -> np.ndarray:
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
    return flat.reshape(shape, order="F" if by_columns else "C")
