"""The multidimensional mean."""

from collections.abc import Iterable, Mapping
from typing import Any

from proxmap.errors import check_choice
from proxmap.ranking.classes import ClassOptions
from proxmap.ranking.criteria import make_criteria
from proxmap.ranking.normalizing import BASES
from proxmap.ranking.result import Ranking, make_ranking
from proxmap.ranking.scoring import Mean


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
