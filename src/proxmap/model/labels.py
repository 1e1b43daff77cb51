"""The names of objects, their canonical order, and joining by name."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.errors import InputError, counted, listed
from proxmap.model.arrays import Integers, read_only
from proxmap.model.notes import Note


class Labels(tuple[str, ...]):
    """Distinct names, in the user's order. Equal to a list or a tuple of the same names."""

    #: Whether these are the default "1", "2", …, which nobody chose.
    numbered = False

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

    def take(self, positions: Any) -> "Labels":
        """Return the labels at some distinct positions."""
        return Labels([self[position] for position in np.asarray(positions).tolist()])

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

    def align(self, values: Any, what: str) -> list[Any]:
        """Return one value per label, from a mapping or a labelled series, or a plain sequence."""
        index = chosen_index(values)
        if isinstance(values, Mapping):
            index, values = values.keys(), values.values()
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise InputError(f"{what} must be a sequence, or a mapping by label.")
        values = list(values)
        if index is not None and not (self.numbered and _is_foreign(index, self)):
            return [values[position] for position in self.find_in(index, what)]
        if len(values) != len(self):
            raise InputError(f"{what} has {len(values):,} entries, and needs {len(self):,}.")
        return values


def chosen_index(data: Any) -> Any:
    """Return the index of a pandas object, unless it merely counts rows from 0."""
    index = getattr(data, "index", None)
    if index is None or callable(index):
        return None
    counts_rows = index.dtype.kind == "i" and np.array_equal(index, np.arange(len(index)))
    return None if counts_rows else index


def make_labels(
    names: Iterable[object] | None, count: int, noun: str = "label", prefix: str = ""
) -> tuple[Labels, tuple[Note, ...]]:
    """Turn names into `count` distinct labels, with a note if repeats had to be told apart."""
    if names is None:
        numbers = map(str, range(1, count + 1))
        labels = Labels(map(prefix.__add__, numbers) if prefix else numbers)
        labels.numbered = not prefix
        return labels, ()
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
    return Labels(distinct), (note,)


def _repeats(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _is_foreign(index: Iterable[object], labels: Labels) -> bool:
    """Whether an index names objects in words that unlabelled data cannot share."""
    return not any(str(name) in labels.positions for name in index)
