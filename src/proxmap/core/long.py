"""Long tables, which have a row for each value: telling them, slicing them and pivoting them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats, Integers, Mask
from proxmap.core.columns import Column, repeats
from proxmap.core.labels import choose_one, matches, slips_among, slips_note, unknown
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.roles import PANEL_YEAR, Roles
from proxmap.core.rules import Role, Rule
from proxmap.errors import InputError, counted, listed

# Statistical offices export up to some dozens of columns; fewer objects than these make no map.
_MOST_COLUMNS, _FEWEST_OBJECTS = 60, 3
# Without a heading, numbers that repeat are codes from this size on.
_LEAST_CODE = 100

_OBJECTS = Rule("long-objects", Role.LABEL, "it names the objects of a long table")
_FEATURES = Rule("long-features", Role.HEADINGS, "it names the features of a long table")
_VALUES = Rule("long-values", Role.VALUES, "it holds the values of a long table")
_OF_OBJECTS = Rule("long-metadata", Role.TEXT, "it is the same in all rows of an object")
_UNUSED = Rule("long-unused", Role.STRAY, "it has no place in the pivoted table")
_AS_ROWS = "To keep each row as an object, set `kind` to table."


class SeveralValues(InputError):
    """A long table has several values for one cell, which further columns tell apart."""


def conditions(where: Any) -> dict[str, list[str]]:
    """Return the values that `where` allows in each column, from a mapping or "column=value"s."""
    found: dict[str, list[str]] = {}
    if isinstance(where, Mapping):
        for name, values in where.items():
            is_many = isinstance(values, Iterable) and not isinstance(values, str)
            found[str(name)] = list(map(str, values if is_many else [values]))
        return found
    for text in where if isinstance(where, list | tuple) else [where]:
        name, sign, value = str(text).partition("=")
        if not (sign and name.strip()):
            raise InputError(f"`where` needs a column and a value, as in year=2020, not {text!r}.")
        found.setdefault(name.strip(), []).append(value.strip())
    return found


def chosen_rows(columns: Sequence[Column], where: Any) -> Mask:
    """Tell which rows have, in each column that `where` names, one of its values."""
    kept = np.ones(columns[0].length, dtype=bool)
    for name, values in conditions(where).items():
        column = columns[choose_one("where", name, [c.name for c in columns], "column")]
        key = _Key(column)
        levels = [level.removesuffix(".0") for level in key.levels]
        found = matches([value.removesuffix(".0") for value in values], levels)
        if absent := [value for value, positions in found.items() if not positions]:
            raise unknown("where", absent, key.levels, f"value of {key.title}")
        kept &= np.isin(key.codes, [at for positions in found.values() for at in positions])
    if not kept.any():
        raise InputError("No row meets all the conditions of `where`. Leave one out.")
    return kept


class _Key:
    """A column as categories, numbered in the order in which they come."""

    def __init__(self, column: Column) -> None:
        self.column, self.name = column, column.name
        self.title = repr(self.name) if self.name else f"column {column.place + 1}"
        numbers: dict[str, int] = {}
        counts = Counter(cells := column.cells(slice(None)))
        # Two spellings that each have a full set of rows are two things, as the genes Cat and CAT.
        slips = slips_among(counts).items()
        self.slips = {x: name for x, name in slips if not 1 < counts[x] == counts[name]}
        cells = list(map(self.slips.get, cells, cells))
        self.codes = np.array([numbers.setdefault(x, len(numbers)) for x in cells], dtype=np.int64)
        self.levels = list(numbers)

    def crossed(self, codes: Integers) -> Integers:
        """Number the combinations of these categories with others."""
        return np.unique(codes * len(self.levels) + self.codes, return_inverse=True)[1]

    def fixes(self, other: "_Key") -> bool:
        """Whether each category goes with one of the other's, as a country does with its zone."""
        return bool(other.crossed(self.codes).max() < len(self.levels))


