"""Panels: the same objects in several periods, with a row for each object in each period."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.errors import counted


@dataclass(frozen=True, eq=False)
class Panel:
    """Which object and which period each row of a table stands for. Some pairs may be absent.

    Attributes
    ----------
    objects : sequence of str
    periods : sequence of str
        From the earliest: by their numbers if all have some, and otherwise as they first come.
    object_of, period_of : ndarray of shape (n,)
        Each row's position in `objects` and in `periods`.
    headings : pair of str
        What the input calls the objects and the periods.
    """

    objects: Labels
    periods: Labels
    object_of: Integers
    period_of: Integers
    headings: tuple[str, str]

    @classmethod
    def of(cls, objects: Sequence[str], periods: Sequence[str], headings: tuple[str, str]) -> Self:
        """Make a panel from each row's object and period."""
        names, times = Labels(dict.fromkeys(objects)), Labels(_in_time(periods))
        object_of = np.array([names.positions[name] for name in objects], dtype=np.int64)
        period_of = np.array([times.positions[name] for name in periods], dtype=np.int64)
        return cls(names, times, read_only(object_of), read_only(period_of), headings)

    def __str__(self) -> str:
        return f"{counted(len(self.objects), 'object')} in {counted(len(self.periods), 'period')}"

    def take(self, rows: Integers) -> "Panel":
        """Return the panel of some rows."""
        objects, object_of = np.unique(self.object_of[rows], return_inverse=True)
        periods, period_of = np.unique(self.period_of[rows], return_inverse=True)
        names = self.objects.take(objects), self.periods.take(periods)
        return Panel(*names, read_only(object_of), read_only(period_of), self.headings)

    @cached_property
    def rows(self) -> Integers:
        """The row of each object in each period; −1 where it has none."""
        rows = np.full((len(self.objects), len(self.periods)), -1)
        rows[self.object_of, self.period_of] = np.arange(len(self.object_of))
        return read_only(rows)

    @cached_property
    def steps(self) -> Integers:
        """Pairs of rows: an object in one period, and in the next in which it occurs."""
        path = np.lexsort((self.period_of, self.objects.ranks[self.object_of]))
        pairs = np.column_stack([path[:-1], path[1:]])
        return read_only(pairs[np.diff(self.object_of[path]) == 0])

    def spread(self, values: Any) -> Floats:
        """Arrange a number for each row as objects by periods, with NaN for an absent pair."""
        return read_only(np.where(self.rows < 0, np.nan, np.asarray(values)[self.rows]))

    def to_dict(self) -> dict[str, list[str]]:
        """Return each row's object and period."""
        return {
            "object": [self.objects[at] for at in self.object_of.tolist()],
            "period": [self.periods[at] for at in self.period_of.tolist()],
        }

    def moves(self, membership: Integers, names: Sequence[str]) -> dict[str, list[str]]:
        """List each change of group from one period to the next."""
        before, after = self.steps[np.diff(membership[self.steps]).ravel() != 0].T
        return {
            "object": [self.objects[at] for at in self.object_of[before]],
            "from_period": [self.periods[at] for at in self.period_of[before]],
            "to_period": [self.periods[at] for at in self.period_of[after]],
            "from": [names[at] for at in membership[before]],
            "to": [names[at] for at in membership[after]],
        }


def _in_time(periods: Sequence[str]) -> list[str]:
    """Sort "2019" before "2020", "Q4 2019" before "Q1 2020" and "31.12.2019" before "1.1.2020"."""
    numbers = {name: re.findall(r"\d{1,18}", name) for name in dict.fromkeys(periods)}
    if not all(numbers.values()):
        return list(numbers)

    def key(name: str) -> list[int]:
        parts = numbers[name]
        return list(map(int, parts[::-1] if len(parts[-1]) == 4 > len(parts[0]) else parts))

    return sorted(numbers, key=key)
