"""The map of what a model accounts for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.clustering.quality import as_grouping
from proxmap.core.phrases import percent
from proxmap.inference.dbrda import RedundancyMap
from proxmap.plot.looks import styled
from proxmap.plot.maps import Overlay
from proxmap.plot.panel import part_of
from proxmap.plot.plane import Plane
from proxmap.plot.style import series_of

# A longer formula would not fit the title.
_LONGEST_FORMULA = 45


@styled
def draw_dbrda(
    result: Analysis | RedundancyMap,
    ax: Axes | None = None,
    *,
    labels: bool = False,
    axes: Sequence[int] = (0, 1),
) -> Axes:
    """Draw a dbRDA: the objects in the colours of the first factor, and the other variables.

    Parameters
    ----------
    result : Analysis or RedundancyMap
    ax : matplotlib.axes.Axes, optional
    labels : bool
        Whether to name the objects, as many as fit.
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> d, sites = pm.dissimilarities(pm.example("meadows"), "bray"), pm.example("meadows-sites")
    >>> pm.plot.dbrda(pm.dbrda(d, "moisture + management", metadata=sites)).get_title("left")
    'dbRDA of moisture + management'
    """
    lacking = "no dbRDA: it needs a formula of more than one factor as `by`"
    found = part_of(result, RedundancyMap, "dbrda", lacking)
    shown, test = replace(found, coordinates=found.scores), found.test
    coloured_by = next((term.name for term in test.terms.values() if term.levels), "")
    overlay = Overlay(found.variables.vectors, found.variables.factors, [coloured_by])
    # The analysis's own groups are in the order of its map.
    by = result.by if isinstance(result, Analysis) else None
    groups = as_grouping(by, found.labels) if by and by.method == coloured_by else test.groups
    held = f", after {percent(found.conditioned)} for the conditions" if found.conditioned else ""
    caption = (
        f"The model accounts for {percent(found.explained)} of the variation{held}. The axes are "
        f"chosen to show its effects, and so are no evidence of them. {overlay.caption()}"
    )
    formula = " + ".join(test.terms)
    plane = Plane(
        ax,
        shown,
        series_of(groups if coloured_by else None, len(found.labels)),
        f"dbRDA of {formula if len(formula) <= _LONGEST_FORMULA else 'the model'}",
        caption.strip(),
        axes=axes,
        legend_title=coloured_by,
        also=np.vstack([overlay.headroom(shown), np.zeros(2)]),
    )
    names = [f"dbRDA {at + 1} ({percent(found.shares[at])})" for at in plane.axes[: found.dims]]
    plane.panel.name_axes(names[0], names[1] if found.dims > 1 else None)
    overlay.draw(plane)
    return plane.finish(labels=labels)
