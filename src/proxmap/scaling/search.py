"""From checked pairs to the coordinates of lowest stress."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers, read_only
from proxmap.model.ties import tie_ranks
from proxmap.runtime.blas import one_blas_thread
from proxmap.runtime.memory import require_memory
from proxmap.runtime.seeds import generator
from proxmap.scaling.engine import classes, rounds
from proxmap.scaling.engine.descent import Minimum, descend, work_for
from proxmap.scaling.engine.lbfgs import Limits
from proxmap.scaling.engine.problem import Problem, lay_out
from proxmap.scaling.fit import ORDINAL_BYTES, sorted_pairs
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import Pairs

MAX_ITER = 2000
_SHUFFLE_STREAM = 99
# Up to this many pairs, the best map is finished in float64 on exact ranks.
_POLISHED_PAIRS = 2**16
_FINE = Limits(MAX_ITER, tolerance=1e-14, floor=1e-26)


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


def best_map(pairs: Pairs, ranks: Integers, request: Request, order: PairOrder | None) -> Found:
    """Search, and finish the best map. `ranks` orders objects that the data cannot tell apart."""
    if pairs.survey.largest == 0:
        return Found(np.zeros((pairs.objects, request.dims)), 0, True, 1, 1)
    per_pair = {"ratio": 4, "interval": 8, "ordinal": ORDINAL_BYTES - 9}[request.level]
    require_memory(
        (per_pair + 4 * pairs.is_weighted) * pairs.count,
        f"An exact fit of {pairs.objects:,} objects",
        "Use fewer objects, or give a table and leave `solver` at auto.",
    )
    places = canonical_places(pairs, ranks, request.seed)
    with one_blas_thread():
        problem = _problem(pairs, places, request, order, np.float32)
        best, starts, best_found = _search(problem, places, request)
        del problem
        if pairs.count <= _POLISHED_PAIRS and request.tol is None:
            best = _polished(_problem(pairs, places, request, order, np.float64), best, request)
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
) -> tuple[Floats, float]:
    """Return coordinates and their stress-1 (their energy, with weights), to about five digits.

    For the many fits of a resampling method: nothing is checked, repaired or put in order.
    """
    pairs = Pairs(read_only(condensed), weights)
    if pairs.survey.largest == 0:
        return np.zeros((pairs.objects, dims)), 0.0
    request = Request(dims, level, ties, "classical" if start is None else start, starts, seed)
    places = np.arange(pairs.objects)
    order = sorted_pairs(pairs) if level == "ordinal" else None
    with one_blas_thread():
        problem = _problem(pairs, places, request, order, np.float32)
        best, _, _ = _search(problem, places, replace(request, tol=1e-5))
    return best.points.T * pairs.survey.largest, best.loss**0.5


def canonical_places(pairs: Pairs, ranks: Integers, seed: int) -> Integers:
    """Shuffle the objects in a way that neither their order in the input nor the unit affects."""
    canonical = np.lexsort((ranks, tie_ranks(pairs.survey.totals)))
    places = np.empty(pairs.objects, np.int64)
    places[canonical] = generator(seed, _SHUFFLE_STREAM).permutation(pairs.objects)
    return places


def _problem(
    pairs: Pairs, places: Integers, request: Request, order: PairOrder | None, dtype: type
) -> Problem:
    exact = dtype is np.float64 or pairs.count <= classes.EXACT_PAIRS
    problem = lay_out(
        pairs, places, request.level, request.ties, order, exact_ranks=exact, dtype=dtype
    )
    return problem if order is None else problem._replace(metric_share=request.metric_share)


def _search(problem: Problem, places: Integers, request: Request) -> tuple[Minimum, int, int]:
    first = request.start
    if isinstance(first, np.ndarray):
        first = first[places.argsort()].T
    return rounds.search(
        problem,
        request.dims,
        first,
        request.starts,
        request.seed,
        request.max_iter,
        request.tol,
        request.executor,
    )


def _polished(problem: Problem, best: Minimum, request: Request) -> Minimum:
    if best.steps >= request.max_iter:
        return best
    limits = _FINE._replace(steps=min(request.max_iter - best.steps, 500))
    fine = descend(problem, work_for(problem, request.dims), best.points, limits)
    return fine._replace(steps=best.steps + fine.steps, settled=best.settled)
