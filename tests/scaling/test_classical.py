import pickle

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from shared_data import MAPPED, reference, reference_dissimilarities
from worked import CITIES, DP, STAR, TRI, P, codes

import proxmap as pm

CITY_MAP = [
    (203.186004, -269.505335),
    (-147.735953, 148.063451),
    (353.996404, 32.031090),
    (-15.786111, 265.941922),
    (-393.660345, -176.531128),
]


def test_five_cities():
    cities = pm.classical(CITIES)
    signs = np.sign(cities.coordinates[0] / CITY_MAP[0])
    assert cities.coordinates * signs == pytest.approx(np.array(CITY_MAP), abs=1e-6)
    expected = [343641.586724, 197470.246654, 4561.437848, 0, -23439.471227]
    assert cities.eigenvalues == pytest.approx(expected, abs=1e-6)
    shares = cities.share_positive, cities.share_absolute
    assert shares == pytest.approx((0.991641, 0.950799), abs=1e-6)


def test_the_textbooks_printed_map_is_another_programs_fit():
    printed = np.array(
        [(0.8585, -1.1679), (-0.6363, 0.666), (1.5036, 0.08), (-0.0438, 1.176), (-1.6821, -0.7542)]
    )
    ours = pm.classical(CITIES).coordinates
    ours = ours * np.sqrt(10 / (ours**2).sum())
    left, _, right = np.linalg.svd(ours.T @ printed)
    assert (printed**2).sum() == pytest.approx(10, abs=1e-3)
    assert 0.001 < np.abs(ours @ left @ right - printed).max() < 0.035


@pytest.mark.parametrize("name", [name for name in MAPPED if name != "morse_missing"])
def test_matches_r(name):
    d, expected = reference_dissimilarities(name), reference("maps")[name]
    values = pm.classical(d).eigenvalues
    assert values[:3] == pytest.approx(expected["eigenvalues_top3"], rel=1e-8)
    assert values[-1] == pytest.approx(
        expected["eigenvalue_lowest"], rel=1e-8, abs=1e-12 * values[0]
    )
    constant = pm.classical(d, correction="cailliez").constant
    assert constant == pytest.approx(
        expected["cailliez_constant"], rel=1e-8, abs=1e-8 * values[0] * d.measure.startswith("euc")
    )


@pytest.mark.parametrize("objects", [20, 400])
def test_equals_principal_components_from_rows_and_from_pairs(objects):
    rows = np.random.default_rng(0).normal(size=(objects, 6)) * np.arange(1, 7)
    left, lengths, _ = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
    from_rows = pm.classical(pm.dissimilarities(rows, standardize="none"), 3)
    from_pairs = pm.classical(pm.Dissimilarities(pdist(rows)), 3)
    assert np.abs(from_rows.coordinates) == pytest.approx(np.abs(left * lengths)[:, :3], abs=1e-9)
    assert from_pairs.coordinates == pytest.approx(from_rows.coordinates, abs=1e-7)
    assert from_pairs.eigenvalues == pytest.approx(from_rows.eigenvalues, abs=1e-8)
    assert from_pairs.stress1 == pytest.approx(from_rows.stress1)


@pytest.mark.parametrize("kind", ["flat", "repeated", "negative", "line", "equal"])
def test_lanczos_finds_the_largest_eigenvalues_by_value(kind):
    random, angles = np.random.default_rng(0), np.arange(300) * 2 * np.pi / 300
    delta = {
        "flat": random.uniform(1, 1.1, 44850),
        "repeated": pdist(np.c_[np.cos(angles), np.sin(angles), 0.9 * np.cos(2 * angles)]) ** 0.7,
        "negative": pdist(random.normal(size=(300, 2))) ** 4,
        "line": pdist(random.normal(size=(300, 1))),
        "equal": np.ones(44850),
    }[kind]
    found = pm.classical(pm.Dissimilarities(delta), 4)
    assert "_spectrum" not in vars(found)
    expected = np.maximum(found.eigenvalues[:4], 0)
    assert found.axis_eigenvalues == pytest.approx(expected, abs=1e-9 * expected[0])
    assert (found.coordinates**2).sum(axis=0) == pytest.approx(expected, abs=1e-9 * expected[0])


