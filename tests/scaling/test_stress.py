import numpy as np
import pandas as pd
import pytest
import scaling_twins as twin
from scipy.spatial.distance import pdist, squareform
from worked import CITIES, DP, START, P

import proxmap as pm
from proxmap.core.arrays import tie_ranks
from proxmap.scaling import monotone
from proxmap.scaling.pairs import EQUAL
from proxmap.scaling.transformations import TRANSFORMATIONS

TEXTBOOK_D = np.array(
    [1.3172, 3.0824, 2.3635, 1.1783, 0.3942, 3.1866, 1.9041, 1.1428, 1.4483, 2.1096]
)


def test_textbook_pav_and_its_figures():
    d, rises = TEXTBOOK_D, np.ones(10, bool)
    fitted = monotone.monotone_fit(d, EQUAL, rises, pool_ties=False)
    assert fitted == pytest.approx([1.3172, *[1.7546] * 4, *[1.92045] * 4, 2.1096])
    misfit = ((d - fitted) ** 2).sum()
    assert np.sqrt(misfit / (d**2).sum()) == pytest.approx(0.410721, abs=1e-6)
    assert np.sqrt(misfit / d.var() / 10) == pytest.approx(0.972051, abs=1e-6)
    assert np.corrcoef(d, fitted)[0, 1] ** 2 == pytest.approx(0.055118, abs=1e-6)
    w = 1 / np.sort(CITIES.condensed())
    fitted = monotone.monotone_fit(d, w, rises, pool_ties=False)
    assert np.sqrt(w @ (d - fitted) ** 2 / (w @ d**2)) == pytest.approx(0.402227, abs=1e-6)
    assert d[5:].mean() == pytest.approx(1.95828)  # the textbook pools these, and prints 1.9447


def test_textbook_start_has_the_textbook_figures():
    assert pdist(START)[CITIES.condensed().argsort()] == pytest.approx(TEXTBOOK_D, abs=2e-4)
    fit = pm.stress(CITIES, START, level="ordinal", weights=-1)
    figures = fit.stress1, fit.stress2, fit.r_squared, fit.energy
    assert figures == pytest.approx((0.410721, 0.972051, 0.055118, 0.402227), abs=5e-5)
    assert (fit.quotient, fit.guide) == (1, "very poor")


@pytest.mark.parametrize(("level", "ties"), twin.SETTINGS)
@pytest.mark.parametrize(("objects", "grades", "gaps"), [(9, 0, 0), (40, 5, 0.2), (400, 300, 0.1)])
def test_figures_match_their_formulas(level, ties, objects, grades, gaps):
    random = np.random.default_rng(objects)
    delta = twin.random_pairs(objects, objects, grades, gaps)
    points = np.random.default_rng(objects).normal(size=(objects, 4))[:, :3]
    weights = random.uniform(0.1, 3, len(delta))
    fit = pm.stress(pm.Dissimilarities(delta), points, level=level, ties=ties, weights=weights)
    seen = ~np.isnan(delta)
    d = pdist(points)[seen]
    fitted = twin.disparities(delta[seen], d, np.ones(len(d)), level, ties)
    assert fit.stress1 == pytest.approx(twin.stress(delta, points, level, ties), rel=1e-11)
    assert fit.energy == pytest.approx(twin.stress(delta, points, level, ties, weights), rel=1e-11)
    assert fit.stress2 == pytest.approx(np.sqrt(((d - fitted) ** 2).mean() / d.var()), rel=1e-10)
    assert fit.r_squared == pytest.approx(np.corrcoef(d, fitted)[0, 1] ** 2, rel=1e-10)
    assert fit.quotient == seen.sum() / (objects * 3)
    listed = TRANSFORMATIONS[level](ties).pair_fit(pm.Dissimilarities(delta), points, weights)
    expected = twin.disparities(delta[seen], d, weights[seen], level, ties)
    assert listed.disparities[seen] == pytest.approx(expected, rel=1e-9)
    assert np.isnan(listed.disparities[~seen]).all()


def test_pair_order_matches_a_plain_sort_on_values_that_differ_in_late_digits():
    random = np.random.default_rng(0)
    values = random.integers(3, size=300_000) + random.integers(500, size=300_000) * 1e-11
    values[:1000] = 1 + np.arange(1000) * 3e-9
    order = monotone.order_pairs(values)
    assert np.array_equal(values[order.positions], np.sort(values))
    assert np.array_equal(order.rises.cumsum() - 1, tie_ranks(values)[order.positions])


@pytest.mark.parametrize("size", [1e-150, 1, 1e150])
def test_stress_ignores_size_position_and_turn(size):
    moved = (np.array(START) @ [[0.6, 0.8], [0.8, -0.6]] + 100) * size
    assert pm.stress(CITIES, moved).stress1 == pytest.approx(pm.stress(CITIES, START).stress1)


def test_coordinates_are_joined_by_label():
    frame = pd.DataFrame(P.values, index=list(P.labels)).iloc[::-1]
    assert pm.stress(DP, frame).stress1 < 1e-15


def test_a_large_square_is_read_in_place(monkeypatch):
    delta = twin.random_pairs(30, 1)
    points = np.random.default_rng(1).normal(size=(30, 2))
    monkeypatch.setattr("proxmap.core.dissimilarities.COPIED_BYTES", 0)
    assert pm.stress(squareform(delta), points).stress1 == pytest.approx(
        twin.stress(delta, points, "ratio")
    )


def test_pairs_of_a_large_table_are_computed_on_demand(monkeypatch):
    rows = np.random.default_rng(1).normal(size=(400, 3))
    monkeypatch.setattr("proxmap.scaling.pairs._STORED_PAIRS", 0)
    d = pm.dissimilarities(rows, standardize="none")
    assert pm.stress(d, rows[:, :2]).stress1 == pytest.approx(
        twin.stress(pdist(rows), rows[:, :2], "ratio")
    )
    assert "_triangle" not in vars(d)


@pytest.mark.parametrize(
    ("coordinates", "message"),
    [
        (np.zeros((6, 2)), "one spot"),
        (np.ones((5, 2)), "a row for each of 6"),
        ([[0, 0], [1, 1], [np.nan, 2], [3, 3], [4, 4], [5, 5]], "no finite position for 'C'"),
    ],
)
def test_unusable_coordinates_are_refused(coordinates, message):
    with pytest.raises(pm.InputError, match=message):
        pm.stress(DP, coordinates)
