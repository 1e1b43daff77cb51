"""An unfolding: its points, how well it keeps each person's order, and placing new people."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from proxmap.core.answers import with_gaps_last
from proxmap.core.arrays import Floats, Integers, Mask, dense
from proxmap.core.columns import are_numbered
from proxmap.core.labels import Labels
from proxmap.core.phrases import joined, named, p_equals, percent
from proxmap.core.result import Note
from proxmap.core.table import Table, as_table
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, check_choice, counted, listed
from proxmap.options import choices_of
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.scaling.placing.newcomers import Placed

BEST, GAPS, CONDITIONALITIES = map(choices_of, ("best", "gaps", "conditionality"))
#: An order is kept better than by chance at this p-value or below.
KEPT = 0.05
# Sound maps vary by 0.4 to 0.5. Below this, a person is about as far from every item.
_FLAT = 0.2
# A map should raise the mean correlation by this much, to be worth more than one shared order.
_LEAST_GAIN = 0.05
# Ratings spread evenly over five points tie in a fifth of their pairs, and lose little by it.
_HEAVY_TIES = 0.4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Unfolding(Map):
    """People and items on one map, each person nearest to what they like best.

    As a `Map`, its `coordinates` and `labels` are those of the people and then of the items. Only
    the distances between a person and an item were fitted, and `fit` describes those.

    Attributes
    ----------
    row_coordinates, column_coordinates : ndarray of shape (people, dims) and (items, dims)
    row_labels, column_labels : sequence of str
    best : {"low", "high"}
    gaps : {"worst", "unknown"}
    conditionality : {"row", "table"}
    spearman : ndarray of shape (people,)
        Each person's rank correlation of preference and nearness; NaN if all their answers tie.
    p_values : ndarray of shape (people,)
        The share of people with shuffled answers whose order is kept as well. Not adjusted.
    first_choice_kept : ndarray of shape (people,)
        Whether the nearest of the items that a person answered is one that they like best.
    mean_spearman, chance_spearman, shared_spearman : float
        The mean of `spearman`; that of unfoldings of shuffled answers; and that of one order of
        the items for everybody.
    p_value : float
        The test of the whole map against so many `shuffles`.
    variation : float
        The mean coefficient of variation of a person's distances; near 0 on a degenerate map.
    tied : float
        The mean share of a person's pairs of answers that tie.
    mean_places : ndarray of shape (items,)
        Each item's mean place in people's orders, from 0 (always first) to 1 (always last).
    penalty : float
        The share of the penalties against degeneracy that was applied.
    verdict : tuple of str

    Examples
    --------
    >>> import proxmap as pm
    >>> u = pm.unfold([[1, 2, 3, 4], [2, 1, 3, 4], [4, 2, 1, 3], [4, 3, 2, 1]], 1, best="low")
    >>> u.row_coordinates.shape, u.column_coordinates.shape, u.mean_spearman
    ((4, 1), (4, 1), 1.0)
    """

    row_labels: Labels
    column_labels: Labels
    best: str
    gaps: str
    conditionality: str
    spearman: Floats
    p_values: Floats
    first_choice_kept: Mask
    chance_spearman: float
    shared_spearman: float
    p_value: float
    shuffles: int
    variation: float
    tied: float
    mean_places: Floats
    penalty: float
    #: The answer that means no distance at ratio level, where high is best; otherwise 0.
    top: float
    #: What a place is worth, in the answers' unit, where gaps take the last places.
    step: float
    #: For one transformation of the whole table, a row of δ and a row of the distances they mean.
    curve: Floats | None

    @property
    def row_coordinates(self) -> Floats:
        """The people's ideal points."""
        return self.coordinates[: len(self.row_labels)]

    @property
    def column_coordinates(self) -> Floats:
        """The items' points."""
        return self.coordinates[len(self.row_labels) :]

    @property
    def mean_spearman(self) -> float:
        """The mean rank correlation of the people who prefer anything."""
        return float(np.nanmean(self.spearman))

    @property
    def items_by_liking(self) -> Integers:
        """The items' positions, from the best liked."""
        return np.lexsort((self.column_labels.ranks, self.mean_places.round(12)))

    @property
    def people_by_fit(self) -> Integers:
        """The people's positions, from the one whose order is kept worst."""
        return np.lexsort((self.row_labels.ranks, self.spearman))

    @property
    def placer(self) -> NoReturn:
        """An unfolding has no landmarks to place objects by."""
        raise InputError("An unfolding places people with `place`, and not part by part.")

    @property
    def verdict(self) -> tuple[str, ...]:
        """Say how well the orders are kept, against chance and against one order for all."""
        told = np.isfinite(self.spearman)
        liked = [named(self.column_labels[at], "item") for at in self.items_by_liking]
        kept, people = int((self.p_values <= KEPT).sum()), counted(told.sum(), "person", "people")
        sentences = [
            f"With {self.best} values as best, {liked[0]} is liked most and {liked[-1]} least.",
            f"The map keeps people's orders with a mean rank correlation of "
            f"{self.mean_spearman:.2f}, where shuffled answers reach {self.chance_spearman:.2f} "
            f"({p_equals(self.p_value)}).",
        ]
        if self.p_value > KEPT:
            return (*sentences, "That is no better than chance: read nothing into the map.")
        sentences.append(
            f"The order is kept better than by chance for {kept:,} of {people}, and the first "
            f"choice is the nearest item for {percent(self.first_choice_kept[told].mean())}."
        )
        if kept < told.sum():
            order = self.people_by_fit
            poor = [
                named(self.row_labels[at], "person") for at in order[self.p_values[order] > KEPT]
            ]
            sentences.append(f"It is in doubt for {joined(poor, 3)}, and so is their place.")
        shared = f"One order for everybody reaches {self.shared_spearman:.2f}"
        if self.mean_spearman < self.shared_spearman + _LEAST_GAIN:
            sentences.append(f"{shared}, so the map shows little besides that order.")
        else:
            sentences.append(f"{shared}.")
        if self.tied > _HEAVY_TIES:
            sentences.append(
                f"Of a person's pairs of answers, {percent(self.tied)} tie. That lowers every "
                "correlation, and leaves the people's places rough."
            )
        if self.variation < _FLAT:
            sentences.append(
                f"A person's distances vary by only {percent(self.variation)} of their mean, so "
                "read the directions on the map, and not its distances."
            )
        return tuple(sentences)

    def place(self, new: Any, *, on_error: str = "raise", n_jobs: int | None = None) -> "Placed":
        """Put new people on this map, which does not move.

        Each is placed alone, by the loss that made the map or, for one transformation of the
        whole table, against its curve. Costs O(items × dims) for each person.

        Parameters
        ----------
        new : table, array or data frame of shape (m, items)
            Answers on the same scale, matched to the items by name. NaN is a gap, which means
            what the map's `gaps` says.
        on_error : {"raise", "nan"}
            What becomes of a person with too few distinct answers to be placed: an error that
            names them, or NaN for their coordinates and misfit, with a note.
        n_jobs : int, optional
            The number of threads; all available by default.

        Returns
        -------
        Placed
            Coordinates of shape (m, dims), with each person's stress-1 as `misfit`.

        Examples
        --------
        >>> import proxmap as pm
        >>> u = pm.unfold([[1, 2, 3, 4], [2, 1, 3, 4], [4, 2, 1, 3], [4, 3, 2, 1]], 1, best="low")
        >>> int(abs(u.place([4, 3, 1, 2]) - u.column_coordinates.T).argmin())
        2
        """
        from proxmap.scaling.placing.newcomers import Placed, as_one_row
        from proxmap.scaling.unfolding.answers import Model
        from proxmap.scaling.unfolding.fitting import AnswerCurve, place

        check_choice("on_error", on_error, ("raise", "nan"))
        table, notes = self._in_item_order(as_table(as_one_row(new)))
        model = Model(self.transformation, self.conditionality == "row", self.penalty)
        deltas = deltas_of(table, self.best, self.top, self.transformation.is_proportional)
        found, told = np.full((len(table), self.dims + 1), np.nan), model.is_telling(deltas)
        curve = None if self.curve is None else AnswerCurve(*self.curve)
        if told.any():
            values = deltas[told] if curve else model.comparable(deltas[told])
            with using_threads(n_jobs):
                found[told] = np.column_stack(place(values, model, self.column_coordinates, curve))
        if not told.all():
            names = listed(table.labels.take(np.flatnonzero(~told)))
            text = f"Too few distinct answers to be placed: {names}."
            if on_error == "raise":
                raise InputError(f"{text} Leave them out, or set `on_error` to nan.")
            notes += (Note("not-placed", text),)
        return Placed(found[:, :-1].copy(), table.labels, found[:, -1], (*table.notes, *notes))

    def summary(self) -> str:
        """Give the kind of unfolding, its size and its verdict."""
        size = f"{self.title} in {counted(self.dims, 'dimension')}"
        return "\n".join([f"{size}: {self.fit.summary()}", " ".join(self.verdict)])

    @property
    def title(self) -> str:
        """The kind of unfolding and its size, in words."""
        people = counted(len(self.row_labels), "person", "people")
        items = counted(len(self.column_labels), "item")
        return f"{self.level.capitalize()} unfolding of {people} and {items}"

    def to_dict(self) -> dict[str, Any]:
        """Return the people and then the items: label, coordinates, kind and the people's fit."""
        gaps = np.full(len(self.column_labels), np.nan)
        return {
            **super().to_dict(),
            "kind": ["person"] * len(self.row_labels) + ["item"] * len(gaps),
            "spearman": np.r_[self.spearman, gaps],
            "p_value": np.r_[self.p_values, gaps],
        }

    def _in_item_order(self, table: Table) -> tuple[Table, tuple[Note, ...]]:
        from proxmap.scaling.placing.newcomers import columns_of

        items = self.column_labels
        columns, notes = columns_of(table, items, are_numbered(items), "items", "answers")
        values = np.where(columns < 0, np.nan, dense(table.values)[:, columns])
        if self.gaps == "worst" and (asked := columns >= 0).any():
            values[:, asked] = completed(values[:, asked], self.best, self.step)
        return Table(values, table.labels, items, notes=table.notes), notes


def completed(values: Floats, best: str, step: float) -> Floats:
    """Put the items that a person left out after all those answered, in places `step` apart."""
    return np.where(np.isnan(values), step * with_gaps_last(values / step, best), values)


def deltas_of(table: Table, best: str, top: float, is_ratio: bool) -> Floats:
    """Turn answers into dissimilarities, which only ratio level needs to be 0 or more."""
    values = dense(table.values)
    deltas = values if best == "low" else top - values
    if is_ratio and (bad := np.argwhere(deltas < 0)).size:
        row, column = bad[0]
        bound = "below 0" if best == "low" else f"above the top of the scale, {top:g}"
        raise InputError(
            f"Row {table.labels[row]!r}, column {table.columns[column]!r} is "
            f"{values[row, column]:g}, but at ratio level no answer can be {bound}. Correct it, or "
            "unfold at interval level."
        )
    return deltas
