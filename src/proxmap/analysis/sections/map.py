"""The map: making it, how well it fits, and whether the search settled."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from proxmap.analysis.abundances import with_defaults
from proxmap.analysis.grading import Grade, conclusion, grade, has_shape
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import (
    DETAIL,
    MAIN,
    Colouring,
    Figure,
    Layer,
    Nearest,
    Points,
    Record,
    Section,
    Step,
    TitledTable,
    Working,
    attributes,
)
from proxmap.analysis.sections.data import measuring_steps
from proxmap.analysis.sections.theory import (
    constraint_of,
    constraint_record,
    constraint_text,
    target_of,
)
from proxmap.analysis.tables import Columns, aligned, from_rows, titled
from proxmap.analysis.working.scaling import classical_steps, iteration_steps, stress_step
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.phrases import percent
from proxmap.errors import counted, listed
from proxmap.options import MapOptions, RunOptions, Settings
from proxmap.scaling.classical import WHOLE_SPECTRUM, ClassicalMap, classical
from proxmap.scaling.dimensions import choose_dims
from proxmap.scaling.mds import mds
from proxmap.scaling.null_model import PERFECT
from proxmap.scaling.result import GUIDE, Map
from proxmap.scaling.shepard_kruskal import IteratedMap, shepard_kruskal

if TYPE_CHECKING:
    from proxmap.inference.diagnostics import Diagnostics
    from proxmap.scaling.placing.newcomers import Placed

# Kruskal drew his guide from ordinal maps of about this size or less.
_GUIDED_OBJECTS = 30
_SCALED = {"zscore": "z-scores", "rank": "ranks", "none": ""}
_FIT = {
    "figure": "stress1 and stress2 are Kruskal's misfits, and energy is stress1 with the pairs' "
    "weights. r_squared is the squared correlation of distances and disparities; quotient, the "
    "pairs for each coordinate; best_found, how many of the starts reached this stress. "
    "chance_stress1 is the stress of random data, and chance_p their chance of one as low. "
    "neighbours_kept is the share of near neighbours that stay near.",
    "value": "Its value.",
}
_MISFIT = {
    "stress": "The stress of the object's own pairs.",
    "share": "Its share of the map's squared misfit.",
    "neighbours_kept": "The share of its nearest neighbours that are so on the map too.",
    "dissimilarity": "How unlike the two are in the data: δ.",
    "distance": "How far apart they are on the map: d.",
    "disparity": "The distance d̂ that would fit their δ.",
}


def make_map(d: Dissimilarities, settings: Settings) -> Map:
    """Map by the chosen method, and turn the map if asked to."""
    target = target_of(settings, d)
    fitted = _fitted(d, with_defaults(settings, d))
    return fitted if target is None else fitted.rotated(target)


def iterate(d: Dissimilarities, settings: Settings, start: Any, step: float | None) -> Map:
    """Map by the textbook's iteration."""
    options = settings.given("dims", "ties", "max_iter", "tol")
    return shepard_kruskal(d, start=start, step=step, weights=_pair_weights(settings), **options)


def _pair_weights(settings: Settings) -> Any:
    if not isinstance(settings.pair_weights, str | PathLike):
        return settings.pair_weights
    from proxmap.io.read import read

    return read(settings.pair_weights, similarity="none")


def _fitted(d: Dissimilarities, settings: Settings) -> Map:
    if settings.method != "classical":
        own = {"weights": _pair_weights(settings), "constraint": constraint_of(settings, d.labels)}
        options = settings.given(
            MapOptions, RunOptions, without=("method", "pair_weights", "rotate")
        )
        return mds(d, level=settings.method, **options | own)
    dims: Any = settings.dims
    if dims == "auto":
        dims, note = choose_dims(d, level="ratio", ties="primary", weights=None, seed=settings.seed)
        d = d.with_notes(note)
    unused = "method", "dims", "executor", "rotate"
    return classical(d, dims, **settings.given(MapOptions, RunOptions, without=unused))


