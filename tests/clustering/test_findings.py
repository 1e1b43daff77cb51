import pickle

import numpy as np
import pytest
from shared_data import reference_dissimilarities
from sklearn.datasets import load_iris, make_moons
from worked import CITIES, V, codes

import proxmap as pm
from proxmap.clustering.cluster import CLUSTERERS
from proxmap.clustering.clusterer import Clusterer, GroupingTask, Proposal
from proxmap.clustering.search import find_groups
from proxmap.clustering.space import Space
from proxmap.clustering.structure import SIMULATIONS, sequential_p_value, structure_test


def raw(values, labels=None):
    return pm.dissimilarities(pm.Table(values, labels), standardize="none")


def planted(sizes, features, apart=12, spreads=1, seed=0):
    truth = np.repeat(np.arange(len(sizes)), sizes)
    random = np.random.default_rng(seed)
    values = (
        random.normal(size=(len(truth), features)) * np.resize(spreads, len(sizes))[truth, None]
    )
    values[:, :2] += np.column_stack([truth % 7, truth // 7]) * apart
    return values, truth


def turnover(random):
    sites = np.linspace(0, 8, 40)[:, None]
    counts = random.poisson(20 * np.exp(-((sites - np.linspace(-1, 9, 40)) ** 2) / 2))
    return pm.dissimilarities(pm.Table(counts), "braycurtis")


STRUCTURELESS = {
    "normal in 2": lambda random: raw(random.normal(size=(100, 2))),
    "uniform in 2": lambda random: raw(random.random((200, 2))),
    "normal in 10": lambda random: raw(random.normal(size=(60, 10))),
    "skewed": lambda random: raw(random.lognormal(size=(150, 3))),
    "gradient": lambda random: raw(random.random((120, 1)) * [5, 3] + random.random((120, 2)) / 9),
    "even steps": lambda random: raw(np.arange(30) * random.random()),
    "ratings": lambda random: raw(random.integers(1, 6, size=(400, 2))),
    "circle": lambda random: raw(np.sin(random.random((150, 1)) * 2 * np.pi + [0, np.pi / 2])),
    "species turnover": turnover,
}


@pytest.mark.parametrize("kind", STRUCTURELESS)
def test_structureless_data_is_called_so(kind):
    first, *others = (STRUCTURELESS[kind](np.random.default_rng(seed)) for seed in range(3))
    found = find_groups(first)
    assert found.structure == "none"
    assert "no clear group structure" in " ".join(found.verdict)
    assert min(structure_test(GroupingTask.of(d, 0).core, 0) for d in others) > 0.05


@pytest.mark.parametrize(
    "options",
    [
        {"sizes": [30, 30, 30], "features": 2},
        {"sizes": [8, 8, 8], "features": 5},
        {"sizes": [400, 60, 12], "features": 10},
        {"sizes": [50, 50, 50], "features": 3, "spreads": [2, 0.2, 1], "apart": 16},
        {"sizes": [20] * 30, "features": 2},
        {"sizes": [2] * 10, "features": 2, "apart": 100},
        {"sizes": [4] * 150, "features": 2, "apart": 50},
    ],
)
def test_planted_groups_are_found(options):
    values, truth = planted(**options)
    found = find_groups(raw(values))
    assert found.structure == "clear"
    assert pm.adjusted_rand(found.grouping, truth) == 1
    assert f"{len(options['sizes'])} distinct groups" in found.verdict[0]


def test_groups_that_touch_are_real_but_weak():
    values, truth = planted([100, 100], 2, apart=4)
    found = find_groups(raw(values))
    assert (found.structure, len(found.grouping.names)) == ("weak", 2)
    assert pm.adjusted_rand(found.grouping, truth) > 0.85
    assert "real but touching" in found.verdict[0]


def test_groups_need_not_be_round():
    values, truth = make_moons(300, noise=0.04, random_state=0)
    found = find_groups(raw(values))
    assert (found.structure, pm.adjusted_rand(found.grouping, truth)) == ("clear", 1)


@pytest.mark.parametrize("standardize", ["zscore", "none"])
def test_iris_has_setosa_and_the_rest(standardize):
    iris = load_iris()
    table = pm.Table(iris.data, columns=iris.feature_names)
    found = find_groups(pm.dissimilarities(table, standardize=standardize))
    assert (found.structure, pm.adjusted_rand(found.grouping, iris.target > 0)) == ("clear", 1)
    assert "differ most in petal length" in found.verdict[-1]


def test_outliers_at_several_scales_are_named_and_hide_nothing():
    values, truth = planted([30, 30, 30], 2)
    labels = [*map(str, range(90)), "far", "farther"]
    found = find_groups(raw(np.vstack([values, [[0, 200], [-9000, 0]]]), labels))
    assert found.outliers == ("far", "farther")
    assert pm.adjusted_rand(found.grouping.membership[:90], truth) == 1
    assert "92 objects fall into 3 distinct groups" in found.verdict[0]
    assert "far and farther" in found.verdict[1]
    assert found.grouping.certainty.tolist() == [1] * 90 + [0] * 2


def test_states_do_not_end_as_49_and_alaska():
    found = find_groups(reference_dissimilarities("states"))
    assert found.outliers == ("Alaska",)
    assert "as an outlier: Alaska" in " ".join(found.verdict)
    assert find_groups(reference_dissimilarities("states"), groups=4).grouping.sizes.min() >= 3
    assert found.candidates[0].grouping.sizes.tolist() == [49, 1]
    assert found.grouping.sizes[1] >= 5


def test_the_colour_circle_has_no_groups():
    assert find_groups(reference_dissimilarities("ekman")).structure == "none"


def test_methods_stand_side_by_side():
    table = find_groups(V, rule="natural").to_dict()
    assert table["sizes"] == ["6, 1, 1, 1", "4, 2, 1, 1, 1", "9", "3, 3, 2, 1"]
    assert table["chosen"] == [False, True, False, False]
    assert table["silhouette"][1::2] == pytest.approx([0.194084, 0.327790], abs=1e-6)
    assert table["agreement"][1::2] == pytest.approx([1, 0.467980], abs=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"groups": 3}, {"threshold": 5}, {"rule": "gap"}, {"min_size": 2}, {"groups": 1}],
)
def test_a_requested_cut_is_taken(options):
    method = "dendrite" if "groups" in options else None
    found = find_groups(V, method=method, radius=5, **options)
    assert found.grouping.groups == pm.dendrite(V).cut(**options).groups
    assert found.balls.radius == 5
    assert found.verdict[0].startswith("The requested cut")
    assert sum(candidate.chosen for candidate in found.candidates) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"radius": 0.5},
        {"radius": "deviation", "deviations": 0.5},
        {"tie": "origin"},
        {"inclusive": True},
        {"recompute_radius": True},
    ],
)
def test_an_option_of_the_balls_chooses_them(options):
    d = raw(np.random.default_rng(4).random((30, 2)))
    found = find_groups(d, **options)
    assert found.requested
    assert found.grouping.groups == pm.balls(d, **options).groups != pm.balls(d).groups


