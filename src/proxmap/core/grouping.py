"""Objects sorted into groups, whose numbers do not depend on the order of the rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core.arrays import Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.errors import counted, listed

# A summary stays within a screen.
_LISTED_GROUPS, _LISTED_MEMBERS = 12, 8


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Grouping(Result):
    """A partition of labelled objects.

    Attributes
    ----------
    labels : sequence of str
        The objects, in the input's order.
    membership : ndarray of shape (n,)
        Each object's group, as a position in `groups`.
    names : tuple of str
        The name of each group, as tables and figures show it. A group may be empty.
    method : str
        What made the groups.
    notes : tuple of Note

    Examples
    --------
    >>> import proxmap as pm
    >>> table = pm.Table([0, 1, 2, 10, 11], labels="abcde")
    >>> pm.dendrite(table).cut(groups=2).groups
    [['a', 'b', 'c'], ['d', 'e']]
    """

    labels: Labels
    membership: Integers
    names: tuple[str, ...]
    method: str
    notes: tuple[Note, ...] = ()

    @cached_property
    def sizes(self) -> Integers:
        """The number of objects in each group."""
        return read_only(np.bincount(self.membership, minlength=len(self.names)))

    @cached_property
    def groups(self) -> list[list[str]]:
        """The labels in each group, sorted."""
        members: list[list[str]] = [[] for _ in self.names]
        order = self.labels.order
        for position, group in zip(order.tolist(), self.membership[order].tolist(), strict=True):
            members[group].append(self.labels[position])
        return members

    def summary(self) -> str:
        """List the first groups with their first members."""
        return "\n".join(listing(self, _LISTED_GROUPS))

    def _remark(self, group: int) -> str:
        """Return what else is known of a group."""
        return ""

    def to_dict(self) -> dict[str, Any]:
        """Return each object's label and the name of its group."""
        return {"label": self.labels, "group": [self.names[g] for g in self.membership.tolist()]}


def listing(
    grouping: Grouping, groups: int | None, members: int | None = _LISTED_MEMBERS
) -> list[str]:
    """List the first `groups`, each with its first `members`. None stands for all."""
    names = grouping.names[:groups]
    lines = [f"{counted(len(grouping.names), 'group')} ({grouping.method})"]
    for at, (name, group) in enumerate(zip(names, grouping.groups, strict=False)):
        lines.append(f"  {name} ({len(group):,}): {listed(group, members or len(group))}")
        if remark := grouping._remark(at):
            lines.append(f"    {remark}")
    if others := len(grouping.names) - len(names):
        lines.append(f"  … and {others:,} more")
    return lines


def by_size(parts: Integers, labels: Labels) -> Integers:
    """Renumber groups from 0, the largest first and then by their lowest label."""
    sizes = np.bincount(parts)
    lowest = np.full(len(sizes), len(labels))
    np.minimum.at(lowest, parts, labels.ranks)
    numbers = np.empty(len(sizes), dtype=np.int64)
    numbers[np.lexsort((lowest, -sizes))] = np.arange(len(sizes))
    return read_only(numbers[parts])


def group_names(membership: Integers) -> tuple[str, ...]:
    """Name the groups "1", "2", …."""
    return tuple(map(str, range(1, membership.max() + 2)))
