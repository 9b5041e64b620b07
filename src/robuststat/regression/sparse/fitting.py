"""One sparse fit from end to end, and the checked input that the sparse estimators share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat import weights
from robuststat._core.arguments import check_number
from robuststat._core.segments import Segments
from robuststat._core.workers import count_workers
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.estimator import LinearRegressor
from robuststat.regression.fitting import Outcome
from robuststat.regression.inputs import as_precision, auto_or_number, check_count, check_flag
from robuststat.regression.loop import DAMP_AFTER, Loop, Settings
from robuststat.regression.printed import uniform_start
from robuststat.regression.sparse.solver import SparseSolver
from robuststat.regression.sparse.start import find_start
from robuststat.regression.sparse.tuning import SATURATED, default_folds, tune_with_units
from robuststat.regression.tails import harshen
from robuststat.regression.tuning import Folds

MAX_CELLS = 1 << 28  # of X; a fit holds several copies, of 2 GB each at the limit


@dataclass(frozen=True)
class Data:
    """Checked input. `rows` lists those of positive weight, unless all are."""

    X: NDArray[Any]
    y: Floats
    precision: Floats | None
    rows: NDArray[np.intp] | None
    intercept: bool

    def batches(self) -> Iterator[Batch]:
        """Yield a batch for each target."""
        used = slice(None) if self.rows is None else self.rows
        precision = None if self.precision is None else self.precision[used]
        for labels in self.y.reshape(len(self.y), -1)[used].T:
            segments = Segments([len(labels)], count_workers(None, 2 * self.X.size))
            yield Batch(
                self.X, np.ascontiguousarray(labels), segments,
                rows=self.rows, precision=precision, intercept=self.intercept,
            )  # fmt: skip


class _SparseLoop(Loop):
    """A row can bring in the column that condemns it, and so take turns for ever. In the end it may stay."""

    solver: SparseSolver

    def _adopt(self, proposed: Floats, iteration: int, drift: Floats, active: Mask) -> None:
        if self.solver.dof[0] > SATURATED * self.weights.sum():  # such a fit would condemn every row
            proposed = self.weights.copy()
        elif iteration >= 2 * DAMP_AFTER:
            proposed = np.maximum(proposed, self.weights)
        super()._adopt(proposed, iteration, drift, active)


class SparseRegressor(LinearRegressor):
    """The base of the estimators whose rows are judged by a sparse fit."""

    harshness: Any
    weight_function: Any
    fit_intercept: bool
    max_iter: int
    tol: float

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _data(self, X: Any, y: Any, sample_weight: Any) -> Data:
        intercept = check_flag("fit_intercept", self.fit_intercept)
        shape: Any = getattr(X, "shape", ())
        if len(shape) == 2 and shape[0] * shape[1] > MAX_CELLS and not hasattr(X, "nnz"):
            raise ValueError(f"X has {shape[0] * shape[1]:,} values; the limit is {MAX_CELLS:,}.")
        X = self._checked_X(X, True)
        y, precision = self._checked_y(y, len(X)), as_precision("sample_weight", sample_weight, len(X))
        rows = None if precision is None or precision.all() else np.flatnonzero(precision)
        return Data(X, y, precision, rows, intercept)

    def _judge(self, solver: SparseSolver, folds: Folds | None, *, tuned: bool, tails: bool) -> Outcome:
        """Weigh the rows. With protection, or if `tuned`, the solver ends up in the best units and alpha.

        What a user's alpha leaves unexplained is no fault of the rows, so it has no say here.
        `tails` allows harsher weights for heavy-tailed noise.
        """
        harshness, function = (
            auto_or_number("harshness", self.harshness),
            weights.resolve(self.weight_function),
        )
        settings = Settings(
            function, check_count("max_iter", self.max_iter), check_number("tol", self.tol, 0)
        )
        start = uniform_start(solver.batch) if harshness == 0 else find_start(solver)
        curves = []
        if tuned or harshness != 0:
            curves = [tune_with_units(solver, start, folds or default_folds(solver, start.weights))]
        like_linear: Any = solver
        if harshness == 0:
            return Outcome(like_linear, start, None, curves)
        loop = _SparseLoop(solver, start, settings)
        loop.run(function.half_point / start.cut if harshness is None else np.array([harshness]))
        recentring = harshen(loop, like_linear) if tails and harshness is None else None
        return Outcome(like_linear, start, loop, curves if tuned else [], recentring)
