"""The steps of a map: classical scaling's matrices, the textbook's iteration, and stress."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from proxmap.analysis.section import WORKING_ROWS, TitledTable
from proxmap.analysis.working.layout import MOST_CELLS, figure, square_step, step
from proxmap.core.arrays import Floats, Integers, tie_ranks
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_count
from proxmap.errors import counted
from proxmap.scaling.classical import ClassicalMap
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.scoring import stress

if TYPE_CHECKING:
    from proxmap.inference.diagnostics import Shepard
    from proxmap.scaling.shepard_kruskal import IteratedMap

Column = tuple[str, Any, str]

# Iterations are shown until they have listed so many pairs, and at least the first few.
_LISTED_PAIRS, _LEAST_ITERATIONS = 2000, 3
_MOVE = "xᵢ ← xᵢ + α Σⱼ (1 − d̂ᵢⱼ / dᵢⱼ)(xⱼ − xᵢ)"


def classical_steps(fitted: ClassicalMap, eigenvalues: Floats | None) -> Iterator[TitledTable]:
    """Show the matrices A and B of a small map, its eigenvalues and its axes."""
    d, labels = fitted.dissimilarities, fitted.labels
    if d is not None and len(d) <= WORKING_ROWS:
        yield from _inner_products(fitted, d.square())
    if eigenvalues is None or not np.isfinite(eigenvalues).all():
        return
    yield step(
        "eigenvalues_of_b",
        "Classical scaling: the eigenvalues of B, which is −δ²/2 with its rows and columns centred",
        "",
        ("axis", np.arange(1, len(eigenvalues) + 1), "The axis."),
        ("eigenvalue", eigenvalues, "Its eigenvalue λ."),
        remarks=[
            f"The map's axes hold {figure(fitted.share_positive)} of the sum of the positive "
            f"eigenvalues, and {figure(fitted.share_absolute)} of the sum of their sizes."
        ],
    )
    lengths = np.sqrt(fitted.axis_eigenvalues)
    vectors = fitted.coordinates / np.where(lengths > 0, lengths, np.nan)
    yield step(
        "eigenvectors",
        "Eigenvectors and coordinates",
        "Each axis is an eigenvector v of length 1, times √λ. Its sign is free.",
        ("label", labels, "The object."),
        *_axes("v", vectors, "The eigenvector of B for this axis."),
        *_axes("dim", fitted.coordinates, "The coordinate: v √λ."),
    )


def _inner_products(fitted: ClassicalMap, deltas: Floats) -> Iterator[TitledTable]:
    apart, c, labels = 1 - np.eye(len(deltas)), fitted.constant, fitted.labels
    with np.errstate(over="ignore", invalid="ignore"):
        squares, formula = deltas**2, "−δ²/2"
        if fitted.correction == "lingoes":
            squares, formula = squares + 2 * c * apart, "−(δ² + 2c)/2"
        elif fitted.correction == "cailliez":
            squares, formula = (deltas + c * apart) ** 2, "−(δ + c)²/2"
        a = -squares / 2
        means = a.mean(axis=1)
        b = a - means - means[:, None] + means.mean()
    about = f"Off the diagonal, with c = {figure(c)}." if fitted.correction else ""
    meaning = "The cell of the row's object and this one."
    yield square_step("matrix_a", f"Matrix A = {formula}", about, labels, a, meaning)
    yield step(
        "means_of_a",
        "The means of A",
        "",
        ("label", labels, "The object."),
        ("mean", means, "The mean of its row of A, which is also that of its column."),
        remarks=[f"The mean of all cells is {figure(means.mean())}."],
    )
    about = "b = a − the row's mean − the column's mean + the mean of all cells"
    yield square_step("matrix_b", "Matrix B, of inner products", about, labels, b, meaning)


def stress_step(fitted: Map, pairs: "Shepard") -> TitledTable:
    """Show how a map's stress follows from its pairs."""
    count = len(pairs.first)
    kept = slice(None if 5 * count <= MOST_CELLS else WORKING_ROWS)
    table = step(
        "stress",
        f"Stress: {'a sample of the pairs' if pairs.sampled else 'the pairs'}, in the order of δ",
        f"At {fitted.fit.level} level, the disparities are "
        f"{fitted.transformation.disparities_are}.",
        *_pairs(
            fitted.labels,
            pairs.first[kept],
            pairs.second[kept],
            pairs.dissimilarities[kept],
            pairs.distances[kept],
            pairs.disparities[kept],
        ),
        remarks=_fit_lines(fitted.fit),
    )
    return table if kept.stop is None else table._replace(excerpt_of=(count, 4))


