import pickle
from functools import partial

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.stats import rankdata
from worked import T, codes

import proxmap as pm
from proxmap.ranking.criteria import NORMALIZATIONS
from proxmap.ranking.methods import RANKINGS

METHODS = {
    **{b: partial(pm.multidimensional_mean, base=b) for b in ("mean", "max", "range", "zscore")},
    "hellwig": pm.hellwig,
    "topsis": pm.topsis,
}
every_method = pytest.mark.parametrize("method", METHODS)


def near(values, tolerance=5e-7):
    return pytest.approx(np.array(values), abs=tolerance, nan_ok=True)


def numbers(ranking):
    return [[int(label) for label in group] for group in ranking.classes.groups]


def naive_scores(method, x, cost, w):
    w = w / w.sum()
    z = (x - x.mean(0)) / x.std(0) * np.where(cost, -1, 1)
    if method == "hellwig":
        d = np.sqrt((z - z.max(0)) ** 2 @ w)
        return 1 - d / (d.mean() + 2 * d.std())
    if method == "topsis":
        v = w * x / np.sqrt((x**2).sum(0))
        best, worst = np.where(cost, v.min(0), v.max(0)), np.where(cost, v.max(0), v.min(0))
        plus, minus = np.linalg.norm(v - best, axis=1), np.linalg.norm(v - worst, axis=1)
        return minus / (plus + minus)
    return {
        "mean": np.where(cost, 2 - x / x.mean(0), x / x.mean(0)),
        "max": np.where(cost, x.min(0) / x, x / x.max(0)),
        "range": np.where(cost, x.max(0) - x, x - x.min(0)) / np.ptp(x, axis=0),
        "zscore": z,
    }[method] @ w


def test_the_textbook_mean_and_its_classes():
    ranking = pm.multidimensional_mean(T)
    first = [1.303413, 0.718250, 1.062888, 0.871704, 1.514172]
    assert ranking.scores == near([*first, 0.709724, 1.091739, 0.885007, 1.244365, 0.598738])
    assert np.diff(ranking.classes.bounds).ravel() == near([0.228859] * 4)
    assert numbers(ranking) == [[2, 6, 10], [4, 8], [3, 7, 9], [1, 5]]
    assert ranking.ranks.tolist() == [2, 8, 5, 7, 1, 9, 4, 6, 3, 10]
    assert numbers(METHODS["max"](T)) == [[2, 6, 10], [4, 8], [1, 3, 7, 9], [5]]


def test_two_decimals_reproduce_the_printed_classes():
    ranking = pm.multidimensional_mean(T, decimals=2)
    assert numbers(ranking) == [[2, 6, 10], [3, 4, 8], [1, 7, 9], [5]]
    assert ranking.classes.bounds == near([[0.6, 0.83], [0.84, 1.07], [1.08, 1.31], [1.32, 1.55]])
    means = [[2, 7.67, 47.33], [2.67, 8.33, 81.67], [5, 13.33, 62], [6, 20, 62]]
    assert ranking.classes.means == near(means, 0.005)


@pytest.mark.parametrize(
    ("method", "costs", "expected"),
    [
        ("max", None, [0.667544, 0.394298, 0.607018]),
        ("mean", ["X2"], [1.537981, 1.076275, 0.803629]),
        ("range", None, [0.571930, 0.244201, 0.523536]),
        ("zscore", None, [0.369740, -0.606881, 0.313651]),
        ("hellwig", None, [0.393898, 0.156160, 0.424539]),
        ("topsis", None, [0.597935, 0.250252, 0.466631]),
        ("topsis", "x2", [0.739144, 0.491340, 0.288777]),
    ],
)
def test_the_other_worked_scores(method, costs, expected):
    assert METHODS[method](T, costs=costs).scores[:3] == near(expected)


@every_method
def test_costs_weights_and_targets_follow_the_formulas(method):
    random = np.random.default_rng(1)
    x, w = random.lognormal(size=(30, 5)), random.uniform(0.1, 3, 5)
    ranking = METHODS[method](x, costs=["X2"], targets={"X4": 1.0}, weights=w)
    x[:, 3] = abs(x[:, 3] - 1)
    assert ranking.scores == near(naive_scores(method, x, np.isin(range(5), [1, 3]), w), 1e-12)
    assert ranking.variance_shares.sum() == pytest.approx(1)


