"""From normalised features to scores, under any weights."""

from abc import ABC, abstractmethod

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers

# Scores have no unit and are sums of terms near 1, so a smaller difference is rounding.
_NOISE = 1e-13


class Scorer(ABC):
    """A ranking's formula, applied to a table in which more is better.

    An object with gaps is scored on the features that it has.
    """

    def __init__(self, normalized: Floats) -> None:
        self.normalized = normalized
        gaps = np.isnan(normalized)
        self._observed = (~gaps).astype(float) if gaps.any() else None

    @abstractmethod
    def scores(self, weights: Floats) -> Floats:
        """Return each object's score."""

    @abstractmethod
    def parts(self, weights: Floats) -> Floats:
        """Split each score among the features: the rows sum to the scores, less a constant."""

    def _filled(self, cells: Floats) -> Floats:
        return cells if self._observed is None else np.nan_to_num(cells)

    def _total(self, weights: Floats) -> Floats:
        return weights.sum(keepdims=True) if self._observed is None else self._observed @ weights

    def _average(self, cells: Floats, weights: Floats) -> Floats:
        return _ratio(cells @ weights, self._total(weights), 0)

    def _terms(self, cells: Floats, weights: Floats) -> Floats:
        return _ratio(cells * weights, self._total(weights)[:, None], 0)

    def _distance_terms(self, squares: Floats, weights: Floats) -> Floats:
        """Split a distance d among the features, each getting its squared gap over d."""
        terms = self._terms(squares, weights)
        return _ratio(terms, np.sqrt(terms.sum(axis=1, keepdims=True)), 0)


class Mean(Scorer):
    """The weighted mean."""

    def __init__(self, normalized: Floats) -> None:
        super().__init__(normalized)
        self._cells = self._filled(normalized)

    def scores(self, weights: Floats) -> Floats:
        """Return Σ w z / Σ w."""
        return self._average(self._cells, weights)

    def parts(self, weights: Floats) -> Floats:
        """Return the terms of the sum."""
        return self._terms(self._cells, weights)


class Hellwig(Scorer):
    """Nearness to the ideal object."""

    def __init__(self, normalized: Floats) -> None:
        super().__init__(normalized)
        self._to_best = self._filled((normalized - np.fmax.reduce(normalized)) ** 2)

    def scores(self, weights: Floats) -> Floats:
        """Return 1 − d / (mean d + 2 sd d)."""
        distances = np.sqrt(self._average(self._to_best, weights))
        return 1 - distances / self._yardstick(distances)

    def parts(self, weights: Floats) -> Floats:
        """Return each feature's part of the distance, on the scale of the scores."""
        terms = self._distance_terms(self._to_best, weights)
        return terms / -self._yardstick(terms.sum(axis=1))

    @staticmethod
    def _yardstick(distances: Floats) -> float:
        return float(distances.mean() + 2 * distances.std()) or 1.0


class Topsis(Scorer):
    """Nearness to the ideal object, relative to the worst one."""

    def __init__(self, normalized: Floats) -> None:
        super().__init__(normalized)
        self._to_best = self._filled((normalized - np.fmax.reduce(normalized)) ** 2)
        self._to_worst = self._filled((normalized - np.fmin.reduce(normalized)) ** 2)

    def scores(self, weights: Floats) -> Floats:
        """Return D⁻ / (D⁺ + D⁻)."""
        to_best = np.sqrt(self._average(self._to_best, weights**2))
        to_worst = np.sqrt(self._average(self._to_worst, weights**2))
        return _ratio(to_worst, to_best + to_worst, 0.5)

    def parts(self, weights: Floats) -> Floats:
        """Split (D⁻ − D⁺) / 2 (D⁺ + D⁻), which is the score less a half."""
        to_best = self._distance_terms(self._to_best, weights**2)
        to_worst = self._distance_terms(self._to_worst, weights**2)
        return _ratio(to_worst - to_best, 2 * (to_best + to_worst).sum(axis=1, keepdims=True), 0)


def slack(scores: Floats | float) -> Floats:
    """Return how far a value may lie from each score and still be tied with it."""
    return np.maximum(TIE * np.abs(scores), _NOISE)


def ranks_of(scores: Floats) -> Integers:
    """Rank from 1 for the highest score. Tied scores share the best of their ranks: 1, 2, 2, 4."""
    order = np.argsort(-scores)
    descending = scores[order]
    places = np.arange(1, len(scores) + 1)
    places[1:][-np.diff(descending) <= slack(descending[1:])] = 0
    ranks = np.empty_like(places)
    ranks[order] = np.maximum.accumulate(places)
    return ranks


def _ratio(numerator: Floats, denominator: Floats, otherwise: float) -> Floats:
    out = np.full_like(numerator, otherwise)
    return np.divide(numerator, denominator, out=out, where=denominator > 0)
