"""Every command writes a workbook, whose first sheet is the table of its CSV."""

import csv
from pathlib import Path

import numpy as np
import openpyxl
import pytest

import proxmap as pm
from proxmap.report import workbook


@pytest.mark.parametrize(
    "command",
    [
        "map t.csv --method classical",
        "map cities.csv --method shepard-kruskal --max-iter 2",
        "group v.csv",
        "rank t.csv --method hellwig",
        "distances t.csv",
        "place saved t.csv",
        "inspect t.csv",
    ],
)
def test_the_first_sheet_is_the_result_and_every_column_is_explained(shell, command):
    shell("map t.csv --method classical --save-map saved")
    for name in "out.csv", "out.xlsx":
        shell(f"{command} -o {name}")
    book = openpyxl.load_workbook("out.xlsx")
    assert book.sheetnames[:2] == ["result", "contents"]
    rows = csv.reader(Path("out.csv").read_text("utf-8").splitlines())
    for cells, texts in zip(book["result"].values, rows, strict=True):
        for cell, text in zip(cells, texts, strict=True):
            assert cell == (text if isinstance(cell, str) else pytest.approx(float(text)))
    assert [row for row in book["contents"].values if not row[2]] == []


def test_a_matrix_is_read_back(shell):
    shell("distances t.csv -o d.xlsx")
    assert np.allclose(pm.read("d.xlsx").square(), pm.dissimilarities(pm.read("t.csv")).square())


@pytest.mark.parametrize(
    ("limit", "command"), [("MOST_ROWS", "rank"), ("MOST_OBJECTS", "distances")]
)
def test_a_result_that_is_too_large_is_refused(shell, monkeypatch, limit, command):
    monkeypatch.setattr(workbook, limit, 9)
    assert ".csv" in shell.refusal(f"{command} t.csv -o out.xlsx")
    assert not Path("out.xlsx").exists()
