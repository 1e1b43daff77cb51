import numpy as np
import pytest
from worked import DP, codes

import proxmap as pm

S = np.array([0.8, 0.2, 0.5])


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("subtract", 0.8 - S),
        ("sqrt", np.sqrt(1 - S)),
        ("correlation", np.sqrt(2 * (1 - S))),
        ("reciprocal", 1 / S),
        ("log", -np.log(S)),
    ],
)
def test_each_rule_follows_its_formula(rule, expected):
    d = pm.from_similarities(S, rule)
    assert d.condensed() == pytest.approx(expected)
    assert codes(d) == {"similarities"}


@pytest.mark.parametrize("rule", ["sqrt", "correlation", "reciprocal", "log"])
def test_top_rescales(rule):
    percent = pm.from_similarities(100 * S, rule, top=100)
    assert percent.condensed() == pytest.approx(pm.from_similarities(S, rule).condensed())


@pytest.mark.parametrize("keep", [np.asarray, np.tril, np.triu])
def test_the_diagonal_is_the_default_top(keep):
    d = pm.from_similarities(keep(1 - DP.square() / 13), labels=DP.labels)
    assert d.condensed() == pytest.approx(DP.condensed() / 13)
    assert d.labels == DP.labels


def test_correlations_give_the_distances_of_unit_vectors():
    rows = np.random.default_rng(0).normal(size=(4, 9))
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    d = pm.from_similarities(np.corrcoef(rows), "correlation")
    assert d.square() == pytest.approx(np.linalg.norm(rows[:, None] - rows, axis=2))


def test_gaps_stay_and_rounding_above_the_top_is_forgiven():
    d = pm.from_similarities([1 + 1e-8, np.nan, 0], "sqrt")
    np.testing.assert_array_equal(d.condensed(), [0, np.nan, 1])


def test_asymmetry_is_judged_on_the_similarities():
    square = [[9, 6, 2], [4, 9, 3], [2, 3, 9]]
    with pytest.raises(pm.InputError, match=r"1 – 2 \(6 and 4\)"):
        pm.from_similarities(square)
    assert list(pm.from_similarities(square, asymmetry="mean").condensed()) == [4, 7, 6]


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([1, 0, 1], {"rule": "log"}, "1 – 3 is 0"),
        ([1, -1, 1], {"rule": "reciprocal"}, "1 – 3 is -1"),
        ([1, 1, 7], {"rule": "sqrt"}, "2 – 3 is 7.*`top`"),
        ([1, 1, 7], {"top": 5}, "2 – 3 is 7.*`top`"),
        ([1, np.inf, 7], {}, "1 – 3 is inf"),
        ([1, 1, 1], {"top": np.nan}, "`top`"),
        ([1, 1, 1], {"top": 0, "rule": "log"}, "`top`"),
        ([1, 1, 1], {"rule": "minus"}, "subtract, sqrt"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.from_similarities(values, **options)
