"""From checked pairs to the coordinates of lowest stress."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.matrices import pair_count
from proxmap.core.memory import require_memory
from proxmap.core.threads import one_blas_thread
from proxmap.scaling.engine import classes, rounds
from proxmap.scaling.engine.descent import Limits, Minimum, descend
from proxmap.scaling.engine.loss import work_for
from proxmap.scaling.engine.problem import Problem, lay_out
from proxmap.scaling.engine.starts import Starter, classical_start
from proxmap.scaling.fit import ORDER_BYTES, ORDINAL_BYTES, sorted_pairs
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import Pairs, canonical_places, first_twins

MAX_ITER = 2000
#: Up to this many pairs, the best map is finished in float64 on exact ranks.
POLISHED_PAIRS = 2**16
# To tell small and large starts apart, and to finish a large one. The floor is float32's rounding.
_ROUGH = Limits(MAX_ITER, tolerance=1e-5, floor=1e-13)
_ROUGHER = _ROUGH._replace(tolerance=6e-5)
_CLOSE = _ROUGH._replace(steps=2**62, tolerance=5e-6)
#: To polish in float64.
FINE = Limits(500, tolerance=1e-14, floor=1e-26)
# What a loss below this hides is shorter than the axes that `orient` keeps.
_UNSEEN = 1e-17


@dataclass(frozen=True)
class Request:
    """What to search for, and how hard."""

    dims: int
    level: str = "ratio"
    ties: str = "primary"
    #: Coordinates of shape (n, dims), "classical" or "random": the first start.
    start: Floats | str = "classical"
    #: None for a budget that suits the size.
    starts: int | None = None
    seed: int = 0
    max_iter: int = MAX_ITER
    tol: float | None = None
    #: The share of ratio stress that is mixed into ordinal stress.
    metric_share: float = 0.0
    executor: Executor | None = None


class Found(NamedTuple):
    """The best map of a search, at no particular size or angle."""

    coordinates: Floats
    steps: int
    converged: bool
    starts: int
    best_found: int
    metric_share: float = 0.0
    #: Each source's stretch of each axis, where there are sources.
    stretches: Floats | None = None
    collapsed: bool = False


def best_map(pairs: Pairs, ranks: Integers, request: Request, order: PairOrder | None) -> Found:
    """Search, and finish the best map. `ranks` orders objects that the data cannot tell apart."""
    if pairs.survey.largest == 0:
        return Found(np.zeros((pairs.objects, request.dims)), 0, True, 1, 1)
    per_pair = {"ratio": 4, "interval": 8, "ordinal": ORDINAL_BYTES - ORDER_BYTES}
    require_memory(
        (per_pair[request.level] + 4 * pairs.is_weighted) * pairs.count,
        f"An exact fit of {pairs.objects:,} objects",
        "Use fewer objects, or give a table and leave `solver` at auto.",
    )
    places = canonical_places(pairs, ranks, request.seed)
    limits = search_limits(request, pairs.count)
    with one_blas_thread():
        problem = laid_out(pairs, places, request, order, np.float32)
        best, starts, best_found = _search(problem, places, request, limits)
        if pairs.survey.smallest == 0 and not pairs.is_weighted and request.level != "interval":
            best = _with_twins_together(problem, best, first_twins(pairs, places), limits)
        if request.tol is None and pairs.count > POLISHED_PAIRS:
            closer = partial(descend, problem, work_for(problem, request.dims))
            best = continued(closer, best, request, _CLOSE)
        elif request.tol is None:
            problem = laid_out(pairs, places, request, order, np.float64)
            best = _polished(problem, best, request)
    return Found(best.points.T[places], best.steps, best.settled, starts, best_found)


def quick_fit(
    condensed: Floats,
    dims: int,
    *,
    level: str,
    ties: str,
    weights: Floats | None = None,
    start: Floats | None = None,
    starts: int = 1,
    seed: int = 0,
    metric_share: float = 0.0,
) -> tuple[Floats, float]:
    """Return coordinates and their stress-1 (their energy, with weights), to about five digits.

    For the many fits of a resampling method: nothing is checked, repaired or put in order.
    """
    pairs = Pairs(read_only(condensed), weights)
    if pairs.survey.largest == 0:
        return np.zeros((pairs.objects, dims)), 0.0
    first = "classical" if start is None else start
    request = Request(dims, level, ties, first, starts, seed, metric_share=metric_share)
    places = np.arange(pairs.objects)
    order = sorted_pairs(pairs) if level == "ordinal" else None
    with one_blas_thread():
        problem = laid_out(pairs, places, request, order, np.float32)
        best = _search(problem, places, request, search_limits(request, 0)).best
    return best.points.T * pairs.survey.largest, best.loss**0.5


def laid_out(
    pairs: Pairs, places: Integers, request: Request, order: PairOrder | None, dtype: type
) -> Problem:
    """Lay out pairs for searching, in float32, or for finishing, in float64."""
    exact = dtype is np.float64 or pairs.count <= classes.EXACT_PAIRS
    problem = lay_out(pairs, places, request.level, request.ties, order, exact, dtype)
    return problem if order is None else problem._replace(metric_share=request.metric_share)


def search_limits(request: Request, pairs: int) -> Limits:
    """Return when the descent from a start stops."""
    usual = _ROUGH if pairs <= POLISHED_PAIRS else _ROUGHER
    return usual._replace(
        steps=request.max_iter, tolerance=usual.tolerance if request.tol is None else request.tol
    )


def continued(
    descend_from: Callable[[Floats, Limits], Minimum],
    best: Minimum,
    request: Request,
    limits: Limits,
) -> Minimum:
    """Take the best descent further, within the steps that it has left."""
    if best.steps >= request.max_iter:
        return best
    steps = min(request.max_iter - best.steps, limits.steps)
    more = descend_from(best.points, limits._replace(steps=steps))
    # Only the last digits are at stake in a polish, so its running out of steps unsettles nothing.
    settled = more.settled or (best.settled and limits is FINE)
    return more._replace(steps=best.steps + more.steps, settled=settled)


def _search(problem: Problem, places: Integers, request: Request, limits: Limits) -> rounds.Outcome:
    first = request.start
    if not isinstance(first, str):
        first = first[places.argsort()].T
    is_one_of_several = isinstance(first, str) and request.starts != 1
    starter = Starter(problem, request.dims, first, limits, is_one_of_several)
    pairs = pair_count(len(places))
    return rounds.search(starter, pairs, request.starts, request.seed, request.executor)


def _polished(problem: Problem, best: Minimum, request: Request) -> Minimum:
    """Finish in float64.

    Beside one far outlier, any map of the other objects looks perfect to the search. So where a
    little metric stress turns out to be left, the classical start gets another try.
    """
    finely = partial(descend, problem, work_for(problem, request.dims))
    best = continued(finely, best, request, FINE)
    may_restart = problem.metric_share > 0 and isinstance(request.start, str)
    if not (may_restart and _UNSEEN < best.loss <= rounds.PERFECT):
        return best
    start = best._replace(points=classical_start(problem, request.dims))
    again = continued(finely, start, request, FINE)
    return again if again.loss < best.loss else best


def _with_twins_together(
    problem: Problem, best: Minimum, twins: Integers, limits: Limits
) -> Minimum:
    """Reunite identical objects, which annealing can leave on opposite sides of a map."""
    together = np.ascontiguousarray(best.points[:, twins])
    if best.steps >= limits.steps or np.array_equal(together, best.points):
        return best
    limits = limits._replace(steps=limits.steps - best.steps)
    again = descend(problem, work_for(problem, len(together)), together, limits)
    is_as_good = again.loss <= 1.002 * best.loss + rounds.PERFECT
    return again._replace(steps=best.steps + again.steps) if is_as_good else best
