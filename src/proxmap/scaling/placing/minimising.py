"""The descent of one object among fixed points: by BFGS, or finely in a plane by Newton.

The loss is that of `kernels`. The rows of `terms` are the points' weights, their lowest and highest
targets, what is added to each squared distance, and scratch.
"""

import math

from proxmap.core.arrays import Floats
from proxmap.core.compiling import bare_kernel

# Far more steps than are needed in a few dimensions, and the cuts that take one to a millionth.
_STEPS, _RETREATS = 200, 12
# Where the loss is flat or concave, a step goes this share of the points' typical distance.
_STRIDE = 0.35
# A descent has joined an earlier one if a step ends within this share of its length of that trail.
_JOINED = 0.5
#: Newton's passes cost more than those of BFGS, which their speed repays from this tolerance on.
FINE = 1e-6
#: The loss of a candidate that is out of the running.
OUT = 1e300
#: Added to each squared distance: too little to show, but enough that no cube of 1 / d overflows.
NO_SQUARE = 1e-80


@bare_kernel
def descend(
    x: Floats,
    points: Floats,
    terms: Floats,
    slack: float,
    tolerance: float,
    inverse: Floats,
    work: Floats,
    trail: Floats,
    walked: int,
) -> tuple[float, float, float, int]:
    """Move x until the gain in sight is a `tolerance` of the residual.

    The first `walked` columns of `trail` hold the places and losses that earlier descents passed.
    Return as `evaluate`, and the new count. One that merely follows them ends with the loss `OUT`.
    """
    if len(x) == 2 and tolerance <= FINE:
        return _by_newton(x, points, terms, slack, tolerance, trail, walked)
    loss, residual, size = _by_bfgs(x, points, terms, slack, tolerance, inverse, work)
    return loss, residual, size, walked


@bare_kernel
def _by_newton(
    x: Floats,
    points: Floats,
    terms: Floats,
    slack: float,
    tolerance: float,
    trail: Floats,
    walked: int,
) -> tuple[float, float, float, int]:
    """Descend in a plane, where one pass gives the Hessian too for little more."""
    loss = residual = size = step_u = step_v = 0.0
    retreats, earlier = 0, walked
    for attempt in range(2 * _STEPS):
        u, v = x[0] + step_u, x[1] + step_v
        total = misses = squares = sum_u = sum_v = slope_u = slope_v = 0.0
        stretches = bend_u = bend_v = cross = 0.0
        for i in range(points.shape[1]):
            weight, du, dv = terms[0, i], u - points[0, i], v - points[1, i]
            square = du * du + dv * dv + terms[3, i]
            # Neither the root nor the division waits for the other, which saves a third.
            distance, per_square = math.sqrt(square + NO_SQUARE), 1 / (square + NO_SQUARE)
            low, high = terms[1, i], terms[2, i]
            miss = distance - min(max(distance, low), high)
            stretch = weight * miss * (distance * per_square)
            bend = 0.0 if (low < distance) & (distance < high) else (weight - stretch) * per_square
            total += weight
            misses += weight * miss * miss
            squares += weight * square
            sum_u, sum_v = sum_u + weight * du, sum_v + weight * dv
            slope_u, slope_v = slope_u + stretch * du, slope_v + stretch * dv
            stretches += stretch
            bend_u, bend_v = bend_u + bend * du * du, bend_v + bend * dv * dv
            cross += bend * du * dv
        if attempt and misses - slack * squares >= loss:
            step_u, step_v, retreats = step_u / 3, step_v / 3, retreats + 1
            if retreats == _RETREATS:
                break
            continue
        x[0], x[1], residual, size, retreats = u, v, misses, squares, 0
        loss, slope_u, slope_v = (
            residual - slack * size,
            slope_u - slack * sum_u,
            slope_v - slack * sum_v,
        )
        if walked < trail.shape[1]:
            trail[0, walked], trail[1, walked], trail[2, walked], walked = u, v, loss, walked + 1
        # Half the Hessian is [[mean + skew, cross], [cross, mean − skew]].
        mean, skew = stretches + (bend_u + bend_v) / 2 - slack * total, (bend_u - bend_v) / 2
        split, slope = math.sqrt(skew**2 + cross**2), math.sqrt(slope_u**2 + slope_v**2)
        if slope == 0:
            break
        # Its lower eigenvalue is raised to what bounds the step; `total` is always safe.
        least = min(slope * (math.sqrt(total / (size + NO_SQUARE)) / _STRIDE), total)
        lower = max(mean - split, least)
        determinant = lower * (lower + 2 * split)
        step_u = (cross * slope_v - (lower + (split - skew)) * slope_u) / determinant
        step_v = (cross * slope_u - (lower + (split + skew)) * slope_v) / determinant
        gain, scale = -step_u * slope_u - step_v * slope_v, residual + tolerance * size
        # Newton's step squares the gain that is left, so the last one needs no pass to check it.
        # It must be short too: far out, a long one promises little and leaves a curved valley.
        travel, small = total * (step_u**2 + step_v**2), math.sqrt(tolerance)
        if lower > least and gain <= small * scale and travel <= small * size:
            x[0], x[1] = u + step_u, v + step_v
            size += 2 * (step_u * sum_u + step_v * sum_v) + travel
            return loss - gain, max(0.0, loss - gain + slack * size), size, walked
        if gain <= tolerance * scale:
            break
        close, met = _JOINED**2 * (step_u**2 + step_v**2), 0
        for k in range(earlier):
            apart = (u + step_u - trail[0, k]) ** 2 + (v + step_v - trail[1, k]) ** 2
            met += (apart < close) & (trail[2, k] < loss)
        if met:
            return OUT, residual, size, walked
    return loss, residual, size, walked


