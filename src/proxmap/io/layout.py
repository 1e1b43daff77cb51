"""Finding the table among a file's titles, headers, comments and footnotes."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Integers
from proxmap.core.labels import choose_one
from proxmap.core.result import Note
from proxmap.core.vocabulary import are_years
from proxmap.errors import InputError, counted, listed
from proxmap.io.cells import EMPTY, NUMBER, SIGN, TEXT, Grid, is_mistyped_number
from proxmap.io.headers import HEADER_ROWS, Census, column_names, find_header

#: A message quotes no more of a cell.
QUOTED_CELL = 60
# In a longer table, only rows of an odd length are spelled out to look for comments.
_SPELLED_ROWS = 10_000
# A word in a last row may be a slip for a number; anything longer is a footnote.
_LONGEST_SLIP = 12


@dataclass
class Layout:
    """Where the table is. Blank rows and columns are in none of these."""

    grid: Grid
    above: Integers
    header: list[int]
    body: Integers
    below: Integers
    #: Comments and repeats of the header, among the rows of the body.
    skipped: Integers
    columns: list[int]
    #: A heading for every column of the grid, which may be empty.
    names: list[str]
    #: The first column's text in rows where that is not the cell alone, as a wrapped name is not.
    renamed: dict[int, str] = field(default_factory=dict)

    def cells(self, column: int, rows: Integers) -> list[str]:
        """Return a column's text in some rows of the body."""
        cells = self.grid.column(column, rows)
        if not self.renamed or column != self.columns[0]:
            return cells
        return list(map(self.renamed.get, rows.tolist(), cells))

    @cached_property
    def kinds(self) -> np.ndarray:
        """The kinds of the body's cells, in every column of the grid."""
        return take_rows(self.grid.kinds, self.body)

    @cached_property
    def beside(self) -> np.ndarray:
        """The highest kind beside the first column, in each row of the body. Needs two columns."""
        return self.kinds[:, self.columns[1] :].max(axis=1)

    def title(self, column: int) -> str:
        """Name a column in a message."""
        return f"column {self.names[column]!r}" if self.names[column] else f"column {column + 1}"

    def heading(self, column: int) -> str:
        """Return a column's heading, or else its number."""
        return self.names[column] or f"column {column + 1}"

    def listed(self, columns: list[int]) -> str:
        """Name some columns in a note."""
        return listed([self.heading(column) for column in columns])

    def label_column(self, wanted: str | int) -> int | None:
        """Return the column that `label_column` gives, where 0 stands for none."""
        if str(wanted).strip() == "0":
            return None
        # Numbers count from the sheet's first column, blank or not, as its user does.
        column = choose_one("label_column", wanted, self.names, "column")
        if column not in self.columns:
            raise InputError(
                f"`label_column` is {wanted}, but that column is empty. The table starts in "
                f"column {self.columns[0] + 1}."
            )
        return column

    def place(self, row: int, column: int) -> str:
        """Point to a cell, and quote it."""
        grid = self.grid
        return f"{grid.cell(row, column)[:QUOTED_CELL]!r} in {grid.line(row)}, {self.title(column)}"

    def _header_could_be_data(self) -> bool:
        """Whether the header is all numbers that are no years, and has no empty corner."""
        if self.grid.header is not None or not self.names[self.columns[0]]:
            return False
        values = self.grid.values[self.header[-1], self.columns[1:]]
        return bool(len(values) and not np.isnan(values).any() and not are_years(values).all())

    def notes(self, used: Integers | None = None) -> list[Note]:
        """Say what was taken as the header and what was left out, but for rows that were used."""
        grid, notes = self.grid, []
        above, below = self.above, self.below
        if used is not None:
            above, below = np.setdiff1d(above, used), np.setdiff1d(below, used)
        passed = f"; {grid.span(above)} ({grid.quote(above[0])}) went unread" if len(above) else ""
        if grid.header is None and not self.header:
            notes.append(Note("header", f"No header was found{passed}. See `header`."))
        elif passed or len(self.header) > 1 or self._header_could_be_data():
            text = f"The header is {grid.span(self.header)}{passed}. See `header`."
            notes.append(Note("header", text))
        if len(self.skipped):
            where = listed([grid.line(row) for row in self.skipped[:9]])
            count = counted(len(self.skipped), "comment or repeated header", "such lines")
            text = f"Comments and repeats of the header were left out ({count}): {where}."
            notes.append(Note("skipped-lines", text))
        if len(below):
            text = f"Left out below the table: {grid.span(below)} ({grid.quote(below[0])})."
            notes.append(Note("footnotes", text))
        return notes


def take_rows(array: np.ndarray, rows: Integers) -> np.ndarray:
    """Return some ascending rows, without a copy where they are adjacent."""
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return array[rows[0] : rows[-1] + 1]
    return array[rows]


