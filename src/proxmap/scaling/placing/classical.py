"""New objects on a classical map, whose positions have a closed form."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.threads import run_tasks, spans

# The cells of a block of rows, which stays in the cache.
_BLOCK_CELLS = 2**18


@dataclass(frozen=True)
class Projection:
    """The principal axes of rows whose plain Euclidean distances were mapped."""

    centre: Floats
    #: A row for each axis.
    loadings: Floats

    @classmethod
    def of(cls, rows: Floats, scores: Floats, landmarks: Integers) -> "Projection":
        """Recover the axes from the rows' principal scores, for a frame centred on landmarks."""
        centre = rows[landmarks].mean(axis=0)
        scores = scores - scores.mean(axis=0)
        blocks = spans(len(scores), _BLOCK_CELLS // rows.shape[1])
        parts = run_tasks(lambda s: scores[slice(*s)].T @ (rows[slice(*s)] - centre), blocks)
        loadings = sum(parts[1:], parts[0])
        largest = np.abs(loadings).max(axis=1, keepdims=True)
        loadings = loadings / np.where(largest > 0, largest, 1)
        lengths = np.maximum(1, np.linalg.norm(loadings, axis=1, keepdims=True))
        return cls(read_only(centre), read_only(loadings / lengths))

    def positions(self, rows: Floats, unit: float) -> Floats:
        """Project prepared rows, which are given in `unit`."""

        def project(span: tuple[int, int]) -> Floats:
            return row_products(rows[slice(*span)] * unit - self.centre, self.loadings)

        return np.concatenate(run_tasks(project, spans(len(rows), _BLOCK_CELLS // rows.shape[1])))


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
