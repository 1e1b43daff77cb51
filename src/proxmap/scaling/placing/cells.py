"""Compact cells of landmarks, on which the basins of an object's loss are compared cheaply."""

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.scaling.placing.kernels import Layout

_CELLS = 48
_REACH = 0.5


def sort_into_cells(points: Floats, masses: Floats) -> tuple[Integers, Integers]:
    """Halve the cell of most inertia again and again. Return an order and the cells' ends in it."""
    cells = [np.arange(len(points))]
    inertias = [_inertia(points, masses)]
    while len(cells) < _CELLS:
        # Rounding lets symmetric maps be split alike in any unit.
        flat = np.array(inertias)
        if not flat.max() > 1e-20 * masses.sum():
            break
        widest, axis = np.unravel_index(np.round(flat / flat.max(), 6).argmax(), flat.shape)
        cell = cells[widest]
        along = points[cell, axis]
        middle = np.average(along, weights=masses[cell])
        below = along < middle + 1e-6 * (along.max() - middle)
        if below.all() or not below.any():
            break
        cells[widest : widest + 1] = halves = [cell[below], cell[~below]]
        inertias[widest : widest + 1] = [_inertia(points[half], masses[half]) for half in halves]
    return np.concatenate(cells), np.cumsum([0, *map(len, cells)])


def lay_out(points: Floats, masses: Floats, ends: Integers) -> Layout:
    """Describe landmarks that are sorted into cells as the kernel reads them."""
    dims, starts = points.shape[1], ends[:-1]
    totals = np.add.reduceat(masses, starts)
    centres = np.add.reduceat(masses[:, None] * points, starts) / totals[:, None]
    offsets = points - np.repeat(centres, np.diff(ends), axis=0)
    extents = np.add.reduceat(masses * (offsets**2).sum(axis=1), starts) / totals
    # From afar, only the extent across the line of sight lengthens the mean distance.
    blur = extents * (dims - 1) / dims
    between = np.sqrt(((centres[:, None] - centres) ** 2).sum(axis=2) + blur)
    reach = _REACH * float(np.average(np.linalg.norm(points, axis=1), weights=masses))
    return Layout(
        points.T.copy(), masses / masses.sum(), ends.copy(), centres.T.copy(), blur, between, reach
    )


def _inertia(points: Floats, masses: Floats) -> Floats:
    return masses @ (points - np.average(points, axis=0, weights=masses)) ** 2
