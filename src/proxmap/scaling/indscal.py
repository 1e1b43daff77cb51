"""INDSCAL: one map for several sources, each of which weighs its axes in its own way."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from proxmap.core.arrays import Floats, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import InputError, listed
from proxmap.inputs import as_sources
from proxmap.scaling import degenerate
from proxmap.scaling.configurations import SourceWeights
from proxmap.scaling.mds import checked_effort, history, mends, search_notes
from proxmap.scaling.orientation import FLAT, settle_axes
from proxmap.scaling.pairs import WeightedPairs, chosen_weights
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.scoring import checked_transformation, scale_and_score
from proxmap.scaling.search import MAX_ITER, Found, Request

# Sources whose shares of an axis differ by less than this leave the axes free to turn.
_ALIKE_SHARES = 0.01


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class IndividualMap(Map):
    """A `Map` common to several sources. Its figures pool theirs, by their numbers of ratings.

    Attributes
    ----------
    source_names : sequence of str
    source_weights : ndarray of shape (sources, dims)
        Source k sees the distance √Σ wₖₐ (xᵢₐ − xⱼₐ)², so its own map is
        ``coordinates * sqrt(source_weights[k])``. Each axis has a mean weight of 1.
    source_stress : ndarray of shape (sources,)
        Stress-1 of each source's own map.
    """

    source_names: Labels
    source_weights: Floats
    source_stress: Floats

    def rotated(self, to: Any) -> NoReturn:
        """Refuse, since the sources' weights belong to these very axes."""
        raise InputError(
            "The sources weigh the very axes of an INDSCAL map, so it cannot be turned."
        )

    def summary(self) -> str:
        """Give the map's size and fit, and the source that fits worst."""
        worst = int(self.source_stress.argmax())
        return (
            f"{super().summary()}\nINDSCAL of {len(self.source_names):,} sources; "
            f"{self.source_names[worst]} fits worst, with stress-1 {self.source_stress[worst]:.4f}"
        )


