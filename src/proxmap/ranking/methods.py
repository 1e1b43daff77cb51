"""The rankings: the multidimensional mean, Hellwig's measure and TOPSIS."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.periods import as_read
from proxmap.core.table import as_table
from proxmap.core.totals import without_aggregates
from proxmap.errors import InputError, check_choice
from proxmap.ranking.classes import ClassOptions
from proxmap.ranking.criteria import BASES, make_criteria, with_ideal
from proxmap.ranking.result import Ranking, Scorer, make_ranking, quotient
from proxmap.ranking.weights import weighted_by


class Mean(Scorer):
    """The weighted mean."""

    key = short_title = "mean"
    title = "multidimensional mean"
    formula = "score = Σ w z, with weights w that sum to 1"
    bases = ("mean", "max", "range", "zscore")
    has_ideal = False

    def scores(self, weights: Floats) -> Floats:
        """Return Σ w z / Σ w."""
        return self._in_blocks(lambda rows: self._average(rows, weights))

    def parts(self, weights: Floats) -> Floats:
        """Return the terms of the sum."""
        return self._in_blocks(lambda rows: self._terms(rows, weights)).T


class Hellwig(Scorer):
    """Nearness to the ideal object."""

    key = "hellwig"
    title = short_title = "Hellwig's measure"
    formula = (
        "score = 1 − d / d₀, where d = √Σ w (z − ideal z)² with weights w that average 1, "
        "and d₀ = mean d + 2 sd d"
    )
    bases = ("zscore",)

    def scores(self, weights: Floats) -> Floats:
        """Return 1 − d / (mean d + 2 sd d)."""
        distances = self._distances(weights)
        return 1 - distances / self._critical_distance(distances)

    def parts(self, weights: Floats) -> Floats:
        """Return each feature's part of the distance, on the scale of the scores."""
        terms = self._in_blocks(lambda rows: self._distance_terms(self._to_ideal(rows), weights))
        terms /= -self._critical_distance(terms.sum(axis=0))
        return terms.T

    def working(self, weights: Floats) -> dict[str, Any]:
        """Return the ideal object, d and d₀. With equal weights, d is the Euclidean distance."""
        distances = self._distances(weights) * np.count_nonzero(~np.isnan(self._ends[0])) ** 0.5
        critical = float(self._critical_distance(distances)[0])
        return {"ideal": self._ends[0], "to_ideal": distances, "critical_distance": critical}

    def _distances(self, weights: Floats) -> Floats:
        return self._in_blocks(lambda rows: np.sqrt(self._average(self._to_ideal(rows), weights)))

    @staticmethod
    def _critical_distance(distances: Floats) -> Floats:
        critical = distances.mean(axis=-1, keepdims=True) + 2 * distances.std(-1, keepdims=True)
        return np.where(critical > 0, critical, 1)


class Topsis(Scorer):
    """Nearness to the ideal object, relative to the worst one."""

    key = "topsis"
    title = short_title = "TOPSIS"
    formula = (
        "score = D⁻ / (D⁺ + D⁻), where D⁺ and D⁻ are the distances in w z to the ideal object "
        "and to the worst"
    )
    bases = ("vector",)

    def scores(self, weights: Floats) -> Floats:
        """Return D⁻ / (D⁺ + D⁻)."""

        def closeness(rows: Floats) -> Floats:
            to_best, to_worst = self._distances(rows, weights)
            return quotient(to_worst, to_best + to_worst, 0.5)

        return self._in_blocks(closeness)

    def parts(self, weights: Floats) -> Floats:
        """Split (D⁻ − D⁺) / 2 (D⁺ + D⁻), which is the score less a half."""

        def split(rows: Floats) -> Floats:
            to_best, to_worst = (self._distance_terms(x, weights**2) for x in self._squares(rows))
            return quotient(to_worst - to_best, 2 * (to_best + to_worst).sum(axis=0), 0)

        return self._in_blocks(split).T

    def working(self, weights: Floats) -> dict[str, Any]:
        """Return the ideal and the worst object, D⁺ and D⁻."""
        ideal, worst = self._ends * weights
        distances = self._in_blocks(lambda rows: np.array(self._distances(rows, weights)))
        to_best, to_worst = distances * np.linalg.norm(weights[~np.isnan(ideal)])
        return {"ideal": ideal, "anti_ideal": worst, "to_ideal": to_best, "to_anti_ideal": to_worst}

    def _squares(self, rows: Floats) -> tuple[Floats, Floats]:
        return self._to_ideal(rows), (rows - self._ends[1]) ** 2

    def _distances(self, rows: Floats, weights: Floats) -> list[Floats]:
        return [np.sqrt(self._average(squares, weights**2)) for squares in self._squares(rows)]


