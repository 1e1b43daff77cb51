"""Dissimilarities of a table's rows, computed when they are asked for."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.core import matrices
from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.seeds import generator
from proxmap.core.table import Table, as_table
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.distances.blocks import TRIED_ROWS, check_function
from proxmap.distances.choosing import numeric_features
from proxmap.distances.fitting import fit_recipe
from proxmap.distances.missing import find_gaps, has_gaps
from proxmap.distances.recipe import Recipe
from proxmap.distances.transforms import Chain, Clr, densified, reopened

_USE_LESS = "Use fewer objects, or pass these dissimilarities to a method as they are."
# Up to so many objects, a user's slow function is called once for each pair and not again.
_REMEMBERED_OBJECTS = 2000
# Rows are projected in pieces that stay in the cache.
_PROJECTED_CELLS, _PROJECTED_SPARSE_ROWS = 2**18, 4096
# Missing pairs are counted in blocks of 16 MiB.
_BLOCK_PAIRS = 2**21


class ComputedDissimilarities(Dissimilarities):
    """The dissimilarities of a table, which hold its prepared rows in place of the pairs.

    Attributes
    ----------
    table : Table
        The objects that were kept, in their original units, with their metadata.
    recipe : Recipe
        The fitted measure, which also applies to new rows.
    features : ndarray or scipy.sparse.csr_array with n rows
        The rows as ``recipe.between`` reads them.
    """

    table: Table
    recipe: Recipe
    features: Any

    def __init__(self, table: Table, recipe: Recipe, features: Any, notes: Iterable[Note]) -> None:
        self._fix(table=table, recipe=recipe, features=features, notes=tuple(notes))
        self._fix(measure=recipe.measure, measure_title=recipe.definition.title)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def labels(self) -> Labels:  # type: ignore[override]
        """The objects' names, which are the table's."""
        return self.table.labels

    @cached_property
    def euclidean_rows(self) -> Floats | None:  # type: ignore[override]
        """Dense rows whose plain Euclidean distances are these dissimilarities, or None."""
        recipe = self.recipe
        if not recipe.definition.euclidean or recipe.sparse:
            return None
        if recipe.preparer.gaps and has_gaps(self.features):
            return None
        return self.features if recipe.unit == 1 else read_only(self.features * recipe.unit)

    @cached_property
    def missing_pairs(self) -> int:
        """The number of pairs that share too few features to be compared."""
        return _count_missing_pairs(self.recipe, self.features)

    def block(self, rows: Integers, columns: Integers) -> Floats:
        """Compute the dissimilarities of some objects (by position) to some others."""
        if self._remembers:
            return super().block(rows, columns)
        features, positions = self._checked_features, self._positions
        return self.recipe.comparer.block(features, positions(rows), features, positions(columns))

    def square(self) -> Floats:
        """Compute the n × n matrix."""
        if self._remembers:
            return super().square()
        require_memory(8 * len(self) ** 2, f"A square matrix of {len(self):,} objects", _USE_LESS)
        return self.recipe.comparer.square(self._checked_features)

    def take(self, positions: Integers) -> "ComputedDissimilarities":
        """Return the dissimilarities among the objects at some distinct positions, not refitted."""
        positions = self._positions(positions)
        table = self.table.take(positions)
        return ComputedDissimilarities(table, self.recipe, self.features[positions], self.notes)

    def canonical_order(self) -> Integers:
        """Order objects by their contents, since labels may merely count them."""
        rows = self.features
        direction = generator(0).uniform(1, 2, rows.shape[1])
        # The codes of categories have 53 bits, and would drown the other features.
        ordered = {order.column for order in self.recipe.orders}
        for at, name in enumerate(self.recipe.text_columns, len(self.recipe.columns)):
            direction[at] *= 1 if name in ordered else 2.0**-53

        def project(span: tuple[int, int]) -> Floats:
            block = rows[span[0] : span[1]]
            if isinstance(block, np.ndarray):
                # Unlike a matrix product, this rounds equal rows alike wherever they stand.
                return np.einsum("ij,j->i", np.where(np.isnan(block), -0.5, block), direction)
            return np.asarray(block @ direction)

        size = (
            max(1, _PROJECTED_CELLS // rows.shape[1])
            if isinstance(rows, np.ndarray)
            else _PROJECTED_SPARSE_ROWS
        )
        keys = np.concatenate(run_tasks(project, spans(len(self), size)))
        # A stable sort takes several times as long, and differs only in ties.
        return np.argsort(keys, kind=None if np.diff(np.sort(keys)).all() else "stable")

    @cached_property
    def transformed(self) -> Table:
        """The features after `transform`, not yet standardised; without one, `table` itself."""
        steps = self.recipe.transform.unranked
        return self._after(steps, self.table) if steps else self.table

    def amounts(self, table: Table) -> Table:
        """Return rows after `transform`, but for log-ratios, which are no amounts."""
        steps = Chain(step for step in self.recipe.transform.unranked if not isinstance(step, Clr))
        return self._after(steps, table) if steps else table

    def features_among(self, positions: Integers, *, ranked: bool = False) -> Table:
        """Return some objects' rows after `transform`, with only the columns that count.

        If `ranked`, and the columns are standardised by ranks, the cells are those ranks.
        """
        steps = self.recipe.transform
        return self._after(steps if ranked else steps.unranked, self.table.take(positions))

    def to_shuffle(self, positions: Integers) -> tuple[Table, Recipe]:
        """Return some rows whose columns may be shuffled, and the recipe that finishes them."""
        before, after = self.recipe.transform.around_shuffle()
        table = self._after(before, self.table.take(positions))
        if table.is_sparse and not self.recipe.sparse:
            table = table.replace(values=densified(table.values))
        if before and after[0].needs_total:
            table = table.replace(values=reopened(table.values))
        return table, replace(self.recipe, transform=after)

    def _after(self, steps: Chain, table: Table) -> Table:
        recipe = self.recipe
        values = numeric_features(table, recipe.columns, recipe.table_columns)
        values = recipe.preparer.without_gaps(values, table.labels)
        values = steps.apply(values, table.labels, recipe.columns)
        texts = {name: table.metadata[name] for name in recipe.text_columns}
        return Table(values, table.labels, recipe.columns, metadata=texts)

    @cached_property
    def _cells(self) -> Floats:  # type: ignore[override]
        n = len(self)
        require_memory(4 * n * n, f"A list of the pairs of {n:,} objects", _USE_LESS)
        return read_only(self.recipe.comparer.condensed(self._checked_features))

    @cached_property
    def _offsets(self) -> Integers:  # type: ignore[override]
        return read_only(matrices.condensed_offsets(len(self)))

    @property
    def _checked_features(self) -> Any:
        return self.recipe.comparer.checked(self.features)

    @property
    def _remembers(self) -> bool:
        return self.recipe.function is not None and len(self) <= _REMEMBERED_OBJECTS


class Representatives(ComputedDissimilarities):
    """The dissimilarities of rows that each stand for `row_weights` rows of a larger table."""

    row_weights: Floats

    def __init__(
        self, table: Table, recipe: Recipe, notes: Iterable[Note], weights: Floats
    ) -> None:
        super().__init__(table, recipe, recipe.prepare(table), notes)
        self._fix(row_weights=weights)


def dissimilarities(
    table: Any,
    measure: str | Callable[[Floats, Floats], float] = "euclidean",
    *,
    transform: str | Sequence[str] | None = None,
    depth: int | str | None = None,
    min_prevalence: float | None = None,
    standardize: str = "auto",
    weights: Any = None,
    missing: str | None = None,
    p: float = 2,
    seed: int = 0,
    n_jobs: int | None = None,
) -> ComputedDissimilarities:
    """Measure how unlike each pair of a table's rows is.

    By default δ = √Σ w (x − y)² on z-scores. Preparing costs O(n × features) and at most one copy
    of the table. A pair costs O(features) when a method asks for it, so n × n memory is spent only
    by `square`, `condensed` and the methods that need it.

    Parameters
    ----------
    table : Table, array, sparse matrix or data frame of shape (n, features)
    measure : str or callable
        "euclidean", "manhattan" (or "cityblock", "hamming"), "chebyshev", "minkowski",
        "mahalanobis", "cosine", "correlation", "chord", "hellinger", "braycurtis", "jaccard",
        "canberra", "matching", "gower", "greatcircle", or a symmetric function of two rows.
    transform : str or sequence of str, optional
        What is done to the cells first: "shares", "sqrt", "log1p", "wisconsin", "clr", "presence"
        or "rarefy", or several in turn.
    depth : int or "auto", optional
        The total that "rarefy" draws from each row; by default the smallest. Rows with less are
        left out. "auto" passes over one or two very small totals, and keeps those rows.
    min_prevalence : float, optional
        Leave out the features that are non-zero in fewer rows or, if below 1, a smaller share.
    standardize : {"auto", "zscore", "range", "robust", "rank", "mean", "max", "none"}
        What is then done to each column. "auto" is the z-score for the Minkowski family, unless
        the features are all 0/1 or the rows have one length or a transformed total, and nothing
        otherwise. The sd divides by n.
    weights : sequence of length features, or mapping by column, optional
        How much each feature counts. A weight of 0 leaves it out.
    missing : {"drop-rows", "drop-columns", "mean", "pairwise", "zero"}, optional
        What to do about missing cells. By default Gower's measure compares pairwise, and the
        others refuse them.
    p : float
        Minkowski's exponent.
    seed : int
        The same seed rarefies a row in the same way.
    n_jobs : int, optional
        The number of threads that prepare the rows; all available by default.

    Returns
    -------
    Dissimilarities
        With the kept objects as `table`, and the fitted measure as `recipe`.

    Examples
    --------
    >>> import proxmap as pm
    >>> counts = pm.Table([[6, 2, 0], [1, 2, 5], [0, 0, 2]], labels=["bog", "fen", "heath"])
    >>> pm.dissimilarities(counts, "braycurtis").condensed()
    array([0.625, 1.   , 0.6  ])
    >>> pm.dissimilarities(counts, "braycurtis", transform="shares").condensed()
    array([0.625, 1.   , 0.375])
    """
    with using_threads(n_jobs):
        recipe, kept, notes = fit_recipe(
            as_table(table, [weights]),
            measure,
            standardize,
            weights,
            missing,
            p,
            transform=transform,
            depth=depth,
            min_prevalence=min_prevalence,
            seed=seed,
        )
        features = recipe.preparer.prepare(kept)
    if recipe.function is not None:
        rows = features[:TRIED_ROWS]
        rows = recipe.preparer.transform(rows.toarray()) if recipe.sparse else rows
        check_function(recipe.function, rows, kept.labels)
    return ComputedDissimilarities(kept, recipe, features, dict.fromkeys([*kept.notes, *notes]))


def _count_missing_pairs(recipe: Recipe, features: Any) -> int:
    """Count the missing pairs of prepared rows, computing only those that could be."""
    rows, columns = find_gaps(features) if recipe.preparer.gaps else ((), ())
    if not len(rows):
        return 0
    n, width = features.shape
    gaps = np.bincount(rows, minlength=n)
    if recipe.definition.rescales_pairs:
        suspect, stand_ins, copies = gaps > 0, np.arange(n), np.ones(n, dtype=np.int64)
    elif len(np.unique(columns)) < width or 2 * gaps.max() < width:
        return 0
    else:
        # One row stands for all that have the same gaps.
        patterns = np.zeros((n, width), dtype=bool)
        patterns[rows, columns] = True
        packed = np.packbits(patterns, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, stand_ins, copies = np.unique(keys, return_index=True, return_counts=True)
        suspect = 2 * gaps[stand_ins] >= width
    # Every missing pair has a suspect in it; a pair of two suspects is met twice.
    features, firsts, halves = recipe.comparer.checked(features), np.flatnonzero(suspect), 0
    for span in spans(len(firsts), _BLOCK_PAIRS // len(stand_ins)):
        some = firsts[slice(*span)]
        block = recipe.comparer.block(features, stand_ins[some], features, stand_ins)
        halves += int(copies[some] @ np.isnan(block) @ (copies * np.where(suspect, 1, 2)))
    return halves // 2
