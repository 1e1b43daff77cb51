"""Theories of a map: coordinates that are linear in given variables, or that lie on a sphere."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, dense, read_only
from proxmap.core.factors import as_variables, categories
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.table import side_by_side
from proxmap.errors import InputError, counted, listed
from proxmap.scaling.configurations import Configuration
from proxmap.scaling.problem import Problem
from proxmap.scaling.starts import Parents, Starter

# A direction with less than this share of the largest singular value is rounding error.
_DEPENDENT = 1e-9
# Keeps a point at the very centre of a sphere from dividing by 0.
_NEARLY_ZERO = 1e-30


class Constraint(ABC):
    """Where a map's points may lie. Calling it makes the configuration, as a `Request` asks."""

    @abstractmethod
    def __call__(self, problem: Problem, dims: int) -> Configuration:
        """Make the configuration of a laid-out problem."""

    @property
    @abstractmethod
    def description(self) -> str:
        """What the points are held to, as in "a map held to a circle"."""

    def among(self, positions: Integers) -> "Constraint":
        """Return the constraint on some of the objects."""
        return self

    def origin(self, points: Floats) -> Floats:
        """Return the point of a map of shape (n, dims) that is to be its origin."""
        return np.zeros(points.shape[1])


@dataclass(frozen=True, eq=False)
class Linear(Constraint):
    """The coordinates are Z C, for centred variables Z."""

    #: Shape (n, terms), not centred. A category is a column of 0 and 1.
    values: Floats
    terms: Labels
    #: The user's columns, of which a factor gives several terms.
    variables: Labels

    def __call__(self, problem: Problem, dims: int) -> Configuration:
        """Combine an orthogonal basis, on which a descent is as quick as a free one."""
        return _Combinations(problem, dims, self.basis()[problem.places.argsort()])

    @property
    def description(self) -> str:
        """The variables."""
        return f"linear combinations of {listed(self.variables, 5)}"

    def among(self, positions: Integers) -> "Linear":
        """Take some rows of the variables."""
        return replace(self, values=self.values[positions])

    def basis(self) -> Floats:
        """Return orthonormal columns that span the centred variables."""
        left, singular, _ = np.linalg.svd(self._standardized()[0], full_matrices=False)
        return left[:, singular > _DEPENDENT * singular[0]]

    def coefficients(self, coordinates: Floats) -> Floats:
        """Return C; where several would do, the least for variables of equal range."""
        scores, ranges = self._standardized()
        return np.linalg.lstsq(scores, coordinates, rcond=_DEPENDENT)[0] / ranges[:, None]

    def _standardized(self) -> tuple[Floats, Floats]:
        ranges = np.ptp(self.values, axis=0)
        ranges[ranges == 0] = 1
        scaled = (self.values - self.values.min(axis=0)) / ranges
        return scaled - scaled.mean(axis=0), ranges


@dataclass(frozen=True)
class Sphere(Constraint):
    """All points are equally far from one centre."""

    dims: int

    def __call__(self, problem: Problem, dims: int) -> Configuration:
        """Make directions and a radius the parameters."""
        return _Directions(problem, dims)

    @property
    def description(self) -> str:
        """A circle or a sphere."""
        return "a circle" if self.dims == 2 else "a sphere"

    def origin(self, points: Floats) -> Floats:
        """Return the centre, so that coordinates give angles."""
        return _centre(points)


def checked_constraint(given: Any, labels: Labels, dims: int) -> tuple[Constraint, list[Note]]:
    """Return the constraint that the option describes, or refuse it."""
    if not isinstance(given, str):
        return _linear(given, labels, dims)
    if given != "sphere":
        raise InputError(f"`constraint` is sphere or a table of variables, not {given!r}.")
    if dims < 2:
        raise InputError("A sphere needs two `dims` or more; in two, it is a circle.")
    return Sphere(dims), []


