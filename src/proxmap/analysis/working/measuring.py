"""The steps from a table to its dissimilarities. Only columns that are in use appear."""

from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from proxmap.analysis.section import INPUT, TitledTable
from proxmap.analysis.tables import Columns
from proxmap.analysis.working.layout import (
    MOST_CELLS,
    by_name,
    figure,
    square_size,
    square_step,
    step,
    wide_step,
)
from proxmap.core.arrays import Floats, Integers, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.table import Table

if TYPE_CHECKING:
    from proxmap.distances.computed import ComputedDissimilarities

#: What a column of the input means, and one of a matrix of dissimilarities.
AS_READ = "The value as it was read; empty where it is missing."
TO_THIS_OBJECT = "The dissimilarity δ of the row's object to this one."
#: Each way to standardise, as a formula and in words.
STANDARDIZED = {
    "zscore": ("(x − mean) / sd", "as z-scores"),
    "range": ("(x − min) / (max − min)", "scaled to the range 0 to 1"),
    "robust": (
        "(x − median) / MAD",
        "centred on their medians and divided by their median absolute deviations",
    ),
    "rank": ("(rank − lowest) / (highest − lowest)", "replaced by their ranks"),
    "mean": ("x / mean", "divided by their means"),
    "max": ("x / max", "divided by their maxima"),
    "none": ("x", "not standardised"),
}
# The measures that gather one term from each feature: how, the term, and its value from |x − y|.
_BY_TERMS: Mapping[str, tuple[str, str, Callable[[Floats, float], Floats]]] = {
    "euclidean": ("√Σ w (x − y)²", "w (x − y)²", lambda gaps, p: gaps**2),
    "manhattan": ("Σ w |x − y|", "w |x − y|", lambda gaps, p: gaps),
    "hamming": ("Σ w |x − y|", "w |x − y|", lambda gaps, p: gaps),
    "chebyshev": ("max w |x − y|", "w |x − y|", lambda gaps, p: gaps),
    "minkowski": ("(Σ w |x − y|^p)^(1/p)", "w |x − y|^p", lambda gaps, p: gaps**p),
    "matching": ("Σ w |x − y| / Σ w", "w |x − y|", lambda gaps, p: gaps),
    "braycurtis": ("Σ w |x − y| / Σ w (x + y)", "w |x − y|", lambda gaps, p: gaps),
}


def input_step(table: Table, names: list[str] | None = None) -> TitledTable:
    """Show the named columns of a table, or all, in their own units."""
    names = [*table.columns, *table.metadata] if names is None else names
    numbers = [name for name in names if name not in table.metadata]

    def cells(rows: Integers) -> Columns:
        part = table.take(rows)
        values = dense(part.values[:, [table.columns.positions[name] for name in numbers]])
        return by_name(numbers, values) | {n: part.metadata[n] for n in names if n in part.metadata}

    return wide_step(
        "input",
        "Input: the objects, and the columns that were used",
        "",
        labels=table.labels,
        legend=dict.fromkeys(names, AS_READ),
        cells=cells,
    )._replace(tier=INPUT)


def feature_steps(d: "ComputedDissimilarities") -> Iterator[TitledTable]:
    """Show the standardisation of the numeric features, and one pair in full."""
    if d.recipe.columns:
        yield from _transforming(d)
        yield from _standardising(d)
        yield from _covariance(d)
        yield from _first_pair(d)


def distances_step(d: Dissimilarities) -> TitledTable:
    """Show the matrix."""
    matrix = d.take(np.arange(square_size(len(d)))).square()
    return square_step("distances", d.summary(), "", d.labels, matrix, TO_THIS_OBJECT)


def _standardized(d: "ComputedDissimilarities", rows: Integers) -> Floats:
    recipe, values = d.recipe, dense(d.features_among(rows, ranked=True).values)
    return np.asarray((values - recipe.centres) / recipe.divisors)


def _transforming(d: "ComputedDissimilarities") -> Iterator[TitledTable]:
    recipe = d.recipe
    if recipe.transform.names:
        yield wide_step(
            "transformed",
            f"Transformed table: the features {recipe.transform.phrase}",
            "",
            labels=d.labels,
            legend=dict.fromkeys(recipe.columns, "The feature after the transformation."),
            cells=lambda rows: by_name(recipe.columns, dense(d.features_among(rows).values)),
        )


def _standardising(d: "ComputedDissimilarities") -> Iterator[TitledTable]:
    recipe = d.recipe
    if recipe.standardize == "none":
        return
    formula = STANDARDIZED[recipe.standardize][0]
    yield step(
        "scales",
        "Centres and divisors",
        "A value x becomes (x − centre) / divisor. A standard deviation divides by n.",
        ("feature", recipe.columns, "The feature."),
        ("centre", recipe.centres, "What is subtracted from each of its values."),
        ("divisor", recipe.divisors, "What the difference is divided by."),
        ("weight", recipe.weights[: len(recipe.columns)], "Its weight w in the measure."),
    )
    yield wide_step(
        "standardised",
        f"Standardised table: {formula}",
        "",
        labels=d.labels,
        legend=dict.fromkeys(recipe.columns, f"The feature as {formula}."),
        cells=lambda rows: by_name(recipe.columns, _standardized(d, rows)),
    )


def _covariance(d: "ComputedDissimilarities") -> Iterator[TitledTable]:
    names = d.recipe.columns
    if d.recipe.whitening is None or max(len(d), len(names)) * len(names) > MOST_CELLS:
        return
    values = _standardized(d, np.arange(len(d)))
    centred = values - values.mean(axis=0)
    about = "Σ (x − mean)(y − mean) / n, for each two features."
    covariance, inverse = centred.T @ centred / len(d), d.recipe.whitening @ d.recipe.whitening.T
    meaning = "The cell of the row's feature and this one."
    yield square_step("covariance", "Covariance matrix C", about, names, covariance, meaning)
    yield square_step("inverse_covariance", "Its inverse C⁻¹", "", names, inverse, meaning)


def _first_pair(d: "ComputedDissimilarities") -> Iterator[TitledTable]:
    recipe, n = d.recipe, len(d)
    if n < 2 or recipe.text_columns or np.isnan(pair := _standardized(d, np.arange(2))).any():
        return
    (x, y), delta = pair, d.block(np.array([0]), np.array([1]))[0, 0]
    columns: list[tuple[str, Any, str]] = [
        ("feature", recipe.columns, "The feature."),
        ("x", x, "The first object's value, as the measure takes it."),
        ("y", y, "The second object's."),
        ("x − y", x - y, "Their difference."),
    ]
    formula, more = "", []
    if recipe.measure in _BY_TERMS:
        formula, heading, term = _BY_TERMS[recipe.measure]
        with np.errstate(over="ignore"):
            terms = recipe.weights * term(np.abs(x - y), recipe.p)
        columns.append(("w", recipe.weights, "The feature's weight."))
        columns.append((heading, terms, "The feature's term in the formula."))
    if recipe.whitening is not None:
        formula = "√((x − y) C⁻¹ (x − y)ᵀ)"
        more = [f"If C divided by n − 1, δ would be {figure(delta * (1 - 1 / n) ** 0.5)}."]
    if recipe.measure == "matching":
        more = [f"The similarity, or share of features that agree, is 1 − δ = {figure(1 - delta)}."]
    yield step(
        "first_pair",
        f"One pair in full: x is {d.labels[0]}, and y is {d.labels[1]}",
        "",
        *columns,
        remarks=[" = ".join(filter(None, ["δ", formula, figure(delta)])), *more],
    )
