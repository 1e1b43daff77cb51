"""What all pictures of a map share: equal scales, points, outlines of groups, and labels."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colorizer import Colorizer, ColorizingArtist
from matplotlib.colors import to_rgba, to_rgba_array
from matplotlib.patches import Polygon

from proxmap.analysis.colourings import Quantity
from proxmap.analysis.sections.map import lone_feature, measure_phrase
from proxmap.core.arrays import Floats
from proxmap.core.grouping import Grouping
from proxmap.errors import InputError, check_count
from proxmap.plot.labelling import Labelling, Tag, most_telling
from proxmap.plot.legends import Entries, marker_key, series_keys
from proxmap.plot.looks import current
from proxmap.plot.panel import Panel
from proxmap.plot.style import FAINT, INK, MUTED, NORMAL, SMALL, Series, series_of
from proxmap.scaling.classical import ClassicalMap
from proxmap.scaling.result import Map

#: With more objects, only a few are named, and groups get no outlines.
CROWD = 250
_ALL_NAMED = 110
# Below this share of its usual width, a map has the smallest labels.
_CRAMPED = 0.6
_MARGIN = np.array([30.0, 16.0])
# Markers of these relative diameters look equally large.
_EQUAL_WEIGHT = {"o": 1.0, "s": 0.9, "D": 0.84, "*": 1.4}
# Holds 95% of a normal cloud.
_ELLIPSE_RADIUS = 2.4477
_GOLDEN = (5**0.5 - 1) / 2
#: More points than this would smear.
MOST_POINTS = 3000
# The opacity of a lone point among just so many, and among ten times as many.
_FAINTEST = 0.6, 0.3
# Density is that of a square of so many cells a side.
_BLUR = 5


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
        shapes: Grouping | None = None,
        shades: Quantity | None = None,
    ) -> None:
        self._shapes = series_of(shapes, len(fitted.labels)) if shapes else []
        if len(fitted.labels) > MOST_POINTS and shapes:
            self._shapes, caption = [], f"{caption} The objects are too many to have shapes."
        series = [each._replace(marker="o") for each in series] if self._shapes else series
        self.map, self.series, self._shades, scale = fitted, series, None, None
        if shades:
            colours = Colorizer(current().scale().with_extremes(bad=FAINT))
            colours.autoscale(np.ma.masked_invalid(shades.values))
            scale = shades.name, ColorizingArtist(colours)
            if gaps := np.count_nonzero(np.isnan(shades.values)):
                keys = [*keys, (marker_key(FAINT), f"Missing ({gaps:,})")]
        self.axes = checked_axes(axes, fitted.dims)
        self.points = projected(fitted, self.axes)
        self.tags: list[Tag] = []
        self.marks = [self.points]
        self._lines = [np.empty((0, 2, 2))]
        count = len(self.points)
        seen = self.points if also is None else np.vstack([self.points, also])
        low, high = seen.min(axis=0), seen.max(axis=0)
        span = np.maximum(high - low, (high - low).max() * 1e-3 or 1.0)
        width = 300 if count <= 12 else 380 if count <= 30 else 410
        # A narrow sheet needs more height for as many labels.
        flattest = 0.8 if (current().width or width) < width else 0.55
        height = width * float(np.clip(span[1] / span[0], flattest, 1.05))
        measure = measure_phrase(fitted.dissimilarities)
        self.panel = Panel(
            ax,
            title,
            " ".join(filter(None, [measure and f"From {measure}.", caption, *_remarks(fitted)])),
            size=(width, height),
            legend=[*series_keys(series), *keys],
            legend_title=legend_title if len(series) > 1 else "",
            shaped=True,
            more_keys=(
                shapes.method if shapes else "",
                [(marker_key(MUTED, each.marker), each.entry) for each in self._shapes],
            ),
            scale=scale,
        )
        if shades:
            # Only now, since the bar widens the range of a quantity that does not vary.
            self._shades = colours.to_rgba(np.ma.masked_invalid(shades.values))
        self._shrink = min(1.0, self.panel.size[0] / width)
        self.diameter = float(np.clip(13 / count**0.21, 2.4, 6.5)) * self._shrink**0.35
        self.radius = self.diameter / 2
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

    @property
    def is_cramped(self) -> bool:
        """Whether the map is far narrower than usual."""
        return self._shrink < _CRAMPED

    def finish(
        self, first: Sequence[int] = (), *, labels: bool = True, last: Sequence[Tag] = ()
    ) -> Axes:
        """Draw the points, then the tags, the objects' labels from `first` on, and tags `last`."""
        # Where all cannot fit, as many as can would only bury the points.
        limit = 16 if self.is_crowded else 24 if len(self.points) > _ALL_NAMED else _ALL_NAMED
        limit = round(limit * self._shrink ** (2 if limit < _ALL_NAMED else 1.5))
        named = most_telling(self.points, first, self.map.labels.order, limit if labels else 0)
        return self.finish_naming(named, len(self.points) if labels else 0, last)

    def finish_naming(self, named: Sequence[int], total: int, last: Sequence[Tag] = ()) -> Axes:
        """Draw the points and the tags, and name some objects out of a `total` that deserve it."""
        self._draw_points()
        size = NORMAL if len(named) == total <= 25 else SMALL if len(named) <= 70 else SMALL - 1
        names = [Tag(self.map.labels[i], self.points[i], "object", INK, size) for i in named]
        tags = [*self.tags, *names, *last]
        if self.is_cramped:
            tags = [tag._replace(size=min(tag.size, SMALL - 1)) for tag in tags]
        if self.panel.look.hide_labels:
            tags, total = [tag for tag in tags if tag.kind != "object"], 0
        Labelling(
            self.panel,
            tags,
            np.vstack(self.marks),
            objects=total,
            radius=self.radius,
            lines=np.vstack(self._lines),
        )
        return self.ax

    def _set_view(self, centre: Floats, span: Floats) -> None:
        size = np.array(self.panel.size)
        half = size / 2 * (span / np.maximum(size - 2 * _MARGIN * self._shrink, size / 2)).max()
        self.ax.set_xlim(centre[0] - half[0], centre[0] + half[0])
        self.ax.set_ylim(centre[1] - half[1], centre[1] + half[1])
        if half.min() > 1e-30:
            self.ax.set_aspect("equal", adjustable="box")
        else:  # matplotlib takes any smaller view for a square
            self.ax.set_box_aspect(size[1] / size[0])
        names = axis_names(self.map)
        across, up = [names[axis] for axis in self.axes] if len(names) > 1 else (names[0], None)
        self.panel.name_axes(across, up)

    def _draw_points(self) -> None:
        drawn = self.series
        if len(self.points) > MOST_POINTS:
            for behind in True, False:
                if layer := [each for each in self.series if each.is_backdrop == behind]:
                    draw_density(self.panel, self.points, layer, self._shades)
            # A few faint cells would hide a rare group.
            drawn = [each for each in self.series if len(each.members) <= 50]
        for each in sorted(drawn, key=lambda each: (each.is_group, -len(each.members))):
            is_slight = self.is_crowded and len(each.members) > 10
            diameter = self.diameter if is_slight else max(self.diameter, 4.5)
            for shape in self._shapes or [each]:
                members = np.intersect1d(each.members, shape.members, assume_unique=True)
                self.panel.draw_dots(
                    self.points[members],
                    diameter * _EQUAL_WEIGHT.get(shape.marker, 1.12),
                    each.colour if self._shades is None else self._shades[members],
                    marker=shape.marker,
                    linewidths=0 if is_slight else 0.4,
                    alpha=0.8 if is_slight else 1,
                )


