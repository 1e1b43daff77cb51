"""Matrices that start with their number of objects: PHYLIP, mothur and Orange."""

import re
from collections.abc import Callable
from itertools import product

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.matrices import DIAGONAL_ROUNDING
from proxmap.core.result import Note
from proxmap.core.vocabulary import are_years
from proxmap.errors import InputError
from proxmap.io.cells import AFFIXED, NUMBER, SIGN, TEXT, classify, tidy
from proxmap.io.matrix import RawMatrix, empty_square, mirror_gaps
from proxmap.io.text import split_lines

_KEYWORD = r"label+ed|(?:row|col)_labels|a?symmetric|axis=\d"
_COUNT_LINE = re.compile(rf"\s*(\d{{1,7}})((?:[ \t]+(?:{_KEYWORD}))*)[ \t]*[\r\n]")
# PHYLIP's own names have ten characters.
_STRICT_NAME = 10
# Patterns are tried on so many characters only, since a line may have millions.
_FIRST_LINE, _NAME_END = 1000, 80

#: The columns that row i of n gives.
Shape = Callable[[int, int], range]
#: Parts a row's first line, which may hold so many numbers, into a name and the rest.
Naming = Callable[[str, int], tuple[str, list[str]]]

_WITH_DIAGONAL: dict[str, Shape] = {
    "square": lambda i, n: range(n),
    "lower triangle": lambda i, n: range(i + 1),
    "upper triangle": lambda i, n: range(i, n),
}
_WITHOUT_DIAGONAL: dict[str, Shape] = {
    "lower triangle without its diagonal": lambda i, n: range(i),
    "upper triangle without its diagonal": lambda i, n: range(i + 1, n),
}


def starts_with_count(text: str) -> bool:
    """Whether the first line is a number of objects, with Orange's keywords at most."""
    return bool(_COUNT_LINE.match(text[:_FIRST_LINE]))


def counted_matrix(text: str) -> RawMatrix | None:
    """Read the matrix, or return None if the first line turns out to be no count."""
    first = _COUNT_LINE.match(text[:_FIRST_LINE])
    if not first or int(first[1]) < 2:
        return None
    count, keywords = int(first[1]), first[2]
    lines = [line.rstrip() for line in split_lines(text[first.end() :]) if line.strip()]
    heading = lines.pop(0) if "col_labels" in keywords and lines else ""
    names = [tidy(name) for name in heading.strip().split("\t" if "\t" in heading else None)]
    has_room = len(lines) >= count and len(text) >= count * (count - 1)
    if has_room and (found := _try_layouts(lines, count, declared=bool(keywords))):
        found.labels = found.labels or (names if len(names) == count else None)
        return found
    # A year, as a title or as the one heading, also starts like this.
    is_year = bool(are_years(np.array(count))) and len(lines) < count / 2
    if keywords or (len(lines) > 1 and not is_year and all(map(_is_named_row, lines[:2]))):
        raise InputError(
            f"The first line announces a matrix of {count:,} objects, but the {len(lines):,} lines "
            "below are no square or triangle of that size. Look for a missing row or a cell that "
            "is no number; if this is a table, set `kind`."
        )
    return None


def _try_layouts(lines: list[str], count: int, declared: bool) -> RawMatrix | None:
    """Try the surest readings first: a name that touches its 0 also fits a smaller triangle."""
    square = empty_square(count)
    namings = [_first_word, _ten_characters, _all_but_numbers, _no_name]
    for shapes, zeros in (
        (_WITH_DIAGONAL, True),
        (_WITHOUT_DIAGONAL, False),
        (_WITH_DIAGONAL, False),
    ):
        for naming, (layout, shape) in product(namings, shapes.items()):
            labels = _fill(square, lines, shape, naming, zeros)
            if labels is None:
                continue
            # A bare triangle such as 2 / 3 4 / 5 6 7 has no count, though it may fit one.
            named = any(classify(label)[0] == TEXT for label in labels)
            if zeros or named or declared or shapes is _WITHOUT_DIAGONAL:
                text = f"Read as a PHYLIP-style matrix: a count, then a {layout}; see `kind`."
                return RawMatrix(square, labels if any(labels) else None, [Note("format", text)])
    return None


def _fill(
    square: Floats, lines: list[str], shape: Shape, naming: Naming, zeros: bool
) -> list[str] | None:
    """Fill the square and return its labels, if the lines fit this layout to the last number."""
    rest, labels, rows = iter(lines), [], []
    for row in range(len(square)):
        columns = shape(row, len(square))
        if (line := next(rest, None)) is None:
            return None
        name, words = naming(line, len(columns))
        while len(words) < len(columns) and (line := next(rest, None)) is not None:
            words += line.split()
        numbers = _numbers(words) if len(words) == len(columns) else None
        if numbers is None or (zeros and abs(numbers[columns.index(row)]) > DIAGONAL_ROUNDING):
            return None
        labels.append(tidy(name).strip("'\""))
        rows.append((columns, numbers))
    if next(rest, None) is not None:
        return None
    square[:] = np.nan
    for cells, (columns, numbers) in zip(square, rows, strict=True):
        cells[columns.start : columns.stop] = numbers
    mirror_gaps(square)
    return labels


def _numbers(words: list[str]) -> Floats | None:
    try:
        return np.array(words, dtype=np.float64)
    except ValueError:
        cells = [classify(word) for word in words]
    if all(kind == SIGN or NUMBER <= kind < AFFIXED for kind, _ in cells):
        return np.array([value for _, value in cells])
    return None


def _first_word(line: str, count: int) -> tuple[str, list[str]]:
    name, *words = line.split()
    return name, words


def _ten_characters(line: str, count: int) -> tuple[str, list[str]]:
    # A tab, or a decimal number cut in two, shows that the name has no fixed width.
    if re.search(r"\t|\s\d*\.\d*$|\s\d+\.\d|(^|\s)[\d.]+\s+\d", line[:_STRICT_NAME]):
        return _first_word(line, count)
    return line[:_STRICT_NAME], line[_STRICT_NAME:].split()


def _all_but_numbers(line: str, count: int) -> tuple[str, list[str]]:
    if "\t" in line:
        name, rest = line.split("\t", 1)
        return name, rest.split()
    name, *words = line.rsplit(None, count)
    # One number may end a name, as in "Site 12".
    if re.search(r"(^|\s)[\d.]+\s+[\d.]+$|\s\d*\.\d+$", name[-_NAME_END:]):
        return _first_word(line, count)
    return name, words


def _no_name(line: str, count: int) -> tuple[str, list[str]]:
    return "", line.split()


def _is_named_row(line: str) -> bool:
    name, *words = line.split()
    return not re.search("[,;|]", name) and _numbers(words) is not None and name[0].isalpha()
