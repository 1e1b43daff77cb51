"""From answers to the unfolding of lowest loss, in time and memory that are linear in their number.

The search runs on a sample of people, which fixes the items' arrangement. Everybody is then placed
among those items, and all points descend together.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import checkpoint, run_tasks, spans
from proxmap.scaling.descent import Limits, Minimum, minimize
from proxmap.scaling.search import Request, Search, Task
from proxmap.scaling.starts import Parents
from proxmap.scaling.unfolding.answers import Answers, Model, anchors_of, spearman_by_row
from proxmap.scaling.unfolding.kernels import FIRST_STEP

#: For a start, for the final map, and for one person.
ROUGH, CLOSE, ALONE = Limits(300, 1e-4, 1e-12), Limits(0, 1e-7, 1e-12), Limits(100, 1e-6, 1e-12)
# A person's place within a start need only lie in the right basin.
_GLANCE = Limits(4, 1e-2, 1e-12)
# The search sees so many answers to each item, which leave its place nearly certain.
_SEARCHED_ANSWERS = 300
# In the budget of starts, an answer counts as so many pairs of a plain map, and a table as at least
# so many. That leaves 50 starts or fewer, of which a fifth to two thirds usually find the best map.
_PAIRS_AN_ANSWER, _LEAST_PAIRS = 120, 64_000
# A disturbed copy has this share of its items, and at least one, put down anew.
_MOVED_SHARE = 0.15
# Below this squared stress-2 the answers hold little noise, and the penalties would be most of the
# error. They then shrink in proportion, for so many rounds at most, down to this share.
_CLEAN, _ROUNDS, _LEAST_PENALTY = 0.03, 24, 1e-6
# Lighter penalties must keep this share of the distances' variation and, at ordinal level, which
# fits more easily by making ties, of the rank correlation.
_KEPT_VARIATION, _KEPT_ORDER = 0.8, 0.998
_ANSWERS_A_TASK = 2**13


class AnswerCurve(NamedTuple):
    """The distance that goes with each answer, where the table has one transformation."""

    knots: Floats
    distances: Floats

    @classmethod
    def through(cls, deltas: Floats, disparities: Floats, most: int = 512) -> "AnswerCurve":
        """Join the mean disparities of the distinct answers, or of the `most` at quantiles."""
        answered = np.isfinite(deltas)
        knots, codes = np.unique(deltas[answered], return_inverse=True)
        means = np.bincount(codes, disparities[answered]) / np.bincount(codes)
        kept = np.linspace(0, len(knots) - 1, min(most, len(knots))).round().astype(np.int64)
        return cls(knots[kept], means[kept])

    def at(self, deltas: Floats) -> Floats:
        """Follow the curve, and beyond its ends its mean slope."""
        beyond = deltas - np.clip(deltas, self.knots[0], self.knots[-1])
        rise = beyond / np.ptp(self.knots) * np.ptp(self.distances) if len(self.knots) > 1 else 0
        return np.maximum(np.interp(deltas, *self) + rise, 0)


class Unfolded(NamedTuple):
    """The items and then the people, at no particular size or angle, and how they were found."""

    minimum: Minimum
    answers: Answers
    starts: int
    best_found: int


@dataclass(frozen=True)
class Unfolder(Search):
    """Runs the starts of one unfolding. It pickles, for executors."""

    values: Floats
    model: Model
    dims: int

    @property
    def pairs(self) -> int:
        """The pairs of a plain map whose starts would cost as much."""
        return max(_LEAST_PAIRS, _PAIRS_AN_ANSWER * int(np.isfinite(self.values).sum()))

    def __call__(self, task: Task) -> list[Minimum]:
        """Descend from each of a task's starts."""
        return [
            self.descended(self._start(number, parents, task.random))
            for number, parents in enumerate(task.parents, task.number)
        ]

    def descended(self, start: Floats) -> Minimum:
        """Descend, and again after each person has looked for a better basin."""
        answers, count = Answers(self.values, self.model), self.values.shape[1]
        first = _descend(answers, start, ROUGH)
        people = place(self.values, self.model, *_held(answers, first.parameters), _GLANCE)[0]
        second = _descend(answers, np.vstack([first.parameters[:count], people]), ROUGH)
        return second if second.loss < first.loss else first

    def classical_start(self) -> Floats:
        """Split the doubly centred squared anchors, which for true distances are X Yᵀ."""
        squares = anchors_of(self.values, self.model.by_row) ** 2
        squares = np.nan_to_num(squares - np.nanmean(squares, axis=1, keepdims=True))
        liking = squares.mean(axis=0) - squares
        left, sizes, right = np.linalg.svd(liking, full_matrices=False)
        # An axis of length 0 would stay so, so it gets a trace of a fixed pattern.
        points = 1e-3 * np.sin(np.outer(np.arange(sum(liking.shape)), np.arange(self.dims) + 1.0))
        kept = min(self.dims, len(sizes))
        axes = np.vstack([right.T * len(right.T) ** 0.5, left * len(left) ** 0.5])[:, :kept]
        points[:, :kept] += axes * np.sqrt(sizes[:kept] / (sizes[0] or 1.0))
        return points

    def _start(self, number: int, parents: Parents, random: np.random.Generator) -> Floats:
        if number == 0:
            return self.classical_start()
        count = self.values.shape[1]
        points = random.normal(size=(sum(self.values.shape), self.dims)) / self.dims**0.5
        if not parents:
            return points
        child = parents[0].copy()
        moved = random.permutation(count)[: 1 + int(_MOVED_SHARE * count)]
        child[moved] = points[moved]
        return child


