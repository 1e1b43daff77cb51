"""Transformations of counts, ranks and rows of one length: fitted, placed, saved and streamed."""

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import pdist
from scipy.stats import rankdata
from shared_data import reference, reference_table
from worked import codes

import proxmap as pm
from proxmap.distances.transforms import TRANSFORMS
from proxmap.options import Settings
from proxmap.scaling import storage
from proxmap.streaming import survey

MEADOWS = pm.example("meadows")
COUNTS = MEADOWS.values
EVERY = [*({"transform": name} for name in TRANSFORMS), {"standardize": "rank"}]
EVERY += [{"transform": ["rarefy", "sqrt", "wisconsin"], "standardize": "zscore"}]


def test_the_option_lists_every_transform():
    assert Settings.options["transform"].kind.words == (*TRANSFORMS, "none")


def test_the_mites_reference_sums():
    mite, expected = reference_table("mite"), reference("models")["mite"]
    for transform, total in expected["sum_of_bray_curtis"].items():
        d = pm.dissimilarities(mite, "braycurtis", transform=transform)
        assert d.condensed().sum() == pytest.approx(total, rel=1e-9)
    total = expected["sum_of_euclidean_on_clr_with_pseudocount_1"]
    assert pm.dissimilarities(mite, transform="clr").condensed().sum() == pytest.approx(total, 1e-9)


@pytest.mark.parametrize("options", EVERY, ids=str)
def test_storage_and_order_change_nothing(options):
    square = pm.dissimilarities(MEADOWS, **options).square()
    sparse = pm.Table(csr_array(COUNTS), columns=MEADOWS.columns)
    turned = pm.Table(COUNTS[::-1, ::-1], columns=MEADOWS.columns[::-1])
    assert pm.dissimilarities(sparse, **options).square() == pytest.approx(square, abs=1e-7)
    assert pm.dissimilarities(turned, **options).square()[::-1, ::-1] == pytest.approx(square)


@pytest.mark.parametrize("options", EVERY, ids=str)
def test_a_saved_map_transforms_new_rows_as_it_did_its_own(options, tmp_path):
    fitted = pm.classical(pm.dissimilarities(MEADOWS, **options))
    pm.save_map(fitted, tmp_path / "map")
    placed = pm.load_map(tmp_path / "map").place(COUNTS[[7, 2]])
    assert placed.coordinates == pytest.approx(fitted.coordinates[[7, 2]], abs=1e-8)


@pytest.mark.parametrize("kind", [np.array, csr_array])
@pytest.mark.parametrize("options", EVERY, ids=str)
def test_a_gradient_beats_chance(options, kind):
    fitted = pm.mds(pm.dissimilarities(kind(COUNTS), **options), starts=1)
    assert pm.chance_test(fitted, permutations=19).p_value == 0.05


@pytest.mark.parametrize("transform", ["shares", "rarefy", "clr", "wisconsin"])
def test_shuffled_rows_are_of_one_total_and_owe_nothing_to_depth(transform):
    d = pm.dissimilarities(MEADOWS, transform=transform)
    table, recipe = d.to_shuffle(np.arange(len(d)))
    assert recipe.prepare(table) == pytest.approx(d.features)
    shuffled = np.random.default_rng(0).permuted(table.values, axis=0)
    assert recipe.prepare(shuffled).sum(axis=1) == pytest.approx(d.features.sum(axis=1))


def test_a_common_species_does_not_make_independent_ones_beat_chance():
    p_values = []
    for seed in range(20):
        amounts = np.random.default_rng(seed).lognormal(0, 0.3, (20, 20)) * ([12] + [1] * 19)
        fitted = pm.mds(pm.dissimilarities(amounts, "bray", transform="shares"), starts=1)
        p_values.append(pm.chance_test(fitted, permutations=19).p_value)
    assert np.mean(p_values) > 0.35


@pytest.mark.parametrize("transform", ["shares", "wisconsin", "clr"])
def test_unequal_depths_of_one_community_do_not_beat_chance(transform):
    p_values = []
    for seed in range(20):
        random = np.random.default_rng(seed)
        counts = random.multinomial([100, 3000] * 10, random.dirichlet(np.ones(25)))
        fitted = pm.mds(pm.dissimilarities(counts, "manhattan", transform=transform), starts=1)
        p_values.append(pm.chance_test(fitted, permutations=19).p_value)
    assert np.mean(p_values) > 0.35


def test_features_are_fitted_as_transformed():
    deeper = MEADOWS.replace(values=COUNTS * np.arange(1, len(COUNTS) + 1)[:, None] ** 2)
    fits = [
        pm.fit_variables(pm.classical(pm.dissimilarities(table, "bray", transform="shares")))
        for table in (MEADOWS, deeper)
    ]
    even, uneven = ({v.name: v.r_squared for v in fit.vectors} for fit in fits)
    assert uneven == pytest.approx(even)


def test_rarefying_draws_one_total_by_the_seed():
    first, again, other = (
        pm.dissimilarities(COUNTS, transform="rarefy", seed=seed).features for seed in (1, 1, 2)
    )
    assert (first.sum(axis=1) == COUNTS.sum(axis=1).min()).all()
    assert (first <= COUNTS).all()
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_depth_leaves_out_shallower_rows_and_scales_up_new_ones():
    d = pm.dissimilarities([[9, 3], [1, 2], [0, 0], [5, 5]], transform="rarefy", depth=10)
    assert d.labels == ["1", "4"]
    assert "shallow-rows" in codes(d)
    assert d.recipe.prepare([[1, 3]]).tolist() == [[2.5, 7.5]]


