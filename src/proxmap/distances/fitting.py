"""Fitting a recipe to a table: resolving the defaults, and saying what was decided."""

from dataclasses import replace
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels
from proxmap.core.matrices import looks_like_matrix
from proxmap.core.result import Note, quoted
from proxmap.core.table import Extremes, Table
from proxmap.distances.choosing import choose_features, numeric_features
from proxmap.distances.columns import (
    CENTRING,
    FAR,
    STANDARDIZATIONS,
    fit_scales,
    fit_whitening,
    have_one_length,
    is_binary,
    moments,
    stored_cells,
    take_columns,
)
from proxmap.distances.counts import at_depth, without_rare
from proxmap.distances.measures import Measure, check_exponent, check_measure, measure_of
from proxmap.distances.missing import (
    MISSING_CHOICES,
    handle_missing,
    has_blanks_for_zeros,
    missing_choice,
)
from proxmap.distances.ordered import fit_orders
from proxmap.distances.recipe import Recipe
from proxmap.distances.transforms import (
    Chain,
    Clr,
    Ranks,
    Rarefy,
    Sampling,
    Transform,
    chosen_transforms,
)
from proxmap.errors import InputError, check_choice, check_count, listed

# Sums of larger cells overflow.
_LARGEST_CELL = 1e300
# Squares are safe for cells from 2⁻²⁰⁰ to 2²⁰⁰; outside that, the rows get a unit of their own.
_SAFE_EXPONENT = 200

_OR_GOWER = " Or set `measure` to gower, which allows gaps and also compares the text columns."


def fit_recipe(
    table: Table,
    measure: Any,
    standardize: str,
    weights: Any,
    missing: str | None,
    p: float,
    *,
    transform: Any = None,
    depth: Any = None,
    min_prevalence: Any = None,
    seed: int = 0,
) -> tuple[Recipe, Table, list[Note]]:
    """Return the recipe, the table after its gaps were dealt with, and notes beyond the table's."""
    name = check_measure(measure)
    definition = measure_of(name, p := check_exponent(p, name))
    chosen, notes = choose_features(table, name, weights)
    _check_options(name, definition, standardize, chosen, weights)
    kinds = _checked_transforms(name, definition, transform, standardize, depth)
    chosen, rare = without_rare(table, chosen, min_prevalence)
    notes += rare
    choices = [c for c in MISSING_CHOICES if definition.separable or c != "pairwise"]
    missing = missing_choice(missing, choices)
    if missing is None and definition.missing and not has_blanks_for_zeros(table):
        missing = definition.missing
    gower = _OR_GOWER if quoted(notes, "text-left-out") else ""
    kept = handle_missing(table, missing, used=chosen, choices=choices, otherwise=gower)
    columns = Labels(column for column in chosen if column in kept.columns.positions)
    texts = Labels(column for column in chosen if column in kept.metadata and definition.mixed)
    if definition.geographic and len(columns) < 2:
        raise InputError("Latitude and longitude are both needed. Set `missing` to drop-rows.")
    sampling = Sampling(seed=check_count("seed", seed, lowest=0))
    if kinds and not columns:
        raise InputError("The table has no numbers to transform or to rank.")
    if Rarefy in kinds:
        kept, depth, drawn = at_depth(kept, columns, depth)
        sampling, notes = sampling._replace(depth=depth), notes + drawn
    cells = numeric_features(kept, columns, table.columns)
    if kept.extremes.peak > _LARGEST_CELL:
        _refuse_huge_cells(cells, kept.labels, columns)
    chain, values = Chain(), cells
    if kinds:
        chain, values = Chain.fit(kinds, cells, kept.labels, columns, sampling)
    notes += _matrix_note(table)
    if definition.not_binary and not is_binary(values):
        notes.append(definition.not_binary)
    standardize, said = _resolve(standardize, name, definition, values, chain)
    scales = fit_scales(values, columns, standardize)
    useful, constant = _useful_columns(scales.divisors, columns, definition)
    if chain:
        # A transform reads whole rows. An infinite divisor silences a constant column all the same.
        useful = np.arange(len(columns))
    columns, values = columns.take(useful), take_columns(values, useful)
    if constant and missing == "pairwise":
        # Refuses a row that had values in the constant columns alone.
        handle_missing(kept, missing, used=(*columns, *texts))
    recipe = Recipe(
        measure=name,
        p=p,
        standardize=standardize,
        missing=missing,
        function=measure if callable(measure) else None,
        table_columns=table.columns,
        columns=columns,
        text_columns=texts,
        centres=scales.centres[useful],
        divisors=scales.divisors[useful],
        weights=np.array([chosen[column] for column in (*columns, *texts)]),
        means=_fillers(cells if chain else values, missing) if columns else None,
        unit=definition.unit,
        sparse=not (isinstance(values, np.ndarray) or definition.geographic),
        transform=chain,
        orders=fit_orders(kept, texts),
    )
    notes += [*said, *scales.notes, *constant]
    if definition.whitened:
        whitening, rank_notes = fit_whitening(values, recipe.centres, recipe.divisors)
        return replace(recipe, whitening=whitening), kept, notes + rank_notes
    return recipe if definition.p is None else _in_safe_range(recipe, values, kept), kept, notes


