"""How a command ends: with one line for what the user can mend, and quietly when interrupted."""

import errno
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from proxmap.cli import terminal
from proxmap.errors import InputError

BAD_INPUT = 2
# A shell reports a process that a signal ended as 128 + the signal's number.
INTERRUPTED, TERMINATED, PIPE_CLOSED = 130, 143, 141


@contextmanager
def guarded() -> Iterator[None]:
    """Run a command with its progress shown, and turn its failures into exit codes."""
    try:
        with _unwinding_on_termination(), terminal.showing_progress():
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
        terminal.remark("Error", message)
    _leave(BAD_INPUT)


def _leave(code: int) -> NoReturn:
    for stream in sys.stdout, sys.stderr:
        try:
            stream.flush()
        except OSError:
            # Python flushes again as it exits, and would print a traceback of its own.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(code)
