"""Running one step on every part, here or on the workers of a Dask cluster."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

import proxmap
from proxmap.core import progress
from proxmap.core.threads import run_tasks, using_threads
from proxmap.errors import InputError, located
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
        with located(f"In {part.path}"):
            raise


@contextmanager
def dask_executor(address: str | None, *, timeout: float = 10) -> Iterator[Executor | None]:
    """Connect to a running Dask scheduler, and yield an executor for its workers.

    No cluster is started. The workers need the same release of proxmap, which is checked, and for
    Parquet the same paths as this process. A function that is submitted many times in a row travels
    once, with its data, as it was the first time.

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
        yield _DaskExecutor(client, address)


class _DaskExecutor(Executor):
    """Sends a problem once for all its tasks, and says what is wrong with a cluster."""

    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._tasks, self._release = client.get_executor(pure=False), proxmap.__version__
        # The latest function, and the cluster's handle on it.
        self._sent: tuple[object, object] = None, None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        """Schedule a call on any worker."""
        import cloudpickle

        release = self._release

        # A local function travels as code, so even a worker without proxmap can answer.
        def proxmap_task(function: bytes, arguments: bytes) -> tuple[str, Any]:
            try:
                from proxmap import __version__ as found
            except ImportError:
                return "none", None
            if found != release:
                return found, None
            positional, named = cloudpickle.loads(arguments)
            return found, cloudpickle.loads(function)(*positional, **named)

        if self._client.status != "running":
            raise self._lost()
        if (sent := self._sent)[0] is not fn:
            # Unlike scattered data, the result of a task outlives the worker that holds it.
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                sent = self._sent = (
                    fn,
                    self._client.submit(bytes, cloudpickle.dumps(fn), pure=False),
                )
        task = self._tasks.submit(proxmap_task, sent[1], cloudpickle.dumps((args, kwargs)))
        outcome: Future[Any] = Future()
        outcome.add_done_callback(lambda _: task.cancel())
        task.add_done_callback(partial(self._settle, outcome))
        return outcome

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Wait for the tasks, or cancel them."""
        self._tasks.shutdown(wait and not cancel_futures)

    def _settle(self, outcome: Future[Any], task: Future[Any]) -> None:
        if outcome.cancelled():
            outcome.set_running_or_notify_cancel()
            return
        with suppress(InvalidStateError):  # cancelled just now
            try:
                outcome.set_result(self._result(task))
            except BaseException as error:
                outcome.set_exception(error)

    def _result(self, task: Future[Any]) -> Any:
        if task.cancelled():
            raise self._lost()
        found, result = task.result()
        if found != self._release:
            raise InputError(
                f"This is proxmap {self._release}, but a worker of {self._address} has {found}. "
                "Install the same release on every worker."
            )
        return result

    def _lost(self) -> InputError:
        return InputError(
            f"The Dask scheduler at {self._address} has gone, or has dropped the work. Start it "
            "again and rerun, or leave out `scheduler` to work on this machine."
        )
