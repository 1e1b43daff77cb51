import json
import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.spatial.distance import cdist, pdist
from worked import CITIES, codes

import proxmap as pm
from proxmap.scaling import landmarks
from proxmap.streaming import mapping as fitting
from proxmap.streaming import placing, source, survey

NAMES = list("abcd")
RANDOM = np.random.default_rng(0)
ROWS = RANDOM.normal(scale=3, size=(4, 4))[RANDOM.integers(4, size=3000)] + RANDOM.normal(
    size=(3000, 4)
)
ROWS = ROWS * [1, 10, 100, 1000] + 5000
FRAME = pl.DataFrame(ROWS, schema=NAMES)


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    """Let 3,000 rows take every path that ten million do."""
    monkeypatch.setattr(source, "PART_ROWS", 600)
    monkeypatch.setattr(survey, "SAMPLE_ROWS", (300, 300))
    monkeypatch.setattr(fitting, "REPRESENTATIVES", 600)
    monkeypatch.setattr(fitting, "FROM_EACH", 150)
    monkeypatch.setattr(landmarks, "LANDMARKS", 200)
    monkeypatch.setattr(landmarks, "STARTS", 3)


@pytest.fixture(scope="module")
def small_map():
    return pm.mds(FRAME[:80], starts=1)


def write(frame, folder):
    for number, name in enumerate(["2023/x.parquet", "2024/x.parquet", "y.PARQUET"]):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        frame[number * 1000 : (number + 1) * 1000].write_parquet(folder / name)
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture
def rows(tmp_path):
    return write(FRAME, tmp_path / "rows")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def points(result):
    return result.scan().select("^dim.*$").collect().to_numpy()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_parts_are_placed_as_in_memory(small_map, rows, out):
    result = pm.place_parquet(small_map, rows, out)
    expected, found = small_map.place(FRAME), pl.read_parquet(out / "coordinates")
    found = found.sort("file", "row")
    np.testing.assert_array_equal(found["dim1", "dim2"].to_numpy(), expected)
    np.testing.assert_array_equal(found["misfit"], expected.misfit)
    assert found["file", "row"].row(1700) == ("2024/x.parquet", 701)
    assert (result.rows, result.placed, result.reused) == (3000, 6, 0)


def test_one_file_with_labels_and_columns_in_another_order(small_map, tmp_path, out):
    frame = FRAME[::, ::-1].with_columns(customer_id=pl.int_range(3000) * 7, kind=pl.lit("x"))
    frame.write_parquet(path := tmp_path / "rows [1].parquet", row_group_size=250)
    result = pm.place_parquet(small_map, path, out)
    np.testing.assert_array_equal(points(result), small_map.place(FRAME))
    assert result.scan().collect()["label"].equals(frame["customer_id"], check_dtypes=True)
    again = pm.place_parquet(small_map, path, out, label_column="kind")
    assert set(again.scan().collect()["label"]) == {"x"}


def test_a_map_of_an_array_takes_columns_by_position(rows, out):
    m = pm.classical(ROWS[:50])
    np.testing.assert_array_equal(points(pm.place_parquet(m, rows, out)), m.place(ROWS))


def test_any_executor_gives_the_same(rows, tmp_path):
    expected = points(pm.map_parquet(rows, tmp_path / "here"))
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
    for name, pool in ("threads", ThreadPoolExecutor(3)), ("processes", processes):
        with pool:
            found = points(pm.map_parquet(rows, tmp_path / name, executor=pool))
        np.testing.assert_array_equal(found, expected)


def test_a_rerun_does_only_what_is_missing_or_changed(small_map, rows, out):
    first = pm.place_parquet(small_map, rows, out)
    untouched = first.files[0].stat().st_mtime_ns
    first.files[1].unlink()
    (draft := out / "coordinates" / f".{'a' * 32}.part").write_text("half a file")
    FRAME[:10].write_parquet(rows / "2024/x.parquet")
    (rows / "y.PARQUET").unlink()
    second = pm.place_parquet(small_map, rows, out)
    assert (second.placed, second.reused) == (2, 1)
    assert first.files[0].stat().st_mtime_ns == untouched
    assert not draft.exists()
    found = pl.read_parquet(out / "coordinates")["dim1", "dim2"].to_numpy()
    np.testing.assert_array_equal(found, small_map.place(pl.concat([FRAME[:1000], FRAME[:10]])))


