"""Data and options at the edges: extreme weights and units, outliers, memory and Ctrl-C."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from worked import DP, codes

import proxmap as pm
from proxmap.scaling import monotone, pairs
from proxmap.scaling.monotone import code_levels, order_pairs
from proxmap.scaling.placing import placer


def cloud(objects, dims=4):
    return np.random.default_rng(0).normal(size=(objects, dims))


@pytest.mark.parametrize("unit", [1e-310, 1e305])
@pytest.mark.parametrize("method", [pm.mds, pm.classical])
def test_units_at_the_limits_of_floats_are_refused(method, unit):
    with pytest.raises(pm.InputError, match="Multiply all by one factor"):
        method(pm.Dissimilarities(pdist(cloud(9)) * unit))


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
def test_weights_on_pairs_too_short_to_see_are_refused(level):
    points = cloud(17)
    points[4] *= 1e9
    with pytest.raises(pm.InputError, match="5 lies farthest off"):
        pm.mds(pm.Dissimilarities(pdist(points)), level=level, weights=-2)


def test_a_near_twin_that_distorts_a_weighted_map_is_named():
    points = cloud(30)
    options = {"level": "ordinal", "weights": -2, "starts": 4}
    assert "heavy-pair" not in codes(pm.mds(pm.Dissimilarities(pdist(points)), **options))
    points[3] = points[7] + 1e-10
    d = pm.Dissimilarities(np.r_[np.nan, pdist(points)[1:]])
    (note,) = (note for note in pm.mds(d, **options).notes if note.code == "heavy-pair")
    assert "4 – 8" in note
    assert not codes(pm.mds(d, weights=-2, starts=4))


@pytest.mark.parametrize("away", [1e4, 5e4, 1e5, 1e6])
def test_a_far_outlier_does_not_flatten_the_others(away):
    points = cloud(30, 2)
    points[0] = away, 0
    found = pm.mds(pm.Dissimilarities(pdist(points)))
    assert not codes(found)
    assert pdist(found.coordinates[1:]) == pytest.approx(pdist(points[1:]), abs=0.01)


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
@pytest.mark.parametrize("objects", [300, 701])
def test_one_object_that_differs_from_many_identical_ones(objects, level):
    delta = pdist(np.eye(objects, 1))
    for seed in range(3):
        found = pm.mds(pm.Dissimilarities(delta), level=level, seed=seed)
        assert np.allclose(pdist(found.coordinates), delta, atol=1e-5)


@pytest.mark.parametrize(("objects", "dims", "seed"), [(401, 1, 0), (500, 2, 2)])
def test_dissimilarities_that_are_nearly_all_zero(objects, dims, seed):
    delta = np.zeros(objects * (objects - 1) // 2)
    delta[-1] = 1
    options = {"level": "interval", "starts": 2, "max_iter": 80, "seed": seed}
    assert 0 < pm.mds(pm.Dissimilarities(delta), dims, **options).stress1 < 0.6


@pytest.mark.parametrize("ties", ["primary", "secondary"])
@pytest.mark.parametrize("count", [1000, 6143, 10_000, 300_000])
def test_shared_levels_stay_within_their_array(count, ties):
    random = np.random.default_rng(count)
    runs = np.resize([1, 4 * max(1, count // 2048) + 1, 1, count // 2048 + 1], count)
    for values in random.random(count), np.repeat(np.arange(count), runs)[:count] / count:
        codes, bounds, _ = code_levels(values, order_pairs(values), ties == "secondary", False)
        assert codes.max() + 1 < len(bounds) <= monotone._MOST_SHARED_LEVELS


def test_a_few_distinct_pairs_among_many_gaps_are_no_ties():
    values = np.r_[np.linspace(0.1, 1, 1000), np.full(9000, np.nan)]
    assert not code_levels(values, order_pairs(values), pool_ties=False, exact=False).has_ties


@pytest.mark.parametrize("ties", ["primary", "secondary"])
@pytest.mark.parametrize("weights", [None, -1])
def test_an_ordinal_fit_asks_for_the_memory_that_it_takes(monkeypatch, ties, weights):
    asked, d = [], pm.Dissimilarities(pdist(cloud(1500)))
    options = {"level": "ordinal", "ties": ties, "weights": weights, "max_iter": 1, "starts": 1}
    pm.mds(d.take(np.arange(400)), **options)
    monkeypatch.setattr(
        "proxmap.scaling.mds.require_memory", lambda needed, *_: asked.append(needed)
    )
    tracemalloc.start()
    try:
        pm.mds(d, n_jobs=1, **options)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    held_before = 0 if weights is None else d.condensed().nbytes
    assert 0.8 * asked[0] < peak - held_before < 1.08 * asked[0]


def test_a_sum_over_bands_misses_none(monkeypatch):
    monkeypatch.setattr(pairs, "_BAND_PAIRS", 1)
    values = pdist(cloud(150))
    total = pairs.WeightedPairs(values).summed(
        lambda band: band.values.sum(keepdims=True), np.zeros(1)
    )
    assert total == pytest.approx([values.sum()])


def test_placing_in_many_dimensions_can_stop_after_a_few_rows(monkeypatch):
    rows, blocks = cloud(130, 50), []
    fitted = pm.classical(pm.Table(rows[:60]), 40)
    monkeypatch.setattr(placer, "place_rows", lambda deltas, *_: blocks.append(len(deltas)))
    fitted.place(rows[60:])
    assert sum(blocks) == 70 and max(blocks) <= 40


@pytest.mark.parametrize(
    ("method", "option", "value"),
    [(pm.shepard_kruskal, "dims", 0), (pm.shepard_kruskal, "tol", "a"), (pm.classical, "seed", -1)],
)
def test_no_option_goes_unchecked(method, option, value):
    with pytest.raises(pm.InputError, match=f"`{option}`"):
        method(DP, **{option: value})
