import numpy as np
import pandas as pd
import pytest
from worked import codes

import proxmap as pm
from proxmap.inputs import load

SQUARE = np.array([[0, 3, 4], [3, 0, 5], [4, 5, 0.0]])
PAIRS = pd.DataFrame({"a": list("xxy"), "b": list("yzz"), "distance": [3, 4, 5]})


def test_a_path_is_read_with_its_options(tmp_path):
    (tmp_path / "t.csv").write_text("site,x,y\na,1,5\nb,2,7\n")
    assert load(tmp_path / "t.csv", features="y", header=None, transpose=False).columns == ["y"]


@pytest.mark.parametrize("data", [SQUARE, [3, 4, 5], pd.DataFrame(SQUARE, [*"abc"], [*"abc"])])
def test_bare_data_are_a_matrix_unless_a_table_is_needed(data):
    assert load(data).condensed().tolist() == [3, 4, 5]
    assert "taken-as-matrix" in codes(load(data))
    assert isinstance(load(data, needs_table=True), pm.Table)
    assert isinstance(load(data, kind="table"), pm.Table)


def test_pairs_similarities_and_sources():
    assert load(PAIRS).condensed().tolist() == [3, 4, 5]
    assert load([6, 2, 3], similarity="subtract", top=7).condensed().tolist() == [1, 5, 4]
    for several in [SQUARE, SQUARE], np.stack([SQUARE, SQUARE]), {"p": SQUARE, "q": SQUARE}:
        assert len(load(several).names) == 2


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (SQUARE, {"header": 0}, "`header` is for files"),
        (pm.Table(SQUARE), {"kind": "matrix"}, "`kind` is for files"),
        ([SQUARE, SQUARE], {"asymmetry": "mean"}, "one matrix, and these are several"),
        (SQUARE, {"kind": "pairs"}, "not of `kind` 'pairs'"),
    ],
)
def test_options_that_do_not_apply_are_refused(data, options, message):
    with pytest.raises(pm.InputError, match=message):
        load(data, **options)


def test_a_method_takes_neither_a_path_nor_a_mapping_of_columns():
    with pytest.raises(pm.InputError, match="Open it with `read`"):
        pm.classical("table.csv")
    with pytest.raises(pm.InputError, match="Make a data frame"):
        pm.classical({"x": [1, 2, 3], "y": [4, 5, 7]})
