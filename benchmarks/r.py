"""Calls from R, over both transports, beside the same call in Python and beside R's own tools."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

from benchmarks.harness import SIZES, STATISTICS, USUAL, Case, Row, Settings
from benchmarks.rscript import find_rscript
from robuststat.r.launcher import package_sources

PACKAGES: list[str] = []
NEEDED = ("reticulate", "matrixStats", "robustbase", "MASS")
# For each case of races.R: its label, its peer, and the least ratio.
RACES = {
    "mean": ("rs_mean, 10 million", "the Python call", 1 / 1.2),
    "describe": ("rs_describe, 10 million", "the Python call", 1 / 1.2),
    "median": ("rs_median, 10 million", "the Python call", 1 / 1.2),
    "clean": ("rs_clean, 10 million", "the Python call", 1 / 1.2),
    "small": ("rs_mean of 100", "a limit of 0.3 ms", 1),
    "rows20": ("rs_describe, rows of 20", "rowMads", 5),
    "rows100": ("rs_describe, rows of 100", "rowMads", 5),
    "rows1000": ("rs_describe, rows of 1,000", "rowMads", 5),
    "groups": ("rs_describe, a million in 1,000 groups", "tapply, mean + sd", None),
    "compare": ("rs_compare, a million in two arms", "t.test", None),
    "ridge": ("rs_ridge, 20,000 x 8", "MASS::rlm", None),
    "lm4": ("rs_lm, 10,000 x 10", "lmrob", 10),
    "lm5": ("rs_lm, 100,000 x 10", "lmrob", 10),
    "many": ("rs_fit_many, 1,000 of 100 x 3", "a loop over rlm", 10),
}
START_LIMIT = 1.5  # seconds


@cache
def _installed(rscript: str) -> tuple[tempfile.TemporaryDirectory, dict[str, str]]:
    """A library that holds the package for as long as this process runs, and the variables to use it."""
    library, program = tempfile.TemporaryDirectory(), Path(rscript).with_name("R")
    subprocess.run(
        [program, "CMD", "INSTALL", "-l", library.name, package_sources()], check=True, capture_output=True
    )
    home = subprocess.check_output([program, "RHOME"], text=True).splitlines()[-1]
    return library, os.environ | {"R_HOME": home, "R_LIBS": library.name, "RETICULATE_PYTHON": sys.executable}


def _run(rscript: str, transport: str, *arguments: str) -> str:
    command = [rscript] if transport == "reticulate" else [sys.executable, "-m", "robuststat.r"]
    environment = _installed(rscript)[1]
    return subprocess.run(
        [*command, *arguments], env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def _race(rscript: str, transport: str, case: str, settings: Settings, label: str) -> list[Row]:
    script = str(Path(__file__).with_name("races.R"))
    output = _run(rscript, transport, script, case, str(settings.scale), str(settings.repeats))
    ours, one, theirs = (
        1e3 * STATISTICS[settings.statistic](list(map(float, line.split()))) for line in output.splitlines()
    )
    return [Row(label, "ms", ours, one, RACES[case][1], theirs, RACES[case][2])]


def _start(rscript: str, transport: str, settings: Settings, label: str) -> list[Row]:
    _installed(rscript)
    seconds = []
    for _ in range(settings.repeats):
        start = time.perf_counter()
        _run(rscript, transport, "-e", "library(robuststat); rs_mean(1:9)")
        seconds.append(time.perf_counter() - start)
    taken = STATISTICS[settings.statistic](seconds)
    return [Row(label, "s", taken, None, f"a limit of {START_LIMIT} s", START_LIMIT, 1)]


def cases(settings: Settings) -> Iterator[Case]:
    """Yield each case on each transport, or none without R."""
    rscript = find_rscript(*NEEDED)
    if rscript is None or find_spec("rpy2") is None:
        print(f"The R cases need rpy2, and R with {', '.join(NEEDED)}.", file=sys.stderr)
        return
    for transport in ("rpy2", "reticulate"):
        group = f"R over {transport}"
        start = partial(_start, rscript, transport, settings)
        yield Case(f"{group}/start-up and a first rs_mean", start, USUAL)
        for case, (label, _, _) in RACES.items():
            sizes = USUAL if case in ("small", "lm5") else tuple(SIZES)
            yield Case(f"{group}/{label}", partial(_race, rscript, transport, case, settings), sizes)
