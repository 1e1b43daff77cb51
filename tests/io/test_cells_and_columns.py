"""How numbers are spelled, what each column is for, and the options that choose."""

import numpy as np
import pytest
from worked import codes

import proxmap as pm


def column(read, cells, **options):
    rows = " / ".join(f"r{row};{cell};{row * row}" for row, cell in enumerate(cells))
    return read(f"id;x;y / {rows}", **options).values[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,5", "3,5"], [1.5, 3.5]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234.567", "1.001"], [1234567, 1001]),
        (["1 234,5", "2\xa0000", "3\u202f000"], [1234.5, 2000, 3000]),
        (["1'234.5", "12,34,567"], [1234.5, 1234567]),
        (["0.125", "1.234"], [0.125, 1.234]),
        (["12345", "1.234"], [12345, 1.234]),
        (["−1,5", "+2", ",5", "1,5E-03", "–3"], [-1.5, 2, 0.5, 0.0015, -3]),
        (["-$1.50", "$-2", "$1,200.00"], [-1.5, -2, 1200]),
        (["5 zł", "0", "7 zł"], [5, 0, 7]),
        (["5 bushels", "7 bushels"], [5, 7]),
        (["339108003p", "12 be"], [339108003, 12]),
        (["TRUE", "false"], [1, 0]),
        (['="12"', "5"], [12, 5]),
    ],
)
def test_spellings(read, cells, values):
    assert column(read, cells) == values


@pytest.mark.parametrize(
    "sign", ["", "NA", "n/a", "NaN", "-", "–", ".", "..", "…", ":", ": c", "x", "[x]", "#N/A", "?"]
)
def test_signs_for_missing(read, sign):
    for cells in [sign, "2", "5"], ["2", "5", sign]:
        assert np.isnan(column(read, cells)).tolist() == [cell == sign for cell in cells]


@pytest.mark.parametrize(
    "slip", ["12.5x7", "1O2", "1O", "12k", "<0.5", "1.2.3", "(5)", "oops", "+"]
)
@pytest.mark.parametrize("row", [0, 1, 3])
@pytest.mark.parametrize("rest", ["", ";7"])
def test_a_slip_is_named(read, slip, row, rest):
    cells = ["4", "9", "2"]
    cells.insert(row, slip)
    rows = " / ".join(f"r{at};{cell}{rest}" for at, cell in enumerate(cells))
    with pytest.raises(pm.InputError) as refusal:
        read(f"id;pay{rest and ';age'} / {rows}")
    assert f"{slip!r} in line {row + 2}, column 'pay'" in str(refusal.value)


def test_a_slip_in_the_first_column_does_not_make_it_labels(read):
    with pytest.raises(pm.InputError, match="'1O2' in line 3"):
        read("pay,age / 5.5,1 / 1O2,2 / 3,8 / 9,4")


def test_mixed_units_are_refused(read):
    with pytest.raises(pm.InputError, match=r"'300 m'.*another unit"):
        column(read, ["5 km", "300 m", "2 km"])


@pytest.mark.parametrize(("cell", "mark", "other"), [("1.234", ".", ","), ("1,234", ",", ".")])
def test_an_ambiguous_mark_needs_the_option(read, cell, mark, other):
    text = f"id;x / a;{cell} / b;987"
    with pytest.raises(pm.InputError, match=rf"'{cell}' in line 2, column 'x'.*`decimal`"):
        read(text)
    assert read(text, decimal=mark).values[0, 0] == 1.234
    assert read(text, decimal=other).values[0, 0] == 1234


def test_another_column_settles_the_mark(read):
    assert read("id;x;y / a;1.234;0,5 / b;987;2").values[0, 0] == 1234
    assert read("id;x;y / a;1.234;0.5 / b;987;2").values[0, 0] == 1.234
    assert read("id,x / a,1.234 / b,987").values[0, 0] == 1.234
    assert read('id,x / a,"1,234" / b,987').values[0, 0] == 1234


def test_a_cell_against_the_decimal_option_is_refused(read):
    with pytest.raises(pm.InputError, match=r"'1\.5'.*`decimal`"):
        read("id;x / a;1.5 / b;2", decimal=",")


def test_one_column_with_decimal_commas(read):
    assert read("pay / 1,5 / 2,25 / 7").values.tolist() == [[1.5], [2.25], [7]]


@pytest.mark.parametrize("heading", ["id", "label", "k", ""])
@pytest.mark.parametrize(
    "labels",
    [
        ["007", "7", "1.10", "1.1", "NA", "-"],
        ["1a", "1b", "2a", "2b"],
        [".", "-", "..", "--", "..."],
        ["=1+2", "<b>", "$5 to $6_", "None"],
        ["3 Mill Lane", "12 High Street", "7 Park Row"],
        ["2020-01-01", "2020-01-02", "2020-01-03"],
        ["1", "2", "3", "4a", "5"],
    ],
)
def test_labels_are_unchanged(read, heading, labels):
    rows = " / ".join(f"{label},{at * at},{5 - at}" for at, label in enumerate(labels))
    table = read(f"{heading},x,y / {rows}")
    assert (table.labels, table.columns) == (labels, ["x", "y"])


def test_a_guard_against_formulas_is_removed(read):
    assert read("k,x / '=1+2,1 / ''=x,5 / 'tis,2").labels == ["=1+2", "'=x", "'tis"]


