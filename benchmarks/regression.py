"""Speed and memory of the default, self-tuning StabilizedRidge, on data with 5% gross outliers."""

import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import robuststat as rs
from benchmarks.harness import NOT_SMALL, STATISTICS, Case, Row, Settings, extra_memory, race
from benchmarks.rscript import find_rscript

PACKAGES = ["scikit-learn"]
SHAPES = [(200, 5), (10_000, 20), (100_000, 50), (1_000_000, 10), (5000, 500)]
WIDE = (200, 20_000)
LMROB_SHAPES = SHAPES[:3]  # the others would take it many minutes
OUTLIER_RATE = 0.05
ALPHAS = np.logspace(-3, 3, 30)

Shape = tuple[int, int]

# Prints the seconds of each fit. It stops after half a minute, and leaves out R's start and the reading.
LMROB = """
arguments <- commandArgs(TRUE)
size <- as.integer(arguments[-1])
data <- matrix(readBin(arguments[1], "double", size[1] * size[2]), size[1], byrow = TRUE)
y <- data[, 1]
X <- data[, -1]
invisible(robustbase::lmrob(stack.loss ~ ., stackloss))
set.seed(0)
spent <- 0
for (i in seq_len(size[3])) {
  start <- Sys.time()
  robustbase::lmrob(y ~ X)
  seconds <- as.numeric(Sys.time() - start, units = "secs")
  cat(seconds, "")
  if ((spent <- spent + seconds) > 30) break
}
"""


def _sample(shape: Shape, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    """The longer side grows with the scale, but stays the longer one."""
    short, long = sorted(shape)
    long = max(round(long * settings.scale), 3 * short, 50)
    rows, columns = (long, short) if shape[0] > shape[1] else (short, long)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X @ rng.normal(size=columns) + rng.normal(size=rows)
    bad = rng.random(rows) < OUTLIER_RATE
    y[bad] += y.std() * rng.uniform(10, 100, bad.sum())
    return X, y


def _fit(data: tuple[Any, Any], **options: Any) -> object:
    return rs.StabilizedRidge(**options).fit(*data)


def _race(
    data: tuple[Any, Any], peers: dict[str, Any], settings: Settings, **options: Any
) -> dict[str, float]:
    """Milliseconds for "ours", for "one" worker, and for each peer."""
    ours = {"ours": partial(_fit, data, **options), "one": partial(_fit, data, workers=1, **options)}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        return {name: 1000 * seconds for name, seconds in race(ours | peers, settings).items()}


def _lmrob_milliseconds(rscript: str, X: np.ndarray, y: np.ndarray, settings: Settings) -> float:
    with tempfile.TemporaryDirectory() as folder:
        script, data = Path(folder, "lmrob.R"), Path(folder, "data")
        script.write_text(LMROB)
        np.c_[y, X].tofile(data)
        command = [rscript, script, data, *map(str, (len(X), X.shape[1] + 1, settings.repeats))]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return 1000 * STATISTICS[settings.statistic](map(float, printed.split()))


def _against_peers(shape: Shape, settings: Settings, label: str) -> Iterator[Row]:
    from sklearn.linear_model import HuberRegressor, RidgeCV

    X, y = _sample(shape, settings)
    peers = {"RidgeCV": partial(RidgeCV(ALPHAS).fit, X, y)}
    if shape != WIDE:
        peers["HuberRegressor"] = partial(HuberRegressor().fit, X, y)
    times = _race((X, y), peers, settings)
    if shape in LMROB_SHAPES:
        if rscript := find_rscript("robustbase"):
            times["lmrob"] = _lmrob_milliseconds(rscript, X, y, settings)
        else:
            print("Skipped lmrob: R with robustbase was not found.", file=sys.stderr)
    targets = {
        "RidgeCV": None if shape == WIDE else 2,
        "HuberRegressor": 2,
        "lmrob": 10,
    }
    for peer in filter(times.__contains__, targets):
        yield Row(label, "ms", times["ours"], times["one"], peer, times[peer], targets[peer])


def _in_python(z: np.ndarray) -> np.ndarray:
    """The default weight function, as a user would write it."""
    return 1 / (1 + z**6)


def _plugin(shape: Shape, settings: Settings, label: str) -> Iterator[Row]:
    data = _sample(shape, settings)
    times = _race(data, {"built-in": partial(_fit, data)}, settings, weight_function=_in_python)
    yield Row(label, "ms", times["ours"], times["one"], "built-in", times["built-in"], 1 / 1.25)


def _in_container(library: str, X: np.ndarray) -> Any:
    if library == "array":
        return X
    return __import__(library).DataFrame({f"x{j}": column for j, column in enumerate(X.T)})


def _frame(library: str, settings: Settings, label: str) -> Iterator[Row]:
    from sklearn.linear_model import RidgeCV

    X, y = _sample(SHAPES[2], settings)
    frame = _in_container(library, X)
    peers = {"RidgeCV": partial(RidgeCV(ALPHAS).fit, frame, y), "ours on the array": partial(_fit, (X, y))}
    times = _race((frame, y), peers, settings)
    for peer in peers:
        yield Row(
            label, "ms", times["ours"], times["one"], peer, times[peer], 2 if peer == "RidgeCV" else None
        )


def _memory(shape: Shape, library: str, settings: Settings, label: str) -> Iterator[Row]:
    X, y = _sample(shape, settings)
    data, warm_up = (_in_container(library, X), y), (_in_container(library, X[:50, :3]), y[:50])
    ours, one = (extra_memory(partial(_fit, workers=workers), data, warm_up) / 1e6 for workers in (None, 1))
    yield Row(label, "MB", ours, one, "size of X", X.nbytes / 1e6, 1 / 1.5)


def cases(settings: Settings) -> Iterator[Case]:
    """Every case of this suite."""
    name = "{0[0]:,} by {0[1]:,}".format
    for shape in [*SHAPES, WIDE]:
        yield Case(f"ridge/{name(shape)}", partial(_against_peers, shape, settings))
    for shape in SHAPES[1:4]:
        yield Case(f"ridge with a Python weight function/{name(shape)}", partial(_plugin, shape, settings))
    for library in ("pandas", "polars"):
        yield Case(f"ridge on frames/{library}, {name(SHAPES[2])}", partial(_frame, library, settings))
    if sys.platform == "linux":
        for shape in [*SHAPES[2:], WIDE]:
            yield Case(f"ridge memory/{name(shape)}", partial(_memory, shape, "array", settings), NOT_SMALL)
        for library in ("pandas", "polars"):
            for shape in SHAPES[2:4]:
                yield Case(
                    f"ridge memory/{library}, {name(shape)}",
                    partial(_memory, shape, library, settings),
                    NOT_SMALL,
                )
