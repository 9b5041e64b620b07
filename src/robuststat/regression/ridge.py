"""Stabilized and generalized ridge regression, as scikit-learn estimators."""

from functools import cache
from typing import Any, Self

import numpy as np

from robuststat import penalties, weights
from robuststat._core.arguments import check_number
from robuststat._core.laziness import is_lazy
from robuststat._core.segments import Segments, some
from robuststat._core.workers import count_workers
from robuststat.penalties import adaptive, fixed
from robuststat.regression import fitting
from robuststat.regression.batch import Batch
from robuststat.regression.columns import Columns, has_loose_columns
from robuststat.regression.estimator import LinearRegressor, robustness_attributes, tuning_attributes
from robuststat.regression.fitting import Recipe
from robuststat.regression.inputs import (
    as_precision,
    as_priors,
    auto_or_number,
    check_count,
    check_flag,
)
from robuststat.regression.linear import LinearSolver, Shrinkage, check_width
from robuststat.regression.loop import Settings

# These build a matrix with a row for each column of X, so its size is checked first.
DENSE = (fixed.differences, fixed.graph, adaptive.relatedness, adaptive.principal_components)


class _Ridge(LinearRegressor):
    alpha: Any
    penalty: Any
    prior: Any
    fit_intercept: bool
    standardize: bool
    cv: Any
    workers: int | None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        harshness: float | None,
        settings: Settings,
        safeguards: bool,
    ) -> None:
        alpha, penalty = auto_or_number("alpha", self.alpha), penalties.resolve(self.penalty)
        intercept = check_flag("fit_intercept", self.fit_intercept)
        units = ("sd" if safeguards else "mad") if check_flag("standardize", self.standardize) else "raw"
        if is_lazy(X):
            from robuststat.regression.remote import RemoteMatrix, in_memory  # imports Dask

            X, (y, sample_weight) = RemoteMatrix(self._checked_blocks(X, True)), in_memory(y, sample_weight)
        elif has_loose_columns(X):
            self._checked_X(X.clear(1).fill_null(0), True)  # for its names
            X = Columns(X)
        else:
            X = self._checked_X(X, True)
        y = self._checked_y(y, len(X))
        precision = as_precision("sample_weight", sample_weight, len(X))
        rows = None if precision is None or precision.all() else np.flatnonzero(precision)
        used = slice(None) if rows is None else rows
        if penalty.function in DENSE:
            check_width(X.shape[1] + intercept)
        base = None if penalty.uses_data else penalty.build(X[:0], np.empty(0), np.empty(0))
        dropped = np.isinf(base) if base is not None and base.ndim == 1 and some(np.isinf(base)) else None
        segments = Segments([len(X) if rows is None else len(rows)], count_workers(self.workers, 2 * X.size))
        folds = cache(lambda: self._folds(X, y, rows))
        recipe = Recipe(alpha, harshness, settings, safeguards, True, folds, self.cv is not None)

        fits = []
        targets = y.reshape(len(y), -1).T
        for labels, prior in zip(targets, as_priors(self.prior, len(targets), X.shape[1]), strict=True):
            batch = Batch(
                X, np.ascontiguousarray(labels[used]), segments,
                rows=rows, intercept=intercept, dropped=dropped,
                precision=None if precision is None else precision[used],
            )  # fmt: skip
            outcome = fitting.fit(LinearSolver(batch, Shrinkage(penalty, units, prior, base)), recipe)
            intercepts, slopes = outcome.solver.coefficients()
            found = {"coef_": slopes[0], "intercept_": float(intercepts[0])} | tuning_attributes(outcome)
            fits.append(
                found | robustness_attributes(outcome, rows, len(X))
                if isinstance(self, StabilizedRidge)
                else found
            )
        self._store(fits, y.ndim == 2)


