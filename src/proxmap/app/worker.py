"""The process that does the work, so that a run can be stopped and a crash costs no setting.

A newer request ends a run at its next report of progress. A run that makes none is killed.
"""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import threading
import traceback
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from proxmap.app.form import Form, Options, Typed
from proxmap.core import progress
from proxmap.errors import FAILED

# A run gets so many seconds to end by itself, since a new process has to load everything again.
_GRACE = 3.0
_DIED = "The run ended suddenly, perhaps for lack of memory. Try again, or use fewer objects."


class Worker:
    """Runs one form at a time, and keeps what the newest run has told.

    Attributes
    ----------
    inputs : Path
        The folder of the files that were given, which is the process's working folder.
    number : int
        That of the newest run.
    events : list of dict
        What that run has told, in order. The last of a finished run has the key "ended".
    progress : tuple
        Its task, the steps done and their total.
    """

    def __init__(self, folder: Path, writing: Options) -> None:
        self._folder, self._writing = folder, writing
        self.inputs = folder / "inputs"
        self.inputs.mkdir()
        self.number = 0
        self.events: list[dict[str, Any]] = [{"ended": "cancelled"}]
        self.progress: tuple[str, int, int | None] = ("", 0, None)
        self._lock, self._asking = threading.Lock(), threading.Lock()
        self._request: tuple[int, Typed | None] = (0, None)
        #: The number of the run that the process is busy with.
        self._running: int | None = None
        self._is_closed = False
        self._start()

    @property
    def results(self) -> Path:
        """The folder that the newest run writes."""
        return self._folder / "results" / str(self.number)

    def submit(self, typed: Typed | None) -> None:
        """Stop the present run, and start one of a form unless that is None."""
        with self._lock:
            self.number += 1
            self.events = [] if typed else [{"ended": "cancelled"}]
            self.progress, self._request = ("Starting", 0, None), (self.number, typed)
            if self._connection.closed:
                self._start()
            timer = threading.Timer(_GRACE, self._kill_before, [self.number])
            timer.daemon = True
            timer.start()
            self._send()

    def sheet(self, **page: Any) -> dict[str, Any] | None:
        """Return a page of one of the newest run's sheets, if it has read it. The run goes on."""
        with self._asking, suppress(EOFError, OSError):
            (pages := self._pages).send(page)
            return pages.recv()
        return None

    def close(self) -> None:
        """End the process, after which nothing more is written."""
        with self._lock:
            self._is_closed = True
            self._process.kill()
        self._listener.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("spawn")
        (self._connection, runs), (self._pages, pages) = context.Pipe(), context.Pipe()
        arguments = runs, pages, self._folder, self._writing
        self._process = context.Process(target=_serve, args=arguments)
        self._process.start()
        runs.close()
        pages.close()
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _send(self) -> None:
        with suppress(OSError):  # the listener deals with a process that has died
            self._connection.send(self._request)

    def _kill_before(self, number: int) -> None:
        if (running := self._running) is not None and running < number:
            self._process.kill()

    def _listen(self) -> None:
        with suppress(EOFError, OSError):
            while True:
                self._take(*self._connection.recv())
        self._process.join()
        with self._lock:
            self._connection.close()
            was_outdated = self._running not in (None, self.number)
            self._running = None
            if was_outdated and not self._is_closed:
                self._start()
                self._send()
            elif not any("ended" in event for event in self.events):
                self.events.append({"ended": "failed", "failure": _DIED})

    def _take(self, number: int, event: dict[str, Any]) -> None:
        with self._lock:
            self._running = None if "ended" in event else number
            if number == self.number and "progress" in event:
                self.progress = event["progress"]
            elif number == self.number:
                self.events.append(event)


class _Outdated(BaseException):
    """Ends a run. It is no Exception, which an analysis would take for one section's fault."""


def _serve(connection: Any, pages: Any, folder: Path, writing: Options) -> None:
    """Do the runs that are asked for, until the server is gone."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the server decides what Ctrl-C does
    warnings.filterwarnings("ignore", FAILED)  # a note says so
    # No file that is given may pass for a module, or for matplotlib's settings.
    sys.path[:] = [str(Path(place).absolute()) for place in sys.path]
    from proxmap.app.run import Run

    lock, results = threading.Lock(), folder / "results"
    run: Run | None = None

    def page_of(asked: dict[str, Any]) -> dict[str, Any] | None:
        return run.page(**asked) if run else None

    def tell(number: int, **event: Any) -> None:
        with lock:
            connection.send((number, event))

    def report(number: int, task: str, done: int, total: int | None) -> None:
        with lock:
            if connection.poll():
                raise _Outdated
        tell(number, progress=(task, done, total))

    with suppress(EOFError, OSError):
        os.chdir(folder / "inputs")
        tempfile.tempdir = str(folder)
        threading.Thread(target=_answer, args=(pages, page_of), daemon=True).start()
        while True:
            number, typed = connection.recv()
            shutil.rmtree(results, ignore_errors=True)
            if typed is None or connection.poll():
                continue
            run = Run(Form(typed, writing), results / str(number), partial(tell, number))
            try:
                with progress.listening(partial(report, number)):
                    progress.report("Starting")
                    run.perform()
                tell(number, ended="done")
            except _Outdated:
                tell(number, ended="cancelled")
            except Exception as error:
                tell(number, ended="failed", failure=_failure(error))
    # The server was killed outright, and could not clear up.
    os.chdir(folder.parent)
    shutil.rmtree(folder, ignore_errors=True)


def _answer(connection: Any, reply: Callable[[Any], Any]) -> None:
    # A fault closes the connection, so that nobody is left waiting.
    with suppress(EOFError, OSError), connection:
        while True:
            connection.send(reply(connection.recv()))


def _failure(error: Exception) -> str:
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer objects or features."
    if isinstance(error, OSError):
        return f"The results could not be written: {error.strerror or error}."
    traceback.print_exc()
    return f"proxmap has a fault here ({type(error).__name__}). Its window has the details."
