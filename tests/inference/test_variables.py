import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.spatial import procrustes as scipy_procrustes
from shared_data import reference, reference_table
from worked import DP, codes

import proxmap as pm
from proxmap.inference.species import weighted_averages
from proxmap.inference.variables import fit_features

RANDOM = np.random.default_rng(0)
POINTS = RANDOM.normal(size=(30, 2)) @ [[2, 1], [0, 1]]
NOISE = RANDOM.normal(size=(30, 4))
LABELS = [f"site {i}" for i in range(30)]
MAP = pm.Table(POINTS, LABELS)


def test_varespec_matches_vegan():
    figures, map = reference("statistics"), reference_table("varespec_map")
    expected = figures["varespec_map_fitted_with_varechem"]
    fitted = pm.fit_variables(map, reference_table("varechem"))
    for name, r_squared in expected["r2"].items():
        assert fitted[name].r_squared == pytest.approx(r_squared, rel=1e-8)
        assert fitted[name].direction == pytest.approx(expected["direction"][name], rel=1e-8)
    heather = weighted_averages(map, reference_table("varespec"))["Callvulg"]
    assert heather == pytest.approx(figures["varespec_map_weighted_average_of_Callvulg"], rel=1e-8)
    misfit = pm.procrustes(map, reference_table("varechem_map")).sum_of_squares
    assert misfit == pytest.approx(
        figures["procrustes_symmetric_ss_varespec_map_with_varechem_map"], rel=1e-8
    )


def test_a_vector_is_the_regression_on_the_objects_that_have_a_value():
    values = POINTS @ [1, -2] + 3 * NOISE[:, 0]
    values[:4] = np.nan
    (_, *slopes), (error,), *_ = np.linalg.lstsq(np.c_[np.ones(26), POINTS[4:]], values[4:])
    fit = pm.fit_variables(MAP, {"depth": values})["depth"]
    assert fit.direction == pytest.approx(slopes / np.linalg.norm(slopes))
    assert fit.r_squared == pytest.approx(1 - error / 26 / values[4:].var())
    assert fit.objects == 26


def test_p_agrees_with_the_f_test_on_normal_data():
    for fit in pm.fit_variables(MAP, NOISE, permutations=9999).vectors:
        assert fit.p_value == pytest.approx((1 - fit.r_squared) ** (27 / 2), abs=0.03)
        assert fit.p_adjusted >= fit.p_value


def test_a_factor_has_centroids_and_the_share_of_permanova():
    side = np.where(POINTS[:, 0] > 0, "east", "west")
    fit = pm.fit_variables(MAP, {"side": side})["side"]
    assert fit.centroids == pytest.approx(np.array([POINTS[side == s].mean(0) for s in fit.levels]))
    test = pm.permanova(pm.dissimilarities(MAP, standardize="none"), side)
    assert (fit.r_squared, fit.p_value) == pytest.approx((test.r_squared, 0.001))


def test_variables_are_joined_by_label_in_any_order_and_unit():
    frame = pd.DataFrame({"x": NOISE[:, 0], "kind": list("abc") * 10}, index=LABELS)
    expected = pm.fit_variables(MAP, frame).to_pandas()
    moved = frame.assign(x=frame.x * 1e-150).sample(frac=1, random_state=0)
    found = pm.fit_variables(pm.Table(POINTS[::-1] * 1e150, LABELS[::-1]), moved).to_pandas()
    pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(pm.InputError, match="no entry for 1 label: site 0"):
        pm.fit_variables(MAP, frame[1:])


def test_a_first_column_of_site_numbers_is_the_key():
    frame = pd.DataFrame({"site": np.arange(30) + 101, "x": POINTS[:, 0]})
    fitted = pm.fit_variables(pm.Table(POINTS, frame.site), frame[::-1].reset_index(drop=True))
    assert [(fit.name, round(fit.r_squared, 9)) for fit in fitted.ranked] == [("x", 1)]


def test_features_alone_are_fitted_without_remarks():
    map = pm.classical(pm.Table(NOISE))
    features, whole = fit_features(map), pm.fit_variables(map)
    pd.testing.assert_frame_equal(features.to_pandas(), whole.to_pandas())
    assert (codes(features), codes(whole)) == (set(), {"own-features"})
    assert fit_features(pm.classical(DP)) is None


def test_the_maps_own_features_get_no_p_value_under_any_name():
    map = pm.classical(pm.dissimilarities(NOISE, weights=[1, 1, 1, 0]))
    own = pm.fit_variables(map)
    assert [fit.p_value for fit in own.vectors] == [None] * 3 and "own-features" in codes(own)
    mixed = pm.fit_variables(map, {"renamed": 32 + 1.8 * NOISE[:, 0], "unused": NOISE[:, 3]})
    assert mixed["renamed"].p_value is None and mixed["unused"].p_value > 0.01


def test_what_cannot_be_fitted_is_named():
    columns = {"flat": np.full(30, 0.3), "names": LABELS, "rare": [1, 2, 3] + [None] * 27}
    fitted = pm.fit_variables(MAP, columns)
    assert not fitted.ranked and "flat, rare, names" in fitted.notes[0]
    with pytest.raises(pm.InputError, match="needs `variables`"):
        pm.fit_variables(pm.classical(DP))


def test_a_spare_axis_takes_no_part():
    fit = pm.fit_variables(np.c_[POINTS, np.zeros(30)], {"x": POINTS[:, 0]})["x"]
    assert fit.direction == pytest.approx([1, 0, 0])


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_weighted_averages(form):
    counts = np.c_[np.random.default_rng(1).poisson(1, (30, 2)), np.zeros(30)]
    found = weighted_averages(MAP, pm.Table(form(counts[::-1]), LABELS[::-1]))
    assert found["X2"] == pytest.approx(np.average(POINTS, axis=0, weights=counts[:, 1]))
    assert found.columns == ["X1", "X2"] and codes(found) == {"absent-species"}
    with pytest.raises(pm.InputError, match="negative"):
        weighted_averages(MAP, form(NOISE))


def test_procrustes_undoes_a_motion_by_label():
    turned = 1e150 * (POINTS @ [[0.6, 0.8], [0.8, -0.6]] + 5)
    laid = pm.procrustes(pm.Table(POINTS[3:], LABELS[3:]), pm.Table(turned[::-1], LABELS[::-1]))
    assert laid.coordinates == pytest.approx(POINTS[::-1])
    assert np.isnan(laid.residuals).sum() == 3 and "site 0, site 1, site 2" in laid.notes[0]
    assert laid.correlation == pytest.approx(1)


def test_procrustes_matches_scipy_either_way_and_pads_axes():
    other = np.c_[POINTS, np.zeros(30)] + NOISE[:, :3]
    expected = scipy_procrustes(np.c_[POINTS, np.zeros(30)], other)[2]
    assert pm.procrustes(POINTS, other).sum_of_squares == pytest.approx(expected)
    rigid = pm.procrustes(other, POINTS, scale=False)
    assert (rigid.sum_of_squares, rigid.scale) == pytest.approx((expected, 1))


def test_procrustes_refuses_maps_without_common_labels():
    with pytest.raises(pm.InputError, match="share 0 labels"):
        pm.procrustes(MAP, pm.Table(POINTS, [label.upper() for label in LABELS]))
