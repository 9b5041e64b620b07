"""Speed and memory of the batch summaries, on ten million values with 1% gross outliers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import robuststat as rs
from benchmarks.harness import NOT_SMALL, USUAL, Call, Case, Row, Settings, contest, extra_memory

PACKAGES = ["robuststat", "numpy", "reducers", "astropy", "pandas", "polars"]
USUAL_SIZE = 10_000_000
CENTRE, SPREAD = 1000.0, 30.0  # leaves room in uint16 for outliers 100 to 1,000 spreads out
OUTLIER_RATE = 0.01
FRAME_COLUMNS = 10


@dataclass(frozen=True)
class Layout:
    """Slices of `length` values (None: all of them in one) along `axis`."""

    length: int | None
    axis: int

    def sample(self, settings: Settings, *, sentinel: bool = False) -> np.ndarray:
        """Normal values with outliers that are scattered, or one repeated sentinel."""
        size = round(USUAL_SIZE * settings.scale)
        rng = np.random.default_rng(0)
        x = rng.normal(
            CENTRE, SPREAD, size if self.length is None else max(1, size // self.length) * self.length
        )
        bad = rng.random(x.size) < OUTLIER_RATE
        x[bad] = 65535 if sentinel else CENTRE + SPREAD * rng.uniform(100, 1000, bad.sum())
        if self.length is None:
            return x
        return x.reshape((self.length, -1) if self.axis == 0 else (-1, self.length))


WHOLE = Layout(None, -1)
LAYOUTS = {
    "slices of 20": Layout(20, -1),
    "slices of 200": Layout(200, -1),
    "slices of 2,000": Layout(2000, -1),
    "one slice": WHOLE,
    "30 frames, axis 0": Layout(30, 0),
}


def _mean_and_std(x: np.ndarray, axis: int) -> object:
    return np.mean(x, axis), np.std(x, axis)


def _sort_recipe(x: np.ndarray, axis: int) -> object:
    """Winsorize 5% a side in the sorted copy, which is quicker than clipping the original."""
    ordered = np.moveaxis(np.sort(x, axis), axis, 0)
    k = max(1, len(ordered) // 20)
    ordered[:k], ordered[-k:] = ordered[k], ordered[-k - 1]
    return _mean_and_std(ordered, 0)


def _sigclip(x: np.ndarray, axis: int, **options: str) -> Call:
    """The call to reducers. It clips along axis 0 only, so it gets a transposed copy for free."""
    import reducers

    combine = reducers.sigclip_combine_1d if x.ndim == 1 else reducers.sigclip_combine
    return partial(combine, np.ascontiguousarray(np.moveaxis(x, axis, 0)), combine="mean", **options)


def _describe(layout: Layout, settings: Settings, label: str) -> list[Row]:
    from astropy.stats import sigma_clipped_stats

    x, axis = layout.sample(settings), layout.axis
    peers = {
        "np.sort recipe": (partial(_sort_recipe, x, axis), 3),
        "reducers": (_sigclip(x, axis), 3),
        "astropy": (partial(sigma_clipped_stats, x, axis=axis), 10),
        "np.mean + np.std": (partial(_mean_and_std, x, axis), None),
    }
    return contest(label, partial(rs.describe, x, axis), peers, settings, values=x.size)


def _ordinary(length: int | None, axis: int, dtype: str, settings: Settings, label: str) -> list[Row]:
    """Race NumPy's unguarded answer, on skewed data with a sentinel, which no other case uses."""
    size = round(USUAL_SIZE * settings.scale)
    size = max(size // length, 1) * length if length else size
    x = np.random.default_rng(2).standard_gamma(9, size, np.dtype(dtype))
    x[:: round(1 / OUTLIER_RATE) + 1] = -999
    if length:
        x = x.reshape((length, -1) if axis == 0 else (-1, length))
    peers = {"np.mean + np.std": (partial(_mean_and_std, x, axis), 1)}
    return contest(label, partial(rs.describe, x, axis), peers, settings, values=x.size)


def _mad_rule(layout: Layout, settings: Settings, label: str) -> list[Row]:
    x, axis = layout.sample(settings), layout.axis
    peers = {'reducers, stdfunc="mad"': (_sigclip(x, axis, stdfunc="mad"), 3)}
    return contest(label, partial(rs.describe, x, axis, rule="mad"), peers, settings, values=x.size)


def _median(layout: Layout, settings: Settings, label: str) -> list[Row]:
    import reducers

    x, axis = layout.sample(settings), layout.axis
    peers = {"reducers.nanmedian": (partial(reducers.nanmedian, x, axis if x.ndim > 1 else None), 2)}
    return contest(label, partial(rs.median, x, axis), peers, settings, values=x.size)


AWKWARD: dict[str, Callable[[np.ndarray, Layout, Settings], np.ndarray]] = {
    "1% NaN": lambda x, *_: np.where(np.random.default_rng(1).random(x.shape) < 0.01, np.nan, x),
    "float32": lambda x, *_: x.astype(np.float32),
    "uint16": lambda x, *_: x.astype(np.uint16),
    "sorted": lambda x, layout, _: np.sort(x, layout.axis),
    "tied": lambda x, *_: np.round(x / SPREAD),  # about seven distinct clean values
    "mostly zero": lambda x, *_: np.maximum(0, np.round((x - CENTRE) / SPREAD - 1)),  # 92% zeros
    "sentinel": lambda _, layout, settings: layout.sample(settings, sentinel=True),
}


def _no_cliff(kind: str, layout: Layout, settings: Settings, label: str) -> list[Row]:
    plain = layout.sample(settings)
    x = AWKWARD[kind](plain, layout, settings)
    peers = {"ours on plain float64": (partial(rs.describe, plain, layout.axis), 0.5)}
    return contest(label, partial(rs.describe, x, layout.axis), peers, settings, values=x.size)


def _small(function: Callable[..., object], settings: Settings, label: str) -> list[Row]:
    x = WHOLE.sample(Settings(scale=100 / USUAL_SIZE))
    x[50] = CENTRE + 500 * SPREAD
    peers = {"np.mean + np.std": (lambda: (np.mean(x), np.std(x)), 1)}
    return contest(label, partial(function, x), peers, settings, values=x.size)


def _as_frame(library: str, columns: np.ndarray) -> Any:
    """A frame that shares the memory of the array's rows, one a column."""
    named = {f"column {i}": column for i, column in enumerate(columns)}
    if library == "pandas":
        import pandas as pd

        return pd.DataFrame(named, copy=False)
    import polars as pl

    return pl.DataFrame(named)


def _columns(settings: Settings) -> np.ndarray:
    return Layout(round(USUAL_SIZE * settings.scale) // FRAME_COLUMNS, -1).sample(settings)


def _frame(library: str, settings: Settings, label: str) -> list[Row]:
    x = _columns(settings)
    frame = _as_frame(library, x)
    peers = {
        "np.sort recipe": (partial(_sort_recipe, x, -1), 3),
        "ours on the bare array": (partial(rs.describe, x, -1), 0.5),
        f"{library} mean + std": (lambda: (frame.mean(), frame.std()), None),
    }
    return contest(label, partial(rs.describe, frame), peers, settings, values=x.size)


def _memory_row(label: str, call: Callable[..., object], x: np.ndarray) -> list[Row]:
    warm_up = x[(slice(30),) * x.ndim].copy()
    extra = [extra_memory(partial(call, workers=workers), x, warm_up) / 1e6 for workers in (None, 1)]
    return [Row(label, "MB", *extra, "size of the input", x.nbytes / 1e6, target=4)]


def _memory(dtype: str, layout: Layout, settings: Settings, label: str) -> list[Row]:
    return _memory_row(label, partial(rs.describe, axis=layout.axis), layout.sample(settings).astype(dtype))


def _describe_as_frame(library: str, x: np.ndarray, workers: int | None) -> object:
    return rs.describe(_as_frame(library, x), workers=workers)


def _frame_memory(library: str, settings: Settings, label: str) -> list[Row]:
    return _memory_row(label, partial(_describe_as_frame, library), _columns(settings))


def _worst_layout(run: Callable[..., list[Row]], kind: str, settings: Settings, label: str) -> list[Row]:
    rows = [row for layout in LAYOUTS.values() for row in run(kind, layout, settings, label)]
    return [min(rows, key=lambda row: row.margin)]


def cases(settings: Settings) -> Iterator[Case]:
    """Every case. Peers are imported inside them, which keeps the memory cases' processes small."""
    for name, layout in LAYOUTS.items():
        yield Case(f"describe/{name}", partial(_describe, layout, settings))
        yield Case(f"mad rule/{name}", partial(_mad_rule, layout, settings))
        yield Case(f"median/{name}", partial(_median, layout, settings))
    for kind in AWKWARD:
        yield Case(f"awkward data/{kind}, worst layout", partial(_worst_layout, _no_cliff, kind, settings))
    for dtype in ("float64", "float32", "uint16"):
        yield Case(
            f"memory/{dtype}, worst layout", partial(_worst_layout, _memory, dtype, settings), NOT_SMALL
        )
    for name in ("describe", "mean", "std"):
        yield Case(f"small calls/{name} of 100 values", partial(_small, getattr(rs, name), settings), USUAL)
    for library in ("pandas", "polars"):
        name = f"{library}, {FRAME_COLUMNS} columns"
        yield Case(f"data frames/{name}", partial(_frame, library, settings))
        yield Case(f"memory/{name}", partial(_frame_memory, library, settings), NOT_SMALL)
    for dtype in ("float64", "float32"):
        for length in (5, 50, 500, 50_000):
            for axis in (0, -1):
                name = f"against NumPy/{dtype}, slices of {length:,}, axis {axis}"
                yield Case(name, partial(_ordinary, length, axis, dtype, settings))
        yield Case(f"against NumPy/{dtype}, one slice", partial(_ordinary, None, -1, dtype, settings))
