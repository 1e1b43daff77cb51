"""From bytes to text, and from text to cells: at a separator that is found, or at spaces."""

import codecs
import csv
import io
import mmap
import re
from bisect import bisect_right
from collections import Counter
from contextlib import suppress

import numpy as np

from proxmap.core.result import Note
from proxmap.errors import InputError
from proxmap.io.cells import AFFIXED, NUMBER, TEXT, Grid, classify, grid_of_rows
from proxmap.io.options import SPACES

Bytes = bytes | mmap.mmap

# With every encoding in the running, short Portuguese labels come out as Big5.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1257", "koi8-r", "cp866", "iso-8859-2"),
    *("cp932", "cp949", "gb18030"),
)
_NAMES = {"\t": "tabs", ";": "semicolons", "|": "vertical bars", ",": "commas", SPACES: "spaces"}
# Excel's way of naming the separator, on a line of its own.
_DECLARED = re.compile(r'"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', re.IGNORECASE)
#: A first row as Python, NumPy or C prints it.
BRACKETED = re.compile(r"\s*[\[{][\[{\s]*-?[\d.]+[, ]+-?\d[-+\d\s.,e]*[\]}]")
# R's names for the rows and columns of a matrix that has none.
_R_INDEX = re.compile(r"^ *\[(,1|1,)\] ", re.MULTILINE)
# So much of a text shows its encoding, and far less its separator: a few dozen cells of each line.
_SAMPLE_BYTES, _SAMPLE_CHARACTERS, _SAMPLE_LINES, _SAMPLE_CELLS = 2**22, 40_000, 300, 40
# More of plain ASCII would tell nothing new.
_PLAIN_BYTES = 2**16
# Lines are clipped so that this many fit in the sample, and looked for in a text so much longer.
_CLIPPED_LINES, _SEARCHED_SAMPLES = 40, 20
# No quoted remark has more lines that end in a number.
_LONGEST_QUOTED_LINES = 20
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_BARE_WORD = re.compile(r"\S+")
_WIDE_GAP = re.compile(r"\s{2,}")
# Titles and footnotes lie within so many lines of either end.
_TITLE_LINES = 10


def guess_encoding(data: Bytes) -> str:
    """Name the encoding of a file."""
    import chardet

    sample = data[:_SAMPLE_BYTES]
    is_plain = sample.isascii() and b"\0" not in sample
    found = chardet.detect(
        sample[:_PLAIN_BYTES] if is_plain else sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise InputError(
            "This is not text, nor any other format that can be read. Save it as CSV, xlsx or "
            "Parquet; if it is text, name its `encoding`."
        )
    return found["encoding"]


def is_utf8(encoding: str) -> bool:
    """Whether an encoding is UTF-8, with or without a byte-order mark."""
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii")


def encoding_notes(encoding: str) -> list[Note]:
    """Own up to a guess other than UTF-8."""
    text = f"The text was read as {encoding}; if letters look wrong, set `encoding`."
    return [] if is_utf8(encoding) else [Note("encoding", text)]


def decode(data: bytes, encoding: str) -> str:
    """Return the text, without a byte-order mark."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line:,} is not {encoding} text. Set `encoding`, or save the file as UTF-8."
        ) from None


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
    lines = [
        line for line in split_lines(text[: _SEARCHED_SAMPLES * _SAMPLE_CHARACTERS]) if line.strip()
    ]
    lines = [line for line in lines if not line.startswith(("# ", "##"))] or lines
    return [
        line[: _SAMPLE_CHARACTERS // min(len(lines), _CLIPPED_LINES)]
        for line in lines[:_SAMPLE_LINES]
    ]


def _split_leniently(lines: list[str], separator: str) -> list[list[str]]:
    rows: list[list[str]] = []
    for line in lines:
        with suppress(csv.Error):
            rows += csv.reader([line], delimiter=separator, skipinitialspace=True)
    return rows


def _digits_in_numbers(rows: list[list[str]]) -> int:
    cells = Counter(cell for row in rows for cell in row[:_SAMPLE_CELLS] if len(row) > 1)
    return sum(
        count * sum(map(str.isdigit, cell))
        for cell, count in cells.items()
        if classify(cell)[0] >= NUMBER
    )


def _is_regular(rows: list[list[str]]) -> bool:
    return len({len(row) for row in rows if len(row) > 1}) == 1


def _is_labelled_numbers(row: list[str]) -> bool:
    return len(row) > 1 and all(classify(cell)[0] != TEXT for cell in row[1:_SAMPLE_CELLS])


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
