"""Where the table is in a file. Most layouts here hold the same three objects."""

import numpy as np
import pytest
from worked import codes

import proxmap as pm

VALUES = [[1.5, 20], [3.5, 7], [2, 41]]
BODY = "Alba;1,5;20 / Borg;3,5;7 / Cork;2;41"
PLAIN = f"town;area;jobs / {BODY}"

SAME_TABLE = {
    "commas": "town,area,jobs / Alba,1.5,20 / Borg,3.5,7 / Cork,2,41",
    "padded": "town , area , jobs /  Alba , 1.5 , 20 / Borg , 3.5 , 7 / Cork , 2 , 41 ",
    "quoted": '"town","area","jobs" / "Alba","1,5","20" / "Borg","3,5","7" / "Cork","2","41"',
    "semicolons": PLAIN,
    "tabs": PLAIN.replace(";", "\t"),
    "bars": PLAIN.replace(";", "|"),
    "markdown": "|town|area|jobs| / |---|---|---| / |Alba|1.5|20| / |Borg|3.5|7| / |Cork|2|41|",
    "spaces": PLAIN.replace(";", " "),
    "aligned": "town  area  jobs / ----  ----  ---- / Alba   1.5    20 / Borg   3.5     7 / "
    "Cork     2    41",
    "R table": '"area" "jobs" / "Alba" 1.5 20 / "Borg" 3.5 7 / "Cork" 2 41',
    "R print": "     area jobs / Alba  1.5   20 / Borg  3.5    7 / Cork  2.0   41",
    "short header": f"area;jobs / {BODY}",
    "blank corner": f";area;jobs / {BODY}",
    "declared separator": f"sep=; / {PLAIN}",
    "carriage returns": PLAIN.replace(" / ", "\r"),
    "doubled line ends": PLAIN.replace(" / ", "\r\r\n"),
    "trailing separators": "town,area,jobs / Alba,1.5,20, / Borg,3.5,7, / Cork,2,41,",
    "indented": ";town;area;jobs / ;Alba;1,5;20 / ;Borg;3,5;7 / ;Cork;2;41",
    "spacer column": "town;area;;jobs / Alba;1,5;;20 / Borg;3,5;;7 / Cork;2;;41",
    "empty rows": " / ;; / town;area;jobs /  / Alba;1,5;20 / ;; / Borg;3,5;7 / Cork;2;41 / ;;",
    "title": f"Towns, by area, 2020 / {PLAIN}",
    "padded title": f"Table 1;; / ;; / {PLAIN}",
    "title over a measure": f";Towns; /  / {PLAIN}",
    "year as title": f"2020 / {PLAIN}",
    "keys and values": f"Year:;2020 / Rows;3 / Author;Office / {PLAIN}",
    "wide preamble": f"Exported;12;2020 /  / {PLAIN}",
    "comments": "# made on 1;2;3 / town;area;jobs / Alba;1,5;20 / # Old;9;9 / Borg;3,5;7 / "
    "Cork;2;41 / # end",
    "commented header": "# town area jobs / Alba 1.5 20 / Borg 3.5 7 / Cork 2 41",
    "title over spaces": "Towns of the north in 2020 /  / " + PLAIN.replace(";", " "),
    "unit row": f"town;area;jobs / ;km2;thousands / {BODY}",
    "labelled unit row": f"town;area;jobs / unit;[km2];[-] / {BODY}",
    "spanning header": f";Size; / {PLAIN}",
    "numbered columns": f"town;area;jobs / 1;2;3 / {BODY}",
    "lettered stub": f"town;area;jobs / A;1;2 / {BODY}",
    "line break in header": f'"town\nname";"area\n";jobs / {BODY}',
    "section titles": "town;area;jobs / North;; / Alba;1,5;20 / South / Borg;3,5;7 / Cork;2;41",
    "repeated header": "town;area;jobs / Alba;1,5;20 /  / town;area;jobs / Borg;3,5;7 / Cork;2;41",
    "footnotes": f'{PLAIN} / ____ / "1) Revised;\nsee above." / Source:;Office;2021 / © Office',
    "legend": f"{PLAIN} /  / Special value / :;not available / p;provisional",
    "footer with a year": f"{PLAIN} /  / Exported;2021",
    "totals last": f"{PLAIN} / Total;7;68",
    "totals first": f"town;area;jobs / Poland;7;68 / {BODY}",
    "totals and means": f"{PLAIN} / Razem;7;68 / Average;2,33;22,67",
    "statistics": f"{PLAIN} /  / Min;1,5;7 / Max;3,5;41 / SD;1,04;17,2",
    "unlabelled totals": f"{PLAIN} / ;7;68",
    "total with a rate": f"{PLAIN} / Ogółem;2,2;68",
    "totals column": "town;area;jobs;Total / Alba;1,5;20;21,5 / Borg;3,5;7;10,5 / Cork;2;41;43",
    "counter": "Lp.;town;area;jobs / 1.;Alba;1,5;20 / 2.;Borg;3,5;7 / 3.;Cork;2;41",
    "pandas index": ";town;area;jobs / 0;Alba;1,5;20 / 1;Borg;3,5;7 / 2;Cork;2;41",
    "codes": "Kod;Nazwa;area;jobs / 0200;Alba;1,5;20 / 0400;Borg;3,5;7 / 0600;Cork;2;41",
    "text codes": "Code;Name;area;jobs / PL1;Alba;1,5;20 / PL2;Borg;3,5;7 / PL3;Cork;2;41",
    "rank": "town;area;jobs;Rank / Alba;1,5;20;2 / Borg;3,5;7;3 / Cork;2;41;1",
    "labels last": "area;jobs;town / 1,5;20;Alba / 3,5;7;Borg / 2;41;Cork",
    "group first": "side;town;area;jobs / N;Alba;1,5;20 / N;Borg;3,5;7 / S;Cork;2;41",
    "flag columns": "town;area;;jobs; / Alba;1,5;p;20; / Borg;3,5;;7;e / Cork;2;;41;",
    "empty column": "town;area;old;jobs / Alba;1,5;:;20 / Borg;3,5;:;7 / Cork;2;;41",
    "units": "town;area;jobs / Alba;1,5 km2;$20 / Borg;3,5 km2;$7 / Cork;2 km2;$41",
    "percent": "town;area;jobs / Alba;1,5%;20 % / Borg;3,5%;7 % / Cork;2%;41 %",
    "flags": "town;area;jobs / Alba;1,5 p;20* / Borg;3,5;7 (e) / Cork;2 1);41b",
    "invisible marks": "\ufefftown;area;jobs / Alba\xa0;1,5\u200b;20 / Borg;3,5;7 / Cork;2;41\x1a",
    "dates": "town;day;area;jobs / Alba;2020-01-02;1,5;20 / Borg;2020-01-03;3,5;7 / "
    "Cork;2020-01-04;2;41",
}


