"""One position for each shape: centred, on principal axes, with fixed signs."""

import numpy as np

from proxmap.core.arrays import Floats, Integers

# Looser than a tie of dissimilarities, since coordinates come from an iteration.
_ALIKE = 1e-6
#: An axis shorter than this share of the first is rounding error, and is set to 0.
FLAT = 1e-7


def orient(coordinates: Floats, ranks: Integers | None = None) -> Floats:
    """Centre a map and turn it to its principal axes. `ranks` orders the objects in a tie."""
    centred = coordinates - coordinates.mean(axis=0)
    if (unit := max(centred.max(), -centred.min())) == 0:
        return centred
    centred /= unit
    spreads, axes = np.linalg.eigh(centred.T @ centred)
    turned = centred @ axes[:, ::-1]
    spreads = spreads[::-1]
    turned[:, spreads <= FLAT**2 * spreads[0]] = 0
    settle_axes(turned, spreads, ranks)
    turned *= unit
    return turned


def nearest_rotation(products: Floats) -> Floats:
    """Given Yᵀ X, return the orthogonal R with the least ‖X − Y R‖² (Procrustes)."""
    left, _, right = np.linalg.svd(products)
    return np.asarray(left @ right)


def settle_axes(coordinates: Floats, spreads: Floats, ranks: Integers | None) -> None:
    """Remove the freedom that principal axes leave, in place.

    Each axis points to the object that lies farthest along it. Among axes of equal spread, which
    may also turn, the first passes through the farthest object, and so on.
    """
    falls = np.flatnonzero(spreads[1:] < spreads[:-1] * (1 - _ALIKE)) + 1
    for axes in np.split(np.arange(len(spreads)), falls):
        if len(axes) == 1 and _points_outward(coordinates[:, axes[0]]):
            continue
        rest = coordinates[:, axes]
        for axis in axes:
            reach = np.einsum("ij,ij->i", rest, rest)
            if reach.max() == 0:
                coordinates[:, axis] = 0
                continue
            farthest = np.flatnonzero(reach >= reach.max() * (1 - _ALIKE))
            pivot = farthest[0 if ranks is None else ranks[farthest].argmin()]
            direction = rest[pivot] / np.sqrt(reach[pivot])
            coordinates[:, axis] = rest @ direction
            if axis != axes[-1]:
                rest -= np.outer(coordinates[:, axis], direction)


def _points_outward(axis: Floats) -> bool:
    """Turn an axis towards its farthest object, and say so, unless both ends lie as far out."""
    ahead, behind = axis.max(), -axis.min()
    if min(ahead, behind) >= max(ahead, behind) * (1 - _ALIKE):
        return False
    if behind > ahead:
        axis *= -1
    return True
