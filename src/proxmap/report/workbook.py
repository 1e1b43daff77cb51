"""Tables as an Excel workbook, with a sheet of contents that explains their columns."""

import io
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xlsxwriter

from proxmap import __version__
from proxmap.analysis.glossary import meaning
from proxmap.analysis.section import INPUT, Step, TitledTable
from proxmap.analysis.tables import (
    Columns,
    column_decimals,
    from_rows,
    is_number,
    plain_cells,
    row_count,
)
from proxmap.analysis.working.layout import MOST_CELLS, MOST_SQUARE, tables_in
from proxmap.core.progress import report
from proxmap.core.result import Note
from proxmap.errors import InputError, listed

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis

#: Excel holds ten times as many rows, but they would take minutes to write and to open.
MOST_ROWS = 100_000
#: The largest matrix that is written as a command's result, which takes some seconds.
MOST_OBJECTS = 1000
_MOST_COLUMNS = 16_384
# The contents name so many columns of one meaning.
_NAMED_COLUMNS = 30
_WIDEST, _PROSE_WIDTH = 40, 100
# A table of at most so many columns is printed on one page's width.
_PAGE_COLUMNS = 16
_CONTENTS_WIDTHS, _LINE_POINTS = (20, 36, _PROSE_WIDTH), 15
_HEADER = {"bold": True, "bottom": 1, "bg_color": "#eef1f4"}
# The indent parts a text from the numbers to its left.
_TEXT = {"align": "left", "indent": 1}


def write_workbook(analysis: "Analysis", path: str | PathLike[str]) -> tuple[Note, ...]:
    """Write the contents, the input, the steps and the results, a sheet for each table.

    Numbers have full precision, and text stays text. A sheet holds a whole table or none of it,
    since a part would be sorted and summed as if it were the whole. A result of more than 100,000
    rows is left out; the note that says so is returned, and stands on its sheet.
    """
    from proxmap.analysis.pipeline import tables_of, working_of

    results = tables_of(analysis)
    tables = [*tables_in(working_of(analysis)), *results]
    tables.sort(key=lambda table: table.tier != INPUT)
    tables = _with_sentences(tables, analysis.verdict, analysis.notes)
    _write([_contents(tables), *tables], path)
    if long := [table.name for table in results if row_count(table.columns) > MOST_ROWS]:
        return (Note("long-sheets", f"results.xlsx lacks {listed(long)}. {_too_long()}"),)
    return ()


def write_step(step: Step, path: str | PathLike[str]) -> None:
    """Write a command's result, first so that programs find it, then the contents and the steps."""
    columns = step.table()
    if row_count(columns) > MOST_ROWS or len(columns) > _MOST_COLUMNS:
        raise InputError(
            f"The result has {row_count(columns):,} rows and {len(columns):,} columns, and a sheet "
            f"takes {MOST_ROWS:,} and {_MOST_COLUMNS:,} here. Give `output` the ending .csv."
        )
    result = TitledTable("result", "Result", "The command's table.", columns, legend=step.legend)
    verdict = [Note("result", step.verdict)] if step.verdict else []
    # A matrix that is the result is also the last step, and twice it would read as two sources.
    steps = [each for each in tables_in(step.working()) if each.legend != step.legend]
    tables = _with_sentences([result, *steps], verdict, dict.fromkeys(step.notes))
    _write([result, _contents(tables), *tables[1:]], path)


def refuse_large_matrix(objects: int) -> None:
    """Refuse a matrix that would take minutes to write and to open."""
    if objects > MOST_OBJECTS:
        raise InputError(
            f"A workbook takes the matrix of up to {MOST_OBJECTS:,} objects, and this has "
            f"{objects:,}. Give `output` the ending .csv."
        )


def _with_sentences(
    tables: Iterable[TitledTable], verdict: Iterable[Note], notes: Iterable[Note]
) -> list[TitledTable]:
    """Add the verdict and the notes, and keep the tables that have rows."""
    sentences = (
        ("verdict", "How far each result can be trusted.", "topic", verdict),
        ("notes", "Every guess or repair that was made.", "code", notes),
    )
    added = [
        TitledTable(
            name,
            name.title(),
            about,
            from_rows((heading, "text"), [(note.code, str(note)) for note in some]),
            legend={heading: "What it is about, in a word.", "text": "What was found."},
        )
        for name, about, heading, some in sentences
    ]
    return [table for table in (*tables, *added) if row_count(table.columns)]


def _contents(tables: Sequence[TitledTable]) -> TitledTable:
    rows = [row for table in tables for row in _entries(table)]
    return TitledTable("contents", "Contents", "", from_rows(("sheet", "column", "meaning"), rows))


