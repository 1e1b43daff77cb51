"""The columns that a map can be coloured by, one by one, and those that the options choose."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.analysis.section import Colouring
from proxmap.core.arrays import Floats, dense
from proxmap.core.factors import categories, in_order
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels, choose_many, matches, unknown
from proxmap.core.table import Table
from proxmap.errors import InputError

# So many shapes can be told apart.
_MOST_SHAPES = 12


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
            for each in values.columns:
                yield Column(heading, each, digits, True, partial(_cells, analysis, values, each))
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


def _cells(analysis: Analysis, table: Table, name: str) -> Quantity:
    """Read a column of numbers, with the gaps that it had before any were filled in."""
    values, data = _numbers(table, name), analysis.data
    if table is analysis.table and isinstance(data, Table) and name in data.columns.positions:
        gaps = np.isnan(_numbers(data, name))
        gaps = gaps[table.labels.rows_in(data.labels, "The table")] if gaps.any() else gaps[:0]
        if gaps.any() and not np.isnan(stand_in := values[gaps][0]):
            return Quantity(name, np.where(gaps, np.nan, values), float(stand_in))
    return Quantity(name, values)


def _numbers(table: Table, name: str) -> Floats:
    return dense(table.values[:, [table.columns.positions[name]]])[:, 0]


def _texts(analysis: Analysis, name: str, cells: Sequence[str]) -> Grouping:
    declared = analysis.metadata.orders.get(name, ()) if analysis.metadata else ()
    return in_order(
        _grouping(name, cells, analysis.labels), analysis.settings.group_order, declared
    )


def _grouping(name: str, cells: Sequence[Any], labels: Labels) -> Grouping:
    return categories(cells).grouping(labels, name)
