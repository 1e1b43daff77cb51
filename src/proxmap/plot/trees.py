"""The dendrite as a diagram of its own, and its arcs in order of length."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba

from proxmap.analysis.result import Analysis
from proxmap.analysis.tables import number
from proxmap.clustering.cuts import Cut
from proxmap.clustering.dendrite import Dendrite
from proxmap.core.arrays import Floats, Integers
from proxmap.core.grouping import Grouping
from proxmap.errors import InputError
from proxmap.plot.legends import line_key, marker_key, series_keys
from proxmap.plot.looks import RED, current, styled
from proxmap.plot.panel import EDGE, Panel, bar_chart, part_of
from proxmap.plot.style import FAINT, MUTED, SMALL, fitted, series_index, series_of, width_of
from proxmap.scaling.result import Map

#: The heading of a cut's groups, which need not be those of the map.
PARTS = "Dendrite's group"
_PAGE = np.array([560.0, 680.0])
_ARC_LIMITS = (100, 30, 20, 12, 5)
_BOX_HEIGHT = 11.0
_MOST_ZOOM = 1.3
_MOST_BARS = 30


class _Drawing(NamedTuple):
    """Boxes for the parts that some arcs join, in points from the top left corner."""

    arcs: Integers
    ends: Integers
    parts: Integers
    names: list[str]
    centres: Floats
    halves: Floats
    #: The axis along which the layers follow each other.
    along: int
    #: The length of an arc's straight last stretch, beside which its number stands.
    leg: float

    @property
    def size(self) -> Floats:
        return np.add((self.centres + self.halves).max(axis=0), (16 * self.along + 1, 1))


@styled
def draw_dendrite(
    result: Analysis | Dendrite, ax: Axes | None = None, *, cut: Cut | None = None
) -> Axes:
    """Draw the dendrite as a tree, with each arc's length and the cut arcs dashed.

    A tree too large for a page keeps its cut arcs and its longest, and shows each part between
    them as one box.

    Parameters
    ----------
    result : Analysis or Dendrite
    ax : matplotlib.axes.Axes, optional
    cut : Cut, optional
        One of the tree's cuts. An analysis has its own.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> tree = pm.dendrite(pm.Dissimilarities([3, 4, 5], labels="ABC"))
    >>> pm.plot.dendrite(tree, cut=tree.cut(groups=2)).get_title("left")
    'Dendrite of length 7'
    """
    tree, cut = tree_and_cut(result, cut)
    deleted = np.empty(0, dtype=int) if cut is None else cut.deleted
    drawing = _drawing_that_fits(tree, deleted)
    series = series_of(groups_of_cut(result, cut), len(tree.labels))
    caption = "Numbers are the arcs' lengths, which are not drawn to scale."
    if len(drawing.names) < len(tree.labels):
        caption += (
            f" Only {len(drawing.arcs):,} of {len(tree.arcs):,} arcs are shown, first the cut "
            "and then the longest. The others join the objects within a box."
        )
    keys = [(line_key(RED, dashes=(3, 2)), "Cut arc")] if len(deleted) else []
    size = drawing.size * np.clip((0.6 * _page() / drawing.size).min(), 1, _MOST_ZOOM)
    panel = Panel(
        ax,
        f"Dendrite of length {number(tree.length)}",
        caption + _sample_remark(result),
        size=(max(size[0], 230), max(size[1], 12 * len(series) + 25)),
        least=drawing.size[0],
        left=0,
        right=10,
        bottom=6,
        legend=[*series_keys(series), *keys],
        legend_title=PARTS if len(series) > 1 else "",
    )
    panel.name_axes(None, None)
    zoom = min(_MOST_ZOOM, *(panel.size / drawing.size))
    width, height = np.array(panel.size) / zoom
    left = (drawing.size[0] - width) / 2 - 0.5
    panel.ax.set(xlim=(left, left + width), ylim=(height, -0.5))
    _draw_arcs(panel, drawing, tree, np.isin(drawing.arcs, deleted), zoom)
    index = series_index(series)
    kinds = [np.unique(index[drawing.parts == part]) for part in range(len(drawing.names))]
    colours = [series[kind[0]].colour if len(kind) == 1 else FAINT for kind in kinds]
    _draw_boxes(panel, drawing, colours, zoom)
    return panel.ax


@styled
def draw_arcs(
    result: Analysis | Dendrite, ax: Axes | None = None, *, cut: Cut | None = None
) -> Axes:
    """Draw the dendrite's 30 longest arcs as bars, with the cut marked.

    Parameters
    ----------
    result : Analysis or Dendrite
    ax : matplotlib.axes.Axes, optional
    cut : Cut, optional
        One of the tree's cuts. An analysis has its own.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.arcs(pm.dendrite(pm.Dissimilarities([3, 4, 5]))).get_xlabel()
    'Length'
    """
    tree, cut = tree_and_cut(result, cut)
    arcs, deleted = tree.arcs, np.empty(0, dtype=int) if cut is None else cut.deleted
    if not len(arcs):
        raise InputError("This dendrite has no arcs to draw.")
    # A cut that spares small parts may delete arcs far down the list.
    others = np.setdiff1d(np.arange(min(len(arcs), _MOST_BARS)), deleted)
    rows = np.sort(np.concatenate([deleted, others])[:_MOST_BARS])
    is_cut = np.isin(rows, deleted)
    names = [" – ".join(fitted(end, 60, SMALL) for end in arcs[row][:2]) for row in rows.tolist()]
    if rows[-1] >= len(rows):
        names = [f"{name} ({row + 1:,})" for name, row in zip(names, rows, strict=True)]
    usual, marked = current().contrast()
    keys = [(marker_key(marked, "s"), "Cut"), (marker_key(usual, "s"), "Kept")] * bool(len(deleted))
    title = "Arcs of the dendrite, from the longest"
    caption = _arcs_caption(len(arcs), rows, cut) + _sample_remark(result)
    bars = bar_chart(ax, title, caption, names, arcs.lengths[rows], "Length", is_cut, keys)
    if 0 < len(deleted) < len(rows) and is_cut[: len(deleted)].all():
        bars.axhline(len(deleted) - 0.5, color=marked, linewidth=0.7, dashes=(4, 2.5))
    return bars


def tree_and_cut(result: Any, cut: Cut | None) -> tuple[Dendrite, Cut | None]:
    """Return a result's dendrite, and the cut to show: the one given, or an analysis's own."""
    if isinstance(result, Map):
        raise InputError("A map has no dendrite of its own. Give one as `tree`.")
    tree = part_of(result, Dendrite, "groups.tree", "no dendrite")
    if cut is None:
        return tree, result.groups.cut if isinstance(result, Analysis) and result.groups else None
    if not isinstance(cut, Cut) or cut.labels != tree.labels:
        raise InputError("`cut` must be a cut of this very dendrite, such as ``tree.cut()``.")
    return tree, cut


def groups_of_cut(result: Any, cut: Cut | None) -> Grouping | None:
    """Return a cut's groups. Those of a sample are numbered as the analysis numbers them."""
    found = result.groups if isinstance(result, Analysis) else None
    if found is None or found.sample is None or cut is not found.cut:
        return cut
    chosen = found.grouping
    if found.chosen.grouping is not cut:
        return cut
    membership = chosen.membership[found.sample]
    return Grouping(labels=found.cut.labels, membership=membership, names=chosen.names, method="")


