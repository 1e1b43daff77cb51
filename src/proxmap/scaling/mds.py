"""Stress-based scaling: the public call, its checks and its notes."""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, check_choice, check_count, counted
from proxmap.inputs import as_dissimilarities
from proxmap.options import choices_of
from proxmap.scaling import landmarks
from proxmap.scaling.constrained import ConstrainedMap
from proxmap.scaling.constraints import checked_constraint
from proxmap.scaling.degenerate import (
    SOLVERS,
    check_dims,
    heavy_pair_notes,
    is_arbitrary,
    refuse_separate_parts,
    refuse_unseen_weight,
    shape_notes,
    sound_map,
)
from proxmap.scaling.dimensions import choose_dims
from proxmap.scaling.orientation import orient
from proxmap.scaling.pairs import WeightedPairs, chosen_weights, weight_power
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.scoring import checked_coordinates, checked_transformation, scale_and_score
from proxmap.scaling.search import MAX_ITER, Found, Request
from proxmap.scaling.transformations import Ratio

COLLAPSE_CHOICES = choices_of("collapse")
#: Every start's map is kept until the search ends.
MOST_STARTS = 100_000


def mds(
    data: Any,
    dims: int | str = 2,
    *,
    level: str = "ratio",
    ties: str = "primary",
    weights: Any = None,
    constraint: Any = None,
    start: Any = None,
    starts: int | str = "auto",
    seed: int = 0,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    solver: str = "auto",
    collapse: str = "refit",
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Map:
    """Find the map of lowest stress.

    Minimises Σ w (d − d̂)² / Σ w d² over the coordinates and over the disparities d̂ that the level
    allows. Each step costs O(n² × dims). An exact fit holds 4 bytes a pair at ratio level, 8 at
    interval level and about 28 at ordinal level, or up to 74 with weights and secondary ties.
    A landmark fit costs O(n).

    Parameters
    ----------
    data : Dissimilarities, Table, Sources, array or data frame
        A table is measured with the defaults of `dissimilarities`. NaN is a missing pair.
    dims : int or "auto"
        The number of axes. "auto" adds axes while they lower stress more than chance does.
    level : {"ratio", "interval", "spline", "ordinal"}
        d̂ is bδ; a + bδ, increasing and not negative; a rising quadratic spline of δ; or any
        non-decreasing function of δ.
    ties : {"primary", "secondary"}
        Whether tied dissimilarities may get different disparities at ordinal level, or may not.
    weights : matrix or float, optional
        A weight for each pair, or a power of δ; −1 gives Sammon's map.
    constraint : table of variables, or "sphere", optional
        Hold the coordinates to Z C, for these centred variables Z, in which text is a factor; or
        all points equally far from one centre. The result is a `ConstrainedMap`, always exact.
    start : array, data frame or Map of shape (n, dims), "classical" or "random", optional
        The first start, and the only one unless `starts` is a number.
    starts : int or "auto"
        How many descents to run: from the classical map or a summary's maps, from annealed clouds,
        and from the best maps so far, disturbed. "auto" ends once the best map has recurred, or
        at a limit set by the problem's size, never by the clock.
    seed : int
        The same seed gives the same map, whatever the threads, the unit or the order of the rows.
    max_iter : int
        The most steps of one descent.
    tol : float, optional
        Stop once the squared stress falls by less than this share, three steps running. By default
        small problems go on to the limit of float64, and large ones to about 1e-6.
    solver : {"auto", "exact", "landmarks"}
        "auto" fits a sample of a large table exactly, and places the other rows against it.
    collapse : {"refit", "keep"}
        What to do with an ordinal map in which groups of objects shrink to dots. "refit" mixes in
        a little ratio stress, and says so.
    executor : concurrent.futures.Executor, optional
        Where the starts run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Map
        Centred, on principal axes, and scaled so that its distances match the dissimilarities.

    Examples
    --------
    >>> import proxmap as pm
    >>> cities = pm.Dissimilarities([548, 289, 576, 586, 493, 195, 392, 427, 776, 577])
    >>> round(pm.mds(cities).stress1, 3), round(pm.mds(cities, level="ordinal").stress1, 3)
    (0.024, 0.0)
    """
    transformation = checked_transformation(level, ties)
    check_choice("solver", solver, SOLVERS)
    mend, effort = mends(collapse), checked_effort(starts, seed, max_iter, tol, executor)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        if isinstance(dims, str) and dims == "auto":
            dims, note = choose_dims(d, level=level, ties=ties, weights=weights, seed=seed)
            d = d.with_notes(note)
        dims = check_dims(dims)
        request = Request(
            dims, transformation, start=checked_start(start, d.labels, dims), **effort
        )
        if start is not None and request.starts is None:
            request = replace(request, starts=1)
        if constraint is not None:
            if solver == "landmarks":
                raise InputError("A `constraint` needs all pairs. Set `solver` to exact.")
            return _constrained(d, request, weights, mend, constraint)
        takes_sample = weights is None or weight_power(weights) is not None
        if solver == "landmarks" and not takes_sample:
            raise InputError("A matrix of `weights` needs all pairs. Set `solver` to exact.")
        if solver == "landmarks" or (
            solver == "auto" and takes_sample and landmarks.needs_landmarks(d, transformation)
        ):
            fit_sample = partial(_fit_sample, d.labels, request, weights, mend)
            return landmarks.landmark_map(d, fit_sample, seed=seed)
        return _exact(d, request, weights, mend)


def mends(collapse: str) -> bool:
    """Whether the `collapse` option asks for a refit."""
    check_choice("collapse", collapse, COLLAPSE_CHOICES)
    return collapse == "refit"


def checked_effort(
    starts: object, seed: object, max_iter: object, tol: object, executor: Executor | None
) -> dict[str, Any]:
    """Return the options that say how hard to search, as a `Request` takes them."""
    is_auto = isinstance(starts, str) and starts == "auto"
    return {
        "starts": None if is_auto else check_count("starts", starts, highest=MOST_STARTS),
        "seed": check_count("seed", seed, lowest=0),
        "max_iter": check_count("max_iter", max_iter, lowest=0),
        "tol": checked_tol(tol),
        "executor": executor,
    }


def checked_start(start: Any, labels: Labels, dims: int | None) -> Floats | str:
    """Return a start's name, or its coordinates in the labels' order."""
    if start is None or isinstance(start, str):
        check_choice("start", start or "classical", ("classical", "random"))
        return start or "classical"
    points = checked_coordinates(start, labels, "`start`")
    if dims not in (None, points.shape[1]):
        axes = counted(points.shape[1], "axis", "axes")
        raise InputError(f"`start` has {axes}, but `dims` is {dims}. Make them agree.")
    if len(points) > 1 and (points == points[0]).all():
        raise InputError("All points of `start` lie on one spot. Spread them, or leave it out.")
    return points


def checked_tol(tol: object) -> float | None:
    """Return the tolerance, if one is given."""
    if tol is None:
        return None
    if isinstance(tol, Real) and 0 <= float(tol) < 1:
        return float(tol)
    raise InputError(f"`tol` must be a number from 0 up to 1, not {tol!r}.")


def _fit_sample(
    labels: Labels, request: Request, weights: Any, mend: bool, sample: Dissimilarities
) -> Map:
    if not isinstance(request.start, str):
        request = replace(request, start=request.start[sample.labels.find_in(labels, "`start`")])
    elif request.starts is None:
        request = replace(request, starts=landmarks.STARTS)
        if not request.transformation.is_metric:
            # The cheaper level settles where the clusters lie.
            metric = _exact(sample, replace(request, transformation=Ratio()), weights, mend)
            request = replace(request, start=metric.coordinates, starts=1)
    return _exact(sample, request, weights, mend)


def _constrained(
    d: Dissimilarities, request: Request, weights: Any, mend: bool, given: Any
) -> ConstrainedMap:
    constraint, notes = checked_constraint(given, d.labels, request.dims)
    free = _exact(d, request, weights, mend)
    held = _exact(d.with_notes(*notes), replace(request, configuration=constraint), weights, mend)
    if held.energy < free.energy:
        # The free search has missed a map that is open to it too.
        again = _exact(d, replace(request, start=held.coordinates, starts=1), weights, mend)
        free = min(free, again, key=lambda each: each.energy)
    return ConstrainedMap.of(held, constraint, free)


def _exact(d: Dissimilarities, request: Request, weights: Any, mend: bool) -> Map:
    pairs, transformation = WeightedPairs(d, chosen_weights(d, weights)), request.transformation
    # First, since the other checks read every pair.
    require_memory(
        transformation.bytes_per_pair(pairs) * pairs.count,
        f"An exact fit of {pairs.objects:,} objects",
        "Use fewer objects, or give a table and leave `solver` at auto.",
    )
    refuse_separate_parts(pairs, d.labels)
    refuse_unseen_weight(pairs, d.labels)
    found = sound_map(pairs, d.labels, request, mend)
    oriented = orient(found.coordinates, d.labels.ranks)
    coordinates, fit = scale_and_score(pairs, oriented, transformation)
    notes = [*d.notes, *shape_notes(pairs, coordinates), *found.notes]
    if weights is not None and not transformation.is_proportional:
        notes += heavy_pair_notes(pairs, coordinates, d.labels)
    return Map(
        coordinates=coordinates,
        labels=d.labels,
        fit=fit,
        seed=request.seed,
        arbitrary=is_arbitrary(pairs, request.dims),
        notes=(*notes, *search_notes(found, fit)),
        dissimilarities=d,
        weights=pairs.weights,
        weight_power=weight_power(weights),
        **history(found),
    )


def history(found: Found) -> dict[str, Any]:
    """Return what a `Map` tells of its search."""
    return {
        "method": found.transformation.name,
        "metric_share": found.transformation.metric_share,
        "iterations": found.steps,
        **{
            name: getattr(found, name)
            for name in ("converged", "starts", "best_found", "collapsed")
        },
    }


def search_notes(found: Found, fit: Fit) -> list[Note]:
    """Say where a map should not be taken at its stress."""
    notes, transformation = [], found.transformation
    if not found.converged:
        text = (
            f"The map has not converged: stress was still falling after "
            f"{counted(found.steps, 'step')}. Raise `max_iter`."
        )
        notes.append(Note("not-converged", text))
    is_thin = fit.quotient < transformation.least_quotient and len(found.coordinates) > 2
    if is_thin and not transformation.is_metric:
        text = (
            f"There are only {fit.quotient:.2g} observed pairs for each coordinate, so a low "
            f"{fit.level} stress means little. Use fewer `dims`, or ratio level."
        )
        notes.append(Note("few-pairs", text))
    return notes
