"""The map itself, and the map with species or with bootstrap regions."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrow

from proxmap.analysis.colourings import Quantity, as_shapes, column_named
from proxmap.analysis.grading import conclusion, grade
from proxmap.analysis.pipeline import columns_of
from proxmap.analysis.result import Analysis
from proxmap.clustering.quality import as_grouping
from proxmap.core.arrays import Floats
from proxmap.core.factors import declared_order, in_order, joined_groups
from proxmap.core.frames import cell_text
from proxmap.core.grouping import Grouping
from proxmap.core.labels import choose_many
from proxmap.core.table import Table
from proxmap.errors import InputError, check_choice, counted
from proxmap.inference.permutations import SIGNIFICANT
from proxmap.inference.species import WeightedAverages
from proxmap.inference.variables import Factor, FittedVariables, Vector, fit_variables
from proxmap.plot.labelling import Labelling, Tag
from proxmap.plot.legends import marker_key
from proxmap.plot.looks import current, styled
from proxmap.plot.panel import part_of
from proxmap.plot.plane import CROWD, Plane, checked_axes, ellipse, hull, projected
from proxmap.plot.style import FAINT, MARKERS, VIOLET, Series, series_of, themed
from proxmap.scaling.constrained import ConstrainedMap
from proxmap.scaling.constraints import Linear
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.inference.resampling import Regions

_FADED = "#8d85ad"
# Each arrow's name needs so many points of the sheet's width.
_MOST_ARROWS, _ARROW_ROOM = 8, 55
_MOST_CENTROIDS = 10
_MOST_SPECIES = 80
_FEW_FEATURES = 30
_HULLS_UP_TO = 110
# Enough for a short arc, which may fill the figure, to look round.
_CIRCLE_CORNERS = 720


class Overlay:
    """The variables that fit best, leaving out the factors that colours and shapes already show."""

    def __init__(
        self, vectors: Sequence[Vector], factors: Sequence[Factor], shown: Collection[str]
    ) -> None:
        self._all = [vector for vector in vectors if vector.r_squared > 0]
        room = int((current().width or _MOST_ARROWS * _ARROW_ROOM) // _ARROW_ROOM)
        self._vectors = self._all[: np.clip(room, 1, _MOST_ARROWS)]
        self._factors: list[Factor] = []
        for factor in factors:
            levels = sum(len(each.levels) for each in [*self._factors, factor])
            if factor.name not in shown and _is_firm(factor) and levels <= _MOST_CENTROIDS:
                self._factors.append(factor)

    def caption(self) -> str:
        """Say what the marks mean."""
        sentences = []
        if self._vectors:
            shown, total = len(self._vectors), len(self._all)
            which = f" (the best {shown} of {total:,})" if shown < total else ""
            faded = (
                ""
                if all(map(_is_firm, self._vectors))
                else f"; pale if the adjusted p > {SIGNIFICANT}"
            )
            sentences.append(
                f"Arrows point the way a variable grows{which}, with length in proportion to its "
                f"correlation with the map{faded}."
            )
        if self._factors:
            are_tested = all(factor.p_value is not None for factor in self._factors)
            which = " that differ on the map" * are_tested
            what = f"categories{which}"
            if len(self._factors) == 1:
                what = f"the categories of {self._factors[0].name}" + ", which differ" * are_tested
            sentences.append(f"Crosses are the centroids of {what}.")
        return " ".join(sentences)

    def headroom(self, fitted: Map) -> Floats:
        """Return a point that makes room for the arrows above a map of one dimension."""
        if fitted.dims > 1:
            return np.empty((0, 2))
        return np.array([(0, np.ptp(fitted.coordinates) * (0.25 + 0.036 * len(self._vectors)))])

    def draw(self, plane: Plane) -> None:
        """Draw the marks, and queue their names."""
        if self._vectors:
            self._draw_arrows(plane)
        for factor in self._factors:
            spots = _in_plane(factor.centroids, plane)
            cross = {"marker": "+", "linewidths": 0.9, "edgecolors": None, "zorder": 2.6}
            plane.panel.draw_dots(spots, 5.5, VIOLET, **cross)
            plane.marks.append(spots)
            for level, spot in zip(factor.levels, spots, strict=True):
                # Where room is short, the caption's naming the one factor will do.
                is_enough = plane.is_cramped and len(self._factors) == 1 and level[:1].isalpha()
                name = level if is_enough else f"{factor.name}: {level}"
                plane.tags.append(Tag(name, spot, "variable", VIOLET))

    def _draw_arrows(self, plane: Plane) -> None:
        tips = np.array([vector.direction * vector.r_squared**0.5 for vector in self._vectors])
        tips = _in_plane(tips, plane)
        view = plane.ax.viewLim
        room = np.abs(np.where(tips > 0, view.p1, view.p0))
        # A perfect correlation would just fit, so weak variables stay short even among their like.
        perfect = np.abs(tips) / np.maximum(np.hypot(*tips.T), 1e-12)[:, None]
        tips *= 0.86 / ((perfect / room).max() or 1.0)
        point = view.width / plane.panel.size[0]
        for row, (vector, tip) in enumerate(zip(self._vectors, tips, strict=True)):
            colour = VIOLET if _is_firm(vector) else _FADED
            # On a line, all arrows would lie on one another.
            tail = np.array([0, view.y1 - 12 * point * (row + 1) if plane.map.dims == 1 else 0])
            # Sized in points and then scaled, so that no unit is too small for its head.
            arrow = FancyArrow(
                0, 0, *tip / point, width=0.6, head_width=3.6, length_includes_head=True
            )
            arrow.set_xy(arrow.get_xy() * point + tail)
            arrow.set(color=themed(colour), linewidth=0, alpha=0.85, zorder=2.4)
            plane.ax.add_artist(arrow)
            plane.avoid(np.array([[tail, tail + tip]]))
            plane.marks.append(np.array([tail + tip]))
            plane.tags.append(Tag(vector.name, tail + tip, "variable", colour, 7.5))


def _is_firm(variable: Vector | Factor) -> bool:
    return variable.p_adjusted is None or variable.p_adjusted <= SIGNIFICANT


def _in_plane(coordinates: Floats, plane: Plane) -> Floats:
    return np.pad(coordinates, ((0, 0), (0, 1)))[:, plane.axes]


@styled
def draw_map(
    result: Analysis | Map,
    ax: Axes | None = None,
    *,
    groups: Any = None,
    colour: Any = None,
    shape: Any = None,
    order: Sequence[Any] | None = None,
    variables: FittedVariables | bool = True,
    outline: str = "auto",
    labels: bool = True,
    axes: Sequence[int] = (0, 1),
) -> Axes:
    """Draw a map, with its groups, its fitted variables and its stress.

    Above 3,000 objects it shows their density. Costs O(n).

    Parameters
    ----------
    result : Analysis or Map
    ax : matplotlib.axes.Axes, optional
        Where to draw; a new pyplot figure by default.
    groups : Grouping, sequence, mapping by label, or False, optional
        What the colours show. An analysis has its `by` column, or else the groups that it found.
    colour : str, or numbers as a sequence or a mapping by label, optional
        A continuous colour, or the name of any column or result of an analysis, such as "pH" or
        "Stress". The given groups, or those of `by`, then become shapes.
    shape : str, Grouping, sequence, mapping by label, or False, optional
        A second factor, of up to 12 categories, or the name of an analysis's column.
    order : sequence, optional
        Groups to put first in the legend and the palette. Otherwise numbers rise, and a
        categorical series keeps its order.
    variables : FittedVariables or bool
        The arrows and centroids. An analysis has its outside variables, or else its features.
    outline : {"auto", "hull", "ellipse", "none"}
        What surrounds a group. Ellipses are named, and hold 95% of a normal cloud. By default,
        groups have hulls up to 110 objects, ellipses up to 250, and only their names above that.
        Groups that the analysis could not show to be distinct have no outline.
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
    >>> triangle = pm.mds(pm.Dissimilarities([3, 4, 5], labels="ABC"))
    >>> pm.plot.map(triangle, groups=["x", "x", "y"]).get_xlabel()
    'Dimension 1'
    """
    check_choice("outline", outline, ("auto", "hull", "ellipse", "none"))
    fitted = part_of(result, Map, "map")
    grouping, shades, markers = marks_of(result, fitted, groups, colour, shape)
    indistinct = _are_indistinct(result, grouping)
    legend_title = _heading(grouping)
    if order is not None:
        order = [cell_text(name) for name in ([order] if isinstance(order, str) else order)]
        names = [name for each in (grouping, markers) if each for name in each.names]
        choose_many("order", order, names, "group")
        grouping, markers = (each and in_order(each, order) for each in (grouping, markers))
    series = series_of(grouping, len(fitted.labels))
    overlay = _overlay(result, variables, {legend_title, markers.method if markers else ""})
    # A figure travels without the verdict, and an outline makes any division look real.
    if outline == "auto":
        outline = "none" if indistinct else _default_outline(len(fitted.labels))
    shapes = _outlines(fitted, series, outline, axes)
    captions = [_fit_sentence(fitted)]
    if isinstance(result, Analysis) and grade(result).is_warning:
        captions.append(conclusion(result))
    if indistinct:
        captions.append("The groups are not clearly distinct.")
    captions.append(overlay.caption())
    if outline == "ellipse" and shapes:
        captions.append("An ellipse holds about 95% of its group.")
    plane = Plane(
        ax,
        fitted,
        series,
        _title(fitted),
        " ".join(captions),
        axes=axes,
        legend_title=legend_title,
        shapes=markers,
        shades=shades,
        also=np.vstack([overlay.headroom(fitted), *(corners for corners, _ in shapes)]),
    )
    for corners, edge in shapes:
        plane.draw_shape(corners, edge)
    if outline == "ellipse" or plane.is_crowded:
        plane.name_groups()
    if isinstance(fitted, ConstrainedMap) and fitted.radius:
        angles = np.linspace(0, 2 * np.pi, _CIRCLE_CORNERS)
        plane.draw_shape(fitted.radius * np.c_[np.cos(angles), np.sin(angles)], FAINT, fill=0)
    overlay.draw(plane)
    return plane.finish(notable(result), labels=labels)


@styled
def draw_species(
    result: Analysis | Map,
    ax: Axes | None = None,
    *,
    species: WeightedAverages | None = None,
    axes: Sequence[int] = (0, 1),
) -> Axes:
    """Draw each species at the mean of its sites, weighted by abundance.

    Parameters
    ----------
    result : Analysis or Map
    ax : matplotlib.axes.Axes, optional
    species : WeightedAverages, optional
        Needed with a `Map`.
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> counts = [[5, 1, 0], [3, 3, 1], [0, 2, 6], [1, 0, 4], [2, 5, 2]]
    >>> pm.plot.species(pm.analyze(pm.Table(counts), measure="braycurtis")).get_title("left")
    'Species on the map'
    """
    fitted = part_of(result, Map, "map")
    lacking = "no species: it needs a table of abundances and a measure such as braycurtis"
    scores = part_of(species or result, WeightedAverages, "species", lacking)
    if fitted.dims == 1:
        raise InputError("Species need a map of two dimensions or more. Raise `dims`.")
    sites = Series("", FAINT, "o", np.arange(len(fitted.labels)), is_group=False)
    keys = [(marker_key(FAINT), "Site"), (marker_key(VIOLET, "D", markersize=3.5), "Species")]
    caption = "Each species lies at the mean of its sites, weighted by its abundance there."
    plane = Plane(ax, fitted, [sites], "Species on the map", caption, axes=axes, keys=keys)
    plane.finish(labels=False)
    spots = scores.coordinates[:, plane.axes]
    present = [i for i in np.argsort(-scores.totals, kind="stable") if np.isfinite(spots[i]).all()]
    total, present = len(present), present[:_MOST_SPECIES]
    plane.panel.draw_dots(spots[present], 3, VIOLET, marker="D")
    some = f"the {len(present)} most abundant are shown, and " * (len(present) < total)
    Labelling(
        plane.panel,
        [Tag(scores.columns[i], spots[i], colour=VIOLET) for i in present],
        np.vstack([plane.points, spots[present]]),
        objects=total,
        radius=2.5,
        remark=f"Of {total:,}, {some}{{shown}} are named.",
    )
    return plane.ax


@styled
def draw_regions(
    result: "Analysis | Regions", ax: Axes | None = None, *, axes: Sequence[int] = (0, 1)
) -> Axes:
    """Draw a map of several sources, with each point's bootstrap region.

    Parameters
    ----------
    result : Analysis or Regions
    ax : matplotlib.axes.Axes, optional
    axes : pair of int
        The dimensions to show, counted from 0.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import proxmap as pm
    >>> people = [[3, 4, 5 + i / 9, 5, 4 - i / 7, 3] for i in range(8)]
    >>> pm.plot.regions(pm.bootstrap_regions(people)).get_title("left")
    'Map with 95% confidence regions'
    """
    from proxmap.inference.resampling import Regions

    found = part_of(result, Regions, "regions", "no regions: they need several sources")
    fitted = found.map
    shown = checked_axes(axes, fitted.dims)
    if fitted.dims > 1:
        outlines = found.outlines(shown)
    else:
        reach = found.radius * np.sqrt(found.covariances[:, 0])
        outlines = projected(fitted)[:, None] + reach[:, None] * [(-1, 0), (1, 0)]
    caption = (
        f"{_fit_sentence(fitted)} Each region shows how far its point would move with another "
        "sample of sources."
    )
    series = series_of(None, len(fitted.labels))
    title = f"Map with {found.confidence * 100:g}% confidence regions"
    plane = Plane(ax, fitted, series, title, caption, axes=axes, also=outlines.reshape(-1, 2))
    for corners in outlines:
        plane.draw_shape(corners, series[0].colour, fill=0.13)
    return plane.finish()


def notable(result: Any) -> list[int]:
    """Return the objects to name first: outliers and groups' medoids, or an unfolding's items."""
    if isinstance(result, Analysis) and (unfolding := result.unfolding):
        return (len(unfolding.row_labels) + unfolding.items_by_liking).tolist()
    if not isinstance(result, Analysis) or result.groups is None:
        return []
    # In a crowd, a medoid's label would point into a blur.
    medoids = result.groups.assessment.medoids[:12] if len(result.labels) <= CROWD else ()
    names = {*result.groups.outliers[:8], *medoids}
    found = [position for position, label in enumerate(result.labels) if label in names]
    return sorted(found, key=result.labels.__getitem__)


def _fit_sentence(fitted: Map) -> str:
    fit = fitted.fit
    sample = f", estimated from {fit.pairs:,} pairs" if fit.sampled else ""
    text = f"Stress-1 {fit.stress1:.3f}, R² {fit.r_squared:.3f}{sample}."
    if isinstance(fitted, ConstrainedMap):
        text += f" Held to {fitted.constraint.description}; free, {fitted.free.stress1:.3f}."
    return text


def _title(fitted: Map) -> str:
    kind = "INDSCAL" if fitted.algorithm == "indscal" else fitted.method.capitalize()
    return f"{kind} map of {counted(len(fitted.labels), 'object')}"


def _are_indistinct(result: Any, grouping: Grouping | None) -> bool:
    """Whether these are the analysis's own groups, and it could not show them to be distinct."""
    found = result.groups if isinstance(result, Analysis) else None
    return found is not None and grouping is found.grouping and found.are_indistinct


