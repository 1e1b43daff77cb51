"""What the permutation tests share: shuffles, sums of squares, p-values and their adjustment."""

from collections.abc import Iterator
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import finite_kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.memory import require_memory
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import InputError, check_count

#: The level at which the verdict calls a result significant.
SIGNIFICANT = 0.05
# Every permutation's statistic is kept.
_MOST_PERMUTATIONS = 10_000_000
# These bound the memory of a batch of shuffles, and of a band of pairs that a task is sent.
_BATCH_CELLS, _BAND_CELLS = 2**20, 2**19
# Shares of variance this close differ by rounding alone.
_SAME_SHARE = 1e-12
# A patch of this many rows and columns stays in the processor's cache for all groupings.
_PATCH_ROWS, _PATCH_COLUMNS = 32, 768


def check_permutations(permutations: object) -> int:
    """Return the `permutations` option as a whole number."""
    return check_count("permutations", permutations, highest=_MOST_PERMUTATIONS)


def shuffles(
    objects: int, permutations: int, seed: int, strata: Integers | None = None
) -> Iterator[Integers]:
    """Yield batches of random orders, one in each row. No object leaves its stratum."""
    random = generator(seed, Stream.PERMUTATIONS)
    size = max(1, _BATCH_CELLS // objects)
    for done in range(0, permutations, size):
        orders = np.tile(np.arange(objects), (min(size, permutations - done), 1))
        if strata is None:
            yield random.permuted(orders, axis=1, out=orders)
            continue
        for stratum in np.unique(strata):
            members = np.flatnonzero(strata == stratum)
            orders[:, members] = random.permuted(orders[:, members], axis=1)
        yield orders


def p_value(observed: float, permuted: Floats) -> float:
    """Return the share of statistics, the observed one included, that reach it or tie with it.

    The statistics are shares of variance, so a tie is judged against their whole, which is 1.
    """
    return (1 + int(np.count_nonzero(permuted >= observed - _SAME_SHARE))) / (1 + len(permuted))


def holm(p_values: Floats) -> Floats:
    """Adjust p-values so that they bound the chance of any false finding."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p_values: list[float]) -> list[float]:
    """Adjust p-values so that they bound the expected share of false findings."""
    # SciPy has this too, but importing its statistics adds a quarter to a command's time.
    order = np.argsort(p_values)[::-1]
    scaled = np.take(p_values, order) * len(order) / np.arange(len(order), 0, -1)
    return np.minimum.accumulate(scaled)[np.argsort(order)].tolist()


class _Band(NamedTuple):
    """δ² of some rows to the objects from the first of those rows on; 0 but for pairs i < j."""

    first: int
    squares: Floats


class SquaredPairs:
    """The squared dissimilarities among some objects, in units of the largest dissimilarity."""

    def __init__(self, d: Dissimilarities, positions: Integers) -> None:
        n = self.objects = len(positions)
        require_memory(4.2 * n * n, f"PERMANOVA on {n:,} objects", "Test a sample of them.")

        def read(span: tuple[int, int]) -> _Band:
            block = d.block(positions[slice(*span)], positions[span[0] :])
            block[:, : len(block)] = np.triu(block[:, : len(block)], 1)
            return _Band(span[0], block)

        self._bands = run_tasks(read, spans(n, min(_BAND_CELLS // n, max(32, n // 8))))
        largest = np.max([band.squares.max() for band in self._bands])
        if np.isnan(largest):
            first, gaps = next(
                (b.first, g) for b in self._bands if (g := np.isnan(b.squares)).any()
            )
            a, b = (d.labels[positions[first + at]] for at in np.argwhere(gaps)[0])
            raise InputError(
                f"PERMANOVA needs every pair, but {a} – {b} is missing. Fill in the missing pairs "
                "or leave out their objects; `fit_variables` tests groups on a map instead."
            )
        self.unit = float(largest) or 1.0
        for _, block in self._bands:
            np.square(np.divide(block, self.unit, out=block), out=block)
        #: The total sum of squares, Σ δ² / n.
        self.total = float(sum(band.squares.sum() for band in self._bands)) / n

    def within(self, groupings: Integers, sizes: Integers, executor: Executor | None) -> Floats:
        """Return Σ δ² / size over the pairs inside groups, for each row of group numbers."""
        codes = groupings.astype(np.float64)
        tasks = [(band.squares, band.first, codes, 1 / sizes) for band in self._bands]
        return np.sum(run_tasks(_band_within, tasks, executor=executor), axis=0)

    def square(self) -> Floats:
        """Return the n × n matrix of δ²."""
        upper = np.vstack([np.pad(squares, [(0, 0), (first, 0)]) for first, squares in self._bands])
        return upper + upper.T

    def to_own_group(self, codes: Integers, weights: Floats) -> Floats:
        """Return each object's Σ w δ² to the other members of its group, w being theirs."""
        sums = np.zeros(self.objects)
        for first, squares in self._bands:
            rows = slice(first, first + len(squares))
            inside = squares * (codes[rows, None] == codes[first:])
            sums[rows] += inside @ weights[first:]
            sums[first:] += weights[rows] @ inside
        return sums


def _band_within(task: tuple[Floats, int, Floats, Floats]) -> Floats:
    out = np.zeros(len(task[2]))
    _add_within(*task, out)
    return out


@finite_kernel
def _add_within(squares: Floats, first: int, codes: Floats, weights: Floats, out: Floats) -> None:
    # Group numbers are floats, so that one vector instruction compares as many as it adds.
    rows, columns = squares.shape
    for left in range(0, columns, _PATCH_COLUMNS):
        right = min(left + _PATCH_COLUMNS, columns)
        for top in range(0, rows, _PATCH_ROWS):
            for grouping in range(len(codes)):
                others = codes[grouping, first + left : first + right]
                total = 0.0
                for i in range(top, min(top + _PATCH_ROWS, rows)):
                    own, row = codes[grouping, first + i], squares[i, left:right]
                    inside = 0.0
                    for j in range(len(row)):
                        value = row[j]
                        inside += value if others[j] == own else 0.0
                    total += inside * weights[int(own)]
                out[grouping] += total
