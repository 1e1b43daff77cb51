"""Classical scaling: the leading eigenvectors of −½ J δ² J.

It comes from all pairs, whose objects may have masses; from Euclidean rows; from some objects'
rows alone; or roughly, for a batch. All work is done on δ / unit, so that no square overflows.
Eigenvalues are in that unit squared.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import object_count
from proxmap.core.memory import require_memory
from proxmap.core.samples import simple_sample
from proxmap.core.seeds import generator
from proxmap.distances.columns import moments
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.scaling import components, corrections
from proxmap.scaling.components import decomposed
from proxmap.scaling.orientation import settle_axes
from proxmap.scaling.pairs import Band, WeightedPairs

#: Up to this many objects, or so many for each axis, a full decomposition is the quicker way.
DENSE_OBJECTS, _DENSE_AN_AXIS = 128, 8
# An eigenvalue below this share of the largest is rounding error: in a result, and in a start.
_ZERO, _ZERO_OF_START = 1e-12, {"float32": 1e-6, "float64": 1e-14}
# Eigenvalues this close are tied, so Lanczos's method goes on until they are as exact.
_TIED = 1e-9
# Below this share of a block, a new direction is rounding error.
_NEGLIGIBLE = 1e-13
# Lanczos's basis grows by this factor between two checks, which then cost less than its steps.
_CHECKED_GROWTH = 1.1
# So many products find the leading axes well enough for a start.
_KRYLOV_STEPS = 5
# The medians of so many rows lie well within the bulk.
_TYPICAL_ROWS = 256


class Axes(NamedTuple):
    """A classical map."""

    #: Of shape (n, dims), in the dissimilarities' unit. Axes without a positive eigenvalue are 0.
    coordinates: Floats
    #: The positive eigenvalues among the first `dims`, and any that are tied with the last.
    values: Floats
    unit: float


def from_pairs(
    d: Dissimilarities,
    pairs: WeightedPairs,
    dims: int,
    correction: str | None = None,
    constant: float = 0.0,
    masses: Floats | None = None,
) -> Axes:
    """Map complete dissimilarities. With `masses`, each object counts as so many."""
    n, unit = len(d), pairs.summary.largest or 1.0
    roots = np.ones(n) if masses is None else np.sqrt(masses / masses.mean())

    def times_squares(rows: Floats) -> Floats:
        even = np.vstack([rows, rows[: len(rows) % 2]]) * roots

        def multiply(band: Band) -> Floats:
            product = np.zeros(even.shape)
            _add_products(band.values, band.first, band.last, 1 / unit, even, product)
            return product

        return pairs.summed(multiply, np.zeros(even.shape))[: len(rows)] * roots

    if n <= max(DENSE_OBJECTS, _DENSE_AN_AXIS * dims):
        products = _inner_products(d, correction, constant, masses)[0]
        products *= roots
        products *= roots[:, None]
        values, vectors = decomposed(products)
    else:
        start = generator(0).normal(size=(dims, n))[:, d.labels.ranks]
        if constant:
            pairs = WeightedPairs(_corrected(d.condensed(), correction, constant))
        values, vectors = _lanczos(times_squares, start, roots / np.linalg.norm(roots))
    values = _worth_keeping(values, dims)
    return _settled(
        d, vectors[: len(values)].T * np.sqrt(values) / roots[:, None], values, dims, unit
    )


def has_long_rows(d: Dissimilarities) -> bool:
    """Whether the dissimilarities are Euclidean in fewer features than there are objects."""
    return d.euclidean_rows is not None and 0 < d.euclidean_rows.shape[1] < len(d)


def _is_numbered(d: Dissimilarities) -> bool:
    """Whether the objects are a table's numbered rows, whose labels need not be spelled out."""
    return isinstance(d, ComputedDissimilarities) and d.table.is_numbered


def drawn_rows(d: Dissimilarities, most: int, seed: int) -> Integers:
    """Return the positions of a simple sample, without spelling out the labels of numbered rows."""
    return simple_sample(len(d) if _is_numbered(d) else d.labels, most, seed).positions