@pytest.mark.parametrize("layout", SAME_TABLE)
def test_the_same_table_in_many_layouts(read, layout):
    table = read(SAME_TABLE[layout])
    assert table.labels == ["Alba", "Borg", "Cork"]
    assert table.columns == ["area", "jobs"]
    assert table.values.tolist() == VALUES


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("town;2019;2020", ["2019", "2020"]),
        (";400;410", ["400", "410"]),
        ("sample;400;410", ["400", "410"]),
        ("x;2019;pay", ["2019", "pay"]),
        ("k;x;y", ["x", "y"]),
        ("Title / k;x;Na", ["x", "Na"]),
        ("k;20152);20162)", ["20152)", "20162)"]),
        ("k;10 m;20 m", ["10 m", "20 m"]),
        ("k;0-14;15-64", ["0-14", "15-64"]),
        ("k;2020Q1;2020Q2", ["2020Q1", "2020Q2"]),
        ("k;1960 [YR1960];1961 [YR1961]", ["1960 [YR1960]", "1961 [YR1961]"]),
        ("town;Pay; / ;2019;2020", ["2019", "2020"]),
        ("town;Pay;Jobs / ;2020;2020", ["Pay", "Jobs"]),
        (";2020; / town;men;women", ["men", "women"]),
        ("Unit;;Euro /  / TIME;2019;2020 / GEO (Labels);;", ["2019", "2020"]),
        ("k;a;a", ["a (1)", "a (2)"]),
        ("", ["X1", "X2"]),
    ],
)
def test_headers(read, header, names):
    table = read(f"{header} / {BODY}")
    assert table.columns == names
    assert table.values.tolist() == VALUES


