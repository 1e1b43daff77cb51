import numpy as np
import pytest
import scaling_twins as twin
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist, squareform
from worked import CITIES, START, codes

import proxmap as pm


def test_the_textbooks_start_sticks_although_zero_can_be_reached():
    found = pm.shepard_kruskal(CITIES, start=START, step=0.2, max_iter=100)
    assert found.history[:3] == pytest.approx([0.410714, 0.322439, 0.250737], abs=1e-6)
    assert found.stress1 == pytest.approx(0.157346, abs=1e-6)
    assert found.stress1 == pytest.approx(found.history[-1], abs=1e-12)
    assert pm.mds(CITIES, level="ordinal").stress1 < 1e-9


def test_the_default_step_never_raises_stress_where_the_textbooks_diverges():
    d = pm.Dissimilarities(twin.random_pairs(25, 0, gaps=0.1))
    assert np.diff(pm.shepard_kruskal(d).history).max() <= 1e-12
    assert "diverged" in codes(pm.shepard_kruskal(d, step=0.2))


def test_an_early_stop_is_said():
    found = pm.shepard_kruskal(CITIES, start=START, max_iter=2)
    assert (found.converged, found.iterations, len(found.history)) == (False, 2, 3)


@pytest.mark.parametrize("pairs", [[], [5], [0, 0, 0]])
def test_tiny_and_identical_data(pairs):
    found = pm.shepard_kruskal(pm.Dissimilarities(pairs))
    assert found.stress1 == 0 and np.isfinite(found.coordinates).all()


@pytest.mark.parametrize("power", [None, -1])
def test_the_recorded_moves_follow_the_formula(power):
    found = pm.shepard_kruskal(CITIES, start=START, step=0.2, max_iter=3, weights=power)
    assert found.path[0] == pytest.approx(np.array(START)) and found.moves.shape == (3, 5, 2)
    deltas = CITIES.condensed()
    order, w = np.argsort(deltas), (deltas / deltas.min()) ** (power or 0)
    for points, moves, after in zip(found.path, found.moves, found.path[1:], strict=False):
        d, fitted = pdist(points), np.empty(10)
        fitted[order] = isotonic_regression(d[order], weights=w[order]).x
        pulls = squareform(w * (1 - fitted / d))
        assert moves == pytest.approx(0.2 * (pulls @ points - pulls.sum(axis=1)[:, None] * points))
        assert np.ptp(pdist(after) / pdist(points + moves)) < 1e-12