def marks_of(
    result: Any, fitted: Map, groups: Any = None, colour: Any = None, shape: Any = None
) -> tuple[Grouping | None, Quantity | None, Grouping | None]:
    """Return what the colours show, as groups or as a quantity, and what the shapes show."""
    by = order = None
    if isinstance(result, Analysis):
        by, settings, order = result.by, result.settings, result.settings.group_order
        colour = settings.colour_by if colour is None and groups is None else colour
        shape = settings.shape_by if shape is None else shape
    shown: Grouping | Quantity | None = _grouping(result, groups, fitted)
    if colour is not None:
        displaced, shown = (
            by if groups is None else shown,
            _column(result, fitted, colour, "colour"),
        )
        is_drawable = isinstance(displaced, Grouping) and len(displaced.names) <= len(MARKERS)
        if shape is None and is_drawable and displaced is not shown:
            shape = displaced
    markers = None
    if shape is not None and shape is not False:
        column = _column(result, fitted, shape, "shape")
        markers = as_shapes(column, fitted.labels, "shape")
        # Other groups come in their order, and numbers have only now become groups.
        markers = in_order(markers, order) if isinstance(column, Quantity) else markers
        markers = replace(markers, method=_heading(markers))
    return (None, shown, markers) if isinstance(shown, Quantity) else (shown, None, markers)