def _sample_remark(result: Any) -> str:
    if isinstance(result, Analysis) and result.groups and result.groups.sample is not None:
        return f" The tree is that of a sample of {len(result.groups.sample):,} objects."
    return ""


def _arcs_caption(count: int, rows: Integers, cut: Cut | None) -> str:
    sentences = ["A sharp drop in length is a sign of real groups."]
    if len(rows) < count:
        sentences.append(f"{len(rows)} of {count:,} arcs are shown.")
    if rows[-1] >= len(rows):
        sentences.append("Brackets give each arc's place in the order.")
    if cut is not None and not len(cut.deleted):
        sentences.append("No arc was cut.")
    elif cut is not None and cut.min_size > 1:
        sentences.append(
            f"The cut spares arcs that would leave fewer than {cut.min_size:,} objects."
        )
    return " ".join(sentences)


def _page() -> Floats:
    width = current().width
    return np.array([width - 2 * EDGE - 10, _PAGE[1]]) if width else _PAGE


def _drawing_that_fits(tree: Dendrite, deleted: Integers) -> _Drawing:
    count, page = len(tree.arcs), _page()
    by_interest = np.concatenate([deleted, np.delete(np.arange(count), deleted)])
    for limit in _ARC_LIMITS[count > _ARC_LIMITS[0] :]:
        for from_middle in (False, True):
            drawings = _drawings(tree, by_interest[:limit], from_middle)
            best = min(drawings, key=lambda each: (each.size / page).max())
            if (best.size <= page).all():
                return best
    return best


