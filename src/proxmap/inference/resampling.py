"""How uncertain each point is: the jackknife of the objects, and the bootstrap of the sources."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.labels import Labels
from proxmap.core.matrices import object_count, pair_objects, pairs_among, upper_triangle
from proxmap.core.questionnaires import MOST_RESAMPLED, ItemDissimilarities, item_pairs
from proxmap.core.result import Note, Result
from proxmap.core.seeds import Stream, generator
from proxmap.core.sources import Sources
from proxmap.core.threads import checkpoint, one_blas_thread, run_tasks, spans, using_threads
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.inference.procrustes import as_points, best_motion, mapped_data
from proxmap.inputs import as_sources
from proxmap.scaling.mds import mds
from proxmap.scaling.recipe import MapRecipe
from proxmap.scaling.result import Map
from proxmap.scaling.rotation import unit_sized

# So many refits give a standard error to about a tenth, and of so many objects take seconds.
_MOST_REFITS, _MOST_OBJECTS = 100, 2000
# So many short fits are worth handing to a thread.
_RESAMPLES_A_TASK = 25
# So many points draw an ellipse without visible corners.
_OUTLINE_POINTS = 64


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
        refit = partial(_refit, map.recipe.among(order), values, weights, points)
        kept = [np.flatnonzero(turns != turn) for turn in range(refits)]
        maps = np.array(run_tasks(refit, kept, executor=executor, task="Leaving objects out"))
    variances = np.nanvar(maps, axis=0).sum(axis=1)[d.labels.ranks]
    errors = np.sqrt((refits - 2) * variances)
    text = f"The jackknife left out {refits} random sets of objects, not each object alone."
    return Stability(
        labels=map.labels,
        displacement=errors * size,
        relative=errors * np.sqrt(n),
        stability=float(1 - variances.sum()),
        refits=refits,
        notes=(Note("grouped-jackknife", text),) if refits < n else (),
    )


def _refit(
    recipe: MapRecipe, values: Floats, weights: Floats | None, points: Floats, kept: Integers
) -> Floats:
    """Return the map of some objects laid over the whole one, with NaN for the others."""
    weights = None if weights is None else pairs_among(weights, kept)
    fitted = recipe.among(kept).refit(pairs_among(values, kept), weights, points[kept])
    laid = np.full(points.shape, np.nan)
    laid[kept] = best_motion(points[kept], fitted).apply(fitted)
    return laid


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Regions(Result):
    """An ellipse around each point: all x with (x − c)ᵀ C⁻¹ (x − c) ≤ radius².

    Attributes
    ----------
    map : Map
        The map of all sources.
    labels : sequence of str
    centres : ndarray of shape (n, dims)
        c, the map's coordinates.
    shapes : ndarray of shape (n, dims, dims)
        C / unit², where `unit` is the map's size; `covariances` gives C itself.
    radius, confidence : float
    resamples : int
    notes : tuple of Note
    """

    map: Map
    labels: Labels
    centres: Floats
    shapes: Floats
    unit: float
    radius: float
    confidence: float
    resamples: int
    notes: tuple[Note, ...] = ()

    @property
    def covariances(self) -> Floats:
        """Each point's covariance over the resamples, widened where few sources rated it."""
        return self.shapes * self.unit * self.unit

    @property
    def half_axes(self) -> Floats:
        """The half-lengths of each region's axes, the longest first."""
        spreads = np.maximum(np.linalg.eigvalsh(self.shapes)[:, ::-1], 0)
        return self.radius * self.unit * np.sqrt(spreads)

    def outlines(self, axes: tuple[int, int] = (0, 1)) -> Floats:
        """Return each region's shadow on two axes, as a closed curve of shape (n, 64, 2)."""
        shown = list(axes)
        spreads, directions = np.linalg.eigh(self.shapes[:, shown][:, :, shown])
        angles = np.linspace(0, 2 * np.pi, _OUTLINE_POINTS)
        circle = np.stack([np.cos(angles), np.sin(angles)], axis=1) * self.radius * self.unit
        stretched = circle * np.sqrt(np.maximum(spreads, 0))[:, None, :]
        return self.centres[:, None, shown] + stretched @ directions.transpose(0, 2, 1)

    def contains(self, points: Any) -> np.ndarray:
        """Tell whether each of n points, in the map's frame, lies in its object's region."""
        labels, given = as_points(points)
        if given.shape[1] != self.map.dims:
            raise InputError(f"`points` has {given.shape[1]} columns for {self.map.dims} axes.")
        away = (given[self.labels.rows_in(labels, "`points`")] - self.centres) / self.unit
        shapes = self.shapes + 1e-14 * np.eye(self.map.dims)
        squares = np.einsum("ia,ia->i", away, np.linalg.solve(shapes, away[..., None])[..., 0])
        return np.asarray(squares <= self.radius**2)

    def summary(self) -> str:
        """Give the regions' usual size, and name the largest."""
        longest = self.half_axes[:, 0]
        return (
            f"{self.confidence * 100:g}% regions from {counted(self.resamples, 'resample')}: "
            f"median half-length {np.median(longest):.3g}, largest for "
            f"{self.labels[int(longest.argmax())]} ({longest.max():.3g})"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return each point, and the half-lengths of its region's axes."""
        lengths = {f"half_axis{k}": values for k, values in enumerate(self.half_axes.T, 1)}
        return {**self.map.to_dict(), **lengths}


def bootstrap_regions(
    sources: Any,
    map: Map | None = None,
    *,
    dims: int = 2,
    level: str = "ratio",
    ties: str = "primary",
    confidence: float = 0.95,
    resamples: int = 400,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Regions:
    """Put a confidence region around each point of the map of several sources.

    The K sources, or a questionnaire's respondents, are drawn K times with replacement and mapped
    again. That map is moved, turned and scaled onto the original. A point's positions give a
    covariance C, and its region is Hotelling's: radius² = K p / (K − p) × F(p, K − p) in p
    dimensions, which allows for how few the sources are. Costs one short descent for each resample.

    Parameters
    ----------
    sources : Sources, ItemDissimilarities, or a sequence or mapping of matrices
    map : Map, optional
        A map of these sources, whose method and dimensions are then used. By default, `mds` of
        their mean with `dims`, `level` and `ties`.
    dims, level, ties
        As in `mds`.
    confidence : float
        The share of repeated studies in which a region should hold its point's true position.
    resamples : int
    seed : int
    executor : concurrent.futures.Executor, optional
        Where the resamples run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Regions

    Examples
    --------
    >>> import proxmap as pm
    >>> regions = pm.bootstrap_regions(pm.example("drinks"), level="ordinal", resamples=50)
    >>> regions.outlines().shape[1:], bool(regions.contains(regions.map.coordinates).all())
    ((64, 2), True)
    """
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise InputError(f"`confidence` must lie between 0 and 1, like 0.95, not {confidence!r}.")
    resamples = check_count("resamples", resamples, lowest=20, highest=100_000)
    if map is not None and not isinstance(map, Map):
        raise InputError(f"`map` must be a map of the sources, not {type(map).__name__}.")
    is_questionnaire = isinstance(sources, ItemDissimilarities)
    sources = sources if is_questionnaire else as_sources(sources)
    panel = (_Answers if is_questionnaire else _Ratings).of(sources)
    count = len(panel.values)
    drawn = min(count, MOST_RESAMPLED) if is_questionnaire else count
    if len(sources.labels) < 2:
        raise InputError("Regions need two objects or more, and the sources have only one.")
    with using_threads(n_jobs):
        map = map or mds(sources, dims, level=level, ties=ties, seed=seed, executor=executor)
        if count <= map.dims:
            raise InputError(
                f"Regions in {counted(map.dims, 'dimension')} need at least {map.dims + 1} "
                f"sources, and there are {count}. Add sources, or use fewer `dims`."
            )
        if map.algorithm == "indscal":
            raise InputError("Regions are for the map of the sources' mean. Leave `map` out.")
        rows = sources.labels.find_in(map.labels, "`map`")[sources.labels.order]
        unit = float(np.abs(map.coordinates[rows]).max()) or 1.0
        everyone = np.nan_to_num(panel.pooled(np.arange(count))[0])
        resampler = _Resampler(
            panel, drawn, everyone, map.coordinates[rows] / unit, seed, map.recipe.among(rows)
        )
        parts = run_tasks(
            resampler, spans(resamples, _RESAMPLES_A_TASK), executor=executor, task="Resampling"
        )
    # A variance falls in proportion to the number of respondents.
    shapes = _covariances(np.concatenate(parts))[sources.labels.ranks] * (drawn / count)
    raters = panel.raters()[sources.labels.ranks]
    radius = float(_radius(confidence, np.array(count), map.dims))
    widening = _radius(confidence, np.maximum(raters, map.dims + 1), map.dims) / radius
    text = f"Each resample drew {drawn:,} respondents, and the regions were shrunk to suit all."
    notes = [Note("smaller-resamples", text)] * (drawn < count)
    if few := sources.labels.take(np.flatnonzero(raters <= map.dims)):
        text = f"Too few sources rated {listed(few)} for a region that can be trusted."
        notes.append(Note("few-raters", text))
    # The map's own order, which may differ from that of the sources.
    order = map.labels.find_in(sources.labels, "`sources`")
    return Regions(
        map=map,
        labels=map.labels,
        centres=map.coordinates,
        shapes=(shapes * widening[:, None, None] ** 2)[order],
        unit=unit,
        radius=radius,
        confidence=float(confidence),
        resamples=resamples,
        notes=tuple(notes),
    )


@dataclass(frozen=True)
class _Ratings:
    """Each source's dissimilarities. Sources and objects are in canonical order."""

    #: With 0 for a gap.
    values: Floats
    is_rated: Floats

    @classmethod
    def of(cls, sources: Sources) -> "_Ratings":
        order = sources.labels.order
        values = np.array([pairs_among(sources.values[k], order) for k in sources.names.order])
        return cls(np.nan_to_num(values), 1.0 - np.isnan(values))

    def pooled(self, drawn: Integers) -> tuple[Floats, Floats]:
        """Return δ of some sources, NaN where they have none, and each pair's number of ratings."""
        times = np.bincount(drawn, minlength=len(self.values)).astype(np.float64)
        ratings = times @ self.is_rated
        return times @ self.values / np.where(ratings > 0, ratings, np.nan), ratings

    def raters(self) -> np.ndarray:
        """Count the sources that rated each object."""
        return np.sum([_has_pairs(row) for row in self.is_rated], 0)


@dataclass(frozen=True)
class _Answers:
    """A questionnaire's answers, in canonical order, with the methods of `_Ratings`."""

    values: Floats

    @classmethod
    def of(cls, items: ItemDissimilarities) -> "_Answers":
        return cls(items.scores(items.labels.order))

    def pooled(self, drawn: Integers) -> tuple[Floats, Floats]:
        return item_pairs(self.values[drawn])

    def raters(self) -> np.ndarray:
        return np.asarray(np.count_nonzero(~np.isnan(self.values), axis=0))


@dataclass(frozen=True)
class _Resampler:
    """Maps resamples of a panel."""

    panel: _Ratings | _Answers
    drawn: int
    #: δ of the whole panel, which stands in, without weight, for a pair that a resample lacks.
    everyone: Floats
    centres: Floats
    seed: int
    recipe: MapRecipe

    def __call__(self, span: tuple[int, int]) -> Floats:
        count, random = len(self.panel.values), generator(self.seed, Stream.BOOTSTRAP, span[0])
        maps = np.full((span[1] - span[0], *self.centres.shape), np.nan)
        with one_blas_thread():
            for points in maps:
                checkpoint()
                values, ratings = self.panel.pooled(random.integers(count, size=self.drawn))
                # An object that none of the drawn sources rated has no position this time.
                if (held := _has_pairs(ratings)).any():
                    values = np.where(ratings > 0, values, self.everyone)
                    weights = self.recipe.weights(values, ratings)
                    fitted = self.recipe.refit(values, weights, self.centres)[held]
                    points[held] = best_motion(self.centres[held], fitted).apply(fitted)
        return maps


def _has_pairs(ratings: Floats) -> np.ndarray:
    """Tell for each object whether any of its pairs has a rating."""
    n = object_count(len(ratings))
    return np.bincount(np.concatenate(pair_objects(n, np.flatnonzero(ratings))), minlength=n) > 0


def _covariances(maps: Floats) -> Floats:
    """Return each object's covariance over the maps that have it."""
    counts = np.count_nonzero(~np.isnan(maps[:, :, 0]), axis=0)[:, None]
    away = np.nan_to_num(maps - np.nansum(maps, axis=0) / np.maximum(1, counts))
    return np.asarray(np.einsum("ria,rib->iab", away, away) / np.maximum(1, counts - 1)[:, None])


def _radius(confidence: float, sources: np.ndarray, dims: int) -> Floats:
    from scipy.special import fdtri

    quantile = fdtri(dims, sources - dims, confidence)
    return np.asarray(np.sqrt(sources * dims / (sources - dims) * quantile))
