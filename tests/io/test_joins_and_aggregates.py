"""Keys as programs save them, bad cells in metadata, and aggregates in a ranking."""

import multiprocessing
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import proxmap as pm
from proxmap.analysis.pipeline import study_of
from proxmap.analysis.sections.data import load
from proxmap.cli.main import cli
from proxmap.io import columnar
from proxmap.options import Settings

CASES = Path(__file__).parents[1] / "cases"
PLOTS, USES = [412, 377, 905, 118, 640, 233], list("aabbab")


def uses(study):
    return [study.by.names[group] for group in study.by.membership]


def joined(folder, own, other, ph="5 6 7 6.5 5.5 4", **options):
    table = pd.DataFrame({"plot": own, "x": [1, 4, 2, 8, 5, 7], "y": [3, 1, 4, 1, 5, 9]})
    table.to_csv(folder / "t.csv", index=False)
    facts = pd.DataFrame({"plot": other, "use": USES, "pH": ph.split(), "wet": [2, 5, 1, 7, 3, 3]})
    facts[::-1].to_csv(folder / "m.csv", index=False)
    return study_of(folder / "t.csv", Settings(metadata=folder / "m.csv", **options))


@pytest.mark.parametrize("spelling", ["{}.0", "{:05d}"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_whole_number_is_one_key_however_it_was_saved(tmp_path, spelling, step):
    keys = [PLOTS, [spelling.format(plot) for plot in PLOTS]][::step]
    study = joined(tmp_path, *keys, by="use")
    assert study.data.columns == ["x", "y"]
    assert uses(study) == USES


def test_keys_that_differ_only_in_their_zeros_are_not_merged(tmp_path):
    keys = ["a7", "7", "07", "1.1", "1.10", "1"]
    assert uses(joined(tmp_path, keys, keys, by="use")) == USES
    with pytest.raises(pm.InputError, match="no entry for 1 label: 07"):
        joined(tmp_path, keys, ["a7", "7", "b", "1.1", "1.10", "1"], by="use")


def test_a_bad_cell_in_the_metadata_costs_only_its_column(tmp_path):
    study = joined(tmp_path, PLOTS, PLOTS, "5 6 <4.5 6.5 5.5 4", by="use")
    assert (uses(study), study.metadata.columns) == (USES, ["wet"])
    (note,) = (note for note in study.metadata.notes if note.code == "bad-columns")
    assert "pH" in note and "4.5" not in note


@pytest.mark.parametrize("option", [{"variables": "wet,ph"}, {"by": "use+pH"}])
def test_a_bad_cell_in_a_named_column_is_shown(tmp_path, option):
    with pytest.raises(pm.InputError, match=r"'<4.5' in line 5, column 'pH'.*leave it empty\.$"):
        joined(tmp_path, PLOTS, PLOTS, "5 6 <4.5 6.5 5.5 4", **option)


@pytest.mark.parametrize(
    ("name", "options", "members"),
    [
        ("bank_aggregates.csv", {}, 5),
        ("office_key.tsv", {"where": "unit=EUR_HAB"}, 4),
        ("wrapped_aggregates.csv", {}, 6),
    ],
)
def test_aggregates_are_not_ranked_unasked(name, options, members):
    options = options | {"period": "none"}
    whole = pm.read(CASES / name, **options)
    aggregates = [each.name for each in whole.roles if each.role == "possible total"]
    table = load(CASES / name, Settings(rank=True, **options))
    assert table.labels == [label for label in whole.labels if label not in aggregates]
    assert len(table) == members
    (note,) = (note for note in table.notes if note.code == "aggregates")
    assert all(name in note for name in aggregates)
    assert len(load(CASES / name, Settings(rank=True, keep_totals=True, **options))) == len(whole)


@pytest.mark.parametrize("method", [pm.multidimensional_mean, pm.hellwig, pm.topsis])
def test_a_ranking_called_directly_leaves_out_totals_and_aggregates(method):
    rows = {"Peru": [311, 70], "Chad": [127, 41], "Fiji": [513, 96], "Oman": [742, 18]}
    members = pd.DataFrame.from_dict(rows, "index", columns=["jobs", "pay"])
    for name, cells in ("World", [900, 55]), ("Total", members.sum().tolist()):
        frame = pd.concat([members, pd.DataFrame([cells], [name], members.columns)])
        ranking = method(frame)
        assert ranking.scores == pytest.approx(method(members).scores)
        assert any(name in note and "`keep_totals`" in note for note in ranking.notes)
        assert len(method(frame, keep_totals=True).scores) == 5


def test_a_row_of_directions_asks_for_a_ranking_as_costs_do(tmp_path):
    text = "land,jobs,debt\ntype,max,min\nPeru,3,7\nChad,1,4\nFiji,5,9\nOman,7,1\nWorld,9,5\n"
    (path := tmp_path / "lands.csv").write_text(text)
    quick = {"ranking": "topsis", "method": "classical", "permutations": 9}
    ranking = pm.analyze(path, **quick).ranking
    assert (ranking.method, list(ranking.labels)) == ("topsis", ["Peru", "Chad", "Fiji", "Oman"])
    assert len(pm.analyze(pm.read(path), keep_totals=True, **quick).ranking.scores) == 5
    with pytest.raises(pm.InputError, match="`ranking` has no effect without a ranking"):
        pm.analyze(pm.example("textbook-table"), **quick)


@pytest.mark.parametrize("more", [[], ["--period", "columns"], ["--costs", "2018"]])
def test_the_command_ranks_only_the_members(more):
    result = CliRunner().invoke(cli, ["rank", str(CASES / "bank_aggregates.csv"), *more])
    assert "Caldor" in result.stdout and "World" not in result.stdout
    assert "World" in result.stderr and "--keep-totals" in result.stderr


def test_a_total_that_nothing_proves_stops_a_ranking(tmp_path):
    (path := tmp_path / "oil.csv").write_text("firm,a,b\nBP,7,3\nEni,6,8\nShell,9,2\nTotal,8,5\n")
    with pytest.raises(pm.InputError, match=r"members: Total\..*`exclude`.*`keep_totals`"):
        load(path, Settings(rank=True))
    assert len(load(path, Settings(rank=True, exclude="Total"))) == 3
    assert len(load(path, Settings(rank=True, keep_totals=True))) == 4


def test_a_word_in_a_name_does_not_stop_a_ranking(tmp_path):
    (path := tmp_path / "films.csv").write_text(
        "film,a,b\nTotal Recall,7,3\nMean Girls,6,8\nAlien,9,2\nHeat,8,5\nUp,4,4\n"
    )
    assert len(study_of(path, Settings(rank=True)).data) == 5


def test_ratings_that_miss_the_top_by_chance_are_no_card_sort(read):
    rows = ["33213", "14213", "11123", "21211", "14452", "24231", "14143", "12334", "15154"]
    lines = [f"s{at},{','.join(row)}" for at, row in enumerate(rows)]
    assert read(" / ".join(["name,a,b,c,d,e", *lines])).values.shape == (9, 5)


def test_a_quantity_in_steps_of_one_is_a_feature(read):
    rows = [f"{58 + at},{115 + at * at}" for at in range(15)]
    assert read(" / ".join(["height,weight", *rows])).columns == ["height", "weight"]


@pytest.mark.parametrize("heading", ["ssn", "MRN", "EAN", "created_at", "employee_number"])
def test_long_numbers_under_the_heading_of_a_code_are_no_feature(read, heading):
    rows = [f"n{at},{712345678 + 9173 * at},{at % 3}.5,{at % 4}" for at in range(6)]
    assert read(" / ".join([f"name,{heading},a,b", *rows])).columns == ["a", "b"]


def test_a_melted_matrix_with_numbered_rows_is_long(read):
    rows = [
        f"{site},{kind},{site * len(kind)}" for kind in ("Poa", "Carex") for site in range(1, 6)
    ]
    text = " / ".join(["Var1,Var2,value", *rows])
    with pytest.raises(pm.InputError, match="`label_column` to Var1 or Var2"):
        read(text)
    assert read(text, label_column="Var1").values.shape == (5, 2)


def test_a_missing_key_is_no_object_of_a_long_table(read):
    def long(*sites):
        rows = [f"{site},{kind},3" for site in sites for kind in ("Poa", "Carex")]
        return read(" / ".join(["site,species,count", *rows]))

    with pytest.raises(pm.InputError, match="Row 5 of the long table has no 'site'"):
        long("Moor", "Fen", "NA", "Bog")
    assert long("ZA", "BW", "NA", "AO").labels == ["ZA", "BW", "NA", "AO"]


def test_covariances_are_not_sent_to_subtract(tmp_path):
    values = np.random.default_rng(0).normal(size=(20, 5)) * [1, 2, 5, 10, 50]
    pd.DataFrame(values, columns=list("abcde")).cov().to_csv(tmp_path / "cov.csv")
    with pytest.raises(pm.InputError, match=r"covariances.*`similarity` to correlation"):
        pm.read(tmp_path / "cov.csv")


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_parquet_in_a_forked_child_does_not_hang(tmp_path, monkeypatch):
    pl.DataFrame({"a": [1.5, 2, 4], "b": [0.5, 7, 1]}).write_parquet(path := tmp_path / "t.parquet")
    assert len(pm.read(path)) == 3
    columnar.refuse_dead_pool()
    monkeypatch.setattr(columnar, "_TRIAL_SECONDS", 0.2)

    def refused():
        with pytest.raises(pm.InputError, match="spawn"):
            pm.read(path)

    child = multiprocessing.get_context("fork").Process(target=refused)
    child.start()
    child.join(30)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("route", [pd.DataFrame.copy, pd.DataFrame.reset_index, "polars"])
@pytest.mark.parametrize(
    ("options", "shape"),
    [({}, (13, 6)), ({"keep_totals": True}, (14, 7)), ({"rank": True}, (12, 6))],
)
def test_a_frame_has_the_totals_of_its_file(tmp_path, route, options, shape):
    frame = pd.read_csv(CASES / "comm.csv", index_col=0)
    frame.loc["World"] = frame.mean().round() + 1
    frame.loc["Total"] = frame.sum()
    frame["Total"] = frame.sum(axis=1)
    frame.to_csv(path := tmp_path / "totals.csv")
    frame = pl.read_csv(path) if route == "polars" else route(frame)
    held, saved = (load(source, Settings(**options)) for source in (frame, path))
    assert held.values.shape == shape
    assert (held.labels, held.columns) == (saved.labels, saved.columns)
    assert np.array_equal(held.values, saved.values)
    assert [x for x in held.notes if "total" in x] == [x for x in saved.notes if "total" in x]
    assert {x for x in held.roles if "total" in x.role} == {
        x for x in saved.roles if "total" in x.role
    }


def states_with_their_mean():
    values = np.random.default_rng(0).lognormal([1, 2, 3, 4, 5, 6], 0.4, (30, 6))
    whole = [*values.mean(axis=0)[:5], values[:, 5].max() * 1.5]
    names = [f"State {at}" for at in range(30)]
    names.insert(25, "United States")
    return pd.DataFrame(np.insert(values, 25, whole, axis=0).round(1), names, list("abcdef"))


def test_a_row_of_averages_under_any_name_is_mapped_but_not_ranked(tmp_path):
    frame = states_with_their_mean()
    frame.iloc[3, 1] = np.nan
    frame.iloc[25, 1] = round(frame.drop("United States")["b"].mean(), 1)
    frame.to_csv(tmp_path / "t.csv")
    table = pm.read(tmp_path / "t.csv")
    assert "United States" in table.labels
    for data in table, frame:
        ranking = pm.topsis(data, missing="pairwise")
        assert set(frame.index) - set(ranking.labels) == {"United States"}
        assert any(x.code == "aggregates" and "United States" in x for x in ranking.notes)
        assert len(pm.topsis(data, missing="pairwise", keep_totals=True).labels) == 31


def test_rows_that_are_central_by_chance_or_by_design_are_ranked():
    random = np.random.default_rng(0)
    near = states_with_their_mean().to_numpy().copy()
    near[25, :3] += 0.2
    grid = (np.indices((3, 3, 3, 3)).reshape(4, -1).T + 1) * [11.25, 70.5, 3.75, 140.01]
    answers = random.integers(1, 6, (200, 25))
    answers[0] = 3
    one_size = np.array([1, 2, 4, 6, 8, 9, 26, 3, 13])[:, None] * random.uniform(1, 2, 12)
    for values in near, grid, answers, one_size.round(1):
        frame = pd.DataFrame(values.astype(float)).add_prefix("x")
        assert len(pm.topsis(frame).labels) == len(values)
