from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scaling_twins as twin
from scipy.spatial.distance import pdist
from shared_data import MAPPED, reference, reference_dissimilarities
from worked import CITIES, DP, STAR, TRI, P, codes

import proxmap as pm

MANHATTAN = pm.Dissimilarities(pdist(P.values, "cityblock"), P.labels)
TIED = pm.Dissimilarities([2, 2, 1, 1, 4, 2, 2, 1, 3, 2, 2, 2, 1, 3, 3], labels="abcdef")
each_setting = pytest.mark.parametrize(("level", "ties"), twin.SETTINGS)


@pytest.mark.parametrize("name", MAPPED)
@pytest.mark.parametrize("key", ["ratio", "ordinal", "ordinal_secondary"])
def test_reaches_the_best_known_stress(name, key):
    d, known = reference_dissimilarities(name), reference("maps")[name]["stress1_2d"][key]
    level, _, ties = key.partition("_")
    for seed in range(2):  # the benchmark runs ten
        found = pm.mds(d, level=level, ties=ties or "primary", seed=seed)
        assert found.stress1 <= known["best_known"] * 1.001
        assert found.stress1 <= known["smacof_default"] + 1e-9
        assert found.converged and found.best_found > 1 and not found.metric_share


@each_setting
@pytest.mark.parametrize("objects", [12, 450])
def test_a_map_is_centred_turned_scaled_and_honestly_scored(level, ties, objects):
    delta = twin.random_pairs(objects, 0, grades=40, gaps=0.1)
    found = pm.mds(pm.Dissimilarities(delta), 3, level=level, ties=ties, starts=4)
    x, seen = found.coordinates, ~np.isnan(delta)
    assert found.stress1 == pytest.approx(twin.stress(delta, x, level, ties), abs=1e-12)
    assert x.mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert x.T @ x == pytest.approx(np.diag(np.sort((x**2).sum(axis=0))[::-1]), abs=1e-7)
    assert pdist(x)[seen] @ delta[seen] == pytest.approx(pdist(x)[seen] @ pdist(x)[seen])
    assert found.starts == 4 and found.converged


@each_setting
@pytest.mark.parametrize("objects", [15, 560])
def test_unit_row_order_and_threads_change_nothing(level, ties, objects):
    d = pm.Dissimilarities(twin.random_pairs(objects, 1, grades=9))
    options = {"level": level, "ties": ties, "starts": "auto" if objects < 100 else 2}
    found = pm.mds(d, **options, n_jobs=1)
    assert np.array_equal(pm.mds(d, **options, n_jobs=3).coordinates, found.coordinates)
    order = np.random.default_rng(0).permutation(objects)
    shuffled = d.take(order)
    other = pm.mds(pm.Dissimilarities(shuffled.condensed() * 0.0254, shuffled.labels), **options)
    assert other.coordinates / 0.0254 == pytest.approx(found.coordinates[order], abs=1e-6)


@each_setting
@pytest.mark.parametrize("unit", [1e-150, 1e-9, 1e8, 1e150])
def test_extreme_units(level, ties, unit):
    for d in DP, MANHATTAN:
        plain = pm.mds(d, level=level, ties=ties)
        scaled = pm.mds(pm.Dissimilarities(d.condensed() * unit, d.labels), level=level, ties=ties)
        assert scaled.coordinates / unit == pytest.approx(plain.coordinates, abs=1e-6)
        assert scaled.stress1 == pytest.approx(plain.stress1, abs=1e-9)


@pytest.mark.parametrize("level", ["interval", "ordinal"])
def test_an_offset_of_the_dissimilarities_changes_no_stress_above_ratio_level(level):
    delta = twin.random_pairs(20, 2, grades=200)
    plain, raised = (pm.mds(pm.Dissimilarities(delta + c), level=level) for c in (0, 1e8))
    assert raised.stress1 == pytest.approx(plain.stress1, rel=1e-6)


def test_a_table_and_its_saved_dissimilarities_give_one_map():
    rows = np.random.default_rng(0).normal(size=(25, 5))
    saved = pm.Dissimilarities(pm.dissimilarities(rows).square())
    assert pm.mds(saved).coordinates == pytest.approx(pm.mds(rows).coordinates, abs=1e-9)


def test_an_executor_gives_the_threads_result():
    d = pm.Dissimilarities(twin.random_pairs(20, 3))
    with ThreadPoolExecutor(2) as executor:
        assert np.array_equal(pm.mds(d, executor=executor).coordinates, pm.mds(d).coordinates)


