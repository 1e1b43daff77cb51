"""Ordinary tables on which a careless computation is silently wrong."""

import statistics

import numpy as np
import pytest
from scipy.sparse import csr_array
from worked import DP, P, T, codes

import proxmap as pm
from proxmap.distances.columns import STANDARDIZATIONS

SHARES = np.array([[2, 3, 5], [1, 6, 3], [4, 4, 2], [7, 1, 2], [3, 3, 4]]) / 10


def pairs(values, *measure, **options):
    return pm.dissimilarities(values, *measure, **options).condensed()


def note(d, code):
    return next(note for note in d.notes if note.code == code)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize("standardize", ["zscore", "range", "robust", "mean", "max"])
def test_standardised_columns_may_have_any_units(standardize, form):
    scaled = form(T.values * [1e-200, 1e-9, 1e200])
    expected = pairs(T, standardize=standardize)
    np.testing.assert_allclose(pairs(scaled, standardize=standardize), expected, rtol=1e-12)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize("standardize", ["zscore", "range", "robust", "none"])
def test_an_offset_costs_no_digits(standardize, form):
    expected = pairs(P, standardize=standardize)
    np.testing.assert_allclose(
        pairs(form(P.values + 1e9), standardize=standardize), expected, 1e-13
    )


def test_an_offset_costs_ratios_no_digits():
    far = pairs(P.values[:, 0] + 1e9, standardize="max") * (1e9 + 9)
    np.testing.assert_allclose(far, pairs(P.values[:, 0], standardize="none"), rtol=1e-13)


def test_extreme_weights_and_outliers_do_not_overflow():
    np.testing.assert_allclose(pairs(T, weights=[1e308] * 3), 1e154 * pairs(T), rtol=1e-14)
    undone = pairs(T.values * 1e150, weights=[1e-300] * 3, standardize="none")
    np.testing.assert_allclose(undone, pairs(T, standardize="none"), rtol=1e-13)
    assert pairs([1, 2, 3, 4, 1e200], standardize="robust")[3] == pytest.approx(1e200)


def test_euclidean_rows_are_in_the_users_units():
    d = pm.dissimilarities(P.values * 1e-200, standardize="none")
    assert (d.euclidean_rows == P.values * 1e-200).all()
    np.testing.assert_allclose(d.condensed(), DP.condensed() * 1e-200, rtol=1e-14)


@pytest.mark.parametrize("kind", [np.int8, np.uint8, np.float32])
def test_small_number_types_do_not_wrap(kind):
    assert pairs(np.array([[0, 120], [90, 0]], dtype=kind), standardize="none") == [150]


def test_minkowski_with_a_high_exponent():
    values = np.array([[0, 0], [3e6, 4e6], [3e-6, 4e-6]])
    found = pairs(values, "minkowski", p=50, standardize="none")
    assert found[0] == pytest.approx(4000000.0453, abs=1e-4)
    assert found[1] == pytest.approx(found[0] * 1e-12, rel=1e-14, abs=0)


@pytest.mark.parametrize("standardize", ["auto", "range", "robust"])
@pytest.mark.parametrize("third", [[7] * 6, [0] * 6, [0.3, 0.1 + 0.2, 0.3, 0.3, 0.1 + 0.2, 0.3]])
def test_a_constant_column_is_left_out_and_named(third, standardize):
    d = pm.dissimilarities(np.column_stack([P.values, third]), standardize=standardize)
    assert (d.condensed() == pairs(P, standardize=standardize)).all()
    assert "X3" in note(d, "constant-columns")


def test_a_tiny_column_is_not_constant():
    d = pm.dissimilarities([1e-20, 2e-20, 3e-20])
    assert d.condensed() == pytest.approx(1.5**0.5 * np.array([1, 2, 1]))
    assert "constant-columns" not in codes(d)


@pytest.mark.parametrize("measure", ["euclidean", "mahalanobis", "gower", "cosine", "braycurtis"])
def test_identical_rows_and_a_single_row(measure):
    assert pairs([[3, 1]] * 4, measure).tolist() == [0] * 6
    assert pm.dissimilarities([[3, 1]], measure).square().tolist() == [[0]]
    assert pairs([[3, 1]], measure).size == 0


@pytest.mark.parametrize(
    "values", [SHARES, SHARES * [1, 1e4, 1], SHARES.astype("f4"), SHARES + 1e6]
)
def test_mahalanobis_on_shares(values):
    d = pm.dissimilarities(values, "mahalanobis")
    assert "rank 2" in note(d, "covariance-rank")
    np.testing.assert_allclose(d.condensed(), pairs(SHARES[:, :2], "mahalanobis"), rtol=1e-6)


def test_mahalanobis_with_as_many_features_as_objects():
    d = pm.dissimilarities(np.random.default_rng(0).random((4, 9)), "mahalanobis")
    assert d.condensed() == pytest.approx(8**0.5)
    assert "equal-distances" in codes(d)


