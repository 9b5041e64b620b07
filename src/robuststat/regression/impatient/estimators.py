"""Impatient Learning as scikit-learn estimators."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import kernel_metrics
from sklearn.model_selection import PredefinedSplit
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from robuststat import weights
from robuststat._core.arguments import check_choice, check_number
from robuststat._core.caller import warn
from robuststat.regression.batch import Floats
from robuststat.regression.estimator import FOLDS, Estimator
from robuststat.regression.impatient import losses, tiles
from robuststat.regression.impatient.constraints import as_region
from robuststat.regression.impatient.descent import Schedule
from robuststat.regression.impatient.learner import Learner, Plan, plausible
from robuststat.regression.impatient.spaces import KERNEL_CELLS, Kernel, scaled
from robuststat.regression.inputs import (
    as_precision,
    as_priors,
    auto_or_number,
    check_count,
    check_finite,
    check_flag,
)
from robuststat.summary import rules

MAX_KERNEL_ROWS = 20_000  # a kernel matrix of 3.2 GB
MAX_FOLD_CELLS = 1 << 27  # folds times rows and columns; about eight arrays of that size are in use
IDLE_BATCHES = 3  # in a row, after which a subsampled fit stops

Fit = dict[str, Any]
# Fits one model, given a learner, the rows that it holds, the model's number and the starting coefficients.
FitOne = Callable[[Learner, Any, int, Floats | None], Fit]


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


class _Impatient(Estimator):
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


class ImpatientRegressor(RegressorMixin, _Impatient):
    """Regression by descent that stops when held-out rows stop gaining: about tuned ridge, but sooner.

    One model for each fold descends with exact line searches. The answer is their average, weighted
    by held-out R². Rows with outlying features or labels lose their weight.

    Parameters
    ----------
    loss : "squared", "huber" or callable, default "squared"
        A callable is ``loss(y, scores) -> (losses, derivatives)`` on flat arrays, and convex in the scores.
    kernel : str or callable, optional
        One of scikit-learn's kernels, "precomputed", or a function of two rows. None is linear.
    gamma : "auto" or float, default "auto"
        Of the kernel. For "rbf" and "laplacian", "auto" chooses by validation.
    kernel_params : dict, optional
        The kernel's other arguments.
    harshness : "auto" or float, default "auto"
        A row's weight is ``weight_function(harshness * badness)``. 0 trusts every row.
    weight_function : str, WeightFunction or callable, default "rational"
    error_rule : str or rule, optional
        With the squared loss, clip the errors to this rule's bounds before each step.
    prior : array of shape (p,), optional
        The coefficients to start from.
    bounds : (lower, upper), optional
        On the coefficients. Each is a number, an array of shape (p,) or None.
    constraints : (A, lower, upper) or scipy.optimize.LinearConstraint, optional
        Demands ``lower <= A @ coef_ <= upper``.
    subsample : int, optional
        Learn from this many random rows at a time, until new rows stop helping.
    fit_intercept : bool, default True
    standardize : "auto" or bool, default "auto"
        "auto" tries both if the columns differ in spread.
    cv : int, splitter or list of splits, optional
        Ten shuffled folds by default.
    conjugate : bool, default True
        False gives steepest descent.
    patience : "auto" or int, default "auto"
        How many steps in a row may fail to cut the held-out loss by the share `tol`.
    tol : float, default 1e-4
    max_iter : int, default 1000
    random_state : int, default 0
        Shuffles the rows into folds and batches.

    Attributes
    ----------
    coef_ : ndarray of shape (p,)
        With a kernel there is `dual_coef_`, of shape (n,), and `gamma_` instead.
    intercept_ : float
    robustness_weights_ : ndarray of shape (n,)
        NaN for rows that `subsample` never read.
    fold_weights_ : ndarray of shape (folds,)
    cv_errors_ : ndarray
        The held-out loss at the start and after each step, as a share of the first.
    cv_gain_ : float
        The share of that first loss which the chosen models remove.
    n_iter_ : int
    converged_ : bool

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 3))
    >>> y = X @ [1, 2, 3]
    >>> y[0] = 9999
    >>> ImpatientRegressor().fit(X, y).coef_.round(3)
    array([1., 2., 3.])
    """

    def __init__(
        self,
        loss: Any = "squared",
        *,
        kernel: Any = None,
        gamma: Any = "auto",
        kernel_params: Any = None,
        harshness: Any = "auto",
        weight_function: Any = "rational",
        error_rule: Any = None,
        prior: Any = None,
        bounds: Any = None,
        constraints: Any = None,
        subsample: int | None = None,
        fit_intercept: bool = True,
        standardize: Any = "auto",
        cv: Any = None,
        conjugate: bool = True,
        patience: Any = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.harshness = harshness
        self.weight_function = weight_function
        self.error_rule = error_rule
        self.prior = prior
        self.bounds = bounds
        self.constraints = constraints
        self.subsample = subsample
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.conjugate = conjugate
        self.patience = patience
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _new_loss(self) -> losses.Loss:
        if not callable(self.loss):
            check_choice("loss", self.loss, ("squared", "huber"))
        try:
            rule = rules.resolve(self.error_rule)
        except (TypeError, ValueError) as error:
            raise type(error)(f"error_rule: {error}") from None
        if self.loss == "squared":
            return losses.Squared() if rule is None else losses.Clipped(rule)
        if rule is not None:
            raise ValueError(f"error_rule needs loss='squared', but loss is {self.loss!r}.")
        return losses.Custom(self.loss) if callable(self.loss) else losses.Clipped()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one target. `sample_weight` holds relative precisions, not counts of repeated rows."""
        loss, function = self._new_loss(), weights.resolve(self.weight_function)
        harshness = auto_or_number("harshness", self.harshness)
        X = self._read_X(X, True)
        labels = column_or_1d(self._checked_y(y, X.shape[0]), warn=True)

        def fit_one(learner: Learner, rows: Any, _: int, prior: Floats | None) -> Fit:
            if not callable(self.loss):
                return learner.fit_labels(labels[rows], loss, prior, function, harshness)
            trusted = harshness == 0 or plausible(labels[rows], ~learner.far)
            return learner.fit_scores(labels[rows], loss, prior, trusted)

        self._keep(X, self._learn(X, labels, sample_weight, harshness != 0, 1, fit_one)[0])
        return self

    def predict(self, X: Any) -> Floats:
        """Predict the targets of the rows of X."""
        return self._scores(X)[0]