def _drawings(tree: Dendrite, shown: Integers, from_middle: bool) -> list[_Drawing]:
    """Lay out the parts between some arcs, downward and sideways."""
    ranks = tree.labels.ranks
    all_ends = ranks[np.column_stack([tree.arcs.first, tree.arcs.second])]
    # Parts are numbered by their first objects in the order of labels, whatever the rows' order.
    parts = tree.arcs.parts_without(shown)[tree.labels.order]
    lowest, parts = np.unique(np.unique(parts, return_index=True)[1][parts], return_inverse=True)
    names = [
        fitted(tree.labels[first], 85, SMALL) + (f" and {size - 1:,} more" if size > 1 else "")
        for first, size in zip(tree.labels.order[lowest], np.bincount(parts), strict=True)
    ]
    halves = np.array([(max(width_of(name, SMALL) + 5, 14), _BOX_HEIGHT) for name in names]) / 2
    ends = parts[all_ends[shown]]
    label = max((width_of(number(x), SMALL - 1) for x in tree.arcs.lengths[shown]), default=0) + 3
    drawings = []
    for along in (1, 0):
        breadths = np.maximum(2 * halves[:, 0] + 7, label + 9) if along else 2 * halves[:, 1] + 4
        layers, across = layered(ends, breadths, from_middle=from_middle)
        depths = np.array([2 * halves[layers == k, along].max() for k in range(layers.max() + 1)])
        leg = 11 if along else label + 4
        gap = leg + (9 if along else 24)
        middles = np.cumsum(depths + gap) - gap - depths / 2
        centres = np.column_stack([middles[layers], across])[:, :: -1 if along else 1]
        boxes = halves if along else np.column_stack([depths[layers] / 2, halves[:, 1]])
        centres = centres - (centres - boxes).min(axis=0)
        drawings.append(_Drawing(shown, ends, parts[ranks], names, centres, boxes, along, leg))
    return drawings


def _draw_arcs(
    panel: Panel, drawing: _Drawing, tree: Dendrite, is_cut: np.ndarray, zoom: float
) -> None:
    depth = drawing.centres[drawing.ends, drawing.along]
    ends = np.take_along_axis(drawing.ends, np.argsort(depth, axis=1), axis=1)
    segments = drawing.centres[ends]
    segments[..., drawing.along] += drawing.halves[ends, drawing.along] * (1, -1)
    knees = segments[:, 1] - np.eye(2)[drawing.along] * drawing.leg
    paths = np.stack([segments[:, 0], knees, segments[:, 1]], axis=1)
    kept = LineCollection(list(paths[~is_cut]), colors=MUTED, linewidths=0.7)
    cut = LineCollection(list(paths[is_cut]), colors=RED, linewidths=1.1)
    cut.set_linestyle((0, (2, 1.3)))
    for lines in kept, cut:
        panel.ax.add_collection(lines, autolim=False)
    offset, side = ((2, -5), "left") if drawing.along else ((-drawing.leg / 2, -4.5), "center")
    for spot, arc, is_red in zip(segments[:, 1] + offset, drawing.arcs, is_cut, strict=True):
        text, colour = number(tree.arcs.lengths[arc]), RED if is_red else MUTED
        panel.write(spot, text, (SMALL - 1) * zoom, colour, ha=side, va="center")


