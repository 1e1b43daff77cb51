"""L-BFGS that is handed each loss and gradient, so that compiled and threaded loops share it."""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.runtime.compiling import finite_kernel

RUNNING, SETTLED, OUT_OF_STEPS = 0, 1, 2

_REMEMBERED = 7
# Rows of `vectors`, before the remembered steps and changes of gradient.
_POINT, _GRADIENT, _DIRECTION, _HISTORY = 0, 1, 2, 3
# Entries of `numbers`, before the remembered curvatures and room for the recursion.
LOSS, STEPS, FALL, _SLOPE, _LENGTH, _STORED, _CALM, _SCALE, _CURVATURES = range(9)
_CALM_STEPS = 3
_SHORTEST = 1e-3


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
