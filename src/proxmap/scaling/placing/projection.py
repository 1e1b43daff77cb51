"""New rows on a classical map of Euclidean rows, which are projected on its principal axes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, power_of_two, read_only
from proxmap.core.table import Extremes
from proxmap.core.threads import one_blas_thread, run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError
from proxmap.scaling.spectrum import drawn_rows

#: A projection needs landmarks only for its frame and the misfit, and a saved map holds their rows.
PROJECTED_LANDMARKS = 2000
# The cells of a block of rows, which stays in the cache.
_BLOCK_CELLS = 2**17
# Cells within so many times the map's size leave a row far short of what placing refuses.
_IN_REACH = 1e50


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
        blocks = spans(len(scores), 2 * _BLOCK_CELLS // rows.shape[1])
        parts = run_tasks(lambda s: scores[slice(*s)].T @ (rows[slice(*s)] - centre), blocks)
        loadings = sum(parts[1:], parts[0])
        largest = np.abs(loadings).max(axis=1, keepdims=True)
        loadings = loadings / np.where(largest > 0, largest, 1)
        # Rounding leaves a trace of the long axes in a short one, whose scores it would swamp.
        for axis, loading in enumerate(loadings):
            loading -= (loadings[:axis] @ loading) @ loadings[:axis]
            loading /= np.linalg.norm(loading) or 1
        return cls(read_only(centre), read_only(loadings))

    def positions(self, rows: Floats, unit: float) -> Floats:
        """Project prepared rows, which are given in `unit`."""

        def project(span: tuple[int, int]) -> Floats:
            block = rows[slice(*span)].astype(np.float64, order="C")
            if unit != 1:
                block *= unit
            block -= self.centre
            # Unlike a matrix product, this rounds a row alike in a batch of any size.
            return np.einsum("ij,kj->ik", block, self.loadings)

        return np.concatenate(run_tasks(project, spans(len(rows), _BLOCK_CELLS // rows.shape[1])))


@dataclass(frozen=True, eq=False)
class Projector:
    """Gives only the coordinates that placing would, without the pairs that its misfit costs."""

    d: ComputedDissimilarities
    #: The classical map of `d`, on its principal axes.
    coordinates: Floats

    @classmethod
    def of(cls, d: Any, coordinates: Floats) -> "Projector | None":
        """Return the projector of a classical map, if that is a projection."""
        projects = isinstance(d, ComputedDissimilarities) and not d.recipe.preparer.gaps
        return cls(d, coordinates) if projects and d.euclidean_rows is not None else None

    def __call__(self, new: Any) -> Floats | None:
        """Project rows with the fitted columns. None if any needs the checks of placing."""
        recipe, (projection, origin, size) = self.d.recipe, self._frame
        is_ready = isinstance(new, np.ndarray) and recipe.preparer.changes_nothing
        try:
            rows = new if is_ready else recipe.prepare(new)
        except InputError:
            return None
        extremes = Extremes.of_rows(rows)
        farthest = extremes.peak * recipe.unit + float(np.abs(projection.centre).max())
        if extremes.has_gaps or farthest / _IN_REACH > size:
            return None
        return projection.positions(rows, recipe.unit) + origin

    @cached_property
    @one_blas_thread()
    def _frame(self) -> tuple[Projection, Floats, float]:
        """The axes, where their centre lies on the map, and the map's size."""
        some, rows = drawn_rows(self.d, PROJECTED_LANDMARKS, 0), self.d.euclidean_rows
        assert rows is not None
        size = float(power_of_two(np.abs(self.coordinates).max()))
        scores = self.coordinates / size
        return Projection.of(rows, scores, some), scores[some].mean(axis=0) * size, size
