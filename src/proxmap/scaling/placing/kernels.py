"""The search for one object's position among landmarks that do not move.

The loss is Σ w [(d − d̂)² − slack · d²], where d̂ is d clipped to the band that the map's
transformation allows. With slack = the map's squared stress, it is stationary exactly where the
map's normalised stress would be with the object added.

Basins are compared on cells, each of which stands for its landmarks by their centre and their mean
target. Only the best positions found there are refined against the landmarks themselves.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.compiling import bare_kernel, kernel
from proxmap.scaling.placing.minimising import FINE, NO_SQUARE, OUT, descend, evaluate
from proxmap.scaling.transformations import Curve

# A basin contends if its loss on the cells is within this share of the best one's residual.
_MARGIN = 0.01
# In a hurry, a start is not tried if it lies this many margins above the best basin.
_HOPE = 100
# So many places of earlier descents are remembered, for later ones to join.
_TRAIL = 64
# The bits of a float, but for its sign.
_UNSIGNED = 2**63 - 1
# So many cells show the basins, at a twentieth of the cost of a thousand landmarks.
_CELLS = 48
# A basin is about this share of the map's mean radius wide.
_REACH = 0.5
# So many equal steps index a curve's knots, but for a long tail: a tenth of them, or at most these.
_INDEX_STEPS, _TAIL_KNOTS = 8192, 64


class Landmarks(NamedTuple):
    """Landmarks sorted by cell, with a row for each axis. Cell c is ends[c]:ends[c + 1]."""

    points: Floats
    masses: Floats
    ends: Integers
    centres: Floats
    #: What a cell's extent adds to the squared distance from its centre.
    blur: Floats
    between_cells: Floats
    #: Two starts closer than this are taken to lie in one basin.
    reach: float


class Targets(NamedTuple):
    """The transformation of δ, with the last knot before each of some equal steps of δ."""

    #: One more than the others, the last being beyond any δ.
    knots: Floats
    lows: Floats
    highs: Floats
    slopes: Floats
    knot_before: NDArray[np.uint16]
    steps_per_unit: float
    slack: float
    power: float
    closest: float

    @classmethod
    def of(cls, curve: Curve, unit: float) -> "Targets":
        """Index a curve, in a unit."""
        knots, lows, highs = curve.knots / unit, curve.lows / unit, curve.highs / unit
        slopes = (lows[1:] - highs[:-1]) / np.diff(knots)
        per_unit = _INDEX_STEPS / knots[max(1, len(knots) * 9 // 10, len(knots) - _TAIL_KNOTS)]
        edges = np.arange(_INDEX_STEPS + 1) / per_unit
        before = (np.searchsorted(knots, edges, side="right") - 1).astype(np.uint16)
        knots, slopes = np.append(knots, OUT), np.append(slopes, slopes[-1])
        weighting = curve.power, curve.closest / unit
        return cls(knots, lows, highs, slopes, before, per_unit, curve.slack, *weighting)


def nearest_and_largest(deltas: Floats) -> tuple[Integers, float]:
    """Return each row's first nearest landmark, and the largest δ, which any gap makes NaN."""
    nearest = np.empty(len(deltas), dtype=np.int64)
    return nearest, np.int64(_scan(deltas.view(np.int64), nearest)).view(np.float64)


@bare_kernel
def _scan(bits: Integers, nearest: Integers) -> int:
    largest = 0
    for row in range(len(bits)):
        nearest[row], size = _least_and_largest(bits[row])
        largest = max(largest, size)
    return largest


@bare_kernel
def _least_and_largest(bits: Integers) -> tuple[int, int]:
    """Return the first place of the least size, and the largest size.

    Floats are compared by their bits, which vectorises, and puts NaN above all.
    """
    count = len(bits)
    least, first, largest = _UNSIGNED, count, 0
    for i in range(count):
        size = bits[i] & _UNSIGNED
        least, largest = min(least, size), max(largest, size)
    for i in range(count):
        first = min(first, i if bits[i] & _UNSIGNED == least else count)
    return first, largest


