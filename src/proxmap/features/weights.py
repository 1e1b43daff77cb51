"""How much each feature counts."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from proxmap.errors import InputError, counted, listed
from proxmap.model.arrays import Floats, as_floats
from proxmap.model.labels import chosen_index
from proxmap.model.notes import Note
from proxmap.reading.options import matches


def feature_weights(weights: Any, columns: Sequence[str]) -> tuple[Floats, tuple[Note, ...]]:
    """Return a weight for each column, from a sequence, a mapping by column, or None for ones.

    A column that a mapping does not name has weight 1, with a note.
    """
    if weights is None:
        return np.ones(len(columns)), ()
    if (index := chosen_index(weights)) is not None:
        weights = dict(zip(index, weights, strict=True))
    notes: tuple[Note, ...] = ()
    if isinstance(weights, Mapping):
        weights, notes = _in_column_order(weights, columns)
    numbers = np.array(as_floats(weights, "`weights`"))
    if numbers.shape != (len(columns),):
        raise InputError(
            f"`weights` has {counted(numbers.size, 'number')}, and needs a flat list with one for "
            f"each of {counted(len(columns), 'feature')}: {listed(columns)}."
        )
    if (bad := np.flatnonzero(~np.isfinite(numbers) | (numbers < 0))).size:
        raise InputError(
            f"The weight of {columns[bad[0]]!r} is {numbers[bad[0]]:g}. "
            "`weights` must be finite and not negative."
        )
    if not numbers.any():
        raise InputError("All `weights` are 0. At least one feature must count.")
    return numbers, notes


def _in_column_order(
    weights: Mapping[Any, Any], columns: Sequence[str]
) -> tuple[list[Any], tuple[Note, ...]]:
    found = matches(weights, columns)
    if unknown := [name for name, positions in found.items() if not positions]:
        raise InputError(
            f"`weights` names {listed(unknown)}, but the features are {listed(columns)}."
        )
    given = {columns[found[str(name)][0]]: weight for name, weight in weights.items()}
    if len(given) < len(weights):
        raise InputError(f"`weights` names a feature twice among {listed(weights)}. Keep one.")
    ordered = [given.get(name, 1) for name in columns]
    if unnamed := [name for name in columns if name not in given]:
        return ordered, (
            Note("default-weights", f"Not in `weights`, so of weight 1: {listed(unnamed)}."),
        )
    return ordered, ()
