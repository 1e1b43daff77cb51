"""Points too many to draw one by one, as shaded cells."""

import numpy as np
from matplotlib.colors import to_rgba_array

from proxmap.model.arrays import Floats
from proxmap.reporting.figures.palette import BACKDROP, Series
from proxmap.reporting.figures.panel import Panel

#: More points than this would smear.
MOST_POINTS = 3000
_FAINTEST = 0.3


def draw_density(panel: Panel, points: Floats, series: list[Series]) -> None:
    """Fill the view with cells: the more points, the deeper, in the mean of their colours."""
    view = panel.ax.viewLim.frozen()
    cell = 1.5 if sum(len(each.members) for each in series) > 15_000 else 2.5
    shape = np.maximum(np.array(panel.size) // cell, 1).astype(int)
    cells = np.clip(((points - view.p0) / view.size * shape).astype(int), 0, shape - 1)
    flat = cells[:, 1] * shape[0] + cells[:, 0]
    counts = np.array([np.bincount(flat[each.members], None, shape.prod()) for each in series])
    total = counts.sum(axis=0)
    image = counts.T @ to_rgba_array([each.colour for each in series])
    image /= np.maximum(total, 1)[:, None]
    depth = np.log(np.maximum(total, 1)) / np.log(max(total.max(), 2))
    image[:, :3] *= (1 - (0 if series[0].colour == BACKDROP else 0.45) * depth**3)[:, None]
    # A lone point stays visible.
    image[:, 3] = np.where(total, np.minimum(_FAINTEST + depth, 1), 0)
    panel.ax.imshow(
        np.rint(image * 255).astype(np.uint8).reshape(shape[1], shape[0], 4),
        extent=(view.x0, view.x1, view.y0, view.y1),
        origin="lower",
        aspect=panel.ax.get_aspect(),
        interpolation="nearest",
        zorder=1.5,
    )
