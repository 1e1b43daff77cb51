"""The dendrite and the balls, drawn on the map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.analysis.tables import number
from proxmap.clustering.balls import BallGrouping
from proxmap.clustering.cuts import Cut
from proxmap.clustering.dendrite import Dendrite
from proxmap.core.arrays import Integers
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.errors import counted
from proxmap.plot.labelling import Tag
from proxmap.plot.legends import line_key, ring_key
from proxmap.plot.looks import RED, styled
from proxmap.plot.maps import notable
from proxmap.plot.panel import part_of
from proxmap.plot.plane import CROWD, Plane, checked_axes, circle, projected
from proxmap.plot.style import BACKDROP, MUTED, Series, series_index, series_of
from proxmap.plot.trees import PARTS, groups_of_cut, tree_and_cut
from proxmap.scaling.result import Map

_ALL_LENGTHS_UP_TO = 12


@styled
def draw_dendrite_map(
    result: Analysis | Map,
    ax: Axes | None = None,
    *,
    tree: Dendrite | None = None,
    cut: Cut | None = None,
    axes: Sequence[int] = (0, 1),
) -> Axes:
    """Draw the dendrite on the map, with the cut arcs dashed.

    Parameters
    ----------
    result : Analysis or Map
    ax : matplotlib.axes.Axes, optional
    tree : Dendrite, optional
        Needed with a `Map`.
    cut : Cut, optional
        One of the tree's cuts. An analysis has its own.
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> d = pm.Dissimilarities([3, 4, 5], labels="ABC")
    >>> tree = pm.dendrite(d)
    >>> pm.plot.dendrite_map(pm.mds(d), tree=tree, cut=tree.cut(groups=2)).get_title("left")
    'Dendrite on the map'
    """
    fitted = part_of(result, Map, "map")
    tree, cut = tree_and_cut(tree or result, cut)
    where = _on_map(result, fitted, tree.labels)
    arcs, deleted = tree.arcs, np.empty(0, dtype=int) if cut is None else cut.deleted
    keys = [(line_key(MUTED), "Arc")]
    keys += [(line_key(RED, dashes=(3, 2)), "Cut arc")] if len(deleted) else []
    numbered = np.arange(len(arcs)) if len(arcs) < _ALL_LENGTHS_UP_TO else deleted
    numbered = numbered[:_ALL_LENGTHS_UP_TO] if len(where) <= CROWD else numbered[:0]
    caption = (
        f"Arcs join the objects by the shortest tree in the data, of length {number(tree.length)}; "
        "one that crosses the map shows where the map misleads."
        + (" Numbers are lengths in the data." if len(numbered) else "")
        + _sample_remark(where, fitted)
    )
    series = _series(groups_of_cut(result, cut), where, fitted)
    title = "Dendrite on the map"
    plane = Plane(ax, fitted, series, title, caption, axes=axes, keys=keys, legend_title=PARTS)
    segments = plane.points[where[np.column_stack([arcs.first, arcs.second])]]
    weight = float(np.clip(2 / len(where) ** 0.24, 0.08, 1))
    plane.draw_lines(np.delete(segments, deleted, axis=0), MUTED + "b0", weight)
    plane.draw_lines(segments[deleted], RED, 1.1, dashed=True)
    lengths = [
        Tag(number(arcs.lengths[i]), segments[i].mean(0), "length", RED if i in deleted else MUTED)
        for i in numbered
    ]
    return plane.finish(notable(result), last=lengths)


@styled
def draw_balls(
    result: Analysis | Map,
    ax: Axes | None = None,
    *,
    balls: BallGrouping | None = None,
    axes: Sequence[int] = (0, 1),
) -> Axes:
    """Draw the balls on the map, with a spoke from each centre to its members.

    Parameters
    ----------
    result : Analysis or Map
    ax : matplotlib.axes.Axes, optional
    balls : BallGrouping, optional
        Needed with a `Map`.
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> d = pm.Dissimilarities([3, 4, 5], labels="ABC")
    >>> pm.plot.balls(pm.mds(d), balls=pm.balls(d)).get_title("left")
    '2 balls of radius 4'
    """
    fitted = part_of(result, Map, "map")
    found = part_of(balls or result, BallGrouping, "groups.balls", "no balls")
    where = _on_map(result, fitted, found.labels)
    series = _series(found, where, fitted)
    # Only a ratio map is in the unit of the radius, and only a good one keeps to it.
    circled = fitted.transformation.is_proportional and fitted.dims == 2 and fitted.stress1 <= 0.1
    caption = (
        "Each member is within the radius of its centre in the data"
        + ("; circles show that radius, as nearly as the map allows." if circled else ".")
        + _sample_remark(where, fitted)
    )
    title = f"{counted(len(found.names), 'ball')} of radius {number(found.radius)}"
    keys = [(ring_key(), "Centre")]
    centres = where[found.centres]
    colours = np.array([each.colour for each in series])[series_index(series)]
    is_coloured = np.array([each.is_group for each in series])[series_index(series)]
    ringed = centres[is_coloured[centres] | (len(fitted.labels) <= CROWD)]
    around = ringed[is_coloured[ringed]] if circled else ringed[:0]
    circles = (
        projected(fitted, checked_axes(axes, fitted.dims))[around, None] + found.radius * circle()
    )
    view: dict[str, Any] = {"axes": axes, "also": circles.reshape(-1, 2)}
    plane = Plane(ax, fitted, series, title, caption, keys=keys, legend_title="Ball", **view)
    if not plane.is_crowded:
        spokes = plane.points[np.column_stack([centres[found.membership], where])]
        plane.draw_lines(spokes, [f"{colour}80" for colour in colours[where]], 0.6)
    for corners, colour in zip(circles, colours[around], strict=True):
        plane.draw_shape(corners, colour, fill=0.04)
    plane.radius = plane.diameter / 2 + 2.2
    plane.panel.draw_rings(plane.points[ringed], 2 * plane.radius)
    if len(where) <= 25:
        return plane.finish(ringed.tolist())
    return plane.finish_naming(ringed[:60].tolist(), len(ringed))


def _on_map(result: Any, fitted: Map, labels: Labels) -> Integers:
    """Return where the grouped objects, which may be a sample, stand on the map."""
    if labels is fitted.labels:
        return np.arange(len(labels))
    findings = result.groups if isinstance(result, Analysis) else None
    if findings and findings.sample is not None and fitted.labels.take(findings.sample) == labels:
        return findings.sample
    return labels.find_in(fitted.labels, "The map")


def _series(groups: Grouping | None, where: Integers, fitted: Map) -> list[Series]:
    series = [each._replace(members=where[each.members]) for each in series_of(groups, len(where))]
    if len(where) < len(fitted.labels):
        rest = np.delete(np.arange(len(fitted.labels)), where)
        series.append(Series("Not in the sample", BACKDROP, "o", rest, False, is_backdrop=True))
    return series


def _sample_remark(where: Integers, fitted: Map) -> str:
    return (
        f" Only a sample of {len(where):,} objects was grouped so."
        if len(where) < len(fitted.labels)
        else ""
    )
