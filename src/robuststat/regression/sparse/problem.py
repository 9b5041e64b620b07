"""Minimises ``|y - X @ b|**2 / 2 + l1 * norm(b) + l2 * |b|**2 / 2``.

The norm's own descent finds which coefficients are zero or equal, and Newton steps on that face finish
the job, however ill-conditioned X is. It ends when the conditions for a minimum hold.
"""

from functools import cached_property

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, dtrtrs

from robuststat.regression.batch import Floats
from robuststat.regression.sparse.norms import Descent, Face, Norm

EXACT, ROUGH = 1e-9, 1e-2  # the gradient's slack as a share of l1: for a result, and on the way to one
ROUNDING = 2e-14  # of a column's product with the residuals, relative to the terms that make it up
MAX_ROUNDS = 500
PASSES, MAX_PASSES = 10, 200  # of descent in the first round, and in any
WORK = 5e8  # multiplications in one call of a kernel, so that Ctrl-C is answered
NEWTON_STEPS, HALVINGS = 30, 8
WIDEST_NEWTON = 1000  # a face with more parameters, and over two a row, is left to the descent
JITTER = 1e-13  # on a singular face the step then runs along the null space, to the face's edge
STRIDE = 3.0  # from zero, the strength comes down by this factor at a time


def _factor(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the Cholesky factor of a semi-definite matrix scaled to a unit diagonal, and that scale."""
    diagonal = matrix.diagonal()
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    matrix = matrix * scale * scale[:, None]
    for jitter in JITTER * 100.0 ** np.arange(9):
        matrix.flat[:: len(matrix) + 1] = 1 + jitter
        factor, failed = dpotrf(matrix, lower=True)
        if not failed:
            break
    return factor, scale


class Problem:
    """One X and y, to be solved at any strengths."""

    def __init__(self, X: Floats, y: Floats, norm: Norm) -> None:
        self.X, self.y, self.norm = np.asfortranarray(X), np.ascontiguousarray(y), norm
        self.lengths = np.sqrt(np.einsum("ij,ij->j", X, X))
        self.size = float(np.sqrt(y @ y))

    @cached_property
    def ceiling(self) -> float:
        """An l1 at which nothing that is penalised enters the fit."""
        return self.norm.ceiling(self.X, self.y)

    @cached_property
    def _descend(self) -> Descent:
        return self.norm.descent(self.X, self.y)

    @cached_property
    def _svd(self) -> tuple[Floats, Floats, Floats]:
        left, lengths, right = np.linalg.svd(self.X, full_matrices=False)
        return self.y @ left, lengths, right

    def face(self, b: Floats, l1: float) -> Face:
        """Return the parameters that are free at b."""
        if l1:
            return self.norm.face(b)
        return Face(np.arange(len(b)), np.ones(len(b), np.intp), b, np.zeros(len(b)))

    def minimise(self, b: Floats, l1: float, l2: float, accuracy: float = EXACT) -> bool:
        """Move b to the minimum in place, and tell whether it got there."""
        if not l1:
            b[:] = self._ridge(l2)
            return True
        if not b.any():
            strength = self.ceiling / STRIDE
            while strength > max(STRIDE * l1, ROUNDING * self.ceiling):
                self._converge(b, strength, l2, ROUGH)
                strength /= STRIDE
        return self._converge(b, l1, l2, accuracy)

    def _ridge(self, l2: float) -> Floats:
        if l2:
            pull, lengths, right = self._svd
            return (pull * lengths / (lengths**2 + l2)) @ right
        scale = 1 / np.where(self.lengths > 0, self.lengths, np.inf)
        return np.linalg.lstsq(self.X * scale, self.y)[0] * scale

    def _converge(self, b: Floats, l1: float, l2: float, accuracy: float) -> bool:
        for turn in range(2 * MAX_ROUNDS):
            r = self.y - self.X @ b
            pull = r @ self.X - l2 * b
            slack = accuracy * l1 + ROUNDING * (self.size + self.lengths @ np.abs(b)) * self.lengths
            if self.norm.is_optimal(b, pull, slack, l1):
                return True
            if turn % 2:
                self._polish(b, r, l1, l2)
            else:
                passes = max(min(PASSES + 2 * turn, MAX_PASSES, int(WORK / self.X.size)), 1)
                self._descend(b, r, pull, slack, l1, l2, passes)
        return False

    def _polish(self, b: Floats, r: Floats, l1: float, l2: float) -> None:
        """Take Newton steps, going on from each edge that one runs into."""
        for _ in range(NEWTON_STEPS):
            face = self.norm.face(b)
            if not 0 < len(face.values) <= max(WIDEST_NEWTON, 2 * len(r)):
                return
            Z = face.design(self.X)
            factor, scale = _factor(face.add_hessian(Z.T @ Z, l1, l2))
            pull = r @ Z - l2 * face.sizes * face.values - l1 * face.slope
            step = scale * dpotrs(factor, scale * pull, lower=True)[0]
            before, trial = l1 * self.norm(b) + l2 * (b @ b) / 2, b.copy()
            for _ in range(HALVINGS):
                values = self.norm.advance(face, step)
                trial[face.columns] = np.repeat(values, face.sizes)
                change = Z @ (values - face.values)
                after = l1 * self.norm(trial) + l2 * (trial @ trial) / 2 + change @ (change / 2 - r)
                if after <= before * (1 + ROUNDING):
                    break
                step /= 4
            else:
                return
            b[:], r = trial, r - change
            if np.array_equal(values, face.values + step):
                return

    def leverage(self, face: Face, rows: Floats | None, l1: float, l2: float) -> Floats:
        """Return ``z @ inv(Hessian) @ z`` for each of `rows`, in the face's parameters, or of X."""
        Z = face.design(self.X)
        rows = Z if rows is None else rows
        if not Z.shape[1]:
            return np.zeros(len(rows))
        stiffness = face.stiffness(l1, l2)
        if Z.shape[1] > 2 * len(Z):
            # Work in the span of the rows, where the penalty is a ridge; what lies outside meets it alone.
            root = np.sqrt(np.maximum(stiffness, JITTER * np.einsum("ij,ij->j", Z, Z)) + 1e-200)
            Z, rows = Z / root, rows / root
            _, lengths, right = np.linalg.svd(Z, full_matrices=False)
            inside = rows @ right.T
            outside = rows - inside @ right
            return inside**2 @ (1 / (1 + lengths**2)) + np.einsum("ij,ij->i", outside, outside)
        factor, scale = _factor(face.add_hessian(Z.T @ Z, l1, l2))
        whitened = dtrtrs(factor, (rows * scale).T, lower=True)[0]
        return np.einsum("ij,ij->j", whitened, whitened)
