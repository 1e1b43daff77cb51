"""Labels that never overlap, whatever size or zoom the axes end up with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Text
from matplotlib.transforms import Bbox

from proxmap.core.arrays import Floats, Integers
from proxmap.plot.looks import holding
from proxmap.plot.panel import Panel
from proxmap.plot.style import INK, LEADING, MUTED, SMALL, fitted, themed, width_of, wrapped

# Right, left, above, below, then the corners: the order in which a reader looks for a label.
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_BETWEEN = np.array([(1, 0.4), (1, -0.4), (-1, 0.4), (-1, -0.4), (0.5, 1), (-0.5, 1), (0.5, -1)])
_FAR_SIDES = np.vstack([_SIDES, _BETWEEN, [(-0.5, -1)]])
_FAR_GAPS = (7.0, 13.0, 21.0, 32.0, 45.0, 60.0, 80.0)
_DIRECTIONS = np.vstack([_SIDES, *[_FAR_SIDES] * len(_FAR_GAPS)])
_UNITS = _DIRECTIONS / np.hypot(*_DIRECTIONS.T)[:, None]
_GAPS = np.concatenate([np.zeros(len(_SIDES)), np.repeat(_FAR_GAPS, len(_FAR_SIDES))])
_COSTS = _GAPS + np.arange(len(_GAPS)) * 0.05
# Only a name that cannot be spared goes farther from its point.
_NEAR = 32.0
_ALONG = np.linspace(0, 1, 12)[:, None, None]
_ROOM = 115.0
_ATTEMPTS = 3
# Where a name finds no place but upon points, they show through its background.
_VEIL = 0.55
_NO_LINES = np.empty((0, 2, 2))


class Place(NamedTuple):
    """A label's centre, and where the line from its point ends if it needs one."""

    centre: Floats
    leader: Floats | None = None
    #: The opacity of its background, which it needs upon lines or markers.
    backing: float = 0


class _Tally:
    """Counts the marks inside any box in constant time, from a summed-area table."""

    def __init__(self, marks: Floats, size: Floats) -> None:
        self._shape = np.ceil(size).astype(int) + 1
        cells = marks[((marks >= 0) & (marks <= size)).all(axis=1)].astype(int)
        counts = np.bincount(np.ravel_multi_index(cells.T, self._shape), None, self._shape.prod())
        self._sums = np.pad(counts.reshape(self._shape).cumsum(0).cumsum(1), (1, 0))

    def within(self, low: Floats, high: Floats) -> Floats:
        """Count the marks in each box."""
        x0, y0 = np.clip(np.rint(low), 0, self._shape).astype(int).T
        x1, y1 = np.clip(np.rint(high), 0, self._shape).astype(int).T
        return self._sums[x1, y1] - self._sums[x0, y1] - self._sums[x1, y0] + self._sums[x0, y0]


