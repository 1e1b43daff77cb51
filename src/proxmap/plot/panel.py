"""What every figure has: axes of a known size, a title, a caption and perhaps a legend."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.collections import PolyCollection
from matplotlib.colorizer import ColorizingArtist
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator, NullLocator, ScalarFormatter
from matplotlib.transforms import Affine2D, Bbox, ScaledTranslation, Transform

from proxmap.analysis.result import Analysis
from proxmap.core.arrays import Floats
from proxmap.errors import InputError
from proxmap.plot.legends import Entries, add_legend, legend_width
from proxmap.plot.looks import current, is_styled
from proxmap.plot.style import (
    FAINT,
    INK,
    LEADING,
    MUTED,
    NORMAL,
    SMALL,
    TITLE,
    fitted,
    literal,
    themed,
    width_of,
    wrapped,
)

#: The margin of a sheet, in points, as are all lengths here.
EDGE = 9.0
_NAME_ROOM = 130.0
_LEAST_WIDTH = 330.0
# A legend stands beside a plot that keeps this much width, or all that it asks for.
_AMPLE = 230.0
# The most that a remark on labels takes.
_REMARK_WIDTH = 300.0
_GAP, _SCALE_ROOM = 16.0, 36.0
# Bold letters are so much wider.
_BOLD = 1.1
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

    On a sheet of a fixed width, text keeps its size and the area gives way, down to the `least`
    width at which it is legible. Its height follows if it is `shaped`. A `twin` has room for
    `add_neighbour`. `more_keys` are a second legend, and `scale` a bar of colours, each after
    its title.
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
        least: float = 55,
        shaped: bool = False,
        twin: bool = False,
        legend: Entries = (),
        legend_title: str = "",
        more_keys: tuple[str, Entries] = ("", ()),
        scale: tuple[str, ColorizingArtist] | None = None,
    ) -> None:
        self.ax, self.look, self._left = ax or _pyplot_axes(), current(), left
        is_own, areas = isinstance(self.ax.figure, Sheet), 1 + twin
        legends = [each for each in ((legend_title, legend), more_keys) if each[1]]
        beside = max((legend_width(keys, name) for name, keys in legends), default=0)
        width, right = size[0] * areas, right + _GAP * twin
        if not is_own:
            left, width = 0, self.size[0] * areas
            beside *= self.size[0] >= _AMPLE
        elif self.look.width:
            free = self.look.width - 2 * EDGE - left - right
            beside *= free - beside >= min(width, _AMPLE)
            width = max(free - beside, least * areas)
            size = width / areas, size[1] * (width / size[0] if shaped else 1)
        self._room = left + width + right + beside if is_own else width
        if is_own and not self.look.width:
            self._room = max(self._room, _LEAST_WIDTH)
        if scale:
            self._add_scale(*scale, min(width, 200), bottom + 3)
            bottom += _SCALE_ROOM
        if beside:
            depth = self._add_legends(legends, (1, 1), width - width / areas + right + 4, 0)
            bottom = max(bottom, depth - (size if is_own else self.size)[1])
        else:
            bottom += self._add_legends(legends, (0, 0), -left, bottom + 5, self._room)
        margin = self.shifted(self.ax.transAxes, -left, -bottom - 5)
        self._caption = caption
        self.caption = self.write((0, 0), "", SMALL, MUTED, va="top", transform=margin)
        self.caption.set_linespacing(LEADING)
        self.add_to_caption("")
        spare = np.ceil(_REMARK_WIDTH / self._room) * SMALL * LEADING * 1.2
        heading = self._add_title(title, -left, top + 8)
        above, bottom = top, bottom + 5
        if self.look.hide_captions:
            # They keep their texts, which the report prints below the figure.
            heading.set_visible(False)
            self.caption.set_visible(False)
        else:
            above += 8 + self._height(heading)
            bottom += self._height(self.caption) + spare
        if is_own:
            self._resize(
                size, left + EDGE, self._room - left - size[0] + EDGE, above + EDGE, bottom
            )
        else:
            self._keep_inside(right + beside + 4, bottom)
        self._style(self.ax)

    @property
    def size(self) -> tuple[float, float]:
        """The plotting area's width and height."""
        return self.ax.bbox.width / self._pixels, self.ax.bbox.height / self._pixels

    @property
    def _pixels(self) -> float:
        return self.look.zoom * self.ax.figure.dpi / 72

    def shifted(self, transform: Transform, right: float, up: float) -> Transform:
        """Return a transform moved by some points."""
        inch, inches = 72 / self.look.zoom, self.ax.figure.dpi_scale_trans
        return transform + ScaledTranslation(right / inch, up / inch, inches)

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

    def add_neighbour(self, x: str) -> Axes:
        """Add axes of the same size on the right, for whole numbers."""
        width = self.size[0]
        ax = self.ax.inset_axes((1 + _GAP / width, 0, 1, 1), facecolor="none")
        self._style(ax)
        self._name_axes(ax, x, None, (width, 0), whole_x=True)
        return ax

    def name_rows(self, names: Sequence[str], size: float = SMALL) -> None:
        """Write names left of the rows 0, 1, …, which run downward."""
        self.ax.set_ylim(len(names) - 0.5, -0.5)
        size = min(size, self.size[1] / len(names) / LEADING)
        beside = self.shifted(self.ax.get_yaxis_transform(), -4, 0)
        for row, name in enumerate(names):
            shown = fitted(name, name_room(), size)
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
            shown = fitted(name, name_room(), size)
            self.write((column, 1), shown, size, transform=above, **style)

    def draw_dots(self, points: Floats, diameter: float, colour: Any, **properties: Any) -> None:
        """Draw a marker at each point, in one colour or in one for each."""
        style: dict[str, Any] = {"linewidths": 0, "edgecolors": self.look.paper, "zorder": 2.5}
        style |= {"marker": "o", "color": themed(colour) if isinstance(colour, str) else colour}
        area = (diameter * self.look.zoom) ** 2
        self.ax.scatter(points[:, 0], points[:, 1], area, **style | properties)

    def draw_rings(self, points: Floats, diameter: float) -> None:
        """Draw a ring around each point."""
        self.draw_dots(points, diameter, "none", edgecolors=themed(INK), linewidths=0.8, zorder=2.7)

    def draw_bars(self, lengths: Floats, colours: str | Sequence[str]) -> None:
        """Draw a bar from 0 in each of the rows 0, 1, …, as one artist."""
        bars = [
            [(0, row - 0.35), (length, row - 0.35), (length, row + 0.35), (0, row + 0.35)]
            for row, length in enumerate(lengths)
        ]
        self.ax.add_collection(PolyCollection(bars, facecolors=colours, linewidths=0), False)
        self.ax.set_xlim(1.03 * np.nanmin([0, *lengths]), 1.03 * np.nanmax([0, *lengths]) or 1)

    def _height(self, artist: Artist) -> float:
        return artist.get_window_extent(RendererAgg(1, 1, self.ax.figure.dpi)).height / self._pixels

    def _add_title(self, title: str, right: float, up: float) -> Text:
        """Write the title on one line or two."""
        title = wrapped(fitted(title, 1.5 * self._room, TITLE), self._room / _BOLD, TITLE)
        heading = self.ax.set_title(title, loc="left", y=1, weight="bold", **literal(title, TITLE))
        heading.set_transform(self.shifted(self.ax.transAxes, right, up))
        return heading

    def _add_legends(
        self,
        legends: Sequence[tuple[str, Entries]],
        corner: tuple[int, int],
        right: float,
        down: float,
        room: float | None = None,
    ) -> float:
        """Stack legends from some way off a corner of the axes, and return their height."""
        depth = 0.0
        for title, entries in legends:
            legend = add_legend(self.ax, entries, title, room)
            legend.set_bbox_to_anchor(corner, self.shifted(self.ax.transAxes, right, -down - depth))
            depth += self._height(legend) + 8
        return depth

    def _add_scale(self, title: str, colours: ColorizingArtist, width: float, down: float) -> None:
        points = Affine2D().scale(self.look.zoom / 72) + self.ax.figure.dpi_scale_trans
        corner = points + ScaledTranslation(0, 0, self.ax.transAxes)  # type: ignore[arg-type]
        bar = self.ax.inset_axes((4, -down - 6, width - 12, 6), transform=corner)
        self.ax.figure.colorbar(colours, cax=bar, orientation="horizontal")
        self._style(bar)
        self._name_axes(bar, fitted(title, width, TITLE), None, (width, 0), whole_x=False)
        bar.spines[:].set_visible(False)

    def _resize(
        self, size: tuple[float, float], left: float, right: float, top: float, bottom: float
    ) -> None:
        width, height = left + size[0] + right, bottom + size[1] + top
        sheet = self.ax.figure
        assert isinstance(sheet, Sheet)
        sheet.set_size_inches(width * self.look.zoom / 72, height * self.look.zoom / 72)
        self.ax.set_position((left / width, bottom / height, size[0] / width, size[1] / height))

    def _keep_inside(self, right: float, bottom: float) -> None:
        """Let a user's axes give up the room that legend and caption lack, as for a colour bar."""
        figure, box = self.ax.figure, self.ax.bbox
        x1 = min(box.x1, figure.bbox.x1 - right * self._pixels)
        y0 = max(box.y0, figure.bbox.y0 + bottom * self._pixels)
        kept = Bbox.from_extents(box.x0, y0, x1, box.y1)
        if (
            figure.get_layout_engine() is None
            and np.greater(kept.size, np.divide(box.size, 3)).all()
        ):
            self.ax.set_position(kept.transformed(figure.transSubfigure.inverted()))
            self.ax.set_in_layout(True)

    def _style(self, ax: Axes) -> None:
        ax.set_axisbelow(True)
        ax.spines[["top", "right"]].set_visible(False)
        lines: dict[str, Any] = {"length": 2.5, "width": 0.6, "color": FAINT}
        if is_styled("axes.edgecolor") or is_styled("axes.linewidth"):
            lines = {}
        else:
            ax.spines[:].set(color=FAINT, linewidth=0.6)
        size, zoom = SMALL * self.look.zoom, self.look.zoom
        lines |= {"labelcolor": themed(MUTED), "labelsize": size, "labelfontfamily": self.look.font}
        ax.tick_params(pad=2 * zoom, **lines)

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
            ticks = max(min(5, int(length / 20)), int(length / 36), 2)
            axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=whole))
            formatter = ScalarFormatter(useOffset=False, useMathText=False)
            formatter.set_powerlimits((-3, 5))
            axis.set_major_formatter(formatter)
            axis.get_offset_text().set(**literal("", SMALL, MUTED))
            # A name may run past a short axis, but not off a narrow sheet.
            size_of_name = NORMAL if width_of(name, NORMAL) < length + EDGE else SMALL - 1
            axis.set_label_text(name, **literal(name, size_of_name))
        # The power of ten goes inside the axes, clear of the title.
        ax.yaxis.get_offset_text().set(x=0.008, va="top")
        ax.xaxis.set_label_coords(0.5, 0, self.shifted(ax.transAxes, 0, -17))
        ax.yaxis.set_label_coords(0, 0.5, self.shifted(ax.transAxes, 10 - self._left, 0))


def bar_chart(
    ax: Axes | None,
    title: str,
    caption: str,
    names: Sequence[str],
    lengths: Floats,
    measure: str,
    is_marked: Any = False,
    legend: Entries = (),
) -> Axes:
    """Draw a named bar for each length of some `measure`, with the marked ones standing out."""
    size = 240, max(60, 10.5 * len(names))
    panel = Panel(ax, title, caption, size=size, left=room_for(names), legend=legend)
    usual, marked = panel.look.contrast()
    panel.draw_bars(lengths, np.where(is_marked, marked, usual).tolist())
    panel.name_rows(names)
    panel.name_axes(measure, None)
    return panel.ax


def name_room() -> float:
    """Return the most room for the name of a row or a column."""
    return min(_NAME_ROOM, 0.36 * (current().width or np.inf))


def room_for(names: Sequence[str], size: float = SMALL) -> float:
    """Return the margin that the names of rows or columns need."""
    return min(name_room(), max(width_of(name, size) for name in names)) + 5


def _pyplot_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.figure(FigureClass=Sheet, layout="none").add_axes((0, 0, 1, 1))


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
