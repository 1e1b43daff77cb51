"""The passes that refit the disparities to a map's distances, above ratio level."""

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.compiling import finite_kernel
from proxmap.scaling.engine.layout import Cells

# Each level is held at its last value by this mass, which counts only if no pair touches it.
_ANCHOR = 1e-30


@finite_kernel
def measure(
    axes: Cells, cells: Cells, weights: Cells, rows: Integers, floor: float, distances: Cells
) -> tuple[float, float, float]:
    """Fill in the distances of some rows, and return Σ w d, Σ w (δ − floor) d and Σ w d²."""
    real = axes.dtype.type
    length, lowest = np.uint64(cells.shape[1]), real(floor)
    d = fd = dd = 0.0
    for row in rows:
        out, cell = distances[row], cells[row]
        weight = weights[max(0, row - len(cells) + len(weights))]
        x, y, far_x, far_y = axes[0], axes[1], axes[0, row + 1 :], axes[1, row + 1 :]
        for i in range(length):
            out[i] = (x[i] - far_x[i]) ** 2 + (y[i] - far_y[i]) ** 2
        for axis in range(2, len(axes)):
            z, far_z = axes[axis], axes[axis, row + 1 :]
            for i in range(length):
                out[i] += (z[i] - far_z[i]) ** 2
        row_d = row_fd = row_dd = real(0)
        for i in range(length):
            row_dd += weight[i] * out[i]
            out[i] = np.sqrt(out[i])
            row_d += weight[i] * out[i]
            row_fd += weight[i] * out[i] * (cell[i] - lowest)
        d, fd, dd = d + row_d, fd + row_fd, dd + row_dd
    return d, fd, dd


@finite_kernel
def tally(
    distances: Cells,
    codes: Cells,
    weights: Cells,
    rows: Integers,
    objects: int,
    has_ties: bool,
    levels: Floats,
    totals: Floats,
) -> None:
    """Total w d and w, in two rows of `totals`, for the level that holds each pair.

    A tied pair is held by the level that clips it, if either does. Pooling these totals is then a
    Newton step on the levels, which lands on the exact fit once no pair changes sides.
    """
    sums, masses = totals[0], totals[1]
    for k in range(len(levels)):
        sums[k], masses[k] = _ANCHOR * levels[k], _ANCHOR
    one = np.uint64(1)
    for row in rows:
        distance, code = distances[row], codes[row]
        weight = weights[max(0, row - len(codes) + len(weights))]
        for i in range(np.uint64(0 if has_ties else objects)):
            level, mass = np.uint64(code[i]) >> one, np.float64(weight[i])
            sums[level] += mass * distance[i]
            masses[level] += mass
        for i in range(np.uint64(objects if has_ties else 0)):
            low, tied = np.uint64(code[i]) >> one, np.uint64(code[i]) & one
            d = np.float64(distance[i])
            above = np.uint64(d > levels[low + tied])
            held = np.uint64(d <= levels[low]) | above
            mass = np.float64(weight[i]) * np.int64(held)
            level = low + (above & tied)
            sums[level] += mass * d
            masses[level] += mass


@finite_kernel
def aim(
    distances: Cells,
    cells: Cells,
    codes: Cells,
    weights: Cells,
    rows: Integers,
    bounds: Cells,
    line: tuple[float, float, float],
    ordinal: Cells,
) -> float:
    """Replace distances by disparities, and return the misfit Σ w (d − d̂)².

    `bounds` has each level twice, so that entries c and c + 1 clip a pair of code c. `line` is
    (a, b, share): that share of the loss is against a + bδ. `ordinal` is a row to work in.
    """
    real = distances.dtype.type
    intercept, slope, share, rest = real(line[0]), real(line[1]), real(line[2]), real(1 - line[2])
    length, one = np.uint64(cells.shape[1]), np.uint64(1)
    misfit = 0.0
    for row in rows:
        out, cell = distances[row], cells[row]
        weight = weights[max(0, row - len(cells) + len(weights))]
        if len(codes):
            code = codes[row]
            for i in range(length):
                at = np.uint64(code[i])
                ordinal[i] = min(max(out[i], bounds[at]), bounds[at + one])
        part = real(0)
        for i in range(length):
            metric = intercept + slope * cell[i]
            part += weight[i] * (rest * (out[i] - ordinal[i]) ** 2 + share * (out[i] - metric) ** 2)
            out[i] = rest * ordinal[i] + share * metric
        misfit += part
    return misfit
