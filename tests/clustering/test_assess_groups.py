import itertools

import numpy as np
import pandas
import pytest
from scipy import sparse
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import pdist
from sklearn.metrics import adjusted_rand_score, silhouette_samples
from worked import T, V, codes

import proxmap as pm
from proxmap.clustering import quality as assessing


def test_figures_of_v():
    natural, balls = pm.dendrite(V).cut(rule="natural"), pm.balls(V)
    of_cut, of_balls = pm.assess_groups(V, natural), pm.assess_groups(V, balls)
    assert (of_cut.silhouette, of_balls.silhouette) == pytest.approx((0.194084, 0.327790), abs=1e-6)
    assert (of_cut.dunn, of_balls.dunn) == pytest.approx((0.416667, 0.555556), abs=1e-6)
    assert pm.adjusted_rand(natural, balls) == pytest.approx(0.467980, abs=1e-6)
    assert of_balls.medoids == ("V4", "V7", "V1", "V9")
    assert of_balls.sizes.tolist() == [3, 3, 2, 1]
    assert of_balls.means is None and not of_balls.sampled


def test_matches_scikit_learn_and_the_formulas():
    random = np.random.default_rng(0)
    values = random.normal(size=(700, 3)) * [1, 10, 100] + 50
    groups, other = np.append(random.integers(4, size=699), 4), random.integers(3, size=700)
    values[:, 0] += groups
    d = pm.dissimilarities(values)
    found, square, together = pm.assess_groups(d, groups), d.square(), groups[:, None] == groups
    scores = silhouette_samples(square, groups, metric="precomputed")
    means = np.array([values[groups == group].mean(axis=0) for group in range(5)])
    assert found.silhouette == pytest.approx(scores.mean())
    assert found.group_silhouettes == pytest.approx([scores[groups == g].mean() for g in range(5)])
    assert found.dunn == pytest.approx(square[~together].min() / square[together].max())
    assert found.means == pytest.approx(means)
    assert found.variance_shares == pytest.approx(means[groups].var(axis=0) / values.var(axis=0))
    assert pm.adjusted_rand(groups, other) == pytest.approx(adjusted_rand_score(groups, other))
    assert pm.assess_groups(d, groups, n_jobs=1).silhouette == found.silhouette


def test_groups_are_joined_by_label():
    given = dict(zip(V.labels, "aaabbbccc", strict=True))
    backwards = dict(reversed(given.items()))
    expected = pm.assess_groups(V, list(given.values()))
    for groups in backwards, pandas.Series(backwards):
        assert pm.assess_groups(V, groups).grouping.groups == expected.grouping.groups
        assert pm.adjusted_rand(given, groups) == 1
    turned = pm.balls(V.take(np.arange(9)[::-1]))
    assert pm.adjusted_rand(pm.balls(V), turned) == 1
    assert pm.assess_groups(V, turned).medoids == ("V4", "V7", "V1", "V9")


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ([1, 2], "2 entries"),
        ({"V1": 1, "W": 2}, "no entry for 8 labels"),
        ([1, None, 1, 2, 2, 2, np.nan, 3, 3], "no group for V2, V7"),
    ],
)
def test_bad_groups_are_named(groups, message):
    with pytest.raises(pm.InputError, match=message):
        pm.assess_groups(V, groups)


def test_a_group_may_be_called_none():
    assert pm.assess_groups(V, ["None"] * 4 + ["Some"] * 5).names == ("None", "Some")


@pytest.mark.parametrize(("unit", "offset"), [(1e-150, 0), (1e150, 0), (1, 1e9)])
def test_unit_and_offset_change_no_index(unit, offset):
    groups = [1, 2, 3, 3, 1, 2, 3, 2, 1, 2]
    plain, moved = pm.assess_groups(T, groups), pm.assess_groups(T.values * unit + offset, groups)
    assert (moved.silhouette, moved.dunn) == pytest.approx((plain.silhouette, plain.dunn))
    assert moved.variance_shares == pytest.approx(plain.variance_shares)
    assert (moved.means - offset) / unit == pytest.approx(plain.means)


