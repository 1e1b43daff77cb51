"""The sheets of xlsx, xls and ods workbooks."""

import datetime
import io
import re
import zipfile
import zlib
from collections.abc import Iterator

import numpy as np

from proxmap.core.labels import choose_one
from proxmap.core.memory import require_memory
from proxmap.errors import InputError
from proxmap.io.cells import NUMBER, Grid, grid_of_rows
from proxmap.io.options import SHEET_CELLS, UNPACKED_WORKBOOK_BYTES, check_shape, is_mostly_void

ZIP_MAGIC = b"PK\x03\x04"
XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_SAVE_AS_CSV = "Save the table as CSV or Parquet."
# A cell that closes at once has a format but no value, and takes no room.
_XLSX_CELL = re.compile(
    rb"""[<:]c\s[^<>]{0,200}?\br=["']([A-Za-z]{1,3})(\d{1,9})["'][^<>/]*>(?!</)"""
)
_ODS_PART = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([\s/][^<>]*)?>")
_REPEATED = re.compile(rb"""-repeated=["'](\d{1,12})""")
# An archive is measured in pieces, each cut at the last tag, which is no longer than this.
_CHUNK, _LONGEST_TAG = 2**22, 1000


def workbook_grids(data: bytes, sheet: str | int | None) -> tuple[dict[str, Grid], list[str]]:
    """Return the chosen sheet, or all that are visible, and the names of all sheets."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    if data.startswith(ZIP_MAGIC):
        _check_archive(data)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = [s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet]
        names = [s.name for s in sheets]
        chosen = [s.name for s in sheets if s.visible == SheetVisibleEnum.Visible]
        if sheet is not None:
            chosen = [names[choose_one("sheet", sheet, names, "sheet")]]
        grids = {}
        for name in chosen:
            cells = book.get_sheet_by_name(name, load_merged_cells=False)
            check_shape(cells.height, cells.width, bytes_per_cell=150)
            grids[name] = _grid(cells.to_python(), first_row=(cells.start or (0, 0))[0] + 1)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except BaseException as error:  # A panic in the parser is no Exception.
        raise _damaged(error) from None
    return grids, names


def _grid(rows: list[list], first_row: int) -> Grid:
    grid = grid_of_rows(
        [[_text(cell) for cell in row] for row in rows], range(first_row, first_row + len(rows))
    )
    # A number stored as such says nothing about how the numbers stored as text are spelled.
    stored = np.array([[type(cell) is float for cell in row] for row in rows], dtype=bool)
    grid.kinds[stored.reshape(grid.kinds.shape) & (grid.kinds > NUMBER)] = NUMBER
    grid.line_noun = "row"
    return grid


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell)


def _damaged(error: BaseException) -> InputError:
    return InputError(f"This is no workbook, or a damaged one ({error!s:.100}). {_SAVE_AS_CSV}")


def _check_archive(data: bytes) -> None:
    """Measure a workbook before the parser allocates it: a failure there ends the process."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > UNPACKED_WORKBOOK_BYTES:
            raise InputError(
                f"The workbook unpacks to {unpacked / 2**30:,.1f} GiB, and the limit is "
                f"{UNPACKED_WORKBOOK_BYTES / 2**30:g} GiB. {_SAVE_AS_CSV}"
            )
        require_memory(4 * unpacked, "Unpacking the workbook", _SAVE_AS_CSV)
        for part in archive.infolist():
            measure = _ods_extents if part.filename == "content.xml" else _xlsx_extents
            for extent in measure(_chunks(archive, part)):
                _check_extent(*extent)
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError) as error:
        raise _damaged(error) from None


def _chunks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a part of the archive in pieces that end before a tag."""
    with archive.open(part) as stream:
        rest = b""
        while chunk := stream.read(_CHUNK):
            cut = max(0, chunk.rfind(b"<", -_LONGEST_TAG)) or len(chunk)
            yield rest + chunk[:cut]
            rest = chunk[cut:]
        yield rest


def _xlsx_extents(chunks: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    """Yield the last row and column of a sheet, and its number of cells."""
    rows = columns = filled = 0
    for chunk in chunks:
        if cells := _XLSX_CELL.findall(chunk):
            letters, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            columns = max(columns, *map(_column_number, set(letters)))
            filled += len(cells)
    yield rows, columns, filled


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters.upper())))


def _ods_extents(chunks: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    """Yield the same for each sheet of a format that counts repeated rows and cells."""
    rows = columns = filled = row = column = 0
    for tag, attributes in (part for chunk in chunks for part in _ODS_PART.findall(chunk)):
        repeats = int(found[1]) if (found := _REPEATED.search(attributes)) else 1
        if tag == b"table":
            yield rows, columns, filled
            rows = columns = filled = row = 0
        elif tag == b"table-row":
            row, column = row + repeats, 0
        else:
            column += repeats
            if b"value-type" in attributes:
                rows, columns, filled = row, max(columns, column), filled + repeats
    yield rows, columns, filled


def _check_extent(rows: int, columns: int, filled: int) -> None:
    if rows * columns > SHEET_CELLS or is_mostly_void(rows * columns, filled):
        raise InputError(
            f"A sheet has {filled:,} cells with values, which reach to row {rows:,} and column "
            f"{columns:,}. Delete any stray cell far from the table (Ctrl+End finds it). The limit "
            f"is {SHEET_CELLS:,} cells; beyond it, save the table as CSV or Parquet."
        )
    require_memory(40 * rows * columns, "Opening the workbook", _SAVE_AS_CSV)
