"""Sensitivity analysis: how far ranks move under another method, or under other weights."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Result
from proxmap.core.seeds import generator
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.errors import InputError, check_count, listed
from proxmap.ranking.classes import ranks_of
from proxmap.ranking.methods import RANKINGS
from proxmap.ranking.result import Ranking

# The draws together sort about so many scores, which keeps the cost level as the list grows.
_RANKS_IN_ALL = 2_000_000
# The share of the draws that is left out at either end. The fewest draws put one there, and with
# the most its quantile is settled.
_TAIL, _FEWEST_DRAWS, _MOST_DRAWS = 0.05, 20, 1000
# Enough work to be worth a thread.
_RANKS_PER_TASK = 100_000
# A convention: the width of a typical range, as a share of the list, up to which each word applies.
_GRADES = (0.1, "firm"), (0.25, "fairly firm"), (np.inf, "not firm")
# A feature decides the ranking if it makes half the variance, and far more than its weight implies.
_DOMINANT_SHARE, _BEYOND_WEIGHT = 0.5, 1.75


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankRanges(Result):
    """Each object's best and worst rank, across methods and under perturbed weights.

    Attributes
    ----------
    ranking : Ranking
        The ranking that was assessed.
    method_best, method_worst : ndarray of shape (n,)
        The extremes of the ranks in `by_method`.
    weight_best, weight_worst : ndarray of shape (n,)
        The range that holds the ranking's own rank and the middle 90% of the draws.
    spread : float
        The largest relative change of a weight.
    draws : int
        How many sets of weights were tried.
    """

    ranking: Ranking
    method_best: Integers
    method_worst: Integers
    weight_best: Integers
    weight_worst: Integers
    spread: float
    draws: int
    _by_method: tuple[tuple[str, Integers], ...]

    @property
    def by_method(self) -> dict[str, Integers]:
        """The ranks from every method that suits the data, by its name."""
        return dict(self._by_method)

    @property
    def labels(self) -> Labels:
        """The objects, in the input's order."""
        return self.ranking.labels

    @property
    def ranks(self) -> Integers:
        """The ranking's own ranks."""
        return self.ranking.ranks

    @cached_property
    def best(self) -> Integers:
        """Each object's best rank in either range."""
        return read_only(np.minimum(self.method_best, self.weight_best))

    @cached_property
    def worst(self) -> Integers:
        """Each object's worst rank in either range."""
        return read_only(np.maximum(self.method_worst, self.weight_worst))

    @cached_property
    def typical_range(self) -> int:
        """The median of worst less best rank, rounded up."""
        return int(np.ceil(np.median(self.worst - self.best)))

    @property
    def grade(self) -> str:
        """The typical range in words: "firm", "fairly firm" or "not firm"."""
        return next(w for most, w in _GRADES if self.typical_range <= most * len(self.labels))

    @cached_property
    def verdict(self) -> tuple[str, ...]:
        """Say who leads, how far the ranks can be trusted, and whether one feature decides them."""
        if self.ranks.max() == 1:
            return (f"All objects score alike by {self.ranking.name}, so there is no ranking.",)
        sentences = self._leader(), self._firmness(), self._dominance()
        return tuple(filter(None, sentences))

    def summary(self) -> str:
        """Give the verdict."""
        return " ".join(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        """Return each object's rank and its two ranges."""
        names = "method_best", "method_worst", "weight_best", "weight_worst"
        return {"label": self.labels, "rank": self.ranks, **{n: getattr(self, n) for n in names}}

    def _name(self, position: int) -> str:
        """Name an object so that it cannot be taken for a rank."""
        label = self.labels[position]
        return f"object {label}" if label.isdigit() else label

    def _leader(self) -> str:
        order = self.ranking.order
        first = order[self.ranks[order] == 1]
        leaders = listed(self.labels.take(first), 4)
        if len(first) > 1:
            return f"By {self.ranking.name}, first place is shared by {leaders}."
        lead = f"By {self.ranking.name}, {self._name(first[0])} ranks first"
        if self.worst[first[0]] == 1:
            return f"{lead}, and stays first under the other methods and weights tried."
        rivals = self.labels.take(order[1:][self.best[order[1:]] == 1])
        one_of = "one of " if len(rivals) > 1 else ""
        instead = f", with {one_of}{listed(rivals, 3)} in its place" if rivals else ""
        lowest = self.worst[first[0]]
        return f"{lead}; other methods or weights move it down to rank {lowest:,}{instead}."

    def _firmness(self) -> str:
        order = self.ranking.order
        widths = (self.worst - self.best)[order]
        tried = (
            f"{len(self.by_method)} methods and changes of up to {self.spread:.0%} in the weights"
        )
        if not widths.any():
            return f"The ranking is firm: no rank moves across {tried}."
        loosest = order[widths.argmax()]
        return (
            f"The ranking is {self.grade}: across {tried}, a typical rank moves by "
            f"{self.typical_range:,} of {len(order):,} places, and that of {self._name(loosest)} "
            f"the most ({self.best[loosest]:,} to {self.worst[loosest]:,})."
        )

    def _dominance(self) -> str:
        ranking = self.ranking
        at = ranking.variance_shares.argmax()
        share, weight = ranking.variance_shares[at], ranking.weights[at]
        if share < max(_DOMINANT_SHARE, _BEYOND_WEIGHT * weight):
            return ""
        amount = f"{share:.0%}" if share < 1 else "all"
        return (
            f"{ranking.columns[at]} has {weight:.0%} of the weight but makes {amount} of the "
            "variance of the scores."
        )


def rank_ranges(
    ranking: Ranking,
    *,
    spread: float = 0.25,
    draws: int | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
) -> RankRanges:
    """Find how far each object's rank depends on the method and on the weights.

    The same features, directions and weights are ranked by the four bases of
    `multidimensional_mean`, by `hellwig` and by `topsis`; ratios are skipped where there is no true
    zero. Then the ranking's own method is repeated with each weight multiplied by its own uniform
    draw from 1 ± `spread`. Costs O(n p + n log n) for each method and draw.

    Parameters
    ----------
    ranking : Ranking
    spread : float
        The largest relative change of a weight, from 0 to below 1.
    draws : int, optional
        By default 1,000 up to 2,000 objects, then fewer so that the cost stays level, down to 20.
    seed : int
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    RankRanges

    Examples
    --------
    >>> import proxmap as pm
    >>> ranges = pm.rank_ranges(pm.multidimensional_mean(pm.example("textbook-table")))
    >>> ranges.labels[4], int(ranges.best[4]), int(ranges.worst[4])
    ('5', 1, 1)
    """
    if not isinstance(ranking, Ranking):
        raise InputError(
            "This needs a ranking, from `multidimensional_mean`, `hellwig` or `topsis`."
        )
    if not (isinstance(spread, Real) and 0 <= spread < 1):
        raise InputError(f"`spread` must be a number from 0 to below 1, not {spread!r}.")
    if draws is None:
        draws = min(max(_RANKS_IN_ALL // len(ranking.labels), _FEWEST_DRAWS), _MOST_DRAWS)
    draws = check_count("draws", draws)
    by_method = dict(_ranks_by_method(ranking))
    with using_threads(n_jobs):
        best, worst = _perturbed_range(ranking, float(spread), draws, seed)
    return RankRanges(
        ranking=ranking,
        method_best=read_only(np.min(list(by_method.values()), axis=0)),
        method_worst=read_only(np.max(list(by_method.values()), axis=0)),
        weight_best=read_only(np.minimum(best, ranking.ranks)),
        weight_worst=read_only(np.maximum(worst, ranking.ranks)),
        spread=float(spread),
        draws=draws,
        _by_method=tuple(by_method.items()),
    )


def _ranks_by_method(ranking: Ranking) -> Iterator[tuple[str, Integers]]:
    for method in RANKINGS.values():
        for base in method.bases:
            scorer = method(ranking.criteria, base)
            if (method, base) == (type(ranking.scorer), ranking.scorer.base):
                yield scorer.name, ranking.ranks
                continue
            with suppress(InputError):  # ratios without a true zero
                yield scorer.name, read_only(ranks_of(scorer.scores(ranking.weights)))


def _perturbed_range(ranking: Ranking, spread: float, draws: int, seed: int) -> Integers:
    count, columns = len(ranking.labels), ranking.columns
    require_memory(4 * count * draws, "Keeping the ranks of every draw", "Lower `draws`.")
    factors = generator(seed).uniform(1 - spread, 1 + spread, (draws, len(columns)))
    weights = ranking.weights * factors[:, columns.ranks]
    ranks = np.empty((draws, count), dtype=np.int32)

    def rank_draws(span: tuple[int, int]) -> None:
        for draw in range(*span):
            ranks[draw] = ranks_of(ranking.scorer.scores(weights[draw]))

    run_tasks(rank_draws, spans(draws, _RANKS_PER_TASK // count), task="Varying the weights")
    ranks.sort(axis=0)
    tail = int(_TAIL * draws)
    return ranks[[tail, draws - 1 - tail]].astype(np.int64)
