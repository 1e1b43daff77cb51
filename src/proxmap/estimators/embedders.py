"""Maps as scikit-learn transformers."""

import logging
import warnings
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from proxmap.core.arrays import Floats, as_floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import pair_count
from proxmap.core.result import quoted
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, check_choice, check_count
from proxmap.estimators.metrics import MetricEstimator
from proxmap.scaling.classical import classical
from proxmap.scaling.mds import mds
from proxmap.scaling.placing.newcomers import Placed
from proxmap.scaling.placing.placer import ON_ERROR
from proxmap.scaling.placing.projection import Projector
from proxmap.scaling.result import Map
from proxmap.scaling.search import MAX_ITER


class _Embedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, MetricEstimator):
    """Keeps a fitted `Map`, whose axes it rescales to scikit-learn's conventions."""

    n_jobs: int | None
    on_error: str
    _projector: Projector | None = None

    def transform(self, X: Any) -> Floats:
        """Place new objects on the fitted map, each on its own.

        Parameters
        ----------
        X : array-like of shape (n_new, n_features), or (n_new, n_samples)
            New rows; with a precomputed metric, their dissimilarities to the fitted objects.

        Returns
        -------
        ndarray of shape (n_new, n_components)
        """
        new = self._new(X)
        with using_threads(self.n_jobs):
            found = self._projector(new) if self._projector else None
        return (self._placed(new).coordinates if found is None else found) * self._factors

    def score(self, X: Any, y: object = None) -> float:
        """Say how well new objects fit on the map, from −1 up to 0 for a perfect fit.

        This is minus the root mean square of their `misfit`: each one's stress-1 over its pairs
        with the fitted objects. A row that `on_error` gave no place counts as 1. `y` is ignored.
        """
        misfit = self._placed(self._new(X)).misfit
        return -float(np.sqrt(np.mean(np.nan_to_num(misfit, nan=1) ** 2)))

    def _new(self, data: Any) -> Any:
        check_is_fitted(self)
        check_choice("on_error", self.on_error, ON_ERROR)
        return self._placeable(data, may_fail=self.on_error == "nan")

    def _placed(self, new: Any) -> Placed:
        placed = self.map_.place(new, on_error=self.on_error, n_jobs=self.n_jobs)
        for note in quoted(placed.notes, "unseen-category", "not-placed"):
            warnings.warn(str(note), stacklevel=3)
        return placed

    def __getattr__(self, name: str) -> Any:
        # Not a property, which `dir` and tab completion would evaluate for a million rows.
        if name != "dissimilarity_matrix_" or "map_" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        assert self.map_.dissimilarities is not None
        return self.__dict__.setdefault(name, self.map_.dissimilarities.square())

    def _keep(self, fitted: Map, factors: Floats | float) -> None:
        self.__dict__.pop("dissimilarity_matrix_", None)
        self.map_, self._factors, self._n_features_out = fitted, factors, fitted.dims
        self.embedding_, self.stress1_ = fitted.coordinates * factors, fitted.stress1


