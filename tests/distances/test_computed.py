"""Dissimilarities on demand: laziness, threads, sparse tables, and recipes for new rows."""

import json
import os
import pickle
import subprocess
import sys
import tracemalloc

import numpy as np
import polars as pl
import pytest
from scipy.sparse import csr_array, random_array
from scipy.spatial.distance import cdist, pdist
from worked import DP, P, T, codes

import proxmap as pm
from proxmap.core.threads import using_threads
from proxmap.distances.measures import MEASURES
from proxmap.distances.recipe import Recipe
from proxmap.inputs import as_dissimilarities, load

NAMED = pm.Table(T.values, columns=["a", "b", "c"])
MIXED = pl.DataFrame({"soil": ["peat", "clay"] * 3, "depth": [1, 2, None, 4, 5, 9]})


def peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def from_new(d, rows):
    return d.recipe.between(d.recipe.prepare(rows), d.features)


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_many_tiles_on_any_number_of_threads(n_jobs):
    # Small whole numbers have exact sums, so even SciPy must agree to the bit.
    values = np.random.default_rng(0).integers(9, size=(613, 150)).astype(float)
    d, expected = pm.dissimilarities(values, standardize="none"), cdist(values, values)
    many = np.arange(70_003) % 613
    with using_threads(n_jobs):
        assert (d.square() == expected).all()
        assert (d.condensed() == pdist(values)).all()
        assert (d.block(np.arange(613), np.arange(613)) == expected).all()
        assert (d.block([5], many) == expected[[5]][:, many]).all()
        assert (d.block(many, [5, 6]) == expected[:, 5:7][many]).all()


def test_positions_and_rows_are_checked_before_a_kernel_reads_them():
    d = pm.dissimilarities(T, "braycurtis")
    with pytest.raises(IndexError):
        d.block([0], [10])
    with pytest.raises(pm.InputError, match="prepare"):
        d.recipe.between(T.values, d.features)


def test_preparing_makes_one_copy_and_no_pairs():
    table = pm.Table(np.random.default_rng(0).random((100_000, 50)))
    assert peak_bytes(lambda: pm.dissimilarities(table, n_jobs=1)) < 1.2 * table.values.nbytes
    plain = pm.dissimilarities(table, standardize="none")
    assert np.shares_memory(plain.features, table.values)


def test_a_matrix_too_large_for_memory_is_refused():
    d = pm.dissimilarities(np.arange(10**6))
    for all_pairs in d.square, d.condensed:
        with pytest.raises(pm.InputError, match="GiB"):
            all_pairs()


def test_a_part_keeps_the_fitted_recipe():
    d = pm.dissimilarities(T)
    part = d.take(np.array([7, 0, 3]))
    assert part.labels == part.table.labels == ["8", "1", "4"]
    assert (part.square() == d.block([7, 0, 3], [7, 0, 3])).all()


@pytest.mark.parametrize("standardize", ["auto", "max"])
@pytest.mark.parametrize("measure", [name for name in MEASURES if name != "greatcircle"])
def test_sparse_tables_give_the_dense_values(measure, standardize):
    random = np.random.default_rng(0)
    values = random.lognormal(size=(30, 25)) * (random.random((30, 25)) < 0.3)
    if not MEASURES[measure].counts:
        values *= random.choice([-1, 1, 1], values.shape)
    values[0], values[:, 4] = 1 + np.arange(25), 0
    values[9], values[10] = values[3], values[3] + np.eye(25)[7] * 1e-9
    weights = random.uniform(0.5, 2, 25) if MEASURES[measure].separable else None
    dense, sparse = (
        pm.dissimilarities(x, measure, standardize=standardize, weights=weights)
        for x in (values, csr_array(values))
    )
    square = sparse.square()
    np.testing.assert_allclose(square, dense.square(), rtol=1e-11, atol=1e-14)
    assert (square == square.T).all()
    assert square[3, 9] == square.trace() == 0
    assert (sparse.block([4], np.arange(30)) == square[4]).all()
    assert (from_new(sparse, values[2:5]) == square[2:5]).all()
    assert (from_new(dense, csr_array(values[2:5])) == dense.square()[2:5]).all()


@pytest.mark.parametrize("missing", ["drop-rows", "drop-columns", "mean", "pairwise"])
def test_sparse_tables_with_gaps(missing):
    values = T.values.copy()
    values[2, 1], values[4, 0], values[5, 1] = np.nan, 0, 0
    dense, sparse = (pm.dissimilarities(x, missing=missing) for x in (values, csr_array(values)))
    np.testing.assert_allclose(sparse.condensed(), dense.condensed(), rtol=1e-12)


