"""Fitted variables on a map: arrows for numbers, centroids for categories."""

from collections.abc import Sequence

import numpy as np
from matplotlib.patches import FancyArrow

from proxmap.assessment.variables import Factor, Vector
from proxmap.model.arrays import Floats
from proxmap.reporting.figures.labelling import Tag
from proxmap.reporting.figures.plane import Plane
from proxmap.scaling.result import Map

COLOUR = "#44357a"
_FADED = "#8d85ad"
_MOST_ARROWS = 8
_MOST_CENTROIDS = 10
_LEVEL = 0.05


class Overlay:
    """The variables that fit best, leaving out the factor that the colours already show."""

    def __init__(
        self, vectors: Sequence[Vector], factors: Sequence[Factor], coloured_by: str
    ) -> None:
        self._all = [vector for vector in vectors if vector.r_squared > 0]
        self._vectors = self._all[:_MOST_ARROWS]
        self._factors: list[Factor] = []
        for factor in factors:
            levels = sum(len(each.levels) for each in [*self._factors, factor])
            if factor.name != coloured_by and _is_firm(factor) and levels <= _MOST_CENTROIDS:
                self._factors.append(factor)

    def caption(self) -> str:
        """Say what the marks mean."""
        sentences = []
        if self._vectors:
            some = len(self._all) > _MOST_ARROWS
            which = f" (the best {_MOST_ARROWS} of {len(self._all):,})" if some else ""
            faded = (
                "" if all(map(_is_firm, self._vectors)) else f"; pale if the adjusted p > {_LEVEL}"
            )
            sentences.append(
                f"Arrows point the way a variable grows{which}, with length in proportion to its "
                f"correlation with the map{faded}."
            )
        if self._factors:
            sentences.append("Crosses are the centroids of categories that differ on the map.")
        return " ".join(sentences)

    def headroom(self, fitted: Map) -> Floats:
        """Return a point that makes room for the arrows above a map of one dimension."""
        if fitted.dims > 1:
            return np.empty((0, 2))
        return np.array([(0, np.ptp(fitted.coordinates) * (0.25 + 0.036 * len(self._vectors)))])

    def draw(self, plane: Plane) -> None:
        """Draw the marks, and queue their names."""
        if self._vectors:
            self._draw_arrows(plane)
        for factor in self._factors:
            spots = _in_plane(factor.centroids, plane)
            plane.panel.draw_dots(spots, 5.5, COLOUR, marker="+", linewidths=0.9)
            plane.marks.append(spots)
            for level, spot in zip(factor.levels, spots, strict=True):
                plane.tags.append(Tag(f"{factor.name}: {level}", spot, "variable", COLOUR))

    def _draw_arrows(self, plane: Plane) -> None:
        tips = np.array([vector.direction * vector.r_squared**0.5 for vector in self._vectors])
        tips = _in_plane(tips, plane)
        view = plane.ax.viewLim
        room = np.abs(np.where(tips > 0, view.p1, view.p0))
        tips *= 0.78 / ((np.abs(tips) / room).max() or 1.0)
        point = view.width / plane.panel.size[0]
        for row, (vector, tip) in enumerate(zip(self._vectors, tips, strict=True)):
            colour = COLOUR if _is_firm(vector) else _FADED
            # On a line, all arrows would lie on one another.
            tail = np.array([0, view.y1 - 12 * point * (row + 1) if plane.map.dims == 1 else 0])
            # Sized in points and then scaled, so that no unit is too small for its head.
            arrow = FancyArrow(
                0, 0, *tip / point, width=0.6, head_width=3.6, length_includes_head=True
            )
            arrow.set_xy(arrow.get_xy() * point + tail)
            arrow.set(color=colour, linewidth=0, alpha=0.85, zorder=2.4)
            plane.ax.add_artist(arrow)
            plane.avoid(np.array([[tail, tail + tip]]))
            plane.marks.append(np.array([tail + tip]))
            plane.tags.append(Tag(vector.name, tail + tip, "variable", colour, 7.5))


def _is_firm(variable: Vector | Factor) -> bool:
    return variable.p_adjusted is None or variable.p_adjusted <= _LEVEL


def _in_plane(coordinates: Floats, plane: Plane) -> Floats:
    return np.pad(coordinates, ((0, 0), (0, 1)))[:, plane.axes]
