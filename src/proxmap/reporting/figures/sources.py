"""Several sources: how each weighs the axes, and who fits worst."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.errors import InputError
from proxmap.model.labels import Labels
from proxmap.reporting.figures.choosing import part_of
from proxmap.reporting.figures.labelling import Labelling, Tag, most_telling
from proxmap.reporting.figures.palette import BLUE, FAINT, INK
from proxmap.reporting.figures.panel import Panel, room_for
from proxmap.reporting.figures.projection import checked_axes

if TYPE_CHECKING:
    from proxmap.scaling.indscal import IndividualMap

_MOST_BARS = 25


def draw_source_weights(
    result: "Analysis | IndividualMap", ax: Axes | None = None, *, axes: Sequence[int] = (0, 1)
) -> Axes:
    """Draw each source's weights on two axes of the common map.

    Parameters
    ----------
    result : Analysis or IndividualMap
    ax : matplotlib.axes.Axes, optional
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> people = [[3, 4, 5 + i / 9, 5, 4 - i / 7, 3] for i in range(4)]
    >>> pm.plot.source_weights(pm.indscal(people)).get_xlabel()
    'Weight on dimension 1'
    """
    found = _individual(result)
    if found.dims == 1:
        raise InputError("Sources' weights need a map of two dimensions or more. Raise `dims`.")
    shown = checked_axes(axes, found.dims)
    points, names = found.source_weights[:, shown], Labels(found.source_names)
    caption = (
        "The axes are those of the INDSCAL map. A source on the dashed line weighs both alike; "
        "one far from it judges mostly by one of them."
    )
    panel = Panel(ax, "Weights of the sources", caption, size=(290, 290))
    margin = max(0.14 * np.ptp(points), 0.02 * points.max())
    limits = (points.min() - margin, points.max() + margin)
    panel.ax.set(xlim=limits, ylim=limits, aspect="equal")
    panel.name_axes(*(f"Weight on dimension {axis + 1}" for axis in shown))
    panel.ax.plot(limits, limits, color=FAINT, linewidth=0.7, dashes=(4, 2.5))
    diameter = 5.5 if len(points) <= 100 else 3.5
    panel.draw_dots(points, diameter, BLUE, edgecolors="white", linewidths=0.4)
    worst = np.argsort(-found.source_stress, kind="stable")[:3].tolist()
    tags = [Tag(names[i], points[i]) for i in most_telling(points, worst, names.order, 50)]
    diagonal = np.array([[(limits[0],) * 2, (limits[1],) * 2]])
    Labelling(panel, tags, points, objects=len(points), radius=diameter / 2, lines=diagonal)
    return panel.ax


def draw_source_stress(result: "Analysis | IndividualMap", ax: Axes | None = None) -> Axes:
    """Draw the stress of the 25 sources that fit worst.

    Parameters
    ----------
    result : Analysis or IndividualMap
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> people = [[3, 4, 5 + i / 9, 5, 4 - i / 7, 3] for i in range(4)]
    >>> pm.plot.source_stress(pm.indscal(people)).get_xlabel()
    'Stress-1'
    """
    found = _individual(result)
    everyone, stress = Labels(found.source_names), found.source_stress
    rows = np.lexsort((everyone.ranks, -stress.round(9)))[:_MOST_BARS]
    names = everyone.take(rows)
    caption = "Each source against the common map, under its own weights. "
    caption += f"The dashed line is the stress of all together, {found.stress1:.3f}."
    caption += f" The worst {len(rows)} of {len(stress):,} are shown." * (len(rows) < len(stress))
    size = (260, max(60, 11 * len(rows)))
    panel = Panel(ax, "Sources that fit worst", caption, size=size, left=room_for(names))
    panel.draw_bars(stress[rows], BLUE)
    panel.ax.axvline(found.stress1, color=INK, linewidth=0.7, dashes=(4, 2.5))
    panel.name_rows(names)
    panel.name_axes("Stress-1", None)
    return panel.ax


def _individual(result: Any) -> "IndividualMap":
    from proxmap.scaling.indscal import IndividualMap

    return part_of(result, IndividualMap, "individual", "only one source")
