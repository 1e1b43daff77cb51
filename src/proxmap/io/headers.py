"""Finding a table's header, which may have several rows or hold numbers, and naming its columns."""

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import TIE, Floats, Integers, Mask
from proxmap.core.columns import GLANCED_ROWS
from proxmap.core.vocabulary import are_years
from proxmap.errors import InputError
from proxmap.io.cells import AFFIXED, EMPTY, NUMBER, SIGN, TEXT, Grid, is_mistyped_number

# The longest titles and the tallest headers that exports have.
_LONGEST_PREAMBLE, HEADER_ROWS = 100, 4
# So many rows show which columns hold numbers; fewer, what lies under a heading, and rows' lengths.
_SAMPLE_ROWS, _NEAR_ROWS, _MEASURED_ROWS = 2000, 50, 20
# In a file of fewer rows, a title and a header would outweigh a column's numbers.
_SHORT_FILE = 8
# Columns numbered under their headings start at most here, after those of labels and codes.
_FIRST_COLUMN_NUMBER = 4
# So many numbers that merely rise are headings, if this share of the rows below do not rise.
_RISING_HEADINGS, _UNORDERED_ROWS = 12, 0.8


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
        self.filled = _per_row(grid.kinds != EMPTY)
        self.rows = np.flatnonzero(self.filled)
        if not len(self.rows):
            return
        self._find_columns()
        adjacent = len(self.measures) and np.ptp(self.measures) + 1 == len(self.measures)
        chosen = slice(self.measures[0], self.measures[-1] + 1) if adjacent else self.measures
        self.numbers = _per_row(grid.kinds[:, chosen] >= NUMBER)
        self.texts = _per_row(grid.kinds[:, chosen] == TEXT)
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
        numeric &= 3 * counts >= texts.sum(axis=0) - 2 * (len(kinds) < _SHORT_FILE)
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
        below = self.grid.numbers(self.rows[start : start + _NEAR_ROWS], columns)
        if (
            len(years) > 2
            and len(below)
            and _is_even_series(years)
            and not _is_even_series(below[0])
        ):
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


def find_header(census: Census, line: int | None) -> tuple[list[int], int]:
    """Return the header's rows, and the row from which the body may start."""
    grid = census.grid
    if line:
        row = int(np.searchsorted(grid.lines, line, side="right")) - 1
        if row < 0 or line > grid.lines[-1] or not census.filled[row]:
            raise InputError(f"`header` is {line}, but that {grid.line_noun} is empty.")
        return [row], row + 1
    if not census.has_measures:
        return _among_texts(census, wanted=line is None)
    data = census.rows[census.has_number(census.rows)]
    if line == 0:
        return [], _start_without_header(census, int(data[0]))
    data = data[_count_keys(census, data) :]
    data = data[np.searchsorted(data, _after_preamble(census, data)) :]
    at = 0
    while at < min(HEADER_ROWS, len(data) - 1) and _heads_columns(census, data, at):
        at += 1
    header = _rows_over(census, int(data[at]), floor=int(data[0]))
    return header, header[-1] + 1 if header else _start_without_header(census, int(data[at]))


def _among_texts(census: Census, wanted: bool) -> tuple[list[int], int]:
    """Take the first full row as the header, where no column but the first holds numbers."""
    rows, in_stub = census.rows, census.grid.kinds[census.rows, census.stub]
    beside = census.filled[rows] - (in_stub != EMPTY)
    first = int(np.argmax(beside >= census.usual_filled - 1))
    before = int(rows[first - 1])
    # R's header lacks a cell over the labels.
    if first and beside[first - 1] == census.usual_filled - 2 > 0:
        first -= len(census.grid.texts.row(before)) == census.usual_filled - 1
    if not wanted or (census.stub_is_numeric and in_stub[first] >= NUMBER):
        return [], int(rows[first])
    return [int(rows[first])], int(rows[first]) + 1


def _start_without_header(census: Census, row: int) -> int:
    """Take in the rows just above the first number that have only gaps."""
    while row and (census.grid.kinds[row - 1, census.measures] == SIGN).any():
        row -= 1
    return row


