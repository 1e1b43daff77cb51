"""The cache of compiled kernels, on a small package that is edited between its imports."""

import importlib
import os
import subprocess
import sys

import numba
import pytest

SOURCES = {
    "__init__": "",
    "constants": "STEP = 1",
    "records": "from collections import namedtuple\nPair = namedtuple('Pair', 'a b')",
    "callee": """
from proxmap.core.compiling import kernel
from sample.constants import STEP
@kernel
def inner(x):
    return x + STEP
def unrelated():
    return 'old'
""",
    "caller": """
from proxmap.core.compiling import kernel
from sample.callee import inner
from sample.records import Pair
@kernel
def outer(pair):
    return inner(pair.a) * 10
""",
}


@pytest.fixture
def package(tmp_path, monkeypatch):
    (folder := tmp_path / "sample").mkdir()
    for name, text in SOURCES.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    assert run() == (30, "compiled")
    return folder


def run():
    try:
        caller = importlib.import_module("sample.caller")
        result = caller.outer(caller.Pair(a=2, b=5))
        return result, "loaded" if caller.outer.stats.cache_hits else "compiled"
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == "sample"]:
            del sys.modules[name]


@pytest.mark.parametrize(
    ("file", "old", "new", "expected"),
    [
        ("callee", "x + STEP", "x - STEP", (10, "compiled")),
        ("constants", "1", "2", (40, "compiled")),
        ("records", "a b", "b a", (30, "compiled")),
        ("callee", "kernel", "strict_kernel", (30, "compiled")),
        ("callee", "'old'", "'new'", (30, "loaded")),
        ("caller", "@kernel", "# A comment.\n@kernel", (30, "loaded")),
    ],
)
def test_a_kernel_is_renewed_with_what_it_reaches_and_no_more(package, file, old, new, expected):
    (package / f"{file}.py").write_text(SOURCES[file].replace(old, new))
    assert run() == expected
    assert run() == (expected[0], "loaded")


def test_a_damaged_or_half_written_file_is_a_miss_and_is_mended(package):
    for damage in (
        lambda code: b"",
        lambda code: code[:-99],
        lambda code: code[:500] + bytes(50) + code[550:],
    ):
        for path in package.rglob("*.kernel"):
            path.write_bytes(damage(path.read_bytes()))
        assert [run(), run()] == [(30, "compiled"), (30, "loaded")]


def test_a_cache_that_cannot_be_written_is_a_miss(package, monkeypatch):
    for path in list(package.rglob("*.kernel")):
        path.unlink()
        path.mkdir()
    assert run() == (30, "compiled")
    monkeypatch.setattr(numba.core.caching.CacheImpl, "_locator_classes", [])
    assert run() == (30, "compiled")


def test_every_kernel_has_the_same_key_in_another_process():
    script = """
import importlib, pathlib, proxmap
from proxmap.distances import lanes
root = pathlib.Path(proxmap.__file__).parent
found = [lanes._compiled("euclidean-full")]
for path in sorted(root.rglob("*.py")):
    if "kernel\\ndef " in path.read_text(encoding="utf-8"):
        name = ".".join(path.relative_to(root.parent).with_suffix("").parts)
        found += [x for x in vars(importlib.import_module(name)).values() if hasattr(x, "py_func")]
for each in found:
    print(each.__name__, each._cache._seal(b"").hex())
"""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed}, text=True
        ).splitlines()
        for seed in "12"
    )
    assert first == second
    assert len(first) > 30