def _draw_boxes(panel: Panel, drawing: _Drawing, colours: list[str], zoom: float) -> None:
    signs = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    boxes = PolyCollection(
        list(drawing.centres[:, None] + drawing.halves[:, None] * signs),
        facecolors=[to_rgba(colour, 0.16) for colour in colours],
        edgecolors=colours,
        linewidths=0.7,
        clip_on=False,
    )
    panel.ax.add_collection(boxes, autolim=False)
    for centre, name in zip(drawing.centres, drawing.names, strict=True):
        panel.write(centre, name, SMALL * zoom, ha="center", va="center")


class _Branch(NamedTuple):
    """A laid-out subtree: its nodes' offsets from its root, and its outline in each layer."""

    offsets: dict[int, float]
    low: list[float]
    high: list[float]


def layered(ends: Integers, breadths: Floats, *, from_middle: bool) -> tuple[Integers, Floats]:
    """Return each node's layer, and its centre within the layer, where it takes up its breadth.

    The longest path runs straight through the layers, from one end or `from_middle`, and side
    branches are packed against it. The trees of a forest stand side by side.
    """
    neighbours: list[list[int]] = [[] for _ in breadths]
    for a, b in ends.tolist():
        neighbours[a].append(b)
        neighbours[b].append(a)
    layers, centres = np.full(len(breadths), -1), np.zeros(len(breadths))
    edge = 0.0
    for node in range(len(breadths)):
        if layers[node] >= 0:
            continue
        path = _farthest_path(neighbours, _farthest_path(neighbours, node)[-1])
        root = path[len(path) // 2 if from_middle else -1]
        branch = _branch(root, -1, 0, neighbours, breadths, layers)
        shift = edge - min(branch.low)
        centres[list(branch.offsets)] = np.array(list(branch.offsets.values())) + shift
        edge = shift + max(branch.high)
    return layers, centres


def _farthest_path(neighbours: list[list[int]], start: int) -> list[int]:
    paths = [[start]]
    for path in paths:
        paths.extend([*path, node] for node in neighbours[path[-1]] if node not in path[-2:])
    return paths[-1]


def _branch(
    node: int,
    parent: int,
    layer: int,
    neighbours: list[list[int]],
    breadths: Floats,
    layers: Integers,
) -> _Branch:
    layers[node] = layer
    children = [
        _branch(child, node, layer + 1, neighbours, breadths, layers)
        for child in neighbours[node]
        if child != parent
    ]
    offsets: dict[int, float] = {node: 0.0}
    low: list[float] = []
    high: list[float] = []
    for child in sorted(children, key=lambda branch: -len(branch.low)):
        depth = len(child.low)
        after = max((h - c for h, c in zip(high, child.low, strict=False)), default=0.0)
        before = min((e - c for e, c in zip(low, child.high, strict=False)), default=0.0)
        # Sides alternate between layers when they are equally near, which balances the tree.
        shift = after if after + before < (1 if layer % 2 else -1) else before
        offsets.update({each: offset + shift for each, offset in child.offsets.items()})
        if not low:
            low, high = list(child.low), list(child.high)
        elif shift == after:
            high[:depth] = [edge + shift for edge in child.high]
        else:
            low[:depth] = [edge + shift for edge in child.low]
    return _Branch(offsets, [-breadths[node] / 2, *low], [breadths[node] / 2, *high])