@pytest.mark.parametrize("least", [3, 0.6])
def test_rare_features_go_before_the_totals_are_taken(least):
    table = [[1, 3, 9], [1, 1, 0], [2, 0, 0], [0, 5, 4]]
    d = pm.dissimilarities(table, transform="shares", min_prevalence=least)
    assert d.recipe.columns == ["X1", "X2"]
    assert d.transformed.values[0].tolist() == [0.25, 0.75]


def test_a_constant_column_still_counts_in_the_totals():
    table = np.c_[COUNTS, np.zeros(len(COUNTS))]
    d = pm.dissimilarities(table, transform="shares", standardize="zscore")
    plain = pm.dissimilarities(COUNTS / COUNTS.sum(axis=1, keepdims=True))
    assert d.condensed() == pytest.approx(plain.condensed())


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ([[1, 2], [3, -1]], {"transform": "sqrt"}, "Row '2', column 'X2' is -1"),
        (csr_array([[1, 0], [0, 1.5]]), {"transform": "rarefy"}, "'2', column 'X2' is 1.5.*shares"),
        ([[1, 2], [0, 0]], {"transform": "shares"}, "all zeros, as in 1 row: 2"),
        ([[1, 2], [3e9, 1]], {"transform": "rarefy"}, "Row '2' has a total"),
        (COUNTS, {"transform": "root"}, "`transform`"),
        (COUNTS, {"transform": ["sqrt", "rarefy"]}, "put it first"),
        (COUNTS, {"transform": "clr", "measure": "bray"}, "Aitchison"),
        (COUNTS, {"depth": 10}, "set `transform` to rarefy"),
        (COUNTS, {"transform": "rarefy", "depth": 10**6}, "Lower `depth`"),
        (COUNTS, {"min_prevalence": 999}, "Lower `min_prevalence`"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.dissimilarities(table, **options)


def test_ranks_ignore_skew_and_hold_new_values_within_the_ends():
    d = pm.dissimilarities(
        [[1.0], [10], [10], [1e9], [np.nan]], standardize="rank", missing="drop-rows"
    )
    assert d.features.ravel().tolist() == [0, 0.5, 0.5, 1]
    assert d.recipe.prepare([[-5], [5.5], [1e20]]).ravel().tolist() == [0, 0.25, 1]


def test_ranks_of_a_long_column_with_many_ties_are_near_the_exact_ones():
    cells = np.maximum(0, np.random.default_rng(0).normal(size=(30_000, 1))) ** 5
    ranks = rankdata(cells) - rankdata(cells).min()
    d = pm.dissimilarities(cells, standardize="rank")
    assert abs(d.features.ravel() - ranks / ranks.max()).max() < 1e-3


def vectors(rows=40):
    values = np.random.default_rng(0).exponential(size=(rows, 12)) ** 3 * np.arange(1, 13)
    return values / np.linalg.norm(values, axis=1, keepdims=True)


@pytest.mark.parametrize(
    "change", [np.array, csr_array, np.float16, lambda x: 20 * x, lambda x: np.r_[x, 0 * x[:2]]]
)
def test_rows_of_one_length_are_not_standardised(change):
    assert pm.dissimilarities(change(vectors())).recipe.standardize == "none"


def test_lengths_that_are_equal_for_another_reason_do_not_count():
    with_a_year = np.c_[vectors() * np.arange(12), 2020 + np.arange(40) % 2]
    for table in with_a_year, [[4, 2], [-4, 2], [4, -2], [-4, -2]], vectors() + 1e6:
        assert pm.dissimilarities(table).recipe.standardize == "zscore"


@pytest.mark.parametrize(
    "options", [{}, {"transform": "clr"}, {"transform": ["shares", "sqrt"]}, {"missing": "zero"}]
)
def test_streaming_agrees_with_memory(options, tmp_path, monkeypatch):
    monkeypatch.setattr(survey, "SAMPLE_ROWS", (50, 50))
    values = vectors(300)
    if "missing" in options:
        values[values < 0.01] = np.nan
        values[:100, 3] = np.nan
    (tmp_path / "in").mkdir()
    for at, part in enumerate(np.split(values, [100, 150])):
        pl.DataFrame(part).write_parquet(tmp_path / "in" / f"{at}.parquet")
    placed = pm.map_parquet(tmp_path / "in", tmp_path / "out", method="classical", **options)
    found = placed.scan().sort("file", "row").select("dim1", "dim2").collect().to_numpy()
    expected = pm.classical(pm.dissimilarities(values, **options)).coordinates
    assert pdist(found) == pytest.approx(pdist(expected), abs=1e-7)
    assert ("filled-zeros" in codes(placed)) == ("missing" in options)
    with pytest.raises(pm.InputError, match="cannot take rarefy"):
        pm.map_parquet(tmp_path / "in", tmp_path / "other", transform="rarefy")


def test_a_map_with_a_transform_asks_for_a_newer_release_and_is_checked(tmp_path):
    def saved(**options):
        pm.save_map(pm.classical(pm.dissimilarities(MEADOWS, **options)), tmp_path / "map")
        return storage.read_archive(tmp_path / "map", storage.VERSION)

    assert saved()["version"] == 1
    assert "transform" not in saved()["placer"]["recipe"]
    record = saved(transform="wisconsin")
    assert record["version"] == 2
    record["placer"]["recipe"]["transform"]["1"]["maxima"] = np.ones(3)
    with (tmp_path / "map").open("wb") as file:
        storage.write_archive(record, file)
    with pytest.raises(pm.InputError, match="damaged"):
        pm.load_map(tmp_path / "map")