@dataclass
class Pivot:
    """How a long table becomes a wide one."""

    objects: _Key
    features: _Key
    value: Column
    #: The columns that describe the objects.
    facts: list[_Key]

    @property
    def labels(self) -> list[str]:
        """The objects."""
        return self.objects.levels

    @property
    def names(self) -> list[str]:
        """The features."""
        return self.features.levels

    @cached_property
    def metadata(self) -> dict[str, list[str]]:
        """Each object's text in the columns that describe it."""
        first = np.unique(self.objects.codes, return_index=True)[1]
        return {
            key.name or key.title: [key.levels[code] for code in key.codes[first].tolist()]
            for key in self.facts
        }

    def spread(self, cells: Floats) -> tuple[Floats, list[Note]]:
        """Return the objects by features, given the value of each row."""
        shape = len(self.labels), len(self.names)
        require_memory(8 * shape[0] * shape[1], "The pivoted table", "Take a slice with `where`.")
        are_counts = self._are_counts(cells[~np.isnan(cells)])
        values = np.full(shape, 0.0 if are_counts else np.nan)
        values[self.objects.codes, self.features.codes] = cells
        absent = counted(values.size - len(cells), "cell")
        taken = "0, as in a list of what was found" if are_counts else "missing"
        gaps = f", and {absent} without a row taken as {taken}" if values.size > len(cells) else ""
        text = (
            f"The long table was pivoted, with objects from {self.objects.title} and features "
            f"from {self.features.title}{gaps}; see `label_column` and `kind`."
        )
        return values, [
            Note("long-table", text),
            *slips_note(self.objects.slips | self.features.slips),
        ]

    def _are_counts(self, given: Floats) -> bool:
        """Whether the rows list what was found, so that no row means none."""
        heading, value = self.features.name, self.value.name
        if vocabulary.TAXON.fullmatch(heading) or vocabulary.ABUNDANCE.fullmatch(value):
            return bool((given >= 0).all())
        return not value and bool(((given > 0) & (given == np.round(given))).all())


def find_pivot(
    roles: Roles, kind: str | None, label: int | None, value: int | None = None
) -> Pivot | None:
    """Return how to pivot a table if it is long, and give its columns their roles.

    A long table has one column of values, and two of keys that repeat, but never together.
    `label` and `value` are the places of columns that the user has chosen.
    """
    insists = kind == "long"
    if kind == "table" or (len(roles.filled) > _MOST_COLUMNS and not insists):
        return None
    parts = _value_and_keys(roles, label, value, insists)
    pivot = parts and _pivot(*parts, label, insists)
    if not pivot:
        if insists:
            raise InputError(
                "`kind` long needs a column of objects, one of features and one of numbers. Name "
                "the first in `label_column` and the last in `features`."
            )
        return None
    roles.rules |= {c.place: _UNUSED for c in roles.filled}
    roles.rules |= {key.column.place: _OF_OBJECTS for key in pivot.facts}
    roles.rules[pivot.features.column.place], roles.rules[pivot.value.place] = _FEATURES, _VALUES
    roles.label, roles.rules[pivot.objects.column.place] = pivot.objects.column.place, _OBJECTS
    return pivot


def _value_and_keys(
    roles: Roles, label: int | None, place: int | None, insists: bool
) -> tuple[Column, list[_Key], list[Column]] | None:
    """Return the column of values, those that repeat beside it, and any further numbers."""
    if not (numeric := [roles.columns[at] for at in roles.of(Role.FEATURE)]):
        return None
    named = [column for column in numeric if vocabulary.LONG_VALUE.fullmatch(column.name)]
    value = (named or numeric)[-1] if place is None else roles.columns[place]
    further = [column for column in numeric if column is not value and not _is_key(column)]
    further = [column for column in further if column.varies]
    # Only plain headings show a long table among further numbers, or after numbered rows.
    names = (column.name for column in roles.filled)
    is_plain = bool(named) and any(map(vocabulary.LONG_FEATURE.fullmatch, names))
    if further and not (insists or is_plain):
        return None
    own = None if roles.label is None else roles.columns[roles.label]
    are_rows = own and (_counts_rows(own) or (is_plain and own.holds == "numbers"))
    if own and own.distinct == 1 and not (insists or are_rows):
        return None
    columns = [
        column
        for column in roles.filled
        if column is not value
        and roles.rules[column.place].role is not Role.STRAY
        and (insists or column.place == label or repeats(column.head) or _is_headed(column))
    ]
    if len(columns) < 2:
        return None
    keys = [key for key in map(_Key, columns) if 1 < len(key.levels) < value.length]
    return value, keys, further