@kernel
def place_rows(
    deltas: Floats,
    per_unit: float,
    landmarks: Landmarks,
    targets: Targets,
    tries: int,
    tolerance: float,
    settled: NDArray[np.bool_],
    positions: Floats,
    misfits: Floats,
) -> None:
    """Move each position that is not settled from its start to the best one found, and score it."""
    dims, count = landmarks.points.shape
    cells, slack = len(landmarks.blur), targets.slack
    # The rows of these two: weight, lowest target, highest target, blur, scratch.
    fine, coarse = np.zeros((5, count)), np.zeros((5, cells))
    for c in range(cells):
        coarse[3, c] = landmarks.blur[c]
    found, losses = np.empty((tries + 2, dims)), np.empty(tries + 2)
    inverses, work = np.empty((tries + 2, dims, dims)), np.empty((5, dims))
    scores, trail = np.empty(cells), np.empty((3, _TRAIL))
    for row in range(len(deltas)):
        x = positions[row]
        _set_targets(deltas[row], per_unit, landmarks.masses, targets, fine)
        if settled[row]:
            _, residual, size = evaluate(x, landmarks.points, fine, slack, work[0])
        else:
            total = _pool(fine, landmarks.ends, coarse)
            for axis in range(dims):
                found[0, axis] = x[axis]
            _outward_start(landmarks.centres, coarse, total, found[1])
            starts = found[: _spread_starts(landmarks, coarse, scores, found)]
            _find_basins(
                landmarks, coarse, total, slack, tolerance, starts, losses, inverses, work, trail
            )
            residual, size = _refine(
                landmarks.points, fine, slack, tolerance, starts, losses, inverses, work, trail, x
            )
        misfits[row] = math.sqrt(residual / size) if size > 0 else 1.0 * (residual > NO_SQUARE**0.5)


@kernel
def _set_targets(
    deltas: Floats, per_unit: float, masses: Floats, targets: Targets, terms: Floats
) -> None:
    """Turn one object's δ into weights and bands of disparities. A gap gets weight 0."""
    weights, lows, highs = terms[0], terms[1], terms[2]
    intercept, slope = targets.lows[0], targets.slopes[0] * per_unit
    is_line = len(targets.lows) == 2
    if not is_line:
        intercept, slope = 0.0, per_unit
    for i in range(len(deltas)):
        delta, mass = deltas[i], masses[i]
        weights[i] = mass if delta == delta else 0.0
        target = intercept + slope * delta
        lows[i] = highs[i] = target if target > 0 else 0.0
    if targets.power != 0:
        # Against the object's largest δ, lest the weights of a far one overflow.
        largest = targets.closest
        for i in range(len(deltas)):
            if weights[i] > 0:
                largest = max(largest, deltas[i] * per_unit)
        for i in range(len(deltas)):
            if weights[i] > 0:
                delta = max(deltas[i] * per_unit, targets.closest)
                weights[i] *= (delta / largest) ** targets.power
    if not is_line:
        _look_up(targets, lows, highs)


@bare_kernel
def _look_up(targets: Targets, lows: Floats, highs: Floats) -> None:
    """Replace δ, given in `lows`, by its band of disparities."""
    knots, before, last_step = targets.knots, targets.knot_before, len(targets.knot_before) - 1.0
    one = np.uint64(1)
    for i in range(len(lows)):
        delta = lows[i]
        raised = delta * (1 + TIE)
        k = np.uint64(before[np.uint32(min(raised * targets.steps_per_unit, last_step))])
        # Few steps hold two knots, so the loop's branch is predictable.
        k += np.uint64(knots[k + one] <= raised)
        while knots[k + one] <= raised:
            k += one
        past = delta - knots[k]
        high = highs[i] = targets.highs[k] + targets.slopes[k] * past
        lows[i] = targets.lows[k] if past <= TIE * delta else high


@bare_kernel
def _pool(fine: Floats, ends: Integers, coarse: Floats) -> float:
    """Give each cell its landmarks' total weight and mean target; return the weight of all."""
    total = 0.0
    for c in range(len(ends) - 1):
        weight = target = 0.0
        for i in range(np.uint64(ends[c]), np.uint64(ends[c + 1])):
            weight += fine[0, i]
            target += fine[0, i] * (fine[1, i] + fine[2, i])
        coarse[0, c] = weight
        coarse[1, c] = coarse[2, c] = target / (2 * weight) if weight > 0 else 0.0
        total += weight
    return total


