"""The form that every format is brought to: a rectangle of classified cells.

A cell holds nothing, a sign for missing, text, or a number in some spelling.
"""

import datetime
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from proxmap.core.arrays import Floats, Integers
from proxmap.core.result import Note
from proxmap.errors import InputError
from proxmap.io.options import check_shape, is_mostly_void

Kinds = NDArray[np.uint8]

EMPTY, SIGN, TEXT = 0, 1, 2
#: Kinds from here up are numbers. This one says nothing about the decimal mark.
NUMBER = 3
#: Numbers that can only have this decimal mark: 1.5, 0.125, 1,234,567.
POINT, COMMA = 4, 5
#: Numbers whose one mark may also part thousands: 1.234. Their value takes it as decimal.
POINT_UNSURE, COMMA_UNSURE = 6, 7
#: Added to the kind of a number that has a unit or a flag.
AFFIXED = 8

_SIGNS = (
    r"[-–—−‐]{1,3}|\.{1,4}|\. \. ?\.?|…\.?|\*{1,3}|x{1,3}|[:?×_/\\·•■]"
    r"|: ?[a-z@]{1,4}|\[[a-z]{1,2}\]|\((?:[.xdsz-]|na)\)|[хХ]"
    r"|n\.? ?[ad]\.?|n/[ad]|<na>|-?nan|null|none|missing|not available|no data"
    r"|b\.? ?d\.?|brak|brak danych"
    r"|k\.? ?a\.|s/d|н/д|н\.? ?д\.?|#n/a|#nv|#н/д|#n/d!?|#div/0!|#value!|#num!|#ref!|#null!"
)
_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₽₴₹]"
#: Every cell that is not text matches this, in Python's and in polars' dialect.
MAYBE_NOT_TEXT = rf"(?i)^(?:[^a-zа-я]|{_CURRENCY}|(?:{_SIGNS}|true|false|inf|infinity)$|$)"

_SIGN = re.compile(_SIGNS, re.IGNORECASE)
_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf, "-inf": -math.inf}
_PLAIN = re.compile(r"-?([0-9]+)(?:([.,])([0-9]+))?([eE][-+]?[0-9]+)?")
_SPELLED = re.compile(
    rf"""(?P<sign>[-+−–])?\ ?(?P<prefix>{_CURRENCY})?\ ?(?P<late_sign>[-−])?(?=[.,]?[0-9])
    (?P<whole>[1-9][0-9]{{0,2}}(?P<group>[.,\ '’])[0-9]{{3}}(?:(?P=group)[0-9]{{3}})*
        | [1-9][0-9]?(?P<lakh>,)(?:[0-9]{{2}},)+[0-9]{{3}} | [0-9]*)
    (?:(?P<mark>[.,])(?P<fraction>[0-9]+) | \.)?
    (?P<exponent>[eE][-+]?[0-9]+)?
    (?P<suffix>\ ?(?:[^\W\d_]|[%‰°*†€£$¥₽₴₹(\[])[^0-9]{{0,14}}(?:(?<=m)[23])?
        | \ \(?[0-9]\) | \ ?\[[0-9]{{1,2}}\] | [¹²³⁴-⁹]⁾?\)?)?""",
    re.VERBOSE,
)
_INVISIBLE = re.compile("[\ufeff\u200b\u200e\u200f\u00ad\0\x1a]")
_GUARDED = re.compile(r"""="(.*)"|'('*[-=+@].*)""")
_NAN = math.nan
# Cells are classified in batches, so that the table of their spellings stays small.
_CELLS_AT_ONCE = 100_000
# A message quotes no more of a row than fits on its line.
_QUOTED_LENGTH = 40


def tidy(cell: str) -> str:
    """Remove what a person does not see: padding, line breaks and a spreadsheet's guards."""
    if not cell.isprintable():
        cell = _INVISIBLE.sub("", cell)
    if not cell.isascii():
        cell = unicodedata.normalize("NFC", cell)
    cell = " ".join(cell.split())
    if cell[:1] in "='" and (guarded := _GUARDED.fullmatch(cell)):
        return guarded[1] or guarded[2] or ""
    return cell


def classify(cell: str) -> tuple[int, float]:
    """Return a cell's kind, and its value or NaN."""
    if not cell:
        return EMPTY, _NAN
    if plain := _PLAIN.fullmatch(cell):
        whole, mark, fraction, exponent = plain.groups()
        if not mark:
            return NUMBER, float(cell)
        unsure = len(fraction) == 3 and len(whole) <= 3 and whole[0] != "0" and not exponent
        if mark == ".":
            return POINT_UNSURE if unsure else POINT, float(cell)
        return COMMA_UNSURE if unsure else COMMA, float(cell.replace(",", "."))
    cell = tidy(cell)
    if not cell:
        return EMPTY, _NAN
    if spelled := _SPELLED.fullmatch(cell):
        return _spelled_number(spelled)
    if _SIGN.fullmatch(cell):
        return SIGN, _NAN
    return (NUMBER, _WORDS[cell.lower()]) if cell.lower() in _WORDS else (TEXT, _NAN)


