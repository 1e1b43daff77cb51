"""Splitting lines at runs of spaces, where labels may hold spaces and cells may be blank."""

import re
from bisect import bisect_right
from collections import Counter

import numpy as np

from proxmap.reading.cells import AFFIXED, NUMBER, TEXT, classify

_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_BARE_WORD = re.compile(r"\S+")
_WIDE_GAP = re.compile(r"\s{2,}")
_TITLE_LINES = 10


def split_at_spaces(lines: list[str]) -> list[list[str]]:
    """Return each line's cells."""
    lines = ["" if _is_rule(line) else line.expandtabs() for line in lines]
    rows = [_words(line) for line in lines]
    data = _data_lines(rows)
    if not data:
        return rows
    aligned = None
    if len({len(rows[at]) for at in data}) > 1:
        aligned = _split_by_position(lines, data)
    if aligned:
        rows = aligned
    else:
        _join_labels(rows, data)
    _join_numbered_labels(rows, data)
    width = max(len(rows[at]) for at in data)
    for at, row in enumerate(rows):
        if lines[at].startswith("# "):
            words = _words(lines[at])[1:]
            # NumPy writes its header as a comment.
            rows[at] = words if at == data[0] - 1 and len(words) == width else [lines[at]]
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


def _data_lines(rows: list[list[str]]) -> list[int]:
    """Return the lines that end in a number or have many, but for titles that end in a year."""
    data = [
        at
        for at, row in enumerate(rows)
        if row
        and row[0] != "#"
        and (_is_number(row[-1]) or 3 * sum(map(_is_number, row)) >= len(row))
    ]
    ends = {*data[:_TITLE_LINES], *data[-_TITLE_LINES:]}
    alone = {at for at in ends if not {at - 1, at + 1} & ends and _words_in_label(rows[at]) > 1}
    return [at for at in data if at not in alone] if 2 * len(alone) < len(data) else data


def _words_in_label(row: list[str]) -> int:
    return next((at for at, word in enumerate(row) if at and classify(word)[0] != TEXT), len(row))


def _join_labels(rows: list[list[str]], data: list[int]) -> None:
    """Make one cell of the words that start each line, but for columns of words that all have."""
    counts = {at: _words_in_label(rows[at]) for at in data}
    columns = min(counts.values())
    if data[0] and (header := rows[data[0] - 1]):
        # The header tells a label of two words from a label and a column of text.
        numbers = Counter(len(rows[at]) - count for at, count in counts.items()).most_common(1)
        columns = min(columns, max(1, len(header) - numbers[0][0]))
    for at, count in counts.items():
        joined = count - columns + 1
        rows[at][:joined] = [" ".join(rows[at][:joined])]


def _join_numbered_labels(rows: list[list[str]], data: list[int]) -> None:
    """Make labels of "Site 1", "Site 2" and so on, which look like a word and a feature."""
    starts = {tuple(rows[at][:2]) for at in data if len(rows[at]) > 2 and rows[at][1].isdecimal()}
    words = {word for word, _ in starts}
    header = rows[data[0] - 1] if data[0] else []
    is_headed = len(header) == len(rows[data[0]]) and all(header[:2])
    if len(starts) == len(data) > 2 and len(words) == 1 and words.pop().isalpha() and not is_headed:
        for row in [rows[at] for at in data] + [header] * (len(header) == len(rows[data[0]])):
            row[:2] = [" ".join(row[:2]).strip()]


def _split_by_position(lines: list[str], data: list[int]) -> list[list[str]] | None:
    """Split at the positions that are blank in every line of data, if the text is so aligned."""
    padded = sum("  " in lines[at].rstrip() for at in data)
    if 2 * padded < len(data) or any('"' in lines[at] for at in data):
        return None
    inked = np.zeros(max(len(lines[at]) for at in data) + 1, dtype=bool)
    for at in data:
        inked[: len(lines[at])] |= np.frombuffer(lines[at].encode("utf-32-le"), np.uint32) != 32
    starts = np.flatnonzero(inked & ~np.append(False, inked[:-1])).tolist()
    ends = np.flatnonzero(~inked & np.append(False, inked[:-1])).tolist()
    split = [_cells_at(line, starts, ends) for line in lines]
    if len(starts) < 2 or any(_is_crowded(split[at]) for at in data):
        return None
    # The last word of the longest label has a position to itself, and is no column.
    while len(split[0]) > 2 and _continues_labels([split[at] for at in data]):
        split = [[" ".join(cells[:2]).strip(), *cells[2:]] for cells in split]
    return split


def _cells_at(line: str, starts: list[int], ends: list[int]) -> list[str]:
    """Give each word to the last column that it overlaps or, in a gap, to the next one."""
    cells = [""] * len(starts)
    for word in _BARE_WORD.finditer(line):
        column = bisect_right(starts, word.end() - 1) - 1
        if column < 0 or ends[column] <= word.start():
            column = min(column + 1, len(starts) - 1)
        cells[column] = f"{cells[column]} {word[0]}".lstrip()
    return cells


def _is_crowded(cells: list[str]) -> bool:
    """Whether a cell has caught a number of the next column. A label may end in a whole one."""
    label, *others = (cell.split() for cell in cells)
    spare = [word for word in label[1:] if _is_number(word)]
    if spare and (len(spare) > 1 or not spare[0].isdecimal() or _is_number(label[0])):
        return True
    return any(_is_number(word) for words in others for word in words[1:])


def _continues_labels(rows: list[list[str]]) -> bool:
    second = [row[1] for row in rows if row[1]]
    return 2 * len(second) <= len(rows) and all(classify(cell)[0] == TEXT for cell in second)
