import csv
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from scipy.stats import f_oneway
from shared_data import reference, reference_dissimilarities, shared_path
from worked import codes

import proxmap as pm
from proxmap.inference.permutations import SquaredPairs, benjamini_hochberg, holm, shuffles


def three_groups(n=24, shift=1.0, seed=0):
    groups = np.array(list("abc"))[np.arange(n) % 3]
    rows = np.random.default_rng(seed).normal(size=(n, 3))
    rows[groups == "a"] += shift
    return rows, groups


def naive_within(square, groups):
    inside = [square[np.ix_(groups == g, groups == g)] for g in np.unique(groups)]
    return sum((block**2).sum() / 2 / len(block) for block in inside)


def test_dune_by_management_matches_vegan():
    expected = reference("statistics")["dune_bray_by_Management"]
    with shared_path("reference/data/dune_env.csv").open() as file:
        management = {row[""]: row["Management"] for row in csv.DictReader(file)}
    test = pm.permanova(reference_dissimilarities("dune"), management, permutations=9999)
    assert test.f == pytest.approx(expected["permanova_F"], rel=1e-8)
    assert test.r_squared == pytest.approx(expected["permanova_R2"], rel=1e-8)
    assert test.dispersion.f == pytest.approx(expected["permdisp_centroid_F"], rel=1e-8)
    assert test.p_value == pytest.approx(expected["permanova_p_9999"], abs=0.002)
    assert test.df == (3, 16)


def test_one_feature_gives_the_analysis_of_variance():
    rows, groups = three_groups()
    test = pm.permanova(pm.Table(rows[:, 0]), groups)
    assert test.f == pytest.approx(f_oneway(*(rows[groups == g, 0] for g in "abc")).statistic)


@pytest.mark.parametrize("n", [60, 330])
def test_dispersion_is_the_analysis_of_distances_to_centroids(n):
    rows, groups = three_groups(n, shift=0)
    rows[groups == "b"] *= 4
    spreads = [np.linalg.norm(x - x.mean(0), axis=1) for x in (rows[groups == g] for g in "abc")]
    found = pm.permanova(pm.Dissimilarities(pdist(rows)), groups).dispersion
    assert found.f == pytest.approx(f_oneway(*spreads).statistic)
    assert found.spreads == pytest.approx([x.mean() for x in spreads])
    assert found.p_value == 0.001


def test_a_small_group_is_not_called_tight_for_being_small():
    groups, random = np.repeat(["few", "many"], [4, 30]), np.random.default_rng(0)
    tables = random.normal(size=(40, 34, 60)) + 3 * (groups == "few")[:, None]
    p = [pm.permanova(pdist(x), groups, permutations=19).dispersion.p_value for x in tables]
    assert np.mean(p) == pytest.approx(0.525, abs=0.14)


@pytest.mark.parametrize("n", [5, 70, 900])
def test_kernel_matches_its_naive_twin(n):
    random = np.random.default_rng(n)
    square = squareform(pdist(random.normal(size=(n, 2))))
    groups = np.arange(n) % 4 % 3
    groupings = np.array([random.permutation(groups) for _ in range(3)])
    pairs = SquaredPairs(pm.Dissimilarities(square), np.arange(n))
    within = pairs.within(groupings, np.bincount(groups)) * pairs.unit**2
    assert within == pytest.approx([naive_within(square, g) for g in groupings], rel=1e-12)


def test_permutations_that_tie_with_the_data_count():
    values = np.array([0.1, 0.2, 0.3, 1.1, 1.2, 1.3])
    groups, square = np.array([0, 0, 0, 1, 1, 1]), squareform(pdist(values[:, None]))
    within = [naive_within(square, np.array(g)) for g in set(permutations(groups))]
    assert np.isclose(within, naive_within(square, groups)).mean() == 0.1
    assert pm.permanova(square, groups, permutations=9999).p_value == pytest.approx(0.1, abs=0.01)


def test_equal_dissimilarities_give_p_of_one_and_no_dispersion():
    test = pm.permanova(pm.Dissimilarities(np.full(15, 0.3)), list("aabbcc"))
    assert (test.p_value, test.dispersion) == (1, None)


def test_result_ignores_row_order_unit_and_threads():
    rows, groups = three_groups(shift=0.5)
    labels = np.array([f"site {i}" for i in range(len(rows))])
    by_label = dict(zip(labels, groups, strict=True))

    def figures(order, unit, **options):
        d = pm.Dissimilarities(pdist(rows[order]) * unit, labels[order])
        test = pm.permanova(d, by_label, pairwise=True, **options)
        return [test.f, test.p_value, test.dispersion.p_value, *(c.p_value for c in test.pairwise)]

    expected = figures(np.arange(24), 1, n_jobs=1)
    assert 0.005 < expected[1] < 0.9
    shuffled = np.random.default_rng(1).permutation(24)
    with ThreadPoolExecutor(2) as pool:
        for unit, options in (1e-150, {"n_jobs": 3}), (1e150, {"executor": pool}):
            assert figures(shuffled, unit, **options) == pytest.approx(expected, rel=1e-10)


