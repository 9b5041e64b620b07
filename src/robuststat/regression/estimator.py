"""What the scikit-learn regressors share: checked input, folds, and the attributes of a fit."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import KFold, check_cv
from sklearn.utils.validation import check_is_fitted, validate_data

from robuststat._core.arrays import as_floats
from robuststat._core.caller import warn
from robuststat._core.laziness import is_lazy
from robuststat.regression.batch import Floats
from robuststat.regression.fitting import Outcome
from robuststat.regression.inputs import as_matrix, check_count, check_finite
from robuststat.regression.printed import PrintedLoop
from robuststat.regression.state import Stateful
from robuststat.regression.tuning import Folds
from robuststat.summary.frames import for_sklearn

FOLDS = 10  # as in Greenberg (2016)
MAX_CELLS = 1 << 36  # of X: half a terabyte


class Estimator(Stateful, BaseEstimator):
    """The base of this package's supervised estimators."""

    def _checked_X(self, X: Any, reset: bool, **options: Any) -> Any:
        shape: Any = getattr(X, "shape", ())
        if len(shape) == 2 and shape[0] * shape[1] > MAX_CELLS and not hasattr(X, "nnz"):
            raise ValueError(f"X has {shape[0] * shape[1]:,} values; the limit is {MAX_CELLS:,}.")
        if isinstance(X, np.ma.MaskedArray):
            X = np.ma.filled(X.astype(np.float64), np.nan)
        plain = type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64 and X.size > 0
        if plain and reset and not hasattr(self, "feature_names_in_"):
            self.n_features_in_ = X.shape[1]  # all that validate_data would do, at far less cost
        else:
            X = validate_data(
                self, for_sklearn(X), reset=reset, skip_check_array=plain,
                dtype=[np.float64, np.float32], ensure_all_finite=False, **options,
            )  # fmt: skip
        if not isinstance(X, np.ndarray):
            check_finite("X", X.data)
            return X
        check_finite("X", X, getattr(self, "feature_names_in_", None))
        return as_matrix(X)

    def _checked_blocks(self, X: Any, reset: bool) -> Any:
        """Check a Dask array or frame as far as its metadata allow, and return it as blocks of rows."""
        from robuststat.regression.remote import as_blocks  # imports Dask

        if getattr(X, "ndim", None) != 2 or not X.shape[1] > 0:
            raise ValueError("A Dask X must have two dimensions, and a known, positive number of columns.")
        header = X._meta if hasattr(X, "columns") else np.empty((0, X.shape[1]))
        validate_data(self, header, reset=reset, skip_check_array=True)
        return as_blocks(X, getattr(self, "feature_names_in_", None))

    def _checked_y(self, y: Any, rows: int) -> Floats:
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if np.iscomplexobj(np.asarray(y)):
            raise ValueError("Complex data not supported: y must hold real numbers.")
        names = getattr(y, "columns", None) if getattr(y, "name", None) is None else [y.name]
        values = as_floats("y", y)
        if values.ndim not in (1, 2) or len(values) != rows or not values.size:
            raise ValueError(f"y has shape {values.shape}, which is inconsistent with the {rows} rows of X.")
        check_finite("y", values, None if names is None else list(names))
        return values

    def _splitter(self, count: int, y: Floats) -> Any:
        """Return what a count of folds stands for."""
        return KFold(count, shuffle=True, random_state=getattr(self, "random_state", 0))

    def _folds(self, X: Any, y: Floats, rows: NDArray[np.intp] | None) -> Folds:
        """Return each fold's training and test rows, among the rows of positive weight."""
        cv = getattr(self, "cv", None)
        if cv is None or isinstance(cv, int | np.integer):
            count = min(FOLDS if cv is None else check_count("cv", cv, 2), len(y))
            if count < 2 or (cv is not None and cv > len(y)):
                raise ValueError(
                    f"Tuning on {cv or 2} folds (cv) needs as many rows, but n_samples={len(y)}."
                )
            cv = self._splitter(count, y)
        folds = []
        for split in check_cv(cv).split(X, y):
            masks = np.zeros((2, len(y)), bool)
            try:
                masks[0, split[0]] = masks[1, split[1]] = True
            except (IndexError, TypeError) as error:
                raise ValueError(f"cv must give pairs of training and test rows of X: {error}") from None
            train, test = masks if rows is None else masks[:, rows]
            folds.append((np.ascontiguousarray(train), np.ascontiguousarray(test)))
        if not any(train.any() and test.any() for train, test in folds):
            raise ValueError("cv gave no split with both training and test rows.")
        return folds


