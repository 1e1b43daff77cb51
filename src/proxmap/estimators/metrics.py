"""What scikit-learn's `metric` and `metric_params` mean, in terms of proxmap's measures."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances
from sklearn.metrics.pairwise import PAIRWISE_DISTANCE_FUNCTIONS
from sklearn.utils import Tags
from sklearn.utils.validation import check_non_negative, validate_data

from proxmap.core.arrays import Floats, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.frames import is_frame
from proxmap.core.labels import index_of, row_labels
from proxmap.core.memory import require_memory
from proxmap.core.table import Table, as_table
from proxmap.distances.computed import ComputedDissimilarities, dissimilarities
from proxmap.distances.fitting import resembles_matrix
from proxmap.distances.measures import MEASURES
from proxmap.errors import InputError

# Names that scikit-learn gives to proxmap's measures, and their options of `dissimilarities`.
_RENAMED: dict[str, dict[str, Any]] = {
    "l1": {"measure": "manhattan"},
    "l2": {"measure": "euclidean"},
    "hamming": {"measure": "matching"},
    "seuclidean": {"measure": "euclidean", "standardize": "zscore"},
    "nan_euclidean": {"measure": "euclidean", "missing": "pairwise"},
}
# Names that only its estimators of neighbours know.
_ALIASES = {"p": "minkowski", "infinity": "chebyshev", "sokalmichener": "rogerstanimoto"}
# Measures of counts, which scikit-learn extends to negative values.
_SIGNED = ("braycurtis", "jaccard")
# Single precision leaves this much on 1 − cos, however small the result; but an error as large as
# the second share of the largest dissimilarity is never put down to rounding.
_ROUNDING, _NEVER_ROUNDING = 1e-5, 1e-2
# SciPy's weights w mean what ours do, but for Chebyshev's distance.
_UNWEIGHTED = ("chebyshev", "mahalanobis", "seuclidean", "nan_euclidean")


@dataclass(frozen=True)
class _ScikitMetric:
    """A metric that proxmap has no kernel for, with the rows that it was fitted to."""

    name: str
    params: Mapping[str, Any]
    rows: Any

    def to_fitted(self, new: Any = None) -> Floats:
        """Return the dissimilarities of new rows, or else of the fitted ones, to the fitted."""
        first, second = (self.rows, None) if new is None else (new, self.rows)
        require_memory(
            16 * first.shape[0] * self.rows.shape[0],
            f"The {self.name} metric, which scikit-learn computes as a whole matrix,",
            "Use fewer rows, or one of proxmap's own measures.",
        )
        if self.name not in PAIRWISE_DISTANCE_FUNCTIONS:  # SciPy's take no sparse rows
            first, second = dense(first), None if second is None else dense(second)
        found = pairwise_distances(first, second, metric=self.name, **self.params)
        return _without_rounding(found, square=new is None)


class MetricEstimator(BaseEstimator):
    """An estimator whose input is rows under a `metric`, or a precomputed matrix."""

    metric: Any
    metric_params: Mapping[str, Any] | None
    #: Whether the method can do without some pairs.
    _takes_missing_pairs = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.pairwise = self.metric == "precomputed"
        options = None if inputs.pairwise else self._own_options()
        measure = MEASURES.get(options["measure"]) if options else None
        inputs.sparse = options is not None
        counts = bool(measure and measure.counts) and self.metric not in _SIGNED
        inputs.positive_only = inputs.pairwise or counts
        inputs.allow_nan = self.metric in ("nan_euclidean", "gower") or (
            inputs.pairwise and self._takes_missing_pairs
        )
        return tags

    def _named(self) -> tuple[Any, dict[str, Any]]:
        """Return the metric under its usual name, and its parameters."""
        metric, params = self.metric, dict(self.metric_params or {})
        if metric == "pyfunc" and "func" in params:
            return params.pop("func"), params
        return _ALIASES.get(metric, metric) if isinstance(metric, str) else metric, params

    def _own_options(self) -> dict[str, Any] | None:
        """Return the options of `dissimilarities` that give the metric, if there are any."""
        metric, params = self._named()
        if callable(metric):
            return {"measure": partial(metric, **params)}
        if not isinstance(metric, str) or (metric not in MEASURES and metric not in _RENAMED):
            return None
        options = dict(_RENAMED.get(metric, {"measure": metric}))
        if metric == "minkowski":
            options["p"] = params.pop("p", 2)
        if metric not in _UNWEIGHTED:
            options["weights"] = params.pop("w", None)
        return None if params else options

    def _checked(self, data: Any, reset: bool, finite: bool = True) -> Any:
        if not (isinstance(self.metric, str) or callable(self.metric)):
            raise InputError(
                f"`metric` must be a name or a function, not {self.metric!r}. "
                "For non-metric scaling, set `metric_mds` to False."
            )
        inputs = self.__sklearn_tags__().input_tags
        if isinstance(data, Dissimilarities) and not inputs.pairwise:
            raise InputError("X holds dissimilarities already. Set `metric` to precomputed.")
        if isinstance(data, Table | Dissimilarities):
            data = data.values if isinstance(data, Table) else data.square()
        values = validate_data(
            self,
            data,
            reset=reset,
            dtype="numeric",
            accept_sparse="csr" if inputs.sparse else False,
            ensure_all_finite=finite and ("allow-nan" if inputs.allow_nan else True),
        )
        if inputs.pairwise:
            values = _without_rounding(values, square=reset)
        if inputs.positive_only and finite:
            check_non_negative(values, f"X in {type(self).__name__}")
        return abs(values) if self.metric == "jaccard" else values

    def _measure(self, data: Any, n_jobs: int | None) -> tuple[Any, Dissimilarities]:
        """Fit the metric, and return the checked input with its dissimilarities."""
        self._scikit_metric = None
        if self._takes_mixed(data, reset=True):
            table = as_table(data, [list(map(str, data.columns))])
            gower = self._own_options() or {}
            return table.values, dissimilarities(table, **gower, n_jobs=n_jobs)
        values = self._checked(data, reset=True)
        # Spelling out default labels can take longer than the fit.
        labels = (
            None if (index := index_of(data)) is None else row_labels(index, None, len(index))[0]
        )
        if self.metric == "precomputed":
            return values, Dissimilarities(values, labels)
        if (options := self._own_options()) is None or _only_scikit_defines(self.metric, values):
            self._scikit_metric = _ScikitMetric(*self._named(), values.copy())
            return values, Dissimilarities(self._scikit_metric.to_fitted(), labels)
        d = dissimilarities(
            Table(values, labels), **{"standardize": "none", **options}, n_jobs=n_jobs
        )
        if resembles_matrix(d.table):
            warnings.warn(
                "X looks like a matrix of dissimilarities, but its rows were compared as features. "
                "To use its cells as they are, set `metric` to precomputed.",
                stacklevel=2,
            )
        if self.metric in ("mahalanobis", "seuclidean"):
            d = _with_sample_variances(d)
        return values, d

    def _placeable(self, data: Any, may_fail: bool = False) -> Any:
        """Return new rows as the fitted map takes them: as features, or as dissimilarities.

        With `may_fail`, bad cells are left for placing to find, row by row.
        """
        if self._takes_mixed(data, reset=False):
            return data
        if self._scikit_metric is not None:
            return self._scikit_metric.to_fitted(self._checked(data, reset=False))
        values = self._checked(data, reset=False, finite=not may_fail)
        if (index := index_of(data)) is None:
            return values
        # Messages then name rows by the frame's index. No table takes infinity.
        if may_fail and not issparse(values):
            values = np.where(np.isinf(values).any(axis=1, keepdims=True), np.nan, values)
        return Table(values, row_labels(index, None, len(index))[0])

    def _takes_mixed(self, data: Any, reset: bool) -> bool:
        """Whether Gower's measure gets columns of any kind. If so, their names are checked."""
        is_mixed = is_frame(data) or (isinstance(data, Table) and data.metadata)
        if not is_mixed or self.metric != "gower" or self._own_options() is None:
            return False
        frame = data if is_frame(data) else data.take(np.arange(1)).to_polars()[:, 1:]
        validate_data(self, frame, reset=reset, skip_check_array=True)
        return True


