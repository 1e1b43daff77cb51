"""Column figures, standardisations, missing cells and weights."""

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from worked import T, codes

import proxmap as pm
from proxmap.distances.columns import median_deviations, moments
from proxmap.distances.missing import MISSING_CHOICES

X = T.values
GAPPED = pm.Table([[1, 10, 5], [2, None, 6], [6, 30, None], [3, 50, 9]], "abcd", "xyz")


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_column_figures_are_numpys(form):
    random = np.random.default_rng(0)
    values = random.normal(size=(41, 9)) * (random.random((41, 9)) < np.linspace(0, 1, 9))
    values[random.random(values.shape) < 0.1] = np.nan
    expected = [figure(values, axis=0) for figure in (np.nanmin, np.nanmax, np.nanmean, np.nanstd)]
    np.testing.assert_allclose(moments(form(values)), expected, atol=1e-14)
    medians = np.nanmedian(values, axis=0)
    apart = abs(values - medians)
    expected = [medians, np.nanmedian(apart, axis=0), np.nanmean(apart, axis=0)]
    np.testing.assert_allclose(median_deviations(form(values)), expected, atol=1e-14)


@pytest.mark.parametrize(
    ("standardize", "expected"),
    [
        ("zscore", (X - X.mean(0)) / X.std(0)),
        ("range", (X - X.min(0)) / np.ptp(X, axis=0)),
        ("robust", (X - [2.5, 9, 62]) / [1.5, 5, 16]),
        ("mean", X / X.mean(0)),
        ("max", X / X.max(0)),
        ("none", X),
    ],
)
def test_standardisations(standardize, expected):
    rows = pm.dissimilarities(T, standardize=standardize).euclidean_rows
    np.testing.assert_allclose(rows, expected, atol=1e-14)


def test_a_mostly_constant_column_keeps_a_robust_scale():
    d = pm.dissimilarities([0, 0, 0, 8], standardize="robust")
    assert d.euclidean_rows.ravel().tolist() == [0, 0, 0, 4]
    assert "zero-mad" in codes(d)


def test_ratios_need_a_base():
    with pytest.raises(pm.InputError, match="mean of X1 is 0"):
        pm.dissimilarities([-0.3, 0.1, 0.2], standardize="mean")
    assert "negative-ratios" in codes(pm.dissimilarities([-1, 4, 2], standardize="max"))
    absent_species = pm.dissimilarities([[0, 1], [0, 3]], "braycurtis", standardize="max")
    assert absent_species.condensed() == pytest.approx([0.5])


def test_a_missing_cell_is_refused_with_the_choices():
    with pytest.raises(pm.InputError, match="Row 'b', column 'y' is missing") as refusal:
        pm.dissimilarities(GAPPED)
    assert all(choice in str(refusal.value) for choice in MISSING_CHOICES)


@pytest.mark.parametrize(
    ("missing", "labels", "values", "named"),
    [
        ("drop-rows", "ad", [[1, 10, 5], [3, 50, 9]], "b, c"),
        ("drop_columns", "abcd", [[1], [2], [6], [3]], "y, z"),
        ("column mean", "abcd", [[1, 10, 5], [2, 30, 6], [6, 30, 20 / 3], [3, 50, 9]], "y, z"),
    ],
)
def test_missing_choices(missing, labels, values, named):
    d = pm.dissimilarities(GAPPED, missing=missing)
    assert d.labels == list(labels)
    np.testing.assert_allclose(d.table.values, values)
    np.testing.assert_allclose(d.condensed(), pdist(values / np.std(values, axis=0)))
    assert named in d.notes[0]


def test_pairwise_makes_up_for_the_features_that_a_pair_lacks():
    d = pm.dissimilarities(GAPPED, "manhattan", standardize="none", missing="pairwise")
    assert d.condensed()[[0, 2, 3]].tolist() == [2 * 3 / 2, 46, 4 * 3]
    assert d.missing_pairs == 0
    assert pm.dissimilarities(GAPPED, missing="pairwise").euclidean_rows is None


@pytest.mark.parametrize("missing", MISSING_CHOICES)
def test_an_empty_column_goes_under_every_choice(missing):
    table = pm.dissimilarities(pm.Table([[1, None], [2, None]]), missing=missing).table
    assert (len(table), table.columns) == (2, ["X1"])
    assert "X2" in table.notes[0]


@pytest.mark.parametrize(
    ("values", "missing", "message"),
    [
        ([[1, None], [None, 2]], "drop-rows", "Every row"),
        ([[1, None], [None, 2]], "drop-columns", "Every feature"),
        ([[1, 2], [None, None], [3, 5]], "pairwise", "1 row: 2"),
        ([[1, 7], [None, 7], [3, 7]], "pairwise", "1 row: 2"),
    ],
)
def test_choices_that_leave_nothing(values, missing, message):
    with pytest.raises(pm.InputError, match=message):
        pm.dissimilarities(values, missing=missing)


def test_a_feature_of_weight_zero_may_have_gaps():
    d = pm.dissimilarities(GAPPED, weights={"y": 0, "z": 0}, standardize="none")
    assert d.condensed().tolist() == [1, 5, 2, 4, 1, 3]
    assert "default-weights" in codes(d)


def test_a_series_of_weights_is_matched_by_name():
    weights = pytest.importorskip("pandas").Series({"X3": 0.2, "X1": 0.5, "X2": 0.3})
    assert pm.dissimilarities(T, weights=weights).condensed()[0] == pytest.approx(1.491999)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 2], "2 numbers.*3 features"),
        ([1, -2, 1], "'X2' is -2"),
        ([1, None, 1], "'X2' is nan"),
        ([0, 0, 0], "All `weights` are 0"),
        ({"x9": 2}, "names x9"),
        ("heavy", "real numbers"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(pm.InputError, match=message):
        pm.dissimilarities(T, weights=weights)


def test_weights_name_features_in_any_letter_case():
    table = pm.Table([[0, 0], [1, 1]], columns=["Income", "Jobs"])
    d = pm.dissimilarities(table, "manhattan", standardize="none", weights={"income": 3})
    assert d.condensed().tolist() == [4]
    with pytest.raises(pm.InputError, match="twice"):
        pm.dissimilarities(table, weights={"income": 3, "Income": 1})
