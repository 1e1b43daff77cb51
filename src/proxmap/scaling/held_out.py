"""The fit of a landmark map, estimated from pairs that took no part in fitting it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.matrices import upper_triangle
from proxmap.scaling.fit import PairFit, pair_fit
from proxmap.scaling.pairs import chosen_weights
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.sampling import Sample

_OBJECTS = 1500
# An object that the sample only just missed would otherwise stand for a great many.
_LEAST_CHANCE_LEFT = 0.25


@dataclass(frozen=True)
class HeldOut:
    """Some objects, whose pairs are weighted by how many pairs of all objects they stand for."""

    positions: Integers
    d: Dissimilarities

    @classmethod
    def of(
        cls,
        d: Dissimilarities,
        everything: Sample,
        fitted: Sample,
        size: int,
        random: np.random.Generator,
    ) -> Self:
        """Draw from the objects that a fitted sample of `size` left over.

        Objects so rare that the sample had to take them all are drawn too, since their distances
        can outweigh the rest. Their pairs with each other were fitted, and do not count.
        """
        was_fitted = np.zeros(len(d), dtype=bool)
        was_fitted[fitted.positions] = True
        chances = everything.chances(size)
        left = (chances == 1) | ~was_fitted[everything.positions]
        growth = 1 / np.where(chances == 1, 1, np.maximum(1 - chances, _LEAST_CHANCE_LEFT))[left]
        masses, claims = everything.masses[left] * growth, everything.claims[left] * growth
        drawn = Sample(everything.positions[left], masses, claims).draw(_OBJECTS, random)
        shares, rare = drawn.masses / drawn.masses.max(), was_fitted[drawn.positions]
        part = d.take(drawn.positions)
        part.weights = upper_triangle(np.outer(shares, shares) * ~np.outer(rare, rare))
        return cls(drawn.positions, part)

    def best_scale(self, coordinates: Floats, power: float | None) -> float:
        """Return the factor that matches a map's distances to δ by least squares."""
        weights = chosen_weights(self.d, power)
        pairs = pair_fit(self.d, coordinates[self.positions], "ratio", "primary", weights)
        unit = pairs.distances.max() or 1.0
        weighted = pairs.weights * pairs.distances / unit
        size = (weighted * pairs.distances / unit).sum()
        return float(np.nansum(weighted * pairs.dissimilarities / unit) / size) if size else 1.0

    def score(self, coordinates: Floats, fitted: Map, objects: float) -> Fit:
        """Estimate the figures that all pairs of so many objects would give."""
        points, level, ties = coordinates[self.positions], fitted.level, fitted.ties
        plain = pair_fit(self.d, points, level, ties, self.d.weights)
        stress1, stress2, r_squared = _figures(plain)
        energy = stress1
        if fitted.weight_power is not None:
            weights = chosen_weights(self.d, fitted.weight_power)
            energy = _figures(pair_fit(self.d, points, level, ties, weights))[0]
        return Fit(
            stress1=stress1,
            stress2=stress2,
            energy=energy,
            r_squared=r_squared,
            quotient=float(objects - 1) / 2 / fitted.dims,
            level=level,
            ties=ties,
            pairs=int(np.count_nonzero(plain.weights)),
            sampled=True,
        )


def _figures(pairs: PairFit) -> tuple[float, float, float]:
    """Return stress-1, stress-2 and R², with the weights in every sum."""
    used = pairs.weights > 0
    weights, d, fitted = pairs.weights[used], pairs.distances[used], pairs.disparities[used]
    if not d.any():
        return 0.0, 0.0, 1.0
    weights, d, fitted = weights / weights.sum(), d / d.max(), fitted / d.max()

    def mean(values: Floats) -> float:
        return float((weights * values).sum())

    misfit, size = mean((d - fitted) ** 2), mean(d**2)
    d, fitted = d - mean(d), fitted - mean(fitted)
    least = 1e-14 * size
    spread, fitted_spread = max(mean(d**2), least), max(mean(fitted**2), least)
    r_squared = min(1.0, mean(d * fitted) ** 2 / spread / fitted_spread)
    return (misfit / size) ** 0.5, (misfit / spread) ** 0.5, r_squared
