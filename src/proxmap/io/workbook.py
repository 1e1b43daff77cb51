"""The sheets of xlsx, xls and ods workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import unescape

from proxmap.core.labels import choose_one
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.errors import InputError, listed
from proxmap.io.cells import Grid, grid_of_values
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
# A formula's cell, its other attributes, and the value that was last calculated.
_FORMULA = re.compile(
    rb"""<c r="(\w+)"([^<>]*)><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v>([^<]*)</v>|<v ?/>)?</c>"""
)
_HIDDEN = re.compile(rb"""<(row|col) (?=[^<>]*\bhidden="(?:1|true)")[^<>]*?\b(?:r|min)="(\d+)""")
# An archive is measured in pieces, each cut at the last cell or tag within so many bytes.
_CHUNK, _LONGEST_TAG = 2**22, 1000


@dataclass
class _Unseen:
    """What a sheet of xlsx has that its values do not show."""

    hidden: list[str] = field(default_factory=list)
    #: The first formula without a value, and the first whose value is 0.
    blank: str = ""
    zero: str = ""
    has_results: bool = False

    def watch(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Take note of each piece of the sheet, and pass it on."""
        for chunk in chunks:
            for noun, number in _HIDDEN.findall(chunk) if b"hidden=" in chunk else ():
                self.hidden.append(f"{'row' if noun == b'row' else 'column'} {int(number)}")
            for cell, attributes, value in _FORMULA.findall(chunk) if b"<f" in chunk else ():
                if value == b"0":
                    self.zero = self.zero or cell.decode()
                elif value or b'"str"' in attributes:
                    self.has_results = True
                else:
                    self.blank = self.blank or cell.decode()
            yield chunk

    def tell(self, grid: Grid, awaits_calculation: bool) -> None:
        """Give the grid its note and its refusal. Some programs store 0 for every formula."""
        if self.hidden:
            text = f"Hidden in the workbook, but read: {listed(self.hidden)}; see `exclude`."
            grid.notes.append(Note("hidden-cells", text))
        if cell := self.blank or (self.zero if awaits_calculation and not self.has_results else ""):
            grid.refusal = (
                f"The formula in cell {cell} was never calculated, so it has no value. Open the "
                "workbook in a spreadsheet program, recalculate it and save it."
            )


def workbook_grids(data: bytes, sheet: str | int | None) -> tuple[dict[str, Grid], list[str]]:
    """Return the chosen sheet, or all that are visible, and the names of all sheets."""
    from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

    unseen, awaits_calculation = _check_archive(data) if data.startswith(ZIP_MAGIC) else ({}, False)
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
            check_shape(cells.height, (cells.end or (0, 0))[1] + 1, bytes_per_cell=150)
            # Blank columns to the left stay, so that columns keep their numbers.
            top, left = cells.start or (0, 0)
            rows = [[""] * left + row for row in cells.to_python()] if left else cells.to_python()
            grids[name] = grid_of_values(rows, top + 1)
            unseen.get(name, _Unseen()).tell(grids[name], awaits_calculation)
    except (InputError, KeyboardInterrupt, SystemExit):
        raise
    except PasswordError:
        raise InputError("The workbook has a password. Save a copy without one.") from None
    except BaseException as error:  # A panic in the parser is no Exception.
        raise _damaged(error) from None
    return grids, names


def _damaged(error: BaseException) -> InputError:
    return InputError(f"This is no workbook, or a damaged one ({error!s:.100}). {_SAVE_AS_CSV}")


def _check_archive(data: bytes) -> tuple[dict[str, _Unseen], bool]:
    """Measure a workbook before the parser allocates it: a failure there ends the process.

    Return what each sheet hides, and whether the workbook asks to be calculated when it is opened.
    """
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        unpacked = sum(part.file_size for part in archive.infolist())
        if unpacked > UNPACKED_WORKBOOK_BYTES:
            raise InputError(
                f"The workbook unpacks to {unpacked / 2**30:,.1f} GiB, and the limit is "
                f"{UNPACKED_WORKBOOK_BYTES / 2**30:g} GiB. {_SAVE_AS_CSV}"
            )
        require_memory(4 * unpacked, "Unpacking the workbook", _SAVE_AS_CSV)
        unseen = {name: _Unseen() for name in archive.namelist()}
        for part in archive.infolist():
            measure = _ods_extents if part.filename == "content.xml" else _xlsx_extents
            for extent in measure(unseen[part.filename].watch(_chunks(archive, part))):
                _check_extent(*extent)
        book, links = (
            archive.read(name).decode(errors="replace") if name in unseen else ""
            for name in ("xl/workbook.xml", "xl/_rels/workbook.xml.rels")
        )
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, ValueError, OSError) as error:
        raise _damaged(error) from None
    parts = {
        link.get("Id"): "xl/" + link.get("Target", "").removeprefix("/xl/")
        for link in _attributes("Relationship", links)
    }
    sheets = {s.get("name", ""): parts.get(s.get("id")) for s in _attributes("sheet", book)}
    by_sheet = {name: unseen[part] for name, part in sheets.items() if part in unseen}
    return by_sheet, 'fullCalcOnLoad="1"' in book


def _attributes(tag: str, xml: str) -> Iterator[dict[str, str]]:
    for found in re.findall(rf"<{tag} [^<>]*>", xml):
        yield {name: unescape(value) for name, value in re.findall(r'\b(\w+)="([^"]*)"', found)}


def _chunks(archive: zipfile.ZipFile, part: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a part of the archive in pieces that end before a tag."""
    with archive.open(part) as stream:
        rest = b""
        while chunk := stream.read(_CHUNK):
            ends = (chunk.rfind(start, -_LONGEST_TAG) for start in (b"<c ", b"<"))
            cut = next((end for end in ends if end > 0), len(chunk))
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
