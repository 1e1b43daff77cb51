"""What every figure has: axes of a known size, a title, a caption and perhaps a legend."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter
from matplotlib.transforms import ScaledTranslation, Transform

from proxmap.analysis.result import Analysis
from proxmap.core.arrays import Floats
from proxmap.errors import InputError
from proxmap.plot.style import (
    FAINT,
    FAMILY,
    INK,
    LEADING,
    MUTED,
    SMALL,
    TITLE,
    Series,
    fitted,
    literal,
    width_of,
    wrapped,
)

Entries = Sequence[tuple[Artist, str]]

#: The room for a name in a legend or beside a row, in points, as are all lengths here.
NAME_ROOM = 130.0
_EDGE = 9.0
_TITLE_ROOM = 18.0
_LEAST_WIDTH = 330.0
Part = TypeVar("Part")


class Sheet(Figure):
    """A figure that proxmap made, and so may resize. A user's figure is left as it is."""


def blank_axes() -> Axes:
    """Return axes on a new sheet that pyplot knows nothing of."""
    return Sheet().add_axes((0, 0, 1, 1))


class Panel:
    """Axes with their title and caption.

    Margins come from the measured texts, so that no layout engine has to draw the figure twice.
    `size` is the plotting area, and `left`, `right`, `top` and `bottom` the room around it.
    """

    def __init__(
        self,
        ax: Axes | None,
        title: str,
        caption: str,
        *,
        size: tuple[float, float] = (340, 230),
        left: float = 42,
        right: float = 4,
        top: float = 0,
        bottom: float = 30,
        legend: Entries = (),
        legend_title: str = "",
    ) -> None:
        self.ax = ax or _pyplot_axes()
        self._left, self._bottom = left, bottom
        if legend:
            right += self._add_legend(legend, legend_title, right)
        if own := isinstance(self.ax.figure, Sheet):
            right = max(right, _LEAST_WIDTH - left - size[0])
        self._room = left + size[0] + right if own else self.size[0]
        margin = self.shifted(self.ax.transAxes, -left if own else 0, -bottom - 5)
        self._caption = caption
        self.caption = self.write((0, 0), "", SMALL, MUTED, va="top", transform=margin)
        self.caption.set_linespacing(LEADING)
        self.add_to_caption("")
        title = fitted(title, self._room * 0.88, TITLE)
        heading = self.ax.set_title(title, loc="left", y=1, weight="bold", **literal(title, TITLE))
        heading.set_transform(self.shifted(self.ax.transAxes, -left if own else 0, top + 8))
        if own:
            # One line is spare, for a remark on labels.
            lines = self.caption.get_text().count("\n") + 2
            below = bottom + 2 + lines * SMALL * LEADING * 1.05
            self._resize(size, left + _EDGE, right + _EDGE, top + _TITLE_ROOM + _EDGE, below + 4)
        _style(self.ax)

    @property
    def size(self) -> tuple[float, float]:
        """The plotting area's width and height."""
        scale = 72 / self.ax.figure.dpi
        return self.ax.bbox.width * scale, self.ax.bbox.height * scale

    def shifted(self, transform: Transform, right: float, up: float) -> Transform:
        """Return a transform moved by some points."""
        inches = self.ax.figure.dpi_scale_trans
        return transform + ScaledTranslation(right / 72, up / 72, inches)

    def write(
        self, spot: Any, text: str, size: float, colour: str = INK, **properties: Any
    ) -> Text:
        """Draw a text as it is."""
        return self.ax.text(spot[0], spot[1], text, **literal(text, size, colour), **properties)

    def add_to_caption(self, remark: str) -> None:
        """End the caption with a remark, in place of any earlier one."""
        text = wrapped(f"{self._caption} {remark}", self._room, SMALL)
        self.caption.set(text=text, **literal(text, SMALL, MUTED))

    def name_axes(self, x: str | None, y: str | None, *, whole_x: bool = False) -> None:
        """Give each axis its name and ticks; an axis without a name is hidden."""
        self._name_axes(self.ax, x, y, self.size, whole_x)

    def add_neighbour(self, gap: float, width: float, x: str) -> Axes:
        """Add axes of the same height on the right, for whole numbers."""
        own = self.size[0]
        ax = self.ax.inset_axes((1 + gap / own, 0, width / own, 1), facecolor="none")
        _style(ax)
        self._name_axes(ax, x, None, (width, 0), whole_x=True)
        return ax

    def name_rows(self, names: Sequence[str], size: float = SMALL) -> None:
        """Write names left of the rows 0, 1, …, which run downward."""
        self.ax.set_ylim(len(names) - 0.5, -0.5)
        size = min(size, self.size[1] / len(names) / LEADING)
        beside = self.shifted(self.ax.get_yaxis_transform(), -4, 0)
        for row, name in enumerate(names):
            shown = fitted(name, NAME_ROOM, size)
            self.write((0, row), shown, size, ha="right", va="center", transform=beside)

    def name_columns(self, names: Sequence[str], size: float = SMALL) -> None:
        """Write names above the columns 0, 1, …, upright where they do not fit across."""
        self.ax.set_xlim(-0.5, len(names) - 0.5)
        pitch = self.size[0] / len(names)
        size = min(size, pitch / LEADING)
        above = self.shifted(self.ax.get_xaxis_transform(), 0, 4)
        style = {"ha": "center", "va": "bottom"}
        if room_for(names, size) > pitch:
            style = {"ha": "left", "va": "center", "rotation": "vertical"}
            style["rotation_mode"] = "anchor"
        for column, name in enumerate(names):
            self.write((column, 1), fitted(name, NAME_ROOM, size), size, transform=above, **style)

    def draw_dots(self, points: Floats, diameter: float, colour: str, **properties: Any) -> None:
        """Draw a marker at each point."""
        style: dict[str, Any] = {"linewidths": 0, "zorder": 2.5, **properties}
        self.ax.scatter(points[:, 0], points[:, 1], diameter**2, color=colour, **style)

    def draw_rings(self, points: Floats, diameter: float) -> None:
        """Draw a ring around each point."""
        self.draw_dots(points, diameter, "none", edgecolors=INK, linewidths=0.8, zorder=2.7)

    def draw_bars(self, lengths: Floats, colours: str | Sequence[str]) -> None:
        """Draw a bar from 0 in each of the rows 0, 1, …, as one artist."""
        bars = [
            [(0, row - 0.35), (length, row - 0.35), (length, row + 0.35), (0, row + 0.35)]
            for row, length in enumerate(lengths)
        ]
        self.ax.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0), False)
        self.ax.set_xlim(1.03 * np.nanmin([0, *lengths]), 1.03 * np.nanmax([0, *lengths]) or 1)

    def _add_legend(self, entries: Entries, title: str, gap: float) -> float:
        """Put a legend right of the axes, and return its width."""
        names = [fitted(name, NAME_ROOM + 30, SMALL) for _, name in entries]
        title = fitted(title, NAME_ROOM, SMALL)
        legend = self.ax.legend(
            [handle for handle, _ in entries],
            # Names go in afterwards: matplotlib would skip one that starts with an underscore.
            ["name"] * len(entries),
            loc="upper left",
            bbox_to_anchor=(1, 1),
            bbox_transform=self.shifted(self.ax.transAxes, gap + 4, 0),
            prop=FontProperties(family=FAMILY, size=SMALL),
            alignment="left",
            frameon=False,
            borderpad=0,
            borderaxespad=0,
            handlelength=1.6,
            handletextpad=0.5,
            labelspacing=0.6,
        )
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set(text=name, **literal(name, SMALL))
        legend.set_title(title)
        legend.get_title().set(**literal(title, SMALL, MUTED))
        return 20 + max(width_of(name, SMALL) for name in [*names, title])

    def _resize(
        self, size: tuple[float, float], left: float, right: float, top: float, bottom: float
    ) -> None:
        width, height = left + size[0] + right, bottom + size[1] + top
        sheet = self.ax.figure
        assert isinstance(sheet, Sheet)
        sheet.set_size_inches(width / 72, height / 72)
        sheet.set_facecolor("white")
        self.ax.set_facecolor("white")
        self.ax.set_position((left / width, bottom / height, size[0] / width, size[1] / height))

    def _name_axes(
        self, ax: Axes, x: str | None, y: str | None, size: tuple[float, float], whole_x: bool
    ) -> None:
        for axis, name, side, length in zip(
            (ax.xaxis, ax.yaxis), (x, y), ("bottom", "left"), size, strict=True
        ):
            ax.spines[side].set_visible(name is not None)
            if name is None:
                axis.set_major_locator(NullLocator())
                axis.set_visible(False)
                continue
            whole = whole_x and axis is ax.xaxis
            ticks = max(5, int(length / 36))
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=whole))
            formatter = ScalarFormatter(useOffset=False, useMathText=False)
            formatter.set_powerlimits((-3, 5))
            axis.set_major_formatter(formatter)
            axis.get_offset_text().set(**literal("", SMALL, MUTED))
            axis.set_label_text(name, **literal(name))
        # The power of ten goes inside the axes, clear of the title.
        ax.yaxis.get_offset_text().set(x=0.008, va="top")
        ax.xaxis.set_label_coords(0.5, 0, self.shifted(ax.transAxes, 0, -17))
        ax.yaxis.set_label_coords(0, 0.5, self.shifted(ax.transAxes, 10 - self._left, 0))


