"""One table of rules says what the columns of files, frames and streams are."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from worked import codes

import proxmap as pm

RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 12)).round(2)
NAMES = [f"S{number}" for number in range(12)]
SHUFFLED = RANDOM.permutation(12) + 1


def rules(result):
    return {name: (role, rule) for axis, name, role, rule, _ in result.roles}


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (
            {"site": NAMES, "customer_id": SHUFFLED * 731, "rank": SHUFFLED},
            {"site": "label", "customer_id": "identifier", "rank": "identifier"},
        ),
        ({"SEQN": range(73557, 73569)}, {"SEQN": "label"}),
        ({"index": SHUFFLED * 3}, {"index": "label"}),
        ({"use": ["hay", "sown"] * 6, "plot": SHUFFLED * 3}, {"use": "text", "plot": "identifier"}),
        (
            {"land": [*"AABBCCDDEEFF"], "year": [2019, 2020] * 6},
            {"land": "text", "year": "identifier"},
        ),
        ({"jobs": SHUFFLED * 3}, {"jobs": "feature"}),
    ],
)
def test_every_route_finds_the_same_features(columns, expected, tmp_path):
    frame = pl.DataFrame({**columns, "x": X, "y": Y})
    frame.write_csv(tmp_path / "t.csv")
    frame.write_parquet(tmp_path / "t.parquet")
    tables = [pm.read(tmp_path / "t.csv"), pm.read(tmp_path / "t.parquet")]
    tables += [pm.Table(frame), pm.Table(pd.DataFrame(frame.to_dict(as_series=False)))]
    streamed = pm.map_parquet(tmp_path / "t.parquet", tmp_path / "out", method="classical")
    features = [name for name, role in expected.items() if role == "feature"] + ["x", "y"]
    for result in *tables, streamed:
        found = {name: role for name, (role, _) in rules(result).items()}
        assert [name for name, role in found.items() if role == "feature"] == features
    assert all(table.columns == features for table in tables)
    assert streamed.map.placer.recipe.columns == features
    assert {name: rules(tables[2])[name][0] for name in expected} == expected


def test_the_rule_is_recorded_for_columns_and_for_rows_left_out(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Code,Name,Jobs,Pay,Total,Void\n02,North,250,35,285,\n04,South,980,41,1021,\n"
        "06,West,410,29,439,\n08,World,900,90,990,\n09,Nowhere,,,,\n,Total,2540,195,2735,\n"
    )
    table = pm.read(tmp_path / "t.csv")
    assert [decision[:4] for decision in table.roles] == [
        ("column", "Code", "identifier", "first-heading"),
        ("column", "Name", "label", "names"),
        ("column", "Jobs", "feature", "numbers"),
        ("column", "Pay", "feature", "numbers"),
        ("column", "Total", "total", "total-column"),
        ("column", "Void", "empty", "no-value"),
        ("row", "Nowhere", "empty", "no-value"),
        ("row", "World", "possible total", "aggregate-name"),
        ("row", "Total", "total", "named-summary"),
    ]
    assert pm.dissimilarities(table).table.take([0, 1]).roles == table.roles
    assert rules(pm.read(tmp_path / "t.csv", features="Code"))["Code"] == ("feature", "chosen")


def test_a_frame_says_what_it_took_for_codes_and_floats_are_never_codes():
    frame = pd.DataFrame({"x": X, "plot_id": SHUFFLED})
    assert "code-columns" in codes(pm.Table(frame))
    assert pm.Table(frame.astype(float)).columns == ["x", "plot_id"]
    assert pm.Table(frame, columns=["a", "b"]).values.shape == (12, 2)


def test_every_column_of_a_matrix_is_an_object():
    names = ["ID", "WA", "Rank", *NAMES[:9]]
    frame = pd.DataFrame(abs(np.subtract.outer(range(12), range(12))), columns=names)
    assert pm.Dissimilarities(frame).labels == pm.classical(frame).labels == names


@pytest.mark.parametrize(
    "new", [{"plot": [4, 9], "id": [7, 7]}, {"plot": [4, 4, 9], "id": [1, 2, 3]}]
)
def test_a_fitted_feature_is_no_code_in_new_rows(new):
    fitted = pm.classical(pm.Table(np.column_stack([X, Y]), columns=["plot", "id"]))
    for frame in pl.DataFrame(new), pl.DataFrame(new)[:, ::-1]:
        np.testing.assert_array_equal(fitted.place(frame), fitted.place(frame.cast(float)))


def test_variables_are_joined_by_a_key_in_any_column_but_never_by_a_rank():
    def r_squared(labels, variables):
        fitted = pm.classical(pm.Table(np.column_stack([X, Y]), labels))
        found = pm.fit_variables(fitted, variables, permutations=9)
        return {vector.name: vector.r_squared for vector in found.vectors}

    by_name = pl.DataFrame({"depth": X, "site": NAMES}).reverse()
    by_number = pl.DataFrame({"plot": SHUFFLED * 5, "depth": X}).reverse()
    in_order = pl.DataFrame({"depth": X, "rank": SHUFFLED})
    assert r_squared(NAMES, by_name) == pytest.approx({"depth": 1})
    assert r_squared(SHUFFLED * 5, by_number) == pytest.approx({"depth": 1})
    assert r_squared(None, in_order)["depth"] == pytest.approx(1)
    assert "rank" in r_squared(None, in_order)