class _FreeSpace:
    """Gives each label in turn the nearest free place around its point.

    Parameters
    ----------
    size : array of shape (2,)
        The area, whose lower left corner is the origin.
    points : array of shape (n, 2)
        Markers, which no label may cover.
    radius : float
        The markers' radius.
    lines : array of shape (m, 2, 2)
        Segments, which labels avoid where they can.
    """

    def __init__(self, size: Floats, points: Floats, radius: float, lines: Floats) -> None:
        self.size, self._radius = size, radius
        self._points = _Tally(points, size)
        self._lines = _Tally(_dotted(lines, limit=size.sum()), size)
        self.clear()

    def clear(self) -> None:
        """Forget the labels placed so far."""
        self._taken = np.empty((0, 2, 2))
        self._leaders = np.empty((0, 2))

    def beside(self, point: Floats, extent: Floats, farthest: float = _NEAR) -> Place | None:
        """Place a label of some width and height beside a point, or find no room."""
        tried = slice(np.searchsorted(_GAPS, farthest, "right"))
        gaps = _GAPS[tried]
        edges = point + _UNITS[tried] * (self._radius + 1.5 + gaps)[:, None]
        centres = edges + _DIRECTIONS[tried] * extent / 2
        low, high = centres - extent / 2, centres + extent / 2
        clear = self._radius * 0.8
        free = self._is_free(low, high) & (self._points.within(low - clear, high + clear) == 0)
        paths = point + _ALONG * (edges - point)
        free &= (gaps == 0) | ~self._is_covered(paths).any(axis=0)
        if not free.any():
            return None
        # A label that also touches a stranger could be taken for the stranger's.
        reach = self._radius + 3
        strangers = self._points.within(low - reach, high + reach) - (gaps == 0)
        crossed = self._lines.within(low, high)
        costs = _COSTS[tried] + 9 * np.clip(strangers, 0, 2)
        costs += np.minimum(1.5 * crossed, 9 + crossed / 5)
        costs += 15 * self._passes_strangers(point, paths)
        best = np.argmin(np.where(free, costs, np.inf))
        self._take(low[best], high[best])
        if gaps[best] == 0:
            return Place(centres[best])
        self._leaders = np.vstack([self._leaders, paths[3:-1, best]])
        return Place(centres[best], edges[best])

    def upon(self, point: Floats, extent: Floats, *, over_points: bool = False) -> Place | None:
        """Place a label on a spot or right next to it, or find no room."""
        centres = np.vstack([point, point + _SIDES * extent * 0.6, point + _SIDES * extent * 0.9])
        low, high = centres - extent / 2, centres + extent / 2
        covered = self._points.within(low - self._radius, high + self._radius)
        free = self._is_free(low, high) & (over_points | (covered == 0))
        if not free.any():
            return None
        best = np.argmin(np.where(free, covered, np.inf))
        self._take(low[best], high[best])
        return Place(centres[best], backing=_VEIL if covered[best] else 0.9)

    def _is_free(self, low: Floats, high: Floats) -> np.ndarray:
        inside = ((low >= 0) & (high <= self.size)).all(axis=1)
        others = np.vstack([self._taken, np.stack([self._leaders] * 2, axis=1)])
        meets = (low[:, None] < others[:, 1]) & (high[:, None] > others[:, 0])
        return np.asarray(inside & ~(meets[..., 0] & meets[..., 1]).any(axis=1))

    def _passes_strangers(self, point: Floats, paths: Floats) -> np.ndarray:
        spots = paths.reshape(-1, 2)
        touching = self._points.within(spots - self._radius, spots + self._radius) > 0
        is_away = np.abs(spots - point).max(axis=1) > self._radius + 2
        return (touching & is_away).reshape(paths.shape[:2]).any(axis=0)

    def _is_covered(self, spots: Floats) -> np.ndarray:
        low, high = spots.min(axis=(0, 1)), spots.max(axis=(0, 1))
        near = self._taken[((low < self._taken[:, 1]) & (high > self._taken[:, 0])).all(axis=1)]
        inside = (spots[..., None, :] > near[:, 0]) & (spots[..., None, :] < near[:, 1])
        return (inside[..., 0] & inside[..., 1]).any(axis=-1)

    def _take(self, low: Floats, high: Floats) -> None:
        self._taken = np.vstack([self._taken, [[low - (1, 0), np.add(high, (1, 0))]]])


def _dotted(lines: Floats, limit: float) -> Floats:
    """Turn segments into dots about a point apart."""
    spans = lines[:, 1] - lines[:, 0]
    counts = np.minimum(np.hypot(*spans.T), limit).astype(int) + 1
    line = np.repeat(np.arange(len(lines)), counts)
    steps = np.arange(len(line)) - (counts.cumsum() - counts)[line]
    return lines[line, 0] + spans[line] * (steps / counts[line])[:, None]


class Tag(NamedTuple):
    """A text for a point. Its `kind` is "object", "variable", "length" or "group"."""

    text: str
    point: Floats
    kind: str = "object"
    colour: str = INK
    size: float = SMALL


