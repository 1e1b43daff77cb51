"""A ranking, and how it is put together from its scores."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.errors import counted, listed
from proxmap.ranking.classes import Classes, ClassOptions, make_classes
from proxmap.ranking.criteria import MORE_IS_BETTER, Criteria
from proxmap.ranking.scoring import Scorer, ranks_of

#: What each method and base is called in text and tables.
NAMES = {
    ("mean", "mean"): "multidimensional mean",
    ("mean", "max"): "mean of ratios to the best",
    ("mean", "range"): "mean of range-scaled values",
    ("mean", "zscore"): "mean of z-scores",
    ("hellwig", None): "Hellwig's measure",
    ("topsis", None): "TOPSIS",
}
_SHOWN = 5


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
    method : {"mean", "hellwig", "topsis"}
    base : {"mean", "max", "range", "zscore"} or None
        The base of a multidimensional mean.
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
    method: str
    base: str | None
    criteria: Criteria
    scorer: Scorer
    notes: tuple[Note, ...] = ()

    @property
    def name(self) -> str:
        """The method, in words."""
        return NAMES[self.method, self.base]

    @property
    def columns(self) -> Labels:
        """The features that count."""
        return self.criteria.columns

    @property
    def directions(self) -> dict[str, str]:
        """For each feature, "more is better", "less is better" or where it is best."""
        return dict(self.criteria.directions)

    @property
    def weights(self) -> Floats:
        """The features' weights, which sum to 1."""
        return read_only(self.criteria.weights)

    @property
    def normalized(self) -> Floats:
        """The features on the method's scale, where more is better; NaN where one has no value."""
        return read_only(self.scorer.normalized)

    @cached_property
    def order(self) -> Integers:
        """The objects' positions from the best to the worst, ties by label."""
        return np.lexsort((self.labels.ranks, self.ranks))

    def stated_directions(self) -> str:
        """Say which way the features point."""
        by_direction: dict[str, list[str]] = {}
        for name, direction in self.directions.items():
            by_direction.setdefault(direction, []).append(name)
        if list(by_direction) == [MORE_IS_BETTER]:
            return "More is better in every feature"
        text = "; ".join(f"{way}: {listed(names, 20)}" for way, names in by_direction.items())
        return text[0].upper() + text[1:]

    def summary(self) -> str:
        """Give the method, the directions and the leaders."""
        title = f"Ranking of {counted(len(self.labels), 'object')} by {self.name}"
        lines = [title, self.stated_directions()]
        for at in self.order[:_SHOWN]:
            lines.append(f"  {self.ranks[at]}. {self.labels[at]} ({self.scores[at]:.4g})")
        if len(self.labels) > _SHOWN:
            lines.append(f"  and {len(self.labels) - _SHOWN:,} more")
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


def make_ranking(
    criteria: Criteria, scorer: Scorer, options: ClassOptions, method: str, base: str | None = None
) -> Ranking:
    """Score, rank and class the objects."""
    exact = scorer.scores(criteria.weights)
    scores = options.rounded(exact)
    ranks = ranks_of(scores)
    return Ranking(
        labels=criteria.labels,
        scores=read_only(scores),
        ranks=read_only(ranks),
        classes=make_classes(scores, criteria, options),
        variance_shares=read_only(_variance_shares(scorer, criteria.weights, exact, ranks)),
        method=method,
        base=base,
        criteria=criteria,
        scorer=scorer,
        notes=(*criteria.notes, *_notes(criteria, ranks)),
    )


def _variance_shares(scorer: Scorer, weights: Floats, scores: Floats, ranks: Integers) -> Floats:
    if ranks.max() == 1:
        return np.zeros(len(weights))
    covariances = (scores - scores.mean()) @ scorer.parts(weights)
    # A constant part has no covariance but for rounding.
    covariances[np.abs(covariances) < 1e-12 * covariances.sum()] = 0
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