@bare_kernel
def _outward_start(centres: Floats, coarse: Floats, total: float, x: Floats) -> None:
    """Start at the mean target's distance, on the side where targets are short: best from afar."""
    weights, means = coarse[0], coarse[1]
    mean = length = 0.0
    for c in range(len(weights)):
        mean += weights[c] * means[c] / total
    for axis in range(len(x)):
        slope = 0.0
        for c in range(len(weights)):
            slope += weights[c] * (mean - means[c]) * centres[axis, c]
        x[axis] = slope / total
        length += x[axis] * x[axis]
    if length == 0:
        x[0] = length = 1.0
    for axis in range(len(x)):
        x[axis] *= mean / math.sqrt(length)


@bare_kernel
def _spread_starts(landmarks: Landmarks, coarse: Floats, scores: Floats, starts: Floats) -> int:
    """After the first two starts, add the best centres of cells that lie apart; count them all."""
    between, cells = landmarks.between_cells, len(scores)
    for site in range(cells):
        score = 0.0
        for c in range(cells):
            miss = between[site, c] - coarse[1, c]
            score += coarse[0, c] * miss * miss
        scores[site] = score
    for count in range(2, len(starts)):
        best, _ = _least_and_largest(scores.view(np.int64))
        if not scores[best] < OUT:
            return count
        for axis in range(starts.shape[1]):
            starts[count, axis] = landmarks.centres[axis, best]
        for site in range(cells):
            scores[site] = OUT if between[best, site] < landmarks.reach else scores[site]
        scores[best] = OUT
    return len(starts)


@bare_kernel
def _find_basins(
    landmarks: Landmarks,
    coarse: Floats,
    total: float,
    slack: float,
    tolerance: float,
    found: Floats,
    losses: Floats,
    inverses: Floats,
    work: Floats,
    trail: Floats,
) -> None:
    """Descend on cells from the starts. Only distinct basins close to the best keep their loss."""
    # Cells are an approximation, so no descent on them need be finer.
    hurried, rough = tolerance > FINE, max(tolerance, FINE)
    lowest, margin, walked = OUT, 0.0, 0
    for s in range(len(found)):
        x, losses[s] = found[s], OUT
        if hurried and s > 0:
            if _is_near_earlier(found, losses, s, landmarks.reach**2):
                continue
            if evaluate(x, landmarks.centres, coarse, slack, work[0])[0] > lowest + _HOPE * margin:
                continue
        for a in range(len(x)):
            for b in range(len(x)):
                inverses[s, a, b] = 1 / total if a == b else 0.0
        losses[s], residual, _, walked = descend(
            x, landmarks.centres, coarse, slack, rough, inverses[s], work, trail, walked
        )
        if losses[s] < lowest:
            lowest, margin = losses[s], _MARGIN * residual
    for s in range(len(found)):
        if losses[s] > lowest + margin or _is_near_earlier(found, losses, s, 3 * margin / total):
            losses[s] = OUT


@bare_kernel
def _is_near_earlier(found: Floats, losses: Floats, s: int, squared_distance: float) -> bool:
    for earlier in range(s):
        apart = 0.0
        for a in range(found.shape[1]):
            apart += (found[s, a] - found[earlier, a]) ** 2
        if losses[earlier] < OUT and apart < squared_distance:
            return True
    return False


@bare_kernel
def _refine(
    points: Floats,
    fine: Floats,
    slack: float,
    tolerance: float,
    found: Floats,
    losses: Floats,
    inverses: Floats,
    work: Floats,
    trail: Floats,
    x: Floats,
) -> tuple[float, float]:
    """Descend on the landmarks in each basin, put the best in x, and return its two sums."""
    best, best_residual, best_size = OUT, 0.0, 0.0
    for s in range(len(found)):
        if losses[s] == OUT:
            continue
        loss, residual, size, _ = descend(
            found[s], points, fine, slack, tolerance, inverses[s], work, trail, 0
        )
        # An earlier start keeps a tie, so that rounding cannot choose between mirror images.
        if loss < best - TIE * (residual + TIE * size):
            best, best_residual, best_size = loss, residual, size
            for a in range(len(x)):
                x[a] = found[s, a]
    return best_residual, best_size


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


def arranged(points: Floats, masses: Floats, ends: Integers) -> Landmarks:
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
    return Landmarks(
        points.T.copy(), masses / masses.sum(), ends.copy(), centres.T.copy(), blur, between, reach
    )


def _inertia(points: Floats, masses: Floats) -> Floats:
    return masses @ (points - np.average(points, axis=0, weights=masses)) ** 2
