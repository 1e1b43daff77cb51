"""Squares, triangles, PHYLIP and lists of pairs."""

import numpy as np
import pytest
from worked import codes

import proxmap as pm

PAIRS = [5, 7, 9, 4, 8, 6]
ROWS = "A,0,5,7,9 / B,5,0,4,8 / C,7,4,0,6 / D,9,8,6,0"
SQUARE = f",A,B,C,D / {ROWS}"
LONG = "A,B,5 / A,C,7 / A,D,9 / B,C,4 / B,D,8 / C,D,6"

LABELLED = {
    "square": SQUARE,
    "corner": f"km{SQUARE}",
    "short header": SQUARE[1:],
    "padded short header": f"A,B,C,D, / {ROWS}",
    "spaces": SQUARE.replace(",", "  "),
    "title and footnote": f"Distances, km /  / {SQUARE} / Source: atlas",
    "rows only": ROWS,
    "header only": "A,B,C,D / 0,5,7,9 / 5,0,4,8 / 7,4,0,6 / 9,8,6,0",
    "other order": ",D,B,A,C / A,9,5,0,7 / B,8,0,5,4 / C,6,4,7,0 / D,0,8,9,6",
    "other case": f",a,b,c,d / {ROWS}",
    "other headings": f",V1,V2,V3,V4 / {ROWS}",
    "numbered header": f",1,2,3,4 / {ROWS}",
    "counter": "No,Town,A,B,C,D / 1,A,0,5,7,9 / 2,B,5,0,4,8 / 3,C,7,4,0,6 / 4,D,9,8,6,0",
    "labels last": "D,C,B,A, / 9,7,5,0,A / 8,4,0,5,B / 6,0,4,7,C / 0,6,8,9,D",
    "remarks": ",A,B,C,D,Remark / " + ROWS.replace(" / ", ",ok / ") + ",new",
    "totals": ",A,B,C,D,Total / A,0,5,7,9,21 / B,5,0,4,8,17 / C,7,4,0,6,17 / D,9,8,6,0,23 / "
    "Total,21,17,17,23,78",
    "key and value, no header": f"Year:,2020 /  / {ROWS}",
    "dashes": SQUARE.replace("0", "-"),
    "crosses": SQUARE.replace("0", "X"),
    "odd diagonal": SQUARE.replace("0", "###"),
    "blank diagonal": SQUARE.replace("0", ""),
    "lower": ",A,B,C,D / A,0 / B,5,0 / C,7,4,0 / D,9,8,6,0",
    "lower, zeros": ",A,B,C,D / A,0,0,0,0 / B,5,0,0,0 / C,7,4,0,0 / D,9,8,6,0",
    "lower, dashes": ",A,B,C,D / A,-,,, / B,5,-,, / C,7,4,-, / D,9,8,6,-",
    "lower, no diagonal": ",A,B,C,D / A / B,5 / C,7,4 / D,9,8,6",
    "lower, short header": "A B C D / A / B 5 / C 7 4 / D 9 8 6",
    "lower, rows only": "A / B,5 / C,7,4 / D,9,8,6",
    "lower, rows only, crosses": "A,x / B,5,x / C,7,4,x / D,9,8,6,x",
    "lower, rows only, diagonal": "A 0 / B 5 0 / C 7 4 0 / D 9 8 6 0",
    "lower, header only": "A,B,C,D / 5 / 7,4 / 9,8,6",
    "lower, labels on the diagonal": "A / 5,B / 7,4,C / 9,8,6,D",
    "lower, header below": "A / B,5 / C,7,4 / D,9,8,6 / ,A,B,C",
    "R print": "  A B C / B 5     / C 7 4   / D 9 8 6",
    "upper": ",A,B,C,D / A,0,5,7,9 / B,,0,4,8 / C,,,0,6 / D,,,,0",
    "upper, no diagonal": ",A,B,C,D / A,,5,7,9 / B,,,4,8 / C,,,,6 / D,,,,",
    "upper, trimmed": ",B,C,D / A,5,7,9 / B,,4,8 / C,,,6",
    "upper, flush left": "A,5,7,9 / B,4,8 / C,6 / D",
    "upper, flush left, diagonal": ",A,B,C,D / A,0,5,7,9 / B,0,4,8 / C,0,6 / D,0",
    "upper, aligned": "   A  B  C  D / A  0  5  7  9 / B     0  4  8 / C        0  6 / "
    "D           0",
    "pairs": LONG,
    "pairs, header": f"from,to,km / {LONG}",
    "pairs, any header": f"one,other,x / {LONG}",
    "pairs, spaces": LONG.replace(",", " "),
    "pairs, both ways": f"{LONG} / B,A,5 / D,C,6 / A,A,0",
    "pairs, row numbers": ",Var1,Var2,value / "
    + " / ".join(f"{at},{row}" for at, row in enumerate(LONG.split(" / "), start=1)),
}
UNLABELLED = [
    "0,5,7,9 / 5,0,4,8 / 7,4,0,6 / 9,8,6,0",
    "0,1,2,3 / 0,5,7,9 / 5,0,4,8 / 7,4,0,6 / 9,8,6,0",
    ",1,2,3,4 / 1,0,5,7,9 / 2,5,0,4,8 / 3,7,4,0,6 / 4,9,8,6,0",
    "1,0,5,7,9 / 2,5,0,4,8 / 3,7,4,0,6 / 4,9,8,6,0",
    "5 / 7 4 / 9 8 6",
    "5 / 7,4 / 9,8,6",
    "0 / 5 0 / 7 4 0 / 9 8 6 0",
    "5 7 9 / 4 8 / 6",
    "  1 2 3 / 2 5 / 3 7 4 / 4 9 8 6",
    "4 / 0 5 7 9 / 5 0 4 8 / 7 4 0 6 / 9 8 6 0",
    "i,j,d / " + LONG.translate(str.maketrans("ABCD", "1234")),
]