def _count_keys(census: Census, data: Integers) -> int:
    """Count the first rows with numbers that are like "Year: 2020", unless all rows are."""
    first = data[:_LONGEST_PREAMBLE]
    stubs = census.grid.column(census.stub, first)
    are_keys = [stub.endswith(":") for stub in stubs] & (census.numbers[first] <= 1)
    return int(are_keys.argmin())


def _after_preamble(census: Census, data: Integers) -> int:
    """Return the row after titles that hold numbers."""
    start, total = int(data[0]), census.numbers.sum()
    window = census.rows[np.searchsorted(census.rows, start) :][:_LONGEST_PREAMBLE]
    for row in window[1:].tolist():
        if row >= data[-1] or 2 * census.numbers[:row].sum() >= total:
            break
        if census.is_heading(row) and all(
            _is_preamble(census, earlier, row) for earlier in data[data < row].tolist()
        ):
            start = row
    return start


def _is_preamble(census: Census, row: int, heading: int) -> bool:
    label = census.grid.cell(row, census.stub)
    if label.endswith(":") or label.startswith("# "):
        return True
    if census.is_year_row(row):
        return census.is_text_heading(heading)
    if census.filled[row] < min(census.usual_filled, census.filled[heading]):
        return bool(census.numbers[row] <= 1)
    headed = any(census.is_text_heading(above) for above in range(max(0, row - 1), row))
    return bool(census.after_gap[row + 1 : heading + 1].any()) and not headed


def _heads_columns(census: Census, data: Integers, at: int) -> bool:
    """Whether one of the rows that hold numbers is part of the header, as all before it are."""
    grid, row, below = census.grid, int(data[at]), data[at + 1 : at + 1 + GLANCED_ROWS]
    kinds, numbers = grid.kinds[row], census.numbers_of(row)
    corner = grid.cell(row, census.stub)
    no_corner = not corner and bool((grid.kinds[below, census.stub] != EMPTY).all())
    over = _rows_over(census, row, floor=int(data[0]))
    if over and (at or (grid.kinds[over[-1], census.measures] != EMPTY).all()):
        same_corner = no_corner or corner == grid.cell(over[-1], census.stub)
        if census.is_year_row(row):
            return same_corner or (len(numbers) > 2 and _is_even_series(numbers))
        return _numbers_the_columns(census, row, below) or (
            same_corner and census.is_text_heading(row)
        )
    if no_corner or census.is_year_row(row) or census.is_text_heading(row):
        return True
    cells, lower = grid.row(row), grid.kinds[below]
    if any(not is_mistyped_number(cells[c]) for c in census.measures if kinds[c] == TEXT):
        return True
    if kinds[census.stub] == TEXT and (lower[:, census.stub] >= NUMBER).all():
        return not is_mistyped_number(corner)
    if (kinds[census.measures] >= AFFIXED).all() and (lower < AFFIXED).all():
        return True
    named = [cells[c] for c in census.measures if kinds[c] >= NUMBER]
    labels = set(grid.column(census.stub, below))
    if kinds[census.stub] < NUMBER and len(labels) > 1 and labels <= set(named):
        return True
    if len(set(numbers)) < len(numbers) or (kinds[census.stub] == TEXT and corner in labels):
        return False
    if vocabulary.heads_labels(corner):
        return True
    return _is_short_header(census, row, below) or _is_lone_series(census, row, below)


def _numbers_the_columns(census: Census, row: int, below: Integers) -> bool:
    """Whether a row is the 1, 2, 3, … that some offices print under the headings."""
    grid, numbers = census.grid, census.numbers_of(row)
    if len(numbers) < 2 or numbers[0] > _FIRST_COLUMN_NUMBER or not (np.diff(numbers) == 1).all():
        return False
    labels = grid.column(census.stub, below)
    are_words = (grid.kinds[below, census.stub] == TEXT).all() and min(map(len, labels)) > 2
    beside = grid.kinds[:, census.stub + 1]
    two_stubs = beside[row] >= NUMBER and (beside[below] == TEXT).all()
    return bool(two_stubs or (are_words and len(grid.cell(row, census.stub)) <= 1))