def from_rows(d: Dissimilarities, dims: int, with_reach: bool) -> tuple[Axes, Floats | None]:
    """Map Euclidean rows by their principal components; if asked, say how far out each lies."""
    rows, unit = _prepared_rows(d)
    near = components.near_mean(rows)
    mean, values, vectors = components.leading_axes(rows, near, dims)
    values = _worth_keeping(values, dims)
    given = rows, near, mean, vectors[: len(values)]
    if with_reach:
        typical = np.median(rows[drawn_rows(d, _TYPICAL_ROWS, 0)], axis=0)
        scores, reach = components.scores_and_reach(*given, typical)
        return _settled(d, scores, values, dims, unit), reach
    return _settled(d, components.scores(*given), values, dims, unit), None


def _prepared_rows(d: Dissimilarities) -> tuple[Floats, float]:
    """Return Euclidean rows in the unit in which their squares are safe, and that unit."""
    assert isinstance(d, ComputedDissimilarities)
    return d.features, d.recipe.unit


def from_pivots(rows: Floats, dims: int, dtype: Any) -> Floats:
    """Return points of shape (dims, n), given the first rows of δ, once rounded to `dtype`.

    Only those objects are decomposed. Gower's formula places all against them, which is still exact
    for data that fit into `dims` dimensions.
    """
    squares, points = rows**2, np.zeros((dims, rows.shape[1]))
    values, vectors = decomposed(_double_centred(squares[:, : len(rows)].copy()))
    values = _worth_keeping(values, dims, _ZERO_OF_START[dtype.name])[:dims, None]
    squares -= squares[:, : len(rows)].mean(axis=1, keepdims=True)
    points[: len(values)] = vectors[: len(values)] / np.sqrt(values) @ squares / -2
    return points


def rough_maps(values: Floats, dims: int, random: np.random.Generator) -> Floats:
    """Map each row of condensed values by a few Krylov steps, into shape (rows, dims, n).

    A missing pair counts as the mean square. Each map's first axis has length 1.
    """
    n = object_count(values.shape[1])
    squares = np.square(values / np.fmax.reduce(values, axis=1, keepdims=True))
    if np.isnan(squares.max()):
        squares = np.where(np.isnan(squares), np.nanmean(squares, axis=1, keepdims=True), squares)
    matrices, (first, second) = np.zeros((len(values), n, n)), np.triu_indices(n, 1)
    matrices[:, first, second] = matrices[:, second, first] = -squares
    blocks = [random.normal(size=(1, n, dims + 1))]
    for _ in range(_KRYLOV_STEPS):
        blocks[-1] -= blocks[-1].mean(axis=1, keepdims=True)
        blocks.append(matrices @ blocks[-1])
    basis = np.linalg.qr(np.concatenate(blocks[1:], axis=2)).Q
    basis -= basis.mean(axis=1, keepdims=True)
    found, mixtures = decomposed(basis.mT @ matrices @ basis)
    lengths = np.sqrt(np.maximum(found[:, :dims, None] / found[:, :1, None], 0))
    maps = np.zeros((len(values), dims, n))
    maps[:, : lengths.shape[1]] = mixtures[:, :dims] @ basis.mT * lengths
    return maps


def _settled(d: Dissimilarities, axes: Floats, values: Floats, dims: int, unit: float) -> Axes:
    # Axes tied with the last one take part in settling, so that the choice among them is fixed.
    settle_axes(axes, values, None if _is_numbered(d) else d.labels.ranks)
    if unit != 1:
        axes *= unit
    if len(values) != dims:
        axes = np.pad(axes[:, :dims], [(0, 0), (0, max(0, dims - len(values)))])
    return Axes(np.ascontiguousarray(axes), values, unit)


def _double_centred(squares: Floats, masses: Floats | None = None) -> Floats:
    """Turn squared dissimilarities into −½ J δ² J, in place."""
    means = np.average(squares, axis=1, weights=masses)
    squares -= means[:, None]
    squares -= means - np.average(means, weights=masses)
    squares *= -0.5
    return squares


