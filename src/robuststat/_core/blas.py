"""Holds BLAS to one thread, for many small products or where NumPy's and SciPy's are called in turn.

Their wheels each carry a thread pool, and the idle one spins against the busy one.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController


class _Users:
    """The limit is global, so the first user sets it and the last one lifts it."""

    def __init__(self) -> None:
        self.lock, self.count = threading.Lock(), 0
        self.limit: Any = None


_USERS = _Users()
_controller = cache(ThreadpoolController)  # finding the libraries takes milliseconds
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: setattr(_USERS, "lock", threading.Lock()))


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Limit every BLAS to one thread inside a block, or inside a decorated function."""
    with _USERS.lock:
        if _USERS.count == 0:
            _USERS.limit = _controller().limit(limits=1, user_api="blas")
        _USERS.count += 1
    try:
        yield
    finally:
        with _USERS.lock:
            _USERS.count -= 1
            if _USERS.count == 0:
                _USERS.limit.restore_original_limits()
