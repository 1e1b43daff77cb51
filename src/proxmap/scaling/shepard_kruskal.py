"""The textbook's iteration for an ordinal map, step by step."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.result import Note
from proxmap.errors import InputError, check_count, counted
from proxmap.inputs import as_dissimilarities
from proxmap.scaling.degenerate import check_dims, is_arbitrary, refuse_separate_parts, shape_notes
from proxmap.scaling.loss import UNCAPPED, axes_and_forces, stress_pass, unwrap, wrap
from proxmap.scaling.mds import checked_start, checked_tol, mds
from proxmap.scaling.orientation import orient
from proxmap.scaling.pairs import WeightedPairs, chosen_weights
from proxmap.scaling.problem import blank, scatter
from proxmap.scaling.result import Map
from proxmap.scaling.scoring import checked_transformation, scale_and_score
from proxmap.scaling.transformations import Ordinal, Transformation

# The iteration diverges if stress ends this share above its lowest, and by more than rounding.
_RISE, _ROUNDING = 0.01, 1e-9


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IteratedMap(Map):
    """A `Map` with the record of its iteration.

    Attributes
    ----------
    history : ndarray of shape (iterations + 1,)
        Stress-1 of the start, and after each step; with weights, the energy.
    path : ndarray of shape (iterations + 1, n, dims)
        The points at those times, with the start's centre and size.
    moves : ndarray of shape (iterations, n, dims)
        Each step's moves, before the map is stretched to that size again.
    step : float
        The step α that was used.
    """

    history: Floats
    path: Floats
    moves: Floats
    step: float


def shepard_kruskal(
    data: Any,
    dims: int | None = None,
    *,
    start: Any = None,
    step: float | None = None,
    max_iter: int = 100,
    tol: float = 1e-9,
    ties: str = "primary",
    weights: Any = None,
) -> IteratedMap:
    """Run the Shepard-Kruskal iteration as textbooks teach it. For real work, use `mds`.

    Each round fits disparities d̂ to the distances d by PAV, moves every point by
    xᵢ ← xᵢ + α Σⱼ (1 − d̂ᵢⱼ / dᵢⱼ)(xⱼ − xᵢ), and rescales the map so that it does not shrink away.
    A round costs O(n² log n).

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
    dims : int, optional
        The number of axes: those of `start`, or else 2.
    start : array, data frame or Map of shape (n, dims), optional
        The classical map by default.
    step : float, optional
        α. The default, 1/n, never raises the stress; the textbooks' 0.2 diverges beyond about ten
        objects.
    max_iter : int
        The most steps to take.
    tol : float
        Stop once a step changes stress-1 by less than this.
    ties : {"primary", "secondary"}
        Whether tied dissimilarities may get different disparities, or may not.
    weights : matrix or float, optional
        The pairs' weights, or a power of δ, as in `mds`.

    Returns
    -------
    IteratedMap
        A `Map` that also has `history`, `path` and `moves`.

    Examples
    --------
    >>> import proxmap as pm
    >>> cities = pm.Dissimilarities([548, 289, 576, 586, 493, 195, 392, 427, 776, 577])
    >>> start = [[1, -1.6], [-1.1, 0.8], [-0.8, 0.9], [-0.1, 0], [1, -0.1]]
    >>> pm.shepard_kruskal(cities, start=start, step=0.2).history[:3].round(2)
    array([0.42, 0.33, 0.26])
    """
    ordinal = checked_transformation(Ordinal.name, ties)
    dims = None if dims is None else check_dims(dims)
    max_iter, tol = check_count("max_iter", max_iter, lowest=0), checked_tol(tol) or 0.0
    d = as_dissimilarities(data)
    step = 1 / len(d) if step is None else step
    if not (isinstance(step, Real) and 0 < step <= 100):
        raise InputError(f"`step` must be a number above 0 and up to 100, not {step!r}.")
    pairs = WeightedPairs(d, chosen_weights(d, weights))
    refuse_separate_parts(pairs, d.labels)
    points = _start(d, start, dims)
    centre = points.mean(axis=0)
    # The work is done at unit size, where no square overflows.
    unit = np.abs(points - centre).max() or 1.0
    points = (points - centre) / unit
    size = np.linalg.norm(points)
    history: list[float] = []
    path, moves = [], []
    while True:
        points = points - points.mean(axis=0)
        points *= size / (np.linalg.norm(points) or 1.0)
        path.append(centre + unit * points)
        stress1, gradient = _round(d, points, ordinal, pairs.weights)
        converged = stress1 <= tol or (bool(history) and abs(history[-1] - stress1) <= tol)
        history.append(stress1)
        if converged or len(history) > max_iter:
            break
        moves.append(-step * unit * gradient)
        points = points - step * gradient
        progress.report("Shepard-Kruskal steps", len(history), max_iter)
    coordinates, fit = scale_and_score(pairs, orient(points, d.labels.ranks), ordinal)
    return IteratedMap(
        coordinates=coordinates,
        labels=d.labels,
        method=ordinal.name,
        fit=fit,
        algorithm="shepard-kruskal",
        converged=converged,
        iterations=len(history) - 1,
        arbitrary=is_arbitrary(pairs, points.shape[1]),
        notes=(*d.notes, *shape_notes(pairs, coordinates), *_doubts(history, converged, len(d))),
        dissimilarities=d,
        weights=pairs.weights,
        history=np.array(history),
        path=np.array(path),
        moves=np.array(moves).reshape(-1, *points.shape),
        step=float(step),
    )


def _start(d: Dissimilarities, start: Any, dims: int | None) -> Floats:
    if start is None or isinstance(start, str):
        # No steps: just the named start, which copes with missing pairs.
        named = start or "classical"
        return mds(d, dims or 2, start=named, max_iter=0, solver="exact").coordinates
    return np.asarray(checked_start(start, d.labels, dims))


def _round(
    d: Dissimilarities, points: Floats, ordinal: Transformation, weights: Floats | None
) -> tuple[float, Floats]:
    """Return the points' stress-1, and Σⱼ (1 − d̂ᵢⱼ / dᵢⱼ)(xᵢ − xⱼ) for each."""
    n, dims = points.shape
    if not points.any():
        return 0.0, points
    _, distances, disparities, masses = ordinal.pair_fit(d, points, weights)
    targets, laid_masses = blank(n, np.float64), blank(n, np.float64)
    scatter(np.nan_to_num(disparities), 0, n - 1, np.arange(n), targets)
    scatter(masses, 0, n - 1, np.arange(n), laid_masses)
    (axes, sums), gradient = axes_and_forces(targets, dims), np.zeros((dims, n))
    wrap(points.T.copy(), axes)
    misfit = stress_pass(axes, targets, laid_masses, np.arange(n // 2), 1.0, UNCAPPED, sums)
    unwrap(sums, np.ones(n), 1.0, 0.0, gradient)
    return float(np.sqrt(misfit / np.sum(masses * distances**2))), gradient.T


def _doubts(history: list[float], converged: bool, objects: int) -> list[Note]:
    if history[-1] > min(history) * (1 + _RISE) + _ROUNDING:
        text = (
            f"Stress rose from {min(history):.4f} to {history[-1]:.4f}: the iteration diverges. "
            f"Lower `step`; 1/n = {1 / objects:.3g} is always safe."
        )
        return [Note("diverged", text)]
    if not converged:
        steps = counted(len(history) - 1, "step")
        text = f"The map has not converged after {steps}. Raise `max_iter`, or use `mds`."
        return [Note("not-converged", text)]
    return []
