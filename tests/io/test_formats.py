"""Encodings, workbooks, Parquet, .npy, standard input, and the path for large text."""

import datetime
import io
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
from worked import DP, P, codes

import proxmap as pm
from proxmap.io import columnar, formats
from proxmap.io import text as texts

POLISH = ["Łódzkie", "Śląskie", "Świętokrzyskie", "Małopolskie"]
RUSSIAN = ["Московская область", "Тверская область", "Республика Коми", "Алтайский край"]
PORTUGUESE = ["São Luís", "Brasília", "Goiânia", "Maceió"]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        *((name, POLISH) for name in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1250"]),
        *((name, RUSSIAN) for name in ["cp1251", "koi8-r", "cp866"]),
        ("cp1252", PORTUGUESE),
        ("cp932", ["北海道", "青森県", "東京都", "大阪府"]),
        ("cp949", ["서울특별시", "부산광역시", "대구광역시"]),
        ("gb18030", ["北京", "上海", "广东", "浙江", "江苏"]),
    ],
)
def test_encodings(save, encoding, labels):
    text = "k\tx / " + " / ".join(f"{label}\t{at * at}" for at, label in enumerate(labels))
    table = pm.read(save(text, saved_as=encoding))
    assert table.labels == labels
    assert ("encoding" in codes(table)) == (not encoding.startswith("utf-8"))


def test_letters_that_come_late_in_a_file(save, monkeypatch):
    monkeypatch.setattr(texts, "_SAMPLE_BYTES", 1000)
    rows = ["k,x", *(f"row{at},{at % 7}" for at in range(300)), *(f"{k},1" for k in RUSSIAN)]
    assert pm.read(save(" / ".join(rows))).labels[-4:] == tuple(RUSSIAN)
    legacy = save(" / ".join(rows), saved_as="cp1251")
    with pytest.raises(pm.InputError, match=r"Line 302 .*`encoding`"):
        pm.read(legacy)
    assert pm.read(legacy, encoding="cp1251").labels[-4:] == tuple(RUSSIAN)


@pytest.mark.parametrize("size", [1000, 1001])
def test_a_sample_may_end_inside_a_letter(save, monkeypatch, size):
    monkeypatch.setattr(texts, "_SAMPLE_BYTES", size)
    assert pm.read(save(f"k,x / {'ж' * 600},1 / b,5")).labels[0] == "ж" * 600


def test_a_few_letters_among_many_numbers_are_a_declared_guess(save):
    labels = ["Île-de-France", "Rhône", "Isère", "Paris"]
    numbers = np.random.default_rng(0).uniform(0, 99, size=(4, 40)).round(1)
    rows = [";".join([k, *row]) for k, row in zip(labels, numbers.astype(str), strict=True)]
    path = save(" / ".join(rows), saved_as="cp1252")
    guessed = pm.read(path)
    assert np.array_equal(guessed.values, numbers)
    assert "encoding" in codes(guessed)
    assert pm.read(path, encoding="cp1252").labels == labels


def test_the_encoding_option(save):
    path = save("k,x / Æ,1 / b,5", saved_as="cp865")
    assert pm.read(path, encoding="cp865").labels[0] == "Æ"
    with pytest.raises(pm.InputError, match=r"Line 2 is not utf-8.*`encoding`"):
        pm.read(path, encoding="utf-8")


def test_accents_are_composed(read):
    assert read("k,x / Ko\u0308ln,1 / b,5").labels[0] == "Köln"


def test_standard_input(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"k,x\na,1\nb,5\n")))
    assert pm.read("-").values.tolist() == [[1], [5]]


def test_a_small_csv_imports_no_heavy_library(save):
    code = "import sys, proxmap; proxmap.read(sys.argv[1]); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code, save("k,x / a,1 / b,5")], capture_output=True)
    loaded = set(run.stdout.decode().split())
    assert "proxmap.io.table" in loaded
    assert not loaded & {"polars", "scipy", "numba", "python_calamine", "narwhals"}


