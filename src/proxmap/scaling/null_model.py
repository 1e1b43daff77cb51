"""Random data of the same size, ties and gaps as the user's, and their stress."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from proxmap.core.arrays import Floats, Integers, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import pair_count, pairs_among, upper_triangle
from proxmap.core.questionnaires import MOST_RESAMPLED, ItemDissimilarities, item_pairs
from proxmap.core.samples import Sample, simple_sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.table import Table
from proxmap.core.threads import one_blas_thread, run_tasks, spans
from proxmap.distances.choosing import numeric_features
from proxmap.distances.columns import have_one_length, is_binary, stored_cells
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.measures import are_zero
from proxmap.distances.recipe import Recipe
from proxmap.distances.transforms import Rarefy, row_totals
from proxmap.errors import check_count
from proxmap.scaling.recipe import MapRecipe

Random = np.random.Generator

#: Below this stress, what is left is only where the search happened to stop.
PERFECT = 1e-3
#: The usual number of objects whose data are shuffled.
SAMPLE = 200
# Where pairs are missing, more objects are needed to hold as many, but at most three times more.
_LEAST_KNOWN = 1 / 9
# A task is worth handing over, and its data sets stay in the cache.
_FITS_IN_A_TASK, _CELLS_IN_A_TASK = 25, 2**19
# The longer search has about so many starts times objects, and between so many starts.
_SEARCHED_OBJECTS, _FEWEST_STARTS, _MOST_STARTS = 400, 2, 12
# After so many shuffles running that the measure cannot take, a valid one is taken to be rare.
_PATIENCE = 20
# Counts whose totals are within this factor are about equally noisy, and may change places.
_LIKE_TOTALS = 2


class NullModel(ABC):
    """Some objects' data, in canonical order, numbered shuffles of them, and how to map those."""

    #: What is shuffled.
    permuted: str

    def __init__(
        self, recipe: MapRecipe, sample: Sample, weights: Floats | None, seed: int
    ) -> None:
        self.recipe, self.sample, self._seed = recipe.among(sample.positions), sample, seed
        self._weights = None if weights is None else pairs_among(weights, sample.positions)
        #: The size of one data set.
        self._cells = len(sample) ** 2

    @staticmethod
    def of(
        d: Dissimilarities, recipe: MapRecipe, weights: Floats | None, most: int | None, seed: int
    ) -> "NullModel":
        """Choose the model for a sample of at `most` so many objects of a map with `weights`."""
        if most is None:
            known = 1 - d.missing_pairs / max(1, pair_count(len(d)))
            most = int(SAMPLE / max(known, _LEAST_KNOWN) ** 0.5)
        sample = simple_sample(d.labels, check_count("sample", most, lowest=4), seed)
        # Weights that derive from the observed δ would favour the observed data.
        weights = weights if recipe.weight_power is None else d.weights
        if isinstance(d, ComputedDissimilarities):
            return _ShuffledColumns(d, recipe.against_chance(), sample, weights, seed)
        if isinstance(d, ItemDissimilarities):
            return _ShuffledAnswers(d, recipe.against_chance(), sample, weights, seed)
        return _ShuffledPairs(d, recipe.against_chance(), sample, weights, seed)

    def stresses(self, dims: Sequence[int], shuffles: int, executor: Executor | None) -> Floats:
        """Return stress-1 by data set and dimensions: the observed data first, then shuffles."""
        size = min(_FITS_IN_A_TASK // len(dims), _CELLS_IN_A_TASK // self._cells)
        fit, tasks = partial(self._fit, dims), spans(1 + shuffles, size)
        with one_blas_thread():
            parts = run_tasks(fit, tasks, executor=executor, task="Mapping random data")
        return np.concatenate(parts)

    def best_stresses(self, dims: Sequence[int]) -> Floats:
        """Return the observed data's stress-1 by dimensions, after a longer search."""
        (values,), _ = self.draw(1, True, generator(self._seed))
        starts = max(_FEWEST_STARTS, min(_MOST_STARTS, _SEARCHED_OBJECTS // len(self.sample)))
        fit = partial(
            self.recipe.best_stress, values, self._weights, starts=starts, seed=self._seed
        )
        return np.array(run_tasks(fit, dims))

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

    def _fit(self, dims: Sequence[int], span: tuple[int, int]) -> Floats:
        random = generator(self._seed, Stream.NULL_MODEL, span[0])
        values, weights = self.draw(span[1] - span[0], span[0] == 0, random)
        return self.recipe.stresses(values, weights, dims, self._seed)


class _ShuffledPairs(NullModel):
    """The observed pairs swap their values, and their weights along with them."""

    permuted = "dissimilarities"

    def __init__(
        self,
        d: Dissimilarities,
        recipe: MapRecipe,
        sample: Sample,
        weights: Floats | None,
        seed: int,
    ) -> None:
        super().__init__(recipe, sample, weights, seed)
        self._values = upper_triangle(d.block(sample.positions, sample.positions))
        counted = True if self._weights is None else self._weights > 0
        self._observed = np.flatnonzero(~np.isnan(self._values) & counted)

    def draw(
        self, count: int, observed_first: bool, random: Random
    ) -> tuple[Floats, Floats | None]:
        orders = np.tile(np.arange(len(self._values)), (count, 1))
        shuffled = orders[observed_first:]
        shuffled[:, self._observed] = random.permuted(shuffled[:, self._observed], axis=1)
        return self._values[orders], None if self._weights is None else self._weights[orders]


class _ShuffledAnswers(NullModel):
    """Each item's answers are shuffled among those who gave one, and correlated again."""

    permuted = "answers"

    def __init__(
        self,
        d: ItemDissimilarities,
        recipe: MapRecipe,
        sample: Sample,
        weights: Floats | None,
        seed: int,
    ) -> None:
        super().__init__(recipe, sample, weights, seed)
        people = d.answers.labels
        chosen = people.ranks[simple_sample(people, MOST_RESAMPLED, seed).positions]
        self._scores = d.scores(sample.positions)[chosen]

    def draw(
        self, count: int, observed_first: bool, random: Random
    ) -> tuple[Floats, Floats | None]:
        scores, rows = self._scores.copy(order="F"), []
        answered = ~np.isnan(scores.T)
        for turn in range(count):
            if turn or not observed_first:
                for item, given in zip(scores.T, answered, strict=True):
                    item[given] = random.permutation(item[given])
            rows.append(item_pairs(scores)[0])
        values = np.array(rows)
        return values, None if self._weights is None else self._weights * ~np.isnan(values)


class _ShuffledColumns(NullModel):
    """Each column is shuffled on its own around its gaps, and the table is measured again."""

    permuted = "columns"

    def __init__(
        self,
        d: ComputedDissimilarities,
        recipe: MapRecipe,
        sample: Sample,
        weights: Floats | None,
        seed: int,
    ) -> None:
        super().__init__(recipe, sample, weights, seed)
        table, self._measure = d.to_shuffle(sample.positions)
        values = table.values
        # Only the columns that a sparse sample uses are made dense.
        self._stored = np.unique(values.indices) if table.is_sparse else slice(None)
        self._values = dense(values[:, self._stored])
        self._length = _common_length(self._values, self._measure)
        self._bands = _bands_of_depth(d, sample.positions)
        self._gapped = np.flatnonzero(np.isnan(self._values).any(axis=0))
        self._texts = {name: np.array(x, dtype=object) for name, x in table.metadata.items()}
        self._pairs = np.triu(np.ones((len(sample), len(sample)), dtype=bool), 1)
        self._cells += self._values.size

    def draw(
        self, count: int, observed_first: bool, random: Random
    ) -> tuple[Floats, Floats | None]:
        values = np.repeat(self._values[None], count, axis=0)
        texts = {name: np.tile(cells, (count, 1)) for name, cells in self._texts.items()}
        self._shuffle(shuffled := values[observed_first:], random)
        if self._length:
            lengths = np.linalg.norm(shuffled, axis=2, keepdims=True)
            shuffled *= self._length / np.where(lengths > 0, lengths, 1)
        for name, cells in self._texts.items():
            texts[name][observed_first:] = _shuffles(
                cells, cells != "", count - observed_first, random
            )
        # The tables are prepared as one, unless the measure is fitted to how columns covary.
        parts = spans(count, count if self._measure.whitening is None else 1)
        pairs = [
            self._measured(values[a:b], {name: cells[a:b].ravel() for name, cells in texts.items()})
            for a, b in parts
        ]
        weights = None if self._weights is None else np.tile(self._weights, (count, 1))
        return np.vstack(pairs), weights

    def _measured(self, tables: Floats, texts: dict[str, np.ndarray]) -> Floats:
        count, n, width = tables.shape
        stacked = self._widened(tables.reshape(count * n, width))
        table = Table(stacked, None, self._measure.columns, metadata=texts)
        recipe = self._measure.refit(table)
        rows = recipe.comparer.checked(recipe.preparer.prepare(table))
        each = np.arange(count * n).reshape(count, n)
        return np.array([recipe.comparer.block(rows, at, rows, at)[self._pairs] for at in each])

    def _widened(self, values: Floats) -> object:
        if isinstance(self._stored, slice):
            return values
        from scipy.sparse import csr_array

        rows, columns = values.nonzero()
        shape = len(values), len(self._measure.columns)
        return csr_array((values[rows, columns], (rows, self._stored[columns])), shape=shape)

    def _shuffle(self, tables: Floats, random: Random) -> None:
        """Shuffle copies of the table in place, so that the measure can take every row."""
        pending, misses = np.arange(len(tables)), 0
        # Drawing again keeps the test exact. Where that seldom succeeds, rows are mended instead.
        while len(pending) and misses < _PATIENCE:
            drawn = tables[pending]
            for rows in self._bands:
                drawn[:, rows] = random.permuted(drawn[:, rows], axis=1)
                for column in self._gapped:
                    cells = self._values[rows, column]
                    drawn[:, rows, column] = _shuffles(cells, ~np.isnan(cells), len(drawn), random)
            tables[pending] = drawn
            failed = self._undefined(np.concatenate(drawn)).reshape(len(drawn), -1).any(axis=1)
            pending, misses = pending[failed], misses + len(drawn) if failed.all() else 0
        for at in pending:
            self._mend(tables[at], random)

    def _undefined(self, rows: Floats) -> np.ndarray:
        """Mark the rows that the measure cannot take, such as empty ones for Bray-Curtis."""
        recipe, undefined = self._measure, self._measure.definition.undefined
        empty = np.zeros(len(rows), dtype=bool)
        for step in recipe.transform:
            if step.needs_total:
                empty |= are_zero(rows)
            rows = step(rows, np.arange(len(recipe.columns))[self._stored])
        if undefined is None:
            return empty
        if recipe.standardize != "none":
            rows = (rows - recipe.centres[self._stored]) / recipe.divisors[self._stored]
        return empty | undefined(rows)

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


def _common_length(values: Floats, measure: Recipe) -> float | None:
    """Return the length to which the rows were scaled, as embeddings are, if they were.

    Shuffled rows must have it too: unequal lengths would give random data a centre and a rim,
    which a map fits better than it does any data on a sphere.
    """
    if measure.definition.p is None or measure.standardize != "none" or is_binary(values):
        return None
    return float(np.linalg.norm(values, axis=1).max()) if have_one_length(values) else None


def _bands_of_depth(d: ComputedDissimilarities, positions: Integers) -> list[Integers | slice]:
    """Return the sets of rows that may exchange cells: all, or counts of like totals.

    Once a transform has taken out the totals, shallow rows still are noisier and have more zeros.
    That alone would beat a shuffle among all rows.
    """
    steps = d.recipe.transform
    if not steps.sets_totals or Rarefy.name in steps.names:
        return [slice(None)]
    counts = numeric_features(d.table.take(positions), d.recipe.columns, d.recipe.table_columns)
    if (stored_cells(counts) % 1 > 0).any():
        return [slice(None)]
    logs = np.log(np.maximum(row_totals(counts), 1)) / np.log(_LIKE_TOTALS)
    bands = np.digitize(logs, np.linspace(logs.min(), logs.max(), int(np.ptp(logs)) + 2)[1:-1])
    return [np.flatnonzero(bands == band) for band in np.unique(bands)]


def _shuffles(cells: np.ndarray, known: np.ndarray, count: int, random: Random) -> np.ndarray:
    shuffles = np.tile(cells, (count, 1))
    shuffles[:, known] = random.permuted(shuffles[:, known], axis=1)
    return shuffles
