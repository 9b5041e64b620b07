"""The choice of a quadratic penalty's strength, from one decomposition of the normal equations."""

import math
from contextlib import nullcontext
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dgemm, dtrmm
from scipy.linalg.lapack import dormqr, dpttrf, dsyevd, dsytrd

from robuststat._core import cholesky, reweighting
from robuststat._core.blas import one_blas_thread
from robuststat._core.design import NARROW_WIDTH, Design
from robuststat._core.segments import Segments, some
from robuststat.regression.batch import Floats, Mask, sample_size
from robuststat.regression.least_squares import LeastSquares

# Strengths are tried in quarter decades, from this far below the data's own to this far above.
DECADES_BELOW, DECADES_ABOVE = 6, 3
NEGLIGIBLE = 1e-12  # and one more, relative to the data's, that stands for no penalty
MAX_STRENGTHS = 80
STIFFEST = 1e10  # of a strength over the data's, up to which rounding leaves a tridiagonal system definite
SLACKEST = 1e-13  # and under which it only magnifies rounding, where columns depend on each other
BLAS_THREADS_FROM = 1000  # parameters. With fewer, its threads gain little, and then spin against ours.


@dataclass(frozen=True)
class TuningCurve:
    """The validation error at each penalty strength that was tried."""

    alphas: Floats
    errors: Floats
    caution: Floats | float = 1.0  # a factor on the errors that are too noisy to take at face value

    @property
    def best(self) -> float:
        """The strength of least error."""
        return float(self.alphas[np.fmin(self.errors * self.caution, np.inf).argmin()])


def _strengths(gram_diagonal: Floats, penalty_diagonal: Floats, per_decade: int) -> tuple[Floats, float]:
    """Return the strengths worth trying, and the one at which penalty and data weigh the same."""
    pairs = zip(gram_diagonal.tolist(), penalty_diagonal.tolist(), strict=True)
    ratios = [
        math.log10(data) - math.log10(penalty) for data, penalty in pairs if data > 0 < penalty < math.inf
    ]
    if not ratios:
        return np.ones(1), 1.0
    low, high = min(ratios) - DECADES_BELOW, max(ratios) + DECADES_ABOVE
    count = min(round((high - low) * per_decade) + 1, MAX_STRENGTHS)
    exponents = low + np.arange(-1, count) * ((high - low) / (count - 1))
    exponents[0] = min(ratios) + math.log10(NEGLIGIBLE)
    return 10**exponents, 10 ** (sum(ratios) / len(ratios))


def strengths(
    fit: LeastSquares, index: int, shape: Floats, weights: Floats, per_decade: int = 4
) -> tuple[Floats, float]:
    """Return the multiples of `shape` worth trying on one segment's Gram matrix, and their middle."""
    data, penalty = fit.gram[index].diagonal(), shape.diagonal()
    if fit.rotated is not None and penalty.any():
        data, penalty = data[penalty > 0].mean() * np.array([1, 1 / fit.rotated]), np.full(2, penalty.max())
    alphas, balance = _strengths(data, penalty, per_decade)
    # With no rows to spare the weakest interpolates, and its residuals are rounding error.
    return alphas[int(len(alphas) > 1 and np.count_nonzero(weights != 0) <= fit.design.width) :], balance


def leave_one_out(
    fit: LeastSquares, index: int, shape: Floats, weights: Floats, scored: Mask, far: Mask
) -> TuningCurve:
    """Find one segment's leave-one-out error under every multiple of the penalty `shape`.

    The normal equations must have been gathered with these weights. The errors of `far` rows
    are studentized, or they would be all that counts. With many rows for each parameter,
    every row is given the mean leverage, which needs no pass for each strength.
    """
    width = fit.design.width
    alphas, balance = strengths(fit, index, shape, weights)
    few_rows = len(weights) <= sample_size(width)
    alone = NARROW_WIDTH < width < BLAS_THREADS_FROM and not few_rows
    with one_blas_thread() if alone else nullcontext():
        pencil = _Pencil(fit.gram[index], balance * shape, fit.segments.workers)
        if few_rows:
            return TuningCurve(
                alphas, *_row_by_row(fit, index, pencil, alphas / balance, weights, scored, far)
            )
        return TuningCurve(alphas, _at_mean_leverage(fit, index, pencil, alphas / balance, weights))


