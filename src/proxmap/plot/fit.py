"""How well a map fits: its pairs, objects, dimensions, eigenvalues and sources."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes

from proxmap.analysis.result import Analysis
from proxmap.core.labels import Labels
from proxmap.errors import InputError
from proxmap.inference.diagnostics import Diagnostics, diagnose
from proxmap.plot.labelling import Labelling, Tag, most_telling
from proxmap.plot.legends import line_key, ring_key
from proxmap.plot.looks import current, styled
from proxmap.plot.panel import Panel, bar_chart, part_of
from proxmap.plot.plane import MOST_POINTS, checked_axes, draw_density
from proxmap.plot.style import FAINT, INK, MUTED, SMALL, fitted, series_of, themed
from proxmap.scaling.dimensions import StressByDimension
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.scaling.classical import ClassicalMap
    from proxmap.scaling.indscal import IndividualMap

_MOST_BARS = 20
_FIRST_EIGENVALUES = 30
# Less misfit than this is rounding.
_EXACT = 1e-6
_MOST_SOURCES = 25


@styled
def draw_shepard(result: Analysis | Map | Diagnostics, ax: Axes | None = None) -> Axes:
    """Draw the Shepard diagram: each pair's distance on the map against its dissimilarity.

    The line is the disparities. Above 3,000 pairs it shows their density.

    Parameters
    ----------
    result : Analysis, Map or Diagnostics
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.shepard(pm.mds(pm.Dissimilarities([3, 4, 5]))).get_xlabel()
    'Dissimilarity in the data'
    """
    found = _diagnostics(result)
    pairs = found.shepard
    points = np.column_stack([pairs.dissimilarities, pairs.distances])
    count = len(points)
    is_exact = np.abs(pairs.distances - pairs.disparities).max() <= _EXACT * pairs.distances.max()
    worst = () if is_exact else found.worst_pairs[:3]
    caption = (
        (f"A sample of {count:,} pairs" if pairs.sampled else f"All {count:,} pairs")
        + (", shaded by density. " if count > MOST_POINTS else ". ")
        + "The line is the disparities; the spread around it is the stress."
        + (" The pairs that fit worst are ringed." if worst else "")
    )
    panel = Panel(ax, "Shepard diagram", caption, size=(300, 250), shaped=True)
    spots = np.array([(pair.dissimilarity, pair.distance) for pair in worst]).reshape(-1, 2)
    shown = np.vstack([points, spots])  # the worst pairs may lie beyond a sample
    top = shown.max(axis=0) + (shown.max(axis=0) == 0)
    start = shown[:, 0].min()
    start = 0 if start < 0.3 * top[0] else start - 0.05 * ((top[0] - start) or top[0])
    panel.ax.set(xlim=(start, top[0] + 0.05 * (top[0] - start)), ylim=(0, 1.1 * top[1]))
    panel.name_axes("Dissimilarity in the data", "Distance on the map")
    diameter = float(np.clip(11 / count**0.22, 2, 5))
    series = series_of(None, count)
    if count > MOST_POINTS:
        draw_density(panel, points, series)
    else:
        panel.draw_dots(
            points, diameter, series[0].colour, alpha=0.9 if count < 60 else 0.5, zorder=1.5
        )
    _, marked = panel.look.contrast()
    panel.ax.plot(pairs.dissimilarities, np.sort(pairs.disparities), color=marked, linewidth=1.2)
    panel.draw_rings(spots, 6)
    tags = [
        Tag(f"{fitted(pair.a, 52, SMALL)} – {fitted(pair.b, 52, SMALL)}", spot)
        for pair, spot in zip(worst, spots, strict=True)
    ]
    line = np.column_stack([pairs.dissimilarities, pairs.disparities])[:: 1 + count // 200]
    lines = np.stack([line[:-1], line[1:]], axis=1)
    Labelling(panel, tags, shown, objects=0, radius=3, lines=lines)
    return panel.ax


@styled
def draw_object_stress(result: Analysis | Map | Diagnostics, ax: Axes | None = None) -> Axes:
    """Draw the 20 objects that fit worst, with each one's share of the squared error.

    Parameters
    ----------
    result : Analysis, Map or Diagnostics
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.object_stress(pm.mds(pm.Dissimilarities([1, 1, 1, 2, 2, 2]))).get_title("left")
    'Stress per object'
    """
    found = _diagnostics(result)
    count = len(found.labels)
    shares = 100 * np.nan_to_num(found.object_share)
    rows = np.lexsort((found.labels.ranks, -shares.round(7)))[:_MOST_BARS]
    names = found.labels.take(rows)
    among = f"a sample of {count:,}" if found.sampled else f"{count:,}"
    caption = f"The {len(rows)} objects that fit worst, of {among}. " if len(rows) < count else ""
    caption += "The dashed line is an equal share; objects past twice that are marked."
    if np.nanmax(found.object_stress) < _EXACT:
        caption, shares = "The map fits every pair exactly.", np.zeros(count)
    name, is_marked = "Share of the squared error (%)", shares[rows] > 200 / count
    bars = bar_chart(ax, "Stress per object", caption, names, shares[rows], name, is_marked)
    bars.axvline(100 / count, color=themed(INK), linewidth=0.7, dashes=(4, 2.5))
    return bars


@styled
def draw_dimensions(result: Analysis | StressByDimension, ax: Axes | None = None) -> Axes:
    """Draw stress against the number of dimensions, beside the stress of random data.

    Parameters
    ----------
    result : Analysis or StressByDimension
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import numpy as np
    >>> import proxmap as pm
    >>> table = pm.Table(np.random.default_rng(0).normal(size=(12, 4)))
    >>> pm.plot.dimensions(pm.analyze(table)).get_ylabel()
    'Stress-1'
    """
    found = part_of(result, StressByDimension, "dimensions", "no stress by dimension")
    dims, stress = np.asarray(found.dims), np.asarray(found.stress)
    colour, _ = current().contrast()
    keys = [
        (line_key(colour, marker="o", markersize=4), "These data"),
        (line_key(MUTED, dashes=(3, 2)), "Random data"),
        (ring_key(), "Suggested"),
    ]
    caption = "The band runs from the mean stress of random data down to its 5% quantile."
    caption += f" From a sample of {found.objects:,} objects." if found.sampled else ""
    title = "Stress by dimension, against chance"
    panel = Panel(ax, title, caption, size=(240, 190), shaped=True, legend=keys)
    ax = panel.ax
    ax.fill_between(dims, found.chance_low, found.chance, color=FAINT, alpha=0.3, linewidth=0)
    ax.plot(dims, found.chance, ".", color=themed(MUTED), linewidth=1, markersize=3, dashes=(3, 2))
    ax.plot(dims, stress, "o-", color=colour, linewidth=1.3, markersize=4, clip_on=False)
    panel.draw_rings(np.column_stack([dims, stress])[dims == found.suggested], 9)
    top = np.nanmax([*stress, *found.chance])
    ax.set(xlim=(dims[0] - 0.4, dims[-1] + 0.4), ylim=(0, max(1.08 * top, 0.01)))
    panel.name_axes("Dimensions", "Stress-1", whole_x=True)
    ax.set_xticks(dims[:: 1 + len(dims) // 13])
    return ax


@styled
def draw_eigenvalues(result: "Analysis | ClassicalMap", ax: Axes | None = None) -> Axes:
    """Draw the eigenvalues of classical scaling, as shares of the sum of the positive ones.

    Parameters
    ----------
    result : Analysis or ClassicalMap
    ax : matplotlib.axes.Axes, optional

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.plot.eigenvalues(pm.classical(pm.Dissimilarities([3, 4, 5]))).get_xlabel()
    'Axis'
    """
    dims = part_of(result, Map, "map").dims
    values = getattr(result, "eigenvalues", None)
    if values is None:
        raise InputError("This result has no eigenvalues. Draw those of a map from `classical`.")
    shares = 100 * values / (values[values > 0].sum() or 1)
    has_negative = shares.min() < -_EXACT
    if not has_negative:
        shares = shares[: max(1, np.count_nonzero(shares > _EXACT))]
    places = np.arange(1, len(shares) + 1)
    held = "The first holds" if min(dims, len(shares)) == 1 else f"The first {dims} hold"
    caption = f"{held} {shares[:dims].clip(0).sum():.1f}%."
    if has_negative:
        caption += " Negative ones show that no space of any size holds these dissimilarities"
        caption += f" exactly; the lowest is −{-shares.min():.2g}%."
    if len(shares) > (2 if has_negative else 1) * _FIRST_EIGENVALUES:
        caption += f" {_FIRST_EIGENVALUES} of {len(shares):,} are shown."
        shares, places = shares[:_FIRST_EIGENVALUES], places[:_FIRST_EIGENVALUES]
    panel = Panel(ax, "Eigenvalues of classical scaling", caption, size=(300, 190), shaped=True)
    usual, marked = panel.look.contrast()
    colours = np.where(shares < 0, marked, np.where(places <= dims, usual, FAINT))
    width = min(0.7 * panel.size[0] / len(shares), 26) * panel.look.zoom
    panel.ax.vlines(places, 0, shares, colors=list(colours), linewidth=width, capstyle="butt")
    panel.ax.axhline(0, color=FAINT, linewidth=0.6)
    limits = (1.2 * shares.min() if has_negative else 0, 1.05 * shares.max() or 1)
    panel.ax.set(xlim=(0.3, len(shares) + 0.7), ylim=limits)
    panel.name_axes("Axis", "Share of the positive sum (%)", whole_x=True)
    return panel.ax


def _diagnostics(result: Any) -> Diagnostics:
    if isinstance(result, Map):
        return diagnose(result)
    return part_of(result, Diagnostics, "diagnostics", "too few objects to judge their fit")


@styled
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
    panel = Panel(ax, "Weights of the sources", caption, size=(290, 290), shaped=True)
    margin = max(0.14 * np.ptp(points), 0.02 * points.max())
    limits = (points.min() - margin, points.max() + margin)
    panel.ax.set(xlim=limits, ylim=limits, aspect="equal")
    panel.name_axes(*(f"Weight on dimension {axis + 1}" for axis in shown))
    panel.ax.plot(limits, limits, color=FAINT, linewidth=0.7, dashes=(4, 2.5))
    diameter = 5.5 if len(points) <= 100 else 3.5
    panel.draw_dots(points, diameter, panel.look.contrast()[0], linewidths=0.4)
    worst = np.argsort(-found.source_stress, kind="stable")[:3].tolist()
    tags = [Tag(names[i], points[i]) for i in most_telling(points, worst, names.order, 50)]
    diagonal = np.array([[(limits[0],) * 2, (limits[1],) * 2]])
    Labelling(panel, tags, points, objects=len(points), radius=diameter / 2, lines=diagonal)
    return panel.ax


@styled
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
    rows = np.lexsort((everyone.ranks, -stress.round(9)))[:_MOST_SOURCES]
    names = everyone.take(rows)
    caption = "Each source against the common map, under its own weights. "
    caption += f"The dashed line is the stress of all together, {found.stress1:.3f}."
    caption += f" The worst {len(rows)} of {len(stress):,} are shown." * (len(rows) < len(stress))
    bars = bar_chart(ax, "Sources that fit worst", caption, names, stress[rows], "Stress-1")
    bars.axvline(found.stress1, color=themed(INK), linewidth=0.7, dashes=(4, 2.5))
    return bars


def _individual(result: Any) -> "IndividualMap":
    from proxmap.scaling.indscal import IndividualMap

    return part_of(result, IndividualMap, "individual", "only one source")