def test_an_interrupted_mapping_resumes_without_fitting_again(rows, out, tmp_path, monkeypatch):
    expected, write_part = points(pm.map_parquet(rows, tmp_path / "whole")), placing.write_part

    def interrupted(frame, path, stamp):
        if path.parent.name == "2024":
            raise KeyboardInterrupt
        write_part(frame, path, stamp)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(placing, "write_part", interrupted)
        pm.map_parquet(rows, out)
    monkeypatch.setattr(survey, "over_parts", None)
    result = pm.map_parquet(rows, out)
    assert (result.placed, result.reused) == (4, 2)
    np.testing.assert_array_equal(points(result), expected)


def published(folder):
    files = {path.relative_to(folder): data for path, data in contents(folder).items()}
    return {path: data for path, data in files.items() if not path.parts[0].startswith(".")}


@pytest.mark.parametrize("job", ["map", "place"])
@pytest.mark.parametrize("stop", ["placing", "moving"])
def test_a_rerun_that_stops_leaves_the_earlier_result_whole(
    job, stop, small_map, rows, out, tmp_path, monkeypatch
):
    run = pm.map_parquet if job == "map" else partial(pm.place_parquet, small_map)
    run(rows, out)
    before, write_part, rename = published(out), placing.write_part, Path.rename
    (FRAME[:1000] * 2).write_parquet(rows / "y.PARQUET")
    shutil.rmtree(rows / "2023")

    def writes(frame, path, stamp):
        if stop == "placing" and path.name == "y.PARQUET-00001.parquet":
            raise KeyboardInterrupt
        write_part(frame, path, stamp)

    def moves(path, target):
        if target == out / "coordinates/y.PARQUET-00001.parquet":
            raise KeyboardInterrupt
        return rename(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(placing, "write_part", writes)
        patch.setattr(Path, "rename", moves)
        run(rows, out)
    assert published(out) == before
    expected = run(rows, tmp_path / "whole")
    monkeypatch.setattr(survey, "over_parts", None)
    result = run(rows, out)
    assert result.placed == (stop == "placing")
    assert ("refitted" in codes(result)) == (job == "map")
    np.testing.assert_array_equal(points(result), points(expected))
    assert {p.relative_to(out) for p in contents(out)} == published(tmp_path / "whole").keys()


def test_the_earlier_map_still_serves_after_a_refit_that_failed(rows, out, monkeypatch):
    earlier = pm.map_parquet(rows, out).map
    (FRAME[:1000] * 2).write_parquet(rows / "y.PARQUET")
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(placing, "write_part", None)
        pm.map_parquet(rows, out)
    assert pm.place_parquet(earlier, rows, out).placed == 2
    np.testing.assert_array_equal(pm.load_map(out / "map.proxmap").coordinates, earlier.coordinates)


def test_a_run_killed_before_its_last_move_is_completed(rows, out):
    expected = points(pm.map_parquet(rows, out))
    (out / ".proxmap-next").mkdir()
    (out / "proxmap.json").rename(out / ".proxmap-next/proxmap.json")
    result = pm.map_parquet(rows, out)
    assert (result.placed, (out / "proxmap.json").exists()) == (0, True)
    np.testing.assert_array_equal(points(result), expected)


def test_a_changed_table_is_mapped_anew_as_a_whole(rows, out):
    pm.map_parquet(rows, out)
    (FRAME[:1000] * 2).write_parquet(rows / "y.PARQUET")
    result = pm.map_parquet(rows, out)
    assert (result.reused, "refitted" in codes(result)) == (0, True)
    np.testing.assert_array_equal(
        points(result)[:99], pm.load_map(out / "map.proxmap").place(FRAME[:99])
    )


def test_a_folder_serves_one_map_and_one_source(small_map, rows, out, tmp_path):
    own = pm.map_parquet(rows, out).map
    before = contents(out)
    with pytest.raises(pm.InputError, match="another map"):
        pm.place_parquet(small_map, rows, out)
    with pytest.raises(pm.InputError, match="other settings"):
        pm.map_parquet(rows, out, seed=1)
    with pytest.raises(pm.InputError, match="another table"):
        pm.place_parquet(own, shutil.copytree(rows, tmp_path / "copy"), out)
    assert pm.place_parquet(own, rows, out).placed == 0
    assert contents(out) == before


def test_a_part_of_another_map_is_never_kept(small_map, rows, out, tmp_path):
    other = pm.place_parquet(pm.classical(FRAME[:50]), rows, tmp_path / "other")
    shutil.copy(other.files[2], pm.place_parquet(small_map, rows, out).files[2])
    np.testing.assert_array_equal(
        points(pm.place_parquet(small_map, rows, out)), small_map.place(FRAME)
    )


@pytest.mark.parametrize(
    "name", ["coordinates/2023/x-00000.parquet", "proxmap.json", "map.proxmap"]
)
@pytest.mark.parametrize("after_a_run", [False, True])
def test_files_of_others_are_left_alone(name, after_a_run, rows, out):
    if after_a_run:
        pm.map_parquet(rows, out, method="classical")
    (out / name).parent.mkdir(parents=True, exist_ok=True)
    FRAME[:3].write_parquet(out / name)
    before = contents(out)
    with pytest.raises(pm.InputError, match="proxmap did not write it"):
        pm.map_parquet(rows, out, method="classical")
    assert contents(out) == before


@pytest.mark.parametrize("method", ["ratio", "ordinal"])
def test_the_map_is_as_good_as_one_made_in_memory(method, rows, out):
    result, d = pm.map_parquet(rows, out, method=method), pm.dissimilarities(FRAME)
    some = np.arange(0, 3000, 5)
    found = pm.stress(d.take(some), points(result)[some], level=method).stress1
    assert found < 1.03 * pm.mds(d.take(some), level=method, starts=3).stress1
    assert result.map.stress1 == pytest.approx(found, rel=0.1)
    assert np.abs(points(result).mean(axis=0)).max() < 0.05


def test_a_rare_cluster_in_one_part_is_kept(tmp_path, out):
    values = ROWS / [1, 10, 100, 1000]
    values[1500:1503] += 300
    frame = pl.DataFrame(values, schema=NAMES)
    result = pm.map_parquet(write(frame, tmp_path / "rows"), out, standardize="none")
    landmark_labels = result.map.labels.take(result.map.placer.landmarks)
    assert {f"2024/x.parquet row {row}" for row in (501, 502, 503)} & set(landmark_labels)
    found = points(result)
    np.testing.assert_allclose(
        cdist(found[1500:1503], found[:99]), cdist(values[1500:1503], values[:99]), rtol=0.02
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"standardize": "range", "feature_weights": [1, 2, 0, 3]},
        {"standardize": "mean"},
        {"measure": "hellinger"},
        {"missing": "mean"},
        {"missing": "drop-rows"},
        {"missing": "drop-columns"},
    ],
)
def test_classical_scaling_of_euclidean_rows_is_exact(options, tmp_path, out):
    values = np.column_stack([ROWS[:, :3], np.zeros(3000)])
    values[2222, 3] = 1
    if "missing" in options:
        values[[5, *range(1000, 1600)], 1] = np.nan
    frame = pl.DataFrame(values, schema=NAMES).fill_nan(None)
    result = pm.map_parquet(write(frame, tmp_path / "rows"), out, method="classical", **options)
    options = {name.removeprefix("feature_"): value for name, value in options.items()}
    exact = pm.classical(pm.dissimilarities(frame, **options))
    np.testing.assert_allclose(np.abs(points(result)), np.abs(exact.coordinates), atol=1e-8)
    np.testing.assert_allclose(result.map.axis_eigenvalues, exact.axis_eigenvalues)
    assert codes(exact) <= codes(result)


