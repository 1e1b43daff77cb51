"""Descent to the nearest minimum: compiled whole for small problems, on threads for large ones."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime import progress
from proxmap.runtime.compiling import finite_kernel
from proxmap.runtime.threads import checkpoint, run_tasks, spans
from proxmap.scaling.engine import layout, lbfgs
from proxmap.scaling.engine.disparities import aim, measure, tally
from proxmap.scaling.engine.forces import UNCAPPED, axes_for, forces_for, pull, unwrap, wrap
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.engine.lbfgs import Limits, Memory
from proxmap.scaling.engine.problem import Problem
from proxmap.scaling.fit import best_line
from proxmap.scaling.monotone import Ends, pool_violators

# From this many cells, a pass takes long enough to be worth sharing among threads.
_SHARED_CELLS = 2**17
_MOST_PARTS = 32
# The work of one compiled call, after which Ctrl-C is noticed.
_CELLS_A_CALL = 2**24
# Levels of primary ties are stepped again while a step gains more than this share of the misfit.
_UNSETTLED_LEVELS = 0.05
_MOST_LEVEL_STEPS = 12

#: Returns the loss at points of shape (dims, n), and fills in its gradient.
Objective = Callable[[Floats, Floats], float]


class Minimum(NamedTuple):
    """Where a descent ended."""

    #: Of shape (dims, n), in the problem's order.
    points: Floats
    loss: float
    steps: int
    settled: bool


class Work(NamedTuple):
    """The arrays that evaluations of some rows of a problem reuse."""

    rows: Integers
    axes: Cells
    forces: Cells
    #: The distances, and then the disparities.
    targets: Cells
    #: Each level twice, so that entries c and c + 1 clip a pair of code c.
    bounds: Cells
    #: Rows of sums, of masses, and of a copy of the masses for PAV to use up.
    totals: Floats
    ends: Ends
    ones: Floats


def work_for(problem: Problem, dims: int) -> Work:
    """Return the arrays for evaluating all rows."""
    cells, objects, count = problem.cells, len(problem.degrees), len(problem.first_bounds) // 2
    axes = axes_for(cells, dims)
    is_ratio = not (count or problem.has_intercept)
    return Work(
        np.arange(len(cells)),
        axes,
        forces_for(axes),
        cells if is_ratio else layout.blank(objects, cells.dtype),
        problem.first_bounds.copy(),
        np.zeros((3, count)),
        np.zeros(count, np.uint32),
        np.ones(objects),
    )


def descend(problem: Problem, work: Work, start: Floats, limits: Limits) -> Minimum:
    """Run L-BFGS from a start of shape (dims, n), about as large as the dissimilarities."""
    work.bounds[:] = problem.first_bounds
    mobility = np.tile(problem.moments[3] / 2 / problem.degrees, len(start))
    if problem.cells.size >= _SHARED_CELLS or problem.cells.dtype != np.float32:
        return minimize(objective(problem, work), start, mobility, limits)
    points, memory = start.copy(), lbfgs.fresh_memory(start.size)
    status, evaluations = lbfgs.RUNNING, _CELLS_A_CALL // problem.cells.size
    while status == lbfgs.RUNNING:
        checkpoint()
        status = _steps(problem, work, points, start.copy(), mobility, memory, limits, evaluations)
    return _minimum(points, memory, status)


def minimize(loss_at: Objective, start: Floats, mobility: Floats, limits: Limits) -> Minimum:
    """Run L-BFGS on any objective."""
    points, gradient, memory = start.copy(), start.copy(), lbfgs.fresh_memory(start.size)
    status = lbfgs.RUNNING
    while status == lbfgs.RUNNING:
        loss = loss_at(points, gradient)
        status = lbfgs.advance(points.ravel(), loss, gradient.ravel(), mobility, memory, limits)
    return _minimum(points, memory, status)


def objective(problem: Problem, whole: Work) -> Objective:
    """Return `evaluate`, split over parts of the rows that do not depend on the threads."""
    cells, weights, codes = problem.cells, problem.weights, problem.codes
    count = min(_MOST_PARTS, max(1, 2 * (cells.size // (2 * _SHARED_CELLS))))
    parts = [whole]
    if cells.size >= _SHARED_CELLS:
        parts = [
            whole._replace(
                rows=whole.rows[first:last],
                forces=forces_for(whole.axes),
                totals=whole.totals.copy(),
            )
            for first, last in spans(len(cells), -(-len(cells) // max(2, count)))
        ]

    def measure_part(part: Work) -> tuple[float, float, float]:
        sums = measure(part.axes, cells, weights, part.rows, problem.floor, part.targets)
        if len(codes):
            ties, scratch = problem.has_ties, part.forces[-1]
            tally(part.targets, codes, weights, part.rows, ties, part.bounds, part.totals, scratch)
        return sums

    def aim_part(line: tuple[float, float, float], part: Work) -> float:
        return aim(
            part.targets, cells, codes, weights, part.rows, part.bounds, line, part.forces[-1]
        )

    def refit() -> tuple[float, float]:
        for _ in range(_MOST_LEVEL_STEPS):
            d, fd, dd = map(sum, zip(*run_tasks(measure_part, parts), strict=True))
            whole.totals[:] = sum(part.totals for part in parts)
            line, gain = _refit(problem, whole, d, fd)
            misfit = sum(run_tasks(partial(aim_part, line), parts))
            if not problem.has_ties or gain <= _UNSETTLED_LEVELS * misfit:
                break
        return misfit / dd, dd

    def loss_at(points: Floats, gradient: Floats) -> float:
        if cells.size > _CELLS_A_CALL // 4:
            progress.report("Refining the map")
        wrap(points, whole.axes)
        is_ratio = whole.targets is cells
        loss, size = (0.0, problem.moments[3]) if is_ratio else refit()
        reach = 1 / max(1 - loss, 1e-6)
        misfit = sum(
            run_tasks(
                lambda p: pull(p.axes, p.targets, weights, p.rows, reach, UNCAPPED, p.forces), parts
            )
        )
        gradient[:] = 0
        for part in parts:
            unwrap(part.forces, whole.ones, gradient)
        gradient *= 2 / reach / size
        return misfit / size if is_ratio else loss

    return loss_at


@finite_kernel
def evaluate(problem: Problem, work: Work, points: Floats, gradient: Floats) -> float:
    """Return the loss at points of shape (dims, n), and fill in its gradient.

    Above ratio level the loss is L = Σ w (d − d̂)² / Σ w d². Its gradient is that of the ratio loss
    against the targets d̂ / (1 − L), but for a factor, so the same pass serves every level.
    """
    cells, weights, codes, rows = problem.cells, problem.weights, problem.codes, work.rows
    dims, objects = points.shape
    wrap(points, work.axes)
    is_ratio = not (len(codes) or problem.has_intercept)
    loss, size, scratch = 0.0, problem.moments[3], work.forces[-1]
    for _ in range(0 if is_ratio else _MOST_LEVEL_STEPS):
        d, fd, size = measure(work.axes, cells, weights, rows, problem.floor, work.targets)
        if len(codes):
            ties = problem.has_ties
            tally(work.targets, codes, weights, rows, ties, work.bounds, work.totals, scratch)
        line, gain = _refit(problem, work, d, fd)
        misfit = aim(work.targets, cells, codes, weights, rows, work.bounds, line, scratch)
        loss = misfit / size
        if not problem.has_ties or gain <= _UNSETTLED_LEVELS * misfit:
            break
    reach = 1 / max(1 - loss, 1e-6)
    misfit = pull(work.axes, work.targets, weights, rows, reach, UNCAPPED, work.forces)
    for axis in range(dims):
        for i in range(objects):
            gradient[axis, i] = 0
    unwrap(work.forces, work.ones, gradient)
    for axis in range(dims):
        for i in range(objects):
            gradient[axis, i] *= 2 / reach / size
    return misfit / size if is_ratio else loss


@finite_kernel
def _refit(
    problem: Problem, work: Work, d: float, fd: float
) -> tuple[tuple[float, float, float], float]:
    """Pool the levels, and return the metric line for `aim` and how much the levels gained."""
    bounds, totals = work.bounds, work.totals
    for level in range(len(work.ends)):
        totals[2, level] = totals[1, level]
    pool_violators(totals[0], totals[2], work.ends)
    gain = 0.0
    for level in range(len(work.ends)):
        gain += totals[1, level] * (totals[0, level] - bounds[2 * level]) ** 2
        bounds[2 * level] = bounds[2 * level + 1] = totals[0, level]
    mass, f, ff, _ = problem.moments
    intercept, slope = best_line(mass, f, ff, d, fd, problem.has_intercept)
    return (intercept - slope * problem.floor, slope, problem.metric_share), gain


@finite_kernel
def _steps(
    problem: Problem,
    work: Work,
    points: Floats,
    gradient: Floats,
    mobility: Floats,
    memory: Memory,
    limits: Limits,
    evaluations: int,
) -> int:
    flat_points, flat_gradient = points.reshape(-1), gradient.reshape(-1)
    for _ in range(evaluations):
        loss = evaluate(problem, work, points, gradient)
        status = lbfgs.advance(flat_points, loss, flat_gradient, mobility, memory, limits)
        if status != lbfgs.RUNNING:
            return status
    return lbfgs.RUNNING


def _minimum(points: Floats, memory: Memory, status: int) -> Minimum:
    loss, steps = memory.numbers[lbfgs.LOSS], memory.numbers[lbfgs.STEPS]
    return Minimum(points, float(loss), int(steps), status == lbfgs.SETTLED)