def _lanczos(
    times_squares: Callable[[Floats], Floats], start: Floats, centre: Floats
) -> tuple[Floats, Floats]:
    """Return as many leading eigenvalues as `start` has rows, and their eigenvectors as rows.

    Unlike a single vector, a block cannot miss the second of two equal eigenvalues, which
    symmetrical data has. `times_squares` multiplies rows by the matrix of δ². The unit vector
    `centre` leads the basis, so that keeping orthogonal to it does the centring.
    """
    count, n = start.shape
    basis, images, projected = centre[None], np.empty((0, n)), np.empty((0, 0))
    block, scale, next_check = start, np.abs(start).max(), 0.0
    while True:
        block = _new_directions(block, basis, _NEGLIGIBLE * scale)[: n - len(basis)]
        if len(block):
            basis = np.vstack([basis, block])
            block = -0.5 * times_squares(block)
            block -= np.outer(block @ centre, centre)
            images, scale = np.vstack([images, block]), np.abs(block).max()
            projected = np.pad(projected, (0, len(block)))
            projected[-len(block) :] = block @ basis[1:].T
            if len(images) < next_check:
                continue
        next_check = _CHECKED_GROWTH * len(images)
        values, mixtures = decomposed(projected)
        leading, mixtures = values[:count], mixtures[:count].copy()
        vectors = mixtures @ basis[1:]
        residuals = np.linalg.norm(mixtures @ images - leading[:, None] * vectors, axis=1)
        if not len(block) or residuals.max() <= _TIED * np.abs(values).max():
            return leading, vectors


def _new_directions(block: Floats, basis: Floats, negligible: float) -> Floats:
    """Return orthonormal rows for what a block adds to a basis."""
    block = block - (block @ basis.T) @ basis
    _, lengths, block = np.linalg.svd(block, full_matrices=False)
    block = block[lengths > negligible * basis.shape[1] ** 0.5]
    # Twice, since what rounding left of the basis has just been magnified.
    block = block - (block @ basis.T) @ basis
    return np.linalg.qr(block.T)[0].T.copy()


def all_eigenvalues(
    d: Dissimilarities, correction: str | None = None, constant: float = 0.0
) -> tuple[Floats, float]:
    """Return all n eigenvalues from the largest, and their unit."""
    if has_long_rows(d):
        rows, unit = _prepared_rows(d)
        total = components.summed_products(rows, components.near_mean(rows))
        values = _worth_keeping(components.principal_axes(total)[1], rows.shape[1])
        return np.pad(values, (0, len(d) - len(values))), unit
    products, unit = _inner_products(d, correction, constant)
    found = np.linalg.eigvalsh(products)[::-1]
    return np.where(np.abs(found) > _ZERO * found[0], found, 0.0), unit


def lumped_eigenvalues(d: Dissimilarities, coordinates: Floats) -> tuple[Floats, float]:
    """Return the eigenvalues of a map of Euclidean rows, then the sum of all others, and the unit.

    All add up to the rows' sum of squares, so this takes no decomposition.
    """
    rows, unit = _prepared_rows(d)
    values = np.square(coordinates / unit).sum(axis=0)
    rest = len(d) * np.square(moments(rows).sd).sum() - values.sum()
    return np.append(values, rest if rest > _ZERO * values.max() else 0), unit


def additive_constant(d: Dissimilarities, correction: str | None) -> float:
    """Return the least constant of Lingoes or of Cailliez that leaves no eigenvalue negative."""
    if correction is None:
        return 0.0
    products, unit = _inner_products(d, None, 0.0)
    if corrections.is_euclidean(products):
        return 0.0
    if correction == "lingoes":
        return corrections.lingoes_constant(products) * unit * unit
    start = generator(0).normal(size=len(d))[d.labels.ranks]
    return corrections.cailliez_constant(products, _double_centred(d.square() / unit), start) * unit


def _inner_products(
    d: Dissimilarities, correction: str | None, constant: float, masses: Floats | None = None
) -> tuple[Floats, float]:
    require_memory(
        48 * len(d) ** 2,
        f"The full spectrum of {len(d):,} objects",
        "Use `axis_eigenvalues` and no `correction`, or a sample of the objects.",
    )
    square = d.square()
    unit = float(square.max()) or 1.0
    squares = (_corrected(square, correction, constant) / unit) ** 2
    np.fill_diagonal(squares, 0)
    return _double_centred(squares, masses), unit


def _corrected(deltas: Floats, correction: str | None, constant: float) -> Floats:
    if not constant:
        return deltas
    return (
        deltas + constant if correction == "cailliez" else np.hypot(deltas, (2 * constant) ** 0.5)
    )


def _worth_keeping(descending: Floats, dims: int, zero: float = _ZERO) -> Floats:
    """Return the positive ones among the first `dims` values, and any tied with the last."""
    last = descending[:dims][-1:].min(initial=np.inf)
    largest = descending.max(initial=0)
    return descending[(descending > zero * largest) & (descending >= last * (1 - _TIED))]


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
