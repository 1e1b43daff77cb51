"""Maps, and the figures that describe their fit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from proxmap.core.arrays import Floats, axis_columns
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result, withdrawn
from proxmap.core.table import Table
from proxmap.errors import counted

# These load the compiler, which a program that only reads results does without.
if TYPE_CHECKING:
    from proxmap.scaling.placing.placer import Placed, Placer
    from proxmap.scaling.recipe import MapRecipe
    from proxmap.scaling.transformations import Transformation

#: Kruskal's words for stress-1, each after its upper bound.
GUIDE = (0.025, "excellent"), (0.05, "good"), (0.10, "fair"), (0.20, "poor")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Fit(Result):
    """How well the distances d on a map follow the disparities d̂.

    Attributes
    ----------
    stress1, stress2 : float
        √(Σ (d − d̂)² / Σ d²), and the same over Σ (d − mean d)². Observed pairs count equally.
    energy : float
        Stress-1 with the pairs' weights in both sums and in d̂; equal to it without weights.
    r_squared : float
        The squared correlation of d and d̂.
    quotient : float
        The compression quotient: observed pairs / (n × dims).
    level, ties : str
        The transformations that were allowed.
    pairs : int
        The number of pairs scored.
    sampled : bool
        Whether those pairs are a sample.
    """

    stress1: float
    stress2: float
    energy: float
    r_squared: float
    quotient: float
    level: str
    ties: str
    pairs: int
    sampled: bool = False

    @property
    def guide(self) -> str:
        """Kruskal's word for this stress-1: the best grade whose bound it does not pass."""
        return next((word for bound, word in GUIDE if self.stress1 <= bound), "very poor")

    def summary(self) -> str:
        """Give the main figures."""
        energy = f", energy {self.energy:.4f}" if self.energy != self.stress1 else ""
        sample = f", estimated from {self.pairs:,} pairs" if self.sampled else ""
        return f"stress-1 {self.stress1:.4f}{energy}, R² {self.r_squared:.3f}{sample}"

    def to_dict(self) -> dict[str, Any]:
        """Return the figures by name."""
        names = ["stress1", "stress2", "energy", "r_squared", "quotient"]
        return {"figure": names, "value": [getattr(self, name) for name in names]}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Map(Result):
    """Objects as points, so that alike ones lie close together.

    Attributes
    ----------
    coordinates : ndarray of shape (n, dims)
        Centred, on principal axes unless `rotated`, in the units of the dissimilarities.
    labels : sequence of str
        The objects, in the input's order.
    method : {"classical", "ratio", "interval", "spline", "ordinal"}
        The kind of map.
    fit : Fit
        The figures of these very coordinates; the main ones are also attributes of the map.
    algorithm : str
        What ran: "exact", "landmarks", "shepard-kruskal" or "indscal".
    converged : bool
        Whether stress had settled when the iteration stopped.
    iterations : int
        The steps of the run that gave the map.
    starts, best_found : int
        How many starts ran, and how many of them reached this map's stress, within 0.1%.
        Disturbed copies of this map that merely fell back are not counted as reaching it.
    seed : int
    metric_share : float
        The share of ratio stress that was mixed in to keep an ordinal map from collapsing.
    collapsed : bool
        Whether groups of objects have shrunk to dots, so that the low stress means nothing.
    arbitrary : bool
        Whether all dissimilarities are equal, so that the picture shows no structure.
    notes : tuple of Note
    dissimilarities : Dissimilarities or None
        What was mapped. A map loaded from a file has none.
    weights : ndarray of shape (pairs,) or None
        The pair weights that were used, in condensed order.
    weight_power : float or None
        The power of δ that gave those weights, if one did.

    Examples
    --------
    >>> import proxmap as pm
    >>> triangle = pm.mds(pm.Dissimilarities([3, 4, 5], labels="ABC"))
    >>> triangle.coordinates.shape, round(triangle.stress1, 9), triangle.converged
    ((3, 2), 0.0, True)
    """

    coordinates: Floats
    labels: Labels
    method: str
    fit: Fit
    algorithm: str = "exact"
    converged: bool = True
    iterations: int = 0
    starts: int = 1
    best_found: int = 1
    seed: int = 0
    metric_share: float = 0.0
    collapsed: bool = False
    arbitrary: bool = False
    notes: tuple[Note, ...] = ()
    dissimilarities: Dissimilarities | None = None
    weights: Floats | None = None
    weight_power: float | None = None
    fitted_placer: "Placer | None" = None

    @property
    def dims(self) -> int:
        """The number of axes."""
        return int(self.coordinates.shape[1])

    @property
    def level(self) -> str:
        """The level at which stress is measured; ratio for a classical map."""
        return self.fit.level

    @property
    def ties(self) -> str:
        """The rule for tied dissimilarities at ordinal level."""
        return self.fit.ties

    @property
    def transformation(self) -> "Transformation":
        """The level, the rule for ties and the metric share as one object, with words for them."""
        from proxmap.scaling.transformations import TRANSFORMATIONS

        return TRANSFORMATIONS[self.level](self.ties, self.metric_share)

    @property
    def recipe(self) -> "MapRecipe":
        """How to fit this map again on other data."""
        from proxmap.scaling.recipe import MapRecipe

        return MapRecipe(self.transformation, self.weight_power)

    @property
    def stress1(self) -> float:
        """Kruskal's stress-1."""
        return self.fit.stress1

    @property
    def stress2(self) -> float:
        """Kruskal's stress-2."""
        return self.fit.stress2

    @property
    def energy(self) -> float:
        """Stress-1 with the pairs' weights."""
        return self.fit.energy

    @property
    def r_squared(self) -> float:
        """The squared correlation of distances and disparities."""
        return self.fit.r_squared

    @cached_property
    def placer(self) -> "Placer":
        """All that placing needs. Landmark maps and loaded maps bring it along."""
        from proxmap.scaling.placing.placer import Placer

        return self.fitted_placer or Placer.of(self)

    def place(self, new: Any, *, on_error: str = "raise", n_jobs: int | None = None) -> "Placed":
        """Put new objects on this map, which does not move.

        Each is placed alone, where Σ (d − f(δ))² over the landmarks is least, f being the map's
        transformation. Costs O(landmarks × features) for each object.

        Parameters
        ----------
        new : table, array or data frame of shape (m, p) or (m, n)
            For a map made from a table, rows with the same features, in their original units.
            For a map made from a matrix, the dissimilarities to the n mapped objects.
        on_error : {"raise", "nan"}
            What becomes of a row that cannot be measured or placed: an error that names it, or
            NaN for its coordinates and misfit, with a note.
        n_jobs : int, optional
            The number of threads; all available by default.

        Returns
        -------
        Placed
            An array of coordinates, of shape (m, dims), that also has `labels` and `misfit`.

        Examples
        --------
        >>> import proxmap as pm
        >>> corners = pm.mds(pm.Table([[0, 0], [4, 0], [0, 2], [4, 2]]))
        >>> bool(abs(corners.place([[2, 1]])).max() < 1e-4)
        True
        """
        return self.placer.place(new, n_jobs, on_error)

    def rotated(self, to: Any) -> Self:
        """Turn this map about its origin, and reflect it if need be. No distance changes.

        To a target X, the orthogonal R has the least ‖X − Y R‖² (Procrustes). To a variable, the
        first axis is the direction of its regression on the map, and the others are the principal
        axes of the rest. New objects are placed on the turned axes. Costs O(n × dims²).

        Parameters
        ----------
        to : Map, table or array of coordinates, or one variable's values
            Joined by label. Objects that it lacks, or has NaN for, have no say in the angle.

        Returns
        -------
        Map
            With a note of how well it matches.

        Examples
        --------
        >>> import proxmap as pm
        >>> corners = pm.mds(pm.Dissimilarities([4, 2, 20**0.5, 20**0.5, 2, 4]))
        >>> corners.rotated(to=[0, 0, 1, 1]).coordinates[:, 0].round(6)
        array([-1., -1.,  1.,  1.])
        """
        from proxmap.scaling.rotation import rotation_to

        target = Table(to.coordinates, to.labels) if isinstance(to, Map) else to
        rotation, notes = rotation_to(target, self.labels, self.coordinates)
        return self._turned(rotation, notes=(*withdrawn(self.notes, "rotated"), *notes))

    def _turned(self, rotation: Floats, **changes: Any) -> Self:
        """Return the map times an orthogonal matrix. A subclass turns its own parts too."""
        # A classical map's closed forms can be found only from its principal axes.
        can_place = self.method == "classical" and self.dissimilarities is not None
        if placer := self.placer if can_place else self.fitted_placer:
            placer = replace(placer, origin=placer.origin @ rotation, axes=rotation.T @ placer.axes)
        turned = self.coordinates @ rotation
        return replace(self, coordinates=turned, fitted_placer=placer, **changes)

    def summary(self) -> str:
        """Give the kind of map, its size and its fit."""
        size = f"{counted(len(self.labels), 'object')} in {counted(self.dims, 'dimension')}"
        lines = [f"{self.method.capitalize()} map of {size}: {self.fit.summary()}"]
        if self.starts > 1:
            lines.append(
                f"Found independently {counted(self.best_found, 'time')} in {self.starts:,} starts"
            )
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return the labels and the coordinates, as dim1, dim2, …."""
        return {"label": self.labels, **axis_columns(self.coordinates)}
