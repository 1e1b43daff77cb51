"""Running one step on every part, here or on the workers of a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from proxmap.core import progress
from proxmap.core.threads import run_tasks, using_threads
from proxmap.errors import InputError
from proxmap.streaming.source import Part

Outcome = TypeVar("Outcome")
_EXAMPLE = "such as tcp://127.0.0.1:8786"


def over_parts(
    step: Callable[[Part], Outcome], parts: Sequence[Part], executor: Executor | None, task: str
) -> list[Outcome]:
    """Return the step's outcome for each part.

    Without an executor, all threads share one part at a time, so that memory does not grow with
    their number. An executor's workers each take a part, on one thread.
    """
    if executor is not None:
        return run_tasks(partial(_run, step, 1), parts, executor=executor, task=task)
    outcomes: list[Outcome] = []
    for part in parts:
        progress.report(task, len(outcomes), len(parts))
        outcomes.append(_run(step, None, part))
    progress.report(task, len(parts), len(parts))
    return outcomes


def _run(step: Callable[[Part], Outcome], n_jobs: int | None, part: Part) -> Outcome:
    try:
        with using_threads(n_jobs), progress.listening(None):
            return step(part)
    except InputError as error:
        if str(part.path) in str(error):
            raise
        raise InputError(f"In {part.path}: {error}") from None


@contextmanager
def dask_executor(address: str | None, *, timeout: float = 10) -> Iterator[Executor | None]:
    """Connect to a running Dask scheduler, and yield an executor for its workers.

    No cluster is started. The workers need the same release of proxmap and, for Parquet, the same
    paths as this process.

    Parameters
    ----------
    address : str or None
        The scheduler's address. None yields None, which every `executor` option takes as threads.
    timeout : float
        How many seconds to wait for an answer.

    Examples
    --------
    >>> import proxmap as pm
    >>> with pm.dask_executor(None) as executor:
    ...     pm.mds(pm.Dissimilarities([3, 4, 5]), executor=executor).dims
    2
    """
    if address is None:
        yield None
        return
    # Given no address of another process, Dask would start a cluster or a listener of its own.
    if not isinstance(address, str) or not address.strip() or address.startswith("inproc"):
        raise InputError(f"`scheduler` must be an address, {_EXAMPLE}, not {address!r}.")
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "`scheduler` needs Dask. Install proxmap with its extra: proxmap[dask]."
        ) from None
    try:
        client = Client(address, timeout=timeout, set_as_default=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one, and give its address "
            f"as `scheduler`, {_EXAMPLE}."
        ) from None
    with client:
        if not client.nthreads():
            progress.report(f"Waiting for a worker to join {address}")
        yield client.get_executor(pure=False)