class MDS(_Embedder):
    """Metric or non-metric multidimensional scaling, in place of scikit-learn's ``MDS``.

    Minimises Σ (d − d̂)² by `proxmap.mds`. A step costs O(n²); a large table is mapped from
    landmarks, in O(n).

    Parameters
    ----------
    n_components : int, default 2
        The number of axes.
    metric_mds : bool, default True
        Whether to fit the dissimilarities themselves (ratio level), or only their order.
    n_init : int or "auto", default "auto"
        How many descents to run, of which the best is kept. "auto" is a budget that depends on the
        size of the problem, or 1 if `init` is random or a start is passed to `fit`.
    init : {"classical_mds", "random"}, default "classical_mds"
        The first start.
    max_iter : int
        The most steps of one descent. Reaching it gives a ``ConvergenceWarning``.
    verbose : int, default 0
        If not 0, the map's summary and notes are logged as a warning, which shows by default.
    eps : float, optional
        Stop once the stress falls by less than this share of itself.
    n_jobs : int, optional
        The number of threads; all available by default. The result does not depend on it.
    random_state : int or RandomState, optional
        Without one, only a random `init` differs from fit to fit.
    metric : str or callable, default "euclidean"
        A metric of scikit-learn or SciPy, a measure of `proxmap.dissimilarities`, a function of
        two rows, or "precomputed", where NaN is a missing pair. "gower" takes a data frame with
        text, categories, dates and gaps.
    metric_params : dict, optional
        Keyword arguments of the metric.
    normalized_stress : bool or "auto", default "auto"
        Whether `stress_` is normalised. "auto" normalises it for a non-metric map.
    ties : {"primary", "secondary"}, default "primary"
        Whether tied dissimilarities may get different disparities. scikit-learn's may not.
    solver : {"auto", "exact", "landmarks"}, default "auto"
    on_error : {"raise", "nan"}, default "raise"
        Whether a row that `transform` cannot measure is an error, or gets NaN and a warning.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        In the dissimilarities' units; if non-metric, scaled so that the mean d̂² is 1.
    stress_ : float
        scikit-learn's figure: Σ (d − d̂)², or S / √(1 − S²) if normalised, S being `stress1_`.
    stress1_ : float
        Kruskal's stress-1.
    dissimilarity_matrix_ : ndarray of shape (n_samples, n_samples)
        Computed when first read.
    n_iter_ : int
        The steps of the best descent.
    map_ : Map
        The whole result, with its notes.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from proxmap.estimators import MDS
    >>> model = MDS().fit([[0, 0, 0], [4, 0, 0], [0, 2, 0], [4, 2, 0]])
    >>> round(model.stress1_, 6), model.transform([[2, 1, 0]]).shape
    (0.0, (1, 2))
    """

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric_mds: bool = True,
        n_init: int | str = "auto",
        init: str = "classical_mds",
        max_iter: int = MAX_ITER,
        verbose: int = 0,
        eps: float | None = None,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = None,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        normalized_stress: bool | str = "auto",
        ties: str = "primary",
        solver: str = "auto",
        on_error: str = "raise",
    ) -> None:
        self.n_components = n_components
        self.metric_mds = metric_mds
        self.n_init = n_init
        self.init = init
        self.max_iter = max_iter
        self.verbose = verbose
        self.eps = eps
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.metric = metric
        self.metric_params = metric_params
        self.normalized_stress = normalized_stress
        self.ties = ties
        self.solver = solver
        self.on_error = on_error

    def fit(self, X: Any, y: object = None, init: Any = None) -> Self:
        """Fit the map.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features), or (n_samples, n_samples) if precomputed
        y : ignored
        init : array-like of shape (n_samples, n_components), optional
            The first start. Its width overrides `n_components`.
        """
        self._check_parameters()
        _, d = self._measure(X, self.n_jobs)
        start = None if init is None else as_floats(init, "`init`")
        if start is not None and (start.ndim != 2 or len(start) != len(d)):
            raise InputError(f"`init` has shape {start.shape}, and needs {len(d):,} rows of axes.")
        fitted = mds(
            d,
            self.n_components if start is None else start.shape[1],
            level="ratio" if self.metric_mds else "ordinal",
            ties=self.ties,
            start="random" if start is None and self.init == "random" else start,
            starts=self.n_init,
            seed=self._seed(),
            max_iter=self.max_iter,
            tol=self.eps,
            solver=self.solver,
            n_jobs=self.n_jobs,
        )
        self._keep_with_stress(fitted, d)
        self.n_iter_ = max(1, fitted.iterations)
        logging.getLogger("proxmap").log(
            logging.WARNING if self.verbose else logging.INFO, "%r", fitted
        )
        if not fitted.converged:
            text = f"Stress was still falling after {self.n_iter_:,} steps. Raise `max_iter`."
            warnings.warn(text, ConvergenceWarning, stacklevel=2)
        return self

    def fit_transform(self, X: Any, y: object = None, init: Any = None) -> Floats:
        """Fit the map as `fit` does, and return `embedding_`."""
        return self.fit(X, init=init).embedding_

    def _check_parameters(self) -> None:
        """Refuse under scikit-learn's name what `mds` would refuse under its own."""
        check_count("n_components", self.n_components)
        check_count("max_iter", self.max_iter)
        check_choice("init", self.init, ("classical_mds", "random"))
        if self.n_init != "auto":
            check_count("n_init", self.n_init)
        if self.metric_mds not in (True, False):
            raise InputError(f"`metric_mds` must be True or False, not {self.metric_mds!r}.")
        if self.normalized_stress not in (True, False, "auto"):
            raise InputError(
                f"`normalized_stress` must be a bool or 'auto', not {self.normalized_stress!r}."
            )
        if self.eps is not None and not (isinstance(self.eps, Real) and 0 <= self.eps < 1):
            raise InputError(f"`eps` must be a number from 0 up to 1, not {self.eps!r}.")

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return check_count("random_state", self.random_state, lowest=0)
        if self.random_state is None and self.init != "random":
            return 0
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _keep_with_stress(self, fitted: Map, d: Dissimilarities) -> None:
        """Express the fit as SMACOF does: d̂ has a fixed size, and Σ d² = (1 − S²) Σ d̂²."""
        unexplained = min(fitted.stress1**2, 1 - np.finfo(float).eps)
        pairs, length = _observed_distances(fitted, d)
        wanted = length if self.metric_mds or not length else (pairs * (1 - unexplained)) ** 0.5
        self._keep(fitted, wanted / length if length else 1.0)
        normalized = float((unexplained / (1 - unexplained)) ** 0.5)
        auto = self.normalized_stress == "auto"
        if not self.metric_mds if auto else self.normalized_stress:
            self.stress_ = normalized
        else:
            self.stress_ = float((normalized * wanted) * (normalized * wanted))


