"""Putting objects on a fitted map, each on its own, against landmarks that do not move."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, power_of_two, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.matrices import pairs_among
from proxmap.core.samples import simple_sample
from proxmap.core.threads import one_blas_thread, run_tasks, spans, using_threads
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, check_choice
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.placing.calibration import TRACED_OBJECTS, calibrated
from proxmap.scaling.placing.kernels import (
    Landmarks,
    Targets,
    arranged,
    nearest_and_largest,
    place_rows,
    sort_into_cells,
)
from proxmap.scaling.placing.newcomers import Placed, newcomers
from proxmap.scaling.placing.projection import PROJECTED_LANDMARKS, Projection
from proxmap.scaling.placing.rows import OR_NAN, Refusals, refusal_notes, unseen_categories
from proxmap.scaling.transformations import Curve, Transformation

ON_ERROR = "raise", "nan"
# The cells of a block of rows, which stays in the cache.
_BLOCK_CELLS = 2**18
#: Extra starts and the tolerance of the search, for a map fitted exactly and for a landmark map.
THOROUGH, QUICK = (12, 1e-12), (1, 1e-4)
# Different objects hardly agree in a sum of so many dissimilarities.
_SIGNATURE = 16
# A block stays in the cache, and a modest batch still has one for each thread.
_BLOCK_PAIRS, _BLOCK_ROWS = 2**18, 2048
# Ctrl-C waits for a block, and the search for a place grows with the square of the dimensions.
_BLOCK_WORK = 2**16
#: Squares of δ beyond this many times the map's size would overflow.
_FARTHEST = 1e100
#: A δ below this share of the map's size may be a rounded 0.
_TOUCHING = 1e-13


@dataclass(frozen=True)
class Trilateration:
    """Gower's formula: x is the slope of (radius² − δ²) / 2 on the landmarks' coordinates."""

    #: Each landmark's root mean square corrected dissimilarity to the landmarks.
    radii: Floats
    #: What the correction adds to δ. What it adds to δ², the regression's intercept takes up.
    shift: float

    @classmethod
    def of(
        cls, d: Dissimilarities, landmarks: Integers, masses: Floats, correction: tuple[Any, float]
    ) -> "Trilateration":
        """Measure the landmarks' radii, given the map's correction and its constant."""
        name, constant = correction
        shift = constant if name == "cailliez" else 0.0
        lift = (2 * constant) ** 0.5 if name == "lingoes" else 0.0

        def measure(span: tuple[int, int]) -> Floats:
            block = d.block(landmarks[slice(*span)], landmarks) + shift
            top = max(block.max(), lift) or 1.0
            squares = (block / top) ** 2 + (lift / top) ** 2
            np.fill_diagonal(squares[:, span[0] :], 0)
            return top * np.sqrt((squares * masses).sum(axis=1) / masses.sum())

        radii = run_tasks(measure, spans(len(landmarks), _BLOCK_CELLS // len(landmarks)))
        return cls(read_only(np.concatenate(radii)), float(shift))

    def positions(self, deltas: Floats, points: Floats, masses: Floats, unit: float) -> Floats:
        """Place rows of δ among points given in `unit`; a row with gaps uses what it has."""
        halves = ((self.radii / unit) ** 2 - ((deltas + self.shift) / unit) ** 2) / 2
        found = row_products(halves, _slopes(points, masses))
        for row in np.flatnonzero(np.isnan(found).any(axis=1)):
            seen = ~np.isnan(halves[row])
            found[row] = row_products(
                halves[row : row + 1, seen], _slopes(points[seen], masses[seen])
            )
        return found


def row_products(rows: Floats, factors: Floats) -> Floats:
    """Return ``rows @ factors.T``, rounded alike in a batch of any size, as BLAS does not."""
    rows = np.ascontiguousarray(rows)
    return np.stack([(rows * factor).sum(axis=1) for factor in factors], axis=1)


def _slopes(points: Floats, masses: Floats) -> Floats:
    """Return the matrix that takes values at the points to their weighted least-squares slopes."""
    roots = np.sqrt(masses)
    centred = points - np.average(points, axis=0, weights=masses)
    return np.linalg.pinv(centred * roots[:, None], rtol=1e-9) * roots


class _Fitted(Protocol):
    """What a placer is made from: a `Map`, which in turn holds its placer."""

    @property
    def coordinates(self) -> Floats: ...
    @property
    def method(self) -> str: ...
    @property
    def transformation(self) -> Transformation: ...
    @property
    def dissimilarities(self) -> Dissimilarities | None: ...
    @property
    def weights(self) -> Floats | None: ...
    @property
    def weight_power(self) -> float | None: ...


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Placer:
    """All that placing needs of a map. It has its own frame, centred on the landmarks.

    Attributes
    ----------
    labels : sequence of str
        Every mapped object.
    landmarks : ndarray of shape (k,)
        The landmarks' positions among them, sorted into cells that end at `cell_ends`.
    points, masses : ndarray of shape (k, dims), (k,)
        Their coordinates in this frame, and how many objects each stands for.
    signatures : ndarray of shape (k,)
        A sum of each landmark's dissimilarities, by which a copy of it is known.
    origin, axes : ndarray of shape (dims,), (dims, dims)
        The point x of this frame is ``origin + axes @ x`` on the map.
    recipe, rows
        The fitted measure and the landmarks' prepared rows, for a map made from a table.
    trilateration, projection
        The closed forms of a classical map.
    """

    labels: Labels
    landmarks: Integers
    cell_ends: Integers
    points: Floats
    masses: Floats
    signatures: Floats
    origin: Floats
    axes: Floats
    curve: Curve
    thorough: bool = True
    recipe: Recipe | None = None
    rows: Any = None
    trilateration: Trilateration | None = None
    projection: Projection | None = None

    def __post_init__(self) -> None:
        arrays = {name: x for name, x in vars(self).items() if isinstance(x, np.ndarray)}
        vars(self).update({name: read_only(array) for name, array in arrays.items()})

    @classmethod
    @one_blas_thread()
    def of(cls, fitted: _Fitted, masses: Floats | None = None) -> "Placer":
        """Prepare a map for placing. With `masses`, its objects are a weighted sample."""
        if (d := fitted.dissimilarities) is None:
            raise InputError("This map cannot take new objects. Fit one with `mds` or `classical`.")
        classical = fitted.method == "classical"
        recipe = d.recipe if isinstance(d, ComputedDissimilarities) else None
        projects = classical and masses is None and recipe and not recipe.preparer.gaps
        euclidean = d.euclidean_rows if projects else None
        chosen = simple_sample(
            d.labels, len(d) if euclidean is None else PROJECTED_LANDMARKS, 0
        ).positions
        masses = np.ones(len(chosen)) if masses is None else masses[chosen]
        origin = np.average(fitted.coordinates[chosen], axis=0, weights=masses / masses.sum())
        points = fitted.coordinates[chosen] - origin
        unit = _unit_of(points)
        order, cell_ends = sort_into_cells(points / unit, masses)
        landmarks, masses = chosen[order], masses[order]
        trilateration = projection = None
        if classical:
            correction = getattr(fitted, "correction", None), getattr(fitted, "constant", 0.0)
            trilateration = Trilateration.of(d, landmarks, masses, correction)
        if euclidean is not None:
            projection = Projection.of(euclidean, fitted.coordinates / unit, landmarks)
        return cls(
            labels=d.labels,
            landmarks=landmarks,
            cell_ends=cell_ends,
            points=points[order],
            masses=masses,
            signatures=_signatures(d.block(landmarks, landmarks[:_SIGNATURE])),
            origin=origin,
            axes=np.eye(len(origin)),
            curve=_curve_of(fitted, d),
            recipe=recipe,
            rows=d.features[landmarks] if isinstance(d, ComputedDissimilarities) else None,
            trilateration=trilateration,
            projection=projection,
        )

    def place(self, new: Any, n_jobs: int | None = None, on_error: str = "raise") -> Placed:
        """Place rows of features, or dissimilarities to the mapped objects. See `Map.place`."""
        check_choice("on_error", on_error, ON_ERROR)
        refusals: Refusals | None = {} if on_error == "nan" else None
        with using_threads(n_jobs):
            labels, rows, deltas, notes, table = newcomers(
                new, self.recipe, self.labels, self.landmarks, refusals
            )
            labels = table.labels if table is not None else labels
            assert labels is not None
            is_measured = np.ones(len(labels), dtype=bool)
            is_measured[[labels.positions[name] for name in refusals or ()]] = False
            measured = labels.take(np.flatnonzero(is_measured)) if refusals else labels
            found = np.full((len(labels), self.points.shape[1]), np.nan)
            misfit = np.full(len(labels), np.nan)
            if deltas is not None:
                of_part = (deltas[is_measured] if refusals else deltas).__getitem__
                located = self.locate(of_part, measured, refusals=refusals)
                found[is_measured], misfit[is_measured] = located
            elif measured:
                assert self.recipe is not None and table is not None
                table = table.take(np.flatnonzero(is_measured)) if refusals else table
                found[is_measured], misfit[is_measured] = self.locate_rows(rows, measured, refusals)
                notes += unseen_categories(self.recipe, table, rows, self.rows, self._noun)
        notes += refusal_notes(refusals or {}, labels)
        return Placed(self.on_map(found), labels, read_only(misfit), notes)

    def locate_rows(
        self, rows: Any, labels: Labels | Integers, refusals: Refusals | None = None
    ) -> tuple[Floats, Floats]:
        """Return the positions in this frame, and the misfits, of prepared rows."""
        recipe = self.recipe
        assert recipe is not None
        known = self.projection.positions(rows, recipe.unit) if self.projection else None
        return self.locate(
            lambda part: recipe.between(rows[part], self.rows), labels, known, refusals
        )

    @one_blas_thread()
    def locate(
        self,
        deltas_of: Callable[[slice], Floats],
        labels: Labels | Integers,
        known: Floats | None = None,
        refusals: Refusals | None = None,
    ) -> tuple[Floats, Floats]:
        """Like `locate_rows`, given δ to the landmarks in blocks, and any known positions."""
        count, dims = len(labels), self.points.shape[1]
        found, misfit = np.empty((count, dims)), np.empty(count)
        unit, landmarks, targets = self._prepared
        tries, tolerance = THOROUGH if self.thorough else QUICK

        def locate_block(span: tuple[int, int]) -> None:
            part = slice(*span)
            deltas = np.ascontiguousarray(deltas_of(part))
            nearest, largest = nearest_and_largest(deltas)
            is_plain = largest / _FARTHEST <= unit
            if refused := {} if is_plain else self._refused(deltas, labels, span[0]):
                if refusals is None:
                    raise InputError(f"{refused[min(refused)]} {OR_NAN}")
                refusals.update({str(labels[span[0] + row]): why for row, why in refused.items()})
                # Harmless values keep the block whole; what comes of them is wiped below.
                deltas = deltas.copy()
                deltas[list(refused)] = unit
            starts, settled = self._starts(deltas, nearest)
            if known is not None:
                settled[list(refused)] = True
                starts[~settled] = known[part][~settled] / unit
            elif self.trilateration:
                points = landmarks.points.T
                closed = self.trilateration.positions(deltas, points, self.masses, unit)
                starts[~settled] = closed[~settled]
            settled |= self.trilateration is not None
            search = tries, tolerance, settled, starts, misfit[part]
            place_rows(deltas, 1 / unit, landmarks, targets, *search)
            found[part] = starts * unit
            if refused:
                found[part][list(refused)] = misfit[part][list(refused)] = np.nan

        size = min(_BLOCK_ROWS, _BLOCK_PAIRS // len(self.points), _BLOCK_WORK // dims**2)
        # A user's own measure need not expect threads.
        with using_threads(1 if self.recipe and self.recipe.function else None):
            run_tasks(locate_block, spans(count, size), task="Placing objects")
        return found, misfit

    def on_map(self, found: Floats) -> Floats:
        """Take positions from this frame to the map's."""
        return row_products(found, self.axes) + self.origin

    def for_rows_only(self) -> "Placer":
        """Return a placer without the mapped objects' labels, which is light to send to workers."""
        light = copy.copy(self)
        vars(light).update(labels=Labels())
        return light

    @cached_property
    def _prepared(self) -> tuple[float, Landmarks, Targets]:
        unit = _unit_of(self.points)
        landmarks = arranged(self.points / unit, self.masses, self.cell_ends)
        return unit, landmarks, Targets.of(self.curve, unit)

    def _starts(self, deltas: Floats, nearest: Integers) -> tuple[Floats, np.ndarray]:
        """Start each object at its nearest landmark, and say which objects are copies of one."""
        unit, each = self._prepared[0], np.arange(len(deltas))
        closest = deltas[each, nearest]
        settled = np.zeros(len(deltas), dtype=bool)
        if (touching := np.flatnonzero(closest <= _TOUCHING * unit)).size:
            block = deltas[touching]
            rows, columns = np.nonzero(block <= _TOUCHING * unit)
            own = _signatures(block[:, :_SIGNATURE])[rows]
            same = np.abs(own - self.signatures[columns]) <= TIE * own
            copies, firsts = np.unique(touching[rows[same]], return_index=True)
            nearest[copies], settled[copies] = columns[same][firsts], True
        return self.points[nearest] / unit, settled

    def _refused(self, deltas: Floats, labels: Labels | Integers, first: int) -> dict[int, str]:
        """Say why rows of a block have no place: they have too few δ, or lie too far away."""
        unit, needed = self._prepared[0], min(len(self.points), self.points.shape[1] + 1)
        largest, seen = np.fmax.reduce(deltas, axis=1), np.count_nonzero(deltas == deltas, axis=1)
        far = {
            row: f"{str(labels[first + row])!r} lies {largest[row]:g} from a mapped object, too "
            "far to be placed. Check its values and their units."
            for row in np.flatnonzero(largest / _FARTHEST > unit).tolist()
        }
        return far | {
            row: f"{str(labels[first + row])!r} can be compared with only {seen[row]} of "
            f"the {len(self.points):,} {self._noun}s, and needs {needed} to be placed. Fill in "
            "more of its values, or leave it out."
            for row in np.flatnonzero(seen < needed).tolist()
        }

    @property
    def _noun(self) -> str:
        return "mapped object" if self.thorough else "landmark"


def _unit_of(points: Floats) -> float:
    """Return a power of two near the map's size, so that dividing by it rounds nothing."""
    return float(2 * power_of_two(np.abs(points).max()))


def _signatures(deltas: Floats) -> Floats:
    factors = np.sqrt(np.arange(2.0, deltas.shape[1] + 2))
    return row_products(np.nan_to_num(deltas), factors[None])[:, 0]


def _curve_of(fitted: _Fitted, d: Dissimilarities) -> Curve:
    coordinates, weights, power = fitted.coordinates, fitted.weights, fitted.weight_power
    if len(d) <= TRACED_OBJECTS:
        return fitted.transformation.curve(d, coordinates, weights, power)
    some = simple_sample(d.labels, TRACED_OBJECTS, 0).positions
    among = None if weights is None else pairs_among(weights, some)
    curve = fitted.transformation.curve(d.take(some), coordinates[some], among, power)
    # A classical map, of any size, places by closed forms: its curve serves only the misfit.
    if fitted.method == "classical":
        return curve
    return calibrated(curve, WeightedPairs(d, weights), coordinates)
