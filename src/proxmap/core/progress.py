"""Progress of long work. The library reports it; a front end or a notebook shows it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

#: Called with the task's description, the steps done and their total (None where unknown).
Listener = Callable[[str, int, int | None], None]

COMPILING = "Compiling for this processor (once for each kind of job)"

#: Work that ends within this many seconds shows no progress.
PATIENCE = 0.7
# A notebook is sent a message for each redrawing, and drops them if they come too fast.
_REDRAW_SECONDS = 0.2

_listener: ContextVar[Listener | None] = ContextVar("listener")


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
    if listener := _listener.get(None):
        listener(task, done, total)


def worded(task: str, done: int, total: int | None) -> str:
    """Say in a line how far a task has come."""
    return f"{task}..." + (f" {done / total:.0%}" if total else "")


@contextmanager
def shown_in_notebook() -> Iterator[None]:
    """In a notebook where nobody listens yet, show a line of progress until the block ends."""
    ipython: Any = sys.modules.get("IPython")
    if not (ipython and hasattr(ipython.get_ipython(), "kernel")) or _listener.get(0) != 0:
        yield
        return
    lock, due, line = threading.Lock(), time.monotonic() + PATIENCE, None

    def draw(task: str, done: int, total: int | None) -> None:
        nonlocal due, line
        with lock:
            if time.monotonic() >= due:
                due, text = time.monotonic() + _REDRAW_SECONDS, worded(task, done, total)
                if line is None:
                    line = ipython.display.display({"text/plain": text}, raw=True, display_id=True)
                else:
                    line.update({"text/plain": text}, raw=True)

    try:
        with listening(draw):
            yield
    finally:
        if line is not None:
            line.update({"text/plain": ""}, raw=True)
