"""Joining a user's further columns to the objects."""

from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from proxmap.assessment.factors import joined_groups
from proxmap.model.frames import cell_text, is_series
from proxmap.model.grouping import Grouping
from proxmap.model.labels import Labels
from proxmap.model.table import Table, as_table


def as_variables(variables: Any, labels: Labels) -> Table:
    """Accept a table, a frame, an array, a mapping of name to values, or one variable's values."""
    if isinstance(variables, Grouping):
        cells = joined_groups(variables, labels, "`variables`")
        return Table(np.empty((len(labels), 0)), labels, metadata={"group": cells})
    if _is_one_variable(variables):
        variables = {"X1": variables}
    if isinstance(variables, Mapping):
        return _from_columns(variables, labels)
    table = as_table(variables)
    return _keyed(table, labels) if table.labels.numbered else table


def without_column(table: Table, name: str) -> Table:
    """Return a table without one of its numeric or text columns."""
    kept = [at for at, column in enumerate(table.columns) if column != name]
    texts = {column: cells for column, cells in table.metadata.items() if column != name}
    values = table.values if len(kept) == len(table.columns) else table.values[:, kept]
    return Table(values, table.labels, table.columns.take(kept), metadata=texts, notes=table.notes)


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
    values = np.array([*numbers.values()], dtype=np.float64).reshape(-1, len(labels))
    return Table(values.T, labels, numbers, metadata=texts)


def _keyed(table: Table, labels: Labels) -> Table:
    """Label a frame by its first column, if that is of numbers which name all the objects."""
    if table.is_sparse or not table.columns or len(table.columns) + len(table.metadata) < 2:
        return table
    if table.columns[0] == "X1" or not all(name.isdigit() for name in labels):
        return table
    keys = [cell_text(number) for number in table.values[:, 0].tolist()]
    if not set(labels) <= set(keys):
        return table
    rest = without_column(table, table.columns[0])
    return Table(rest.values, keys, rest.columns, metadata=rest.metadata)
