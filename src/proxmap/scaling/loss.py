"""The loss and its gradient: compiled whole for small problems, on threads for large ones.

One stress pass over the cyclic layout gives both. Above ratio level, passes before it refit the
disparities, and the loss is L = Σ w (d − d̂)² / Σ w d². But for a factor, its gradient is that of
the ratio loss against the targets d̂ / (1 − L), so the same stress pass serves every level.

The kernels run in the number type of their arrays. They take a row in whole `vectors`.
`weights` has a row for each row of pairs, or the two of `problem.equal_weights`.
"""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import bare_kernel
from proxmap.core.threads import run_tasks, spans
from proxmap.scaling.monotone import Cells, Ends, pool_levels, total_levels
from proxmap.scaling.problem import Cone, Problem, blank
from proxmap.scaling.transformations import nonnegative_fit
from proxmap.scaling.vectors import (
    LANES,
    aligned,
    as_written,
    filled,
    load,
    looked_up,
    prefetch,
    root,
    store,
    total,
)

#: No search goes on below this loss: stress-1 is 0 to five places.
ZERO_LOSS = 1e-10
#: A `cap` that no weight reaches.
UNCAPPED = 1e30
# These keep the distance of coincident points, and 1 − L, from dividing by 0.
_NEARLY_ZERO, LEAST_EXPLAINED = 1e-30, 1e-6
# The coordinates and forces of so many vectors stay in the first cache together. Such a strip of a
# row is too short for the processor to foresee, so its cells are fetched some rows ahead.
_STRIP_VECTORS, _ROWS_AHEAD = 96, 2
# From this many cells, a pass takes long enough to be worth sharing among threads.
_SHARED_CELLS = 2**17
# It gets two parts for so many cells. Each part has forces of its own, so their number is bounded.
_CELLS_OF_TWO_PARTS, _MOST_PARTS = 2**20, 32
# From this many cells, a descent takes long enough to say what it is doing.
_REPORTED_CELLS = 2**22
# Levels of primary ties are stepped again while a step gains more than this share of the misfit.
_UNSETTLED_LEVELS, _MOST_LEVEL_STEPS = 0.05, 12

_nonnegative_fit = bare_kernel(nonnegative_fit)


class Work(NamedTuple):
    """What a stress pass over some rows reads of a `Problem`, and the arrays that it reuses."""

    cells: Cells
    weights: Cells
    squares: Floats
    shares: Floats
    rows: Integers
    axes: Cells
    forces: Cells
    ones: Floats


class Refit(NamedTuple):
    """The arrays with which disparities are refitted."""

    #: Its bounds move with the levels.
    cone: Cone
    #: The distances, and then the disparities.
    targets: Cells
    #: For `pool_levels`; the totals by source.
    totals: Floats
    ends: Ends
    #: For `nonnegative_fit`: a row of Σ w u d and one of coefficients, and its tableau.
    terms: Floats
    tableau: Floats


