"""The form that every format is brought to: a rectangle of classified cells."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from proxmap.core.arrays import Floats, Integers
from proxmap.core.result import Note
from proxmap.errors import InputError
from proxmap.io import vocabulary
from proxmap.io.cells import EMPTY, NUMBER, SIGN, TEXT, classify, is_mistyped_number, tidy
from proxmap.io.options import check_shape, is_mostly_void

Kinds = NDArray[np.uint8]
Mask = NDArray[np.bool_]
_CELLS_AT_ONCE = 100_000
_SAMPLE_ROWS = 2000
_FIRST_YEAR, _LAST_YEAR = 1800, 2100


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


def per_row(mask: Mask) -> Integers:
    """Count the true cells of each row."""
    narrow = np.uint8 if mask.shape[1] < 256 else np.int32
    return mask.view(np.uint8).sum(axis=1, dtype=narrow).astype(np.int64)


def are_years(values: Floats) -> Mask:
    """Tell which values could be years."""
    return (values >= _FIRST_YEAR) & (values <= _LAST_YEAR) & (values == np.round(values))


def is_even_series(numbers: Floats) -> bool:
    """Whether numbers rise or fall in equal steps."""
    steps = np.diff(numbers)
    return bool(len(steps) and np.isfinite(steps).all() and steps[0] and np.ptp(steps) < 1e-9)


class Census:
    """What kinds of cell a grid has where.

    Attributes
    ----------
    rows : ndarray
        The rows that are not blank.
    stub : int
        The first column of the table, which often holds labels, titles and footnotes.
    measures : ndarray
        The columns of numbers, without the stub unless it is the only column.
    filled, numbers, texts : ndarray
        For each row: its cells that are not empty; its numbers and its texts among the measures.
    after_gap : ndarray
        Whether a blank line precedes each row, in a file where that is the exception.
    """

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.filled = per_row(grid.kinds != EMPTY)
        self.rows = np.flatnonzero(self.filled)
        if not len(self.rows):
            return
        self._find_columns()
        adjacent = len(self.measures) and np.ptp(self.measures) + 1 == len(self.measures)
        chosen = slice(self.measures[0], self.measures[-1] + 1) if adjacent else self.measures
        self.numbers = per_row(grid.kinds[:, chosen] >= NUMBER)
        self.texts = per_row(grid.kinds[:, chosen] == TEXT)
        self.after_gap = np.append(False, self.filled[:-1] == 0) & (self.filled > 0)
        if 3 * self.after_gap.sum() > 2 * len(self.rows):
            self.after_gap[:] = False

    def _find_columns(self) -> None:
        step = max(1, len(self.rows) // _SAMPLE_ROWS)
        self.sample = self.rows[::step]
        kinds = self.grid.kinds[self.sample]
        numbers, texts = (kinds >= NUMBER), kinds == TEXT
        with_numbers = numbers.any(axis=1)
        counts = numbers.sum(axis=0)
        numeric = (counts > 0) & (counts >= texts[with_numbers].sum(axis=0))
        numeric &= 3 * counts >= texts.sum(axis=0) - 2 * (len(kinds) < 8)
        data = numbers[:, numeric].any(axis=1)
        self.sample = self.sample[data] if data.any() else self.sample
        self.usual_filled = int(np.median(self.filled[self.sample]) + 0.5)
        used = (self.grid.kinds[self.sample] != EMPTY).sum(axis=0)
        self.stub = int(np.argmax(3 * used >= min(len(self.sample), 3 * used.max())))
        self.stub_is_numeric = bool(numeric[self.stub])
        if np.count_nonzero(used) > 1:
            numeric[self.stub] = False
        self.measures = np.flatnonzero(numeric)
        self.has_measures = bool(len(self.measures))

    def has_number(self, rows: Integers) -> Mask:
        """Tell which rows have a number in a column of numbers, the stub included."""
        in_stub = self.stub_is_numeric & (self.grid.kinds[rows, self.stub] >= NUMBER)
        return (self.numbers[rows] > 0) | in_stub

    def numbers_of(self, row: int) -> Floats:
        """Return a row's numbers among the measures."""
        values = self.grid.values[row, self.measures]
        return values[~np.isnan(values)]

    def is_year_row(self, row: int) -> bool:
        """Whether a row's numbers are all years, unlike those below it."""
        years = self.numbers_of(row)
        if not len(years) or not are_years(years).all():
            return False
        # A year may span columns, as a merged cell; the short row of a triangle does not.
        spans = self.grid.kinds[row, self.stub] == EMPTY or self.texts[row : row + 2].any()
        if 2 * len(years) <= len(self.measures) and not (spans or len(set(years)) > 1):
            return False
        columns = self.measures[self.grid.kinds[row, self.measures] >= NUMBER]
        if (self.grid.kinds[row, self.measures] == SIGN).any():
            return False
        start = np.searchsorted(self.rows, row) + 1
        # Distances in a triangle may look like years, but each of its rows is one cell longer.
        steps = np.diff(self.filled[self.rows[start - 1 : start + 3]])
        if len(steps) > 1 and (steps == 1).all() and self.grid.kinds[row, self.stub] != EMPTY:
            return False
        below = self.grid.numbers(self.rows[start : start + 50], columns)
        if len(years) > 2 and len(below) and is_even_series(years) and not is_even_series(below[0]):
            return True
        below = below[~np.isnan(below)]
        return bool(2 * are_years(below).sum() < len(below))

    def is_text_heading(self, row: int) -> bool:
        """Whether a row has words, and no slips of the finger, where others have numbers."""
        if not self.texts[row] or self.texts[row] < self.numbers[row]:
            return False
        cells = self.grid.row(row)
        words = [cells[c] for c in self.measures if self.grid.kinds[row, c] == TEXT]
        return not all(map(is_mistyped_number, words))

    def is_heading(self, row: int) -> bool:
        """Whether a row could head a table of its own."""
        if self.is_text_heading(row):
            return bool(self.texts[row] > 1 or len(self.measures) <= 2)
        years = self.numbers_of(row)
        corner = self.grid.cell(row, self.stub) if len(years) == 1 else ""
        enough = not corner or vocabulary.heads_labels(corner)
        return enough and len(set(years)) == len(years) and self.is_year_row(row)
