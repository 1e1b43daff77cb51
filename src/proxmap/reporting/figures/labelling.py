"""Labels that never overlap, whatever size or zoom the axes end up with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Text

from proxmap.model.arrays import Floats, Integers
from proxmap.reporting.figures.lettering import LEADING, SMALL, fitted, width_of
from proxmap.reporting.figures.palette import INK, MUTED
from proxmap.reporting.figures.panel import Panel
from proxmap.reporting.figures.placement import Place, Placer

_ROOM = 115.0
_ATTEMPTS = 3
_NO_LINES = np.empty((0, 2, 2))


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
        self._tags = [tag._replace(text=fitted(tag.text, _ROOM, tag.size)) for tag in tags]
        self._objects, self._radius, self._remark = objects, radius, remark
        self._texts: dict[int, Text] = {}
        self._view: tuple[float, ...] = ()
        self._leaders = LineCollection([], colors=MUTED, linewidths=0.4, zorder=2.95)
        panel.ax.add_collection(self._leaders, autolim=False)
        panel.ax.add_artist(self)
        self.set_in_layout(False)
        panel.ax.apply_aspect()
        self._arrange()

    def draw(self, renderer: RendererBase) -> None:
        """Bring the labels up to date; the axes draw them next."""
        known = set(self._texts)
        self._arrange()
        # The axes listed their children before these were made.
        for position in sorted(self._texts.keys() - known):
            self._texts[position].draw(renderer)

    def _arrange(self) -> None:
        ax, size = self._panel.ax, np.array(self._panel.size)
        view = (*size.round(1), *ax.viewLim.bounds)
        if view == self._view:
            return
        self._view = view
        origin, scale = ax.viewLim.p0, size / ax.viewLim.size
        marks = (self._points - origin) * scale, self._radius, (self._lines - origin) * scale
        places = self._places(Placer(size, *marks), origin, scale)
        leaders, named = [], 0
        for position, tag in enumerate(self._tags):
            place = places[position]
            if position in self._texts:
                self._texts[position].set_visible(place is not None)
            if place is None:
                continue
            self._show(position, place.centre / scale + origin, place.is_upon)
            named += tag.kind == "object"
            if place.leader is not None:
                leaders.append([tag.point, place.leader / scale + origin])
        self._leaders.set_segments(leaders)
        remark = self._remark.format(shown=named, total=self._objects)
        self._panel.add_to_caption(remark if named < self._objects else "")

    def _places(self, placer: Placer, origin: Floats, scale: Floats) -> dict[int, Place | None]:
        """Place all tags. If only a few find no room, try again with those few first."""
        order = list(range(len(self._tags)))
        attempts = []
        for _ in range(_ATTEMPTS):
            placer.clear()
            tags = ((i, self._tags[i]) for i in order)
            places = {i: _place(placer, tag, (tag.point - origin) * scale) for i, tag in tags}
            lost = [i for i in order if places[i] is None and self._tags[i].kind != "length"]
            if not lost:
                return places
            attempts.append(places)
            if len(lost) > 3:
                break
            order = lost + [i for i in order if i not in lost]
        return attempts[0]

    def _show(self, position: int, centre: Floats, is_upon: bool) -> None:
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
        box: dict[str, Any] = {"boxstyle": "square,pad=0.12", "fc": "#ffffffe8", "lw": 0}
        if tag.kind == "group":
            box.update(boxstyle="round,pad=0.22", ec=tag.colour, lw=0.9)
        text.set_bbox(box if is_upon else None)


def _place(placer: Placer, tag: Tag, point: Floats) -> Place | None:
    if (point < 0).any() or (point > placer.size).any():
        return None
    extent = np.array([width_of(tag.text, tag.size), tag.size * LEADING * 0.9])
    if tag.kind == "group":
        return placer.upon(point, extent + 5, over_points=True)
    if tag.kind == "length":
        return placer.upon(point, extent)
    place = placer.beside(point, extent)
    # An arrow without its name would mean nothing.
    is_needed = place is None and tag.kind == "variable"
    return placer.upon(point, extent + 2, over_points=True) if is_needed else place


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
