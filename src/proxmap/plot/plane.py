"""What all pictures of a map share: equal scales, points, outlines of groups, and labels."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.patches import Polygon

from proxmap.core.arrays import Floats
from proxmap.errors import InputError, check_count
from proxmap.plot.labelling import Labelling, Tag, most_telling
from proxmap.plot.panel import Entries, Panel, series_keys
from proxmap.plot.style import INK, NORMAL, SMALL, Series
from proxmap.scaling.result import Map

#: With more objects, only a few are named, and groups get no outlines.
CROWD = 250
_ALL_NAMED = 110
_MARGIN = np.array([30.0, 16.0])
# Markers of these relative diameters look equally large.
_EQUAL_WEIGHT = {"o": 1.0, "s": 0.9, "D": 0.84, "*": 1.4}
# Holds 95% of a normal cloud.
_ELLIPSE_RADIUS = 2.4477
_GOLDEN = (5**0.5 - 1) / 2
#: More points than this would smear.
MOST_POINTS = 3000
_FAINTEST = 0.3


class Plane:
    """A map on axes with equal scales. Draw on it, then call `finish` for points and labels.

    The view takes in the objects and the points `also`.
    """

    def __init__(
        self,
        ax: Axes | None,
        fitted: Map,
        series: list[Series],
        title: str,
        caption: str,
        *,
        axes: Sequence[int] = (0, 1),
        keys: Entries = (),
        legend_title: str = "",
        also: Floats | None = None,
    ) -> None:
        self.map, self.series = fitted, series
        self.axes = checked_axes(axes, fitted.dims)
        self.points = projected(fitted, self.axes)
        self.tags: list[Tag] = []
        self.marks = [self.points]
        self._lines = [np.empty((0, 2, 2))]
        count = len(self.points)
        self.diameter = float(np.clip(13 / count**0.21, 2.4, 6.5))
        self.radius = self.diameter / 2
        seen = self.points if also is None else np.vstack([self.points, also])
        low, high = seen.min(axis=0), seen.max(axis=0)
        span = np.maximum(high - low, (high - low).max() * 1e-3 or 1.0)
        width = 300 if count <= 12 else 380 if count <= 30 else 410
        height = width * float(np.clip(span[1] / span[0], 0.55, 1.05))
        self.panel = Panel(
            ax,
            title,
            " ".join(filter(None, [caption, *_remarks(fitted)])),
            size=(width, height),
            legend=[*series_keys(series), *keys],
            legend_title=legend_title if len(series) > 1 else "",
        )
        self.ax = self.panel.ax
        self._set_view((low + high) / 2, span)

    def draw_lines(
        self, segments: Floats, colours: str | list[str], width: float, dashed: bool = False
    ) -> None:
        """Draw segments of shape (m, 2, 2), which labels will try to avoid."""
        lines = LineCollection(list(segments), colors=colours, linewidths=width)
        # Solid lines lie under the density, which they would hide.
        lines.set_zorder(1.8 if dashed else 1.2)
        lines.set_linestyle((0, (3, 2)) if dashed else "solid")
        self.ax.add_collection(lines, autolim=False)
        self.avoid(segments)

    def avoid(self, segments: Floats) -> None:
        """Keep labels off some segments where there is a choice."""
        self._lines.append(segments[:MOST_POINTS])

    def draw_shape(self, corners: Floats, colour: str, *, fill: float = 0.1) -> None:
        """Draw a lightly filled polygon."""
        shape = Polygon(corners, linewidth=0.6, joinstyle="round", zorder=1)
        shape.set(facecolor=to_rgba(colour, fill), edgecolor=to_rgba(colour, 0.65))
        self.ax.add_artist(shape)
        self.avoid(np.stack([corners, np.roll(corners, 1, axis=0)], axis=1))

    def name_groups(self) -> None:
        """Write each group's name on it."""
        for each in self.series:
            if each.is_group and len(self.series) > 1 and len(each.members) > 2:
                middle = np.median(self.points[each.members], axis=0)
                self.tags.append(Tag(each.name, middle, "group", each.colour, NORMAL))

    @property
    def is_crowded(self) -> bool:
        """Whether there are too many objects to try to name each."""
        return len(self.points) > CROWD

    def finish(
        self, first: Sequence[int] = (), *, labels: bool = True, last: Sequence[Tag] = ()
    ) -> Axes:
        """Draw the points, then the tags, the objects' labels from `first` on, and tags `last`."""
        # Where all cannot fit, as many as can would only bury the points.
        limit = 16 if self.is_crowded else 24 if len(self.points) > _ALL_NAMED else _ALL_NAMED
        named = most_telling(self.points, first, self.map.labels.order, limit if labels else 0)
        return self.finish_naming(named, len(self.points) if labels else 0, last)

    def finish_naming(self, named: Sequence[int], total: int, last: Sequence[Tag] = ()) -> Axes:
        """Draw the points and the tags, and name some objects out of a `total` that deserve it."""
        self._draw_points()
        size = NORMAL if len(named) == total <= 25 else SMALL if len(named) <= 70 else SMALL - 1
        names = [Tag(self.map.labels[i], self.points[i], "object", INK, size) for i in named]
        Labelling(
            self.panel,
            [*self.tags, *names, *last],
            np.vstack(self.marks),
            objects=total,
            radius=self.radius,
            lines=np.vstack(self._lines),
        )
        return self.ax

    def _set_view(self, centre: Floats, span: Floats) -> None:
        size = np.array(self.panel.size)
        half = size / 2 * (span / np.maximum(size - 2 * _MARGIN, size / 2)).max()
        self.ax.set_xlim(centre[0] - half[0], centre[0] + half[0])
        self.ax.set_ylim(centre[1] - half[1], centre[1] + half[1])
        if half.min() > 1e-30:
            self.ax.set_aspect("equal", adjustable="box")
        else:  # matplotlib takes any smaller view for a square
            self.ax.set_box_aspect(size[1] / size[0])
        across, up = (f"Dimension {axis + 1}" for axis in self.axes)
        self.panel.name_axes(*((across, up) if self.map.dims > 1 else ("Dimension 1", None)))

    def _draw_points(self) -> None:
        drawn = self.series
        if len(self.points) > MOST_POINTS:
            for behind in True, False:
                if layer := [each for each in self.series if each.is_backdrop == behind]:
                    draw_density(self.panel, self.points, layer)
            # A few faint cells would hide a rare group.
            drawn = [each for each in self.series if len(each.members) <= 50]
        for each in sorted(drawn, key=lambda each: (each.is_group, -len(each.members))):
            is_slight = self.is_crowded and len(each.members) > 10
            diameter = self.diameter if is_slight else max(self.diameter, 4.5)
            self.panel.draw_dots(
                self.points[each.members],
                diameter * _EQUAL_WEIGHT.get(each.marker, 1.12),
                each.colour,
                marker=each.marker,
                edgecolors="white",
                linewidths=0 if is_slight else 0.4,
                alpha=0.8 if is_slight else 1,
            )


