"""Splitting text into cells at a separator, and finding that separator."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress

from proxmap.errors import InputError
from proxmap.model.notes import Note
from proxmap.reading.aligned import split_at_spaces
from proxmap.reading.cells import NUMBER, TEXT, classify
from proxmap.reading.grid import Grid, grid_of_rows
from proxmap.reading.options import SPACES

_NAMES = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", SPACES: "spaces"}
# Excel's way of naming the separator, on a line of its own.
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
#: A first row as Python, NumPy or C prints it.
BRACKETED = re.compile(r"\s*[\[{][\[{\s]*-?[\d.]+[, ]+-?\d[-+\d\s.,e]*[\]}]")
# R's names for the rows and columns of a matrix that has none.
_R_INDEX = re.compile(r"^ *\[(,1|1,)\] ", re.MULTILINE)
_SAMPLE_LINES = 300
_SAMPLE_CHARACTERS = 40_000
_LONGEST_QUOTED_LINES = 20


def split_lines(text: str) -> list[str]:
    """Split at line ends only: `str.splitlines` also splits at characters that labels may hold."""
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def without_brackets(text: str) -> str:
    """Return bracketed rows as CSV. NumPy wraps long rows, so only a bracket ends one."""
    rows = re.findall(r"[\[{]([^\[\]{}]*)[\]}]", text)
    return "\n".join(",".join(row.replace(",", " ").split()) for row in rows)


def delimited_grid(text: str, separator: str) -> Grid:
    """Return the cells of a text."""
    if declared := _DECLARED.match(text):
        text = text[declared.end() :]
    if separator == SPACES:
        grid = grid_of_rows(split_at_spaces(split_lines(text)))
    else:
        grid = grid_of_rows(*_split_quoted(text, separator))
    grid.usual_decimal = "." if separator in (",", SPACES) else None
    return grid


def separator_notes(separator: str) -> list[Note]:
    """Own up to a guess other than a comma or a tab."""
    text = f"Cells were split at {_NAMES.get(separator, repr(separator))}; see `separator`."
    return [] if separator in ",\t" else [Note("separator", text)]


def guess_separator(text: str) -> str:
    """Choose the separator that leaves the most digits in cells that are numbers."""
    if declared := _DECLARED.match(text):
        return declared[1]
    if _R_INDEX.search(text[:_SAMPLE_CHARACTERS]):
        return SPACES
    lines = _sample(text)
    splits = {mark: _split_leniently(lines, mark) for mark in "\t;|,"}
    digits = {mark: _digits_in_numbers(rows) for mark, rows in splits.items()}
    parted = {mark: sum(len(row) > 1 for row in rows) for mark, rows in splits.items()}
    # A comma inside "a;1,5" also leaves a number, but parts no more lines than the semicolon.
    best = max(splits, key=lambda mark: (digits[mark] * parted[mark], parted[mark]))
    for mark in "\t;|":
        if best == "," and parted[mark] >= max(1, parted[","]) and _is_regular(splits[mark]):
            best = mark
    spaced = [line.split() for line in lines]
    if best == "," and _is_one_column(spaced, splits[","]):
        return ";"
    if 2 * parted[best] >= len(lines) and (best != "," or _has_header(splits[","])):
        return best
    if best == "," and all(_is_labelled_numbers(row) for row in splits[best]):
        return best
    spaced_digits = _digits_in_numbers(spaced)
    several = 2 * sum(len(row) > 1 for row in spaced) >= len(lines)
    if (
        several
        and spaced_digits > digits[best]
        and not (digits[best] and _has_header(splits[best]))
    ):
        return SPACES
    if parted[best]:
        return best
    return SPACES if len({len(row) for row in spaced}) == 1 and several else ","


def _sample(text: str) -> list[str]:
    lines = [line for line in split_lines(text[: 20 * _SAMPLE_CHARACTERS]) if line.strip()]
    lines = [line for line in lines if not line.startswith(("# ", "##"))] or lines
    return [line[: _SAMPLE_CHARACTERS // min(len(lines), 40)] for line in lines[:_SAMPLE_LINES]]


def _split_leniently(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    for line in lines:
        with suppress(csv.Error):
            rows += csv.reader([line], delimiter=separator, skipinitialspace=True)
    return rows


def _digits_in_numbers(rows: list[list[str]]) -> int:
    cells = Counter(cell for row in rows for cell in row[:40] if len(row) > 1)
    return sum(
        count * sum(map(str.isdigit, cell))
        for cell, count in cells.items()
        if classify(cell)[0] >= NUMBER
    )


def _is_regular(rows: list[list[str]]) -> bool:
    return len({len(row) for row in rows if len(row) > 1}) == 1


def _is_labelled_numbers(row: list[str]) -> bool:
    return len(row) > 1 and all(classify(cell)[0] != TEXT for cell in row[1:40])


def _has_header(rows: list[list[str]]) -> bool:
    """Whether a row of the usual length starts with two cells that no decimal comma can part."""
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    first = next((row for row in rows if len(row) == usual), [])
    return usual > 1 and not (first[0][-1:].isdigit() and first[1][:1].isdigit())


def _is_one_column(spaced: list[list[str]], by_comma: list[list[str]]) -> bool:
    """Whether one heading stands over numbers with decimal commas."""
    return (
        len(by_comma) > 1
        and len(by_comma[0]) == 1
        and classify(by_comma[0][0])[0] <= TEXT
        and max(map(len, by_comma)) == 2
        and all(len(row) == 1 and classify(row[0])[0] != TEXT for row in spaced[1:])
    )


def _split_quoted(text: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """Return the rows, and the line on which each starts."""
    stream = io.StringIO(text, newline=None)
    reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
    rows, lines = [], [1]
    try:
        for row in reader:
            if reader.line_num > lines[-1] and _swallows_rows(row, separator):
                raise csv.Error
            rows.append(row)
            lines.append(reader.line_num + 1)
    except csv.Error:
        raise InputError(
            f"Line {lines[-1]} has a cell that does not end. Look for a quotation mark that is "
            "never closed, or check the `separator`."
        ) from None
    return rows, lines[:-1]


def _swallows_rows(row: list[str], separator: str) -> bool:
    """Whether a quoted cell of several lines holds rows of data, as after a stray quote."""
    for cell in (cell for cell in row if separator in cell):
        ends = [line.split(separator)[1:][-1:] for line in cell.split("\n")]
        rows = sum(classify(end[0])[0] >= NUMBER for end in ends if end)
        if len(ends) > 1 and (2 * rows >= len(ends) or rows > _LONGEST_QUOTED_LINES):
            return True
    return False