@bare_kernel
def _by_bfgs(
    x: Floats,
    points: Floats,
    terms: Floats,
    slack: float,
    tolerance: float,
    inverse: Floats,
    work: Floats,
) -> tuple[float, float, float]:
    """Descend in any number of dimensions, learning the `inverse` Hessian on the way."""
    dims = len(x)
    gradient, change, step, trial = work[0], work[1], work[2], work[3]
    loss, residual, size = evaluate(x, points, terms, slack, gradient)
    for _ in range(_STEPS):
        gain = 0.0
        for a in range(dims):
            step[a] = 0.0
            for b in range(dims):
                step[a] -= inverse[a, b] * gradient[b]
            gain -= step[a] * gradient[a]
        if gain <= tolerance * (residual + tolerance * size):
            break
        for _ in range(_RETREATS):
            for a in range(dims):
                trial[a] = x[a] + step[a]
            new_loss, new_residual, new_size = evaluate(trial, points, terms, slack, change)
            if new_loss < loss:
                break
            for a in range(dims):
                step[a] /= 3
        if new_loss >= loss:
            break
        loss, residual, size = new_loss, new_residual, new_size
        for a in range(dims):
            x[a] = trial[a]
            gradient[a], change[a] = change[a], change[a] - gradient[a]
        _learn_curvature(inverse, step, change, work[4])
    return loss, residual, size


@bare_kernel
def _learn_curvature(inverse: Floats, step: Floats, change: Floats, image: Floats) -> None:
    """Update the inverse Hessian from a step and its change of gradient."""
    dims = len(step)
    curvature = seen = 0.0
    for a in range(dims):
        image[a] = 0.0
        for b in range(dims):
            image[a] += inverse[a, b] * change[b]
        curvature += step[a] * change[a]
        seen += image[a] * change[a]
    for a in range(dims):
        for b in range(dims):
            if curvature > 0:
                stretch = (1 + seen / curvature) * step[a] * step[b]
                inverse[a, b] += (stretch - image[a] * step[b] - step[a] * image[b]) / curvature
            else:  # On a ridge, stride out.
                inverse[a, b] *= 3


@bare_kernel
def evaluate(
    x: Floats, points: Floats, terms: Floats, slack: float, gradient: Floats
) -> tuple[float, float, float]:
    """Return the loss, Σ w (d − d̂)² and Σ w d² at x, and write half the loss's gradient."""
    dims, count = points.shape
    residual = size = 0.0
    if dims == 2:  # One loop does it all, with no scratch.
        slope_u = slope_v = 0.0
        for i in range(count):
            du, dv = x[0] - points[0, i], x[1] - points[1, i]
            square = du * du + dv * dv + terms[3, i]
            misfit, factor = _term(terms, i, square, slack)
            residual, size = residual + misfit, size + terms[0, i] * square
            slope_u, slope_v = slope_u + factor * du, slope_v + factor * dv
        gradient[0], gradient[1] = slope_u, slope_v
        return residual - slack * size, residual, size
    for i in range(count):
        terms[4, i] = terms[3, i] + (x[0] - points[0, i]) ** 2
    for axis in range(1, dims):
        at = x[axis]
        for i in range(count):
            terms[4, i] += (at - points[axis, i]) ** 2
    for i in range(count):
        square = terms[4, i]
        misfit, terms[4, i] = _term(terms, i, square, slack)
        residual, size = residual + misfit, size + terms[0, i] * square
    for axis in range(dims):
        at, slope = x[axis], 0.0
        for i in range(count):
            slope += terms[4, i] * (at - points[axis, i])
        gradient[axis] = slope
    return residual - slack * size, residual, size


@bare_kernel
def _term(terms: Floats, i: int, square: float, slack: float) -> tuple[float, float]:
    """Return a point's w (d − d̂)², and the factor of its offset in the gradient."""
    distance = math.sqrt(square + NO_SQUARE)
    miss = distance - min(max(distance, terms[1, i]), terms[2, i])
    return terms[0, i] * miss * miss, terms[0, i] * (miss / distance - slack)
