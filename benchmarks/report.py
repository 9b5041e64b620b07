"""Write measurements as Markdown."""

import os
import platform
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

from benchmarks.harness import Row, Settings
from robuststat._core.vector import instruction_set


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    names = re.findall(r"model name\s*: (.*)", info.read_text()) if info.exists() else []
    return names[0] if names else platform.processor() or platform.machine()


def conditions(settings: Settings, packages: Iterable[str]) -> str:
    """The hardware, threads, versions and method behind a table."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limit = [
        f"{name}={value}" for name, value in os.environ.items() if name.startswith(("OMP_", "OPENBLAS_"))
    ]
    machine = ", ".join(
        [_processor(), f"{cores} threads", *limit, f"{instruction_set} loops", platform.system()]
    )
    versions = ", ".join(f"{name} {version(name)}" for name in packages)
    return (
        f"{machine}. Python {platform.python_version()}, {versions}.\n"
        f"Times are the {settings.statistic} of up to {settings.repeats} interleaved turns. "
        "A ratio is the peer's cost over ours: above 1, we win. Bold is under the target, or else under 1."
    )


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _ratio(row: Row | None) -> str:
    return "" if row is None else f"**{_number(row.ratio)}**" if row.margin < 1 else _number(row.ratio)


def table(results: Mapping[str, list[Row]], main: str) -> str:
    """One line for each case of the main size, beside its hardest peer; the worst ratio at any size first."""
    found = {(size, row.case, row.peer): row for size, rows in results.items() for row in rows}
    peers = defaultdict(list)
    for row in sorted(results[main], key=lambda row: row.margin):
        peers[row.case].append(row)
    lines = []
    for row, *others in peers.values():
        sized = [found.get((size, row.case, row.peer)) for size in results]
        cells = [row.case, f"{_number(row.ours)} {row.unit}", _number(row.ours_one_worker), row.peer]
        cells += [_number(row.target), *map(_ratio, sized)]
        cells.append("; ".join(f"{other.peer} {_ratio(other)}" for other in others))
        lines.append((min(each.margin for each in sized if each), cells))
    head = [
        "Case",
        "Ours",
        "`workers=1`",
        "Hardest peer",
        "Target",
        *map(str.capitalize, results),
        "Other peers",
    ]
    rule = ["---", "--:", "--:", "---", *["--:"] * (1 + len(results)), "---"]
    return "\n".join(
        f"| {' | '.join(cells)} |" for cells in [head, rule, *(cells for _, cells in sorted(lines))]
    )
