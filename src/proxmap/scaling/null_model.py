"""Random data of the same size, ties and gaps as the user's, and their stress."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import pair_count, pairs_among, upper_triangle
from proxmap.core.samples import simple_sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.table import Table
from proxmap.core.threads import one_blas_thread, run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import check_count
from proxmap.scaling.engine.batches import batch_stresses
from proxmap.scaling.search import quick_fit

Random = np.random.Generator

#: Below this stress, what is left is only where the search happened to stop.
PERFECT = 1e-3
#: The usual number of objects whose data are shuffled.
SAMPLE = 200
_LEAST_KNOWN = 1 / 9
_FITS_IN_A_TASK, _CELLS_IN_A_TASK = 25, 2**19
_SEARCHED_OBJECTS = 400
_PATIENCE = 20


class NullModel(ABC):
    """Some objects' data, in canonical order, and numbered shuffles of them."""

    #: What is shuffled.
    permuted: str

    def __init__(self, among: Integers, weights: Floats | None, seed: int) -> None:
        self.objects = len(among)
        self._weights = None if weights is None else pairs_among(weights, among)
        self._seed = seed
        #: The size of one data set.
        self._cells = len(among) ** 2

    @staticmethod
    def of(
        d: Dissimilarities,
        weights: Floats | None,
        power: float | None,
        sample: int | None,
        seed: int,
    ) -> "NullModel":
        """Choose the model for a sample of the objects. `power` is that of δ in the weights."""
        if sample is None:
            # Where pairs are missing, more objects are needed to hold as many.
            known = 1 - d.missing_pairs / max(1, pair_count(len(d)))
            sample = int(SAMPLE / max(known, _LEAST_KNOWN) ** 0.5)
        among = simple_sample(d.labels, check_count("sample", sample, lowest=4), seed).positions
        # Weights that derive from the observed δ would favour the observed data.
        weights = weights if power is None else d.weights
        if isinstance(d, ComputedDissimilarities):
            return _ShuffledColumns(d, among, weights, seed)
        return _ShuffledPairs(d, among, weights, seed)

    def stresses(
        self, dims: Sequence[int], level: str, ties: str, shuffles: int, executor: Executor | None
    ) -> Floats:
        """Return stress-1 by data set and dimensions: the observed data first, then shuffles."""
        size = min(_FITS_IN_A_TASK // len(dims), _CELLS_IN_A_TASK // self._cells)
        fit, tasks = partial(self._fit, dims, level, ties), spans(1 + shuffles, size)
        with one_blas_thread():
            parts = run_tasks(fit, tasks, executor=executor, task="Mapping random data")
        return np.concatenate(parts)

    def best_stresses(self, dims: Sequence[int], level: str, ties: str) -> Floats:
        """Return the observed data's stress-1 by dimensions, after a longer search."""
        (values,), _ = self.draw(1, True, generator(self._seed))
        starts = max(2, min(12, _SEARCHED_OBJECTS // self.objects))
        fit = partial(quick_fit, values, level=level, ties=ties, weights=self._weights)
        fit = partial(fit, starts=starts, seed=self._seed)
        return np.array([stress for _, stress in run_tasks(fit, dims)])

    def observed_pairs(self) -> int:
        """Count the pairs that have a value and a weight."""
        (values,), _ = self.draw(1, True, generator(self._seed))
        return int(
            np.count_nonzero(~np.isnan(values) & (self._weights is None or self._weights > 0))
        )

    @abstractmethod
    def draw(
        self, count: int, observed_first: bool, random: Random
    ) -> tuple[Floats, Floats | None]:
        """Return condensed dissimilarities and their weights, a data set in each row."""

    def _fit(self, dims: Sequence[int], level: str, ties: str, span: tuple[int, int]) -> Floats:
        random = generator(self._seed, Stream.NULL_MODEL, span[0])
        values, weights = self.draw(span[1] - span[0], span[0] == 0, random)
        return batch_stresses(values, weights, dims, level, ties, self._seed)


class _ShuffledPairs(NullModel):
    """The observed pairs swap their values, and their weights along with them."""

    permuted = "dissimilarities"

    def __init__(
        self, d: Dissimilarities, among: Integers, weights: Floats | None, seed: int
    ) -> None:
        super().__init__(among, weights, seed)
        self._values = upper_triangle(d.block(among, among))
        counted = True if self._weights is None else self._weights > 0
        self._observed = np.flatnonzero(~np.isnan(self._values) & counted)

    def draw(
        self, count: int, observed_first: bool, random: Random
    ) -> tuple[Floats, Floats | None]:
        orders = np.tile(np.arange(len(self._values)), (count, 1))
        shuffled = orders[observed_first:]
        shuffled[:, self._observed] = random.permuted(shuffled[:, self._observed], axis=1)
        return self._values[orders], None if self._weights is None else self._weights[orders]


class _ShuffledColumns(NullModel):
    """Each column is shuffled on its own around its gaps, and the table is measured again."""

    permuted = "columns"

    def __init__(
        self, d: ComputedDissimilarities, among: Integers, weights: Floats | None, seed: int
    ) -> None:
        super().__init__(among, weights, seed)
        table = d.features_among(among)
        self._recipe, values = d.recipe, table.values
        # Only the columns that a sparse sample uses are made dense.
        self._stored = np.unique(values.indices) if table.is_sparse else slice(None)
        self._values = values[:, self._stored].toarray() if table.is_sparse else values
        self._gapped = np.flatnonzero(np.isnan(self._values).any(axis=0))
        self._texts = {name: np.array(x, dtype=object) for name, x in table.metadata.items()}
        self._pairs = np.triu(np.ones((len(among), len(among)), dtype=bool), 1)
        self._cells += self._values.size

    def draw(
        self, count: int, observed_first: bool, random: Random
    ) -> tuple[Floats, Floats | None]:
        values = np.repeat(self._values[None], count, axis=0)
        texts = {name: np.tile(cells, (count, 1)) for name, cells in self._texts.items()}
        self._shuffle(values[observed_first:], random)
        for name, cells in self._texts.items():
            texts[name][observed_first:] = _shuffles(
                cells, cells != "", count - observed_first, random
            )
        # The tables are prepared as one, unless the measure is fitted to how columns covary.
        parts = spans(count, count if self._recipe.whitening is None else 1)
        pairs = [
            self._measured(values[a:b], {name: cells[a:b].ravel() for name, cells in texts.items()})
            for a, b in parts
        ]
        return np.vstack(pairs), None if self._weights is None else np.tile(
            self._weights, (count, 1)
        )

    def _measured(self, tables: Floats, texts: dict[str, np.ndarray]) -> Floats:
        count, n, width = tables.shape
        stacked = self._widened(tables.reshape(count * n, width))
        table = Table(stacked, None, self._recipe.columns, metadata=texts)
        recipe = self._recipe.refit(table)
        rows = recipe.comparer.checked(recipe.preparer.prepare(table))
        each = np.arange(count * n).reshape(count, n)
        return np.array([recipe.comparer.block(rows, at, rows, at)[self._pairs] for at in each])

    def _widened(self, values: Floats) -> object:
        if isinstance(self._stored, slice):
            return values
        from scipy.sparse import csr_array

        rows, columns = values.nonzero()
        shape = len(values), len(self._recipe.columns)
        return csr_array((values[rows, columns], (rows, self._stored[columns])), shape=shape)

    def _shuffle(self, tables: Floats, random: Random) -> None:
        """Shuffle copies of the table in place, so that the measure can take every row."""
        pending, misses = np.arange(len(tables)), 0
        # Drawing again keeps the test exact. Where that seldom succeeds, rows are mended instead.
        while len(pending) and misses < _PATIENCE:
            drawn = random.permuted(tables[pending], axis=1)
            for column in self._gapped:
                cells = self._values[:, column]
                drawn[:, :, column] = _shuffles(cells, ~np.isnan(cells), len(drawn), random)
            tables[pending] = drawn
            failed = self._undefined(np.concatenate(drawn)).reshape(len(drawn), -1).any(axis=1)
            pending, misses = pending[failed], misses + len(drawn) if failed.all() else 0
        for at in pending:
            self._mend(tables[at], random)

    def _undefined(self, rows: Floats) -> np.ndarray:
        """Mark the rows that the measure cannot take, such as empty ones for Bray-Curtis."""
        recipe, undefined = self._recipe, self._recipe.definition.undefined
        if undefined is None:
            return np.zeros(len(rows), dtype=bool)
        if recipe.standardize != "none":
            rows = (rows - recipe.centres[self._stored]) / recipe.divisors[self._stored]
        return undefined(rows)

    def _mend(self, values: Floats, random: Random) -> None:
        """Give each such row another row's cell of the same column, in exchange for its own."""
        for row in np.flatnonzero(self._undefined(values)):
            donors, columns = np.nonzero(np.abs(values - values[row]) > 0)
            for choice in random.permutation(len(donors)):
                both, column = [row, donors[choice]], columns[choice]
                swapped = values[both]
                swapped[:, column] = swapped[::-1, column]
                if not self._undefined(swapped).any():
                    values[both] = swapped
                    break


def _shuffles(cells: np.ndarray, known: np.ndarray, count: int, random: Random) -> np.ndarray:
    shuffles = np.tile(cells, (count, 1))
    shuffles[:, known] = random.permuted(shuffles[:, known], axis=1)
    return shuffles
