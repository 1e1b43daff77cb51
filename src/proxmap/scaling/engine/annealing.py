"""Annealing: a few random rows of pairs at a time pull the points, ever more gently."""

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.compiling import finite_kernel
from proxmap.runtime.threads import checkpoint, spans
from proxmap.scaling.engine.forces import pull, unwrap, wrap
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.engine.loss import Work
from proxmap.scaling.engine.problem import Problem

# The most that the rows of one batch, and that one heavy pair, may close of their gaps.
_BATCH_SHARE = 0.6
_PAIR_SHARE = 0.3
# With this many rows, taking each in turn cancels more noise. With few it would leave none.
_MANY_ROWS = 150
# The cells times the axes of one compiled call, after which Ctrl-C is noticed.
_WORK_A_CALL = 2**29


def anneal(
    problem: Problem,
    work: Work,
    points: Floats,
    targets: Cells,
    random: np.random.Generator,
    steps: int,
    shares: tuple[float, float],
) -> None:
    """Move the points in place. Each step closes a share of each gap d − target in one row.

    The share falls geometrically from the first of `shares` to the second.
    """
    if len(targets) < _MANY_ROWS:
        rows = random.integers(len(targets), size=steps)
    else:
        rows = np.concatenate(
            [random.permutation(len(targets)) for _ in range(0, steps, len(targets))]
        )
    cooling = (shares[1] / shares[0]) ** (1 / steps)
    nimbleness = 1 / np.maximum(1, problem.degrees / (len(problem.degrees) - 1))
    for first, last in spans(steps, _WORK_A_CALL // targets.shape[1] // len(work.axes)):
        checkpoint()
        schedule = shares[0] * cooling**first, cooling
        arrays = work.axes, work.forces, nimbleness
        _cool(points, targets, problem.weights, rows[first:last], *schedule, *arrays)


@finite_kernel
def _cool(
    points: Floats,
    targets: Cells,
    weights: Cells,
    rows: Integers,
    share: float,
    cooling: float,
    axes: Cells,
    forces: Cells,
    nimbleness: Floats,
) -> None:
    done = 0
    while done < len(rows):
        batch = max(1, int(_BATCH_SHARE / share))
        wrap(points, axes)
        # A heavy pair would overshoot, until the share is small enough for its weight.
        cap = max(1.0, _PAIR_SHARE / share)
        pull(axes, targets, weights, rows[done : done + batch], 1.0, cap, forces)
        unwrap(forces, nimbleness, -share, 1.0, points)
        for _ in range(batch):
            share *= cooling
        done += batch
