"""Descent to the nearest minimum."""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.runtime.compiling import finite_kernel
from proxmap.runtime.threads import checkpoint
from proxmap.scaling.engine import lbfgs
from proxmap.scaling.engine.lbfgs import Limits, Memory
from proxmap.scaling.engine.loss import SHARED_CELLS, Objective, Work, evaluate, objective
from proxmap.scaling.engine.problem import Problem

# The cells times the axes of one compiled call, after which Ctrl-C is noticed.
_WORK_A_CALL = 2**25


class Minimum(NamedTuple):
    """Where a descent ended."""

    #: Of shape (dims, n), in the problem's order.
    points: Floats
    loss: float
    steps: int
    settled: bool


def descend(problem: Problem, work: Work, start: Floats, limits: Limits) -> Minimum:
    """Run L-BFGS from a start of shape (dims, n), about as large as the dissimilarities."""
    if work.refit is not None:
        work.refit.bounds[:] = problem.first_bounds
    # With this, the first step is that of SMACOF.
    mobility = np.tile(problem.moments[3] / 2 / problem.degrees, len(start))
    if problem.cells.size >= SHARED_CELLS or problem.cells.dtype != np.float32:
        return minimize(objective(problem, work), start, mobility, limits)
    points, gradient, memory = start.copy(), start.copy(), lbfgs.fresh_memory(start.size)
    status, evaluations = lbfgs.RUNNING, _WORK_A_CALL // problem.cells.size // len(work.axes)
    while status == lbfgs.RUNNING:
        checkpoint()
        status = _steps(problem, work, points, gradient, mobility, memory, limits, evaluations)
    return _minimum(points, memory, status)


def minimize(loss_at: Objective, start: Floats, mobility: Floats, limits: Limits) -> Minimum:
    """Run L-BFGS on any objective."""
    points, gradient, memory = start.copy(), start.copy(), lbfgs.fresh_memory(start.size)
    status = lbfgs.RUNNING
    while status == lbfgs.RUNNING:
        loss = loss_at(points, gradient)
        status = lbfgs.advance(points.ravel(), loss, gradient.ravel(), mobility, memory, limits)
    return _minimum(points, memory, status)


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
        loss = evaluate(problem, work, work.refit, points, gradient)
        status = lbfgs.advance(flat_points, loss, flat_gradient, mobility, memory, limits)
        if status != lbfgs.RUNNING:
            return status
    return lbfgs.RUNNING


def _minimum(points: Floats, memory: Memory, status: int) -> Minimum:
    loss, steps = memory.numbers[lbfgs.LOSS], memory.numbers[lbfgs.STEPS]
    return Minimum(points, float(loss), int(steps), status == lbfgs.SETTLED)
