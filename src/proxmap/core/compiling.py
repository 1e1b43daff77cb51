"""The one way in which pair loops are compiled."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from proxmap.core import progress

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
    options: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(function, fastmath=fastmath, **options)
    # With no writable folder at all, each process compiles for itself.
    with suppress(RuntimeError):
        compiled._cache = _QuickCache(function)
    return cast(Function, compiled)


class _QuickCache(caching.FunctionCache):
    """Loads compiled code without first importing the compiler, a quarter of a small job's time."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)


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
