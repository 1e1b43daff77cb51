"""Text and tables as HTML in which users' words stay words."""

import re
from collections.abc import Mapping
from html import escape
from typing import Any, NamedTuple

from markupsafe import Markup

from proxmap.report.precision import column_decimals, is_number, plain_cells

MOST_ROWS = 200
MOST_COLUMNS = 24
_MOST_SIGNS = 120
_OPTION = re.compile(r"``?([^`]+)``?|(?<!\S)(--[a-z][a-z-]*)")


class ShownTable(NamedTuple):
    """The first rows and columns of a table."""

    title: str
    extent: str
    headings: list[str]
    numeric: list[bool]
    body: Markup
    is_open: bool
    description: str = ""


def clipped(text: str, length: int) -> str:
    """Drop the middle of a text that is too long."""
    if len(text) <= length:
        return text
    return f"{text[: length - length // 3 - 1]}…{text[len(text) - length // 3 :]}"


def with_code(text: str) -> Markup:
    """Escape a note, and set its flags and what it has in backticks as code."""
    return Markup(_OPTION.sub(r"<code>\1\2</code>", escape(clipped(text, 4000))))


def shown_table(title: str, columns: Mapping[str, Any], rows: int, width: int) -> ShownTable:
    """Write the start of a table, which in all has `rows` rows and `width` columns."""
    every = {name: plain_cells(columns[name][:MOST_ROWS]) for name in list(columns)[:MOST_COLUMNS]}
    # A column without values, such as the p-values of features, is left out.
    headings = [name for name, cells in every.items() if rows > len(cells) or set(cells) != {None}]
    cells = [every[name] for name in headings]
    numeric = [any(map(is_number, column)) for column in cells]
    written = [_written(column, kind) for column, kind in zip(cells, numeric, strict=True)]
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*written, strict=True))
    shown = len(cells[0])
    extent = f"the first {shown:,} of {rows:,} rows" if shown < rows else f"{rows:,} rows"
    extent = "1 row" if rows == 1 else extent
    extent += f", the first {len(every)} of {width:,} columns" if len(every) < width else ""
    names = [clipped(name, _MOST_SIGNS) for name in headings]
    return ShownTable(title, extent, names, numeric, Markup(body), rows <= 12)


def _written(cells: list[Any], is_numeric: bool) -> list[str]:
    start = '<td class="n">' if is_numeric else "<td>"
    texts = map(_cell_text, cells, column_decimals(cells))
    return [f"{start}{escape(text)}</td>" for text in texts]


def _cell_text(cell: Any, decimals: int | None) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str):
        return clipped(cell, _MOST_SIGNS)
    return (f"{cell:.3e}" if decimals is None else f"{cell:z,.{decimals}f}").replace("-", "−")
