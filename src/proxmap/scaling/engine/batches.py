"""One short search for each of many small data sets of one size.

At this size, preparing a fit costs more than running it, and holds Python's lock meanwhile. So a
whole batch is sorted, laid out and given its classical starts at once: the twins, for many rows, of
`monotone.order_pairs`, `problem.lay_out` and `classical_start`.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import repeat

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, read_only
from proxmap.core.matrices import object_count
from proxmap.core.seeds import Stream, generator
from proxmap.scaling.engine import layout
from proxmap.scaling.engine.classes import EXACT_PAIRS, classify
from proxmap.scaling.engine.descent import Limits, descend
from proxmap.scaling.engine.loss import work_for
from proxmap.scaling.engine.problem import Problem, lay_out
from proxmap.scaling.fit import sorted_pairs
from proxmap.scaling.monotone import PairOrder
from proxmap.scaling.pairs import Pairs

_LIMITS = Limits(steps=200, tolerance=3e-4, floor=1e-8)
_KRYLOV_STEPS, _JITTER = 5, 1e-4
# Where all dissimilarities are nearly equal, `lay_out` has an offset to take off.
_LEAST_SPAN = 0.1


def batch_stresses(
    values: Floats,
    weights: Floats | None,
    dims: Sequence[int],
    level: str,
    ties: str,
    seed: int,
) -> Floats:
    """Return stress-1, by row of condensed `values` and by dimensions, from the classical start.

    Every row gets the same random numbers, so equal rows get equal stress.
    """
    stresses = np.zeros((len(values), len(dims)))
    counted = values if weights is None else values * weights
    rows = np.flatnonzero((counted > 0).any(axis=1))
    values, weights = values[rows], None if weights is None else weights[rows]
    if not len(rows):
        return stresses
    starts = _classical_starts(values, weights, max(dims), generator(seed, Stream.BATCH_STARTS))
    for row, problem, start in zip(
        rows, problems(values, weights, level, ties), starts, strict=True
    ):
        stresses[row] = [_stress(problem, start[:count]) for count in dims]
    return stresses


def problems(values: Floats, weights: Floats | None, level: str, ties: str) -> Iterator[Problem]:
    """Yield what `lay_out` makes of each row."""
    largest = values.max(axis=1, keepdims=True)
    # A missing pair fails this comparison too.
    if weights is not None or not (values.min(axis=1) <= (1 - _LEAST_SPAN) * largest[:, 0]).all():
        for at, row in enumerate(values):
            yield _laid_out(row, None if weights is None else weights[at], level, ties)
        return
    values = values / largest
    template, places = _template(values.shape[1], level)
    cells = _dealt(values, places, template.cells)
    floors = values.min(axis=1).astype(np.float32) * (level == "interval")
    ranked = _ranked(values, ties, template, places) if level == "ordinal" else repeat(template)
    for problem, cell, floor in zip(ranked, cells, floors.tolist(), strict=False):
        moments = layout.moments(cell, template.weights, floor)
        yield problem._replace(cells=cell, floor=floor, moments=moments)


def _ranked(values: Floats, ties: str, template: Problem, places: Integers) -> Iterator[Problem]:
    """Yield the template with each row's classes."""
    exact = values.shape[1] <= EXACT_PAIRS
    classes = [classify(row, order, ties, exact) for row, order in _orders(values)]
    codes = _dealt(np.array([each.codes for each in classes]), places, template.codes)
    for code, (_, bounds, has_ties) in zip(codes, classes, strict=True):
        yield template._replace(codes=code, first_bounds=bounds, has_ties=has_ties)


def _stress(problem: Problem, start: Floats) -> float:
    start = start * (problem.mean_square / 2 * start.shape[1] / np.vdot(start, start)) ** 0.5
    return descend(problem, work_for(problem, len(start)), start, _LIMITS).loss ** 0.5


def _classical_starts(
    values: Floats, weights: Floats | None, dims: int, random: np.random.Generator
) -> Floats:
    """Return rough classical maps of shape (rows, dims, n), from a few Krylov steps each."""
    n = object_count(values.shape[1])
    values = values if weights is None else np.where(weights > 0, values, np.nan)
    squares = np.square(values / np.fmax.reduce(values, axis=1, keepdims=True))
    if np.isnan(squares.max()):
        squares = np.where(np.isnan(squares), np.nanmean(squares, axis=1, keepdims=True), squares)
    matrices, (first, second) = np.zeros((len(values), n, n)), np.triu_indices(n, 1)
    matrices[:, first, second] = matrices[:, second, first] = -squares
    blocks = [random.normal(size=(1, n, dims + 1))]
    for _ in range(_KRYLOV_STEPS):
        blocks[-1] -= blocks[-1].mean(axis=1, keepdims=True)
        blocks.append(matrices @ blocks[-1])
    basis = np.linalg.qr(np.concatenate(blocks[1:], axis=2)).Q
    basis -= basis.mean(axis=1, keepdims=True)
    eigenvalues, vectors = np.linalg.eigh(basis.mT @ matrices @ basis)
    lengths = np.sqrt(np.maximum(eigenvalues / eigenvalues[:, -1:], 0))
    axes = (basis @ vectors * lengths[:, None]).mT[:, ::-1][:, :dims]
    # Points on one spot, or in too flat a space, feel no force that would part them.
    starts = np.tile(random.normal(0, _JITTER, (dims, n)), (len(values), 1, 1))
    starts[:, : axes.shape[1]] += axes
    return starts


def _laid_out(values: Floats, weights: Floats | None, level: str, ties: str) -> Problem:
    pairs = Pairs(read_only(values), weights)
    order = sorted_pairs(pairs) if level == "ordinal" else None
    return lay_out(pairs, np.arange(pairs.objects), level, ties, order, pairs.count <= EXACT_PAIRS)


@lru_cache(maxsize=4)
def _template(pairs: int, level: str) -> tuple[Problem, Integers]:
    """Return a problem of this size, and the place of each pair among its cells."""
    n = object_count(pairs)
    numbers = layout.blank(n, np.int32)
    layout.deal(np.arange(1, pairs + 1), 0, n - 1, np.arange(n), numbers)
    places = np.argsort(numbers, axis=None)[-pairs:]
    return _laid_out(np.arange(1.0, pairs + 1), None, level, "primary"), places


def _dealt(values: np.ndarray, places: Integers, like: layout.Cells) -> layout.Cells:
    cells = layout.aligned(len(values), like.size, like.dtype)
    cells[:, places] = values
    return cells.reshape(len(values), *like.shape)


def _orders(values: Floats) -> Iterator[tuple[Floats, PairOrder]]:
    positions = np.argsort(values, axis=1)
    ascending = np.take_along_axis(values, positions, axis=1)
    rises = np.ones(values.shape, dtype=bool)
    rises[:, 1:] = ascending[:, :-1] < ascending[:, 1:] * (1 - TIE)
    return zip(values, map(PairOrder, positions, rises), strict=True)
