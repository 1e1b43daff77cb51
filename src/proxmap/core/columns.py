"""A column as files, data frames and streams all describe it, for the rules in `roles`."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels, matches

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
    #: In a file: whether it has words, and whether it has no heading and mostly blank cells.
    has_words: bool = False
    is_mostly_blank: bool = False

    @cached_property
    def head(self) -> list[str]:
        """The first cells."""
        return self.cells(slice(JUDGED_ROWS))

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


def are_crossed(one: list[str], other: list[str]) -> bool:
    """Whether two columns both repeat, yet never repeat together, as sites and species do."""
    return repeats(one) and repeats(other) and len(set(zip(one, other, strict=True))) == len(one)


def repeats(cells: list[str]) -> bool:
    """Whether the cells come twice or more, on average."""
    return 2 * len(set(cells)) <= len(cells)


def find_key(columns: Sequence[Column], objects: Labels) -> Column | None:
    """Return the column that names the most objects, if it names enough to be joined by."""
    best, most = None, len(objects) // 2
    for column in columns[:KEY_COLUMNS]:
        is_first, is_number = column is columns[0], column.holds == "numbers"
        # Any order or rank meets the numbers of unlabelled objects, and a typed one any digits.
        by_chance = objects.numbered and not vocabulary.heads_labels(column.name)
        if not column.may_label or (
            not is_first and (by_chance or (is_number and column.is_typed))
        ):
            continue
        cells = column.cells(slice(None))
        count = sum(map(bool, matches(objects, cells).values()))
        is_enough = count == len(objects) or not (is_number and column.is_typed)
        if count > most and is_enough and len(set(cells)) >= _KEY * len(cells):
            best, most = column, count
    return best