class Loss:
    """The loss of a problem: the sum of its sources' losses, by their shares. For one task."""

    def __init__(self, problem: Problem, dims: int) -> None:
        self.problem, self.dims = problem, dims
        cells, objects = problem.cells[0], len(problem.places)
        reused = np.arange(len(cells)), *axes_and_forces(cells, dims), np.ones(objects)
        self.work = Work(problem.cells, problem.weights, problem.squares, problem.shares, *reused)
        #: None at ratio level. Kernels take it as an argument, so that numba drops what is unused.
        self.refit = None
        if cone := problem.cone:
            levels, size = cone.bounds.shape[1] // 2, cone.grams.shape[1]
            for_levels = np.zeros((len(cone.bounds), 4, levels)), np.zeros((2, levels), np.uint32)
            for_basis = np.zeros((2, size)), np.zeros((size, size + 1))
            own = cone._replace(bounds=cone.bounds.copy())
            self.refit = Refit(own, blank(objects, cells.dtype), *for_levels, *for_basis)
        #: Whether `evaluate` serves. The few steps in float64 are not worth compiling it again.
        self.is_compiled = cells.size < _SHARED_CELLS and cells.dtype == np.float32

    def reset(self) -> None:
        """Forget the levels of earlier evaluations, so that no start depends on the one before."""
        if self.refit and self.problem.cone:
            self.refit.cone.bounds[:] = self.problem.cone.bounds

    def __call__(self, points: Floats, gradient: Floats) -> float:
        """Return the loss at points of shape (sources, dims, n), and fill in its gradient."""
        if self.is_compiled:
            return evaluate(self.work, self.refit, points, gradient)
        if self.work.cells.size > _REPORTED_CELLS:
            progress.report("Refining the map")
        return sum(self._on_threads(k, points[k], gradient[k]) for k in range(len(points)))

    def at(self, points: Floats) -> float:
        """Return the loss of a single source at points of shape (dims, n), whatever came before."""
        self.reset()
        return self(points[None].copy(), np.zeros((1, *points.shape)))

    def disparities(self, points: Floats) -> Cells:
        """Return a single source's disparities at some points, until the next evaluation."""
        if self.refit is None:
            return self.problem.cells[0]
        self.at(points)
        return self.refit.targets

    @cached_property
    def _parts(self) -> list[Work]:
        """Parts of the rows, which do not depend on the threads."""
        whole, size = self.work, self.work.cells[0].size
        if size < _SHARED_CELLS:
            return [whole]
        count = min(_MOST_PARTS, 2 * -(-size // _CELLS_OF_TWO_PARTS))
        (rows, width), dtype = whole.forces.shape, whole.forces.dtype
        return [
            whole._replace(rows=whole.rows[first:last], forces=aligned(rows, width, dtype))
            for first, last in spans(len(whole.rows), -(-len(whole.rows) // count))
        ]

    @cached_property
    def _part_totals(self) -> Floats:
        assert self.refit
        return np.zeros((len(self._parts), *self.refit.totals.shape))

    def _on_threads(self, source: int, points: Floats, gradient: Floats) -> float:
        """Do what `evaluate` does for one source, part by part."""
        work, refit, parts = self.work, self.refit, self._parts
        wrap(points, work.axes)
        targets, loss, size = work.cells[source], 0.0, work.squares[source]
        if refit is not None:
            targets, (loss, size) = refit.targets, self._refit_on_threads(refit, source)
        reach, share = 1 / max(1 - loss, LEAST_EXPLAINED), work.shares[source]
        over = partial(stress_pass, work.axes, targets, work.weights[source])
        misfit = sum(run_tasks(lambda part: over(part.rows, reach, UNCAPPED, part.forces), parts))
        for part in parts:
            kept = float(part is not parts[0])
            unwrap(part.forces, part.ones, 2 / reach / size * share, kept, gradient)
        return share * (misfit / size if refit is None else loss)

    def _refit_on_threads(self, refit: Refit, source: int) -> tuple[float, float]:
        """Leave the disparities in the targets, and return the loss and Σ w d²."""
        cone, targets, all_totals, ends, (products, coefficients), tableau = refit
        totals, part_totals = all_totals[source], self._part_totals
        cells, weights = self.work.cells[source], self.work.weights[source]
        codes, bounds = cone.codes[source], cone.bounds[source]
        basis = cells, cone.floors[source], cone.functions, source

        def measure(at: int) -> tuple[float, Floats, Floats]:
            part, sums, own = self._parts[at], np.zeros(len(products)), part_totals[at, source]
            size = sum_distances(part.axes, weights, part.rows, *basis, targets, sums)
            if len(codes):
                total_levels(
                    targets, codes, weights, part.rows, cone.has_ties, bounds, own, part.forces[-1]
                )
            return size, sums, own

        def update(part: Work) -> float:
            fit = coefficients, cone.line_share, codes, bounds
            return update_disparities(targets, weights, part.rows, *basis, *fit, cone.has_ties)

        for _step in range(_MOST_LEVEL_STEPS):
            measured = zip(*run_tasks(measure, range(len(self._parts))), strict=True)
            size, products[:], totals[:] = map(sum, measured)
            gain = pool_levels(totals, ends, bounds)
            _nonnegative_fit(cone.grams[source], products, tableau, coefficients)
            misfit = sum(run_tasks(update, self._parts))
            if not cone.has_ties or gain <= _UNSETTLED_LEVELS * misfit:
                break
        return misfit / size, size


@bare_kernel
def evaluate(work: Work, refit: Refit | None, points: Floats, gradient: Floats) -> float:
    """Return the loss at points of shape (sources, dims, n), and fill in its gradient."""
    as_written()
    rows, axes, whole = work.rows, work.axes, 0.0
    for source in range(len(points)):
        cells, weights = work.cells[source], work.weights[source]
        wrap(points[source], axes)
        targets, loss, size = cells, 0.0, work.squares[source]
        if refit is not None:
            cone, targets, all_totals, ends, terms, tableau = refit
            totals = all_totals[source]
            codes, bounds, scratch = cone.codes[source], cone.bounds[source], work.forces[-1]
            floor, functions, share = cone.floors[source], cone.functions, cone.line_share
            products, fit = terms[0], terms[1]
            for _step in range(_MOST_LEVEL_STEPS):
                size = sum_distances(
                    axes, weights, rows, cells, floor, functions, source, targets, products
                )
                if len(codes):
                    total_levels(
                        targets, codes, weights, rows, cone.has_ties, bounds, totals, scratch
                    )
                gain = pool_levels(totals, ends, bounds)
                if share > 0:
                    _nonnegative_fit(cone.grams[source], products, tableau, fit)
                misfit = update_disparities(
                    targets, weights, rows, cells, floor, functions, source,
                    fit, share, codes, bounds, cone.has_ties,
                )  # fmt: skip
                loss = misfit / size
                if not cone.has_ties or gain <= _UNSETTLED_LEVELS * misfit:
                    break
        reach, part = 1 / max(1 - loss, LEAST_EXPLAINED), work.shares[source]
        misfit = stress_pass(axes, targets, weights, rows, reach, UNCAPPED, work.forces)
        unwrap(work.forces, work.ones, 2 / reach / size * part, 0.0, gradient[source])
        whole += part * (misfit / size if refit is None else loss)
    return whole


def axes_and_forces(cells: Cells, dims: int) -> tuple[Cells, Cells]:
    """Return room for axes that run on past the last object, as far as any row reaches.

    The forces have a row for each axis and each end of the pairs, and a last one to work in.
    """
    axes = max(2, dims)
    room = aligned(3 * axes + 1, sum(cells.shape) + LANES, cells.dtype)
    return room[:axes], room[axes:]


@bare_kernel
def wrap(points: Floats, axes: Cells) -> None:
    """Repeat points of shape (dims, n) along the axes."""
    dims, n = points.shape
    for axis in range(dims):
        start = 0
        while start < axes.shape[1]:
            for i in range(np.uint64(min(n, axes.shape[1] - start))):
                axes[axis, np.uint64(start) + i] = points[axis, i]
            start += n


@bare_kernel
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


@bare_kernel
def stress_pass(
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
    as_written()
    loss, dims, width, kept = 0.0, len(axes), targets.shape[1], len(forces) - 1
    strip = LANES * (_STRIP_VECTORS // dims + 1)
    for start in range(0, width, strip):
        end = min(start + strip, width)
        for turn in range(len(rows)):
            row, coming = rows[turn], rows[min(turn + _ROWS_AHEAD, len(rows) - 1)]
            weighed, part = max(0, row - len(targets) + len(weights)), filled(axes, 0)
            weighed_next = max(0, coming - len(targets) + len(weights))
            if dims > 2:
                _further_squares(axes, row, start, end, forces, kept)
            for i in range(start, end, LANES):
                prefetch(targets, coming, i)
                prefetch(weights, weighed_next, i)
                j = i + row + 1
                dx, dy = load(axes, 0, i) - load(axes, 0, j), load(axes, 1, i) - load(axes, 1, j)
                square = dx * dx + dy * dy + _NEARLY_ZERO
                if dims > 2:
                    square += load(forces, kept, i)
                inverse = 1 / root(square)
                miss = square * inverse - reach * load(targets, row, i)
                weighted = min(load(weights, weighed, i), cap) * miss
                part += weighted * miss
                force = weighted * inverse
                store(forces, 0, i, load(forces, 0, i) + force * dx)
                store(forces, 1, j, load(forces, 1, j) - force * dx)
                store(forces, 2, i, load(forces, 2, i) + force * dy)
                store(forces, 3, j, load(forces, 3, j) - force * dy)
                if dims > 2:
                    store(forces, kept, i, force)
            loss += total(part)
            for axis in range(2, dims):
                for i in range(start, end, LANES):
                    j = i + row + 1
                    along = load(forces, kept, i) * (load(axes, axis, i) - load(axes, axis, j))
                    store(forces, 2 * axis, i, load(forces, 2 * axis, i) + along)
                    store(forces, 2 * axis + 1, j, load(forces, 2 * axis + 1, j) - along)
    return loss


@bare_kernel
def _further_squares(axes: Cells, row: int, start: int, end: int, out: Cells, to: int) -> None:
    """Set part of ``out[to]`` to a row's squared distances along the axes after the second."""
    as_written()
    for i in range(start, end, LANES):
        square = filled(axes, 0)
        for axis in range(2, len(axes)):
            step = load(axes, axis, i) - load(axes, axis, i + row + 1)
            square += step * step
        store(out, to, i, square)


@bare_kernel
def sum_distances(
    axes: Cells,
    weights: Cells,
    rows: Integers,
    cells: Cells,
    floor: float,
    functions: Cells | None,
    source: int,
    distances: Cells,
    products: Floats,
) -> float:
    """Fill in some rows' distances, and Σ w u d for each basis function u. Return Σ w d²."""
    as_written()
    d = fd = dd = 0.0
    if functions is not None:
        for k in range(2, len(products)):
            products[k] = 0.0
    for row in rows:
        weighed = max(0, row - len(cells) + len(weights))
        row_d = row_fd = row_dd = filled(axes, 0)
        if len(axes) > 2:
            # A literal 0 would be compiled as a signature of its own.
            _further_squares(axes, row, 0 * row, cells.shape[1], distances, row)
        for i in range(0, cells.shape[1], LANES):
            j = i + row + 1
            dx, dy = load(axes, 0, i) - load(axes, 0, j), load(axes, 1, i) - load(axes, 1, j)
            square = dx * dx + dy * dy
            if len(axes) > 2:
                square += load(distances, row, i)
            distance, weight = root(square), load(weights, weighed, i)
            store(distances, row, i, distance)
            row_dd += weight * square
            row_d += weight * distance
            row_fd += weight * distance * (load(cells, row, i) - floor)
        d, fd, dd = d + total(row_d), fd + total(row_fd), dd + total(row_dd)
        if functions is not None:
            for k in range(2, len(products)):
                function, product = functions[source, k - 2], filled(axes, 0)
                for i in range(0, cells.shape[1], LANES):
                    weighted = load(weights, weighed, i) * load(distances, row, i)
                    product += weighted * load(function, row, i)
                products[k] += total(product)
    products[0], products[1] = d, fd
    return dd


@bare_kernel
def update_disparities(
    distances: Cells,
    weights: Cells,
    rows: Integers,
    cells: Cells,
    floor: float,
    functions: Cells | None,
    source: int,
    coefficients: Floats,
    line_share: float,
    codes: Cells,
    bounds: Cells,
    has_ties: bool,
) -> float:
    """Replace distances by disparities, and return the misfit Σ w (d − d̂)²."""
    as_written()
    intercept, slope = coefficients[0] - coefficients[1] * floor, coefficients[1]
    misfit, rest, upper = 0.0, 1 - line_share, bounds[1:]
    for row in rows:
        weighed, part = max(0, row - len(cells) + len(weights)), filled(cells, 0)
        for i in range(0, cells.shape[1], LANES):
            distance, metric = load(distances, row, i), intercept + slope * load(cells, row, i)
            if functions is not None:
                for k in range(2, len(coefficients)):
                    metric += coefficients[k] * load(functions[source, k - 2], row, i)
            level = looked_up(codes, row, i, bounds) if len(codes) else distance
            if has_ties:
                level = min(max(distance, level), looked_up(codes, row, i, upper))
            off_level, off_line = distance - level, distance - metric
            squares = rest * off_level * off_level + line_share * off_line * off_line
            part += load(weights, weighed, i) * squares
            store(distances, row, i, rest * level + line_share * metric)
        misfit += total(part)
    return misfit
