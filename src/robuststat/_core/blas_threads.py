"""Running BLAS on one thread, for many small products whose threads would mostly wait for each other."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)  # slow to make
_lock, _limit = threading.Lock(), ExitStack()
_users: list[None] = []


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Cap BLAS. The cap is global, so the last of several threads to leave lifts it."""
    with _lock:
        if not _users:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _users.append(None)
    try:
        yield
    finally:
        with _lock:
            _users.pop()
            if not _users:
                _limit.close()
