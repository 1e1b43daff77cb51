"""The columns that a map can be coloured by, one by one, and those that the options choose."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from proxmap.analysis.result import Study
from proxmap.analysis.section import Colouring
from proxmap.core.arrays import Floats, Integers, dense
from proxmap.core.factors import categories, in_order
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels, choose_many, matches, unknown
from proxmap.core.table import Table
from proxmap.distances.missing import has_gaps
from proxmap.errors import InputError

# So many shapes can be told apart.
_MOST_SHAPES = 12
# A number that was typed with no more digits than these comes back as it was typed.
_ALL_DIGITS = 15


class Quantity(NamedTuple):
    """A number for each object. Where it is missing, the analysis may have used a `stand_in`."""

    name: str
    values: Floats
    stand_in: float | None = None


class Column(NamedTuple):
    """One thing to colour by. Of thousands, only those are read that are shown."""

    heading: str
    name: str
    digits: int
    #: Whether it is the user's own, and no result.
    is_given: bool
    read: Callable[[], Grouping | Quantity]
    tier: int


def singly(colourings: Iterable[Colouring], study: Study, *, is_given: bool) -> Iterator[Column]:
    """Take tables apart into their columns."""
    for heading, name, values, digits, tier in colourings:
        if isinstance(values, Table):
            cells = _Cells(values, study.data if values is study.table else None)
            for each in values.columns:
                yield Column(
                    heading, each, _ALL_DIGITS, is_given, partial(cells.column, each), tier
                )
        else:
            yield Column(heading, name, digits, is_given, partial(_read, study, name, values), tier)


def column_named(
    columns: Sequence[Column], name: str, option: str, to_come: Sequence[str] = ()
) -> Column:
    """Find the column that an option names. The user's own come before results of that name."""
    columns = sorted(columns, key=lambda column: not column.is_given)
    names = [column.name for column in columns]
    if positions := matches([name], names)[name]:
        return columns[positions[0]]
    refusal = unknown(option, [name], [*to_come, *names], "column in use")
    raise InputError(f"{refusal} To use another outside column, name it in `variables`.")


def as_shapes(column: Grouping | Quantity, labels: Labels, option: str) -> Grouping:
    """Take a column as categories, of which there must be few."""
    if isinstance(column, Quantity):
        column = _grouping(column.name, column.values.tolist(), labels)
    if (count := np.count_nonzero(column.sizes)) > _MOST_SHAPES:
        raise InputError(
            f"`{option}` has {count:,} categories, and only {_MOST_SHAPES} shapes can be told "
            "apart. Show it by colour, or cut it into classes."
        )
    return column


def check_choices(study: Study, columns: Sequence[Column], to_come: Sequence[str] = ()) -> None:
    """Refuse options of the figures that name none of the columns, and no result `to_come`."""
    ordered: list[Any] = [study.by]
    for option, name in study.settings.given("colour_by", "shape_by").items():
        places = matches([name], [*(each.name for each in columns), *to_come])[name]
        if places and places[0] >= len(columns):
            continue
        shown = (column := column_named(columns, name, option, to_come)).read()
        if option == "shape_by":
            shown = as_shapes(shown, study.dissimilarities.labels, option)
        # The groups that were found keep the order that every other figure gives them.
        ordered += [shown] * column.is_given
    if (order := study.settings.group_order) is not None:
        names = [name for each in ordered if isinstance(each, Grouping) for name in each.names]
        choose_many("group_order", order, names, "group")


def _read(study: Study, name: str, values: Any) -> Grouping | Quantity:
    if isinstance(values, Grouping):
        return values
    if isinstance(values, np.ndarray):
        return Quantity(name, values.astype(float))
    declared = study.metadata.orders.get(name, ()) if study.metadata else ()
    groups = _grouping(name, values, study.dissimilarities.labels)
    return in_order(groups, study.settings.group_order, declared)


class _Cells:
    """Reads a table by columns, with the gaps that it had `as_read`, before any were filled in."""

    def __init__(self, table: Table, as_read: object = None) -> None:
        self._table, self._as_read = table, as_read

    def column(self, name: str) -> Quantity:
        values = dense(self._values[:, [self._table.columns.positions[name]]])[:, 0]
        if self._gappy and name in self._gappy[0]._table.columns.positions:
            before, rows = self._gappy
            gaps = np.isnan(before.column(name).values[rows])
            if gaps.any() and not np.isnan(stand_in := values[gaps][0]):
                return Quantity(name, np.where(gaps, np.nan, values), float(stand_in))
        return Quantity(name, values)

    @cached_property
    def _values(self) -> Any:
        return self._table.values.tocsc() if self._table.is_sparse else self._table.values

    @cached_property
    def _gappy(self) -> "tuple[_Cells, Integers] | None":
        data = self._as_read
        if not isinstance(data, Table) or not has_gaps(data.values):
            return None
        return _Cells(data), self._table.labels.rows_in(data.labels, "The table")


def _grouping(name: str, cells: Sequence[Any], labels: Labels) -> Grouping:
    return categories(cells).grouping(labels, name)
