import numpy as np
import pytest
from scipy.stats import spearmanr
from worked import T

import proxmap as pm


def test_method_ranges_are_the_extremes_of_the_public_rankings():
    options = {"costs": ["X2"], "weights": [3, 1, 2]}
    rankings = [
        pm.multidimensional_mean(T, b, **options) for b in ("mean", "max", "range", "zscore")
    ]
    rankings += [pm.hellwig(T, **options), pm.topsis(T, **options)]
    ranges = pm.rank_ranges(rankings[-1])
    assert (ranges.method_best == np.min([r.ranks for r in rankings], axis=0)).all()
    assert (ranges.method_worst == np.max([r.ranks for r in rankings], axis=0)).all()


def test_weight_ranges_match_a_known_crossing():
    # b passes a once the second weight is 5% above the first; c is out of reach.
    table = pm.Table([[1, 0], [0, 0.95], [0, 0], [1, 1]], labels="abcd")
    ranking = pm.multidimensional_mean(table, base="range")
    wide, narrow = pm.rank_ranges(ranking), pm.rank_ranges(ranking, spread=0.02)
    assert (wide.weight_best.tolist(), wide.weight_worst.tolist()) == ([2, 2, 4, 1], [3, 3, 4, 1])
    assert (narrow.weight_best == narrow.weight_worst).all()


def test_agreeing_features_are_firm_and_opposed_ones_are_not():
    random = np.random.default_rng(0)
    level = np.linspace(10, 20, 40)
    firm = pm.rank_ranges(pm.hellwig(np.column_stack([level, level**2])))
    assert "no rank moves" in firm.verdict[1]
    assert "40 ranks first, and stays first" in firm.verdict[0]
    opposed = np.column_stack([level, 30 - level + random.normal(0, 0.5, 40)])
    assert "not firm" in pm.rank_ranges(pm.multidimensional_mean(opposed)).verdict[1]


def test_a_feature_that_decides_the_ranking_is_named():
    values = np.random.default_rng(0).lognormal(0, [0.05, 1, 0.05], (30, 3))
    assert "X2 has 33% of the weight" in pm.rank_ranges(pm.multidimensional_mean(values)).summary()
    even = pm.multidimensional_mean(values, base="zscore")
    assert "of the weight but" not in pm.rank_ranges(even).summary()


def test_ratios_are_skipped_without_a_true_zero():
    assert len(pm.rank_ranges(pm.hellwig(T.values - 50)).by_method) == 4


def test_order_of_rows_and_columns_and_threads_change_nothing():
    random = np.random.default_rng(4)
    table = pm.Table(random.lognormal(size=(400, 4)))
    rows, columns = random.permutation(400), [2, 0, 3, 1]
    moved = pm.Table(
        table.values[rows][:, columns], table.labels.take(rows), table.columns.take(columns)
    )
    one, two = (
        pm.rank_ranges(pm.topsis(table), n_jobs=1),
        pm.rank_ranges(pm.topsis(moved), n_jobs=2),
    )
    assert (one.best[rows] == two.best).all()
    assert (one.worst[rows] == two.worst).all()
    assert one.verdict == two.verdict


def test_a_long_list_gets_fewer_draws():
    values = np.random.default_rng(5).lognormal(size=(100_000, 2))
    assert pm.rank_ranges(pm.multidimensional_mean(values)).draws == 20


def test_ties_at_the_top_and_throughout():
    assert "shared by 1, 2" in pm.rank_ranges(pm.topsis([3, 3, 1])).verdict[0]
    assert "no ranking" in pm.rank_ranges(pm.topsis([3, 3, 3])).verdict[0]


def test_refusals():
    with pytest.raises(pm.InputError, match="needs a ranking"):
        pm.rank_ranges(T)
    with pytest.raises(pm.InputError, match="`spread`"):
        pm.rank_ranges(pm.topsis(T), spread=1)


def test_the_methods_correlations_are_spearmans():
    values = np.random.default_rng(6).integers(1, 4, (30, 3))
    ranges = pm.rank_ranges(pm.hellwig(values), draws=20)
    expected = spearmanr(np.array(list(ranges.by_method.values())).T).statistic
    assert ranges.correlations == pytest.approx(expected)


def test_a_leader_by_one_feature_is_named_with_it():
    level = np.linspace(10, 20, 30)
    values = np.column_stack([level, level + 2, 1.5 * level, level])
    values[8, 3] = 50
    table = pm.Table(values, [f"R{k}" for k in range(30)], ["pay", "jobs", "roads", "tourists"])
    said = pm.rank_ranges(pm.multidimensional_mean(table)).summary()
    assert "but not at the top" in said and "The place of R8 depends on the method: 1st by" in said
    assert "Behind this is its high value of tourists: 50, against a median of 1" in said
    assert "Without that feature it would be 22nd by both" in said


def test_a_cost_is_high_or_low_beside_that_of_the_objects_that_pass():
    level = np.linspace(10, 20, 30)
    # R29 has less waste than the average, but more than the other leaders.
    waste = np.r_[np.full(18, 3.0), np.full(11, 0.3), 1]
    values = np.column_stack([level, level + 2, 1.5 * level, waste])
    values[29, :3] *= 1.1
    table = pm.Table(values, [f"R{k}" for k in range(30)], ["pay", "jobs", "roads", "waste"])
    said = pm.rank_ranges(pm.multidimensional_mean(table, costs="waste")).summary()
    assert "The place of R29 depends" in said
    assert "its high value of waste: 1, against a median of 0.3 among those that pass it" in said


def test_one_feature_is_not_called_firm_for_agreeing_with_itself():
    verdict = pm.rank_ranges(pm.hellwig(pm.Table([[1, 7], [3, 7], [2, 7], [5, 7]]))).summary()
    assert "Only one feature varies" in verdict
    assert "firm" not in verdict and "stays first" not in verdict
