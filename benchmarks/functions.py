"""The other summaries, through each kind of container, on heavy-tailed values that no other suite uses."""

from collections.abc import Callable, Iterator
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

import robuststat as rs
from benchmarks.harness import Call, Case, Row, Settings, contest

PACKAGES = ["robuststat", "reducers", "scipy", "dask"]
FRAMES, COLUMNS, GROUPS = 24, 40, 300
USUAL_SIZE = 4_800_000

# Our function, and the peers' calls by name.
Pairing = tuple[Callable[..., object], dict[str, Call]]


def _values(settings: Settings) -> np.ndarray:
    """Student's t on 5 degrees of freedom, with 0.5% stuck at a code on each side."""
    rng = np.random.default_rng(3)
    x = 50 + rng.standard_t(5, max(round(USUAL_SIZE * settings.scale) // 120, 10) * 120)
    bad = rng.random(x.size) < 0.01
    x[bad] = rng.choice([-9999, 9999], bad.sum())
    return x


def _stack(x: np.ndarray) -> dict[str, Pairing]:
    import reducers
    from scipy.stats import median_abs_deviation

    x = x.reshape(FRAMES, -1)
    weights = np.linspace(1, 2, FRAMES)
    masked = np.ma.masked_greater(x, 9000)
    sigclip = {"reducers.sigclip_combine": partial(reducers.sigclip_combine, x, combine="mean")}
    marks = partial(reducers.sigclip_mask, x)
    return {
        "mean": (partial(rs.mean, x, 0), sigclip),
        "std": (partial(rs.std, x, 0), {"np.std": partial(np.std, x, 0)}),
        "var": (partial(rs.var, x, 0), {"np.var": partial(np.var, x, 0)}),
        "mad": (partial(rs.mad, x, 0), {"SciPy": partial(median_abs_deviation, x, 0)}),
        "clean": (partial(rs.clean, x, 0), {"reducers, then np.where": lambda: np.where(marks(), np.nan, x)}),
        "outliers": (partial(rs.outliers, x, 0), {"reducers.sigclip_mask": marks}),
        "winsorized mean": (partial(rs.mean, x, 0, rule="winsorize"), sigclip),
        "weighted describe": (
            partial(rs.describe, x, 0, weights=weights),
            {"np.average + np.std": lambda: (np.average(x, 0, weights), x.std(0))},
        ),
        "masked describe": (
            partial(rs.describe, masked, 0),
            {"np.ma mean + std": lambda: (masked.mean(0), masked.std(0))},
        ),
        "stream of frames": (partial(_streamed, x), {"np.nanmean + np.nanstd": partial(_skipping_nan, x)}),
    }


def _streamed(x: np.ndarray, workers: int | None = None) -> object:
    stream = rs.StreamingSummary(workers=workers)
    for chunk in np.array_split(x.reshape(-1, COLUMNS), FRAMES):
        stream.update(chunk)
    return stream.result()


def _skipping_nan(x: np.ndarray) -> object:
    return np.nanmean(x.reshape(-1, COLUMNS), 0), np.nanstd(x.reshape(-1, COLUMNS), 0)


def _table(x: np.ndarray) -> dict[str, Pairing]:
    import reducers
    from scipy.stats import median_abs_deviation

    x = x.reshape(-1, COLUMNS)
    weights = np.linspace(1, 2, len(x))

    def clipped() -> np.ndarray:
        return np.clip(x, *np.quantile(x, [0.05, 0.95], 0))

    return {
        "describe": (partial(rs.describe, x, 0), {"np.mean + np.std": lambda: (x.mean(0), x.std(0))}),
        "describe, no rule": (
            partial(rs.describe, x, 0, rule=None),
            {"reducers.nanstd": partial(reducers.nanstd, x, 0, return_mean=True)},
        ),
        "describe, mad rule": (
            partial(rs.describe, x, 0, rule="mad"),
            {"reducers": partial(reducers.sigclip_combine, x, combine="mean", stdfunc="mad")},
        ),
        "median": (partial(rs.median, x, 0), {"reducers.nanmedian": partial(reducers.nanmedian, x, 0)}),
        "mad": (partial(rs.mad, x, 0), {"SciPy": partial(median_abs_deviation, x, 0)}),
        "clean": (partial(rs.clean, x, 0), {"np.quantile, then np.clip": clipped}),
        "OutlierClipper": (
            lambda: rs.OutlierClipper().fit_transform(x),
            {"np.quantile, then np.clip": clipped},
        ),
        "cov": (
            lambda: rs.cov(x, weights=weights),
            {"np.cov": partial(np.cov, x, rowvar=False, aweights=weights)},
        ),
        "corr": (lambda: rs.corr(x), {"np.corrcoef": partial(np.corrcoef, x, rowvar=False)}),
    }


def _columns(x: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{j}": column for j, column in enumerate(x.reshape(COLUMNS, -1))}


def _keyed(x: np.ndarray) -> dict[str, np.ndarray]:
    return {"key": np.random.default_rng(4).zipf(1.5, len(x)) % GROUPS, "x": x}


def _pandas(x: np.ndarray) -> dict[str, Pairing]:
    import pandas as pd

    frame, long = pd.DataFrame(_columns(x)), pd.DataFrame(_keyed(x))

    def bounds(table: Any, by_group: bool = False) -> list[Any]:
        return [table.transform("quantile", q) if by_group else table.quantile(q) for q in (0.05, 0.95)]

    def marks() -> object:
        low, high = bounds(frame)
        return (frame < low) | (frame > high)

    return {
        "mean": (partial(rs.mean, frame), {"pandas mean + std": lambda: (frame.mean(), frame.std())}),
        "median": (partial(rs.median, frame), {"pandas": frame.median}),
        "clean": (partial(rs.clean, frame), {"pandas": lambda: frame.clip(*bounds(frame), axis=1)}),
        "outliers": (partial(rs.outliers, frame), {"pandas": marks}),
        "corr": (lambda: rs.corr(frame), {"pandas": frame.corr}),
        "median by group": (
            partial(rs.median, long, by="key"),
            {"pandas": lambda: long.groupby("key").median()},
        ),
        "clean by group": (
            partial(rs.clean, long, by="key"),
            {"pandas": lambda: long["x"].clip(*bounds(long.groupby("key")["x"], by_group=True))},
        ),
    }


def _polars(x: np.ndarray) -> dict[str, Pairing]:
    import polars as pl

    frame, long = pl.DataFrame(_columns(x)), pl.DataFrame(_keyed(x))

    def clipped(name: str) -> Any:
        return pl.col(name).clip(pl.col(name).quantile(0.05), pl.col(name).quantile(0.95))

    return {
        "median": (partial(rs.median, frame), {"Polars": frame.median}),
        "clean": (partial(rs.clean, frame), {"Polars": lambda: frame.select(map(clipped, frame.columns))}),
        "median by group": (
            partial(rs.median, long, by="key"),
            {"Polars": lambda: long.group_by("key").median()},
        ),
        "clean by group": (
            partial(rs.clean, long, by="key"),
            {"Polars": lambda: long.with_columns(clipped("x").over("key"))},
        ),
    }


def _dask(x: np.ndarray) -> dict[str, Pairing]:
    import dask
    import dask.array as da

    def pairing(lazy: Any) -> Pairing:
        peers = {"Dask's mean + std": lambda: dask.compute(lazy.mean(0), lazy.std(0))}
        return lambda workers=None: rs.describe(lazy, 0).compute(num_workers=workers), peers

    stack = x.reshape(FRAMES, -1)
    return {
        "describe, whole slices": pairing(da.from_array(stack, (FRAMES, stack.shape[1] // 8), name=False)),
        "describe, one slice in 8 blocks": pairing(da.from_array(x, len(x) // 8, name=False)),
    }


CONTAINERS = {
    f"{FRAMES} frames": _stack,
    f"array of {COLUMNS} columns": _table,
    "pandas": _pandas,
    "Polars": _polars,
    "Dask": _dask,
}


def _run(pairings: Callable[[np.ndarray], dict[str, Pairing]], settings: Settings, _: str) -> Iterator[Row]:
    x = _values(settings)
    for label, (ours, peers) in pairings(x).items():
        untargeted = {name: (call, None) for name, call in peers.items()}
        threaded = "workers" in signature(ours).parameters
        yield from contest(label, ours, untargeted, settings, values=x.size, threaded=threaded)


def cases(settings: Settings) -> Iterator[Case]:
    """One case for each container."""
    for name, pairings in CONTAINERS.items():
        yield Case(f"{name}/every function", partial(_run, pairings, settings))
