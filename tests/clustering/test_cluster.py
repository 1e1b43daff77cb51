import pickle

import numpy as np
import pytest
from scipy.cluster import hierarchy as scipy_hierarchy
from shared_data import reference, reference_dissimilarities
from sklearn.datasets import make_circles, make_moons

import proxmap as pm
from proxmap.clustering.centres import lloyd
from proxmap.clustering.cluster import CLUSTERERS

LINKAGES = "ward", "average", "complete"
COUNTED = [name for name in CLUSTERERS if name != "balls"]


def raw(values, labels=None, measure="euclidean"):
    return pm.dissimilarities(pm.Table(values, labels), measure, standardize="none")


def triangle(n, apart, seed=0):
    truth = np.arange(n) % 3
    corners = np.array([[0, 0], [1, 0], [0.5, 0.75**0.5]])
    return np.random.default_rng(seed).normal(size=(n, 2)) + apart * corners[truth], truth


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_hierarchy_is_scipys(linkage):
    d = raw(np.random.default_rng(0).normal(size=(70, 3)))
    tree, expected = pm.hierarchy(d, linkage), scipy_hierarchy.linkage(d.condensed(), linkage)
    assert tree.linkage == pytest.approx(expected, rel=1e-8)
    correlation = scipy_hierarchy.cophenet(expected, d.condensed())[0]
    assert tree.cophenetic_correlation == pytest.approx(correlation)
    by_height = scipy_hierarchy.fcluster(expected, 2, "distance")
    assert pm.adjusted_rand(tree.cut(height=2), by_height) == 1
    assert pm.cluster(d, 6, linkage).groups == tree.cut(6).groups


@pytest.mark.parametrize("linkage", LINKAGES)
def test_the_hierarchies_of_the_states(linkage):
    tree = pm.hierarchy(reference_dissimilarities("states"), linkage)
    expected = reference("models")["states"][linkage]
    assert tree.linkage[:-4:-1, 2] == pytest.approx(expected["top_heights"], rel=1e-9)
    assert tree.cut(4).sizes.tolist() == expected["sizes_of_4"]
    assert tree.cophenetic_correlation == pytest.approx(expected["cophenetic_correlation"])


def test_the_centres_of_the_states():
    d, expected = reference_dissimilarities("states"), reference("models")["states"]
    means, medoids = (
        [d.square()[np.ix_(found == k, found == k)] for k in range(4)]
        for found in (pm.cluster(d, 4, method).membership for method in ("kmeans", "kmedoids"))
    )
    squares = sum((block**2).sum() / (2 * len(block)) for block in means)
    assert squares <= expected["kmeans_4_best_sum_of_squares"] + 1e-8
    assert sum(b.sum(axis=0).min() for b in medoids) <= expected["pam_4_total_distance"] + 1e-8


def test_lloyds_kernel_against_its_twin():
    points = np.random.default_rng(0).normal(size=(90, 3))
    centres = points[:5]
    for _ in range(4):
        squares = np.square(points[:, None] - centres).sum(axis=2)
        centres = np.array([points[squares.argmin(axis=1) == k].mean(axis=0) for k in range(5)])
    membership, total = lloyd(points, points[:5], 4)
    assert membership.tolist() == squares.argmin(axis=1).tolist()
    assert total == pytest.approx(squares.min(axis=1).sum())


@pytest.mark.parametrize("method", COUNTED)
def test_noise_is_divided_alike_in_any_unit_order_and_threads(method):
    values = np.random.default_rng(1).normal(size=(60, 3))
    order = np.random.default_rng(2).permutation(60)
    found = pm.cluster(raw(values), 4, method, n_jobs=1)
    moved = pm.cluster(raw(values[order] * 1e-7), 4, method, n_jobs=2)
    assert pm.adjusted_rand(found.membership[order], moved.membership) == 1
    assert (moved.p_value, moved.structure) == (found.p_value, "none")
    if method != "dendrite":
        assert moved.certainty.tolist() == found.certainty[order].tolist()


@pytest.mark.parametrize("measure", ["euclidean", "manhattan"])
@pytest.mark.parametrize("method", COUNTED)
def test_new_rows_join_their_groups(method, measure):
    (values, truth), (new, expected) = triangle(30, 20), triangle(12, 20, seed=1)
    found = pickle.loads(pickle.dumps(pm.cluster(raw(values, measure=measure), 3, method)))
    assert pm.adjusted_rand(found, truth) == 1
    assert found.assign(new).tolist() == found.membership[expected].tolist()


def test_new_objects_of_a_matrix_come_as_dissimilarities():
    square = raw(triangle(33, 20)[0]).square()
    found = pm.cluster(pm.Dissimilarities(square[:30, :30]), 3, "mixture")
    assert found.assign(square[30:, :30]).tolist() == found.membership[:3].tolist()
    with pytest.raises(pm.InputError, match="dissimilarities to all 30 objects"):
        found.assign(square[30:])
    with pytest.raises(pm.InputError, match="New row 1 has"):
        found.assign(np.full(30, np.nan))


@pytest.mark.parametrize("groups", [None, 2])
def test_auto_follows_rings_and_moons(groups):
    for values, truth in (
        make_circles(400, noise=0.04, factor=0.5, random_state=0),
        make_moons(400, noise=0.06, random_state=0),
    ):
        found = pm.cluster(raw(values), groups)
        assert (pm.adjusted_rand(found, truth), found.structure) == (1, "clear")


