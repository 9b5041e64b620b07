"""The solver for linear models with a sparse penalty. Its leverage is that of the active set."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpstrf

from robuststat._core import reweighting
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.sparse.norms import Norm
from robuststat.regression.sparse.problem import EXACT, Problem

TALL = 4  # rows for each parameter, from which a root of the Gram matrix stands in for them
CONSTANT = 1e-13  # a column is constant if centring leaves less than this share of its squares
RIDGE_CEILING = 1e3  # without an l1 part, strengths start at this multiple of the largest variance
UNLIKE_MADS = 4.0  # the start standardises columns whose MADs differ by more; a smaller ratio may be chance
LARGEST = 1e150  # of a strength in working units; its square must be finite


@dataclass(frozen=True)
class Sparsity:
    """A user's penalty: ``l1_ratio * norm(b) + (1 - l1_ratio) * |b|**2 / 2``.

    With `standardize` None, tuning decides.
    """

    norm: Norm
    l1_ratio: float = 1.0
    standardize: bool | None = True


@dataclass(frozen=True)
class Weighted:
    """The problem under one set of weights, with the means that were taken out of it."""

    weights: Floats
    problem: Problem
    total: float
    centre: Floats
    label_centre: float


def _root(gram: Floats) -> Floats:
    """Return a matrix with no more rows than columns, whose Gram matrix this is."""
    lengths = np.sqrt(gram.diagonal())
    scale = 1 / np.where(lengths > 0, lengths, np.inf)
    factor, pivots, rank, _ = dpstrf(gram * scale * scale[:, None])
    root = np.zeros((max(rank, 1), len(gram)))
    root[:rank, pivots - 1] = np.triu(factor[:rank])
    return root * lengths


class SparseSolver:
    """Fits a batch of one segment. `coef` is in working units, and each fit starts from the last."""

    def __init__(self, batch: Batch, sparsity: Sparsity) -> None:
        self.batch, self.segments, self.design, self.sparsity = batch, batch.segments, batch.design, sparsity
        rows, self.first = batch.segments.total, int(batch.intercept)
        self.columns = batch.design.dense(0)[:, self.first :]
        self.ones = np.ones(rows) if batch.root is None else batch.root  # the intercept's column
        self.alpha, self.dof, self.converged = np.zeros(1), np.zeros(1), True
        self.residuals, self.last_leverage = np.zeros(rows), np.zeros(rows)
        standardize, scale = sparsity.standardize, batch.scale[batch.scale > 0]
        if standardize is None:
            standardize = bool(scale.size and scale.max() > UNLIKE_MADS * scale.min())
        self.set_units(None, standardize)

    @property
    def fit(self) -> Self:
        """What holds the residuals and the degrees of freedom."""
        return self

    def spreads(self, members: Floats) -> Floats:
        """Return each column's sd over these rows, in the batch's units."""
        X, _, total, _, _ = self.centred(members)
        return np.sqrt(np.einsum("ij,ij->j", X, X) / total)

    def set_units(self, members: Floats | None, standardize: bool) -> None:
        """Give the columns the penalty's units: raw, their sd over `members`, or without those their MAD."""
        unit = np.where(self.batch.scale[0] > 0, self.batch.scale[0], 1)
        if standardize:
            unit = np.ones(len(unit)) if members is None else self.spreads(members)
            unit[unit == 0] = 1
        self.standardized = standardize
        self._common = float(np.median(unit))  # taken out, so that squares stay finite in any units
        self.stretch = self._common / unit
        self.coef, self.offset = np.zeros(len(unit)), 0.0
        self._last: Weighted | None = None

    def centred(self, weights: Floats) -> tuple[Floats, Floats, float, Floats, float]:
        """Return the weighted columns and labels less their means, the total weight, and those means."""
        rows = np.flatnonzero(weights)
        X, y, ones, weights = self.columns[rows], self.batch.y[rows], self.ones[rows], weights[rows]
        total = max(float(weights @ ones**2), 1e-300)
        shares, root = weights * ones * (self.first / total), np.sqrt(weights)
        centre, label_centre = shares @ X, float(shares @ y)
        X -= ones[:, None] * centre
        X *= root[:, None]
        X[:, np.einsum("ij,ij->j", X, X) <= CONSTANT**2 * total * centre**2] = 0
        return X, (y - ones * label_centre) * root, total, centre, label_centre

    def _compressed(self, weights: Floats) -> tuple[Floats, Floats, float, Floats, float]:
        """Return what `centred` does, with about as many rows as columns."""
        width, y = self.batch.width, self.batch.y
        gram, moment = np.zeros((1, width, width)), np.zeros((1, width))
        self.design.gram(weights, y, gram, moment, None)
        joint = np.block([[gram[0], moment.T], [moment, np.einsum("i,i,i", weights, y, y)]])
        total = max(float(weights @ self.ones**2), 1e-300)
        centre = joint[0, 1:] / total if self.first else np.zeros(width + 1)
        joint = joint[self.first :, self.first :] - total * np.outer(centre, centre)
        varies = joint.diagonal() > CONSTANT * total * centre**2
        root = _root(joint * varies * varies[:, None])
        return root[:, :-1], root[:, -1], total, centre[:-1], float(centre[-1])

    def weigh(self, weights: Floats) -> Weighted:
        """Pose the problem under these weights."""
        if self._last is not None and np.array_equal(weights, self._last.weights):
            return self._last
        tall = np.count_nonzero(weights) > TALL * self.batch.width
        X, y, total, centre, label_centre = (self._compressed if tall else self.centred)(weights)
        if not len(y):
            X, y = np.zeros((1, len(centre))), np.zeros(1)
        X *= self.stretch
        self._last = Weighted(weights.copy(), Problem(X, y, self.sparsity.norm), total, centre, label_centre)
        return self._last

    def strengths(self, posed: Weighted, alpha: float) -> tuple[float, float]:
        """Return l1 and l2 in working units."""
        ratio, strength = self.sparsity.l1_ratio, float(alpha) * self._common
        l1 = strength * ratio * float(self.batch.label_scale[0]) * posed.total if ratio else 0.0
        l2 = strength * (1 - ratio) * self._common * posed.total if ratio < 1 else 0.0
        return min(l1, LARGEST), min(l2, LARGEST)

    def ceiling(self, posed: Weighted) -> float:
        """Return the largest alpha worth trying."""
        (l1, l2), problem = self.strengths(posed, 1), posed.problem
        top = problem.ceiling / l1 if l1 else RIDGE_CEILING * float(problem.lengths.max()) ** 2 / l2
        return top if 0 < top < np.inf else 1.0

    def penalty(self) -> float:
        """Return what alpha multiplies at the last fit, in the user's units."""
        b, ratio = self.coef * (self._common / self.batch.label_scale[0]), self.sparsity.l1_ratio
        with np.errstate(over="ignore"):
            return float(ratio * self.sparsity.norm(b) + ((1 - ratio) * b) @ b / 2)

    def residuals_of(self, posed: Weighted, coef: Floats, out: Floats) -> Floats:
        """Fill `out` with every row's residual under these coefficients."""
        slopes = coef * self.stretch
        both = np.concatenate([[posed.label_centre - posed.centre @ slopes], slopes])
        return self.design.residuals(both[None, 1 - self.first :], self.batch.y, out)

    def solve(self, weights: Floats, active: Mask | None = None, accuracy: float = EXACT) -> Floats:
        posed, self.offset = self.weigh(weights), 0.0
        self.converged = posed.problem.minimise(self.coef, *self.strengths(posed, self.alpha[0]), accuracy)
        return self.residuals_of(posed, self.coef, self.residuals)

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        posed = self.weigh(weights)
        l1, l2 = self.strengths(posed, self.alpha[0])
        face = posed.problem.face(self.coef, l1)
        used = face.columns
        rows = (self.columns[:, used] - self.ones[:, None] * posed.centre[used]) * self.stretch[used]
        self.last_leverage[:] = posed.problem.leverage(face, face.merge(rows), l1, l2)
        self.last_leverage += self.ones**2 * (self.first / posed.total)
        reweighting.delete_leverage(self.segments, self.last_leverage, weights, self.dof, None)
        return self.last_leverage

    def studentize(self, weights: Floats, out: Floats, active: Mask | None = None) -> Floats:
        """Fit, and fill `out` with each row's error when it is left out, over that error's relative sd."""
        residuals, leverage = self.solve(weights), self.leverage(weights)
        return reweighting.badness(
            self.segments, residuals, weights, leverage, np.ones(1), None, None, out, None
        )

    def move_intercept(self, shift: Floats) -> None:
        """Raise the fitted values."""
        self.offset += float(shift[0])
        self.residuals -= shift[0] * self.ones

    def coefficients(self, weights: Floats) -> tuple[float, Floats]:
        """Return the last fit's intercept and slopes in the user's units. It had these weights."""
        batch, posed, slopes = self.batch, self.weigh(weights), self.coef * self.stretch
        at_centre = (posed.label_centre + self.offset - posed.centre @ slopes) / batch.label_scale[0]
        if self.standardized:
            slopes = slopes * batch.scale[0] / batch.label_scale[0]
        else:  # one factor for all, so that fused coefficients stay exactly equal
            slopes = self.coef * (self._common / batch.label_scale[0])
        return float(batch.label_centre[0] + at_centre - batch.centre[0] @ slopes), slopes + 0.0
