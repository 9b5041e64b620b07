"""Stabilized kernel ridge regression, as a scikit-learn estimator."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from robuststat import weights
from robuststat._core.arguments import check_number
from robuststat.regression.batch import FARTHEST, Floats
from robuststat.regression.estimator import Regressor
from robuststat.regression.inputs import (
    as_floats,
    as_precision,
    auto_or_number,
    check_count,
    check_finite,
    check_flag,
)
from robuststat.regression.kernel import options
from robuststat.regression.kernel.dual import MATRICES, BorderedSystem, DualSolver, check_room
from robuststat.regression.kernel.features import Features, FeatureSolver
from robuststat.regression.kernel.screening import doubt, studentized
from robuststat.regression.kernel.search import KernelSearch, Plan, labels_batch, tune_exactly
from robuststat.regression.kernel.similarity import WITH_GAMMA, Gram, Kernel, Rows, blocks, evenly
from robuststat.regression.kernel.updates import Forecast, UpdatableSystem
from robuststat.regression.loop import Settings

PILOT_ROWS = 300
DISTINCT_LABELS = 20  # with fewer, equal rows are taken for chance and not for copies
PER_ROW = ("y_fit_", "sample_weight_", "robustness_weights_", "badness_")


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


class StabilizedKernelRidge(Regressor):
    """Kernel ridge regression that gives what a tuned one would give on the clean rows.

    It predicts ``intercept_ + sum(dual_coef_[i] * kernel(x, X_fit_[i]))``, and minimises
    ``sum(sample_weight * robustness_weights_ * residuals**2) + alpha * dual_coef_ @ K @ dual_coef_``.

    Parameters
    ----------
    kernel : str or callable, default "rbf"
        One of scikit-learn's kernels, "precomputed", or a function of two rows.
    gamma : "auto", float, array of shape (p,) or None, default "auto"
        In the units of X. "auto" tunes it, with one for each column if that suits unlike spreads better.
        None is scikit-learn's default.
    alpha : "auto" or float, default "auto"
        The strength of the penalty, above 0.
    harshness : "auto" or float, default "auto"
        "auto" puts half weight at a badness of 4 (more with few rows). 0 trusts every row.
    weight_function : str, WeightFunction or callable, default "rational"
    degree, coef0, kernel_params
        As in scikit-learn's ``KernelRidge``.
    point_penalty : array of shape (n,) or (n, n), optional
        The point regularization matrix: ``alpha * point_penalty`` replaces ``alpha * I``. It is used as
        given, symmetric or not.
    fit_intercept : bool, default True
        The intercept is never penalised.
    n_components : "auto", int or None, default "auto"
        The most landmarks of a Nyström approximation, or None for an exact fit. "auto" is exact up to
        5,000 rows.
    random_state : int, default 0
        Draws the landmarks.
    max_iter : int, default 100
    tol : float, default 1e-4
        The loop stops when no weight would move by more.

    Attributes
    ----------
    dual_coef_, X_fit_, support_ : ndarray
        Each landmark's coefficient, row and position. In an exact fit every row is a landmark.
    intercept_, alpha_, harshness_, scale_ : float
    gamma_ : float, ndarray of shape (p,) or None
    robustness_weights_, badness_, y_fit_, sample_weight_ : ndarray of shape (n,)
        Badness is the studentized deleted residual, over the noise scale.
    exact_, converged_ : bool
    n_iter_ : int

    Examples
    --------
    >>> X = np.linspace(0, 6, 60)[:, None]
    >>> y = np.sin(X[:, 0])
    >>> y[20] = 500
    >>> model = StabilizedKernelRidge().fit(X, y)
    >>> print(model.predict([[np.pi / 2]]).round(3), model.robustness_weights_[19:22].round(2))
    [1.] [1. 0. 1.]
    """

    dual_coef_: Floats
    robustness_weights_: Floats
    badness_: Floats
    kernel_matrix_: Floats
    _system: UpdatableSystem | None = None

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: Any = "auto",
        alpha: Any = "auto",
        harshness: Any = "auto",
        weight_function: Any = "rational",
        degree: float = 3,
        coef0: float = 1,
        kernel_params: Any = None,
        point_penalty: Any = None,
        fit_intercept: bool = True,
        n_components: Any = "auto",
        random_state: Any = 0,
        max_iter: int = 100,
        tol: float = 1e-4,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.alpha = alpha
        self.harshness = harshness
        self.weight_function = weight_function
        self.degree = degree
        self.coef0 = coef0
        self.kernel_params = kernel_params
        self.point_penalty = point_penalty
        self.fit_intercept = fit_intercept
        self.n_components = n_components
        self.random_state = random_state
        self.max_iter = max_iter
        self.tol = tol

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self._precomputed
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "dual_coef_")

    @property
    def _precomputed(self) -> bool:
        return isinstance(self.kernel, str) and self.kernel == "precomputed"

    def _parameters(self) -> dict[str, Any]:
        return options.kernel_parameters(self.kernel, self.degree, self.coef0, self.kernel_params)

    def _kernel(self) -> Kernel:
        return Kernel(self.kernel, self._parameters(), self.X_offset_, self.gamma_)

    def _labels(self, y: Any, rows: int) -> Floats:
        labels = self._checked_y(y, rows)
        if labels.ndim == 2 and labels.shape[1] > 1:
            raise ValueError(
                f"y has {labels.shape[1]} columns; fit several targets with MultiOutputRegressor."
            )
        return np.clip(
            column_or_1d(labels, warn=True) if labels.ndim == 2 else labels, -(FARTHEST**3), FARTHEST**3
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one target. `sample_weight` holds relative precisions, not counts of repeated rows."""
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
        return self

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

    def predict(self, X: Any) -> Floats:
        """Predict the rows of X. A precomputed X holds their kernel with every training row."""
        check_is_fitted(self)
        X, kernel = self._checked_X(X, False), self._kernel()
        out = np.full(len(X), self.intercept_, np.float64)
        for part in blocks(len(X) if len(self.support_) else 0, len(self.support_)):
            values = X[part][:, self.support_] if self._precomputed else kernel(X[part], self.X_fit_)
            out[part] += np.einsum("ij,j->i", values, self.dual_coef_)
        return out

    def _updatable(self) -> UpdatableSystem:
        """Return the factorised system. A copied or restored model builds it again."""
        check_is_fitted(self)
        if not self.exact_ or self.point_penalty is not None:
            raise ValueError("Updates need an exact fit (n_components=None) with no point_penalty; call fit.")
        system = self._system
        if system is None and not (self._precomputed and not hasattr(self, "kernel_matrix_")):
            kernel, X = (None, self.kernel_matrix_) if self._precomputed else (self._kernel(), self.X_fit_)
            overall = self.sample_weight_ * self.robustness_weights_
            gram = Gram(kernel, X, self.support_)
            system = UpdatableSystem(gram, self.y_fit_, overall, self.alpha_, self.fit_intercept)
        if system is None or not system.definite:
            raise ValueError("Updates need a kernel that is positive semi-definite on X; call fit.")
        return system

    def _adopt(self, system: UpdatableSystem, changes: dict[str, Any]) -> None:
        """Finish an update, all at once."""
        size = len(changes["y_fit_"])
        changes["intercept_"], changes["dual_coef_"] = system.coefficients()
        if self._precomputed:
            changes |= {"n_features_in_": size, "X_offset_": np.zeros(size)}
            for name in ("feature_names_in_", "kernel_matrix_"):
                self.__dict__.pop(name, None)
        self.__dict__.update(changes, support_=np.arange(size), _system=system)

    def _judge(self, point: Forecast, label: float, precision: float, trusted: Floats) -> float:
        """Return a new point's badness, on the scale of the fit."""
        if not (self.harshness_ and precision):
            return 0.0
        spread = self.scale_ * np.sqrt(self.mean_weight_ * (1 / precision + point.leverage))
        factor = doubt(np.array(label), trusted, np.array(precision * point.leverage))
        return float(min(abs(label - point.prediction), FARTHEST * spread) / spread * factor)

    def add_points(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Append rows, in O(m²) each, holding the tuning and the other rows' weights fixed.

        Each row is weighed in turn by its distance from the fit so far. With a precomputed kernel, X has
        a column for each of the m present rows and then one for each new row.
        """
        system, size = self._updatable(), len(self.y_fit_)
        if self._precomputed:
            X = as_floats("X", X)
            if X.ndim != 2 or not len(X) or X.shape[1] != size + len(X):
                raise ValueError(f"X has shape {X.shape}, but k new precomputed rows need (k, {size} + k).")
            check_finite("X", X)
            options.check_symmetric(X[:, size:])
        else:
            X = self._checked_X(X, False)
        y = self._labels(y if y is None or np.ndim(y) else [y], len(X))
        check_room(size + len(X), size + len(X), MATRICES, "Remove points, or call fit with n_components.")
        precision = as_precision("sample_weight", sample_weight, len(X))
        precision = np.ones(len(X)) if precision is None else precision
        function, kernel = weights.resolve(self.weight_function), self._kernel()
        rows = self.X_fit_ if self._precomputed else np.concatenate([self.X_fit_, X])
        trusted = self.y_fit_[self.robustness_weights_ >= self.robustness_weights_.max() / 2]
        robustness, badness = np.zeros(len(X)), np.zeros(len(X))
        self._detach()
        for i, (label, weight) in enumerate(zip(y, precision, strict=True)):
            end = size + i + 1
            point = system.forecast(X[i, :end] if self._precomputed else kernel(X[i : i + 1], rows[:end])[0])
            badness[i] = self._judge(point, label, weight, trusted)
            robustness[i] = (
                (weight > 0) * (badness[i] < FARTHEST) * function(self.harshness_ * badness[i : i + 1])[0]
            )
            system.append(point, label, weight * robustness[i])
            if robustness[i] >= 0.5:
                trusted = np.array([min(trusted.min(), label), max(trusted.max(), label)])
        added = zip(PER_ROW, (y, precision, robustness, badness), strict=True)
        self._adopt(system, {name: np.r_[getattr(self, name), new] for name, new in added} | {"X_fit_": rows})
        return self

    def remove_points(self, indices: Any) -> Self:
        """Remove rows, in O(m²) each, holding the tuning and the other rows' weights fixed.

        `indices` are positions among the present rows, or a mask. The rest keep their order.
        """
        system, size = self._updatable(), len(self.y_fit_)
        positions, stays = np.asarray(indices), np.ones(size, bool)
        if positions.size and positions.dtype.kind not in "iub":
            raise TypeError(f"indices must be whole numbers or a mask, got {positions.dtype} values.")
        try:
            stays[positions if positions.size else []] = False
        except IndexError as error:
            raise IndexError(f"indices must pick from the {size} present rows: {error}") from None
        if not (self.sample_weight_ * self.robustness_weights_)[stays].any():
            raise ValueError("indices must leave at least one row of positive weight.")
        self._detach()
        for index in np.flatnonzero(~stays)[::-1].tolist():
            system.delete(index)
        names = PER_ROW if self._precomputed else (*PER_ROW, "X_fit_")
        self._adopt(system, {name: getattr(self, name)[stays] for name in names})
        return self

    def _detach(self) -> None:
        """Let go of the system while it changes, so that an error or Ctrl-C leaves the model as it was."""
        self.__dict__.update(self._matrix_attribute())
        self._system = None

    def _matrix_attribute(self) -> dict[str, Floats]:
        """Return a precomputed matrix, which cannot be evaluated again once the system is gone."""
        return {"kernel_matrix_": self._system.matrix()} if self._precomputed and self._system else {}

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in super().__getstate__().items() if name != "_system"}
        return state | self._matrix_attribute()

    def to_state(self) -> dict[str, Any]:
        """Return the fit as a versioned dictionary that `robuststat.from_state` reads in every later release.

        A callable kernel is recorded by name, and must be given again with ``set_params``.
        """
        check_is_fitted(self)
        state = super().to_state()
        state["fitted"] |= self._matrix_attribute()
        return state

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        model = super()._from_state(state)
        for name in (*PER_ROW, "dual_coef_", "support_", "X_offset_"):
            setattr(
                model, name, np.array(getattr(model, name), np.intp if name == "support_" else float, ndmin=1)
            )
        count = len(model.support_)
        if not model._precomputed:
            model.X_fit_ = np.reshape(model.X_fit_, (count, model.n_features_in_)).astype(np.float64)
        sizes = {getattr(model, name).shape for name in PER_ROW} | ({(count,)} if model.exact_ else set())
        if model.dual_coef_.shape != (count,) or len(sizes) > 1:
            raise ValueError("dual_coef_, support_ and the rows' attributes disagree in shape")
        return model
