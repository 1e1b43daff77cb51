"""Legends and their keys."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from proxmap.plot.looks import current
from proxmap.plot.style import INK, MUTED, SMALL, Series, fitted, literal, themed, width_of

Entries = Sequence[tuple[Artist, str]]

# In points: the most room for a name, and that of a key with its gaps.
_NAME_ROOM, _KEY_ROOM = 160.0, 20.0


def legend_width(entries: Entries, title: str = "") -> float:
    """Return the width of a legend in one column."""
    widths = [width_of(name, SMALL) for name in (title, *(name for _, name in entries))]
    return _KEY_ROOM + min(_NAME_ROOM, max(widths))


def add_legend(ax: Axes, entries: Entries, title: str, room: float | None) -> Legend:
    """Add a legend in as many columns as fit some `room`, or in one. The caller places it."""
    look, longest = current(), min(_NAME_ROOM, room - _KEY_ROOM) if room else _NAME_ROOM
    legend = Legend(
        ax,
        [handle for handle, _ in entries],
        # Names go in afterwards: matplotlib would skip one that starts with an underscore.
        ["name"] * len(entries),
        loc="upper left",
        ncols=max(1, int((room or 0) // legend_width(entries))),
        prop=FontProperties(family=look.font, size=SMALL * look.zoom),
        markerscale=look.zoom,
        alignment="left",
        frameon=False,
        borderpad=0,
        borderaxespad=0,
        columnspacing=0.7,
        handlelength=1.6,
        handletextpad=0.5,
        labelspacing=0.6,
    )
    for text, (_, name) in zip(legend.get_texts(), entries, strict=True):
        text.set(text=fitted(name, longest, SMALL), **literal(name, SMALL))
    legend.set_title(fitted(title, longest, SMALL))
    legend.get_title().set(**literal(title, SMALL, MUTED))
    if ax.get_legend() is None:
        ax.legend_ = legend
    else:
        ax.add_artist(legend).set_clip_on(False)
    return legend


def marker_key(colour: str, marker: str = "o", **properties: Any) -> Line2D:
    """Return a marker for a legend."""
    style = {"markersize": 5, "markeredgewidth": 0, **properties}
    return Line2D([], [], linestyle="none", color=themed(colour), marker=marker, **style)


def ring_key() -> Line2D:
    """Return a ring for a legend."""
    return marker_key(INK, fillstyle="none", markeredgewidth=0.8, markersize=8)


def line_key(colour: str, **properties: Any) -> Line2D:
    """Return a line for a legend."""
    return Line2D([], [], color=themed(colour), **{"linewidth": 1.1, **properties})


def series_keys(series: Sequence[Series]) -> list[tuple[Artist, str]]:
    """Return the legend of some groups; one group alone needs none."""
    if len(series) == 1:
        return []
    return [(marker_key(each.colour, each.marker), each.entry) for each in series]