def test_deviations_move_the_cut():
    found = find_groups(V, rule="deviation", deviations=1)
    assert found.grouping.sizes.tolist() == [7, 1, 1]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"deviations": 1}, "`deviations` has no effect unless"),
        ({"rule": "gap", "inclusive": True}, "`inclusive` has no effect on the dendrite"),
        ({"method": "balls", "groups": 2}, "`groups` has no effect on the balls"),
        ({"method": "tree"}, "Choose from: auto, dendrite, balls"),
        ({"method": "ward", "min_size": 2}, "`min_size` has no effect on the method ward"),
    ],
)
def test_an_option_without_effect_is_refused(options, words):
    with pytest.raises(pm.InputError, match=words):
        find_groups(V, **options)


@pytest.mark.parametrize("method", CLUSTERERS)
def test_every_clusterer_finds_plain_groups_in_any_unit_and_order(method):
    values, truth = planted([12, 9, 7], 2, apart=40)
    # A lone object makes the default radius of the balls wider than the groups.
    values, truth = np.vstack([values, [0, 15]]), np.append(truth, 3)
    order = np.random.default_rng(0).permutation(29)
    found = find_groups(raw(values, range(29)), method=method)
    moved = find_groups(raw(values[order] * 1e-9, order), method=method)
    assert found.chosen.clusterer.name == method and found.outliers == ("28",)
    assert pm.adjusted_rand(found.grouping.membership[:28], truth[:28]) == 1
    assert moved.grouping.groups == found.grouping.groups


