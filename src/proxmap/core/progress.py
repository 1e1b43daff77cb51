"""Progress of long work. The library reports it; only a front end shows it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: Called with the task's description, the steps done and their total (None where unknown).
Listener = Callable[[str, int, int | None], None]

COMPILING = "Compiling for this processor (once for each kind of job)"

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listening(listener: Listener | None) -> Iterator[None]:
    """Send the progress of the work inside the block to `listener`, from any thread."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def report(task: str, done: int = 0, total: int | None = None) -> None:
    """Tell the listener, if there is one, how far a task has come."""
    if listener := _listener.get():
        listener(task, done, total)
