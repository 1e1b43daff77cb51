"""Which columns of a table a measure reads, and with what weights."""

from typing import Any

import numpy as np

from proxmap.errors import InputError, counted, listed
from proxmap.features.weights import feature_weights
from proxmap.model.notes import Note
from proxmap.model.table import Table

# With fewer rows, a column of categories may well have no value twice.
_NAMES_FROM = 10
_LATITUDE = {"lat", "latitude"}
_LONGITUDE = {"lon", "lng", "long", "longitude"}


def choose_features(
    table: Table, measure: str, weights: Any
) -> tuple[dict[str, float], list[Note]]:
    """Return the weight of each column that counts, numeric ones first, with notes."""
    if measure == "greatcircle":
        names, notes = _position_columns(table)
    elif measure == "gower":
        names, notes = _mixed_columns(table, weights)
    else:
        names, notes = _numeric_columns(table, measure)
    numbers, weight_notes = feature_weights(weights, names)
    chosen = {name: w for name, w in zip(names, numbers.tolist(), strict=True) if w > 0}
    if categories := [name for name in chosen if name in table.metadata]:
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