class MapSection(Section):
    """The coordinates, their stress, and the objects and pairs behind it."""

    topic, heading, file = "map", "The map", "coordinates"
    results = ("Stress",)

    def after_map(self, analysis: Analysis) -> Analysis:
        from proxmap.inference.diagnostics import diagnose, nearest_neighbours

        d, seed = analysis.dissimilarities, analysis.settings.seed
        return replace(
            analysis,
            neighbours=nearest_neighbours(d, seed) if len(d) > 1 else None,
            diagnostics=diagnose(analysis.map, seed=seed) if has_shape(analysis.map) else None,
        )

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        map, n, found = analysis.map, len(analysis.labels), grade(analysis)
        if found is Grade.POINT:
            objects = "There is one object" if n == 1 else f"All {n:,} objects are identical"
            yield f"{objects}, so the map is a single point."
            return
        yield conclusion(analysis)
        yield from lone_feature(map)
        stress = f"below {PERFECT}" if map.stress1 < PERFECT else f"of {map.stress1:.3f}"
        figures = f"R² = {map.r_squared:.{2 if map.r_squared < 0.99 else 3}f}"
        figures += f", estimated from {map.fit.pairs:,} pairs" if map.fit.sampled else ""
        # Kruskal's words would contradict a conclusion that rests on more than the stress.
        figures += "" if found.is_warning or analysis.ties or analysis.outliers else _guide(map)
        measure = measure_phrase(analysis.dissimilarities)
        yield (
            f"The {map.method} map of {n:,} objects in {counted(map.dims, 'dimension')}"
            f"{f', from {measure},' if measure else ''} has a stress-1 {stress} ({figures})."
        )
        yield from _evidence(analysis, found)
        yield from _search(analysis)

    def text(self, analysis: Analysis) -> list[str]:
        return titled("Map", *_fit_text(analysis.map))

    def working(self, analysis: Analysis) -> Working:
        if analysis.diagnostics is not None:
            yield from _stress_steps(analysis.map, analysis.diagnostics)

    def methods(self, analysis: Analysis) -> Iterator[str]:
        fitted = analysis.map
        kind, short = ("non-metric", "NMDS") if fitted.method == "ordinal" else ("metric", "MDS")
        how = f"{kind} multidimensional scaling ({short}) at {fitted.transformation.description}"
        how += " and weighted pairs" if fitted.weights is not None else ""
        how += f", taking the best of {fitted.starts:,} starts" if fitted.starts > 1 else ""
        if isinstance(fitted, ClassicalMap):
            how = "classical scaling (principal coordinates analysis, PCoA)"
            correction = analysis.settings.correction
            how += f", corrected after {correction.title()}" if correction else ""
        yield f"The objects were mapped in {counted(fitted.dims, 'dimension')} by {how}."
        if fitted.algorithm == "landmarks":
            yield "A sample was fitted exactly, and the other objects were placed against it."
        estimated = f", estimated from {fitted.fit.pairs:,} pairs" if fitted.fit.sampled else ""
        yield f"Kruskal's stress-1 was {fitted.stress1:.4f}{estimated}."

    def record(self, analysis: Analysis) -> Record:
        found = analysis.diagnostics
        names = "worst_pairs neighbourhood neighbours_kept neighbours_by_chance sampled"
        return {
            "map": map_record(analysis.map) | {"grade": grade(analysis).name.lower()},
            "diagnostics": found and attributes(found, names),
        }

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        about = "Each object's place on the map."
        yield TitledTable("coordinates", "Coordinates", about, analysis.map.to_dict(), MAIN)
        about = "How well the map's distances follow the dissimilarities."
        yield TitledTable("fit", "Fit", about, _fit_table(analysis), legend=_FIT)
        if found := analysis.diagnostics:
            about = "Each object's own stress, and its share of the misfit."
            yield TitledTable(
                "objects", "Stress per object", about, found.to_dict(), legend=_MISFIT
            )
            pairs = from_rows(
                ("a", "b", "dissimilarity", "distance", "disparity"), found.worst_pairs
            )
            about = "The pairs that the map fits worst."
            yield TitledTable("pairs", "Worst pairs", about, pairs, legend=_MISFIT)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        yield Figure("map")
        if analysis.map.dims > 2:
            yield Figure("map_1_3", "map", {"axes": (0, 2)})
            yield Figure("map_2_3", "map", {"axes": (1, 2)})
        if (
            (analysis.by or analysis.settings.colour_by)
            and (found := analysis.groups)
            and found.shown
            and len(found.shown.names) > 1
        ):
            yield Figure("map_groups", "map", {"groups": found.grouping, "variables": False})
        if analysis.diagnostics:
            yield Figure("shepard", tier=DETAIL)
            yield Figure("object_stress", tier=DETAIL)

    def layers(self, analysis: Analysis) -> Iterator[Layer]:
        found = analysis.neighbours
        yield Points(found.positions if found else np.arange(len(analysis.labels)))
        if found:
            yield Nearest(found.positions, found.nearest, found.dissimilarities)

    def colourings(self, analysis: Analysis) -> Iterator[Colouring]:
        if (found := analysis.diagnostics) and not found.sampled:
            stress = np.empty(len(analysis.labels))
            stress[found.positions] = found.object_stress
            yield Colouring("Results", "Stress", stress.round(3), tier=DETAIL)


