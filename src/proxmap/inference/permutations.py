"""What the permutation tests share: shuffles, sums of squares, p-values and their adjustment."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import finite_kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import group_sums
from proxmap.core.memory import require_memory
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import InputError, check_count

#: The level at which the verdict calls a result significant.
SIGNIFICANT = 0.05
#: How many permutations a test has by default.
PERMUTATIONS = 999
# More would take hours, and the test of dispersion keeps the statistic of each.
_MOST_PERMUTATIONS = 10_000_000
# These bound the memory of a batch of shuffles, and of a band of pairs.
_BATCH_CELLS, _BAND_CELLS = 2**20, 2**19
# A task is sent the data, so it gets at least so many orders, and so many cells of them.
_TASK_ORDERS, _TASK_CELLS = 125, 2**16
_TASKS_AT_ONCE = 32
# Shares of variance this close differ by rounding alone.
_SAME_SHARE = 1e-11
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
        rows = np.argsort(strata, kind="stable")
        for members in np.split(rows, np.flatnonzero(np.diff(strata[rows])) + 1):
            orders[:, members] = random.permuted(orders[:, members], axis=1)
        yield orders


def as_is(values: np.ndarray) -> Integers:
    """Return a batch of the one order that changes nothing."""
    return np.arange(len(values))[None]


def p_value(observed: float, permuted: Floats) -> float:
    """Return the share of statistics, the observed one included, that reach it or tie with it.

    The statistics are shares of variance, so a tie is judged against their whole, which is 1.
    """
    return (1 + int(np.count_nonzero(permuted >= observed - _SAME_SHARE))) / (1 + len(permuted))


class Runs(NamedTuple):
    """How many permutations a test has, from which seed, and where they run."""

    permutations: int
    seed: int
    executor: Executor | None

    def p_values(
        self, statistic: Callable[[Integers], Floats], objects: int, blocks: Integers | None
    ) -> list[float]:
        """Test each column of a statistic, which has a row for each order of the objects."""
        observed = statistic(np.arange(objects)[None])[0]
        tasks = (
            orders[slice(*span)]
            for orders in shuffles(objects, self.permutations, self.seed, blocks)
            for span in spans(len(orders), max(_TASK_ORDERS, _TASK_CELLS // objects))
        )
        reached, done = np.ones(len(observed)), 0
        while some := list(islice(tasks, _TASKS_AT_ONCE)):
            for permuted in run_tasks(statistic, some, executor=self.executor):
                reached += (permuted >= observed - _SAME_SHARE).sum(axis=0)
                done += len(permuted)
            progress.report("Permuting", done, self.permutations)
        return (reached / (1 + self.permutations)).tolist()

    def least_p(self, by_design: float) -> float:
        """Return the smallest p that both a design and so many permutations allow."""
        return max(by_design, 1 / (1 + self.permutations))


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

        self._bands = run_tasks(read, _band_spans(n))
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

    def like(self, square: Floats) -> Self:
        """Return the pairs of other objects, from their n × n matrix of δ² in the same unit."""
        other, n = copy.copy(self), len(square)
        other._bands = [_Band(a, np.triu(square[a:b, a:], 1)) for a, b in _band_spans(n)]
        other.objects, other.total = n, float(sum(x.squares.sum() for x in other._bands)) / n
        return other

    def take(self, rows: Integers) -> Self:
        """Return the pairs among some objects, which are in ascending order."""
        require_memory(16 * len(rows) ** 2, f"A test of {len(rows):,} objects", "Test a sample.")
        upper = np.zeros((len(rows), len(rows)))
        for first, squares in self._bands:
            start, stop = np.searchsorted(rows, [first, first + len(squares)])
            upper[start:stop, start:] = squares[rows[start:stop] - first][:, rows[start:] - first]
        return self.like(upper)

    def within(self, groupings: Integers, sizes: Integers) -> Floats:
        """Return Σ δ² / size over the pairs inside groups, for each row of group numbers."""
        codes, sums = groupings.astype(np.float64), np.zeros(len(groupings))
        for first, squares in self._bands:
            _add_within(squares, first, codes, 1 / sizes, sums)
        return sums

    def times(self, columns: Floats) -> Floats:
        """Return the matrix of −δ²/2 times some columns."""
        sums = np.zeros(columns.shape)
        for first, squares in self._bands:
            rows = slice(first, first + len(squares))
            sums[rows] += squares @ columns[first:]
            sums[first:] += squares.T @ columns[rows]
        return sums / -2

    def products(self, stacks: Floats) -> Floats:
        """Return Z (−δ²/2) Zᵀ for each matrix Z of a stack, whose rows are as long as n."""
        rows = stacks.reshape(-1, self.objects)
        parts = [rows[:, first:] @ squares.T for first, squares in self._bands]
        half = np.hstack(parts).reshape(stacks.shape) @ stacks.transpose(0, 2, 1)
        return (half + half.transpose(0, 2, 1)) / -2

    def mean_squares(self, codes: Integers) -> Floats:
        """Return the mean δ² from the objects of each group to those of each group."""
        sizes = np.bincount(codes)
        sums = np.zeros((len(sizes), len(sizes)))
        for first, squares in self._bands:
            by_group = group_sums(np.broadcast_to(codes[first:], squares.shape), squares, len(sums))
            np.add.at(sums, codes[first : first + len(squares)], by_group)
        return (sums + sums.T) / np.outer(sizes, sizes)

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


def _band_spans(n: int) -> list[tuple[int, int]]:
    return spans(n, min(_BAND_CELLS // n, max(32, n // 8)))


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
