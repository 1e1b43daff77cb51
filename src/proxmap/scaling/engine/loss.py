"""The loss and its gradient: compiled whole for small problems, on threads for large ones.

Above ratio level the loss is L = Σ w (d − d̂)² / Σ w d². But for a factor, its gradient is that of
the ratio loss against the targets d̂ / (1 − L), so the same stress pass serves every level.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime import progress
from proxmap.runtime.compiling import finite_kernel
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.disparities import Line, aim, measure, tally
from proxmap.scaling.engine.forces import UNCAPPED, axes_for, forces_for, pull, unwrap, wrap
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.engine.problem import Problem
from proxmap.scaling.fit import best_line
from proxmap.scaling.monotone import Ends, pool_violators

#: From this many cells, a pass takes long enough to be worth sharing among threads.
SHARED_CELLS = 2**17
_MOST_PARTS = 32
_REPORTED_CELLS = 2**22
# Levels of primary ties are stepped again while a step gains more than this share of the misfit.
_UNSETTLED_LEVELS = 0.05
_MOST_LEVEL_STEPS = 12

#: Returns the loss at points of shape (dims, n), and fills in its gradient.
Objective = Callable[[Floats, Floats], float]


class Refit(NamedTuple):
    """The arrays with which disparities are refitted."""

    #: The distances, and then the disparities.
    targets: Cells
    #: Each level twice, so that entries c and c + 1 clip a pair of code c.
    bounds: Cells
    #: Rows of sums, of masses, and of a copy of the masses for PAV to use up.
    totals: Floats
    ends: Ends


class Work(NamedTuple):
    """The arrays that evaluations of some rows of a problem reuse."""

    rows: Integers
    axes: Cells
    forces: Cells
    ones: Floats
    #: None at ratio level. Kernels take it as an argument, so that numba drops what is not used.
    refit: Refit | None


def work_for(problem: Problem, dims: int) -> Work:
    """Return the arrays for evaluating all rows."""
    cells, objects, levels = problem.cells, len(problem.degrees), len(problem.first_bounds) // 2
    axes, refit = axes_for(cells, dims), None
    if levels or problem.has_intercept:
        targets, bounds = layout.blank(objects, cells.dtype), problem.first_bounds.copy()
        refit = Refit(targets, bounds, np.zeros((3, levels)), np.zeros(levels, np.uint32))
    return Work(np.arange(len(cells)), axes, forces_for(axes), np.ones(objects), refit)


@finite_kernel
def evaluate(
    problem: Problem, work: Work, refit: Refit | None, points: Floats, gradient: Floats
) -> float:
    """Return the loss at points of shape (dims, n), and fill in its gradient."""
    cells, weights, codes, rows = problem.cells, problem.weights, problem.codes, work.rows
    wrap(points, work.axes)
    targets, loss, size = cells, 0.0, problem.moments[3]
    if refit is not None:
        targets, bounds, totals, _ = refit
        scratch = work.forces[-1]
        for _step in range(_MOST_LEVEL_STEPS):
            d, fd, size = measure(work.axes, cells, weights, rows, problem.floor, targets)
            if len(codes):
                tally(targets, codes, weights, rows, problem.has_ties, bounds, totals, scratch)
            line, gain = _pool(problem, refit, d, fd)
            loss = aim(targets, cells, codes, weights, rows, bounds, line, scratch) / size
            if not problem.has_ties or gain <= _UNSETTLED_LEVELS * loss * size:
                break
    reach = 1 / max(1 - loss, 1e-6)
    misfit = pull(work.axes, targets, weights, rows, reach, UNCAPPED, work.forces)
    unwrap(work.forces, work.ones, 2 / reach / size, 0.0, gradient)
    return misfit / size if refit is None else loss


def objective(problem: Problem, whole: Work) -> Objective:
    """Return `evaluate`, split over parts of the rows that do not depend on the threads."""
    parts = _parts(problem, whole)
    targets = problem.cells if whole.refit is None else whole.refit.targets

    def pull_part(reach: float, part: Work) -> float:
        return pull(part.axes, targets, problem.weights, part.rows, reach, UNCAPPED, part.forces)

    def loss_at(points: Floats, gradient: Floats) -> float:
        if targets.size > _REPORTED_CELLS:
            progress.report("Refining the map")
        wrap(points, whole.axes)
        loss, size = 0.0, problem.moments[3]
        if whole.refit is not None:
            loss, size = _refit_parts(problem, whole.refit, parts)
        reach = 1 / max(1 - loss, 1e-6)
        misfit = sum(run_tasks(partial(pull_part, reach), parts))
        for part in parts:
            unwrap(part.forces, part.ones, 2 / reach / size, float(part is not parts[0]), gradient)
        return misfit / size if whole.refit is None else loss

    return loss_at


def _parts(problem: Problem, whole: Work) -> list[Work]:
    if problem.cells.size < SHARED_CELLS:
        return [whole]
    count = min(_MOST_PARTS, 2 * -(-problem.cells.size // (8 * SHARED_CELLS)))
    return [
        whole._replace(rows=whole.rows[first:last], forces=forces_for(whole.axes))
        for first, last in spans(len(whole.rows), -(-len(whole.rows) // count))
    ]


def _refit_parts(problem: Problem, refit: Refit, parts: list[Work]) -> tuple[float, float]:
    """Leave the disparities in the targets, and return the loss and Σ w d²."""
    cells, weights, codes = problem.cells, problem.weights, problem.codes
    targets, bounds, totals, _ = refit

    def measure_part(part: Work) -> tuple[float, float, float, Floats]:
        sums = measure(part.axes, cells, weights, part.rows, problem.floor, targets)
        own, scratch = np.zeros_like(totals), part.forces[-1]
        if len(codes):
            tally(targets, codes, weights, part.rows, problem.has_ties, bounds, own, scratch)
        return *sums, own

    def aim_part(line: Line, part: Work) -> float:
        return aim(targets, cells, codes, weights, part.rows, bounds, line, part.forces[-1])

    for _step in range(_MOST_LEVEL_STEPS):
        d, fd, size, totals[:] = map(sum, zip(*run_tasks(measure_part, parts), strict=True))
        line, gain = _pool(problem, refit, d, fd)
        misfit = sum(run_tasks(partial(aim_part, line), parts))
        if not problem.has_ties or gain <= _UNSETTLED_LEVELS * misfit:
            break
    return misfit / size, size


@finite_kernel
def _pool(problem: Problem, refit: Refit, d: float, fd: float) -> tuple[Line, float]:
    """Pool the levels, and return the metric line for `aim` and how much the levels gained."""
    _, bounds, totals, ends = refit
    for level in range(len(ends)):
        totals[2, level] = totals[1, level]
    pool_violators(totals[0], totals[2], ends)
    gain = 0.0
    for level in range(len(ends)):
        gain += totals[1, level] * (totals[0, level] - bounds[2 * level]) ** 2
        bounds[2 * level] = bounds[2 * level + 1] = totals[0, level]
    mass, f, ff, _squares = problem.moments
    intercept, slope = best_line(mass, f, ff, d, fd, problem.has_intercept)
    return (intercept - slope * problem.floor, slope, problem.metric_share), gain
