"""The names of objects, their canonical order, and joining by name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np

from proxmap.core.arrays import Integers, read_only
from proxmap.core.result import Frozen, Note
from proxmap.errors import InputError, counted, listed


class Labels(Frozen, tuple[str, ...]):
    """Distinct names, in the user's order. Equal to a list or a tuple of the same names."""

    #: Whether these are the default "1", "2", … or pandas' "0", "1", …, which nobody chose.
    numbered = False
    #: Where labels are what is left of such default numbers, the first of those.
    counted_from: int | None = None
    #: The pandas index of the rows, if they came with one, and whether the labels spell it out.
    frame_index: Any = None
    spell_index = False
    #: The names as they were given, where repeats had to be told apart.
    given: tuple[str, ...] | None = None

    def __new__(cls, names: Iterable[str] = (), **origin: Any) -> Self:
        """Make labels. The keywords set the attributes above."""
        labels = super().__new__(cls, names)
        labels._fix(**origin)
        return labels

    def __eq__(self, other: object) -> bool:
        return super().__eq__(tuple(other) if isinstance(other, list) else other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = tuple.__hash__

    @cached_property
    def order(self) -> Integers:
        """Positions sorted by label (whole numbers first, by value): the last tie-break."""
        if self.numbered:
            return read_only(np.arange(len(self)))
        keys = [f"\0{name:0>24}{name}" if name.isdigit() else name for name in self]
        return read_only(np.array(sorted(range(len(keys)), key=keys.__getitem__), dtype=np.int64))

    @cached_property
    def ranks(self) -> Integers:
        """Each label's place in `order`."""
        ranks = np.empty(len(self), dtype=np.int64)
        ranks[self.order] = np.arange(len(self))
        return read_only(ranks)

    @cached_property
    def positions(self) -> dict[str, int]:
        """Each label's position."""
        return {name: position for position, name in enumerate(self)}

    @property
    def indexed(self) -> bool:
        """Whether the labels are a pandas index of integers."""
        return self.spell_index and _is_of_integers(self.frame_index)

    def take(self, positions: Any) -> "Labels":
        """Return the labels at some distinct positions."""
        rows = np.asarray(positions).tolist()
        index = None if self.frame_index is None else self.frame_index.take(rows)
        origin = {"counted_from": self.counted_from, "spell_index": self.spell_index}
        return Labels([self[row] for row in rows], frame_index=index, **origin)

    def find_in(self, others: Iterable[object], what: str) -> Integers:
        """Return where each label stands among `others`, or list those that `what` lacks."""
        names = [str(name) for name in others]
        where = {name: position for position, name in enumerate(names)}
        if absent := [name for name in self if name not in where]:
            spare = [name for name in where if name not in self.positions]
            raise InputError(
                f"{what} has no entry for {counted(len(absent), 'label')}: {listed(absent)}. "
                + (f"Its labels that match nothing: {listed(spare)}. " if spare else "")
                + "Spell the labels alike in both."
            )
        if len(where) < len(names) and (
            twice := [n for n in _repeats(names) if n in self.positions]
        ):
            raise InputError(f"{what} has several entries for {listed(twice)}. Keep one of each.")
        return np.array([where[name] for name in self], dtype=np.int64)

    def rows_in(self, others: "Labels", what: str) -> Integers:
        """Find each object's row among others: by label, or by position if a side has no labels."""
        if self is others or self == others:
            return np.arange(len(self))
        if len(self) == len(others):
            if _is_shuffled(self, others) or _is_shuffled(others, self):
                raise InputError(
                    f"{what} and the data have the same pandas index in different orders, so rows "
                    "could be paired by index or by position. Give both the same index, or pass "
                    "`.to_numpy()` to pair them by position."
                )
            if others.numbered or (self.numbered and _is_foreign(others, self)):
                return np.arange(len(self))
            if self.numbered and self.indexed and _are_row_numbers(others):
                return make_labels(None, len(self))[0].find_in(others, what)
        elif others.numbered:
            # These may be the rows that were kept, and the others all that there were.
            first = 0 if self.indexed and others.indexed else self.counted_from
            if first is not None and not self.numbered:
                rows = np.array(self, dtype=np.int64) - first
                if rows.min() >= 0 and rows.max() < len(others):
                    return rows
            raise InputError(f"{what} has {len(others):,} entries, and needs {len(self):,}.")
        return self.find_in(others, what)

    def align(self, values: Any, what: str) -> list[Any]:
        """Return one value per label, from a mapping or a labelled series, or a plain sequence."""
        names, cells = labelled_values(values, what)
        return [cells[row] for row in self.rows_in(names, what).tolist()]


class DeferredLabels(Sequence[str]):
    """Distinct names that stay in a polars series, as making a million texts takes long."""

    def __init__(self, series: Any) -> None:
        self._series = series

    def __len__(self) -> int:
        return len(self._series)

    def __getitem__(self, position: Any) -> Any:
        return self._series[position]

    def __iter__(self) -> Iterator[str]:
        return iter(self._series.to_list())

    def __reduce__(self) -> tuple[type[Labels], tuple[list[str]]]:
        return Labels, (list(self),)


def labelled_values(values: Any, what: str) -> tuple[Labels, list[Any]]:
    """Split a mapping, a series or a plain sequence into its labels and its values."""
    if isinstance(values, Mapping):
        return make_labels(values, len(values))[0], list(values.values())
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{what} must be a sequence, or a mapping by label, not {values!r:.60}.")
    cells = list(values)
    return row_labels(index_of(values), None, len(cells))[0], cells


def row_labels(
    index: Any, names: Iterable[object] | None, count: int
) -> tuple[Labels, tuple[Note, ...]]:
    """Label rows by some names or else by their pandas index, which the labels keep either way."""
    if index is None:
        return make_labels(names, count)
    labels, notes = make_labels(index if names is None else names, count)
    spell_index = (names is None or names is index) and not notes
    origin = {"numbered": True, "counted_from": 0} if spell_index and _counts_rows(index) else {}
    kept = {"frame_index": index.copy(), "spell_index": spell_index, "given": labels.given}
    return Labels(labels, **kept, **origin), notes


def index_of(data: Any) -> Any:
    """Return the index of a pandas object, and None for any other."""
    index = getattr(data, "index", None)
    return None if callable(index) else index


def chosen_index(data: Any) -> Any:
    """Return the index of a pandas object, unless it merely counts rows from 0."""
    index = index_of(data)
    return None if index is None or _counts_rows(index) else index


def make_labels(
    names: Iterable[object] | None, count: int, noun: str = "label", prefix: str = ""
) -> tuple[Labels, tuple[Note, ...]]:
    """Turn names into `count` distinct labels, with a note if repeats had to be told apart."""
    if names is None:
        numbers = map(str, range(1, count + 1))
        if prefix:
            return Labels(map(prefix.__add__, numbers)), ()
        return Labels(numbers, numbered=True, counted_from=1), ()
    labels = names if isinstance(names, Labels) else Labels(map(str, names))
    if len(labels) != count:
        raise InputError(f"Got {counted(len(labels), noun)} where {count:,} are needed.")
    if labels is names or len(taken := set(labels)) == count:
        return labels, ()
    repeats = _repeats(labels)
    copies = dict.fromkeys(repeats, 0)
    distinct = []
    for name in labels:
        unique = name
        while name in copies and unique in taken:
            copies[name] += 1
            unique = f"{name} ({copies[name]})"
        taken.add(unique)
        distinct.append(unique)
    note = Note(
        "repeated-labels",
        f"{counted(len(repeats), noun)} repeated, so the repeats were kept apart by a number in "
        f"brackets: {listed(repeats)}.",
    )
    return Labels(distinct, given=tuple(labels)), (note,)


def loosely(name: object) -> str:
    """Return a name without the differences of letter case and spacing."""
    return " ".join(str(name).casefold().split())


def is_mentioned(name: str, texts: Iterable[object]) -> bool:
    """Whether a name stands in any of some lists or formulas."""
    everything = loosely(",".join(map(str, texts)))
    return bool(re.search(rf"(?<!\w){re.escape(loosely(name))}(?!\w)", everything))


def slips_among(counts: Mapping[str, int]) -> dict[str, str]:
    """Return the usual spelling of each name that differs in case, width or a final point."""
    usual: dict[str, str] = {}
    slips = {}
    for name, _ in Counter(counts).most_common():
        plain = unicodedata.normalize("NFKC", name)
        key = loosely(plain).rstrip(".,")
        # Letter case tells symbols apart, such as the genotypes Aa and aa, or AaBb and aabb.
        is_symbol = len(key) <= 2 or re.fullmatch(r"(?:(.)\1\W?)+", key)
        if (first := usual.setdefault(plain if is_symbol else key, name)) != name:
            slips[name] = first
    return slips


def slips_note(slips: Mapping[str, str]) -> list[Note]:
    """Say which spellings were joined."""
    shown = listed([f"{slip!r} as {name!r}" for slip, name in slips.items()])
    return [Note("spellings", f"Read as other spellings of one name: {shown}.")] if slips else []


def matches(wanted: Iterable[object], names: Sequence[str]) -> dict[str, list[int]]:
    """Return where each wanted name stands: as it is spelled or, failing that, loosely."""
    found: dict[str, list[int]] = {str(name): [] for name in wanted}
    for position, name in enumerate(names):
        if name in found:
            found[name].append(position)
    if unmatched := [name for name, positions in found.items() if not positions]:
        near: dict[str, list[int]] = {loosely(name): [] for name in unmatched}
        for position, name in enumerate(names):
            near.get(loosely(name), []).append(position)
        for name in unmatched:
            positions = near[loosely(name)]
            found[name] = positions if len({names[k] for k in positions}) == 1 else []
    return found


def _repeats(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _is_of_integers(index: Any) -> bool:
    return hasattr(index, "dtype") and index.dtype.kind == "i" and not index.hasnans


def _counts_rows(index: Any) -> bool:
    return _is_of_integers(index) and np.array_equal(index, np.arange(len(index)))


def _are_row_numbers(labels: Labels) -> bool:
    """Whether labels are 1 to n in some order, and so count rows from 1 where pandas has 0."""
    return not labels.indexed and set(labels) == set(make_labels(None, len(labels))[0])


def _is_shuffled(labels: Labels, counting: Labels) -> bool:
    """Whether labels are the 0, 1, 2, … of another pandas object's index, in another order."""
    if not (counting.numbered and counting.indexed and labels.indexed):
        return False
    rows = np.array(labels, dtype=np.int64)
    return bool(rows.min() == 0 and rows.max() == len(rows) - 1 and (np.diff(rows) < 0).any())


def _is_foreign(names: Labels, numbers: Labels) -> bool:
    """Whether names are not meant for the numbers of unlabelled objects."""
    shared = (name in numbers.positions for name in names)
    # What is left of an index after filtering meets some of the numbers by chance.
    return not (all(shared) if names.indexed else any(shared))


def choose_one(option: str, wanted: object, names: Sequence[str], noun: str) -> int:
    """Return the position of the one thing that an option gives by name, or by number from 1."""
    if positions := matches([wanted], names)[str(wanted)]:
        return positions[0]
    number = str(wanted).strip()
    if number.isdecimal() and len(number) < 9 and 1 <= int(number) <= len(names):
        return int(number) - 1
    raise unknown(option, [str(wanted)], names, noun)


def name_list(wanted: Any, names: Sequence[str]) -> list[str]:
    """Return an option's names. A text is split at commas, unless it is a name as it stands."""
    given = [wanted] if isinstance(wanted, str | Integral) else list(wanted)
    whole = matches(given, names) if any("," in str(name) for name in given) else {}
    parts = ([str(name)] if whole.get(str(name)) else str(name).split(",") for name in given)
    return [name for part in parts for name in part if name.strip()]


def choose_many(option: str, wanted: Any, names: Sequence[str], noun: str) -> list[int]:
    """Return the positions of all that an option names, in the option's order."""
    found = matches(name_list(wanted, names), names)
    if absent := [name for name, positions in found.items() if not positions]:
        raise unknown(option, absent, names, noun)
    return list(dict.fromkeys(position for positions in found.values() for position in positions))


def unknown(option: str, absent: list[str], names: Sequence[str], noun: str) -> InputError:
    """Word the refusal of names that match nothing."""
    choices = listed([name for name in names if name], 30) or "none has a name"
    return InputError(
        f"`{option}` names no {noun}: {listed([repr(name) for name in absent])}. "
        f"Choose from: {choices}."
    )
