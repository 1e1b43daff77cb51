"""Several sources: how they differ, and how uncertain that leaves the map."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.analysis.section import (
    Areas,
    Figure,
    Layer,
    Record,
    Section,
    Step,
    TitledTable,
    attributes,
)
from proxmap.analysis.sections.map import map_record, map_step
from proxmap.analysis.tables import Columns, aligned, titled
from proxmap.core.arrays import axis_columns
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.phrases import foremost, named, percent
from proxmap.core.questionnaires import ItemDissimilarities
from proxmap.core.result import Note
from proxmap.core.sorts import CardSorts
from proxmap.core.sources import Sources
from proxmap.errors import InputError
from proxmap.inputs import Data
from proxmap.options import MapOptions, Settings
from proxmap.scaling.null_model import PERFECT

if TYPE_CHECKING:
    from proxmap.scaling.indscal import IndividualMap

# Fewer sources have too few different resamples for a bootstrap.
_LEAST_RESAMPLED = 5
# A source is one-sided if an axis has less than this part of an even share of its weight.
_UNEVEN = 0.6
_LEGEND = {
    "half_axis*": "Half the length of this axis of its region.",
    "source": "The source, such as a respondent.",
}


class SourcesSection(Section):
    """Bootstrap regions around the points, and each source's weights by INDSCAL."""

    topic, heading = "sources", "Sources"

    def after_map(self, analysis: Analysis) -> Analysis:
        sources, map = analysis.data, analysis.map
        count = _source_count(sources)
        if count < 2 or len(sources.labels) < map.dims + 2 or not map.coordinates.any():
            return analysis
        from proxmap.inference.resampling import bootstrap_regions
        from proxmap.scaling.indscal import indscal

        options = analysis.settings.given("seed", "executor")
        try:
            if isinstance(sources, Sources):
                individual = indscal(sources, map.dims, level=map.level, ties=map.ties, **options)
                analysis = replace(analysis, individual=individual)
        except InputError as error:  # such as a respondent who rated nothing
            note = Note("no-indscal", f"The sources' own weights are left out. {error}")
            analysis = replace(analysis, notes=(*analysis.notes, note))
        if count < max(_LEAST_RESAMPLED, map.dims + 1):
            return analysis
        return replace(analysis, regions=bootstrap_regions(sources, map, **options))

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        if (count := _source_count(analysis.data)) < 2:
            return
        shown = "the mean of" if isinstance(analysis.data, Sources) else "the correlations among"
        mean = f"The map shows {shown} {count:,} {_people(analysis.data)}"
        if regions := analysis.regions:
            points, labels = regions.centres / regions.unit, regions.labels
            radius = np.sqrt((points**2).sum(axis=1).mean())
            sizes = regions.half_axes[:, 0] / regions.unit / radius
            widest = foremost(sizes, labels)
            yield (
                f"{mean}. A point's {percent(regions.confidence)} bootstrap region typically "
                f"reaches {percent(np.median(sizes))} of the map's radius, and at most "
                f"{percent(sizes[widest])} ({named(labels[widest])})."
            )
        else:
            yield f"{mean}, too few for bootstrap regions."
        if individual := analysis.individual:
            yield from _individuals(individual)

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if regions := analysis.regions:
            origin = f"a bootstrap of the {_people(analysis.data)}"
            yield f"The {regions.confidence * 100:g}% regions come from {origin}."
        if analysis.individual:
            yield "The sources' weights and stresses come from INDSCAL."

    def record(self, analysis: Analysis) -> Record:
        regions, individual = analysis.regions, analysis.individual
        return {
            "regions": regions and attributes(regions, "confidence"),
            "indscal": individual and map_record(individual) | {"sources": _weights(individual)},
        }

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if regions := analysis.regions:
            about = "The bootstrap region around each point."
            yield TitledTable("regions", "Regions", about, regions.to_dict(), legend=_LEGEND)
        if individual := analysis.individual:
            about = "Each object's place on the axes that the sources weigh."
            yield TitledTable("indscal", "INDSCAL map", about, individual.to_dict())
            about = "Each source's weights on the INDSCAL axes, and its stress."
            yield TitledTable(
                "sources",
                "Sources",
                about,
                _weights(individual),
                legend=_LEGEND | {"dim*": "Its weight on this axis."},
            )

    def layers(self, analysis: Analysis) -> Iterator[Layer]:
        if found := analysis.regions:
            name = f"{found.confidence * 100:g}% bootstrap region"
            yield Areas(name, found.shapes, found.radius * found.unit)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if analysis.regions:
            yield Figure("regions")
        if individual := analysis.individual:
            yield Figure("map_indscal", "map", subject=individual)
            if individual.dims > 1:
                yield Figure("source_weights")
            yield Figure("source_stress")


def _source_count(data: Data) -> int:
    if isinstance(data, ItemDissimilarities):
        return len(data.answers)
    return len(data) if isinstance(data, Sources) else 0


def _people(data: Data) -> str:
    return {ItemDissimilarities: "respondents", CardSorts: "sorters"}.get(type(data), "sources")


def _individuals(individual: "IndividualMap") -> Iterator[str]:
    names, stress = individual.source_names, individual.source_stress
    worst = foremost(stress, names)
    fit = f"With each source's own axis weights (INDSCAL), stress-1 is {individual.stress1:.3f}"
    if stress[worst] < PERFECT:
        yield f"{fit}."
    else:
        yield f"{fit}; {named(names[worst], 'source')} fits worst ({stress[worst]:.3f})."
    if individual.dims < 2:
        return
    shares = individual.source_weights / individual.source_weights.sum(axis=1, keepdims=True)
    source = foremost(-shares.min(axis=1), names)
    if shares[source].min() * individual.dims < _UNEVEN:
        yield (
            f"The most one-sided is {named(names[source], 'source')}, which gives INDSCAL's axis "
            f"{shares[source].argmin() + 1} only {percent(shares[source].min())} of its weight."
        )


def make_indscal(data: Data, settings: Settings) -> "IndividualMap":
    """Map by INDSCAL, in place of the mean."""
    from proxmap.scaling.indscal import indscal

    if not isinstance(data, Sources):
        raise InputError(
            "`indscal` needs several sources: several files, a sheet for each, or a list of pairs "
            "with a column that names the source."
        )
    if settings.method == "classical":
        raise InputError("With `indscal`, `method` is ratio, interval, spline or ordinal.")
    options = settings.given(MapOptions, "seed", "executor", without=("method",))
    return indscal(data, level=settings.method, **options)


def indscal_step(fitted: "IndividualMap", d: Dissimilarities) -> Step:
    """Show an INDSCAL map with each source's weights."""
    step, weights = map_step(fitted, d), _weights(fitted)
    return step._replace(
        record=lambda: step.record() | {"sources": weights},
        text=lambda rows: (
            step.text(rows) + titled("Weights of the sources", *aligned(weights, rows))
        ),
    )


def _weights(fitted: "IndividualMap") -> Columns:
    weights = axis_columns(fitted.source_weights)
    return {"source": fitted.source_names, **weights, "stress1": fitted.source_stress}
