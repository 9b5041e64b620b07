"""Write measurements as Markdown."""

import os
import platform
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Row, Settings


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.processor() or platform.machine()


def conditions(settings: Settings, packages: Iterable[str]) -> str:
    """The hardware, threads, versions and method behind a table."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    switches = [
        f"{name}={os.environ[name]}"
        for name in ("OMP_NUM_THREADS", "ROBUSTSTAT_LOOPS")
        if name in os.environ
    ]
    machine = ", ".join([_processor(), f"{cores} threads", platform.system(), *switches])
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return (
        f"{machine}. Python {platform.python_version()}, {versions}.\n"
        f"Times are the {settings.statistic} of {settings.repeats} interleaved repeats, "
        f"at {settings.scale:g} times the usual size.\n"
        "Ratio is the peer's cost over ours with default workers: above 1, we win."
    )


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def table(rows: Iterable[Row]) -> str:
    """A table with the worst ratio, relative to its target, first."""
    lines = [
        "| Case | Unit | Ours | `workers=1` | Peer | Peer's cost | Ratio | Target |",
        "|---|---|--:|--:|---|--:|--:|---|",
    ]
    for row in sorted(rows, key=lambda row: row.ratio / (row.target or 1)):
        verdict = "" if row.target is None else f"≥ {row.target:g}, {'**missed**' if row.missed else 'met'}"
        cells = [row.case, row.unit, _number(row.ours), _number(row.ours_one_worker)]
        cells += [row.peer, _number(row.theirs), _number(row.ratio), verdict]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)
