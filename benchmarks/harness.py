"""Measure time and memory. A suite is a module whose ``cases(settings)`` yields `Case` objects."""

import gc
import math
import multiprocessing
import pickle
import re
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

STATISTICS = {"best": min, "median": statistics.median}
SHORTEST_SAMPLE = 0.02  # seconds; quicker calls are looped, so that the clock's own cost vanishes
NAP = 0.005  # seconds
PATIENCE = 5.0  # seconds; a contestant that has taken this long has no more turns
SIZES = {"small": 0.01, "usual": 1.0, "tenfold": 10.0}
USUAL, NOT_SMALL, NOT_TENFOLD = ("usual",), ("usual", "tenfold"), ("small", "usual")

Call = Callable[[], object]


@dataclass(frozen=True)
class Settings:
    """How large the inputs are, relative to the usual size, and how repeated timings are combined."""

    scale: float = 1.0
    repeats: int = 5
    statistic: str = "median"


@dataclass(frozen=True)
class Row:
    """One cost of ours beside a peer's. The target is the least acceptable `ratio`, if there is one."""

    case: str
    unit: str
    ours: float
    ours_one_worker: float | None
    peer: str
    theirs: float
    target: float | None = None

    @property
    def ratio(self) -> float:
        """The peer's cost over ours: above 1, we win."""
        return self.theirs / self.ours if self.ours > 0 else math.inf

    @property
    def margin(self) -> float:
        """The ratio over its target, or over 1."""
        return self.ratio / (self.target or 1)

    def when_small(self) -> "Row":
        """Targets are set for the usual size. On a small input, to match the peer is enough."""
        return replace(self, target=min(self.target or 1, 1))

    @property
    def missed(self) -> bool:
        """Whether the ratio falls short of a target."""
        return self.target is not None and self.ratio < self.target


@dataclass(frozen=True)
class Case:
    """A measurement named "group/label". `run` receives the label and makes its own input.

    `sizes` leaves out those at which it means nothing, or at which a peer would take many minutes.
    """

    name: str
    run: Callable[[str], Iterable[Row]]
    sizes: tuple[str, ...] = tuple(SIZES)


def _settle() -> None:
    """Wait until no thread of ours is busy. BLAS's spin on after a call, and would slow the next one."""
    for _ in range(100):
        start = time.process_time()
        time.sleep(NAP)
        if time.process_time() - start < NAP / 4:
            return


def _seconds(call: Callable[[], object], loops: int) -> float:
    _settle()
    start = time.perf_counter()
    for _ in range(loops):
        call()
    return (time.perf_counter() - start) / loops


def race(calls: Mapping[str, Callable[[], object]], settings: Settings) -> dict[str, float]:
    """Seconds a call for each contestant. They take turns, so a busy spell slows them all alike."""
    loops, times = {}, {}
    for name, call in calls.items():
        once = _seconds(call, 1)  # also warms caches and lazy imports
        times[name] = [once] if once > PATIENCE else []
        loops[name] = 1 if once > 1 else math.ceil(SHORTEST_SAMPLE / _seconds(call, 1))
    for _ in range(settings.repeats):
        for name, call in calls.items():
            if sum(times[name]) < PATIENCE:
                times[name].append(_seconds(call, loops[name]))
    return {name: STATISTICS[settings.statistic](times[name]) for name in calls}


def contest(
    label: str,
    ours: Callable[..., object],
    peers: Mapping[str, tuple[Call, float | None]],
    settings: Settings,
    *,
    values: int | None = None,
    threaded: bool = True,
) -> list[Row]:
    """Race a function of ours against peers, each with its target: in ms, or in ns for each of `values`.

    A threaded function is also timed with ``workers=1``.
    """
    calls = {"ours": ours} | ({"one worker": partial(ours, workers=1)} if threaded else {})
    with warnings.catch_warnings(action="ignore"):
        seconds = race(calls | {name: call for name, (call, _) in peers.items()}, settings)
    unit, factor = ("ms", 1e3) if values is None else ("ns/value", 1e9 / values)
    cost = {name: factor * taken for name, taken in seconds.items()}
    return [
        Row(label, unit, cost["ours"], cost.get("one worker"), name, cost[name], target)
        for name, (_, target) in peers.items()
    ]


def resident_bytes(field: str) -> int:
    """Read one of the memory figures of this process, such as its peak, VmHWM. Linux only."""
    # Not getrusage: its peak is inherited from the parent process.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(re.findall(rf"{field}:\s+(\d+) kB", status)[0])


def _measure_memory(call: Callable[[Any], object], warm_up: object, path: Path) -> int:
    call(warm_up)
    with path.open("rb") as file:
        data = pickle.load(file)
    gc.collect()
    before = resident_bytes("VmRSS")
    result = call(data)
    peak = resident_bytes("VmHWM")
    return max(0, peak - before - len(pickle.dumps(result, protocol=5)))


def extra_memory(call: Callable[[Any], object], data: object, warm_up: object) -> int:
    """Peak resident bytes of ``call(data)`` beyond its input and its (pickled) output. Linux only.

    It runs in a fresh process, after ``call(warm_up)`` has done the imports. Resident memory includes what
    kernels take from ``malloc``, which tracemalloc cannot see.
    """
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as child:
        path = Path(folder, "input.pickle")  # arrays load from a file with no copy to raise the peak
        with path.open("wb") as file:
            pickle.dump(data, file, protocol=5)
        return child.submit(_measure_memory, call, warm_up, path).result()