@pytest.mark.parametrize("form", [np.array, csr_array])
@pytest.mark.parametrize(
    ("measure", "row", "message"),
    [
        ("braycurtis", [0, 0, 0], "all zeros, as in 2 rows: b, d"),
        ("hellinger", [0, 0, 0], "all zeros, as in 2 rows: b, d"),
        ("cosine", [0, 0, 0], "all zeros, as in 2 rows: b, d"),
        ("chord", [0, 0, 0], "all zeros, as in 2 rows: b, d"),
        ("correlation", [0.3, 0.1 + 0.2, 0.3], "constant, as in 2 rows: b, d"),
        ("braycurtis", [1, -2, 0], "Row 'b', column 'X2' is -2"),
        ("jaccard", [1, -2, 0], "Row 'b', column 'X2' is -2"),
        ("euclidean", [1, 1.7e308, 0], "Row 'b', column 'X2' is 1.7e.308"),
    ],
)
def test_rows_that_a_measure_cannot_take_are_named(measure, row, message, form):
    with pytest.raises(pm.InputError, match=message):
        pm.dissimilarities(pm.Table(form([[1, 2, 4], row, [0, 1, 0], row]), "abcd"), measure)


def test_a_row_at_the_mean_has_no_direction():
    values = [[0.1, 0.7], [0.2, 0.4], [0.3, 0.1], [0.1 + 0.2 - 0.1, 0.4]]
    with pytest.raises(pm.InputError, match="all zeros after `standardize`, as in 2 rows: 2, 4"):
        pm.dissimilarities(values, "cosine", standardize="zscore")
    assert pairs(values, "canberra", standardize="zscore")[4] == 0


def test_jaccard_reduces_counts_to_presence():
    d = pm.dissimilarities([[5, 1, 0], [1, 1, 2]], "jaccard")
    assert d.condensed() == pytest.approx([1 / 3])
    assert "presence" in codes(d)
    assert pairs([[0, 0], [0, 0], [1, 0]], "jaccard").tolist() == [0, 1, 1]


def test_a_matrix_passed_as_a_table_is_noticed():
    assert "matrix-as-table" in codes(pm.dissimilarities(DP.square()))
    assert "matrix-as-table" not in codes(pm.dissimilarities(T.values[:3]))


@pytest.mark.parametrize("standardize", STANDARDIZATIONS)
def test_row_order_changes_no_bit(standardize):
    random = np.random.default_rng(0)
    values, order = random.lognormal(size=(300, 4)), random.permutation(300)
    square = pm.dissimilarities(values, standardize=standardize).square()
    shuffled = pm.dissimilarities(values[order], standardize=standardize).square()
    assert (shuffled == square[np.ix_(order, order)]).all()


def test_auto_says_what_it_chose():
    assert "standardized" in codes(pm.dissimilarities(T))
    binary = pm.dissimilarities([[1, 0, 0], [0, 1, 0], [1, 1, 1], [1, 0, 0]])
    assert "0/1" in note(binary, "not-standardized")
    assert binary.condensed()[0] == 2**0.5
    assert "not-standardized" in codes(pm.dissimilarities(T, "braycurtis"))
    assert not pm.dissimilarities(T, standardize="none").notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "euclidian"}, "`measure` cannot be 'euclidian'.*euclidean"),
        ({"measure": None}, "`measure` cannot be None"),
        ({"standardize": True}, "`standardize` cannot be True"),
        ({"missing": "median"}, "`missing` cannot be 'median'.*zero"),
        ({"p": 3}, "minkowski"),
        ({"measure": "minkowski", "p": 0}, "`p` must be"),
        ({"measure": "minkowski", "p": np.nan}, "`p` must be"),
        ({"measure": "braycurtis", "standardize": "zscore"}, "Set `standardize`"),
        ({"measure": "mahalanobis", "weights": [1, 2, 3]}, "no `weights`"),
        ({"measure": "mahalanobis", "missing": "pairwise"}, "`missing` cannot be"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.dissimilarities(T, **options)


@pytest.mark.parametrize("missing", [None, "pairwise"])
def test_z_scores_of_a_tall_table_keep_their_digits_in_any_row_order(missing):
    random = np.random.default_rng(0)
    values = random.normal(size=(20_011, 5)) * [1, 1, 1e-200, 1e200, 0] + [0, 1e9, 0, 0, 0.1]
    values[7, 4] = 1e6
    if missing:
        values[random.integers(len(values), size=900), 1] = np.nan
    recipe = pm.dissimilarities(values, missing=missing).recipe
    shuffled = pm.dissimilarities(random.permutation(values), missing=missing, n_jobs=1).recipe
    assert np.array_equal(recipe.centres, shuffled.centres)
    assert np.array_equal(recipe.divisors, shuffled.divisors)
    for cells, centre, sd in zip(values.T, recipe.centres, recipe.divisors, strict=True):
        exact = cells[~np.isnan(cells)].tolist()
        assert sd == pytest.approx(statistics.pstdev(exact), rel=1e-14, abs=0)
        assert centre == pytest.approx(statistics.mean(exact), rel=1e-15, abs=1e-14 * sd)
