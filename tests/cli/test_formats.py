import csv
import io
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import squareform
from worked import CITIES, T

import proxmap as pm
from proxmap.analysis.tables import aligned
from proxmap.report import exchange

AWKWARD = ["=1+2", "+A1", "-B2", "@SUM(1)", "'=x", "<b>", "[red]", 'a;=b,"c"', "\x1b[2J", "-5", "-"]


@pytest.fixture
def awkward(shell):
    values = np.random.default_rng(0).uniform(1, 9, (len(AWKWARD), 2)).round(2)
    with Path("awkward.csv").open("w", newline="") as file:
        labels = ["''=x" if label == "'=x" else label for label in AWKWARD]
        csv.writer(file).writerows([["id", "x", "y"], *zip(labels, *values.T, strict=True)])
    return "awkward.csv"


@pytest.mark.parametrize(("style", "mark"), [("comma", ","), ("semicolon", ";"), ("tab", "\t")])
def test_labels_are_no_formulas_and_read_back(shell, awkward, style, mark):
    found = shell.json(f"map {awkward} -o out.csv --csv-style {style}")
    with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
        _, *rows = csv.reader(file, delimiter=mark)
    assert [row[0] for row in rows] == [f"'{label}" for label in AWKWARD[:5]] + AWKWARD[5:]
    decimal = "," if style == "semicolon" else "."
    assert [[float(x.replace(decimal, ".")) for x in r[1:]] for r in rows] == found["coordinates"]
    assert decimal in rows[0][1]
    again = pm.read("out.csv")
    assert again.labels == AWKWARD
    assert again.values.tolist() == found["coordinates"]
    shell(f"distances {awkward} -o d.csv --csv-style {style}")
    assert pm.read("d.csv").labels == AWKWARD


@pytest.mark.parametrize("command", ["map --explain", "group --explain", "rank", "inspect"])
def test_labels_stay_text_in_the_terminal(shell, awkward, command):
    output = shell(f"{command} {awkward}").output
    assert "\x1b" not in output
    assert all(label in output for label in [r"\x1b[2J", "[red]", "<b>", "=1+2"])


def test_an_error_spells_out_control_characters(shell):
    assert r"no\x1b[2Jfile" in shell.refusal("map 'no\x1b[2Jfile'")


def test_scipy_and_proxmap_read_the_matrices_back(shell):
    expected = pm.dissimilarities(T).condensed()
    text = shell("distances t.csv").stdout
    square = np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)[:, 1:]
    assert (squareform(square) == expected).all()
    for name in "d.csv", "d.tsv", "d.phy", "d.txt --format qiime", "e.csv --csv-style semicolon":
        shell(f"distances t.csv -o {name}")
        assert (pm.read(name.split()[0]).condensed() == expected).all()
    assert shell.json("distances t.csv")["matrix"] == square.tolist()


def test_scikit_bio_reads_the_matrices_and_the_map(shell):
    skbio = pytest.importorskip("skbio")
    for ours, theirs in ("qiime", "lsmat"), ("phylip", "phylip_dm"):
        shell(f"distances cities.csv --format {ours} -o {ours}.txt")
        matrix = skbio.DistanceMatrix.read(f"{ours}.txt", format=theirs)
        assert matrix.ids == CITIES.labels
        assert (matrix.data == CITIES.square()).all()
    shell("map cities.csv --method classical --format ordination -o map.txt")
    found = skbio.OrdinationResults.read("map.txt")
    assert found.eigvals.tolist() == pytest.approx([343641.586724, 197470.246654])
    assert found.proportion_explained.sum() == pytest.approx(0.991641, abs=1e-6)
    assert (found.samples.to_numpy() == pm.classical(CITIES).coordinates).all()


def test_what_a_format_cannot_hold_is_refused(shell):
    Path("gaps.csv").write_text(",a,b,c\na,0,1,\nb,1,0,2\nc,,2,0\n")
    assert "missing pair" in shell.refusal("distances gaps.csv -o d.phy")
    assert shell("distances gaps.csv").stdout.splitlines()[1] == "a,0.0,1.0,"
    Path("alike.csv").write_text("id,x\na b,1\na_b,2\nc,4\n")
    assert "a_b" in shell.refusal("distances alike.csv -o d.phy")
    assert not Path("d.phy").exists()
    with pytest.raises(pm.InputError, match="limit is 50,000"):
        exchange.refuse_huge_matrix(pm.dissimilarities(np.arange(50_001)))


def test_the_ending_chooses_the_format(shell):
    printed = shell.json("rank t.csv -o r.json")
    assert json.loads(Path("r.json").read_text()) == printed
    shell("rank t.csv -o r.parquet")
    assert pl.read_parquet("r.parquet")["score"].to_list() == sorted(
        printed["scores"], reverse=True
    )


@pytest.mark.parametrize("style", exchange.CSV_STYLES)
def test_long_tables_are_written_like_short_ones(monkeypatch, style):
    numbers = np.array([1.5, -2e-300, np.nan, 1e22, 0.1 + 0.2, 7, np.nan])
    table = {"label": [*"abcde", "=f", "g.h"], "x": numbers, "n": np.arange(7)}
    marks = exchange.CSV_STYLES[style]

    def read_back():
        text = "".join(exchange.table_csv(table, style))
        _, *rows = csv.reader(text.splitlines(), delimiter=marks.separator)
        return [(a, x and float(x.replace(marks.decimal, ".")), n) for a, x, n in rows]

    short = read_back()
    monkeypatch.setattr(exchange, "_MANY_NUMBERS", 0)
    monkeypatch.setattr(exchange, "_CELLS_PER_PIECE", 9)
    assert read_back() == short
    assert short[4:] == [("e", 0.1 + 0.2, "4"), ("'=f", 7, "5"), ("g.h", "", "6")]


def test_text_tables_line_up_with_wide_letters_and_tiny_numbers():
    table = {
        "label": ["東京", "e\u0301", "abc"],
        "x": [-1e-9, 2.5, np.nan],
        "y": [1e-150, 2e-150, 0],
    }
    assert aligned(table, rows=2) == [
        "label       x            y",
        "東京   0.0000  1.0000e-150",
        "e\u0301      2.5000  2.0000e-150",
        "… and 1 more row",
    ]
