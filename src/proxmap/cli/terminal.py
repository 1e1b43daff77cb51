"""Everything that is printed, and how a command ends.

Results go to standard output; notes, progress and errors go to standard error.
"""

import errno
import os
import re
import shutil
import signal
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NoReturn

import click

from proxmap.core import progress
from proxmap.errors import MENTION, InputError, inert

if TYPE_CHECKING:
    from rich.progress import Progress

BAD_INPUT = 2
# A shell reports a process that a signal ended as 128 + the signal's number.
INTERRUPTED, TERMINATED, PIPE_CLOSED = 130, 143, 141

# What the library's messages call things that the command line names otherwise.
_OTHER_NAMES = {
    "level": "method",
    "from_similarities": "similarity",
    "mds": "method ratio",
    "classical": "method classical",
    "dissimilarities": "kind table",
}
_ONE_FLAG_TWICE = re.compile(r"(--[a-z-]+)(?: in Python,)? or \1(?![\w-])")
# Flags that a message may advise although another command has them.
_OF_EARLIER_RUNS = {"--save-map"}
_SHOWN_ROWS = 60
_WIDEST = 100


def as_flags(text: str) -> str:
    """Rewrite the Python names in a message as flags, where the running command has them."""
    params = click.get_current_context().command.params
    flags = {flag for param in params for flag in param.opts} | _OF_EARLIER_RUNS

    def rewrite(found: re.Match[str]) -> str:
        flag = "--" + _OTHER_NAMES.get(found[1], found[1]).replace("_", "-")
        if flag.split()[0] not in flags:
            return found[0]
        return flag if found[2] in (None, "True") else f"{flag} {found[2]}"

    # A function and an option of Python may be one flag here.
    return _ONE_FLAG_TWICE.sub(r"\1", MENTION.sub(rewrite, text))


def shown_rows() -> int | None:
    """Return how many rows of a table to print: a screenful on a terminal, otherwise all."""
    return _SHOWN_ROWS if sys.stdout.isatty() else None


def show(lines: Iterable[str]) -> None:
    """Print lines of text for a person."""
    _PROGRESS.clear()
    lines = map(inert, lines)
    sys.stdout.write("\n".join(map(_wrapped, lines) if sys.stdout.isatty() else lines).strip("\n"))
    sys.stdout.write("\n")
    sys.stdout.flush()


def _wrapped(line: str) -> str:
    """Fit a sentence to the terminal. A table's row, which has wider gaps, stays as it is."""
    if "  " in line.lstrip():
        return line
    return textwrap.fill(
        line,
        min(shutil.get_terminal_size().columns - 1, _WIDEST),
        subsequent_indent=line.removesuffix(line.lstrip()),
        break_long_words=False,
        break_on_hyphens=False,
    )


def send(pieces: Iterable[str]) -> None:
    """Print data for a program: as it is and in UTF-8, unless a terminal would obey it."""
    for piece in pieces:
        _PROGRESS.clear()
        if sys.stdout.isatty():
            sys.stdout.write(re.sub(r"[^\t\n]+", lambda cell: inert(cell[0]), piece))
        else:
            sys.stdout.buffer.write(piece.encode(errors="backslashreplace"))
    sys.stdout.flush()


def remark(kind: str, text: str) -> None:
    """Print a note or an error, on one line."""
    _PROGRESS.clear()
    sys.stderr.write(f"{kind}: {inert(as_flags(text))}\n")


def show_notes(notes: Iterable[str]) -> None:
    """Print each note once."""
    for note in dict.fromkeys(notes):
        remark("Note", note)


class _ProgressLine:
    """One line of standard error that is redrawn in place, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._display: Progress | None = None
        self.start()

    def start(self) -> None:
        self._due, self._announced = time.monotonic() + progress.PATIENCE, False

    def update(self, task: str, done: int, total: int | None) -> None:
        with self._lock:
            if task == progress.COMPILING and not self._announced:
                self._announced = True
                self.clear()
                sys.stderr.write(f"{task}...\n")
            elif sys.stderr.isatty() and time.monotonic() >= self._due:
                shown = f"Compiling, step {done}" if task == progress.COMPILING else task
                self._draw(shown, done, total)

    def clear(self) -> None:
        with self._lock:
            if self._display:
                self._display.stop()
                self._display = None

    def _draw(self, task: str, done: int, total: int | None) -> None:
        from rich.console import Console
        from rich.progress import Progress, TextColumn

        line = progress.worded(task, done, total)
        if self._display is None:
            self._display = Progress(
                TextColumn("{task.description}", markup=False),
                console=Console(stderr=True),
                transient=True,
                redirect_stdout=False,
            )
            self._display.add_task(line)
            self._display.start()
        self._display.update(self._display.task_ids[0], description=line)


_PROGRESS = _ProgressLine()


@contextmanager
def guarded() -> Iterator[None]:
    """Run a command with its progress shown, and turn its failures into exit codes."""
    try:
        with _unwinding_on_termination(), _showing_progress():
            yield
            sys.stdout.flush()
    except InputError as error:
        _fail(str(error))
    except MemoryError:
        _fail("There is not enough memory. Use fewer objects or features.")
    except BrokenPipeError:
        _leave(PIPE_CLOSED)
    except OSError as error:
        _fail(_reason(error))
    except KeyboardInterrupt:
        _leave(INTERRUPTED)


@contextmanager
def _showing_progress() -> Iterator[None]:
    """Show the progress of long work on a terminal, and the one-off compilation anywhere."""
    _PROGRESS.start()
    try:
        with progress.listening(_PROGRESS.update):
            yield
    finally:
        _PROGRESS.clear()


@contextmanager
def _unwinding_on_termination() -> Iterator[None]:
    """Let SIGTERM clear away unfinished files, as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(TERMINATED))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _reason(error: OSError) -> str:
    reason = error.strerror or str(error)
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"Cannot write the results: {reason}. Free some space, or write somewhere else."
    path = error.filename2 or error.filename
    return f"{path}: {reason}." if path else f"{reason}."


def _fail(message: str) -> NoReturn:
    with suppress(OSError):
        remark("Error", message)
    _leave(BAD_INPUT)


def _leave(code: int) -> NoReturn:
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            # Python flushes again as it exits, and would print a traceback of its own.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)
