"""Finding the features of a fitted table among the columns of new rows."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from proxmap.errors import InputError, counted, listed
from proxmap.features.columns import take_columns
from proxmap.model.arrays import Floats
from proxmap.model.frames import is_frame, split_frame
from proxmap.model.labels import Labels
from proxmap.model.table import Table, as_table


def new_rows(data: Any, fitted: Labels, text_columns: Sequence[str]) -> Table:
    """Accept new rows as a table, whose columns have the `fitted` names if they have none."""
    table = as_table(data)
    if (
        table.values.shape == (len(fitted), 1)
        and not isinstance(data, Table)
        and np.ndim(data) == 1
    ):
        table = Table(table.values.T)
    first = str(data.columns[0]) if is_frame(data) else None
    if first in text_columns and first not in table.metadata and first not in table.columns:
        # In a short frame, a first column of categories passes for labels.
        metadata = {**table.metadata, str(first): map(str, split_frame(data).labels or ())}
        table = Table(table.values, None, table.columns, metadata=metadata)
    if table.columns == fitted:
        return table
    unnamed = are_numbered(table.columns)
    if len(table.columns) == len(fitted) and (unnamed or are_numbered(fitted)):
        if set(table.columns) != set(fitted):
            return Table(table.values, table.labels, fitted, metadata=table.metadata)
    elif unnamed and (len(table.columns) > len(fitted) or table.columns[0] not in fitted):
        raise InputError(_other_count(table, fitted))
    return table


def numeric_features(table: Table, columns: Sequence[str], fitted: Labels) -> Any:
    """Return the values of the named columns, in that order."""
    if absent := [name for name in columns if name not in table.columns.positions]:
        if are_numbered(table.columns):
            raise InputError(_other_count(table, fitted))
        raise InputError(
            f"The new rows have no numbers for {listed(absent)}. Their numeric columns are "
            f"{listed(table.columns) or 'none'}. Name the columns as in the fitted table."
        )
    positions = [table.columns.positions[name] for name in columns]
    return take_columns(table.values, np.array(positions, dtype=np.int64))


def category_codes(table: Table, columns: Sequence[str]) -> Floats:
    """Turn text columns into whole numbers, equal where the texts are, and NaN where blank.

    A code is a hash of its text, so a category that is new needs no entry in any list.
    """
    codes = np.empty((len(table), len(columns)))
    for position, name in enumerate(columns):
        if name in table.metadata:
            cells: Sequence[str] = table.metadata[name]
        elif name in table.columns:
            numbers = table.to_dict()[name]
            cells = ["" if np.isnan(number) else f"{number:.15g}" for number in numbers]
        else:
            raise InputError(f"The new rows have no column {name!r}. Add it, blank where unknown.")
        known = {cell: _code(cell.strip()) for cell in set(cells)}
        codes[:, position] = [known[cell] for cell in cells]
    return codes


def _code(text: str) -> float:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return float(int.from_bytes(digest) >> 11) if text else np.nan


def are_numbered(columns: Labels) -> bool:
    """Whether columns have the names that an array or an unnamed frame gives them."""
    patterns = ("X", 1), ("", 0), ("column_", 0)
    return bool(columns) and any(
        all(name == f"{prefix}{number}" for number, name in enumerate(columns, first))
        for prefix, first in patterns
    )


def _other_count(table: Table, fitted: Labels) -> str:
    return (
        f"The new rows have {counted(len(table.columns), 'column')}, but the fitted table has "
        f"{len(fitted):,}: {listed(fitted)}. Give the same features, in that order."
    )
