"""What to do about a table's missing cells."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.result import Note, quoted
from proxmap.core.table import Table
from proxmap.distances.columns import moments, stored_cells, take_columns
from proxmap.errors import InputError, check_choice, counted, listed
from proxmap.options import choices_of

MISSING_CHOICES = choices_of("missing")
# Few surveys lack this share of their answers, and few tables of species have fewer absences.
_MANY_BLANKS = 0.25
# Ratings end here at the latest.
_HIGHEST_RATING = 10
_NO_GAPS = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)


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
        return _NO_GAPS
    if isinstance(values, np.ndarray):
        rows, columns = np.nonzero(np.isnan(values))
        return rows, columns
    stored = np.flatnonzero(np.isnan(values.data))
    return np.searchsorted(values.indptr, stored, side="right") - 1, values.indices[stored]


def _counts_without_zeros(table: Table) -> bool:
    """Whether every number is a count above 0, so that a blank may be how 0 is written."""
    cells = stored_cells(table.values)
    if not isinstance(table.values, np.ndarray) or not np.fmin.reduce(cells, None, initial=1) > 0:
        return False
    return has_gaps(cells) and not (cells % 1 > 0).any()


def _may_be_ratings(table: Table) -> bool:
    """Whether small whole numbers are blank as seldom as answers are. Ticks, all 1, are none."""
    highest, blank = np.nanmax(table.values, initial=0), np.isnan(table.values).mean()
    return bool(1 < highest <= _HIGHEST_RATING and blank <= _MANY_BLANKS)


def has_blanks_for_zeros(table: Table) -> bool:
    """Whether so many counts are blank, and none is 0, that no default should take them as gaps."""
    if not table.extremes.has_gaps or not _counts_without_zeros(table):
        return False
    blank = np.isnan(table.values)
    return bool(blank.mean() > _MANY_BLANKS and 2 * blank.any(axis=0).sum() > blank.shape[1])


def handle_missing(
    table: Table,
    missing: str | None,
    *,
    used: Collection[str] | None = None,
    choices: Sequence[str] = MISSING_CHOICES,
    otherwise: str = "",
) -> Table:
    """Return the table with its missing cells dealt with, and a note that says how.

    Parameters
    ----------
    table : Table
    missing : {"drop-rows", "drop-columns", "mean", "pairwise", "zero"} or None
        None refuses a missing cell, and "pairwise" leaves it for the caller. Under every choice, a
        column without any value is dropped.
    used : collection of str, optional
        The columns whose gaps matter, text columns among them; by default, all numeric ones.
    choices : sequence of str
        The choices that the caller supports.
    otherwise : str
        A further remedy for the refusal to offer.
    """
    missing = missing_choice(missing, choices)
    names = [*table.columns, *table.metadata]
    wanted = set(table.columns if used is None else used)
    rows, columns = gaps_among(table, wanted)
    if not len(rows):
        return table
    if missing is None:
        others = f", as {'is' if len(rows) == 2 else 'are'} {counted(len(rows) - 1, 'other cell')}"
        causes = "".join(f" {note}" for note in quoted(table.notes, "missing-codes"))
        advice = "Fill the table in"
        are_counts = _counts_without_zeros(table) and not _may_be_ratings(table)
        if "zero" in choices and not causes and are_counts:
            advice = "If a blank means none, set `missing` to zero. Otherwise fill the table in"
            choices = [choice for choice in choices if choice != "zero"]
        raise InputError(
            f"Row {table.labels[rows[0]]!r}, column {names[columns[0]]!r} is missing"
            f"{others if len(rows) > 1 else ''}. {advice}, or set `missing` to one of: "
            f"{', '.join(choices)}.{otherwise}{causes}"
        )
    gaps = np.bincount(columns, minlength=len(names))
    dropped = np.flatnonzero(gaps if missing == "drop-columns" else gaps == len(table))
    if len(dropped):
        table = _drop_columns(table, [names[column] for column in dropped], wanted, missing)
        left = wanted - {names[column] for column in dropped}
        return handle_missing(table, missing, used=left, choices=choices)
    if missing == "drop-rows":
        return _drop_rows(table, np.unique(rows))
    if missing in ("mean", "zero"):
        numeric = columns < len(table.columns)
        filled = _filled(table, rows[numeric], columns[numeric], missing)
        # Text has no mean and no zero.
        return filled if numeric.all() else handle_missing(filled, "pairwise", used=wanted)
    if (blank := np.flatnonzero(np.bincount(rows) == len(wanted))).size:
        raise InputError(
            f"There is no value to compare in {counted(len(blank), 'row')}: "
            f"{listed(table.labels.take(blank))}. Leave them out, or set `missing` to drop-rows."
        )
    return table.with_notes(gap_note(missing, len(rows), ()))


def gap_note(missing: str | None, cells: int, columns: Sequence[str]) -> Note:
    """Say what became of some missing cells, in rows that were all kept."""
    if missing in ("mean", "zero"):
        what = "0" if missing == "zero" else "The column's mean"
        text = f"{what} stands in for {counted(cells, 'missing cell')} (`missing`)"
        return Note(f"filled-{missing}s", f"{text}, in {listed(columns)}.")
    text = (
        f"With {counted(cells, 'cell')} missing, each pair is compared on the features that "
        "both objects have; `missing` has other choices."
    )
    return Note("missing-pairwise", text)


def gaps_among(table: Table, wanted: set[str]) -> tuple[Integers, Integers]:
    """Locate the gaps of some columns. Text columns are numbered after the numeric ones."""
    rows, columns = find_gaps(table.values) if table.extremes.has_gaps else _NO_GAPS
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


def _filled(table: Table, rows: Integers, columns: Integers, missing: str) -> Table:
    if not len(rows):
        return table
    gapped, which = np.unique(columns, return_inverse=True)
    values = table.values.copy()
    if missing == "zero":
        values[rows, columns] = 0
    else:
        values[rows, columns] = moments(take_columns(table.values, gapped)).mean[which]
    note = gap_note(missing, len(rows), table.columns.take(gapped))
    return table.replace(values=values).with_notes(note)