@pytest.mark.parametrize("measure", ["gower", "mahalanobis", "cosine"])
def test_other_measures(measure, tmp_path, out):
    frame = FRAME.with_columns(soil=pl.Series(list("abc") * 1000, dtype=pl.Categorical))
    result = pm.map_parquet(write(frame, tmp_path / "rows"), out, measure=measure)
    d = pm.dissimilarities(frame, measure).take(some := np.arange(0, 3000, 7))
    assert pm.stress(d, points(result)[some]).stress1 < 1.05 * pm.mds(d, starts=3).stress1


def test_a_small_table_gets_the_exact_map_without_its_codes_and_with_its_vectors(tmp_path, out):
    vectors = pl.Series(ROWS[:50].tolist())
    frame = pl.DataFrame({"n": range(50), "vector": vectors, "zip": range(50, 0, -1), "kind": "x"})
    frame.write_parquet(tmp_path / "rows.parquet")
    result = pm.map_parquet(tmp_path / "rows.parquet", out)
    assert result.map.algorithm == "exact"
    assert {"label-column", "code-columns", "text-left-out"} <= codes(result)
    np.testing.assert_allclose(
        pdist(points(result)), pdist(pm.mds(ROWS[:50]).coordinates), atol=1e-6
    )
    assert json.loads((out / "proxmap.json").read_text())["fit"]["features"][0] == "vector 1"


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: FRAME.drop("c").write_parquet(path), r"y.PARQUET has no column c"),
        (lambda path: FRAME.with_columns(c=pl.lit("?")).write_parquet(path), "y.PARQUET"),
        (lambda path: path.write_bytes(path.read_bytes()[:999]), "y.PARQUET cannot be read"),
        (
            lambda path: FRAME.with_columns(FRAME["b"].scatter(700, None)).write_parquet(path),
            r"y.PARQUET: Row '701', column 'b' is missing",
        ),
    ],
)
def test_a_bad_file_is_named(spoil, message, small_map, rows, out, tmp_path):
    spoil(rows / "y.PARQUET")
    with pytest.raises(pm.InputError, match=message):
        pm.place_parquet(small_map, rows, out)
    with pytest.raises(pm.InputError, match=message):
        pm.map_parquet(rows, tmp_path / "mapped")