def _is_short_header(census: Census, row: int, below: Integers) -> bool:
    """Whether a row of numbers lacks the cell over the labels of a table or of a triangle."""
    steps = np.diff(census.filled[below[:_MEASURED_ROWS]])
    if census.filled[row] == len(below) > 2 and (steps == 1).all():
        return _is_even_series(census.grid.values[row, : census.filled[row]])
    lengths = {len(census.grid.texts.row(other)) for other in below[:_MEASURED_ROWS].tolist()}
    is_short = len(below) > 1 and lengths == {len(census.grid.texts.row(row)) + 1}
    stubs, cells = census.grid.kinds[:, census.stub], census.grid.texts.row(row)
    names_rows = cells[: len(below)] == census.grid.column(census.stub, below)
    return is_short and (names_rows or bool(stubs[row] >= NUMBER > stubs[below].max()))


def _is_lone_series(census: Census, row: int, below: Integers) -> bool:
    """Whether a row counts up, as 0, 1, 2, 3 or wavelengths do, and the rows below it do not."""
    columns = np.union1d(census.measures, [census.stub] * census.stub_is_numeric).astype(int)
    first, others = census.grid.values[row, columns], census.grid.numbers(below, columns)
    if (
        len(first) < 3
        or np.isnan(first).any()
        or (first[0] == 0 and others[0, 0] == first[1] and not others[0, 1] > 0)
    ):
        return False
    if _is_even_series(first) and (len(first) > 3 or (others % 1 > 0).any()):
        return not any(
            _is_even_series(other[~np.isnan(other)][:4]) for other in others[:3, :_NEAR_ROWS]
        )
    rising = (np.diff(others, axis=1) < 0).any(axis=1).mean() < _UNORDERED_ROWS
    return len(first) >= _RISING_HEADINGS and bool((np.diff(first) > 0).all()) and not rising


def _rows_over(census: Census, first_data: int, floor: int) -> list[int]:
    """Return the header rows over the first data. Those from `floor` on may hold numbers."""
    grid = census.grid
    header: list[int] = []
    signed: list[int] = []
    for row in census.rows[: np.searchsorted(census.rows, first_data)][::-1].tolist():
        kinds = grid.kinds[row, census.measures]
        heads = (kinds == TEXT).any() or (row >= floor and (kinds >= NUMBER).any())
        if header:
            apart = census.after_gap[header[0]] or len(header) == HEADER_ROWS
            heads = heads or census.is_year_row(row) or _names_by_signs(census, row)
            if apart or not heads or _is_title(census, row, header[0]):
                break
        elif census.filled[row] == 2 < len(kinds) and grid.cell(row, census.stub).endswith(":"):
            break
        elif _names_by_signs(census, row):
            signed = [row]
        if heads and (header or not _is_mistyped_data(census, row)):
            header.insert(0, row)
    # A heading such as "x" or "Na" is also a sign for missing.
    if signed and (not header or _is_title(census, header[-1], signed[0], wide=True)):
        return signed
    return header


def _names_by_signs(census: Census, row: int) -> bool:
    """Whether a row's signs for missing could be headings."""
    if not (census.grid.kinds[row, census.measures] == SIGN).all():
        return False
    cells = census.grid.row(row)
    names = [cells[column] for column in census.measures]
    could_name = all(map(str.isalpha, names)) or (len(names) > 1 and not cells[census.stub])
    return could_name and len(set(names)) == len(names)


def _is_mistyped_data(census: Census, row: int) -> bool:
    """Whether a labelled row of text under a full header is data, and so to be refused."""
    label = census.grid.cell(row, census.stub)
    if not (row and label) or census.numbers[row] or census.filled[row - 1] < census.filled[row]:
        return False
    if not census.is_text_heading(row):
        return True
    # A heading is not among the names under it, which a long table repeats.
    below = census.rows[census.rows > row][:GLANCED_ROWS]
    if label in census.grid.column(census.stub, below[census.numbers[below] > 0]):
        return True
    cells = census.grid.row(row)
    has_units = any(vocabulary.UNIT.fullmatch(cells[column]) for column in census.measures)
    corner = census.grid.cell(row - 1, census.stub)
    # A long list of keys and values may stand right over the data, with no header at all.
    is_top = (census.filled[: row - 1] < census.filled[row - 1]).all()
    return (
        is_top
        and vocabulary.heads_labels(corner)
        and not (vocabulary.heads_labels(label) or has_units or label == corner)
    )


