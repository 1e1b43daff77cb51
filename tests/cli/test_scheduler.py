"""--scheduler, against a Dask cluster of processes on this machine."""

import numpy as np
import polars as pl
import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def cluster():
    # Dask's default dashboard, and its in-process mode, would listen beyond this machine.
    with distributed.LocalCluster(
        n_workers=1,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    ) as started:
        yield started


@pytest.fixture
def on_cluster(cluster, shell):
    def run(line):
        before = cluster.scheduler.n_tasks
        shell(f"{line} --scheduler {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks > before

    return run


def numbers(frame):
    return frame.select(pl.col(pl.Float64)).to_numpy()


def test_analyze_gives_the_threads_result(shell, on_cluster):
    line = "analyze --example regions --starts 8 --permutations 19 --no-report -o"
    shell(f"{line} here")
    on_cluster(f"{line} there")
    here, there = (numbers(pl.read_csv(f"{name}/coordinates.csv")) for name in ("here", "there"))
    np.testing.assert_allclose(there, here, rtol=0, atol=1e-9)


def test_parquet_is_mapped_and_placed_by_the_workers(shell, on_cluster):
    pl.DataFrame(np.random.default_rng(0).normal(size=(60, 3))).write_parquet("rows.parquet")
    shell("map rows.parquet -o here/")
    on_cluster("map rows.parquet -o there/")
    on_cluster("place there/map.proxmap rows.parquet -o placed/")
    here, there, placed = (
        numbers(pl.read_parquet(f"{name}/coordinates/*.parquet"))
        for name in ("here", "there", "placed")
    )
    assert here.shape == (60, 3)
    np.testing.assert_allclose(there, here, rtol=0, atol=1e-9)
    np.testing.assert_allclose(placed, here, rtol=0, atol=1e-9)
