"""INDSCAL's loss: every source is a problem of its own, on the common points, stretched.

The variables have shape (dims, n + sources): the points, then each source's stretch of each axis.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.compiling import finite_kernel
from proxmap.core.threads import checkpoint
from proxmap.scaling.engine.descent import Limits, Minimum, minimize
from proxmap.scaling.engine.layout import Cells
from proxmap.scaling.engine.loss import Refit, Work, evaluate, objective, work_for
from proxmap.scaling.engine.problem import Problem
from proxmap.scaling.engine.rounds import Task
from proxmap.scaling.engine.starts import Starter

# Sources with fewer levels are padded with this one, which lies above every distance.
_UNUSED_LEVEL = 1e6


class Stack(NamedTuple):
    """What differs among the sources' problems, with the source as first axis."""

    cells: Cells
    weights: Cells
    codes: Cells
    bounds: Cells
    floors: Floats
    moments: Floats
    #: Each source's share of the ratings, and so of the loss.
    shares: Floats
    #: The size of its dissimilarities, against those of the mean.
    sizes: Floats


@dataclass(frozen=True)
class IndividualStarter:
    """Runs the starts of INDSCAL, whose points come from the starts of the sources' mean."""

    mean: Starter
    stack: Stack
    #: Holds what the sources' problems share.
    common: Problem
    mobility: Floats

    @classmethod
    def of(cls, mean: Starter, problems: list[Problem]) -> "IndividualStarter":
        """Stack the sources' problems."""
        moments = np.array([problem.moments for problem in problems])
        shares = moments[:, 0] / moments[:, 0].sum()
        mean_square = mean.problem.mean_square
        widest = max(len(problem.first_bounds) for problem in problems)
        bounds = np.full((len(problems), widest), _UNUSED_LEVEL, np.float32)
        for row, problem in zip(bounds, problems, strict=True):
            row[: len(problem.first_bounds)] = problem.first_bounds
        stack = Stack(
            np.array([problem.cells for problem in problems]),
            np.array([problem.weights for problem in problems]),
            np.array([problem.codes for problem in problems]),
            bounds,
            np.array([problem.floor for problem in problems]),
            moments,
            shares,
            np.sqrt(moments[:, 3] / moments[:, 0] / mean_square),
        )
        has_ties = any(problem.has_ties for problem in problems)
        degrees = sum(problem.degrees for problem in problems)
        mobility = np.append(
            moments[:, 0].sum() * mean_square / 2 / degrees, mean.dims / 2 / shares
        )
        common = problems[0]._replace(first_bounds=bounds[0], has_ties=has_ties)
        return cls(mean, stack, common, np.tile(mobility, mean.dims))

    def __call__(self, task: Task) -> list[Minimum]:
        """Descend from each of a task's starts."""
        n, dims = len(self.common.degrees), self.mean.dims
        work, minima = work_for(self.mean.problem, dims), []
        for number, parents in enumerate(task.parents, task.number):
            if parents is None:
                # The mean says nothing of where the axes lie.
                turn = np.linalg.qr(task.random.normal(size=(dims, dims)))[0]
                points = self.mean.start(work, number, None, task.random)
                points = turn @ points if number else points
                stretches = np.ones((dims, len(self.stack.shares)))
            else:
                (parent, stretches), (mate, _) = (split(each, n) for each in parents)
                points = self.mean.start(work, number, (parent, mate), task.random)
            minima.append(self._descend(np.hstack([points, stretches])))
        return minima

    def descend_finely(self, problems: list[Problem], start: Floats, limits: Limits) -> Minimum:
        """Descend on the sources' problems in float64, whose few steps are not worth compiling."""
        n, dims = len(self.common.degrees), self.mean.dims
        losses = [objective(problem, work_for(problem, dims)) for problem in problems]
        shares, sizes = self.stack.shares, self.stack.sizes
        slopes = np.zeros((len(losses), dims, n))

        def loss_at(variables: Floats, gradient: Floats) -> float:
            points, stretches = variables[:, :n], variables[:, n:] * sizes
            each = [
                loss(points * stretch[:, None], slope)
                for loss, stretch, slope in zip(losses, stretches.T, slopes, strict=True)
            ]
            gradient[:, :n] = np.einsum("kai,ak->ai", slopes, stretches * shares)
            gradient[:, n:] = np.einsum("kai,ai->ak", slopes, points) * shares * sizes
            return float(shares @ each)

        return minimize(loss_at, start, self.mobility, limits)

    def _descend(self, start: Floats) -> Minimum:
        n, dims = len(self.common.degrees), self.mean.dims
        stack = self.stack._replace(bounds=self.stack.bounds.copy())
        work = work_for(self.common, dims)
        own = np.zeros((2, dims, n))

        def loss_at(variables: Floats, gradient: Floats) -> float:
            checkpoint()
            gradient[:] = 0
            return _evaluate_all(stack, self.common, work, work.refit, variables, gradient, own)

        return minimize(loss_at, np.ascontiguousarray(start), self.mobility, self.mean.limits)


def split(variables: Floats, objects: int) -> tuple[Floats, Floats]:
    """Return the points and the stretches, whose mean square on each axis is made 1."""
    points, stretches = variables[:, :objects], np.abs(variables[:, objects:])
    sizes = np.sqrt(np.mean(stretches**2, axis=1, keepdims=True)) + 1e-30
    return points * sizes, stretches / sizes


@finite_kernel
def _evaluate_all(
    stack: Stack,
    common: Problem,
    work: Work,
    refit: Refit | None,
    variables: Floats,
    gradient: Floats,
    own: Floats,
) -> float:
    points, slopes = own[0], own[1]
    dims, n = points.shape
    loss = 0.0
    for k in range(len(stack.shares)):
        sums = stack.moments[k]
        problem = Problem(
            stack.cells[k],
            stack.weights[k],
            stack.codes[k],
            common.first_bounds,
            common.degrees,
            common.has_ties,
            common.has_intercept,
            common.metric_share,
            stack.floors[k],
            (sums[0], sums[1], sums[2], sums[3]),
        )
        for axis in range(dims):
            for i in range(n):
                points[axis, i] = stack.sizes[k] * variables[axis, n + k] * variables[axis, i]
        if refit is None:
            loss += stack.shares[k] * evaluate(problem, work, None, points, slopes)
        else:
            own_refit = Refit(refit.targets, stack.bounds[k], refit.totals, refit.ends)
            loss += stack.shares[k] * evaluate(problem, work, own_refit, points, slopes)
        for axis in range(dims):
            for i in range(n):
                slope = stack.shares[k] * stack.sizes[k] * slopes[axis, i]
                gradient[axis, i] += slope * variables[axis, n + k]
                gradient[axis, n + k] += slope * variables[axis, i]
    return loss
