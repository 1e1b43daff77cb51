"""The named tables of an analysis, for CSV files, the workbook and the page alike."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from proxmap.core.result import Note, Result

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis
    from proxmap.inference.variables import FittedVariables
    from proxmap.ranking.firmness import RankRanges
    from proxmap.scaling.indscal import IndividualMap
    from proxmap.scaling.result import Map

#: Columns of equal length by heading, the naming column first. NaN is an empty cell.
Columns = dict[str, Any]

_ABOUT = {
    "coordinates": ("Coordinates", "Each object's place on the map."),
    "groups": ("Groups", "Each object's group."),
    "profiles": ("Group profiles", "Each group's size, most central member and feature means."),
    "groupings": ("Groupings compared", "The dendrite's cuts and the balls, side by side."),
    "arcs": ("Arcs", "The dendrite from its longest arc, each with its ratio to the next."),
    "ranking": ("Ranking", "Scores from the best, and the ranks under other methods and weights."),
    "classes": ("Classes", "The classes of the ranking, from the lowest scores to the highest."),
    "criteria": ("Ranking features", "Directions, weights, and shares of the scores' variance."),
    "fit": ("Fit", "How well the map's distances follow the dissimilarities."),
    "objects": ("Stress per object", "Each object's own stress, and its share of the misfit."),
    "pairs": ("Worst pairs", "The pairs that the map fits worst."),
    "dimensions": ("Dimensions", "Stress by number of dimensions, beside that of random data."),
    "eigenvalues": ("Eigenvalues", "The spectrum of classical scaling."),
    "stability": ("Stability", "How far each point moves when another object is left out."),
    "features": ("Features on the map", "The direction in which each feature grows."),
    "species": ("Species on the map", "Each column at the weighted average of its objects."),
    "variables": ("Outside variables", "How well the map accounts for each, with its p-value."),
    "centroids": ("Centroids", "The centre of each category of the outside variables."),
    "permanova": ("PERMANOVA", "Whether the given groups differ in position, and in spread."),
    "regions": ("Regions", "The bootstrap region around each point."),
    "indscal": ("INDSCAL map", "Each object's place on the axes that the sources weigh."),
    "sources": ("Sources", "Each source's weights on the INDSCAL axes, and its stress."),
    "verdict": ("Verdict", "The assessment in words."),
    "notes": ("Notes", "What was guessed or repaired, and the option that overrides it."),
}
TITLES = {name: title for name, (title, _) in _ABOUT.items()}
DESCRIPTIONS = {name: description for name, (_, description) in _ABOUT.items()}


def analysis_tables(analysis: "Analysis") -> dict[str, Columns]:
    """Return every table that applies to an analysis and has rows, in the order of `TITLES`."""
    results: dict[str, Result | None] = {
        "coordinates": analysis.map,
        "objects": analysis.diagnostics,
        "dimensions": analysis.dimensions,
        "stability": analysis.stability,
        "features": analysis.features,
        "species": analysis.species,
        "variables": analysis.variables,
        "permanova": analysis.permanova,
        "regions": analysis.regions,
        "indscal": analysis.individual,
    }
    tables = {name: result.to_dict() for name, result in results.items() if result is not None}
    tables["fit"] = _fit_table(analysis)
    tables["verdict"] = _sentences("topic", analysis.verdict)
    tables["notes"] = _sentences("code", analysis.notes)
    if (found := analysis.groups) is not None:
        tables["groups"] = found.grouping.to_dict()
        tables["groupings"] = found.to_dict()
        tables["arcs"] = found.tree.to_dict()
        tables["profiles"] = found.assessment.to_dict()
    if (ranges := analysis.rank_ranges) is not None:
        tables["ranking"] = ranking_table(ranges)
        tables["classes"] = ranges.ranking.classes.profiles()
        tables["criteria"] = ranges.ranking.features()
    if analysis.diagnostics is not None:
        headings = "a", "b", "dissimilarity", "distance", "disparity"
        tables["pairs"] = from_rows(headings, analysis.diagnostics.worst_pairs)
    if (values := analysis.eigenvalues) is not None:
        tables["eigenvalues"] = {"axis": np.arange(1, len(values) + 1), "eigenvalue": values}
    if analysis.variables is not None:
        tables["centroids"] = _centroids_table(analysis.variables, analysis.map.dims)
    if analysis.individual is not None:
        tables["sources"] = sources_table(analysis.individual)
    return {name: tables[name] for name in TITLES if row_count(tables.get(name, {}))}


def ranking_table(ranges: "RankRanges") -> Columns:
    """Return scores, classes and ranges of ranks, from the best object to the worst."""
    return take_rows({**ranges.ranking.to_dict(), **ranges.to_dict()}, ranges.ranking.order)


def sources_table(fitted: "Map") -> Columns:
    """Return each source's axis weights and stress; nothing unless the map is INDSCAL's."""
    if fitted.algorithm != "indscal":
        return {}
    individual = cast("IndividualMap", fitted)
    weights = {f"dim{axis}": row for axis, row in enumerate(individual.source_weights.T, 1)}
    return {"source": individual.source_names, **weights, "stress1": individual.source_stress}


def from_rows(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> Columns:
    """Turn rows into columns."""
    listed = list(rows)
    return {heading: [row[at] for row in listed] for at, heading in enumerate(headings)}


def take_rows(columns: Columns, positions: Any) -> Columns:
    """Return the rows at some positions."""
    listed = np.asarray(positions).tolist()
    return {
        name: cells[positions] if isinstance(cells, np.ndarray) else [cells[at] for at in listed]
        for name, cells in columns.items()
    }


def row_count(columns: Columns) -> int:
    """Count the rows of a table."""
    return len(next(iter(columns.values()), ()))


def _fit_table(analysis: "Analysis") -> Columns:
    fitted = analysis.map
    rows = list(zip(*fitted.fit.to_dict().values(), strict=True))
    rows += [("starts", fitted.starts), ("best_found", fitted.best_found)]
    if analysis.chance is not None:
        rows += [
            ("chance_stress1", analysis.chance.expected),
            ("chance_p", analysis.chance.p_value),
        ]
    if analysis.diagnostics is not None:
        rows.append(("neighbours_kept", analysis.diagnostics.neighbours_kept))
    return from_rows(("figure", "value"), rows)


def _centroids_table(variables: "FittedVariables", dims: int) -> Columns:
    headings = "variable", "category", "size", *(f"dim{axis + 1}" for axis in range(dims))
    rows = (
        (factor.name, level, int(size), *centroid.tolist())
        for factor in variables.factors
        for level, size, centroid in zip(factor.levels, factor.sizes, factor.centroids, strict=True)
    )
    return from_rows(headings, rows)


def _sentences(heading: str, notes: Sequence[Note]) -> Columns:
    return from_rows((heading, "text"), ((note.code, str(note)) for note in notes))
