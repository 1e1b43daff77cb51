"""How to fit a map again on other data: the many short fits of the resampling methods."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import one_blas_thread
from proxmap.scaling import spectrum
from proxmap.scaling.configurations import Free
from proxmap.scaling.constraints import Constraint
from proxmap.scaling.descent import Limits, descend
from proxmap.scaling.loss import Loss
from proxmap.scaling.pairs import WeightedPairs, powered
from proxmap.scaling.problem import Problem, lay_out, lay_out_rows
from proxmap.scaling.search import Request, Solver
from proxmap.scaling.transformations import Ratio, Transformation

# Random data differ in stress by far more than a descent that stops so early leaves.
_SHORT = Limits(steps=200, tolerance=3e-4, floor=1e-8)
# Points on one spot, or in too flat a space, feel no force that would part them.
_JITTER = 1e-4


@dataclass(frozen=True)
class MapRecipe:
    """The way in which a map was fitted, without its data. It pickles, for executors.

    Its methods take condensed dissimilarities and weights, and check, mend and order nothing.
    """

    transformation: Transformation
    #: The power of δ that weights the pairs, if one does.
    weight_power: float | None = None
    constraint: Constraint | None = None

    def among(self, positions: Integers) -> "MapRecipe":
        """Return the recipe for some of the objects, in this order."""
        return replace(self, constraint=self.constraint and self.constraint.among(positions))

    def against_chance(self) -> "MapRecipe":
        """Return the recipe by whose stress data are compared with random data.

        The stress of a fit that had to be kept from collapsing means nothing, so that is ratio.
        """
        own = self.transformation
        compared = Ratio(own.ties) if own.metric_share else own
        return MapRecipe(compared, self.weight_power, self.constraint)

    def weights(self, values: Floats, counts: Floats) -> Floats:
        """Return the weights of pairs that were each observed so many times."""
        weights = powered(values, self.weight_power, counts) if self.weight_power else counts
        return weights / weights.max()

    def refit(self, values: Floats, weights: Floats | None, start: Floats) -> Floats:
        """Return the map nearest to a start of shape (n, dims), to about five digits."""
        # Without a far outlier, the rest lie off-centre or on one spot, which has no gradient.
        first = start - start.mean(axis=0) if np.ptp(start, axis=0).any() else "classical"
        return self._search(values, weights, start.shape[1], first, 1, 0)[0]

    def best_stress(
        self, values: Floats, weights: Floats | None, dims: int, starts: int, seed: int
    ) -> float:
        """Return stress-1 (energy, with weights) after a search."""
        return self._search(values, weights, dims, "classical", starts, seed)[1]

    def stresses(
        self, values: Floats, weights: Floats | None, dims: Sequence[int], seed: int
    ) -> Floats:
        """Return stress-1 by row of `values` and by dimensions, after one short descent each.

        Every row gets the same random numbers, so equal rows get equal stress.
        """
        stresses = np.zeros((len(values), len(dims)))
        rows = np.flatnonzero(((values if weights is None else values * weights) > 0).any(axis=1))
        values, weights = values[rows], None if weights is None else weights[rows]
        if not len(rows):
            return stresses
        if self.constraint:
            for at, row in enumerate(rows):
                own = None if weights is None else weights[at]
                stresses[row] = [self.best_stress(values[at], own, k, 1, seed) for k in dims]
            return stresses
        random = generator(seed, Stream.BATCH_STARTS)
        observed = values if weights is None else np.where(weights > 0, values, np.nan)
        starts = spectrum.rough_maps(observed, max(dims), random)
        starts += random.normal(0, _JITTER, starts.shape[1:])
        problems = lay_out_rows(values, weights, self.transformation)
        for row, problem, start in zip(rows, problems, starts, strict=True):
            stresses[row] = [_short_descent(problem, start[:count]) for count in dims]
        return stresses

    @one_blas_thread()
    def _search(
        self,
        values: Floats,
        weights: Floats | None,
        dims: int,
        start: Floats | str,
        starts: int,
        seed: int,
    ) -> tuple[Floats, float]:
        pairs = WeightedPairs(read_only(values), weights)
        if pairs.summary.largest == 0:
            return np.zeros((pairs.objects, dims)), 0.0
        problem = lay_out(pairs, np.arange(pairs.objects), self.transformation)
        request = Request(dims, self.transformation, self.constraint or Free, start, starts)
        solver = Solver.of(problem, request)
        best = solver.search(starts, seed)[0]
        points = solver.configuration.split(best.parameters)[0]
        return points.T * pairs.summary.largest, best.loss**0.5


@dataclass(frozen=True)
class ClassicalRecipe(MapRecipe):
    """The recipe of a classical map. Its stress is compared with that of ratio maps."""

    correction: str | None = None

    def refit(self, values: Floats, weights: Floats | None, start: Floats) -> Floats:
        """Return the classical map, which needs no start and takes no weights."""
        d = Dissimilarities(values)
        constant = spectrum.additive_constant(d, self.correction)
        axes = spectrum.from_pairs(d, WeightedPairs(d), start.shape[1], self.correction, constant)
        return axes.coordinates


def _short_descent(problem: Problem, start: Floats) -> float:
    dims, n = start.shape
    start = start * (problem.mean_square / 2 * n / np.vdot(start, start)) ** 0.5
    return descend(Loss(problem, dims), Free(problem, dims), start, _SHORT).loss ** 0.5