def indscal(
    sources: Any,
    dims: int = 2,
    *,
    level: str = "ratio",
    ties: str = "primary",
    starts: int | str = "auto",
    seed: int = 0,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    collapse: str = "refit",
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> IndividualMap:
    """Find a common map, and how much each source weighs each of its axes.

    Source k sees dᵢⱼ = √Σ wₖₐ (xᵢₐ − xⱼₐ)² and has a transformation of its own, so its use of the
    rating scale does not matter. The stress is √(Σ mₖ Sₖ² / Σ mₖ), Sₖ being a source's stress-1 and
    mₖ its number of ratings. The weights fix the axes, so these are sorted by length but not
    rotated. Each step costs O(sources × n² × dims).

    Parameters
    ----------
    sources : Sources, or a sequence or mapping of matrices
        Aligned by label. A source may lack pairs or whole objects.
    dims : int
        The number of axes.
    level, ties, starts, seed, max_iter, tol, collapse, executor, n_jobs
        As in `mds`.

    Returns
    -------
    IndividualMap
        A `Map` that also has `source_names`, `source_weights` and `source_stress`.

    Examples
    --------
    >>> import proxmap as pm
    >>> wide, tall = [4, 1, 17**0.5, 17**0.5, 1, 4], [4, 3, 5, 5, 3, 4]
    >>> both = pm.indscal({"wide": wide, "tall": tall})
    >>> round(both.stress1, 4), both.source_weights.argmax(axis=1)
    (0.0, array([0, 1]))
    """
    transformation, mend = checked_transformation(level, ties), mends(collapse)
    effort = checked_effort(starts, seed, max_iter, tol, executor)
    request = Request(degenerate.check_dims(dims), transformation, SourceWeights, **effort)
    sources = as_sources(sources)
    with using_threads(n_jobs), one_blas_thread():
        own, mean = _own_pairs(sources), sources.mean()
        pooled = WeightedPairs(mean, chosen_weights(mean, None))
        degenerate.refuse_separate_parts(pooled, sources.labels)
        in_order = [own[source] for source in sources.names.order]
        found = degenerate.sound_map(pooled, sources.labels, request, mend, in_order)
        return _result(sources, own, mean, found, request.seed)


def _own_pairs(sources: Sources) -> list[WeightedPairs]:
    require_memory(
        40 * sources.values.size, "INDSCAL of these sources", "Map their mean with `mds`."
    )
    has_gaps = np.isnan(sources.values).any()
    weights = read_only(np.ones(sources.values.shape[1])) if has_gaps else None
    own = [WeightedPairs(values, weights) for values in sources.values]
    if blank := [name for name, p in zip(sources.names, own, strict=True) if not p.summary.largest]:
        raise InputError(
            f"No dissimilarity is above 0 in source {listed(blank)}. Leave such sources out."
        )
    return own


def _result(
    sources: Sources, own: list[WeightedPairs], mean: Dissimilarities, found: Found, seed: int
) -> IndividualMap:
    points, dims = found.coordinates - found.coordinates.mean(axis=0), found.coordinates.shape[1]
    stretches, fits = found.parameters[sources.names.ranks], []
    for stretch, pairs, values in zip(stretches, own, sources.values, strict=True):
        scaled, fit = scale_and_score(pairs, points * stretch, found.transformation)
        # As if all sources used the scale alike: the same root mean square as their mean.
        size = _root_mean_square(values) * _growth(points * stretch, values, mean)
        stretch *= np.abs(scaled).max() / np.abs(points * stretch).max() / size
        fits.append(fit)
    lengths = np.sqrt(np.mean(stretches**2, axis=0))
    points, weights = points * lengths, (stretches / np.where(lengths > 0, lengths, 1)) ** 2
    by_length = np.argsort(-points.std(axis=0), kind="stable")
    points, weights = points[:, by_length], weights[:, by_length]
    points[:, points.std(axis=0) <= FLAT * points.std(axis=0).max()] = 0
    # Distinct spreads, so that only the signs are settled.
    settle_axes(points, np.geomspace(1, 1e-30, dims), sources.labels.ranks)
    coordinates = points * _root_mean_square(mean.condensed())
    fit = _pooled_fit(fits, coordinates.size + weights.size)
    pooled = WeightedPairs(mean)
    notes = (*sources.notes, *degenerate.shape_notes(pooled, coordinates), *found.notes)
    notes += (*_free_axes(weights), *_thin_sources(sources.names, fits, dims))
    return IndividualMap(
        coordinates=coordinates,
        labels=sources.labels,
        fit=fit,
        algorithm="indscal",
        seed=seed,
        arbitrary=degenerate.is_arbitrary(pooled, dims),
        notes=(*notes, *search_notes(found, fit)),
        **history(found),
        dissimilarities=mean,
        weights=mean.weights,
        source_names=sources.names,
        source_weights=weights,
        source_stress=np.array([fit.stress1 for fit in fits]),
    )


def _growth(points: Floats, ratings: Floats, mean: Dissimilarities) -> float:
    """Return how much longer, on a source's map, all rated pairs are than those that it rated."""
    if not (gaps := np.isnan(ratings)).any():
        return 1.0
    a, b = np.triu_indices(len(points), 1)
    squares = np.sum((points[a] - points[b]) ** 2, axis=1)
    own = squares[~gaps].mean()
    return float(squares[~np.isnan(mean.condensed())].mean() / own) ** 0.5 if own else 1.0


def _root_mean_square(values: Floats) -> float:
    largest = np.nanmax(values)
    return float(largest * np.sqrt(np.nanmean((values / largest) ** 2)))


def _pooled_fit(fits: list[Fit], parameters: int) -> Fit:
    ratings = [fit.pairs for fit in fits]
    stress1, stress2, r_squared = np.average(
        [(fit.stress1**2, fit.stress2**2, fit.r_squared) for fit in fits], axis=0, weights=ratings
    ).tolist()
    return replace(
        fits[0],
        stress1=stress1**0.5,
        stress2=stress2**0.5,
        energy=stress1**0.5,
        r_squared=r_squared,
        quotient=sum(ratings) / parameters,
        pairs=sum(ratings),
    )


def _thin_sources(names: Labels, fits: list[Fit], dims: int) -> tuple[Note, ...]:
    thin = [name for name, fit in zip(names, fits, strict=True) if fit.pairs < 2 * dims]
    text = (
        f"With fewer than two ratings for each axis, the weights and the stress of {listed(thin)} "
        "mean little. Leave such sources out, or use fewer `dims`."
    )
    return (Note("thin-sources", text),) if thin else ()


def _free_axes(weights: Floats) -> list[Note]:
    shares = weights / weights.sum(axis=1, keepdims=True)
    if weights.shape[1] == 1 or np.ptp(shares, axis=0).max() > _ALIKE_SHARES:
        return []
    text = "The sources weigh the axes alike, so the axes could be turned at will, as in `mds`."
    return [Note("free-axes", text)]
