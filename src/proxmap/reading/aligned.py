"""Splitting lines at runs of spaces, where labels may hold spaces and cells may be blank."""

import re
from bisect import bisect_right
from collections import Counter

import numpy as np

from proxmap.reading.cells import AFFIXED, NUMBER, TEXT, classify

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_WIDE_GAP = re.compile(r"\s{2,}|\t")
_RULE = re.compile(r"[-=_+\s]*[-=_]{3}[-=_+\s]*")


def split_at_spaces(lines: list[str]) -> list[list[str]]:
    """Return each line's cells."""
    lines = ["" if _is_rule(line) else line.expandtabs() for line in lines]
    rows = [_words(line) for line in lines]
    data = [at for at, row in enumerate(rows) if _has_numbers(row) and row[0] != "#"]
    lengths = Counter(len(rows[at]) for at in data)
    if not data:
        return rows
    if len(lengths) > 1 and (aligned := _split_by_position(lines, rows, data)):
        return aligned
    if len(lengths) > 1 or not all(_words_in_label(rows[at]) <= 1 for at in data):
        _join_labels(rows, data)
    width = max(len(rows[at]) for at in data)
    first = next(at for at in data if len(rows[at]) == width or len(set(lengths)) > 3)
    for at, row in enumerate(rows):
        if row[:1] == ["#"] and not (at == first - 1 and len(row) == width + 1):
            rows[at] = [lines[at]]
        elif row[:1] == ["#"]:
            del row[0]
        elif len(row) > width:
            rows[at] = _WIDE_GAP.split(lines[at].strip())
    return rows


def _is_rule(line: str) -> bool:
    return line.lstrip()[:3] in ("---", "===", "___") and not line.strip("-=_+ ")


def _words(line: str) -> list[str]:
    if '"' not in line:
        return line.split()
    return [quoted.replace('""', '"') or bare for quoted, bare in _WORD.findall(line)]


def _is_number(word: str) -> bool:
    return NUMBER <= classify(word)[0] < AFFIXED


def _has_numbers(row: list[str]) -> bool:
    """Whether a line is data: numbers follow its words, or outnumber them."""
    return bool(row) and (_is_number(row[-1]) or 3 * sum(map(_is_number, row)) >= len(row))


def _words_in_label(row: list[str]) -> int:
    return next((at for at, word in enumerate(row) if at and classify(word)[0] != TEXT), len(row))


def _join_labels(rows: list[list[str]], data: list[int]) -> None:
    """Make one cell of the words that start each line, but for columns of words that all have."""
    counts = {at: _words_in_label(rows[at]) for at in data}
    fewest = min(counts.values())
    header = rows[data[0] - 1] if data[0] else []
    numbers = Counter(len(rows[at]) - count for at, count in counts.items()).most_common(1)[0][0]
    # The header tells a label of two words from a label and a column of text.
    columns = min(fewest, max(1, len(header) - numbers))
    for at, count in counts.items():
        joined = count - columns + 1
        rows[at][:joined] = [" ".join(rows[at][:joined])]


def _split_by_position(
    lines: list[str], rows: list[list[str]], data: list[int]
) -> list[list[str]] | None:
    """Split at the positions that are blank in every line of data, if the text is so aligned."""
    usual = Counter(len(lines[at].rstrip()) for at in data).most_common(1)[0][0]
    inked = np.zeros(max(len(lines[at]) for at in data) + 1, dtype=bool)
    titles = {at for at in data if at < data[0] + 5 and not lines[at + 1 : at + 2][0:1] > [""]}
    for at in set(data) - (titles - {data[-1]}):
        inked[: len(lines[at])] |= np.frombuffer(lines[at].encode("utf-32-le"), np.uint32) != 32
    starts = np.flatnonzero(inked & ~np.append(False, inked[:-1])).tolist()
    if len(starts) < 2 or not usual or any('"' in lines[at] for at in data):
        return None
    split = [_cells_at(line, starts, inked) for line in lines]
    for at in data:
        if at not in titles and any(_is_crowded(cell) for cell in split[at][1:]):
            return None
        if _is_crowded(split[at][0]) and _is_number(rows[at][0]):
            return None
    # The last word of the longest label has a position to itself, and is no column.
    while len(starts) > 2 and _continues_labels([split[at] for at in data]):
        del starts[1]
        split = [[" ".join(cells[:2]).strip(), *cells[2:]] for cells in split]
    return split


def _cells_at(line: str, starts: list[int], inked: np.ndarray) -> list[str]:
    """Give each word to the column that it overlaps or, in a gap, to the next one."""
    cells = [""] * len(starts)
    for word in re.finditer(r"\S+", line):
        overlap = np.flatnonzero(inked[word.start() : word.end()])
        at = word.start() + int(overlap[-1]) if len(overlap) else word.end()
        column = bisect_right(starts, at) - bool(len(overlap) or inked[min(at, len(inked) - 1)])
        column = min(column, len(starts) - 1)
        cells[column] = f"{cells[column]} {word[0]}".lstrip()
    return cells


def _is_crowded(cell: str) -> bool:
    return " " in cell and any(map(_is_number, cell.split()[1:]))


def _continues_labels(rows: list[list[str]]) -> bool:
    second = [row[1] for row in rows if row[1]]
    return 2 * len(second) <= len(rows) and all(classify(cell)[0] == TEXT for cell in second)
