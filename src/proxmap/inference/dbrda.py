"""Distance-based redundancy analysis: the map of what a model accounts for."""

from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from proxmap.core.arrays import TIE, Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.samples import Sample
from proxmap.core.table import Table, side_by_side
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import InputError, check_choice, check_count, counted
from proxmap.inference.anova import Permanova
from proxmap.inference.model import outside_columns, unused_texts
from proxmap.inference.permanova import TESTS, Problem
from proxmap.inference.permutations import Runs, check_permutations
from proxmap.inference.quantities import read_study
from proxmap.inference.variables import FittedVariables, describe
from proxmap.inputs import as_dissimilarities
from proxmap.scaling.orientation import settle_axes
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.result import Map
from proxmap.scaling.scoring import score
from proxmap.scaling.transformations import Ratio


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RedundancyMap(Map):
    """A `Map` whose coordinates are the fitted values of a model.

    Attributes
    ----------
    eigenvalues : ndarray
        One for each degree of freedom of the model, the largest first. Each positive one is the
        sum of squares of an axis.
    shares : ndarray
        The eigenvalues as shares of the total sum of squares.
    scores : ndarray of shape (n, dims)
        The objects themselves, projected on the axes. They scatter around `coordinates`, and the
        figure shows them.
    explained, adjusted, conditioned : float
        The model's share of the total sum of squares; that less what chance gives; and the share
        of the conditions.
    variables : FittedVariables
        The model's covariates as arrows, and its factors as centroids.
    test : Permanova
        The test of the model and of each term, after the conditions.
    """

    eigenvalues: Floats
    shares: Floats
    scores: Floats
    explained: float
    adjusted: float
    conditioned: float
    variables: FittedVariables
    test: Permanova

    @property
    def recipe(self) -> NoReturn:
        """Refused, as is `placer`: dissimilarities alone do not give this map."""
        raise InputError(
            "A dbRDA is made from a model, so it cannot be saved, refitted or given new objects. "
            "Its `test` assesses it, and `to_polars` gives its coordinates."
        )

    placer = recipe

    def summary(self) -> str:
        """Give the model's share of the variation, and its test."""
        size = f"{counted(len(self.labels), 'object')} in {counted(self.dims, 'dimension')}"
        held = f", after {self.conditioned:.1%} for the conditions" if self.conditioned else ""
        shares = f"{self.explained:.1%} of the variation (adjusted {self.adjusted:.1%}){held}"
        return f"dbRDA of {size}: the model accounts for {shares}\n{self.test.summary()}"


def dbrda(
    data: Any,
    formula: Any,
    *,
    metadata: Any = None,
    condition: str | None = None,
    dims: int = 2,
    tests: str = "sequential",
    units: Any = None,
    strata: Any = None,
    permutations: int = 999,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> RedundancyMap:
    """Map the part of some dissimilarities that a model accounts for.

    The axes are the eigenvectors of H G H, where G is the doubly centred matrix of −δ²/2 and H
    projects on the model's columns, less the conditions. Costs what `permanova` does.

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
        No pair may be missing.
    formula : str
        The model, as in `permanova`. Objects that lack a value are left out.
    condition : str, optional
        A formula of the terms whose effects are removed first.
    dims : int
        The most axes to keep. There are no more than the model has positive eigenvalues.
    metadata, tests, units, strata, permutations, seed, executor, n_jobs : optional
        As in `permanova`.

    Returns
    -------
    RedundancyMap
        `plot.dbrda` draws it.

    Examples
    --------
    >>> import proxmap as pm
    >>> d, sites = pm.dissimilarities(pm.example("meadows"), "bray"), pm.example("meadows-sites")
    >>> found = pm.dbrda(d, "management + nitrogen", metadata=sites, condition="moisture")
    >>> found.coordinates.shape, len(found.eigenvalues)
    ((30, 2), 3)
    """
    check_choice("tests", tests, TESTS)
    dims, runs = check_count("dims", dims), Runs(check_permutations(permutations), seed, executor)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        table = outside_columns(
            metadata, d.labels, unused_texts(d), formula, condition, units, strata
        )
        model, design = read_study(formula, units, strata, table, d.labels, "formula", condition)
        problem = Problem.of(d, model, design, None, 0)
        found = redundancy_map(d, problem, problem.test(tests, runs, spreads=False), dims)
    if found is None:
        raise InputError("The model accounts for none of the variation, so it has no axis to map.")
    return found


@one_blas_thread()
def redundancy_map(
    d: Dissimilarities, problem: Problem, test: Permanova, dims: int
) -> RedundancyMap | None:
    """Map a model that was tested, unless it accounts for nothing."""
    pairs, model, n = problem.pairs, problem.model, problem.pairs.objects
    held = model.basis(range(model.conditions))
    basis = model.basis(model.tested, range(model.conditions))
    fitted = pairs.times(basis)
    fitted -= fitted.mean(axis=0) + held @ (held.T @ fitted)
    values, axes = np.linalg.eigh(basis.T @ fitted)
    values, axes = values[::-1], axes[:, ::-1]
    if not (positive := np.count_nonzero(values > TIE * pairs.total)):
        return None
    points = basis @ axes[:, :positive] * np.sqrt(values[:positive])
    settle_axes(points, values[:positive], None)
    points = points[:, :dims]
    scores = fitted @ (basis.T @ points) / values[: points.shape[1]]
    conditioned = float((held * pairs.times(held)).sum() / pairs.total)
    # The adjusted R² of the conditions and the model together, less that of the conditions alone.
    left = (1 - conditioned) / (n - 1 - held.shape[1]) - test.residual.r_squared / test.residual.df
    rows = np.argsort(problem.positions)
    kept = d if n == len(d) else d.take(problem.positions[rows])
    coordinates = points[rows] * pairs.unit
    return RedundancyMap(
        coordinates=coordinates,
        labels=kept.labels,
        method="dbrda",
        fit=score(WeightedPairs(kept), coordinates, Ratio()),
        notes=test.notes,
        dissimilarities=kept,
        eigenvalues=values * pairs.unit * pairs.unit,
        shares=values / pairs.total,
        scores=scores[rows] * pairs.unit,
        explained=test.r_squared,
        adjusted=left * (n - 1),
        conditioned=conditioned,
        variables=describe(
            points * pairs.unit, _variables(problem), Sample(np.arange(n), np.ones(n), n)
        ),
        test=test,
    )


def _variables(problem: Problem) -> Table:
    """Return the variables of the tested terms as a table."""
    variables = problem.model.tested_variables
    numbers = {x.name: x.values for x in variables if x.values is not None}
    texts = {x.name: [x.levels[at] for at in x.codes] for x in variables if x.levels}
    values = side_by_side(numbers, len(problem.labels))
    return Table(values, problem.labels, numbers, metadata=texts)
