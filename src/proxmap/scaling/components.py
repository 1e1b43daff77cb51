"""Principal components of rows, in memory or in parts: one pass sums them, a second projects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxmap.core.arrays import Floats, read_only
from proxmap.core.compiling import finite_kernel, kernel
from proxmap.core.memory import require_memory
from proxmap.core.seeds import generator
from proxmap.core.threads import in_batches, one_blas_thread, run_tasks, spans
from proxmap.scaling.vectors import LANES, aligned, filled, load, prefetch, store

# A block of rows stays in the cache, unless it needs more rows to repay its p × p result.
_BLOCK_CELLS, _LEAST_ROWS = 2**17, 2048
# So many blocks' sums are held at a time.
_BLOCKS_AT_ONCE = 16
# So many rows show where the mean lies, closely enough to lose no digit to it.
_GLANCED_ROWS = 256
# With fewer products than this, no kernel repays its compiling.
_LEAST_PRODUCTS = 2**28
# A pass with one direction costs as much as the float32 products of each feature with so many.
_FEATURES_A_DIRECTION = 16
# Krylov's method finds a few axes by passes with a block of directions, of which spare ones speed
# it up. Its passes may cost as much as all products would, and it needs so many.
_SPARE_DIRECTIONS, _LEAST_PASSES = 14, 6
# Its start is improved by a few passes over a small share of the rows.
_WARM_PASSES, _WARM_STRIDE = 3, 24
# An axis is found once its residual is this share of its distance from the other eigenvalues.
_FOUND = 1e-9
# A task of its passes reads so many cells.
_PASS_CELLS = 2**21
# Products in float32 repay the pass that corrects them if they cost so many of its directions,
# and an axis's two systems of equations if there are so many rows for each feature.
_LEAST_DIRECTIONS, _SOLVING = 8, 2
# Such products tell eigenvalues apart that differ by this share of the largest.
_RESOLVED = 1e-5
# A shift so far beside an eigenvalue, as a share of the largest, leaves no system singular.
_BESIDE = 1e-14
# So many features meet two vectors of others, which gives enough sums to keep a processor busy.
_TILE = 4
# So many rows in float32 stay in the cache, and a task's sums of so many keep seven digits.
_ROUNDED_ROWS, _ROUNDED_TASK = 128, 8192


def near_mean(rows: Floats) -> Floats:
    """Return a point about which products keep their digits: 0 if that will do, as it is free."""
    some = _glanced(rows) - rows[0]
    near = rows[0] + some.mean(axis=0)
    return near if near @ near > some.var(axis=0).sum() else np.zeros(len(near))


def _glanced(rows: Floats) -> Floats:
    return rows[:: max(1, len(rows) // _GLANCED_ROWS)]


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
        # Unlike `@`, `dot` lets other threads run however small its result is.
        return np.dot(np.ones(len(block)), block), np.dot(block.T, block)

    total = np.zeros((p + 1, p + 1))
    for sums, products in in_batches(add_up, blocks, _BLOCKS_AT_ONCE):
        total[0, 1:] += sums
        total[1:, 1:] += products
    total[0, 0], total[1:, 0] = len(rows), total[0, 1:]
    return total


@one_blas_thread()
def principal_axes(total: Floats) -> tuple[Floats, Floats, Floats]:
    """From summed products, return the mean, and the axes' sums of squares and directions."""
    mean, scatter = _centred(total)
    return mean, *decomposed(scatter)


def decomposed(symmetric: Any) -> tuple[Floats, Floats]:
    """Return the eigenvalues from the largest, and their vectors as rows; also of a batch."""
    values, vectors = np.linalg.eigh(symmetric)
    return values[..., ::-1], vectors.mT[..., ::-1, :]


def _centred(total: Floats) -> tuple[Floats, Floats]:
    """From summed products, return the mean, and the products about it."""
    mean = total[0, 1:] / total[0, 0]
    return mean, total[1:, 1:] - np.outer(mean, total[0, 1:])


def leading_axes(rows: Floats, near: Floats, dims: int) -> tuple[Floats, Floats, Floats]:
    """Return at least the first `dims` of `principal_axes`, and any that are tied with those."""
    found = None
    if rows.size * len(near) >= _LEAST_PRODUCTS:
        rows = read_only(np.ascontiguousarray(rows))
        found = _by_krylov(rows, near, dims) or _by_rounded_products(rows, near, dims)
    return found or principal_axes(summed_products(rows, near))


