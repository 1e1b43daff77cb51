"""Everything that is printed: results on standard output, notes and progress on standard error."""

import re
import shutil
import sys
import textwrap
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import click

from proxmap.core import progress
from proxmap.report.inert import inert

# What the library's messages call things that the command line names otherwise.
_OTHER_NAMES = {
    "level": "method",
    "from_similarities": "similarity",
    "mds": "method ratio",
    "classical": "method classical",
    "dissimilarities": "kind table",
}
_NAME = re.compile(r"""`(\w+)(?:=["']?([\w.-]+)["']?)?`""")
_SHOWN_ROWS = 60
_WIDEST = 100
# Work that ends within this many seconds shows no progress; then it is redrawn so often.
_PATIENCE, _REDRAW = 0.7, 0.1


def as_flags(text: str) -> str:
    """Rewrite the Python names in a message as flags, where the running command has them."""
    params = click.get_current_context().command.params
    flags = {flag for param in params for flag in param.opts}

    def rewrite(found: re.Match[str]) -> str:
        flag = "--" + _OTHER_NAMES.get(found[1], found[1]).replace("_", "-")
        if flag.split()[0] not in flags:
            return found[0]
        return flag if found[2] in (None, "True") else f"{flag} {found[2]}"

    return _NAME.sub(rewrite, text)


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


@contextmanager
def showing_progress() -> Iterator[None]:
    """Show the progress of long work on a terminal, and the one-off compilation anywhere."""
    _PROGRESS.start()
    try:
        with progress.listening(_PROGRESS.update):
            yield
    finally:
        _PROGRESS.clear()


class _ProgressLine:
    """One line of standard error that is redrawn in place, from any thread."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self.start()

    def start(self) -> None:
        self._width, self._next_at = 0, time.monotonic() + _PATIENCE
        self._announced = False

    def update(self, task: str, done: int, total: int | None) -> None:
        with self._lock:
            if task == progress.COMPILING and not self._announced:
                self._announced = True
                self.clear()
                sys.stderr.write(f"{task}...\n")
            elif sys.stderr.isatty() and time.monotonic() >= self._next_at:
                self._next_at = time.monotonic() + _REDRAW
                task = "Compiling" if task == progress.COMPILING else task
                share = f" {done / total:.0%}" if total else ""
                line = f"{task}...{share}"[: shutil.get_terminal_size().columns - 1]
                self._draw(line)

    def clear(self) -> None:
        with self._lock:
            if self._width:
                self._draw("")

    def _draw(self, line: str) -> None:
        sys.stderr.write(f"\r{line.ljust(self._width)}\r")
        sys.stderr.flush()
        self._width = len(line)


_PROGRESS = _ProgressLine()
