"""Figures that describe each column, free of overflow, of cancellation and of the rows' order."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from proxmap.model.arrays import Floats, Integers, power_of_two
from proxmap.runtime.threads import run_tasks, spans

#: Numbers that differ by no more than this share differ by rounding alone.
ROUNDING = 16 * float(np.finfo(np.float64).eps)
_BLOCK_CELLS = 2**21


class Moments(NamedTuple):
    """Each column's figures over its filled cells; sd divides by their number."""

    lowest: Floats
    highest: Floats
    mean: Floats
    sd: Floats

    @property
    def peak(self) -> Floats:
        """The largest size of a cell."""
        return np.maximum(-self.lowest, self.highest)

    @property
    def constant(self) -> np.ndarray:
        """Whether the cells differ by rounding at most."""
        return self.highest - self.lowest <= ROUNDING * self.peak


def stored_cells(values: Any) -> Floats:
    """Return the cells of a dense matrix, or those that a sparse one stores."""
    return values if isinstance(values, np.ndarray) else values.data


def take_columns(values: Any, positions: Integers) -> Any:
    """Return some columns of a dense or sparse matrix, without a copy if they are all, in order."""
    if np.array_equal(positions, np.arange(values.shape[1])):
        return values
    if isinstance(values, np.ndarray):
        return values.take(positions, axis=1)
    return values[:, positions].sorted_indices()


def is_binary(values: Any) -> bool:
    """Whether every filled cell is 0 or 1."""
    cells = stored_cells(values).reshape(-1)
    parts = (cells[start:stop] for start, stop in spans(len(cells), 2**16))
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts)


def moments(values: Any) -> Moments:
    """Describe the columns of a dense or sparse matrix. None may be empty."""
    if isinstance(values, np.ndarray):
        return Moments(*_by_sorted_columns(_dense_moments, values))
    return _sparse_moments(values.tocsc())


def median_deviations(values: Any) -> tuple[Floats, Floats, Floats]:
    """Return each column's median, and the median and the mean of the distances from it."""

    def describe(block: Floats, counts: Integers) -> list[Floats]:
        medians = _middle(block, counts)
        distances = np.sort(np.abs(block - medians[:, None]))
        return [medians, _middle(distances, counts), np.nansum(distances, axis=1) / counts]

    medians, typical, mean = _by_sorted_columns(describe, values)
    return medians, typical, mean


def _by_sorted_columns(describe: Callable[[Floats, Integers], list[Floats]], values: Any) -> Floats:
    """Apply `describe` to a few columns at a time, each as a sorted row with its gaps last."""
    dense = isinstance(values, np.ndarray)
    columns = values.T if dense else values.T.tocsr()

    def one_block(span: tuple[int, int]) -> list[Floats]:
        part = columns[slice(*span)]
        block = np.array(part, order="C") if dense else part.toarray()
        block.sort()
        counts = np.full(len(block), block.shape[1])
        if np.isnan(block[:, -1]).any():
            counts -= np.count_nonzero(np.isnan(block), axis=1)
        return describe(block, counts)

    blocks = spans(values.shape[1], _BLOCK_CELLS // values.shape[0])
    return np.hstack(run_tasks(one_block, blocks))


def _dense_moments(block: Floats, counts: Integers) -> list[Floats]:
    lowest, highest = block[:, 0].copy(), block[np.arange(len(block)), counts - 1]
    total: Any = np.sum if counts.min() == block.shape[1] else np.nansum
    width = _power_of_two_above(highest - lowest)
    block -= lowest[:, None]
    block /= width[:, None]
    mean = total(block, axis=1) / counts
    block -= mean[:, None]
    variance = total(np.square(block, out=block), axis=1) / counts
    return [lowest, highest, lowest + mean * width, np.sqrt(variance) * width]


def _sparse_moments(values: Any) -> Moments:
    rows, count = values.shape
    stored = np.diff(values.indptr)
    lowest, highest = values.nanmin(axis=0).toarray(), values.nanmax(axis=0).toarray()
    lowest, highest = lowest.ravel(), highest.ravel()
    width = _power_of_two_above(highest - lowest)
    filled = ~np.isnan(values.data)
    owner = np.repeat(np.arange(count), stored)[filled]
    cells = (values.data[filled] - lowest[owner]) / width[owner]
    zeros, zero = rows - stored, -lowest / width
    counts = np.bincount(owner, minlength=count) + zeros
    mean = (np.bincount(owner, cells, count) + zeros * zero) / counts
    squares = np.bincount(owner, (cells - mean[owner]) ** 2, count)
    squares = squares + zeros * np.where(zeros, zero - mean, 0) ** 2
    return Moments(lowest, highest, lowest + mean * width, np.sqrt(squares / counts) * width)


def _power_of_two_above(sizes: Floats) -> Floats:
    """Return divisors that bring the sizes near 1 without rounding anything."""
    return 2 * power_of_two(sizes)


def _middle(block: Floats, counts: Integers) -> Floats:
    each = np.arange(len(block))
    return block[each, (counts - 1) // 2] / 2 + block[each, counts // 2] / 2
