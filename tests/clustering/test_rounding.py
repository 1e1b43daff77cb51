import numpy as np
import pytest

import proxmap as pm

SIDE = np.arange(150) % 2


def noise(kind, seed=0):
    random = np.random.default_rng(seed)
    steps = random.integers(1, 6, 150) if kind == "ratings" else random.poisson(1, 150)
    return np.c_[steps, random.normal(size=150)]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("ratings", {}),
        ("ratings", {"measure": "gower"}),
        ("counts", {"measure": "manhattan"}),
        ("counts", {"transform": "log1p"}),
    ],
)
def test_steps_alone_make_no_groups(kind, options):
    table = pm.Table(noise(kind) + np.array([0, 9]))
    assert pm.cluster(pm.dissimilarities(table, **options)).structure == "none"


@pytest.mark.parametrize("groups", [None, 2])
def test_real_groups_are_not_cut_at_the_steps(groups):
    found = pm.cluster(pm.Table(noise("ratings") + np.outer(SIDE, [0, 8])), groups)
    assert found.structure != "none" and pm.adjusted_rand(found, SIDE) == 1


def test_a_column_of_two_values_still_splits():
    found = pm.cluster(pm.Table(np.c_[noise("ratings") + np.outer(SIDE, [0, 1]), SIDE]))
    assert (found.structure, pm.adjusted_rand(found, SIDE)) == ("clear", 1)


def test_polarised_ratings_are_groups_and_equal_rows_stay_together():
    values = np.random.default_rng(0).normal(1.7 + 2.6 * SIDE, 0.7, (2, 150)).T.round().clip(1, 5)
    for method in "auto", "density":
        found = pm.cluster(pm.Table(values), 2, method)
        assert found.structure != "none" and pm.adjusted_rand(found, SIDE) > 0.8
        assert found.assign(values).tolist() == found.membership.tolist()


def test_the_spread_does_not_depend_on_order_or_unit():
    values = noise("ratings")
    found, other = pm.cluster(pm.Table(values)), pm.cluster(pm.Table(values[::-1, ::-1] / 7 + 3))
    assert other.p_value == pytest.approx(found.p_value)
    assert pm.adjusted_rand(found, other.membership[::-1]) == 1


def as_matrix(values, measure):
    return pm.Dissimilarities(pm.dissimilarities(pm.Table(values), measure).condensed())


@pytest.mark.parametrize(
    ("measure", "items", "n"),
    [("braycurtis", 1, 250), ("canberra", 2, 250), ("canberra", 3, 600), ("cosine", 2, 250)],
)
def test_the_unequal_steps_of_a_matrix_make_no_groups(measure, items, n):
    answers = np.random.default_rng(3).integers(1, 6, (n, items))
    assert pm.cluster(as_matrix(answers, measure), 2, "ward").structure == "none"


def test_groups_one_step_apart_touch_and_those_further_apart_do_not():
    levels = np.repeat([1, 2, 3, 4, 5, 6, 7], [30, 90, 30, 12, 30, 90, 30])
    touching, parted = (
        pm.cluster(as_matrix(x, "euclidean"), 2) for x in (levels, levels + 4 * (levels > 4))
    )
    assert (touching.structure, parted.structure) == ("weak", "clear")


def test_a_far_pile_of_copies_is_a_group():
    values = np.random.default_rng(0).normal(size=(150, 2))
    values[:40] = 7
    found = pm.cluster(as_matrix(values, "euclidean"))
    assert (found.structure, found.sizes.tolist()) == ("clear", [110, 40])


def test_three_piles_of_copies_are_not_called_a_convenience():
    rows = np.repeat([[0, 0, 1], [4, 1, 7], [9, 8, 2.5]], 20, axis=0)
    verdict = pm.analyze(rows, method="classical", permutations=1).groups.summary()
    assert "copies of only 3 different ones, in groups of 20 each" in verdict
    assert "convenience" not in verdict


def test_negative_zeros_are_copies_too():
    values = np.random.default_rng(0).normal(size=(20, 2)) + 9 * SIDE[:20, None]
    plain = as_matrix(np.repeat(values, 3, axis=0), "euclidean")
    signed = pm.Dissimilarities(np.where(plain.condensed() == 0, -0.0, plain.condensed()))
    found, expected = pm.cluster(signed, 2), pm.cluster(plain, 2)
    assert (found.groups, found.p_value) == (expected.groups, expected.p_value)
