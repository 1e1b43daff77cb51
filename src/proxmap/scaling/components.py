"""Principal components of rows, in memory or in parts: one pass sums them, a second projects."""

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.memory import require_memory
from proxmap.core.threads import one_blas_thread, run_tasks, spans

# A block of rows stays in the cache, unless it needs more rows to repay its p × p result.
_BLOCK_CELLS, _LEAST_ROWS = 2**17, 2048
# So many blocks' sums are held at a time.
_BLOCKS_AT_ONCE = 16
# So many rows show where the mean lies, closely enough to lose no digit to it.
_GLANCED_ROWS = 256


def near_mean(rows: Floats) -> Floats:
    """Return a point about which products keep their digits: 0 if that will do, as it is free."""
    some = rows[:: max(1, len(rows) // _GLANCED_ROWS)] - rows[0]
    near = rows[0] + some.mean(axis=0)
    return near if near @ near > some.var(axis=0).sum() else np.zeros(len(near))


def require_room(features: int, sums: int) -> None:
    """Refuse features too many for so many sums of their products, and a decomposition."""
    require_memory(8 * (sums + 4) * features**2, "The features' covariance", "Use fewer features.")


@one_blas_thread()
def summed_products(rows: Floats, near: Floats) -> Floats:
    """Return Σ x xᵀ, where x is a 1 followed by a row less `near`. Those of parts add up."""
    p = len(near)
    blocks = spans(len(rows), max(_LEAST_ROWS, 2 * p, _BLOCK_CELLS // p))
    require_room(p, min(len(blocks), _BLOCKS_AT_ONCE))

    def add_up(span: tuple[int, int]) -> tuple[Floats, Floats]:
        block = _less(rows[slice(*span)], near)
        return np.ones(len(block)) @ block, block.T @ block

    total = np.zeros((p + 1, p + 1))
    for batch in spans(len(blocks), _BLOCKS_AT_ONCE):
        for sums, products in run_tasks(add_up, blocks[slice(*batch)]):
            total[0, 1:] += sums
            total[1:, 1:] += products
    total[0, 0], total[1:, 0] = len(rows), total[0, 1:]
    return total


@one_blas_thread()
def principal_axes(total: Floats) -> tuple[Floats, Floats, Floats]:
    """From summed products, return the mean, and the axes' sums of squares and directions."""
    mean = total[0, 1:] / total[0, 0]
    values, vectors = np.linalg.eigh(total[1:, 1:] - np.outer(mean, total[0, 1:]))
    return mean, values[::-1], vectors.T[::-1]


def scores(rows: Floats, near: Floats, mean: Floats, directions: Floats) -> Floats:
    """Project rows, whose centre is ``near + mean``, on some directions."""
    found, loadings = np.empty((len(rows), len(directions))), directions.T.copy()
    size = max(1, _BLOCK_CELLS // len(near))
    offsets = np.tile(directions @ mean, (min(size, len(rows)), 1))

    def project(span: tuple[int, int]) -> None:
        block = np.matmul(_less(rows[slice(*span)], near), loadings, out=found[slice(*span)])
        block -= offsets[: len(block)]

    run_tasks(project, spans(len(rows), size))
    return found


def _less(rows: Floats, near: Floats) -> Floats:
    return rows - near if near.any() else rows
