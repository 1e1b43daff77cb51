import numpy as np
import pandas as pd
import polars as pl
import pytest
from worked import codes

import proxmap as pm


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_labels_features_and_metadata(library):
    columns = {"site": ["a", "b", "c"], "x": [1, 2, 3], "soil": ["wet", "dry", "wet"]}
    table = pm.Table(library.DataFrame(columns))
    assert (table.labels, table.columns) == (["a", "b", "c"], ["x"])
    assert table.metadata == {"soil": ("wet", "dry", "wet")}


def test_one_slip_in_a_frames_column_is_named():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": ["1", "2", "1O2", "4"]})
    with pytest.raises(pm.InputError, match=r"'y'.*row 2 is '1O2'"):
        pm.Table(frame)


def test_repeated_labels_are_kept_apart():
    table = pm.Table([1, 2, 3], labels=["a", "a", "a (1)"])
    assert len(set(table.labels)) == 3 and "repeated-labels" in codes(table)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([[1, "x"]], "row 1, column 2"),
        ([[1, np.inf]], "'X2' is infinite"),
        ([], "empty"),
        ([[1], [1, 2]], "equal length"),
    ],
)
def test_bad_cells_are_named(values, message):
    with pytest.raises(pm.InputError, match=message):
        pm.Table(values)


def test_labels_sort_numbers_by_value_and_join_by_name():
    labels = pm.Table([1, 2, 3], labels=["10", "b", "9"]).labels
    assert labels.take(labels.order) == ["9", "10", "b"]
    assert labels.align({"b": 2, 9: 3, 10: 1}, "groups") == [1, 2, 3]
    with pytest.raises(pm.InputError, match=r"1 label: b.*match nothing: B"):
        labels.align({"B": 2, 9: 3, 10: 1}, "groups")


def test_a_notebook_shows_labels_as_text():
    shown = pm.Table([1, 2], labels=["<b>", "</table>"])._repr_html_()
    assert "<b>" not in shown and shown.count("</table>") == 1


def test_sources_are_aligned_by_label_and_weighted_by_their_ratings():
    first, second = pm.Dissimilarities([1, 2, 3], "abc"), pm.Dissimilarities([5], "cb")
    mean = pm.Sources([first, second]).mean()
    assert (mean.condensed().tolist(), mean.weights.tolist()) == ([1, 2, 4], [1, 1, 2])


def test_a_series_is_one_labelled_feature():
    series = pd.Series([1, 3, 7], index=list("abc"), name="height")
    table = pm.Table(series)
    assert (table.labels, table.columns) == (["a", "b", "c"], ["height"])
    assert pm.dendrite(series).labels == ["a", "b", "c"]
    assert pm.dendrite(pl.Series("height", [1, 3, 7, 8])).cut(2).sizes.tolist() == [2, 2]


def test_sparse_columns_of_a_frame_are_numbers():
    frame = pd.get_dummies(pd.DataFrame({"x": [1, 2, 3], "kind": list("aba")}), sparse=True)
    assert pm.Table(frame).values.tolist() == [[1, 1, 0], [2, 0, 1], [3, 1, 0]]


def test_metadata_becomes_text():
    table = pm.Table([1, 2, 3], metadata={"plot": [7, None, 7.0]})
    assert table.metadata == {"plot": ("7", "", "7")}


def test_ragged_rows_and_mappings_are_named():
    with pytest.raises(pm.InputError, match="row 3 has length 1 and row 1 has 2"):
        pm.Table([[1, 2], [3, 4], [5]])
    with pytest.raises(pm.InputError, match="Make a data frame"):
        pm.Table({"x": [1, 2]})


@pytest.mark.parametrize("soil", [list("abcab"), pd.Categorical(list("abcda"))])
def test_a_first_column_of_categories_stays_a_feature(soil):
    table = pm.Table(pd.DataFrame({"soil": soil, "x": range(5)}))
    assert table.labels.numbered and table.metadata == {"soil": tuple(soil)}


def test_a_lone_text_column_is_no_label():
    assert pm.Table(pl.DataFrame({"soil": list("abc")})).metadata == {"soil": ("a", "b", "c")}


@pytest.mark.parametrize("library", [pd, pl])
def test_saved_row_numbers_are_no_feature(library, tmp_path):
    path = tmp_path / "table.csv"
    for heading, first in ("site", 1), ("", 0):
        path.write_text(f"{heading},x\n" + "".join(f"{i + first},{i * i}\n" for i in range(12)))
        table = pm.Table(library.read_csv(path))
        assert table.columns == ["x"] and table.labels[0] == str(first)
        assert "label-column" in codes(table)
    for frame in {"week": np.arange(1.0, 13)}, {"week": np.arange(1, 5)}:
        assert pm.Table(library.DataFrame({**frame, "x": frame["week"]})).columns == ["week", "x"]


def test_a_table_does_not_change_with_the_buffer_that_it_was_made_from():
    cells = np.ones((3, 2))
    table = pm.Table(memoryview(cells))
    cells[0, 0] = np.nan
    assert (table.values == 1).all() and table.extremes == (0, 1, False)


@pytest.mark.parametrize("labels", [None, "ab"])
def test_rows_are_numbered_anew_whether_or_not_their_labels_were_read(labels):
    table = pm.Table([[8, 7], [3, 5]], labels)
    before = table.labels
    assert table.numbered_from(7).labels == ["7", "8"] and table.labels == before


def test_a_long_frame_keeps_the_order_of_its_categories():
    sizes = pd.Categorical(["low", "mid", "top", "low"], ["low", "mid", "top"], ordered=True)
    values = np.random.default_rng(0).integers(1, 9, (4, 3))
    wide = pd.DataFrame(values, columns=["ash", "elm", "oak"]).assign(site=list("abcd"), rain=sizes)
    long = wide.melt(["site", "rain"], var_name="species", value_name="count")
    found, expected = (pm.dissimilarities(x, "gower") for x in (long, wide.set_index("site")))
    assert found.condensed() == pytest.approx(expected.condensed())
