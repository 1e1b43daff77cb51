"""Descent to the nearest minimum, by an L-BFGS that compiled and threaded loops share."""

from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.compiling import finite_kernel
from proxmap.core.threads import checkpoint
from proxmap.scaling.engine.loss import SHARED_CELLS, Objective, Work, evaluate, objective
from proxmap.scaling.engine.problem import Problem

RUNNING, SETTLED, OUT_OF_STEPS = 0, 1, 2

_REMEMBERED = 7
# Rows of `vectors`, before the remembered steps and changes of gradient.
_POINT, _GRADIENT, _DIRECTION, _HISTORY = 0, 1, 2, 3
# Entries of `numbers`, before the remembered curvatures and room for the recursion.
LOSS, STEPS, FALL, _SLOPE, _LENGTH, _STORED, _CALM, _SCALE, _CURVATURES = range(9)
_CALM_STEPS = 3
_SHORTEST = 1e-3
# The cells times the axes of one compiled call, after which Ctrl-C is noticed.
_WORK_A_CALL = 2**25


class Limits(NamedTuple):
    """When to stop."""

    steps: int
    #: Settled once the loss has fallen by less than this share, several steps running.
    tolerance: float
    #: A loss that counts as 0.
    floor: float


class Memory(NamedTuple):
    """The state between two evaluations."""

    vectors: Floats
    numbers: Floats


def fresh_memory(size: int) -> Memory:
    """Return the state before the first evaluation of `size` variables."""
    numbers = np.zeros(_CURVATURES + 2 * _REMEMBERED)
    numbers[STEPS], numbers[_SCALE] = -1, 1
    return Memory(np.zeros((_HISTORY + 2 * _REMEMBERED, size)), numbers)


@finite_kernel
def advance(
    point: Floats, loss: float, gradient: Floats, mobility: Floats, memory: Memory, limits: Limits
) -> int:
    """Take the loss at `point`, and move it to the next trial or, on stopping, to the best.

    `mobility` is a first guess at the diagonal of the inverse Hessian.
    """
    vectors, state = memory
    best, slope_at_best, direction = vectors[_POINT], vectors[_GRADIENT], vectors[_DIRECTION]
    size, length, status = len(point), state[_LENGTH], RUNNING
    promised = -state[_SLOPE] * length
    turn = True
    if state[STEPS] < 0 or loss < state[LOSS] - 1e-4 * promised:
        state[_LENGTH] = 1.0
        if state[STEPS] >= 0:
            curvature = change = 0.0
            for k in range(size):
                curvature += (point[k] - best[k]) * (gradient[k] - slope_at_best[k])
                change += (gradient[k] - slope_at_best[k]) ** 2 * mobility[k]
            if curvature > 1e-3 * promised:
                slot = int(state[_STORED]) % _REMEMBERED
                for k in range(size):
                    vectors[_HISTORY + 2 * slot, k] = point[k] - best[k]
                    vectors[_HISTORY + 2 * slot + 1, k] = gradient[k] - slope_at_best[k]
                state[_CURVATURES + slot], state[_SCALE] = curvature, curvature / change
                state[_STORED] += 1
            else:  # The slope steepens, as it does just off a saddle.
                state[_LENGTH] = 2 * length
            state[FALL] = 1 - loss / state[LOSS]
            state[_CALM] = state[_CALM] + 1 if state[FALL] < limits.tolerance else 0
        state[LOSS] = loss
        state[STEPS] += 1
        for k in range(size):
            best[k], slope_at_best[k] = point[k], gradient[k]
        if state[_CALM] >= _CALM_STEPS or loss <= limits.floor:
            status = SETTLED
        elif state[STEPS] >= limits.steps:
            status = OUT_OF_STEPS
    elif length > _SHORTEST and promised > limits.tolerance * loss:
        # The foot of the parabola through both losses and the slope.
        state[_LENGTH] *= min(0.5, max(0.1, promised / (2 * (loss - state[LOSS] + promised))))
        turn = False
    elif state[_STORED]:
        state[_STORED], state[_SCALE], state[_LENGTH] = 0, 1, 1
    else:
        status = SETTLED
    if turn and status == RUNNING:
        _choose_direction(vectors, state, mobility)
    for k in range(size):
        point[k] = best[k] + (state[_LENGTH] if status == RUNNING else 0) * direction[k]
    return status


@finite_kernel
def _choose_direction(vectors: Floats, state: Floats, mobility: Floats) -> None:
    """Apply the inverse Hessian that the remembered steps imply: the two-loop recursion."""
    gradient, direction = vectors[_GRADIENT], vectors[_DIRECTION]
    size, stored = len(direction), int(state[_STORED])
    used = min(stored, _REMEMBERED)
    for k in range(size):
        direction[k] = -gradient[k]
    # Back through the steps, then the first guess, then forwards again.
    for turn in range(-used, used + 1):
        if turn == 0:
            for k in range(size):
                direction[k] *= state[_SCALE] * mobility[k]
            continue
        slot = (stored - 1 - used + abs(turn)) % _REMEMBERED
        onto = vectors[_HISTORY + 2 * slot + (turn > 0)]
        along = vectors[_HISTORY + 2 * slot + (turn < 0)]
        share = 0.0
        for k in range(size):
            share += onto[k] * direction[k]
        share /= state[_CURVATURES + slot]
        if turn < 0:
            state[_CURVATURES + _REMEMBERED + slot] = share
        else:
            share -= state[_CURVATURES + _REMEMBERED + slot]
        for k in range(size):
            direction[k] -= share * along[k]
    slope = 0.0
    for k in range(size):
        slope += gradient[k] * direction[k]
    state[_SLOPE] = min(slope, 0.0)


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
    points, gradient, memory = start.copy(), start.copy(), fresh_memory(start.size)
    status, evaluations = RUNNING, _WORK_A_CALL // problem.cells.size // len(work.axes)
    while status == RUNNING:
        checkpoint()
        status = _steps(problem, work, points, gradient, mobility, memory, limits, evaluations)
    return _minimum(points, memory, status)


def minimize(loss_at: Objective, start: Floats, mobility: Floats, limits: Limits) -> Minimum:
    """Run L-BFGS on any objective."""
    points, gradient, memory = start.copy(), start.copy(), fresh_memory(start.size)
    status = RUNNING
    while status == RUNNING:
        loss = loss_at(points, gradient)
        status = advance(points.ravel(), loss, gradient.ravel(), mobility, memory, limits)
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
        status = advance(flat_points, loss, flat_gradient, mobility, memory, limits)
        if status != RUNNING:
            return status
    return RUNNING


def _minimum(points: Floats, memory: Memory, status: int) -> Minimum:
    loss, steps = memory.numbers[LOSS], memory.numbers[STEPS]
    return Minimum(points, float(loss), int(steps), status == SETTLED)
