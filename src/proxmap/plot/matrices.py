"""Shaded grids: Czekanowski's diagram, and the profiles of groups."""

from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_hex, to_rgba_array

from proxmap.analysis.result import Analysis
from proxmap.analysis.sections.groups import ordered_matrix
from proxmap.analysis.tables import number
from proxmap.clustering.quality import GroupAssessment
from proxmap.clustering.seriation import Diagram, czekanowski
from proxmap.core.arrays import Floats
from proxmap.core.grouping import Grouping
from proxmap.errors import InputError
from proxmap.plot.legends import marker_key, series_keys
from proxmap.plot.looks import BLUE, RED, styled
from proxmap.plot.panel import Panel, part_of, room_for
from proxmap.plot.style import (
    FAINT,
    LEAST_PITCH,
    MARKERS,
    MUTED,
    NORMAL,
    SMALL,
    Series,
    fitted,
    series_index,
    series_of,
)

_NAMED_UP_TO = 75
_MISSING = "#f0c987"
_MOST_FEATURES = 20
_DEEPEST = 2.0
_SHADES = LinearSegmentedColormap.from_list("proxmap", ["#1c2b3a", "#8fa1b3", "#f7f9fa"])
_DIVERGING = LinearSegmentedColormap.from_list("proxmap", [BLUE, "#f7f7f7", RED])


@styled
def draw_czekanowski(result: Any, ax: Axes | None = None) -> Axes:
    """Draw Czekanowski's diagram: the matrix in an order that shows its blocks.

    Up to 75 objects are named. An analysis's groups are shown in a band along the side.

    Parameters
    ----------
    result : Analysis, Diagram, or anything that `czekanowski` accepts
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.czekanowski(pm.Dissimilarities([3, 4, 5])).get_title("left")
    'Czekanowski’s diagram'
    """
    diagram, groups = _diagram_and_groups(result)
    count = len(diagram.labels)
    series = series_of(groups, len(groups.labels)) if groups else []
    shades = _SHADES(np.linspace(0, 1, len(diagram.edges) - 1))
    edged = {"markeredgewidth": 0.4, "markeredgecolor": FAINT, "markersize": 7}
    keys = [
        (marker_key(to_hex(shade), "s", **edged), f"{number(low)} to {number(high)}")
        for shade, (low, high) in zip(shades, pairwise(diagram.edges), strict=True)
    ]
    keys += [(marker_key(_MISSING, "s", **edged), "Missing")] if diagram.classes.min() < 0 else []
    caption = "Alike objects are adjacent, so that groups are dark blocks on the diagonal."
    caption += f" These are a random {count:,} of the objects." if diagram.sampled else ""
    is_named = count <= _NAMED_UP_TO
    caption += "" if is_named else f" Names are shown for up to {_NAMED_UP_TO} objects."
    side = float(np.clip(7.4 * count, 190, 470)) if is_named else 360
    size = min(NORMAL, side / count / 1.25)
    room = room_for(diagram.labels, size) if is_named else 0
    panel = Panel(
        ax,
        "Czekanowski’s diagram",
        caption,
        size=(side, side),
        least=min(side, LEAST_PITCH * count) if is_named else 100,
        shaped=True,
        left=room,
        right=12,
        top=room if room > side / count else 12 * is_named,
        bottom=4,
        legend=keys,
        legend_title="Dissimilarity",
        more_keys=("Group", series_keys([each._replace(marker="s") for each in series])),
    )
    panel.name_axes(None, None)
    colours = np.vstack([shades, to_rgba_array(_MISSING)])
    _draw_grid(panel, colours[diagram.classes], lined=is_named)
    if is_named:
        panel.name_rows(diagram.labels, size)
        panel.name_columns(diagram.labels, size)
    if len(series) > 1:
        _draw_band(panel, series, diagram)
    return panel.ax