def test_a_target_range_and_the_stated_directions():
    ranking = METHODS["range"]([1, 4, 5, 6, 12], targets={"X1": (4, 6)})
    assert ranking.scores == near([0.5, 1, 1, 1, 0])
    assert ranking.ranks.tolist() == [4, 1, 1, 1, 5]
    assert "Best from 4 to 6: X1" in repr(ranking)
    assert pm.multidimensional_mean([4, 5], targets={"X1": (4, 6)}).scores == near([1, 1])


@every_method
@pytest.mark.parametrize("unit", [1e-150, 1e-9, 2.54, 1e150])
def test_units_and_row_order_change_nothing(method, unit):
    order = np.random.default_rng(2).permutation(10)
    plain = METHODS[method](T, costs=["X3"])
    other = pm.Table(T.values[order] * [unit, 1, unit], labels=T.labels.take(order))
    moved = METHODS[method](other, costs=["X3"])
    assert moved.scores == near(plain.scores[order], 1e-12)
    assert moved.classes.groups == plain.classes.groups
    assert moved.labels.take(moved.order) == plain.labels.take(plain.order)


@pytest.mark.parametrize("method", ["range", "zscore", "hellwig"])
def test_offsets_and_constant_columns_change_nothing_without_ratios(method):
    constant = np.where(np.arange(10) < 2, 0.1 + 0.2, 0.3)
    ranking = METHODS[method](np.column_stack([T.values + 1e9, constant]))
    assert ranking.scores == near(METHODS[method](T).scores)
    assert "X4" in ranking.notes[-1]
    assert ranking.variance_shares[3] == 0


@every_method
@pytest.mark.parametrize(
    "values", [[[3, 4]], [[3, 4]] * 5, [[0.1, 0.2, 0.7], [0.7, 0.1, 0.2], [0.2, 0.7, 0.1]]]
)
def test_equal_scores_share_a_rank_and_a_class(method, values):
    ranking = METHODS[method](values)
    assert np.isfinite(ranking.scores).all()
    assert set(ranking.ranks) == {1}
    assert len(ranking.classes.groups) == 1


def test_variance_shares_follow_the_coefficient_of_variation():
    ranking = pm.multidimensional_mean([[9, 7], [9, 13], [11, 7], [11, 13]])
    assert ranking.variance_shares == near([0.1, 0.9])


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 3, 1e7])
def test_a_score_on_a_bound_is_in_the_class_below(unit):
    ranking = pm.multidimensional_mean(np.array([1, 2, 3, 4, 5]) * unit, classes=4)
    assert numbers(ranking) == [[1, 2], [3], [4], [5]]


def test_empty_classes_are_kept():
    classes = pm.multidimensional_mean([1, 2, 100], classes=3).classes
    assert classes.sizes.tolist() == [2, 0, 1]
    assert classes.means.ravel() == near([1.5, np.nan, 100])


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"class_rule": "quantile", "classes": 2}, [[2, 4, 6, 8, 10], [1, 3, 5, 7, 9]]),
        ({"class_rule": "deviation"}, [[2, 6, 10], [4, 8], [3, 7, 9], [1, 5]]),
        ({"edges": [1.1]}, [[2, 3, 4, 6, 7, 8, 10], [1, 5, 9]]),
        ({"edges": [0, 0.5, 1.5, 2]}, [[], [1, 2, 3, 4, 6, 7, 8, 9, 10], [5]]),
    ],
)
def test_the_other_class_rules(options, expected):
    assert numbers(pm.multidimensional_mean(T, **options)) == expected


def test_rounding_is_half_up_and_the_last_class_holds_the_maximum():
    assert METHODS["max"]([145, 285, 1000], decimals=2).scores == near([0.15, 0.29, 1])
    random = np.random.default_rng(3)
    for count in range(1, 12):
        ranking = METHODS["zscore"](random.normal(size=(20, 2)), decimals=1, classes=count)
        low, high = ranking.classes.bounds[ranking.classes.membership].T
        assert ((low <= ranking.scores) & (ranking.scores <= high)).all()


