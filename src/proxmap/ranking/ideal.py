"""Rankings by the distance to an ideal object, which is the best in every feature."""

from collections.abc import Iterable, Mapping
from typing import Any

from proxmap.ranking.classes import ClassOptions
from proxmap.ranking.criteria import make_criteria
from proxmap.ranking.normalizing import by_length, z_scores
from proxmap.ranking.result import Ranking, make_ranking
from proxmap.ranking.scoring import Hellwig, Topsis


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
