"""Configurations: how the parameters of a search become coordinates, and the gradient goes back."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.compiling import bare_kernel
from proxmap.scaling.problem import Problem
from proxmap.scaling.starts import Parents, Starter


class Configuration(ABC):
    """The parameters of a map of a laid-out problem, whose objects stand at its `places`.

    Parameters are one array with a row for each axis. Points have the shape (dims, n), and are
    about as far apart as the problem's cells.
    """

    #: Whether the parameters are the points themselves, so that a descent can be compiled whole.
    is_free: ClassVar[bool] = False

    def __init__(self, problem: Problem, dims: int) -> None:
        self.dims, self.objects = dims, len(problem.places)
        #: A first guess at the diagonal of the inverse Hessian, for the flattened parameters.
        self.preconditioner = np.concatenate([self._axis_preconditioner(problem)] * dims)

    @abstractmethod
    def coordinates(self, parameters: Floats, out: Floats) -> None:
        """Fill in each source's points, in an array of shape (sources, dims, n)."""

    @abstractmethod
    def gradient(self, parameters: Floats, slopes: Floats, out: Floats) -> None:
        """Fill in the gradient of the parameters, given that of the `coordinates`."""

    @abstractmethod
    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the map's points, and what else a result reports of the parameters."""

    @abstractmethod
    def start(self, starter: Starter, number: int, parents: Parents) -> Floats:
        """Return the parameters of a start, from the points that `starter` gives."""

    def _axis_preconditioner(self, problem: Problem) -> Floats:
        """Return it for one row of the parameters. For points, the first step is then SMACOF's."""
        return problem.squares.sum() / 2 / problem.degrees


class Free(Configuration):
    """Each point may lie anywhere."""

    is_free = True

    def coordinates(self, parameters: Floats, out: Floats) -> None:
        """Give every source the same points."""
        out[:] = parameters

    def gradient(self, parameters: Floats, slopes: Floats, out: Floats) -> None:
        """Add up the sources' gradients."""
        np.add.reduce(slopes, out=out)

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the points, and nothing else."""
        return parameters, parameters[:, :0]

    def start(self, starter: Starter, number: int, parents: Parents) -> Floats:
        """Take the points as they come."""
        return starter.points(number, parents)


class SourceWeights(Configuration):
    """INDSCAL: each source stretches the axes of common points in its own way.

    A row of parameters has the n coordinates on an axis, and then each source's stretch of it.
    """

    def __init__(self, problem: Problem, dims: int) -> None:
        super().__init__(problem, dims)
        # A stretch of 1 gives a source's map the size of its own dissimilarities.
        self._sizes = np.sqrt(
            problem.squares / (problem.shares * problem.mass) / problem.mean_square
        )

    def coordinates(self, parameters: Floats, out: Floats) -> None:
        """Stretch the points for each source."""
        _stretch(parameters, self._sizes, out)

    def gradient(self, parameters: Floats, slopes: Floats, out: Floats) -> None:
        """Apply the product rule."""
        _stretch_gradient(parameters, self._sizes, slopes, out)

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Return the points and the stretches, whose mean square on each axis is made 1."""
        points, stretches = parameters[:, : self.objects], np.abs(parameters[:, self.objects :])
        sizes = np.sqrt(np.mean(stretches**2, axis=1, keepdims=True)) + 1e-30
        return points * sizes, stretches / sizes

    def start(self, starter: Starter, number: int, parents: Parents) -> Floats:
        """Start from a map of the sources' mean, with a parent's stretches or with none."""
        if parents is not None:
            (parent, stretches), (mate, _) = map(self.split, parents)
            return np.hstack([starter.points(number, (parent, mate)), stretches])
        # The mean says nothing of where the axes lie.
        turn = np.linalg.qr(starter.random.normal(size=(self.dims, self.dims)))[0]
        points = starter.points(number, None)
        return np.hstack(
            [turn @ points if number else points, np.ones((self.dims, len(self._sizes)))]
        )

    def _axis_preconditioner(self, problem: Problem) -> Floats:
        for_points = problem.mass * problem.mean_square / 2 / problem.degrees
        return np.append(for_points, self.dims / 2 / problem.shares)


# These two are compiled because a small problem's whole step takes less than two calls of NumPy.
@bare_kernel
def _stretch(parameters: Floats, sizes: Floats, out: Floats) -> None:
    sources, dims, n = out.shape
    for k in range(sources):
        for axis in range(dims):
            for i in range(n):
                out[k, axis, i] = sizes[k] * parameters[axis, n + k] * parameters[axis, i]


@bare_kernel
def _stretch_gradient(parameters: Floats, sizes: Floats, slopes: Floats, out: Floats) -> None:
    sources, dims, n = slopes.shape
    for axis in range(dims):
        for i in range(n):
            out[axis, i] = 0.0
        for k in range(sources):
            stretch, along = sizes[k] * parameters[axis, n + k], 0.0
            for i in range(n):
                out[axis, i] += stretch * slopes[k, axis, i]
                along += slopes[k, axis, i] * parameters[axis, i]
            out[axis, n + k] = sizes[k] * along
