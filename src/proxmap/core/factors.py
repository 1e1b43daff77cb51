"""A user's categories and further columns, joined to the objects."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.columns import find_key
from proxmap.core.frames import Frame, cell_text, held_column, is_frame, is_series
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels, labelled_values, matches, name_list, slips_among, slips_note
from proxmap.core.roles import KEY
from proxmap.core.rules import Evidence
from proxmap.core.table import Table, as_table, side_by_side
from proxmap.errors import InputError, listed

# More distinct numbers than this are a measurement, unless they look like codes or a design.
_MOST_NUMERIC_LEVELS = 12
_LEADING_NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d+)?|\.\d+)(?:e[-+]\d+)?")
NO_GROUP = "(none)"
# Up to so many groups, a matrix product adds up wide rows faster than counting does.
_FEW_GROUPS = 48


class Categories(NamedTuple):
    """Sorted names, and each object's position among them; −1 where it has no value."""

    names: tuple[str, ...]
    codes: Integers

    def cells(self) -> list[str]:
        """Return each object's name, or "" where it has none."""
        names = (*self.names, "")
        return [names[code] for code in self.codes.tolist()]

    def grouping(self, labels: Labels, method: str) -> Grouping:
        """Return the groups, with a last one for the objects that have no value."""
        names, codes = self
        return Grouping(
            labels=labels,
            membership=np.where(codes < 0, len(names), codes),
            names=(*names, NO_GROUP) if (codes < 0).any() else names,
            method=method,
        )


def group_cells(groups: Any, what: str) -> tuple[Labels, list[Any]]:
    """Return the objects that a user's groups name, and the group of each."""
    if isinstance(groups, Grouping):
        return groups.labels, [groups.names[group] for group in groups.membership.tolist()]
    if isinstance(groups, list) and groups and all(isinstance(x, list | set) for x in groups):
        members = Labels(str(label) for group in groups for label in group)
        return members, [number for number, group in enumerate(groups, 1) for _ in group]
    shape = getattr(groups, "shape", ())
    if shape[1:] == (1,):
        groups = groups[groups.columns[0]] if is_frame(groups) else groups[:, 0]
    elif len(shape) > 1 and not is_frame(groups):
        raise InputError(f"{what} must be a single column, not a table of shape {shape}.")
    elif isinstance(groups, Table) or is_frame(groups):
        table = as_table(groups)
        _, *names = columns = table.to_dict()
        if len(names) > 1:
            raise InputError(f"{what} must be a single column. Choose one of: {listed(names)}.")
        return table.labels, list(columns[names[0]])
    return labelled_values(groups, what)


def joined_groups(groups: Any, labels: Labels, what: str) -> list[Any]:
    """Return each object's group, as the user wrote it."""
    names, cells = group_cells(groups, what)
    return [cells[row] for row in labels.rows_in(names, what).tolist()]


def factor(values: Any, labels: Labels, what: str) -> Categories:
    """Join a user's groups to the objects and number them; refuse a measurement."""
    cells = joined_groups(values, labels, what)
    found = categories(cells)
    if is_continuous(found, any(isinstance(cell, str) for cell in cells)):
        raise InputError(
            f"{what} has {len(found.names):,} different numbers for {len(cells):,} objects, so it "
            "is a continuous variable and not a factor. Fit it onto a map with `fit_variables`, "
            "or cut it into classes and name them in words."
        )
    return found


def categories(cells: Sequence[Any]) -> Categories:
    """Number the distinct values in the order of their names, or of the numbers in front."""
    # Equal cells of these types are spelled alike, as 1 and True are not, so each is spelled once.
    kinds = set(map(type, cells))
    is_plain = len(kinds) == 1 and issubclass(kinds.pop(), str | Integral | np.bool_)
    keys = cells if is_plain else list(map(cell_text, cells))
    texts = {key: cell_text(key) for key in set(keys)}
    names = Labels(set(texts.values()) - {""})
    names = Labels(sorted(names.take(names.order), key=_leading_number))
    codes = {key: names.positions.get(text, -1) for key, text in texts.items()}
    return Categories(tuple(names), np.fromiter(map(codes.get, keys), np.int64, len(keys)))


def _leading_number(name: str) -> float:
    found = _LEADING_NUMBER.match(name)
    return float(found[0].replace(",", ".")) if found else np.inf


def declared_order(groups: Any) -> list[str]:
    """Return the categories of a pandas or polars series that declares them."""
    levels = getattr(getattr(groups, "dtype", None), "categories", None)
    return list(map(cell_text, getattr(levels, "to_list", list)()))


def in_order(grouping: Grouping, *orders: Any) -> Grouping:
    """Renumber groups: first those that each order in turn names, and then the others."""
    names = grouping.names
    wanted = [name for x in orders if x is not None for name in name_list(x, names)]
    first = [at for found in matches(wanted, names).values() for at in found]
    order = list(dict.fromkeys([*first, *range(len(names))]))
    if order == sorted(order):
        return grouping
    return Grouping(
        labels=grouping.labels,
        membership=np.argsort(order)[grouping.membership],
        names=tuple(names[at] for at in order),
        method=grouping.method if type(grouping) is Grouping else "",
    )


