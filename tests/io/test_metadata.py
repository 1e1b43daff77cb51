import pandas as pd
import pytest
from worked import codes

import proxmap as pm
from proxmap.io.metadata import read_metadata


@pytest.mark.parametrize(
    "text",
    [
        "site,use / c,hay / a,pasture / b,hay",
        "Sites /  / use;site / hay;C / pasture; a / hay;b",
        "#SampleID\tuse / #q2:types\tcategorical / c\thay / a\tpasture / b\thay",
        "no,site,use / 1,c,hay / 2,a,pasture / 3,b,hay",
    ],
)
def test_rows_are_joined_by_label(save, text):
    table = read_metadata(save(text), "abc")
    assert table.labels == list("abc")
    assert table.metadata["use"] == ("pasture", "hay", "hay")


def test_a_file_of_groups_without_a_header(save):
    table = read_metadata(save("c\thay / a\tpasture / b\thay"), "abc")
    assert list(table.metadata.values()) == [("pasture", "hay", "hay")]


def test_numbered_objects_gaps_and_sums_are_all_kept(save):
    text = "plot,depth,age / 18,1,2 / 7,, / 3,400,500 / 5,100,200 / 9,501,702"
    table = read_metadata(save(text), ["9", "7", "18", "3", "5"])
    assert table.columns == ["depth", "age"]
    assert table.values[[0, 2], 0].tolist() == [501, 1]


def test_labels_that_do_not_match_are_listed(save):
    with pytest.raises(pm.InputError, match=r"no entry for 1 label: c\. .*nothing: see"):
        read_metadata(save("site,use / a,hay / b,hay / see,pasture"), "abc")
    with pytest.raises(pm.InputError, match="several rows for a"):
        read_metadata(save("site,use / a,hay / b,hay / a,hay / c,hay"), "abc")


def test_groups_named_by_numbers_and_words(save):
    table = read_metadata(save("site,group / a,1 / b,2 / c,2b / d,1"), "abcd")
    assert table.metadata["group"] == ("1", "2", "2b", "1")


def test_spare_rows_are_noted(save):
    table = read_metadata(save("site,use / a,hay / b,hay / c,pasture"), "ab")
    assert "unmatched-rows" in codes(table)


def test_a_file_without_labels_is_joined_in_order(save):
    table = read_metadata(save("depth,age / 5,1.5 / 9,2 / 7,1"), "abc")
    assert table.values[:, 0].tolist() == [5, 9, 7]
    assert "joined-by-order" in codes(table)


def test_named_rows_are_never_joined_in_order_to_other_names(save):
    with pytest.raises(pm.InputError, match="no entry for 3 labels"):
        read_metadata(save("site,depth / p,5 / q,9 / r,7"), "abc")


def test_a_data_frame():
    frame = pd.DataFrame({"depth": [3.0, 1.0, 2.0]}, index=list("cab"))
    assert read_metadata(frame, "abc").values[:, 0].tolist() == [1, 2, 3]


def test_unlabelled_objects_are_not_joined_by_a_column_that_merely_orders_them(save):
    numbered = pm.Table([5, 6, 7, 8]).labels
    table = read_metadata(save("kind,run / fen,3 / fen,1 / bog,4 / bog,2"), numbered)
    assert table.metadata["kind"] == ("fen", "fen", "bog", "bog")
    assert "joined-by-order" in codes(table)
    table = read_metadata(save("kind,site / fen,3 / fen,1 / bog,4 / bog,2"), numbered)
    assert table.metadata["kind"] == ("fen", "bog", "fen", "bog")
