"""A ranking, and what a method supplies to make one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only, sealed
from proxmap.core.labels import Labels
from proxmap.core.panels import Panel
from proxmap.core.phrases import capitalised
from proxmap.core.result import Note, Result
from proxmap.core.threads import one_blas_thread, run_tasks, spans
from proxmap.distances.columns import PIECE_CELLS
from proxmap.errors import InputError, counted, listed
from proxmap.ranking.classes import Classes, ClassOptions, are_tied, make_classes, ranks_of
from proxmap.ranking.criteria import NORMALIZATIONS, Criteria, Normalization
from proxmap.ranking.trends import Trends

# A summary fits a few lines, so it names only so many leaders, and features of each direction.
_LEADERS, _NAMED_FEATURES = 5, 20
# A constant part's covariance with the scores is rounding, below this share of their variance.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A method of ranking, applied to some features under any one of `NORMALIZATIONS`.

    An object with gaps is scored on the features that it has. Rows are taken a block at a time.
    Where `weights` holds several sets, one in each row, so does the result.
    """

    #: The method as an option names it; in words; and in words before another base than its own.
    key: ClassVar[str]
    title: ClassVar[str]
    short_title: ClassVar[str]
    formula: ClassVar[str]
    #: The normalisations under which it is compared with other methods, its own first.
    bases: ClassVar[tuple[str, ...]]
    #: Whether it measures distances to an ideal object.
    has_ideal: ClassVar[bool] = True

    criteria: Criteria
    base: str

    @abstractmethod
    def scores(self, weights: Floats) -> Floats:
        """Return each object's score."""

    @abstractmethod
    def parts(self, weights: Floats) -> Floats:
        """Split each score among the features: the rows sum to the scores, less a constant."""

    def working(self, weights: Floats) -> dict[str, Any]:
        """Return the figures on the way to the scores, named as attributes of a `Ranking`."""
        return {}

    @property
    def normalization(self) -> Normalization:
        """The way to `normalized`, with its name and formula."""
        return NORMALIZATIONS[self.base]

    @property
    def name(self) -> str:
        """The method and its base, in words."""
        is_own = self.base == self.bases[0]
        return self.title if is_own else f"{self.short_title} of {self.normalization.name}"

    @cached_property
    def normalized(self) -> Floats:
        """The features on one scale. Ratios without a true zero are refused."""
        return read_only(self.normalization.apply(self.criteria, self.criteria.values))

    @cached_property
    def _ends(self) -> Floats:
        """The ideal and the worst object, normalised."""
        ends = np.array([self.criteria.best, self.criteria.worst])
        return read_only(self.normalization.apply(self.criteria, ends))

    @cached_property
    def _has_gaps(self) -> bool:
        return self.criteria.has_gaps or bool(np.isnan(self._ends).any())

    def _in_blocks(self, work: Callable[[Floats], Floats]) -> Floats:
        """Join what `work` makes of each block of normalised rows. Objects are its last axis."""
        values = self.criteria.values

        def worked(start: int, stop: int) -> Floats:
            # Stored by column, a few features make long loops.
            rows = np.asfortranarray(values[start:stop])
            return work(self.normalization.apply(self.criteria, rows))

        def fill(span: tuple[int, int]) -> None:
            joined[..., slice(*span)] = worked(*span)

        head, *rest = spans(len(values), PIECE_CELLS // values.shape[1])
        with one_blas_thread():
            first = worked(*head)
            joined = np.empty((*first.shape[:-1], len(values)))
            joined[..., : head[1]] = first
            run_tasks(fill, rest)
        return joined

    def _to_ideal(self, rows: Floats) -> Floats:
        """Square the shortfalls from the ideal object. To pass it is to reach it."""
        gaps = self._ends[0] - rows
        if self.criteria.ideal is not None:
            np.maximum(gaps, 0, out=gaps)
        return np.square(gaps, out=gaps)

    def _average(self, cells: Floats, weights: Floats) -> Floats:
        if not self._has_gaps:
            return weights / weights.sum(axis=-1, keepdims=True) @ cells.T
        return quotient(weights @ np.nan_to_num(cells).T, weights @ ~np.isnan(cells).T, 0)

    def _terms(self, cells: Floats, weights: Floats) -> Floats:
        """Return the terms of `_average`, with a row for each feature."""
        if not self._has_gaps:
            return (cells * (weights / weights.sum())).T
        return quotient((np.nan_to_num(cells) * weights).T, ~np.isnan(cells) @ weights, 0)

    def _distance_terms(self, squares: Floats, weights: Floats) -> Floats:
        """Split a distance d among the features, each getting its squared gap over d."""
        terms = self._terms(squares, weights)
        return quotient(terms, np.sqrt(terms.sum(axis=0)), 0)


def quotient(numerator: Floats, denominator: Floats, otherwise: float) -> Floats:
    """Divide, giving `otherwise` where the denominator is 0."""
    out = np.full_like(numerator, otherwise)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking(Result):
    """Objects scored on one scale, on which higher is better.

    Attributes
    ----------
    scores : ndarray of shape (n,)
        In the input's order, as are all figures of the objects.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.multidimensional_mean(pm.Table([[1, 2], [3, 6], [3, 6], [2, 4]])).ranks
    array([4, 1, 1, 3])
    """

    scores: Floats
    scorer: Scorer
    _classing: ClassOptions

    @property
    def labels(self) -> Labels:
        """The objects, in the input's order."""
        return self.criteria.labels

    @property
    def panel(self) -> Panel | None:
        """Each row's object and period, if there are several periods."""
        return self.criteria.panel

    @cached_property
    def ranks(self) -> Integers:
        """1 is the best of its period. Equal scores share the best of their ranks: 1, 2, 2, 4."""
        return read_only(ranks_of(self.scores, self.panel))

    @cached_property
    def classes(self) -> Classes:
        """A `Grouping` from the lowest class to the highest, with `bounds` and feature `means`."""
        return make_classes(self.scores, self.criteria, self._classing)

    @cached_property
    def variance_shares(self) -> Floats:
        """The covariance of each feature's part of the score with the score, over its variance.

        They sum to 1; a feature that opposes the others has a negative share.
        """
        if are_tied(self.scores):
            return read_only(np.zeros(len(self.weights)))
        exact = self.scores if self._classing.decimals is None else self.scorer.scores(self.weights)
        covariances = (exact - exact.mean()) @ self.scorer.parts(self.weights)
        covariances[np.abs(covariances) < _ROUNDING * covariances.sum()] = 0
        return read_only(covariances / covariances.sum())

    @cached_property
    def notes(self) -> tuple[Note, ...]:
        """Every guess that was made, and what limits the ranking."""
        return (*self.criteria.notes, *_notes(self.criteria, self.scores))

    @property
    def name(self) -> str:
        """The method, in words."""
        return self.scorer.name

    @property
    def method(self) -> str:
        """The method: "mean", "hellwig" or "topsis"."""
        return self.scorer.key

    @property
    def base(self) -> str | None:
        """The normalisation, such as "range"; None for Hellwig's and TOPSIS's own."""
        scorer = self.scorer
        return None if scorer.has_ideal and scorer.base == scorer.bases[0] else scorer.base

    @property
    def criteria(self) -> Criteria:
        """The features with their directions and weights."""
        return self.scorer.criteria

    @property
    def columns(self) -> Labels:
        """The features that count."""
        return self.criteria.columns

    @property
    def directions(self) -> dict[str, str]:
        """For each feature, "more is better", "less is better" or where it is best."""
        return dict(zip(self.columns, map(str, self.criteria.directions), strict=True))

    @property
    def weights(self) -> Floats:
        """The features' weights, which sum to 1."""
        return self.criteria.weights

    @property
    def normalized(self) -> Floats:
        """The features on the method's scale, where more is better; NaN where one has no value."""
        return self.scorer.normalized

    @property
    def weighted(self) -> Floats | None:
        """TOPSIS's table w z, in which its distances are measured; None for other methods."""
        return read_only(self.normalized * self.weights) if self.method == "topsis" else None

    @property
    def ideal(self) -> Floats | None:
        """The ideal object: in `normalized` for Hellwig's measure, in `weighted` for TOPSIS."""
        return self._working.get("ideal")

    @property
    def anti_ideal(self) -> Floats | None:
        """TOPSIS's worst object, in `weighted`."""
        return self._working.get("anti_ideal")

    @property
    def to_ideal(self) -> Floats | None:
        """Each object's distance to the ideal one: Hellwig's d, or TOPSIS's D⁺."""
        return self._working.get("to_ideal")

    @property
    def to_anti_ideal(self) -> Floats | None:
        """TOPSIS's D⁻, each object's distance to the worst one."""
        return self._working.get("to_anti_ideal")

    @property
    def critical_distance(self) -> float | None:
        """Hellwig's d₀ = mean d + 2 sd d, at which the score is 0."""
        return self._working.get("critical_distance")

    @cached_property
    def _working(self) -> dict[str, Any]:
        return {name: sealed(x) for name, x in self.scorer.working(self.weights).items()}

    @cached_property
    def order(self) -> Integers:
        """The positions from the best to the worst, ties by label; the last period comes first."""
        if panel := self.panel:
            names = panel.objects.ranks[panel.object_of]
            return read_only(np.lexsort((names, self.ranks, -panel.period_of)))
        order = np.argsort(self.ranks)
        # Sorting a million labels takes long, and only the tied ones need it.
        tied = np.flatnonzero(np.bincount(self.ranks)[self.ranks[order]] > 1)
        some = order[tied]
        order[tied] = some[np.lexsort((self.labels.take(some).ranks, self.ranks[some]))]
        return read_only(order)

    @property
    def latest(self) -> Integers:
        """The part of `order` that is in the last period; all of it without periods."""
        return self.order[: np.count_nonzero(self.panel.rows[:, -1] >= 0) if self.panel else None]

    def name_of(self, position: int) -> str:
        """Return the name of a row's object, without its period."""
        panel = self.panel
        return panel.objects[panel.object_of[position]] if panel else self.labels[position]

    def by_period(self) -> Trends:
        """Return the scores and ranks as objects by periods, with their changes."""
        if self.panel is None:
            raise InputError("This ranking has no periods. Name their column in `period`.")
        return Trends(
            panel=self.panel, _scores=self.scores, _ranks=self.ranks, classes=self.classes
        )

    def title(self) -> str:
        """Say what was ranked, and how."""
        return f"{self.panel or counted(len(self.scores), 'object')} ranked by {self.name}"

    def stated_directions(self) -> str:
        """Say which way the features point."""
        if not self.criteria.is_cost.any():
            return "More is better in every feature"
        by_direction: dict[str, list[str]] = {}
        for name, direction in self.directions.items():
            by_direction.setdefault(direction, []).append(name)
        ways = (f"{way}: {listed(names, _NAMED_FEATURES)}" for way, names in by_direction.items())
        return capitalised("; ".join(ways))

    def summary(self) -> str:
        """Give the method, the directions and the leaders."""
        title = f"Ranking of {self.panel or counted(len(self.scores), 'object')} by {self.name}"
        lines = [title, self.stated_directions()]
        lines += [f"In {self.panel.periods[-1]}:"] if self.panel else []
        for at in self.latest[:_LEADERS]:
            lines.append(f"  {self.ranks[at]}. {self.name_of(at)} ({self.scores[at]:.4g})")
        if len(self.latest) > _LEADERS:
            lines.append(f"  and {len(self.latest) - _LEADERS:,} more")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return each object's label, score, rank and class, which is numbered and named."""
        classes = self.classes
        return {
            "label": self.labels,
            **(self.panel.to_dict() if self.panel else {}),
            "score": self.scores,
            "rank": self.ranks,
            "class": classes.membership + 1,
            "class_name": np.array(classes.names, dtype=object)[classes.membership].tolist(),
        }

    def features(self) -> dict[str, Any]:
        """Return a row for each feature: its direction, weight and share of the variance."""
        return {
            "feature": self.columns,
            "direction": list(self.directions.values()),
            "weight": self.weights,
            "variance_share": self.variance_shares,
        }


def make_ranking(scorer: Scorer, options: ClassOptions) -> Ranking:
    """Score the objects. Ranks and classes follow when they are first asked for."""
    scores = options.rounded(scorer.scores(scorer.criteria.weights))
    return Ranking(scores=scores, scorer=scorer, _classing=options)


def _notes(criteria: Criteria, scores: Floats) -> list[Note]:
    notes = []
    constant = criteria.columns.take(np.flatnonzero(criteria.moments.constant))
    if constant and len(scores) > 1:
        text = f"The same for all objects, and so of no effect on the ranks: {listed(constant)}."
        notes.append(Note("constant-criteria", text))
    if criteria.has_gaps:
        gaps = int(np.isnan(criteria.values).any(axis=1).sum())
        text = f"Ranked on only some of the features: {counted(gaps, 'object')}; see `missing`."
        notes.append(Note("ranked-with-gaps", text))
    if len(scores) > 1 and are_tied(scores):
        notes.append(Note("equal-scores", "All scores are equal, so all objects share rank 1."))
    return notes
