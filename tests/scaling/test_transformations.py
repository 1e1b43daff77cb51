"""What every transformation must satisfy, a new one with a basis of its own included."""

import dataclasses
import pickle

import numpy as np
import pytest
import scaling_twins as twin
from scipy.optimize import nnls
from scipy.spatial.distance import pdist

import proxmap as pm
from proxmap.scaling.transformations import TRANSFORMATIONS, Basis, nonnegative_fit


class BrokenLine(Basis):
    """A line that may steepen at the thirds of the range of δ."""

    name, has_intercept, disparities_are = "broken", True, "the best convex broken line"

    def functions(self, pairs):
        low, high = pairs.summary[:2]
        knots = np.linspace(low, high, 4)[1:3]
        return [lambda x, knot=knot: np.maximum(x - knot, 0) / (high - low) for knot in knots]


@pytest.fixture(autouse=True)
def broken_line(monkeypatch):
    monkeypatch.setitem(TRANSFORMATIONS, BrokenLine.name, BrokenLine)


@pytest.mark.parametrize("ties", ["primary", "secondary"])
@pytest.mark.parametrize("level", [*TRANSFORMATIONS, BrokenLine.name])
def test_axioms(level, ties, tmp_path):
    delta = twin.random_pairs(16, 0, grades=30, gaps=0.1) ** 0.5
    d, seen, options = pm.Dissimilarities(delta), ~np.isnan(delta), {"level": level, "ties": ties}
    found = pm.mds(d, starts=4, **options)
    own = found.transformation
    assert (own.name, own.ties, own.metric_share) == (level, ties, 0)
    assert level in own.description and own.disparities_are and own.reproduces
    assert pickle.loads(pickle.dumps(own)) == own
    with pytest.raises(dataclasses.FrozenInstanceError):
        own.ties = "secondary"

    # The disparities rise with δ, and are the projection of the distances onto a cone.
    deltas, distances, fitted = pm.diagnose(found).shepard[:3]
    assert fitted.min() >= 0 and np.diff(fitted).min() > -1e-12
    assert (distances - fitted) @ fitted == pytest.approx(0, abs=1e-9)
    assert found.stress1 == pytest.approx(
        np.linalg.norm(distances - fitted) / np.linalg.norm(distances)
    )

    # That cone holds the multiples of δ, in any unit, and the flags say what else.
    def stress(values, points=found.coordinates):
        return pm.stress(pm.Dissimilarities(values), points, **options).stress1

    assert found.stress1 <= pm.stress(d, found).stress1 + 1e-12
    assert stress(pdist(found.coordinates)) < 1e-12
    assert stress(delta * 1e-100, found.coordinates * 1e50) == pytest.approx(found.stress1)
    assert (np.ptp(fitted / deltas) < 1e-12) == own.is_proportional
    assert (stress(np.exp(delta)) != pytest.approx(found.stress1)) == own.is_metric

    # The kernels minimise the very figure that is reported.
    nudges = 1e-4 * np.random.default_rng(0).normal(size=(10, *found.coordinates.shape))
    assert min(stress(delta, found.coordinates + nudge) for nudge in nudges) > found.stress1
    assert found.recipe.best_stress(delta, None, 2, 4, 0) == pytest.approx(found.stress1, rel=1e-3)
    complete = pm.mds(pm.Dissimilarities(np.where(seen, delta, 3)), starts=1, **options)
    assert pm.chance_test(complete, permutations=1).observed == pytest.approx(
        complete.stress1, rel=0.02
    )

    # Its curve keeps the mapped objects in place, also on a saved map.
    pm.save_map(found, tmp_path / "map")
    others = np.where(np.eye(16), np.nan, d.square())
    placed = pm.load_map(tmp_path / "map").place(others)
    assert np.median(np.abs(placed - found.coordinates)) < 0.01 * found.coordinates.std()


def test_further_functions_undo_a_bend_that_a_line_cannot():
    distances = pdist(np.random.default_rng(0).random((20, 2)))
    low, high = distances.min(), distances.max()
    bent = pm.Dissimilarities(np.interp(distances, [low, low + (high - low) / 7, high], [1, 2, 4]))
    assert pm.mds(bent, level="broken", starts=4).stress1 < 1e-6
    assert pm.mds(bent, level="interval", starts=4).stress1 > 0.01


@pytest.mark.parametrize("seed", range(20))
def test_the_nonnegative_fit_matches_its_twin_among_dependent_functions(seed):
    random = np.random.default_rng(seed)
    terms = random.random((30, 5)).cumsum(axis=0)
    terms = np.column_stack([terms[:, :3].sum(axis=1), terms, np.zeros(30)])
    distances = terms @ random.normal(0.5, 1, 7) + random.normal(size=30)
    found = np.empty(7)
    nonnegative_fit(terms.T @ terms, terms.T @ distances, np.empty((7, 8)), found)
    assert found.min() >= 0
    assert terms @ found == pytest.approx(terms @ nnls(terms, distances)[0], abs=1e-7)
