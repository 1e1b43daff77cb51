"""The classical map of a laid-out problem, as a start."""

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.runtime.compiling import finite_kernel
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling import eigen
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.forces import axes_for, forces_for, unwrap, wrap
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.engine.problem import Problem

# With more gaps than this, the observed pairs are often the near ones, and their mean too short.
_MANY_GAPS = 0.4
_PATH_OBJECTS = 1000
_PART_CELLS = 2**19


def classical_start(problem: Problem, dims: int, random: np.random.Generator) -> Floats:
    """Return points of shape (dims, n). Axes without a positive eigenvalue are 0."""
    n = len(problem.degrees)
    is_sparse = problem.moments[0] < (1 - _MANY_GAPS) * n * (n - 1) / 2 and n <= _PATH_OBJECTS
    if n <= max(eigen.DENSE_OBJECTS, 4 * dims) or is_sparse:
        square = layout.unfolded(problem.cells, n)
        if is_sparse:
            from scipy.sparse.csgraph import shortest_path

            seen = layout.unfolded(problem.weights, n) > 0
            paths = shortest_path(np.where(seen, np.maximum(square, 1e-6), 0))
            square = np.where(seen | np.isinf(paths), square, paths)
        values, vectors = np.linalg.eigh(eigen.double_centred(square**2))
        values, vectors = values[::-1][:dims], vectors.T[::-1][:dims]
    else:
        start = random.normal(size=(dims, n))
        values, vectors = eigen.leading_eigenpairs(
            lambda rows: _times_squares(problem.cells, rows), start, dims, tolerance=3e-3
        )
    points = np.zeros((dims, n))
    lengths = np.sqrt(np.where(values > 1e-6 * values[0], values, 0))
    points[: len(values)] = vectors * lengths[:, None]
    return points


def _times_squares(cells: Cells, vectors: Floats) -> Floats:
    dims, n = vectors.shape
    axes, present = axes_for(cells, dims), layout.equal_weights(n, cells.dtype)
    wrap(vectors, axes)

    def multiply(span: tuple[int, int]) -> Cells:
        sums = forces_for(axes)
        _add_products(cells, present, *span, axes[:dims], sums)
        return sums

    product = np.zeros((dims, n))
    parts = spans(len(cells), max(_PART_CELLS // n, len(cells) // 32))
    for sums in run_tasks(multiply, parts):
        unwrap(sums, np.ones(n), 1.0, 1.0, product)
    return product


@finite_kernel
def _add_products(
    cells: Cells, present: Cells, first: int, last: int, axes: Cells, sums: Cells
) -> None:
    for row in range(first, last):
        cell, counts = cells[row], present[max(0, row - len(cells) + 2)]
        for axis in range(len(axes)):
            near, far = axes[axis], axes[axis, row + 1 :]
            on_near, on_far = sums[2 * axis], sums[2 * axis + 1, row + 1 :]
            for i in range(len(cell)):
                square = counts[i] * cell[i] * cell[i]
                on_near[i] += square * far[i]
                on_far[i] += square * near[i]
