"""The dendrogram of a hierarchy."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from proxmap.analysis.result import Analysis
from proxmap.clustering.hierarchy import Hierarchy
from proxmap.clustering.quality import as_grouping
from proxmap.core.grouping import Grouping
from proxmap.errors import InputError
from proxmap.plot.legends import series_keys
from proxmap.plot.looks import styled
from proxmap.plot.panel import Panel, part_of, room_for
from proxmap.plot.style import MUTED, series_index, series_of

# So many rows of labels fit on a page.
_MOST_LEAVES = 60


@styled
def draw_dendrogram(
    result: Analysis | Hierarchy, ax: Axes | None = None, *, groups: Grouping | None = None
) -> Axes:
    """Draw the merges of a hierarchy at their heights, coloured by group.

    Of more than 60 objects only the top of the tree is drawn, and a row stands for a whole branch.

    Parameters
    ----------
    result : Analysis or Hierarchy
        An analysis has a hierarchy if its `grouping` is ward, average or complete.
    ax : matplotlib.axes.Axes, optional
    groups : Grouping, optional
        Such as one of the hierarchy's cuts. An analysis has its own.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> tree = pm.hierarchy(pm.Dissimilarities([3, 4, 5], labels="ABC"), "average")
    >>> pm.plot.dendrogram(tree, groups=tree.cut(2)).get_title("left")
    'Dendrogram by average linkage'
    """
    tree = part_of(result, Hierarchy, "groups.hierarchy", "no hierarchy")
    if groups is None and isinstance(result, Analysis) and result.groups:
        groups = result.groups.grouping
    if (n := len(tree.labels)) == 1:
        raise InputError("A hierarchy of one object has no merges to draw.")
    series = series_of(groups and as_grouping(groups, tree.labels), n)
    # For each object and then each merge: its series (−1 if mixed), and its first object by label.
    kinds, firsts = series_index(series).tolist(), tree.labels.ranks.tolist()
    halves = tree.linkage[:, :2].astype(np.int64).tolist()
    for a, b in halves:
        kinds.append(kinds[a] if kinds[a] == kinds[b] else -1)
        firsts.append(min(firsts[a], firsts[b]))
    lowest, leaves, waiting = max(n, 2 * n - _MOST_LEAVES), [], [2 * n - 2]
    while waiting:
        if (node := waiting.pop()) < lowest:
            leaves.append(node)
        else:
            waiting += sorted(halves[node - n], key=firsts.__getitem__, reverse=True)
    spots = {leaf: (0.0, float(row)) for row, leaf in enumerate(leaves)}
    lines, colours = [], []
    for node in range(lowest, 2 * n - 1):
        height, children = tree.linkage[node - n, 2], halves[node - n]
        spots[node] = height, sum(spots[child][1] for child in children) / 2
        for child in children:
            lines.append([spots[child], (height, spots[child][1]), spots[node]])
            colours.append(series[kinds[child]].colour if kinds[child] >= 0 else MUTED)
    names = [tree.labels[tree.labels.order[firsts[leaf]]] for leaf in leaves]
    for row, leaf in enumerate(leaves):
        names[row] += f" + {tree.linkage[leaf - n, 3] - 1:,.0f}" if leaf >= n else ""
    caption = f"Cophenetic correlation {tree.cophenetic_correlation:.3f}."
    if len(leaves) < n:
        caption += " A row with a number stands for a branch with so many more objects."
    panel = Panel(
        ax,
        f"Dendrogram by {tree.method} linkage".replace("ward", "Ward's"),
        caption,
        size=(260, max(60, 10 * len(leaves))),
        left=room_for(names),
        legend=series_keys(series),
        legend_title="Group" if len(series) > 1 else "",
    )
    panel.ax.add_collection(LineCollection(lines, colors=colours, linewidths=1))
    panel.ax.set_xlim(0, 1.03 * tree.linkage[-1, 2] or 1)
    panel.name_rows(names)
    panel.name_axes("Height", None)
    return panel.ax
