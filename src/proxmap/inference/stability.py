"""How far each point moves when other objects are left out."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.labels import Labels
from proxmap.core.matrices import pairs_among, upper_triangle
from proxmap.core.result import Note, Result
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import one_blas_thread, run_tasks, using_threads
from proxmap.errors import InputError, listed
from proxmap.inference.procrustes import best_motion, mapped_data, unit_sized
from proxmap.scaling.recipe import MapRecipe
from proxmap.scaling.result import Map

# So many refits give a standard error to about a tenth, and of so many objects take seconds.
_MOST_REFITS, _MOST_OBJECTS = 100, 2000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Stability(Result):
    """The jackknife of a map.

    Attributes
    ----------
    labels : sequence of str
    displacement : ndarray of shape (n,)
        Each point's jackknife standard error, in the map's units.
    relative : ndarray of shape (n,)
        The same, over the root mean square distance of the points from the map's centre.
    stability : float
        1 − the variance of the points among the refits, over the variance of the map.
    refits : int
    notes : tuple of Note
    """

    labels: Labels
    displacement: Floats
    relative: Floats
    stability: float
    refits: int
    notes: tuple[Note, ...]

    @property
    def least_stable(self) -> Integers:
        """Positions, by falling displacement."""
        return np.lexsort((self.labels.ranks, -self.relative.round(4)))

    def summary(self) -> str:
        """Give the typical error, and name the least stable points."""
        worst = [f"{self.labels[i]} ({self.relative[i]:.0%})" for i in self.least_stable[:3]]
        return (
            f"Jackknife of {self.refits} refits: stability {self.stability:.4f}, median standard "
            f"error {np.median(self.relative):.0%} of the map's radius\n"
            f"Least stable: {listed(worst)}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return each point's standard error."""
        return {"label": self.labels, "displacement": self.displacement, "relative": self.relative}


def jackknife(
    map: Map, *, seed: int = 0, executor: Executor | None = None, n_jobs: int | None = None
) -> Stability:
    """Measure how much each point depends on which other objects are on the map.

    The map is refitted without each object in turn, starting from itself, and each refit is laid
    over it by Procrustes. A point with positions xₖ in m refits has the standard error
    √((m − 1) / m × Σ ‖xₖ − mean x‖²). Above 100 objects, a random hundredth of them is left out
    at a time. Costs up to 100 short fits; for maps of up to 2,000 objects.

    Parameters
    ----------
    map : Map
    seed : int
    executor : concurrent.futures.Executor, optional
        Where the refits run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Stability

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.jackknife(pm.mds(pm.example("cities"))).stability > 0.99
    True
    """
    d, n = mapped_data(map, "jackknife"), len(map.labels)
    if not 4 <= n <= _MOST_OBJECTS:
        raise InputError(
            f"`jackknife` takes maps of 4 to {_MOST_OBJECTS:,} objects, not {n:,}."
            + (" Map a sample of them." if n > 4 else "")
        )
    order = d.labels.order
    points, size = unit_sized(map.coordinates[order])
    if not size:
        raise InputError("All points of the map lie on one spot, so it has no stability.")
    refits = min(n, _MOST_REFITS)
    turns = (
        np.arange(n) if refits == n else generator(seed, Stream.JACKKNIFE).permutation(n) % refits
    )
    with using_threads(n_jobs), one_blas_thread():
        values = upper_triangle(d.block(order, order))
        weights = None if map.weights is None else pairs_among(map.weights, order)
        refit = partial(_refit, map.recipe, values, weights, points)
        kept = [np.flatnonzero(turns != turn) for turn in range(refits)]
        maps = np.array(run_tasks(refit, kept, executor=executor, task="Leaving objects out"))
    variances = np.nanvar(maps, axis=0).sum(axis=1)[d.labels.ranks]
    errors = np.sqrt((refits - 2) * variances)
    text = f"The jackknife left out {refits} random sets of objects, not each object alone."
    return Stability(
        labels=map.labels,
        displacement=read_only(errors * size),
        relative=read_only(errors * np.sqrt(n)),
        stability=float(1 - variances.sum()),
        refits=refits,
        notes=(Note("grouped-jackknife", text),) if refits < n else (),
    )


def _refit(
    recipe: MapRecipe, values: Floats, weights: Floats | None, points: Floats, kept: Integers
) -> Floats:
    """Return the map of some objects laid over the whole one, with NaN for the others."""
    weights = None if weights is None else pairs_among(weights, kept)
    fitted = recipe.refit(pairs_among(values, kept), weights, points[kept])
    laid = np.full(points.shape, np.nan)
    laid[kept] = best_motion(points[kept], fitted).apply(fitted)
    return laid