def _linear(given: Any, labels: Labels, dims: int) -> tuple[Linear, list[Note]]:
    table = as_variables(given, labels)
    rows = labels.rows_in(table.labels, "`constraint`")
    terms = dict(zip(table.columns, dense(table.values)[rows].T, strict=True))
    gaps = {name: np.isnan(values) for name, values in terms.items()}
    for name, cells in table.metadata.items():
        levels, codes = categories([cells[row] for row in rows])
        gaps[name] = codes < 0
        terms |= {f"{name}: {level}": codes == at for at, level in enumerate(levels) if at}
    for name, absent in gaps.items():
        if absent.any():
            raise InputError(
                f"`constraint` has no value of {name!r} for {labels[int(absent.argmax())]!r}. "
                "Fill it in, or leave out that object or variable."
            )
    found = Linear(read_only(side_by_side(terms, len(labels))), Labels(terms), Labels(gaps))
    rank = found.basis().shape[1] if terms else 0
    if rank < dims:
        remedy = f"Set `dims` to {rank}, or add variables." if rank else "Give variables that vary."
        raise InputError(
            f"The variables of `constraint` ({listed(found.variables)}) span "
            f"{counted(rank, 'dimension')}, and the map has {dims}. {remedy}"
        )
    if rank >= len(labels) - 1:
        raise InputError(
            f"The variables of `constraint` ({listed(found.variables)}) can give any map of "
            f"{len(labels):,} objects, so they constrain nothing. Use fewer, and none that names "
            "the objects."
        )
    text = (
        "Some variables of `constraint` are constant or follow from the others, so other "
        "coefficients would give the same map."
    )
    return found, [Note("dependent-variables", text)] * (rank < len(terms))


class _Combinations(Configuration):
    """A row of parameters has the coefficient of each column of an orthonormal basis."""

    def __init__(self, problem: Problem, dims: int, basis: Floats) -> None:
        self._basis = basis
        super().__init__(problem, dims)

    def coordinates(self, parameters: Floats, out: Floats) -> None:
        out[:] = parameters @ self._basis.T

    def gradient(self, parameters: Floats, slopes: Floats, out: Floats) -> None:
        np.matmul(slopes[0], self._basis, out=out)

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        return parameters @ self._basis.T, parameters

    def start(self, starter: Starter, number: int, parents: Parents) -> Floats:
        return _free_start(self, starter, number, parents) @ self._basis

    def _axis_preconditioner(self, problem: Problem) -> Floats:
        return np.asarray(1 / (1 / super()._axis_preconditioner(problem) @ self._basis**2))


class _Directions(Configuration):
    """A column of parameters for each point's direction, and one whose length is the radius."""

    def coordinates(self, parameters: Floats, out: Floats) -> None:
        points = self.split(parameters)[0]
        # The centre of a flat arc lies so far off that float32 would lose the points' differences.
        out[:] = points - points[:, :1]

    def gradient(self, parameters: Floats, slopes: Floats, out: Floats) -> None:
        units, lengths = _directions(parameters)
        outward = np.add.reduce(slopes[0] * units[:, :-1])
        out[:, :-1] = (slopes[0] - outward * units[:, :-1]) * (lengths[-1] / lengths[:-1])
        out[:, -1] = outward.sum() * units[:, -1]

    def split(self, parameters: Floats) -> tuple[Floats, Floats]:
        units, lengths = _directions(parameters)
        return lengths[-1] * units[:, :-1], parameters[:, -1:]

    def start(self, starter: Starter, number: int, parents: Parents) -> Floats:
        points = _free_start(self, starter, number, parents)
        units, lengths = _directions(points - _centre(points.T)[:, None])
        return np.hstack([units, np.full((self.dims, 1), self.dims**-0.5)]) * lengths.mean()

    def _axis_preconditioner(self, problem: Problem) -> Floats:
        for_points = super()._axis_preconditioner(problem)
        return np.append(for_points, 1 / (1 / for_points).sum())


def _free_start(own: Configuration, starter: Starter, number: int, parents: Parents) -> Floats:
    """Return the points of a start as if they were free."""
    couple = parents and (own.split(parents[0])[0], own.split(parents[1])[0])
    return starter.points(number, couple)


def _directions(columns: Floats) -> tuple[Floats, Floats]:
    lengths = np.sqrt(np.add.reduce(columns * columns)) + _NEARLY_ZERO
    return columns / lengths, lengths


def _centre(points: Floats) -> Floats:
    """Fit a sphere to points of shape (n, dims): ‖x‖² is linear in x, with the slope 2 × centre."""
    mean = points.mean(axis=0)
    unit = np.abs(points - mean).max() or 1.0
    away = (points - mean) / unit
    squares = (away**2).sum(axis=1)
    slopes = np.linalg.lstsq(away, squares - squares.mean(), rcond=_DEPENDENT)[0]
    return np.asarray(mean + unit * slopes / 2)
