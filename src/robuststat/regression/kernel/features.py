"""The Nyström approximation, which turns a kernel fit into a linear one."""

import numpy as np
from scipy.linalg import solve_triangular
from scipy.linalg.blas import dgemm, dtrsm
from scipy.linalg.lapack import dpstrf

from robuststat._core.design import Design
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.kernel.similarity import Gram, blocks
from robuststat.regression.least_squares import LeastSquares
from robuststat.regression.leave_one_out import TuningCurve, leave_one_out

CANDIDATES = 100  # landmarks drawn at a time
EXPLAINED = 1e-12  # a row needs no landmark once this share of the usual diagonal entry is left
WEAKEST_PIVOT = 1e-4  # of a draw's strongest; weaker ones would magnify rounding in the other rows
INDEFINITE = 1e-5  # a diagonal entry overshot by this share is no rounding error
LEAST_ALPHA = 1e-11  # of the matrix's trace; under it the dual coefficients are mostly rounding error
# Each decade under this share of the trace counts as half a parameter. Errors differ little along the valley
# of small gamma and tiny alpha, and its far end is ill-conditioned and extrapolates wildly.
MODERATE_ALPHA = 1e-3


class Features:
    """Columns F with ``F @ F.T`` near the kernel matrix, by randomly pivoted Cholesky factorisation.

    Landmarks are drawn from the `eligible` rows in proportion to what is left of their diagonal entries.
    `complete` says that nothing is left, and `definite` that the kernel showed no negative eigenvalue.
    """

    def __init__(self, gram: Gram, eligible: Mask, most: int, seed: int) -> None:
        rng, size, diagonal = np.random.default_rng(seed), len(gram), gram.diagonal
        most = min(most, size)
        columns = np.zeros((size, most), order="F")  # those never reached take no memory
        left, usual = diagonal * eligible, np.abs(diagonal[eligible]).mean()
        self.diagonal, self.landmarks = diagonal, np.empty(0, np.intp)
        self.definite = bool(left.min() >= 0 and (usual > 0 or not gram.block(slice(1), slice(None)).any()))
        while self.definite and (rank := len(self.landmarks)) < most:
            open_ = np.flatnonzero(left > EXPLAINED * np.maximum(diagonal, usual))
            if not open_.size:
                break
            drawn = open_[np.argsort(rng.exponential(size=open_.size) / left[open_])[:CANDIDATES]]
            known = columns[drawn, :rank]
            rest = gram.block(drawn, drawn) - dgemm(1, known, known, trans_b=True)
            least = max(WEAKEST_PIVOT * rest.diagonal().max(), EXPLAINED * usual / 2)
            factor, order, count, _ = dpstrf(rest, tol=least, lower=True)
            count = min(count, most - rank)
            if not count:
                left[drawn] = 0
                continue
            chosen, new = drawn[order[:count] - 1], columns[:, rank : rank + count]
            for part in blocks(size, count):
                new[part] = gram.block(part, chosen)
            if rank:
                dgemm(-1, columns[:, :rank], columns[chosen, :rank], 1, new, trans_b=True, overwrite_c=True)
            dtrsm(1, factor[:count, :count], new, side=1, lower=True, trans_a=True, overwrite_b=True)
            left -= np.einsum("ij,ij->i", new, new) * eligible
            left[chosen] = 0
            self.definite = bool((left >= -INDEFINITE * np.maximum(diagonal, usual)).all())
            if self.definite:
                self.landmarks = np.r_[self.landmarks, chosen]
        self.complete = self.definite and bool((left <= EXPLAINED * np.maximum(diagonal, usual)).all())
        self.columns = columns[:, : len(self.landmarks)] if len(self.landmarks) else np.zeros((size, 1))


class FeatureSolver:
    """Ridge regression on `Features`, in the units of a batch."""

    def __init__(self, features: Features, batch: Batch) -> None:
        self.features, self.batch, self.segments = features, batch, batch.segments
        zeros = np.zeros((1, features.columns.shape[1]))
        design = Design(features.columns, batch.segments, None, zeros, zeros + 1, batch.intercept, batch.root)
        self.fit = LeastSquares(design, batch.y, rotated=1e4)
        self._shape = np.diag(np.arange(design.width) >= batch.intercept).astype(np.float64)
        self.alpha = 1.0

    def solve(self, weights: Floats, active: Mask | None = None) -> Floats:
        self.fit.penalty = self.alpha * self._shape[None]
        return self.fit.solve(weights, active)

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        return self.fit.leverage(weights, active)

    def tune(self, keep: Mask) -> TuningCurve:
        """Adopt the alpha of least leave-one-out error on these rows, and return all the errors."""
        weights = keep.astype(np.float64)
        self.fit.gather(weights)
        curve = leave_one_out(self.fit, 0, self._shape, weights, keep, np.zeros_like(keep))
        trace = self.features.diagonal[keep].sum()
        usable = curve.alphas >= min(LEAST_ALPHA * trace, curve.alphas[-1])
        alphas = curve.alphas[usable]
        decades = np.log10(np.maximum(MODERATE_ALPHA * trace / alphas, 1))
        curve = TuningCurve(alphas, curve.errors[usable] * (1 + decades / keep.sum()))
        self.alpha = curve.best
        return curve

    def coefficients(self) -> tuple[float, Floats]:
        """Return the last fit's intercept, and the coefficient of each landmark's kernel."""
        first, coef, features = int(self.batch.intercept), self.fit.coef[0], self.features
        if not len(features.landmarks):
            return first * coef[0], np.empty(0)
        triangle = features.columns[features.landmarks]
        return first * coef[0], solve_triangular(triangle, coef[first:], lower=True, trans="T")
