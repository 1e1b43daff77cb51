"""The kinds of start: classical, given, annealed, and disturbed copies of good maps."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from proxmap.model.arrays import Floats, Integers
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.annealing import anneal
from proxmap.scaling.engine.classical_start import classical_start
from proxmap.scaling.engine.descent import Minimum, descend
from proxmap.scaling.engine.lbfgs import Limits
from proxmap.scaling.engine.loss import Work, work_for
from proxmap.scaling.engine.problem import Problem
from proxmap.scaling.engine.rounds import PERFECT, Task

Random = np.random.Generator

# From this many objects few starts run, so each is annealed long and cold.
_MANY_OBJECTS = 400
_LONG_ANNEALING = 9000
# Below this, refitting the disparities while annealing costs more than further starts do.
_FEW_OBJECTS = 25
# A start whose squared distances are below this share of δ² is enlarged.
_SPECK = 1e-2


@dataclass(frozen=True)
class Starter:
    """Runs the starts of one problem. It pickles, for executors."""

    problem: Problem
    dims: int
    #: Points of shape (dims, n), "classical" or "random".
    first: Floats | str
    limits: Limits
    #: Whether the first start is one of several, and so need not be taken to the letter.
    may_anneal_first: bool

    def __call__(self, task: Task) -> list[Minimum]:
        """Descend from each of a task's starts."""
        work = work_for(self.problem, self.dims)
        return [
            descend(self.problem, work, self.start(work, number, parents, task.random), self.limits)
            for number, parents in enumerate(task.parents, task.number)
        ]

    def start(
        self, work: Work, number: int, parents: tuple[Floats, Floats] | None, random: Random
    ) -> Floats:
        """Return the points of one start."""
        if parents is not None:
            points = self._disturbed(work, *parents, random)
        else:
            points = self._fresh(work, random) if number else self._first(work, random)
        return points if work.refit is None else self._unshrunk(points, random)

    def _first(self, work: Work, random: Random) -> Floats:
        problem = self.problem
        if not isinstance(self.first, str):
            points = self._at_scale(self.first)
        elif self.first == "random":
            return self._cloud(random)
        else:
            points = classical_start(problem, self.dims)
        is_large = self.may_anneal_first and points.shape[1] >= _MANY_OBJECTS
        # Points on one spot, or in too flat a space, feel no force that would part them.
        is_stuck = not points.any(axis=1).all() or np.diff(np.sort(points.sum(axis=0))).min() < 1e-6
        if (is_large or is_stuck) and self.limits.steps and self._loss(work, points) > PERFECT:
            points = points + 1e-3 * self._cloud(random)
            if is_large:
                anneal(problem, work, points, problem.cells, random, _LONG_ANNEALING, (0.2, 0.012))
        return points

    def _fresh(self, work: Work, random: Random) -> Floats:
        problem, points = self.problem, self._cloud(random)
        n, (effort, kind) = points.shape[1], random.random(2)
        if n >= _MANY_OBJECTS:
            anneal(problem, work, points, problem.cells, random, _LONG_ANNEALING, (0.3, 0.012))
        # A few go without annealing, which prefers broad basins to deep ones.
        if n >= _MANY_OBJECTS or effort < 0.12:
            return points
        steps, schedule = int(min(n, 80) * 9 * 8**effort), (0.35, min(0.06, 5 / n))
        # Above ratio level, the best basins need not be those that δ itself suggests.
        if work.refit is not None and kind < 0.2:
            anneal(problem, work, points, problem.cells**3, random, steps, schedule)
            return self._at_scale(points)
        if work.refit is None or kind < 0.75 or n < _FEW_OBJECTS:
            anneal(problem, work, points, problem.cells, random, steps, schedule)
            return points
        anneal(problem, work, points, problem.cells, random, steps // 2, schedule)
        for shares in pairwise(np.linspace(0.25, schedule[1], 9).tolist()):
            self._loss(work, points)
            anneal(problem, work, points, work.refit.targets, random, 5 * n, shares)
        return points

    def _disturbed(self, work: Work, parent: Floats, mate: Floats, random: Random) -> Floats:
        problem, (dims, n) = self.problem, parent.shape
        points, (move, strength) = parent.copy(), random.random(2)
        if random.random() < (0.6 if n >= _MANY_OBJECTS else 0.15):
            # Two clusters change places, which single points cannot do one by one.
            first, second = (self._cluster(centre) for centre in random.integers(n, size=2))
            shift = parent[:, second].mean(axis=1) - parent[:, first].mean(axis=1)
            points[:, first] += shift[:, None]
            points[:, second] -= shift[:, None] * (strength < 0.7)
            anneal(
                problem, work, points, problem.cells, random, 4 * n + 200, (0.12, min(0.04, 10 / n))
            )
        elif move < 0.45:
            targets = problem.cells
            if move < 0.3 and work.refit is not None:
                self._loss(work, parent)
                targets = work.refit.targets
            # Either melt the map and grow it again from its own disparities, or only soften it.
            hot, steps = (0.4, 25) if move < 0.12 else (0.08 + 0.2 * strength, 10)
            schedule = hot, min(0.04, 5 / n)
            anneal(problem, work, points, targets, random, steps * n, schedule)
        elif move < 0.7:
            moved = random.integers(n, size=1 + int(strength**2 * max(3, n / 6)))
            points[:, moved] = 1.1 * parent[:, random.integers(n, size=len(moved))]
            points += 0.02 * self._cloud(random)
        elif move < 0.8 or np.array_equal(mate, parent):
            points += (0.3 + 0.6 * strength) * self._cloud(random)
        else:
            # One side of the parent, and the other side of the mate turned to match it.
            points, mate = self._at_scale(parent), self._at_scale(mate)
            left, _, right = np.linalg.svd(points @ mate.T)
            points = np.where(random.normal(size=dims) @ points > 0, points, left @ right @ mate)
        return np.ascontiguousarray(points)

    def _unshrunk(self, points: Floats, random: Random) -> Floats:
        """Enlarge the speck that annealing leaves where nearly all δ are 0.

        Above ratio level nothing would make it grow again, and the first step of a descent would
        overshoot out of float32's range.
        """
        problem, (mass, above_floor, _, _) = self.problem, self.problem.moments
        # Annealing gives distances as long as the mean δ.
        if (problem.floor + above_floor / mass) ** 2 > 10 * _SPECK * problem.mean_square:
            return points
        if 2 * points.var(axis=1).sum() > _SPECK * problem.mean_square:
            return points
        return self._at_scale(points) if np.ptp(points, axis=1).any() else self._cloud(random)

    def _cluster(self, centre: int) -> Integers:
        """Return an object's nearest ones, as far as the widest gap within a third of them all."""
        (away,) = layout.square_rows(
            self.problem.cells, np.array([centre]), len(self.problem.degrees)
        )
        nearest = np.argsort(away, kind="stable")[: max(3, len(away) // 3)]
        skipped = min(len(nearest) - 2, 1 + len(away) // 40)
        return nearest[: skipped + 1 + np.diff(away[nearest[skipped:]]).argmax()]

    def _loss(self, work: Work, points: Floats) -> float:
        """Evaluate points, which leaves their disparities in `work.refit`."""
        return descend(self.problem, work, points, self.limits._replace(steps=0)).loss

    def _cloud(self, random: Random) -> Floats:
        shape = self.dims, len(self.problem.degrees)
        return random.normal(scale=(self.problem.mean_square / 2 / self.dims) ** 0.5, size=shape)

    def _at_scale(self, points: Floats) -> Floats:
        centred = np.ascontiguousarray(points - points.mean(axis=1, keepdims=True))
        centred /= np.abs(centred).max() or 1.0
        return centred * np.sqrt(self.problem.mean_square / 2 / (centred.var(axis=1).sum() or 1.0))
