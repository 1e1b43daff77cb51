"""What each column of a table is for: labels, a feature, a code or text."""

import re
from dataclasses import dataclass

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.result import Note
from proxmap.errors import listed
from proxmap.io import vocabulary
from proxmap.io.cells import AFFIXED, NUMBER, TEXT, affix, is_mistyped_number
from proxmap.io.grid import are_years
from proxmap.io.layout import Layout, take_rows
from proxmap.io.options import choose_one

_SAMPLE_ROWS = 5000
_SLIPS = 0.2
_TICKS = ({"x", ""}, {"X", ""})
_FEW_GROUPS = 12
_DATE = re.compile(r"\d{1,4}[-./]\d\d?[-./]\d")
_MOTHUR_COLUMNS = ["label", "group", "numotus"]


@dataclass
class Roles:
    """Columns of the grid by their part. Codes are numbers that identify, and count as text."""

    label: int | None
    numeric: list[int]
    codes: list[int]
    text: list[int]
    empty: list[int]
    notes: list[Note]


def chosen_label_column(layout: Layout, wanted: str | int) -> int | None:
    """Return the column that `label_column` gives, where 0 stands for none."""
    names = [layout.names[column] for column in layout.columns]
    if str(wanted).strip() == "0":
        return None
    return layout.columns[choose_one("label_column", wanted, names, "column")]


def holds_numbers(layout: Layout, rows: Integers, column: int) -> bool:
    """Whether a column is meant to be numbers, in which case any text in it is a slip."""
    kinds = take_rows(layout.grid.kinds[:, column], rows)
    is_text, is_affixed = kinds == TEXT, kinds >= AFFIXED
    numbers, texts = int(np.count_nonzero(kinds >= NUMBER)), int(np.count_nonzero(is_text))
    if 2 * np.count_nonzero(is_affixed) > numbers:
        return numbers > 4 * texts and _has_units(layout, rows[is_affixed][:_SAMPLE_ROWS], column)
    if not numbers or texts <= _SLIPS * numbers:
        return bool(numbers)
    words = layout.grid.column(column, rows[is_text][:_SAMPLE_ROWS])
    if 3 * numbers >= texts and numbers > 1 and len(set(words)) <= 3:
        return True
    if numbers > texts:
        return all(map(is_mistyped_number, words))
    return all(word[0] in "<>≤≥" for word in words) or (
        numbers == texts and all(map(is_mistyped_number, words))
    )


def names_groups(layout: Layout, rows: Integers, column: int) -> bool:
    """Whether a column has a few whole numbers beside words, as groups 1, 2 and 2b do."""
    kinds, values = layout.grid.kinds[rows, column], layout.grid.values[rows, column]
    has_words = ((kinds == TEXT) | (kinds >= AFFIXED)).any()
    given = set(values[kinds >= NUMBER].tolist())
    few = len(given) <= _FEW_GROUPS and all(value.is_integer() and value < 100 for value in given)
    return bool(has_words and few)


def _has_units(layout: Layout, rows: Integers, column: int) -> bool:
    """Tell "5 km" and "5.2 p" from names such as "1a", "2nd" and "3 Mill Lane"."""
    cells = layout.grid.column(column, rows)
    affixes = {affix(cell) for cell in cells}
    if all(vocabulary.UNIT.fullmatch(text) for text in affixes):
        return True
    if all(re.fullmatch(r"\d{1,2}[^\W\d]+", cell) for cell in cells):
        return False
    return sum(not vocabulary.FLAG.fullmatch(text) for text in affixes) <= (" " in cells[0])


