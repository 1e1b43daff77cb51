"""The features before they are used: which are flat, and which repeat others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.result import Analysis
from proxmap.analysis.section import (
    DETAIL,
    INPUT,
    WORKING_COLUMNS,
    Figure,
    Record,
    Section,
    Step,
    TitledTable,
    attributes,
)
from proxmap.analysis.tables import aligned, titled
from proxmap.core.arrays import dense
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import listed
from proxmap.ranking.screening import Screening, screen

# More features than these are not chosen one by one. So many objects settle r to about 0.01.
_MOST_FEATURES, _MOST_OBJECTS, _FEWEST_OBJECTS = 100, 20_000, 3
_LEGEND = {
    "missing": "The number of its cells that are missing.",
    "lowest": "Its lowest value.",
    "median": "Its median.",
    "mean": "Its mean.",
    "highest": "Its highest value.",
    "sd": "Its standard deviation, dividing by n.",
    "skew": "The mean of z³: positive where a few values lie far above the rest.",
    "variation": "The coefficient of variation, sd / mean; empty without a true zero.",
    "inflation": "The variance inflation factor: above 10, other features largely repeat it.",
    "role": "What it is in Hellwig's parametric method, and whether it is flat.",
    "suggested": "Whether it is in the suggested set.",
}


class ScreeningSection(Section):
    """Descriptive figures and correlations of features that are measurements."""

    topic, heading = "screening", "Choice of features"

    def after_map(self, analysis: Analysis) -> Analysis:
        d, settings = analysis.dissimilarities, analysis.settings
        # Species, marks of presence and coordinates are not there to be chosen among.
        if not isinstance(d, ComputedDissimilarities) or d.recipe.definition.ecological:
            return analysis
        is_apt = analysis.ranking or d.recipe.standardize != "none" or settings.min_variation
        if not (
            is_apt and 1 < len(d.table.columns) <= _MOST_FEATURES and len(d) >= _FEWEST_OBJECTS
        ):
            return analysis
        sample = simple_sample(d.labels, _MOST_OBJECTS, settings.seed)
        values = dense(d.table.values[sample.positions])
        # Gower's measure also takes a row that has only text.
        if len(values := values[~np.isnan(values).all(axis=1)]) < _FEWEST_OBJECTS:
            return analysis
        table = Table(values, columns=d.table.columns)
        found = screen(table, missing="pairwise", **settings.given("min_variation"))
        text = f"The features were screened on a sample of {len(sample):,} objects."
        return replace(analysis, screening=replace(found, notes=sample.notes(self.topic, text)))

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        if (found := analysis.screening) and (sentences := found.findings()):
            yield from sentences
            choice = "both" if len(sentences) > 1 else "flat" if found.flat else "redundant"
            yield f"All were used; `drop` {choice} leaves such features out."
            if found.flat and not analysis.ranking:
                yield "Keep those whose 0 is arbitrary, as that of a longitude or a year is."

    def methods(self, analysis: Analysis) -> Iterator[str]:
        roles = getattr(analysis.data, "roles", ())
        if gone := [each.name for each in roles if each.rule == self.topic]:
            yield f"After screening for variation and correlation, {listed(gone, 30)} went unused."

    def record(self, analysis: Analysis) -> Record:
        return {"screening": analysis.screening and _record(analysis.screening)}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if found := analysis.screening:
            about = "Each feature's figures, and its role in Hellwig's parametric method."
            yield TitledTable(
                "screening", "Screening of the features", about, found.to_dict(), INPUT, _LEGEND
            )
            yield _correlations(found)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        # It takes a while to draw, and matters most where the features make a score.
        if (found := analysis.screening) and (analysis.ranking or found.redundant):
            yield Figure("correlations", tier=DETAIL)


def screening_step(found: Screening) -> Step:
    """Show each feature's figures, the correlations and the suggested set."""

    def record() -> Record:
        return _record(found) | attributes(
            found, "missing lowest median mean highest sd correlations"
        )

    return Step(
        found.notes,
        found.to_dict,
        record,
        lambda rows: _text(found, rows),
        lambda: [_correlations(found)],
        found.summary(),
        legend=_LEGEND,
    )


def _correlations(found: Screening) -> TitledTable:
    about = "How far each two features say the same."
    legend = {"label": "The feature."} | dict.fromkeys(found.columns, "Pearson's r with this one.")
    return TitledTable(
        "correlations", "Correlations", about, found.correlation_table(), INPUT, legend
    )


def _record(found: Screening) -> Record:
    return attributes(found, "columns variation skew inflation flat redundant satellites suggested")


def _text(found: Screening, rows: int | None) -> list[str]:
    figures = found.to_dict()
    figures |= {name: figures[name].round(3) for name in ("skew", "variation", "inflation")}
    if not found.missing.any():
        del figures["missing"]
    matrix = found.correlation_table()
    matrix |= {name: matrix[name].round(3) for name in found.columns}
    return [
        *titled("Features", *aligned(figures, rows, digits=5)),
        *titled("Correlations", *aligned(matrix, rows, rows and WORKING_COLUMNS)),
    ]
