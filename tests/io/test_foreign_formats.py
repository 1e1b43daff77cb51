"""Compressed files, and the formats of other programs."""

import bz2
import gzip
import io
import lzma
import multiprocessing
import sys
import tarfile
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlsxwriter
from worked import codes

import proxmap as pm

CASES = Path(__file__).parents[1] / "cases"
CSV = (CASES / "comm.csv").read_bytes()
COMM = pd.read_csv(CASES / "comm.csv", index_col=0)
ISOLATES = [f"iso{letter}" for letter in "ABCDEF"]


@pytest.fixture
def read_bytes(tmp_path):
    def read(data, **options):
        (tmp_path / "nameless").write_bytes(data)
        return pm.read(tmp_path / "nameless", **options)

    return read


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def artifact(name, data):
    return zipped(
        {"1f/metadata.yaml": "", "1f/provenance/action.yaml": "", f"1f/data/{name}": data}
    )


def assert_is_comm(table):
    assert (table.labels, table.columns) == (list(COMM.index), list(COMM.columns))
    assert np.array_equal(table.values, COMM)


@pytest.mark.parametrize("name", ["comm.csv.gz", "comm.biom", "comm.dta"])
def test_one_table_in_several_formats(name):
    assert_is_comm(pm.read(CASES / name))


PACKERS = [gzip.compress, bz2.compress, lzma.compress, lambda data: zipped({"a/b.csv": data})]


@pytest.mark.parametrize("pack", PACKERS)
def test_a_compressed_file_is_read_within_the_limit(read_bytes, monkeypatch, pack):
    assert_is_comm(read_bytes(pack(CSV)))
    with pytest.raises(pm.InputError, match=r"cannot be unpacked|damaged"):
        read_bytes(pack(CSV)[:-30])
    monkeypatch.setattr("proxmap.io.archives.FILE_BYTES", 10_000)
    with pytest.raises(pm.InputError, match="Unpacked, the file is larger"):
        read_bytes(pack(CSV * 100))


def test_qiime_artifacts(read_bytes):
    import biom
    import h5py

    with h5py.File(stream := io.BytesIO(), "w") as file:
        biom.Table(COMM.to_numpy().T, COMM.columns, COMM.index).to_hdf5(file, "test")
    assert_is_comm(read_bytes(artifact("feature-table.biom", stream.getvalue())))
    matrix = artifact("distance-matrix.tsv", "\ta\tb\tc\na\t0\t3\t4\nb\t3\t0\t5\nc\t4\t5\t0\n")
    assert read_bytes(matrix).condensed().tolist() == [3, 4, 5]
    with pytest.raises(pm.InputError, match="QIIME 2"):
        read_bytes(artifact("tree.nwk", "(a,b);"))


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_a_biom_file_that_points_to_another_file_is_refused(read_bytes, tmp_path, way):
    import biom
    import h5py

    other, name = str(tmp_path / "other"), "sample/matrix/data"
    np.arange(12.0).tofile(other)
    with h5py.File(tmp_path / "table.biom", "w") as file:
        biom.Table(np.ones((3, 4)), list("abc"), list("wxyz")).to_hdf5(file, "test")
        del file[name]
        if way == "link":
            file[name] = h5py.ExternalLink(other, "data")
        elif way == "storage":
            file.create_dataset(name, (12,), "f8", external=[(other, 0, 96)])
        else:
            layout = h5py.VirtualLayout((12,), "f8")
            layout[:] = h5py.VirtualSource(other, "data", (12,))
            file.create_virtual_dataset(name, layout)
    with pytest.raises(pm.InputError, match=f"keeps '{name}' in another file"):
        read_bytes((tmp_path / "table.biom").read_bytes())


def test_spss_categories_become_words_and_scales_stay_numbers(tmp_path):
    import pyreadstat

    pyreadstat.write_sav(COMM.reset_index(), tmp_path / "comm.sav")
    assert_is_comm(pm.read(tmp_path / "comm.sav"))
    frame = pd.DataFrame({"arm": [1, 2, 2, 1], "q1": [3, 1, None, 2], "q2": [2, 2, 3, 1]})
    scale = {1: "no", 2: "perhaps", 3: "yes"}
    words = {"arm": {1: "control", 2: "treated"}, "q1": scale, "q2": scale}
    pyreadstat.write_sav(frame, tmp_path / "survey.sav", variable_value_labels=words)
    table = pm.read(tmp_path / "survey.sav")
    np.testing.assert_array_equal(table.values, frame[["q1", "q2"]])
    assert list(table.metadata["arm"]) == ["control", "treated", "treated", "control"]


