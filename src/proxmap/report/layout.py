"""Plain text that lines up in a terminal, and in which users' words stay words."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from proxmap.errors import counted
from proxmap.report.inert import inert
from proxmap.report.tables import Columns, row_count

_SIGNIFICANT_DIGITS = 5
# A longer cell pushes its own row out of line, rather than widen them all.
_WIDEST = 60


def section(title: str, *lines: str) -> list[str]:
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
    hidden = (count - shown, "more row"), (len(columns) - len(padded), "more column")
    if rest := [counted(*part) for part in hidden if part[0]]:
        lines.append(f"… and {' and '.join(rest)}")
    return lines


def _column(heading: str, cells: Sequence[Any], digits: int | None) -> list[str]:
    is_text = not len(cells) or isinstance(cells[0], str)
    body = map(inert, cells) if is_text else _numbers(np.asarray(cells), digits)
    texts = [inert(heading), *body]
    widths = list(map(_width, texts))
    widest = max((width for width in widths if width <= _WIDEST), default=0)
    if is_text:
        return [text + " " * (widest - width) for text, width in zip(texts, widths, strict=True)]
    return [" " * (widest - width) + text for text, width in zip(texts, widths, strict=True)]


def _numbers(values: Any, digits: int | None) -> list[str]:
    if values.dtype.kind == "b":
        return ["yes" if value else "" for value in values]
    form = f"z.{digits}g" if digits else _common_form(values[np.isfinite(values)])
    return ["" if value != value else format(value, form) for value in values.tolist()]


def _common_form(values: Any) -> str:
    """Give all of a column the same decimals, as many as its largest value needs."""
    largest = float(np.abs(values).max(initial=0))
    if largest and not 1e-4 <= largest < 1e15:
        return "z.4e"
    whole_digits = 1 if largest < 1 else len(str(int(largest)))
    decimals = max(_SIGNIFICANT_DIGITS - whole_digits, 1) + (largest < 0.1) + 2 * (largest < 0.01)
    enough = (count for count in range(decimals) if (np.round(values, count) == values).all())
    return f"z.{next(enough, decimals)}f"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.combining(letter) > 0 for letter in text)