def find_layout(grid: Grid, header_line: int | None = None) -> Layout:
    """Part a grid into header, body and the rest. `header_line` 0 means that there is no header."""
    census = Census(grid)
    if not len(census.rows):
        raise InputError("There is no data: every cell is empty.")
    header_line = grid.header if grid.header is not None else header_line
    header, start = find_header(census, header_line)
    rows = census.rows[np.searchsorted(census.rows, start) :]
    skipped = np.zeros(0, dtype=np.int64)
    below = skipped
    if grid.header is None:
        skipped = np.union1d(_comments(census, rows), _repeats(census, rows, header))
        rows = np.setdiff1d(rows, skipped, assume_unique=True) if len(skipped) else rows
        end = _before_second_table(census, rows, chosen=header_line is not None)
        end = _before_footnotes(census, rows[:end])
        rows, below = rows[:end], rows[end:]
    if not len(rows):
        raise InputError("There is a header, but no row of data below it. See `header`.")
    above = census.rows[: np.searchsorted(census.rows, header[0] if header else start)]
    filled = take_rows(grid.kinds, rows).max(axis=0) > EMPTY
    names = column_names(census, header, filled, rows)
    columns = [column for column, name in enumerate(names) if name or filled[column]]
    return Layout(grid, above, header, rows, below, skipped, columns, names)


def _comments(census: Census, rows: Integers) -> Integers:
    """Return the rows that start with "# ", unless all do. "#1" and "#ff0000" are labels."""
    kinds = census.grid.kinds
    odd = (kinds[rows, census.stub] == TEXT) & (census.filled[rows] != census.usual_filled)
    suspects = rows if len(rows) < _SPELLED_ROWS else rows[odd]
    cells = census.grid.column(census.stub, suspects)
    found = suspects[[cell == "#" or cell.startswith(("# ", "##", "#q2:")) for cell in cells]]
    return found if 2 * len(found) < len(rows) else found[:0]


def _repeats(census: Census, rows: Integers, header: list[int]) -> Integers:
    """Return the rows that repeat the header, as on each page of a printout."""
    grid, repeats = census.grid, []
    for top in header:
        probe = census.measures[grid.kinds[top, census.measures] > EMPTY][-1:]
        for column in probe:
            same = take_rows(grid.kinds, rows)[:, column] == grid.kinds[top, column]
            if grid.kinds[top, column] >= NUMBER:
                same &= take_rows(grid.values[:, column], rows) == grid.values[top, column]
            cells = grid.row(top)
            repeats += [row for row in rows[same] if grid.row(row) == cells]
    return np.array(repeats, dtype=np.int64)


def _before_second_table(census: Census, rows: Integers, chosen: bool) -> int:
    """Count the rows before another header that follows a blank line."""
    if not census.has_measures or not len(rows):
        return len(rows)
    seen = np.cumsum(census.numbers[rows])
    for gap in (np.flatnonzero(census.after_gap[rows[1:]]) + 1).tolist():
        for at in range(gap, min(gap + HEADER_ROWS, len(rows))):
            if census.is_heading(rows[at]) and seen[gap - 1]:
                if chosen or 2 * (seen[-1] - seen[at]) <= seen[gap - 1]:
                    return gap
                raise InputError(
                    f"A second table starts at {census.grid.line(rows[at])}. Keep one table in "
                    "the file, or choose one by setting `header` to the line of its header."
                )
            if census.numbers[rows[at]]:
                break
    return len(rows)


def _before_footnotes(census: Census, rows: Integers) -> int:
    """Count the rows up to the last that is data, even if it is mistyped or has only gaps."""
    end = len(rows)
    while end and not _is_data(census, rows[end - 1]):
        end -= 1
    return end


def _is_dated_footer(census: Census, row: int) -> bool:
    """Whether a short row after a blank line has one number, a year, under other numbers."""
    if census.numbers[row] > 1 or not census.after_gap[row]:
        return False
    column = census.measures[census.grid.kinds[row, census.measures] >= NUMBER][0]
    years = are_years(census.grid.values[np.append(census.sample, row), column])
    return bool(years[-1] and years[:-1].sum() <= 1)


def _is_data(census: Census, row: int) -> bool:
    grid = census.grid
    if not census.has_measures:
        return bool(census.filled[row] > 1 or census.usual_filled == 1)
    kinds = grid.kinds[row, census.measures]
    if census.numbers[row] == len(kinds) > 1 or census.numbers[row] > 2:
        return True
    cells = grid.row(row)
    if vocabulary.FOOTNOTE.fullmatch(cells[census.stub]) and len(cells[census.stub]) > 1:
        return False
    full = census.filled[row] >= census.usual_filled
    if census.numbers[row]:
        return full or not _is_dated_footer(census, row)
    texts = [cells[column] for column in census.measures[kinds == TEXT]]
    if texts:
        adjacent = not census.after_gap[row] and census.numbers[row - 1] > 0
        short = max(map(len, texts)) <= _LONGEST_SLIP and grid.kinds[row, census.stub] != SIGN
        return any(map(is_mistyped_number, texts)) or bool(full and adjacent and short)
    others = census.usual_filled - len(kinds)
    return bool((kinds == SIGN).any() or census.filled[row] >= others > 1) or bool(
        grid.kinds[row, census.stub] >= NUMBER and not census.after_gap[row]
    )
