"""The page's own words: headings, the methods paragraph, and the call that repeats the run."""

from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import PurePath
from typing import Any

from proxmap import __version__
from proxmap.analysis.result import Analysis
from proxmap.core.phrases import measure_name
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import counted

_TOPICS = {
    "map": "The map",
    "chance": "Against chance",
    "misfit": "Worst fit",
    "variables": "Outside variables",
    "permanova": "Your groups",
}
_STANDARDIZED = {
    "zscore": "as z-scores",
    "range": "scaled to the range 0 to 1",
    "robust": "centred on their medians and divided by their median absolute deviations",
    "mean": "divided by their means",
    "max": "divided by their maxima",
    "none": "not standardised",
}


def topic(paragraph: Note) -> str:
    """Name a paragraph of the verdict."""
    return _TOPICS.get(paragraph.code, paragraph.code.capitalize())


def subtitle(analysis: Analysis) -> str:
    """Say in one line what was analysed, and how."""
    fitted = analysis.map
    kind = f"{fitted.method} map in {counted(fitted.dims, 'dimension')}"
    return f"{counted(len(analysis.labels), 'object')} · {kind} · stress-1 {fitted.stress1:.3f}"


def methods(analysis: Analysis) -> str:
    """Describe the run as a paper's methods section would."""
    sentences = [_dissimilarities(analysis), *_map(analysis), *_tests(analysis)]
    if findings := analysis.groups:
        sample = "" if findings.sample is None else f" of a sample of {len(findings.sample):,}"
        sentences.append(
            f"Cuts of the dendrite (the minimum spanning tree){sample} were compared with the ball "
            f"method at radius {findings.balls.radius:.4g}; the groups reported are those of "
            f"“{findings.grouping.method}”."
        )
    if ranking := analysis.ranking:
        classes = counted(len(ranking.classes.names), "class", "classes")
        sentences.append(f"Objects were ranked by {ranking.name}, in {classes}.")
        sentences.append(f"{ranking.stated_directions()}.")
    if ranges := analysis.rank_ranges:
        sentences.append(
            f"Ranges of ranks cover {counted(len(ranges.by_method), 'method')} and "
            f"{ranges.draws:,} sets of weights, each changed by up to {ranges.spread:.0%}."
        )
    sentences.append(f"The software was proxmap {__version__}, with seed {analysis.settings.seed}.")
    return " ".join(sentences)


def python_call(analysis: Analysis) -> str:
    """Write the call that repeats the run. Files go by their names alone, and data as `...`."""
    options = analysis.settings.given()
    options.pop("executor", None)
    others = {PurePath(v).name for v in options.values() if isinstance(v, str | PathLike)}
    files = [p.name for p in analysis.inputs if p.name not in others or p.name == analysis.name]
    files = list(dict.fromkeys(files))
    source = _literal(files[0] if len(files) == 1 else files) if files else "data"
    arguments = [source, *(f"{name}={_literal(value)}" for name, value in options.items())]
    return f"proxmap.analyze({', '.join(arguments)})"


def _literal(value: Any) -> str:
    if isinstance(value, PathLike) or (isinstance(value, str) and PurePath(value).is_absolute()):
        return repr(PurePath(value).name)
    if isinstance(value, str | int | float):
        return repr(str(value)) if isinstance(value, str) else str(value)
    if isinstance(value, list | tuple) and len(value) <= 100:
        items = ", ".join(map(_literal, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    if isinstance(value, Mapping) and len(value) <= 100:
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    return "..."


def _dissimilarities(analysis: Analysis) -> str:
    d, objects = analysis.dissimilarities, counted(len(analysis.labels), "object")
    if isinstance(d, ComputedDissimilarities):
        recipe = d.recipe
        name = measure_name(d.measure)
        name += f" (p = {recipe.p:g})" if recipe.measure == "minkowski" else ""
        features = counted(len(recipe.columns) + len(recipe.text_columns), "feature")
        scaled = f", {_STANDARDIZED[recipe.standardize]}" if recipe.columns else ""
        weighted = " and weighted" if analysis.settings.weights is not None else ""
        return (
            f"{name[0].upper()}{name[1:]} among {objects} were computed from "
            f"{features}{scaled}{weighted}."
        )
    rule = analysis.settings.similarity
    converted = f", converted from similarities by the rule “{rule}”" if rule else ""
    gaps = f", with {counted(d.missing_pairs, 'pair')} missing" if d.missing_pairs else ""
    if isinstance(analysis.data, Sources):
        means = f"the means of {counted(len(analysis.data), 'source')}"
        return f"The dissimilarities among {objects} were {means}{converted}{gaps}."
    return f"The dissimilarities among {objects} were given as a matrix{converted}{gaps}."


def _map(analysis: Analysis) -> Iterator[str]:
    fitted = analysis.map
    how = f"multidimensional scaling at {fitted.level} level"
    how += f" with {fitted.ties} ties" if fitted.level == "ordinal" else ""
    how += " and weighted pairs" if fitted.weights is not None else ""
    how += f", taking the best of {fitted.starts:,} starts" if fitted.starts > 1 else ""
    if fitted.method == "classical":
        correction = analysis.settings.correction
        how = "classical scaling" + (
            f", corrected after {correction.title()}" if correction else ""
        )
    yield f"The objects were mapped in {counted(fitted.dims, 'dimension')} by {how}."
    if fitted.algorithm == "landmarks":
        yield "A sample was fitted exactly, and the other objects were placed against it."
    estimated = f", estimated from {fitted.fit.pairs:,} pairs" if fitted.fit.sampled else ""
    yield f"Kruskal's stress-1 was {fitted.stress1:.4f}{estimated}."


def _tests(analysis: Analysis) -> Iterator[str]:
    if chance := analysis.chance:
        sample = f", on a sample of {chance.objects:,} objects" if chance.sampled else ""
        yield (
            f"It was compared with the stress of {chance.permutations:,} data sets made by "
            f"permuting the {chance.permuted}{sample}."
        )
    if variables := analysis.variables:
        yield (
            "Outside variables were fitted to the map by least squares, and tested with "
            f"{variables.permutations:,} permutations."
        )
    if (test := analysis.permanova) and analysis.by:
        yield (
            f"The groups of {analysis.by.method} were compared by PERMANOVA, with "
            f"{test.permutations:,} permutations"
            + (" within strata." if analysis.settings.strata is not None else ".")
        )
    if regions := analysis.regions:
        yield f"The {regions.confidence * 100:g}% regions come from a bootstrap of the sources."
    if analysis.individual:
        yield "The sources' weights and stresses come from INDSCAL."
