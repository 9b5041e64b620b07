"""One kernel fit from end to end: check the options, search, and solve exactly or on landmarks."""

from typing import Any

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d

from robuststat import weights
from robuststat._core.arguments import check_number
from robuststat.regression.batch import FARTHEST, Floats
from robuststat.regression.estimator import Regressor
from robuststat.regression.inputs import (
    as_precision,
    auto_or_number,
    check_count,
    check_flag,
)
from robuststat.regression.kernel import options
from robuststat.regression.kernel.dual import BorderedSystem, DualSolver
from robuststat.regression.kernel.features import Features, FeatureSolver
from robuststat.regression.kernel.screening import studentized
from robuststat.regression.kernel.search import KernelSearch, Plan, labels_batch, tune_exactly
from robuststat.regression.kernel.similarity import WITH_GAMMA, Gram, Kernel, Rows, blocks, evenly
from robuststat.regression.kernel.updates import UpdatableSystem
from robuststat.regression.loop import Settings

PILOT_ROWS = 300
DISTINCT_LABELS = 20  # with fewer, equal rows are taken for chance and not for copies


def _distinct_rows(X: Floats, y: Floats, used: Rows) -> tuple[Rows, Rows]:
    """Return the rows to search, sorted by label, and the place among them of each used row.

    Copies of a row count once, or each would vouch for the others when it is left out.
    """
    labels, first, place = np.unique(y[used], return_index=True, return_inverse=True)
    if DISTINCT_LABELS <= len(labels) < len(used):
        twin = used[first[place]]
        copies = np.concatenate(
            [(X[used[p]] == X[twin[p]]).all(axis=1) for p in blocks(len(used), X.shape[1])]
        )
        if np.count_nonzero(~copies) <= len(labels) // 10:
            leader = np.where(copies, twin, used)
            used, place = np.unique(leader, return_inverse=True)
            order = np.argsort(y[used], kind="stable")
            return used[order], np.argsort(order)[place]
    order = np.argsort(y[used], kind="stable")
    return used[order], np.argsort(order)


