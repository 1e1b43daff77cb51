"""Random data of the same size, ties and gaps as the user's, and their stress."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from proxmap.distances.computed import ComputedDissimilarities
from proxmap.model.arrays import Floats, Integers
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.matrices import upper_triangle
from proxmap.model.table import Table
from proxmap.runtime.blas import one_blas_thread
from proxmap.runtime.seeds import generator
from proxmap.runtime.threads import run_tasks, spans
from proxmap.scaling.search import quick_fit
from proxmap.scaling.subsets import features_among, pairs_among, subset

#: Below this stress, what is left is only where the search happened to stop.
PERFECT = 1e-3
_FITS_IN_A_TASK = 12
_SEARCHED_OBJECTS = 400
_STREAM = 540


class NullModel(ABC):
    """Some objects' data, in canonical order, and numbered shuffles of them."""

    #: What is shuffled.
    permuted: str

    def __init__(self, among: Integers, weights: Floats | None, seed: int) -> None:
        self.objects = len(among)
        self._weights = None if weights is None else pairs_among(weights, among)
        self._seed = seed

    @staticmethod
    def of(
        d: Dissimilarities, weights: Floats | None, power: float | None, most: int, seed: int
    ) -> "NullModel":
        """Choose the model for at most `most` objects. `power` is that of δ in the weights."""
        among = subset(d.labels, most, seed)
        # Weights that derive from the observed δ would favour the observed data.
        weights = weights if power is None else d.weights
        if isinstance(d, ComputedDissimilarities):
            return _ShuffledColumns(d, among, weights, seed)
        return _ShuffledPairs(d, among, weights, seed)

    def stresses(
        self, dims: Sequence[int], level: str, ties: str, shuffles: int, executor: Executor | None
    ) -> Floats:
        """Return stress-1 by data set and dimensions: the observed data first, then shuffles."""
        fit = partial(self._fit, dims, level, ties)
        tasks = spans(1 + shuffles, _FITS_IN_A_TASK // len(dims))
        with one_blas_thread():
            parts = run_tasks(fit, tasks, executor=executor, task="Mapping random data")
        return np.concatenate(parts)

    def best_stresses(self, dims: Sequence[int], level: str, ties: str) -> Floats:
        """Return the observed data's stress-1 by dimensions, after a longer search."""
        values, weights = self.draw(None)
        starts = max(2, min(12, _SEARCHED_OBJECTS // self.objects))
        options = {"weights": weights, "starts": starts, "seed": self._seed}
        fit = partial(quick_fit, values, level=level, ties=ties, **options)
        return np.array([stress for _, stress in run_tasks(fit, dims)])

    @abstractmethod
    def draw(self, random: np.random.Generator | None) -> tuple[Floats, Floats | None]:
        """Return condensed dissimilarities and weights: shuffled, or as observed for None."""

    def _fit(self, dims: Sequence[int], level: str, ties: str, span: tuple[int, int]) -> Floats:
        stresses = []
        for number in range(*span):
            values, weights = self.draw(generator(self._seed, _STREAM, number) if number else None)
            fit = partial(quick_fit, values, level=level, ties=ties, weights=weights)
            stresses.append([fit(count, seed=self._seed)[1] for count in dims])
        return np.array(stresses)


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

    def draw(self, random: np.random.Generator | None) -> tuple[Floats, Floats | None]:
        order = np.arange(len(self._values))
        if random is not None:
            order[self._observed] = random.permutation(self._observed)
        return self._values[order], None if self._weights is None else self._weights[order]


class _ShuffledColumns(NullModel):
    """Each column is shuffled on its own around its gaps, and the table is measured again."""

    permuted = "columns"

    def __init__(
        self, d: ComputedDissimilarities, among: Integers, weights: Floats | None, seed: int
    ) -> None:
        super().__init__(among, weights, seed)
        table = features_among(d, among)
        self._recipe, self._labels, values = d.recipe, table.labels, table.values
        # Only the columns that a sparse sample uses are made dense.
        self._stored = np.unique(values.indices) if table.is_sparse else slice(None)
        self._values = values[:, self._stored].toarray() if table.is_sparse else values
        self._gapped = np.flatnonzero(np.isnan(self._values).any(axis=0))
        self._texts = {name: np.array(x, dtype=object) for name, x in table.metadata.items()}
        self._pairs = np.triu(np.ones((len(among), len(among)), dtype=bool), 1)

    def draw(self, random: np.random.Generator | None) -> tuple[Floats, Floats | None]:
        values, texts = self._values, self._texts
        if random is not None:
            values = random.permuted(values, axis=0)
            for column in self._gapped:
                cells = self._values[:, column]
                values[:, column] = _shuffled(cells, ~np.isnan(cells), random)
            texts = {name: _shuffled(cells, cells != "", random) for name, cells in texts.items()}
            self._mend_rows(values, random)
        table = Table(self._widened(values), self._labels, self._recipe.columns, metadata=texts)
        recipe = self._recipe.refit(table)
        rows = recipe.preparer.prepare(table)
        return recipe.between(rows, rows)[self._pairs], self._weights

    def _widened(self, values: Floats) -> object:
        if isinstance(self._stored, slice):
            return values
        from scipy.sparse import csr_array

        rows, columns = values.nonzero()
        shape = len(values), len(self._recipe.columns)
        return csr_array((values[rows, columns], (rows, self._stored[columns])), shape=shape)

    def _mend_rows(self, values: Floats, random: np.random.Generator) -> None:
        """Swap cells within columns until the measure can take every row, such as an empty one."""
        recipe, undefined = self._recipe, self._recipe.definition.undefined
        if undefined is None:
            return
        centres, divisors = recipe.centres[self._stored], recipe.divisors[self._stored]
        for row in np.flatnonzero(undefined((values - centres) / divisors)):
            donors, columns = np.nonzero(np.abs(values - values[row]) > 0)
            for choice in random.permutation(len(donors)):
                both, column = [row, donors[choice]], columns[choice]
                swapped = values[both]
                swapped[:, column] = swapped[::-1, column]
                if not undefined((swapped - centres) / divisors).any():
                    values[both] = swapped
                    break


def _shuffled(cells: np.ndarray, known: np.ndarray, random: np.random.Generator) -> np.ndarray:
    shuffled = cells.copy()
    shuffled[known] = random.permutation(cells[known])
    return shuffled
