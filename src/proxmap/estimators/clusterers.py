"""Automatic grouping, the dendrite and the ball method as scikit-learn clusterers."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from sklearn.base import ClusterMixin
from sklearn.utils.validation import check_is_fitted

from proxmap.clustering.balls import balls
from proxmap.clustering.cluster import cluster
from proxmap.clustering.dendrite import dendrite
from proxmap.core.arrays import TIE, Integers
from proxmap.errors import InputError, check_count, check_number
from proxmap.estimators.metrics import MetricEstimator


class Cluster(ClusterMixin, MetricEstimator):
    """Clusters of any shape, and their number, by `proxmap.cluster`.

    Costs O(n²) up to 5,000 rows, and then O(n).

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. By default it is found.
    method : str, default "auto"
        As in `proxmap.cluster`.
    random_state : int, default 0
    metric, metric_params, n_jobs
        As in `MDS`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, from 0 for the largest.
    n_clusters_ : int
    method_ : str
        The method that was used.
    p_value_ : float
        Of the hypothesis that the rows have no groups.
    grouping_ : Clustering
        The whole result, with its stability and outliers.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from proxmap.estimators import Cluster
    >>> Cluster(2).fit([[0], [1], [2], [10], [11]]).predict([[12], [3]])
    array([1, 0])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        method: str = "auto",
        random_state: int | None = 0,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.method = method
        self.random_state = random_state
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster rows, or the objects of a precomputed square matrix. `y` is ignored."""
        _, d = self._measure(X, self.n_jobs)
        if self.n_clusters is not None:
            check_count("n_clusters", self.n_clusters, highest=len(d))
        seed = check_count("random_state", self.random_state or 0, lowest=0)
        found = cluster(d, self.n_clusters, self.method, seed=seed, n_jobs=self.n_jobs)
        self.grouping_ = found
        self.labels_, self.n_clusters_ = found.membership.copy(), len(found.names)
        self.method_, self.p_value_ = found.method, found.p_value
        return self

    def predict(self, X: Any) -> Integers:
        """Return the cluster of each new row; if precomputed, of its distances to the fitted."""
        check_is_fitted(self)
        return self.grouping_.assign(self._placeable(X), n_jobs=self.n_jobs)


class Dendrite(ClusterMixin, MetricEstimator):
    """Single-linkage clusters, by deleting the longest arcs of `proxmap.dendrite`.

    Costs O(n²) dissimilarities at most, and memory linear in n. Give at most one of `n_clusters`,
    `distance_threshold` and `rule`.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters.
    distance_threshold : float, optional
        Clusters this far apart, or farther, are not merged.
    rule : {"gap", "natural", "deviation"}, optional
        How the number of clusters is chosen otherwise; "gap" by default.
    min_cluster_size : int, default 1
        Keep an arc whose deletion would leave a smaller cluster.
    deviations : float, default 2
        For the "deviation" rule.
    metric, metric_params, n_jobs
        As in `MDS`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's cluster, from 0 for the largest.
    n_clusters_ : int
    tree_, grouping_
        The dendrite and its cut, with their notes.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from proxmap.estimators import Dendrite
    >>> Dendrite().fit_predict([[0], [1], [2], [10], [11]])
    array([0, 0, 0, 1, 1])
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        rule: str | None = None,
        min_cluster_size: int = 1,
        deviations: float = 2,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.rule = rule
        self.min_cluster_size = min_cluster_size
        self.deviations = deviations
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster rows, or the objects of a precomputed square matrix. `y` is ignored."""
        groups, threshold = self.n_clusters, self.distance_threshold
        if sum(option is not None for option in (groups, threshold, self.rule)) > 1:
            raise InputError("Give only one of `n_clusters`, `distance_threshold` and `rule`.")
        _, d = self._measure(X, self.n_jobs)
        if groups is not None:
            check_count("n_clusters", groups, highest=len(d))
        if threshold is not None:
            # scikit-learn also cuts an arc that equals the threshold.
            threshold = check_number("distance_threshold", threshold) * (1 - 2 * TIE)
        smallest = check_count("min_cluster_size", self.min_cluster_size, highest=len(d))
        self.tree_ = dendrite(d, n_jobs=self.n_jobs)
        self.grouping_ = self.tree_.cut(
            groups,
            threshold=threshold,
            rule=self.rule,
            min_size=smallest,
            deviations=self.deviations,
        )
        self.labels_, self.n_clusters_ = self.grouping_.membership.copy(), len(self.grouping_.names)
        return self


class Balls(ClusterMixin, MetricEstimator):
    """Clusters that are balls of one radius, the fullest first, by `proxmap.balls`.

    Costs O(n²) dissimilarities, and memory linear in n.

    Parameters
    ----------
    radius : {"max", "deviation"} or float, default "max"
        The largest distance to a nearest neighbour; the mean of those + `deviations` × sd; or a
        given number.
    deviations, tie, inclusive, recompute_radius
        As in `proxmap.balls`.
    metric, metric_params, n_jobs
        As in `MDS`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Each row's ball, from 0 for the first that was taken.
    n_clusters_ : int
    cluster_centers_indices_ : ndarray of shape (n_clusters_,)
        The row at the centre of each ball.
    cluster_centers_ : ndarray of shape (n_clusters_, n_features)
        Those rows of the input.
    radius_ : float
    grouping_ : Grouping
        The whole result, with its notes.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from proxmap.estimators import Balls
    >>> Balls(radius=2).fit_predict([[0], [1], [2], [10], [11]])
    array([0, 0, 0, 1, 1])
    """

    def __init__(
        self,
        radius: float | str = "max",
        *,
        deviations: float = 2,
        tie: str = "sum",
        inclusive: bool = False,
        recompute_radius: bool = False,
        metric: str | Callable[..., float] = "euclidean",
        metric_params: Mapping[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.radius = radius
        self.deviations = deviations
        self.tie = tie
        self.inclusive = inclusive
        self.recompute_radius = recompute_radius
        self.metric = metric
        self.metric_params = metric_params
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: object = None) -> Self:
        """Cluster rows, or the objects of a precomputed square matrix. `y` is ignored."""
        values, d = self._measure(X, self.n_jobs)
        self.grouping_ = found = balls(
            d,
            self.radius,
            deviations=self.deviations,
            tie=self.tie,
            inclusive=self.inclusive,
            recompute_radius=self.recompute_radius,
            n_jobs=self.n_jobs,
        )
        self.labels_, self.n_clusters_ = found.membership.copy(), len(found.names)
        self.cluster_centers_indices_, self.radius_ = found.centres.copy(), found.radius
        self.cluster_centers_ = values[found.centres]
        return self
