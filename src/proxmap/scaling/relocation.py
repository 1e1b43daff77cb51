"""Moving single objects to the best side of a map.

An object that is far from all others fits about as well anywhere on a ring around them. The ring
has several dips, and no descent crosses from one to the next. With the other points held still,
an object's misfit at any spot costs only O(n), so its whole ring can be tried.
"""

import math

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import bare_kernel
from proxmap.scaling.loss import LEAST_EXPLAINED, Loss, unwrap, wrap
from proxmap.scaling.monotone import Cells
from proxmap.scaling.problem import square_rows
from proxmap.scaling.vectors import LANES, as_written, filled, load, root, store, total

# The worst-fitting objects are tried: so many and this part of all, up to a limit.
_SUSPECTS, _SUSPECTED_PART, _MOST_SUSPECTS = 32, 24, 256
# The pairs of so many rows tell which these are.
_SAMPLED_ROWS = 48
# The spots tried on a ring, and the steps taken from the best of them.
_SPOTS, _STEPS = 8, 5
# A move counts if it gains this share of the object's misfit, and so is no mere step of descent.
_REAL_GAIN = 2e-3
# These keep coincident points, and a direction that lies along a point's own, from dividing by 0.
_NEARLY_ZERO, _ALIGNED = 1e-30, 1e-12


def relocated(loss: Loss, points: Floats, random: np.random.Generator) -> tuple[Floats, float]:
    """Return a single source's points with some moved, and the share of misfit gained."""
    problem, work, (dims, n) = loss.problem, loss.work, points.shape
    targets, weights, shrunk = problem.cells[0], problem.weights[0], 1.0
    if loss.refit is not None:
        # At a minimum of the loss L, it is the map times 1 − L that fits its disparities best.
        targets, shrunk = loss.refit.targets, max(1 - loss.at(points), LEAST_EXPLAINED)
    centre = points @ problem.degrees / problem.degrees.sum()
    wrap(shrunk * (points - centre[:, None]), work.axes)
    sampled, misfits = min(_SAMPLED_ROWS, len(targets)), np.zeros((1, n))
    _add_misfits(work.axes, targets, weights, sampled, work.forces)
    unwrap(work.forces, work.ones, len(targets) / sampled, 0.0, misfits)
    count = min(n, _MOST_SUSPECTS, _SUSPECTS + n // _SUSPECTED_PART)
    suspects = np.argsort(-misfits[0] / problem.degrees, kind="stable")[:count]
    targets, weights = (square_rows(each, suspects, n, padded=True) for each in (targets, weights))
    across, spots = random.normal(size=(count, dims)), np.empty((_SPOTS, dims))
    gain = _move(work.axes[:dims], suspects, targets, weights, across, spots, work.forces[-1:])
    return work.axes[:dims, :n].astype(float) / shrunk, gain / (misfits.sum() / 2 + _NEARLY_ZERO)


@bare_kernel
def _add_misfits(axes: Cells, targets: Cells, weights: Cells, rows: int, sums: Cells) -> None:
    """Add the first rows' misfits to both ends of their pairs, as forces on the first axis are."""
    as_written()
    for row in range(rows):
        weighed = max(0, row - len(targets) + len(weights))
        for i in range(0, targets.shape[1], LANES):
            j, square = i + row + 1, filled(axes, 0)
            for axis in range(len(axes)):
                along = load(axes, axis, i) - load(axes, axis, j)
                square += along * along
            miss = root(square) - load(targets, row, i)
            misfit = load(weights, weighed, i) * miss * miss
            store(sums, 0, i, load(sums, 0, i) + misfit)
            store(sums, 1, j, load(sums, 1, j) + misfit)


@bare_kernel
def _move(
    axes: Cells,
    suspects: Integers,
    targets: Cells,
    weights: Cells,
    across: Floats,
    spots: Floats,
    scratch: Cells,
) -> float:
    """Move each suspect in turn, if another spot on its ring leads lower than its own."""
    as_written()
    gain = 0.0
    for k in range(len(suspects)):
        _ring(axes, suspects[k], across[k], spots)
        here = _step(axes, targets, weights, k, spots[0], scratch)
        best, lowest = 0, 0.0
        for spot in range(1, len(spots)):
            misfit = _step(axes, targets, weights, k, spots[spot], scratch)
            if spot == 1 or misfit < lowest:
                best, lowest = spot, misfit
        for _ in range(_STEPS):
            lowest = _step(axes, targets, weights, k, spots[best], scratch)
        if lowest < (1 - _REAL_GAIN) * here:
            gain += here - lowest
            for axis in range(len(axes)):
                axes[axis, suspects[k]] = spots[best, axis]
    return gain


@bare_kernel
def _ring(axes: Cells, place: int, across: Floats, spots: Floats) -> None:
    """Space spots round the centre, from a point onwards, in its plane with another direction."""
    as_written()
    own = both = other = _NEARLY_ZERO
    for axis in range(len(axes)):
        own += axes[axis, place] * axes[axis, place]
        both += axes[axis, place] * across[axis]
        other += across[axis] * across[axis]
    # On a line there is no other direction.
    stretch = (len(axes) > 1) * math.sqrt(own / max(other - both * both / own, _ALIGNED * other))
    for spot in range(len(spots)):
        angle = math.tau * spot / len(spots)
        for axis in range(len(axes)):
            sideways = stretch * (across[axis] - both / own * axes[axis, place])
            spots[spot, axis] = math.cos(angle) * axes[axis, place] + math.sin(angle) * sideways


@bare_kernel
def _step(
    axes: Cells, targets: Cells, weights: Cells, row: int, spot: Floats, scratch: Cells
) -> float:
    """Move a spot by one step of majorisation, and return a bound on its misfit there."""
    as_written()
    misfits = masses = filled(axes, 0)
    for j in range(0, targets.shape[1], LANES):
        square = filled(axes, _NEARLY_ZERO)
        for axis in range(len(spot)):
            along = spot[axis] - load(axes, axis, j)
            square += along * along
        inverse, weight = 1 / root(square), load(weights, row, j)
        miss = square * inverse - load(targets, row, j)
        misfits += weight * miss * miss
        masses += weight
        store(scratch, 0, j, weight * miss * inverse)
    misfit, mass = np.float64(total(misfits)), total(masses) + _NEARLY_ZERO
    for axis in range(len(spot)):
        forces = filled(axes, 0)
        for j in range(0, targets.shape[1], LANES):
            forces += load(scratch, 0, j) * (spot[axis] - load(axes, axis, j))
        force = total(forces)
        spot[axis] -= force / mass
        misfit -= force * force / mass
    return misfit