def test_stata_may_label_its_codes_for_missing_and_repeat_a_label(tmp_path):
    import pyreadstat

    words = {"a": "refused", 1: "placebo", 2: "drug", 3: "drug"}
    frame = pd.DataFrame({"who": list("abcde"), "arm": [3, 1, 2, 1, "a"], "x": [1.5, 2, 4, 8, 3]})
    known = {"variable_value_labels": {"arm": words}, "missing_user_values": {"arm": ["a"]}}
    pyreadstat.write_dta(frame, tmp_path / "t.dta", **known)
    table = pm.read(tmp_path / "t.dta")
    assert table.orders == {"arm": ("placebo", "drug", "refused")}
    assert table.metadata["arm"] == ("drug", "placebo", "drug", "placebo", "")


def test_a_panel_from_headings_keeps_the_order_of_value_labels(tmp_path):
    import pyreadstat

    values = np.random.default_rng(0).random((6, 4))
    frame = pd.DataFrame(values, columns=["pay2020", "pay2021", "jobs2020", "jobs2021"])
    frame = pd.DataFrame({"name": list("abcdef"), "arm": [2, 1] * 3}).join(frame)
    words = {"arm": {1: "placebo", 2: "drug"}}
    pyreadstat.write_sav(frame, tmp_path / "t.sav", variable_value_labels=words)
    table = pm.read(tmp_path / "t.sav")
    assert table.panel and (table.orders, table.nominal) == ({"arm": ("placebo", "drug")}, ("arm",))


def test_value_labels_keep_their_order_but_are_not_ranked(tmp_path):
    import pyreadstat

    words = {1: "placebo", 2: "low", 3: "high"}
    frame = pd.DataFrame({"who": list("abcdef"), "arm": [3, 1, 2] * 2, "x": [1.5, 2, 4, 8, 3, 5]})
    pyreadstat.write_sav(frame, path := tmp_path / "t.sav", variable_value_labels={"arm": words})
    plain = pm.Table(frame[["x"]], list("abcdef"), metadata={"arm": frame["arm"].map(words)})
    for source, known in (path, None), (plain.without(["arm"]), path):
        analysis = pm.analyze(source, metadata=known, by="arm", method="classical", permutations=1)
        assert analysis.by.names == ("placebo", "low", "high")
        assert analysis.metadata.nominal == ("arm",)
    read, expected = (pm.dissimilarities(each, "gower") for each in (pm.read(path), plain))
    assert read.condensed() == pytest.approx(expected.condensed())


@pytest.mark.parametrize(
    ("name", "module", "package"),
    [("comm.biom", "biom", r"proxmap\[biom\]"), ("comm.dta", "pyreadstat", "pyreadstat")],
)
def test_a_damaged_file_and_a_missing_library_are_named(
    read_bytes, monkeypatch, name, module, package
):
    with pytest.raises(pm.InputError, match=r"cannot be read as a (BIOM|Stata) file"):
        read_bytes((CASES / name).read_bytes()[:300])
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(pm.InputError, match=f'pip install "{package}"'):
        pm.read(CASES / name)


def test_formats_that_are_not_read_are_named(read_bytes):
    with tarfile.open(fileobj=(stream := io.BytesIO()), mode="w:gz") as archive:
        archive.add(CASES / "comm.csv", "comm.csv")
    for data, name in [
        ((CASES / "canoco.cep").read_bytes(), "Canoco"),
        (stream.getvalue(), "a tar"),
        (gzip.compress(b"RDX3\nX\n\0\0\0\3"), "R's own"),
        (zipped({"a.csv": CSV, "b.csv": CSV}), "a.csv, b.csv"),
        (b"#NEXUS\nbegin data; matrix a ACGT b ACGA; end;", "NEXUS file holds no"),
        (b"#mega\n!Format DataType=DNA;\n#a\nACGT\n#b\nACGA\n", "MEGA file holds no"),
    ]:
        with pytest.raises(pm.InputError, match=name):
            read_bytes(data)