def test_a_new_clusterer_is_compared_chosen_and_worded(monkeypatch):
    def runs(task, groups=2):
        membership = np.arange(len(task.d)) * groups // len(task.d)
        names = tuple("abc"[:groups])
        found = pm.Grouping(labels=task.d.labels, membership=membership, names=names, method="runs")
        return Proposal(found, (found,))

    new = Clusterer(name="runs", candidates=runs, also_reads=("groups",), opening="The runs give")
    monkeypatch.setitem(CLUSTERERS, new.name, new)
    found = find_groups(V, method="runs", groups=3)
    assert found.to_dict()["chosen"] == [False] * 4 + [True]
    assert found.verdict[0].startswith("The runs give 3 groups of 3 each")
    assert found.cut.groups == pm.dendrite(V).cut().groups


def test_findings_are_frozen_and_can_be_pickled():
    found = find_groups(raw(np.vstack([planted([20, 20], 2)[0], [0, 500]])))
    diagram = pm.czekanowski(V)
    parts = found.grouping, found.assessment, found.cut, found.balls, found.tree.arcs
    for record in *parts, diagram:
        fields = [getattr(record, name) for name in record.__dataclass_fields__]
        assert {each.flags.writeable for each in fields if isinstance(each, np.ndarray)} == {False}
    assert not found.variance_shares.flags.writeable
    copy = pickle.loads(pickle.dumps(found))
    assert (copy.cut.groups, copy.balls.groups) == (found.cut.groups, found.balls.groups)


def test_an_outlier_lies_beyond_a_clear_gap():
    near, far = (find_groups(raw([*range(20), end])) for end in (20.2, 40))
    assert (near.outliers, far.outliers) == ((), ("21",))
    assert "only sets apart object 21" in find_groups(raw([*range(20), 40]), rule="gap").verdict[1]


def test_a_requested_cut_is_judged():
    d = raw(planted([60, 60], 2)[0])
    assert find_groups(d, groups=2).structure == "clear"
    assert find_groups(d, groups=3, min_size=10).structure == "weak"
    assert find_groups(raw(np.arange(40)), groups=2, min_size=10).structure == "none"


@pytest.mark.parametrize(
    ("d", "words"),
    [
        (pm.Dissimilarities([[0]]), "only one object"),
        (pm.Dissimilarities([4]), "2 objects are too few"),
        (pm.Dissimilarities([1, 5, 5]), "3 objects are too few"),
        (CITIES, "5 objects are too few"),
        (pm.Dissimilarities(np.zeros(6)), "Dissimilarities of 0 link all 4 objects"),
        (pm.Dissimilarities([1, None, None, None, None, 2]), "split the objects into 2 parts"),
        (pm.Dissimilarities([None, None, None]), "split the objects into 3 parts"),
    ],
)
def test_small_cases_get_a_true_verdict(d, words):
    found = find_groups(d)
    assert words in found.verdict[0]
    assert len(found.verdict) <= 3 and "nan" not in repr(found)


@pytest.mark.parametrize("seed", range(4))
def test_findings_ignore_unit_order_and_storage(seed):
    random = np.random.default_rng(seed)
    values = np.round(planted([25, 20, 15], 3, apart=2 + 2 * seed, seed=seed)[0])
    expected = find_groups(raw(values, range(60)))
    for unit in 1e-150, 0.1, 1e150:
        order = random.permutation(60)
        d = raw((values[order] + 1000) * unit, order)
        for found in find_groups(d), find_groups(pm.Dissimilarities(d.square(), order)):
            assert found.grouping.groups == expected.grouping.groups
            assert found.assessment.medoids == expected.assessment.medoids
            assert found.verdict[0] == expected.verdict[0]


def test_a_large_table_is_sampled_and_keeps_its_rare_cluster():
    values, truth = planted([15_000, 10_000, 25, 1], 3, apart=30)
    values[-1] = 900
    found = find_groups(raw(values))
    assert len(found.sample) == len(found.tree.labels) == 5000
    assert pm.adjusted_rand(found.grouping.membership[:-1], truth[:-1]) == 1
    assert found.outliers == ("25026",)
    assert "sampled-groups" in codes(found)
    assert "in a sample of 5,000" in found.verdict[0]


@pytest.mark.parametrize("sites", [12, 24, 60])
def test_chance_gaps_in_a_long_gradient_are_not_groups(sites):
    called = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        offsets = 16 * random.random((sites, 1)) - np.linspace(-1, 17, 40)
        counts = pm.Table(random.poisson(20 * np.exp(-(offsets**2) / 2)))
        called += structure_test(Space.of(pm.dissimilarities(counts, "braycurtis")), 0) <= 0.05
    assert called <= 3