@pytest.mark.parametrize(
    ("d", "dims", "eigenvalues", "used"),
    [
        (TRI, 2, [12.5, 0, -3.5], 1),
        (STAR, 3, [2, 2, 0, -0.25], 2),
        (DP, 5, [93.16459, 13.00208, 0, 0, 0, 0], 2),
        (TRI, 7, [12.5, 0, -3.5], 1),
    ],
)
def test_spare_axes_are_exactly_zero(d, dims, eigenvalues, used):
    found = pm.classical(d, dims)
    assert found.eigenvalues == pytest.approx(eigenvalues, abs=1e-5)
    assert found.coordinates[:, :used].any(axis=0).all() and not found.coordinates[:, used:].any()
    assert "spare-axes" in codes(found)


@pytest.mark.parametrize("dims", [2, 3, 4])
def test_shares_of_the_star(dims):
    star = pm.classical(STAR, dims)
    assert (star.share_positive, star.share_absolute) == pytest.approx((1, 0.94118), abs=1e-5)


@pytest.mark.parametrize(("correction", "constant"), [("lingoes", 0.25), ("cailliez", 0.36603)])
def test_corrections_leave_no_negative_eigenvalue(correction, constant):
    star = pm.classical(STAR, correction=correction)
    assert star.constant == pytest.approx(constant, abs=1e-5)
    assert star.eigenvalues.min() == 0
    assert pm.classical(DP, correction=correction).constant == 0


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.float32])
def test_number_type(dtype):
    d = pm.Dissimilarities(np.array([30, 40, 50, 50, 40, 30], dtype))
    assert pm.classical(d).eigenvalues[:2] == pytest.approx([1600, 900], rel=1e-12)


@pytest.mark.parametrize("unit", [1e-150, 1e-9, 1e8, 1e150])
@pytest.mark.parametrize("delta", [DP.condensed(), pdist(P.values, "cityblock"), STAR.condensed()])
def test_unit(delta, unit):
    plain, scaled = (pm.classical(pm.Dissimilarities(delta * u)) for u in (1, unit))
    assert scaled.coordinates / unit == pytest.approx(plain.coordinates, abs=1e-9)
    assert scaled.stress1 == pytest.approx(plain.stress1, abs=1e-12)
    assert scaled.share_absolute == pytest.approx(plain.share_absolute)


def test_offset():
    far = pm.classical(pm.dissimilarities(P.values + 1e9, standardize="none"))
    assert far.coordinates == pytest.approx(pm.classical(DP).coordinates, abs=1e-9)


@pytest.mark.parametrize("d", [DP, STAR, pm.Dissimilarities(np.ones(10))])
def test_row_order_even_with_equal_eigenvalues(d):
    expected = pm.classical(d).coordinates
    for seed in range(8):
        order = np.random.default_rng(seed).permutation(len(d))
        assert pm.classical(d.take(order)).coordinates == pytest.approx(expected[order], abs=1e-9)


def test_one_two_and_identical_objects():
    assert pm.classical(pm.Dissimilarities([[0]])).coordinates.tolist() == [[0, 0]]
    assert pm.classical(pm.Dissimilarities([5])).coordinates.ravel() == pytest.approx(
        [2.5, 0, -2.5, 0]
    )
    same = pm.classical(pm.dissimilarities(np.ones((4, 2)), standardize="none"))
    assert not same.coordinates.any() and same.stress1 == 0 and "identical" in codes(same)
    assert "arbitrary" in codes(pm.classical(pm.Dissimilarities(np.ones(10))))


def test_a_missing_pair_is_named():
    square = DP.square()
    square[0, 5] = square[5, 0] = np.nan
    with pytest.raises(pm.InputError, match=r"A – F.*`mds`"):
        pm.classical(pm.Dissimilarities(square, DP.labels))


def test_a_long_table_is_exact_and_its_stress_an_estimate():
    rows = np.random.default_rng(0).normal(size=(30_000, 3)) * [3, 2, 1]
    found = pm.classical(pm.dissimilarities(rows, standardize="none"))
    assert found.algorithm == "exact" and found.fit.sampled
    assert found.axis_eigenvalues == pytest.approx(
        np.linalg.eigvalsh(np.cov(rows.T))[:0:-1] * 29_999
    )
    some = pm.stress(squareform(pdist(rows[:2000])), found.coordinates[:2000])
    assert found.stress1 == pytest.approx(some.stress1, rel=0.05)