class Labelling(Artist):
    """Places tags in order while there is room, and again whenever the view has changed.

    The caption says so when fewer than `objects` objects are named. Tags keep off `points`,
    markers of some `radius`, and off `lines` where they can.
    """

    zorder = 2.9

    def __init__(
        self,
        panel: Panel,
        tags: Sequence[Tag],
        points: Floats,
        *,
        objects: int,
        radius: float = 3,
        lines: Floats = _NO_LINES,
        remark: str = "Only the {shown:,} most telling of {total:,} labels are shown.",
    ) -> None:
        super().__init__()
        self._panel, self._points, self._lines = panel, points, lines
        room = min(_ROOM, 0.36 * panel.size[0])
        self._tags = [tag._replace(text=_folded(tag.text, room, tag.size)) for tag in tags]
        self._objects, self._radius, self._remark = objects, radius, remark
        self._texts: dict[int, Text] = {}
        self._view: tuple[float, ...] = ()
        self._leaders = LineCollection([], colors=themed(MUTED), linewidths=0.4, zorder=2.95)
        panel.ax.add_collection(self._leaders, autolim=False)
        panel.ax.add_artist(self)
        self.set_clip_on(False)
        panel.ax.apply_aspect()
        self._arrange()

    def draw(self, renderer: RendererBase) -> None:
        """Bring the labels up to date; the axes draw them next."""
        known = set(self._texts)
        self.get_tightbbox(renderer)
        # The axes listed their children before these were made.
        for position in sorted(self._texts.keys() - known):
            self._texts[position].draw(renderer)

    def get_tightbbox(self, renderer: RendererBase | None = None) -> Bbox | None:
        """Tell a layout engine of the caption, which grows when labels have to be left out."""
        with holding(self._panel.look):
            self._arrange()
        caption = self._panel.caption
        return caption.get_tightbbox(renderer) if caption.get_visible() else None

    def _arrange(self) -> None:
        ax, size = self._panel.ax, np.array(self._panel.size)
        view = (*size.round(1), *ax.viewLim.bounds)
        if view == self._view:
            return
        self._view = view
        origin, scale = ax.viewLim.p0, size / ax.viewLim.size
        marks = (self._points - origin) * scale, self._radius, (self._lines - origin) * scale
        places = self._places(_FreeSpace(size, *marks), origin, scale)
        leaders, named = [], 0
        for position, tag in enumerate(self._tags):
            place = places[position]
            if position in self._texts:
                self._texts[position].set_visible(place is not None)
            if place is None:
                continue
            self._show(position, place.centre / scale + origin, place.backing)
            named += tag.kind == "object"
            if place.leader is not None:
                leaders.append([tag.point, place.leader / scale + origin])
        self._leaders.set_segments(leaders)
        remark = self._remark.format(shown=named, total=self._objects)
        self._panel.add_to_caption(remark if named < self._objects else "")

    def _places(self, space: _FreeSpace, origin: Floats, scale: Floats) -> dict[int, Place | None]:
        """Place all tags. If only a few find no room, try again with those few first."""
        order = list(range(len(self._tags)))
        attempts = []
        for _ in range(_ATTEMPTS):
            space.clear()
            tags = ((i, self._tags[i]) for i in order)
            places = {i: _place(space, tag, (tag.point - origin) * scale) for i, tag in tags}
            lost = [i for i in order if places[i] is None and self._tags[i].kind != "length"]
            if not lost:
                return places
            attempts.append(places)
            if len(lost) > 3:
                break
            order = lost + [i for i in order if i not in lost]
        return attempts[0]

    def _show(self, position: int, centre: Floats, backing: float) -> None:
        tag = self._tags[position]
        if position not in self._texts:
            colour = INK if tag.kind == "group" else tag.colour
            style = "italic" if tag.kind == "variable" else "normal"
            self._texts[position] = self._panel.write(
                centre, tag.text, tag.size, colour, ha="center", va="center", fontstyle=style
            )
        text = self._texts[position]
        text.set_in_layout(False)
        text.set_position((centre[0], centre[1]))
        paper = self._panel.look.paper, backing
        box: dict[str, Any] = {"boxstyle": "square,pad=0.12", "fc": paper, "lw": 0}
        if tag.kind == "group":
            box.update(boxstyle="round,pad=0.22", ec=tag.colour, lw=0.9)
        text.set_bbox(box if backing or tag.kind == "group" else None)


def _place(space: _FreeSpace, tag: Tag, point: Floats) -> Place | None:
    if (point < 0).any() or (point > space.size).any():
        return None
    widths = [width_of(line, tag.size) for line in tag.text.split("\n")]
    extent = np.array([max(widths), tag.size * LEADING * (len(widths) - 0.1)])
    if tag.kind == "object":
        return space.beside(point, extent)
    if tag.kind == "length":
        return space.upon(point, extent)
    # An arrow without its name would mean nothing, and a group's name belongs in its midst.
    is_group = tag.kind == "group"
    extent += 5 * is_group
    return (
        (space.upon(point, extent) if is_group else None)
        or space.beside(point, extent, _NEAR if is_group else np.inf)
        or space.upon(point, extent + 2, over_points=True)
    )


def _folded(text: str, room: float, size: float) -> str:
    """Break a long name into lines, and drop what two of them could not hold."""
    text = fitted(text, 2 * room, size)
    return text if width_of(text, size) <= room else wrapped(text, room, size)


def most_telling(points: Floats, first: Sequence[int], order: Integers, limit: int) -> list[int]:
    """Choose objects to name: those in `first`, then always the one farthest from all chosen.

    That names the outlying objects, and spreads the other names evenly. `order` breaks ties.
    """
    span = np.ptp(points, axis=0).max() or 1.0
    scaled = (points - points.mean(axis=0)) / span
    x, y = scaled[order].T.copy()
    chosen = list(dict.fromkeys(first))[:limit]
    gaps = np.where(np.isin(order, chosen), -1.0, 1 + x * x + y * y)
    for turn in range(min(limit, len(points))):
        if turn == len(chosen):
            farthest = np.argmax(gaps.round(12))
            gaps[farthest] = -1
            chosen.append(int(order[farthest]))
        a, b = scaled[chosen[turn]]
        np.minimum(gaps, (x - a) ** 2 + (y - b) ** 2, out=gaps)
    return chosen