def _entries(table: TitledTable) -> Iterator[tuple[str, str, str]]:
    """Describe a sheet, and then each run of columns that have one meaning."""
    title = table.title.rstrip(".") + "."
    if table.excerpt_of:
        rows, across = table.excerpt_of
        yield (
            table.name,
            "(left out)",
            f"{title} It has {rows:,} rows by {across:,} columns. The input and the steps are "
            f"written up to {MOST_CELLS:,} cells each, and a matrix up to {MOST_SQUARE:,} objects.",
        )
        return
    yield table.name, "", "\n".join(filter(None, [title, table.description, *table.remarks]))
    for text, headings in groupby(table.columns, partial(meaning, table)):
        yield "", listed(list(headings), _NAMED_COLUMNS), text


def _write(tables: Sequence[TitledTable], path: str | PathLike[str]) -> None:
    file = io.BytesIO()
    sheets = {table.name: table.columns for table in tables if not table.excerpt_of}
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        # A fixed date makes the bytes repeatable.
        created = datetime(2000, 1, 1)
        workbook.set_properties({"comments": f"Made by proxmap {__version__}", "created": created})
        style = cache(lambda **properties: workbook.add_format(properties))
        for done, (name, columns) in enumerate(sheets.items()):
            report("Writing the workbook", done, len(sheets))
            sheet = workbook.add_worksheet(name)
            (_write_contents if name == "contents" else _write_sheet)(sheet, columns, style)
            _lay_out_pages(sheet, len(columns))
    report("Writing the workbook", len(sheets), len(sheets))
    Path(path).write_bytes(file.getvalue())


def _too_long() -> str:
    return f"A sheet takes up to {MOST_ROWS:,} rows here. The CSV files have every object."


def _lay_out_pages(sheet: Any, columns: int) -> None:
    sheet.set_landscape()
    sheet.set_header("&L&A&RPage &P")
    sheet.repeat_rows(0)
    if columns <= _PAGE_COLUMNS:
        sheet.fit_to_pages(1, 0)
    else:
        sheet.repeat_columns(0)


def _write_contents(sheet: Any, columns: Columns, style: Any) -> None:
    text = partial(style, quote_prefix=True, valign="top", text_wrap=True)
    for place, (heading, width) in enumerate(zip(columns, _CONTENTS_WIDTHS, strict=True)):
        sheet.write_string(0, place, heading, style(**_HEADER))
        sheet.set_column(place, place, width)
    for row, cells in enumerate(zip(*columns.values(), strict=True), 1):
        for place, cell in enumerate(cells):
            look = text(bold=place == 0, top=1) if cells[0] else text()
            sheet.write_blank(row, place, None, look)
            _write_text(sheet, row, place, cell, look)
        sheet.set_row(row, max(map(_height, cells, _CONTENTS_WIDTHS)))
    sheet.freeze_panes(1, 0)


def _height(text: str, width: int) -> int:
    """Return the points that wrapped text takes, since LibreOffice may leave its row one line."""
    return _LINE_POINTS * sum(len(textwrap.wrap(line, width)) or 1 for line in text.split("\n"))


def _write_sheet(sheet: Any, columns: Columns, style: Any) -> None:
    rows = row_count(columns)
    if rows > MOST_ROWS:
        sheet.write_string(0, 0, f"This table has {rows:,} rows. {_too_long()}", style(italic=True))
        return
    for place, heading in enumerate(list(columns)[:_MOST_COLUMNS]):
        cells = plain_cells(columns[heading])
        look = {"align": "right"} if any(map(is_number, cells)) else _TEXT
        _write_text(sheet, 0, place, heading, style(**_HEADER, **look))
        _write_column(sheet, place, heading, cells, style)
    sheet.freeze_panes(1, 1 if len(columns) > 2 else 0)
    if len(columns) > _MOST_COLUMNS:
        remark = f"Excel holds only the first {_MOST_COLUMNS:,} of these {len(columns):,} columns."
        sheet.write_string(rows + 2, 0, remark, style(italic=True))


def _write_column(sheet: Any, place: int, heading: str, cells: list[Any], style: Any) -> None:
    longest = max((len(cell) for cell in cells if isinstance(cell, str)), default=0)
    is_prose = longest > 2 * _WIDEST
    # The prefix keeps "=1+2" as text even after the cell has been edited.
    text = style(**_TEXT, quote_prefix=True, valign="top", text_wrap=is_prose)
    all_decimals = column_decimals(cells)
    formats = {each: style(num_format=_number_format(each)) for each in dict.fromkeys(all_decimals)}
    for row, (cell, decimals) in enumerate(zip(cells, all_decimals, strict=True), 1):
        if isinstance(cell, str):
            _write_text(sheet, row, place, cell, text)
            if is_prose:
                sheet.set_row(row, _height(cell, _PROSE_WIDTH))
        elif isinstance(cell, bool):
            sheet.write_boolean(row, place, cell, style(**_TEXT))
        elif cell is not None:
            sheet.write_number(row, place, cell, formats[decimals])
    largest = max((abs(cell) for cell in cells if type(cell) in (int, float)), default=0)
    digits = min(len(f"{largest:,.0f}"), 16) + max((each or 0 for each in formats), default=0) + 2
    width = min(max(longest, len(heading), digits, 9) + 3, _WIDEST)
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
