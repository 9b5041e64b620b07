"""The choice of alpha. Strengths come down from the ceiling until weaker ones hold no promise."""

from functools import cache

import numpy as np
from scipy.optimize import brentq

from robuststat.regression.batch import Floats, Mask, sample_size
from robuststat.regression.leave_one_out import TuningCurve
from robuststat.regression.sparse.problem import ROUGH
from robuststat.regression.sparse.solver import LARGEST, SparseSolver
from robuststat.regression.start import Start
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
UNLIKE = 2.0  # columns whose spreads differ by more are tried standardised too
BUDGET_DECADES = 12  # below the ceiling, beyond which a budget that is not spent counts as no limit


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


def tune_with_units(solver: SparseSolver, start: Start, folds: Folds | None) -> TuningCurve:
    """Tune, and choose between raw and standardised columns if the user left that open."""
    choices = [bool(solver.sparsity.standardize)]
    if solver.sparsity.standardize is None:
        spreads, scale = solver.spreads(start.typical), solver.batch.scale[0]
        spreads = spreads[spreads > 0] / scale[spreads > 0]
        if spreads.size and spreads.max() > UNLIKE * spreads.min():
            choices = [True, False]
    trials = []
    for standardize in choices:
        solver.set_units(start.typical, standardize)
        trials.append((tune(solver, start.weights, start.far, folds), standardize, solver.coef))
    curve, standardize, coef = min(trials, key=lambda trial: trial[0].errors.min())
    if standardize != solver.standardized:
        solver.set_units(start.typical, standardize)
        solver.alpha[0], solver.coef = curve.best, coef
    return curve


def alpha_for_budget(solver: SparseSolver, weights: Floats, budget: float) -> float:
    """Return the least alpha at which the penalty is within the budget."""

    def excess(alpha: float) -> float:
        solver.alpha[0] = alpha
        solver.solve(weights)
        return min(solver.penalty() / budget, 2) - 1

    if excess(0) <= 0:
        return 0.0
    solver.coef[:], excess = 0, cache(excess)  # the ends of the bracket must keep their signs
    high = solver.ceiling(solver.weigh(weights))
    while high < LARGEST and excess(high) > 0:  # a ridge shrinks without end
        high *= 10
    for _ in range(BUDGET_DECADES):
        if excess(high) <= 0 < excess(high / 10):
            return float(brentq(excess, high / 10, high, xtol=1e-12 * high))
        high /= 10
    return high