def best_unfolding(values: Floats, model: Model, request: Request) -> Unfolded:
    """Search, and finish the best map. Rows and columns come in their canonical order."""
    rows, count = sample_of(values, _SEARCHED_ANSWERS, request.seed), values.shape[1]
    searcher = Unfolder(values[rows], model, request.dims)
    best, starts, best_found = searcher.search(request.starts, request.seed, request.executor)
    answers = Answers(searcher.values, model)
    limits = CLOSE._replace(steps=request.max_iter)
    limits = limits if request.tol is None else limits._replace(tolerance=request.tol)
    best, answers = _relaxed(_descend(answers, best.parameters, limits), answers, limits)
    # Placed afresh, people who answered alike get the same point.
    progress.report("Placing the people")
    people = place(values, answers.model, *_held(answers, best.parameters))[0]
    answers = Answers(values, answers.model)
    final = _descend(answers, np.vstack([best.parameters[:count], people]), limits)
    return Unfolded(final, answers, starts, best_found)


def sample_of(values: Floats, each: int, seed: int) -> Integers:
    """Draw people until every item has `each` answers, or all that it can have."""
    order = generator(seed, Stream.UNFOLDING_SAMPLE).permutation(len(values))
    answered = np.isfinite(values)[order]
    return np.sort(order[(answered & (answered.cumsum(axis=0) <= each)).any(axis=1)])


def place(
    values: Floats, model: Model, items: Floats, curve: AnswerCurve | None, limits: Limits = ALONE
) -> tuple[Floats, Floats]:
    """Return each person's best place among fixed items, and their stress-1 there.

    A table's `curve` gives the distances to aim at; without one, each person has a transformation.
    """
    centre, size = _centre_and_size(items)
    wanted, items = curve.at(values) / size if curve else values, (items - centre) / size

    def place_some(span: tuple[int, int]) -> Floats:
        answers = Answers(wanted[slice(*span)], model, is_fixed=curve is not None)
        points = answers.placed(items, limits)
        distances, disparities = answers.fitted(points)
        misfit = np.nansum((distances - disparities) ** 2, axis=1) / np.nansum(distances**2, axis=1)
        return np.column_stack([points[len(items) :] * size + centre, np.sqrt(misfit)])

    found = np.vstack(run_tasks(place_some, spans(len(values), _ANSWERS_A_TASK // len(items))))
    return found[:, :-1], found[:, -1]


def variation(distances: Floats) -> float:
    """Return the mean over people of the coefficient of variation of their distances."""
    return float(np.mean(np.nanstd(distances, axis=1, ddof=1) / np.nanmean(distances, axis=1)))


def squared_stress2(distances: Floats, disparities: Floats, by_row: bool) -> float:
    """Return Σ (d − d̂)² / Σ (d − d̄)², or by row its mean over the people."""
    axis = 1 if by_row else None
    spread = np.nanvar(distances, axis=axis)
    misfit = np.nanmean((distances - disparities) ** 2, axis=axis)
    return float(np.mean(misfit / np.where(spread > 0, spread, np.inf)))


def _held(answers: Answers, points: Floats) -> tuple[Floats, AnswerCurve | None]:
    """Return what stays fixed while people are placed: the items, and a table's curve."""
    items = points[: answers.values.shape[1]]
    if answers.model.by_row:
        return items, None
    return items, AnswerCurve.through(answers.values, answers.fitted(points)[1])


def _descend(answers: Answers, start: Floats, limits: Limits) -> Minimum:
    """Descend, and leave the items centred, at a mean square of 1."""

    def loss_at(points: Floats, gradient: Floats) -> float:
        checkpoint()
        return answers(points, gradient)

    count = answers.values.shape[1]
    steps = np.repeat(FIRST_STEP / np.maximum(answers.counts, 1), start.shape[1])
    found = minimize(loss_at, start, steps, limits._replace(floor=limits.floor * len(answers)))
    centre, size = _centre_and_size(found.parameters[:count])
    points = (found.parameters - centre) / size
    return found._replace(parameters=points, loss=found.loss / len(answers))


def _centre_and_size(items: Floats) -> tuple[Floats, float]:
    centre = items.mean(axis=0)
    unit = np.abs(items - centre).max() or 1.0
    return centre, float(unit * np.sqrt(((items - centre) / unit).var(axis=0).sum())) or 1.0


def _relaxed(best: Minimum, answers: Answers, limits: Limits) -> tuple[Minimum, Answers]:
    """Lighten the penalties as far as the answers are free of noise."""
    if answers.model.transformation.is_proportional:
        return best, answers
    distances, disparities = answers.fitted(best.parameters)
    least, most_kept = _KEPT_VARIATION * variation(distances), _order_kept(answers, distances)
    is_metric = answers.model.transformation.is_metric
    for _ in range(_ROUNDS):
        share = squared_stress2(distances, disparities, answers.model.by_row) / _CLEAN
        if (share := max(share, _LEAST_PENALTY)) >= answers.model.penalty:
            break
        lighter = Answers(answers.values, replace(answers.model, penalty=share))
        found = _descend(lighter, best.parameters, limits)
        distances, disparities = lighter.fitted(found.parameters)
        kept = _order_kept(answers, distances)
        if variation(distances) < least or (kept < _KEPT_ORDER * most_kept and not is_metric):
            break
        best, answers, most_kept = found, lighter, max(kept, most_kept)
    return best, answers


def _order_kept(answers: Answers, distances: Floats) -> float:
    return float(np.nansum(spearman_by_row(answers.values, distances)))