@pytest.mark.parametrize("layout", LABELLED)
def test_the_same_matrix_in_many_layouts(read, layout):
    d = read(LABELLED[layout])
    assert d.labels == list("ABCD")
    assert d.condensed().tolist() == PAIRS


@pytest.mark.parametrize("text", UNLABELLED)
def test_matrices_without_names(read, text):
    assert read(text).condensed().tolist() == PAIRS


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ("1 / 2 3 / 4 5 6", [1, 2, 4, 3, 5, 6]),
        ("2 / 3 4 / 5 6 7", [2, 3, 5, 4, 6, 7]),
        ("3 / 4 5 / 6 7 8 / 9 9 9 9", [3, 4, 6, 9, 5, 7, 9, 8, 9, 9]),
        ("0,1,2,3 / 1,0,1,2 / 2,1,0,1 / 3,2,1,0", [1, 2, 3, 1, 2, 1]),
        ("A,- / B,2063,- / C,2092,2095,- / D,246,17,84,-", [2063, 2092, 246, 2095, 17, 84]),
        (
            "A,x,4,5,6,7 / B,0,x,9,8,1 / C,0,0,x,5,2 / D,0,0,0,x,8 / E,0,0,0,0,x",
            [4, 5, 6, 7, 9, 8, 1, 5, 2, 8],
        ),
        (",A,B / A,0,5 / B,5,0", [5]),
        (",-,.,x / -,0,1,2 / .,1,0,3 / x,2,3,0", [1, 2, 3]),
        (",New.York,Rome,X7 / New York,0,1,2 / Rome,1,0,3 / 7,2,3,0", [1, 2, 3]),
        (",Ams,Rome,Oslo / Amsterdam,0,1,2 / Rome,1,0,3 / Oslo,2,3,0", [1, 2, 3]),
        (";A;B;C / A;0;1 172;2,5 / B;1 172;0;3 / C;2,5;3;0", [1172, 2.5, 3]),
        (",A,B,C / A,0,1, / B,1,0,3 / C,,3,0", [1, np.nan, 3]),
        ("a,b,d / A,B,1 / C,D,2", [1, *[np.nan] * 4, 2]),
        ("a,b,d / A,B,1 / B,C,3", [1, np.nan, 3]),
    ],
)
def test_small_matrices(read, text, pairs):
    np.testing.assert_array_equal(read(text).condensed(), pairs)


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("3 / A / B 1 / C 2 3", "A"),
        ("3 / A 1 2 / B 3 / C", "A"),
        ("3 / A 0 / B 1 0 / C 2 3 0", "A"),
        ("    3 / A 0 1 2 / B 1 0 3 / C 2 3 0", "A"),
        ("3 / A 0 1 /  2 / B 1 0 /  3 / C 2 /  3 0", "A"),
        ("3 / Aaaaaaaaa10.0 1 2 / Bbbbbbbbb21.0 0 3 / Ccccccccc32.0 3 0", "Aaaaaaaaa1"),
        ("3 / Aaaaaaaaaa0 / Bbbbbbbbbb1 0 / Cccccccccc2 3 0", "Aaaaaaaaaa"),
        ("3 / Aaaaaaaaaa / Bbbbbbbbbb1 / Cccccccccc2 3", "Aaaaaaaaaa"),
        ("3 / E. coli   0 1 2 / Mouse     1 0 3 / Site 12   2 3 0", "E. coli"),
        ("3 / Site 1 / Site 2 1 / Site 3 2 3", "Site 1"),
        ("3 / 10 / 20\t1 / 30\t2\t3", "10"),
        ("3\tlabelled / A - first one\t / B - second\t1 / C\t2\t3", "A - first one"),
        ("3\taxis=1\trow_labels / A\t0 / B\t1\t0 / C\t2\t3\t0", "A"),
    ],
)
def test_phylip_and_its_kin(read, text, first):
    d = read(text)
    assert d.condensed().tolist() == [1, 2, 3]
    assert d.labels[0] == first


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("4 / A 0 1 2 / B 1 0 3 / C 2 3 0", "announces a matrix of 4"),
        ("3 / A 0 1 2 / B 1 0 / C 2 3 0", "announces a matrix of 3"),
        ("9999999 / A / B 1", "announces"),
        (SQUARE.replace("B,5", "B,6"), r"A – B \(5 and 6\).*`asymmetry`"),
        (SQUARE.replace("5", "-5"), "A – B is -5"),
        (SQUARE.replace("B,5", "B,5x7"), "'5x7' in line 3"),
        (ROWS.replace("B,5", "B,5x7"), "'5x7' in line 2"),
        (f",A,B,C,E / {ROWS}", "Only in the rows: D. Only in the columns: E"),
        (SQUARE.removesuffix(" / D,9,8,6,0"), "Only in the columns: D"),
        (SQUARE.replace("0", "10"), "`similarity`"),
        (",A,B,C / A,1 / B,.5,1 / C,.2,.3,1", "`similarity`"),
        ("1 / .5 1 / .2 .3 1", "`similarity`"),
        (f"a,b,similarity / {LONG}", "`similarity`"),
        (f"a,b,d / {LONG} / A,B,6", "line 2.*line 8"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(pm.InputError, match=message):
        read(text)


def test_asymmetry_and_similarity_options(read):
    assert read(SQUARE.replace("B,5", "B,6"), asymmetry="lower").condensed()[0] == 6
    for text in SQUARE.replace("0", "10"), LABELLED["lower"].replace("0", "10"), LONG, ROWS:
        d = read(text, similarity="subtract", top=10)
        assert d.condensed().tolist() == [10 - pair for pair in PAIRS]


def test_kind_overrides(read):
    assert isinstance(read(SQUARE, kind="table"), pm.Table)
    assert isinstance(read(f"a,b,d / {LONG}", kind="table"), pm.Table)
    assert len(read("x,y,z / 1,2,5 / 3,4,6", kind="pairs")) == 4
    assert len(read("0,1,0 / 9,0,0 / 0,0,0", kind="matrix", asymmetry="mean")) == 3


def test_an_object_called_total_stays_in_a_matrix(read):
    assert read(SQUARE.replace("D", "Total")).condensed().tolist() == PAIRS


def test_exclude_drops_an_object(read):
    assert read(SQUARE, exclude="b").condensed().tolist() == [7, 9, 6]


def test_a_clean_square_has_no_notes(read):
    assert read(SQUARE).notes == ()


@pytest.mark.parametrize(
    "text",
    [
        "x,y,z / 1,1,5 / 1,2,7 / 2,1,3 / 2,2,4 / 3,1,8 / 3,2,9 / 1,3,2 / 2,3,2 / 3,3,1",
        "id,mother,father,pay / p,lo,hi,1 / q,lo,hi,5 / r,mid,lo,2 / s,hi,hi,9 / t,mid,mid,4",
        "a,b,c / 1,2,5 / 2,3,7 / 3,1,4 / 1,3,9",
        "k,a,b,c,d / x,1,5,2,0 / y,7,3,9,1 / z,0,0,1,4",
        "k,x,y / a,0,5 / b,3,0",
        "k,s,t,u / a,1,0,0 / b,0,2,0 / c,0,0,5",
    ],
)
def test_tables_that_resemble_matrices(read, text):
    assert isinstance(read(text), pm.Table)


def test_weights_of_pairs(read):
    d = read("a,b,distance,weight / A,B,1,2 / C,A,2,5 / B,C,3,1")
    assert d.weights.tolist() == [2, 5, 1]
    assert read("source,target,weight / A,B,1 / C,A,2 / B,C,3").condensed().tolist() == [1, 2, 3]


def test_features_chooses_the_value_of_pairs(read):
    text = "from,to,km,hours / A,B,10,1 / A,C,20,2 / B,C,30,3"
    assert read(text).condensed().tolist() == [10, 20, 30]
    assert read(text, features="hours").condensed().tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "text",
    [
        "source,a,b,d / 1,A,B,1 / 1,A,C,2 / 1,B,C,3 / 2,B,A,4 / 2,C,B,6",
        "who,one,other,x / 1,A,B,1 / 1,A,C,2 / 1,B,C,3 / 2,A,B,4 / 2,B,C,6",
        "item1,item2,rating,rater / A,B,1,1 / A,C,2,1 / B,C,3,1 / A,B,4,2 / B,C,6,2 / A,C,NA,2",
        "source,a,b,d / 1,A,B,1 / ,A,C,2 / ,B,C,3 / 2,B,A,4 / ,C,B,6",
        ",A,B,C / A,0,1,2 / B,1,0,3 / C,2,3,0 / A,0,4, / B,4,0,6 / C,,6,0",
        "who,,A,B,C / 1,A,0,1,2 / 1,B,1,0,3 / 1,C,2,3,0 / 2,A,0,4, / 2,B,4,0,6 / 2,C,,6,0",
        ",A,B,C / A,0,1,2 / B,1,0,3 / C,2,3,0 /  / ,A,B,C / A,0,4, / B,4,0,6 / C,,6,0",
    ],
)
def test_sources_in_one_file(read, text):
    sources = read(text)
    assert (sources.names, sources.labels) == (["1", "2"], list("ABC"))
    np.testing.assert_array_equal(sources.values, [[1, 2, 3], [4, np.nan, 6]])