def test_the_search_beats_forty_plain_starts_on_heavy_ties():
    d = pm.Dissimilarities(twin.random_pairs(60, 4, grades=4, features=9))
    plain = min(pm.mds(d, level="ordinal", start="random", seed=s).stress1 for s in range(40))
    assert pm.mds(d, level="ordinal").stress1 <= plain * (1 + 1e-6)


def test_a_missing_pair_is_recovered():
    delta = DP.condensed().copy()
    delta[4] = np.nan
    found = pm.mds(pm.Dissimilarities(delta))
    assert found.stress1 < 1e-9
    assert pdist(found.coordinates)[4] == pytest.approx(12.0416, abs=1e-4)


def test_a_map_from_near_pairs_alone_is_unfolded():
    delta = pdist(np.random.default_rng(0).random((120, 2)))
    assert pm.mds(pm.Dissimilarities(np.where(delta < 0.3, delta, np.nan))).stress1 < 1e-6


def test_separate_parts_are_listed():
    d = pm.Dissimilarities([1, np.nan, np.nan, np.nan, np.nan, 2], labels="ABCD")
    with pytest.raises(pm.InputError, match=r"2 separate parts.*\{A, B\}, \{C, D\}"):
        pm.mds(d)


@each_setting
def test_weights_are_minimised_as_energy(level, ties):
    delta = twin.random_pairs(25, 5)
    d = pm.Dissimilarities(delta)
    sammon = pm.mds(d, level=level, ties=ties, weights=-1)
    assert sammon.energy == pytest.approx(
        twin.stress(delta, sammon.coordinates, level, ties, 1 / delta)
    )
    assert sammon.energy == pytest.approx(
        pm.mds(d, level=level, ties=ties, weights=7 / delta).energy
    )
    unweighted = pm.mds(d, level=level, ties=ties)
    assert sammon.energy < pm.stress(d, unweighted, level=level, ties=ties, weights=-1).energy
    assert sammon.stress1 > unweighted.stress1


def test_weight_zero_is_a_missing_pair():
    delta = twin.random_pairs(15, 6, gaps=0.2)
    zeroed = pm.mds(pm.Dissimilarities(np.nan_to_num(delta, nan=99)), weights=~np.isnan(delta))
    assert zeroed.coordinates == pytest.approx(
        pm.mds(pm.Dissimilarities(delta)).coordinates, abs=1e-6
    )


@each_setting
def test_few_objects_and_spare_axes(level, ties):
    def fit(d, dims=2):
        return pm.mds(d, dims, level=level, ties=ties)

    assert fit(pm.Dissimilarities([[0]])).coordinates.tolist() == [[0, 0]]
    assert fit(pm.Dissimilarities([5])).coordinates.ravel() == pytest.approx([2.5, 0, -2.5, 0])
    assert fit(pm.Dissimilarities([3, 4, 5])).stress1 < 1e-9
    for d, dims in (TRI, 2), (STAR, 3), (DP, 5), (TRI, 6):
        found = fit(d, dims)
        assert np.isfinite([*found.coordinates.ravel(), found.stress2, found.r_squared]).all()
    assert not fit(DP, 5).coordinates[:, 2:].any() and "spare-axes" in codes(fit(DP, 5))
    assert "arbitrary" in codes(fit(pm.Dissimilarities(np.ones(10))))
    same = fit(pm.Dissimilarities(np.zeros(6)))
    assert "identical" in codes(same) and same.stress1 == 0 and not same.coordinates.any()


def test_an_early_stop_is_said_and_scored_as_it_is():
    found = pm.mds(MANHATTAN, max_iter=3)
    assert not found.converged and found.iterations == 3 and "not-converged" in codes(found)
    expected = twin.stress(MANHATTAN.condensed(), found.coordinates, "ratio")
    assert found.stress1 == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("objects", [6, 60, 500])
def test_ordinal_scaling_undoes_a_monotone_distortion(objects):
    delta = DP.condensed() if objects == 6 else pdist(np.random.default_rng(0).random((objects, 2)))
    found = pm.mds(pm.Dissimilarities(delta**3), level="ordinal")
    assert found.stress1 < 1e-4 and not found.metric_share and found.converged


def test_tie_rules_in_any_row_order():
    for seed in range(6):
        d = TIED.take(np.random.default_rng(seed).permutation(6))
        assert pm.mds(d, level="ordinal").stress1 < 1e-4
        assert pm.mds(d, level="ordinal", ties="secondary").stress1 == pytest.approx(
            0.053, abs=1e-3
        )


@pytest.mark.parametrize("starts", ["auto", 1])
def test_points_that_start_on_one_spot_part(starts):
    axes = np.diag([4, 3, 1])
    assert pm.mds(pm.Dissimilarities(pdist([*axes, *-axes])), starts=starts).stress1 <= 0.082