class Regressor(RegressorMixin, Estimator):
    """The base of this package's regressors."""

    def _store(self, fits: list[dict[str, Any]], several: bool) -> None:
        """Set the attributes from one dictionary for each target."""
        for name in fits[0]:
            values = [fit[name] for fit in fits]
            per_row = name in ("robustness_weights_", "badness_", "dual_coef_")
            if several and name in ("alphas_", "cv_errors_"):
                setattr(self, name, values)
            else:
                setattr(self, name, np.stack(values, axis=-1 if per_row else 0) if several else values[0])
        if not all(fit.get("converged_", True) for fit in fits):
            warn(
                f"{type(self).__name__} did not converge in {np.max(self.n_iter_)} iterations; "
                "raise max_iter, or lower harshness.",
                ConvergenceWarning,
            )


class LinearRegressor(Regressor):
    """A regressor that predicts ``X @ coef_.T + intercept_``."""

    coef_: Floats
    intercept_: Any

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        model = super()._from_state(state)
        if np.shape(model.coef_) != (*np.shape(model.intercept_), model.n_features_in_):
            raise ValueError("coef_, intercept_ and n_features_in_ disagree in shape")
        return model

    def predict(self, X: Any) -> Floats:
        """Predict the targets of the rows of X. A Dask X gives a Dask array."""
        check_is_fitted(self)
        if is_lazy(X):
            from robuststat.regression.remote import predict  # imports Dask

            return predict(self._checked_blocks(X, False), self.coef_, self.intercept_)
        return self._checked_X(X, False) @ self.coef_.T + self.intercept_


def tuning_attributes(outcome: Outcome) -> dict[str, Any]:
    """Return the strength of the penalty and, if it was tuned, the errors that chose it."""
    alphas = errors = np.empty(0)
    if outcome.curves:
        with np.errstate(over="ignore"):
            scale = outcome.solver.batch.label_scale[0]
            alphas, errors = outcome.curves[0].alphas, outcome.curves[0].errors / scale / scale
    return {"alpha_": float(outcome.solver.alpha[0]), "alphas_": alphas, "cv_errors_": errors}


def robustness_attributes(outcome: Outcome, rows: NDArray[np.intp] | None, total: int) -> dict[str, Any]:
    """Return what the loop found. Rows of zero sample weight get zero weight and zero badness."""
    loop, solver = outcome.loop, outcome.solver
    weights = outcome.weights
    badness = np.zeros(len(weights)) if loop is None else loop.badness
    if loop is None or isinstance(loop, PrintedLoop):
        solver.leverage(weights if loop is None else loop.weights)
        df = max(weights.sum() - solver.fit.dof[0], 1)
        scale = np.sqrt(np.einsum("i,i,i", weights, solver.fit.residuals, solver.fit.residuals) / df)
    else:
        scale = loop.scale[0]
    if rows is not None:
        weights, badness = (np.bincount(rows, values, total).astype(float) for values in (weights, badness))
    return {
        "robustness_weights_": weights,
        "badness_": badness,
        "scale_": float(scale / solver.batch.label_scale[0]),
        "harshness_": 0.0 if loop is None else float(loop.harshness[0]),
        "n_iter_": 1 if loop is None else int(loop.n_iter[0]),
        "converged_": loop is None or bool(loop.converged[0]),
    }
