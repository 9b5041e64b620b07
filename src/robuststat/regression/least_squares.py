"""Weighted, penalised least squares for a block of regressions, and the choice of a penalty's strength."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.blas import dgemm, dtrmm
from scipy.linalg.lapack import dsyevd

from robuststat._core import cholesky, reweighting
from robuststat._core.design import Design
from robuststat._core.segments import Segments
from robuststat.regression.batch import SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER, Floats, Mask

# Strengths are tried in quarter decades, from this far below the data's own to this far above.
DECADES_BELOW, DECADES_ABOVE = 6, 3
NEGLIGIBLE = 1e-12  # and one more, relative to the data's, that stands for no penalty
MAX_STRENGTHS = 80
REMEMBER = 20_000  # entries of a design, from which comparing weights is cheaper than a pass


@dataclass(frozen=True)
class TuningCurve:
    """The validation error at each penalty strength that was tried."""

    alphas: Floats
    errors: Floats
    caution: Floats | float = 1.0  # a factor on the errors that are too noisy to take at face value

    @property
    def best(self) -> float:
        """The strength of least error."""
        errors = self.errors * self.caution
        return float(self.alphas[np.argmin(np.where(np.isnan(errors), np.inf, errors))])


def strengths(gram_diagonal: Floats, penalty_diagonal: Floats, per_decade: int = 4) -> tuple[Floats, float]:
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


class LeastSquares:
    """Solves ``min sum(weights * (y - A @ coef)**2) + coef @ penalty @ coef`` for each segment.

    Methods update only the `active` segments, and return buffers that the next call overwrites.
    `rotated` says that the penalised columns are an arbitrary rotation of others, whose sums of squares
    span that ratio; the strengths to try then depend only on what a rotation leaves alone.
    """

    def __init__(self, design: Design, y: Floats, rotated: float | None = None) -> None:
        self.rotated = rotated
        self.design, self.y, self.segments = design, y, design.segments
        count, width = self.segments.count, design.width
        self.penalty: Floats | None = None
        self._gathered: tuple[Floats, Mask] | None = None
        self.gram, self.factor = np.zeros((count, width, width)), np.zeros((count, width, width))
        self.moment, self.coef, self.dof = np.zeros((count, width)), np.zeros((count, width)), np.zeros(count)
        self.residuals, self.last_leverage = np.zeros(len(y)), np.zeros(len(y))

    def gather(self, weights: Floats, active: Mask | None = None) -> None:
        """Form the normal equations, unless they are those of the same 0/1 weights as last time."""
        last = self._gathered
        if last is not None and last[0] is self.y and np.array_equal(weights, last[1]):
            return
        self.design.gram(weights, self.y, self.gram, self.moment, active)
        self._gathered = None
        if (
            self.segments.count == 1
            and (active is None or active[0])
            and weights.size * self.design.width > REMEMBER
        ):
            self._gathered = self.y, weights.astype(bool)
            if not np.array_equal(weights, self._gathered[1]):
                self._gathered = None

    def solve(self, weights: Floats | None, active: Mask | None = None) -> Floats:
        """Fit and return the residuals. Without weights, reuse the last normal equations."""
        if weights is not None:
            self.gather(weights, active)
        cholesky.solve(self.segments, self.gram, self.penalty, self.moment, self.factor, self.coef, active)
        return self.design.residuals(self.coef, self.y, self.residuals, active)

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Return the deleted leverage in the last fit, which had these weights, and update `dof`."""
        self.design.leverage(self.factor, self.last_leverage, active)
        reweighting.delete_leverage(self.segments, self.last_leverage, weights, self.dof, active)
        return self.last_leverage

    def studentize(self, weights: Floats, out: Floats, active: Mask | None = None) -> Floats:
        """Fit, and fill `out` with each row's error when it is left out, over that error's relative sd."""
        residuals, leverage = self.residuals, self.last_leverage
        self.gather(weights, active)
        cholesky.solve(self.segments, self.gram, self.penalty, self.moment, self.factor, self.coef, active)
        self.design.apply(self.coef, self.y, residuals, self.factor, leverage, active)
        reweighting.delete_leverage(self.segments, leverage, weights, self.dof, active)
        ones = np.ones(self.segments.count)
        return reweighting.badness(self.segments, residuals, weights, leverage, ones, None, None, out, active)

    def refine(self, weights: Floats) -> None:
        """Win back the digits that forming the normal equations lost."""
        gradient, step = np.empty_like(self.coef), np.empty_like(self.coef)
        self.design.gram(weights, self.residuals, None, gradient)
        if self.penalty is not None:
            gradient -= (np.where(np.isinf(self.penalty), 0, self.penalty) * self.coef[:, None]).sum(2)
        cholesky.solve(self.segments, None, None, gradient, self.factor, step, None)
        self.coef += step
        self.design.residuals(self.coef, self.y, self.residuals)

    def strengths(
        self, index: int, shape: Floats, weights: Floats, per_decade: int = 4
    ) -> tuple[Floats, float]:
        """Return the multiples of `shape` worth trying on one segment's Gram matrix, and their middle."""
        data, penalty = self.gram[index].diagonal(), shape.diagonal()
        if self.rotated is not None and penalty.any():
            data, penalty = (
                data[penalty > 0].mean() * np.array([1, 1 / self.rotated]),
                np.full(2, penalty.max()),
            )
        alphas, balance = strengths(data, penalty, per_decade)
        # With no rows to spare the weakest interpolates, and its residuals are rounding error.
        return alphas[int(len(alphas) > 1 and np.count_nonzero(weights) <= self.design.width) :], balance

    def leave_one_out(
        self, index: int, shape: Floats, weights: Floats, scored: Mask, far: Mask
    ) -> TuningCurve:
        """Find one segment's leave-one-out error under every multiple of the penalty `shape`.

        The normal equations must have been gathered with these weights. The errors of `far` rows
        are studentized, or they would be all that counts. With many rows for each parameter,
        every row is given the mean leverage, which needs no pass for each strength.
        """
        gram, width = self.gram[index], self.design.width
        alphas, balance = self.strengths(index, shape, weights)
        basis, share = _common_basis(gram, balance * shape)
        stiffness = (1 - share)[:, None] + share[:, None] * (alphas / balance)
        pull = dgemm(1, basis, self.moment[index], trans_a=True)
        span = slice(*self.segments.offsets[index : index + 2])

        if len(weights) <= max(SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER * width):
            root = np.sqrt(weights[scored])[:, None]
            rows = dgemm(1, (self.design.dense(index)[scored] * root).T, basis, trans_a=True)
            errors = dgemm(-1, rows, pull / stiffness)
            errors += self.y[span][scored, None] * root
            slack = dgemm(-1, rows * rows, 1 / stiffness)
            slack += 1
            errors /= np.maximum(slack, 1e-12, out=slack)
            caution = _caution(slack) if 4 * width > 3 * len(root) > 0 else 1.0
            if (far := far[scored]).any():
                errors[far] *= np.sqrt(slack[far, :1])
            return TuningCurve(alphas, np.einsum("ij,ij->j", errors, errors) / max(len(root), 1), caution)

        # Errors are counted from those of the weakest fit, as differences of large sums would cancel.
        coef, data = pull / stiffness, (1 - share)[:, None]
        self.coef[index] = dgemm(1, basis, coef[:, 0])[:, 0]
        only = np.arange(self.segments.count) == index
        residuals = self.design.residuals(self.coef, self.y, self.residuals, only)[span]
        move, slope = coef - coef[:, :1], (alphas[0] / balance) * share[:, None] * coef[:, :1]
        squares = np.einsum("i,i,i", weights, residuals, residuals) + (move * (data * move - 2 * slope)).sum(
            0
        )
        count = weights.sum()
        return TuningCurve(alphas, squares / count / (1 - (data / stiffness).sum(0) / count) ** 2)


