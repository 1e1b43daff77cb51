"""Large tables: quality, time and memory of landmark maps, streaming Parquet, and Dask.

Takes about five minutes, and 1.7 GB in the temporary folder. Name parts to run only those:
``python benchmarks/large.py components estimator million placing real parquet dask``.
"""

import multiprocessing
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import psutil
from harness import (
    Row,
    best_time,
    gaussian_clusters,
    not_run,
    optional,
    peak_memory,
    show,
    speed_row,
)

import proxmap as pm
from proxmap.core import progress
from proxmap.streaming.executors import dask_executor

GIB = 2**30
SCORED_ROWS = 3000
ALLOWED_EXCESS = {"ratio": 0.01, "ordinal": 0.02}


def rows(parts=("components", "estimator", "million", "placing", "real", "parquet", "dask")):
    for part in parts:
        yield from globals()[part]()


def components():
    from sklearn.decomposition import PCA

    noise = np.random.default_rng(0).standard_normal((100_000, 768), dtype=np.float32)
    for job, values in {
        "1,000,000 × 20 in clusters": gaussian_clusters(1_000_000, 20),
        "100,000 × 768 float32 in clusters": gaussian_clusters(100_000, 768).astype(np.float32),
        "the same, with variances that fall as 1/k": noise / np.arange(1, 769, dtype="f4") ** 0.5,
        "the same, pure noise": noise,
    }.items():
        ours, fitted = best_time(
            lambda x=values: pm.classical(pm.dissimilarities(x, standardize="none")), 3, False
        )
        theirs, scores = best_time(lambda x=values: PCA(2).fit_transform(x), 3, False)
        held = (fitted.coordinates**2).sum() / np.square(scores, dtype=float).sum()
        job = f"classical map, {job}"
        yield speed_row(job, "scikit-learn's PCA", ours, theirs, 1, also=held > 1 - 1e-5)


def estimator():
    from sklearn.datasets import load_sample_image
    from sklearn.decomposition import PCA
    from sklearn.feature_extraction.image import extract_patches_2d

    from proxmap.estimators import ClassicalMDS

    image = load_sample_image("china.jpg")

    def patches(side, count):
        found = extract_patches_2d(image, (side, side), max_patches=count, random_state=0)
        return found.reshape(count, -1).astype(np.float32)

    pixels, small, wide = image.reshape(-1, 3), patches(16, 30_000), patches(64, 1500)
    for values, dims in (pixels, 2), (small, 2), (small, 50), (wide, 2):
        models = ClassicalMDS(dims), PCA(dims)
        for step in "fit_transform", "transform":
            (ours, found), (theirs, scores) = (
                best_time(partial(getattr(model, step), values), 2) for model in models
            )
            held = (found**2).sum() / np.square(scores, dtype=float).sum()
            job = f"ClassicalMDS({dims}).{step}, {len(values):,} × {values.shape[1]:,}"
            yield speed_row(job, "scikit-learn's PCA", ours, theirs, 1, also=held > 1 - 1e-4)


def placing():
    values = gaussian_clusters(102_000, 20)
    fitted = pm.mds(values[:2000])
    seconds, _ = best_time(lambda: fitted.place(values[2000:]), repeats=2, warm=False)
    yield Row("placing 100,000 rows on a map of 2,000", f"{seconds:.3g} s")


def million():
    values = gaussian_clusters(100_000, 20)
    tenth, _ = best_time(lambda: pm.mds(values), repeats=1)
    runs = {level: in_own_process(map_a_million, level) for level in ALLOWED_EXCESS}
    (seconds, peak, _), (ordinal_seconds, _, _) = runs["ratio"], runs["ordinal"]
    job = "1,000,000 × 20"
    d = pm.dissimilarities(gaussian_clusters(1_000_000, 20))
    for level, (_, _, coordinates) in runs.items():
        yield quality_row(job, d, coordinates, level)
    yield Row(f"{job}, peak memory", f"{peak / GIB:.2f} GiB", "< 1.5 GiB", peak < 1.5 * GIB)
    growth = f"{seconds / tenth:.1f}× ({seconds:.1f} s; {tenth:.2f} s)"
    yield Row(f"{job}, time against 100,000 rows", growth, "≤ 12×", seconds <= 12 * tenth)
    slower = f"{ordinal_seconds / seconds:.2f}× ({ordinal_seconds:.1f} s)"
    yield Row(f"{job}, ordinal time against ratio", slower, "≤ 3×", ordinal_seconds <= 3 * seconds)
    rival = "scikit-learn's MDS on 1,797 digits"
    yield speed_row(f"{job}, ratio", rival, seconds, scikit_learn_on_digits(), 1)


