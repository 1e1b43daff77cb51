"""The constants of Lingoes and of Cailliez, which make dissimilarities Euclidean.

With B = −½ J δ² J and B₁ = −½ J δ J, adding 2c to δ² turns B into B + c J, and adding c to δ turns
it into B + 2c B₁ + c²/2 J. Each constant is the least c that leaves no eigenvalue negative.
"""

import numpy as np

from proxmap.core.arrays import Floats

# A negative eigenvalue below this share of the matrix's norm is rounding error.
_ZERO = 1e-12
# Cailliez's constant is found once a round raises it by less than this share.
_SETTLED = 1e-11
# A subspace gains so many directions between two solutions, which cost about as much as those.
_KRYLOV_STEPS = 24
# Beyond this share of all directions, a subspace is no quicker than the whole matrix.
_LARGEST_SUBSPACE = 1 / 3
# Below this share of a vector, what it adds to a basis is rounding error.
_NEGLIGIBLE = 1e-10


def is_euclidean(products: Floats) -> bool:
    """Whether no eigenvalue is negative: Cholesky's method tells at a tenth of their cost."""
    lifted = products.copy()
    lifted.flat[:: len(lifted) + 1] += _ZERO * (np.linalg.norm(products) or 1.0)
    try:
        np.linalg.cholesky(lifted)
    except np.linalg.LinAlgError:
        return False
    return True


def lingoes_constant(products: Floats) -> float:
    """Return Lingoes's constant, given a B that is not Euclidean."""
    return float(-np.linalg.eigvalsh(products)[0])


def cailliez_constant(products: Floats, linear: Floats, start: Floats) -> float:
    """Return Cailliez's constant, given a B that is not Euclidean, B₁ and a random vector."""
    constant = _in_subspace(products, linear, start)
    if constant and is_euclidean(_shifted(products, linear, constant)):
        return constant
    return _raised(products, linear, constant)[0]


def _shifted(products: np.ndarray, linear: np.ndarray, constant: float) -> np.ndarray:
    # I may stand for J, which differs only in a direction that is never negative.
    shifted = 2 * constant * linear
    shifted += products
    shifted.flat[:: len(shifted) + 1] += constant * constant / 2
    return shifted


def _raised(products: Floats, linear: Floats, constant: float) -> tuple[float, Floats]:
    """Raise a lower bound to the constant, and return the direction that decides it.

    Each round takes the c that lifts the most negative direction to 0. A few rounds suffice.
    """
    while True:
        values, vectors = np.linalg.eigh(_shifted(products, linear, constant))
        lowest = vectors[:, 0]
        if values[0] >= -1e-15 * values[-1]:
            return constant, lowest
        b, c = lowest @ linear @ lowest, lowest @ products @ lowest
        root = 2 * float(np.sqrt(max(0, b * b - c / 2)) - b)
        if root <= constant * (1 + _SETTLED):
            return constant, lowest
        constant = root


def _in_subspace(products: Floats, linear: Floats, start: Floats) -> float:
    """Return a lower bound, as a rule the constant itself, from a growing Krylov subspace."""
    n = len(start)
    rounds = int(_LARGEST_SUBSPACE * n) // _KRYLOV_STEPS
    basis = np.empty((1 + rounds * _KRYLOV_STEPS, n))
    of_products, of_linear = np.empty_like(basis), np.empty_like(basis)
    basis[0], size, constant, step = n**-0.5, 1, 0.0, start
    # Single precision, which is far quicker, only chooses the directions.
    rough = products.astype(np.float32), linear.astype(np.float32)
    for _ in range(rounds):
        shifted, first = _shifted(rough[0], rough[1], constant), size
        for _ in range(_KRYLOV_STEPS):
            length = np.linalg.norm(step)
            # Twice, since what rounding leaves of the basis is magnified.
            for _ in range(2):
                step = step - basis[:size] @ step @ basis[:size]
            if np.linalg.norm(step) <= _NEGLIGIBLE * length:
                break
            basis[size] = step = step / np.linalg.norm(step)
            step, size = shifted @ step.astype(np.float32), size + 1
        new = slice(first, size)
        of_products[new], of_linear[new] = basis[new] @ products, basis[new] @ linear
        own, before = slice(1, size), constant
        projected = of_products[own] @ basis[own].T, of_linear[own] @ basis[own].T
        constant, mixture = _raised(*projected, constant)
        if 0 < constant <= before * (1 + _SETTLED):
            break
        step = mixture @ (of_products[own] + 2 * constant * of_linear[own])
    return constant
