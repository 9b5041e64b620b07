"""The two kinds of model. Each maps parameters, a row for each fold, to scores and back.

The last parameter is the intercept. Features are centred, so the others hardly disturb it.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.metrics.pairwise import pairwise_kernels

from robuststat.regression.batch import FARTHEST, Floats, Mask
from robuststat.regression.impatient import tiles
from robuststat.regression.impatient.losses import ratio

KERNEL_CELLS = 1 << 22  # of the kernel matrix that are computed at once


class LinearSpace:
    """Scores ``(X - centre) * scale @ parameters``, without forming that matrix.

    Parameters
    ----------
    spread : ndarray of shape (p,)
        Of each column about `centre`. Columns of no spread take no part.
    standardize : bool
        Whether each column gets unit variance, or all get the same scale.
    ignored : ndarray of bool
        Rows that may hold values too large to multiply.
    """

    resolution = 0.0

    def __init__(
        self, X: Any, centre: Floats, spread: Floats, standardize: bool, intercept: bool, ignored: Mask
    ) -> None:
        self.X, self.centre, self.intercept, self.ignored = X, centre, intercept, np.flatnonzero(ignored)
        self.standardize, self.width, self.live = standardize, X.shape[1] + 1, spread > 0
        self.scale = 1 / np.where(standardize & self.live, spread, spread.max() or 1)

    def scores(self, parameters: Floats) -> Floats:
        """Return every fold's score for every row."""
        coef = parameters[:, :-1] * (self.scale * self.live)
        with np.errstate(over="ignore", invalid="ignore"):
            scores = tiles.scores(self.X, coef)
            scores += (parameters[:, -1] - coef @ self.centre)[:, None]
        scores[:, self.ignored] = 0
        return scores

    def gradient(self, slopes: Floats) -> tuple[Floats, Floats]:
        """Return the gradient in the parameters, and the direction of steepest ascent."""
        total = slopes.sum(axis=1, keepdims=True)
        inner = (tiles.totals(self.X, slopes) - total * self.centre) * (self.scale * self.live)
        gradient = np.hstack([inner, total * self.intercept])
        return gradient, gradient

    def model(self, parameters: Floats, unit: float) -> dict[str, Any]:
        """Return the attributes that predict, for scores in multiples of `unit`."""
        coef = parameters[:-1] * self.scale * unit
        intercept = parameters[-1] * unit - coef @ self.centre
        return {"coef_": coef, "intercept_": float(intercept)}


@dataclass(frozen=True)
class Kernel:
    """One of scikit-learn's kernels, or a callable on two rows."""

    metric: Any
    gamma: float
    params: dict[str, Any]

    def __call__(self, A: Any, B: Any) -> Floats:
        if callable(self.metric):
            return pairwise_kernels(A, B, self.metric, **self.params)
        return pairwise_kernels(A, B, self.metric, filter_params=True, gamma=self.gamma, **self.params)


def scaled(X: Any, centre: Floats, scale: Floats) -> Any:
    """Return the rows that a kernel sees. Sparse rows are not centred."""
    if not isinstance(X, np.ndarray):
        return X.multiply(scale).tocsr()
    with np.errstate(over="ignore"):
        return ((X - centre) * scale).clip(-FARTHEST, FARTHEST)


class KernelSpace:
    """Scores ``K @ parameters``, with the features centred if there is an intercept."""

    # A kernel nears a noiseless curve for ever, so gains count against at least this share of the first loss.
    resolution = 0.01

    def __init__(self, K: Any, weights: Floats, intercept: bool, attributes: dict[str, Any]) -> None:
        self.K, self.intercept, self.attributes, self.width = K, intercept, attributes, len(K) + 1
        share = weights / weights.sum()
        self.share = share * intercept
        self.means = tiles.totals(K, self.share[None])[0]
        # Features of unit total variance are in balance with the intercept's column of ones.
        variance = np.array([share @ K.diagonal() - self.share @ self.means])
        self.scale = ratio(np.ones(1), variance - 1e-12 * np.abs(self.means).max())

    def scores(self, parameters: Floats) -> Floats:
        """Return every fold's score for every row."""
        dual = parameters[:, :-1]
        return tiles.scores(self.K, dual) + (parameters[:, -1] - dual @ self.means)[:, None]

    def gradient(self, slopes: Floats) -> tuple[Floats, Floats]:
        """Return the gradient in the parameters, and the direction of steepest ascent among the features."""
        total = slopes.sum(axis=1, keepdims=True)
        centred, last = slopes - total * self.share, total * self.intercept
        return np.hstack([tiles.totals(self.K, centred), last]), np.hstack([centred * self.scale, last])

    def model(self, parameters: Floats, unit: float) -> dict[str, Any]:
        """Return the attributes that predict, for scores in multiples of `unit`."""
        dual = parameters[:-1] * unit
        return {
            "dual_coef_": dual,
            "intercept_": float(parameters[-1] * unit - dual @ self.means),
        } | self.attributes


def kernel_matrix(kernel: Kernel, rows: Any, ignored: Mask) -> Floats:
    """Return the kernel between all rows, with zeros for the ignored ones."""
    K = np.empty((len(ignored),) * 2)
    with np.errstate(over="ignore", invalid="ignore"):
        for span in tiles.spans(len(K), len(K), KERNEL_CELLS):
            K[span] = kernel(rows[span], rows)
        K[ignored] = K[:, ignored] = 0
        if not np.isfinite(K.sum()):
            raise ValueError("kernel gave NaN or infinity on the rows of X.")
    return K


Space = LinearSpace | KernelSpace
