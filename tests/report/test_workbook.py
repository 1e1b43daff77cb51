import numpy as np
import openpyxl
import pytest
from report_cases import AWKWARD, COLUMNS, awkward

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