@styled
def draw_profiles(result: Analysis | GroupAssessment, ax: Axes | None = None) -> Axes:
    """Draw each group's feature means, shaded by how far they lie from the overall mean.

    It shows the 12 largest groups, and the 20 features that separate the groups best.

    Parameters
    ----------
    result : Analysis or GroupAssessment
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> table = pm.Table([[1, 9], [2, 8], [7, 1], [8, 3]])
    >>> pm.plot.profiles(pm.assess_groups(table, list("aabb"), table)).get_title("left")
    'Profiles of the groups'
    """
    found = part_of(result, GroupAssessment, "groups.assessment", "no groups")
    if (
        not found.columns
        or found.means is None
        or found.overall_means is None
        or found.variance_shares is None
    ):
        raise InputError("Profiles need a table of features that are numbers, and there is none.")
    filled = int(np.count_nonzero(found.sizes))
    groups = np.sort(np.argsort(-found.sizes, kind="stable")[: min(len(MARKERS), filled)])
    shares = np.nan_to_num(found.variance_shares)
    rows = np.argsort(-shares.round(9), kind="stable")[: min(_MOST_FEATURES, 140 // len(groups))]
    means = np.vstack([found.means[groups], found.overall_means]).T[rows]
    depths = _standard_scores(found.means, found.overall_means, found.sizes, shares)
    depths = np.vstack([depths[groups], np.zeros(len(shares))]).T[rows] / _DEEPEST
    cells = [["–" if np.isnan(mean) else number(mean) for mean in row] for row in means]
    pitch = max(40, room_for([cell for row in cells for cell in row]) + 4)
    names = [found.columns[row] for row in rows]
    caption = (
        "Means in the features' own units: red above the overall mean and blue below, deepest at "
        "two standard deviations. On the right is the share of variance between the groups."
    )
    for shown, total, noun in (len(rows), len(shares), "features"), (len(groups), filled, "groups"):
        caption += f" The leading {shown} of {total:,} {noun} are shown." * (shown < total)
    size = (pitch * means.shape[1], 16 * len(rows))
    least = 0.86 * means.shape[1] * room_for([cell for row in cells for cell in row])
    margins: dict[str, Any] = {"left": room_for(names), "right": 28, "top": 24, "bottom": 4}
    panel = Panel(ax, "Profiles of the groups", caption, size=size, least=least, **margins)
    panel.name_axes(None, None)
    _draw_grid(panel, _DIVERGING(0.5 + depths / 2), lined=True)
    panel.ax.set_aspect("auto")
    panel.name_rows(names)
    heads = [(found.names[g], found.sizes[g]) for g in groups] + [("All", found.sizes.sum())]
    _write_profile(panel, cells, depths, heads, shares[rows])
    return panel.ax


def _diagram_and_groups(result: Any) -> tuple[Diagram, Grouping | None]:
    if not isinstance(result, Analysis):
        return result if isinstance(result, Diagram) else czekanowski(result), None
    return ordered_matrix(result), result.groups.shown if result.groups else None


def _standard_scores(means: Floats, overall: Floats, sizes: np.ndarray, shares: Floats) -> Floats:
    """Express the groups' departures in standard deviations, which the shares imply."""
    departures = np.nan_to_num(means - overall)
    departures /= np.abs(departures).max(axis=0) + np.finfo(float).tiny
    between = np.average(departures**2, axis=0, weights=sizes)
    return departures * np.sqrt(shares.clip(0) / np.where(between > 0, between, 1))


def _draw_grid(panel: Panel, colours: Floats, *, lined: bool) -> None:
    rows, columns = colours.shape[:2]
    if not lined:
        panel.ax.imshow(np.rint(colours * 255).astype(np.uint8), interpolation="none")
        return
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    panel.ax.pcolormesh(*edges, colours, edgecolors="white", linewidth=0.3)
    panel.ax.set(xlim=(-0.5, columns - 0.5), ylim=(rows - 0.5, -0.5), aspect="equal")


def _draw_band(panel: Panel, series: list[Series], diagram: Diagram) -> None:
    colours = [series[position].colour for position in series_index(series)[diagram.order]]
    rows = np.arange(len(colours))
    beside = panel.shifted(panel.ax.get_yaxis_transform(), 6, 0)
    band: dict[str, Any] = {
        "linewidth": 6,
        "capstyle": "butt",
        "clip_on": False,
        "antialiased": False,
    }
    panel.ax.vlines(np.ones(len(rows)), rows - 0.5, rows + 0.5, colours, transform=beside, **band)


def _write_profile(
    panel: Panel,
    cells: list[list[str]],
    depths: Floats,
    heads: list[tuple[str, int]],
    shares: Floats,
) -> None:
    pitch = panel.size[0] / len(heads)
    size = SMALL * min(1, pitch / room_for([cell for row in cells for cell in row]))
    above = panel.shifted(panel.ax.get_xaxis_transform(), 0, 3)
    for column, (name, members) in enumerate(heads):
        head = f"{fitted(name, pitch - 2, size)}\n({members:,})"
        panel.write((column, 1), head, size, ha="center", va="bottom", transform=above)
    beside = panel.shifted(panel.ax.get_yaxis_transform(), 26, 0)
    for row, share in enumerate(shares):
        panel.write(
            (1, row), f"{share:.0%}", size, MUTED, ha="right", va="center", transform=beside
        )
        for column, cell in enumerate(cells[row]):
            colour = "white" if abs(depths[row, column]) > 0.75 else "black"
            panel.write((column, row), cell, size, colour, ha="center", va="center")
