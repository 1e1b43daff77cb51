"""A ranking, and what a method supplies to make one."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.errors import counted, listed
from proxmap.ranking.classes import Classes, ClassOptions, make_classes, ranks_of
from proxmap.ranking.criteria import NORMALIZATIONS, Criteria, Normalization

# A summary fits a few lines, so it names only so many leaders, and features of each direction.
_LEADERS, _NAMED_FEATURES = 5, 20
# A constant part's covariance with the scores is rounding, below this share of their variance.
_ROUNDING = 1e-12


@dataclass(frozen=True, eq=False)
class Scorer(ABC):
    """A method of ranking, applied to some features under any one of `NORMALIZATIONS`.

    An object with gaps is scored on the features that it has.
    """

    #: The method as an option names it; in words; and in words before another base than its own.
    key: ClassVar[str]
    title: ClassVar[str]
    short_title: ClassVar[str]
    formula: ClassVar[str]
    #: The normalisations that it is offered with, its own first.
    bases: ClassVar[tuple[str, ...]]

    criteria: Criteria
    base: str

    @abstractmethod
    def scores(self, weights: Floats) -> Floats:
        """Return each object's score."""

    @abstractmethod
    def parts(self, weights: Floats) -> Floats:
        """Split each score among the features: the rows sum to the scores, less a constant."""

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
        return read_only(self.normalization.apply(self.criteria))

    @cached_property
    def _observed(self) -> Floats | None:
        gaps = np.isnan(self.normalized)
        return (~gaps).astype(float) if gaps.any() else None

    @cached_property
    def _to_ideal(self) -> Floats:
        """The squared gaps to the best value of each feature."""
        return self._filled((self.normalized - np.fmax.reduce(self.normalized)) ** 2)

    def _filled(self, cells: Floats) -> Floats:
        return cells if self._observed is None else np.nan_to_num(cells)

    def _total(self, weights: Floats) -> Floats:
        return weights.sum(keepdims=True) if self._observed is None else self._observed @ weights

    def _average(self, cells: Floats, weights: Floats) -> Floats:
        return quotient(cells @ weights, self._total(weights), 0)

    def _terms(self, cells: Floats, weights: Floats) -> Floats:
        return quotient(cells * weights, self._total(weights)[:, None], 0)

    def _distance_terms(self, squares: Floats, weights: Floats) -> Floats:
        """Split a distance d among the features, each getting its squared gap over d."""
        terms = self._terms(squares, weights)
        return quotient(terms, np.sqrt(terms.sum(axis=1, keepdims=True)), 0)


def quotient(numerator: Floats, denominator: Floats, otherwise: float) -> Floats:
    """Divide, giving `otherwise` where the denominator is 0."""
    out = np.full_like(numerator, otherwise)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ranking(Result):
    """Objects scored on one scale, on which higher is better.

    Attributes
    ----------
    labels : sequence of str
        The objects, in the input's order.
    scores : ndarray of shape (n,)
    ranks : ndarray of shape (n,)
        1 is the best. Equal scores share the best of their ranks: 1, 2, 2, 4.
    classes : Classes
        A `Grouping` from the lowest class to the highest, with `bounds` and feature `means`.
    variance_shares : ndarray of shape (p,)
        The covariance of each feature's part of the score with the score, over the score's
        variance. They sum to 1; a feature that opposes the others has a negative share.
    notes : tuple of Note

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.multidimensional_mean(pm.Table([[1, 2], [3, 6], [3, 6], [2, 4]])).ranks
    array([4, 1, 1, 3])
    """

    labels: Labels
    scores: Floats
    ranks: Integers
    classes: Classes
    variance_shares: Floats
    scorer: Scorer
    notes: tuple[Note, ...] = ()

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
        """The base of a multidimensional mean: "mean", "max", "range" or "zscore"; else None."""
        return self.scorer.base if len(self.scorer.bases) > 1 else None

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

    @cached_property
    def order(self) -> Integers:
        """The objects' positions from the best to the worst, ties by label."""
        return read_only(np.lexsort((self.labels.ranks, self.ranks)))

    def stated_directions(self) -> str:
        """Say which way the features point."""
        if not self.criteria.is_cost.any():
            return "More is better in every feature"
        by_direction: dict[str, list[str]] = {}
        for name, direction in self.directions.items():
            by_direction.setdefault(direction, []).append(name)
        text = "; ".join(
            f"{way}: {listed(names, _NAMED_FEATURES)}" for way, names in by_direction.items()
        )
        return text[0].upper() + text[1:]

    def summary(self) -> str:
        """Give the method, the directions and the leaders."""
        title = f"Ranking of {counted(len(self.labels), 'object')} by {self.name}"
        lines = [title, self.stated_directions()]
        for at in self.order[:_LEADERS]:
            lines.append(f"  {self.ranks[at]}. {self.labels[at]} ({self.scores[at]:.4g})")
        if len(self.labels) > _LEADERS:
            lines.append(f"  and {len(self.labels) - _LEADERS:,} more")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return each object's label, score, rank and class."""
        classes = self.classes.membership + 1
        return {"label": self.labels, "score": self.scores, "rank": self.ranks, "class": classes}

    def features(self) -> dict[str, Any]:
        """Return a row for each feature: its direction, weight and share of the variance."""
        return {
            "feature": self.columns,
            "direction": list(self.directions.values()),
            "weight": self.weights,
            "variance_share": self.variance_shares,
        }


def make_ranking(scorer: Scorer, options: ClassOptions) -> Ranking:
    """Score, rank and class the objects."""
    criteria = scorer.criteria
    exact = scorer.scores(criteria.weights)
    scores = options.rounded(exact)
    ranks = ranks_of(scores)
    return Ranking(
        labels=criteria.labels,
        scores=read_only(scores),
        ranks=read_only(ranks),
        classes=make_classes(scores, criteria, options),
        variance_shares=read_only(_variance_shares(scorer, criteria.weights, exact, ranks)),
        scorer=scorer,
        notes=(*criteria.notes, *_notes(criteria, ranks)),
    )


def _variance_shares(scorer: Scorer, weights: Floats, scores: Floats, ranks: Integers) -> Floats:
    if ranks.max() == 1:
        return np.zeros(len(weights))
    covariances = (scores - scores.mean()) @ scorer.parts(weights)
    covariances[np.abs(covariances) < _ROUNDING * covariances.sum()] = 0
    return covariances / covariances.sum()


def _notes(criteria: Criteria, ranks: Integers) -> list[Note]:
    notes = []
    constant = criteria.columns.take(np.flatnonzero(criteria.moments.constant))
    if constant and len(ranks) > 1:
        text = f"The same for all objects, and so of no effect on the ranks: {listed(constant)}."
        notes.append(Note("constant-criteria", text))
    if gaps := int(np.isnan(criteria.values).any(axis=1).sum()):
        text = f"Ranked on only some of the features: {counted(gaps, 'object')}; see `missing`."
        notes.append(Note("ranked-with-gaps", text))
    if ranks.max() == 1 < len(ranks):
        notes.append(Note("equal-scores", "All scores are equal, so all objects share rank 1."))
    return notes