class KernelFitter(Regressor):
    """The part of `StabilizedKernelRidge` that sets its fitted attributes."""

    kernel: Any
    gamma: Any
    alpha: Any
    harshness: Any
    weight_function: Any
    degree: float
    coef0: float
    kernel_params: Any
    point_penalty: Any
    fit_intercept: bool
    n_components: Any
    random_state: Any
    max_iter: int
    tol: float
    dual_coef_: Floats
    robustness_weights_: Floats
    badness_: Floats
    kernel_matrix_: Floats
    _system: UpdatableSystem | None = None

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _parameters(self) -> dict[str, Any]:
        return options.kernel_parameters(self.kernel, self.degree, self.coef0, self.kernel_params)

    def _labels(self, y: Any, rows: int) -> Floats:
        labels = self._checked_y(y, rows)
        if labels.ndim == 2 and labels.shape[1] > 1:
            raise ValueError(
                f"y has {labels.shape[1]} columns; fit several targets with MultiOutputRegressor."
            )
        return np.clip(
            column_or_1d(labels, warn=True) if labels.ndim == 2 else labels, -(FARTHEST**3), FARTHEST**3
        )

    def _fit(self, X: Any, y: Any, sample_weight: Any) -> None:
        for name in ("dual_coef_", "kernel_matrix_", "_system"):
            self.__dict__.pop(name, None)
        params, intercept = self._parameters(), check_flag("fit_intercept", self.fit_intercept)
        settings = Settings(
            weights.resolve(self.weight_function),
            check_count("max_iter", self.max_iter),
            check_number("tol", self.tol, 0),
        )
        harshness, alpha = auto_or_number("harshness", self.harshness), auto_or_number("alpha", self.alpha)
        if alpha == 0:
            raise ValueError("alpha must be above 0, as kernel matrices are nearly singular; try 1e-8.")
        X = self._checked_X(X, True)
        y = self._labels(y, len(X))
        landmarks = options.count_landmarks(self.n_components, len(X), self.point_penalty is not None)
        omega = options.point_matrix(self.point_penalty, len(X))
        precision = as_precision("sample_weight", sample_weight, len(X))
        self.y_fit_, self.exact_ = y, landmarks is None
        self.sample_weight_ = np.ones(len(y)) if precision is None else precision.copy()
        used = np.flatnonzero(self.sample_weight_)
        rows, place = _distinct_rows(X, y, used)

        sample = X[rows[evenly(len(rows), PILOT_ROWS)]].astype(np.float64)
        self.gamma_ = options.fixed_gamma(self.gamma, self.kernel, X.shape[1])
        tuned = self.gamma_ is None and self.kernel in WITH_GAMMA
        pilots = options.pilot_gammas(self.kernel, sample) if tuned else []
        shiftable = self.kernel in ("rbf", "laplacian") or (
            self.kernel == "linear" and intercept and omega is None
        )
        self.X_offset_ = np.median(sample, axis=0) if shiftable else np.zeros(X.shape[1])
        kernel = Kernel(self.kernel, params, self.X_offset_, pilots[-1] if tuned else self.gamma_)
        gram = Gram(None if self._precomputed else kernel, X, np.arange(len(X)))
        if self._precomputed:
            options.check_symmetric(X)
        elif callable(self.kernel):
            options.check_symmetric(gram.take(rows[:20]).dense())
            if self.exact_:  # a Python call for each pair is too slow to repeat
                gram = Gram(None, gram.dense(), gram.rows)

        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        plan = Plan(alpha, harshness, pilots, intercept, landmarks, settings, seed)
        found: dict[str, Any] = {"robustness_weights_": np.zeros(len(y)), "badness_": np.zeros(len(y))}
        found["robustness_weights_"][used] = 1
        found |= {"alpha_": alpha, "harshness_": 0.0, "scale_": np.nan, "n_iter_": 1, "converged_": True}
        features = None
        if tuned or alpha is None or harshness != 0:
            search = KernelSearch(
                gram.take(rows), y[rows], None if precision is None else precision[rows], plan
            )
            search.run()
            self.gamma_ = search.gamma if tuned else self.gamma_
            self._record(search, used, place, found)
            if not self.exact_ and len(rows) == len(y):
                features = search.solver.features
            del search
        gram, overall = gram.at(self.gamma_), self.sample_weight_ * found["robustness_weights_"]
        if not overall.any():  # the loop has not converged, and says so
            overall = self.sample_weight_
        if landmarks is None:
            self._fit_exactly(gram, overall, omega, alpha is None, found)
        else:
            if features is None:
                rows = used
                features = Features(gram.take(rows), overall[rows] > 0, landmarks, seed)
            self._fit_on_landmarks(features, rows, overall, found)
        self.X_fit_ = np.empty(0) if self._precomputed else X[self.support_].astype(np.float64, copy=False)
        self._store([found], False)

    def _record(self, search: KernelSearch, used: Rows, place: Rows, found: dict[str, Any]) -> None:
        """Put what the search found in the user's units and order."""
        batch, loop, solver = search.batch, search.loop, search.solver
        suited = solver.alpha * self.sample_weight_.sum() / len(batch.y)
        if found["alpha_"] is None:
            found["alpha_"] = float(suited)
        if loop is None:
            return
        scale = loop.scale[0]
        if self.alpha != "auto":  # new points will be judged against the fit with the user's alpha
            solver.alpha *= found["alpha_"] / suited
            scale = max(scale, np.sqrt(np.mean(studentized(solver, loop.weights)[0][search.keep] ** 2)))
        found["robustness_weights_"][used], found["badness_"][used] = loop.weights[place], loop.badness[place]
        found["scale_"], found["harshness_"] = float(scale / batch.label_scale[0]), float(loop.harshness[0])
        found["n_iter_"], found["converged_"] = int(loop.n_iter[0]), bool(loop.converged[0])
        found["mean_weight_"] = float(batch.mean_precision[0])

    def _fit_exactly(
        self, gram: Gram, overall: Floats, omega: Floats | None, tune: bool, found: dict[str, Any]
    ) -> None:
        y, self.support_ = self.y_fit_, gram.rows
        if omega is None:
            system = UpdatableSystem(gram, y, overall, found["alpha_"], self.fit_intercept)
            if system.definite:
                self._system = system
                found["intercept_"], found["dual_coef_"] = system.coefficients()
                return
            del system
        matrix, mean = gram.dense(), overall[overall > 0].mean()
        if omega is not None and tune:
            usual = np.median(np.abs(omega if omega.ndim == 1 else omega.diagonal())) or 1
            batch = labels_batch(y, np.where(overall > 0, self.sample_weight_, mean), self.fit_intercept)
            solver = DualSolver(matrix, batch, found["alpha_"] / usual / batch.mean_precision[0], omega)
            tune_exactly(solver, found["robustness_weights_"] >= found["robustness_weights_"].max() / 2, 3.0)
            found["alpha_"] = float(solver.alpha * batch.mean_precision[0])
            del solver
        offset = float(np.median(y[overall >= mean / 2])) if self.fit_intercept else 0.0
        solved = BorderedSystem(matrix, y - offset, overall, found["alpha_"], omega, self.fit_intercept)
        found["intercept_"], found["dual_coef_"] = offset + solved.intercept, solved.coef

    def _fit_on_landmarks(
        self, features: Features, rows: Rows, overall: Floats, found: dict[str, Any]
    ) -> None:
        if not features.definite:
            raise ValueError("kernel is not positive semi-definite on X, so it needs n_components=None.")
        batch = labels_batch(self.y_fit_[rows], None, self.fit_intercept)
        solver = FeatureSolver(features, batch)
        solver.alpha = found["alpha_"]
        solver.solve(overall[rows])
        solver.fit.refine(overall[rows])
        intercept, coef = solver.coefficients()
        found["intercept_"] = float(batch.label_centre[0] + intercept / batch.label_scale[0])
        found["dual_coef_"], self.support_ = coef / batch.label_scale[0], rows[features.landmarks]
