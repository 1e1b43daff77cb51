"""Sensitivity analysis: how far ranks move under another method, or under other weights."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, reduce
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.phrases import named
from proxmap.core.result import Result
from proxmap.core.seeds import generator
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.errors import InputError, check_count, listed
from proxmap.ranking.classes import ordinal, ranks_of
from proxmap.ranking.methods import RANKINGS
from proxmap.ranking.result import Ranking, Scorer

# The draws together sort about so many scores, which keeps the cost level as the list grows.
_RANKS_IN_ALL = 2_000_000
# The share of the draws that is left out at either end. The fewest draws put one there, and with
# the most its quantile is settled.
_TAIL, _FEWEST_DRAWS, _MOST_DRAWS = 0.05, 20, 1000
# Enough work to be worth a thread, and enough draws to be worth a pass over the table.
_RANKS_PER_TASK, _DRAWS_PER_PASS = 100_000, 5
# A convention: the width of a typical range, as a share of the list, up to which each word applies.
_GRADES = (0.1, "firm"), (0.25, "fairly firm"), (np.inf, "not firm")
# A feature decides the ranking if it makes half the variance, and far more than its weight implies.
_DOMINANT_SHARE, _BEYOND_WEIGHT = 0.5, 1.75
# A leader is among the first three by one method. Its place is in doubt if another puts it at least
# four lower and behind the top, which is a tenth of the list, but from five to ten places.
_PODIUM, _LEAST_FALL, _TOP_SHARE, _TOP_PLACES = 3, 4, 0.1, (5, 10)
# The verdict names so many such leaders, and tries so many of their most unusual features. Each try
# is two more rankings, which a very long list is spared.
_NAMED_LEADERS, _SUSPECTS, _MOST_TRACED = 2, 6, 100_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RankRanges(Result):
    """Each object's best and worst rank, across methods and under perturbed weights.

    In a panel, ranks are within each period, and the verdict speaks of the last.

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
    _by_method: tuple[tuple[Scorer, Integers], ...]

    @property
    def by_method(self) -> dict[str, Integers]:
        """The ranks from every method that suits the data, by its name."""
        return {scorer.name: ranks for scorer, ranks in self._by_method}

    @cached_property
    def correlations(self) -> Floats:
        """Spearman's correlation of each two methods in `by_method`, within periods."""
        panel, count = self.ranking.panel, len(self.ranks)
        sizes = np.bincount(panel.period_of) if panel else np.array([count])
        periods = panel.period_of if panel else 0
        starts, middles = (np.cumsum(sizes) - sizes)[periods], (sizes / 2 + 1)[periods]
        centred = np.empty((len(self._by_method), count))

        def centre(at: int) -> None:
            ranks = self._by_method[at][1]
            # Tied objects get the mean of their places.
            places = starts + ranks if panel else ranks
            np.divide(np.bincount(places)[places], 2, out=centred[at])
            centred[at] += ranks
            centred[at] -= middles

        run_tasks(centre, range(len(centred)))
        products = centred @ centred.T
        with np.errstate(invalid="ignore"):
            return read_only(products / np.sqrt(np.outer(*[products.diagonal()] * 2)))

    def side_by_side(self) -> dict[str, Any]:
        """Return each object's rank by every method."""
        return {"label": self.labels, **self.by_method}

    def correlation_table(self) -> dict[str, Any]:
        """Return `correlations` as columns."""
        names = list(self.by_method)
        return {"method": names, **dict(zip(names, self.correlations, strict=True))}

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
        return int(np.ceil(np.median(self._widths)))

    @cached_property
    def _widths(self) -> Integers:
        return read_only((self.worst - self.best)[self.ranking.latest])

    @property
    def grade(self) -> str:
        """The typical range in words: "firm", "fairly firm" or "not firm"."""
        count = len(self.ranking.latest)
        return next(word for most, word in _GRADES if self.typical_range <= most * count)

    @cached_property
    def verdict(self) -> tuple[str, ...]:
        """Say who leads, how far the ranks can be trusted, and whether one feature decides them."""
        if self.ranks.max() == 1:
            return (f"All objects score alike by {self.ranking.name}, so there is no ranking.",)
        sentences = (
            self._leader(),
            self._firmness(),
            *map(self._doubt, self._doubtful),
            self._dominance(),
        )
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
        return named(self.ranking.name_of(position))

    def _leader(self) -> str:
        ranking, order = self.ranking, self.ranking.latest
        first = order[(self.ranks == 1)[order]]
        when = f" in {ranking.panel.periods[-1]}" if ranking.panel else ""
        if len(first) > 1:
            leaders = listed([ranking.name_of(at) for at in first], 4)
            return f"By {ranking.name}, first place{when} is shared by {leaders}."
        lead = f"By {ranking.name}, {self._name(first[0])} ranks first{when}"
        if self._has_one_feature:
            return f"{lead}."
        if self.worst[first[0]] == 1:
            return f"{lead}, and stays first under the other methods and weights tried."
        rivals = [ranking.name_of(at) for at in order[1:][(self.best == 1)[order[1:]]]]
        one_of = "one of " if len(rivals) > 1 else ""
        instead = f", with {one_of}{listed(rivals, 3)} in its place" if rivals else ""
        lowest = self.worst[first[0]]
        return f"{lead}; other methods or weights move it down to rank {lowest:,}{instead}."

    @property
    def _has_one_feature(self) -> bool:
        """Whether methods and weights cannot differ, so that their agreement says nothing."""
        criteria = self.ranking.criteria
        return np.count_nonzero(~criteria.moments.constant) == 1 and criteria.ideal is None

    def _firmness(self) -> str:
        if self._has_one_feature:
            return "Only one feature varies, so the ranking is its order, by any method or weights."
        order, widths = self.ranking.latest, self._widths
        tried = (
            f"{len(self.by_method)} methods and changes of up to {self.spread:.0%} in the weights"
        )
        if not widths.any():
            return f"The ranking is firm: no rank moves across {tried}."
        loosest = order[widths.argmax()]
        but = " on the whole, but not at the top" * bool(
            self._doubtful and self.grade != "not firm"
        )
        return (
            f"The ranking is {self.grade}{but}: across {tried}, a typical rank moves by "
            f"{self.typical_range:,} of {len(order):,} places, and that of {self._name(loosest)} "
            f"the most ({self.best[loosest]:,} to {self.worst[loosest]:,})."
        )

    @cached_property
    def _doubtful(self) -> tuple[int, ...]:
        """The leaders whose place depends on the method, those that move the most first."""
        order = self.ranking.latest
        top = np.clip(_TOP_SHARE * len(order), *_TOP_PLACES)
        order = order[(self.method_best <= _PODIUM)[order]]
        best, worst = self.method_best[order], self.method_worst[order]
        falls = (worst > top) & (worst - best >= _LEAST_FALL)
        widest = np.argsort((best - worst)[falls], kind="stable")
        return tuple(order[falls][widest[:_NAMED_LEADERS]].tolist())

    def _doubt(self, at: int) -> str:
        """Name the two methods, and the feature without which they would differ the least."""
        own, criteria = self.ranking.scorer, self.ranking.criteria
        high, best = min(self._by_method, key=lambda x: (x[1][at], x[0] is not own))
        low, worst = max(self._by_method, key=lambda x: (x[1][at], x[0] is own))
        text = f"{ordinal(best[at])} by {high.name} but {ordinal(worst[at])} by {low.name}"
        text = f"The place of {self._name(at)} depends on the method: {text}"
        if len(self.ranks) > _MOST_TRACED:
            return f"{text}."
        rivals = self.ranking.latest
        # A value helps or harms by comparison with those who pass it, and not with the average.
        passing = rivals[(best[rivals] >= best[at]) & (worst[rivals] < worst[at])]
        sds = np.where(criteria.moments.constant, np.inf, criteria.moments.sd)
        offsets = (criteria.values[at] - _medians(criteria.values[passing])) / sds
        suspects = np.lexsort((criteria.columns.ranks, -np.abs(offsets)))[:_SUSPECTS]
        weights = criteria.weights * (np.arange(len(sds)) != suspects[:, None])
        if not weights.any(axis=1).all():
            return f"{text}."
        places = np.array([_places(each.scores(weights), rivals, at) for each in (high, low)])
        gaps = np.ptp(places, axis=0)
        # A feature is behind the gap if it makes at least half of it.
        if 2 * gaps.min() > worst[at] - best[at]:
            return f"{text}, and no single feature accounts for that."
        column, (one, other) = suspects[gaps.argmin()], places[:, gaps.argmin()]
        then = f"{ordinal(one)} by both" if one == other else f"{ordinal(one)} and {ordinal(other)}"
        cause = self._compared(at, passing, column)
        return f"{text}. Behind this is {cause}. Without that feature it would be {then}."

    def _compared(self, at: int, passing: Integers, column: int) -> str:
        """Set an object's value of one feature beside that of the objects that pass it."""
        name, cells = self.ranking.columns[column], self.ranking.criteria.original[:, column]
        own, usual = cells[at], float(_medians(cells[passing]))
        if np.isnan(own):
            return f"its missing value of {name}"
        if np.isnan(usual) or own == usual:
            return f"its value of {name}"
        return (
            f"its {'high' if own > usual else 'low'} value of {name}: {own:,.7g}, against a median "
            f"of {usual:,.7g} among those that pass it"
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


def _medians(values: Floats) -> Floats:
    """Return the median of each column; NaN, and no warning, for one without values."""
    return np.ma.filled(np.ma.median(np.ma.masked_invalid(values), axis=0), np.nan)


def _places(scores: Floats, rivals: Integers, at: int) -> Integers:
    """Return one object's rank in each row of scores."""
    return 1 + np.count_nonzero(scores[:, rivals] > scores[:, [at]] + TIE, axis=1)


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
    with using_threads(n_jobs):
        by_method = _ranks_by_method(ranking)
        best, worst = _perturbed_range(ranking, float(spread), draws, seed)
    return RankRanges(
        ranking=ranking,
        method_best=reduce(np.minimum, by_method.values()),
        method_worst=reduce(np.maximum, by_method.values()),
        weight_best=np.minimum(best, ranking.ranks),
        weight_worst=np.maximum(worst, ranking.ranks),
        spread=float(spread),
        draws=draws,
        _by_method=tuple(by_method.items()),
    )


def _ranks_by_method(ranking: Ranking) -> dict[Scorer, Integers]:
    own = ranking.scorer
    scorers = [
        own if (method, base) == (type(own), own.base) else method(ranking.criteria, base)
        for method in RANKINGS.values()
        for base in dict.fromkeys([*method.bases, *[own.base] * isinstance(own, method)])
    ]

    def ranks_by(scorer: Scorer) -> Integers | None:
        if scorer is own:
            return ranking.ranks
        with suppress(InputError):  # ratios without a true zero
            return read_only(ranks_of(scorer.scores(ranking.weights), ranking.panel))
        return None

    found = zip(scorers, run_tasks(ranks_by, scorers), strict=True)
    return {scorer: ranks for scorer, ranks in found if ranks is not None}


def _perturbed_range(
    ranking: Ranking, spread: float, draws: int, seed: int
) -> tuple[Integers, Integers]:
    count, columns = len(ranking.labels), ranking.columns
    require_memory(4 * count * draws, "Keeping the ranks of every draw", "Lower `draws`.")
    factors = generator(seed).uniform(1 - spread, 1 + spread, (draws, len(columns)))
    weights = ranking.weights * factors[:, columns.ranks]
    ranks = np.empty((draws, count), dtype=np.int32)

    def rank_draws(span: tuple[int, int]) -> None:
        for draw, scores in enumerate(ranking.scorer.scores(weights[slice(*span)]), span[0]):
            ranks_of(scores, ranking.panel, out=ranks[draw])

    tasks = spans(draws, max(_RANKS_PER_TASK // count, _DRAWS_PER_PASS))
    run_tasks(rank_draws, tasks, task="Varying the weights")
    run_tasks(lambda span: ranks[:, slice(*span)].sort(axis=0), spans(count, _RANKS_PER_TASK))
    tail = int(_TAIL * draws)
    return ranks[tail], ranks[draws - 1 - tail]
