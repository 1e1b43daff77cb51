"""Tables as columns, how their numbers are written, and their layout as plain text."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from proxmap.errors import counted, inert

#: Columns of equal length by heading, the naming column first. NaN is an empty cell.
Columns = dict[str, Any]
#: Chooses the decimals of a column of finite numbers; None asks for an exponent.
Decimals = Callable[[Any], int | None]

# Significant digits: plain text may be all that a user gets, and a page or a sheet has a CSV too.
_TEXT_DIGITS, _TYPESET_DIGITS = 5, 4
# Outside these sizes, a typeset number needs an exponent.
_PLAIN_FROM, _PLAIN_BELOW = 1e-5, 1e12
# A longer cell pushes its own row out of line, rather than widen them all.
_WIDEST = 60
# A step that is followed by hand has so many decimals, and its table is cut into blocks so wide.
_WORKING_DECIMALS, _BLOCK_WIDTH = 6, 110


def from_rows(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Columns:
    """Turn rows into columns."""
    listed = list(rows)
    return {heading: [row[at] for row in listed] for at, heading in enumerate(headings)}


def take_rows(columns: Columns, positions: Any) -> Columns:
    """Return the rows at some positions."""
    listed = np.asarray(positions).tolist()
    return {
        name: cells[positions] if isinstance(cells, np.ndarray) else [cells[at] for at in listed]
        for name, cells in columns.items()
    }


def row_count(columns: Columns) -> int:
    """Count the rows of a table."""
    return len(next(iter(columns.values()), ()))


def plain_cells(column: Any) -> list[Any]:
    """Return a column as Python's own values, with None for a missing number and "∞" as text."""
    if isinstance(column, np.ndarray) and column.dtype.kind in "biuf" and np.isfinite(column).all():
        return list(column.tolist())
    cells = column.tolist() if isinstance(column, np.ndarray) else list(column)
    return [_plain(cell.item() if isinstance(cell, np.generic) else cell) for cell in cells]


def is_number(cell: Any) -> bool:
    """Whether a plain cell is a number."""
    return isinstance(cell, int | float) and not isinstance(cell, bool)


