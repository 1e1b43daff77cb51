"""The form that every format is brought to: a rectangle of classified cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from proxmap.errors import InputError
from proxmap.model.arrays import Floats, Integers
from proxmap.model.notes import Note
from proxmap.reading import limits
from proxmap.reading.cells import classify, tidy

Kinds = NDArray[np.uint8]
Mask = NDArray[np.bool_]
_CELLS_AT_ONCE = 100_000


class Texts(Protocol):
    """The tidy text of a grid's cells, which is made only where it is asked for."""

    def row(self, row: int) -> list[str]:
        """Return a row's cells, as many as the file gives it."""

    def column(self, column: int, rows: Integers) -> list[str]:
        """Return a column's cells in some ascending rows."""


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
    values: Floats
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
    #: Columns already known to hold no text twice.
    distinct_columns: set[int] = field(default_factory=set)
    notes: list[Note] = field(default_factory=list)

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
        return repr(text if len(text) <= 40 else text[:39] + "…")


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
    if limits.is_mostly_void(len(rows) * width, int(lengths.sum())):
        raise InputError(
            f"Line {numbers[lengths.argmax()]} has {width:,} cells, far more than the others. "
            "Remove it, or check the `separator`."
        )
    limits.check_shape(len(rows), width, bytes_per_cell=30)
    kinds = np.zeros((len(rows), width), dtype=np.uint8, order="F")
    values = np.full((len(rows), width), np.nan, order="F")
    step = max(1, _CELLS_AT_ONCE // max(1, width))
    for start in range(0, len(rows), step):
        part = slice(start, start + step)
        given = np.arange(width) < lengths[part, None]
        kinds[part][given], values[part][given] = classify_all(list(chain(*rows[part])))
    return Grid(kinds, values, ListedTexts(rows), numbers)