def test_workbook_cells_keep_their_types(workbook):
    day = datetime.datetime(2020, 1, 2)
    rows = [[], [None, "Title"], [None, "id", 2019, 2020, "open", "day"]]
    rows += [[None, 101, 1.234, "2,5", True, day], [None, 205, 987, "1.000", False, day]]
    table = pm.read(workbook(Data=rows))
    assert (table.labels, table.columns) == (["101", "205"], ["2019", "2020", "open"])
    assert table.values.tolist() == [[1.234, 2.5, 1], [987, 1000, 0]]
    assert table.metadata == {"day": ("2020-01-02", "2020-01-02")}
    assert "The header is row 3" in table.notes[0]


def test_the_sheet_with_the_data_is_chosen(workbook):
    data = [["k", "x", "y"], ["a", 1, 2], ["b", 5, 3], ["c", 2, 9]]
    path = workbook(About=[["Year", 2020], ["By", "us"]], Empty=[], Data=data, Old=data[:3])
    table = pm.read(path)
    assert len(table) == 3
    assert "'Data'; `sheet`" in table.notes[0]
    assert len(pm.read(path, sheet=" old")) == len(pm.read(path, sheet=4)) == 2
    with pytest.raises(pm.InputError, match="About, Empty, Data, Old"):
        pm.read(path, sheet="New")