@pytest.mark.parametrize("measure", ["braycurtis", "euclidean", "hellinger", "canberra"])
def test_a_sparse_table_is_never_dense_as_a_whole(measure):
    counts = random_array((8000, 4000), density=0.005, format="csr", random_state=0)
    pm.dissimilarities(counts[:9], measure).square()

    def use():
        with using_threads(1):
            pm.dissimilarities(counts, measure).block(np.arange(8000), np.arange(4))

    assert peak_bytes(use) < 8 * 8000 * 4000 / 8


def test_new_rows_are_matched_by_name_or_else_by_position():
    d = pm.dissimilarities(NAMED)
    expected = d.square()[:2]
    shuffled = pl.DataFrame({"c": [62, 53], "other": [0, 1], "a": [8, 3], "b": [7, 5]})
    for rows in shuffled, T.values[:2], pl.DataFrame(T.values[:2]):
        assert (from_new(d, rows) == expected).all()
    assert (from_new(d, [8, 7, 62]) == expected[:1]).all()
    assert (from_new(pm.dissimilarities(T), NAMED) == d.square()).all()


@pytest.mark.parametrize(
    ("fitted", "rows", "message"),
    [
        (NAMED, pl.DataFrame({"a": [1], "b": [2], "C": [3]}), "no numbers for c"),
        (NAMED, [[1, 2]], "2 columns, but the fitted table has 3"),
        (T, [[1, 2]], "2 columns, but the fitted table has 3"),
        (T, [[1, 2, 3, 4]], "4 columns, but the fitted table has 3"),
        (T, [[1, None, 3]], "Row '1', column 'X2' is missing"),
    ],
)
def test_new_rows_that_do_not_fit_are_refused(fitted, rows, message):
    with pytest.raises(pm.InputError, match=message):
        pm.dissimilarities(fitted).recipe.prepare(rows)


def test_new_rows_get_the_fitted_means_and_may_lack_unused_columns():
    d = pm.dissimilarities(NAMED, missing="mean", weights={"a": 1, "b": 1, "c": 0})
    filled = from_new(d, pl.DataFrame({"a": [np.nan], "b": [2.0]}))
    np.testing.assert_allclose(filled, from_new(d, [3.5, 2, 1000]), rtol=1e-14)


def test_a_new_row_may_have_a_new_category():
    d = pm.dissimilarities(MIXED, "gower")
    assert (from_new(d, MIXED[1]) == d.square()[1]).all()
    sand = from_new(d, pl.DataFrame({"soil": ["sand"], "depth": [1]}))
    assert sand[0, :3] == pytest.approx([1 / 2, 9 / 16, 1])


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (T, {"measure": "mahalanobis", "missing": "mean"}),
        (T, {"measure": "minkowski", "p": np.inf, "weights": [1, 0, 2]}),
        (csr_array(T.values), {"measure": "braycurtis", "standardize": "max"}),
        (MIXED, {"measure": "gower"}),
    ],
)
def test_a_recipe_survives_a_record_and_a_pickle(table, options):
    d = pm.dissimilarities(table, **options)
    square, record = d.square(), d.recipe.to_record()
    arrays = {name: value for name, value in record.items() if isinstance(value, np.ndarray)}
    plain = json.dumps({name: record[name] for name in record.keys() - arrays}, allow_nan=False)
    for recipe in (
        Recipe.from_record(json.loads(plain) | arrays),
        pickle.loads(pickle.dumps(d.recipe)),
    ):
        rows = recipe.prepare(table)
        assert (recipe.between(rows, rows) == square).all()
    assert (pickle.loads(pickle.dumps(d)).square() == square).all()


@pytest.mark.parametrize(
    "damage",
    [
        {"measure": "other"},
        {"measure": "greatcircle"},
        {"measure": "mahalanobis"},
        {"centres": np.zeros(2)},
        {"divisors": np.zeros(3)},
        {"weights": None},
        {"columns": 3},
        {"p": "nan"},
        {"extra": 1},
    ],
)
def test_a_damaged_record_is_refused(damage):
    with pytest.raises(pm.InputError, match="damaged"):
        Recipe.from_record(pm.dissimilarities(T).recipe.to_record() | damage)


def test_a_function_cannot_be_recorded():
    with pytest.raises(pm.InputError, match="cannot be saved"):
        pm.dissimilarities(T, lambda x, y: abs(x - y).max()).recipe.to_record()


