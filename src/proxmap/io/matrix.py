"""Recognising a matrix of pairs in a layout: a square or a triangle, with or without names."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats, Integers, Mask
from proxmap.core.labels import loosely, name_list
from proxmap.core.matrices import DIAGONAL_ROUNDING, SLIGHT_ASYMMETRY, looks_like_matrix
from proxmap.core.memory import require_memory
from proxmap.core.result import Note, withdrawn
from proxmap.errors import InputError, listed
from proxmap.io.cells import AFFIXED, NUMBER, TEXT, Grid, grid_of_rows
from proxmap.io.layout import Layout
from proxmap.io.numbers import has_stars, holds_numbers, read_numbers
from proxmap.io.options import Options

# Rows and columns may differ by this many, and one in so many more, before the cells are not even
# looked at. A longer body is not searched for stacked squares, nor a larger one for an atlas.
_SPARE, _SPARE_ONE_IN, _MOST_STACKED_ROWS, _LARGEST_ATLAS = 5, 10, 200_000, 1000
# The labels are in one of so many first columns of text.
_STUBS = 3
# A title is among so many first lines.
_TITLE_ROWS = 5
# A published margin differs from the sum or mean of its rounded cells by less than this share.
_MARGIN_ROUNDING = 0.02
# A smaller square under headings of its own must be symmetric: it has a level diagonal by chance.
_SMALL_SQUARE = 5
# A triangle may have gaps, but a table with a ragged edge fills less of it than this.
_FILLED_TRIANGLE = 0.7

BY_POSITION = Note(
    "matrix", "Read as a matrix of pairs, with its columns in the order of its rows; see `kind`."
)
#: Rows or columns of the grid, each with the loose form of its name.
Keyed = list[tuple[str, int]]


@dataclass
class RawMatrix:
    """A square as the file gives it: perhaps of similarities, asymmetric or half empty."""

    square: Floats
    labels: list[str] | None
    notes: list[Note] = field(default_factory=list)
    #: Pair weights, as a square.
    weights: Floats | None = None
    #: Whose matrix it is, in a file that has several.
    source: str | None = None
    #: The title or heading over the values, which may say what they are.
    caption: str = ""
    has_stars: bool = False
    #: The rows and columns beside it that `exclude` has named.
    excluded: list[str] = field(default_factory=list)


def empty_square(count: int, copies: int = 1) -> Floats:
    """Return a matrix with every pair missing, if there is room for it and its checks."""
    what = f"A matrix of {count:,} objects" + (f" from {copies:,} sources" if copies > 1 else "")
    remedy = "Use fewer objects, or give the table of their features instead."
    require_memory((24 + 24 * copies) * count * count, what, remedy)
    return np.full((count, count), np.nan)


def mirror_gaps(square: Floats) -> None:
    """Let a pair that is given one way round stand for both."""
    np.copyto(square, square.T.copy(), where=np.isnan(square))


def find_matrices(layout: Layout, options: Options) -> list[RawMatrix]:
    """Return the matrix, or those stacked under one header; none if the cells are a table."""
    rows, columns = len(layout.body), len(layout.columns)
    is_squarish = abs(rows - columns) <= _SPARE + columns // _SPARE_ONE_IN
    if not is_squarish and not (layout.header and columns <= rows < _MOST_STACKED_ROWS):
        return []
    texts, numbers = (layout.kinds == TEXT).sum(axis=0), (layout.kinds >= NUMBER).sum(axis=0)
    wordy = [column for column in layout.columns if texts[column] > max(1, numbers[column] / 2)]
    # Addresses look like numbers with units.
    affixed = [c for c in layout.columns[:_STUBS] if (layout.kinds[:, c] >= AFFIXED).sum() > 2]
    wordy = sorted({*wordy, *(c for c in affixed if not holds_numbers(layout, layout.body, c))})
    if options.label_column is not None:
        stubs = [layout.label_column(options.label_column)]
    else:
        leading = layout.columns[: 1 + _may_label_second(layout)]
        stubs = list(dict.fromkeys([*[None] * (not wordy), *wordy[:_STUBS], *leading]))
    for stub in stubs if numbers.any() else []:
        finder = _Finder(layout, stub, wordy, options)
        if stack := finder.stacked():
            return stack
        if is_squarish and (
            found := finder.triangle() or finder.by_names() or finder.by_position()
        ):
            return [found]
    return []


def caption(layout: Layout, labels: list[str]) -> str:
    """Return the words above the numbers, but for the objects' names."""
    rows, names = [*layout.above[:_TITLE_ROWS], *layout.header], set(labels)
    cells = (cell for row in rows for cell in layout.grid.row(row)[:_STUBS])
    return " ".join(cell for cell in cells if cell and cell not in names)