def affix(cell: str) -> str:
    """Return the unit or flag of a tidy number."""
    spelled = _SPELLED.fullmatch(cell)
    return f"{spelled['prefix'] or ''}{spelled['suffix'] or ''}".strip() if spelled else ""


def is_mistyped_number(cell: str) -> bool:
    """Whether a text is mostly digits, as 1O2 and <0.5 are, but is no date, period or range."""
    cell = cell.strip("()") or cell
    digits = sum(map(str.isdigit, cell))
    period = re.search(r"(?<!\d)(19|20)\d\d|^\d+ ?[-–/:] ?\d+|^\d+\+$", cell)
    return (
        2 * digits >= len(cell.replace(".", ""))
        and digits > 0
        and not period
        and not cell[0].isalpha()
    )


def _spelled_number(parts: re.Match[str]) -> tuple[int, float]:
    whole, group, mark = parts["whole"], parts["group"] or parts["lakh"], parts["mark"]
    fraction, exponent = parts["fraction"] or "", parts["exponent"] or ""
    if (mark and mark == group) or (parts["sign"] and parts["late_sign"]):
        return TEXT, _NAN
    if group in (".", ",") and not mark and whole.count(group) == 1:
        whole, fraction = whole.split(group)
        sure, unsure = (POINT, POINT_UNSURE) if group == "." else (COMMA, COMMA_UNSURE)
        kind = sure if exponent else unsure
    elif mark:
        kind = POINT if mark == "." else COMMA
    else:
        kind = {",": POINT, ".": COMMA}.get(group, NUMBER)
    value = float(f"{whole.replace(group, '') if group else whole}.{fraction}0{exponent}")
    negative = (parts["sign"] or parts["late_sign"] or "+") != "+"
    affixed = AFFIXED if parts["prefix"] or parts["suffix"] else 0
    return kind + affixed, -value if negative else value


class Texts(Protocol):
    """The tidy text of a grid's cells, which is made only where it is asked for."""

    def row(self, row: int) -> list[str]:
        """Return a row's cells, as many as the file gives it."""

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some ascending rows."""


class Values(Protocol):
    """The numbers of a grid's cells: an array, or what gives one for ``[rows, columns]``."""

    def __getitem__(self, where: Any, /) -> Any: ...

    def __setitem__(self, where: Any, numbers: Any, /) -> None: ...


@dataclass
class ListedTexts:
    """Cells held as a list for each row."""

    rows: Sequence[Sequence[str]]

    def row(self, row: int) -> list[str]:
        """Return a row's cells."""
        return [tidy(cell) for cell in self.rows[row]]

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some rows."""
        chosen = (self.rows[row] for row in rows.tolist())
        return [tidy(cells[column]) if column < len(cells) else "" for cells in chosen]


@dataclass
class Grid:
    """A file's cells: the kind and value of each (see `cells`), and their text on demand."""

    kinds: Kinds
    values: Values
    texts: Texts
    #: Where each row starts in the file, counted from 1.
    lines: Integers
    line_noun: str = "line"
    #: The decimal mark to assume where no cell shows it.
    usual_decimal: str | None = None
    #: Whether the format is one that programs write more often than spreadsheets do.
    by_program: bool = False
    #: The header's line (0 for none), in a format that fixes it.
    header: int | None = None
    #: For columns already known to hold no text twice: the labels of some ascending rows.
    distinct_columns: dict[int, Callable[[Integers], Sequence[str]]] = field(default_factory=dict)
    #: How many first columns were stored as the table's index.
    index_columns: int = 0
    #: The levels of the columns that were stored as ordered categories.
    orders: dict[str, list[str]] = field(default_factory=dict)
    #: Those of them whose levels are only listed in that order.
    nominal: Sequence[str] = ()
    notes: list[Note] = field(default_factory=list)
    #: Why the cells must not be used, in a sheet that may never be asked for.
    refusal: str | None = None

    def row(self, row: int) -> list[str]:
        """Return a row's cells, one for every column."""
        cells = self.texts.row(int(row))
        return cells + [""] * (self.kinds.shape[1] - len(cells))

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some ascending rows."""
        return self.texts.column(int(column), rows)

    def numbers(self, rows: ArrayLike, columns: ArrayLike) -> Floats:
        """Return the values of a block, with NaN where a cell is no number."""
        return self.values[np.ix_(np.asarray(rows), np.asarray(columns, dtype=np.int64))]

    def cell(self, row: int, column: int) -> str:
        """Return one cell's text."""
        return self.column(column, np.array([row]))[0]

    def line(self, row: int) -> str:
        """Say where a row is: "line 7"."""
        return f"{self.line_noun} {self.lines[row]}"

    def span(self, rows: Sequence[int] | Integers) -> str:
        """Say where some rows are: "lines 1 to 4"."""
        if len(rows) == 1:
            return self.line(rows[0])
        return f"{self.line_noun}s {self.lines[rows[0]]} to {self.lines[rows[-1]]}"

    def quote(self, row: int) -> str:
        """Return the start of a row's text, for a message."""
        text = " ".join(cell for cell in self.texts.row(int(row)) if cell)
        return repr(text if len(text) <= _QUOTED_LENGTH else text[: _QUOTED_LENGTH - 1] + "…")


