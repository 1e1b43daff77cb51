"""The one way in which pair loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from proxmap.runtime import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}


def kernel(function: Function) -> Function:
    """Compile a function on first use: cached, without the GIL, with vectorised sums."""
    return _compile(function, fastmath=_REORDER)


def finite_kernel(function: Function) -> Function:
    """Like `kernel` but faster, for loops that never meet NaN or infinity."""
    return _compile(function, fastmath=True)


def strict_kernel(function: Function) -> Function:
    """Like `kernel`, with every operation rounded as written."""
    return _compile(function, fastmath=False)


def _compile(function: Function, fastmath: bool | set[str]) -> Function:
    compiled = numba.njit(
        function, nogil=True, error_model="numpy", fastmath=fastmath, no_cfunc_wrapper=True
    )
    # With no writable folder at all, each process compiles for itself.
    with suppress(RuntimeError):
        compiled.enable_caching()
    return cast(Function, compiled)


class _Announcer(event.Listener):
    """Says why the first run pauses."""

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if (function.__module__ or "").startswith("proxmap."):
            logging.getLogger("proxmap").info("%s: %s", progress.COMPILING, function.__name__)
            progress.report(progress.COMPILING)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
