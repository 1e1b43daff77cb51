"""The eigenvalues and eigenvectors of classical scaling, and the constants that correct them.

All work is done on δ / unit, so that no square overflows. Eigenvalues are in that unit squared.
"""

from collections.abc import Callable

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.memory import require_memory
from proxmap.core.seeds import generator
from proxmap.core.threads import spans
from proxmap.scaling.pairs import Band, Pairs

#: Up to this many objects, a full decomposition is the quicker way.
DENSE_OBJECTS = 128
# An eigenvalue below this share of the largest is rounding error.
_ZERO = 1e-12
_TIED = 1e-9
_BLOCK_CELLS = 2**18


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


def has_long_rows(d: Dissimilarities) -> bool:
    """Whether the dissimilarities are Euclidean in fewer features than there are objects."""
    return d.euclidean_rows is not None and 0 < d.euclidean_rows.shape[1] < len(d)


def principal_components(d: Dissimilarities, dims: int) -> tuple[Floats, Floats, float]:
    """Return the leading eigenvalues of Euclidean rows, their axes as columns, and the unit."""
    rows = d.euclidean_rows
    assert rows is not None
    require_memory(32 * rows.shape[1] ** 2, "The features' covariance", "Use fewer features.")
    blocks = [slice(*span) for span in spans(len(rows), _BLOCK_CELLS // rows.shape[1])]
    unit = float(max(np.abs(rows[block] - rows[0]).max() for block in blocks)) or 1.0
    centre = sum((rows[block] - rows[0]).sum(axis=0) for block in blocks) / len(rows)

    def centred(block: slice) -> Floats:
        return (rows[block] - rows[0] - centre) / unit

    values, vectors = np.linalg.eigh(sum(part.T @ part for part in map(centred, blocks)))
    values = _worth_keeping(values[::-1], dims)
    directions = vectors[:, ::-1][:, : len(values)].copy()
    return values, np.vstack([centred(block) @ directions for block in blocks]), unit


def leading_axes(
    d: Dissimilarities, pairs: Pairs, dims: int, correction: str | None, constant: float
) -> tuple[Floats, Floats]:
    """Return the leading eigenvalues and their axes as columns, in the largest δ as unit."""
    n, unit = len(d), pairs.survey.largest or 1.0
    values: Floats
    vectors: Floats
    if n <= max(DENSE_OBJECTS, 8 * dims) or correction:
        values, vectors = np.linalg.eigh(_inner_products(d, correction, constant)[0])
        values, vectors = values[::-1], vectors.T[::-1]
    else:

        def times_squares(rows: Floats) -> Floats:
            even = np.vstack([rows, rows[: len(rows) % 2]])

            def multiply(band: Band) -> Floats:
                product = np.zeros(even.shape)
                _add_products(band.values, band.first, band.last, 1 / unit, even, product)
                return product

            return pairs.summed(multiply, np.zeros(even.shape))[: len(rows)]

        start = generator(0).normal(size=(dims, n))[:, d.labels.ranks]
        values, vectors = leading_eigenpairs(times_squares, start, dims, tolerance=1e-9)
    kept = _worth_keeping(values, dims)
    return kept, vectors[: len(kept)].T * np.sqrt(kept)


def all_eigenvalues(
    d: Dissimilarities, correction: str | None, constant: float
) -> tuple[Floats, float]:
    """Return all n eigenvalues from the largest, and their unit."""
    if has_long_rows(d):
        assert d.euclidean_rows is not None
        values, _, unit = principal_components(d, d.euclidean_rows.shape[1])
        return np.pad(values, (0, len(d) - len(values))), unit
    products, unit = _inner_products(d, correction, constant)
    found = np.linalg.eigvalsh(products)[::-1]
    return np.where(np.abs(found) > _ZERO * found[0], found, 0.0), unit


def additive_constant(d: Dissimilarities, correction: str) -> float:
    """Return the least constant of Lingoes or of Cailliez that leaves no eigenvalue negative."""
    products, unit = _inner_products(d, None, 0.0)
    values, vectors = np.linalg.eigh(products)
    if values[0] >= -_ZERO * values[-1]:
        return 0.0
    if correction == "lingoes":
        return float(-values[0] * unit * unit)
    # For δ + c the matrix is B + 2c B₁ + c²/2 J. Each round takes the c that lifts its most
    # negative direction to 0, which rises to the answer in a few rounds.
    linear, constant = double_centred(d.square() / unit), 0.0
    while values[0] < -1e-15 * values[-1]:
        lowest = vectors[:, 0] - vectors[:, 0].mean()
        a, b, c = lowest @ lowest / 2, lowest @ linear @ lowest, lowest @ products @ lowest
        root = (np.sqrt(b * b - a * c) - b) / a if a > 0.25 else 0.0
        if root <= constant * (1 + 1e-13):
            break
        constant = float(root)
        values, vectors = np.linalg.eigh(_inner_products(d, correction, constant * unit)[0])
    return constant * unit


def _inner_products(
    d: Dissimilarities, correction: str | None, constant: float
) -> tuple[Floats, float]:
    require_memory(
        48 * len(d) ** 2,
        f"The full spectrum of {len(d):,} objects",
        "Use `axis_eigenvalues` and no `correction`, or a sample of the objects.",
    )
    square = d.square()
    unit = float(square.max()) or 1.0
    squares = ((square + constant if correction == "cailliez" else square) / unit) ** 2
    if correction == "lingoes":
        squares += 2 * constant / unit / unit
    np.fill_diagonal(squares, 0)
    return double_centred(squares), unit


def _worth_keeping(descending: Floats, dims: int) -> Floats:
    """Return the positive ones among the first `dims` values, and any tied with the last."""
    last = descending[:dims][-1:].min(initial=np.inf)
    largest = descending.max(initial=0)
    return descending[(descending > _ZERO * largest) & (descending >= last * (1 - _TIED))]


@kernel
def _add_products(
    values: Floats, first: int, last: int, per_unit: float, vectors: Floats, product: Floats
) -> None:
    """Add a band's part of vectors × (δ / unit)², squaring on the fly, two vectors at a time."""
    at, n = 0, vectors.shape[1]
    for i in range(first, last):
        row = values[at : at + n - 1 - i]
        for a in range(0, len(vectors), 2):
            own_u, u, onto_u = vectors[a, i], vectors[a, i + 1 :], product[a, i + 1 :]
            own_v, v, onto_v = vectors[a + 1, i], vectors[a + 1, i + 1 :], product[a + 1, i + 1 :]
            total_u = total_v = 0.0
            for j in range(len(row)):
                square = (row[j] * per_unit) ** 2
                total_u += square * u[j]
                total_v += square * v[j]
                onto_u[j] += square * own_u
                onto_v[j] += square * own_v
            product[a, i] += total_u
            product[a + 1, i] += total_v
        at += len(row)