def _by_rounded_products(
    rows: Floats, near: Floats, dims: int
) -> tuple[Floats, Floats, Floats] | None:
    """Find a few axes from products in float32, and restore their digits by one exact pass.

    That is a Newton step, which squares the error. None if it is no quicker, or too much is left.
    """
    p = len(near)
    if p < _FEATURES_A_DIRECTION * max(dims, _LEAST_DIRECTIONS) or len(rows) < _SOLVING * dims * p:
        return None
    if not np.isfinite(total := _rounded_products(rows, near)).all():
        return None
    mean, scatter = _centred(total)
    values = np.linalg.eigvalsh(scatter)[::-1]
    if values[dims - 1] - values[dims] <= _RESOLVED * (values[0] + len(rows) * mean @ mean):
        return None
    # A few eigenvectors come sooner by inverse iteration than all do by a decomposition.
    top, start = values[0], generator(0).normal(size=(p, dims))
    scatter, values = scatter / top, values[:dims] / top
    basis = np.linalg.qr(_solved(scatter, values + _BESIDE, start)).Q
    mean, images = _times_scatter(rows, near, np.pad(basis, [(0, 0), (0, dims % 2)]))
    images = images[:, :dims] / top
    values, vectors, residuals = _best_within(basis, images, dims)
    steps = _solved(scatter - (scatter @ vectors) @ vectors.T, values, residuals)
    if (steps**2).sum(axis=0).max() > _FOUND:
        return None
    return mean, values * top, (vectors - steps).T


def _best_within(basis: Floats, images: Floats, dims: int) -> tuple[Floats, Floats, Floats]:
    """Return a subspace's Ritz values, and as columns the first `dims` vectors and residuals."""
    values, mixtures = decomposed(basis.T @ images)
    vectors = basis @ mixtures[:dims].T
    return values, vectors, images @ mixtures[:dims].T - vectors * values[:dims]


def _solved(matrix: Floats, shifts: Floats, columns: Floats) -> Floats:
    """Solve (matrix − shift × I) x = column, for each shift and its column."""

    def solve(k: int) -> Floats:
        shifted = matrix.copy()
        np.fill_diagonal(shifted, matrix.diagonal() - shifts[k])
        return np.asarray(np.linalg.solve(shifted, columns[:, k]), dtype=np.float64)

    return np.column_stack(run_tasks(solve, range(len(shifts))))