def _caution(slack: Floats) -> Floats:
    """Mark up the errors of fits that leave under a quarter of the degrees of freedom.

    Their leave-one-out errors all stem from the few residuals that are left, and are small by luck
    often enough to choose a fit that nearly interpolates the noise.
    """
    left = np.maximum(slack.sum(0), 0.5)
    return 1 + 2 * np.maximum(1 / left - 4 / len(slack), 0)


_ONE = Segments([1], 1)


def _common_basis(gram: Floats, penalty: Floats) -> tuple[Floats, Floats]:
    """Return columns that make gram + penalty the identity and the penalty diagonal, and that diagonal."""
    factor = np.empty((1, *gram.shape))
    cholesky.solve(_ONE, gram, penalty, None, factor, None, None)
    upper = factor[0].T
    whitened = dtrmm(1, upper, np.where(np.isinf(penalty), 0, penalty).T, side=1, overwrite_b=True)
    whitened = dtrmm(1, upper, whitened, trans_a=True, overwrite_b=True)
    # Dropped and empty columns count as all penalty, which keeps them out of the degrees of freedom.
    idle = np.flatnonzero((gram.diagonal() == 0) | (penalty.diagonal() == np.inf))
    whitened[idle, idle] = 1
    share, vectors, _ = dsyevd(whitened, overwrite_a=True)
    return dtrmm(1, upper, vectors, overwrite_b=True), np.minimum(np.maximum(share, 0), 1)
