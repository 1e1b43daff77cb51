"""Mapping a Parquet table of any size."""

import hashlib
import json
import os
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, read_only
from proxmap.core.result import Note
from proxmap.core.samples import simple_sample, stratify
from proxmap.core.seeds import Stream
from proxmap.core.table import Table
from proxmap.core.threads import spans, using_threads
from proxmap.distances.columns import STANDARDIZATIONS
from proxmap.distances.computed import ComputedDissimilarities, Representatives
from proxmap.distances.measures import check_measure, measure_of
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, check_choice, check_count
from proxmap.scaling import components
from proxmap.scaling.classical import classical
from proxmap.scaling.degenerate import check_dims
from proxmap.scaling.mds import mds
from proxmap.scaling.orientation import FLAT
from proxmap.scaling.placing.placer import Placer, row_products
from proxmap.scaling.result import Map
from proxmap.scaling.scoring import LEVELS, TIE_RULES, estimated, stress
from proxmap.scaling.storage import fingerprint
from proxmap.streaming.executors import over_parts
from proxmap.streaming.folder import MAP_FILE, PartsFolder
from proxmap.streaming.placing import PlacedPartitions, place_parts
from proxmap.streaming.source import Columns, Dataset, Part, columns_to_fit, open_dataset
from proxmap.streaming.survey import (
    Overview,
    complete_rows,
    named_rows,
    part_generator,
    stacked,
    survey,
)

#: How many rows all parts together send to stand for theirs.
REPRESENTATIVES = 20_000
# With fewer from a part, its rare clusters could be missed; but all must fit in so many cells.
FROM_EACH, _MOST_CELLS = 512, 2**24
# An exact classical map holds and is scored on so many rows, whose pairs take moments.
_SCORED_ROWS = 2000
# The parts' sums of products are added up in batches, so that memory does not grow with them.
_PARTS_AT_ONCE = 64


@dataclass(frozen=True)
class Plan:
    """The map to make."""

    dims: int
    method: str
    ties: str
    seed: int