def test_missing_cells():
    values = [[1, 2], [2, np.nan], [3, 6]]
    with pytest.raises(pm.InputError, match=r"Row '2', column 'X2'.*`missing`"):
        pm.hellwig(values)
    assert pm.topsis(values, missing="drop-rows").labels == ["1", "3"]
    partial_rows = pm.multidimensional_mean(values, missing="pairwise")
    assert partial_rows.scores == near([0.5, 1, 1.5])
    assert "ranked-with-gaps" in codes(partial_rows)
    assert pm.multidimensional_mean(values, weights={"X2": 0}).scores == near([0.5, 1, 1.5])


def test_frames_and_sparse_tables():
    expected = pm.topsis(T, costs=["X2"]).scores
    frame = pd.DataFrame(T.values, columns=[2020, 2021, 2022], index=list("abcdefghij"))
    assert pm.topsis(frame, costs=[2021]).to_pandas()["score"].to_numpy() == near(expected)
    assert pm.topsis(sparse.csr_array(T.values), costs="X2").scores == near(expected)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([[1, 2], [3, -4]], {}, "Row '2', column 'X2' is -4.*range or zscore"),
        ([[1, 0], [3, 0]], {}, "'X2' is 0 throughout.*range or zscore"),
        ([[1, 0], [3, 2]], {"base": "max", "costs": "X2"}, "Row '1', column 'X2' is 0"),
        (T, {"base": "max", "targets": {"X1": 5}}, "Row '8', column 'X1' is on target"),
        (T, {"costs": ["X1,X9"]}, "'X9'.*X1, X2, X3"),
        (T, {"costs": ["X1"], "targets": {"X1": 2}}, "both"),
        (T, {"targets": {"X1": (3, 1)}}, "from low to high"),
        (T, {"targets": ["X1"]}, "`targets` must map"),
        (T, {"weights": [1, -1, 1]}, "negative"),
        (T, {"base": "median"}, "`base`"),
        (T, {"edges": [2, 1]}, "rising"),
        (T, {"edges": [1], "classes": 2}, "leave out `classes`"),
        (T, {"classes": 0}, "`classes`"),
        (T, {"classes": 3, "class_rule": "deviation"}, "four"),
        (pm.Dissimilarities([1, 2, 3]), {}, "table of objects"),
    ],
)
def test_refusals_name_the_cause(data, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.multidimensional_mean(data, **options)


def test_hellwig_and_topsis_take_any_normalization():
    z = (T.values - T.values.min(0)) / np.ptp(T.values, axis=0)
    d, worst = np.linalg.norm(1 - z, axis=1), np.linalg.norm(z, axis=1)
    assert pm.hellwig(T, "range").scores == near(1 - d / (d.mean() + 2 * d.std()), 1e-12)
    found = pm.analyze(T, rank=True, ranking="topsis", base="range", method="classical")
    assert found.ranking.scores == near(worst / (d + worst), 1e-12)
    assert list(found.rank_ranges.by_method)[-2:] == ["TOPSIS", "TOPSIS of range-scaled values"]


def test_the_intermediate_figures_are_the_textbooks():
    x, w = T.values, np.array([0.5, 0.3, 0.2])
    z, hellwig = (x - x.mean(0)) / x.std(0), pm.hellwig(T)
    d = np.linalg.norm(z - z.max(0), axis=1)
    assert (hellwig.ideal, hellwig.to_ideal) == (near(z.max(0)), near(d))
    assert hellwig.critical_distance == pytest.approx(d.mean() + 2 * d.std())
    v, topsis = w * x / np.linalg.norm(x, axis=0), pm.topsis(T, weights=w)
    assert (topsis.weighted, topsis.anti_ideal) == (near(v), near(v.min(0)))
    assert topsis.to_ideal == near(np.linalg.norm(v - v.max(0), axis=1))
    assert topsis.to_anti_ideal == near(np.linalg.norm(v - v.min(0), axis=1))
    assert pm.multidimensional_mean(T).to_ideal is None


def test_an_ideal_of_ones_own():
    x = T.values
    d = np.linalg.norm((x - [12, 0, x[:, 2].max()]) / x.std(0), axis=1)
    assert pm.hellwig(T, costs="X2", ideal={"X1": 12, "x2": 0}).to_ideal == near(d)
    passed = pm.hellwig([1, 2, 5, 9], ideal=[5])
    assert passed.ranks.tolist() == [4, 3, 1, 1] and "ideal-passed" in codes(passed)
    for ideal, message in ({"X1": 0}, "better than the worst"), ([9, 9], "one number for each"):
        with pytest.raises(pm.InputError, match=message):
            pm.topsis(T, ideal=ideal)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("variation", [0.461885, 0.353136, 0.184980]),
        ("entropy", [0.549000, 0.363757, 0.087243]),
        ("critic", [0.385664, 0.280226, 0.334110]),
    ],
)
def test_weights_from_the_data(rule, expected):
    assert pm.topsis(T, weights=rule).weights == near(expected, 1e-6)
    other = np.column_stack([T.values * [1e-9, 1, 1e9], np.full(10, 7)])
    assert pm.hellwig(other, weights=rule).weights == near([*expected, 0], 1e-6)