def test_strata_find_an_effect_that_blocks_hide():
    blocks, groups = np.repeat(np.arange(10), 2), ["before", "after"] * 10
    table = pm.Table(10.0 * blocks + np.tile([0, 1], 10))
    assert pm.permanova(table, groups).p_value > 0.5
    assert pm.permanova(table, groups, strata=blocks).p_value < 0.01
    (orders,) = shuffles(20, 50, 0, blocks)
    assert (blocks[orders] == blocks).all() and (orders != np.arange(20)).any()


def test_pairwise_tests_are_those_of_each_two_groups():
    rows, groups = three_groups(shift=2)
    test = pm.permanova(pm.Dissimilarities(pdist(rows)), groups, pairwise=True)
    for pair, names in zip(test.pairwise, combinations("abc", 2), strict=True):
        two = np.isin(groups, names)
        alone = pm.permanova(pm.Dissimilarities(pdist(rows[two])), groups[two])
        assert (pair.a, pair.b) == names
        assert (pair.f, pair.p_value) == pytest.approx((alone.f, alone.p_value))
    assert [pair.p_adjusted <= 0.05 for pair in test.pairwise] == [True, True, False]
    assert len(test.to_polars()) == 5


def test_adjustments():
    p = np.array([0.04, 0.001, 0.03, 0.5, 0.03])
    assert holm(p) == pytest.approx([0.12, 0.005, 0.12, 0.5, 0.12])
    assert benjamini_hochberg(list(p)) == pytest.approx([0.05, 0.005, 0.05, 0.5, 0.05])
    assert benjamini_hochberg([0.3]) == [0.3]


def test_objects_without_a_group_are_left_out_by_name():
    rows, groups = three_groups()
    test = pm.permanova(pm.Dissimilarities(pdist(rows)), [None, np.nan, " ", *groups[3:]])
    assert test.f == pytest.approx(pm.permanova(pm.Dissimilarities(pdist(rows[3:])), groups[3:]).f)
    assert "1, 2, 3" in test.notes[-1]


def test_a_sample_says_so():
    rows, groups = three_groups(300)
    test = pm.permanova(rows, groups, sample=50)
    assert test.sampled and test.df == (2, 47) and "sampled-permanova" in codes(test)


@pytest.mark.parametrize(
    "groups",
    [np.arange(60) % 20, np.arange(60) % 3 * 0.5, np.arange(60) // 25 + 2019, np.arange(60) > 9],
    ids=["codes", "doses", "years", "flags"],
)
def test_numbers_that_name_groups_are_accepted(groups):
    assert pm.permanova(three_groups(60)[0], groups, permutations=9).df[0] == len(set(groups)) - 1


@pytest.mark.parametrize(
    ("groups", "strata", "message"),
    [
        (np.linspace(0, 1, 24), None, "continuous"),
        ([f"{x:.2f}" for x in np.linspace(0, 1, 24) // 0.07 * 0.07], None, "continuous"),
        (np.random.default_rng(0).integers(20, 70, 24), None, "continuous"),
        (["a"] * 24, None, "two groups"),
        ([f"g{i}" for i in range(24)], None, "alone"),
        (np.zeros((24, 2)), None, "single column"),
        (["a", "b"], None, "needs 24"),
        (["a", "b"] * 12, ["x", "y"] * 12, "inside one group"),
    ],
)
def test_refusals(groups, strata, message):
    with pytest.raises(pm.InputError, match=message):
        pm.permanova(three_groups()[0], groups, strata=strata)


def test_a_missing_pair_is_named():
    with pytest.raises(pm.InputError, match="B – D is missing"):
        pm.permanova(pm.Dissimilarities([1, 2, 3, 2, None, 1], "ABCD"), list("aabb"))


@pytest.mark.parametrize(
    ("sizes", "features", "runs"),
    [([100, 250], 1, 300), ([4] * 30 + [5] * 80, 30, 30)],
    ids=["large and skewed", "many and small"],
)
def test_dispersion_holds_its_level_on_large_problems(sizes, features, runs):
    # Permuting the distances themselves finds 16% and 70% of these significant.
    groups, random = np.repeat(np.arange(len(sizes)), sizes), np.random.default_rng(0)
    draw = random.lognormal if features == 1 else random.normal
    tables = (pm.Table(draw(size=(len(groups), features))) for _ in range(runs))
    p = np.array([pm.permanova(x, groups, permutations=19).dispersion.p_value for x in tables])
    assert (p <= 0.05).mean() < 0.05 + 3 * np.sqrt(0.05 * 0.95 / runs)


@pytest.mark.parametrize("small", [5, 150])
def test_dispersion_finds_a_wider_group_in_a_large_problem(small):
    groups = np.repeat([0, 1, 2], [small, 1200, 200])
    rows = np.random.default_rng(0).normal(size=(len(groups), 4)) * (1 + (groups[:, None] == 2))
    test = pm.permanova(pdist(rows), groups, permutations=39)
    distances = [np.linalg.norm(x - x.mean(0), axis=1) for x in np.split(rows, [small, -200])]
    assert test.dispersion.f == pytest.approx(f_oneway(*distances).statistic)
    assert test.dispersion.p_value == 1 / 40
    assert ("sampled-dispersion" in codes(test)) == (small == 5)
