"""The verdict on tables that are too large to be grouped whole."""

import numpy as np
import pytest
from sklearn.datasets import load_sample_image

import proxmap as pm
from proxmap.clustering import clusterer
from proxmap.clustering.clusterer import GroupingTask
from proxmap.clustering.search import find_groups

N = 20_000


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """Groups are found on fewer objects than usual, which is quicker and misses more valleys."""
    monkeypatch.setattr(clusterer, "SAMPLE_SIZE", 1000)
    monkeypatch.setattr(clusterer, "_EXACT_ROWS", 1000)


def raw(values):
    return pm.dissimilarities(pm.Table(values), standardize="none")


def two_groups(apart, share=0.5, features=2):
    values = np.random.default_rng(0).normal(size=(N, features))
    values[: int(share * N), 0] += apart
    return values


def winding(random):
    """A thick S of even density, whose three strands overlap in any projection."""
    turns = 9.4 * (random.random(N) - 0.5)
    curve = np.column_stack([np.sin(turns), np.sign(turns) * (np.cos(turns) - 1)])
    return raw(curve + random.normal(0, 0.25, curve.shape))


def turnover(random):
    offsets = 8 * random.random((N, 1)) - np.linspace(-1, 9, 30)
    counts = random.poisson(20 * np.exp(-(offsets**2) / 2))
    return pm.dissimilarities(pm.Table(counts), "braycurtis")


STRUCTURELESS = {
    "even": lambda random: raw(random.random((N, 2))),
    "skewed": lambda random: raw(random.lognormal(size=(N, 3))),
    "ratings": lambda random: raw(random.integers(1, 5, (N, 3))),
    "ratings under Bray-Curtis": lambda random: pm.dissimilarities(
        pm.Table(random.integers(1, 5, (N, 8))), "braycurtis"
    ),
    "circle": lambda random: raw(np.sin(random.random((N, 1)) * 2 * np.pi + [0, np.pi / 2])),
    "winding": winding,
    "species turnover": turnover,
}


@pytest.mark.parametrize("kind", STRUCTURELESS)
def test_many_objects_make_no_valley_in_a_cloud_or_gradient(kind):
    census = GroupingTask.of(STRUCTURELESS[kind](np.random.default_rng(0)), 0).census
    assert -np.inf < census.depth < 0


@pytest.mark.parametrize("seed", range(3))
def test_every_seed_finds_the_bright_and_dark_pixels_of_a_photograph(seed):
    pytest.importorskip("PIL")
    found = pm.cluster(pm.Table(load_sample_image("china.jpg")[::3, ::3].reshape(-1, 3)), seed=seed)
    assert (found.structure, found.p_value, found.borderline) == ("weak", 0.001, False)


@pytest.mark.parametrize("layout", [(3.2, 0.5, 2), (4.3, 0.2, 3), (4, 0.5, 60)])
def test_touching_groups_are_found_among_many_objects(layout):
    found = pm.cluster(raw(two_groups(*layout)))
    assert (found.structure, found.p_value, len(found.names)) == ("weak", 0.001, 2)


def test_the_census_depends_on_no_seed_unit_or_order():
    values = two_groups(3.2)
    first = GroupingTask.of(raw(values), 0).census.depth
    assert GroupingTask.of(raw(values[::-1] * 1000), 1).census.depth == pytest.approx(first)


def test_a_dip_too_slight_to_be_sure_of_is_called_borderline():
    found = find_groups(raw(two_groups(2.8)))
    assert found.structure == "none"
    assert "another sample" in found.summary() and "another sample" in found.grouping.summary()
    assert not pm.cluster(raw(two_groups(0))).borderline
