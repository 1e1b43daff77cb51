"""The features of a ranking, each with its direction and weight."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxmap.errors import InputError, listed
from proxmap.features.columns import Moments, moments, take_columns
from proxmap.features.missing import handle_missing
from proxmap.features.weights import feature_weights
from proxmap.model.arrays import Floats, Integers, as_floats
from proxmap.model.labels import Labels
from proxmap.model.notes import Note
from proxmap.model.table import Table, as_table
from proxmap.reading.options import choose_many
from proxmap.runtime.memory import require_memory

MORE_IS_BETTER = "more is better"
LESS_IS_BETTER = "less is better"


@dataclass(frozen=True, eq=False)
class Criteria:
    """What a ranking is made of. Features of weight 0 are already left out."""

    labels: Labels
    columns: Labels
    #: The features in their own units, and the same with each target's distance in its place.
    original: Floats
    values: Floats
    directions: dict[str, str]
    #: They sum to 1.
    weights: Floats
    notes: tuple[Note, ...]

    @cached_property
    def is_cost(self) -> NDArray[np.bool_]:
        """Whether less is better in each column of `values`."""
        return np.array([self.directions[name] != MORE_IS_BETTER for name in self.columns])

    @cached_property
    def moments(self) -> Moments:
        """The extremes, mean and standard deviation of each column of `values`."""
        return moments(self.values)


def make_criteria(
    data: Any, costs: Any, targets: Any, weights: Any, missing: str | None
) -> Criteria:
    """Check a ranking's options against its table."""
    table = as_table(data)
    if not table.columns:
        raise InputError("A ranking needs at least one column of numbers.")
    directions = dict.fromkeys(table.columns, MORE_IS_BETTER)
    directions.update((name, LESS_IS_BETTER) for name in _named(costs, table, "costs"))
    best = _target_ranges(targets, table)
    if both := [name for name in best if directions[name] == LESS_IS_BETTER]:
        raise InputError(f"{listed(both)} cannot be in both `costs` and `targets`. Choose one.")
    directions.update((name, _target_direction(*span)) for name, span in best.items())
    numbers, weight_notes = feature_weights(weights, table.columns)
    weight_of = dict(zip(table.columns, numbers / numbers.max(), strict=True))
    table = handle_missing(_dense(table, np.flatnonzero(numbers)), missing)
    values = table.values.copy() if best else table.values
    for name in best.keys() & set(table.columns):
        column, (low, high) = values[:, table.columns.positions[name]], best[name]
        column[:] = np.maximum(np.maximum(low - column, column - high), 0)
    kept = np.array([weight_of[name] for name in table.columns])
    directions = {name: directions[name] for name in table.columns}
    notes = (*table.notes, *weight_notes)
    return Criteria(
        table.labels, table.columns, table.values, values, directions, kept / kept.sum(), notes
    )


def _named(names: Any, table: Table, option: str) -> list[str]:
    positions = [] if names is None else choose_many(option, names, table.columns, "feature")
    return [table.columns[position] for position in positions]


def _target_ranges(targets: Any, table: Table) -> dict[str, tuple[float, float]]:
    if targets is None:
        return {}
    if not isinstance(targets, Mapping):
        raise InputError("`targets` must map each feature to its best value, or to (low, high).")
    ranges: dict[str, tuple[float, float]] = {}
    for key, given in targets.items():
        span = as_floats(given, f"The target of {key!r}").ravel()
        if len(span) not in (1, 2) or not span[0] <= span[-1] or not np.isfinite(span).any():
            raise InputError(
                f"In `targets`, {key!r} needs a number or a range from low to high, not {given!r}."
            )
        ranges |= dict.fromkeys(_named([key], table, "targets"), (float(span[0]), float(span[-1])))
    return ranges


def _target_direction(low: float, high: float) -> str:
    return f"best at {low:g}" if low == high else f"best from {low:g} to {high:g}"


def _dense(table: Table, columns: Integers) -> Table:
    needed = 40 * len(table) * len(columns)
    require_memory(needed, "The ranking", "Rank by fewer features, chosen with `features`.")
    if len(columns) == len(table.columns) and not table.is_sparse:
        return table
    values = take_columns(table.values, columns)
    values = values.toarray() if table.is_sparse else values
    return Table(values, table.labels, table.columns.take(columns), notes=table.notes)