@pytest.mark.parametrize("kind", ["counts", "rounded", "ring", "two values"])
def test_cailliez_constant_of_many_objects_is_the_companion_matrix_s_eigenvalue(kind):
    random, n = np.random.default_rng(0), 150
    steps = pdist(np.arange(n)[:, None])
    deltas = {
        "counts": pdist(random.poisson(2, (n, 12)), "braycurtis"),
        "rounded": pdist(random.normal(size=(n, 3))).round(3),
        "ring": np.minimum(steps, n - steps),
        "two values": 1.0 + (random.random(len(steps)) < 0.5),
    }[kind]
    square, centring = squareform(deltas), np.eye(n) - 1 / n
    first, second = (-0.5 * centring @ square**power @ centring for power in (1, 2))
    companion = np.block([[np.zeros((n, n)), 2 * second], [-np.eye(n), -4 * first]])
    m = pm.classical(pm.Dissimilarities(deltas), correction="cailliez")
    assert m.constant == pytest.approx(np.linalg.eigvals(companion).real.max(), rel=1e-8)
    corrected = pm.classical(pm.Dissimilarities(deltas + m.constant))
    np.testing.assert_allclose(m.axis_eigenvalues, corrected.eigenvalues[:2], rtol=1e-9)


def test_numbered_rows_are_mapped_as_if_their_numbers_had_been_spelled_out():
    values = np.random.default_rng(0).normal(size=(9000, 30)) * np.arange(30, 0, -1) + 1e7
    numbers = [str(number) for number in range(1, 9001)]
    unnamed, named = (
        pm.classical(pm.Table(values, labels), n_jobs=n) for labels, n in [(None, 1), (numbers, 2)]
    )
    assert pickle.loads(pickle.dumps(unnamed)).labels == unnamed.labels == numbers
    assert np.array_equal(unnamed.coordinates, named.coordinates)
    assert unnamed.stress1 == named.stress1
    scores = values - 1e7
    left, lengths, _ = np.linalg.svd((scores - scores.mean(0)) / scores.std(0), full_matrices=False)
    np.testing.assert_allclose(abs(unnamed.coordinates), abs(left[:, :2] * lengths[:2]), atol=1e-7)


@pytest.mark.parametrize("kind", ["falling", "noise", "one lone cell", "rank one", "tied"])
def test_the_axes_of_many_features_are_those_of_their_whole_covariance(kind):
    random = np.random.default_rng(0)
    values = random.normal(size=(2001, 400)) / (1 if kind == "noise" else np.arange(1, 401))
    if kind == "one lone cell":
        values[:, 7], values[1, 7] = 0, 500
    elif kind == "rank one":
        values = np.outer(values[:, 0], values[0])
    elif kind == "tied":
        values = np.linalg.qr(values - values.mean(0)).Q / np.r_[1, 2, 2, 4:401]
    first, second = (
        pm.classical(pm.dissimilarities(rows, standardize="none"), n_jobs=n_jobs)
        for rows, n_jobs in [(values, 1), (values[::-1] * 1e9 + 1e11, 2)]
    )
    centred = values - values.mean(0)
    squares, vectors = np.linalg.eigh(centred.T @ centred)
    np.testing.assert_allclose(first.axis_eigenvalues, squares[:-3:-1], atol=1e-11 * squares[-1])
    np.testing.assert_allclose(second.coordinates[::-1] / 1e9, first.coordinates, atol=1e-8)
    assert ("tied-axes" in codes(first)) == (kind == "tied")
    if kind != "tied":
        expected = abs(centred @ vectors[:, :-3:-1])
        np.testing.assert_allclose(abs(first.coordinates), expected, atol=1e-8)