def _fit_map(
    source: Dataset, columns: Columns, whole: Overview, plan: Plan, executor: Executor | None
) -> Map:
    """Fit a map that stands for every row, reading the parts once more if the sample left any."""
    recipe, notes = whole.recipe, (*columns.notes, *whole.notes)
    if len(whole.sample) == whole.rows:
        d = Representatives(whole.sample, recipe, notes, np.ones(whole.rows))
        return _fit(d, plan, "auto")
    if plan.method == "classical" and recipe.definition.euclidean and not recipe.preparer.gaps:
        return _principal_map(source, columns, whole, plan, executor)
    least = min(FROM_EACH, _MOST_CELLS // len(source.parts) // len(recipe.weights) + 1)
    step = partial(_represent, columns, recipe, REPRESENTATIVES / whole.rows, least, plan.seed)
    drawn = [found for found in over_parts(step, source.parts, executor, "Sampling parts") if found]
    table = stacked([table for table, _ in drawn])
    weights = np.concatenate([weights for _, weights in drawn])
    d = Representatives(table, recipe, (*notes, _note(table, whole)), weights)
    return _fit(d, plan, "landmarks")


def _fit(d: ComputedDissimilarities, plan: Plan, solver: str) -> Map:
    if plan.method == "classical":
        return classical(d, plan.dims, solver=solver, seed=plan.seed)
    return mds(d, plan.dims, level=plan.method, ties=plan.ties, solver=solver, seed=plan.seed)


def _measured(columns: Columns, recipe: Recipe, part: Part) -> ComputedDissimilarities | None:
    used = {*recipe.columns, *recipe.text_columns}
    if (table := complete_rows(columns.read(part), recipe.missing, used)[0]) is None:
        return None
    return ComputedDissimilarities(table, recipe, recipe.preparer.prepare(table), ())


def _represent(
    columns: Columns, recipe: Recipe, share: float, least: int, seed: int, part: Part
) -> tuple[Table, Floats] | None:
    """Return a part's weighted sample, with its rare clusters."""
    if (d := _measured(columns, recipe, part)) is None:
        return None
    random = part_generator(seed, Stream.PART_REPRESENTATIVES, part)
    sample = stratify(d, None, random).draw(max(least, round(share * len(d))), random)
    return named_rows(d.table, sample.positions, columns, part), sample.weights


def _principal_map(
    source: Dataset, columns: Columns, whole: Overview, plan: Plan, executor: Executor | None
) -> Map:
    """Return the exact classical map of all Euclidean rows, with some of them on it."""
    recipe = whole.recipe
    table = whole.sample.take(simple_sample(whole.sample.labels, _SCORED_ROWS, plan.seed).positions)
    notes = (*columns.notes, *whole.notes, _note(table, whole))
    d = ComputedDissimilarities(table, recipe, recipe.prepare(table), notes)
    near = components.near_mean(d.features)
    mean, values, vectors = components.principal_axes(
        _summed(source, columns, recipe, near, executor)
    )
    centre, count = near + mean, np.count_nonzero(values[: plan.dims] > FLAT**2 * values[0])
    loadings, eigenvalues = np.zeros((plan.dims, len(centre))), np.zeros(plan.dims)
    loadings[:count] = vectors[:count]
    eigenvalues[:count] = values[:count] * recipe.unit * recipe.unit
    scores = row_products(d.features - centre, loadings) * recipe.unit
    signs = np.where(scores.max(axis=0) >= -scores.min(axis=0), 1.0, -1.0)
    fit = estimated(stress(d, scores), whole.rows, plan.dims)
    fitted = replace(
        classical(d, plan.dims),
        coordinates=read_only(scores * signs),
        axis_eigenvalues=read_only(eigenvalues),
        fit=fit,
        seed=plan.seed,
    )
    placer = Placer.of(fitted)
    assert placer.projection is not None
    projection = replace(placer.projection, loadings=loadings * signs[:, None])
    # The spectrum of a sample is not the table's, so the map does not offer it.
    return replace(
        fitted, fitted_placer=replace(placer, projection=projection), dissimilarities=None
    )


def _summed(
    source: Dataset, columns: Columns, recipe: Recipe, near: Floats, executor: Executor | None
) -> Floats:
    """Return the summed products of all prepared rows."""
    components.require_room(len(near), min(len(source.parts), _PARTS_AT_ONCE))
    step = partial(_products, columns, recipe, near)
    total = np.zeros((len(near) + 1,) * 2)
    for first, last in spans(len(source.parts), _PARTS_AT_ONCE):
        total = sum(over_parts(step, source.parts[first:last], executor, "Summing parts"), total)
    return total


def _products(columns: Columns, recipe: Recipe, near: Floats, part: Part) -> Floats:
    d = _measured(columns, recipe, part)
    return components.summed_products(np.empty((0, len(near))) if d is None else d.features, near)


def _note(table: Table, whole: Overview) -> Note:
    return Note(
        "streamed",
        f"The map stands for all {whole.rows:,} rows, and itself holds {len(table):,} of them.",
    )


def map_parquet(
    source: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    dims: int = 2,
    *,
    method: str = "ratio",
    ties: str = "primary",
    measure: str = "euclidean",
    transform: str | Sequence[str] | None = None,
    standardize: str = "auto",
    feature_weights: Any = None,
    missing: str | None = None,
    p: float = 2,
    features: Any = None,
    label_column: str | int | None = None,
    na_values: Any = None,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> PlacedPartitions:
    """Map a Parquet table of any size, and write the map and every row's coordinates.

    The table is read three times, a part at a time: for its standardisation, for a weighted sample
    that keeps rare clusters, and to be placed. Time is linear in the rows, and memory does not grow
    with them. A rerun takes up where an interrupted one stopped, unless the table has changed.

    Parameters
    ----------
    source : str or path
        A Parquet file, or a folder of them at any depth.
    folder : str or path
        Receives ``map.proxmap`` and ``coordinates/``. A folder serves one map and one source.
    dims : int
        The number of axes.
    method : {"ratio", "interval", "spline", "ordinal", "classical"}
        The kind of map.
    ties, seed
        As in `mds`.
    measure, transform, standardize, feature_weights, missing, p
        As in `dissimilarities`, where `feature_weights` is `weights`. The measure must be named,
        and the transform can be neither "wisconsin" nor "rarefy".
    features : sequence of str, optional
        The columns to compare. By default, all that hold numbers or vectors, except codes.
    label_column, na_values, executor, n_jobs
        As in `place_parquet`.

    Returns
    -------
    PlacedPartitions
        With the fitted `map`, and `scan` for the coordinates.

    Examples
    --------
    >>> import tempfile, polars as pl, proxmap as pm
    >>> with tempfile.TemporaryDirectory() as at:
    ...     pl.DataFrame({"x": [0, 4, 0, 4], "y": [0, 0, 2, 2]}).write_parquet(f"{at}/rows.parquet")
    ...     result = pm.map_parquet(f"{at}/rows.parquet", f"{at}/out")
    >>> result.rows, round(result.map.stress1, 6)
    (4, 0.0)
    """
    plan = _checked_plan(dims, method, ties, seed)
    if callable(measure):
        raise InputError("A function as `measure` cannot be saved with the map. Name a measure.")
    check_choice("standardize", standardize, STANDARDIZATIONS)
    options: dict[str, Any] = {"measure": check_measure(measure), "standardize": standardize}
    options |= {"weights": feature_weights, "missing": missing, "p": p}
    # The records of earlier releases have no such setting.
    options |= {"transform": transform} if transform else {}
    with using_threads(n_jobs):
        dataset, with_text = open_dataset(source, na_values), measure_of(options["measure"]).mixed
        columns = columns_to_fit(dataset.head, features, label_column, with_text)
        results = PartsFolder(folder, dataset)
        results.check([MAP_FILE])
        # The codes are left out where there are none, as in the records of earlier releases.
        settings = asdict(plan) | options | ({"codes": columns.codes} if columns.codes else {})
        wanted = {"settings": _plain(settings), "features": columns.names}
        earlier = results.job.get("fit") or {}
        if results.job and any(earlier.get(name) != value for name, value in wanted.items()):
            raise results.taken("a map with other settings")
        wanted["input"] = _digest(dataset)
        if (fitted := results.saved_map(wanted)) is None:
            whole = survey(dataset, columns, options, seed, executor)
            fitted = _fit_map(dataset, columns, whole, plan, executor)
        results.claim(fitted, wanted)
        notes: tuple[Note, ...] = ()
        if results.job and results.job["map"] != fingerprint(fitted.placer):
            notes = (Note("refitted", "The table has changed, so all of it was mapped anew."),)
        assert fitted.placer.recipe is not None
        columns = columns.used_by(fitted.placer.recipe)
        return place_parts(fitted, columns, results, executor, (*fitted.notes, *notes))


def _checked_plan(dims: int, method: str, ties: str, seed: int) -> Plan:
    check_choice("method", method, (*LEVELS, "classical"))
    check_choice("ties", ties, TIE_RULES)
    return Plan(check_dims(dims), method, ties, check_count("seed", seed, lowest=0))


def _digest(table: Dataset) -> str:
    files = [(part.name, part.size, part.modified) for part in table.parts]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()


def _plain(settings: dict[str, Any]) -> Any:
    """Return settings as they will be when read back from JSON."""

    def plain(value: Any) -> Any:
        return dict(value.items()) if hasattr(value, "items") else np.asarray(value).tolist()

    return json.loads(json.dumps(settings, default=plain))
