"""The passes that refit the disparities to a map's distances, above ratio level."""

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import finite_kernel
from proxmap.scaling.engine.layout import Cells

#: (a, b, share): that share of the loss is against a + bδ, and the rest is ordinal.
Line = tuple[float, float, float]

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
    has_ties: bool,
    bounds: Cells,
    totals: Floats,
    scratch: Cells,
) -> None:
    """Total w d and w, in two rows of `totals`, for the level that holds each pair.

    A tied pair is held by the level that clips it, if either does. Pooling these totals is then a
    Newton step on the levels, which lands on the exact fit once no pair changes sides.
    """
    sums, masses = totals[0], totals[1]
    for k in range(len(sums)):
        sums[k], masses[k] = _ANCHOR * bounds[2 * k], _ANCHOR
    length, one = np.uint64(codes.shape[1]), np.uint64(1)
    for row in rows:
        distance, code = distances[row], codes[row]
        weight = weights[max(0, row - len(codes) + len(weights))]
        if not has_ties:
            for i in range(length):
                level, mass = np.uint64(code[i]) >> one, np.float64(weight[i])
                sums[level] += mass * distance[i]
                masses[level] += mass
            continue
        # A loop of its own, so that the next one knows its addresses early.
        for i in range(length):
            at = np.uint64(code[i])
            scratch[i] = distance[i] - min(max(distance[i], bounds[at]), bounds[at + one])
        for i in range(length):
            at = np.uint64(code[i])
            level = (at + np.uint64(scratch[i] > 0)) >> one
            mass = weight[i] * np.float64(np.int64(scratch[i] != 0) | (~code[i] & 1))
            sums[level] += mass * distance[i]
            masses[level] += mass


@finite_kernel
def aim(
    distances: Cells,
    cells: Cells,
    codes: Cells,
    weights: Cells,
    rows: Integers,
    bounds: Cells,
    line: Line,
    ordinal: Cells,
) -> float:
    """Replace distances by disparities, and return the misfit Σ w (d − d̂)².

    `ordinal` is a row to work in.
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
