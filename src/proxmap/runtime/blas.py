"""Keeping NumPy's linear algebra on one thread.

Its idle threads spin, and so starve our own; on a busy machine a 50 × 50 decomposition takes
twenty times as long with them. Their number would also show in the last digit of a result.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

import numpy  # noqa: F401  (loads the library that is to be limited)
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_restore = ExitStack()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit BLAS inside the block. The setting is global, so the last user to leave restores it."""
    global _users
    with _lock:
        if not _users:
            _restore.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _restore.close()


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()
