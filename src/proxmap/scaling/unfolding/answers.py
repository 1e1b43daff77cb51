"""People's answers as the kernels read them, under a model of how they follow distance."""

from dataclasses import dataclass

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, Mask
from proxmap.scaling.descent import Limits, fresh_memory
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.transformations import Transformation
from proxmap.scaling.unfolding.kernels import Order, SortedAnswers, Span, evaluate, place_people

# The penalties' weights. On planted people, half or twice these recover the map about as well.
_EVEN, _VARIED = 1.25, 0.25
# Primary ties may differ in distance, and their anchors go this share of the way to distinct ranks.
# With none, items that most people leave tied are driven onto a ring.
_UNTIED = 0.5
# The places that a person tries: so many items, drawn in to keep off their cusps, and pushed out.
_CANDIDATE_ITEMS, _INWARD, _OUTWARD = 16, 0.9, 1.8
# Answers scaled to the range 0 to 1, as so many pairs, tell a transformation where to put knots.
_EVEN_STEPS = np.linspace(0, 1, 100 * 99 // 2)


@dataclass(frozen=True)
class Model:
    """How answers follow distances."""

    transformation: Transformation
    #: Whether each person has a transformation, and not the table.
    by_row: bool
    #: The share of the penalties' weights that is applied.
    penalty: float = 1.0

    def comparable(self, deltas: Floats) -> Floats:
        """Keep of δ only what counts, so that no unit or offset shows even in the last digit."""
        rows = deltas if self.by_row else deltas.reshape(1, -1)
        if not self.transformation.is_metric:
            return ranks_by_row(rows).reshape(deltas.shape)
        if self.transformation.has_intercept:
            rows = rows - np.fmin.reduce(rows, axis=1, keepdims=True)
        span = np.fmax.reduce(rows, axis=1, keepdims=True)
        scaled = (rows / np.where(span > 0, span, 1)).astype(np.float32)
        return scaled.astype(np.float64).reshape(deltas.shape)

    def is_telling(self, deltas: Floats) -> Mask:
        """Whether each person's answers say where the person stands."""
        return has_preference(deltas) if self.by_row else np.isfinite(deltas).sum(axis=1) > 1


def has_preference(deltas: Floats) -> Mask:
    """Whether each row holds two answers that are not tied."""
    low, high = np.fmin.reduce(deltas, axis=1), np.fmax.reduce(deltas, axis=1)
    return high - low > TIE * np.maximum(np.abs(low), np.abs(high))


def ranks_by_row(values: Floats) -> Floats:
    """Rank each row from 1, with the mean rank for ties. NaN stays NaN."""
    order = np.argsort(values, axis=1)
    rising, ranks = np.take_along_axis(values, order, axis=1), np.empty(values.shape)
    is_new = np.ones(values.shape, dtype=bool)
    is_new[:, 1:] = ~(np.diff(rising, axis=1) <= TIE * np.abs(rising[:, 1:]))
    starts = np.flatnonzero(is_new)
    lengths = np.diff(starts, append=values.size)
    middles = np.repeat(starts % values.shape[1] + (lengths + 1) / 2, lengths)
    np.put_along_axis(ranks, order, middles.reshape(values.shape), axis=1)
    return np.where(np.isnan(values), np.nan, ranks)


def spearman_by_row(answers: Floats, distances: Floats) -> Floats:
    """Correlate the ranks of each row's answers and distances; NaN where the answers all tie."""
    ours = ranks_by_row(answers)
    theirs = ranks_by_row(np.where(np.isnan(answers), np.nan, distances))
    middle = (np.isfinite(answers).sum(axis=1, keepdims=True) + 1) / 2
    ours, theirs = np.nan_to_num(ours - middle), np.nan_to_num(theirs - middle)
    scale = np.sqrt((ours**2).sum(axis=1) * (theirs**2).sum(axis=1))
    found = (ours * theirs).sum(axis=1) / np.where(scale > 0, scale, 1)
    return np.where(has_preference(answers), found, np.nan)


def anchors_of(values: Floats, by_row: bool) -> Floats:
    """Give each answer the distance that is usual for its mean rank."""
    ranks = ranks_by_row(values if by_row else values.reshape(1, -1))
    counts = np.isfinite(ranks).sum(axis=1, keepdims=True)
    return _usual_distances(ranks, counts).reshape(values.shape)


def _usual_distances(ranks: Floats | Integers, counts: Integers) -> Floats:
    """Return quantiles of Rayleigh's distribution, which distances in a normal cloud follow."""
    return np.sqrt(-np.log1p(-(ranks - 0.5) / counts))


def distances_between(people: Floats, items: Floats) -> Floats:
    """Return the distances, of shape (people, items)."""
    squares = np.zeros((len(people), len(items)))
    for ours, theirs in zip(people.T, items.T, strict=True):
        squares += np.subtract.outer(ours, theirs) ** 2
    return np.sqrt(squares)


class Answers:
    """The loss of some answers. Points have a row for each item, and then for each person.

    `values` come from `Model.comparable`, and each row has an answer. With `is_fixed` they are
    the distances that are wanted. It reuses its arrays, and so serves one task.
    """

    def __init__(self, values: Floats, model: Model, is_fixed: bool = False) -> None:
        self.values, self.model = values, model
        transformation, by_row = model.transformation, model.by_row or is_fixed
        width, answered = values.shape[1], np.isfinite(values)
        order = np.argsort(values if by_row else values.reshape(1, -1), axis=1, kind="stable")
        order = (order + np.arange(len(order))[:, None] * width).ravel()
        self._where: Integers = order[answered.ravel()[order]]
        sizes = answered.sum(axis=1) if by_row else np.array([len(self._where)])
        starts, rising = np.r_[0, np.cumsum(sizes)], values.ravel()[self._where]
        rises = np.r_[True, rising[1:] > rising[:-1]]
        rises[starts[:-1]] = True
        #: The answers of each point.
        self.counts = np.r_[answered.sum(axis=0), answered.sum(axis=1)]
        self._order = self._span = None
        if transformation.is_metric:
            self._span = _span_of(rising, starts, transformation)
        else:
            room = *np.zeros((2, sizes.max())), np.zeros(sizes.max(), np.uint32)
            self._order = Order(transformation.ties == "secondary", np.arange(len(rising)), *room)
        # A multiple of δ keeps δ's variation, and a line keeps its spacing.
        is_free = not (is_fixed or transformation.is_proportional)
        bends = self._span is None or len(self._span.functions) > 2
        anchors = rising if is_fixed else anchors_of(values, by_row).ravel()[self._where]
        if not is_fixed and self._order and not self._order.pools_ties:
            ranks = np.arange(len(rising)) - np.repeat(starts[:-1], sizes) + 1
            anchors += _UNTIED * (_usual_distances(ranks, np.repeat(sizes, sizes)) - anchors)
        weights = _EVEN * model.penalty * is_free * bends, _VARIED * model.penalty * is_free
        ends = self._where // width + width, self._where % width
        self._cells = SortedAnswers(
            *ends, starts, rises, anchors, *weights, float(is_free), is_fixed
        )
        self._fitted = np.zeros((3, len(rising)))

    def __call__(self, points: Floats, gradient: Floats) -> float:
        """Return the loss, summed over the answers, and fill in its gradient."""
        gradient[:], cells = 0, self._cells
        parts = 0, len(cells.starts) - 1
        return evaluate(cells, self._order, self._span, *parts, points, gradient, self._fitted)

    def __len__(self) -> int:
        return len(self._where)

    def fitted(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the distances and the disparities, as tables with NaN for the gaps."""
        self(points, np.empty_like(points))
        tables = np.full((2, self.values.size), np.nan)
        tables[:, self._where] = self._fitted[:2]
        return tables[0].reshape(self.values.shape), tables[1].reshape(self.values.shape)

    def placed(self, items: Floats, limits: Limits) -> Floats:
        """Return the items, which are centred, and each person's best place among them."""
        points = np.vstack([items, np.zeros((len(self.values), items.shape[1]))])
        places, memory = _candidates(items), fresh_memory(items.shape[1])
        place_people(
            self._cells, self._order, self._span, places, points, self._fitted, memory, limits
        )
        return points


def _span_of(rising: Floats, starts: Integers, transformation: Transformation) -> Span:
    bends = transformation.functions(WeightedPairs(_EVEN_STEPS))
    constant = [np.ones(len(rising))] * transformation.has_intercept
    functions = np.array([*constant, rising, *(bend(rising) for bend in bends)])
    grams = np.array([np.add.reduceat(each * functions, starts[:-1], axis=1) for each in functions])
    size = len(functions)
    return Span(functions, grams.T.copy(), np.zeros((2, size)), np.zeros((size, size + 1)))


def _candidates(items: Floats) -> Floats:
    """Choose items that are far from each other, and return places near and beyond them."""
    chosen, nearest = [], np.linalg.norm(items, axis=1)
    for _ in range(min(len(items), _CANDIDATE_ITEMS)):
        chosen.append(items[nearest.argmax()])
        nearest = np.minimum(nearest, np.linalg.norm(items - chosen[-1], axis=1))
    return np.vstack([_INWARD * np.array(chosen), _OUTWARD * np.array(chosen)])
