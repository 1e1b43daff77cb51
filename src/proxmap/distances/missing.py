"""What to do about a table's missing cells."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.columns import moments, stored_cells, take_columns
from proxmap.errors import InputError, check_choice, counted, listed

MISSING_CHOICES = ("drop-rows", "drop-columns", "mean", "pairwise")


def missing_choice(missing: str | None, choices: Sequence[str] = MISSING_CHOICES) -> str | None:
    """Check the `missing` option, and return it as `MISSING_CHOICES` spells it."""
    if missing is None:
        return None
    if isinstance(missing, str):
        missing = missing.replace("_", "-").replace(" ", "-").removeprefix("column-")
    check_choice("missing", missing, choices)
    return missing


def has_gaps(values: Any) -> bool:
    """Whether a dense or sparse matrix has a missing cell."""
    return bool(np.isnan(stored_cells(values).max(initial=0)))


def find_gaps(values: Any) -> tuple[Integers, Integers]:
    """Return the row and the column of each missing cell, row by row."""
    if not has_gaps(values):
        return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
    if isinstance(values, np.ndarray):
        rows, columns = np.nonzero(np.isnan(values))
        return rows, columns
    stored = np.flatnonzero(np.isnan(values.data))
    return np.searchsorted(values.indptr, stored, side="right") - 1, values.indices[stored]


def handle_missing(
    table: Table,
    missing: str | None,
    *,
    used: Collection[str] | None = None,
    choices: Sequence[str] = MISSING_CHOICES,
) -> Table:
    """Return the table with its missing cells dealt with, and a note that says how.

    Parameters
    ----------
    table : Table
    missing : {"drop-rows", "drop-columns", "mean", "pairwise"} or None
        None refuses a missing cell, and "pairwise" leaves it for the caller. Under every choice, a
        column without any value is dropped.
    used : collection of str, optional
        The columns whose gaps matter, text columns among them; by default, all numeric ones.
    choices : sequence of str
        The choices that the caller supports.
    """
    missing = missing_choice(missing, choices)
    names = [*table.columns, *table.metadata]
    wanted = set(table.columns if used is None else used)
    rows, columns = gaps_among(table, wanted)
    if not len(rows):
        return table
    if missing is None:
        others = f", as {'is' if len(rows) == 2 else 'are'} {counted(len(rows) - 1, 'other cell')}"
        raise InputError(
            f"Row {table.labels[rows[0]]!r}, column {names[columns[0]]!r} is missing"
            f"{others if len(rows) > 1 else ''}. Fill the table in, or set `missing` to one of: "
            f"{', '.join(choices)}."
        )
    gaps = np.bincount(columns, minlength=len(names))
    dropped = np.flatnonzero(gaps if missing == "drop-columns" else gaps == len(table))
    if len(dropped):
        table = _drop_columns(table, [names[column] for column in dropped], wanted, missing)
        return handle_missing(table, missing, used=wanted - {names[column] for column in dropped})
    if missing == "drop-rows":
        return _drop_rows(table, np.unique(rows))
    if missing == "mean":
        numeric = columns < len(table.columns)
        filled = _fill_means(table, rows[numeric], columns[numeric])
        # Text has no mean.
        return filled if numeric.all() else handle_missing(filled, "pairwise", used=wanted)
    if (blank := np.flatnonzero(np.bincount(rows) == len(wanted))).size:
        raise InputError(
            f"There is no value to compare in {counted(len(blank), 'row')}: "
            f"{listed(table.labels.take(blank))}. Leave them out, or set `missing` to drop-rows."
        )
    text = (
        f"With {counted(len(rows), 'cell')} missing, each pair is compared on the features that "
        "both objects have; `missing` has other choices."
    )
    return table.with_notes(Note("missing-pairwise", text))


def gaps_among(table: Table, wanted: set[str]) -> tuple[Integers, Integers]:
    """Locate the gaps of some columns. Text columns are numbered after the numeric ones."""
    rows, columns = find_gaps(table.values)
    matter = np.array([name in wanted for name in table.columns], dtype=bool)[columns]
    rows, columns = rows[matter], columns[matter]
    for position, (name, cells) in enumerate(table.metadata.items(), len(table.columns)):
        if name in wanted and (blank := [row for row, x in enumerate(cells) if not x.strip()]):
            rows, columns = np.append(rows, blank), np.append(columns, [position] * len(blank))
    return rows, columns


def _drop_columns(table: Table, names: list[str], wanted: set[str], missing: str) -> Table:
    dropped = set(names)
    if dropped >= wanted:
        remedy = " Choose another way with `missing`." if missing == "drop-columns" else ""
        raise InputError(f"Every feature has missing cells, so none is left.{remedy}")
    why = "with missing cells (`missing`)" if missing == "drop-columns" else "without any value"
    note = Note(
        "dropped-columns", f"Left out {counted(len(names), 'column')} {why}: {listed(names)}."
    )
    return table.without(dropped).with_notes(note)


def _drop_rows(table: Table, rows: Integers) -> Table:
    if len(rows) == len(table):
        raise InputError(
            "Every row has a missing cell, so none is left. Choose another way with `missing`."
        )
    text = (
        f"Left out {counted(len(rows), 'row')} with missing cells (`missing`): "
        f"{listed(table.labels.take(rows))}."
    )
    kept = table.take(np.delete(np.arange(len(table)), rows))
    return kept.with_notes(Note("dropped-rows", text))


def _fill_means(table: Table, rows: Integers, columns: Integers) -> Table:
    if not len(rows):
        return table
    gapped, which = np.unique(columns, return_inverse=True)
    values = table.values.copy()
    values[rows, columns] = moments(take_columns(table.values, gapped)).mean[which]
    text = (
        f"The column's mean stands in for {counted(len(rows), 'missing cell')} (`missing`), in "
        f"{listed(table.columns.take(gapped))}."
    )
    return table.replace(values=values).with_notes(Note("filled-means", text))
