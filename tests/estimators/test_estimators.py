"""The estimators against scikit-learn's checks, and against the estimators that they replace."""

import pickle

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn import manifold
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import load_iris, make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.metrics.pairwise import cosine_similarity
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import VALID_METRICS, KNeighborsClassifier, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from worked import V

import proxmap as pm
from proxmap.estimators import MDS, Balls, ClassicalMDS, Cluster, Dendrite

X = np.random.default_rng(0).random((30, 4)) * [9, 5, 2, 1]
NEW = np.random.default_rng(1).random((5, 4)) * [9, 5, 2, 1]


@parametrize_with_checks(
    [
        MDS(),
        MDS(metric_mds=False, n_init=1),
        MDS(metric="precomputed", n_init=1),
        ClassicalMDS(),
        ClassicalMDS(metric="precomputed"),
        Dendrite(),
        Balls(),
        Cluster(3),
    ]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("ours", [MDS, ClassicalMDS])
def test_every_current_name_of_scikit_learn_is_there(ours):
    theirs = getattr(manifold, ours.__name__)()
    assert set(theirs.get_params()) - {"dissimilarity"} <= set(ours().get_params())
    if ours is MDS:
        theirs.set_params(init="classical_mds")
    fitted = ours().fit(X)
    assert all(hasattr(fitted, name) for name in vars(theirs.fit(X)) if name.endswith("_"))


@pytest.mark.parametrize("normalized", [True, False, "auto"])
@pytest.mark.parametrize("metric_mds", [True, False])
def test_stress_and_scale_are_scikit_learns(metric_mds, normalized):
    options = {"metric_mds": metric_mds, "normalized_stress": normalized, "init": "classical_mds"}
    ours = MDS(**options).fit(X)
    # Started from our map, scikit-learn stays there and describes it in its own terms.
    theirs = manifold.MDS(**options, eps=1e-13, max_iter=3000).fit(X, init=ours.embedding_)
    assert ours.stress_ == pytest.approx(theirs.stress_, rel=1e-4)
    np.testing.assert_allclose(pdist(ours.embedding_), pdist(theirs.embedding_), atol=2e-3)
    level = "ratio" if metric_mds else "ordinal"
    rescored = pm.stress(pm.Dissimilarities(pdist(X)), ours.embedding_, level=level)
    assert ours.stress1_ == pytest.approx(rescored.stress1, rel=1e-9)


def test_raw_stress_leaves_missing_pairs_out():
    pairs = pdist(X)
    pairs[::7] = np.nan
    model = MDS(metric="precomputed").fit(squareform(pairs))
    assert model.stress_ == pytest.approx(np.nansum((pdist(model.embedding_) - pairs) ** 2))


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *((name, None) for name in ["euclidean", "l1", "l2", "cityblock", "chebyshev", "cosine"]),
        *((name, None) for name in ["correlation", "canberra", "braycurtis", "hamming"]),
        *((name, None) for name in ["seuclidean", "mahalanobis", "sqeuclidean"]),
        ("minkowski", {"p": 3, "w": [1, 2, 3, 4]}),
        ("mahalanobis", {"VI": np.diag([1.0, 2, 3, 4])}),
        (lambda x, y, scale: scale * abs(x - y).sum(), {"scale": 2}),
    ],
)
def test_classical_scaling_is_scikit_learns_for_its_metrics(metric, params):
    rows = X.round() + 1 if metric == "hamming" else X
    options = {"metric": metric, "metric_params": params}
    ours, theirs = ClassicalMDS(**options).fit(rows), manifold.ClassicalMDS(**options).fit(rows)
    np.testing.assert_allclose(ours.dissimilarity_matrix_, theirs.dissimilarity_matrix_, atol=1e-9)
    np.testing.assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, rtol=1e-8)
    # Whitened rows have equal eigenvalues, so any axes will do.
    if metric != "mahalanobis" or params:
        np.testing.assert_allclose(ours.embedding_, theirs.embedding_, atol=1e-6)
    np.testing.assert_allclose(ours.transform(rows[3:6]), ours.embedding_[3:6], atol=1e-6)


