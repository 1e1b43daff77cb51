"""Laying one map over another."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, axis_columns, power_of_two, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels, make_labels
from proxmap.core.result import Note, Result
from proxmap.core.table import Table, as_table
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, counted
from proxmap.scaling.result import Map
from proxmap.scaling.rotation import shared_objects
from proxmap.scaling.rotation import unit_sized as unit_sized


def as_points(map: Any) -> tuple[Labels, Floats]:
    """Return the labels and coordinates of a map, or of anyone's table or array of coordinates."""
    source, points = _checked_points(map)
    return source.labels, points


def _checked_points(map: Any) -> tuple[Map | Table, Floats]:
    if isinstance(map, Map):
        return map, map.coordinates
    table = as_table(map)
    if table.is_sparse or not table.columns:
        raise InputError("A map is a dense table of numbers, with a column for each axis.")
    if table.extremes.has_gaps:
        gap = np.isnan(table.values).any(axis=1).argmax()
        raise InputError(f"The map has no position for {table.labels[gap]!r}. Give it one.")
    return table, table.values


def mapped_data(map: Any, function: str) -> Dissimilarities:
    """Return the dissimilarities behind a map, for an assessment that needs them."""
    if not isinstance(map, Map):
        raise InputError(
            f"`{function}` assesses a map, not {type(map).__name__}. Make one with `mds` first."
        )
    if map.algorithm == "unfolding":
        raise InputError(f"`{function}` is not for an unfolding, which has a `verdict` of its own.")
    if map.dissimilarities is None:
        raise InputError(
            f"`{function}` needs the data behind the map, which a saved map does not hold. "
            "Fit the map again."
        )
    return map.dissimilarities


def measured_data(map: Any) -> ComputedDissimilarities | None:
    """Return the dissimilarities behind a map, if they were measured on a table."""
    d = map.dissimilarities if isinstance(map, Map) else None
    return d if isinstance(d, ComputedDissimilarities) else None


class Motion(NamedTuple):
    """A map's best move onto another, and the share of that one's variance that it misses."""

    rotation: Floats
    scale: float
    translation: Floats
    sum_of_squares: float

    def apply(self, points: Floats) -> Floats:
        """Move points."""
        return self.scale * (points @ self.rotation) + self.translation


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Alignment(Result):
    """One map moved onto another.

    Attributes
    ----------
    labels : sequence of str
        The objects of the moved map, in its order.
    coordinates : ndarray of shape (n, dims)
        The moved map: ``scale * other @ rotation + translation``.
    rotation : ndarray of shape (dims, dims)
        Orthogonal; it may reflect.
    scale : float
    translation : ndarray of shape (dims,)
    residuals : ndarray of shape (n,)
        Each object's distance from its place on the target; NaN if it has none there.
    sum_of_squares : float
        Gower's m²: the misfit of the two shapes at equal size, from 0 to 1, whichever is moved.
    notes : tuple of Note
    """

    coordinates: Floats
    rotation: Floats
    scale: float
    translation: Floats
    residuals: Floats
    sum_of_squares: float
    notes: tuple[Note, ...]
    _labels: Labels | None

    @cached_property
    def labels(self) -> Labels:
        """The objects' names. Default ones are spelled out only when they are asked for."""
        return self._labels or make_labels(None, len(self.residuals))[0]

    @property
    def correlation(self) -> float:
        """The Procrustes correlation, √(1 − m²)."""
        return float(np.sqrt(1 - self.sum_of_squares))

    def summary(self) -> str:
        """Give the misfit."""
        shared = counted(int(np.isfinite(self.residuals).sum()), "object")
        figures = f"m² {self.sum_of_squares:.4f}, correlation {self.correlation:.4f}"
        return f"Procrustes alignment of {shared}: {figures}"

    def to_dict(self) -> dict[str, Any]:
        """Return the moved coordinates and the residuals."""
        return {"label": self.labels, **axis_columns(self.coordinates), "residual": self.residuals}


def procrustes(target: Any, other: Any, *, scale: bool = True) -> Alignment:
    """Move a map onto another, and measure how much their shapes differ.

    Finds the translation t, rotation or reflection R and scale s with the least ‖X − (s Y R + t)‖²
    over the objects that both maps have, joined by label. Costs O(n × dims²).

    Parameters
    ----------
    target, other : Map, Table, array or data frame of shape (n, dims)
        The map that stays, and the one that moves. The one with fewer axes gets axes of zeros.
    scale : bool
        Whether `other` may change its size.

    Returns
    -------
    Alignment

    Examples
    --------
    >>> import proxmap as pm
    >>> laid = pm.procrustes([[0, 0], [2, 0], [0, 1]], [[5, 5], [5, 9], [7, 5]])
    >>> round(laid.scale, 9), round(laid.sum_of_squares, 9)
    (0.5, 0.0)
    """
    (first, fixed), (second, moving) = _checked_points(target), _checked_points(other)
    dims = max(fixed.shape[1], moving.shape[1])
    fixed, moving = _by_axes(fixed, dims), _by_axes(moving, dims)
    are_bare = all(isinstance(x, Table) and x.given_labels is None for x in (first, second))
    labels, shared = None, moving
    notes: tuple[Note, ...] = ()
    in_moving: Any = slice(None)
    if not are_bare or len(fixed) != len(moving):
        in_fixed, in_moving, notes = shared_objects(first.labels, labels := second.labels)
        fixed, shared = fixed.T.take(in_fixed, axis=1).T, moving.T.take(in_moving, axis=1).T
    for name, points in ("target", fixed), ("other", shared):
        if not np.ptp(points, axis=0).any():
            raise InputError(f"The shared objects lie on one spot of `{name}`: it has no shape.")
    motion = best_motion(fixed, shared, scale=scale)
    moved = motion.scale * (motion.rotation.T @ moving.T) + motion.translation[:, None]
    gaps = moved[:, in_moving] - fixed.T
    # In this unit no square overflows.
    gaps /= (unit := power_of_two(max(gaps.max(), -gaps.min())))
    residuals = np.full(len(moving), np.nan)
    residuals[in_moving] = np.sqrt(np.einsum("ij,ij->j", gaps, gaps)) * unit
    return Alignment(
        _labels=labels,
        coordinates=moved.T,
        residuals=residuals,
        notes=notes,
        **motion._asdict(),
    )


def _by_axes(points: Floats, dims: int) -> Floats:
    """Add axes of zeros, and store each axis in one piece, which makes sums over objects fast."""
    padded = np.zeros((len(points), dims), order="F")
    padded[:, : points.shape[1]] = points
    return padded


def best_motion(target: Floats, points: Floats, *, scale: bool = True) -> Motion:
    """Find the least-squares move of points onto a target of the same shape."""
    (fixed, fixed_size), (moving, size) = unit_sized(target), unit_sized(points)
    left, singular, right = np.linalg.svd(moving.T @ fixed)
    rotation, agreement = left @ right, float(singular.sum())
    factor = agreement * fixed_size / size if scale and size else 1.0
    translation = target.mean(axis=0) - factor * (points.mean(axis=0) @ rotation)
    return Motion(read_only(rotation), factor, read_only(translation), max(0.0, 1 - agreement**2))
