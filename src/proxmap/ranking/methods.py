"""The rankings by name."""

from collections.abc import Callable, Iterator
from typing import Any

from proxmap.errors import InputError, check_choice
from proxmap.ranking.criteria import Criteria
from proxmap.ranking.ideal import hellwig, topsis
from proxmap.ranking.mean import multidimensional_mean
from proxmap.ranking.normalizing import BASES, by_length, z_scores
from proxmap.ranking.result import NAMES, Ranking
from proxmap.ranking.scoring import Hellwig, Mean, Scorer, Topsis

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
