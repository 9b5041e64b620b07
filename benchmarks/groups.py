"""Speed of groups, comparisons and streams, on ten million rows with 1% gross outliers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import robuststat as rs
from benchmarks.harness import Case, Row, Settings, contest, race
from benchmarks.summary import WHOLE

PACKAGES = ["robuststat", "pandas", "polars"]
STREAM_BUDGET = 10.0  # ns a value: 100 million values a second


def _polars_recipe(frame: object) -> object:
    import polars as pl

    x = pl.col("x")
    clipped = x.clip(x.quantile(0.05), x.quantile(0.95))
    return frame.group_by("key").agg(clipped.mean().alias("mean"), clipped.std().alias("std"))


def _groups(count: int, kind: str, settings: Settings, label: str) -> list[Row]:
    import pandas as pd
    import polars as pl

    x, rng = WHOLE.sample(settings), np.random.default_rng(1)
    key = rng.integers(count, size=len(x))
    if kind == "one giant group":
        key[rng.random(len(x)) < 0.9] = 0
    if kind.startswith("text keys"):
        key = np.array([f"shop {i}" for i in range(count)], object)[key]
    table = pd.DataFrame({"key": key, "x": x})
    frame = pl.from_pandas(table)
    peers = {
        "Polars, quantile clipping": (partial(_polars_recipe, frame), 3 if kind == "integer keys" else 1),
        "pandas, mean + std": (lambda: table.groupby("key")["x"].agg(["mean", "std"]), 1),
    }
    ours = partial(rs.describe, frame if kind.endswith("Polars") else table, by="key")
    return contest(label, ours, peers, settings, values=len(x))


def _compare(settings: Settings, label: str) -> list[Row]:
    from scipy.stats import ttest_ind

    x = WHOLE.sample(settings)
    arm = np.random.default_rng(1).integers(2, size=len(x))
    peers = {"scipy ttest_ind": (lambda: ttest_ind(x[arm == 1], x[arm == 0], equal_var=False), None)}
    return contest(label, partial(rs.compare, x, by=arm, control=0), peers, settings, values=len(x))


def _feed(x: np.ndarray, chunk: int) -> object:
    stream = rs.StreamingSummary(workers=1)
    for start in range(0, len(x), chunk):
        stream.update(x[start : start + chunk])
    return stream.result()


def _stream(kind: str, chunk: int, settings: Settings, label: str) -> list[Row]:
    x = WHOLE.sample(settings)
    if kind == "sorted":
        x.sort()
    elif kind == "lognormal":
        x = np.random.default_rng(0).lognormal(0, 1.5, len(x))
    elif kind == "drifting 30 sd":
        x += np.linspace(0, 900, len(x))
    cost = 1e9 * race({"ours": partial(_feed, x, chunk)}, settings)["ours"] / len(x)
    target = 1 if chunk >= 100_000 else None
    return [Row(label, "ns/value", cost, None, "100 million a second", STREAM_BUDGET, target)]


def cases(settings: Settings) -> Iterator[Case]:
    """Yield every case of this suite."""
    for count in (1000, 100_000):
        for kind in ("integer keys", "one giant group", "text keys", "text keys, Polars"):
            yield Case(f"groups/{count:,} groups, {kind}", partial(_groups, count, kind, settings))
    yield Case("groups/compare, two arms", partial(_compare, settings))
    for kind in ("normal", "lognormal", "sorted", "drifting 30 sd"):
        yield Case(f"streams/{kind}, chunks of 100,000", partial(_stream, kind, 100_000, settings))
    for chunk in (1000, 10_000):
        yield Case(f"streams/normal, chunks of {chunk:,}", partial(_stream, "normal", chunk, settings))
