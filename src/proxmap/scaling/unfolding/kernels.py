"""The rectangular pass: the loss of an unfolding and its gradient, over the answers given.

Answers lie in *partitions*, each with a transformation of its own: one for each person, or one for
the table. With distances d, their best disparities d̂ and an *anchor* t that rises with the answers'
ranks, a partition loses

    [Σ (d − d̂)²  +  even × Σ (d − a − bt)²  +  varied × Σ (d − ct)²] / Σ (d − d̄)²

for the best a, b ≥ 0 and c. The first term is Kruskal's stress-2, squared, which gains nothing by
making distances equal. The second grows as they gather on a few values, and the third without bound
as they become equal. Each term is a projection, so the gradient needs no inner iteration.
"""

from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, Mask
from proxmap.core.compiling import finite_kernel
from proxmap.scaling.descent import LOSS, RUNNING, Limits, Memory, advance
from proxmap.scaling.monotone import Ends, pool_violators
from proxmap.scaling.transformations import nonnegative_fit

# These keep coincident points, and distances that are all equal, from dividing by 0.
_NEARLY_ZERO, _LEAST_VARIATION = 1e-30, 1e-9
# A person descends from so many of the best candidate places.
_DESCENTS = 3
#: About the inverse of one answer's curvature, on a map whose items are 1 from their centre.
FIRST_STEP = 0.2

_nonnegative_fit = finite_kernel(nonnegative_fit)


class SortedAnswers(NamedTuple):
    """The answers, by partition and then from the best to the worst."""

    #: Each answer's two rows among the points, where items come first.
    people: Integers
    items: Integers
    #: Where each partition starts, and where the last one ends.
    starts: Integers
    #: Whether an answer is the first of its partition, or worse than the one before.
    rises: Mask
    #: Rising. Primary ties take theirs in the order of their distances.
    anchors: Floats
    #: The weights of the two penalties.
    even: float
    varied: float
    #: The share of d̄ that the divisor takes off: 1 for stress-2, and 0 for stress-1.
    centring: float
    #: Whether the anchors are the disparities themselves, and the loss is raw stress.
    is_fixed: bool


class Order(NamedTuple):
    """What monotone regression needs."""

    pools_ties: bool
    #: The answers, with ties in the order of their last distances.
    positions: Integers
    sums: Floats
    masses: Floats
    ends: Ends


class Span(NamedTuple):
    """What a non-negative combination of basis functions needs."""

    #: The functions at each answer, and their products within each partition.
    functions: Floats
    grams: Floats
    #: For `nonnegative_fit`: a row of products and one of coefficients, and its tableau.
    terms: Floats
    tableau: Floats


@finite_kernel
def evaluate(
    cells: SortedAnswers,
    order: Order | None,
    span: Span | None,
    first: int,
    last: int,
    points: Floats,
    gradient: Floats,
    fitted: Floats,
) -> float:
    """Return the loss of some partitions, each times its size, and add its gradient.

    Leaves d, d̂ and t in the rows of `fitted`. One of `order` and `span` is None, so that numba
    compiles only the other.
    """
    people, items, dims, total = cells.people, cells.items, points.shape[1], 0.0
    distances, disparities, anchors = fitted[0], fitted[1], fitted[2]
    for part in range(first, last):
        start, stop = cells.starts[part], cells.starts[part + 1]
        size, d, dd, t, td, tt = stop - start, 0.0, 0.0, 0.0, 0.0, _NEARLY_ZERO
        for k in range(start, stop):
            square = _NEARLY_ZERO
            for axis in range(dims):
                square += (points[people[k], axis] - points[items[k], axis]) ** 2
            distances[k], anchors[k] = np.sqrt(square), cells.anchors[k]
            d, dd = d + distances[k], dd + square
        if cells.is_fixed:
            for k in range(start, stop):
                disparities[k] = anchors[k]
        elif order is not None:
            _fit_order(order, cells.rises, start, stop, distances, disparities)
            for k in range(start, stop):
                anchors[order.positions[k]] = cells.anchors[k]
        elif span is not None:
            _fit_span(span, part, start, stop, distances, disparities)
        misfit = 0.0
        for k in range(start, stop):
            misfit += (distances[k] - disparities[k]) ** 2
            t, td, tt = t + anchors[k], td + anchors[k] * distances[k], tt + anchors[k] ** 2
        centre, middle, c = cells.centring * d / size, t / size, td / tt
        spread = (1 + _LEAST_VARIATION) * dd - centre * d
        b = max(0.0, td - middle * d) / ((1 + _LEAST_VARIATION) * tt - middle * t)
        misfit += cells.even * (spread - b * (td - middle * d)) + cells.varied * (dd - c * td)
        divisor, shrink = (float(size), 0.0) if cells.is_fixed else (spread, misfit / spread)
        total += size * misfit / divisor
        # All that was fitted is optimal, and so may be held while differentiating.
        for k in range(start, stop):
            distance = distances[k]
            slope = distance - disparities[k] - shrink * (distance - centre)
            slope += cells.even * (distance - centre - b * (anchors[k] - middle))
            slope += cells.varied * (distance - c * anchors[k])
            slope *= 2 * size / (divisor * distance)
            for axis in range(dims):
                force = slope * (points[people[k], axis] - points[items[k], axis])
                gradient[people[k], axis] += force
                gradient[items[k], axis] -= force
    return total