@pytest.mark.parametrize("arms", [2, 3])
@pytest.mark.parametrize("is_told", [True, False])
def test_auto_follows_thin_spirals(arms, is_told):
    along, truth = np.tile(np.linspace(0, 1, 100), arms), np.arange(100 * arms) // 100
    points = (along + 1 / 3) * np.exp(2j * np.pi * (along + truth / arms))
    noise = np.random.default_rng(0).normal(0, 0.02, (len(truth), 2))
    d = raw(np.column_stack([points.real, points.imag]) + noise)
    assert pm.adjusted_rand(pm.cluster(d, arms if is_told else None), truth) == 1


def test_auto_counts_the_parts_of_a_face_though_their_silhouette_is_poor():
    random = np.random.default_rng(0)
    outline = 1.7 * np.exp(1j * random.uniform(0, 2 * np.pi, 200))
    mouth = np.exp(1j * random.uniform(3.6, 5.8, 80))
    points = np.concatenate([outline, mouth, np.repeat([0.6 + 0.5j, -0.6 + 0.5j], 40)])
    values = np.column_stack([points.real, points.imag]) + random.normal(0, 0.06, (360, 2))
    assert pm.adjusted_rand(pm.cluster(raw(values)), np.repeat(range(4), [200, 80, 40, 40])) == 1


def test_a_density_cut_withstands_a_bridge_and_strays():
    random = np.random.default_rng(0)
    clouds = random.normal(size=(200, 2)) + np.repeat([[0, 0], [12, 0]], 100, axis=0)
    bridge = np.column_stack([np.arange(2, 10, 0.3), np.zeros(27)])
    d = raw(np.vstack([clouds, bridge, random.uniform(-15, 25, (12, 2))]))
    assert pm.dendrite(d).cut(2).sizes[1] < 10
    assert (
        pm.adjusted_rand(pm.cluster(d, 2, "density").membership[:200], np.arange(200) // 100) > 0.95
    )


def test_auto_finds_bars_in_noise():
    random, truth = np.random.default_rng(0), np.arange(600) % 3
    bars = random.normal(size=(600, 2)) * [4, 0.25] + truth[:, None] * [0, 2]
    d = raw(np.vstack([bars, random.uniform([-12, -1], [12, 5], (50, 2))]))
    assert pm.dendrite(d).cut(3).sizes[1] < 10
    assert pm.adjusted_rand(pm.cluster(d, 3).membership[:600], truth) > 0.85


def test_a_mixture_parts_groups_that_cross():
    values, truth = np.random.default_rng(0).normal(size=(400, 2)), np.arange(400) % 2
    d = raw(values * np.where(truth[:, None], [1, 0.03], [0.03, 1]) + truth[:, None] * [0.5, 0])
    assert pm.adjusted_rand(pm.cluster(d, 2, "mixture"), truth) > 0.8
    assert pm.adjusted_rand(pm.cluster(d, 2, "kmeans"), truth) < 0.5


def test_clusters_four_deviations_apart_are_found():
    found = [pm.cluster(raw(triangle(150, 4, seed)[0]), 3, "kmeans") for seed in range(5)]
    assert [each.structure for each in found].count("weak") >= 4


def test_a_needless_group_is_unstable_and_its_border_uncertain():
    values, _ = triangle(120, 15)
    right, wrong = (pm.cluster(raw(values), groups, "kmeans") for groups in (3, 4))
    assert right.stability.tolist() == [1, 1, 1] and right.certainty.min() == 1
    assert (wrong.structure, wrong.valleys) == ("weak", 2)
    assert (
        wrong.stability[2:].max() < 0.9 < wrong.stability[:2].min() and wrong.certainty.min() < 0.8
    )


def test_groups_are_described_by_what_marks_them():
    values = np.random.default_rng(0).normal(size=(50, 3))
    values[:20, :2] += [30, -8]
    found = pm.cluster(pm.Table(values, columns=["income", "unemployment", "age"]), 2)
    assert found.descriptions == ("low income, high unemployment", "high income, low unemployment")


def test_missing_pairs_are_bridged():
    values, truth = triangle(60, 12)
    pairs = raw(values).condensed().copy()
    pairs[::4] = np.nan
    found = pm.cluster(pm.Dissimilarities(pairs))
    assert pm.adjusted_rand(found, truth) == 1
    assert "filled-pairs" in [note.code for note in found.notes]


@pytest.mark.parametrize("method", CLUSTERERS)
def test_tiny_and_degenerate_tables(method):
    for values in [5], [1, 2], [3, 3, 3, 3], [0, 0, 0, 9, 9, 9], [0, 1, 3, 7, 20]:
        found = pm.cluster(raw(np.c_[values]), method=method)
        assert found.sizes.min() > 0 and 0 < found.p_value <= 1
        assert found.membership[0] == found.membership[values.count(values[0]) - 1]


def test_impossible_requests_are_refused():
    with pytest.raises(pm.InputError, match="only 2 different objects"):
        pm.cluster(raw([0, 0, 0, 9, 9, 9]), 3)
    with pytest.raises(pm.InputError, match="A hierarchy of 500,000 objects needs"):
        pm.cluster(raw(np.arange(500_000)), 2, "ward")
    with pytest.raises(pm.InputError, match="Give one of"):
        pm.hierarchy(raw([0, 1, 2])).cut()


def test_a_mixture_keeps_its_precision_beside_a_far_group():
    values, truth = triangle(90, 12)
    values[truth == 2] += 1e7
    assert pm.adjusted_rand(pm.cluster(raw(values), 3, "mixture"), truth) == 1


def test_a_summary_lists_the_first_groups_with_what_marks_them():
    lines = pm.cluster(raw(np.arange(140) // 10 * 99 + np.arange(140)), 14).summary().splitlines()
    assert lines[1] == "  1 (10): 1, 2, 3, 4, 5, 6, 7, 8 and 2 more"
    assert lines[2].startswith("    low ") and lines[2].endswith("; stability 1.00")
    assert lines[25] == "  … and 2 more"
