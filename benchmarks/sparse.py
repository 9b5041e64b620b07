"""Speed of the self-tuning StabilizedElasticNet, on data with five true features and 10% label outliers."""

from collections.abc import Iterator
from functools import partial

import numpy as np

import robuststat as rs
from benchmarks.harness import Case, Row, Settings, contest

PACKAGES = ["scikit-learn"]
SHAPES = [(150, 200), (200, 2000), (20_000, 50)]


def _against_lasso(shape: tuple[int, int], settings: Settings, label: str) -> Iterator[Row]:
    from sklearn.linear_model import LassoCV

    rows, columns = (max(round(size * settings.scale), 30) if size == max(shape) else size for size in shape)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    y = X[:, :5] @ rng.uniform(1, 3, 5) + rng.normal(size=rows)
    y[: rows // 10] += rng.uniform(50, 100, rows // 10)
    peers = {"LassoCV": (partial(LassoCV().fit, X, y), None)}
    yield from contest(label, partial(rs.StabilizedElasticNet().fit, X, y), peers, settings, threaded=False)


def cases(settings: Settings) -> Iterator[Case]:
    """Every case of this suite."""
    for shape in SHAPES:
        yield Case(f"lasso/{shape[0]:,} by {shape[1]:,}", partial(_against_lasso, shape, settings))