def test_profiles_of_sparse_and_gappy_tables():
    values = np.array([[0, 2, 7], [0, 4, 7], [3, 0, 7], [5, 0, 7], [0, 1, 7.0]])
    d, groups = pm.Dissimilarities(pdist(values)), [1, 1, 2, 2, 2]
    dense, stored = (pm.assess_groups(d, groups, x) for x in (values, sparse.csr_array(values)))
    assert stored.means == pytest.approx(dense.means)
    assert stored.variance_shares == pytest.approx(dense.variance_shares)
    assert dense.variance_shares[2] == 0
    values[4, 0] = np.nan
    assert pm.assess_groups(d, groups, values).means[:, 0] == pytest.approx([0, 4])


def test_missing_pairs_are_passed_over():
    found = pm.assess_groups(pm.Dissimilarities([1, None, 4, 4, 4, 2]), [1, 1, 2, 2])
    assert (found.silhouette, found.dunn) == pytest.approx((0.625, 2))


def test_degenerate_groupings():
    one, singles = pm.assess_groups(V, [1] * 9), pm.assess_groups(V, range(9))
    assert np.isnan(one.silhouette) and one.medoids == ("V5",)
    assert (singles.silhouette, singles.dunn, singles.medoids) == (0, np.inf, V.labels)
    assert pm.adjusted_rand([1] * 9, [2] * 9) == pm.adjusted_rand(range(9), range(9)) == 1
    assert pm.adjusted_rand([1] * 9, range(9)) == 0


@pytest.mark.parametrize("count", [3, 700])
def test_a_sample_is_declared_and_close(count, monkeypatch):
    random = np.random.default_rng(1)
    groups = np.append(random.integers(count, size=2996), [count] * 4)
    d = pm.dissimilarities(random.normal(size=(3000, 2)) + 9 * groups[:, None])
    exact = pm.assess_groups(d, groups)
    monkeypatch.setattr(assessing, "_EXACT_UP_TO", 500)
    monkeypatch.setattr(assessing, "_PAIR_BUDGET", 10**6)
    found = pm.assess_groups(d, groups)
    assert found.sampled and "sampled-assessment" in codes(found) and not exact.sampled
    assert found.silhouette == pytest.approx(exact.silhouette, abs=0.02)
    assert all(
        medoid in group for medoid, group in zip(found.medoids, found.grouping.groups, strict=True)
    )
    assert np.array_equal(found.means, exact.means)


def test_czekanowski_orders_v_along_its_chain():
    diagram = pm.czekanowski(V.take(np.random.default_rng(0).permutation(9)))
    assert diagram.labels == V.labels
    assert np.array_equal(diagram.values, V.square())
    assert (diagram.classes.min(), diagram.classes.max(), diagram.edges[-1]) == (0, 4, 38)
    assert (diagram.values <= diagram.edges[diagram.classes + 1]).all()


@pytest.mark.parametrize("seed", range(5))
def test_czekanowski_is_the_best_order_of_the_average_linkage_tree(seed):
    def orders(node):
        if node.is_leaf():
            return [[node.id]]
        pairs = itertools.product(orders(node.left), orders(node.right))
        return [order for a, b in pairs for order in (a + b, b + a)]

    d = pm.Dissimilarities(pdist(np.random.default_rng(seed).random((11, 3))))
    every, square = orders(to_tree(linkage(d.condensed(), "average"))), d.square()
    best = min(every, key=lambda order: square[order[:-1], order[1:]].sum())
    assert pm.czekanowski(d).order.tolist() in (best, best[::-1])


def test_czekanowski_ignores_unit_and_row_order_on_a_grid():
    grid, random = np.indices((5, 6)).reshape(2, -1).T, np.random.default_rng(0)
    diagrams = []
    for unit, _ in itertools.product((1, 0.1, 1e150), range(2)):
        order = random.permutation(30)
        diagrams.append(pm.czekanowski(pm.Dissimilarities(pdist(grid[order] * unit), order)))
    assert all(each.labels == diagrams[0].labels for each in diagrams)
    assert all(np.array_equal(each.classes, diagrams[0].classes) for each in diagrams)


def test_czekanowski_of_few_missing_or_many():
    assert pm.czekanowski(pm.Dissimilarities([[0]])).classes.tolist() == [[0]]
    assert pm.czekanowski(pm.Dissimilarities([1, None, 2])).classes[0, 2] == -1
    diagram = pm.czekanowski(V, max_objects=4)
    assert diagram.sampled and "sampled-diagram" in codes(diagram) and len(diagram.order) == 4