def hull(points: Floats) -> Floats:
    """Return the convex hull's corners, by wrapping. SciPy's import would add a tenth to a run."""
    points = np.unique(points / (scale := np.abs(points).max() or 1.0), axis=0)
    corners, heading = [0], np.array([0.0, -1.0])
    for _ in points[1:]:
        steps = points - points[corners[-1]]
        turns = np.arctan2(np.abs(steps @ (-heading[1], heading[0])), steps @ heading)
        turns[corners[-1]] = np.inf
        following = np.lexsort((-np.hypot(*steps.T), turns.round(9)))[0]
        if following == 0:
            break
        corners.append(following)
        heading = steps[following]
    return points[corners] * scale


def ellipse(points: Floats) -> Floats:
    """Return the outline that would hold 95% of the points, were they normal."""
    centre = points.mean(axis=0)
    _, spreads, directions = np.linalg.svd(points - centre, full_matrices=False)
    radii = _ELLIPSE_RADIUS * spreads / np.sqrt(len(points) - 1)
    return centre + circle() * radii @ directions


def circle() -> Floats:
    """Return the outline of the unit circle."""
    angles = np.linspace(0, 2 * np.pi, 96, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def _remarks(fitted: Map) -> list[str]:
    remarks = []
    if fitted.dims == 1:
        remarks.append("The map has one dimension: height only keeps the points apart.")
    if fitted.dims > 2:
        remarks.append(f"This view shows two of the map's {fitted.dims} dimensions.")
    if len(fitted.labels) > MOST_POINTS:
        remarks.append(f"Shading shows the density of all {len(fitted.labels):,} objects.")
    return remarks


def checked_axes(axes: Sequence[int], dims: int) -> tuple[int, int]:
    """Refuse anything but two different axes of a map, counted from 0."""
    if not isinstance(axes, Sequence) or len(axes) != 2 or axes[0] == axes[1]:
        raise InputError(f"`axes` must be two different axes, such as (0, 1), not {axes!r}.")
    across, up = (check_count("axes", axis, 0, max(dims - 1, 1)) for axis in axes)
    return across, up


def projected(fitted: Map, axes: tuple[int, int] = (0, 1)) -> Floats:
    """Return two coordinates of each object. A map of one dimension is spread upward."""
    if fitted.dims > 1:
        return fitted.coordinates[:, axes]
    along = fitted.coordinates[:, 0]
    places = np.argsort(np.lexsort((fitted.labels.ranks, along)))
    # Steps of the golden ratio keep neighbours along the line far apart in height.
    heights = places * _GOLDEN % 1
    return np.column_stack([along, (heights - 0.5) * (np.ptp(along) or 1) * 0.5])


def draw_density(panel: Panel, points: Floats, series: list[Series]) -> None:
    """Fill the view with cells: the more points, the deeper, in the mean of their colours."""
    view = panel.ax.viewLim.frozen()
    cell = 1.5 if sum(len(each.members) for each in series) > 15_000 else 2.5
    shape = np.maximum(np.array(panel.size) // cell, 1).astype(int)
    cells = np.clip(((points - view.p0) / view.size * shape).astype(int), 0, shape - 1)
    flat = cells[:, 1] * shape[0] + cells[:, 0]
    counts = np.array([np.bincount(flat[each.members], None, shape.prod()) for each in series])
    total = counts.sum(axis=0)
    image = counts.T @ to_rgba_array([each.colour for each in series])
    image /= np.maximum(total, 1)[:, None]
    depth = np.log(np.maximum(total, 1)) / np.log(max(total.max(), 2))
    image[:, :3] *= (1 - (0 if series[0].is_backdrop else 0.45) * depth**3)[:, None]
    # A lone point stays visible.
    image[:, 3] = np.where(total, np.minimum(_FAINTEST + depth, 1), 0)
    panel.ax.imshow(
        np.rint(image * 255).astype(np.uint8).reshape(shape[1], shape[0], 4),
        extent=(view.x0, view.x1, view.y0, view.y1),
        origin="lower",
        aspect=panel.ax.get_aspect(),
        interpolation="nearest",
        zorder=1.5,
    )