def group_sums(codes: Integers, values: Floats, groups: int) -> Floats:
    """For each row of `codes`, add up the values (one for each object, or for each cell)."""
    bins = codes + groups * np.arange(len(codes))[:, None]
    addends = np.broadcast_to(values, codes.shape).ravel()
    sums = np.bincount(bins.ravel(), addends, groups * len(codes))
    return np.asarray(sums, dtype=np.float64).reshape(-1, groups)


def member_rows(groups: Integers, count: int = 0) -> Floats:
    """Return a row for each group, with 1 for its members and 0 for others; also for a batch."""
    numbers = np.arange(count or groups.max() + 1)
    return (groups[..., None, :] == numbers[:, None]).astype(np.float64)


def group_means(values: Floats, groups: Integers) -> Floats:
    """Average the rows of each group. None may be empty."""
    sizes, columns = np.bincount(groups), values.shape[1]
    if not columns:
        return np.empty((len(sizes), 0))
    if len(sizes) <= min(columns, _FEW_GROUPS):
        return member_rows(groups, len(sizes)) @ values / sizes[:, None]
    codes = np.broadcast_to(groups, values.T.shape)
    return group_sums(codes, values.T, len(sizes)).T / sizes[:, None]


def spelled_numbers(names: Sequence[str]) -> Floats:
    """Return the finite number that each name spells, or else NaN."""
    numbers = np.full(len(names), np.nan)
    for at, name in enumerate(names):
        with suppress(ValueError):
            numbers[at] = float(name)
    return np.where(np.isinf(numbers), np.nan, numbers)


def are_running(numbers: Floats) -> bool:
    """Whether some numbers are whole, and count up by one."""
    return bool(numbers[0] % 1 == 0 and (np.diff(numbers) == 1).all())


def is_continuous(found: Categories, is_text: bool) -> bool:
    """Whether some categories are numbers that measure, and do not merely name groups."""
    numbers = np.sort(spelled_numbers(found.names))
    sizes = np.bincount(found.codes[found.codes >= 0])
    if len(sizes) < 3 or np.isnan(numbers).any():
        return False
    if (numbers % 1).any():
        return bool(sizes.min() < 2 or (len(sizes) > _MOST_NUMERIC_LEVELS and np.ptp(sizes) > 0))
    are_codes = abs(numbers[0]) <= 1 and are_running(numbers)
    if is_text or are_codes or (np.ptp(sizes) == 0 and sizes[0] > 1):
        return False
    return bool(len(sizes) > _MOST_NUMERIC_LEVELS or 2 * len(sizes) > sizes.sum())


def as_variables(variables: Any, labels: Labels) -> Table:
    """Accept a table, a frame, an array, a mapping of name to values, or one variable's values."""
    if isinstance(variables, Grouping):
        cells = joined_groups(variables, labels, "`variables`")
        return Table(np.empty((len(labels), 0)), labels, metadata={"group": cells})
    if _is_one_variable(variables):
        variables = {"X1": variables}
    if isinstance(variables, Mapping):
        return _from_columns(variables, labels)
    if is_frame(variables):
        frame = Frame(variables)
        variables = Table(frame.without_codes(frame.split(Evidence.PLAIN)))
    table = as_table(variables)
    is_foreign = table.labels.numbered or set(table.labels).isdisjoint(labels)
    return _keyed(table, labels) if is_foreign else table


def with_one_spelling(table: Table, names: Iterable[str]) -> Table:
    """Join the categories of some text columns that are spellings of one name."""
    for name in names:
        cells = table.metadata[name]
        if slips := slips_among(Counter(cells)):
            metadata = {**table.metadata, name: list(map(slips.get, cells, cells))}
            table = table.replace(metadata=metadata, notes=(*table.notes, *slips_note(slips)))
    return table


def _is_one_variable(variables: Any) -> bool:
    """Whether these are bare values, or values by label. A series has a name of its own."""
    if isinstance(variables, Mapping | list | tuple):
        cells = variables.values() if isinstance(variables, Mapping) else variables
        return all(isinstance(cell, str) or not isinstance(cell, Iterable) for cell in cells)
    return getattr(variables, "ndim", None) == 1 and not is_series(variables)


def _from_columns(columns: Mapping[Any, Any], labels: Labels) -> Table:
    numbers, texts = {}, {}
    for name, values in columns.items():
        cells = [x if cell_text(x) else None for x in labels.align(values, f"Variable {name!r}")]
        is_category = str(getattr(values, "dtype", "")) == "category"
        if is_category or not all(x is None or isinstance(x, Real | np.bool_) for x in cells):
            texts[name] = cells
        else:
            numbers[name] = cells
    return Table(side_by_side(numbers, len(labels)), labels, numbers, metadata=texts)


def _keyed(table: Table, labels: Labels) -> Table:
    """Label a table by its column that names the objects, if it has one."""
    names = [decision.name for decision in table.roles if decision.axis == "column"]
    names = names or [*table.columns, *table.metadata]
    if table.is_sparse or len(names) < 2 or names[0] == "X1":
        return table
    cells = table.to_dict()
    columns = [
        held_column(name, place, cells[name], numeric=name not in table.metadata)
        for place, name in enumerate(names)
        if name in cells
    ]
    if (key := find_key(columns, labels)) is None:
        return table
    roles = [KEY.decided("column", x.name) if x.name == key.name else x for x in table.roles]
    return table.without([key.name]).replace(labels=key.sample, roles=roles)
