import csv
import json
import re
import tempfile
import webbrowser
import zipfile
from contextlib import nullcontext
from html import unescape
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from worked import CITIES, T, V

import proxmap as pm
from proxmap.cli import request
from proxmap.examples import EXAMPLES


def test_analyze_writes_everything_and_ends_in_the_verdict(shell, monkeypatch):
    opened = []
    monkeypatch.setattr(webbrowser, "open", lambda address: opened.append(address) or True)
    result = shell("analyze t.csv --costs X2 --figure-format SVG --open")
    files = shell.files("t-proxmap")
    expected = "coordinates.csv groups.csv ranking.csv summary.json report.html results.xlsx"
    assert {*expected.split(), "figures/map.svg"} <= files.keys()
    summary = json.loads(files["summary.json"], parse_constant=pytest.fail)
    assert summary["format_version"] == 2
    assert summary["ranking"]["directions"]["X2"] == "less is better"
    assert result.stdout.rstrip().endswith(summary["verdict"][-1]["text"])
    assert "Note: " in result.stderr and "Note: " not in result.stdout
    assert "--standardize" in result.stderr and "`" not in result.stderr
    fitted = pm.read("t-proxmap/coordinates.csv")
    rescored = pm.stress(pm.dissimilarities(T), fitted.values).stress1
    assert rescored == pytest.approx(summary["map"]["stress1"], abs=1e-12)
    first = next(csv.DictReader(files["ranking.csv"].decode().splitlines()))
    assert (first["label"], first["rank"], round(float(first["score"]), 6)) == ("1", "1", 1.537981)
    assert b"proxmap analyze t.csv --costs X2 --figure-format SVG<" in files["report.html"]
    assert opened == [Path("t-proxmap/report.html").resolve().as_uri()]


def test_analyze_prints_its_summary_file_as_json_and_ranks_only_when_told(shell):
    printed = shell.json("analyze t.csv --no-report -o out")
    assert printed == json.loads(Path("out/summary.json").read_text())
    assert printed["ranking"] is None
    assert "report.html" not in shell.files("out")


def test_analyze_tests_the_metadata(shell):
    shell("example meadows-sites")
    line = "analyze --example meadows --measure Bray-Curtis --no-report --permutations 99"
    summary = shell.json(f"{line} --metadata meadows-sites.csv --by management")
    sites = pm.example("meadows-sites")
    d = pm.dissimilarities(pm.example("meadows"), "braycurtis")
    expected = pm.permanova(d, sites.metadata["management"], permutations=9)
    assert summary["permanova"]["f"] == pytest.approx(expected.f)
    assert summary["variables"]["vectors"][-1]["name"] == "pH"


def test_analyze_explains_every_step_before_the_summary(shell):
    text = shell("analyze t.csv --rank --explain --no-report").stdout
    steps = "Standardised table", "Normalised table", "stress-1 =", "Stage 1", "Round 1", "Verdict"
    assert [text.index(step) for step in steps] == sorted(text.index(step) for step in steps)


@pytest.mark.parametrize("method", ["classical", "ratio", "interval", "ordinal"])
def test_map_gives_the_librarys_map(shell, method):
    found = shell.json(f"map cities.csv --method {method.upper()} --seed 3")
    fitted = pm.classical(CITIES) if method == "classical" else pm.mds(CITIES, level=method, seed=3)
    assert found["labels"] == CITIES.labels
    assert found["coordinates"] == fitted.coordinates.tolist()
    assert found["stress1"] == fitted.stress1


def test_map_reads_standard_input_and_pair_weights(shell):
    text = shell("map - --method classical", input=Path("cities.csv").read_bytes()).stdout
    assert "99.2% of the positive sum" in text and "München" in text
    assert (
        shell.json("map cities.csv --pair-weights -1")["energy"]
        == pm.mds(CITIES, weights=-1).energy
    )
    by_file = pm.mds(CITIES, weights=CITIES.square()).energy
    assert shell.json("map cities.csv --pair-weights cities.csv")["energy"] == by_file