@pytest.mark.parametrize(
    ("heading", "cells", "are_labels"),
    [
        ("k", [1, 2, 3, 4], True),
        ("k", [4, 2, 6, 1, 3, 5], True),
        ("", [18, 15, 24, 27], True),
        ("Site", [18, 15, 24, 27], True),
        ("Year", [2001, 2002, 2004], True),
        ("plot_id", [18, 15, 24, 27], True),
        ("jobs", [18, 15, 24, 27], False),
        ("jobs", [0, 1, 2, 3], False),
        ("cases", [18, 15, 24, 27], False),
        ("Cod", [18, 15, 24, 27], False),
        ("valid", [1, 0, 1, 0], False),
        ("Year", [2001, 2001, 2004], False),
    ],
)
def test_a_first_column_of_numbers(read, heading, cells, are_labels):
    rows = " / ".join(f"{cell},{at % 3 + 0.5},{9 - at * at}" for at, cell in enumerate(cells))
    table = read(f"{heading},x,y / {rows}")
    assert table.columns == ["x", "y"] if are_labels else table.columns == [heading, "x", "y"]
    assert table.labels == [str(c) for c in (cells if are_labels else range(1, len(cells) + 1))]


def test_the_year_of_a_panel_is_no_feature(read):
    assert read("land,year,pay / A,2019,1 / A,2020,2 / B,2019,5 / B,2020,4").columns == ["pay"]
    assert read("car,year,pay / A,2019,1 / B,2020,2 / C,2019,5").columns == ["year", "pay"]


def test_three_decimals_throughout_a_tab_separated_file(read):
    assert read("k\tx / a\t1.234 / b\t5.000").values.tolist() == [[1.234], [5]]


def test_plots_numbered_after_their_treatment(read):
    assert read("use,plot,x / hay,4,0 / hay,9,3 / sown,2,4 / sown,7,0").labels == list("4927")


def test_crosses_among_blanks_are_kept(read):
    assert read("k,open,x / a,x,1 / b,,2 / c,x,9").metadata == {"open": ("x", "", "x")}


def test_a_cover_scale_with_symbols_is_refused(read):
    with pytest.raises(pm.InputError, match=r"'\+' in line 2"):
        read("k,oak,ash / a,+,1 / b,r,2 / c,1,3 / d,2,1 / e,+,2")


def test_categories_are_metadata_and_not_labels(read):
    table = read("kind,x,side / oak,1,N / oak,5,NA / ash,2,S / ash,9,N / oak,4,S")
    assert table.labels.numbered
    assert table.metadata["side"] == ("N", "", "S", "N", "S")
    assert set(table.metadata) == {"kind", "side"}


def test_a_row_with_only_a_category_is_an_object(read):
    assert len(read("k,side,x / a,N,1 / b,N,5 / c,S,2 / d,S,9 / e,S,")) == 5


def test_a_table_of_text_alone(read):
    table = read("Survey / k,colour,size / a,red,big / b,red,small / c,blue,big / Source: us")
    assert table.labels == list("abc")
    assert list(table.metadata) == ["colour", "size"]


def test_repeated_labels_are_kept_apart(read):
    table = read("name,x / a,1 / a,5 / b,2")
    assert table.labels == ["a (1)", "a (2)", "b"]
    assert "repeated-labels" in codes(table)


TOWNS = "Code,Town,Area,Jobs,Side / 11,Alba,1,20,N / 12,Borg,3,oops,N / 13,Cork,2,41,S"


def test_options_match_loosely_and_come_before_refusals(read):
    assert read(TOWNS, features=" area").columns == ["Area"]
    assert read(TOWNS, features="AREA,code").columns == ["Area", "Code"]
    assert read(TOWNS, exclude=["borg"]).labels == ["Alba", "Cork"]
    assert read(TOWNS, exclude="jobs").columns == ["Area"]
    for choice in "code", 1, "1":
        assert read(TOWNS, exclude="jobs", label_column=choice).labels == ["11", "12", "13"]


def test_no_label_column(read):
    assert read("k,x / 1,5 / 2,3 / 3,9", label_column=0).columns == ["k", "x"]


def test_a_name_with_a_comma_in_an_option(read):
    assert read('k,x / "Korea, Rep.",1 / b,5 / c,2', exclude="korea, rep.").labels == ["b", "c"]


def test_transpose_comes_before_the_other_options(read):
    text = "what,a,b,c,d / x,1,5,2,0 / y,7,3,9,1 / z,0,0,1,4"
    table = read(text, transpose=True, features=["x", "y"], exclude="d")
    assert (table.labels, table.columns) == (list("abc"), ["x", "y"])
    assert table.values.tolist() == [[1, 7], [5, 3], [2, 9]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": ["size"]}, "'size'.*Area, Jobs"),
        ({"exclude": ["Oslo"]}, "'Oslo'.*Alba, Borg"),
        ({"label_column": "city"}, "'city'.*Code, Town"),
        ({"kind": "list"}, "table, long, matrix, pairs"),
        ({"kind": "matrix", "label_column": "Town"}, "`kind` needs a square"),
        ({"decimal": ";"}, "`decimal`"),
        ({"separator": ";;"}, "`separator`"),
        ({"encoding": "martian"}, "`encoding`"),
        ({"sheet": "Data"}, "`sheet` is for workbooks"),
        ({"top": 7}, "`similarity`"),
    ],
)
def test_wrong_options(read, options, message):
    with pytest.raises(pm.InputError, match=message):
        read(TOWNS, **options)