@pytest.mark.parametrize("dims", [1, 2, 3])
@pytest.mark.parametrize("kind", ["noise", "first two tied", "one wide feature", "one vast cell"])
def test_products_in_float32_cost_the_axes_no_digits(kind, dims):
    values = np.random.default_rng(1).normal(size=(17_001, 127 + dims))
    if kind == "first two tied":
        values = np.linalg.qr(values - values.mean(0)).Q / np.r_[1, 1, 3 : 128 + dims]
    values[:, 5] *= 1e3 if kind == "one wide feature" else 1
    values[1, 7] *= 1e30 if kind == "one vast cell" else 1
    found = pm.classical(pm.dissimilarities(values, standardize="none"), dims)
    centred = values - values.mean(0)
    squares = np.linalg.eigvalsh(centred.T @ centred)[: -dims - 1 : -1]
    assert found.axis_eigenvalues == pytest.approx(squares, abs=1e-11 * squares[0])
    images = centred @ (centred.T @ found.coordinates) / squares[0]
    expected = found.coordinates * (squares / squares[0])
    np.testing.assert_allclose(images, expected, atol=1e-11 * abs(expected).max())


def test_the_axes_of_thousands_of_features_are_found_by_passes_over_the_rows():
    random = np.random.default_rng(0)
    left, right = (np.linalg.qr(random.normal(size=(n, 40))).Q for n in (1700, 1600))
    left = np.linalg.qr(left - left.mean(0)).Q / np.arange(1, 41)
    found = pm.classical(pm.dissimilarities(left @ right.T, standardize="none"))
    np.testing.assert_allclose(abs(found.coordinates), abs(left[:, :2]), atol=1e-9)


def test_the_estimate_of_a_long_table_s_stress_is_close_in_any_unit():
    rows = np.random.default_rng(1).normal(size=(6000, 5)) * [3, 2, 1, 1, 1]
    maps = [
        pm.classical(pm.dissimilarities(rows * unit, standardize="none")) for unit in (1, 1e150)
    ]
    exact = pm.stress(maps[0].dissimilarities, maps[0].coordinates)
    assert maps[0].stress1 == pytest.approx(maps[1].stress1, rel=1e-9)
    assert (maps[0].stress1, maps[0].fit.r_squared) == pytest.approx(
        (exact.stress1, exact.r_squared), rel=0.01
    )


@pytest.mark.parametrize(("objects", "period"), [(5000, 2), (5000, 10), (4500, 5)])
def test_the_estimate_of_stress_is_not_misled_by_rows_that_cycle_through_groups(objects, period):
    random = np.random.default_rng(0)
    centres = 8 * random.normal(size=(period, 6))
    rows = random.normal(size=(objects, 6)) + centres[np.arange(objects) % period]
    d = pm.dissimilarities(rows, standardize="none")
    found = pm.classical(d)
    assert found.stress1 == pytest.approx(pm.stress(d, found).stress1, rel=0.03)


def test_a_long_table_with_few_distinct_rows_is_not_called_a_single_point():
    rows = np.zeros((100_000, 2))
    assert "identical" in codes(pm.classical(pm.dissimilarities(rows, standardize="none")))
    rows[[5, 700]] = [[1, 0], [0, 2]]
    assert not codes(pm.classical(pm.dissimilarities(rows, standardize="none")))


@pytest.mark.parametrize("kind", ["outliers", "long tails", "off the axes"])
def test_the_estimate_of_stress_misses_no_far_row_at_any_seed(kind):
    rows = np.random.default_rng(0).normal(size=(9000, 6))
    if kind == "outliers":
        rows[:3, :3] += np.diag([900, 800, 700])
    elif kind == "off the axes":
        rows[:, :2] *= 10
        rows[17, 5] = 500
    d = pm.dissimilarities(np.exp(2 * rows) if kind == "long tails" else rows, standardize="none")
    maps = [pm.classical(d, seed=seed) for seed in range(3)]
    exact = pm.stress(d, maps[0]).stress1
    assert [each.stress1 for each in maps] == pytest.approx([exact] * 3, rel=0.02)


def test_the_estimate_of_stress_ignores_the_order_of_labelled_rows():
    random = np.random.default_rng(0)
    table = pm.Table(random.standard_t(3, size=(6000, 5)), [f"r{row}" for row in range(6000)])
    shuffled = pm.classical(table.take(random.permutation(6000)))
    assert shuffled.fit.sampled
    assert shuffled.stress1 == pytest.approx(pm.classical(table).stress1, rel=1e-9)
