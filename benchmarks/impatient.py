"""Speed, memory and accuracy of ImpatientRegressor on the problems of Greenberg (2016), section 6.5.

``python -m benchmarks.impatient`` prints the accuracy.
"""

import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import robuststat as rs
from benchmarks.harness import NOT_SMALL, Case, Row, Settings, contest, extra_memory

PACKAGES = ["scikit-learn"]
ALPHAS = np.logspace(-6, 6, 30)
FEATURES = {
    "independent": lambda rng, X: X,
    "unscaled": lambda rng, X: X * 10 ** rng.uniform(-3, 3, X.shape[1]),
    "correlated": lambda rng, X: 0.1 * X + rng.normal(size=(len(X), 5)) @ rng.normal(size=(5, X.shape[1])),
}


def _labels(rng: np.random.Generator, X: np.ndarray, noise: float) -> np.ndarray:
    signal = X @ rng.normal(size=X.shape[1])
    return rng.normal() + signal + noise * signal.std() * rng.normal(size=len(X))


def _sample(rows: int, noise: float, settings: Settings) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(max(round(rows * settings.scale), 100), max(round(500 * min(settings.scale, 1)), 5)))
    return X, _labels(rng, X, noise)


def _fit(data: tuple[Any, Any]) -> object:
    return rs.ImpatientRegressor().fit(*data)


def _speed(noise: float, outliers: float, settings: Settings, label: str) -> Iterator[Row]:
    from sklearn.linear_model import RidgeCV

    X, y = _sample(3000, noise, settings)
    y[: round(outliers * len(y))] += 100 * y.std()
    peers = {"RidgeCV": (partial(RidgeCV(ALPHAS).fit, X, y), 10)}
    yield from contest(label, partial(_fit, (X, y)), peers, settings, threaded=False)


def _memory(settings: Settings, label: str) -> Iterator[Row]:
    X, y = _sample(30_000, 0.5, settings)
    ours = extra_memory(_fit, (X, y), (X[:100], y[:100])) / 1e6
    yield Row(label, "MB", ours, None, "size of X", X.nbytes / 1e6, 2)


def cases(settings: Settings) -> Iterator[Case]:
    """Every case of this suite."""
    for noise in (0.05, 0.5):
        yield Case(f"impatient/3,000 by 500, noise {noise}", partial(_speed, noise, 0, settings))
    yield Case("impatient/3,000 by 500, 5% outliers", partial(_speed, 0.5, 0.05, settings))
    if sys.platform == "linux":
        yield Case("impatient memory/30,000 by 500", partial(_memory, settings), NOT_SMALL)


def shortfall(features: str, seed: int) -> float:
    """Return the test R² of RidgeCV less ours, on one random problem."""
    from sklearn.linear_model import RidgeCV

    rng = np.random.default_rng(seed)
    rows, columns = rng.integers([50, 20], [3001, 501])
    X = FEATURES[features](rng, rng.normal(size=(rows + 2000, columns)))
    y = _labels(rng, X, rng.random())
    models = RidgeCV(ALPHAS), rs.ImpatientRegressor()
    theirs, ours = (model.fit(X[:rows], y[:rows]).score(X[rows:], y[rows:]) for model in models)
    return theirs - ours


if __name__ == "__main__":
    for name in sys.argv[1:] or FEATURES:
        gaps = [shortfall(name, seed) for seed in range(20)]
        print(f"{name}: R² is {np.mean(gaps):.4f} under RidgeCV's on average, and at worst {max(gaps):.4f}")