def axis_names(fitted: Map) -> list[str]:
    """Name the dimensions; those of a classical map with their shares."""
    names = [f"Dimension {axis + 1}" for axis in range(fitted.dims)]
    if not isinstance(fitted, ClassicalMap) or fitted.dissimilarities is None:
        return names
    shares, is_estimate = fitted.axis_shares
    form = "{} (about {:.0%})" if is_estimate else "{} ({:.1%})"
    return [form.format(*pair) for pair in zip(names, shares, strict=True)]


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
    remarks = list(lone_feature(fitted))
    if fitted.dims == 1:
        remarks.append("The map has one dimension: height only keeps the points apart.")
    if isinstance(fitted, ClassicalMap) and fitted.dissimilarities is not None:
        remarks.append("Percentages are of the sum of the positive eigenvalues.")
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


def draw_density(
    panel: Panel, points: Floats, series: list[Series], shades: Floats | None = None
) -> None:
    """Fill the view with cells: the more points, the deeper, in the mean of their colours."""
    members = np.concatenate([each.members for each in series])
    # A darker shade would read as another value.
    darken = shades is None and not series[0].is_backdrop
    if shades is None:
        sizes = [len(each.members) for each in series]
        shades = np.repeat(to_rgba_array([each.colour for each in series]), sizes, axis=0)
    else:
        shades = shades[members]
    view = panel.ax.viewLim.frozen()
    cell = 1.5 if len(members) > 15_000 else 2.5
    shape = np.maximum(np.array(panel.size) // cell, 1).astype(int)
    cells = np.clip(((points[members] - view.p0) / view.size * shape).astype(int), 0, shape - 1)
    flat = cells[:, 1] * shape[0] + cells[:, 0]
    total = np.bincount(flat, None, shape.prod())
    sums = np.column_stack([np.bincount(flat, part, shape.prod()) for part in shades.T])
    image = sums / np.maximum(total, 1)[:, None]
    # With a point or two in a cell, its own count would be mere noise.
    grid = np.pad(total.reshape(shape[::-1]), _BLUR // 2)
    around = np.lib.stride_tricks.sliding_window_view(grid, (_BLUR, _BLUR)).sum(axis=(2, 3))
    depth = np.log(np.maximum(around.ravel(), 1)) / np.log(max(around.max(), 2))
    faintest = np.interp(np.log10(len(points) / MOST_POINTS), (0, 1), _FAINTEST)
    image[:, :3] *= (1 - (0.4 if darken else 0) * depth**5)[:, None]
    image[:, 3] = np.where(total, np.minimum(faintest + depth**2, 1), 0)
    panel.ax.imshow(
        np.rint(image * 255).astype(np.uint8).reshape(shape[1], shape[0], 4),
        extent=(view.x0, view.x1, view.y0, view.y1),
        origin="lower",
        aspect=panel.ax.get_aspect(),
        interpolation="nearest",
        zorder=1.5,
    )
