"""The cyclic layout of pairs, on which every loop is a plain vector operation.

Row r holds the pairs (i, i + r + 1 mod n) for all i, so n // 2 rows hold every pair. A row touches
each object equally, which lets a few random rows stand for all of them in annealing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.compiling import kernel

Cells = NDArray[Any]

_LINE_BYTES = 64
# Rows are padded with weightless cells to a whole number of cache lines.
_LANES = 16


def blank(objects: int, dtype: Any) -> Cells:
    """Return a layout of zeros."""
    return aligned(objects // 2, objects, dtype)


def aligned(rows: int, columns: int, dtype: Any) -> Cells:
    """Return zeros with at least so many columns, each row starting a cache line."""
    width = -(-columns // _LANES) * _LANES
    room = np.zeros(rows * width + _LANES, dtype)
    start = -room.__array_interface__["data"][0] % _LINE_BYTES // room.itemsize
    return room[start : start + rows * width].reshape(rows, width)


def equal_weights(objects: int, dtype: Any) -> Cells:
    """Return the weights of complete data: one row that serves all but the last, and the last."""
    weights = aligned(2, objects, dtype)
    weights[0, :objects] = 1
    # Half way round an even cycle, each pair would come twice.
    weights[1, : objects if objects % 2 else objects // 2] = 1
    return weights


def deal(values: NDArray[Any], first: int, last: int, places: Integers, cells: Cells) -> None:
    """Write the pairs of some condensed rows into the layout, where object i is at `places[i]`."""
    # As bits, so that one kernel serves all types of a size.
    bits = f"u{cells.itemsize}"
    values = np.ascontiguousarray(values, dtype=cells.dtype)
    _deal(read_only(values.view(bits)), first, last, places, cells.view(bits))


def square_rows(cells: Cells, places: Integers, objects: int) -> Floats:
    """Return some rows of the square matrix that a layout holds."""
    rows, at = np.arange(objects // 2)[:, None], np.arange(len(places))
    before, after = (places - rows - 1) % objects, (places + rows + 1) % objects
    square = np.zeros((len(places), objects))
    square[at, before] = cells[rows, before]
    square[at, after] = np.maximum(square[at, after], cells[rows, places])
    return square


def object_sums(cells: Cells, objects: int) -> Floats:
    """Add up each object's pairs."""
    sums = np.zeros(2 * objects)
    for shift, row in enumerate(cells[:, :objects], 1):
        sums[shift : shift + objects] += row
    return sums[:objects] + sums[objects:] + cells[:, :objects].sum(axis=0, dtype=np.float64)


@kernel
def _deal(values: NDArray[Any], first: int, last: int, places: Integers, cells: Cells) -> None:
    n = len(places)
    at = 0
    for i in range(first, last):
        for j in range(i + 1, n):
            low, high = min(places[i], places[j]), max(places[i], places[j])
            forwards = 2 * (high - low) <= n
            row = high - low if forwards else n - high + low
            cells[np.uint64(row - 1), np.uint64(low if forwards else high)] = values[np.uint64(at)]
            at += 1


@kernel
def moments(cells: Cells, weights: Cells, floor: float) -> tuple[float, float, float, float]:
    """Return Σ w, Σ w (δ − floor), Σ w (δ − floor)² and Σ w δ²."""
    mass = first = second = squares = 0.0
    for row in range(len(cells)):
        cell, weight = cells[row], weights[max(0, row - len(cells) + len(weights))]
        for i in range(len(cell)):
            w, value = np.float64(weight[i]), np.float64(cell[i])
            mass += w
            first += w * (value - floor)
            second += w * (value - floor) ** 2
            squares += w * value**2
    return mass, first, second, squares