def find_roles(layout: Layout, rows: Integers, label_column: str | int | None) -> Roles:
    """Sort the columns, judging by some rows of the body."""
    highest = take_rows(layout.grid.kinds, rows).max(axis=0)
    first = layout.columns[0]
    # The first column may hold labels that look like signs for missing.
    is_empty = {c: highest[c] < TEXT and (c != first or not highest[c]) for c in layout.columns}
    for column in layout.columns:
        if is_empty[column] and highest[column]:
            # Crosses among blanks mark presence.
            is_empty[column] = set(layout.grid.column(column, rows[:200])) not in _TICKS
    empty = [column for column in layout.columns if is_empty[column]]
    columns = [column for column in layout.columns if not is_empty[column]]
    numeric = dict.fromkeys(c for c in columns if holds_numbers(layout, rows, c))
    text = [column for column in columns if column not in numeric]
    codes = [c for c in numeric if len(columns) > 1 and _is_code(layout, rows, c, columns, text)]
    if [layout.names[column].lower() for column in columns[:3]] == _MOTHUR_COLUMNS:
        codes, label_column = [c for c in columns[:3] if c in numeric], label_column or 2
    notes = []
    if label_column is not None:
        label = chosen_label_column(layout, label_column)
        if label is None and not vocabulary.CODE.fullmatch(layout.names[first]):
            codes = [column for column in codes if column != first]
    else:
        label = _label_column(layout, rows, columns, codes, text)
        notes = _label_notes(layout, label, first, codes)
    coded = set(codes)
    return Roles(
        label,
        [column for column in numeric if column != label and column not in coded],
        [column for column in codes if column != label],
        [column for column in text if column != label],
        [column for column in empty if column != label],
        notes,
    )


def _is_code(
    layout: Layout, rows: Integers, column: int, columns: list[int], text: list[int]
) -> bool:
    """Whether a column of numbers identifies the rows, by its heading, its place or its digits."""
    name, is_first = layout.names[column], column == columns[0]
    if vocabulary.YEAR.fullmatch(name) and _is_panel(layout, rows, column, columns, text):
        return True
    if vocabulary.SURE_LABEL.fullmatch(name) and not vocabulary.YEAR.fullmatch(name):
        is_first = is_first or set(columns[: columns.index(column)]) <= set(text)
    before_names = column in columns[:3] and column + 1 in text
    by_name = vocabulary.CODE.fullmatch(name)
    if not (is_first or before_names or by_name):
        return False
    if is_first and (
        by_name or name.lower() in ("label", "name") or (not name and any(layout.names))
    ):
        return True
    values = take_rows(layout.grid.values[:, column], rows)
    given = values[~np.isnan(values)]
    cells = layout.grid.column(column, rows[:_SAMPLE_ROWS])
    if any(re.fullmatch(r"0\d+", cell) for cell in cells):
        return True
    if not (given == np.round(given)).all():
        return False
    if by_name or len(set(cells)) < len(cells):
        return bool(
            by_name or (before_names and is_first and vocabulary.SURE_LABEL.fullmatch(name))
        )
    ascending = bool((np.diff(given) > 0).all())
    if before_names and ascending and len(given) >= 5 and _have_one_width(cells):
        return True
    return is_first and (
        bool(vocabulary.SURE_LABEL.fullmatch(name))
        or (ascending and bool(vocabulary.LABEL.fullmatch(name)))
        or (ascending and 4 <= len(given) < len(values) and (layout.kinds[:, column] == TEXT).any())
        or (len(given) > 3 and are_years(given).all() and set(np.diff(given)) <= {1, -1})
        or _counts_rows(layout, rows, given, columns)
    )


def _have_one_width(cells: list[str]) -> bool:
    return len(cells[0]) >= 4 and len(set(map(len, cells))) == 1


def _is_panel(
    layout: Layout, rows: Integers, column: int, columns: list[int], text: list[int]
) -> bool:
    """Whether a column of years helps text that repeats to name the rows."""
    before, some = columns[: columns.index(column)], rows[:_SAMPLE_ROWS]
    if not are_years(layout.grid.values[some, column]).all():
        return False
    if before and set(before) <= set(text):
        return all(2 * len(set(layout.grid.column(other, some))) <= len(some) for other in before)
    return any(are_crossed(layout, some, other, column) for other in text[:5])