def _plain(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else "∞" if cell > 0 else "−∞"
    return cell


def number(
    value: float, decimals: int | None = None, *, digits: int = 3, typeset: bool = True
) -> str:
    """Write a number with so many `decimals`, or else with significant `digits`.

    Typeset, it has a real minus sign, its thousands are parted, and no everyday size has an
    exponent.
    """
    if typeset and decimals is None and 999.5 <= abs(value) < 1e7:
        decimals = 0
    form = f"z.{digits}g" if decimals is None else f"z{',' * typeset}.{decimals}f"
    return format(value, form).replace("-", "−" if typeset else "-")


def cell_number(value: float, decimals: int | None, *, typeset: bool = True) -> str:
    """Write a number with its column's `decimals`, or with an exponent if there are none."""
    if decimals is not None:
        return number(value, decimals, typeset=typeset)
    digits = _TYPESET_DIGITS if typeset else _TEXT_DIGITS
    return format(value, f"z.{digits - 1}e").replace("-", "−" if typeset else "-")


def column_decimals(cells: list[Any]) -> list[int | None]:
    """Give each cell its decimals, or None where it needs an exponent.

    A column of one quantity shows the same decimals throughout: up to four digits of its
    typical value. Where counts and fractions stand in one column, the counts show none.
    """
    sizes = np.abs([cell for cell in cells if isinstance(cell, float)])
    largest = sizes.max(initial=0)
    # What is tiny beside the largest is rounding, and says nothing of the column.
    fractional = sizes[(sizes % 1 != 0) & (sizes > 1e-12 * largest)]
    typical = float(np.median(fractional)) if len(fractional) else 0.0
    decimals = max(0, _TYPESET_DIGITS - 1 - math.floor(math.log10(typical))) if typical else 0
    most = _TYPESET_DIGITS if largest > 0.05 else 9
    shared = None if 0 < typical < _PLAIN_FROM else min(decimals, most)
    return [
        0 if not isinstance(cell, float) else shared if abs(cell) < _PLAIN_BELOW else None
        for cell in cells
    ]


def _text_decimals(values: Any) -> int | None:
    """Give all of a column of plain text the same decimals, as many as its largest value needs."""
    largest = float(np.abs(values).max(initial=0))
    if largest and not 1e-4 <= largest < 1e15:
        return None
    whole_digits = 1 if largest < 1 else len(str(int(largest)))
    decimals = max(_TEXT_DIGITS - whole_digits, 1) + (largest < 0.1) + 2 * (largest < 0.01)
    enough = (count for count in range(decimals) if (np.round(values, count) == values).all())
    return next(enough, decimals)


def _working_decimals(values: Any) -> int | None:
    """Give a column six decimals or six digits, whichever is more, or the fewest that show all."""
    largest = float(np.abs(values).max(initial=0))
    if largest and not 1e-4 <= largest < 1e15:
        return None
    places = math.floor(math.log10(largest)) if largest else 0
    # Past the twelfth digit there is only rounding.
    decimals = max(0, min(_WORKING_DECIMALS + max(0, -1 - places), 11 - places))
    shown = np.round(values, decimals)
    enough = (count for count in range(decimals) if (np.round(values, count) == shown).all())
    return next(enough, decimals)


def working_number(value: float) -> str:
    """Write a number as `in_blocks` would."""
    decimals = _working_decimals(np.array([value])) if math.isfinite(value) else 0
    return cell_number(value, decimals, typeset=False)


def titled(title: str, *lines: str) -> list[str]:
    """Put lines under a title, after an empty line."""
    return ["", title, *(f"  {line}" if line else "" for line in lines)]


def aligned(
    columns: Columns, rows: int | None = None, across: int | None = None, digits: int | None = None
) -> list[str]:
    """Lay out a table, or its first `rows` and `across` columns with a count of the rest.

    Where the rows differ in their units, give each number its own significant `digits`.
    """
    count = row_count(columns)
    shown = count if rows is None else min(count, rows)
    kept = list(columns.items())[:across]
    padded = [_column(name, cells[:shown], digits) for name, cells in kept]
    lines = [line.rstrip() for line in map("  ".join, zip(*padded, strict=True))]
    return lines + left_out(count - shown, len(columns) - len(padded))


def left_out(rows: int, columns: int = 0) -> list[str]:
    """Return the line that counts what a table does not show, if there is anything."""
    rest = [counted(*part) for part in ((rows, "more row"), (columns, "more column")) if part[0]]
    return [f"… and {' and '.join(rest)}"] if rest else []


def in_blocks(columns: Columns) -> list[str]:
    """Lay out a whole table to be followed by hand. A wide one goes on below, after its names."""
    names, *rest = (
        _column(name, cells, None, _working_decimals) for name, cells in columns.items()
    )
    blocks = [[names]]
    for column in rest:
        width = sum(_width(each[0]) + 2 for each in (*blocks[-1], column))
        if width > _BLOCK_WIDTH and len(blocks[-1]) > 1:
            blocks.append([names])
        blocks[-1].append(column)
    rows = (["", *map("  ".join, zip(*block, strict=True))] for block in blocks)
    return [line.rstrip() for block in rows for line in block][1:]


def _column(
    heading: str, cells: Sequence[Any], digits: int | None, decimals: Decimals = _text_decimals
) -> list[str]:
    is_text = not len(cells) or isinstance(cells[0], str)
    body = map(inert, cells) if is_text else _numbers(np.asarray(cells), digits, decimals)
    texts = [inert(heading), *body]
    widths = list(map(_width, texts))
    widest = max((width for width in widths if width <= _WIDEST), default=0)
    if is_text:
        return [text + " " * (widest - width) for text, width in zip(texts, widths, strict=True)]
    return [" " * (widest - width) + text for text, width in zip(texts, widths, strict=True)]


def _numbers(values: Any, digits: int | None, decimals: Decimals) -> list[str]:
    if values.dtype.kind == "b":
        return ["yes" if value else "" for value in values]
    if digits:
        write = partial(number, digits=digits)
    else:
        write = partial(cell_number, decimals=decimals(values[np.isfinite(values)]))
    return ["" if value != value else write(value, typeset=False) for value in values.tolist()]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)