def test_critic_follows_the_directions_and_the_others_need_a_true_zero():
    turned = pm.topsis(T.values * [1, -1, 1], weights="critic").weights
    assert pm.topsis(T, costs="X2", weights="critic").weights == near(turned)
    with pytest.raises(pm.InputError, match=r"'X1' has negative values.*critic"):
        pm.hellwig(T.values - 5, weights="entropy")


def test_classes_have_names():
    assert pm.multidimensional_mean(T).classes.names == ("very low", "low", "high", "very high")
    # The mean, 0.441, is in the second class, whose scores are 0.378, 0.467 and 0.482.
    assert pm.topsis(T).classes.names == ("low", "medium", "high", "very high")
    assert pm.topsis(T, classes=13).classes.names[4:6] == ("slightly low", "8th highest")
    assert pm.multidimensional_mean(T).to_dict()["class_name"][4] == "very high"


@pytest.mark.parametrize("skew", [-1, 1])
@pytest.mark.parametrize(
    "options", [{}, {"classes": 2}, {"class_rule": "quantile"}, {"class_rule": "deviation"}]
)
def test_the_names_of_classes_are_true_of_skewed_scores(skew, options):
    values = 100 + skew * np.random.default_rng(0).exponential(size=(50, 1))
    ranking = pm.multidimensional_mean(pm.Table(values), **options)
    classes, gaps = ranking.classes, ranking.scores - ranking.scores.mean()
    assert len(set(classes.names)) == len(classes.bounds)
    for at in np.flatnonzero(classes.sizes):
        name, own = classes.names[at], gaps[classes.membership == at]
        assert ("high" in name, "low" in name) == (own.min() > 0, own.max() < 0)


def test_equal_scores_are_medium():
    assert pm.multidimensional_mean(pm.Table([[2, 3]] * 4)).classes.names == ("medium",)


@pytest.mark.parametrize("base", NORMALIZATIONS)
@pytest.mark.parametrize("method", RANKINGS.values())
def test_every_method_on_every_normalization_is_monotone_and_splits_its_scores(method, base):
    values = np.random.default_rng(2).lognormal(size=(12, 3))
    values[0] = values[1] * [1.1, 0.9, 1.1]
    plain, scaled = (pm.topsis(values * unit, costs="X2").criteria for unit in (1, [1, 1e6, 1e-6]))
    scorer, weights = method(plain, base), np.array([0.5, 0.3, 0.2])
    scores = scorer.scores(weights)
    assert scores[0] > scores[1]
    assert method(scaled, base).scores(weights) == near(scores, 1e-12)
    assert np.ptp(scores - scorer.parts(weights).sum(axis=1)) < 1e-12


@every_method
def test_results_are_frozen_and_can_be_pickled(method):
    ranking = METHODS[method](T, targets={"X1": 4.5})
    ranges = pm.rank_ranges(ranking, draws=20)
    for record in ranking, ranking.classes, ranking.criteria, ranges:
        values = [getattr(record, name) for name in dir(record) if not name.startswith("_")]
        arrays = [each for each in values if isinstance(each, np.ndarray)]
        assert {each.flags.writeable for each in arrays if each is not ranking.classes.sizes} == {
            False
        }
    ranges.by_method.clear()
    assert [ranks.flags.writeable for ranks in ranges.by_method.values()] == [False] * 6
    assert pickle.loads(pickle.dumps(ranges)).verdict == ranges.verdict


@pytest.mark.parametrize("digits", [1, 4, 8])
def test_ranks_of_a_long_list_are_scipys(digits):
    values = np.random.default_rng(7).uniform(0, 1, 70_000).round(digits)
    values[:2] = 0, 1
    assert (METHODS["range"](values).ranks == rankdata(-values, "min")).all()