class ImpatientClassifier(ClassifierMixin, _Impatient):
    """Classification by Impatient Learning, with each class against the rest if there are over two.

    Parameters
    ----------
    loss : "logistic", "hinge", "squared" or callable, default "logistic"
        A callable is ``loss(y, scores) -> (losses, derivatives)``, and gets labels of -1 and 1.
    safeguards : bool, default True
        Set aside the rows whose features lie far from all others.

    The other parameters are those of `ImpatientRegressor`. A count of folds is stratified.

    Attributes
    ----------
    classes_ : ndarray
    coef_ : ndarray of shape (1, p) or (classes, p)

    The other attributes are those of `ImpatientRegressor`, likewise with an entry for each model,
    except for `robustness_weights_`, `n_iter_` and `converged_`.

    Examples
    --------
    >>> X = np.arange(30.0)[:, None]
    >>> model = ImpatientClassifier().fit(X, np.where(X[:, 0] < 15, "low", "high"))
    >>> model.predict([[3], [25]]).tolist()
    ['low', 'high']
    """

    def __init__(
        self,
        loss: Any = "logistic",
        *,
        kernel: Any = None,
        gamma: Any = "auto",
        kernel_params: Any = None,
        safeguards: bool = True,
        prior: Any = None,
        bounds: Any = None,
        constraints: Any = None,
        subsample: int | None = None,
        fit_intercept: bool = True,
        standardize: Any = "auto",
        cv: Any = None,
        conjugate: bool = True,
        patience: Any = "auto",
        tol: float = 1e-4,
        max_iter: int = 1000,
        random_state: Any = 0,
    ) -> None:
        self.loss = loss
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.safeguards = safeguards
        self.prior = prior
        self.bounds = bounds
        self.constraints = constraints
        self.subsample = subsample
        self.fit_intercept = fit_intercept
        self.standardize = standardize
        self.cv = cv
        self.conjugate = conjugate
        self.patience = patience
        self.tol = tol
        self.max_iter = max_iter
        self.random_state = random_state

    def _new_loss(self) -> losses.Loss:
        if callable(self.loss):
            return losses.Custom(self.loss, losses.LONGEST_MARGIN)
        named = {"logistic": losses.Logistic, "hinge": losses.Hinge, "squared": losses.Squared}
        check_choice("loss", self.loss, named)
        return named[self.loss]()

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit. `sample_weight` multiplies each row's loss."""
        loss, screen = self._new_loss(), check_flag("safeguards", self.safeguards)
        X = self._read_X(X, True)
        if y is None:
            raise ValueError("ImpatientClassifier requires y to be passed, but the target y is None.")
        labels = column_or_1d(y, warn=True)
        if len(labels) != X.shape[0]:
            raise ValueError(
                f"y has {len(labels)} labels, which is inconsistent with the {X.shape[0]} rows of X."
            )
        if labels.dtype.kind == "f":
            check_finite("y", labels)
        if np.ma.is_masked(y) or (labels.dtype == object and not all(isinstance(v, str) for v in labels)):
            raise ValueError(
                "Unknown label type in y: labels must be all text or all numbers, with none missing."
            )
        check_classification_targets(labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) < 2:
            raise ValueError("y holds only one class; a classifier needs at least two.")
        positives = range(len(classes) == 2, len(classes))

        def fit_one(learner: Learner, rows: Any, model: int, prior: Floats | None) -> Fit:
            learner.admit_far_classes(codes[rows])
            return learner.fit_scores(np.where(codes[rows] == positives[model], 1.0, -1.0), loss, prior)

        fits = self._learn(X, codes, sample_weight, screen, len(positives), fit_one)
        each = {name: [fit[name] for fit in fits] for name in fits[0]}
        whole = {
            "classes_": classes,
            "robustness_weights_": each.pop("robustness_weights_")[0],
            "cv_errors_": each.pop("cv_errors_"),
            "n_iter_": max(each.pop("n_iter_")),
            "converged_": all(each.pop("converged_")),
        }
        self._keep(X, whole | {name: np.array(values) for name, values in each.items()})
        return self

    def decision_function(self, X: Any) -> Floats:
        """Return the score of the second class, or with over two classes a column for each."""
        scores = self._scores(X)
        return scores[0] if len(scores) == 1 else scores.T

    def _class_scores(self, X: Any) -> Floats:
        scores = self._scores(X)
        return np.vstack([-scores, scores]).T if len(scores) == 1 else scores.T

    def predict(self, X: Any) -> Any:
        """Return the class with the highest score."""
        best = self._class_scores(X).argmax(axis=1)
        return self.classes_[best]

    @available_if(lambda self: self.loss == "logistic")
    def predict_proba(self, X: Any) -> Floats:
        """Return each class's probability. Only the logistic loss gives one."""
        return softmax(log_expit(self._class_scores(X)), axis=1)
