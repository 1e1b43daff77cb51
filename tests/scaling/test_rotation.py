"""Turning a map to a target or a variable."""

import numpy as np
import pytest
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.distance import pdist

import proxmap as pm

ROWS = np.random.default_rng(0).normal(size=(40, 4)) * [4, 3, 2, 1]
TABLE = pm.Table(ROWS, [f"r{row}" for row in range(40)])
D = pm.dissimilarities(TABLE, standardize="none")


def test_a_target_gives_procrustes_rotation_whatever_its_order_size_and_gaps():
    found, target = pm.classical(D, 3), ROWS[:, [2, 0, 1]]
    shared = found.coordinates[5:] - found.coordinates[5:].mean(axis=0)
    expected = found.coordinates @ orthogonal_procrustes(shared, target[5:])[0]
    turned = found.rotated(to=pm.Table(9 + 100 * target[:4:-1], TABLE.labels[:4:-1]))
    assert turned.coordinates == pytest.approx(expected)
    assert turned.axis_eigenvalues == pytest.approx((expected**2).sum(axis=0))
    assert turned.rotated(found).coordinates == pytest.approx(found.coordinates)


def test_a_variable_runs_along_the_first_axis_and_the_rest_are_principal():
    found, variable = pm.mds(D, 3, starts=1), ROWS[:, 1] - ROWS[:, 2]
    turned = found.rotated(to=variable)
    assert pdist(turned.coordinates) == pytest.approx(pdist(found.coordinates))
    (arrow,) = pm.fit_variables(turned, variable, permutations=1).vectors
    assert arrow.direction == pytest.approx([1, 0, 0])
    assert f"r² = {arrow.r_squared:.2f}" in turned.notes[-1]
    spread = np.cov(turned.coordinates[:, 1:].T)
    assert spread[0, 1] == pytest.approx(0, abs=1e-9) and spread[0, 0] > spread[1, 1]
    assert turned.rotated(variable).coordinates == pytest.approx(turned.coordinates)


@pytest.mark.parametrize(
    "fit",
    [
        pm.classical,
        lambda d: pm.mds(d, starts=1),
        lambda d: pm.mds(d, starts=1, solver="landmarks"),
    ],
)
def test_new_objects_land_on_the_turned_axes(fit, tmp_path):
    found, new = fit(D), ROWS[:6] * 0.7 + 0.5
    turned = found.rotated(to=ROWS[:, 0] - ROWS[:, 1])
    rotation = np.linalg.lstsq(found.coordinates, turned.coordinates)[0]
    pm.save_map(found, tmp_path / "plain")
    pm.save_map(turned, tmp_path / "turned")
    later = pm.load_map(tmp_path / "plain").rotated(turned)
    for each in turned, pm.load_map(tmp_path / "turned"), later:
        assert each.place(new) == pytest.approx(found.place(new) @ rotation, abs=1e-4)


@pytest.mark.parametrize(
    ("to", "message"),
    [(np.ones(40), "values that vary"), (["a", "b"] * 20, "holds text"), ("X1", "not the name")],
)
def test_refusals(to, message):
    with pytest.raises(pm.InputError, match=message):
        pm.classical(D).rotated(to)


def test_indscals_axes_stay():
    with pytest.raises(pm.InputError, match="cannot be turned"):
        pm.indscal(pm.example("drinks"), starts=1).rotated(range(10))
