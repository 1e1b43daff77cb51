"""Each measure against the textbook, R, a naive twin and its own declared axioms."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from shared_data import MAPPED, reference, reference_dissimilarities, reference_table, shared_path
from worked import T, codes

import proxmap as pm
from proxmap.distances.measures import MEASURES

DISTINCT = [name for name in MEASURES if name not in ("cityblock", "hamming", "minkowski")]


def unit(x, w):
    return np.sqrt(w) * x / np.sqrt(w @ x**2)


def uncorrelated(x, y, w, all_w):
    x, y = x - np.average(x, weights=w), y - np.average(y, weights=w)
    return 1 - unit(x, w) @ unit(y, w) if min(np.ptp(x), np.ptp(y)) > 0 else np.nan


def ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.shape(top)), where=bottom > 0)


# Of the shared features of two rows, their weights, and the weight of all features.
TWINS = {
    "euclidean": lambda x, y, w, all_w: np.sqrt(w @ (x - y) ** 2 * all_w / w.sum()),
    "manhattan": lambda x, y, w, all_w: w @ abs(x - y) * all_w / w.sum(),
    "chebyshev": lambda x, y, w, all_w: max(w * abs(x - y)),
    "minkowski": lambda x, y, w, all_w: (w @ abs(x - y) ** 3 * all_w / w.sum()) ** (1 / 3),
    "canberra": lambda x, y, w, all_w: w @ ratio(abs(x - y), abs(x) + abs(y)) * all_w / w.sum(),
    "braycurtis": lambda x, y, w, all_w: ratio(w @ abs(x - y), w @ (x + y)),
    "jaccard": lambda x, y, w, all_w: ratio(w @ ((x > 0) != (y > 0)), w @ (x + y > 0)),
    "matching": lambda x, y, w, all_w: w @ (x != y) / w.sum(),
    "cosine": lambda x, y, w, all_w: 1 - unit(x, w) @ unit(y, w),
    "chord": lambda x, y, w, all_w: np.linalg.norm(unit(x, w) - unit(y, w)),
    "hellinger": lambda x, y, w, all_w: np.linalg.norm(unit(x**0.5, w) - unit(y**0.5, w)),
    "correlation": uncorrelated,
}


def counts(rows, features, seed=0):
    random = np.random.default_rng(seed)
    values = random.poisson(1.5, (rows, features)) * random.choice([1, 1.3], (rows, features))
    values[:, 0] += 0.7
    return values


def rows_for(measure, rows=21, features=7):
    return counts(rows, 2) * [9, 17] - 30 if measure == "greatcircle" else counts(rows, features)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"measure": "manhattan"}, 2.929862),
        ({"measure": "cityblock"}, 2.929862),
        ({}, 2.158383),
        ({"measure": "chebyshev"}, 2.067246),
        ({"measure": "minkowski", "p": np.inf}, 2.067246),
        ({"weights": [0.5, 0.3, 0.2]}, 1.491999),
        ({"weights": {"X3": 0.2, "X1": 0.5, "X2": 0.3}}, 1.491999),
        ({"measure": "mahalanobis"}, 2.408187),
    ],
)
def test_the_textbooks_first_two_objects(options, expected):
    assert pm.dissimilarities(T, **options).condensed()[0] == pytest.approx(expected, abs=1e-6)


def test_mahalanobis_is_scipys_but_for_the_divisor():
    with_n_less_1 = pm.dissimilarities(T, "mahalanobis").condensed() * np.sqrt(9 / 10)
    assert with_n_less_1[0] == pytest.approx(2.284607, abs=1e-6)
    np.testing.assert_allclose(with_n_less_1, pdist(T.values, "mahalanobis"), rtol=1e-12)


def test_the_textbooks_binary_objects():
    pair = [[1, 0, 1, 1, 0], [1, 1, 1, 0, 0]]
    assert 1 - pm.dissimilarities(pair, "matching").condensed() == pytest.approx([0.6])
    assert pm.dissimilarities(pair, "hamming").condensed() == [2]
    assert "not-binary" not in codes(pm.dissimilarities(pair, "hamming"))
    assert "not-binary" in codes(pm.dissimilarities(T, "hamming"))


@pytest.mark.parametrize(
    "measure",
    ["euclidean", "cityblock", "chebyshev", "cosine", "correlation", "canberra", "braycurtis"],
)
def test_scipys_names_have_scipys_values(measure):
    values = counts(19, 6)
    d = pm.dissimilarities(values, measure, standardize="none")
    np.testing.assert_allclose(d.condensed(), pdist(values, measure), rtol=1e-11)


@pytest.mark.parametrize("p", [0.5, 1, 1.5, 3])
def test_minkowski_with_any_exponent(p):
    values, weights = counts(11, 4), [0.5, 2, 1, 3]
    d = pm.dissimilarities(values, "minkowski", p=p, standardize="none", weights=weights)
    np.testing.assert_allclose(d.condensed(), pdist(values, "minkowski", p=p, w=weights), 1e-12)


def haversine(x, y, values):
    (north, east), latitudes = np.radians(x - y), np.radians([x[0], y[0]])
    half = np.sin(north / 2) ** 2 + np.cos(latitudes).prod() * np.sin(east / 2) ** 2
    return 2 * 6371.0088 * np.arcsin(half**0.5)


# Of two rows and the whole table, for the measures that are fitted to it or take no weights.
WHOLE_TWINS = {
    "gower": lambda x, y, values: np.mean(abs(x - y) / np.ptp(values, axis=0)),
    "mahalanobis": lambda x, y, values: (
        ((x - y) @ np.linalg.solve(np.cov(values.T, bias=True), x - y)) ** 0.5
    ),
    "greatcircle": haversine,
}


@pytest.mark.parametrize("measure", [name for name in MEASURES if name not in TWINS])
def test_every_other_measure_has_a_twin_too(measure):
    values = rows_for(measure)
    if measure in ("cityblock", "hamming"):
        expected = pdist(values, lambda x, y: TWINS["manhattan"](x, y, np.ones(len(x)), len(x)))
    else:
        assert measure in WHOLE_TWINS, f"Write a naive twin of {measure}."
        expected = pdist(values, lambda x, y: WHOLE_TWINS[measure](x, y, values))
    d = pm.dissimilarities(values, measure, standardize="none")
    np.testing.assert_allclose(d.condensed(), expected, rtol=1e-10)


@pytest.mark.parametrize("missing", [None, "pairwise"])
@pytest.mark.parametrize("measure", TWINS)
def test_weights_and_gaps_against_a_naive_twin(measure, missing):
    values, weights = counts(23, 6), np.array([0.5, 2, 1, 3, 0.1, 1])
    if missing:
        values[np.random.default_rng(1).random(values.shape) < 0.2] = np.nan
        values[0], values[1] = [1, 2, 4, *[np.nan] * 3], [*[np.nan] * 3, 3, 0, 1]
    expected = np.full((23, 23), np.nan)
    for i, j in np.ndindex(expected.shape):
        if (shared := ~np.isnan(values[i] + values[j])).any():
            x, y, w = values[i, shared], values[j, shared], weights[shared]
            with np.errstate(invalid="ignore"):
                expected[i, j] = TWINS[measure](x, y, w, weights.sum())
    options = {"weights": weights, "missing": missing, "p": 3 if measure == "minkowski" else 2}
    d = pm.dissimilarities(values, measure, standardize="none", **options)
    np.testing.assert_allclose(d.square(), expected, rtol=1e-11, atol=1e-14)
    assert d.missing_pairs == np.isnan(expected).sum() // 2
    assert (d.missing_pairs > 0) == bool(missing)


@pytest.mark.parametrize("measure", DISTINCT)
def test_declared_axioms(measure):
    values, promise = rows_for(measure), MEASURES[measure]
    values[5] = values[17]
    d = pm.dissimilarities(values, measure, standardize="none")
    square = d.square()
    assert (square == square.T).all()
    assert not square.diagonal().any()
    assert square[5, 17] == 0
    assert 0 <= square.min() < square.max() <= promise.bound
    if promise.metric:
        assert (square[:, None, :] <= (square[:, :, None] + square) * (1 + 1e-12)).all()
    assert (d.euclidean_rows is not None) == promise.euclidean
    if promise.euclidean:
        np.testing.assert_allclose(squareform(pdist(d.euclidean_rows)), square, rtol=1e-12)
    if promise.ignores_offset:
        exact = np.round(values * 8) / 8
        weights = np.linspace(0.3, 2, 7) if promise.separable else None
        near, far = (
            pm.dissimilarities(x, measure, standardize="none", weights=weights).condensed()
            for x in (exact, exact + 1e9)
        )
        np.testing.assert_allclose(far, near, rtol=1e-12)
    if promise.degree is not None:
        for factor in 1e-250, 1e-150, 1e-9, 1e8, 1e150, 1e250:
            scaled = pm.dissimilarities(values * factor, measure, standardize="none").square()
            np.testing.assert_allclose(scaled / factor**promise.degree, square, rtol=1e-11)


@pytest.mark.parametrize("measure", DISTINCT)
def test_a_pair_has_the_same_bits_in_any_block_and_batch(measure):
    values = rows_for(measure, rows=37, features=13)
    d = pm.dissimilarities(values, measure)
    square, random = d.square(), np.random.default_rng(0)
    assert (squareform(d.condensed()) == square).all()
    for height, width in (1, 1), (1, 37), (37, 1), (3, 8), (4, 7), (9, 17), (0, 5), (5, 0):
        rows, columns = random.integers(37, size=height), random.integers(37, size=width)
        expected = square[np.ix_(rows, columns)]
        assert np.array_equal(d.block(rows, columns), expected)
        if height and width:
            a, b = d.recipe.prepare(values[rows]), d.recipe.prepare(values[columns])
            assert np.array_equal(d.recipe.between(a, b), expected)


def test_great_circles():
    places = [[0, 0], [90, 0], [0, 180], [0, -180], [90, 77], [0, 1e-6], [0, 90]]
    square = pm.dissimilarities(places, "great-circle").square()
    quarter = np.pi / 2 * 6371.0088
    assert square[0, [1, 2, 5, 6]] == pytest.approx(quarter * np.array([1, 2, 1e-6 / 90, 1]), 1e-12)
    assert square[2, 3] == square[1, 4] == 0


def test_latitude_and_longitude_are_found_by_name():
    london_and_paris = [[-0.1278, 9e6, 51.5074], [2.3522, 2e6, 48.8566]]
    table = pm.Table(london_and_paris, columns=["Longitude (°)", "people", "LAT"])
    assert pm.dissimilarities(table, "greatcircle").condensed() == pytest.approx([343.56], abs=0.01)
    with pytest.raises(pm.InputError, match="3 numeric columns"):
        pm.dissimilarities(table.values, "greatcircle")
    with pytest.raises(pm.InputError, match="Row '2', column 'X1' is 139"):
        pm.dissimilarities([[0, 51], [139, 35]], "greatcircle")


def test_gower_mixes_numbers_categories_and_gaps():
    table = pm.Table(
        [[1, 0], [5, np.nan], [3, 1], [np.nan, np.nan]],
        metadata={"soil": ["peat", "clay", "peat ", "clay"], "use": ["hay", "hay", "", "graze"]},
    )
    d = pm.dissimilarities(table, "gower")
    np.testing.assert_allclose(d.condensed(), [2 / 3, 1.5 / 3, 1, 1.5 / 2, 1 / 2, 1])
    assert {"categories", "missing-pairwise"} <= codes(d)
    weighted = pm.dissimilarities(table, "gower", weights={"soil": 3, "use": 0})
    assert weighted.condensed()[:2] == pytest.approx([1, 1.5 / 5])
    assert pm.dissimilarities(table, "gower", missing="drop-rows").labels == ["1"]
    # Means fill the numbers, and the blank text is still passed over.
    filled = pm.dissimilarities(table, "gower", missing="mean")
    assert filled.square()[2] == pytest.approx([1.5 / 3, 2 / 3, 0, 1.5 / 3])


def test_gower_leaves_out_a_column_of_names():
    names = {"code": [f"site {i}" for i in range(10)]}
    d = pm.dissimilarities(pm.Table(T.values, metadata=names), "gower")
    assert (d.condensed() == pm.dissimilarities(T, "gower").condensed()).all()
    assert "unique-text" in codes(d)


def test_a_table_of_text_needs_gower():
    table = pm.Table(np.empty((3, 0)), metadata={"a": "xxy", "b": "pqq"})
    assert pm.dissimilarities(table, "gower").condensed().tolist() == [0.5, 1, 0.5]
    with pytest.raises(pm.InputError, match="gower"):
        pm.dissimilarities(table)


def test_a_function_is_called_once_for_each_pair():
    calls = []
    d = pm.dissimilarities(T, lambda x, y: calls.append(1) or abs(x - y).sum())
    calls.clear()
    assert (d.condensed() == pdist(T.values, "cityblock")).all()
    assert (d.block([3, 1], [0, 1]) == d.square()[[3, 1], :2]).all()
    assert len(calls) == 45
    assert d.recipe.between(d.recipe.prepare([[8, 7, 60]]), d.features)[0, 0] == 2


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        (lambda x, y: x @ y, "similarity"),
        (lambda x, y: np.maximum(x - y, 0).sum(), "symmetric"),
        (lambda x, y: (x - y).sum(), "not negative"),
        (lambda x, y: np.nan, "finite"),
        (lambda x, y: abs(x - y), "one finite number"),
    ],
)
def test_a_function_that_is_no_dissimilarity_is_refused(function, complaint):
    with pytest.raises(pm.InputError, match=complaint):
        pm.dissimilarities(T, function)


@pytest.mark.parametrize("name", MAPPED[6:])
def test_sums_of_r(name):
    expected = reference("maps")[name]["sum_of_dissimilarities"]
    assert reference_dissimilarities(name).condensed().sum() == pytest.approx(expected, rel=1e-10)


def test_vegans_sums_on_dune():
    for measure, expected in reference("statistics")["dune_sum_of_dissimilarities"].items():
        d = pm.dissimilarities(
            reference_table("dune"), measure.removeprefix("binary_"), standardize="none"
        )
        assert d.condensed().sum() == pytest.approx(expected, rel=1e-10)


def test_daisys_gower_sum():
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(shared_path("reference/data/dune_env.csv"))[["A1", "Management"]]
    expected = reference("statistics")["dune_env_gower_sum_on_A1_and_Management"]
    assert pm.dissimilarities(frame, "gower").condensed().sum() == pytest.approx(expected, 1e-10)
