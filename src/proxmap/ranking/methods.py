"""The rankings: the multidimensional mean, Hellwig's measure and TOPSIS."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from proxmap.errors import InputError, check_choice
from proxmap.ranking.classes import ClassOptions
from proxmap.ranking.criteria import BASES, Criteria, by_length, make_criteria, z_scores
from proxmap.ranking.result import NAMES, Ranking, make_ranking
from proxmap.ranking.scoring import Hellwig, Mean, Scorer, Topsis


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
    check_choice("base", base, BASES)
    options = ClassOptions(classes, class_rule, edges, decimals)
    criteria = make_criteria(table, costs, targets, weights, missing)
    return make_ranking(criteria, Mean(BASES[base](criteria)), options, "mean", base)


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
    return make_ranking(criteria, Hellwig(z_scores(criteria)), options, "hellwig")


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
    return make_ranking(criteria, Topsis(by_length(criteria)), options, "topsis")


RANKINGS: dict[str, Callable[..., Ranking]] = {
    "mean": multidimensional_mean,
    "hellwig": hellwig,
    "topsis": topsis,
}


def rank(table: Any, method: str | None = None, **options: Any) -> Ranking:
    """Rank by the named method. An option that is None keeps its default."""
    method = method or "mean"
    check_choice("ranking", method, RANKINGS)
    given = {name: value for name, value in options.items() if value is not None}
    if method != "mean" and "base" in given:
        raise InputError(f"`base` is for the mean: {NAMES[method, None]} has its own scale.")
    return RANKINGS[method](table, **given)


def all_scorers(criteria: Criteria) -> Iterator[tuple[str, Scorer]]:
    """Yield, by name and one at a time, every method that can score these features."""
    for base, normalize in BASES.items():
        try:
            normalized = normalize(criteria)
        except InputError:  # ratios without a true zero
            continue
        yield NAMES["mean", base], Mean(normalized)
    yield NAMES["hellwig", None], Hellwig(z_scores(criteria))
    yield NAMES["topsis", None], Topsis(by_length(criteria))