def _rounded_products(rows: Floats, near: Floats) -> Floats:
    """Return `summed_products` to about seven digits; not finite if float32 is too narrow."""
    p, tasks = len(near), spans(len(rows), _ROUNDED_TASK)
    require_room(p, min(len(tasks), _BLOCKS_AT_ONCE) // 2)
    unit = np.abs(_glanced(rows) - near).max() or 1.0
    # With room for the last tile, in an odd number of cache lines, lest rows evict one another.
    width = ((p // LANES + 2) | 1) * LANES

    def add_up(span: tuple[int, int]) -> NDArray[np.float32]:
        block, products = (aligned(count, width, np.float32) for count in (_ROUNDED_ROWS, width))
        _add_rounded(rows[slice(*span)], near, 1 / unit, block, products)
        return products[: p + 1, : p + 1]

    total = np.zeros((p + 1, p + 1))
    with np.errstate(invalid="ignore"):
        for products in in_batches(add_up, tasks, _BLOCKS_AT_ONCE):
            total += products
    total = np.tril(total) + np.tril(total, -1).T
    units = np.append(1.0, np.full(p, unit))
    return total * units * units[:, None]


@finite_kernel
def _add_rounded(
    rows: Floats, near: Floats, per_unit: float, x: NDArray[np.float32], total: NDArray[np.float32]
) -> None:
    """Add the lower triangle of Σ x xᵀ, rounding some rows at a time into `x`."""
    p = len(near)
    for first in range(0, len(rows), len(x)):
        count = min(len(x), len(rows) - first)
        for r in range(count):
            x[r, 0] = 1
            for j in range(p):
                x[r, j + 1] = (rows[first + r, j] - near[j]) * per_unit
        for i in range(0, p + 1, _TILE):
            for j in range(0, i + _TILE, 2 * LANES):
                for k in range(2 * _TILE):
                    prefetch(total, i + k // 2, j + k % 2 * LANES)
                a = b = c = d = e = f = g = h = filled(x, 0)
                for r in range(count):
                    u, v = load(x, r, j), load(x, r, j + LANES)
                    a, b = a + u * x[r, i], b + v * x[r, i]
                    c, d = c + u * x[r, i + 1], d + v * x[r, i + 1]
                    e, f = e + u * x[r, i + 2], f + v * x[r, i + 2]
                    g, h = g + u * x[r, i + 3], h + v * x[r, i + 3]
                for k, sums in enumerate((a, b, c, d, e, f, g, h)):
                    row, at = i + k // 2, j + k % 2 * LANES
                    store(total, row, at, load(total, row, at) + sums)


def _by_krylov(rows: Floats, near: Floats, dims: int) -> tuple[Floats, Floats, Floats] | None:
    """Find a few axes of many features without all their products; None if that is no quicker."""
    width = dims + dims % 2 + _SPARE_DIRECTIONS
    budget = int(len(near) / _FEATURES_A_DIRECTION / width)
    if budget < _LEAST_PASSES:
        return None
    start = generator(0).normal(size=(len(near), width))
    block, some = start, rows[::_WARM_STRIDE].copy()
    for _ in range(_WARM_PASSES):
        block = np.linalg.qr(_times_scatter(some, near, block)[1]).Q
    # Directions that those rows lack must not be missed, so some stay random.
    block[:, -dims:] = start[:, -dims:]
    basis, images, before = np.linalg.qr(block).Q, np.empty((len(near), 0)), np.inf
    for left in reversed(range(budget)):
        mean, block = _times_scatter(rows, near, basis[:, -width:])
        images = np.hstack([images, block])
        values, vectors, residuals = _best_within(basis, images, dims)
        if (gap := values[dims - 1] - values[dims]) <= _FOUND * values[0]:
            return None
        if (error := np.linalg.norm(residuals, axis=0).max() / gap) <= _FOUND and before < np.inf:
            return mean, values[:dims], vectors.T
        # Convergence speeds up, so the passes that are left may count twice.
        if error >= before or error * (error / before) ** (2 * left) > _FOUND:
            return None
        fresh = np.linalg.qr(np.hstack([basis, block])).Q[:, -width:]
        basis, before = np.hstack([basis, fresh]), error
    return None


def _times_scatter(rows: Floats, near: Floats, directions: Floats) -> tuple[Floats, Floats]:
    """Return the rows' mean less `near`, and their centred products times some columns."""
    rows, by_direction = read_only(rows), directions.T.copy()

    def add_up(span: tuple[int, int]) -> Floats:
        total = np.zeros((len(by_direction) + 1, len(near)))
        _add_images(rows[slice(*span)], near, by_direction, total)
        return total

    total = np.zeros((len(by_direction) + 1, len(near)))
    for part in in_batches(add_up, spans(len(rows), _PASS_CELLS // len(near)), 4 * _BLOCKS_AT_ONCE):
        total += part
    mean = total[-1] / len(rows)
    return mean, total[:-1].T - np.outer(total[-1], by_direction @ mean)


@kernel
def _add_images(rows: Floats, near: Floats, directions: Floats, total: Floats) -> None:
    """Add (x · v) x for each of an even number of directions v, and last x, a row less `near`.

    Four rows meet two directions at a time, which is quicker than two thin matrix products.
    """
    p = len(near)
    x = np.empty((4, p))
    for first in range(0, len(rows), 4):
        for r in range(4):
            row, counts = min(first + r, len(rows) - 1), 1.0 * (first + r < len(rows))
            for j in range(p):
                x[r, j] = (rows[row, j] - near[j]) * counts
                total[len(directions), j] += x[r, j]
        for k in range(0, len(directions), 2):
            u0 = u1 = u2 = u3 = v0 = v1 = v2 = v3 = 0.0
            for j in range(p):
                a, b, c, d, u, v = (
                    x[0, j],
                    x[1, j],
                    x[2, j],
                    x[3, j],
                    directions[k, j],
                    directions[k + 1, j],
                )
                u0, u1, u2, u3 = u0 + a * u, u1 + b * u, u2 + c * u, u3 + d * u
                v0, v1, v2, v3 = v0 + a * v, v1 + b * v, v2 + c * v, v3 + d * v
            for j in range(p):
                a, b, c, d = x[0, j], x[1, j], x[2, j], x[3, j]
                total[k, j] += u0 * a + u1 * b + u2 * c + u3 * d
                total[k + 1, j] += v0 * a + v1 * b + v2 * c + v3 * d


def scores(rows: Floats, near: Floats, mean: Floats, directions: Floats) -> Floats:
    """Project rows, whose centre is ``near + mean``, on some directions."""
    return _less(rows, near) @ directions.T - directions @ mean


def scores_and_reach(
    rows: Floats, near: Floats, mean: Floats, directions: Floats, typical: Floats
) -> tuple[Floats, Floats]:
    """Return `scores` and, from the same pass, each row's distance from a `typical` one."""
    rows, directions = read_only(np.ascontiguousarray(rows)), directions.copy()
    offsets = directions @ (near - typical + mean)
    found, reach = np.empty((len(rows), len(directions))), np.empty(len(rows))

    def project(span: tuple[int, int]) -> None:
        part = slice(*span)
        _project(rows[part], typical, directions, offsets, found[part], reach[part])

    run_tasks(project, spans(len(rows), _PASS_CELLS // len(near)))
    return found, reach


@finite_kernel
def _project(
    rows: Floats, origin: Floats, directions: Floats, offsets: Floats, found: Floats, reach: Floats
) -> None:
    """Project on two directions at a time. Without any, the rows are alike and have no reach."""
    for i in range(len(rows)):
        squares = 0.0
        for k in range(0, len(directions), 2):
            other, u, v, squares = min(k + 1, len(directions) - 1), 0.0, 0.0, 0.0
            for j in range(len(origin)):
                x = rows[i, j] - origin[j]
                u, v = u + x * directions[k, j], v + x * directions[other, j]
                squares += x * x
            found[i, k], found[i, other] = u - offsets[k], v - offsets[other]
        reach[i] = np.sqrt(squares)


def _less(rows: Floats, near: Floats) -> Floats:
    return rows - near if near.any() else rows
