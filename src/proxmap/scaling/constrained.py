"""A map that is held to a theory, beside the free map that shows what the theory costs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from proxmap.core.arrays import Floats, read_only
from proxmap.core.labels import Labels
from proxmap.errors import InputError
from proxmap.scaling.constraints import Constraint, Linear
from proxmap.scaling.orientation import nearest_rotation
from proxmap.scaling.recipe import MapRecipe
from proxmap.scaling.result import Map
from proxmap.scaling.rotation import unit_sized

if TYPE_CHECKING:
    from proxmap.scaling.placing.placer import Placer


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ConstrainedMap(Map):
    """A `Map` from `mds` with a `constraint`. On a sphere, its origin is the centre.

    Attributes
    ----------
    constraint : Constraint
        Its `description` says what the points are held to.
    free : Map
        The best map without the constraint, turned to match this one.

    Examples
    --------
    >>> import proxmap as pm
    >>> circle = pm.mds(pm.example("textbook-matrix"), constraint="sphere")
    >>> bool(circle.stress1 > circle.free.stress1), circle.constraint.description
    (True, 'a circle')
    """

    constraint: Constraint
    free: Map

    @classmethod
    def of(cls, held: Map, constraint: Constraint, free: Map) -> "ConstrainedMap":
        """Join a map that obeys a constraint to the free one."""
        coordinates = held.coordinates - constraint.origin(held.coordinates)
        parts: dict[str, Any] = vars(held) | {"coordinates": coordinates}
        turn = nearest_rotation(unit_sized(free.coordinates)[0].T @ unit_sized(coordinates)[0])
        return cls(**parts, constraint=constraint, free=free._turned(turn))

    @property
    def terms(self) -> Labels:
        """The rows of `coefficients`: each variable, and each category but a factor's first."""
        return self.constraint.terms if isinstance(self.constraint, Linear) else Labels()

    @property
    def coefficients(self) -> Floats:
        """C, of shape (terms, dims): the coordinates are the centred variables times C."""
        if not isinstance(self.constraint, Linear):
            return np.empty((0, self.dims))
        return read_only(self.constraint.coefficients(self.coordinates))

    @property
    def radius(self) -> float | None:
        """The radius of the sphere, if the map lies on one."""
        return None if self.terms else float(np.hypot.reduce(self.coordinates, axis=1).mean())

    @property
    def recipe(self) -> MapRecipe:
        """How to fit this map again on other data, under the constraint."""
        return replace(super().recipe, constraint=self.constraint)

    @cached_property
    def placer(self) -> "Placer":
        """Refuse, since placing knows nothing of the constraint."""
        by_hand = ", or multiply their centred variables by the coefficients" * bool(self.terms)
        raise InputError(
            "A constrained map cannot be saved or take new objects, which would not keep to its "
            f"`constraint`. Map them with the others{by_hand}."
        )

    def summary(self) -> str:
        """Also give the constraint, and the stress without it."""
        return (
            f"{super().summary()}\nHeld to {self.constraint.description}; the free map has "
            f"stress-1 {self.free.stress1:.4f}"
        )

    def _turned(self, rotation: Floats, **changes: Any) -> Self:
        return super()._turned(rotation, free=self.free._turned(rotation), **changes)