@each_setting
def test_twins_coincide(level, ties):
    found = pm.mds(pm.Dissimilarities(pdist([*P.values, P.values[2]])), level=level, ties=ties)
    assert found.stress1 < 1e-7
    assert found.coordinates[6] == pytest.approx(found.coordinates[2], abs=1e-6)


def test_many_twins_coincide_on_a_large_map():
    rows = np.random.default_rng(0).random((300, 8)) < 0.5
    x = pm.mds(pm.Dissimilarities(pdist(np.vstack([rows, rows])))).coordinates
    assert np.abs(x[:300] - x[300:]).max() < 1e-4


def test_a_given_start_is_the_only_one_unless_more_are_asked_for():
    start = np.random.default_rng(0).normal(size=(5, 2))
    assert pm.mds(CITIES, start=start).starts == 1
    assert pm.mds(CITIES, start=start, starts=5).starts == 5
    unmoved = pm.mds(CITIES, start=start * 1e100, max_iter=0)
    assert np.ptp(pdist(unmoved.coordinates) / pdist(start)) < 1e-9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dims": 0}, "`dims`"),
        ({"dims": 10**6}, "`dims`"),
        ({"level": "nominal"}, "ratio, interval, spline, ordinal"),
        ({"ties": None}, "`ties`"),
        ({"starts": 0}, "`starts`"),
        ({"seed": -1}, "`seed`"),
        ({"tol": "small"}, "`tol`"),
        ({"start": np.eye(5)}, "5 axes, but `dims` is 2"),
        ({"start": np.ones((5, 2))}, "one spot"),
        ({"weights": "sammon"}, "-1 is Sammon's"),
        ({"weights": np.zeros(10)}, "Every weight is 0"),
        ({"weights": -np.ones(10)}, "Berlin – Frankfurt"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.mds(CITIES, **options)


def test_unlabelled_rows_with_equal_totals_may_come_in_any_order():
    delta = twin.random_pairs(30, 7, grades=3)
    order = np.random.default_rng(0).permutation(30)
    shuffled = pm.Dissimilarities(delta).take(order).condensed()
    first, second = (pm.mds(pm.Dissimilarities(x), start="random") for x in (delta, shuffled))
    assert second.coordinates == pytest.approx(first.coordinates[order], abs=1e-6)


def heavy_tailed(objects):
    return np.random.default_rng(0).standard_t(2, size=(objects, 8))


def test_every_seed_finds_the_best_sides_for_many_outliers():
    d = pm.Dissimilarities(pdist(heavy_tailed(700)))
    found = [pm.mds(d, seed=seed).stress1 for seed in range(3)]
    assert max(found) < 1.002 * min(found)
    assert max(found) < 0.999 * pm.mds(d, starts=1).stress1


def test_a_summarised_search_ignores_row_order_unit_and_threads():
    rows, order = heavy_tailed(700), np.random.default_rng(1).permutation(700)
    plain = pm.mds(pm.Dissimilarities(pdist(rows)), n_jobs=1).coordinates
    other = pm.mds(pm.Dissimilarities(1000 * pdist(rows[order])), n_jobs=3).coordinates
    assert other / 1000 == pytest.approx(plain[order], abs=1e-6)


def test_a_perfect_classical_map_ends_the_search_of_a_large_table():
    found = pm.mds(np.random.default_rng(0).normal(size=(1400, 4)), 9)
    assert found.starts == 1 and found.stress1 < 1e-6


def test_many_copies_of_a_few_objects_get_the_map_of_those():
    few = heavy_tailed(6)
    found = pm.mds(pm.Dissimilarities(pdist(few.repeat(30, axis=0))))
    assert found.stress1 <= pm.mds(pm.Dissimilarities(pdist(few))).stress1 * (1 + 1e-6)


def test_moving_single_objects_settles_a_small_map_with_many_outliers_early():
    # Each outlier lies on an axis of its own, and so fits at several places around the rest.
    random = np.random.default_rng(3)
    rows = random.normal(size=(200, 24)) * np.r_[3, 2, np.full(22, 0.3)]
    rows[np.arange(22), np.arange(2, 24)] += random.uniform(5, 12, 22)
    d = pm.Dissimilarities(pdist(rows))
    found, longer = [pm.mds(d, seed=seed) for seed in range(5)], pm.mds(d, starts=200, seed=9)
    assert max(each.stress1 for each in found) < 1.0002 * longer.stress1
    assert min(each.best_found for each in found) >= 8
    # The budget is 160 starts. Without the moves, or the rule that ends it, nearly all would run.
    assert 33 < np.median([each.starts for each in found]) < 100