def _is_title(census: Census, row: int, under: int, wide: bool = False) -> bool:
    """Whether a row over a header row is a title or a "key: value" line, and no part of it."""
    corner = census.grid.cell(row, census.stub)
    if corner.endswith(":") or (corner.startswith("# ") and not wide):
        return True
    has_corner = census.grid.kinds[under, census.stub] != EMPTY
    return bool(corner and has_corner and census.filled[row] < census.filled[under])


def column_names(census: Census, header: list[int], filled: Mask, body: Integers) -> list[str]:
    """Return a heading for each column, joining the header's rows where one does not suffice."""
    grid = census.grid
    if not header:
        return [""] * len(filled)
    rows = [_aligned(census, row, filled, body) for row in header]
    measures = [column for column in census.measures.tolist() if filled[column]]
    if len(rows) > 1:
        rows = [
            cells
            for cells in rows
            if cells is rows[0] or not _adds_nothing(cells, measures, rows[0])
        ]
    own = _tells_apart(rows[-1], measures) and len(measures) > 1
    names, numeric = [], set(census.measures.tolist())
    spanning = [""] * len(rows)
    for column, cells in enumerate(zip(*rows, strict=True)):
        # A merged cell has its text in its first column only, and ends where one above it does.
        fresh = next((level for level, cell in enumerate(cells) if cell), len(rows))
        spanning[fresh:] = cells[fresh:]
        parts = list(dict.fromkeys(part for part in spanning if part and fresh < len(rows)))
        names.append(" ".join(parts[-1:] if own or column not in numeric else parts))
    if grid.header is None:
        names[census.stub] = names[census.stub].removeprefix("# ")
    return names


def _aligned(census: Census, row: int, filled: Mask, body: Integers) -> list[str]:
    """Return a header row, moved one to the right if it lacks the cell over the labels."""
    cells, stub = census.grid.row(row), census.stub
    last = int(np.flatnonzero(filled)[-1])
    if len(census.grid.texts.row(row)) != last or last == stub or not cells[stub]:
        return cells
    some = body[-_NEAR_ROWS:]
    labels = census.grid.column(stub, some)
    rectangular = 2 * np.count_nonzero(census.grid.kinds[some, last]) > len(some)
    triangular = len(set(census.filled[some])) == len(some) > 1
    names_labels = vocabulary.LABEL.fullmatch(cells[stub]) and stub + 1 not in census.measures
    if (rectangular or triangular) and 2 * len(set(labels)) > len(some) and not names_labels:
        return ["", *cells[:-1]]
    return cells


def _tells_apart(cells: list[str], columns: list[int]) -> bool:
    return len({cells[column] for column in columns} - {""}) == len(columns)


def _adds_nothing(cells: list[str], measures: list[int], top: list[str]) -> bool:
    """Whether a lower header row only numbers the columns, or gives units for named ones."""
    given = [cells[column] for column in measures if cells[column]]
    counting = all(cell.isdecimal() and len(cell) <= 2 for cell in given) and len(given) > 1
    units = 2 * sum(bool(vocabulary.UNIT.fullmatch(cell)) for cell in given) >= len(given)
    # Qualtrics ends its header with a row of JSON.
    distinct = _tells_apart(cells, measures) and not all(cell.startswith("{") for cell in given)
    return _tells_apart(top, measures) and (counting or units or not distinct)


def _per_row(mask: Mask) -> Integers:
    """Count the true cells of each row."""
    narrow = np.uint8 if mask.shape[1] < 256 else np.int32
    return mask.view(np.uint8).sum(axis=1, dtype=narrow).astype(np.int32)


def _is_even_series(numbers: Floats) -> bool:
    """Whether numbers rise or fall in equal steps."""
    steps = np.diff(numbers)
    return bool(len(steps) and np.isfinite(steps).all() and steps[0] and np.ptp(steps) < TIE)
