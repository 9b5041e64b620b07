"""Speed and memory of `fit_many` and `lm`, with 2% gross outliers among the labels."""

import subprocess
import tempfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import robuststat as rs
from benchmarks.harness import STATISTICS, USUAL, Case, Row, Settings, extra_memory, race
from benchmarks.rscript import find_rscript

PACKAGES = ["robuststat", "numpy", "statsmodels", "formulaic", "pandas", "polars"]
RESPONSES, ROWS, FEATURES = 20_000, 60, 3
LOOPED = 200  # responses that a peer's loop is timed on; its time is scaled up to all of them
LM_ROWS = 100_000
NOISE_BYTES = 16e6  # resident memory moves by about this much from one run to the next
RLM = """
arguments <- commandArgs(TRUE)
data <- as.matrix(read.table(arguments[1]))
design <- seq_len(as.integer(arguments[2]))
X <- cbind(1, data[, design])
Y <- data[, -design, drop = FALSE]
loop <- function() for (k in seq_len(ncol(Y))) suppressWarnings(MASS::rlm(X, Y[, k]))
loop()
cat(system.time(for (round in 1:3) loop())[["elapsed"]] / 3)
"""


def _labels(rng: np.random.Generator, X: np.ndarray, count: int) -> np.ndarray:
    shape = len(X), count
    return X @ rng.normal(size=(X.shape[1], count)) + rng.normal(size=shape) + 50 * (rng.random(shape) < 0.02)


def _problem(settings: Settings, times: int = 1) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, FEATURES))
    return X, _labels(rng, X, times * max(round(RESPONSES * settings.scale), 1))


def _fit(data: tuple[np.ndarray, np.ndarray], workers: int | None = None) -> rs.Fits:
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        return rs.fit_many(*data, workers=workers)


def _ours(data: tuple[np.ndarray, np.ndarray]) -> dict:
    return {"ours": partial(_fit, data), "one": partial(_fit, data, 1)}


def _against_statsmodels(settings: Settings, label: str) -> Iterator[Row]:
    import statsmodels.api as sm

    X, Y = _problem(settings)
    design, some = sm.add_constant(X), Y.T[:LOOPED]
    times = race(_ours((X, Y)) | {"peer": lambda: [sm.RLM(y, design).fit() for y in some]}, settings)
    theirs = times["peer"] * Y.shape[1] / len(some)
    yield Row(label, "s", times["ours"], times["one"], "statsmodels RLM", theirs, 50)


def _against_r(settings: Settings, label: str) -> Iterator[Row]:
    if (rscript := find_rscript("MASS")) is None:
        raise SystemExit(f"The case {label!r} needs R with MASS; run scripts/setup-r.")
    X, Y = _problem(settings)
    some, rounds = Y[:, :LOOPED], []
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(table := Path(folder, "data.txt"), np.c_[X, some])
        (script := Path(folder, "rlm.R")).write_text(RLM)
        for _ in range(settings.repeats):  # R times itself, so that its start-up does not count
            seconds = float(subprocess.check_output([rscript, script, table, str(FEATURES)]))
            times = race(_ours((X, Y)), Settings(settings.scale, 1))
            rounds.append([times["ours"], times["one"], seconds * Y.shape[1] / some.shape[1]])
    ours, one, theirs = map(STATISTICS[settings.statistic], zip(*rounds, strict=True))
    yield Row(label, "s", ours, one, "MASS::rlm", theirs, 20)


def _with_missing(settings: Settings, label: str) -> Iterator[Row]:
    X, Y = _problem(settings)
    holed = np.where(np.random.default_rng(1).random(Y.shape) < 0.02, np.nan, Y)
    times = race(_ours((X, holed)) | {"peer": partial(_fit, (X, Y))}, settings)
    yield Row(label, "s", times["ours"], times["one"], "none missing", times["peer"], 0.5)


def _memory(settings: Settings, label: str) -> Iterator[Row]:
    few, many = _problem(settings), _problem(settings, 5)
    warm_up = few[0], few[1][:, :10]
    ours, one = (extra_memory(partial(_fit, workers=workers), many, warm_up) for workers in (None, 1))
    allowed = extra_memory(_fit, few, warm_up) + NOISE_BYTES
    yield Row(label, "MB", ours / 1e6, one / 1e6, "a fifth of the responses, plus 16 MB", allowed / 1e6, 1)


def _formula(settings: Settings, library: str, label: str) -> Iterator[Row]:
    import pandas as pd
    import polars as pl
    from formulaic import model_matrix

    rng, rows = np.random.default_rng(0), max(round(LM_ROWS * settings.scale), 100)
    X = rng.normal(size=(rows, 5))
    columns = dict(zip("abcde", X.T, strict=True))
    columns |= {"g": rng.choice(list("pqrst"), rows).tolist(), "y": _labels(rng, X, 1)[:, 0]}
    formula, frame = "y ~ a + b + c + d + e + C(g)", pd.DataFrame(columns)
    data = frame if library == "pandas" else pl.DataFrame(columns)
    design = np.ascontiguousarray(np.asarray(model_matrix(formula, frame).rhs, float)[:, 1:])
    calls = {
        "ours": partial(rs.lm, formula, data),
        "one": partial(rs.lm, formula, data, workers=1),
        "array": partial(rs.StabilizedRidge(0).fit, design, columns["y"]),
        "formulaic": partial(model_matrix, formula, frame),
    }
    times = race(calls, settings)
    theirs = times["array"] + times["formulaic"]
    yield Row(label, "s", times["ours"], times["one"], "StabilizedRidge(0) plus formulaic", theirs, 1 / 1.5)


def cases(settings: Settings) -> Iterator[Case]:
    """Every measurement of this suite."""
    yield Case("fit_many/against a loop in R", partial(_against_r, settings))
    yield Case("fit_many/against a loop in Python", partial(_against_statsmodels, settings))
    yield Case("fit_many/2% missing", partial(_with_missing, settings))
    yield Case("fit_many/working memory, five times the responses", partial(_memory, settings), USUAL)
    for library in ("pandas", "Polars"):
        yield Case(f"lm/formula on {library}", partial(_formula, settings, library))