def measure_phrase(d: Any) -> str:
    """Name the dissimilarities, with what was done to the features; "" if they were given."""
    recipe = getattr(d, "recipe", None)
    if recipe is None:
        return ""
    name = d.measure_title
    scaled = _SCALED.get(recipe.standardize, f"{recipe.standardize}-scaled features")
    done = f" (the features {recipe.transform.phrase})" if recipe.transform.names else ""
    return f"{name}{f' of {scaled}' if scaled and recipe.columns else ''}{done}"


def lone_feature(map: Map) -> Iterator[str]:
    """Say why the map of one column of numbers is a line."""
    recipe = getattr(map.dissimilarities, "recipe", None)
    if recipe and len(recipe.columns) == 1 and not recipe.text_columns and map.stress1 < PERFECT:
        yield (
            f"There is only one feature, {recipe.columns[0]}, so the map merely lines the objects "
            "up by it, and its fit says nothing."
        )


def _guide(map: Map) -> str:
    if map.transformation.is_metric or len(map.labels) > _GUIDED_OBJECTS:
        return ""
    for (low, better), (high, worse) in pairwise(GUIDE):
        if low < map.stress1 <= high:
            return f"; between {better} and {worse} on Kruskal's guide"
    return f"; {map.fit.guide} on Kruskal's guide"


def _evidence(analysis: Analysis, graded: Grade) -> Iterator[str]:
    if ties := analysis.ties:
        yield (
            f"Many pairs are tied, {percent(ties.largest)} of them at one value; with `ties` "
            f"secondary, which keeps them equal, stress-1 is {ties.stress1:.3f}."
        )
    if far := analysis.outliers:
        yield f"Among the objects other than {far.names}, its stress-1 is {far.stress1:.3f}."
        if graded in (Grade.OUTLIER, Grade.OUTLIER_ON_NOISE):
            yield f"Check the data of {far.names}, and map the rest alone."
    found = analysis.diagnostics
    if found and found.neighbourhood > 1 and not graded.is_warning and graded is not Grade.EXACT:
        among = f" in a sample of {len(found.labels):,}" if found.sampled else ""
        yield (
            f"It keeps {percent(found.neighbours_kept)} of each object's {found.neighbourhood} "
            f"nearest neighbours{among} ({percent(found.neighbours_by_chance)} by chance)."
        )


def _search(analysis: Analysis) -> Iterator[str]:
    map, values = analysis.map, analysis.eigenvalues
    if map.algorithm == "landmarks":
        yield "A sample was fitted, and the other objects were placed against it."
    if map.metric_share:
        yield "A little metric stress was mixed in, since a purely ordinal map would collapse."
    if isinstance(map, ClassicalMap):
        if values is not None and 0 < values[0] < np.inf:
            positive = np.maximum(values / values[0], 0)
            share = percent(positive[: map.dims].sum() / positive.sum())
            yield f"Its axes hold {share} of the sum of the positive eigenvalues."
    elif not map.converged:
        yield "The search had not converged, so a better map may exist."
    elif map.stress1 < PERFECT:
        return
    elif map.starts == 1:
        yield "The search converged from its single start."
    elif map.best_found == 1:
        yield (
            f"The search converged, but only 1 of {map.starts:,} starts reached this stress, so a "
            "slightly better map may exist."
        )
    else:
        times = "twice" if map.best_found == 2 else f"{map.best_found:,} times"
        yield (
            f"The search converged, and found this stress independently {times} in "
            f"{map.starts:,} starts."
        )


