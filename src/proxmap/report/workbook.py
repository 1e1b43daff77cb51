"""The tables of an analysis as an Excel workbook."""

import io
from datetime import datetime
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

import xlsxwriter

from proxmap import __version__
from proxmap.analysis.pipeline import tables_of
from proxmap.analysis.result import Analysis
from proxmap.analysis.tables import Columns, column_decimals, is_number, plain_cells, row_count
from proxmap.core.progress import report
from proxmap.core.result import Note
from proxmap.errors import listed

#: Excel holds ten times as many rows, but they would take minutes to write and to open.
MOST_ROWS = 100_000
_MOST_COLUMNS = 16_384
_WIDEST, _PROSE_WIDTH = 40, 110
_HEADER = {"bold": True, "bottom": 1, "bg_color": "#eef1f4"}


def write_workbook(analysis: Analysis, path: str | PathLike[str]) -> tuple[Note, ...]:
    """Write a sheet for each table: numbers at full precision, and text that stays text.

    A sheet holds a whole table or none of it, since a part would be sorted and summed as if it were
    the whole. A table of more than 100,000 rows is left out; the note that says so is returned,
    and stands on its sheet.
    """
    file, tables = io.BytesIO(), {table.name: table.columns for table in tables_of(analysis)}
    sentences = ("verdict", "topic", analysis.verdict), ("notes", "code", analysis.notes)
    for name, heading, notes in sentences:
        if notes:
            tables[name] = {heading: [note.code for note in notes], "text": list(map(str, notes))}
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        # A fixed date makes the bytes repeatable.
        created = datetime(2000, 1, 1)
        workbook.set_properties({"comments": f"Made by proxmap {__version__}", "created": created})
        style = cache(lambda **properties: workbook.add_format(properties))
        for done, (name, columns) in enumerate(tables.items()):
            report("Writing the workbook", done, len(tables))
            _write_sheet(workbook.add_worksheet(name), columns, style)
    report("Writing the workbook", len(tables), len(tables))
    Path(path).write_bytes(file.getvalue())
    if long := [name for name, columns in tables.items() if row_count(columns) > MOST_ROWS]:
        return (Note("long-sheets", f"results.xlsx lacks {listed(long)}. {_too_long()}"),)
    return ()


def _too_long() -> str:
    return f"A sheet takes up to {MOST_ROWS:,} rows here. The CSV files have every object."


def _write_sheet(sheet: Any, columns: Columns, style: Any) -> None:
    rows = row_count(columns)
    if rows > MOST_ROWS:
        sheet.write_string(0, 0, f"This table has {rows:,} rows. {_too_long()}", style(italic=True))
        return
    for place, heading in enumerate(list(columns)[:_MOST_COLUMNS]):
        cells = plain_cells(columns[heading])
        align = "right" if any(map(is_number, cells)) else "left"
        _write_text(sheet, 0, place, heading, style(**_HEADER, align=align))
        _write_column(sheet, place, heading, cells, style)
    sheet.freeze_panes(1, 1 if len(columns) > 2 else 0)
    sheet.repeat_rows(0)
    if len(columns) > _MOST_COLUMNS:
        remark = f"Excel holds only the first {_MOST_COLUMNS:,} of these {len(columns):,} columns."
        sheet.write_string(rows + 2, 0, remark, style(italic=True))


def _write_column(sheet: Any, place: int, heading: str, cells: list[Any], style: Any) -> None:
    longest = max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
    is_prose = longest > 2 * _WIDEST
    # The prefix keeps "=1+2" as text even after the cell has been edited.
    text = style(quote_prefix=True, valign="top", text_wrap=is_prose)
    all_decimals = column_decimals(cells)
    formats = {each: style(num_format=_number_format(each)) for each in dict.fromkeys(all_decimals)}
    for row, (cell, decimals) in enumerate(zip(cells, all_decimals, strict=True), 1):
        if isinstance(cell, str):
            _write_text(sheet, row, place, cell, text)
        elif isinstance(cell, bool):
            sheet.write_boolean(row, place, cell)
        elif cell is not None:
            sheet.write_number(row, place, cell, formats[decimals])
    largest = max(map(abs, filter(is_number, cells)), default=0)
    digits = min(len(f"{largest:,.0f}"), 16) + max((each or 0 for each in formats), default=0) + 2
    width = min(max(longest, len(heading), digits, 9) + 2, _WIDEST)
    sheet.set_column(place, place, _PROSE_WIDTH if is_prose else width)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would copy such a text into the file as markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    elif text:
        sheet.write_string(row, column, text, style)


def _number_format(decimals: int | None) -> str:
    if decimals is None:
        return "0.000E+00"
    return "#,##0" + ("." + "0" * decimals if decimals else "")