def test_several_files_are_sources(shell):
    for name, stretch in ("a", 1), ("b", 3):
        rows = T.values[:, :2] * [stretch, 1]
        pl.DataFrame(pm.dissimilarities(rows, standardize="none").to_polars()).write_csv(
            f"{name}.csv"
        )
    assert "mean-of-sources" in [note["code"] for note in shell.json("map a.csv b.csv")["notes"]]
    found = shell.json("map a.csv b.csv --indscal")
    assert found["stress1"] < 1e-3
    assert len(found["sources"]["source"]) == 2


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("--rule natural", "2345 67 1 8 9"),
        ("--method dendrite", "234567 1 8 9"),
        ("--groups 3", "1234 567 89"),
        ("--method dendrite --groups 3", "1234567 8 9"),
        ("--method complete --groups 1", "123456789"),
        ("--threshold 5,0", "234567 1 8 9"),
        ("--method balls", "345 678 12 9"),
        ("--inclusive", "2345 678 1 9"),
        ("--radius deviation --deviations 1", "345 67 12 8 9"),
    ],
)
def test_group(shell, options, expected):
    groups = shell.json(f"group v.csv {options}")["groups"]
    assert sorted("".join(group).replace("V", "") for group in groups) == sorted(expected.split())


def test_group_without_options_agrees_with_analyze(shell):
    shell("analyze --example regions --no-report")
    assert (
        shell("group --example regions -o -").stdout
        == Path("regions-proxmap/groups.csv").read_text()
    )


@pytest.mark.parametrize("method", ["dendrite", "balls"])
def test_a_method_that_runs_alone_is_tested_too(shell, method):
    Path("two.csv").write_text("name,x\n" + "".join(f"n{i},{i + 90 * (i > 4)}\n" for i in range(9)))
    for file in "v.csv", "two.csv":
        found = shell.json(f"group {file} --method {method}")
        expected = pm.cluster(pm.read(file), method=method)
        assert (found["structure"], found["p_value"]) == (expected.structure, expected.p_value)
    assert found["p_value"] < 0.05
    assert "Structure: none (p = " in shell(f"group v.csv --method {method}").stdout


def test_one_group_has_null_figures(shell):
    assert shell.json("group v.csv --groups 1")["silhouette"] is None


def test_group_explains_stages_ratios_and_rounds(shell):
    text = " ".join(shell("group v.csv --rule natural --explain").stdout.split())
    assert "Stage 2, each cluster joins its nearest: V5–V6 (5)" in text
    assert "4 V5 V6 5 2 1.200000 yes 5 V2 V3 5 1 1.000000 6" in text
    assert "V1: 2, V2: 3, V3: 3, V4: 3, V5: 3, V6: 3, V7: 3, V8: 2, V9: 1" in text
    assert "Centre V7 takes V6, V7, V8" in text


def test_rank_takes_lists_in_either_form_and_states_directions(shell):
    expected = pm.topsis(T, costs=["X1", "X2"], targets={"X3": (50, 60)}, weights=[2, 1, 1]).scores
    for lists in "--costs X1,x2 --weights 2,1,1", "--costs X1 --costs X2 --weights X1=2":
        found = shell.json(f"rank t.csv --method topsis --targets X3=50..60 {lists}")
        assert found["scores"] == pytest.approx(expected)
    assert "less is better: X2" in shell("rank t.csv --costs X2").stdout
    assert "less is better: X2" in shell("rank t.csv --costs X2 --format csv").stderr


def test_a_feature_name_may_hold_a_comma(shell):
    Path("c.csv").write_text('id,"debt, total",pay\na,1,5\nb,3,5\nc,2,8\n')
    found = shell.json("rank c.csv --costs 'debt, total' --weights 'debt, total=3,pay=1'")
    assert (found["weights"], found["ranks"]) == (pytest.approx([0.75, 0.25]), [1, 3, 2])


def test_place_uses_a_saved_map(shell):
    shell("map t.csv --save-map t.proxmap")
    Path("new.csv").write_text("id,X3,X1,X2\np,60,4,10\nq,80,2,15\n")
    expected = pm.mds(T).place([[4, 10, 60], [2, 15, 80]])
    found = shell.json("place t.proxmap new.csv")
    assert found["labels"] == ["p", "q"]
    assert np.array(found["coordinates"]) == pytest.approx(expected.coordinates)
    assert "input" in shell.refusal("place t.proxmap new.csv -o t.proxmap")


