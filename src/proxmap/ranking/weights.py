"""Weights that come from the data: by variation, by entropy and by CRITIC."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, read_only
from proxmap.errors import InputError, check_choice
from proxmap.ranking.criteria import Criteria
from proxmap.ranking.screening import correlations_of


class Weighting(NamedTuple):
    """A rule for weights. `apply` gives numbers in proportion to them."""

    name: str
    formula: str
    apply: Callable[[Criteria], Floats]


def _by_variation(criteria: Criteria) -> Floats:
    return criteria.moments.sd / _means(criteria)


def _by_entropy(criteria: Criteria) -> Floats:
    # With r = x / mean, this is Σ p ln p + ln n, in a form that keeps a small spread's digits.
    ratios = criteria.values / _means(criteria)
    terms = ratios * np.log(np.where(ratios > 0, ratios, 1)) - (ratios - 1)
    return np.nanmean(terms, axis=0)


def _by_critic(criteria: Criteria) -> Floats:
    figures, signs = criteria.moments, np.where(criteria.is_cost, -1, 1)
    correlations = correlations_of(criteria.values, figures) * np.outer(signs, signs)
    conflict = np.nansum(1 - correlations, axis=1)
    contrast = figures.sd / np.where(figures.constant, np.inf, figures.highest - figures.lowest)
    # Features that agree perfectly are alike in this respect.
    return contrast * conflict if conflict.max() > TIE else contrast


def _means(criteria: Criteria) -> Floats:
    if (signed := np.flatnonzero(criteria.moments.lowest < 0)).size:
        raise InputError(
            f"Column {criteria.columns[signed[0]]!r} has negative values, and weights by variation "
            "or entropy need a true zero. Set `weights` to critic, or give numbers."
        )
    return np.where(criteria.moments.mean > 0, criteria.moments.mean, 1)


WEIGHTINGS = {
    "variation": Weighting("the coefficient of variation", "w ∝ sd / mean", _by_variation),
    "entropy": Weighting("entropy", "w ∝ 1 + Σ p ln p / ln n, where p = x / Σx", _by_entropy),
    "critic": Weighting("CRITIC", "w ∝ sd × Σ (1 − r), on range-scaled values", _by_critic),
}


def weighted_by(rule: str, criteria: Criteria) -> Criteria:
    """Give the features the weights of a rule. One that never varies gets none."""
    check_choice("weights", rule, WEIGHTINGS)
    sizes = np.where(criteria.moments.constant, 0, WEIGHTINGS[rule].apply(criteria))
    weights = read_only(sizes / sizes.sum()) if sizes.any() else criteria.weights
    return replace(criteria, weights=weights, weighting=rule)
