"""Columns that stand in for many more: as many as there are rows, with the same inner products of rows."""

import numpy as np
from scipy.linalg import qr
from scipy.linalg.lapack import dpotrf, dtrtri

from robuststat._core.design import Design
from robuststat._core.segments import Segments
from robuststat.regression.batch import Floats, Mask

# Where the other rows leave less than this share of one's squares, inner products would lose too many digits.
LEAST_NEW = 1e-5

# Two matrices whose product has orthonormal columns, the second perhaps None, and X times that product.
_Found = tuple[Floats, Floats | None, Floats]


class RowSpan:
    """Ridge on the first `size` of `columns` is ridge on ``X * stretch``; the others are X's `free` columns.

    X is overwritten.
    """

    def __init__(self, X: Floats, stretch: Floats, free: Mask, workers: int) -> None:
        unpenalised = X[:, free]
        X *= stretch
        self._stretch, self._free = stretch, free
        found = self._by_cholesky(X, workers) or self._by_qr(X)
        self._directions, self._mixing, lower = found
        self.size, self.columns = lower.shape[1], np.concatenate([lower, unpenalised], axis=1)

    @staticmethod
    def _by_cholesky(X: Floats, workers: int) -> _Found | None:
        rows, count = X.shape
        products, zeros = np.empty((rows, rows)), np.zeros(rows)
        design = Design(X.T, Segments([count], workers), None, zeros, zeros + 1, False, keep=False)
        design.gram(np.ones(count), None, products, None)
        squares = products.diagonal().copy()
        lower, failed = dpotrf(products.T, lower=True, overwrite_a=True)
        if failed or not squares.max() < 1e190:  # a design clamps its values
            return None
        inverse = dtrtri(lower, lower=True)[0]
        sound = (LEAST_NEW * squares * np.einsum("ij,ij->j", inverse, inverse) < 1).all()
        return (X.T, inverse.T, lower) if sound else None

    @staticmethod
    def _by_qr(X: Floats) -> _Found:
        directions, triangle = qr(X.T, overwrite_a=True, mode="economic", check_finite=False)
        return directions, None, triangle.T

    def lift(self, coef: Floats) -> Floats:
        """Return the slopes on X that make the same predictions as these on `columns`."""
        spanned = coef[: self.size]
        if self._mixing is not None:
            spanned = np.einsum("ij,j->i", self._mixing, spanned)
        slopes = np.einsum("ij,j->i", self._directions, spanned) * self._stretch
        slopes[self._free] = coef[self.size :]
        return slopes