def write_ods(path, rows):
    content = (
        '<office:document-content xmlns:office="o" xmlns:table="t"><office:body>'
        f'<office:spreadsheet><table:table table:name="S">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", content)
    return path


def test_ods_with_its_usual_padding_and_with_a_far_cell(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'.format
    blanks = '<table:table-cell table:number-columns-repeated="16000"/>'
    rows = "".join(f"<table:table-row>{cell(a)}{cell(7)}{blanks}</table:table-row>" for a in (5, 3))
    rows += f'<table:table-row table:number-rows-repeated="1000000">{blanks}</table:table-row>'
    assert pm.read(write_ods(tmp_path / "a.ods", rows)).values.tolist() == [[5, 7], [3, 7]]
    rows += f"<table:table-row>{blanks}{cell(1)}</table:table-row>"
    with pytest.raises(pm.InputError, match="row 1,000,003 and column 16,001"):
        pm.read(write_ods(tmp_path / "a.ods", rows))


def test_parquet(tmp_path):
    columns = {
        "name": ["007", "NA", "b"],
        "x": pl.Series([1, None, 3], dtype=pl.Int8),
        "open": [True, False, True],
        "v": [[1.5, 2], [3.0, 4], [9.0, 1]],
        "day": [datetime.date(2020, 1, 2)] * 3,
    }
    pl.DataFrame(columns).write_parquet(tmp_path / "a.parquet")
    table = pm.read(tmp_path / "a.parquet")
    assert (table.labels, table.columns) == (["007", "NA", "b"], ["x", "open", "v 1", "v 2"])
    np.testing.assert_array_equal(table.values[1], [np.nan, 0, 3, 4])
    assert table.metadata["day"][0] == "2020-01-02"


def test_parquet_with_a_pandas_index_and_of_a_matrix(tmp_path):
    frame = pl.DataFrame({"x": [1.5, 2, 7], "key": [40, 10, 30]}).rename({"key": "site"})
    frame.write_parquet(tmp_path / "a.parquet", metadata={"pandas": '{"index_columns":["site"]}'})
    assert pm.read(tmp_path / "a.parquet").labels == ["40", "10", "30"]
    DP.to_polars().write_parquet(tmp_path / "d.parquet")
    assert pm.read(tmp_path / "d.parquet").square().tolist() == DP.square().tolist()


def test_npy(tmp_path):
    def read(array, **options):
        np.save(tmp_path / "a.npy", array)
        return pm.read(tmp_path / "a.npy", **options)

    assert read(np.asfortranarray(P.values, dtype=">i2")).values.tolist() == P.values.tolist()
    for matrix in DP.square(), DP.condensed():
        assert read(matrix).condensed().tolist() == DP.condensed().tolist()
    assert read(np.array([4, 1, 9]), kind="table").values.shape == (3, 1)
    for array in (
        np.array([{}, {}]),
        np.zeros((2, 2, 2)),
        np.zeros((0, 2)),
        np.ones((2, 2), complex),
    ):
        with pytest.raises(pm.InputError, match="real numbers"):
            read(array)


def large(separator=",", mark=".", quote="", decimals=4, last=(), label="r{}", odd=None):
    """Return a table of 400 rows: twice the lines that are split in Python."""
    values = np.random.default_rng(0).uniform(0, 50, size=(400, 3))
    rows = [
        [
            f"{quote}{label.format(at)}{quote}",
            *(f"{v:.{decimals}f}".replace(".", mark) for v in row),
        ]
        for at, row in enumerate(values, start=1)
    ]
    for (row, column), cell in (odd or {}).items():
        rows[row][column] = cell
    lines = ["A title", "", separator.join("kxyz"), *map(separator.join, rows), *last]
    return "\r\n".join(lines)


LARGE = {
    "plain": large(),
    "whole numbers": large("\t", decimals=0),
    "late decimals": large("\t", decimals=0, odd={(300, 1): "1.5"}),
    "late doubt": large(";", decimals=0, odd={(300, 1): "1.234"}),
    "three decimals": large(";", decimals=3),
    "decimal commas": large(";", ","),
    "late thousands": large(";", ",", odd={(300, 1): "1.234", (301, 2): "1 000,5"}),
    "numbered": large(label="{}"),
    "leading zeros": large(label="{:05}"),
    "quoted": large(quote='"', label="r, {}"),
    "gaps": large(odd={(300, 1): "", (301, 2): "NA", (302, 3): "nan", (303, 0): "NA"}),
    "signs and flags": large(odd={(300, 1): ":", (301, 2): "12 p", (302, 3): " 7 "}),
    "untidy labels": large(odd={(300, 0): " a\xa0b ", (301, 0): "'=1", (302, 0): "o\u0308"}),
    "repeated labels": large(odd={(300, 0): "r5"}),
    "blank label": large(odd={(300, 0): ""}),
    "slip": large(odd={(300, 2): "1O2"}),
    "infinity": large(odd={(300, 2): "inf"}),
    "footnotes": large(last=["", "Source:,us", "# end"]),
    "late blank line": large(last=["", "r0,1,2,3"]),
    "repeated header": large(last=["k,x,y,z", "r0,1,2,3"]),
    "long row": large(last=["r0,1,2,3,4"]),
    "line break in a label": large(odd={(300, 0): '"a\nb"', (305, 1): "oops"}),
    "inch marks": large(odd={(300, 0): 'a 5" disk', (305, 0): 'a 3" disk'}),
    "open quote in a number": large(odd={(399, 3): '"146b'}),
    "open quotes as ditto marks": large(odd={(398, 3): '"', (399, 3): '"'}),
    "open quote alone": large(odd={(399, 3): '"'}),
    "open quote": large(odd={(300, 0): '"a'}),
}


def outcome(path):
    try:
        table = pm.read(path)
    except pm.InputError as error:
        return str(error)
    return table.labels, table.columns, table.values.tobytes(), table.metadata, table.notes


@pytest.mark.parametrize("case", LARGE)
def test_the_path_for_large_text_gives_the_same_result(save, monkeypatch, case):
    path = save(LARGE[case])
    expected = outcome(path)
    grids, large_grid = [], columnar.large_grid
    monkeypatch.setattr(formats, "LARGE_TEXT_BYTES", 100)
    monkeypatch.setattr(
        columnar, "large_grid", lambda *given: grids.append(large_grid(*given)) or grids[0]
    )
    assert outcome(path) == expected
    if not case.startswith(("long row", "line break", "inch marks", "open quote")):
        assert grids[0] is not None


def test_many_cells_of_single_precision_are_read_exactly(tmp_path):
    cells = np.random.default_rng(0).random((2**14, 2**8), dtype=np.float32)
    cells[5, 7] = np.nan
    pl.DataFrame(cells).fill_nan(None).write_parquet(tmp_path / "wide.parquet")
    np.testing.assert_array_equal(pm.read(tmp_path / "wide.parquet").values, cells)