def test_parquet_is_streamed_between_folders(shell):
    Path("rows").mkdir()
    values = np.random.default_rng(0).normal(size=(2, 40, 3))
    for number, part in enumerate(values):
        pl.DataFrame(part, schema=["a", "b", "c"]).write_parquet(f"rows/{number}.parquet")
    assert shell.json("map rows -o mapped --save-map m.proxmap")["rows"] == 80
    assert shell.json("place m.proxmap rows -o placed")["reused"] == 0
    again = shell.json("place m.proxmap rows -o placed")
    assert again["reused"] == 2
    placed = pl.read_parquet(again["files"]).select("dim1", "dim2").to_numpy()
    assert placed == pytest.approx(
        pm.load_map("m.proxmap").place(values.reshape(80, 3)).coordinates
    )
    assert "--transpose has no effect" in shell.refusal("map rows -o other --transpose")
    assert "--output" in shell.refusal("map rows")


def test_inspect_shows_the_guesses_with_their_flags(shell):
    text = shell("inspect --example regions").stdout
    assert "24 objects by 6 features" in text and "--header" in text
    assert shell.json("inspect cities.csv")["sum"] == CITIES.condensed().sum()
    assert shell.json("inspect --example drinks")["missing_pairs"] == 24 * 15


def test_the_examples_hold_the_textbooks_figures():
    assert (pm.example("textbook-table").values == T.values).all()
    assert (pm.example("textbook-matrix").square() == V.square()).all()
    assert (pm.example("Cities").square() == CITIES.square()).all()
    assert pm.example("wine").values.shape == (178, 13)
    with pytest.raises(pm.InputError, match="cities"):
        pm.example("iris")


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_is_listed_and_saved(shell, name):
    assert name in shell("example").stdout
    saved = shell(f"example {name} -o data/").stdout.split(":")[0]
    assert pm.read(saved, **pm.examples.reading_options(name)).labels == pm.example(name).labels
    shell(f"example {name} -o data")
    Path(saved).write_text("edited")
    assert "Will not overwrite" in shell.refusal(f"example {name} -o data")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("map", "Name a file"),
        ("map absent.csv", "absent.csv"),
        ("map t.csv --example wine", "not both"),
        ("map t.csv --method tsne", "classical"),
        ("map t.csv --dims 2.5", "whole number or auto"),
        ("map t.csv --dims 0", "--dims"),
        ("map t.csv --ties secondary", "--ties has no effect unless --method is ordinal"),
        ("map t.csv --correction lingoes", "--correction"),
        ("map t.csv --method classical --starts 3", "--starts"),
        ("map t.csv --p 3", "--p"),
        ("map v.csv --measure cosine", "--measure"),
        ("map v.csv --indscal", "several sources"),
        ("map t.csv --json --explain", "--explain has no effect"),
        ("map t.csv --json --format csv", "both"),
        ("map t.csv --json --csv-style tab", "--csv-style has no effect"),
        ("map t.csv -o map.ods", "no .ods"),
        ("map t.csv --format xlsx", "--output"),
        ("map t.csv --step 0.2", "unless --method is shepard-kruskal"),
        ("map t.csv --method shepard-kruskal --starts 3", "--starts has no effect"),
        ("map t.csv --method shepard-kruskal --step 0", "--step must be"),
        ("map cities.csv --method shepard-kruskal --start t.csv", "--start has no entry for 5"),
        ("map t.csv -o .", "is a folder"),
        ("map t.csv -o m.csv --save-map m.csv", "of its own"),
        ("map t.csv --format parquet", "--output"),
        ("group v.csv --groups 3 --threshold 2", "--groups and --threshold"),
        ("group v.csv --threshold 1,000", "such as 2.5"),
        ("group v.csv --method balls --groups 3", "--groups has no effect"),
        ("group v.csv --method dendrite --inclusive", "--inclusive has no effect"),
        ("group v.csv --deviations 1", "--deviations has no effect"),
        ("rank v.csv", "table of features"),
        ("rank t.csv --costs X7", "--costs names no feature: 'X7'"),
        ("rank t.csv --targets X1", "pH=7"),
        ("rank t.csv --weights X1=1,X1=2", "twice"),
        ("rank t.csv --weights 1,two,3", "'two'"),
        ("rank t.csv --ideal X1=9", "A mean has no --ideal"),
        ("analyze t.csv --base max", "--rank"),
        ("analyze t.csv --no-report --open", "--open has no effect with --no-report"),
        ("analyze t.csv -o t.csv", "not a folder"),
        ("analyze t.csv --by colour", "--by"),
        ("place t.csv t.csv", "map"),
        ("example -o x.csv", "--output has no effect"),
        ("example regions -o regions.csv", ".xlsx"),
    ],
)
def test_refusals_name_the_flag_and_write_nothing(shell, line, message):
    before = sorted(Path().iterdir())
    assert message in shell.refusal(line)
    assert sorted(Path().iterdir()) == before


