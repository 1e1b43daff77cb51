"""People and items on one map."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.core.phrases import p_equals
from proxmap.plot.labelling import Tag, most_telling
from proxmap.plot.looks import current, styled
from proxmap.plot.panel import part_of
from proxmap.plot.plane import Plane
from proxmap.plot.style import FAINT, INK, NORMAL, SMALL, Series
from proxmap.scaling.unfolding.result import KEPT, Unfolding

# More names would hide the items.
_NAMED_PEOPLE, _NAMED_ITEMS = 20, 60


@styled
def draw_unfolding(
    result: Analysis | Unfolding, ax: Axes | None = None, *, axes: Sequence[int] = (0, 1)
) -> Axes:
    """Draw the items, and the people by whether their order is kept better than by chance.

    People are named if there are 20 or fewer. Above 3,000 it shows their density.

    Parameters
    ----------
    result : Analysis or Unfolding
    ax : matplotlib.axes.Axes, optional
    axes : pair of int
        The two axes to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> u = pm.unfold([[1, 2, 3, 4], [2, 1, 3, 4], [4, 2, 1, 3], [4, 3, 2, 1]], best="low")
    >>> pm.plot.unfolding(u).get_title("left")
    'Ordinal unfolding of 4 people and 4 items'
    """
    found = part_of(result, Unfolding, "unfolding", "no unfolding: ask for one with `best`")
    people, is_kept = len(found.row_labels), found.p_values <= KEPT
    items = people + found.items_by_liking
    usual, marked = current().contrast()
    series = [
        Series("People, order kept", usual, "o", np.flatnonzero(is_kept), is_group=False),
        Series("No better than chance", FAINT, "o", np.flatnonzero(~is_kept), False, True),
        Series("Items", marked, "D", items),
    ]
    caption = (
        "A person lies nearest to what they like best. Orders are kept with a mean rank "
        f"correlation of {found.mean_spearman:.2f}, against {found.chance_spearman:.2f} for "
        f"shuffled answers ({p_equals(found.p_value)})"
        + (": the map shows nothing but chance." if found.p_value > KEPT else ".")
    )
    shown = [each for each in series if len(each.members)]
    plane = Plane(ax, found, shown, found.title, caption, axes=axes)
    if plane.is_crowded:
        # The items stand out from the crowd, and their names may cover it.
        spots = plane.points[items]
        plane.panel.draw_dots(spots, 5, marked, marker="D", linewidths=0.6, zorder=2.6)
        plane.marks, plane.radius = [spots], 3
    size, ink = NORMAL if len(items) <= 25 else SMALL, INK if plane.is_crowded else marked
    for at in most_telling(plane.points[items], [0], np.arange(len(items)), _NAMED_ITEMS):
        plane.tags.append(
            Tag(found.labels[items[at]], plane.points[items[at]], "object", ink, size)
        )
    named = found.row_labels.order.tolist() if people <= _NAMED_PEOPLE else []
    return plane.finish_naming(named, len(items) + len(named))
