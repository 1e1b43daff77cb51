import numpy as np
import pytest
import scaling_twins as twin
from scipy.spatial.distance import pdist
from shared_data import reference, shared_path
from worked import DP, codes

import proxmap as pm


def planted(seed, objects=14, sources=10, noise=0.0, gaps=0.0):
    random = np.random.default_rng(seed)
    points, weights = (
        random.normal(size=(objects, 2)) * [2, 1],
        random.uniform(0.2, 2, (sources, 2)),
    )
    values = np.array([pdist(points * np.sqrt(w)) for w in weights])
    values *= np.exp(noise * random.normal(size=values.shape)) * random.uniform(1, 9, (sources, 1))
    values[random.random(values.shape) < gaps] = np.nan
    return points, weights, values


def test_helm_is_no_worse_than_smacof():
    sources = pm.read(shared_path("reference/data/helm_long.csv"))
    found, known = pm.indscal(sources), reference("statistics")["helm_ratio_2d_smacof_stress"]
    # smacof's formula: every source has the same sum of squares, and all share one scale factor.
    delta = sources.values / np.linalg.norm(sources.values, axis=1, keepdims=True)
    d = np.array([pdist(found.coordinates * np.sqrt(w)) for w in found.source_weights])
    stress = np.sqrt(1 - (d * delta).sum() ** 2 / (d**2).sum() / (delta**2).sum())
    assert found.stress1 == pytest.approx(stress, abs=1e-12)
    assert stress <= known["indscal"] < known["identity"]


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
def test_planted_axes_are_recovered_through_gaps(level):
    points, weights, values = planted(0, noise=0.05, gaps=0.2)
    values = {"ratio": values, "interval": values + 5, "ordinal": values**2}[level]
    found = pm.indscal(values, level=level)
    for axis in 0, 1:
        assert abs(np.corrcoef(found.coordinates[:, axis], points[:, axis])[0, 1]) > 0.99
    leanings = [np.log(w[:, 0] / w[:, 1]) for w in (weights, found.source_weights)]
    assert np.corrcoef(*leanings)[0, 1] > 0.99
    for delta, w, stress in zip(values, found.source_weights, found.source_stress, strict=True):
        assert stress == pytest.approx(twin.stress(delta, found.coordinates * np.sqrt(w), level))
    assert found.source_weights.mean(axis=0) == pytest.approx(1) and found.converged


def test_exact_data_has_no_stress():
    assert pm.indscal(planted(1, gaps=0.2)[2]).stress1 < 1e-8


def test_order_unit_and_threads_change_nothing():
    values = planted(2, noise=0.2)[2]
    named = {f"s{k}": pm.Dissimilarities(row) for k, row in enumerate(values)}
    found = pm.indscal(named, n_jobs=1)
    order = np.random.default_rng(0).permutation(14)
    other = pm.indscal(
        {
            name: pm.Dissimilarities(d.take(order).condensed() * 1e-100, d.labels.take(order))
            for name, d in reversed(named.items())
        },
        n_jobs=3,
    )
    assert other.coordinates * 1e100 == pytest.approx(found.coordinates[order], abs=1e-5)
    assert other.source_weights == pytest.approx(found.source_weights[::-1], abs=1e-5)


def test_a_random_rater_fits_worst():
    values = planted(3, noise=0.1)[2]
    values[4] = np.random.default_rng(0).permutation(values[4])
    assert pm.indscal(values).source_stress.argmax() == 4


def test_sources_that_agree_leave_the_axes_free():
    assert "free-axes" in codes(pm.indscal([DP, DP, DP]))


def test_a_blank_source_is_named():
    with pytest.raises(pm.InputError, match="source idle"):
        pm.indscal({"busy": [1, 2, 3], "idle": [None, None, None]})


def test_a_long_frame_of_ratings_is_read_as_its_sources():
    sources = pm.Sources({f"judge {k}": row for k, row in enumerate(planted(4, noise=0.1)[2])})
    found = pm.indscal(sources.to_polars())
    assert found.source_stress == pytest.approx(pm.indscal(sources).source_stress, abs=1e-6)


def test_a_source_that_rated_a_few_close_pairs_rescales_no_one():
    exact = pdist(np.random.default_rng(0).normal(size=(12, 2)))
    few = np.where(exact <= np.sort(exact)[2], exact, np.nan)
    found = pm.indscal({"a": exact, "b": exact, "brief": few})
    assert pdist(found.coordinates) == pytest.approx(exact, rel=1e-3)
    assert found.source_weights == pytest.approx(np.ones((3, 2)), rel=1e-3)
    assert ["brief" in note for note in found.notes if note.code == "thin-sources"] == [True]
