import numpy as np
import openpyxl
import pytest
from report_cases import AWKWARD, COLUMNS, awkward
from worked import T

import proxmap as pm
from proxmap.analysis.section import Step
from proxmap.analysis.sections.data import measuring_steps
from proxmap.analysis.tables import column_decimals, plain_cells
from proxmap.report import workbook


def written(folder):
    workbook.write_workbook(awkward(), folder / "results.xlsx")
    return openpyxl.load_workbook(folder / "results.xlsx")


def test_every_table_has_a_sheet_with_a_frozen_header(tmp_path):
    book = written(tmp_path)
    assert {"coordinates", "groups", "profiles", "ranking", "arcs", "fit", "notes"} <= set(
        book.sheetnames
    )
    assert all(sheet.freeze_panes in ("A2", "B2") and sheet["A1"].font.bold for sheet in book)


def test_numbers_are_numbers_at_full_precision(tmp_path):
    book = written(tmp_path)
    values = list(book["coordinates"].iter_rows(min_row=2, min_col=2, values_only=True))
    assert np.allclose(values, awkward().map.coordinates, rtol=1e-15, atol=0)
    assert book["coordinates"]["B2"].number_format.startswith("#,##0.000")
    assert [cell.value for cell in book["ranking"]["C"][:3]] == ["rank", 1, 2]


def test_awkward_names_stay_text(tmp_path):
    book = written(tmp_path)
    assert [cell.value for cell in book["coordinates"]["A"][1:]] == AWKWARD
    assert {f"mean {name}" for name in COLUMNS} <= {cell.value for cell in book["profiles"][1]}
    cells = [cell for sheet in book for row in sheet for cell in row]
    assert not any(cell.data_type == "f" or cell.hyperlink for cell in cells)


def test_the_bytes_are_repeatable(tmp_path):
    for name in "ab":
        workbook.write_workbook(awkward(), tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert written(tmp_path).properties.created.year == 2000


def test_a_table_is_whole_or_absent_and_says_so(tmp_path, monkeypatch):
    assert workbook.write_workbook(awkward(), tmp_path / "whole.xlsx") == ()
    monkeypatch.setattr(workbook, "MOST_ROWS", 13)
    (note,) = workbook.write_workbook(awkward(), tmp_path / "short.xlsx")
    assert "coordinates, groups" in note and "arcs" not in note
    book = openpyxl.load_workbook(tmp_path / "short.xlsx")
    ((remark,),) = book["coordinates"].values
    assert "14 rows" in remark and "CSV" in remark
    assert book["arcs"].max_row == 1 + 13


@pytest.mark.parametrize(
    ("column", "decimals"),
    [
        ([203.186, -15.786, 353.996], [1, 1, 1]),
        ([0.41072, 200, 0.055], [4, 0, 4]),
        ([3.0, 8.0], [0, 0]),
        ([0.00031, 0.00052], [7, 7]),
        ([1e-9, 3e-9], [None, None]),
        ([2.0, 3e-17, 0.0], [0, 0, 0]),
        ([0.001, 0.006, 0.131], [4, 4, 4]),
        ([1e150], [None]),
    ],
)
def test_decimals_suit_the_column(column, decimals):
    assert column_decimals(column) == decimals


def test_what_a_sheet_cannot_hold_becomes_blank_or_text():
    assert plain_cells(np.array([np.nan, np.inf, 2.5])) == [None, "∞", 2.5]


def contents_of(book):
    """Return each sheet's entry, and the meanings of its columns."""
    found = {}
    for name, columns, text in book["contents"].iter_rows(min_row=2, values_only=True):
        if name:
            found[name] = entry = {"": (columns, text)}
        else:
            entry[columns] = text
    return found


def book_of(analysis, folder):
    workbook.write_workbook(analysis, folder / "results.xlsx")
    return openpyxl.load_workbook(folder / "results.xlsx")


def numbers(sheet):
    return np.array(list(sheet.iter_rows(min_row=2, min_col=2, values_only=True)), dtype=float)


@pytest.mark.parametrize(
    ("example", "options"),
    [
        ("textbook-table", {"costs": "X2", "ranking": "topsis", "method": "classical"}),
        ("meadows", {"metadata": pm.example("meadows-sites"), "by": "management", "starts": 1}),
        ("drinks", {"starts": 1}),
    ],
)
def test_the_contents_explain_every_column_of_every_sheet(tmp_path, example, options):
    book = book_of(pm.analyze(pm.example(example), permutations=9, **options), tmp_path)
    contents = contents_of(book)
    assert book.sheetnames == ["contents", *contents]
    for name, entry in contents.items():
        assert ", ".join(list(entry)[1:]) == ", ".join(cell.value for cell in book[name][1])
        assert [(name, column) for column, text in entry.items() if not text] == []


def test_the_steps_come_before_the_results_and_hold_only_what_was_used(tmp_path):
    table = T.replace(metadata={"remark": [f"secret {label}" for label in T.labels]})
    analysis = pm.analyze(table, weights={"X3": 0}, method="classical", permutations=9)
    book = book_of(analysis, tmp_path)
    order = ["contents", "input", "standardised", "distances", "matrix_b", "coordinates"]
    assert [name for name in book.sheetnames if name in order] == order
    assert book.sheetnames[1:4] == ["input", "screening", "correlations"]
    used = T.values[:, :2]
    assert numbers(book["input"]).tolist() == used.tolist()
    assert numbers(book["standardised"]) == pytest.approx((used - used.mean(0)) / used.std(0))
    assert numbers(book["distances"]) == pytest.approx(analysis.dissimilarities.square())
    cells = {str(cell) for sheet in book for row in sheet.values for cell in row}
    assert "X3" not in cells and not any("secret" in cell for cell in cells)


def test_a_large_step_is_left_out_and_the_contents_say_so(tmp_path):
    d = pm.dissimilarities(np.random.default_rng(0).normal(size=(1001, 30)))
    step = Step((), lambda: {"label": ["a"], "new": [1]}, dict, list, lambda: measuring_steps(d))
    workbook.write_step(step, tmp_path / "step.xlsx")
    book = openpyxl.load_workbook(tmp_path / "step.xlsx")
    contents = contents_of(book)
    assert book.sheetnames == ["result", "contents", "scales", "first_pair"]
    assert contents["result"]["new"] is None
    for name, size in ("input", "1,001 rows by 30"), ("distances", "1,001 rows by 1,001"):
        state, text = contents[name][""]
        assert state == "(left out)" and size in text and "150 objects" in text