@pytest.mark.filterwarnings("ignore:Data was converted to boolean")
@pytest.mark.parametrize("metric", sorted(set().union(*VALID_METRICS.values()) - {"precomputed"}))
def test_every_metric_of_scikit_learn_on_signed_rows_and_an_empty_one(metric):
    rows = np.vstack([np.where(X.mean(axis=0) < X, X, 0)[:12] * [1, -1, 1, 1], np.zeros(4)])
    rows = rows[rows.any(axis=1)] if metric in ("correlation", "dice", "sokalsneath") else rows
    rows = rows[:, :2] / 9 if metric == "haversine" else np.unique(rows, axis=0)
    params = {
        "pyfunc": {"func": lambda x, y: abs(x - y).max()},
        "seuclidean": {"V": np.arange(1.0, 5)},
        "mahalanobis": {"VI": np.eye(4)},
    }.get(metric)
    if metric in VALID_METRICS["brute"] and metric != "sokalmichener":
        expected = pairwise_distances(rows, metric=metric, **(params or {}))
    else:
        theirs = NearestNeighbors(metric=metric, metric_params=params, algorithm="ball_tree")
        expected = theirs.fit(rows).kneighbors_graph(rows, len(rows), "distance").toarray()
    model = ClassicalMDS(metric=metric, metric_params=params).fit(rows)
    np.testing.assert_allclose(model.dissimilarity_matrix_, expected, atol=1e-7)
    assert np.isfinite(model.transform(rows[:2])).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 30])
def test_one_minus_cosine_similarity(dtype, offset):
    rows = (np.vstack([X, 3 * X[:5]]) + offset).astype(dtype)
    cells = 1 - cosine_similarity(rows, rows.copy())
    given = cells.copy()
    assert cells.min() < 0
    model = ClassicalMDS(metric="precomputed").fit(cells)
    np.testing.assert_allclose(model.dissimilarity_matrix_, cdist(rows, rows, "cosine"), atol=1e-6)
    np.testing.assert_allclose(model.transform(cells), model.embedding_, atol=1e-5)
    for other in MDS(n_init=1), Dendrite(), Balls():
        other.set_params(metric="precomputed").fit(cells)
    np.testing.assert_array_equal(cells, given)


@pytest.mark.parametrize("unit", [1e-9, 1, 1e9])
def test_more_than_rounding_is_refused_in_any_unit(unit):
    for cell, value, message in ((0, 1), -0.5, "Negative values"), ((2, 2), 0.5, "diagonal"):
        cells = cdist(X, X)
        cells[cell] = cells[cell[::-1]] = value
        with pytest.raises(ValueError, match=message):
            ClassicalMDS(metric="precomputed").fit(cells * unit)


def test_no_column_or_row_is_taken_for_anything_but_data():
    frame = pl.DataFrame(
        {"id": range(1, 31), "a": X[:, 0], "b": X[:, 1], "zip": range(130, 100, -1)}
    )
    frame = frame.with_columns(Total=pl.col("a") + pl.col("b"))
    frame = pl.concat([frame, frame.sum()])
    for data in frame, frame.to_numpy():
        model = ClassicalMDS().fit(data)
        np.testing.assert_allclose(model.dissimilarity_matrix_, squareform(pdist(frame.to_numpy())))
        np.testing.assert_allclose(model.transform(data), model.embedding_, atol=1e-8)


def test_nan_euclidean_is_scikit_learns():
    rows = X.copy()
    rows[::4, 1] = np.nan
    expected = pairwise_distances(rows, metric="nan_euclidean")
    found = MDS(metric="nan_euclidean", n_init=1).fit(rows).dissimilarity_matrix_
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("model", [MDS, ClassicalMDS])
def test_new_rows_land_alike_from_features_sparse_rows_and_dissimilarities(model):
    placed = model().fit(X).transform(NEW)
    precomputed = model(metric="precomputed").fit(cdist(X, X))
    np.testing.assert_allclose(precomputed.transform(cdist(NEW, X)), placed, atol=1e-4)
    sparse = pickle.loads(pickle.dumps(model().fit(csr_array(X))))
    np.testing.assert_allclose(sparse.transform(csr_array(NEW)), placed, atol=1e-4)
    assert type(placed) is np.ndarray


