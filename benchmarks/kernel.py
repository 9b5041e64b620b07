"""Speed and memory of StabilizedKernelRidge, on smooth targets with 5% gross outliers."""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV

import robuststat as rs
from benchmarks.harness import NOT_TENFOLD, USUAL, Case, Row, Settings, contest, extra_memory, race

PACKAGES = ["scikit-learn"]
MEMORY_LIMIT = 2000.0  # MB at 200,000 rows


def _sample(rows: int, columns: int, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.uniform(-3, 3, (max(round(rows * settings.scale), 50), columns))
    y = np.sin(X).sum(axis=1) + rng.normal(0, 0.1, len(X))
    bad = rng.random(len(X)) < 0.05
    y[bad] += rng.uniform(10, 100, bad.sum())
    return X, y


def _fit(data: tuple[Any, Any]) -> Any:
    return rs.StabilizedKernelRidge().fit(*data)


def _against_grid_search(columns: int, settings: Settings, label: str) -> Iterator[Row]:
    data = _sample(2000, columns, settings)
    grid = {"alpha": np.logspace(-4, 1, 10), "gamma": np.array([0.1, 1, 10]) / columns}
    search = GridSearchCV(KernelRidge(kernel="rbf"), grid, cv=5)
    peers = {"GridSearchCV(KernelRidge)": (partial(search.fit, *data), 2)}
    yield from contest(label, partial(_fit, data), peers, settings, threaded=False)


def _updates(settings: Settings, label: str) -> Iterator[Row]:
    X, y = _sample(4000, 2, settings)
    model = _fit((X, y))
    fixed = rs.StabilizedKernelRidge(gamma=model.gamma_, alpha=model.alpha_, harshness=0)
    refit = partial(fixed.fit, X, y, model.robustness_weights_)

    def slide() -> None:
        """Move the first row, the dearest to remove, to the end."""
        row, target = model.X_fit_[:1], model.y_fit_[:1]
        model.remove_points([0]).add_points(row, target)

    times = race({"ours": slide, "theirs": refit}, settings)
    each = 1e3 * times["ours"] / 2
    yield Row(label, "ms", each, None, "refit with tuning and weights fixed", 1e3 * times["theirs"], 20)


def _memory(settings: Settings, label: str) -> Iterator[Row]:
    X, y = _sample(200_000, 5, settings)
    ours = extra_memory(_fit, (X, y), (X[:50], y[:50])) / 1e6
    yield Row(label, "MB", ours, None, "2 GB", MEMORY_LIMIT, 1)


def cases(settings: Settings) -> Iterator[Case]:
    """Every case of this suite."""
    for columns in (1, 10):
        run = partial(_against_grid_search, columns, settings)
        yield Case(f"kernel ridge/2,000 by {columns}", run, NOT_TENFOLD)
    yield Case("kernel ridge updates/one point of 4,000", partial(_updates, settings), USUAL)
    if sys.platform == "linux":
        yield Case("kernel ridge memory/200,000 by 5", partial(_memory, settings), USUAL)