def _only_scikit_defines(metric: Any, rows: Any) -> bool:
    """Whether proxmap's measure refuses rows to which scikit-learn's gives a value."""
    if metric == "cosine":
        return not np.asarray(abs(rows).sum(axis=1)).all()
    return bool(metric == "braycurtis" and rows.min() < 0)


def _without_rounding(cells: Floats, square: bool) -> Floats:
    """Clear the negatives, and a square's diagonal and asymmetry, that only rounding has left."""
    square = square and cells.shape[0] == cells.shape[1]
    if not (np.fmin.reduce(cells, axis=None) < 0 or (square and cells.diagonal().any())):
        return cells
    require_memory(32 * cells.size, "Clearing the matrix of rounding errors", "Use fewer rows.")
    cells = cells.astype(np.float64)
    largest = np.fmax.reduce(cells, axis=None)
    slack = min(_ROUNDING * max(largest, 1), _NEVER_ROUNDING * largest)
    cells[(cells < 0) & (cells >= -slack)] = 0
    if square:
        np.fill_diagonal(cells, np.where(abs(cells.diagonal()) <= slack, 0, cells.diagonal()))
        np.copyto(cells, cells / 2 + cells.T / 2, where=abs(cells - cells.T) <= slack)
    return cells


def _with_sample_variances(d: ComputedDissimilarities) -> ComputedDissimilarities:
    """Rescale a measure whose variances divide by n to SciPy's, which divide by n − 1."""
    recipe = replace(d.recipe, divisors=d.recipe.divisors * np.sqrt(len(d) / max(1, len(d) - 1)))
    return ComputedDissimilarities(d.table, recipe, recipe.prepare(d.table), d.notes)
