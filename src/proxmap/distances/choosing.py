"""Which columns a measure reads: in the table that it is fitted to, and in new rows."""

import re
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.columns import are_numbered
from proxmap.core.frames import is_frame
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.rules import Role
from proxmap.core.table import Table, as_table, column_cells
from proxmap.distances.columns import feature_weights, take_columns
from proxmap.distances.measures import measure_of
from proxmap.distances.ordered import Order, is_ordered
from proxmap.errors import InputError, counted, listed

# With fewer rows, a column of categories may well have no value twice.
_NAMES_FROM = 10
_LATITUDE = {"lat", "latitude"}
_LONGITUDE = {"lon", "lng", "long", "longitude"}


def choose_features(
    table: Table, measure: str, weights: Any
) -> tuple[dict[str, float], list[Note]]:
    """Return the weight of each column that counts, numeric ones first, with notes."""
    if measure_of(measure).geographic:
        names, notes = _position_columns(table)
    elif measure_of(measure).mixed:
        names, notes = _mixed_columns(table, weights)
    else:
        names, notes = _numeric_columns(table, measure)
    numbers, weight_notes = feature_weights(weights, names)
    chosen = {name: w for name, w in zip(names, numbers.tolist(), strict=True) if w > 0}
    texts = [name for name in chosen if name in table.metadata]
    if ordered := [name for name in texts if is_ordered(table, name)]:
        text = f"Compared in their order, like numbers: {listed(ordered)}."
        notes.append(Note("ordered", f"{text} A 0 in `weights` leaves one out."))
    if categories := [name for name in texts if name not in ordered]:
        if weights is not None:
            categories = [f"{name} (weight {chosen[name]:g})" for name in categories]
        text = f"Compared as categories: {listed(categories)}. A 0 in `weights` leaves one out."
        notes.append(Note("categories", text))
    return chosen, [*notes, *weight_notes]


def _numeric_columns(table: Table, measure: str) -> tuple[list[str], list[Note]]:
    if not table.columns:
        raise InputError(
            f"The table has no numbers, which the {measure} measure needs. To compare its text "
            f"columns ({listed(table.metadata)}), set `measure` to gower."
        )
    if not table.metadata:
        return list(table.columns), []
    text = f"Text columns are not compared unless `measure` is gower: {listed(table.metadata)}."
    return list(table.columns), [Note("text-left-out", text)]


def _mixed_columns(table: Table, weights: Any) -> tuple[list[str], list[Note]]:
    if twice := [name for name in table.metadata if name in table.columns.positions]:
        raise InputError(
            f"A numeric and a text column are both called {listed(twice)}. Rename one."
        )
    names = [*table.columns, *table.metadata]
    if weights is not None or len(table) < _NAMES_FROM:
        return names, []
    unique = [name for name, cells in table.metadata.items() if len(set(cells)) == len(table)]
    unique = [name for name in unique if not is_ordered(table, name)]
    if not unique or len(unique) == len(names):
        return names, []
    text = f"Left out, as no text occurs twice in them: {listed(unique)}. `weights` overrides this."
    return [name for name in names if name not in unique], [Note("unique-text", text)]


def _position_columns(table: Table) -> tuple[list[str], list[Note]]:
    """Find latitude and longitude by their names, or else take two columns in that order."""
    words = [
        set("".join(c if c.isalpha() else " " for c in x.lower()).split()) for x in table.columns
    ]
    north, east = (
        np.flatnonzero([bool(w & kind) for w in words]) for kind in (_LATITUDE, _LONGITUDE)
    )
    if len(north) == len(east) == 1 and north != east:
        names = list(table.columns.take([north[0], east[0]]))
    elif len(table.columns) == 2:
        turned = north.tolist() == [1] or east.tolist() == [0]
        names = list(table.columns[:: -1 if turned else 1])
    else:
        raise InputError(
            "The greatcircle measure needs a latitude and a longitude, but the table has "
            f"{counted(len(table.columns), 'numeric column')}: {listed(table.columns)}. "
            "Call two of them lat and lon."
        )
    text = (
        f"Distances are in kilometres, with {names[0]!r} as latitude and {names[1]!r} as "
        "longitude, in degrees. Columns called lat and lon are found in any order."
    )
    return names, [Note("great-circle", text)]


