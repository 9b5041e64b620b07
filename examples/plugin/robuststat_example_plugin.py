"""One weight function and one penalty. The entry points in pyproject.toml give them their names."""

import numpy as np


def cauchy(z: np.ndarray, c: float = 2.385) -> np.ndarray:
    """The weight of the Cauchy loss."""
    return 1 / (1 + (z / c) ** 2)


def lags(X: np.ndarray, y: np.ndarray, weights: np.ndarray, power: float = 2) -> np.ndarray:
    """Penalise later columns more, as suits ever older lags of a series."""
    return np.arange(1.0, X.shape[1] + 1) ** power