def test_real_gaps_in_a_gradient_are_groups():
    random, truth = np.random.default_rng(0), np.arange(24) % 3
    offsets = (4 * truth + random.normal(2, 0.3, 24))[:, None] - np.linspace(-1, 13, 40)
    counts = pm.Table(random.poisson(20 * np.exp(-(offsets**2) / 2)))
    found = find_groups(pm.dissimilarities(counts, "braycurtis"))
    assert (found.structure, pm.adjusted_rand(found.grouping, truth)) == ("clear", 1)


@pytest.mark.parametrize("features", [2, 6])
def test_large_clusters_are_not_split(features):
    values, truth = planted([334, 335, 331], features, seed=1)
    assert pm.adjusted_rand(find_groups(raw(values)).grouping, truth) == 1


def test_the_cultivars_of_wine_are_found():
    found = find_groups(pm.dissimilarities(pm.example("wine")))
    assert found.structure == "weak" and found.p_value <= 0.05
    assert pm.adjusted_rand(found.grouping, pm.example("wine").metadata["cultivar"]) > 0.9


def test_the_seed_does_not_decide_about_wine():
    space = Space.of(pm.dissimilarities(pm.example("wine")))
    assert max(structure_test(space, seed) for seed in range(3)) < 0.04


def test_sequential_simulation_keeps_its_level_and_stops_early():
    random, spent = np.random.default_rng(0), []

    def tallies(chance):
        steps = np.diff(SIMULATIONS, prepend=0)
        matches = random.binomial(steps, chance).cumsum()
        for step, *tally in zip(steps, matches, SIMULATIONS, strict=True):
            spent.append(step)
            yield tally

    def rejects(*chances):
        return sequential_p_value([tallies(chance) for chance in chances], 0.04) <= 0.04

    # Without groups, the chance that a simulation matches the data is uniform.
    assert np.mean([rejects(p) for p in np.linspace(0, 1, 4000)]) == pytest.approx(0.04, abs=0.003)
    assert sum(spent) / 4000 < 100
    assert np.mean([rejects(0.02, 0.001) for _ in range(500)]) > 0.99
    assert np.mean([rejects(0.001, 0.07) for _ in range(500)]) < 0.01


def test_a_long_bent_gradient_of_many_sites_is_not_grouped():
    random = np.random.default_rng([31, 1])
    offsets = 4 * random.random((1000, 1)) - np.linspace(-1, 5, 40)
    counts = pm.Table(random.poisson(20 * np.exp(-(offsets**2) / 2)))
    assert structure_test(Space.of(pm.dissimilarities(counts, "braycurtis")), 0) > 0.05


def test_a_rare_far_cluster_hides_no_groups_and_makes_none():
    for apart, count in (4, 3), (0, 2):
        values, truth = planted([110, 110, 8], 5, apart=apart, seed=1)
        values[truth == 2, 4] += 40
        assert len(pm.cluster(raw(values)).names) == count


def test_an_outlier_does_not_decide_in_what_the_groups_differ():
    values = np.vstack([planted([30, 30], 3)[0], [[0, 0, 500]]])
    found = find_groups(
        pm.dissimilarities(pm.Table(values, columns=["apart", "b", "odd"]), standardize="none")
    )
    assert found.outliers == ("61",)
    assert "differ most in apart, accounting" in found.verdict[-1]


def test_the_categories_and_dates_that_split_the_groups_describe_them():
    random, half = np.random.default_rng(0), np.arange(60) < 30
    texts = {
        "soil": np.where(half, "peat", "sand").tolist(),
        "sown": [f"{2000 + 20 * int(x)}-05-{at % 28 + 1:02}" for at, x in enumerate(half)],
        "plot": [f"p{at}" for at in random.integers(25, size=60)],
    }
    table = pm.Table(random.normal(size=(60, 2)), metadata=texts)
    found = find_groups(pm.dissimilarities(table, "gower"), groups=2)
    assert set(found.grouping.descriptions) == {"soil peat, high sown", "soil sand, low sown"}
    assert "differ most in soil and sown, accounting for 100% and 99%" in found.verdict[-1]


def test_groups_are_described_by_the_transformed_table():
    random, half = np.random.default_rng(0), np.arange(40) < 20
    shares = np.where(half[:, None], [0.2, 0.8], [0.8, 0.2]) + random.uniform(0, 0.02, (40, 2))
    # By the counts alone, one group would be high in both species.
    counts = shares * np.where(half, 10_000, 100)[:, None]
    d = pm.dissimilarities(
        pm.Table(counts, columns=["ant", "bee"]), "braycurtis", transform="shares"
    )
    assert set(pm.cluster(d, 2).descriptions) == {"low ant, high bee", "high ant, low bee"}