def _counts_rows(column: Column) -> bool:
    """Whether labels are only the numbers that a table's rows were saved with."""
    is_unheaded = column.name in vocabulary.NO_HEADING or column.name.startswith("__")
    return is_unheaded and all(map(str.isdecimal, column.head))


def _is_headed(column: Column) -> bool:
    words = vocabulary.LONG_OBJECT, vocabulary.LONG_FEATURE, vocabulary.YEAR
    return any(word.fullmatch(column.name) for word in words)


def _is_key(column: Column) -> bool:
    """Whether a column of numbers names things, as the numbers of plots and of taxa do."""
    if column.name and not (_is_headed(column) or vocabulary.MELTED.fullmatch(column.name)):
        return False
    is_coded = bool(column.name) or column.given.min(initial=np.inf) >= _LEAST_CODE
    return is_coded and column.is_whole and repeats(column.head)


def _axes(keys: list[_Key], label: int | None) -> tuple[_Key, _Key, int] | None:
    """Return the keys of the objects and of the features, and how many of them are headed so."""
    filled = [key for key in keys if "" not in key.levels or _is_headed(key.column)]
    # Years come last: they are the features only if nothing else is.
    filled.sort(key=lambda key: bool(vocabulary.YEAR.fullmatch(key.name)))
    chosen = [key for key in keys if key.column.place == label]
    of_objects = _headed(filled, vocabulary.LONG_OBJECT)
    of_features = _headed(filled, vocabulary.LONG_FEATURE)
    rest = [key for key in filled if not any(other.fixes(key) for other in of_features)]
    if not (candidates := chosen if label is not None else of_objects or rest):
        return None
    objects = candidates[0] if chosen else _finest(candidates[0], keys, candidates)
    rest = [key for key in filled if not objects.fixes(key)]
    if not (candidates := [key for key in of_features + of_objects if key in rest] or rest):
        return None
    return (
        objects,
        _finest(candidates[0], rest, rest),
        bool(chosen or of_objects) + bool(of_features),
    )


def _pivot(
    value: Column, keys: list[_Key], further: list[Column], label: int | None, insists: bool
) -> Pivot | None:
    """Return the pivot if the evidence is strong, and stop if it is weak."""
    names = [key for key in keys if key.column not in further or key.column.place == label]
    if not (axes := _axes(names, label) or (_axes(keys, label) if insists else None)):
        return None
    objects, features, signs = axes
    if not insists and (len(objects.levels) < _FEWEST_OBJECTS or features.fixes(objects)):
        return None
    free = [key for key in keys if not (objects.fixes(key) or features.fixes(key))]
    is_valued = bool(vocabulary.LONG_VALUE.fullmatch(value.name))
    cells = features.crossed(objects.codes)
    if cells.max() + 1 < value.length:
        splitting, left = _splitting(cells, free)
        if insists or (
            signs + is_valued > 1 if not left else signs + is_valued > 2 and not further
        ):
            raise _several_values(objects, features, cells, [] if left else splitting)
        return None
    are_crossed = all(2 * len(key.levels) <= value.length for key in (objects, features))
    if not (insists or signs + is_valued > 1 or (are_crossed and not free)):
        return None
    both = f"for {objects.title} and {features.title} together, as in a long table"
    if not (signs or insists):
        raise InputError(
            f"Each row holds one value {both}, and either could name the objects. Set "
            f"`label_column` to {_choice(objects)} or {_choice(features)} to pivot it. {_AS_ROWS}"
        )
    fixed = [key.column for key in keys if key not in free]
    if (rivals := [column.name for column in further if column not in fixed]) and not insists:
        raise InputError(
            f"Each row holds values {both}, but in several: {listed([value.name, *rivals])}. "
            f"To pivot one, set `kind` to long and name it in `features`. {_AS_ROWS}"
        )
    for key in objects, features:
        # Among other short codes, NA is Namibia or sodium.
        gaps = vocabulary.GAPS - ({"NA"} if _are_short_codes(key.levels) else set())
        if blank := [code for code, level in enumerate(key.levels) if not level or level in gaps]:
            row = int(np.argmax(key.codes == blank[0])) + 1
            raise InputError(
                f"Row {row} of the long table has no {key.title}. Fill it in, or delete the row."
            )
    facts = [key for key in names if key is not objects and objects.fixes(key)]
    return Pivot(objects, features, value, facts)