class StabilizedRidge(_Ridge):
    """Ridge regression that gives what ridge would give on the clean rows, with no tuning.

    It starts from a clean core of rows, tunes the penalty by leave-one-out, and then reweights:
    ``weight = weight_function(harshness * badness)``, until the weights settle. The fit minimises
    ``sum(sample_weight * weight * (y - X @ coef - intercept)**2) + alpha * b @ penalty @ b``, where b
    is ``coef - prior``, times each feature's standard deviation if `standardize`.

    Parameters
    ----------
    alpha : "auto" or float, default "auto"
        The strength of the penalty.
    harshness : "auto" or float, default "auto"
        "auto" puts half weight at a badness of 4 (more with few rows), and goes harsher only for
        heavy-tailed noise. 0 turns off the robust start and the reweighting.
    weight_function : str, WeightFunction or callable, default "rational"
        See `robuststat.weights`.
    penalty : str, Penalty, callable or array of shape (p,) or (p, p), default "ridge"
        See `robuststat.penalties`. On a diagonal, 0 leaves a feature free and infinity drops it.
    prior : array of shape (p,) or (targets, p), optional
        The coefficients to shrink towards, in the units of `coef_`.
    fit_intercept : bool, default True
        The intercept is never penalised.
    standardize : bool, default True
        Penalise the coefficients of features of unit variance over the clean rows (unit mean square
        without an intercept; unit MAD without safeguards).
    cv : int, splitter or list of splits, optional
        Choose whatever is "auto" by stabilized cross-validation (Algorithm 2) on these folds.
    safeguards : bool, default True
        False gives Algorithms 1 and 2 of Greenberg (2016) as printed, which a few outliers can break.
    random_state : int, default 0
        Shuffles the rows into folds. Nothing else is random.
    max_iter : int, default 100
    tol : float, default 1e-4
        The loop stops when no weight would move by more.
    workers : int, optional
        The most threads of our own. Choosing `alpha` also calls BLAS, which has its own.

    Attributes
    ----------
    coef_ : ndarray of shape (p,) or (targets, p)
    intercept_ : float or ndarray of shape (targets,)
    robustness_weights_ : ndarray of shape (n,) or (n, targets)
        In [0, 1].
    badness_ : ndarray of shape (n,) or (n, targets)
        The larger of a row's studentized deleted residual and its scaled influence.
    scale_ : float
        The standard deviation of the noise at the mean sample weight; more, if the labels are discrete.
    alpha_, harshness_ : float
        The values used.
    alphas_, cv_errors_ : ndarray
        The strengths tried and their mean squared validation errors; empty if none was.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> X = np.arange(12.0)[:, None]
    >>> y = 1 + 2 * X[:, 0]
    >>> y[3] = 600
    >>> model = StabilizedRidge().fit(X, y)
    >>> print(model.coef_.round(6), round(model.intercept_, 6), model.robustness_weights_[2:5].round(2))
    [2.] 1.0 [1. 0. 1.]
    """

    def __init__(
        self,
        alpha: Any = "auto",
        *,
        harshness: Any = "auto",
        weight_function: Any = "rational",
        penalty: Any = "ridge",
        prior: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
        safeguards: bool = True,
        random_state: Any = 0,
        max_iter: int = 100,
        tol: float = 1e-4,
        workers: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.harshness = harshness
        self.weight_function = weight_function
        self.penalty = penalty
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.safeguards = safeguards
        self.random_state = random_state
        self.max_iter = max_iter
        self.tol = tol
        self.workers = workers

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target. `sample_weight` holds relative precisions, not counts of repeated rows."""
        settings = Settings(
            weights.resolve(self.weight_function),
            check_count("max_iter", self.max_iter),
            check_number("tol", self.tol, 0),
        )
        harshness = auto_or_number("harshness", self.harshness)
        self._fit(X, y, sample_weight, harshness, settings, check_flag("safeguards", self.safeguards))
        return self


class GeneralizedRidge(_Ridge):
    """Ridge regression with any quadratic penalty and a prior, and no protection from outliers.

    It is `StabilizedRidge` with ``harshness=0``; see there for the parameters. Of the attributes it has
    `coef_`, `intercept_`, `alpha_`, `alphas_` and `cv_errors_`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> GeneralizedRidge(1e9, penalty=[0, 1, np.inf], prior=[0, 2, 0]).fit(X, X @ [1, 2, 0]).coef_.round(6)
    array([1., 2., 0.])
    """

    def __init__(
        self,
        alpha: Any = "auto",
        *,
        penalty: Any = "ridge",
        prior: Any = None,
        fit_intercept: bool = True,
        standardize: bool = True,
        cv: Any = None,
        random_state: Any = 0,
        workers: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.penalty = penalty
        self.prior = prior
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.random_state = random_state
        self.workers = workers

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit each target."""
        self._fit(X, y, sample_weight, 0, Settings(weights.resolve("rational")), True)
        return self