def room_for(names: Sequence[str], size: float = SMALL) -> float:
    """Return the margin that the names of rows or columns need."""
    return min(NAME_ROOM, max(width_of(name, size) for name in names)) + 5


def marker_key(colour: str, marker: str = "o", **properties: Any) -> Line2D:
    """Return a marker for a legend."""
    style = {"markersize": 5, "markeredgewidth": 0, **properties}
    return Line2D([], [], linestyle="none", color=colour, marker=marker, **style)


def ring_key() -> Line2D:
    """Return a ring for a legend."""
    return marker_key(INK, fillstyle="none", markeredgewidth=0.8, markersize=8)


def line_key(colour: str, **properties: Any) -> Line2D:
    """Return a line for a legend."""
    return Line2D([], [], color=colour, **{"linewidth": 1.1, **properties})


def series_keys(series: Sequence[Series]) -> list[tuple[Artist, str]]:
    """Return the legend of some groups; one group alone needs none."""
    if len(series) == 1:
        return []
    return [(marker_key(each.colour, each.marker), each.entry) for each in series]


def _pyplot_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=Sheet, layout="none").add_axes((0, 0, 1, 1))


def _style(ax: Axes) -> None:
    ax.grid(False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set(color=FAINT, linewidth=0.6)
    labels: dict[str, Any] = {
        "labelcolor": MUTED,
        "labelsize": SMALL,
        "labelfontfamily": FAMILY,
    }
    ax.tick_params(color=FAINT, length=2.5, width=0.6, pad=2, **labels)


def part_of(result: Any, kind: type[Part], attribute: str, lacking: str = "") -> Part:
    """Return `result` if it is of some kind, or else an analysis's (dotted) `attribute`."""
    if isinstance(result, kind):
        return result
    if not isinstance(result, Analysis):
        raise InputError(
            f"This figure draws an Analysis or a {kind.__name__}, not {type(result).__name__}."
        )
    holder = getattr(result, attribute.partition(".")[0])
    part = None if holder is None else attrgetter(attribute)(result)
    if part is None:
        raise InputError(f"This analysis has {lacking}.")
    return part
