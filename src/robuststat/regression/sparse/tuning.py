"""The choice of alpha. Strengths come down from the ceiling until weaker ones hold no promise."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from robuststat.regression.batch import SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER, Floats, Mask
from robuststat.regression.least_squares import TuningCurve
from robuststat.regression.sparse.problem import ROUGH
from robuststat.regression.sparse.solver import SparseSolver
from robuststat.regression.tuning import Folds

PER_DECADE, MAX_DECADES = 12, 24
SMOOTHING = 0.1  # decades
SATURATED = 0.9  # degrees of freedom for each row, beyond which leverage says little
RISE, EXTRA_DOF = (
    1.1,
    5,
)  # a fit overfits if it has this much more error than the best, and half again its dof
UNEVEN = 10.0  # but columns this much shorter than others enter late, so the error may fall again
STRIKING = 6.0  # a column is still wanted if it would gain 2 log(columns) + this many noise variances
SETTLED = 1e-5  # if none would gain this many, weaker penalties change nothing
EXACT_FIT = 1e-14  # of the labels' sum of squares


def _smoothed(errors: Floats, width: float) -> Floats:
    """Average out the jumps that leverage makes whenever a column enters."""
    return np.exp(gaussian_filter1d(np.log(np.maximum(errors, 1e-300)), width, mode="nearest"))


class _HeldOut:
    """The mean squared error on the test rows of some folds, each warm from its last fit."""

    def __init__(self, solver: SparseSolver, weights: Floats, scored: Mask, folds: Folds) -> None:
        self.solver, self.buffer = solver, np.empty(len(weights))
        self.folds = [
            (solver.weigh(weights * train), test & scored, np.zeros(len(solver.coef)))
            for train, test in folds
            if weights[train].any() and scored[test].any()
        ]

    def error(self, alpha: float) -> float:
        squares = []
        for posed, test, coef in self.folds:
            posed.problem.minimise(coef, *self.solver.strengths(posed, alpha), ROUGH)
            squares.append(self.solver.residuals_of(posed, coef, self.buffer)[test] ** 2)
        return float(np.concatenate(squares).mean())


def tune(
    solver: SparseSolver, weights: Floats, far: Mask, folds: Folds | None = None, per_decade: int = PER_DECADE
) -> TuningCurve:
    """Find the errors on the rows of positive weight that are not far, and leave the solver at the best.

    Without folds, a row's error is its residual when it is left out and the active set stays as it is.
    With many rows for each parameter, all are given the mean leverage.
    """
    scored = (weights > 0) & ~far
    scored = scored if scored.any() else weights > 0
    held_out = None if folds is None else _HeldOut(solver, weights, scored, folds)
    posed, count = solver.weigh(weights), float(weights.sum())
    problem, coef = posed.problem, solver.coef
    many = count > max(SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER * solver.batch.width)
    alphas = solver.ceiling(posed) * 10 ** -(np.arange(MAX_DECADES * per_decade) / per_decade)
    scale = 1 / np.where(problem.lengths > 0, problem.lengths, np.inf)
    varying = problem.lengths[problem.lengths > 0]
    even = not varying.size or np.quantile(varying, 0.9) < UNEVEN * np.quantile(varying, 0.1)
    coef[:] = 0
    errors: list[float] = []
    least, best_dof, best_coef = np.inf, 0.0, coef.copy()
    for alpha in alphas:
        l1, l2 = solver.strengths(posed, alpha)
        problem.minimise(coef, l1, l2, ROUGH)
        r = problem.y - problem.X @ coef
        if many:
            dof = solver.first + problem.leverage(problem.face(coef, l1), None, l1, l2).sum()
            error = r @ r / count / (1 - dof / count) ** 2
        else:
            solver.alpha[0] = alpha
            deleted = solver.residuals_of(posed, coef, solver.residuals) * (
                1 + weights * solver.leverage(weights)
            )
            dof, error = solver.dof[0], np.mean((weights * deleted**2)[scored])
        if held_out is not None and held_out.folds:
            error = held_out.error(alpha)
        errors.append(error)
        if error < least:
            least, best_dof, best_coef = error, dof, coef.copy()
        gain, variance = np.square(r @ problem.X * scale).max(), r @ r / max(count - dof, 1)
        overfits = even and error > RISE * least and dof > best_dof + max(EXTRA_DOF, best_dof / 2)
        promising = 2 * np.log(len(coef)) + STRIKING if overfits else SETTLED
        if gain <= promising * variance or r @ r <= EXACT_FIT * problem.size**2:
            break
        if dof > SATURATED * count and count <= solver.batch.width:
            break
    curve = TuningCurve(alphas[: len(errors)], np.array(errors))
    if held_out is None and not many:
        curve = TuningCurve(curve.alphas, _smoothed(curve.errors, SMOOTHING * per_decade))
    solver.alpha[0], coef[:] = curve.best, best_coef
    return curve