def test_refitting_to_shuffled_columns_renews_the_covariance():
    shuffled = pm.Table(np.random.default_rng(0).permuted(T.values, axis=0))
    recipe = pm.dissimilarities(T, "mahalanobis").recipe.refit(shuffled)
    rows = recipe.prepare(shuffled)
    expected = pm.dissimilarities(shuffled, "mahalanobis").square()
    np.testing.assert_allclose(recipe.between(rows, rows), expected, rtol=1e-12)


def test_bare_matrices_are_taken_as_such_with_a_note():
    shuffled = pl.DataFrame({"": P.labels, **dict(zip("FEDCBA", DP.square()[::-1], strict=True))})
    for data in DP.square(), DP.square().tolist(), np.tril(DP.square()), DP.condensed(), shuffled:
        d = as_dissimilarities(data)
        assert (d.condensed() == DP.condensed()).all()
        assert "taken-as-matrix" in codes(d)
    assert as_dissimilarities(DP) is DP


def test_everything_else_is_a_table():
    for data in T, T.values, T.values[:3], csr_array(T.values), T.to_polars(), [[1.0]]:
        assert isinstance(load(data), pm.Table)
        assert as_dissimilarities(data).measure == "euclidean"
    assert "matrix-as-table" in codes(as_dissimilarities(pm.Table(DP.square())))


def test_sources_give_their_mean():
    first, second = pm.Dissimilarities([1, 2, 3]), pm.Dissimilarities([3, 4, 5])
    for data in pm.Sources([first, second]), [first, second]:
        assert as_dissimilarities(data).condensed().tolist() == [2, 3, 4]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("regions.csv", "`read`"),
        ([], "empty"),
        ([1, 2, 3, 4], "Table"),
        (1 - DP.square() / 13, "from_similarities"),
        ([["a", 1], ["b", 2]], "row 1, column 1"),
        (np.ones((2, 2, 2)), "shape"),
    ],
)
def test_what_is_neither_is_refused(data, message):
    with pytest.raises(pm.InputError, match=message):
        as_dissimilarities(data)


def test_only_the_measure_in_use_is_compiled_and_only_once(tmp_path):
    script = (
        "import logging, proxmap as pm; logging.basicConfig(level='INFO');"
        "d = pm.dissimilarities([[1, 2], [3, 5], [4, 0]], 'manhattan');"
        "d.square(), d.condensed(), d.block([0], [1]), d.take([0, 1]).square()"
    )
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, "capture_output": True}
    logs = [subprocess.run([sys.executable, "-c", script], check=True, **options) for _ in "12"]
    assert [log.stderr.count(b"Compiling") for log in logs] == [1, 0]


def test_a_frame_that_lists_pairs_is_their_matrix():
    pandas = pytest.importorskip("pandas")
    pairs = pandas.DataFrame({"a": list("AAABBC"), "b": list("BCDCDD"), "km": [1, 5, 6, 4, 7, 2]})
    arcs = [arc[:3] for arc in pm.dendrite(pairs).arcs]
    assert arcs == [("B", "C", 4), ("C", "D", 2), ("A", "B", 1)]
    drinks = pm.example("drinks")
    assert pm.dendrite(drinks.to_polars()).length == pytest.approx(pm.dendrite(drinks).length)


def test_numbered_columns_of_objects_are_a_table():
    rows = np.arange(20).reshape(5, 4) % 3
    frame = pytest.importorskip("pandas").DataFrame(rows, dtype=object)
    assert pm.dendrite(frame).length == pm.dendrite(rows).length


@pytest.mark.parametrize("measure", ["jaccard", "braycurtis", "manhattan"])
@pytest.mark.parametrize("last_cell", [1, 0.5])
def test_many_rows_of_bits_get_the_very_values_that_a_few_get(measure, last_cell):
    values = (np.random.default_rng(0).random((403, 331)) < 0.6).astype(float)
    values[-1, -1] = last_cell
    d, every = pm.dissimilarities(values, measure, standardize="none"), np.arange(403)
    expected = np.vstack([d.block(few, every) for few in np.array_split(every, 20)])
    plain = cdist(
        *[values > 0 if measure == "jaccard" else values] * 2,
        measure.replace("manhattan", "cityblock"),
    )
    np.testing.assert_allclose(expected, plain, rtol=1e-14)
    assert np.array_equal(d.square(), expected)
    assert np.array_equal(d.condensed(), expected[np.triu_indices(403, 1)])
    assert np.array_equal(d.block(every[::-2], every), expected[::-2])
