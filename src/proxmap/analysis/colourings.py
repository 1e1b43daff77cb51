"""The columns that a map can be coloured by, one by one, and those that the options choose."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from proxmap.analysis.result import Analysis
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


def singly(colourings: Iterable[Colouring], analysis: Analysis) -> Iterator[Column]:
    """Take tables apart into their columns."""
    for heading, name, values, digits, _ in colourings:
        if isinstance(values, Table):
            cells = _Cells(values, analysis.data if values is analysis.table else None)
            for each in values.columns:
                yield Column(heading, each, _ALL_DIGITS, True, partial(cells.column, each))
        elif isinstance(values, Grouping | np.ndarray):
            is_given = values is analysis.by
            yield Column(heading, name, digits, is_given, partial(_as_it_is, name, values))
        else:
            yield Column(heading, name, digits, True, partial(_texts, analysis, name, values))


def column_named(columns: Sequence[Column], name: str, option: str) -> Column:
    """Find the column that an option names. The user's own come before results of that name."""
    columns = sorted(columns, key=lambda column: not column.is_given)
    names = [column.name for column in columns]
    if positions := matches([name], names)[name]:
        return columns[positions[0]]
    refusal = unknown(option, [name], names, "column in use")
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


def check_choices(analysis: Analysis, columns: Sequence[Column]) -> None:
    """Refuse options of the figures that name what the analysis does not have."""
    shown: list[Any] = [analysis.by]
    for option, name in analysis.settings.given("colour_by", "shape_by").items():
        column = column_named(columns, name, option).read()
        shown.append(as_shapes(column, analysis.labels, option) if option == "shape_by" else column)
    if (order := analysis.settings.group_order) is not None:
        names = [name for each in shown if isinstance(each, Grouping) for name in each.names]
        choose_many("group_order", order, names, "group")


def _as_it_is(name: str, values: Grouping | Floats) -> Grouping | Quantity:
    return values if isinstance(values, Grouping) else Quantity(name, values.astype(float))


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


def _texts(analysis: Analysis, name: str, cells: Sequence[str]) -> Grouping:
    declared = analysis.metadata.orders.get(name, ()) if analysis.metadata else ()
    return in_order(
        _grouping(name, cells, analysis.labels), analysis.settings.group_order, declared
    )


def _grouping(name: str, cells: Sequence[Any], labels: Labels) -> Grouping:
    return categories(cells).grouping(labels, name)
