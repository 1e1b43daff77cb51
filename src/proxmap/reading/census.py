"""Counts of the kinds of cell in each row and column, by which the layout is judged."""

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.reading import vocabulary
from proxmap.reading.cells import EMPTY, NUMBER, SIGN, TEXT, is_mistyped_number
from proxmap.reading.grid import Grid, Mask

_SAMPLE_ROWS = 2000
_FIRST_YEAR, _LAST_YEAR = 1800, 2100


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
