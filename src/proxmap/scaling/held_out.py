"""The fit of a landmark map, estimated from pairs that took no part in fitting it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.matrices import upper_triangle
from proxmap.scaling.fit import pair_fit, weighted_figures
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

        def figures(power: float | None) -> Fit:
            pairs = pair_fit(self.d, points, level, ties, chosen_weights(self.d, power))
            return weighted_figures(pairs, points.size, level, ties)

        fit = figures(None)
        energy = (
            fit.stress1 if fitted.weight_power is None else figures(fitted.weight_power).stress1
        )
        return replace(
            fit, energy=energy, quotient=float(objects - 1) / 2 / fitted.dims, sampled=True
        )
