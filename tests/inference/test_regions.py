from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from worked import codes

import proxmap as pm

POINTS = np.random.default_rng(0).normal(size=(10, 2))


def study(seed, sources=15, noise=0.25, gaps=0.2):
    random = np.random.default_rng(seed)
    values = pdist(POINTS) * np.exp(noise * random.normal(size=(sources, 45)))
    values[random.random(values.shape) < gaps] = np.nan
    return values


def test_regions_cover_the_true_points_about_as_often_as_they_say():
    covered = []
    for seed in range(20):
        fitted = pm.mds(pm.Sources(study(seed)), starts=4)
        regions = pm.bootstrap_regions(study(seed), fitted, resamples=75, confidence=0.8)
        covered += list(regions.contains(pm.procrustes(fitted, POINTS).coordinates))
    assert 0.7 < np.mean(covered) < 0.9


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
def test_regions_shrink_with_more_sources(level):
    few, many = (
        pm.bootstrap_regions(study(1, count), level=level, resamples=50) for count in (8, 100)
    )
    assert np.median(many.half_axes) < 0.5 * np.median(few.half_axes)


def test_outlines_are_the_edges_of_the_regions():
    regions = pm.bootstrap_regions(study(2), resamples=50)
    edge = regions.outlines()[:, 7] - regions.centres
    assert regions.contains(regions.centres + 0.999 * edge).all()
    assert not regions.contains(regions.centres + 1.001 * edge).any()


def test_order_unit_and_executor_change_nothing():
    named = {f"s{k}": pm.Dissimilarities(row) for k, row in enumerate(study(3))}
    order = np.random.default_rng(0).permutation(10)
    shuffled = {
        name: pm.Dissimilarities(d.take(order).condensed() * 1e150, d.labels.take(order))
        for name, d in reversed(named.items())
    }
    plain = pm.bootstrap_regions(named, resamples=50, n_jobs=1)
    with ThreadPoolExecutor(2) as executor:
        other = pm.bootstrap_regions(shuffled, resamples=50, executor=executor)
    assert other.half_axes / 1e150 == pytest.approx(plain.half_axes[order], rel=1e-2)


def test_a_classical_map_gets_regions_too():
    sources = pm.Sources(study(4))
    assert pm.bootstrap_regions(sources, pm.classical(sources), resamples=30).half_axes.min() > 0


def test_an_object_that_one_source_rated_is_doubted():
    values = study(5, gaps=0)
    values[1:, :9] = np.nan
    regions = pm.bootstrap_regions(values, resamples=50)
    assert "few-raters" in codes(regions) and np.isfinite(regions.half_axes).all()


def test_two_sources_are_too_few():
    with pytest.raises(pm.InputError, match="at least 3 sources"):
        pm.bootstrap_regions(study(6, sources=2, gaps=0))


def test_one_object_has_no_region():
    with pytest.raises(pm.InputError, match="two objects or more"):
        pm.bootstrap_regions([[[0]]] * 3)


def test_arguments_of_the_wrong_kind_are_named():
    sources = pm.example("drinks")
    with pytest.raises(pm.InputError, match="`map` must be a map"):
        pm.bootstrap_regions(sources, 2)
    with pytest.raises(pm.InputError, match="a column for the source"):
        pm.bootstrap_regions(sources[0].to_polars())
    regions = pm.bootstrap_regions(sources, resamples=20)
    assert regions.contains(regions.map.to_polars().reverse()).all()
    with pytest.raises(pm.InputError, match="3 columns for 2 axes"):
        regions.contains([[1, 2, 3]])
