"""The choice of alpha. Strengths come down from the ceiling until weaker ones hold no promise."""

import numpy as np

from robuststat.regression.batch import Floats, Mask, sample_size
from robuststat.regression.least_squares import TuningCurve
from robuststat.regression.sparse.problem import ROUGH
from robuststat.regression.sparse.solver import SparseSolver
from robuststat.regression.tuning import Folds

PER_DECADE, MAX_DECADES = 12, 24
FOLDS = 5
CAUTION = 2.0  # standard errors added to leave-one-out's log, or a near interpolation wins by luck
SATURATED = 0.9  # degrees of freedom for each row, beyond which leverage says little
RISE, EXTRA_DOF = (
    1.1,
    5,
)  # a fit overfits if it has this much more error than the best, and half again its dof
UNEVEN = 10.0  # but columns this much shorter than others enter late, so the error may fall again
STRIKING = 6.0  # a column is still wanted if it would gain 2 log(columns) + this many noise variances
SETTLED = 1e-5  # if none would gain this many, weaker penalties change nothing
EXACT_FIT = 1e-14  # of the labels' sum of squares


def _has_many_rows(solver: SparseSolver, weights: Floats) -> bool:
    return bool(weights.sum() > sample_size(solver.batch.width))


def default_folds(solver: SparseSolver, weights: Floats) -> Folds | None:
    """Deal the rows out in the order of their labels, so that their own order does not matter.

    Leverage jumps whenever a column enters, which now and then misleads leave-one-out by a wide margin.
    With many rows it does not, and no folds are needed.
    """
    rows = np.flatnonzero(weights)
    if _has_many_rows(solver, weights) or len(rows) < 2 * FOLDS:
        return None
    fold = np.full(len(weights), -1)
    fold[rows[np.argsort(solver.batch.labels[rows], kind="stable")]] = np.arange(len(rows)) % FOLDS
    return [(fold != k, fold == k) for k in range(FOLDS)]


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
    many = _has_many_rows(solver, weights)
    alphas = solver.ceiling(posed) * 10 ** -(np.arange(MAX_DECADES * per_decade) / per_decade)
    scale = 1 / np.where(problem.lengths > 0, problem.lengths, np.inf)
    varying = problem.lengths[problem.lengths > 0]
    even = not varying.size or np.quantile(varying, 0.9) < UNEVEN * np.quantile(varying, 0.1)
    # Columns that work only together enter late too, and least squares tells whether there are any.
    unpenalised, spare = np.inf, count - solver.batch.width
    if spare > EXTRA_DOF:
        problem.minimise(coef, 0, 0)
        unpenalised = np.square(problem.y - problem.X @ coef).sum() * count / spare**2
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
            error *= np.exp(CAUTION * np.sqrt(2 / max(count - dof, 0.1)))
        if held_out is not None and held_out.folds:
            error = held_out.error(alpha)
        errors.append(error)
        if error < least:
            least, best_dof, best_coef = error, dof, coef.copy()
        gain, variance = np.square(r @ problem.X * scale).max(), r @ r / max(count - dof, 1)
        overfits = (
            even and min(error, unpenalised) > RISE * least and dof > best_dof + max(EXTRA_DOF, best_dof / 2)
        )
        promising = 2 * np.log(len(coef)) + STRIKING if overfits else SETTLED
        if gain <= promising * variance or r @ r <= EXACT_FIT * problem.size**2:
            break
        if dof > SATURATED * count and count <= solver.batch.width:
            break
    curve = TuningCurve(alphas[: len(errors)], np.array(errors))
    solver.alpha[0], coef[:] = curve.best, best_coef
    return curve
