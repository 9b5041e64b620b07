"""Impatient Learning as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from scipy.special import log_expit, softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from robuststat import weights
from robuststat._core.arguments import check_choice
from robuststat.regression.batch import Floats
from robuststat.regression.impatient import losses
from robuststat.regression.impatient.base import Fit, ImpatientEstimator
from robuststat.regression.impatient.learner import Learner, plausible
from robuststat.regression.inputs import (
    auto_or_number,
    check_finite,
    check_flag,
)
from robuststat.summary import rules


class ImpatientRegressor(RegressorMixin, ImpatientEstimator):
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


class ImpatientClassifier(ClassifierMixin, ImpatientEstimator):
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
