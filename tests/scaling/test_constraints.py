"""Maps that are held to variables or to a sphere."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from shared_data import reference, reference_dissimilarities, reference_table

import proxmap as pm

RANDOM = np.random.default_rng(0)
DESIGN = RANDOM.normal(size=(14, 3))
POINTS = DESIGN @ RANDOM.normal(size=(3, 2))
NAMES = list("abcdefghijklmn")
NOISY = pm.Dissimilarities(pdist(POINTS + RANDOM.normal(0, 0.3, (14, 2))), NAMES)


def test_rectangles_fit_their_design_as_well_as_in_smacof():
    table = reference_table("rectangles")
    d = pm.Dissimilarities(table.values, table.labels)
    found = pm.mds(d, constraint=reference_table("rectangles_design"))
    assert found.stress1 <= 1.001 * reference("models")["rectangles_constrained_ratio_stress1"]


def test_ekmans_colours_fit_a_circle_as_well_as_in_smacof():
    found = pm.mds(reference_dissimilarities("ekman"), constraint="sphere")
    assert found.stress1 <= 1.001 * reference("models")["ekman_on_a_circle_ratio_stress1"]
    assert np.linalg.norm(found.coordinates, axis=1) == pytest.approx(found.radius)


@pytest.mark.parametrize("level", ["ratio", "interval", "spline", "ordinal"])
def test_coordinates_are_the_centred_variables_times_the_coefficients(level):
    found = pm.mds(NOISY, level=level, constraint=DESIGN, starts=4)
    centred = DESIGN - DESIGN.mean(axis=0)
    assert centred @ found.coefficients == pytest.approx(found.coordinates)
    assert found.free.stress1 < found.stress1
    assert found.stress1 == pytest.approx(pm.stress(NOISY, found, level=level).stress1)
    for nudge in 1e-3 * np.random.default_rng(1).normal(size=(6, 3, 2)):
        moved = centred @ (found.coefficients + nudge)
        assert pm.stress(NOISY, moved, level=level).stress1 > found.stress1
    turned = found.rotated(DESIGN[:, 0])
    assert centred @ turned.coefficients == pytest.approx(turned.coordinates)
    assert pm.procrustes(turned, turned.free).rotation == pytest.approx(np.eye(2))


def test_variables_are_joined_by_label_in_any_unit():
    plain = pm.mds(NOISY, constraint=DESIGN, starts=4)
    table = pm.Table((DESIGN * [1e-9, 1, 1e9] + [0, 1e4, 0])[::-1], NAMES[::-1])
    found = pm.mds(NOISY, constraint=table, starts=4)
    assert found.coordinates == pytest.approx(plain.coordinates, abs=1e-5)


def test_a_factor_puts_each_category_on_one_spot():
    found = pm.mds(NOISY, constraint={"kind": list("xyz" * 4 + "xy")}, starts=4)
    assert found.terms == ("kind: y", "kind: z")
    assert np.ptp(found.coordinates[::3], axis=0) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(("dims", "spread"), [(2, 5), (2, 0.2), (3, 5)])
def test_a_planted_sphere_or_arc_is_found(dims, spread):
    points = 1 + spread * np.random.default_rng(dims).normal(size=(15, dims))
    points *= 7 / np.linalg.norm(points, axis=1, keepdims=True)
    found = pm.mds(pm.Dissimilarities(pdist(points)), dims, constraint="sphere")
    assert found.stress1 < 1e-6
    assert np.linalg.norm(found.coordinates, axis=1) == pytest.approx(7, rel=1e-4)


@pytest.mark.parametrize("values", [[2], [1, 1, 1], [0] * 6])
def test_the_smallest_maps_lie_on_a_circle(values):
    found = pm.mds(pm.Dissimilarities(values), constraint="sphere")
    assert pdist(found.coordinates) == pytest.approx(values)
    assert np.linalg.norm(found.coordinates, axis=1) == pytest.approx(found.radius)


def test_resampling_keeps_to_the_constraint():
    order = np.random.default_rng(2).permutation(14)
    d, design = NOISY.take(order), DESIGN[order, :2]
    held = pm.mds(d, constraint=design, starts=4)
    # Free refits would leave the map for the free one, and so differ from their start.
    refitted = held.recipe.refit(d.condensed(), None, held.free.coordinates)
    assert pm.procrustes(held.coordinates, refitted).sum_of_squares < 1e-4
    exact = pm.mds(pm.Dissimilarities(pdist(design), d.labels), constraint=design, starts=1)
    assert pm.jackknife(exact).relative.max() < 1e-3
    test = pm.chance_test(held, permutations=19)
    assert test.observed == pytest.approx(held.stress1, rel=1e-3)
    assert test.expected > 1.1 * pm.chance_test(held.free, permutations=19).expected
    with pytest.raises(pm.InputError, match="would not keep to its `constraint`"):
        held.place(np.ones(14))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraint": "ring"}, "sphere or a table"),
        ({"constraint": "sphere", "dims": 1}, "two `dims`"),
        ({"constraint": "sphere", "solver": "landmarks"}, "needs all pairs"),
        ({"constraint": DESIGN[:, [0, 0]]}, "span 1 dimension.*Set `dims` to 1"),
        ({"constraint": {"name": NAMES}}, "constrain nothing"),
        ({"constraint": {"size": [None, *range(13)]}}, "no value of 'size' for 'a'"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.mds(NOISY, **options)
