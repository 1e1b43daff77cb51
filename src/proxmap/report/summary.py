"""Results as JSON, for programs."""

import json
import math
from collections.abc import Iterable, Mapping
from os import PathLike, fspath
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

import proxmap
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.report.tables import sources_table
from proxmap.scaling.result import Map

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis
    from proxmap.clustering.findings import GroupFindings
    from proxmap.clustering.quality import GroupAssessment
    from proxmap.inference.permanova import Permanova
    from proxmap.ranking.firmness import RankRanges
    from proxmap.scaling.placing.newcomers import Placed

#: Raised when a key is removed or changes its meaning, not when one is added.
FORMAT_VERSION = 1
# The whole spectrum of a larger matrix takes longer than its map.
_SPECTRUM_UP_TO = 1000
_BYTES_PER_NUMBER = 100

Record = dict[str, Any]


def json_text(record: Record, notes: Iterable[Note]) -> str:
    """Write strict JSON, in which NaN and infinity are null, with one top-level key a line."""
    whole = {"format_version": FORMAT_VERSION, "proxmap_version": proxmap.__version__, **record}
    whole["notes"] = [{"code": note.code, "text": note} for note in notes]
    lines = (f"  {json.dumps(key)}: {_dumps(value)}" for key, value in whole.items())
    return "{\n" + ",\n".join(lines) + "\n}\n"


def analysis_record(analysis: "Analysis") -> Record:
    """Return the figures of an analysis, without those of each object. An absent part is None."""
    a, settings = analysis, analysis.settings.given()
    for unrepeatable in "executor", "n_jobs":
        settings.pop(unrepeatable, None)
    if isinstance(settings.get("metadata"), str | PathLike):
        settings["metadata"] = PurePath(settings["metadata"]).name
    return {
        "input": a.name,
        "settings": settings,
        "objects": len(a.labels),
        "columns": None if a.table is None else a.table.columns,
        "measure": a.dissimilarities.measure,
        "map": map_record(a.map),
        "chance": _some(
            a.chance, "observed expected p_value permutations permuted objects sampled"
        ),
        "diagnostics": _some(
            a.diagnostics, "worst_pairs neighbourhood neighbours_kept neighbours_by_chance sampled"
        ),
        "dimensions": _some(a.dimensions, "dims stress chance chance_low suggested sampled"),
        "stability": _some(a.stability, "stability"),
        "features": _some(a.features, "vectors"),
        "variables": _some(a.variables, "vectors factors permutations sampled"),
        "permanova": None if a.permanova is None else _permanova_record(a.permanova),
        "groups": None if a.groups is None else findings_record(a.groups),
        "ranking": None if a.rank_ranges is None else ranking_record(a.rank_ranges),
        "regions": _some(a.regions, "confidence"),
        "indscal": None if a.individual is None else map_record(a.individual),
        "verdict": [{"topic": note.code, "text": note} for note in a.verdict],
    }


def map_record(fitted: Map) -> Record:
    """Return a map's settings and fit."""
    record = _named(fitted, "method dims algorithm converged iterations starts best_found seed")
    record |= _named(
        fitted.fit, "level ties stress1 stress2 energy r_squared quotient guide sampled"
    )
    sources = sources_table(fitted)
    return record | spectrum_figures(fitted) | ({"sources": sources} if sources else {})


def coordinates_record(fitted: Map) -> Record:
    """Return a map with every object's place."""
    return map_record(fitted) | _named(fitted, "labels coordinates")


def placed_record(placed: "Placed") -> Record:
    """Return the places of new objects."""
    return _named(placed, "labels coordinates misfit")


def spectrum_figures(fitted: Map) -> Record:
    """Return what a classical map can say of its eigenvalues at little cost; nothing for others."""
    if fitted.method != "classical":
        return {}
    record, d = _named(fitted, "axis_eigenvalues correction constant"), fitted.dissimilarities
    if d is not None and (len(d) <= _SPECTRUM_UP_TO or d.euclidean_rows is not None):
        record |= _named(fitted, "share_positive share_absolute")
    if d is not None and len(d) <= _SPECTRUM_UP_TO:
        record |= _named(fitted, "eigenvalues")
    return record


def groups_record(assessment: "GroupAssessment") -> Record:
    """Return the figures of a grouping."""
    record = {"method": assessment.grouping.method}
    return record | _named(assessment, "names sizes medoids silhouette dunn sampled")


def findings_record(found: "GroupFindings") -> Record:
    """Return the chosen grouping's figures, and the methods side by side."""
    return {
        **groups_record(found.assessment),
        **_named(found, "structure outliers verdict"),
        "dendrite_length": found.tree.length,
        "ball_radius": found.balls.radius,
        "candidates": found.to_dict(),
    }


def members_record(grouping: Grouping) -> Record:
    """Return who is in each group."""
    return _named(grouping, "labels membership groups")


def ranking_record(ranges: "RankRanges") -> Record:
    """Return a ranking's settings, classes and firmness."""
    ranking = ranges.ranking
    return {
        **_named(ranking, "method base directions columns weights variance_shares"),
        "classes": _named(ranking.classes, "method names bounds sizes means"),
        "firmness": _named(ranges, "grade typical_range spread draws verdict"),
    }


def ranks_record(ranges: "RankRanges") -> Record:
    """Return a ranking with every object's figures."""
    record = ranking_record(ranges) | _named(ranges.ranking, "labels scores ranks")
    record["classes"] |= _named(ranges.ranking.classes, "membership groups")
    return record | _named(ranges, "method_best method_worst weight_best weight_worst")


def matrix_record(d: Dissimilarities) -> Record:
    """Return a square matrix with its labels."""
    needed = _BYTES_PER_NUMBER * len(d) ** 2
    require_memory(needed, f"The matrix of {len(d):,} objects as JSON", "Set `format` to csv.")
    return {"measure": d.measure, "labels": d.labels, "matrix": d.square()}


def _permanova_record(test: "Permanova") -> Record:
    return {
        **_named(test.groups, "names sizes"),
        **_named(test, "f r_squared p_value df permutations sampled dispersion pairwise"),
    }


def _named(result: object, names: str) -> Record:
    return {name: getattr(result, name) for name in names.split()}


def _some(result: object | None, names: str) -> Record | None:
    return None if result is None else _named(result, names)


def _dumps(value: Any) -> str:
    return json.dumps(_plain(value), allow_nan=False)


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        is_ready = value.dtype.kind in "biu" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        )
        return value.tolist() if is_ready else _plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else _plain(item) for item in value]
    # An option given as an object, such as a function or a data frame.
    return fspath(value) if isinstance(value, PathLike) else f"<{type(value).__name__}>"