RANKINGS: dict[str, type[Scorer]] = {method.key: method for method in (Mean, Hellwig, Topsis)}


def multidimensional_mean(
    table: Any,
    base: str = "mean",
    *,
    costs: str | Iterable[str] | None = None,
    targets: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str | None = None,
    period: str | None = None,
    keep_totals: bool = False,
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
    base : {"mean", "max", "range", "zscore", "vector"}
        z is x / mean, x / max, (x − min) / (max − min), (x − mean) / sd or x / √Σx². The first two
        refuse negative values, and let a feature count in proportion to its coefficient of
        variation.
    costs : str or sequence of str, optional
        Features where less is better. Their z is 2 − x / mean, min / x, (max − x) / (max − min)
        or (mean − x) / sd.
    targets : mapping of feature to a value or to (low, high), optional
        Features that are best at a value or in a range. The distance from it enters as a cost.
    weights : sequence of length p, or mapping of feature to weight, or str, optional
        A feature that a mapping does not name has weight 1. Only the proportions matter.
        "variation", "entropy" or "critic" takes them from the data.
    missing : str, optional
        What to do about missing cells, as in `dissimilarities`; they are refused by default.
        With "pairwise", an object is scored on the features that it has.
    period : str, optional
        The column of a panel's periods, or "columns" for years in the headings, as in `read`.
        Scales and classes then come from all periods pooled, and ranks are within each.
    keep_totals : bool, default False
        Also rank totals, and aggregates such as World, which are otherwise left out with a note.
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
    return rank(method=Mean.key, **locals())


def hellwig(
    table: Any,
    base: str = "zscore",
    *,
    ideal: Any = None,
    costs: str | Iterable[str] | None = None,
    targets: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str | None = None,
    period: str | None = None,
    keep_totals: bool = False,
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
    base : str
        Any normalisation of `multidimensional_mean`.
    ideal : mapping of feature to value, or sequence of length p, optional
        Your own ideal object, in the features' units; by default, the best value of each. To pass
        it counts as reaching it.
    costs, targets, weights, missing, period, keep_totals, classes, class_rule, edges, decimals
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
    return rank(method=Hellwig.key, **locals())


def topsis(
    table: Any,
    base: str = "vector",
    *,
    ideal: Any = None,
    costs: str | Iterable[str] | None = None,
    targets: Mapping[str, Any] | None = None,
    weights: Any = None,
    missing: str | None = None,
    period: str | None = None,
    keep_totals: bool = False,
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
    base : str
        Any normalisation of `multidimensional_mean`.
    ideal : mapping of feature to value, or sequence of length p, optional
        Your own ideal object, in the features' units; by default, the best value of each. To pass
        it counts as reaching it.
    costs, targets, weights, missing, period, keep_totals, classes, class_rule, edges, decimals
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
    return rank(method=Topsis.key, **locals())


def rank(table: Any, method: str | None = None, base: str | None = None, **options: Any) -> Ranking:
    """Rank by the named method, with the options of `multidimensional_mean`. Any may be None."""
    check_choice("ranking", method := method or Mean.key, RANKINGS)
    scorer = RANKINGS[method]
    check_choice("base", base := scorer.bases[0] if base is None else base, BASES)
    names = "costs", "targets", "weights", "missing", "ideal"
    costs, targets, weights, missing, ideal = (options.pop(name, None) for name in names)
    period, keep_totals = options.pop("period", None), options.pop("keep_totals", False)
    named = costs, targets, ideal, None if isinstance(weights, str) else weights
    table = as_read(as_table(table, named), table, period, named, keep_totals)
    table = table if keep_totals else without_aggregates(table)
    classing, rule = ClassOptions(**options), weights if isinstance(weights, str) else None
    if ideal is not None and not scorer.has_ideal:
        raise InputError("A mean has no `ideal` object. Set `ranking` to hellwig or topsis.")
    weights = weights if rule is None else np.ones(len(table.columns))
    criteria = make_criteria(table, costs, targets, weights, missing)
    criteria = criteria if rule is None else weighted_by(rule, criteria)
    criteria = criteria if ideal is None else with_ideal(criteria, ideal)
    return make_ranking(scorer(criteria, base), classing)