def _may_label_second(layout: Layout) -> bool:
    """Whether the second column could name the rows, rather than start a triangle's values."""
    if layout.header or len(layout.columns) < 2:
        return True
    values = layout.grid.values[layout.body, layout.columns[1]]
    return bool((np.diff(values[~np.isnan(values)]) == 1).all())


def _keys(*name_lists: list[str]) -> list[list[str]]:
    """Return names in the loosest form that keeps them apart: R writes New.York, and X7 for 7."""
    for simplify in (lambda name: re.sub(r"[\W_]+|^x(?=\d)", "", name.casefold())), loosely:
        keys = [[simplify(name) for name in names] for names in name_lists]
        if all(len(set(k)) == len(set(n)) for k, n in zip(keys, name_lists, strict=True)):
            return keys
    return list(name_lists)


class _Finder:
    """Tries to read a layout as a matrix whose row labels are in one column, or in none."""

    def __init__(
        self, layout: Layout, stub: int | None, wordy: list[int], options: Options
    ) -> None:
        self.layout, self.grid, self.stub, self.options = layout, layout.grid, stub, options
        before = layout.columns[:1] if layout.columns[1:2] == [stub] else []
        beside = {stub, *before, *wordy}
        self.columns = [column for column in layout.columns if column not in beside]
        self.names = [layout.names[column] for column in self.columns]
        self.insists = bool(options.for_matrices)
        if stub is not None and layout.header:
            first = self.grid.cell(layout.body[0], stub)
            # A header without a cell over the labels starts with the first object.
            if first and layout.names[stub] == first and first not in self.names:
                self.names = [first, *self.names]
        elif stub is not None:
            self.names = self._names_underneath()
        while self.names and not self.names[-1]:
            self.names.pop()

    def _names_underneath(self) -> list[str]:
        """Return the header that a lower triangle may have below its last row."""
        labels = set(self._labels(self.layout.body))
        for row in self._neighbours()[-2:]:
            cells = self.grid.row(row)
            names = [cells[column] for column in self.columns]
            if len(set(names)) > 2 and set(names[1:]) <= labels and not cells[self.stub or 0]:
                return names
        return []

    def _labels(self, rows: Integers) -> list[str]:
        return [] if self.stub is None else self.grid.column(self.stub, rows)

    def _matrix(
        self,
        square: Floats,
        labels: list[str],
        rows: Integers,
        columns: list[int],
        notes: list[Note],
    ) -> RawMatrix:
        """Return the matrix, with a note on any rows and columns that hold more."""
        layout, used = self.layout, {self.stub, *columns}
        filled = (layout.kinds >= TEXT).sum(axis=0)
        spare = [layout.title(c) for c in layout.columns if c not in used and filled[c] > 1]
        others = np.setdiff1d(layout.body, rows)
        spare += [
            self.grid.quote(int(row)) for row in others if (self.grid.kinds[row] >= NUMBER).any()
        ]
        if spare:
            notes = [*notes, Note("beside-matrix", f"Left out beside the matrix: {listed(spare)}.")]
        notes = [*self.grid.notes, *layout.notes(rows), *notes]
        title, starred = caption(layout, labels), has_stars(layout, rows, columns)
        return RawMatrix(square, labels or None, notes, caption=title, has_stars=starred)

    def _numbers(self, rows: Integers, columns: list[int]) -> tuple[Floats, list[Note]]:
        return read_numbers(self.layout, rows, columns, self.options.decimal, diagonal=True)

    def _neighbours(self) -> Integers:
        """Return the body with a line on each side: a triangle's first row has only a label."""
        layout = self.layout
        above = layout.above[-1:] if not layout.header else layout.above[:0]
        return np.concatenate([above, layout.body, layout.below[:1]])

    def triangle(self) -> RawMatrix | None:
        """Read a triangle, whose first or last object may have no numbers of its own."""
        shape = _find_triangle(self.layout.kinds[:, self.columns] >= NUMBER)
        if shape is None:
            return None
        rows, columns = self.layout.body[shape.rows], self.columns[shape.columns]
        cells = self.grid.numbers(rows, columns)
        edge, labels = shape.edge(cells), self._labels(rows)
        spare, spare_row = self._object_without_numbers(rows, labels, shape.is_lower)
        # Zeros along the edge are a diagonal, and so is the top of a scale of similarities.
        level = len(edge) > 2 and np.ptp(edge) == 0 and edge[0] == np.nanmax(cells)
        plainly_diagonal = not edge.any() or (level and (not spare or self.insists))
        with_diagonal = plainly_diagonal or (len(self.names) == len(rows) and not spare)
        used = rows
        if not with_diagonal:
            labels = [*spare, *labels] if shape.is_lower else [*labels, *spare]
            used = np.union1d(rows, spare_row)
        count, labels = len(rows) + (not with_diagonal), labels or self.names
        if not self._fits_triangle(labels, count, plainly_diagonal):
            return None
        values, notes = read_numbers(self.layout, rows, columns, self.options.decimal)
        notes = withdrawn(notes, "missing-signs")
        side = "lower" if shape.is_lower else "upper"
        diagonal = "with" if with_diagonal else "without"
        text = f"Read as the {side} triangle of a matrix, {diagonal} its diagonal; see `kind`."
        square = shape.fill(empty_square(count), values)
        return self._matrix(square, labels, used, columns, [*notes, Note("triangle", text)])

    def _object_without_numbers(
        self, rows: Integers, labels: list[str], is_lower: bool
    ) -> tuple[list[str], Integers]:
        """Return the label that a triangle without a diagonal has to spare, and its row, if any."""
        near = self._neighbours()
        beyond = near[near < rows[0]][-1:] if is_lower else near[near > rows[-1]][:1]
        spare = self._labels(beyond)
        if labels and self.names:
            # R prints that object in the header only.
            name = self.names[0 if is_lower else -1]
            label_keys, name_keys = _keys(labels, self.names)
            if set(name_keys) == set(label_keys):
                return [], beyond[:0]
            if set(name_keys) & set(label_keys) and list(map(loosely, spare)) != [loosely(name)]:
                return [name], beyond[:0]
        return spare, beyond

    def _fits_triangle(self, labels: list[str], count: int, plainly_diagonal: bool) -> bool:
        """Whether the names agree with a triangle, since a table may also have a ragged edge."""
        if labels and (len(labels) != count or not all(labels)):
            return False
        if not self.layout.header or self.insists:
            return True
        if self.stub is None:
            return count > 2 and (plainly_diagonal or count > len(self.layout.body))
        rows, names = _keys(labels, [name for name in self.names if name])
        if names in (rows, rows[:-1], rows[1:]):
            return True
        unrelated = count > 2 and not set(rows) & set(names[1:])
        return unrelated and (plainly_diagonal or len(names) == count > 3)

    def by_names(self) -> RawMatrix | None:
        """Read a square whose header repeats the row labels, in any order."""
        if self.stub is None or not 1 < len(self.names) <= len(self.columns):
            return None
        near = self._neighbours()
        labels = self._labels(near)
        row_keys, name_keys = _keys(labels, self.names)
        common = set(row_keys) & set(name_keys)
        if (
            name_keys[-1] in common
            and vocabulary.names_margin(self.names[-1])
            and self._ends_in_margin()
        ):
            common.remove(name_keys[-1])
        if len(common) < max(2, len(name_keys) / 2):
            return None
        valued = ~np.isnan(self.grid.numbers(near, self.columns)).all(axis=1)
        valued &= np.isin(near, self.layout.body)
        unwanted = name_list(self.options.exclude or [], [*labels, *self.names])
        gone = set(map(loosely, unwanted))

        def is_aside(name: str) -> bool:
            return vocabulary.names_margin(name) or loosely(name) in gone

        rows = [
            (key, row)
            for key, row, label, has_number in zip(row_keys, near, labels, valued, strict=True)
            if key in common or (has_number and not is_aside(label))
        ]
        columns = [
            (key, column)
            for key, column, name in zip(name_keys, self.columns, self.names, strict=False)
            if key in common or not is_aside(name)
        ]
        if found := self._aligned(rows, columns, common):
            found.excluded = [name for name in (*labels, *self.names) if loosely(name) in gone]
        return found

    def _ends_in_margin(self) -> bool:
        """Whether the last column is the sum or the mean of the others, and so no object."""
        cells = self.grid.numbers(self.layout.body[:-1], self.columns[: len(self.names)])
        sums, count = np.nansum(cells[:, :-1], axis=1), cells.shape[1] - 1
        return any(
            np.allclose(cells[:, -1] * k, sums, rtol=_MARGIN_ROUNDING)
            for k in (1, count, count - 1)
        )

    def _aligned(self, rows: Keyed, columns: Keyed, common: set[str]) -> RawMatrix | None:
        """Put the columns in the order of the rows, or say which labels differ."""
        row_keys, used = [key for key, _ in rows], np.array([row for _, row in rows])
        name_keys, places = [key for key, _ in columns], [column for _, column in columns]
        where = dict(columns)
        shared = [(row, where[key]) for key, row in rows if key in common]
        values = self.grid.numbers(*zip(*shared, strict=True))
        # Objects 1 to n by features 1 to n share their labels by chance.
        if all(map(str.isdecimal, common)) and not (self.insists or _is_matrix(values, False)):
            return None
        if row_keys != name_keys:
            if len(rows) == len(columns) and all(map(str.startswith, row_keys, name_keys)):
                return None
            if not len(common) == len(rows) == len(columns):
                if self.insists or looks_like_matrix(values):
                    names = [self.names[self.columns.index(column)] for column in places]
                    raise _differing(self._labels(used), row_keys, names, name_keys)
                return None
            places = [where[key] for key in row_keys]
        square, notes = self._numbers(used, places)
        return self._matrix(square, self._labels(used), used, places, notes)

    def by_position(self) -> RawMatrix | None:
        """Read a square that only its numbers show to be a matrix."""
        rows = self.layout.body
        if len(rows) != len(self.columns) or not len(rows):
            return None
        labels = given if any(given := self._labels(rows)) else []
        if 2 * len(set(labels)) <= len(labels) > 0:
            return None
        values = self.grid.numbers(rows, self.columns)
        # A few presences are symmetric by chance, so they need the names to agree.
        are_few = bool(labels and self.names) and len(values) < _SMALL_SQUARE
        are_presences = are_few and np.isin(values, (0, 1)).all()
        if not self.insists and (are_presences or not _is_matrix(values, bool(self.names))):
            return None
        square, notes = self._numbers(rows, self.columns)
        names = self.names if len(self.names) == len(rows) else []
        return self._matrix(square, labels or names, rows, self.columns, [*notes, BY_POSITION])

    def stacked(self) -> list[RawMatrix]:
        """Read several squares, one under the other, whose rows repeat the header."""
        count, body = len(self.names), self.layout.body
        if self.stub is None or not 2 < count <= min(len(self.columns), len(body) / 2):
            return []
        if not {self.grid.cell(row, self.stub) for row in body[:3]} & set(self.names):
            return []
        labels = np.array(self._labels(body))
        rows = body[np.isin(labels, self.names)]
        if labels[np.isin(labels, self.names)].tolist() != self.names * (len(rows) // count):
            return []
        others = np.setdiff1d(body, rows)
        blocks = rows.reshape(-1, count)
        first = self.grid.numbers(blocks[0], self.columns[:count])
        if len(blocks) < 2 or not (self.insists or looks_like_matrix(first)):
            return []
        if not np.isnan(self.grid.numbers(others, self.columns)).all():
            return []
        stack, owner = [], self.layout.columns[0]
        for block in blocks:
            square, notes = self._numbers(block, self.columns[:count])
            stack.append(
                self._matrix(square, self.names, rows, [owner, *self.columns[:count]], notes)
            )
            named = self.grid.cell(block[0], owner) if owner != self.stub else ""
            stack[-1].source = named or str(len(stack))
        return stack


def _is_matrix(values: Floats, headed: bool) -> bool:
    """Judge by the numbers, and ask more of them where the header has names of its own."""
    diagonal = np.nan_to_num(np.diagonal(values))
    if len(values) < 2 + headed or np.ptp(diagonal) > DIAGONAL_ROUNDING * np.nanmax(
        np.abs(values), initial=0
    ):
        return False
    if len(values) < _SMALL_SQUARE and not np.allclose(
        values, values.T, rtol=SLIGHT_ASYMMETRY, equal_nan=True
    ):
        lower, upper = np.nan_to_num(np.tril(values, -1)), np.nan_to_num(np.triu(values, 1))
        if headed and lower.any() and upper.any():
            return False
    return looks_like_matrix(values) and (len(values) > 2 or not diagonal.any())


def _differing(
    labels: list[str], row_keys: list[str], names: list[str], name_keys: list[str]
) -> InputError:
    in_rows, in_header = set(row_keys), set(name_keys)
    only_rows = [label for label, key in zip(labels, row_keys, strict=True) if key not in in_header]
    only_header = [name for name, key in zip(names, name_keys, strict=True) if key not in in_rows]
    return InputError(
        "The rows and columns of a matrix must have the same labels, each once. Only in the rows: "
        f"{listed(only_rows) or 'none'}. Only in the columns: {listed(only_header) or 'none'}. "
        "Spell them alike, leave them out with `exclude`, or set `kind` to table."
    )


@dataclass(frozen=True)
class _Half:
    """The square of cells that a triangle spans, and the half of it that holds the numbers."""

    rows: slice
    columns: slice
    is_lower: bool
    #: Whether the rows of an upper triangle all start in the first column.
    flush_left: bool

    def edge(self, values: Floats) -> Floats:
        """Return the long side, which is the matrix's diagonal or lies next to it."""
        return np.nan_to_num(values[:, 0] if self.flush_left else np.diagonal(values))

    def fill(self, square: Floats, values: Floats) -> Floats:
        """Write the triangle into both halves of a square of its own size, or one larger."""
        size, shift = len(values), len(square) - len(values)
        for at, cells in enumerate(values):
            if self.is_lower:
                row, others, given = at + shift, slice(0, at + 1), cells[: at + 1]
            else:
                row, others = at, slice(at + shift, None)
                given = cells[: size - at] if self.flush_left else cells[at:]
            square[row, others] = square[others, row] = given
        np.fill_diagonal(square, np.nan_to_num(np.diagonal(square)))
        return square


def _find_triangle(numbers: Mask) -> _Half | None:
    """Return the triangle that the marked cells form, gaps allowed, if they form one."""
    rows, columns = np.flatnonzero(numbers.any(axis=1)), np.flatnonzero(numbers.any(axis=0))
    if len(rows) < 2 or np.ptp(rows) != np.ptp(columns):
        return None
    spans = slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)
    core = numbers[spans]
    lower = np.tri(len(core), dtype=bool)
    for half, is_lower, flush_left in (
        (lower, True, False),
        (lower.T, False, False),
        (lower[::-1], False, True),
    ):
        if not core[~half].any() and core[half].mean() > _FILLED_TRIANGLE:
            return _Half(*spans, is_lower, flush_left)
    return None


def with_labels_in_front(grid: Grid) -> Grid:
    """Move labels from the diagonal, where a road atlas prints them, to a column of their own."""
    if not 3 <= min(grid.kinds.shape) <= max(grid.kinds.shape) <= _LARGEST_ATLAS:
        return grid
    words, numbers = grid.kinds == TEXT, grid.kinds >= NUMBER
    starts = words[:-2, :-2] & words[1:-1, 1:-1] & words[2:, 2:]
    starts &= (numbers[1:-1, :-2] & numbers[2:, :-2]) | (numbers[:-2, 1:-1] & numbers[:-2, 2:])
    if not starts.any():
        return grid
    top, left = (int(at) for at in np.argwhere(starts)[0])
    count = int(np.append(np.diagonal(words[top:, left:]), False).argmin())
    rows = [grid.row(row) for row in range(len(words))]
    labels = [rows[top + at][left + at] for at in range(count)]
    if words[top : top + count].sum() > count or len(set(labels)) < count:
        return grid
    for at, label in enumerate(labels):
        rows[top + at][left + at] = "0"
        rows[top + at][:left] = [label]
    moved = grid_of_rows(rows, grid.lines.tolist())
    return replace(grid, kinds=moved.kinds, values=moved.values, texts=moved.texts)
