"""New rows as they come in practice: near copies, odd types, new categories and bad rows."""

import json
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest

import proxmap as pm
from proxmap.scaling import storage
from proxmap.scaling.placing import placer

NOISE = np.random.default_rng(0).normal(size=(300, 200))
MIXED = pd.DataFrame(
    {
        "soil": list("abc") * 8,
        "day": pd.date_range("2024-01-01", periods=24).to_series().dt.floor("2D").to_numpy(),
        "wait": pd.to_timedelta(np.arange(24) % 5, "h"),
        "wet": np.arange(24) % 2 == 0,
        "depth": NOISE[:24, 0],
    },
    index=100 + 3 * np.arange(24),
)


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    for module in placer, storage:
        monkeypatch.setattr(module, "TRACED_OBJECTS", 100)


def spread(fitted, near_copies):
    return (
        np.linalg.norm(fitted.place(near_copies), axis=1).mean()
        / np.linalg.norm(fitted.coordinates, axis=1).mean()
    )


@pytest.mark.parametrize("solver", ["exact", "landmarks"])
@pytest.mark.parametrize("level", ["ratio", "interval", "spline", "ordinal"])
def test_near_copies_are_spread_as_the_fitted_rows(level, solver):
    fitted = pm.mds(NOISE, level=level, solver=solver, starts=1)
    assert spread(fitted, NOISE + 1e-6) == pytest.approx(1, abs=0.01)


def saved_with_a_sampled_scale(fitted, path):
    curve = replace(fitted.placer.curve, slack=fitted.placer.curve.slack - 0.01)
    pm.save_map(replace(fitted, fitted_placer=replace(fitted.placer, curve=curve)), path)
    with zipfile.ZipFile(path) as file:
        members = {name: file.read(name) for name in file.namelist()}
    record = json.loads(members[storage.RECORD])
    del record["calibrated"]
    with zipfile.ZipFile(path, "w") as file:
        for name, content in (members | {storage.RECORD: json.dumps(record)}).items():
            file.writestr(name, content)
    return pm.load_map(path)


@pytest.mark.parametrize("from_matrix", [False, True])
@pytest.mark.parametrize(
    "options", [{}, {"weights": -1}, {"level": "interval"}, {"level": "ordinal"}], ids=str
)
def test_older_files_are_mended_or_say_that_they_cannot_be(options, from_matrix, tmp_path):
    square = pm.dissimilarities(NOISE).square()
    fitted = pm.mds(square if from_matrix else NOISE, starts=1, **options)
    loaded = saved_with_a_sampled_scale(fitted, tmp_path / "old.proxmap")
    holds_enough = not (from_matrix and fitted.level == "ordinal")
    assert ("uncalibrated" not in {note.code for note in loaded.notes}) == holds_enough
    slack = pytest.approx(fitted.placer.curve.slack, abs=1e-6)
    assert (loaded.placer.curve.slack == slack) == holds_enough


@pytest.fixture(scope="module")
def mixed_map():
    return pm.mds(pm.dissimilarities(MIXED, "gower"), starts=1)


def test_one_row_with_a_date_as_a_series_or_a_mapping(mixed_map):
    for row in MIXED.iloc[5], MIXED.iloc[5].to_dict(), MIXED[5:6]:
        placed = mixed_map.place(row)
        assert placed[0] == pytest.approx(mixed_map.coordinates[5]) and not placed.notes
    gaps = {**MIXED.iloc[5], "day": pd.NaT, "wet": pd.NA, "soil": None}
    frame = MIXED[5:6].assign(day=pd.NaT, wet=None, soil=None)
    assert np.array_equal(mixed_map.place(gaps), mixed_map.place(frame))


def test_true_and_false_with_a_gap_on_either_side(mixed_map):
    gapped = MIXED.assign(wet=[None, *MIXED.wet[1:]])
    assert mixed_map.place(gapped)[1:] == pytest.approx(mixed_map.coordinates[1:])
    fitted = pm.mds(pm.dissimilarities(gapped, "gower"), starts=1)
    assert fitted.place(MIXED)[1:] == pytest.approx(fitted.coordinates[1:])
    assert fitted.place(MIXED.iloc[2])[0] == pytest.approx(fitted.coordinates[2])


def test_an_unseen_category_gets_a_word(mixed_map, tmp_path):
    pm.save_map(mixed_map, tmp_path / "m.proxmap")
    for fitted in mixed_map, pm.load_map(tmp_path / "m.proxmap"):
        (note,) = fitted.place(MIXED[:3].assign(soil=["a", "peat", None])).notes
        assert note.code == "unseen-category" and "soil 'peat'" in note and "1 row: 103" in note
        later = MIXED[:3].assign(day=pd.Timestamp("2024-01-04"), wait=pd.Timedelta("90min"))
        assert not fitted.place(later).notes


@pytest.mark.parametrize("cell", [0, np.nan, np.inf, -1])
@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, pl.DataFrame])
def test_a_row_that_cannot_be_measured_is_named_or_gets_nan(cell, form):
    counts = np.abs(NOISE[:30, :4])
    fitted, new = pm.mds(pm.dissimilarities(counts, "braycurtis"), starts=1), counts[:9] + 0.1
    expected, name = np.array(fitted.place(new)), "6" if form is pd.DataFrame else "7"
    new[6], expected[6] = cell, np.nan
    with pytest.raises(pm.InputError, match=f"'{name}'|1 row: {name}"):
        fitted.place(form(new))
    placed = fitted.place(form(new), on_error="nan")
    assert np.array_equal(placed, expected, equal_nan=True) and np.isnan(placed.misfit[6])
    assert f"1 row: {name}." in placed.notes[-1]
    assert np.isnan(fitted.place(form(new[6:7]), on_error="nan")).all()


@pytest.mark.parametrize("method", [pm.mds, pm.classical])
def test_rows_without_a_place_get_nan_too(method):
    d = pm.dissimilarities(NOISE[:12, :3])
    fitted, new = method(pm.Dissimilarities(d)), d.square()[:5] + 0.1
    expected = np.array(fitted.place(new))
    new[1, 2:], new[2, 0], new[3], expected[1:4] = np.nan, -1, 1e200, np.nan
    assert np.array_equal(fitted.place(new, on_error="nan"), expected, equal_nan=True)


def test_a_missing_column_is_no_rows_fault(mixed_map):
    for name in "depth", "soil":
        with pytest.raises(pm.InputError, match=name):
            mixed_map.place(MIXED.drop(columns=name), on_error="nan")