class ClassicalMDS(_Embedder):
    """Classical scaling, in place of scikit-learn's ``ClassicalMDS``.

    Takes the leading eigenvectors of −½ J δ² J by `proxmap.classical`. Costs O(n²), or O(n) for
    Euclidean rows and for a large table, which is mapped from landmarks.

    Parameters
    ----------
    n_components : int, default 2
        The number of axes. Those without a positive eigenvalue are 0.
    metric, metric_params, on_error
        As in `MDS`. No pair may be missing.
    solver : {"auto", "exact", "landmarks"}, default "auto"
    n_jobs : int, optional
        The number of threads; all available by default.

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        With scikit-learn's signs: each axis's largest coordinate by size is positive.
    eigenvalues_ : ndarray of shape (n_components,)
        Each axis's sum of squares.
    stress1_, dissimilarity_matrix_, map_, n_features_in_, feature_names_in_
        As in `MDS`.

    Examples
    --------
    >>> from proxmap.estimators import ClassicalMDS
    >>> ClassicalMDS().fit([[0, 0], [4, 0], [0, 2], [4, 2]]).eigenvalues_.round(9)
    array([16.,  4.])
    """

    _takes_missing_pairs = False

    def __init__(
        self,
        n_components: int = 2,
        *,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        solver: str = "auto",
        n_jobs: int | None = None,
        on_error: str = "raise",
    ) -> None:
        self.n_components = n_components
        self.metric = metric
        self.metric_params = metric_params
        self.solver = solver
        self.n_jobs = n_jobs
        self.on_error = on_error

    def fit(self, X: Any, y: object = None) -> Self:
        """Fit the map to rows, or to a precomputed square matrix. `y` is ignored."""
        dims = check_count("n_components", self.n_components)
        _, d = self._measure(X, self.n_jobs)
        fitted = classical(d, dims, solver=self.solver, n_jobs=self.n_jobs)
        farthest = np.array([axis[np.abs(axis).argmax()] for axis in fitted.coordinates.T])
        self._keep(fitted, np.where(farthest < 0, -1.0, 1.0))
        self._projector = Projector.of(d, fitted.coordinates)
        self.eigenvalues_ = fitted.axis_eigenvalues.copy()
        return self

    def fit_transform(self, X: Any, y: object = None) -> Floats:
        """Fit the map as `fit` does, and return `embedding_`."""
        return self.fit(X).embedding_


def _observed_distances(fitted: Map, d: Dissimilarities) -> tuple[int, float]:
    """Return the number of observed pairs, and √Σ d² over them. A landmark map counts all."""
    size = float(np.abs(fitted.coordinates).max()) or 1.0
    points = fitted.coordinates / size
    if fitted.algorithm == "exact" and d.missing_pairs:
        squares = pdist(points, "sqeuclidean")[~np.isnan(d.condensed())]
        return len(squares), size * float(squares.sum()) ** 0.5
    return pair_count(len(d)), size * len(d) * float(points.var(axis=0).sum()) ** 0.5
