"""The features of a ranking: their directions, their weights, and one scale for all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats, Integers, as_floats, dense, read_only
from proxmap.core.frames import names_given
from proxmap.core.labels import Labels, choose_many, chosen_index, matches
from proxmap.core.memory import require_memory
from proxmap.core.panels import Panel
from proxmap.core.periods import year_columns
from proxmap.core.preferences import refuse_criteria_in_rows
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.columns import Moments, feature_weights, moments, take_columns
from proxmap.distances.missing import MISSING_CHOICES, handle_missing, has_gaps
from proxmap.errors import InputError, listed

_OTHER_BASES = "Set `base` to range or zscore, which need no true zero."
# The table, its normalised copy and a method's working take five floats for each cell.
_BYTES_PER_CELL = 40


class Direction(NamedTuple):
    """Which way a feature points. With a `target` range, the distance from it is the cost."""

    is_cost: bool = False
    target: tuple[float, float] | None = None

    def __str__(self) -> str:
        if self.target is None:
            return "less is better" if self.is_cost else "more is better"
        low, high = self.target
        return f"best at {low:g}" if low == high else f"best from {low:g} to {high:g}"


@dataclass(frozen=True, eq=False)
class Criteria:
    """What a ranking is made of. Features of weight 0 are already left out."""

    table: Table
    #: The features, with each target's distance in its place.
    values: Floats
    directions: tuple[Direction, ...]
    #: They sum to 1.
    weights: Floats
    notes: tuple[Note, ...]
    #: The user's ideal object, with NaN where the best value found stands in.
    ideal: Floats | None = None
    #: The rule that gave the weights, if one did.
    weighting: str | None = None

    @property
    def labels(self) -> Labels:
        """The objects."""
        return self.table.labels

    @property
    def columns(self) -> Labels:
        """The features."""
        return self.table.columns

    @property
    def original(self) -> Floats:
        """The features in their own units."""
        return read_only(self.table.values)

    @property
    def panel(self) -> Panel | None:
        """Each row's object and period, if there are periods."""
        return self.table.panel

    @cached_property
    def is_cost(self) -> NDArray[np.bool_]:
        """Whether less is better in each column of `values`."""
        return read_only(np.array([direction.is_cost for direction in self.directions]))

    @cached_property
    def moments(self) -> Moments:
        """The extremes, mean and standard deviation of each column of `values`."""
        return Moments(*map(read_only, moments(self.values)))

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any cell is missing."""
        return has_gaps(self.values)

    @property
    def best(self) -> Floats:
        """The ideal object, in the units of `values`."""
        found = np.where(self.is_cost, self.moments.lowest, self.moments.highest)
        ideal = found if self.ideal is None else self.ideal
        return read_only(np.where(np.isnan(ideal), found, ideal))

    @property
    def worst(self) -> Floats:
        """The worst value found in each column of `values`."""
        return read_only(np.where(self.is_cost, self.moments.highest, self.moments.lowest))


def make_criteria(
    table: Table, costs: Any, targets: Any, weights: Any, missing: str | None
) -> Criteria:
    """Check a ranking's options against its table."""
    if not table.columns:
        raise InputError("A ranking needs at least one column of numbers.")
    named = [name for option in (costs, targets, weights) for name in names_given(option)]
    if table.weights is None and not any(matches(named, table.columns).values()):
        refuse_criteria_in_rows(table)
    less, best = _named(costs, table, "costs"), _target_ranges(targets, table)
    if both := [name for name in best if name in less]:
        raise InputError(f"{listed(both)} cannot be in both `costs` and `targets`. Choose one.")
    less += table.costs or ()
    if weights is None and table.weights is not None:
        weights = [table.weights.get(name, 1) for name in table.columns]
    numbers, weight_notes = feature_weights(weights, table.columns)
    weight_of = dict(zip(table.columns, numbers / numbers.max(), strict=True))
    table = handle_missing(_dense(table, np.flatnonzero(numbers)), missing, choices=MISSING_CHOICES)
    values = table.values.copy() if best else table.values
    for name in best.keys() & set(table.columns):
        column, (low, high) = values[:, table.columns.positions[name]], best[name]
        column[:] = np.maximum(np.maximum(low - column, column - high), 0)
    kept, lower = np.array([weight_of[name] for name in table.columns]), {*less, *best}
    return Criteria(
        table=table,
        values=read_only(values),
        directions=tuple(Direction(name in lower, best.get(name)) for name in table.columns),
        weights=read_only(kept / kept.sum()),
        notes=(*table.notes, *weight_notes, *_year_notes(table)),
    )


def _year_notes(table: Table) -> list[Note]:
    for name, cells in zip(table.columns, table.values.T, strict=True):
        if vocabulary.YEAR.fullmatch(name) and vocabulary.are_years(cells).all():
            text = f"{name!r} counts as a feature. To rank within each year, set `period` to it."
            return [Note("year-as-feature", text)]
    text = "The features are years, and were combined into one score. To rank within each, set"
    return (
        [Note("years-as-features", f"{text} `period` to columns.")] if year_columns(table) else []
    )


