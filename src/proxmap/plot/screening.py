"""The correlations of a table's features."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from proxmap.analysis.result import Analysis
from proxmap.analysis.tables import number
from proxmap.plot.looks import styled
from proxmap.plot.panel import Panel, part_of, room_for
from proxmap.plot.style import INK, LEAST_PITCH, SMALL, TINIEST
from proxmap.ranking.screening import Screening

# So many features have their correlations written out, and so many are drawn.
_WRITTEN, _DRAWN = 16, 60
_WIDEST, _PITCH = 440, 27
# White figures are easier to read on a correlation of this size.
_DARK = 0.7


@styled
def draw_correlations(result: Analysis | Screening, ax: Axes | None = None) -> Axes:
    """Draw the features' correlations, with each central feature followed by its satellites.

    Above 60 features it shows the first 60 in that order.

    Parameters
    ----------
    result : Analysis or Screening
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.correlations(pm.screen(pm.example("regions"))).get_title("left")
    'Correlations of the features'
    """
    found = part_of(result, Screening, "screening", "no screening: `screen` makes one of a table")
    blocks = [[name, *others] for name, others in found.satellites.items()]
    ordered = list(dict.fromkeys([*(name for block in blocks for name in block), *found.flat]))
    places = [found.columns.positions[name] for name in ordered[:_DRAWN]]
    cells, count = found.correlations[np.ix_(places, places)], len(places)
    marks = dict.fromkeys(found.flat, " (flat)") | dict.fromkeys(found.suggested, " *")
    names = [name + marks.get(name, "") for name in ordered[:_DRAWN]]
    caption = (
        "A frame holds a suggested feature (*) and those that it stands for, at |r| above "
        f"{found.threshold:g}."
    )
    caption += f" {count} of {len(ordered):,} features are shown." * (count < len(ordered))
    side, room = min(_PITCH * count, _WIDEST), room_for(names)
    shades = ListedColormap(colormaps["RdBu_r"](np.linspace(0.05, 0.95, 255)))
    scale = ScalarMappable(Normalize(-1, 1), shades)
    margins: dict[str, Any] = {
        "scale": ("Correlation", scale),
        "left": room,
        "top": room if room > side / count else 12,
        "bottom": 4,
        "least": min(side, LEAST_PITCH * count),
        "shaped": True,
    }
    panel = Panel(ax, "Correlations of the features", caption, size=(side, side), **margins)
    panel.name_axes(None, None)
    edges = np.arange(count + 1) - 0.5
    colours = scale.to_rgba(np.nan_to_num(cells))
    panel.ax.pcolormesh(edges, edges, colours, edgecolors="white", linewidth=0.3)
    ends = np.cumsum([0, *map(len, blocks)]).clip(max=count) - 0.5
    for low, high in np.column_stack([ends[:-1], ends[1:]]):
        frame = [low, high, high, low, low], [low, low, high, high, low]
        panel.ax.plot(*frame, color=INK, linewidth=1, clip_on=False)
    size = min(SMALL, panel.size[0] / count / 3.6)
    for (row, column), r in np.ndenumerate(
        cells if count <= _WRITTEN and size >= TINIEST else cells[:0]
    ):
        if row != column and not np.isnan(r):
            colour = "white" if abs(r) > _DARK else "black"
            panel.write((column, row), number(r, 2), size, colour, ha="center", va="center")
    panel.name_rows(names)
    panel.name_columns(names)
    return panel.ax
