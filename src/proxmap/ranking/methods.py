"""The rankings: the multidimensional mean, Hellwig's measure and TOPSIS."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.errors import InputError, check_choice
from proxmap.ranking.classes import ClassOptions
from proxmap.ranking.criteria import BASES, make_criteria
from proxmap.ranking.result import Ranking, Scorer, make_ranking, quotient


class Mean(Scorer):
    """The weighted mean."""

    key = short_title = "mean"
    title = "multidimensional mean"
    formula = "score = Σ w z, with weights w that sum to 1"
    bases = BASES

    @cached_property
    def _cells(self) -> Floats:
        return self._filled(self.normalized)

    def scores(self, weights: Floats) -> Floats:
        """Return Σ w z / Σ w."""
        return self._average(self._cells, weights)

    def parts(self, weights: Floats) -> Floats:
        """Return the terms of the sum."""
        return self._terms(self._cells, weights)


class Hellwig(Scorer):
    """Nearness to the ideal object."""

    key = "hellwig"
    title = short_title = "Hellwig's measure"
    formula = "score = 1 − d / (mean d + 2 sd d), where d = √Σ w (z − max z)²"
    bases = ("zscore",)

    def scores(self, weights: Floats) -> Floats:
        """Return 1 − d / (mean d + 2 sd d)."""
        distances = np.sqrt(self._average(self._to_ideal, weights))
        return 1 - distances / self._critical_distance(distances)

    def parts(self, weights: Floats) -> Floats:
        """Return each feature's part of the distance, on the scale of the scores."""
        terms = self._distance_terms(self._to_ideal, weights)
        return terms / -self._critical_distance(terms.sum(axis=1))

    @staticmethod
    def _critical_distance(distances: Floats) -> float:
        return float(distances.mean() + 2 * distances.std()) or 1.0


class Topsis(Scorer):
    """Nearness to the ideal object, relative to the worst one."""

    key = "topsis"
    title = short_title = "TOPSIS"
    formula = (
        "score = D⁻ / (D⁺ + D⁻), where D⁺ and D⁻ are the distances in w z to max z and to min z"
    )
    bases = ("vector",)

    @cached_property
    def _to_anti_ideal(self) -> Floats:
        return self._filled((self.normalized - np.fmin.reduce(self.normalized)) ** 2)

    def scores(self, weights: Floats) -> Floats:
        """Return D⁻ / (D⁺ + D⁻)."""
        to_best = np.sqrt(self._average(self._to_ideal, weights**2))
        to_worst = np.sqrt(self._average(self._to_anti_ideal, weights**2))
        return quotient(to_worst, to_best + to_worst, 0.5)

    def parts(self, weights: Floats) -> Floats:
        """Split (D⁻ − D⁺) / 2 (D⁺ + D⁻), which is the score less a half."""
        to_best = self._distance_terms(self._to_ideal, weights**2)
        to_worst = self._distance_terms(self._to_anti_ideal, weights**2)
        return quotient(to_worst - to_best, 2 * (to_best + to_worst).sum(axis=1, keepdims=True), 0)


RANKINGS: dict[str, type[Scorer]] = {method.key: method for method in (Mean, Hellwig, Topsis)}