def with_ideal(criteria: Criteria, ideal: Any) -> Criteria:
    """Set the user's ideal object: a value for each feature, or for some by name."""
    columns, given = criteria.columns, np.full(len(criteria.columns), np.nan)
    if isinstance(ideal, Mapping) or chosen_index(ideal) is not None:
        for name, value in ideal.items():
            given[choose_many("ideal", [name], columns, "feature")] = as_floats(value, "`ideal`")
    elif (given := np.array(as_floats(ideal, "`ideal`"))).shape != (len(columns),):
        raise InputError(f"`ideal` needs names, or one number for each of: {listed(columns)}.")
    signs, passed = np.where(criteria.is_cost, -1, 1), []
    for at in np.flatnonzero(~np.isnan(given)):
        name, direction = columns[at], criteria.directions[at]
        if direction.target:
            raise InputError(f"{name!r} cannot be in both `ideal` and `targets`. Choose one.")
        if np.isinf(given[at]) or signs[at] * (given[at] - criteria.worst[at]) <= 0:
            raise InputError(
                f"The `ideal` of {name!r} is {given[at]:g}. As {direction}, it must be a number "
                f"better than the worst value, {criteria.worst[at]:g}; see `costs`."
            )
        if signs[at] * (criteria.best[at] - given[at]) > 0:
            passed.append(name)
    text = f"Some objects pass the `ideal` in {listed(passed)}, which counts as reaching it."
    notes = (*criteria.notes, Note("ideal-passed", text)) if passed else criteria.notes
    return replace(criteria, ideal=read_only(given), notes=notes)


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


def _dense(table: Table, columns: Integers) -> Table:
    needed = _BYTES_PER_CELL * len(table) * len(columns)
    require_memory(needed, "The ranking", "Rank by fewer features, chosen with `features`.")
    if len(columns) == len(table.columns) and not (table.is_sparse or table.metadata):
        return table
    values = dense(take_columns(table.values, columns))
    return table.replace(values=values, columns=table.columns.take(columns), metadata=None)


class Normalization(NamedTuple):
    """A way to put all features on one scale, on which more is better."""

    #: What its values are called.
    name: str
    formula: str
    #: Takes some rows, or an ideal object.
    apply: Callable[[Criteria, Floats], Floats]


def _by_mean(criteria: Criteria, rows: Floats) -> Floats:
    _require_true_zero(criteria)
    ratios = _ratios(rows, criteria.moments.mean)
    ratios[:, criteria.is_cost] = 2 - ratios[:, criteria.is_cost]
    return ratios


def _by_maximum(criteria: Criteria, rows: Floats) -> Floats:
    _require_true_zero(criteria)
    low = criteria.moments.lowest
    ratios = _ratios(rows, criteria.moments.highest)
    for column in np.flatnonzero(criteria.is_cost & ~criteria.moments.constant):
        name, values = criteria.columns[column], criteria.values[:, column]
        if low[column] == 0:
            state = "is on target" if criteria.directions[column].target else "is 0"
            raise InputError(
                f"Row {criteria.labels[np.nanargmin(values)]!r}, column {name!r} {state}, so the "
                "ratio min/x would be 0 for all other objects. Set `base` to mean, range or zscore."
            )
        if (rows[:, column] <= 0).any():
            raise InputError(f"The `ideal` of {name!r} has no ratio min/x. Choose another `base`.")
        ratios[:, column] = low[column] / rows[:, column]
    return ratios


def _by_range(criteria: Criteria, rows: Floats) -> Floats:
    low, high, _, _ = criteria.moments
    return _scaled(criteria, rows, np.where(criteria.is_cost, high, low), high - low)


def _z_scores(criteria: Criteria, rows: Floats) -> Floats:
    return _scaled(criteria, rows, criteria.moments.mean, criteria.moments.sd)


def _by_length(criteria: Criteria, rows: Floats) -> Floats:
    # In this form nothing overflows, and a column with gaps is not too short.
    lengths = np.hypot(criteria.moments.mean, criteria.moments.sd) * len(criteria.values) ** 0.5
    return _scaled(criteria, rows, np.zeros(len(lengths)), lengths)


NORMALIZATIONS = {
    "mean": Normalization("ratios to the mean", "z = x / mean; for a cost, 2 − x / mean", _by_mean),
    "max": Normalization("ratios to the best", "z = x / max; for a cost, min / x", _by_maximum),
    "range": Normalization(
        "range-scaled values",
        "z = (x − min) / (max − min); for a cost, (max − x) / (max − min)",
        _by_range,
    ),
    "zscore": Normalization(
        "z-scores", "z = (x − mean) / sd; for a cost, (mean − x) / sd", _z_scores
    ),
    "vector": Normalization(
        "vector-normalised values", "z = x / √Σx²; for a cost, −x / √Σx²", _by_length
    ),
}
BASES = tuple(NORMALIZATIONS)


def _scaled(criteria: Criteria, rows: Floats, origins: Floats, units: Floats) -> Floats:
    """Shift and divide the columns. One that never varies has no unit, and becomes NaN."""
    scaled = rows - origins
    scaled /= np.where(criteria.moments.constant, np.nan, np.where(criteria.is_cost, -units, units))
    scaled += 0.0  # no "-0"
    return scaled


def _ratios(rows: Floats, bases: Floats) -> Floats:
    """Divide the columns. Distances to a target that every object meets are all 0, and become 1."""
    zero = bases == 0
    ratios = rows / np.where(zero, 1, bases)
    ratios[:, zero] += 1
    return ratios


def _require_true_zero(criteria: Criteria) -> None:
    for column in np.flatnonzero(criteria.moments.lowest <= 0):
        name = criteria.columns[column]
        values, low = criteria.values[:, column], criteria.moments.lowest[column]
        if low < 0:
            raise InputError(
                f"Row {criteria.labels[np.nanargmin(values)]!r}, column {name!r} is {low:g}, and "
                f"ratios of negative values mean nothing. {_OTHER_BASES}"
            )
        # With every object on target, the distances are rightly all 0.
        if criteria.moments.highest[column] == 0 and not criteria.directions[column].target:
            raise InputError(
                f"Column {name!r} is 0 throughout, so nothing can be divided by it. {_OTHER_BASES}"
            )
