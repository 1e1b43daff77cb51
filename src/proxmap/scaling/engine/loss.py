"""The loss and its gradient: compiled whole for small problems, on threads for large ones.

Above ratio level the loss is L = Σ w (d − d̂)² / Σ w d². But for a factor, its gradient is that of
the ratio loss against the targets d̂ / (1 − L), so the same stress pass serves every level.

The stress pass: loss and gradient in one sweep over the cyclic layout.

The kernels run in the number type of their arrays. Loops count from 0 over slices, or they would
not vectorise. `weights` has a row for each row of pairs, or the two of `layout.equal_weights`.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import finite_kernel
from proxmap.core.threads import run_tasks, spans
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.disparities import Line, aim, measure, tally
from proxmap.scaling.engine.layout import Cells, aligned
from proxmap.scaling.engine.problem import Problem
from proxmap.scaling.fit import best_line
from proxmap.scaling.monotone import Ends, pool_violators

# Keeps the distance of coincident points from dividing by 0.
_NEARLY_ZERO = 1e-30
# Objects whose coordinates and forces stay in the cache together.
_STRIP = 2048
#: A `cap` that no weight reaches.
UNCAPPED = 1e30
#: From this many cells, a pass takes long enough to be worth sharing among threads.
SHARED_CELLS = 2**17
_MOST_PARTS = 32
_REPORTED_CELLS = 2**22
# Levels of primary ties are stepped again while a step gains more than this share of the misfit.
_UNSETTLED_LEVELS = 0.05
_MOST_LEVEL_STEPS = 12

#: Returns the loss at points of shape (dims, n), and fills in its gradient.
Objective = Callable[[Floats, Floats], float]


def axes_for(cells: Cells, dims: int) -> Cells:
    """Return room for axes that run on past the last object, as far as any row reaches."""
    return aligned(max(2, dims), sum(cells.shape), cells.dtype)


def forces_for(axes: Cells) -> Cells:
    """Return a row for each axis and each end of the pairs, and a last one to work in."""
    return aligned(2 * len(axes) + 1, axes.shape[1], axes.dtype)


@finite_kernel
def wrap(points: Floats, axes: Cells) -> None:
    """Repeat points of shape (dims, n) along the axes."""
    dims, n = points.shape
    for axis in range(dims):
        start = 0
        while start < axes.shape[1]:
            for i in range(np.uint64(min(n, axes.shape[1] - start))):
                axes[axis, np.uint64(start) + i] = points[axis, i]
            start += n


@finite_kernel
def unwrap(forces: Cells, each: Floats, factor: float, kept: float, onto: Floats) -> None:
    """Set `onto` to kept × itself + factor × each × the forces on each object, and clear those."""
    dims, n = onto.shape
    for row in range(2 * dims):
        start = 0
        while start < (forces.shape[1] if row % 2 else n):
            old = 1.0 if row % 2 else kept
            for i in range(np.uint64(min(n, forces.shape[1] - start))):
                force = forces[row, np.uint64(start) + i]
                onto[row // 2, i] = old * onto[row // 2, i] + factor * each[i] * force
                forces[row, np.uint64(start) + i] = 0
            start += n


@finite_kernel
def pull(
    axes: Cells,
    targets: Cells,
    weights: Cells,
    rows: Integers,
    reach: float,
    cap: float,
    forces: Cells,
) -> float:
    """Return Σ w (d − reach × target)² over some rows, and add half its gradient to `forces`.

    No weight counts for more than `cap`. The first two axes share one fused loop, and each further
    axis adds a short loop before it and one after.
    """
    real = axes.dtype.type
    one, stretch, heaviest, nearly_zero = real(1), real(reach), real(cap), real(_NEARLY_ZERO)
    kept, has_more = forces[len(forces) - 1], real(len(axes) > 2)
    loss = 0.0
    for start in range(0, targets.shape[1], _STRIP):
        length = np.uint64(min(_STRIP, targets.shape[1] - start))
        x, y, on_x, on_y = axes[0, start:], axes[1, start:], forces[0, start:], forces[2, start:]
        for row in rows:
            target = targets[row, start:]
            weight = weights[max(0, row - len(targets) + len(weights)), start:]
            far = start + row + 1
            for axis in range(2, len(axes)):
                z, far_z = axes[axis, start:], axes[axis, far:]
                for i in range(length):
                    kept[i] = (kept[i] if axis > 2 else nearly_zero) + (z[i] - far_z[i]) ** 2
            far_x, far_y = axes[0, far:], axes[1, far:]
            on_far_x, on_far_y = forces[1, far:], forces[3, far:]
            part = real(0)
            for i in range(length):
                dx, dy = x[i] - far_x[i], y[i] - far_y[i]
                square = dx * dx + dy * dy + has_more * kept[i] + nearly_zero
                inverse = one / np.sqrt(square)
                miss = square * inverse - stretch * target[i]
                weighted = min(weight[i], heaviest) * miss
                part += weighted * miss
                force = weighted * inverse
                on_x[i] += force * dx
                on_y[i] += force * dy
                on_far_x[i] -= force * dx
                on_far_y[i] -= force * dy
                kept[i] = force
            loss += part
            for axis in range(2, len(axes)):
                z, far_z = axes[axis, start:], axes[axis, far:]
                on_z, on_far_z = forces[2 * axis, start:], forces[2 * axis + 1, far:]
                for i in range(length):
                    along = kept[i] * (z[i] - far_z[i])
                    on_z[i] += along
                    on_far_z[i] -= along
    return loss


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
