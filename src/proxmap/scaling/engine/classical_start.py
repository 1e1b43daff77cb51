"""The classical map of a laid-out problem, as a start."""

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.scaling import eigen
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.problem import Problem

# With more gaps than this, the observed pairs are often the near ones, and their mean too short.
_MANY_GAPS = 0.4
_PATH_OBJECTS = 1000
_PIVOTS = 64


def classical_start(problem: Problem, dims: int) -> Floats:
    """Return points of shape (dims, n). Axes without a positive eigenvalue are 0.

    Of many objects only the first few, a random sample, are decomposed. Gower's formula places
    all against them, which is still exact for data that fit into `dims` dimensions.
    """
    n = len(problem.degrees)
    is_sparse = problem.moments[0] < (1 - _MANY_GAPS) * n * (n - 1) / 2 and n <= _PATH_OBJECTS
    pivots = n if n <= eigen.DENSE_OBJECTS else min(n, max(_PIVOTS, 4 * dims))
    rows = layout.square_rows(problem.cells, np.arange(n if is_sparse else pivots), n)
    if is_sparse:
        from scipy.sparse.csgraph import shortest_path

        seen = layout.square_rows(problem.weights, np.arange(n), n) > 0
        paths = shortest_path(np.where(seen, np.maximum(rows, 1e-6), 0), indices=range(pivots))
        rows = np.where(seen[:pivots] | np.isinf(paths), rows[:pivots], paths)
    squares = rows**2
    values, vectors = np.linalg.eigh(eigen.double_centred(squares[:, :pivots].copy()))
    rounding = 1e-6 if problem.cells.dtype == np.float32 else 1e-14
    used = np.flatnonzero(values > rounding * max(values[-1], 0))[::-1][:dims]
    squares -= squares[:, :pivots].mean(axis=1, keepdims=True)
    points = np.zeros((dims, n))
    points[: len(used)] = (vectors[:, used] / np.sqrt(values[used])).T @ squares / -2
    if not len(used):
        # The sample is all alike, and points on one spot have no stress to descend from.
        far = np.array([problem.cells.argmax() % problem.cells.shape[1]])
        points[0] = layout.square_rows(problem.cells, far, n)
    return points