def test_merged_headings_span_their_columns(read):
    table = read("town;Men;;Women; / ;2019;2020;2019;2020 / a;1;2;3;4 / b;8;6;7;5", period="none")
    assert table.columns == ["Men 2019", "Men 2020", "Women 2019", "Women 2020"]


@pytest.mark.parametrize(
    "text",
    [
        "k,born,pay / a,1990,2001 / b,1750,300 / c,1600,51234",
        "k,x / a,2005 / b,300 / c,51234",
        "k,x,y,z / A,1,2,3 / B,7,5,6 / C,4,4,1",
        "x,y,z / 1,2,3 / 7,5,6 / 4,4,1",
        "a,1,2,3,4 / b,5,6,7,8 / c,9,10,11,12",
        "1,5 / 7,2 / 4,4",
        "k,x,y / ,1,2 / b,7,5 / c,4,4",
        "k,x,y / a,1,2 / b,7,5 / Source,4,4",
        "k,x,y / #1,1,2 / #2,7,5 / #ff0000,4,4",
        "k,x,y / Shell,10,20 / BP,70,50 / Total,40,41",
        "k,x,y / a,1,1 / b,2,2 / c,3,3",
        "k,x,y,z / a,5,1,5 / Total SA,1,5,0 / c,0,5,9",
        "k,x / a,1 / Total SA,2 / c,3",
        "Year:,2020 /  / name,2010 / a,9 / b,8 / c,0",
        "k,2019,2020,2021 / a,2001,2050,1990 / b,1999,1870,2000 / c,1950,2010,1980",
        "\t2010 / a\t9 / b\t8 / c\t0",
        ",2010,2011 / a,1989,2067 / b,2279,1475 / c,2460,1131",
        "Site 1,3 / Site 2,5 / Site 3,9",
        "k,x,y / a,1,2 / Max,7,5 / c,4,4",
        "k,x / a,1 / b,2 / c,3",
        "k,x,y / a,-1,2 / b,1,-2 / c,0,0",
        "k,x,y / a,1,2 / b,7,5 /  / c,4,4",
        "k,x,y / a,1,2 / b,7,5 / c,,4",
        "k,x,y,z / a,1,2,3 / b,2,3,4 / c,3,4,5",
        "k,2019,2020,2021 / a,5,6,7 / b,4,8, / c,3,,",
        "k,1,2,3 / 1,5,6,7 / 2,4,8,1 / 3,3,9,2",
    ],
)
def test_no_object_is_taken_for_a_header_a_total_or_a_footnote(read, text):
    table = read(text)
    assert isinstance(table, pm.Table)
    assert len(table) == 3


def test_the_corner_of_a_rectangle_is_no_total(read):
    assert len(read("k,x,y / a,0,0 / b,300,0 / c,0,400 / d,300,400")) == 4


def test_totals_are_noted_and_can_be_kept(read):
    assert "totals-rows" in codes(read(SAME_TABLE["totals first"]))
    assert len(read(SAME_TABLE["totals first"], keep_totals=True)) == 4
    assert "possible-totals" in codes(read(f"{PLAIN} / Total;1;1"))


def test_a_country_over_its_regions_with_counts_and_rates(read):
    regions = " / ".join(f"r{at},{100 * at},{at * at},{4 + at % 3}" for at in range(1, 7))
    assert len(read(f"k,people,firms,rate / Land,2100,91,5.2 / {regions}")) == 6
    doubtful = read(f"k,people,firms,rate / Land,2100,70,5.2 / {regions} / r7,0,0,1 / r8,1,1,1")
    assert len(doubtful) == 9
    assert "possible-totals" in codes(doubtful)


def test_a_total_that_includes_a_company_of_that_name(read):
    text = "k,x,y / BP,1,2 / Total SA,7,5 / Eni,4,4 / Total,12,11"
    assert read(text).labels == ["BP", "Total SA", "Eni"]


def test_subtotals(read):
    text = "k,x,y / a,1,2 / b,7,5 / Total N,8,7 / c,4,4 / d,1,9 / Total S,5,13 / Total,13,20"
    assert read(text).labels == list("abcd")


def test_a_total_under_numbered_rows(read):
    table = read("n,x,y / 1,1,2 / 2,7,5 / 3,4,4 / Total,12,11")
    assert (table.labels, table.columns) == (["1", "2", "3"], ["x", "y"])


