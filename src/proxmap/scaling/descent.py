"""Descent to the nearest minimum, by an L-BFGS that compiled and threaded loops share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.compiling import bare_kernel
from proxmap.core.threads import checkpoint
from proxmap.scaling.configurations import Configuration
from proxmap.scaling.loss import Loss, Refit, Work, evaluate
from proxmap.scaling.vectors import LANES, as_written, filled, load, store, total

RUNNING, SETTLED, OUT_OF_STEPS = 0, 1, 2

# The steps that L-BFGS remembers: within the usual 5 to 10.
_REMEMBERED = 7
# Rows of `vectors`, before the remembered steps and changes of gradient.
_POINT, _GRADIENT, _DIRECTION, _TRIAL, _GUESS, _HISTORY = range(6)
# Entries of `numbers`, before the remembered curvatures and room for the recursion.
LOSS, STEPS, FALL, _SLOPE, _LENGTH, _STORED, _CALM, _SCALE, _CURVATURES = range(9)
# One step can gain little by chance, so several running must.
_CALM_STEPS = 3
# Of the gain that its slope promises, a step must reach the first share (Armijo's usual one), and
# its curvature the second to be remembered.
_ENOUGH_GAIN, _ENOUGH_CURVATURE = 1e-4, 1e-3
# A step that fails is cut to between these shares, as is usual, but not below the shortest length.
_DEEPEST_CUT, _MILDEST_CUT, _SHORTEST = 0.1, 0.5, 1e-3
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
    return Memory(np.zeros((_HISTORY + 2 * _REMEMBERED, size + -size % LANES)), numbers)


@bare_kernel
def advance(
    point: Floats,
    loss: float,
    gradient: Floats,
    preconditioner: Floats,
    memory: Memory,
    limits: Limits,
) -> int:
    """Take the loss at `point`, and move it to the next trial or, on stopping, to the best.

    `preconditioner` is a first guess at the diagonal of the inverse Hessian.
    """
    as_written()
    vectors, state = memory
    size, length, status = len(point), state[_LENGTH], RUNNING
    promised = -state[_SLOPE] * length
    turn = True
    if state[STEPS] < 0 or loss < state[LOSS] - _ENOUGH_GAIN * promised:
        state[_LENGTH] = 1.0
        if state[STEPS] < 0:
            _put(preconditioner, vectors[_GUESS])
        else:
            _put(gradient, vectors[_TRIAL])
            curvatures = changes = filled(vectors, 0)
            for k in range(0, size, LANES):
                change = load(vectors, _TRIAL, k) - load(vectors, _GRADIENT, k)
                curvatures += load(vectors, _DIRECTION, k) * change
                changes += change * change * load(vectors, _GUESS, k)
            curvature = length * total(curvatures)
            if curvature > _ENOUGH_CURVATURE * promised:
                slot = int(state[_STORED]) % _REMEMBERED
                for k in range(0, size, LANES):
                    change = load(vectors, _TRIAL, k) - load(vectors, _GRADIENT, k)
                    store(vectors, _HISTORY + 2 * slot, k, length * load(vectors, _DIRECTION, k))
                    store(vectors, _HISTORY + 2 * slot + 1, k, change)
                state[_CURVATURES + slot], state[_SCALE] = curvature, curvature / total(changes)
                state[_STORED] += 1
            else:  # The slope steepens, as it does just off a saddle.
                state[_LENGTH] = 2 * length
            state[FALL] = 1 - loss / state[LOSS]
            state[_CALM] = state[_CALM] + 1 if state[FALL] < limits.tolerance else 0
        state[LOSS] = loss
        state[STEPS] += 1
        _put(point, vectors[_POINT])
        _put(gradient, vectors[_GRADIENT])
        if state[_CALM] >= _CALM_STEPS or loss <= limits.floor:
            status = SETTLED
        elif state[STEPS] >= limits.steps:
            status = OUT_OF_STEPS
    elif length > _SHORTEST and promised > limits.tolerance * loss:
        # The foot of the parabola through both losses and the slope.
        foot = promised / (2 * (loss - state[LOSS] + promised))
        state[_LENGTH] *= min(_MILDEST_CUT, max(_DEEPEST_CUT, foot))
        turn = False
    elif state[_STORED]:
        state[_STORED], state[_SCALE], state[_LENGTH] = 0, 1, 1
    else:
        status = SETTLED
    if turn and status == RUNNING:
        _choose_direction(vectors, state)
    length = state[_LENGTH] if status == RUNNING else 0.0
    for k in range(size):
        point[k] = vectors[_POINT, k] + length * vectors[_DIRECTION, k]
    return status


@bare_kernel
def _put(values: Floats, row: Floats) -> None:
    for k in range(len(values)):
        row[k] = values[k]


@bare_kernel
def _choose_direction(vectors: Floats, state: Floats) -> None:
    """Apply the inverse Hessian that the remembered steps imply: the two-loop recursion."""
    as_written()
    size, stored = vectors.shape[1], int(state[_STORED])
    used = min(stored, _REMEMBERED)
    for k in range(0, size, LANES):
        store(vectors, _DIRECTION, k, 0 - load(vectors, _GRADIENT, k))
    # Back through the steps, then the first guess, then forwards again.
    for turn in range(-used, used + 1):
        if turn == 0:
            for k in range(0, size, LANES):
                guess = state[_SCALE] * load(vectors, _GUESS, k)
                store(vectors, _DIRECTION, k, guess * load(vectors, _DIRECTION, k))
            continue
        slot = (stored - 1 - used + abs(turn)) % _REMEMBERED
        onto, along = _HISTORY + 2 * slot + (turn > 0), _HISTORY + 2 * slot + (turn < 0)
        shares = filled(vectors, 0)
        for k in range(0, size, LANES):
            shares += load(vectors, onto, k) * load(vectors, _DIRECTION, k)
        share = total(shares) / state[_CURVATURES + slot]
        if turn < 0:
            state[_CURVATURES + _REMEMBERED + slot] = share
        else:
            share -= state[_CURVATURES + _REMEMBERED + slot]
        for k in range(0, size, LANES):
            less = share * load(vectors, along, k)
            store(vectors, _DIRECTION, k, load(vectors, _DIRECTION, k) - less)
    slopes = filled(vectors, 0)
    for k in range(0, size, LANES):
        slopes += load(vectors, _GRADIENT, k) * load(vectors, _DIRECTION, k)
    state[_SLOPE] = min(total(slopes), 0.0)


class Minimum(NamedTuple):
    """Where a descent ended."""

    parameters: Floats
    loss: float
    steps: int
    settled: bool


def descend(loss: Loss, configuration: Configuration, start: Floats, limits: Limits) -> Minimum:
    """Run L-BFGS from some parameters of a configuration."""
    loss.reset()
    if configuration.is_free and loss.is_compiled and len(loss.work.cells) == 1:
        return _descend_compiled(loss, start, configuration.preconditioner, limits)
    points, slopes = np.zeros((2, len(loss.work.cells), loss.dims, configuration.objects))

    def loss_at(parameters: Floats, gradient: Floats) -> float:
        checkpoint()
        configuration.coordinates(parameters, points)
        value = loss(points, slopes)
        configuration.gradient(parameters, slopes, gradient)
        return value

    return minimize(loss_at, start, configuration.preconditioner, limits)


def minimize(
    loss_at: Callable[[Floats, Floats], float],
    start: Floats,
    preconditioner: Floats,
    limits: Limits,
) -> Minimum:
    """Run L-BFGS on any function that returns a loss and fills in its gradient."""
    point, gradient, memory = start.copy(), start.copy(), fresh_memory(start.size)
    status, flat_point, flat_gradient = RUNNING, point.ravel(), gradient.ravel()
    while status == RUNNING:
        loss = loss_at(point, gradient)
        status = advance(flat_point, loss, flat_gradient, preconditioner, memory, limits)
    return _minimum(point, memory, status)


def _descend_compiled(loss: Loss, start: Floats, preconditioner: Floats, limits: Limits) -> Minimum:
    points, gradient, memory = start[None].copy(), start[None].copy(), fresh_memory(start.size)
    status, count = RUNNING, _WORK_A_CALL // loss.work.cells.size // len(loss.work.axes)
    while status == RUNNING:
        checkpoint()
        status = _steps(
            loss.work, loss.refit, points, gradient, preconditioner, memory, limits, count
        )
    return _minimum(points[0], memory, status)


@bare_kernel
def _steps(
    work: Work,
    refit: Refit | None,
    points: Floats,
    gradient: Floats,
    preconditioner: Floats,
    memory: Memory,
    limits: Limits,
    evaluations: int,
) -> int:
    flat_points, flat_gradient = points.reshape(-1), gradient.reshape(-1)
    for _ in range(evaluations):
        loss = evaluate(work, refit, points, gradient)
        status = advance(flat_points, loss, flat_gradient, preconditioner, memory, limits)
        if status != RUNNING:
            return status
    return RUNNING


def _minimum(parameters: Floats, memory: Memory, status: int) -> Minimum:
    loss, steps = memory.numbers[LOSS], memory.numbers[STEPS]
    return Minimum(parameters, float(loss), int(steps), status == SETTLED)
