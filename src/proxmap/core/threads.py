"""Running tasks on threads or on an executor.

Callers split their work by its size alone and combine the results in task order, so that no result
depends on the number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import numpy  # noqa: F401  (loads the library that is to be limited)
from threadpoolctl import ThreadpoolController

from proxmap.core import progress
from proxmap.errors import InputError, check_count

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Threads start on demand, so a ceiling above any machine's costs nothing.
_MOST_THREADS = 1024

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
_lock = threading.Lock()
_users = 0
_restore = ExitStack()


def available_cpus() -> int:
    """Count the processors on which this process may run."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_count() -> int:
    """Count the threads that `run_tasks` would use here."""
    return _limit.get() or available_cpus()


@contextmanager
def using_threads(n_jobs: int | None) -> Iterator[None]:
    """Use `n_jobs` threads inside the block. None changes nothing; -1 is all, -2 all but one.

    Every long public call runs in such a block, so this is also where a notebook's progress ends.
    """
    if n_jobs is not None and check_count("n_jobs", n_jobs, -_MOST_THREADS, _MOST_THREADS) == 0:
        raise InputError("`n_jobs` cannot be 0. Give a number of threads, or -1 for all.")
    if n_jobs is not None and n_jobs < 0:
        n_jobs = max(1, available_cpus() + 1 + n_jobs)
    token = _limit.set(n_jobs or _limit.get())
    try:
        with progress.shown_in_notebook():
            yield
    finally:
        _limit.reset(token)


def spans(total: int, size: int) -> list[tuple[int, int]]:
    """Split range(total) into (start, stop) spans of `size` items; the last may be shorter."""
    size = max(1, size)
    return [(start, min(start + size, total)) for start in range(0, total, size)]


def checkpoint() -> None:
    """End a long task whose result is no longer wanted, after Ctrl-C or another task's error."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def run_tasks(
    function: Callable[[Item], Outcome],
    items: Sequence[Item],
    *,
    executor: Executor | None = None,
    task: str | None = None,
) -> list[Outcome]:
    """Return ``[function(item) for item in items]``, computed in parallel.

    Ctrl-C takes effect between items and at each `checkpoint`. Calls made from inside an item run
    on that item's thread. For an `executor`, the function and the items must pickle. With a `task`
    description, progress is reported under it.
    """
    if executor is not None:
        return _run_on_executor(function, items, executor, task)
    if len(items) == 1 and not task:  # The steps of a small problem, which take microseconds.
        checkpoint()
        return [function(items[0])]
    outcomes: list[Any] = [None] * len(items)
    waiting = deque(enumerate(items))

    def work() -> None:
        while True:
            checkpoint()
            try:
                position, item = waiting.popleft()
            except IndexError:
                return
            outcomes[position] = function(item)
            if task:
                progress.report(task, len(items) - len(waiting), len(items))

    threads = min(thread_count(), len(items))
    if threads > 1:
        copy_context().run(_share, work, threads)
    else:
        work()
    return outcomes


def in_batches(
    function: Callable[[Item], Outcome], items: Sequence[Item], size: int
) -> Iterator[Outcome]:
    """Yield what `run_tasks` returns, holding only `size` outcomes at a time."""
    for batch in spans(len(items), size):
        yield from run_tasks(function, items[slice(*batch)])


def _share(work: Callable[[], None], threads: int) -> None:
    """Run `work` here and on further threads. The first error stops them all, and is raised."""
    abandoned = threading.Event()
    errors: list[BaseException] = []

    def guarded(action: Callable[[], object]) -> None:
        try:
            action()
        except BaseException as error:
            errors.append(error)
            abandoned.set()

    _limit.set(1)
    _abandoned.set(abandoned)
    others = [_pool().submit(copy_context().run, guarded, work) for _ in range(threads - 1)]
    guarded(work)
    started = [other for other in others if not other.cancel()]
    guarded(lambda: [other.result() for other in started])
    if errors:
        wait(started)
        raise errors[0]


def _run_on_executor(
    function: Callable[[Item], Outcome], items: Sequence[Item], executor: Executor, task: str | None
) -> list[Outcome]:
    futures = [executor.submit(function, item) for item in items]
    outcomes = []
    try:
        for future in futures:
            outcomes.append(future.result())
            if task:
                progress.report(task, len(outcomes), len(items))
    finally:
        for future in futures:
            future.cancel()
    return outcomes


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max_workers=_MOST_THREADS, thread_name_prefix="proxmap")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's linear algebra on one thread inside the block.

    Its idle threads spin, and so starve our own; on a busy machine a 50 × 50 decomposition takes
    twenty times as long with them. Their number would also show in the last digit of a result.
    The setting is global, so the last user to leave restores it.
    """
    global _users
    with _lock:
        if not _users:
            _restore.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