def multidimensional_mean(
    table: Any,
    base: str = "mean",
    *,
    costs: str | Iterable[str] | None = None,
    targets: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str | None = None,
    classes: int | None = None,
    class_rule: str | None = None,
    edges: Iterable[float] | None = None,
    decimals: int | None = None,
) -> Ranking:
    """Rank objects by the mean of their features, each put on a common scale.

    The score is Σ w z / Σ w, where z is x / mean by default. Costs O(n p + n log n).

    Parameters
    ----------
    table : Table, array or data frame of shape (n, p)
    base : {"mean", "max", "range", "zscore"}
        z is x / mean, x / max, (x − min) / (max − min) or (x − mean) / sd. The first two refuse
        negative values, and let a feature count in proportion to its coefficient of variation.
    costs : str or sequence of str, optional
        Features where less is better. Their z is 2 − x / mean, min / x, (max − x) / (max − min)
        or (mean − x) / sd.
    targets : mapping of feature to a value or to (low, high), optional
        Features that are best at a value or in a range. The distance from it enters as a cost.
    weights : sequence of length p, or mapping of feature to weight, optional
        A feature that a mapping does not name has weight 1. Only the proportions matter.
    missing : str, optional
        What to do about missing cells, as in `dissimilarities`; they are refused by default.
        With "pairwise", an object is scored on the features that it has.
    classes : int, optional
        The number of classes; round(1 + 3.322 log₁₀ n) by default.
    class_rule : {"width", "quantile", "deviation"}, optional
        Classes of equal width (the default), of equal size, or the four that are split at the
        mean score and at one standard deviation either side of it.
    edges : sequence of float, optional
        Your own bounds, in rising order. Scores beyond them form a further class at that end.
    decimals : int, optional
        Round the scores half up before ranking and classing them, as one would by hand.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import proxmap as pm
    >>> ranking = pm.multidimensional_mean(pm.example("textbook-table"))
    >>> ranking.scores[:3].round(6)
    array([1.303413, 0.71825 , 1.062888])
    >>> ranking.classes.groups
    [['2', '6', '10'], ['4', '8'], ['3', '7', '9'], ['1', '5']]
    """
    check_choice("base", base, Mean.bases)
    options = ClassOptions(classes, class_rule, edges, decimals)
    criteria = make_criteria(table, costs, targets, weights, missing)
    return make_ranking(Mean(criteria, base), options)


def hellwig(
    table: Any,
    *,
    costs: str | Iterable[str] | None = None,
    targets: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str | None = None,
    classes: int | None = None,
    class_rule: str | None = None,
    edges: Iterable[float] | None = None,
    decimals: int | None = None,
) -> Ranking:
    """Rank objects by Hellwig's measure of development.

    The score is 1 − d / (mean d + 2 sd d), where d = √Σ w (z − z⁺)² is the distance in z-scores
    to the ideal object. It is at most 1, and negative for an object far behind the rest.
    Costs O(n p + n log n).

    Parameters
    ----------
    table : Table, array or data frame of shape (n, p)
    costs, targets, weights, missing, classes, class_rule, edges, decimals
        As in `multidimensional_mean`.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.hellwig(pm.example("textbook-table")).scores[:3].round(6)
    array([0.393898, 0.15616 , 0.424539])
    """
    options = ClassOptions(classes, class_rule, edges, decimals)
    criteria = make_criteria(table, costs, targets, weights, missing)
    return make_ranking(Hellwig(criteria, "zscore"), options)


def topsis(
    table: Any,
    *,
    costs: str | Iterable[str] | None = None,
    targets: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str | None = None,
    classes: int | None = None,
    class_rule: str | None = None,
    edges: Iterable[float] | None = None,
    decimals: int | None = None,
) -> Ranking:
    """Rank objects by TOPSIS: near the ideal object and far from the worst.

    The score is D⁻ / (D⁺ + D⁻), from 0 to 1, where D⁺ and D⁻ are the Euclidean distances in
    w x / √Σx² to the best and to the worst value of every feature. Costs O(n p + n log n).

    Parameters
    ----------
    table : Table, array or data frame of shape (n, p)
    costs, targets, weights, missing, classes, class_rule, edges, decimals
        As in `multidimensional_mean`.

    Returns
    -------
    Ranking

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.topsis(pm.example("textbook-table"), costs=["X2"]).scores[:3].round(6)
    array([0.739144, 0.49134 , 0.288777])
    """
    options = ClassOptions(classes, class_rule, edges, decimals)
    criteria = make_criteria(table, costs, targets, weights, missing)
    return make_ranking(Topsis(criteria, "vector"), options)


def rank(table: Any, method: str | None = None, base: str | None = None, **options: Any) -> Ranking:
    """Rank by the named method, with the options of `multidimensional_mean`. Any may be None."""
    check_choice("ranking", method := method or Mean.key, RANKINGS)
    scorer = RANKINGS[method]
    if base is not None and len(scorer.bases) == 1:
        raise InputError(f"`base` is for the mean: {scorer.title} has its own scale.")
    check_choice("base", base := scorer.bases[0] if base is None else base, scorer.bases)
    features = [options.pop(name, None) for name in ("costs", "targets", "weights", "missing")]
    classing = ClassOptions(**options)
    return make_ranking(scorer(make_criteria(table, *features), base), classing)