def real():
    from sklearn.datasets import load_sample_image

    pixels = load_sample_image("china.jpg").reshape(-1, 3)
    tables = {"pixels of scikit-learn's china.jpg": pixels}
    if randhie := optional("statsmodels.datasets.randhie"):
        tables["statsmodels' randhie"] = randhie.load_pandas().data.to_numpy(float)
    else:
        yield not_run("randhie", "statsmodels")
    for name, values in tables.items():
        d = pm.dissimilarities(values)
        for level in ALLOWED_EXCESS:
            job = f"{name}, {len(values):,} × {values.shape[1]}"
            yield quality_row(job, d, pm.mds(d, level=level).coordinates, level)


def parquet():
    job = "10,000,000 × 20 from one Parquet file"
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "rows.parquet")
        in_own_process(write_rows, path, 10_000_000)
        seconds, peak, some = in_own_process(map_a_file, path)
        measured = f"{peak / GIB:.2f} GiB, in {seconds:.0f} s"
        yield Row(f"{job}, peak memory", measured, "< 2 GiB", peak < 2 * GIB)
        d = pm.dissimilarities(pl.scan_parquet(path).head(len(some)).collect())
        yield quality_row(job, d, some, "ratio")


def dask():
    job = "400,000 × 20 in 16 files, two Dask workers against threads"
    if (distributed := optional("distributed")) is None:
        yield not_run(job, "Dask")
        return
    # Dask's default dashboard, and its in-process mode, would listen beyond this machine.
    addresses = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with (
        tempfile.TemporaryDirectory() as folder,
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", **addresses
        ) as cluster,
        dask_executor(cluster.scheduler_address) as executor,
    ):
        (source := Path(folder, "rows")).mkdir()
        for number, part in enumerate(np.split(gaussian_clusters(400_000, 20), 16)):
            pl.DataFrame(part).write_parquet(source / f"{number:02}.parquet")
        expected = coordinates_of(pm.map_parquet(source, Path(folder, "threads")))
        victims = []

        def kill_midway(task, done, total):
            if victims and task == "Placing parts" and done >= total // 3:
                victims.pop().kill()

        for case in "", ", one killed midway":
            victims += [psutil.Process(cluster.workers[0].pid)] if case else []
            with progress.listening(kill_midway):
                found = pm.map_parquet(source, Path(folder, f"dask{case}"), executor=executor)
            gap = np.abs(coordinates_of(found) - expected).max()
            yield Row(
                job + case, f"largest difference {gap:g}", "≤ 1e-9", gap <= 1e-9 and not victims
            )


def quality_row(job, d, coordinates, level):
    """Score some rows of a map against an exact fit of just those rows, and against PCA."""
    scored = np.random.default_rng(1).choice(len(d), SCORED_ROWS, replace=False)
    part = d.take(scored)
    ours = pm.stress(part, coordinates[scored], level=level).stress1
    exact = pm.mds(part, level=level, solver="exact").stress1
    pca = pm.stress(part, pm.classical(d).coordinates[scored], level=level).stress1
    return Row(
        f"{job}, {level} stress on {SCORED_ROWS:,} rows",
        f"{ours / exact - 1:+.2%} ({ours:.4f}; exact fit {exact:.4f}; PCA {pca:.4f})",
        f"≤ +{ALLOWED_EXCESS[level]:.0%}",
        ours <= (1 + ALLOWED_EXCESS[level]) * exact,
    )


def scikit_learn_on_digits():
    from sklearn.datasets import load_digits
    from sklearn.manifold import MDS

    square = pm.dissimilarities(load_digits().data, standardize="none").square()
    rival = MDS(metric="precomputed", init="classical_mds", n_init=1)
    return best_time(lambda: rival.fit(square), repeats=1, warm=False)[0]


def in_own_process(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def warm_up(level):
    pm.mds(gaussian_clusters(2100, 20), level=level, solver="landmarks", starts=2)


def map_a_million(level):
    warm_up(level)
    values = gaussian_clusters(1_000_000, 20)
    seconds, fitted = best_time(lambda: pm.mds(values, level=level), repeats=1, warm=False)
    return seconds, peak_memory(), fitted.coordinates


def write_rows(path, count):
    pl.DataFrame(gaussian_clusters(count, 20)).write_parquet(path, row_group_size=2**20)


def map_a_file(path):
    started = time.perf_counter()
    result = pm.map_parquet(path, path.with_name("mapped"))
    seconds, peak = time.perf_counter() - started, peak_memory()
    return seconds, peak, result.scan().select("dim1", "dim2").head(500_000).collect().to_numpy()


def coordinates_of(result):
    return result.scan().select("dim1", "dim2").collect().to_numpy()


if __name__ == "__main__":
    show(rows(sys.argv[1:]) if sys.argv[1:] else rows())