def are_crossed(layout: Layout, rows: Integers, one: int, other: int) -> bool:
    """Whether two columns both repeat, yet never repeat together, as sites and species do."""
    cells = [layout.grid.column(column, rows[:_SAMPLE_ROWS]) for column in (one, other)]
    count = len(cells[0])
    repeat = all(2 * len(set(own)) <= count for own in cells)
    return repeat and len(set(zip(*cells, strict=True))) == count


def _counts_rows(layout: Layout, rows: Integers, values: Floats, columns: list[int]) -> bool:
    """Whether values are 1, 2, …, n: in order or, where no other column is such, in any order."""
    counting = np.arange(1, len(values) + 1)
    if len(values) < 3 or values.max() != len(values):
        return False
    if np.array_equal(values, counting):
        return True
    others = (layout.grid.values[rows, column] for column in columns[1:4])
    return (
        len(values) >= 6
        and np.array_equal(np.sort(values), counting)
        and not any(np.array_equal(np.sort(other), counting) for other in others)
    )


def _label_column(
    layout: Layout, rows: Integers, columns: list[int], codes: list[int], text: list[int]
) -> int | None:
    """Prefer names to codes, and the columns before the first feature to the rest."""
    some = rows[:: max(1, len(rows) // _SAMPLE_ROWS)]
    candidates = {*codes, *text}
    leading = next((at for at, c in enumerate(columns) if c not in candidates), len(columns))
    best, best_rank = None, (0, False)
    for at, column in enumerate(columns):
        if column not in candidates or (at > max(leading, 20) and column != columns[-1]):
            continue
        name, cells = layout.names[column], layout.grid.column(column, some)
        share = len(set(cells) - {""}) / len(cells)
        named = bool(vocabulary.LABEL.fullmatch(name) or vocabulary.NAME.fullmatch(name))
        is_code = column in codes or _looks_coded(name, cells)
        wordy = sum(map(len, cells)) > 60 * len(cells)
        if at == 0 and (share > 0.5 or (layout.header and not name and share > 0.3)):
            # R's row names and an "id" are what other files are joined by.
            grade = 2 if is_code or share < 0.9 else 4
            grade -= bool(share < 0.9 and name and not (named or is_code))
        elif at < min(leading, 4) and share >= 0.9 and not wordy:
            grade = 1 if _DATE.match(cells[0]) and best is not None else 2 if is_code else 3
        elif share == 1 and not wordy:
            grade = 3 if vocabulary.NAME.fullmatch(name) else 1
        else:
            grade = int(at == 0 and named and share >= 0.5)
        if (rank := (grade, grade <= 2 and share == 1)) > best_rank:
            best, best_rank = column, rank
    return best


def _looks_coded(name: str, cells: list[str]) -> bool:
    """Whether a column of text holds codes such as PL21, for which a later column has names."""
    if name.lower() != "id" and re.search(r"(?i)c[oó]d|kod|код|iso|nuts", name):
        return True
    coded = sum(bool(re.fullmatch(r"[A-Z]{2}[A-Z\d_]{0,8}", cell)) for cell in cells[:200])
    return name.lower() in ("", "time", "geo") and coded > 0.7 * len(cells[:200])


def _label_notes(layout: Layout, label: int | None, first: int, codes: list[int]) -> list[Note]:
    if label is None:
        text = "No column names the objects, so they are numbered; see `label_column`."
        return [Note("label-column", text)] if layout.header else []
    if label == first and (label not in codes or (layout.header and not layout.names[label])):
        return []
    what = ", whose numbers are no feature" if label in codes else ""
    text = f"The labels are {layout.title(label)}{what}; see `label_column`."
    return [Note("label-column", text)]


def column_list(layout: Layout, columns: list[int]) -> str:
    """Name some columns in a note."""
    return listed([layout.names[column] or f"column {column + 1}" for column in columns])