@pytest.mark.parametrize(
    ("slip", "hint"),
    [
        ("--level ordinal", "--method"),
        ("--metric cosine", "--measure"),
        ("--n-components 3", "--dims"),
        ("--method NMDS", "Did you mean ordinal?"),
        ("--measure bray", "Did you mean braycurtis?"),
        ("-o results.xlsx", "Try results."),
    ],
)
def test_a_slip_is_answered_with_what_to_type(shell, slip, hint):
    before = shell.files()
    assert hint in shell.refusal(f"analyze t.csv {slip}")
    assert shell.files() == before


def shown_command(folder):
    page = Path(folder, "report.html").read_text("utf-8")
    return unescape(re.search(r'<pre id="command">(.*?)</pre>', page)[1])


def test_the_reports_command_repeats_the_run_and_names_no_machine(shell, tmp_path, monkeypatch):
    private = tmp_path / "private-folder"
    private.mkdir()
    Path("t.csv").rename(private / "my t.csv")
    rows = [
        f"{label},{'xy'[at % 2]}" for at, label in enumerate(pm.example("textbook-table").labels)
    ]
    (private / "m.csv").write_text("\n".join(["id,kind", *rows]))
    monkeypatch.setattr("proxmap.streaming.executors.dask_executor", lambda address: nullcontext())
    monkeypatch.chdir(tempfile.mkdtemp(dir=tmp_path))
    shell(
        f"analyze '{private}/my t.csv' --metadata={private}/m.csv --by kind --costs X1 --costs X2 "
        f"--pair-weights -1 --seed 3 --permutations 19 --figure-format svg -o{tmp_path}/first "
        "--scheduler tls://ann:hunter2@127.0.0.1:1 --json"
    )
    first = shell.files(tmp_path / "first")
    with zipfile.ZipFile(tmp_path / "first/results.xlsx") as book:
        written = b"".join([*first.values(), *map(book.read, book.namelist())])
    for secret in "private-folder", tmp_path.name, "hunter2":
        assert secret.encode() not in written
    monkeypatch.chdir(private)
    shell(shown_command(tmp_path / "first").removeprefix("proxmap "))
    assert shell.files("my t-proxmap") == first


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        (["a/r.csv", "-"], {}),
        (["/x/y/a/r.csv", "/x/y/b/r.csv"], {"/x/y/a/r.csv": "a/r.csv", "/x/y/b/r.csv": "b/r.csv"}),
        (["../ann/-r.csv"], {"../ann/-r.csv": "./-r.csv"}),
    ],
)
def test_files_from_elsewhere_keep_only_what_tells_them_apart(typed, shown):
    assert request._portable(typed) == shown


def test_an_absolute_path_below_the_working_folder_still_reaches_its_file(shell, tmp_path):
    Path("data").mkdir()
    path = str(Path("v.csv").rename(tmp_path / "data/v.csv"))
    assert request._portable([path]) == {path: "data/v.csv"}


def test_one_long_label_does_not_widen_every_row(shell):
    Path("long.csv").write_text(f"id,x,y\na,1,2\nb,4,1\n{'long ' * 60}name,3,7\n")
    rows = shell("map long.csv").stdout.splitlines()[-3:]
    assert [len(row) < 40 for row in rows] == [True, True, False]
