import io
import json
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from worked import CITIES, T

import proxmap as pm
from proxmap.scaling import storage as archive

VERSION_1 = Path(__file__).parent / "maps"
ROWS = np.random.default_rng(3).poisson(2, size=(80, 6)) + np.eye(6)[0]
MIXED = pd.DataFrame({"depth": ROWS[:, 0], "soil": list("abcd") * 20})
KINDS = {
    "ratio": lambda: (pm.mds(ROWS[:40]), ROWS),
    "weighted": lambda: (pm.mds(ROWS[:40], level="interval", weights=-1), ROWS),
    "ordinal": lambda: (pm.mds(CITIES, level="ordinal"), CITIES.square() + 40),
    "projection": lambda: (pm.classical(ROWS[:40], dims=3), ROWS),
    "gower's formula": lambda: (pm.classical(CITIES, correction="cailliez"), CITIES.square() + 9),
    "landmarks": lambda: (pm.mds(ROWS, solver="landmarks", starts=1), ROWS + 0.5),
    "mahalanobis": lambda: (pm.mds(pm.dissimilarities(ROWS[:40], "mahalanobis")), ROWS),
    "sparse": lambda: (pm.mds(pm.dissimilarities(sparse.csr_array(ROWS[:40]), "braycurtis")), ROWS),
    "categories": lambda: (pm.mds(pm.dissimilarities(MIXED[:20], "gower")), MIXED),
    "tiny unit": lambda: (pm.mds(CITIES.square() * 1e-150), CITIES.square() * 2e-150),
}


@pytest.fixture
def saved(tmp_path):
    pm.save_map(pm.mds(T, level="ordinal"), path := tmp_path / "table.proxmap")
    return path


def rewrite(path, change):
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    record = json.loads(members[archive.RECORD])
    change(record, members)
    members[archive.RECORD] = json.dumps(record)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, content in members.items():
            new.writestr(name, content)


@pytest.mark.parametrize("index", [pd.RangeIndex(9), pd.Index(range(90, 0, -10), name="plot")])
def test_a_loaded_map_has_the_index_of_integers_that_it_was_fitted_with(tmp_path, index):
    fitted = pm.classical(pd.DataFrame(ROWS[:9] + 0.5, index=index))
    pm.save_map(fitted, path := tmp_path / "a.proxmap")
    loaded = pm.load_map(path)
    pd.testing.assert_frame_equal(loaded.to_pandas(), fitted.to_pandas())
    assert loaded.labels.numbered == fitted.labels.numbered
    pm.save_map(loaded, again := tmp_path / "b.proxmap")
    assert again.read_bytes() == path.read_bytes()
    assert archive.read_archive(path, newest=1)["version"] == 1
    rewrite(path, lambda record, _: record.pop("index"))
    assert list(pm.load_map(path).to_pandas().index) == list(map(str, index))


