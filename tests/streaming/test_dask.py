import socket
import sys

import numpy as np
import polars as pl
import psutil
import pytest

import proxmap as pm
from proxmap.core import progress
from proxmap.scaling import landmarks
from proxmap.streaming import source, survey
from proxmap.streaming.executors import dask_executor

ROWS = np.random.default_rng(0).normal(size=(12_000, 4)) * [4, 3, 1, 1]


def local_cluster(workers):
    # Dask's default dashboard, and its in-process mode, would listen beyond this machine.
    return pytest.importorskip("distributed").LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as started:
        yield started


@pytest.fixture
def executor(cluster):
    with dask_executor(cluster.scheduler_address) as connected:
        yield connected


def points(result):
    return result.scan().select("dim1", "dim2", "misfit").collect().to_numpy()


def test_nothing_listens_beyond_loopback(cluster, executor):
    processes = [psutil.Process(), *(psutil.Process(x.pid) for x in cluster.workers.values())]
    sockets = [found for process in processes for found in process.net_connections()]
    assert {found.laddr.ip for found in sockets if found.status == "LISTEN"} == {"127.0.0.1"}


def test_starts_and_permutations(executor):
    here, there = (pm.mds(ROWS[:40], starts=12, executor=pool) for pool in (None, executor))
    np.testing.assert_allclose(there.coordinates, here.coordinates, rtol=0, atol=1e-9)
    tests = [pm.chance_test(here, permutations=19, executor=pool) for pool in (None, executor)]
    np.testing.assert_allclose(tests[1].random, tests[0].random, rtol=0, atol=1e-9)


def test_a_problem_travels_once(cluster, executor, monkeypatch):
    sizes, update = [], cluster.scheduler.stream_handlers["update-graph"]

    async def measured(**message):
        sizes.append(sum(memoryview(frame).nbytes for frame in message["expr_ser"].frames))
        await update(**message)

    monkeypatch.setitem(cluster.scheduler.stream_handlers, "update-graph", measured)
    pm.mds(ROWS[:600], starts=16, max_iter=3, executor=executor)
    problem = 4 * 600 * 599 / 2
    assert problem < sum(sizes) < 2 * problem


def test_a_worker_with_another_release_is_refused(cluster, monkeypatch):
    refusal = f"This is proxmap 99.0, but a worker of .* has {pm.__version__}"
    monkeypatch.setattr(pm, "__version__", "99.0")
    connection = dask_executor(cluster.scheduler_address)
    with connection as executor, pytest.raises(pm.InputError, match=refusal):
        pm.mds(ROWS[:10], executor=executor)


def test_a_scheduler_that_goes_is_named():
    with local_cluster(0) as own, dask_executor(own.scheduler_address, timeout=1) as executor:
        waiting = executor.submit(abs, -1)
        own.close()
        for call in lambda: waiting.result(20), lambda: pm.mds(ROWS[:10], executor=executor):
            with pytest.raises(pm.InputError, match=r"scheduler at tcp://127.0.0.1:\d+ has gone"):
                call()


def test_two_workers_give_the_threads_result_also_if_one_is_killed(
    cluster, executor, tmp_path, monkeypatch
):
    monkeypatch.setattr(source, "PART_ROWS", 500)
    monkeypatch.setattr(survey, "SAMPLE_ROWS", (500, 500))
    monkeypatch.setattr(landmarks, "STARTS", 1)
    pl.DataFrame(ROWS).write_parquet(rows := tmp_path / "rows.parquet")
    expected = pm.map_parquet(rows, tmp_path / "threads")
    found = pm.map_parquet(rows, tmp_path / "dask", executor=executor)
    np.testing.assert_allclose(points(found), points(expected), rtol=0, atol=1e-9)
    victims, written_by_then = [psutil.Process(cluster.workers[0].pid)], []

    def kill_one(task, done, total):
        if victims and task == "Placing parts":
            victims.pop().kill()
            written_by_then.append(len(list((tmp_path / "killed").rglob("*.parquet"))))

    # A map that takes long enough over each part for the worker to die with work in hand.
    slow = pm.mds(ROWS[:1000], starts=1)
    with progress.listening(kill_one):
        found = pm.place_parquet(slow, rows, tmp_path / "killed", executor=executor)
    assert 0 < written_by_then[0] < len(found.files)
    np.testing.assert_allclose(points(found)[:, :2], slow.place(ROWS), rtol=0, atol=1e-9)


def test_a_workers_refusal_reaches_the_user(executor, tmp_path):
    pl.DataFrame({"a": [1, None, 3], "b": [1, 2, 4]}).write_parquet(tmp_path / "rows.parquet")
    with pytest.raises(pm.InputError, match="Row '2', column 'a' is missing"):
        pm.map_parquet(tmp_path / "rows.parquet", tmp_path / "out", executor=executor)


def test_an_address_that_does_not_answer():
    pytest.importorskip("distributed")
    # A port of our own, on which nothing listens.
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(pm.InputError, match="No Dask scheduler answers"):
            dask_executor(address, timeout=0.3).__enter__()


@pytest.mark.parametrize(
    ("address", "message"), [("tcp://127.0.0.1:1", r"proxmap\[dask\]"), (" ", "must be an address")]
)
def test_without_dask_or_an_address(address, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(pm.InputError, match=message):
        dask_executor(address).__enter__()
