"""Exact kernel fits, with one unknown for each row.

With W the rows' overall weights, they solve ``W (y - b - K a) = alpha * Omega a``, where an intercept b makes
the weighted residuals sum to zero.
"""

import os
from contextlib import suppress
from pathlib import Path

import numpy as np
from scipy.linalg.blas import dgemv, dtrmm
from scipy.linalg.lapack import dgetrf, dgetrs, dpotrf, dpotrs, dtrtri

from robuststat._core import reweighting
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.linear import MAX_WIDTH

MATRICES = 5  # the most that an exact fit holds at once
FAINT = 1e-3  # a row's leverage cannot be read from the inverse's diagonal if it weighs less


def _memory() -> float:
    """Return the bytes of this machine, or of its container if that has fewer."""
    limit = np.inf
    with suppress(AttributeError, ValueError, OSError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


def check_room(rows: int, columns: int, copies: int, remedy: str) -> None:
    """Refuse matrices that could not be held."""
    needed, memory = 8 * copies * rows * columns, _memory()
    if columns > MAX_WIDTH or needed > memory:
        raise ValueError(
            f"A kernel fit of {rows:,} rows of X on {columns:,} landmarks needs {needed / 1e9:,.1f} GB; "
            f"the limits are {MAX_WIDTH:,} landmarks and {memory / 1e9:,.1f} GB of memory. {remedy}"
        )


def factorise(matrix: Floats, root: Floats, alpha: float, out: Floats) -> bool:
    """Fill `out` with the upper Cholesky factor of ``root * matrix * root + alpha``, if there is one.

    A larger `out` is padded with the identity, as LAPACK works in place only on the whole of it.
    """
    size = len(root)
    np.multiply(matrix, root[:, None], out=out[:size, :size])
    out[:size, :size] *= root
    out[size:] = out[:size, size:] = 0
    out.flat[:: len(out) + 1] += np.where(np.arange(len(out)) < size, alpha, 1)
    return bool(dpotrf(out.T, lower=True, overwrite_a=True)[1] == 0)


class BorderedSystem:
    """The equations by LU factorisation, which asks for no symmetry and no definiteness."""

    def __init__(
        self, matrix: Floats, y: Floats, weights: Floats, alpha: float, omega: Floats | None, intercept: bool
    ) -> None:
        size = len(y)
        self._matrix = matrix
        system = np.zeros((size + 1, size + 1), order="F")
        np.multiply(matrix, weights[:, None], out=system[:size, :size])
        if omega is None or omega.ndim == 1:
            totals = np.ones(size) if omega is None else omega
            system[np.arange(size), np.arange(size)] += alpha * totals
        else:
            totals = omega.sum(axis=0)
            system[:size, :size] += alpha * omega
        system[size, size] = 1
        if intercept:
            # Without any penalty the residuals are all zero, and the coefficients sum to zero instead.
            system[:size, size], system[size] = weights, np.r_[totals if totals.any() else totals + 1, 0]
        self._lu, self._pivots, status = dgetrf(system, overwrite_a=True)
        solution = dgetrs(self._lu, self._pivots, np.r_[weights * y, 0])[0]
        if status or not np.isfinite(solution).all():
            raise ValueError("The kernel matrix plus alpha * point_penalty is singular; change one of them.")
        self.coef, self.intercept = solution[:size], float(solution[size])

    def leverage(self) -> Floats:
        """Return how each fitted value follows its own label, for each unit of weight."""
        size = len(self.coef)
        inverse = dgetrs(self._lu, self._pivots, np.eye(size + 1, size, order="F"), overwrite_b=True)[0]
        return np.einsum("ij,ij->j", self._matrix.T, inverse[:size]) + inverse[size]


class DualSolver:
    """The exact fit for the reweighting loop, in the units of a batch."""

    def __init__(self, matrix: Floats, batch: Batch, alpha: float, omega: Floats | None = None) -> None:
        self.matrix, self.batch, self.segments, self.alpha, self.omega = (
            matrix, batch, batch.segments, alpha, omega,
        )  # fmt: skip
        self._root = np.ones(len(matrix)) if batch.root is None else batch.root
        self._labels, self._factor = batch.y / self._root, np.empty_like(matrix)
        self._residuals, self._leverage = np.empty(len(matrix)), np.empty(len(matrix))
        self._bordered: BorderedSystem | None = None

    def solve(self, weights: Floats, active: Mask | None = None) -> Floats:
        root, y, self._bordered = self._root * np.sqrt(weights), self._labels, None
        if self.omega is None and factorise(self.matrix, root, self.alpha, self._factor):
            ones, labels = root * dpotrs(self._factor.T, np.array([root, root * y]).T, lower=True)[0].T
            self._ones = ones
            intercept = labels.sum() / ones.sum() if self.batch.intercept else 0.0
            coef = labels - intercept * ones
        else:
            self._bordered = BorderedSystem(
                self.matrix, y, root**2, self.alpha, self.omega, self.batch.intercept
            )
            coef, intercept = self._bordered.coef, self._bordered.intercept
        return np.multiply(y - intercept - dgemv(1, self.matrix.T, coef), self._root, out=self._residuals)

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        plain = self._from_factor(weights) if self._bordered is None else self._bordered.leverage()
        np.multiply(np.maximum(plain, 0), self._root**2, out=self._leverage)
        reweighting.delete_leverage(self.segments, self._leverage, weights, np.empty(1), None)
        return self._leverage

    def _from_factor(self, weights: Floats) -> Floats:
        overall = self._root**2 * weights
        inverse, faint = dtrtri(self._factor.T, lower=True)[0], np.flatnonzero(overall < FAINT)
        plain = (1 - self.alpha * np.einsum("ij,ij->j", inverse, inverse)) / np.maximum(overall, FAINT)
        if faint.size:
            known = dtrmm(1, inverse, (self.matrix[faint] * np.sqrt(overall)).T, lower=True, overwrite_b=True)
            plain[faint] = (self.matrix[faint, faint] - np.einsum("ij,ij->j", known, known)) / self.alpha
        if self.batch.intercept:
            plain += (1 - dgemv(1, self.matrix.T, self._ones)) ** 2 / (self.alpha * self._ones.sum())
        return plain
