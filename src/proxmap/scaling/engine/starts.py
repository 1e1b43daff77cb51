"""The kinds of start: classical, given, annealed, and disturbed copies of good maps."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import finite_kernel
from proxmap.core.threads import checkpoint, spans
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.descent import Limits, Minimum, descend
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.engine.loss import Work, pull, unwrap, work_for, wrap
from proxmap.scaling.engine.problem import Problem
from proxmap.scaling.engine.rounds import PERFECT, Task
from proxmap.scaling.spectrum import DENSE_OBJECTS, double_centred

Random = np.random.Generator

# From this many objects few starts run, so each is annealed long and cold.
_MANY_OBJECTS = 400
_LONG_ANNEALING = 9000
# Below this, refitting the disparities while annealing costs more than further starts do.
_FEW_OBJECTS = 25
# A start whose squared distances are below this share of δ² is enlarged.
_SPECK = 1e-2
# The most that the rows of one batch, and that one heavy pair, may close of their gaps.
_BATCH_SHARE = 0.6
_PAIR_SHARE = 0.3
# With this many rows, taking each in turn cancels more noise. With few it would leave none.
_MANY_ROWS = 150
# The cells times the axes of one compiled call, after which Ctrl-C is noticed.
_WORK_A_CALL = 2**29
# With more gaps than this, the observed pairs are often the near ones, and their mean too short.
_MANY_GAPS = 0.4
_PATH_OBJECTS = 1000
_PIVOTS = 64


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


def anneal(
    problem: Problem,
    work: Work,
    points: Floats,
    targets: Cells,
    random: np.random.Generator,
    steps: int,
    shares: tuple[float, float],
) -> None:
    """Move the points in place. Each step closes a share of each gap d − target in one row.

    The share falls geometrically from the first of `shares` to the second.
    """
    if len(targets) < _MANY_ROWS:
        rows = random.integers(len(targets), size=steps)
    else:
        rows = np.concatenate(
            [random.permutation(len(targets)) for _ in range(0, steps, len(targets))]
        )
    cooling = (shares[1] / shares[0]) ** (1 / steps)
    nimbleness = 1 / np.maximum(1, problem.degrees / (len(problem.degrees) - 1))
    for first, last in spans(steps, _WORK_A_CALL // targets.shape[1] // len(work.axes)):
        checkpoint()
        schedule = shares[0] * cooling**first, cooling
        arrays = work.axes, work.forces, nimbleness
        _cool(points, targets, problem.weights, rows[first:last], *schedule, *arrays)


@finite_kernel
def _cool(
    points: Floats,
    targets: Cells,
    weights: Cells,
    rows: Integers,
    share: float,
    cooling: float,
    axes: Cells,
    forces: Cells,
    nimbleness: Floats,
) -> None:
    done = 0
    while done < len(rows):
        batch = max(1, int(_BATCH_SHARE / share))
        wrap(points, axes)
        # A heavy pair would overshoot, until the share is small enough for its weight.
        cap = max(1.0, _PAIR_SHARE / share)
        pull(axes, targets, weights, rows[done : done + batch], 1.0, cap, forces)
        unwrap(forces, nimbleness, -share, 1.0, points)
        for _ in range(batch):
            share *= cooling
        done += batch


def classical_start(problem: Problem, dims: int) -> Floats:
    """Return points of shape (dims, n). Axes without a positive eigenvalue are 0.

    Of many objects only the first few, a random sample, are decomposed. Gower's formula places
    all against them, which is still exact for data that fit into `dims` dimensions.
    """
    n = len(problem.degrees)
    is_sparse = problem.moments[0] < (1 - _MANY_GAPS) * n * (n - 1) / 2 and n <= _PATH_OBJECTS
    pivots = n if n <= DENSE_OBJECTS else min(n, max(_PIVOTS, 4 * dims))
    rows = layout.square_rows(problem.cells, np.arange(n if is_sparse else pivots), n)
    if is_sparse:
        from scipy.sparse.csgraph import shortest_path

        seen = layout.square_rows(problem.weights, np.arange(n), n) > 0
        paths = shortest_path(np.where(seen, np.maximum(rows, 1e-6), 0), indices=range(pivots))
        rows = np.where(seen[:pivots] | np.isinf(paths), rows[:pivots], paths)
    squares = rows**2
    values, vectors = np.linalg.eigh(double_centred(squares[:, :pivots].copy()))
    rounding = 1e-6 if problem.cells.dtype == np.float32 else 1e-14
    used = np.flatnonzero(values > rounding * max(values[-1], 0))[::-1][:dims]
    squares -= squares[:, :pivots].mean(axis=1, keepdims=True)
    points = np.zeros((dims, n))
    points[: len(used)] = (vectors[:, used] / np.sqrt(values[used])).T @ squares / -2
    if not len(used):
        # The sample is all alike, and points on one spot have no stress to descend from.
        far = np.array([problem.cells.argmax() % problem.cells.shape[1]])
        points[0] = layout.square_rows(problem.cells, far, n)
    return points
