"""A frame's own index names its rows, and neither it nor their order changes the columns' roles."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxmap as pm

N = 24
ROWS = np.random.default_rng(0).normal(size=(N, 3)) + 9 * (np.arange(N) % 2)[:, None]
FRAME = pd.DataFrame(ROWS, columns=list("xyz"))
INDEXES = {
    "default": pd.RangeIndex(N),
    "integers": pd.Index(np.arange(N)[::-1] * 7 + 3, name="key"),
    "texts": pd.Index([f"s{row}" for row in range(N)]),
    "dates": pd.date_range("2024-03-20", periods=N, tz="Europe/Warsaw", name="day"),
    "levels": pd.MultiIndex.from_product([["a", "b"], range(N // 2)], names=["site", "plot"]),
}


@pytest.mark.parametrize("name", INDEXES)
def test_results_join_back(name):
    frame = FRAME.set_axis(INDEXES[name])
    fitted = pm.classical(frame)
    results = fitted, fitted.place(frame), pm.topsis(frame), pm.dendrite(frame).cut(2)
    for result in *results, pickle.loads(pickle.dumps(fitted)):
        pd.testing.assert_index_equal(result.to_pandas().index, frame.index)
        assert result.labels == list(map(str, frame.index))
    joined = frame[::-1].join(fitted.to_pandas())
    assert np.array_equal(joined[["dim1", "dim2"]], fitted.coordinates[::-1])


@pytest.mark.parametrize("name", INDEXES)
def test_dropped_rows_leave_the_others_their_index(name):
    frame = FRAME.set_axis(INDEXES[name])
    frame.iloc[4, 0] = np.nan
    d = pm.dissimilarities(frame, missing="drop-rows")
    pd.testing.assert_index_equal(pm.classical(d).to_pandas().index, frame.dropna().index)
    groups = pd.Series(list("ab") * (N // 2), frame.index)
    assert pm.assess_groups(d, list(groups) if name == "default" else groups).silhouette > 0.7


def test_a_column_of_names_stands_beside_the_index():
    frame = FRAME.assign(town=INDEXES["texts"])[["town", *"xyz"]]
    joined = frame.join(pm.classical(frame).to_pandas())
    assert joined.label.tolist() == joined.town.tolist()


def test_a_matrix_keeps_its_index():
    square = pm.dissimilarities(ROWS).square()
    for index in INDEXES["default"], INDEXES["integers"]:
        found = pm.classical(pd.DataFrame(square, index, index)).to_pandas()
        pd.testing.assert_index_equal(found.index, index)
    assert len(pm.Sources([square, pd.DataFrame(square)]).labels) == N


def test_an_analysis_has_its_groups_and_names_rows_by_the_index():
    frame = FRAME.copy()
    frame.loc[17] = [90, -70, 40]
    analysis = pm.analyze(frame, permutations=19, starts=1)
    joined = frame.join(analysis.to_pandas())
    assert list(joined.columns) == [*"xyz", "dim1", "dim2", "group"]
    assert joined.group[::2].nunique() == 1 and joined.group[0] != joined.group[1]
    assert " 17" in analysis.summary() and " 18" not in analysis.summary()


def test_a_saved_map_keeps_counting_from_zero(tmp_path):
    pm.save_map(pm.classical(FRAME), tmp_path / "m.proxmap")
    assert pm.load_map(tmp_path / "m.proxmap").labels == list(map(str, range(N)))


def test_row_numbers_from_one_still_find_their_rows():
    groups = list("ab") * (N // 2)
    by_number = dict(reversed(list(enumerate(groups, 1))))
    expected = pm.assess_groups(FRAME, groups).silhouette
    assert pm.assess_groups(FRAME, by_number).silhouette == expected


@pytest.mark.parametrize("library", [pd, pl])
@pytest.mark.parametrize(
    ("heading", "first", "is_feature"),
    [("age", 20, True), ("rank", 1, False), ("n", 1, False), ("n", 0, False), ("n", 2001, False)],
)
def test_row_order_changes_no_role(library, heading, first, is_feature):
    for order in np.arange(12), np.arange(12)[::-1], np.random.default_rng(1).permutation(12):
        frame = library.DataFrame({heading: first + order, "x": ROWS[order, 0]})
        assert (heading in pm.Table(frame).columns) == is_feature


@pytest.mark.parametrize("option", [{"costs": "rank"}, {"targets": {"rank": 3}}], ids=str)
def test_a_column_that_an_option_names_is_a_feature(option):
    frame = FRAME.assign(rank=np.arange(N) + 1)[["rank", "x"]]
    expected = pm.topsis(frame.astype(float), **option).scores
    found = pm.analyze(frame, ranking="topsis", permutations=9, starts=1, **option).ranking
    assert np.array_equal(found.scores, expected)
    assert np.array_equal(pm.topsis(frame, **option).scores, expected)


def test_a_column_that_has_a_weight_is_a_feature():
    frame, weights = FRAME.assign(rank=np.arange(N) + 1), {"rank": 2}
    found, expected = (pm.dissimilarities(x, weights=weights) for x in (frame, frame.astype(float)))
    assert np.array_equal(found.condensed(), expected.condensed())