def test_a_start_passed_to_fit_is_used_and_sets_the_dimensions():
    start = np.random.default_rng(0).random((30, 3))
    model = MDS(max_iter=2)
    with pytest.warns(ConvergenceWarning):
        embedding = model.fit_transform(X, init=start)
    expected = pm.mds(pm.Dissimilarities(pdist(X)), 3, start=start, max_iter=2)
    np.testing.assert_allclose(embedding, expected.coordinates, atol=1e-4)
    assert (model.n_iter_, model.map_.starts) == (2, 1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_random_state_and_n_init():
    def stress(**options):
        return MDS(init="random", max_iter=3, **options).fit(X).stress_

    assert stress(random_state=1) == stress(random_state=1) != stress(random_state=2)
    assert stress(random_state=np.random.RandomState(0)) == stress(
        random_state=np.random.RandomState(0)
    )
    assert MDS(n_init=4).fit(X).map_.starts == 4


def test_in_a_pipeline_with_data_frames():
    pytest.importorskip("pandas")
    flowers = load_iris(as_frame=True).data.iloc[::3]
    pipeline = make_pipeline(StandardScaler(), MDS(n_init=1)).set_output(transform="pandas")
    embedding = pipeline.fit_transform(flowers)
    assert list(embedding.columns) == ["mds0", "mds1"]
    assert embedding.index.equals(flowers.index)
    np.testing.assert_allclose(pipeline.transform(flowers[:4]), embedding[:4], atol=1e-6)
    assert (
        ClassicalMDS().set_output(transform="polars").fit_transform(X).columns[0] == "classicalmds0"
    )


def test_cross_validation_splits_a_precomputed_matrix_both_ways():
    rows, species = load_iris(return_X_y=True)
    pipeline = make_pipeline(MDS(metric="precomputed", n_init=1), KNeighborsClassifier())
    assert cross_val_score(pipeline, cdist(rows, rows), species, cv=3).min() > 0.9


def test_the_matrix_of_a_large_table_is_made_only_when_read():
    model = ClassicalMDS().fit(np.random.default_rng(0).random((300_000, 2)))
    assert "embedding_" in dir(model)
    assert "ClassicalMDS" in model._repr_html_()
    with pytest.raises(pm.InputError, match="GiB"):
        _ = model.dissimilarity_matrix_


def test_a_refit_renews_the_matrix():
    model = ClassicalMDS()
    assert not hasattr(model, "dissimilarity_matrix_")
    assert model.fit(X).dissimilarity_matrix_.shape == (30, 30)
    assert model.fit(NEW).dissimilarity_matrix_.shape == (5, 5)


def test_a_matrix_passed_as_rows_is_warned_of():
    with pytest.warns(UserWarning, match="precomputed"):
        ClassicalMDS().fit(cdist(X, X))


def test_verbose_shows_the_summary(caplog):
    MDS(n_init=1).fit(X)
    assert "stress-1" not in caplog.text
    MDS(n_init=1, verbose=1).fit(X)
    assert "stress-1" in caplog.text


@pytest.mark.parametrize(
    "options", [{"n_clusters": 4}, {"n_clusters": None, "distance_threshold": 1.5}]
)
def test_the_dendrite_is_single_linkage(options):
    expected = AgglomerativeClustering(linkage="single", **options).fit(X)
    model = Dendrite(**options)
    assert adjusted_rand_score(model.fit_predict(X), expected.labels_) == 1
    assert model.n_clusters_ == expected.n_clusters_ > 1


def test_an_arc_at_the_threshold_is_cut_as_in_scikit_learn():
    assert Dendrite(distance_threshold=2).fit_predict([[0], [1], [3]]).tolist() == [0, 0, 1]


def test_the_dendrite_chooses_the_number_of_clusters():
    rows, truth = make_blobs(90, centers=[[0, 0], [30, 0], [0, 40]], random_state=0)
    assert adjusted_rand_score(Dendrite().fit_predict(rows), truth) == 1


def test_the_textbooks_balls():
    model = Balls(metric="precomputed").fit(V.square())
    assert model.labels_.tolist() == [2, 2, 0, 0, 0, 1, 1, 1, 3]
    assert (model.radius_, model.cluster_centers_indices_[:2].tolist()) == (8, [3, 6])


@pytest.mark.parametrize(
    "model",
    [
        MDS(metric=False),
        MDS(n_components=0),
        MDS(n_init=0),
        MDS(init="pca"),
        MDS(eps=-1),
        MDS(metric_mds="no"),
        MDS(normalized_stress="yes"),
        MDS(random_state=-1),
        Dendrite(n_clusters=31),
        Dendrite(distance_threshold=-1),
        Dendrite(min_cluster_size=0),
    ],
    ids=repr,
)
def test_a_bad_parameter_is_refused_by_its_own_name(model):
    name = repr(model).split("(")[1].split("=")[0]
    with pytest.raises(pm.InputError, match=f"`{name}`"):
        model.fit(X)


def test_proxmaps_own_records_are_accepted():
    table = pm.example("regions")
    d = pm.dissimilarities(table, standardize="none")
    expected = ClassicalMDS().fit_transform(table.values)
    assert ClassicalMDS().fit_transform(table) == pytest.approx(expected)
    assert ClassicalMDS(metric="precomputed").fit_transform(d) == pytest.approx(expected)
    with pytest.raises(pm.InputError, match="Set `metric` to precomputed"):
        ClassicalMDS().fit(d)


@pytest.mark.parametrize("metric", ["euclidean", "seuclidean", "mahalanobis", "chord", "cityblock"])
@pytest.mark.parametrize("kind", [np.float32, np.uint8, np.asfortranarray, csr_array, pl.DataFrame])
def test_a_classical_transform_is_what_placing_gives(metric, kind):
    model, new = ClassicalMDS(3, metric=metric).fit(kind(X + 1)), kind(np.vstack([X, NEW]) + 1)
    placed, found = model.map_.place(new).coordinates, model.transform(new)
    signs = np.sign((model.embedding_ * model.map_.coordinates).sum(axis=0))
    np.testing.assert_allclose(found, placed * signs, atol=1e-12)
    assert (model.transform(new[31:32]) == found[31]).all()


def test_a_projection_compares_no_pairs(monkeypatch):
    model = ClassicalMDS().fit(X)
    monkeypatch.delattr(type(model.map_.dissimilarities.recipe.comparer), "block")
    np.testing.assert_allclose(model.transform(X), model.embedding_, atol=1e-12)


@pytest.mark.parametrize(
    ("metric", "cell", "why"),
    [
        ("euclidean", np.nan, "missing"),
        ("euclidean", np.inf, "infinite"),
        ("euclidean", 1e120, "too far"),
        ("chord", 0, "all zeros"),
    ],
)
def test_a_projection_refuses_what_placing_does(metric, cell, why):
    model, new = ClassicalMDS(metric=metric).fit(X), np.vstack([NEW, np.full(4, cell)])
    with pytest.raises(ValueError, match=f"{why}|Input X contains"):
        model.transform(new)
    with pytest.warns(UserWarning, match=why):
        found = model.set_params(on_error="nan").transform(new)
    np.testing.assert_allclose(found, [*model.transform(NEW), [np.nan] * 2], atol=1e-12)


def test_short_axes_beside_a_very_long_one_are_projected_on():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 3)) * [2e5, 3, 2] @ np.linalg.qr(random.normal(size=(3, 3))).Q
    model = ClassicalMDS(3).fit(rows)
    np.testing.assert_allclose(model.transform(rows), model.embedding_, atol=1e-4)
    np.testing.assert_allclose(model.map_.place(rows + 1e-6), model.map_.coordinates, atol=1e-4)


@pytest.mark.parametrize("unit", [1, 1e-100])
def test_the_shares_of_many_rows_are_those_of_their_whole_spectrum(unit):
    rows = (np.random.default_rng(0).normal(size=(1200, 4)) * [9, 5, 2, 1] + 1e4) * unit
    fitted = ClassicalMDS().fit(rows).map_
    shares = fitted.eigenvalues[:2] / fitted.eigenvalues.sum()
    np.testing.assert_allclose(fitted.axis_shares[0], shares, rtol=1e-10)
    assert fitted.share_positive == fitted.share_absolute == pytest.approx(shares.sum(), rel=1e-10)
    assert ClassicalMDS(4).fit(rows).map_.share_positive == 1