def test_odd_names_numbers_as_text_and_a_file_read_a_few_columns_at_a_time(
    tmp_path, out, monkeypatch
):
    monkeypatch.setattr(source, "_BYTES_AT_ONCE", 500)
    frame = pl.DataFrame(dict(zip(["*", "^a.*$", "ab", "row"], ROWS[:40].T, strict=True)))
    frame.replace_column(2, frame.get_column("ab").cast(pl.String))
    frame.write_parquet(tmp_path / "rows.parquet")
    result = pm.map_parquet(tmp_path / "rows.parquet", out, method="classical")
    np.testing.assert_allclose(points(result), pm.classical(ROWS[:40]).coordinates, atol=1e-9)


def test_requests_that_cannot_work(small_map, rows, out, tmp_path):
    (tmp_path / "empty").mkdir()
    FRAME[:0].write_parquet(tmp_path / "no rows.parquet")
    for call, message in [
        (lambda: pm.place_parquet(pm.mds(CITIES), rows, out), "made from a matrix"),
        (lambda: pm.place_parquet(small_map, tmp_path / "absent", out), "no file or folder"),
        (lambda: pm.place_parquet(small_map, tmp_path / "empty", out), "no .parquet file"),
        (lambda: pm.place_parquet(small_map, tmp_path / "no rows.parquet", out), "no rows"),
        (lambda: pm.place_parquet(small_map, rows, rows / "out"), "mix with the input"),
        (
            lambda: pm.place_parquet(small_map, rows, tmp_path / "no rows.parquet"),
            "is not a folder",
        ),
        (lambda: pm.map_parquet(rows, out, features=["a", "z"]), "`features` names no column"),
        (lambda: pm.map_parquet(rows, out, measure=max), "cannot be saved"),
        (lambda: pm.map_parquet(rows, out, method="metric"), "`method`"),
    ]:
        with pytest.raises(pm.InputError, match=message):
            call()
    assert not out.exists()
