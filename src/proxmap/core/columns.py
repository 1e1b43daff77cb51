"""A column as files, data frames and streams all describe it, for the rules in `roles`."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels, loosely, matches

#: Spelling cells out is slow: a column is judged by so many, and their pattern by fewer.
JUDGED_ROWS, GLANCED_ROWS = 5000, 200
#: For the same reason, a key is looked for among so many first columns only.
KEY_COLUMNS = 30
# Shares of distinct cells. Labels may repeat, but less than categories do; more is asked of a
# typed column, whose table could have declared its labels, and yet more of a key.
_FILE_LABELS, _TYPED_LABELS, _KEY = 0.5, 2 / 3, 0.75
# Cells of more characters, on average, are remarks rather than names.
_LONGEST_NAME = 60
# A column of codes such as PL21 may also hold some names of aggregates.
_CODED_SHARE = 0.7
EMAIL = re.compile(r"\w@[\w-]+\.[^\W\d]")
_WHOLE_NUMBER = re.compile(r"0*([1-9]\d*|0)(?:[.,]0)?")


@dataclass(eq=False, kw_only=True)
class Column:
    """A column as the rules see it. Its cells are fetched only if a rule asks for them."""

    #: The heading, which may be empty.
    name: str
    #: Its position in the input.
    place: int
    holds: Literal["numbers", "text", "nothing"]
    length: int
    #: Returns the text of some cells, "" for a gap.
    cells: Callable[[slice], list[str]]
    #: Returns the numbers of a column that holds them, with NaN for any other cell.
    numbers: Callable[[], Floats] = lambda: np.empty(0)
    #: Whether its type is declared, and whether that type is one of measurements, as float is.
    is_typed: bool = True
    is_measured: bool = False
    may_label: bool = True
    #: Whether the file says that it holds categories, whatever they look like.
    is_category: bool = False
    #: Whether the table was stored with it as its index.
    is_index: bool = False
    #: In a file: whether it has words, and whether it has no heading and mostly blank cells.
    has_words: bool = False
    is_mostly_blank: bool = False

    @cached_property
    def head(self) -> list[str]:
        """The first cells."""
        return self.cells(slice(JUDGED_ROWS))

    @property
    def varies(self) -> bool:
        """Whether the first cells differ. As a rule the very first two do."""
        return len(set(self.cells(slice(2)))) > 1 or len(set(self.head)) > 1

    @cached_property
    def sample(self) -> list[str]:
        """Cells from top to bottom: all of a typed column, since a sample has fewer repeats."""
        step = 1 if self.is_typed else max(1, self.length // JUDGED_ROWS)
        return self.cells(slice(None, None, step))

    @cached_property
    def given(self) -> Floats:
        """The numbers, without the gaps."""
        numbers = self.numbers()
        return numbers[~np.isnan(numbers)]

    @cached_property
    def is_whole(self) -> bool:
        """Whether all numbers are whole."""
        return bool((self.given == np.round(self.given)).all())

    @cached_property
    def is_serial(self) -> bool:
        """Whether the numbers are whole, and no cell comes twice."""
        return self.is_whole and len(set(self.head)) == len(self.head)

    @cached_property
    def rises(self) -> bool:
        """Whether the numbers are serial and in ascending order."""
        return self.is_serial and bool((np.diff(self.given) > 0).all())

    @cached_property
    def width(self) -> int:
        """The number of characters of every cell; 0 if that varies."""
        widths = set(map(len, self.head)) - {0}
        return widths.pop() if len(widths) == 1 else 0

    @cached_property
    def distinct(self) -> float:
        """The number of different cells, as a share of all."""
        different = set(self.sample)
        return (len(different) - ("" in different)) / max(1, len(self.sample))

    @cached_property
    def is_mostly_distinct(self) -> bool:
        """Whether few enough cells repeat for a first column to be labels, and no categories."""
        return self.distinct >= _TYPED_LABELS if self.is_typed else self.distinct > _FILE_LABELS

    @cached_property
    def is_wordy(self) -> bool:
        """Whether the cells are too long for names."""
        return sum(map(len, self.sample)) > _LONGEST_NAME * len(self.sample)

    @cached_property
    def is_coded(self) -> bool:
        """Whether it holds numbers, or codes such as PL21, for which another may have names."""
        if self.holds == "numbers" or vocabulary.CODED_TEXT.fullmatch(self.name):
            return True
        cells = self.sample[:GLANCED_ROWS]
        coded = sum(bool(re.fullmatch(r"[A-Z]{2}[A-Z\d_]{0,8}", cell)) for cell in cells)
        return self.name.lower() in ("", "time", "geo") and coded > _CODED_SHARE * len(cells)

    @property
    def is_named(self) -> bool:
        """Whether the heading is one of objects or of their names."""
        return bool(vocabulary.LABEL.fullmatch(self.name) or vocabulary.NAME.fullmatch(self.name))

    def counts(self, ordered: bool = True) -> bool:
        """Whether the numbers are 1, 2, …, n."""
        given = self.given if ordered else np.sort(self.given)
        return np.array_equal(given, np.arange(1, len(given) + 1))


def are_addresses(cells: Sequence[str]) -> bool:
    """Whether cells hold e-mail addresses, which results show only if the user asks for that."""
    return any(map(EMAIL.search, cells[:GLANCED_ROWS]))


def are_crossed(one: list[str], other: list[str]) -> bool:
    """Whether two columns both repeat, yet never repeat together, as sites and species do."""
    return repeats(one) and repeats(other) and len(set(zip(one, other, strict=True))) == len(one)


def repeats(cells: list[str]) -> bool:
    """Whether the cells come twice or more, on average."""
    return 2 * len(set(cells)) <= len(cells)


def as_key(cell: object) -> str:
    """Return a cell without the differences that saving it makes: 412 may be 412.0 or 00412."""
    name = loosely(cell)
    return whole[1] if (whole := _WHOLE_NUMBER.fullmatch(name)) else name


def key_matches(objects: Labels, cells: Sequence[str]) -> dict[str, list[int]]:
    """Return where each object stands: by its spelling or else, if only one can, by its number."""
    found = matches(objects, cells)
    if absent := [name for name, places in found.items() if not places]:
        rivals, near = Counter(map(as_key, objects)), defaultdict(list)
        for place, cell in enumerate(cells):
            near[as_key(cell)].append(place)
        for name, key in zip(absent, map(as_key, absent), strict=True):
            if rivals[key] == len({cells[place] for place in near[key]}) == 1:
                found[name] = near[key]
    return found


def find_key(columns: Sequence[Column], objects: Labels) -> Column | None:
    """Return the column that names the most objects, if it names enough to be joined by."""
    best, most = None, len(objects) // 2
    is_run = objects.numbered or _are_small([as_key(name) for name in objects])
    for column in columns[:KEY_COLUMNS]:
        is_typed_number = column.holds == "numbers" and column.is_typed
        # Any order or rank meets objects that are numbered from 1.
        by_chance = objects.numbered or (is_run and is_typed_number)
        is_placed = column is columns[0] or vocabulary.heads_labels(column.name)
        is_placed &= not vocabulary.RANK.fullmatch(column.name)
        if not column.may_label or (by_chance and not is_placed):
            continue
        cells = column.cells(slice(None))
        count = sum(map(bool, key_matches(objects, cells).values()))
        is_enough = count == len(objects) or not is_typed_number
        if count > most and is_enough and len(set(cells)) >= _KEY * len(cells):
            best, most = column, count
    return best


def _are_small(cells: Collection[str]) -> bool:
    """Whether cells are whole numbers so small that two columns could share them by chance."""
    return all(c.isdecimal() and len(c) < 9 and int(c) <= 2 * len(cells) for c in cells)


class Keys:
    """The columns of some metadata that could name its objects, for the main table to meet."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self._columns = []
        for column in columns[:KEY_COLUMNS]:
            cells = set(map(as_key, column.cells(slice(None))))
            if len(cells) >= _KEY * column.length:
                self._columns.append((loosely(column.name), column is columns[0], cells))

    def cover(self, names: Sequence[str]) -> bool:
        """Whether one column has most of some names."""
        wanted = set(map(as_key, names))
        return any(2 * len(wanted & cells) > len(wanted) for *_, cells in self._columns)

    def name_columns(self, headings: Sequence[str], has_labels: bool) -> bool:
        """Whether the objects are a table's columns. Headings 1, 2, 3 meet any row numbers."""
        is_telling = len(headings) > 1 and (has_labels or not _are_small(headings))
        return is_telling and self.cover(headings)

    def shared(self, columns: Sequence[Column]) -> Column | None:
        """Return the column of the main table that the metadata has too."""
        for column in columns[:KEY_COLUMNS]:
            is_first = column is columns[0]
            if not (is_first or column.is_whole) or vocabulary.RANK.fullmatch(column.name):
                continue
            if len(set(column.head)) < len(column.head):
                continue
            own = set(map(as_key, column.cells(slice(None))))
            for heading, _, cells in self._columns:
                if heading and heading == loosely(column.name):
                    if 2 * len(own & cells) > len(own):
                        return column
                elif is_first and own <= cells and not _are_small(own):
                    return column
        return None

    def refuse_strangers(self, first: Column) -> None:
        """Refuse a first column that opens the metadata too, but with other cells."""
        heading, leads, cells = self._columns[0] if self._columns else ("", False, set())
        if leads and heading and heading == loosely(first.name) and first.distinct == 1:
            Labels(first.cells(slice(None))).find_in(sorted(cells), "The metadata")


def are_numbered(columns: Sequence[str]) -> bool:
    """Whether columns have the names that an array or an unnamed frame gives them."""
    patterns = ("X", 1), ("", 0), ("column_", 0)
    return bool(columns) and any(
        all(name == f"{prefix}{number}" for number, name in enumerate(columns, first))
        for prefix, first in patterns
    )