def map_step(fitted: Map, d: Dissimilarities) -> Step:
    """Show a map with every object's place."""

    def working() -> Working:
        from proxmap.inference.diagnostics import diagnose

        yield from measuring_steps(d)
        if isinstance(fitted, IteratedMap):
            yield from iteration_steps(fitted)
        elif len(d) > 1:
            yield from _stress_steps(fitted, diagnose(fitted, seed=fitted.seed))

    return Step(
        fitted.notes,
        fitted.to_dict,
        lambda: map_record(fitted) | attributes(fitted, "labels coordinates"),
        lambda rows: [
            *_fit_text(fitted),
            "",
            *aligned(fitted.to_dict(), rows),
            *constraint_text(fitted),
        ],
        working,
    )


def placing_step(fitted: Map, placed: "Placed") -> Step:
    """Show the places of new objects."""
    title = (
        f"{counted(len(placed), 'object')} placed on the {fitted.method} map with stress-1 "
        f"{fitted.stress1:.4f}; misfit is each object's own"
    )
    return Step(
        placed.notes,
        placed.to_dict,
        lambda: attributes(placed, "labels coordinates misfit"),
        lambda rows: [title, "", *aligned(placed.to_dict(), rows)],
    )


def map_record(fitted: Map) -> Record:
    """Return a map's settings and fit."""
    return {
        **attributes(fitted, "method dims algorithm converged iterations starts best_found seed"),
        **attributes(fitted.fit, "level ties stress1 stress2 energy r_squared quotient"),
        **attributes(fitted.fit, "guide sampled"),
        **_spectrum(fitted),
        **constraint_record(fitted),
    }


def _spectrum(fitted: Map) -> Record:
    """Return what a classical map can say of its eigenvalues at little cost; nothing for others."""
    if not isinstance(fitted, ClassicalMap):
        return {}
    record, d = attributes(fitted, "axis_eigenvalues correction constant"), fitted.dissimilarities
    if d is not None and (len(d) <= WHOLE_SPECTRUM or d.euclidean_rows is not None):
        record |= attributes(fitted, "share_positive share_absolute")
    if d is not None and len(d) <= WHOLE_SPECTRUM:
        record |= attributes(fitted, "eigenvalues")
    return record


def _fit_text(fitted: Map) -> list[str]:
    lines = fitted.summary().splitlines()
    spectrum = _spectrum(fitted)
    if "axis_eigenvalues" in spectrum:
        lines.append(f"Eigenvalues: {listed([f'{v:.6g}' for v in spectrum['axis_eigenvalues']])}")
    if "share_positive" in spectrum:
        lines[-1] += (
            f" ({spectrum['share_positive']:.1%} of the positive sum, "
            f"{spectrum['share_absolute']:.1%} of the absolute sum)"
        )
    return lines


def _fit_table(analysis: Analysis) -> Columns:
    fitted = analysis.map
    rows = list(zip(*fitted.fit.to_dict().values(), strict=True))
    rows += [("starts", fitted.starts), ("best_found", fitted.best_found)]
    if analysis.chance is not None:
        rows.append(("chance_stress1", analysis.chance.expected))
        rows.append(("chance_p", analysis.chance.p_value))
    if analysis.diagnostics is not None:
        rows.append(("neighbours_kept", analysis.diagnostics.neighbours_kept))
    return from_rows(("figure", "value"), rows)


def _stress_steps(fitted: Map, diagnostics: "Diagnostics") -> Working:
    """Show how a classical map was found, and how stress follows from the pairs."""
    if isinstance(fitted, ClassicalMap):
        yield from classical_steps(fitted, _spectrum(fitted).get("eigenvalues"))
    yield stress_step(fitted, diagnostics.shepard)