def _column(result: Any, fitted: Map, given: Any, option: str) -> Grouping | Quantity:
    """Look up a column's name, or join some values to the objects."""
    if isinstance(given, str):
        if not isinstance(result, Analysis):
            raise InputError(f"A map alone has no columns. Give `{option}` the values themselves.")
        return column_named(columns_of(result), given, option).read()
    if isinstance(given, Grouping):
        return as_grouping(given, fitted.labels)
    cells = joined_groups(given, fitted.labels, f"`{option}`")
    if declared_order(given) or not all(isinstance(x, Real) or not cell_text(x) for x in cells):
        return _given_groups(given, fitted)
    values = np.array([x if cell_text(x) else np.nan for x in cells], dtype=float)
    return Quantity(_name_of(given) or "Value", values)


def _given_groups(groups: Any, fitted: Map) -> Grouping:
    found = in_order(as_grouping(groups, fitted.labels), declared_order(groups))
    return replace(found, method=_name_of(groups)) if _name_of(groups) else found


def _name_of(series: Any) -> str:
    return cell_text(getattr(series, "name", None))


def _heading(grouping: Grouping | None) -> str:
    """Call groups by their column. Those that a method made are just groups."""
    is_column = type(grouping) is Grouping and grouping.method not in ("given", "")
    return grouping.method if grouping and is_column else "Group"