def test_a_clean_file_has_no_notes(read):
    assert read(SAME_TABLE["commas"]).notes == ()
    assert read(SAME_TABLE["commas"].replace(",", "\t")).notes == ()


@pytest.mark.parametrize(
    ("layout", "option"),
    [
        ("title", "`header`"),
        ("semicolons", "`decimal`"),
        ("semicolons", "`separator`"),
        ("codes", "`label_column`"),
        ("rank", "`features`"),
        ("totals last", "`keep_totals`"),
        ("section titles", "North, South"),
        ("footer with a year", "Exported"),
    ],
)
def test_each_guess_is_noted(read, layout, option):
    assert any(option in note for note in read(SAME_TABLE[layout]).notes)


def test_two_tables_in_one_file(read):
    text = f"{PLAIN} /  / Second / k;u;v / p;1;2 / q;3;5 / r;9;9"
    with pytest.raises(pm.InputError, match=r"second table starts at line 7.*`header`"):
        read(text)
    assert read(text, header=1).values.tolist() == VALUES
    assert read(text, header=7).labels == list("pqr")


def test_a_header_of_numbers_is_noted(read):
    assert codes(read("sample,400,410 / a,1,2 / b,7,3")) == {"header"}


def test_header_option(read):
    assert read("k,5,9 / a,1,2 / b,7,3", header=1).columns == ["5", "9"]
    assert len(read("k,2019,2020 / a,1,2 / b,7,3", header=0)) == 3
    with pytest.raises(pm.InputError, match="`header` is 9"):
        read(PLAIN, header=9)


@pytest.mark.parametrize(
    "text",
    [
        "city          area  jobs / New York       1.5    20 / Rome                   7 / "
        "Rio de Jan       2    41",
        "city area jobs / New York 1.5 20 / Rome NA 7 / Rio de Jan 2 41",
    ],
)
def test_spaced_text_with_spaces_in_labels_and_a_gap(read, text):
    table = read(text)
    assert table.labels == ["New York", "Rome", "Rio de Jan"]
    np.testing.assert_array_equal(table.values, [[1.5, 20], [np.nan, 7], [2, 41]])


def test_world_bank_layout(read):
    table = read(
        '"Data Source","Indicators", /  / "Last Updated Date","2024-01-01", /  / '
        '"Country Name","Country Code","Indicator Name","1960","2020","2021", / '
        '"Alba","ALB","Pay","","1.5","20", / "Void","VOI","Pay","","","", / '
        '"Borg, Rep.","BOR","Pay","","3.5","7", / "Cork","COR","Pay","","2","41",'
    )
    assert (table.labels, table.columns) == (["Alba", "Borg, Rep.", "Cork"], ["2020", "2021"])
    assert table.values.tolist() == VALUES


def test_count_tables_of_mothur_and_qiime(read):
    shared = read("label\tGroup\tnumOtus\tOtu1\tOtu2 / 0.03\tF1\t2\t5\t0 / 0.03\tF2\t2\t1\t9")
    assert (shared.labels, shared.columns) == (["F1", "F2"], ["Otu1", "Otu2"])
    text = "# From biom / #OTU ID\tF1\tF2\ttaxonomy / 71\t5\t1\tk__A; p__B / 9\t0\t9\tk__A; p__C"
    assert "orientation" in codes(read(text))
    biom = read(text, transpose=True)
    assert (biom.labels, biom.columns) == (["F1", "F2"], ["B (71)", "C (9)"])
    assert biom.values.tolist() == shared.values.tolist()


@pytest.mark.parametrize("text", ["", ";; / ;;", "town;area;jobs"])
def test_no_data(read, text):
    with pytest.raises(pm.InputError, match=r"no data|no row"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k,x,y / a,1,2 / b,3,5,4 / c,5,6", "line 3"),
        ("k,x,y / a,1,5,2,5 / b,3,5,4,5", "line 2"),
        ('k,x,y / a,1,2 / "b,3,4 / c,5,6 / d,7,8', "Line 3.*quotation"),
        ("k,x,y / a,1,2 / Korea, Rep.,3,4 / c,5,6", "line 3"),
    ],
)
def test_shifted_cells_are_refused(read, text, message):
    with pytest.raises(pm.InputError, match=message):
        read(text)
