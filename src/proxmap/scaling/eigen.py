"""The largest eigenvalues of a symmetric matrix that is known only by its products."""

from collections.abc import Callable

import numpy as np

from proxmap.model.arrays import Floats

#: Up to this many objects, a full decomposition is the quicker way.
DENSE_OBJECTS = 128


def double_centred(squares: Floats) -> Floats:
    """Turn squared dissimilarities into −½ J δ² J, in place."""
    means = squares.mean(axis=1)
    squares -= means[:, None]
    squares -= means - means.mean()
    squares *= -0.5
    return squares


def leading_eigenpairs(
    times_squares: Callable[[Floats], Floats], start: Floats, count: int, tolerance: float
) -> tuple[Floats, Floats]:
    """Return the `count` largest eigenvalues of −½ J δ² J, and their eigenvectors as rows.

    This is block Lanczos from the rows of `start`. Unlike a single vector, a block of `count`
    cannot miss the second of two equal eigenvalues, which symmetrical data has.
    `times_squares` multiplies rows by the matrix of δ².
    """
    n = start.shape[1]
    # The constant vector leads the basis, so that keeping orthogonal to it does the centring.
    basis, images = np.full((1, n), n**-0.5), np.empty((0, n))
    projected = np.empty((0, 0))
    block, scale, next_check = start, np.abs(start).max(), 0.0
    while True:
        block = _new_directions(block, basis, 1e-13 * scale)[: n - len(basis)]
        if len(block):
            basis = np.vstack([basis, block])
            block = -0.5 * times_squares(block)
            block -= block.mean(axis=1, keepdims=True)
            images, scale = np.vstack([images, block]), np.abs(block).max()
            projected = np.pad(projected, (0, len(block)))
            projected[-len(block) :] = block @ basis[1:].T
            if len(images) < next_check:
                continue
        next_check = 1.1 * len(images)
        values, mixtures = np.linalg.eigh(projected)
        leading, mixtures = values[::-1][:count], mixtures[:, ::-1][:, :count].T
        vectors = mixtures @ basis[1:]
        residuals = np.linalg.norm(mixtures @ images - leading[:, None] * vectors, axis=1)
        if not len(block) or residuals.max() <= tolerance * np.abs(values).max():
            return leading, vectors


def _new_directions(block: Floats, basis: Floats, negligible: float) -> Floats:
    """Return orthonormal rows for what a block adds to a basis."""
    block = block - (block @ basis.T) @ basis
    _, lengths, block = np.linalg.svd(block, full_matrices=False)
    block = block[lengths > negligible * basis.shape[1] ** 0.5]
    # Twice, since what rounding left of the basis has just been magnified.
    block = block - (block @ basis.T) @ basis
    return np.linalg.qr(block.T)[0].T.copy()