def test_a_column_for_each_source(read):
    sources = read("a,b,Ann,Bob / A,B,1,4 / A,C,2, / B,C,3,6")
    assert sources.names == ["Ann", "Bob"]
    np.testing.assert_array_equal(sources.values, [[1, 2, 3], [4, np.nan, 6]])


def test_sources_share_one_scale_of_similarity(read):
    text = "source,a,b,s / p,A,B,7 / p,A,C,2 / p,B,C,3 / q,A,B,4 / q,A,C,1 / q,B,C,2"
    assert read(text, similarity="subtract").values.tolist() == [[0, 5, 4], [3, 6, 5]]
    assert read(text, exclude="q").condensed().tolist() == [7, 2, 3]


def test_several_files_are_aligned_by_label(save):
    first, second = save(SQUARE, "ann.csv"), save("3 / C / A 1 / B 2 3", "bob.phy")
    sources = pm.read([first, second])
    assert sources.names == ["ann", "bob"]
    np.testing.assert_array_equal(sources.values[1], [3, 1, np.nan, 2, np.nan, np.nan])
    with pytest.raises(pm.InputError, match=r"table\.csv: This is a table"):
        pm.read([first, save("k,x / a,1 / b,5", "table.csv")])


def test_a_sheet_each(workbook):
    def square(scale):
        return [[None, *"ABC"], ["A", 0, scale, 2], ["B", scale, 0, 3], ["C", 2, 3, 0]]

    path = workbook(Notes=[["Ratings of 2020"]], Ann=square(1), Bob=square(4))
    sources = pm.read(path)
    assert (sources.names, sources.values[:, 0].tolist()) == (["Ann", "Bob"], [1, 4])
    assert "sheet" in codes(sources)
    assert pm.read(path, sheet="bob").condensed()[0] == 4
    with pytest.raises(pm.InputError, match=r"Sheet 'Bob'.*'1O2'"):
        pm.read(workbook(Ann=square(1), Bob=square("1O2")))
