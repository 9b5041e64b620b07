"""One fit from end to end: start, tune, reweight."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robuststat._core.segments import some
from robuststat.regression.batch import Floats
from robuststat.regression.leave_one_out import TuningCurve
from robuststat.regression.linear import LinearSolver
from robuststat.regression.loop import Loop, Settings
from robuststat.regression.printed import HARSHNESS_GRID, PrintedLoop, uniform_start
from robuststat.regression.start import Start
from robuststat.regression.tails import Recentring, harshen
from robuststat.regression.tuning import Folds, stabilized_search, validate_alpha

HARSHER = np.array([1.0, 1.4, 2.0, 2.8, 4.0])  # what Algorithm 2 tries, as multiples of the default


@dataclass(frozen=True)
class Recipe:
    """A user's choices. None stands for "auto"."""

    alpha: float | None
    harshness: float | None
    settings: Settings
    safeguards: bool = True
    predicting: bool = True
    folds: Callable[[], Folds] | None = None
    always_validate: bool = False  # use the folds even where leave-one-out would do


@dataclass(frozen=True)
class Outcome:
    """A finished fit. The solver holds the coefficients and the residuals."""

    solver: LinearSolver
    start: Start
    loop: Loop | None  # None if nothing was reweighted
    curves: list[TuningCurve]
    recentring: Recentring | None = None

    @property
    def weights(self) -> Floats:
        """The robustness weights, in [0, 1]."""
        if isinstance(self.loop, PrintedLoop):
            return self.loop.raw_weights
        return self.start.weights if self.loop is None else self.loop.weights


def fit(solver: LinearSolver, recipe: Recipe) -> Outcome:
    """Fit every segment of the solver's batch."""
    robust = recipe.harshness != 0
    if robust and recipe.safeguards:
        start = solver.start(recipe.alpha != 0, recipe.predicting)
    else:
        start = uniform_start(solver.batch)
    solver.build_penalty(start.weights, start.typical)
    curves, harshness = _tune(solver, start, recipe)
    if recipe.folds is not None and curves and _validates(solver, recipe):
        solver.build_penalty(start.weights, start.typical)
    fixed_alpha = None if recipe.alpha is None else np.full(solver.segments.count, recipe.alpha)
    solver.set_alpha(np.array([curve.best for curve in curves]) if fixed_alpha is None else fixed_alpha)
    if not robust:
        solver.solve(start.weights)
        solver.fit.refine(start.weights)
        return Outcome(solver, start, None, curves)

    # What a user's alpha leaves unexplained is no fault of the rows, so they are judged without it.
    alpha, lifted = solver.alpha, bool(recipe.alpha) and recipe.safeguards and some(~solver.short)
    if lifted:
        solver.set_alpha(np.where(solver.short, alpha, 0))
    loop = _new_loop(solver, start, recipe)
    loop.run(recipe.settings.function.half_point / start.cut if harshness is None else np.array([harshness]))
    if isinstance(loop, PrintedLoop) and solver.shrinkage is not None and solver.shrinkage.penalty.uses_data:
        # There were no robustness weights to build the penalty from until now.
        solver.build_penalty(loop.weights)
        solver.set_alpha(solver.alpha)
        loop = PrintedLoop(solver, replace(start, weights=loop.weights), recipe.settings)
        loop.run(np.array([harshness]))
    recentring = harshen(loop, solver) if harshness is None else None
    if lifted:
        solver.set_alpha(alpha)
        solver.solve(loop.weights)
        solver.leverage(loop.weights)
        if recentring is not None:
            solver.move_intercept(recentring.shift)
    return Outcome(solver, start, loop, curves, recentring)


def _new_loop(solver: LinearSolver, start: Start, recipe: Recipe) -> Loop:
    return (Loop if recipe.safeguards else PrintedLoop)(solver, start, recipe.settings)


def _validates(solver: LinearSolver, recipe: Recipe) -> bool:
    """Tell whether folds are needed. Leave-one-out would flatter a penalty that has seen the labels."""
    penalty = None if solver.shrinkage is None else solver.shrinkage.penalty
    printed = not recipe.safeguards and recipe.harshness != 0
    return (
        recipe.always_validate
        or printed
        or (penalty is not None and (penalty.uses_data or not penalty.linear))
    )


def _tune(solver: LinearSolver, start: Start, recipe: Recipe) -> tuple[list[TuningCurve], float | None]:
    """Return the curves over alpha, and the harshness unless it is still to be chosen."""
    algorithm_2 = recipe.harshness != 0 and (recipe.always_validate or not recipe.safeguards)
    if recipe.alpha is not None and (recipe.harshness is not None or not algorithm_2):
        return [], recipe.harshness
    if recipe.folds is None or not _validates(solver, recipe):
        return solver.tune(start), recipe.harshness
    if not algorithm_2:
        return [validate_alpha(solver, start, recipe.folds())], recipe.harshness
    alphas = solver.alphas(start.weights, 1) if recipe.alpha is None else np.array([recipe.alpha])
    if recipe.harshness is not None:
        grid = np.array([recipe.harshness])
    else:
        grid = (
            HARSHER * recipe.settings.function.half_point / start.cut if recipe.safeguards else HARSHNESS_GRID
        )
    quick = replace(recipe, settings=replace(recipe.settings, tol=max(recipe.settings.tol, 1e-2)))
    curve, harshness = stabilized_search(
        solver, start, recipe.folds(), alphas, grid, lambda inner: _new_loop(solver, inner, quick)
    )
    return [curve], harshness