def npy(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_map_is_the_saved_one(kind, tmp_path):
    m, new = KINDS[kind]()
    pm.save_map(m, tmp_path / "first")
    loaded = pm.load_map(tmp_path / "first")
    np.testing.assert_array_equal(loaded.place(new), m.place(new))
    np.testing.assert_array_equal(loaded.place(new).misfit, m.place(new).misfit)
    np.testing.assert_array_equal(loaded.coordinates, m.coordinates)
    assert (repr(loaded), loaded.labels, type(loaded)) == (repr(m), m.labels, type(m))
    assert [note.code for note in loaded.notes] == [note.code for note in m.notes]
    pm.save_map(loaded, tmp_path / "second")
    assert (tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_a_loaded_map_knows_whether_it_is_collapsed_or_arbitrary(tmp_path):
    far_apart = pm.dissimilarities(np.vstack([ROWS[:8], ROWS[8:16] + 99]), standardize="none")
    for m, expected in (
        (pm.mds(far_apart, level="ordinal", collapse="keep"), (True, False)),
        (pm.mds(far_apart, level="ordinal", ties="secondary"), (False, False)),
        (pm.classical(pm.Dissimilarities(np.ones(10))), (False, True)),
    ):
        pm.save_map(m, tmp_path / "map")
        loaded = pm.load_map(tmp_path / "map")
        assert (loaded.collapsed, loaded.arbitrary) == (m.collapsed, m.arbitrary) == expected
        assert loaded.transformation == m.transformation


@pytest.mark.parametrize("name", ["table", "cities", "counts"])
def test_files_of_version_1_open_and_place_as_they_did(name):
    """These files are never written again: every release must read them."""
    case = json.loads((VERSION_1 / "version-1.json").read_text())[name]
    placed = pm.load_map(VERSION_1 / f"version-1-{name}.proxmap").place(case["new"])
    np.testing.assert_allclose(placed, case["coordinates"], rtol=1e-4)
    np.testing.assert_allclose(placed.misfit, case["misfit"], rtol=1e-4)


def test_numpy_opens_the_file_without_pickle(saved):
    with np.load(saved, allow_pickle=False) as members:
        assert members["coordinates"].shape == (10, 2)
        assert json.loads(members["proxmap.json"])["version"] == 1


def test_a_newer_file_asks_for_an_upgrade(saved):
    rewrite(saved, lambda record, _: record.update(version=3, placer={"array": "unknown"}))
    with pytest.raises(pm.InputError, match=r"version 3 .* Upgrade"):
        pm.load_map(saved)


@pytest.mark.parametrize(
    ("member", "content"),
    [
        ("placer/cell_ends", npy(np.array([0, 99, 10]))),
        ("placer/landmarks", npy(np.arange(10) + 5)),
        ("placer/points", npy(np.zeros((10, 3)))),
        ("placer/masses", npy(np.zeros(10))),
        ("placer/rows", npy(np.zeros((9, 3)))),
        ("placer/curve/knots", npy(np.zeros(2))),
        ("placer/recipe/centres", npy(np.zeros(7))),
        ("coordinates", npy(np.full((10, 2), np.nan))),
        ("coordinates", npy(np.array([{}, {}]))),
        (
            "coordinates",
            npy(np.zeros((10, 2))).replace(b"(10, 2), }        ", b"(9999999999, 2), }"),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_parts_that_do_not_fit_are_refused(saved, member, content):
    rewrite(saved, lambda _, members: members.update({f"{member}.npy": content}))
    with pytest.raises(pm.InputError, match="damaged"):
        pm.load_map(saved)


def test_any_cut_or_flipped_byte_is_refused_or_harmless(saved):
    content, expected = saved.read_bytes(), pm.load_map(saved).place(T.values + 1)
    for position in range(0, len(content), 29):
        saved.write_bytes(content[:position])
        with pytest.raises(pm.InputError):
            pm.load_map(saved)
        saved.write_bytes(
            content[:position] + bytes([content[position] ^ 20]) + content[position + 1 :]
        )
        try:
            loaded = pm.load_map(saved)
        except pm.InputError:
            continue
        np.testing.assert_array_equal(loaded.place(T.values + 1), expected)


def test_foreign_and_oversized_files_are_refused(saved, tmp_path, monkeypatch):
    (tmp_path / "table.csv").write_text("a,b\n1,2\n")
    np.savez(tmp_path / "arrays.npz", coordinates=np.eye(2))
    for name in "table.csv", "arrays.npz":
        with pytest.raises(pm.InputError, match="not a map file"):
            pm.load_map(tmp_path / name)
    with pytest.raises(pm.InputError, match="Cannot open"):
        pm.load_map(tmp_path)
    rewrite(saved, lambda _, members: members.update(padding=bytes(2**21)))
    monkeypatch.setattr(archive, "LARGEST", 2**20)
    with pytest.raises(pm.InputError, match="past the limit"):
        pm.load_map(saved)


def test_a_refused_or_failed_save_changes_nothing(saved, tmp_path, monkeypatch):
    before = saved.read_bytes()
    with pytest.raises(pm.InputError, match="function given as `measure` cannot be saved"):
        pm.save_map(pm.mds(pm.dissimilarities(T, lambda a, b: np.abs(a - b).sum())), saved)
    (table := tmp_path / "table.csv").write_text("a,b\n1,2\n")
    with pytest.raises(pm.InputError, match="is no map"):
        pm.save_map(pm.mds(T), table)

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(pm.InputError, match="No space left"):
        pm.save_map(pm.mds(T), saved)
    assert (saved.read_bytes(), table.read_text()) == (before, "a,b\n1,2\n")
    assert len(list(tmp_path.iterdir())) == 2