@pytest.mark.parametrize("name", ["dist.meg", "dist.nex"])
def test_mega_and_nexus(name):
    d = pm.read(CASES / name)
    assert d.labels == ISOLATES
    assert d.condensed().sum() == pytest.approx(0.7794)
    assert d.square()[1, 2] == 0.0766


NEXUS = "#NEXUS / begin taxa; taxlabels a b 'c d'; end; / begin distances; {}; end;"


@pytest.mark.parametrize(
    "text",
    [
        NEXUS.format("matrix a 0 b 3 0 [a remark; of words] 'c d' ? 5 0"),
        NEXUS.format("format triangle = upper nodiagonal; matrix a 3 ? b 5 'c d'"),
        NEXUS.format("format labels=no; matrix 0 3 0 ? 5 0"),
        "#MEGA / !Format DataFormat=UpperRight; / [1] #a_{x} / #b / #c / [1] [0.1] 3 ? / [2] 5",
        "3 axis=1 col_labels / a\tb\tc / 0 / 3\t0 / nan\t5\t0",
    ],
)
def test_declared_layouts(read, text):
    d = read(text)
    np.testing.assert_array_equal(d.condensed(), [3, np.nan, 5])
    assert d.labels[:2] == ("a", "b")


def test_a_declared_matrix_with_a_cell_too_few(read):
    with pytest.raises(pm.InputError, match="should have 9 entries, but has 8"):
        read(NEXUS.format("matrix a 0 b 3 0 c 5 0"))


def test_oranges_types_and_roles(read):
    table = pm.read(CASES / "orange_types.tab")
    assert (table.values.shape, table.values.sum(), table.labels[0]) == ((8, 3), 10, "beast1")
    numbered = read("x\ty\tkind / c\tc\td / \t\tclass / 1.5\t2\t1 / 3\t7\t2 / 4\t1\t1 / 9\t1\t2")
    assert numbered.columns == ["x", "y"]


def test_periods_of_pandas():
    table = pm.read(Path(__file__).with_name("periods.parquet"))
    assert table.columns == ["a", "b"]
    assert table.labels == ["2020-11", "2020-12", "2021-01", "2021-02"]
    assert list(table.metadata["quarter"]) == ["2020Q3", "2020Q4", "2021Q1", "2021Q2"]


ROWS = [["site", "a", "b"], ["k", 1, "=B2*2"], ["l", 5, "=B3*2"], ["m", 3, "=B4*2"]]


def test_formulas_that_were_never_calculated(workbook, tmp_path):
    def written(results):
        with xlsxwriter.Workbook(tmp_path / "written.xlsx") as book:
            sheet = book.add_worksheet("A & B")
            for at, row in enumerate(ROWS):
                sheet.write_row(at, 0, row)
            for at, result in enumerate(results, 1):
                sheet.write_formula(at, 2, ROWS[at][2], None, result)
        return tmp_path / "written.xlsx"

    for path in workbook(data=ROWS), written([]):
        with pytest.raises(pm.InputError, match="cell C2 was never calculated"):
            pm.read(path)
    assert pm.read(written([0, 10, 6])).values[:, 1].tolist() == [0, 10, 6]
    assert len(pm.read(workbook(data=[row[:2] for row in ROWS], sums=[["=1+1"]]))) == 3


def test_hidden_rows_are_read_and_named(workbook):
    book = openpyxl.load_workbook(path := workbook(data=[row[:2] for row in ROWS]))
    assert "hidden-cells" not in codes(pm.read(path))
    book["data"].row_dimensions[3].hidden = True
    book.save(path)
    assert len(table := pm.read(path)) == 3
    assert any("but read: row 3" in note for note in table.notes)


def _rows_in(path):
    return len(pm.read(path))


@pytest.mark.skipif(sys.platform != "linux", reason="forking is safe on Linux only")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_large_text_in_a_forked_child(tmp_path):
    path = tmp_path / "large.csv"
    path.write_text(
        "name,a,b\n" + "".join(f"{'n' * 200}{k},{k % 7}.5,{k % 5}\n" for k in range(6000))
    )
    assert _rows_in(path) == 6000
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(_rows_in(path) != 6000)
    )
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


@pytest.mark.parametrize("method", [zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_a_zip_that_would_be_unpacked_without_a_bound_is_refused(read_bytes, method):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        archive.writestr("a.csv", CSV)
    with pytest.raises(pm.InputError, match="Unpack it first"):
        read_bytes(stream.getvalue())