def classify_all(cells: Sequence[str]) -> tuple[Kinds, Floats]:
    """Return the kinds and values of some cells."""
    known = {cell: classify(cell) for cell in set(cells)}
    flat = chain.from_iterable(map(known.__getitem__, cells))
    both = np.fromiter(flat, dtype=np.float64, count=2 * len(cells))
    return both[::2].astype(np.uint8), both[1::2]


def grid_of_rows(rows: Sequence[Sequence[str]], lines: Sequence[int] | None = None) -> Grid:
    """Classify rows of text, which may differ in length."""
    numbers = np.arange(1, len(rows) + 1) if lines is None else np.array(lines, dtype=np.int64)
    lengths = np.fromiter(map(len, rows), dtype=np.int64, count=len(rows))
    width = int(lengths.max(initial=0))
    if is_mostly_void(len(rows) * width, int(lengths.sum())):
        raise InputError(
            f"Line {numbers[lengths.argmax()]} has {width:,} cells, far more than the others. "
            "Remove it, or check the `separator`."
        )
    check_shape(len(rows), width, bytes_per_cell=30)
    kinds = np.zeros((len(rows), width), dtype=np.uint8, order="F")
    values = np.full((len(rows), width), np.nan, order="F")
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        given = np.arange(width) < lengths[part, None]
        kinds[part][given], values[part][given] = classify_all(list(chain(*rows[part])))
    return Grid(kinds, values, ListedTexts(rows), numbers)


def grid_of_values(rows: Sequence[Sequence[object]], first_row: int = 1) -> Grid:
    """Classify full rows of numbers, dates and text, as a workbook stores them."""
    grid = grid_of_rows(
        [list(map(_text, row)) for row in rows], range(first_row, first_row + len(rows))
    )
    # A number stored as such says nothing about how the numbers stored as text are spelled.
    stored = np.array([[type(cell) is float for cell in row] for row in rows], dtype=bool)
    grid.kinds[stored.reshape(grid.kinds.shape) & (grid.kinds > NUMBER)] = NUMBER
    grid.line_noun = "row"
    return grid


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return "" if math.isnan(cell) else repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return "" if cell is None else str(cell)


@dataclass
class _ArrayTexts:
    """Numbers spelled on demand, perhaps under a row of names and beside a column of labels."""

    values: Floats
    names: Sequence[str]
    labels: Sequence[str]

    def row(self, row: int) -> list[str]:
        if self.names and not row:
            return list(self.names)
        cells = list(map(_text, self.values[row].tolist()))
        return [self.labels[row - 1], *cells[1:]] if self.names else cells

    def column(self, column: int, rows: Integers) -> list[str]:
        cells = list(map(_text, self.values[rows, column].tolist()))
        if self.names and not column:
            cells = [self.labels[row - 1] for row in rows.tolist()]
        if self.names and len(rows) and not rows[0]:
            cells[0] = self.names[column]
        return cells


def grid_of_array(values: Floats, names: Sequence[str] = (), labels: Sequence[str] = ()) -> Grid:
    """Return the cells of an array. With `labels`, the first of the `names` is their heading."""
    if names:
        values = np.pad(values, (1, 0), constant_values=np.nan)
    kinds = np.multiply(~np.isnan(values), NUMBER, dtype=np.uint8, order="F")
    if names:
        kinds[0] = kinds[:, 0] = TEXT
    texts, lines = _ArrayTexts(values, names, labels), np.arange(1, len(values) + 1)
    return Grid(kinds, values, texts, lines, "row", header=int(bool(names)))
