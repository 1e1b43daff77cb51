"""Which assessments apply to a map, each within a bounded cost.

Each function returns fields of an `Analysis`, and leaves out those that do not apply.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from proxmap.analysis.outside import Outside
from proxmap.analysis.settings import Settings
from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError
from proxmap.inference.chance import chance_test, compared_level
from proxmap.inference.diagnostics import diagnose, nearest_neighbours
from proxmap.inference.permanova import permanova
from proxmap.inference.stability import jackknife
from proxmap.inference.variables import fit_variables, weighted_averages
from proxmap.scaling import spectrum
from proxmap.scaling.classical import ClassicalMap
from proxmap.scaling.dimensions import MOST_DIMS, StressByDimension, stress_by_dimension
from proxmap.scaling.null_model import SAMPLE
from proxmap.scaling.result import Map

_MOST_JACKKNIFED = 200
# Shuffling a table with more cells than this takes longer than fitting it.
_WIDE_CELLS, _WIDE_PERMUTATIONS = 2**18, 49
_MOST_EIGENVALUES = 500
_MOST_TESTED = 5000
_MOST_PAIRED_GROUPS = 8
_LEAST_RESAMPLED = 5
_ABUNDANCE_MEASURES = "braycurtis", "hellinger", "jaccard", "chord"


def soundness(map: Map, d: Dissimilarities, settings: Settings) -> dict[str, Any]:
    """Find out whether the map can be trusted."""
    n, seed, running = len(d), settings.seed, settings.given("seed", "executor")
    found: dict[str, Any] = {"eigenvalues": _eigenvalues(map, d)}
    if n > 1:
        found["neighbours"] = nearest_neighbours(d, seed)
    if n < 3 or not map.coordinates.any():
        return found
    found["diagnostics"] = diagnose(map, seed=seed)
    if n < 4:
        return found
    found["dimensions"] = _by_dimension(map, d, running)
    # Otherwise the map has room for all the data, random or not.
    if min(n - 1, _feature_count(d)) > map.dims:
        is_wide = _WIDE_CELLS < min(n, SAMPLE) * _feature_count(d) < np.inf
        fewer: dict[str, Any] = {"permutations": _WIDE_PERMUTATIONS} if is_wide else {}
        found["chance"] = chance_test(map, **running | fewer | settings.given("permutations"))
    if map.dims + 3 <= n <= _MOST_JACKKNIFED:
        found["stability"] = jackknife(map, **running)
    return found


def meaning(map: Map, d: Dissimilarities, outside: Outside, settings: Settings) -> dict[str, Any]:
    """Lay features, species and outside variables onto the map."""
    found: dict[str, Any] = {}
    if len(d) < 3 or not map.coordinates.any():
        return found
    if isinstance(d, ComputedDissimilarities):
        features = fit_variables(map, seed=settings.seed)
        notes = tuple(note for note in features.notes if note.code == "sampled-variables")
        found["features"] = replace(features, notes=notes) if features.ranked else None
        if d.measure in _ABUNDANCE_MEASURES and not (d.table.values < 0).sum():
            found["species"] = weighted_averages(map)
    if outside.metadata is not None:
        options = settings.given("seed", "executor", "permutations")
        variables = fit_variables(map, outside.metadata, strata=outside.strata, **options)
        found["variables"] = variables if variables.ranked else None
    return found


def group_test(d: Dissimilarities, outside: Outside, settings: Settings) -> dict[str, Any]:
    """Test the user's own groups."""
    if outside.by is None:
        return {}
    if d.missing_pairs:
        text = "The groups of `by` have no PERMANOVA, which needs every pair."
        return {"by": replace(outside.by, notes=(Note("no-permanova", text),))}
    test = permanova(
        d,
        outside.groups,
        strata=outside.strata,
        pairwise=2 < len(outside.by.names) <= _MOST_PAIRED_GROUPS,
        sample=_MOST_TESTED,
        **settings.given("seed", "executor", "permutations"),
    )
    return {"by": outside.by, "permanova": test}


def agreement(sources: Sources, map: Map, settings: Settings) -> dict[str, Any]:
    """Find how the sources differ, and how uncertain that leaves the map."""
    from proxmap.inference.regions import bootstrap_regions
    from proxmap.scaling.indscal import indscal

    found: dict[str, Any] = {}
    if len(sources) < 2 or len(sources.labels) < map.dims + 2 or not map.coordinates.any():
        return found
    options = settings.given("seed", "executor")
    try:
        found["individual"] = indscal(sources, map.dims, level=map.level, ties=map.ties, **options)
    except InputError as error:  # such as a respondent who rated nothing
        found["notes"] = (Note("no-indscal", f"The sources' own weights are left out. {error}"),)
    if len(sources) >= max(_LEAST_RESAMPLED, map.dims + 1):
        found["regions"] = bootstrap_regions(sources, map, **options)
    return found


def _by_dimension(map: Map, d: Dissimilarities, running: dict[str, Any]) -> StressByDimension:
    found = stress_by_dimension(
        d,
        min(max(6, map.dims + 1), MOST_DIMS),
        level=compared_level(map),
        ties=map.ties,
        weights=map.weights if map.weight_power is None else map.weight_power,
        **running,
    )
    if found.sampled or found.level != map.method or map.weights is not None:
        return found
    # The map itself had the longest search.
    reached = np.where(found.dims >= map.dims, map.stress1, np.inf)
    return replace(found, stress=np.minimum(found.stress, reached))


def _feature_count(d: Dissimilarities) -> float:
    return len(d.recipe.weights) if isinstance(d, ComputedDissimilarities) else np.inf


def _eigenvalues(map: Map, d: Dissimilarities) -> Floats | None:
    is_cheap = len(d) <= _MOST_EIGENVALUES or (
        spectrum.has_long_rows(d) and _feature_count(d) <= _MOST_EIGENVALUES
    )
    if not is_cheap or len(d) < 2 or d.missing_pairs:
        return None
    if isinstance(map, ClassicalMap):
        return map.eigenvalues
    values, unit = spectrum.all_eigenvalues(d, None, 0.0)
    return values * unit * unit
