import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist, squareform
from shared_data import reference
from worked import DP, V, codes

import proxmap as pm
from proxmap.core.seeds import generator
from proxmap.scaling.null_model import NullModel
from proxmap.scaling.recipe import MapRecipe
from proxmap.scaling.transformations import Ratio


class PicklingExecutor(ThreadPoolExecutor):
    def submit(self, function, *args):
        function, args = pickle.loads(pickle.dumps((function, args)))
        return super().submit(function, *args)


def planted(n, dims, features=10, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    axes = np.linalg.qr(random.normal(size=(features, dims)))[0].T
    return random.normal(size=(n, dims)) @ axes + noise * random.normal(size=(n, features))


def draws(d, count=20):
    model = NullModel.of(d, MapRecipe(Ratio()), d.weights, 100, 0)
    values, weights = model.draw(count, False, generator(0))
    return list(zip(values, values if weights is None else weights, strict=True))


@pytest.mark.parametrize("level", ["ratio", "interval", "ordinal"])
def test_structure_gets_the_smallest_p_and_never_zero(level):
    map = pm.mds(planted(25, 2), level=level, starts=2)
    test = pm.chance_test(map, permutations=19)
    assert (test.p_value, test.permuted) == (0.05, "columns")
    assert test.observed == pytest.approx(map.stress1, abs=2e-3)


@pytest.mark.parametrize("kind", ["table", "matrix"])
def test_p_is_uniform_on_noise(kind):
    random, p = np.random.default_rng(0), []
    for seed in range(60):
        data = random.normal(size=(10, 5)) if kind == "table" else random.uniform(size=45)
        p.append(pm.chance_test(pm.mds(data, starts=3), permutations=9, seed=seed).p_value)
    assert np.mean(p) == pytest.approx(0.55, abs=0.11)


@pytest.mark.parametrize("n", [10, 20])
def test_chance_level_matches_the_reference(n):
    expected = reference("statistics")["random_ordinal_stress_2d_mean_of_300"][str(n)]
    values = np.random.default_rng(0).uniform(size=n * (n - 1) // 2)
    test = pm.chance_test(pm.mds(values, level="ordinal", starts=1), permutations=300)
    assert test.expected == pytest.approx(expected, abs=4 * test.random.std() * (2 / 300) ** 0.5)


def test_data_that_any_shuffle_matches_get_p_of_one():
    equal = pm.mds(pm.Dissimilarities(np.ones(21)))
    flat = pm.mds(np.random.default_rng(0).normal(size=(15, 2)))
    assert [pm.chance_test(map, permutations=19).p_value for map in (equal, flat)] == [1, 1]


def test_shuffled_pairs_keep_ties_gaps_and_weights():
    values = np.array([1, 1, 2, np.nan, 3, 3, 4, 5, np.nan, 6])
    weights = np.array([1, 1, 2, 0, 3, 3, 0, 5, 0, 6.0])
    shuffles = draws(pm.Dissimilarities(values, weights=weights))
    for drawn, moved in shuffles:
        assert np.array_equal(np.sort(drawn), np.sort(values), equal_nan=True)
        assert np.isnan(drawn[[3, 8]]).all() and drawn[6] == 4
        assert (moved == drawn)[weights > 0].all()
    assert len({drawn.tobytes() for drawn, _ in shuffles}) > 15


@pytest.mark.parametrize("measure", ["braycurtis", "hellinger", "cosine", "correlation"])
@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_shuffled_counts_have_no_empty_row(measure, form):
    counts = np.zeros((20, 12))
    counts[np.arange(20), np.arange(20) % 9] = 1 + np.arange(20) % 4
    shuffles = draws(pm.dissimilarities(form(counts), measure), 5)
    assert all(len(drawn) == 190 and np.isfinite(drawn).all() for drawn, _ in shuffles)
    assert len({drawn.tobytes() for drawn, _ in shuffles}) == 5


def test_mahalanobis_is_fitted_again_to_each_shuffle():
    d = pm.dissimilarities(planted(20, 1, features=4), "mahalanobis")
    for drawn, _ in draws(d, 3):
        assert (drawn**2).sum() == pytest.approx((d.condensed() ** 2).sum())


def test_categories_are_shuffled_around_their_gaps():
    kinds = {"kind": ["", "a", "a", "b", "b", "c"]}
    d = pm.dissimilarities(pm.Table([1, 2, 3, 4, 5, np.nan], metadata=kinds), "gower")
    shuffles = [squareform(drawn, checks=False) for drawn, _ in draws(d)]
    assert all(np.isnan(square[0, 5]) and np.isnan(square).sum() == 2 for square in shuffles)
    assert len({square[5].tobytes() for square in shuffles}) > 1


def test_result_ignores_row_order_unit_and_where_it_runs():
    rows, labels = planted(12, 4, noise=1), np.array(list("abcdefghijkl"))
    order = np.random.default_rng(1).permutation(12)
    first = pm.chance_test(pm.mds(pm.Table(rows, labels)), permutations=19, n_jobs=1)
    moved = pm.mds(pm.Table(rows[order] * 1e8, labels[order]))
    with PicklingExecutor(2) as pool:
        second = pm.chance_test(moved, permutations=19, executor=pool)
    assert second.random == pytest.approx(first.random, rel=1e-4)
    assert second.p_value == first.p_value


def test_a_map_that_was_kept_from_collapsing_is_compared_at_ratio_level():
    rows = planted(16, 3) + 99 * (np.arange(16) % 2)[:, None]
    map = pm.mds(pm.dissimilarities(rows, standardize="none"), level="ordinal", starts=2)
    test, ratio = (pm.chance_test(m, permutations=9) for m in (map, pm.mds(map.dissimilarities)))
    assert map.metric_share and test.level == "ratio"
    assert np.array_equal(test.random, ratio.random)


def test_a_sample_says_so():
    test = pm.chance_test(pm.classical(planted(300, 2)), permutations=9, sample=30)
    assert (test.objects, test.sampled, codes(test)) == (30, True, {"sampled-chance"})


def test_data_are_no_map():
    with pytest.raises(pm.InputError, match="Make one with `mds`"):
        pm.chance_test(DP)


@pytest.mark.parametrize("level", ["ratio", "ordinal"])
@pytest.mark.parametrize("dims", [1, 2, 3, 4])
def test_planted_dimensions_are_found(dims, level):
    rows = planted(40, dims, noise=0.05, seed=dims)
    errors = np.random.default_rng(0).lognormal(0, 0.05, 780)
    for data in pm.dissimilarities(rows, standardize="none"), pdist(rows) * errors:
        assert pm.stress_by_dimension(data, level=level, permutations=9).suggested == dims


def test_noise_gets_two_dimensions_and_lies_at_its_chance_level():
    found = pm.stress_by_dimension(np.random.default_rng(0).normal(size=(40, 12)))
    assert found.suggested == 2 and "none" in found.reason
    assert found.stress == pytest.approx(found.chance, rel=0.12)
    assert (np.diff(found.stress) < 0).all() and (found.chance_low < found.chance).all()


def test_auto_dims_says_why():
    map = pm.mds(pm.Dissimilarities(pdist(planted(20, 3, noise=0))), dims="auto")
    assert map.dims == 3 and "auto-dims" in codes(map)
    assert pm.stress_by_dimension(V).stress[1] == pytest.approx(pm.mds(V).stress1, abs=1e-3)


@pytest.mark.parametrize("n", [1, 2, 3])
def test_auto_dims_takes_the_fewest_objects(n):
    assert pm.mds(pm.Table([[0, 0], [3, 0], [0, 4]][:n]), dims="auto").dims == max(1, n - 1)


@pytest.mark.parametrize("held", [np.array, csr_array])
def test_rows_of_one_length_are_compared_with_random_rows_of_that_length(held):
    random = np.random.default_rng(0)
    topics = np.repeat(np.eye(3), 30, axis=1)[np.arange(60) % 3]

    def p_value(rates):
        words = random.random((60, 300)) < 0.04 + np.pad(rates, [(0, 0), (0, 210)])
        table = pm.Table(held(words / np.linalg.norm(words, axis=1, keepdims=True)))
        return pm.chance_test(pm.mds(table, starts=1), permutations=19).p_value

    assert p_value(0.3 * topics) == 0.05
    assert p_value(np.full_like(topics, 0.1)) > 0.05
