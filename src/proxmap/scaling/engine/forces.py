"""The stress pass: loss and gradient in one sweep over the cyclic layout.

The kernels run in the number type of their arrays. Loops count from 0 over slices, or they would
not vectorise. `weights` has a row for each row of pairs, or the two of `layout.equal_weights`.
"""

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.runtime.compiling import finite_kernel
from proxmap.scaling.engine.layout import Cells, aligned

# Keeps the distance of coincident points from dividing by 0.
_NEARLY_ZERO = 1e-30
# Objects whose coordinates and forces stay in the cache together.
_STRIP = 2048
#: A `cap` that no weight reaches.
UNCAPPED = 1e30


def axes_for(cells: Cells, dims: int) -> Cells:
    """Return room for axes that run on past the last object, as far as any row reaches."""
    return aligned(max(2, dims), sum(cells.shape), cells.dtype)


def forces_for(axes: Cells) -> Cells:
    """Return a row for each axis and each end of the pairs, and a last one to work in."""
    return aligned(2 * len(axes) + 1, axes.shape[1], axes.dtype)


@finite_kernel
def wrap(points: Floats, axes: Cells) -> None:
    """Repeat points of shape (dims, n) along the axes."""
    dims, n = points.shape
    for axis in range(dims):
        start = 0
        while start < axes.shape[1]:
            for i in range(np.uint64(min(n, axes.shape[1] - start))):
                axes[axis, np.uint64(start) + i] = points[axis, i]
            start += n


@finite_kernel
def unwrap(forces: Cells, each: Floats, factor: float, kept: float, onto: Floats) -> None:
    """Set `onto` to kept × itself + factor × each × the forces on each object, and clear those."""
    dims, n = onto.shape
    for row in range(2 * dims):
        start = 0
        while start < (forces.shape[1] if row % 2 else n):
            old = 1.0 if row % 2 else kept
            for i in range(np.uint64(min(n, forces.shape[1] - start))):
                force = forces[row, np.uint64(start) + i]
                onto[row // 2, i] = old * onto[row // 2, i] + factor * each[i] * force
                forces[row, np.uint64(start) + i] = 0
            start += n


@finite_kernel
def pull(
    axes: Cells,
    targets: Cells,
    weights: Cells,
    rows: Integers,
    reach: float,
    cap: float,
    forces: Cells,
) -> float:
    """Return Σ w (d − reach × target)² over some rows, and add half its gradient to `forces`.

    No weight counts for more than `cap`. The first two axes share one fused loop, and each further
    axis adds a short loop before it and one after.
    """
    real = axes.dtype.type
    one, stretch, heaviest, nearly_zero = real(1), real(reach), real(cap), real(_NEARLY_ZERO)
    kept, has_more = forces[len(forces) - 1], real(len(axes) > 2)
    loss = 0.0
    for start in range(0, targets.shape[1], _STRIP):
        length = np.uint64(min(_STRIP, targets.shape[1] - start))
        x, y, on_x, on_y = axes[0, start:], axes[1, start:], forces[0, start:], forces[2, start:]
        for row in rows:
            target = targets[row, start:]
            weight = weights[max(0, row - len(targets) + len(weights)), start:]
            far = start + row + 1
            for axis in range(2, len(axes)):
                z, far_z = axes[axis, start:], axes[axis, far:]
                for i in range(length):
                    kept[i] = (kept[i] if axis > 2 else nearly_zero) + (z[i] - far_z[i]) ** 2
            far_x, far_y = axes[0, far:], axes[1, far:]
            on_far_x, on_far_y = forces[1, far:], forces[3, far:]
            part = real(0)
            for i in range(length):
                dx, dy = x[i] - far_x[i], y[i] - far_y[i]
                square = dx * dx + dy * dy + has_more * kept[i] + nearly_zero
                inverse = one / np.sqrt(square)
                miss = square * inverse - stretch * target[i]
                weighted = min(weight[i], heaviest) * miss
                part += weighted * miss
                force = weighted * inverse
                on_x[i] += force * dx
                on_y[i] += force * dy
                on_far_x[i] -= force * dx
                on_far_y[i] -= force * dy
                kept[i] = force
            loss += part
            for axis in range(2, len(axes)):
                z, far_z = axes[axis, start:], axes[axis, far:]
                on_z, on_far_z = forces[2 * axis, start:], forces[2 * axis + 1, far:]
                for i in range(length):
                    along = kept[i] * (z[i] - far_z[i])
                    on_z[i] += along
                    on_far_z[i] -= along
    return loss