def _grouping(result: Any, groups: Any, fitted: Map) -> Grouping | None:
    if groups is None and isinstance(result, Analysis):
        return result.by or (result.groups.shown if result.groups else None)
    return None if groups is None or groups is False else _given_groups(groups, fitted)


def _overlay(result: Any, variables: Any, shown: Collection[str]) -> Overlay:
    if variables is True and isinstance(result, Analysis):
        outside, features = result.variables, result.features
        vectors = (*_own_vectors(result.map), *(outside.vectors if outside else ()))
        # Abundances peak along a gradient, which no arrow shows; a few of many features say little.
        if features and not (vectors or result.species) and len(features.vectors) <= _FEW_FEATURES:
            vectors = features.vectors
        return Overlay(vectors, outside.factors if outside else (), shown)
    if variables is None or isinstance(variables, bool):
        return Overlay(_own_vectors(result) if variables else (), (), shown)
    given = part_of(variables, FittedVariables, "variables", "no outside variables")
    return Overlay(given.vectors, given.factors, shown)


def _own_vectors(fitted: Map) -> tuple[Vector, ...]:
    """Return the variables of a constraint. They made the map, and so have no p-values."""
    if not isinstance(fitted, ConstrainedMap) or not isinstance(held := fitted.constraint, Linear):
        return ()
    table = Table(held.values, fitted.labels, held.terms)
    found = fit_variables(fitted, table, permutations=1).vectors
    return tuple(vector._replace(p_value=None, p_adjusted=None) for vector in found)


def _default_outline(count: int) -> str:
    # The hull of a large group shows only its strays.
    return "hull" if count <= _HULLS_UP_TO else "ellipse" if count <= CROWD else "none"


def _outlines(
    fitted: Map, series: list[Series], outline: str, axes: Sequence[int]
) -> list[tuple[np.ndarray, str]]:
    if outline == "none" or fitted.dims == 1 or len(series) == 1:
        return []
    points = projected(fitted, checked_axes(axes, fitted.dims))
    shape, least = (ellipse, 4) if outline == "ellipse" else (hull, 2)
    return [
        (shape(points[each.members]), each.colour)
        for each in series
        if each.is_group and len(each.members) >= least
    ]
