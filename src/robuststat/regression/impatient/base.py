"""What the impatient estimators share: checked options, batches of rows, scores and saved state."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.caller import warn
from robuststat.regression.batch import Floats
from robuststat.regression.estimator import FOLDS, Estimator
from robuststat.regression.impatient import tiles
from robuststat.regression.impatient.constraints import as_region
from robuststat.regression.impatient.descent import Schedule
from robuststat.regression.impatient.learner import Learner, Plan
from robuststat.regression.impatient.spaces import KERNEL_CELLS, Kernel, scaled
from robuststat.regression.inputs import (
    as_precision,
    as_priors,
    auto_or_number,
    check_count,
    check_flag,
)

MAX_KERNEL_ROWS = 20_000  # a kernel matrix of 3.2 GB
MAX_FOLD_CELLS = 1 << 27  # folds times rows and columns; about eight arrays of that size are in use
IDLE_BATCHES = 3  # in a row, after which a subsampled fit stops

Fit = dict[str, Any]
# Fits one model, given a learner, the rows that it holds, the model's number and the starting coefficients.
FitOne = Callable[[Learner, Any, int, Floats | None], Fit]


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class ImpatientEstimator(Estimator):
    """The base of the regressor and the classifier, which say how one model is fitted."""

    loss: Any
    kernel: Any
    gamma: Any
    kernel_params: Any
    prior: Any
    bounds: Any
    constraints: Any
    subsample: int | None
    fit_intercept: bool
    standardize: Any
    cv: Any
    conjugate: bool
    patience: Any
    tol: float
    max_iter: int
    random_state: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        tags.input_tags.sparse = not tags.input_tags.pairwise
        return tags

    def _read_X(self, X: Any, reset: bool) -> Any:
        """Check X. Integer arrays, which may be files, stay as they are."""
        if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and X.size and X.dtype.kind in "iub":
            return validate_data(self, X, reset=reset, skip_check_array=True)
        X = self._checked_X(X, reset, accept_sparse=self.kernel != "precomputed" and ["csr", "csc"])
        if sparse.issparse(X) and not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
        return X

    def _plan(self, shape: tuple[int, int], screen: bool) -> Plan:
        schedule = Schedule(
            check_number("tol", self.tol, 0, 1),
            check_count("max_iter", self.max_iter),
            None if _is_auto(self.patience) else check_count("patience", self.patience),
            check_flag("conjugate", self.conjugate),
        )
        if self.kernel is not None:
            if not callable(self.kernel):
                check_choice("kernel", self.kernel, [*kernel_metrics(), "precomputed"])
            for name in ("prior", "bounds", "constraints", "subsample"):
                if getattr(self, name) is not None:
                    raise ValueError(f"{name} needs a linear model, but kernel is {self.kernel!r}.")
            if self.kernel == "precomputed" and shape[0] != shape[1]:
                raise ValueError(f"With kernel='precomputed', X must be square, but has shape {shape}.")
            if shape[0] > MAX_KERNEL_ROWS and self.kernel != "precomputed":
                raise ValueError(
                    f"With a kernel, X may have {MAX_KERNEL_ROWS:,} rows, but it has {shape[0]:,}."
                )
        if not isinstance(self.kernel_params, Mapping | None) or "gamma" in (self.kernel_params or {}):
            raise TypeError(f"kernel_params must be a dictionary without gamma, got {self.kernel_params!r}.")
        return Plan(
            schedule,
            check_flag("fit_intercept", self.fit_intercept),
            None if _is_auto(self.standardize) else check_flag("standardize", self.standardize),
            as_region(self.bounds, self.constraints, shape[1]),
            self.kernel,
            auto_or_number("gamma", self.gamma),
            dict(self.kernel_params or {}),
            screen,
        )

    def _shuffled(self, y: Any) -> Any:
        """Return the rows in a random order, but class by class, so that dealing them out is stratified."""
        order = check_random_state(self.random_state).permutation(len(y))
        return order[np.argsort(y[order], kind="stable")] if is_classifier(self) else order

    def _splitter(self, count: int, y: Floats) -> Any:
        return PredefinedSplit(np.argsort(self._shuffled(y)) % count)

    def _learner(self, X: Any, y: Any, precision: Floats, plan: Plan) -> Learner:
        count = self.cv.get_n_splits(X, y) if hasattr(self.cv, "get_n_splits") else self.cv
        count = len(count) if isinstance(count, list) else count if isinstance(count, int) else FOLDS
        if min(count, len(y)) * sum(X.shape) > MAX_FOLD_CELLS:
            raise ValueError(
                f"{count:,} folds of {len(y):,} rows and {X.shape[1]:,} columns need too much memory: folds "
                f"times (rows + columns) may be {MAX_FOLD_CELLS:,}. Set subsample, or lower cv."
            )
        return Learner(X, precision, self._folds(X, y, None), plan)

    def _learn(
        self, X: Any, y: Any, sample_weight: Any, screen: bool, models: int, fit_one: FitOne
    ) -> list[Fit]:
        plan, priors = self._plan(X.shape, screen), as_priors(self.prior, models, X.shape[1])
        precision = as_precision("sample_weight", sample_weight, len(y))
        precision = np.ones(len(y)) if precision is None else precision
        size = len(y) if self.subsample is None else check_count("subsample", self.subsample, 2 * FOLDS)
        if size >= len(y):
            learner = self._learner(X, y, precision, plan)
            return [fit_one(learner, slice(None), i, prior) for i, prior in enumerate(priors)]
        if not (self.cv is None or isinstance(self.cv, int | np.integer)):
            raise ValueError("With subsample, cv must be a count: each batch has folds of its own.")

        # Each batch goes on from the last one's model, as far as its own held-out rows confirm.
        order = self._shuffled(y)
        order = order[precision[order] > 0]
        batches, idle, steps = -(-len(order) // size), 0, np.zeros(models, int)
        row_weights = np.tile(np.where(precision > 0, np.nan, 0), (models, 1))
        for batch in range(batches):
            rows = np.sort(order[batch::batches])
            learner = self._learner(X[rows], y[rows], precision[rows], plan)
            fits = [fit_one(learner, rows, i, prior) for i, prior in enumerate(priors)]
            priors = [fit["coef_"] for fit in fits]
            row_weights[:, rows] = [fit["robustness_weights_"] for fit in fits]
            steps += [fit["n_iter_"] for fit in fits]
            idle = 0 if max(fit["cv_gain_"] for fit in fits) > plan.schedule.tol else idle + 1
            if idle == IDLE_BATCHES:
                break
        return [
            fit | {"robustness_weights_": row_weights[i], "n_iter_": int(steps[i])}
            for i, fit in enumerate(fits)
        ]

    def _keep(self, X: Any, fit: Fit) -> None:
        """Set the attributes, and drop those of an earlier fit of the other kind."""
        for name in ("coef_", "dual_coef_", "gamma_", "centre_", "feature_scale_", "X_fit_"):
            if hasattr(self, name):
                delattr(self, name)
        for name, value in fit.items():
            setattr(self, name, value)
        if "gamma_" in fit:
            self.X_fit_ = X.tocsr(copy=True) if sparse.issparse(X) else np.array(X, np.float64)
        if not fit["converged_"]:
            warn(
                f"{type(self).__name__} was still improving when it stopped; raise max_iter or tol.",
                ConvergenceWarning,
            )

    def _scores(self, X: Any) -> Floats:
        """Return a row of scores for each model."""
        check_is_fitted(self)
        X, intercept = self._read_X(X, False), np.reshape(self.intercept_, (-1, 1))
        if not hasattr(self, "X_fit_"):
            coef = self.coef_ if hasattr(self, "coef_") else self.dual_coef_
            return tiles.scores(X, np.atleast_2d(coef)) + intercept
        known, scores = self.X_fit_, np.empty((len(intercept), X.shape[0]))
        dense = isinstance(known, np.ndarray)
        parts = map(np.atleast_2d, (self.dual_coef_, self.centre_, self.feature_scale_))
        for out, gamma, dual, centre, scale in zip(scores, np.atleast_1d(self.gamma_), *parts, strict=True):
            kernel, used = Kernel(self.kernel, gamma, dict(self.kernel_params or {})), np.flatnonzero(dual)
            used = used if used.size else np.arange(1)
            rows = scaled(known[used], centre, scale)
            for span in tiles.spans(len(out), max(known.shape), KERNEL_CELLS):
                new = X[span].toarray() if dense and sparse.issparse(X) else X[span]
                out[span] = (
                    kernel(scaled(new if dense else sparse.csr_array(new), centre, scale), rows) @ dual[used]
                )
        return scores + intercept

    def to_state(self) -> dict[str, Any]:
        """Return the fit as plain data, for `robuststat.from_state`. A callable is recorded by name only."""
        state = super().to_state()
        if sparse.issparse(known := getattr(self, "X_fit_", None)):
            state["fitted"]["X_fit_"] = {
                name: getattr(known, name).copy() for name in ("data", "indices", "indptr")
            }
        return state

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        model = super()._from_state(state)
        columns = model.n_features_in_
        if isinstance(known := getattr(model, "X_fit_", None), Mapping):
            parts = known["data"], known["indices"], known["indptr"]
            model.X_fit_ = known = sparse.csr_array(parts, (len(parts[2]) - 1, columns))
            known.check_format()
        coef = model.coef_ if model.kernel is None else model.dual_coef_
        if np.shape(coef) != (*np.shape(model.intercept_), columns if known is None else known.shape[0]):
            raise ValueError("the coefficients, intercept_ and n_features_in_ disagree in shape")
        return model
