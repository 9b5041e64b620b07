"""How many threads a call uses."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from numbers import Integral
from typing import TypeVar

# About 0.1 ms of work: starting a thread for less would cost more than it saves.
VALUES_PER_WORKER = 1 << 16
MAX_WORKERS = 1024

T = TypeVar("T")


def available_cores() -> int:
    """Count the cores that this process may use, at most ``OMP_NUM_THREADS``."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) > 0 else cores


def count_workers(workers: int | None, work: int) -> int:
    """Check a user's `workers` and fit it to a job that costs as much as summarising `work` values."""
    if workers is not None:
        if isinstance(workers, bool) or not isinstance(workers, Integral):
            raise TypeError(f"workers must be a whole number or None, got {workers!r}.")
        if workers < 1 and workers != -1:
            raise ValueError(f"workers must be at least 1, or None or -1 for all cores, got {workers}.")
    useful = work // VALUES_PER_WORKER
    if useful < 2:
        return 1
    return min(available_cores() if workers is None or workers == -1 else int(workers), useful, MAX_WORKERS)


def abreast(calls: Iterable[Callable[[], T]], count: int) -> Iterator[T]:
    """Yield the result of each call in order, with up to `count` running at once and one more made ready."""
    if count < 2:
        yield from (call() for call in calls)
        return
    from concurrent.futures import Future, ThreadPoolExecutor  # slow to import

    running: deque[Future[T]] = deque()
    with ThreadPoolExecutor(count) as pool:
        for call in calls:
            running.append(pool.submit(call))
            if len(running) > count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
