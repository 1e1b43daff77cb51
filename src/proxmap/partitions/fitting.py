"""Fitting a map to a table that is read part by part."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.recipe import Recipe
from proxmap.model.arrays import Floats, read_only
from proxmap.model.notes import Note
from proxmap.model.table import Table
from proxmap.partitions.columns import Columns
from proxmap.partitions.running import over_parts
from proxmap.partitions.source import Part, Source
from proxmap.partitions.survey import Survey, complete_rows, joined, named_rows, part_generator
from proxmap.runtime.blas import one_blas_thread
from proxmap.runtime.memory import require_memory
from proxmap.runtime.threads import spans
from proxmap.scaling.classical import classical
from proxmap.scaling.mds import mds
from proxmap.scaling.orientation import FLAT
from proxmap.scaling.placing.classical import row_products
from proxmap.scaling.placing.placer import Placer
from proxmap.scaling.result import Map
from proxmap.scaling.sampling import Representatives, stratify
from proxmap.scaling.scoring import stress
from proxmap.scaling.subsets import subset

#: How many rows all parts together send to stand for theirs.
REPRESENTATIVES = 20_000
# With fewer from a part, its rare clusters could be missed; but all must fit in so many cells.
FROM_EACH, _MOST_CELLS = 512, 2**24
_SCORED_ROWS = 2000
_PARTS_AT_ONCE = 64
_STREAM = 711


@dataclass(frozen=True)
class Plan:
    """The map to make."""

    dims: int
    method: str
    ties: str
    seed: int


def fit_map(
    source: Source, columns: Columns, survey: Survey, plan: Plan, executor: Executor | None
) -> Map:
    """Fit a map that stands for every row, reading the parts once more if the survey left any."""
    recipe, notes = survey.recipe, (*columns.notes, *survey.notes)
    if len(survey.sample) == survey.rows:
        whole = Representatives(survey.sample, recipe, recipe.prepare(survey.sample), notes)
        whole.masses = np.ones(len(whole))
        return _fit(whole, plan, "auto")
    if plan.method == "classical" and recipe.definition.euclidean and not recipe.preparer.gaps:
        return _principal_map(source, columns, survey, plan, executor)
    least = min(FROM_EACH, _MOST_CELLS // len(source.parts) // len(recipe.weights) + 1)
    step = partial(_represent, columns, recipe, REPRESENTATIVES / survey.rows, least, plan.seed)
    drawn = [found for found in over_parts(step, source.parts, executor, "Sampling parts") if found]
    table = joined([table for table, _ in drawn])
    d = Representatives(table, recipe, recipe.prepare(table), (*notes, _note(table, survey)))
    d.masses = np.concatenate([masses for _, masses in drawn])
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
    random = part_generator(seed, _STREAM, part)
    sample = stratify(d, None, random).draw(max(least, round(share * len(d))), random)
    return named_rows(d.table, sample.positions, columns, part), sample.masses


def _principal_map(
    source: Source, columns: Columns, survey: Survey, plan: Plan, executor: Executor | None
) -> Map:
    """Return the exact classical map of all Euclidean rows, with some of them on it."""
    recipe = survey.recipe
    table = survey.sample.take(subset(survey.sample.labels, _SCORED_ROWS, plan.seed))
    notes = (*columns.notes, *survey.notes, _note(table, survey))
    d = ComputedDissimilarities(table, recipe, recipe.prepare(table), notes)
    centre, covariance = _covariance(source, columns, d, executor)
    with one_blas_thread():
        values, vectors = np.linalg.eigh(covariance)
    count = np.count_nonzero(values[::-1][: plan.dims] > FLAT**2 * values[-1])
    loadings, eigenvalues = np.zeros((plan.dims, len(centre))), np.zeros(plan.dims)
    loadings[:count] = vectors.T[::-1][:count]
    eigenvalues[:count] = values[::-1][:count] * survey.rows * recipe.unit * recipe.unit
    scores = row_products(d.features - centre, loadings) * recipe.unit
    signs = np.where(scores.max(axis=0) >= -scores.min(axis=0), 1.0, -1.0)
    fit = replace(stress(d, scores), sampled=True, quotient=(survey.rows - 1) / 2 / plan.dims)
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


def _covariance(
    source: Source, columns: Columns, sample: ComputedDissimilarities, executor: Executor | None
) -> tuple[Floats, Floats]:
    """Return the mean and the covariance of all prepared rows."""
    near = sample.features.mean(axis=0)
    needed = 8 * (min(len(source.parts), _PARTS_AT_ONCE) + 4) * len(near) ** 2
    require_memory(needed, "The features' covariance", "Use fewer features.")
    step = partial(_products, columns, sample.recipe, near)
    total = np.zeros((len(near) + 1,) * 2)
    for first, last in spans(len(source.parts), _PARTS_AT_ONCE):
        total = sum(over_parts(step, source.parts[first:last], executor, "Summing parts"), total)
    shift = total[0, 1:] / total[0, 0]
    return near + shift, total[1:, 1:] / total[0, 0] - np.outer(shift, shift)


def _products(columns: Columns, recipe: Recipe, near: Floats, part: Part) -> Floats:
    """Sum the products of a part's rows, taken from a point near their mean, after a 1."""
    if (d := _measured(columns, recipe, part)) is None:
        return np.zeros((len(near) + 1,) * 2)
    rows = np.column_stack([np.ones(len(d)), d.features - near])
    with one_blas_thread():
        return rows.T @ rows


def _note(table: Table, survey: Survey) -> Note:
    return Note(
        "streamed",
        f"The map stands for all {survey.rows:,} rows, and itself holds {len(table):,} of them.",
    )
