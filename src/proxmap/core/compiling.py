"""The one way in which pair loops are compiled, and kept for the next run."""

import hashlib
import inspect
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event, serialize
from numba.core.dispatcher import Dispatcher
from numba.core.runtime import rtsys

from proxmap.core import progress

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; NaN and infinity keep their meaning.
_REORDER = {"reassoc", "contract", "nsz"}
_SEAL_BYTES = hashlib.sha256().digest_size


def kernel(function: Function) -> Function:
    """Compile a function on first use: cached, without the GIL, with vectorised sums."""
    return _compile(function, fastmath=_REORDER)


def finite_kernel(function: Function) -> Function:
    """Like `kernel` but faster, for loops that never meet NaN or infinity."""
    return _compile(function, fastmath=True)


def bare_kernel(function: Function) -> Function:
    """Like `finite_kernel`, for code that makes no array and so need count no references."""
    return _compile(function, fastmath=True, _nrt=False)


def strict_kernel(function: Function) -> Function:
    """Like `kernel`, with every operation rounded as written."""
    return _compile(function, fastmath=False)


def _compile(function: Function, fastmath: bool | set[str], **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled: Any = numba.njit(function, fastmath=fastmath, **options)
    compiled._cache = _Cache(compiled)
    return cast(Function, compiled)


class _Cache(caching.NullCache):
    """Keeps a kernel's machine code, in a file for each signature and kind of processor.

    numba's own cache overlooks callees in other files, and has an index that rival processes can
    garble. Here a file opens with a digest of the kernel's sources and of its own contents, so one
    that is stale, damaged or half written is a miss, and no lock is needed.
    """

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba would import its whole compiler here, which takes a quarter of a small job's time.
        rtsys.initialize(target_context)
        with suppress(Exception):  # whatever is amiss, compiling mends it
            stored = self._path(sig, target_context).read_bytes()
            seal, code = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
            if seal == self._seal(code):
                return self._store.rebuild(target_context, pickle.loads(code))
        return None

    def save_overload(self, sig: Any, data: Any) -> None:
        # numba raises RuntimeError if it finds no writable folder.
        with suppress(OSError, RuntimeError):
            if self._store.check_cachable(data):
                code = serialize.dumps(self._store.reduce(data))
                self._store.locator.ensure_cache_path()
                self._path(sig, data.target_context).write_bytes(self._seal(code) + code)

    @cached_property
    def _store(self) -> Any:
        return caching.CompileResultCacheImpl(self._kernel.py_func)

    def _path(self, sig: Any, target_context: Any) -> Path:
        tools = sys.implementation.cache_tag, numba.__version__, np.__version__
        variant = _digest([tools, target_context.codegen().magic_tuple(), *map(_layout, sig)])
        name = f"{self._kernel.__module__.rpartition('.')[2]}.{self._kernel.__name__}"
        return Path(self._store.locator.get_cache_path(), f"{name}-{variant.hex()[:16]}.kernel")

    def _seal(self, code: bytes) -> bytes:
        sources = _Sources(self._kernel.__module__).describe(self._kernel)
        return hashlib.sha256(_digest(sources) + code).digest()


def _digest(description: object) -> bytes:
    return hashlib.sha256(repr(description).encode()).digest()


def _layout(kind: Any) -> object:
    """Describe an argument's type. Its name alone omits the order of a record's fields."""
    parts = [_layout(part) for part in getattr(kind, "types", ())]
    return str(kind), getattr(kind, "fields", None), parts


class _Sources:
    """Describes all that a kernel is compiled from: the code and the constants that it reaches.

    It reads what is loaded, since the files may have been upgraded under a running process.
    Whatever lies outside the kernel's package is only named.
    """

    def __init__(self, module: str) -> None:
        self._package, self._seen = module.partition(".")[0], set[int]()

    def describe(self, value: Any) -> object:
        """Return plain values that are equal in any process with the same sources."""
        if isinstance(value, Dispatcher):
            return self.describe([value.targetoptions, value.py_func])
        if isinstance(value, dict):
            return self.describe(list(value.items()))
        if isinstance(value, list | tuple):
            return [self.describe(each) for each in value]
        if isinstance(value, set | frozenset):
            return sorted(map(repr, value))
        if isinstance(value, np.ndarray):
            return value.dtype.str, value.shape, value.tobytes()
        if isinstance(value, property):
            return self.describe(value.fget)
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames, value.co_freevars
            return value.co_code, names, self.describe(value.co_consts)
        if isinstance(value := inspect.unwrap(value), FunctionType | ModuleType | type):
            return value.__name__, self.describe(self._parts(value))
        return repr(value)

    def _parts(self, value: Any) -> Any:
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        if module.partition(".")[0] != self._package or id(value) in self._seen:
            return module
        self._seen.add(id(value))
        if isinstance(value, FunctionType):
            scope, cells = value.__globals__, value.__closure__ or ()
            used = {name: scope[name] for name in _names(value.__code__) if name in scope}
            return value.__code__, value.__defaults__, [cell.cell_contents for cell in cells], used
        if hasattr(value, "_fields"):
            return value._fields, value._field_defaults
        # An abstract class's registry is known only by its address, which differs in each process.
        members = {n: x for n, x in vars(value).items() if n != "_abc_impl"}
        return {n: x for n, x in members.items() if inspect.isfunction(x) or n[:2] != "__"}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _names(inner)


class _Announcer(event.Listener):
    """Says why the first run pauses, and counts the kernels, whose total is not known ahead."""

    _begun = 0

    def on_start(self, started: Any) -> None:
        function = started.data["dispatcher"].py_func
        if (function.__module__ or "").startswith("proxmap."):
            logging.getLogger("proxmap").info("%s: %s", progress.COMPILING, function.__name__)
            self._begun += 1
            progress.report(progress.COMPILING, self._begun)

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
