"""Files so long that their numbers and labels stay in polars' chunks until they are needed."""

import pickle

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

import proxmap as pm
from proxmap.cli.main import cli

ROWS = 70_000
NAMES = [f"a rather long name {at}" for at in range(ROWS)]
VALUES = np.random.default_rng(0).normal(50, 9, (ROWS, 3)).round(2)


def frame_of(names=NAMES, values=VALUES):
    columns = {"name": names, "x": values[:, 0], "^y$": ["u", "v"] * (ROWS // 2)}
    return pl.DataFrame(columns | {"z": values[:, 1], "w": values[:, 2]}, nan_to_null=True)


def saved(frame, path):
    if path.suffix == ".csv":
        frame.write_csv(path)
    else:
        frame.write_parquet(path, row_group_size=9_999, compression="uncompressed")
    return path


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_tall_table_is_whole_and_outlives_its_file(tmp_path, name):
    values = VALUES.copy()
    values[[9_998, 9_999, -1], 1] = np.nan
    table = pm.read(path := saved(frame_of(values=values), tmp_path / name))
    with path.open("r+b") as file:
        file.write(bytes(path.stat().st_size))
    copy = pickle.loads(pickle.dumps(table))
    assert not table.is_numbered
    assert table.numbered_from(1).labels[:2] == ("1", "2")
    assert copy.take([5, -1]).labels == [NAMES[5], NAMES[-1]]
    assert table.without(["x"]).labels == table.labels == copy.labels == NAMES
    np.testing.assert_array_equal(table.values, values)
    assert table.extremes == (0, np.nanmax(values), True)


@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_the_last_rows_of_a_tall_table_are_checked(tmp_path, name):
    names, values = [*NAMES[:-3], f" {NAMES[0]} ", None, "Total"], VALUES.copy()
    values[-1], values[-4] = values[:-1].sum(axis=0).round(2), np.nan
    table = pm.read(saved(frame_of(names, values), tmp_path / name), exclude="^y$")
    assert {"totals-rows", "repeated-labels", "blank-labels"} <= {x.code for x in table.notes}
    np.testing.assert_array_equal(table.values, np.delete(values, [-4, -1], axis=0))


def test_codes_and_infinity_far_down(tmp_path):
    values = VALUES.copy()
    values[-7, 2] = -999
    table = pm.read(saved(frame_of(values=values), tmp_path / "t.parquet"))
    assert np.isnan(table.values[-7, 2]) and table.extremes == (0, values.max(), True)
    values[-9, 0] = np.inf
    with pytest.raises(pm.InputError, match=f"{NAMES[-9]}', column 'x' is infinite"):
        pm.read(saved(frame_of(values=values), tmp_path / "u.parquet"))


def test_a_row_of_directions_over_a_tall_table(tmp_path):
    header, body = frame_of().select("name", "x", "z").write_csv().split("\n", 1)
    (path := tmp_path / "t.csv").write_text(f"{header}\nType,min,max\n{body}")
    table = pm.read(path)
    assert table.costs == ("x",) and table.labels == NAMES
    np.testing.assert_array_equal(table.values, VALUES[:, :2])


def test_a_long_ranking_is_written_as_a_short_one_is(tmp_path, monkeypatch):
    (path := tmp_path / "t.csv").write_text('name,x,y\nb,1,2\n"=a,1",5,7\nż,3,3\na,1,2\n', "utf-8")
    written = []
    for many in 10, 0:
        for module, name in ("analysis.sections.ranking", "ROWS"), ("report.exchange", "NUMBERS"):
            monkeypatch.setattr(f"proxmap.{module}._MANY_{name}", many * 100)
        output = tmp_path / f"{many}.csv"
        assert CliRunner().invoke(cli, ["rank", str(path), "-o", str(output)]).exit_code == 0
        written.append(output.read_text("utf-8"))
    assert written[0] == written[1]


def test_a_file_that_ends_in_zeros_is_no_text(tmp_path):
    (path := tmp_path / "t.csv").write_bytes(b"x,y\n" + b"1,2\n" * 20_000 + bytes(50_000))
    with pytest.raises(pm.InputError, match="not text"):
        pm.read(path)
