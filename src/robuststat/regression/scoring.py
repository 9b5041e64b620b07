"""Stabilized cross-validation: models compared by the winsorized mean of their squared errors."""

import math
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.metrics import make_scorer
from sklearn.model_selection import ParameterGrid, check_cv, cross_val_predict
from sklearn.utils import get_tags, indexable
from sklearn.utils.validation import check_is_fitted

from robuststat._core.arguments import check_number
from robuststat._core.arrays import Array, as_array
from robuststat.summary.arrays import Axis
from robuststat.summary.rules import Winsorize
from robuststat.summary.statistics import mean

FRACTION = 0.05  # of each tail, as in Algorithm 2 of Greenberg (2016)
# Rules clip every infinity, but here overflowed errors must count against a model once they are common.
LARGEST_ERROR = 1e300


def stabilized_error(
    squared_errors: Any, axis: Axis = None, *, fraction: float = FRACTION, weights: Any = None
) -> Any:
    """Return the mean of the squared errors with `fraction` of each tail winsorized. NaN spreads.

    Examples
    --------
    >>> print(stabilized_error([1.0] * 19 + [1e6]))
    1.0
    """
    errors = np.minimum(squared_errors, np.float64(LARGEST_ERROR))
    return mean(errors, axis, rule=Winsorize(fraction), weights=weights, nan_policy="propagate")


def _row_errors(y_true: Any, y_pred: Any) -> Array:
    """Each row's squared error, averaged over the targets."""
    true, predicted = (as_array(y, "y")[0].astype(np.float64).reshape(len(y), -1) for y in (y_true, y_pred))
    if true.shape != predicted.shape:
        raise ValueError(f"y has shape {true.shape}, but the predictions have {predicted.shape}.")
    with np.errstate(over="ignore"):
        return np.mean((true - predicted) ** 2, axis=1)


def _fold_error(y_true: Any, y_pred: Any, *, fraction: float, sample_weight: Any = None) -> float:
    errors = _row_errors(y_true, y_pred)
    rows = len(errors) if sample_weight is None else int(np.count_nonzero(sample_weight)) or 1
    clipped = min(math.ceil(round(fraction * rows, 9)), (rows - 1) // 2)
    return float(stabilized_error(errors, fraction=(clipped + 0.5) / rows, weights=sample_weight))


def stabilized_scorer(fraction: float = FRACTION) -> Any:
    """Return a scorer for ``scoring=``: minus the winsorized mean squared error of one fold.

    The count of errors clipped in each tail is rounded up, so that a small fold is protected too.
    Outliers that crowd into one fold can still get through; `stabilized_cv_error` pools the folds.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> stabilized_scorer()(DummyRegressor().fit([[0]], [0]), [[0]] * 4, [2, -2, 2, 900])
    -4.0
    """
    check_number("fraction", fraction, 0, 0.5, "[]")
    return make_scorer(_fold_error, greater_is_better=False, fraction=fraction)


def stabilized_cv_error(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = None,
    fraction: float = FRACTION,
    groups: Any = None,
    params: dict[str, Any] | None = None,
    n_jobs: int | None = None,
) -> float:
    """Return the winsorized mean of the squared errors of all folds together.

    `fraction` should exceed the share of outliers. The other arguments are those of
    `sklearn.model_selection.cross_val_predict`, so `cv` must hold each row out once.
    A ``sample_weight`` in `params` weights the errors too.
    """
    check_number("fraction", fraction, 0, 0.5, "[]")
    predicted = cross_val_predict(estimator, X, y, cv=cv, groups=groups, params=params, n_jobs=n_jobs)
    weights = (params or {}).get("sample_weight")
    return float(stabilized_error(_row_errors(np.asarray(y), predicted), fraction=fraction, weights=weights))


class StabilizedSearchCV(MetaEstimatorMixin, RegressorMixin, BaseEstimator):
    """Choose any regressor's parameters by `stabilized_cv_error`, then refit it on all rows.

    Parameters
    ----------
    estimator : regressor
    param_grid : dict or list of dicts
        As in ``GridSearchCV``. Every candidate sees the same folds.
    cv, fraction, n_jobs
        See `stabilized_cv_error`.

    Attributes
    ----------
    best_estimator_, best_params_, best_error_
    cv_results_ : dict
        "params" and "error", with an entry for each candidate.

    Examples
    --------
    >>> from sklearn.linear_model import Ridge
    >>> X = np.arange(40.0)[:, None]
    >>> StabilizedSearchCV(Ridge(), {"alpha": [1e4, 1]}).fit(X, 2 * X[:, 0]).best_params_
    {'alpha': 1}
    """

    def __init__(
        self,
        estimator: Any,
        param_grid: Any,
        *,
        cv: Any = None,
        fraction: float = FRACTION,
        n_jobs: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.param_grid = param_grid
        self.cv = cv
        self.fraction = fraction
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, *, groups: Any = None, **params: Any) -> Self:
        """Search and refit. `groups` goes to the splitter, and `params` to the estimator's ``fit``."""
        if y is None:
            raise ValueError("StabilizedSearchCV requires y to be passed, but the target y is None.")
        X, y, groups = indexable(X, y, groups)
        splits = list(check_cv(self.cv).split(X, y, groups))
        candidates = list(ParameterGrid(self.param_grid))
        models = [
            clone(self.estimator).set_params(**clone(candidate, safe=False)) for candidate in candidates
        ]
        options: dict[str, Any] = {
            "cv": splits,
            "fraction": self.fraction,
            "params": params,
            "n_jobs": self.n_jobs,
        }
        errors = np.array([stabilized_cv_error(model, X, y, **options) for model in models])
        if np.isnan(errors).all():
            raise ValueError("param_grid has no candidate whose predictions are all numbers.")
        best = int(np.nanargmin(errors))
        self.cv_results_ = {"params": candidates, "error": errors}
        self.best_params_, self.best_error_ = candidates[best], float(errors[best])
        self.best_estimator_ = models[best].fit(X, y, **params)
        return self

    def predict(self, X: Any) -> Any:
        """Predict with the best estimator."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    @property
    def n_features_in_(self) -> int:
        return self.best_estimator_.n_features_in_

    @property
    def feature_names_in_(self) -> Array:
        return self.best_estimator_.feature_names_in_

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), get_tags(self.estimator)
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        return tags
