"""Cross-validation inside one regression. A held-out row is a row of weight zero."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeAlias

import numpy as np

from robuststat.regression.batch import Floats, Mask
from robuststat.regression.leave_one_out import TuningCurve
from robuststat.regression.linear import LinearSolver
from robuststat.regression.loop import Loop
from robuststat.regression.start import Start

Folds: TypeAlias = Sequence[tuple[Mask, Mask]]


def _training_start(start: Start, train: Mask) -> Start:
    fixed = np.where(train, np.nan if start.fixed is None else start.fixed, 0)
    return replace(start, weights=start.weights * train, keep=start.keep & train, fixed=fixed)


def validate_alpha(solver: LinearSolver, start: Start, folds: Folds) -> TuningCurve:
    """Find the mean squared error on held-out rows of the start, rebuilding the penalty in each fold."""
    alphas = solver.alphas(start.weights, 2)
    squares, count = np.zeros(len(alphas)), 0
    for train, test in folds:
        weights, scored = start.weights * train, test & start.keep & ~start.far
        if weights.any() and scored.any():
            solver.build_penalty(weights)
            count += int(scored.sum())
            for i in range(len(alphas)):
                solver.set_alpha(alphas[i : i + 1])
                squares[i] += np.square(solver.solve(weights)[scored]).sum()
    return TuningCurve(alphas, squares / max(count, 1))


def stabilized_search(
    solver: LinearSolver,
    start: Start,
    folds: Folds,
    alphas: Floats,
    harshnesses: Floats,
    new_loop: Callable[[Start], Loop],
) -> tuple[TuningCurve, float]:
    """Algorithm 2: the curve over alpha at each one's best harshness, and the best harshness of all.

    Harshness rises from fit to fit, each starting from the last one's weights.
    """
    from robuststat.regression.scoring import stabilized_error  # imports scikit-learn, which lm can spare

    errors = np.full((len(alphas), len(harshnesses)), np.inf)
    scored = start.keep & ~start.far
    folds = [(train, test & scored) for train, test in folds if (train & start.keep).any()]
    for i in range(len(alphas)):
        squares, usable = [], len(harshnesses)
        for train, test in folds:
            inner = _training_start(start, train)
            solver.build_penalty(inner.weights)
            solver.set_alpha(alphas[i : i + 1])
            loop, rows = new_loop(inner), []
            for j in range(usable):
                loop.run(harshnesses[j : j + 1])
                if j and loop.too_harsh:
                    usable = j
                    break
                rows.append(loop.residuals[test] ** 2)
            squares.append(rows)
        pooled = np.concatenate([rows[:usable] for rows in squares], axis=1)
        if pooled.size:
            errors[i, :usable] = stabilized_error(pooled, axis=1)
    best = np.unravel_index(np.argmin(errors), errors.shape)[1]
    return TuningCurve(alphas, errors.min(axis=1)), float(harshnesses[best])