@finite_kernel
def _fit_order(
    order: Order, rises: Mask, start: int, stop: int, distances: Floats, disparities: Floats
) -> None:
    pools_ties, positions, sums, masses, ends = order
    run = start
    for k in range(start + 1, stop + 1):
        if k == stop or rises[k]:
            # Shell's sort: it needs no memory, and the last pass left the ties nearly in order.
            gap = 0 if pools_ties else (k - run + 1) // 3
            while gap > 0:
                for later in range(run + gap, k):
                    moved, at = positions[later], later
                    while at - gap >= run and distances[positions[at - gap]] > distances[moved]:
                        positions[at] = positions[at - gap]
                        at -= gap
                    positions[at] = moved
                gap = (gap + 1) // 3
            run = k
    block = -1
    for k in range(start, stop):
        if rises[k] or not pools_ties:
            block += 1
            sums[block] = masses[block] = 0.0
        sums[block] += distances[positions[k]]
        masses[block] += 1
    pool_violators(sums[: block + 1], masses[: block + 1], ends)
    block = -1
    for k in range(start, stop):
        block += rises[k] or not pools_ties
        disparities[positions[k]] = sums[block]


@finite_kernel
def _fit_span(
    span: Span, part: int, start: int, stop: int, distances: Floats, disparities: Floats
) -> None:
    functions, products, coefficients = span.functions, span.terms[0], span.terms[1]
    for term in range(len(functions)):
        products[term] = 0.0
        for k in range(start, stop):
            products[term] += functions[term, k] * distances[k]
    _nonnegative_fit(span.grams[part], products, span.tableau, coefficients)
    for k in range(start, stop):
        disparities[k] = 0.0
        for term in range(len(functions)):
            disparities[k] += coefficients[term] * functions[term, k]


@finite_kernel
def place_people(
    cells: SortedAnswers,
    order: Order | None,
    span: Span | None,
    candidates: Floats,
    points: Floats,
    fitted: Floats,
    memory: Memory,
    limits: Limits,
) -> None:
    """Move each person, who is one partition, to the best place among fixed items."""
    dims, fresh = points.shape[1], memory.numbers.copy()
    gradient, losses = points.copy(), np.empty(len(candidates))
    best, preconditioner = np.empty(dims), np.empty(dims)
    for part in range(len(cells.starts) - 1):
        row, size = cells.people[cells.starts[part]], cells.starts[part + 1] - cells.starts[part]
        point, slope, lowest = points[row], gradient[row], 1e300
        for place in range(len(candidates)):
            for axis in range(dims):
                point[axis], preconditioner[axis] = candidates[place, axis], FIRST_STEP / size
            losses[place] = evaluate(cells, order, span, part, part + 1, points, gradient, fitted)
        for _ in range(_DESCENTS):
            place = 0
            for other in range(len(losses)):
                place = other if losses[other] < losses[place] else place
            losses[place], status = 1e300, RUNNING
            for axis in range(dims):
                point[axis] = candidates[place, axis]
            for k in range(len(fresh)):
                memory.numbers[k] = fresh[k]
            while status == RUNNING:
                for axis in range(dims):
                    slope[axis] = 0.0
                loss = evaluate(cells, order, span, part, part + 1, points, gradient, fitted)
                status = advance(point, loss, slope, preconditioner, memory, limits)
            if memory.numbers[LOSS] < lowest:
                lowest = memory.numbers[LOSS]
                for axis in range(dims):
                    best[axis] = point[axis]
        for axis in range(dims):
            point[axis] = best[axis]