def _are_short_codes(levels: list[str]) -> bool:
    return any(len(x) == 2 and x.isalpha() and x.isupper() and x != "NA" for x in levels)


def _headed(keys: list[_Key], words: Any) -> list[_Key]:
    return [key for key in keys if words.fullmatch(key.name)]


def _finest(first: _Key, keys: list[_Key], candidates: list[_Key]) -> _Key:
    """Go from a zone to its sites, if they are candidates too, and from codes to their names."""
    finest = max((key for key in candidates if key.fixes(first)), key=lambda key: len(key.levels))
    twins = [key for key in keys if len(key.levels) == len(finest.levels) and key.fixes(finest)]
    twins = [
        key for key in twins if key is finest or _is_headed(key.column) or not key.name.isupper()
    ]
    return max(twins, key=lambda key: (_is_headed(key.column), sum(map(len, key.levels))))


def _choice(key: _Key) -> str:
    return key.name or str(key.column.place + 1)


def _splitting(cells: Integers, keys: list[_Key]) -> tuple[list[_Key], int]:
    """Return the keys that tell apart the rows of one cell, and how many rows they cannot."""
    found = []
    for key in keys:
        if (finer := key.crossed(cells)).max() > cells.max():
            found.append(key)
            cells = finer
    return found, len(cells) - int(cells.max()) - 1


def _several_values(
    objects: _Key, features: _Key, cells: Integers, splitting: list[_Key]
) -> InputError:
    row = int(np.argmax(np.bincount(cells)[cells] > 1))
    one, other = (key.levels[key.codes[row]] for key in (objects, features))
    cause = f"This long table has several values for {one!r} and {other!r}"
    if not splitting:
        return InputError(f"{cause}. Add them up or average them in one row. {_AS_ROWS}")
    found = " and ".join(f"{key.title} ({listed(key.levels, 5)})" for key in splitting)
    example = " and ".join(f"{_choice(key)}={key.levels[key.codes[row]]}" for key in splitting)
    years = [key.name for key in splitting if vocabulary.YEAR.fullmatch(key.name)]
    panel = f", or set `period` to {years[0]} for a panel" if years else ""
    return SeveralValues(
        f"{cause}, one for each {found}. Choose a slice with `where`, such as {example}{panel}. "
        f"{_AS_ROWS}"
    )


def panel_notes(roles: Roles) -> list[Note]:
    """Point out a table whose objects come once in each of several years."""
    years = [roles.columns[at] for at, rule in roles.rules.items() if rule is PANEL_YEAR]
    text = "Each object comes once for each {0}; `where` takes one, such as {0}={1}."
    several = (year for year in years if len(set(year.head)) > 1)
    return [Note("panel", text.format(year.name, max(year.head))) for year in several]
