"""Dissimilarities of a table's rows, computed when they are asked for."""

from collections.abc import Callable, Iterable
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np

from proxmap.distances.custom import check_function
from proxmap.distances.fitting import fit_recipe
from proxmap.distances.gaps import count_missing_pairs
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, counted
from proxmap.features.missing import has_gaps
from proxmap.model import matrices
from proxmap.model.arrays import Floats, Integers, as_floats, read_only
from proxmap.model.dissimilarities import Dissimilarities, Triangle, is_distance_matrix
from proxmap.model.frames import is_frame, is_series, split_frame
from proxmap.model.labels import chosen_index
from proxmap.model.notes import Note
from proxmap.model.result import Result
from proxmap.model.sources import Sources
from proxmap.model.table import Table, as_table
from proxmap.runtime.memory import require_memory
from proxmap.runtime.threads import using_threads

_USE_LESS = "Use fewer objects, or pass these dissimilarities to a method as they are."
# Up to so many objects, a user's slow function is called once for each pair and not again.
_REMEMBERED_OBJECTS = 2000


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

    def __init__(self, table: Table, recipe: Recipe, features: Any, notes: Iterable[Note]) -> None:
        self.table, self.recipe, self.features = table, recipe, features
        self.labels, self.measure, self.notes = table.labels, recipe.measure, tuple(notes)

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
        return count_missing_pairs(self.recipe, self.features)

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

    @cached_property
    def _triangle(self) -> Triangle:  # type: ignore[override]
        n = len(self)
        require_memory(4 * n * n, f"A list of the pairs of {n:,} objects", _USE_LESS)
        cells = self.recipe.comparer.condensed(self._checked_features)
        return Triangle(read_only(cells), matrices.condensed_offsets(n))

    @property
    def _checked_features(self) -> Any:
        return self.recipe.comparer.checked(self.features)

    @property
    def _remembers(self) -> bool:
        return self.recipe.function is not None and len(self) <= _REMEMBERED_OBJECTS


def dissimilarities(
    table: Any,
    measure: str | Callable[[Floats, Floats], float] = "euclidean",
    *,
    standardize: str = "auto",
    weights: Any = None,
    missing: str | None = None,
    p: float = 2,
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
    standardize : {"auto", "zscore", "range", "robust", "mean", "max", "none"}
        What is done to each column first. "auto" is the z-score for the Minkowski family on
        features that are not all 0/1, and nothing otherwise. The sd divides by n.
    weights : sequence of length features, or mapping by column, optional
        How much each feature counts. A weight of 0 leaves it out.
    missing : {"drop-rows", "drop-columns", "mean", "pairwise"}, optional
        What to do about missing cells. By default Gower's measure compares pairwise, and the
        others refuse them.
    p : float
        Minkowski's exponent.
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
    """
    with using_threads(n_jobs):
        recipe, kept, notes = fit_recipe(as_table(table), measure, standardize, weights, missing, p)
        features = recipe.preparer.prepare(kept)
    if recipe.function is not None:
        rows = recipe.preparer.transform(features[:8].toarray()) if recipe.sparse else features
        check_function(recipe.function, rows, kept.labels)
    return ComputedDissimilarities(kept, recipe, features, dict.fromkeys([*kept.notes, *notes]))


def as_dissimilarities(data: Any) -> Dissimilarities:
    """Accept anything that a method can work on.

    Sources give their mean, a frame that lists pairs gives their matrix, and a table gets the
    defaults of `dissimilarities`.
    """
    if isinstance(data, list | tuple) and data and isinstance(data[0], Dissimilarities):
        data = Sources(data)
    data = _with_pairs_read(data)
    if isinstance(data, Sources):
        return data.mean()
    data = as_data(data)
    return dissimilarities(data) if isinstance(data, Table) else data


def as_sources(data: Any) -> Sources:
    """Accept `Sources`, a sequence or mapping of matrices, or a frame that lists their pairs."""
    data = _with_pairs_read(data)
    if isinstance(data, Sources):
        return data
    if isinstance(data, Result | str) or is_frame(data) or not isinstance(data, Iterable):
        raise InputError(
            "This needs several sources: give a list of matrices, one from each, or a list of "
            "pairs with a column for the source."
        )
    return Sources(data)


def as_data(data: Any) -> Table | Dissimilarities:
    """Take a bare array or frame as a table or, if flat or like one, as a matrix with a note."""
    if isinstance(data, Dissimilarities):
        return data
    if isinstance(data, Result | str | PathLike) or hasattr(data, "tocsr"):
        return as_table(data)
    if is_distance_matrix(data) or matrices.is_typed_triangle(data):
        return Dissimilarities(data)
    if is_series(data) and (data.name not in (None, "") or chosen_index(data) is not None):
        return Table(data)
    if not is_frame(data) and not isinstance(data, np.ndarray):
        data = as_floats(data, "A table or matrix")
    if data.shape != (0,) and len(data.shape) == 1:
        found = f"A flat list of {counted(len(data), 'number')} was taken as a matrix's triangle"
    elif _is_matrix(data):
        found = "The square of numbers was taken as a matrix of dissimilarities"
    else:
        return Table(data)
    note = Note("taken-as-matrix", f"{found}. If it holds features, pass it as a `Table`.")
    return Dissimilarities(data, notes=[note])


def _with_pairs_read(data: Any) -> Any:
    if not is_frame(data):
        return data
    from proxmap.reading.long_frames import listed_pairs

    return data if (found := listed_pairs(data, {})) is None else found


def _is_matrix(data: Any) -> bool:
    if not is_frame(data):
        is_square = data.ndim == 2 and data.shape[0] == data.shape[1] > 1
        return is_square and matrices.looks_like_matrix(as_floats(data, "A table or matrix"))
    # A frame may have a column of labels.
    if not 0 <= data.shape[1] - data.shape[0] <= 1 or data.shape[0] < 2:
        return False
    parts = split_frame(data)
    same_names = parts.labels is not None and set(map(str, parts.labels)) == set(parts.columns)
    return same_names or matrices.looks_like_matrix(parts.values)
