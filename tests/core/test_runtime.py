import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from threadpoolctl import threadpool_info

import proxmap as pm
from proxmap.core import progress
from proxmap.core.memory import require_memory
from proxmap.core.threads import checkpoint, one_blas_thread, run_tasks, thread_count, using_threads
from proxmap.io.writing import written_whole


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_tasks_keep_their_order_and_use_the_threads_asked_for(n_jobs):
    together = threading.Barrier(n_jobs, timeout=20)

    def task(item):
        together.wait()
        return item, threading.get_ident(), thread_count()

    with using_threads(n_jobs):
        items, threads, inner = zip(*run_tasks(task, range(6)), strict=True)
    assert (items, len(set(threads)), set(inner)) == (tuple(range(6)), n_jobs, {1})


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_stops_the_other_tasks_at_their_checkpoints(error, failing):
    together, finished = threading.Barrier(2, timeout=20), []

    def task(item):
        together.wait()
        if item == failing:
            raise error
        for _ in range(2000):
            checkpoint()
            time.sleep(0.01)
        finished.append(item)

    with using_threads(2), pytest.raises(error):
        run_tasks(task, range(2))
    assert not finished
    assert run_tasks(abs, [-1, -2]) == [1, 2]


def test_progress_reaches_the_listener_from_threads_and_executors():
    heard = []
    with progress.listening(lambda *report: heard.append(report)), ThreadPoolExecutor(2) as pool:
        run_tasks(abs, range(4), task="threads")
        run_tasks(abs, range(4), task="executor", executor=pool)
    assert {("threads", 4, 4), ("executor", 4, 4)} <= set(heard)


def test_blas_threads_are_given_back():
    before = threadpool_info()
    with one_blas_thread():
        with one_blas_thread():
            pass
        assert any(pool["num_threads"] == 1 for pool in threadpool_info())
    assert threadpool_info() == before


def test_work_too_large_for_memory_is_refused_with_the_alternative():
    with pytest.raises(pm.InputError, match=r"A matrix needs about .* GiB.*Use fewer"):
        require_memory(2**60, "A matrix", "Use fewer.")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "result.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), written_whole(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