def _fillers(values: Any, missing: str | None) -> Any:
    """Return what stands in for a missing cell of each column, if anything does."""
    if missing == "zero":
        return np.zeros(values.shape[1])
    return moments(values).mean if missing == "mean" else None


def _check_options(
    name: str, definition: Measure, standardize: str, chosen: dict[str, float], weights: Any
) -> None:
    check_choice("standardize", standardize, STANDARDIZATIONS)
    if definition.geographic and (standardize not in ("auto", "none") or weights is not None):
        raise InputError(f"The {name} measure takes degrees: drop `standardize` and `weights`.")
    if not definition.separable and set(chosen.values()) != {1}:
        raise InputError(f"The {name} measure takes no `weights`, other than 0 and 1.")
    if definition.counts and standardize in ("zscore", "robust"):
        raise InputError(
            f"The {name} measure needs amounts that are not negative, and {standardize} makes "
            "negative ones. Set `standardize` to none, max or mean."
        )


def _checked_transforms(
    name: str, definition: Measure, transform: Any, standardize: str, depth: Any
) -> list[type[Transform]]:
    """Return what is to be done to the cells, with ranking last."""
    kinds = chosen_transforms(transform)
    if depth is not None and Rarefy not in kinds:
        raise InputError("`depth` is the total that rarefying draws: set `transform` to rarefy.")
    if kinds and definition.geographic:
        raise InputError(f"The {name} measure takes degrees: drop `transform`.")
    if Clr in kinds and definition.counts:
        raise InputError(
            f"The {name} measure needs amounts that are not negative, and clr makes negative "
            "ones. Set `measure` to euclidean, which gives Aitchison's distance."
        )
    return [*kinds, Ranks] if standardize == "rank" else kinds


def _refuse_huge_cells(values: Any, labels: Labels, columns: Labels) -> None:
    if _peak(values) > _LARGEST_CELL:
        row, column = (where[0] for where in (abs(values) > _LARGEST_CELL).nonzero())
        raise InputError(
            f"Row {labels[row]!r}, column {columns[column]!r} is {values[row, column]:g}, beyond "
            f"the limit of {_LARGEST_CELL:g}. If it stands for a missing cell, leave it empty."
        )


def _peak(values: Any) -> float:
    return Extremes.of(stored_cells(values)).peak


def _matrix_note(table: Table) -> list[Note]:
    if not resembles_matrix(table):
        return []
    text = (
        "This square table looks like a matrix of pairs, but its rows were compared as features. "
        "To use its cells as they are, pass it to `Dissimilarities`, or set `kind` to matrix."
    )
    return [Note("matrix-as-table", text)]


def _resolve(
    standardize: str, name: str, definition: Measure, values: Any, chain: Chain
) -> tuple[str, list[Note]]:
    """Return the standardisation to apply, and the note that "auto" owes."""
    if standardize != "auto" or definition.geographic:
        return definition.own_scale or ("none" if standardize == "auto" else standardize), []
    if definition.own_scale not in (None, "none"):
        why = f"the {name} measure scales them itself"
    elif definition.p is None:
        why = f"is usual for the {name} measure"
    elif is_binary(values):
        why = "they are all 0/1"
    elif chain.sets_totals:
        why = "`transform` gave them one unit"
    elif have_one_length(values):
        why = "the rows have one length, like embeddings, whose directions z-scores would distort"
    else:
        text = "Features became z-scores, so that their units do not matter; see `standardize`."
        return "zscore", [Note("standardized", text)]
    text = f"Features were not standardised, as {why}; see `standardize`."
    return definition.own_scale or "none", [Note("not-standardized", text)]


def _useful_columns(
    divisors: Floats, columns: Labels, definition: Measure
) -> tuple[np.ndarray, list[Note]]:
    """Return the positions of the columns to keep, and name those that have no scale."""
    constant = np.isinf(divisors)
    if not constant.any():
        return np.arange(len(columns)), []
    fate = "they only add to the agreement" if definition.mixed else "they were left out"
    text = (
        f"Constant features tell no objects apart, so {fate}: "
        f"{listed(columns.take(np.flatnonzero(constant)))}."
    )
    kept = ~constant | constant.all() | definition.mixed
    return np.flatnonzero(kept), [Note("constant-columns", text)]


def _in_safe_range(recipe: Recipe, values: Any, table: Table) -> Recipe:
    """Choose centres and a unit with which Minkowski's differences keep their digits."""
    unweighted = (recipe.weights == 1).all()
    if unweighted and recipe.standardize in ("zscore", "range", "rank"):
        return recipe
    if unweighted and recipe.standardize == "none":
        size = table.extremes.peak if values is table.values else _peak(values)
    else:
        figures = moments(values)
        if recipe.standardize not in CENTRING:
            far = figures.peak / FAR > figures.highest - figures.lowest
            recipe = replace(recipe, centres=np.where(far, figures.lowest, 0))
        reach = np.maximum(figures.highest - recipe.centres, recipe.centres - figures.lowest)
        size = (reach / recipe.divisors * recipe.column_factors).max()
    exponent = int(np.frexp(size)[1])
    return replace(recipe, unit=2.0**exponent if abs(exponent) > _SAFE_EXPONENT else 1.0)


def resembles_matrix(table: Table) -> bool:
    """Whether a table's cells look like the dissimilarities of its rows."""
    return not table.is_sparse and len(table) >= 3 and looks_like_matrix(table.values)