def new_rows(data: Any, fitted: Labels, text_columns: Sequence[str]) -> Table:
    """Accept new rows as a table, whose columns have the `fitted` names if they have none."""
    table = as_table(data)
    if (
        table.values.shape == (len(fitted), 1)
        and not isinstance(data, Table)
        and np.ndim(data) == 1
    ):
        table = Table(table.values.T)
    # A file's labels are not its cells, where some of those are blank.
    table = _with_features_back(table, fitted, text_columns if is_frame(data) else ())
    if table.columns == fitted:
        return table
    unnamed = are_numbered(table.columns)
    if len(table.columns) == len(fitted) and (unnamed or are_numbered(fitted)):
        if set(table.columns) != set(fitted):
            return table.replace(columns=fitted, notes=())
    elif unnamed and (len(table.columns) > len(fitted) or table.columns[0] not in fitted):
        raise InputError(_other_count(table, fitted))
    return table


def _with_features_back(table: Table, numeric: Labels, text: Sequence[str]) -> Table:
    """Take back the fitted features that passed for labels or codes, as they may in a few rows."""
    for axis, name, role, *_ in table.roles:
        if axis != "column" or role not in (Role.LABEL, Role.IDENTIFIER):
            continue
        is_label = role == Role.LABEL
        cells = table.labels.given or table.labels if is_label else table.metadata.get(name, ())
        is_lost = name in numeric.positions and name not in table.columns.positions
        changes: dict[str, Any] = {"labels": None} if is_label else {}
        if is_label and name in text:
            changes["metadata"] = {**table.metadata, name: cells}
        elif is_lost and cells and all(re.fullmatch(r"-?[0-9]*(?<!-)", cell) for cell in cells):
            numbers = [float(cell or "nan") for cell in cells]
            changes["values"] = np.column_stack([table.values, numbers])
            changes["columns"] = [*table.columns, name]
            changes["metadata"] = {x: c for x, c in table.metadata.items() if x != name}
        else:
            continue
        roles = [decision for decision in table.roles if decision.name != name]
        table = table.replace(**changes, roles=roles, notes=())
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


def category_codes(table: Table, columns: Sequence[str], orders: Sequence[Order]) -> Floats:
    """Turn text columns into whole numbers, equal where the texts are, and NaN where blank.

    A code is a hash of its text, so a category that is new needs no entry in any list. A column
    that has an order gets its cells' places in its range instead.
    """
    codes, ordered = np.empty((len(table), len(columns))), {x.column: x for x in orders}
    for position, name in enumerate(columns):
        if name in table.metadata:
            cells: Sequence[str] = table.metadata[name]
        elif name in table.columns:
            numbers = column_cells(table, name)
            cells = ["" if np.isnan(number) else f"{number:.15g}" for number in numbers]
        else:
            raise InputError(f"The new rows have no column {name!r}. Add it, blank where unknown.")
        if name in ordered:
            codes[:, position] = ordered[name].numbers(cells, table.labels)
            continue
        known = {cell: _code(cell.strip()) for cell in set(cells)}
        codes[:, position] = [known[cell] for cell in cells]
    return codes


def _code(text: str) -> float:
    digest = blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return float(int.from_bytes(digest) >> 11) if text else np.nan


def _other_count(table: Table, fitted: Labels) -> str:
    return (
        f"The new rows have {counted(len(table.columns), 'column')}, but the fitted table has "
        f"{len(fitted):,}: {listed(fitted)}. Give the same features, in that order."
    )