class _Pencil:
    """A penalty in the coordinates, the columns of `upper`, in which gram + penalty is the identity."""

    def __init__(self, gram: Floats, penalty: Floats, workers: int) -> None:
        width, strength = len(gram), penalty.diagonal()
        segments, factor = Segments([width], workers), np.empty((1, width, width))
        cholesky.solve(segments, gram, penalty, None, factor, None, None)
        self.upper = factor[0].T
        # Dropped columns, and empty ones that the penalty ties to no other, get no share and no freedom.
        self._idle, empty = np.isinf(strength), gram.diagonal() == 0
        if some(empty):
            self._idle |= empty & (np.count_nonzero(penalty, axis=1) <= 1)
        if width > NARROW_WIDTH and np.count_nonzero(penalty != 0) == np.count_nonzero(strength):
            self._shares = np.empty((width, width), order="F")
            rows = Design(self.upper, segments, None, np.zeros(width), np.ones(width), False, keep=False)
            rows.gram(np.where(self._idle, 0, strength), None, self._shares.T, None)
        else:
            half = np.where(self._idle, 0, penalty) if some(self._idle) else penalty
            half = dtrmm(1, self.upper, half.T, side=1)
            self._shares = dtrmm(1, self.upper, half, trans_a=True, overwrite_b=True)

    def diagonalise(self) -> tuple[Floats, Floats]:
        """Return the coordinates in which the penalty is diagonal too, and that diagonal. Call it once."""
        share, vectors, _ = dsyevd(self._shares, overwrite_a=True)
        return dtrmm(1, self.upper, vectors, overwrite_b=True), np.minimum(np.maximum(share, 0), 1)

    def solve(self, moment: Floats, ratios: Floats) -> tuple[Floats, Floats, Floats]:
        """Fit with each multiple of the penalty, in place of `diagonalise`.

        Returns the first fit, how much larger the others' sums of squares are, and the degrees of freedom.
        """
        width = len(moment)
        banded = width > NARROW_WIDTH and ratios[-1] <= STIFFEST  # a third of the work
        if banded:
            mirrors, share, beside, sizes, _ = dsytrd(self._shares, 1, 32 * width)
            # A share rounded to over 1 can outweigh the weakest penalty, and only a diagonal can be clipped.
            banded = dpttrf(1 + 0.01 * ratios[0] - share, beside)[2] == 0
        if not banded:
            basis, share = self.diagonalise()
            beside = np.zeros(width - 1)
            fits, dof = cholesky.solve_tridiagonal(share, beside, np.einsum("ij,i", basis, moment), ratios)
            first = np.einsum("ij,j", basis, fits[0])
        else:
            mirrors = np.asfortranarray(mirrors[1:, :-1])

            def turned(x: Floats, way: str) -> Floats:
                return np.r_[x[0], dormqr("L", way, mirrors, sizes, x[1:, None], 1)[0][:, 0]]

            pull = turned(np.einsum("ij,i", self.upper, moment), "T")
            fits, dof = cholesky.solve_tridiagonal(share, beside, pull, ratios)
            first = np.einsum("ij,j", self.upper, turned(fits[0], "N"))
        # Sums are counted from the first fit's, as differences of large ones would cancel.
        move = fits - fits[0]
        other = move + 2 * ratios[0] * fits[0]
        crossed = np.einsum("ki,i->k", move[:, 1:] * other[:, :-1] + move[:, :-1] * other[:, 1:], beside)
        idle = np.count_nonzero(self._idle)
        return first, (move * (move - share * other)).sum(1) - crossed, dof - idle


def _at_mean_leverage(
    fit: LeastSquares, index: int, pencil: _Pencil, ratios: Floats, weights: Floats
) -> Floats:
    fit.coef[index], more, dof = pencil.solve(fit.moment[index], np.maximum(ratios, SLACKEST))
    only, span = np.arange(fit.segments.count) == index, slice(*fit.segments.offsets[index : index + 2])
    residuals, count = fit.design.residuals(fit.coef, fit.y, fit.residuals, only)[span], weights.sum()
    return (np.einsum("i,i,i", weights, residuals, residuals) + more) / count / (1 - dof / count) ** 2


def _row_by_row(
    fit: LeastSquares, index: int, pencil: _Pencil, ratios: Floats, weights: Floats, scored: Mask, far: Mask
) -> tuple[Floats, Floats | float]:
    """Return the mean squared errors, and the caution to put on them."""
    basis, share = pencil.diagonalise()
    give = 1 / ((1 - share)[:, None] + share[:, None] * ratios)
    rows, y = fit.design.dense(index)[scored], fit.y[slice(*fit.segments.offsets[index : index + 2])][scored]
    if not len(y):
        return np.zeros(len(ratios)), 1.0
    if some((weights := weights[scored]) != 1):
        rows *= np.sqrt(weights)[:, None]
        y *= np.sqrt(weights)
    rows = dgemm(1, rows.T, basis, trans_a=True)
    fitted = dgemm(1, rows, dgemm(1, basis, fit.moment[index], trans_a=True) * give)
    squares, left = reweighting.deleted_squares(y, fitted, dgemm(1, rows * rows, give), far[scored])
    return squares / len(y), _caution(left, len(y)) if 4 * len(basis) > 3 * len(y) else 1.0


def _caution(left: Floats, rows: int) -> Floats:
    """Mark up the errors of fits that leave under a quarter of the degrees of freedom.

    Their leave-one-out errors all stem from the few residuals that are left, and are small by luck
    often enough to choose a fit that nearly interpolates the noise.
    """
    return 1 + 2 * np.maximum(1 / np.maximum(left, 0.5) - 4 / rows, 0)
