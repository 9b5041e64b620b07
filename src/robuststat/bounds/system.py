"""Generalized ridge on fixed rows, as the matrices that its theorems are written in."""

from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from robuststat import penalties
from robuststat._core.arguments import check_number
from robuststat.bounds.arguments import as_finite
from robuststat.penalties.validation import validated
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import as_precision
from robuststat.regression.linear import MAX_WIDTH

SINGULAR = 1e-12  # the share of a column left by those before it


class RidgeSystem:
    """Factors ``X'VX + penalty``, with no intercept and no standardising.

    Attributes
    ----------
    X : ndarray of shape (m, p)
    root : ndarray of shape (p, free features)
        ``root @ root.T`` is R, the inverse of that matrix. An infinite penalty gives a row of zeros.
    smoother : ndarray of shape (p, m)
        ``R X'V``, which turns labels into slopes.
    """

    def __init__(self, X: Any, alpha: float, penalty: Any, sample_weight: Any) -> None:
        self.X = as_finite("X", X, "m", "p")
        m, p = self.X.shape
        if p > MAX_WIDTH:
            raise ValueError(f"X has {p:,} columns; the limit is {MAX_WIDTH:,}.")
        weights = as_precision("sample_weight", sample_weight, m)
        scale = np.ones(m) if weights is None else np.sqrt(weights)
        free, extra = _penalty_rows(self.X, check_number("alpha", alpha, 0), penalty)
        # QR of the stacked rows, because X'X would square the condition of data with far rows.
        basis, factor = np.linalg.qr(np.vstack([scale[:, None] * self.X[:, free], extra]))
        if (np.abs(factor.diagonal()) <= SINGULAR * np.abs(factor).max(axis=0, initial=0)).any():
            raise ValueError("X and the penalty do not determine the slopes; raise alpha or drop columns.")
        self.root = np.zeros((p, len(factor)))
        if free.any():
            self.root[free] = solve_triangular(factor, np.eye(len(factor)))
        self.smoother = self.root @ (basis[:m].T * scale)

    def vector(self, name: str, values: Any) -> Floats:
        """Return one finite number for each column."""
        return as_finite(name, values, self.X.shape[1])

    def matrix(self, name: str, values: Any) -> Floats:
        """Return a positive semi-definite matrix with a row for each column, from itself or its diagonal."""
        found = validated(values, self.X.shape[1], name)
        if np.isinf(found).any():
            raise ValueError(f"{name} must be finite.")
        return np.diag(found) if found.ndim == 1 else found

    def solve(self, y: Floats, prior: Any = None) -> Floats:
        """Return the slopes for these labels."""
        if prior is None:
            return self.smoother @ y
        prior = self.vector("prior", prior)
        return prior + self.smoother @ (y - self.X @ prior)


def _penalty_rows(X: Floats, alpha: float, penalty: Any) -> tuple[Any, Floats]:
    """Return which features are free to move, and rows whose Gram matrix is the penalty on those."""
    rule = penalties.resolve(penalty)
    if rule.uses_data:
        raise ValueError("penalty depends on the data, but these formulas need a fixed diagonal or matrix.")
    strength = rule.at(rule.build(X, None), alpha)
    if strength.ndim == 1:
        free = np.isfinite(strength)
        return free, np.diag(np.sqrt(strength[free]))
    unit = np.sqrt(strength.diagonal())
    safe = np.where(unit > 0, unit, 1)
    values, vectors = np.linalg.eigh(strength / safe / safe[:, None])
    values[values < values[-1] * len(values) * np.finfo(float).eps] = 0
    return np.ones(len(values), bool), (vectors * np.sqrt(values)).T * unit
