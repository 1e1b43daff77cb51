"""Places for labels, such that none covers another label or a point. Lengths are in points."""

from typing import NamedTuple

import numpy as np

from proxmap.model.arrays import Floats

# Right, left, above, below, then the corners: the order in which a reader looks for a label.
_SIDES = np.array([(1, 0), (-1, 0), (0, 1), (0, -1), (1, 1), (-1, 1), (1, -1), (-1, -1)])
_BETWEEN = np.array([(1, 0.4), (1, -0.4), (-1, 0.4), (-1, -0.4), (0.5, 1), (-0.5, 1), (0.5, -1)])
_FAR_SIDES = np.vstack([_SIDES, _BETWEEN, [(-0.5, -1)]])
_FAR_GAPS = (7.0, 13.0, 21.0, 32.0)
_DIRECTIONS = np.vstack([_SIDES, *[_FAR_SIDES] * len(_FAR_GAPS)])
_UNITS = _DIRECTIONS / np.hypot(*_DIRECTIONS.T)[:, None]
_GAPS = np.concatenate([np.zeros(len(_SIDES)), np.repeat(_FAR_GAPS, len(_FAR_SIDES))])
_COSTS = _GAPS + np.arange(len(_GAPS)) * 0.05
_ALONG = np.linspace(0, 1, 12)[:, None, None]


class Place(NamedTuple):
    """A label's centre, and where the line from its point ends if it needs one."""

    centre: Floats
    leader: Floats | None = None
    #: Whether it may lie upon lines or markers, and so needs a background.
    is_upon: bool = False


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


class Placer:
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

    def beside(self, point: Floats, extent: Floats) -> Place | None:
        """Place a label of some width and height beside a point, or find no room."""
        edges = point + _UNITS * (self._radius + 1.5 + _GAPS)[:, None]
        centres = edges + _DIRECTIONS * extent / 2
        low, high = centres - extent / 2, centres + extent / 2
        clear = self._radius * 0.8
        free = self._is_free(low, high) & (self._points.within(low - clear, high + clear) == 0)
        paths = point + _ALONG * (edges - point)
        free &= (_GAPS == 0) | ~self._is_covered(paths).any(axis=0)
        if not free.any():
            return None
        # A label that also touches a stranger could be taken for the stranger's.
        reach = self._radius + 3
        strangers = self._points.within(low - reach, high + reach) - (_GAPS == 0)
        crossed = self._lines.within(low, high)
        costs = _COSTS + 9 * np.clip(strangers, 0, 2) + np.minimum(1.5 * crossed, 9 + crossed / 5)
        costs += 15 * self._passes_strangers(point, paths)
        best = np.argmin(np.where(free, costs, np.inf))
        self._take(low[best], high[best])
        if _GAPS[best] == 0:
            return Place(centres[best])
        self._leaders = np.vstack([self._leaders, paths[3:-1, best]])
        return Place(centres[best], edges[best])

    def upon(self, point: Floats, extent: Floats, *, over_points: bool = False) -> Place | None:
        """Place a label on a spot or right next to it, or find no room."""
        centres = np.vstack([point, point + _SIDES * extent * 0.6, point + _SIDES * extent * 0.9])
        low, high = centres - extent / 2, centres + extent / 2
        free = self._is_free(low, high)
        if not over_points:
            free &= self._points.within(low - self._radius, high + self._radius) == 0
        if not free.any():
            return None
        best = np.argmax(free)
        self._take(low[best], high[best])
        return Place(centres[best], is_upon=True)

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
