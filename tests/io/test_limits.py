"""Quick refusals of what is too large, damaged or no data at all."""

import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pytest

import proxmap as pm
from proxmap.io import archives


def refusal_under_a_cap(path):
    """Read in a process that has 400 MiB to spare, and return its refusal."""
    pytest.importorskip("resource")
    code = (
        "import sys, resource, psutil, proxmap as pm; pm.read\n"
        "cap = psutil.Process().memory_info().vms + 400 * 2**20\n"
        "resource.setrlimit(resource.RLIMIT_AS, (cap, cap))\n"
        "try: pm.read(sys.argv[1])\n"
        "except pm.InputError as error: print(error)"
    )
    run = subprocess.run([sys.executable, "-c", code, path], capture_output=True, timeout=60)
    assert run.returncode == 0, run.stderr
    return run.stdout.decode()


def test_a_far_away_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "far.xlsx")
    assert "row 1,048,576 and column 16,384" in refusal_under_a_cap(tmp_path / "far.xlsx")


def test_a_far_away_format_is_harmless(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = 4, 9
    book.active["XFD1048576"].number_format = "0.0"
    book.save(tmp_path / "far.xlsx")
    assert len(pm.read(tmp_path / "far.xlsx")) == 2


def test_too_many_objects_in_a_list_of_pairs(save):
    path = save(" / ".join(["from,to,km", *(f"p{at},p{at + 1},1" for at in range(20_000))]))
    assert "A matrix of 20,001 objects needs about" in refusal_under_a_cap(path)


def test_a_large_text_under_a_cap(tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z\n" + "1,2,3\n" * 4_000_000)
    assert "needs about" in refusal_under_a_cap(tmp_path / "a.csv")


def test_a_workbook_that_unpacks_hugely(workbook, monkeypatch):
    path = workbook(Data=[[1, 2], [5, 3]])
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/padding.xml", b" " * 2**21)
    monkeypatch.setattr("proxmap.io.workbook.UNPACKED_WORKBOOK_BYTES", 2**20)
    with pytest.raises(pm.InputError, match=r"unpacks to.*CSV or Parquet"):
        pm.read(path)


def test_a_file_past_the_limit(save, monkeypatch):
    monkeypatch.setattr(archives, "FILE_BYTES", 10)
    with pytest.raises(pm.InputError, match=r"larger than the limit.*Parquet"):
        pm.read(save("k,x / a,1 / b,5"))


def test_too_many_columns(read):
    with pytest.raises(pm.InputError, match="100,001 columns"):
        read(",".join(["1"] * 100_001))


def test_one_endless_line(read):
    with pytest.raises(pm.InputError, match="Line 2 has 50,001 cells"):
        read(" / ".join(["k,x", "," * 50_000, *["a,1"] * 5000]))


def test_an_npy_file_that_promises_too_much(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**4)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(pm.InputError, match="cut short"):
        pm.read(tmp_path / "a.npy")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "no data"),
        (b"\x1f\x8b\x08" + bytes(range(256)), "cannot be unpacked"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (b"PAR1\0\0\0\0", "Parquet"),
        (b"\x93NUMPY\x01\0\x10\0{'descr': (", "damaged"),
        (b"<!DOCTYPE html><table>", "web page"),
    ],
)
def test_files_that_hold_no_table(tmp_path, data, message):
    (tmp_path / "a.csv").write_bytes(data)
    with pytest.raises(pm.InputError, match=rf"a\.csv: .*{message}"):
        pm.read(tmp_path / "a.csv")


def test_sources_that_are_no_files(tmp_path):
    for source, message in (tmp_path / "no.csv", "no such"), (tmp_path, "folder"), ([], "a path"):
        with pytest.raises(pm.InputError, match=message):
            pm.read(source)
