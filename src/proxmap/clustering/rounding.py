"""Undoing the steps of ratings and small counts, which would pass for gaps between groups.

A rating of 3 stands for anything from 2.5 to 3.5. Spread over that step, a column has the density
of its histogram, which dips only where some values are rarer than those on both sides.
"""

import zlib
from dataclasses import replace
from typing import TypeGuard

import numpy as np

from proxmap.clustering.space import Space
from proxmap.core.arrays import Floats, Integers, dense, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.seeds import generator
from proxmap.distances.choosing import numeric_features
from proxmap.distances.computed import ComputedDissimilarities

# Two values are kinds of object, and not steps on a scale.
_LEAST_LEVELS = 3
# A step below this share of the distance between neighbours leaves no gap, and spreading
# it would only add noise.
_VISIBLE = 0.5
# A step of more standard deviations marks a nearly constant column, which spreading would turn
# into noise: it would add over a third to the variance.
_WIDEST = 2
# Steps that differ by this share differ by rounding error.
_SAME_STEP = 1e-6


def unrounded(d: Dissimilarities, space: Space) -> Space:
    """Return the space's objects with coarse columns spread over their steps, if there are any.

    That needs a measure that adds up differences in columns. Others rely on what a `Space` sees of
    a grid, as does a square grid, which then gets the same groups as its matrix. It sees none where
    a continuous column stands beside the coarse ones, since no objects are then equal.
    """
    if not has_columns(d) or space.distinct <= _LEAST_LEVELS:
        return space
    if _is_square_grid(d.features[space.positions]):
        return space
    least = _VISIBLE * np.median(space.radii(space.smoothing)) * space.unit
    if (spread := spread_out(d, space.positions, least)) is None:
        return space
    found = Space.of(spread)
    return replace(found, positions=space.positions[found.positions])


def spread_out(d: Dissimilarities, positions: Integers, least: float) -> Dissimilarities | None:
    """Return some objects with the columns spread whose steps exceed `least`; None without any."""
    if not has_columns(d):
        return None
    recipe, table, rows = d.recipe, d.table.take(positions), d.features[positions]
    columns = dict(
        enumerate(dense(numeric_features(table, recipe.columns, recipe.table_columns)).T)
    )
    for order in recipe.orders:
        at = len(recipe.columns) + recipe.text_columns.positions[order.column]
        columns[at] = rows[:, at]
    spread = rows.copy()
    for at, cells in columns.items():
        known = ~np.isnan(cells)
        spread[known, at] = _spread(cells[known], rows[known, at], least / recipe.unit)
    if np.array_equal(spread, rows, equal_nan=True):
        return None
    return ComputedDissimilarities(table, recipe, read_only(spread), ())


def has_columns(d: Dissimilarities) -> TypeGuard[ComputedDissimilarities]:
    """Whether the measure adds up differences in the columns of a dense table."""
    if not isinstance(d, ComputedDissimilarities):
        return False
    measure = d.recipe.definition
    return not (d.recipe.sparse or measure.whitened or (measure.p is None and not measure.mixed))


def _is_square_grid(rows: Floats) -> bool:
    """Whether the smallest step is the same in every column."""
    gaps = np.diff(np.sort(rows, axis=0), axis=0)
    steps = np.where(gaps > 0, gaps, np.inf).min(axis=0)
    return bool(steps.max() <= steps.min() * (1 + _SAME_STEP))


def _spread(cells: Floats, prepared: Floats, least: float) -> Floats:
    """Spread a column over the step of its cells, on the scale that they have once prepared."""
    levels, firsts, codes = np.unique(cells, return_index=True, return_inverse=True)
    places = prepared[firsts]
    # A transform by rows leaves no steps.
    if not _LEAST_LEVELS <= len(levels) <= len(cells) / 2 or (places[codes] != prepared).any():
        return prepared
    if not least < np.median(np.diff(places)) <= _WIDEST * prepared.std():
        return prepared
    step = np.quantile(np.diff(levels), 0.5, method="lower")
    # The space's order and the column's contents fix the draws, whatever the table's order.
    random = generator(zlib.crc32(codes.astype("<i8").tobytes()))
    moved = cells + step * random.uniform(-0.5, 0.5, len(cells))
    # Mirrored at both ends, the scale reaches beyond the lowest and the highest value.
    xs, ys = (np.pad(x, len(x) - 1, "reflect", reflect_type="odd") for x in (levels, places))
    return np.asarray(np.interp(moved, xs, ys))


def with_copies_united(membership: Integers, spread: Space, plain: Space) -> Integers:
    """Give the objects that were equal before they were spread the group of the first of them."""
    groups = np.empty(plain.positions.max() + 1, dtype=np.int64)
    groups[spread.positions] = membership
    groups[plain.positions] = groups[plain.positions[plain.originals]]
    return groups[spread.positions]