def _pairs(
    labels: Labels, first: Integers, second: Integers, deltas: Floats, d: Floats, fitted: Floats
) -> list[Column]:
    ends = zip(first.tolist(), second.tolist(), strict=True)
    return [
        ("pair", [f"{labels[a]} – {labels[b]}" for a, b in ends], "The two objects."),
        ("dissimilarity δ", deltas, "How unlike they are in the data."),
        ("distance d", d, "How far apart they are on the map."),
        ("disparity d̂", fitted, "The transformation of δ that comes nearest to d."),
        ("d − d̂", d - fitted, "The pair's misfit."),
    ]


def _fit_lines(fit: Fit) -> list[str]:
    energy = [f"energy = stress-1 with the weights in both sums and in d̂ = {fit.energy:.6f}"]
    return [
        f"stress-1 = √(Σ (d − d̂)² / Σ d²) = {fit.stress1:.6f}",
        f"stress-2 = √(Σ (d − d̂)² / Σ (d − mean d)²) = {fit.stress2:.6f}",
        *energy * (fit.energy != fit.stress1),
        f"R² = the squared correlation of d and d̂ = {fit.r_squared:.6f}",
        f"Q = pairs / (objects × dimensions) = {fit.quotient:.3g}",
    ]


def _axes(prefix: str, values: Floats, meaning: str) -> list[Column]:
    return [(f"{prefix}{axis}", column, meaning) for axis, column in enumerate(values.T, 1)]


def iteration_steps(fitted: "IteratedMap") -> Iterator[TitledTable]:
    """Show each iteration's distances, pooled blocks, disparities, stress and moves."""
    n, made = len(fitted.labels), len(fitted.history)
    shown = min(made, max(_LEAST_ITERATIONS, _LISTED_PAIRS // max(1, pair_count(n))))
    for number in range(shown if n > 1 else 0):
        yield _pooling(fitted, number)
        if number < fitted.iterations:
            yield _moving(fitted, number)
    name = "stress-1" if fitted.weights is None else "energy"
    rest = [f"The last {counted(made - shown, 'iteration')} are not shown in full."]
    yield step(
        "iterations",
        f"The {name} of each iteration",
        "The map that is returned is the last, turned to its principal axes and scaled to δ.",
        ("iteration", np.arange(made), "How many moves were made; 0 is the start."),
        (name, fitted.history, "The misfit that the moves should lower."),
        remarks=rest * (shown < made),
    )


def _pooling(fitted: "IteratedMap", number: int) -> TitledTable:
    d, points = fitted.dissimilarities, fitted.path[number]
    assert d is not None
    deltas, distances, disparities, masses = fitted.transformation.pair_fit(
        d, points, fitted.weights
    )
    used = np.flatnonzero(masses > 0)
    order = used[np.lexsort((distances[used], tie_ranks(deltas[used])))]
    listed = order[: None if 7 * len(order) <= MOST_CELLS else WORKING_ROWS]
    first, second = (ends[listed] for ends in np.triu_indices(len(d), 1))
    columns = _pairs(
        fitted.labels, first, second, deltas[listed], distances[listed], disparities[listed]
    )
    about = "Neighbouring pairs of one number were pooled: d̂ is the mean of their d."
    columns.insert(3, ("block", tie_ranks(disparities[listed]) + 1, about))
    if fitted.weights is not None:
        columns.insert(2, ("weight w", masses[listed], "The pair's weight, the largest being 1."))
    options: dict[str, Any] = {"level": fitted.level, "ties": fitted.ties}
    fit = stress(d, points, **options, weights=fitted.weights) if points.any() else fitted.fit
    table = step(
        f"pairs_{number}",
        f"Iteration {number}{', the start' * (number == 0)}: the pairs, in the order of δ",
        "Wherever d falls, pairs are pooled into a block, whose d̂ is the "
        f"{'weighted ' * (fitted.weights is not None)}mean of their d.",
        *columns,
        remarks=_fit_lines(fit)[:-1],
    )
    is_whole = len(listed) == len(order)
    return table if is_whole else table._replace(excerpt_of=(len(order), len(columns) - 1))


def _moving(fitted: "IteratedMap", number: int) -> TitledTable:
    points, moves = fitted.path[number], fitted.moves[number]
    formula = _MOVE if fitted.weights is None else _MOVE.replace("Σⱼ", "Σⱼ wᵢⱼ")
    factor = _extent(fitted.path[number + 1]) / (_extent(points + moves) or 1.0)
    return step(
        f"moves_{number}",
        f"Iteration {number}: the moves",
        f"{formula}, with α = {figure(fitted.step)}",
        ("label", fitted.labels, "The object."),
        *_axes("dim", points, "Its coordinate before the move."),
        *_axes("move", moves, "Its move along that axis."),
        *_axes("new", points + moves, "Its coordinate after the move."),
        remarks=[
            f"The map is then stretched about its centre by {figure(factor)}, to the size of the "
            "start. That changes no stress."
        ],
    )


def _extent(points: Floats) -> float:
    return float(np.ptp(points, axis=0).max())
