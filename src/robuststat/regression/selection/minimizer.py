"""Structural risk minimization: among nested models, the least training error plus a price for complexity."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone, is_classifier
from sklearn.model_selection import KFold, check_cv
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import _safe_indexing, get_tags, indexable  # documented API, despite the underscore
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import as_precision, auto_or_number, check_count, check_finite
from robuststat.regression.selection.pruning import Subtree, subtrees
from robuststat.regression.selection.risk import (
    best_model,
    deciding_strengths,
    named_function,
    prices_of,
    structural_risk,
)
from robuststat.regression.selection.saved import load_model, save_model
from robuststat.regression.selection.weighted import weight_params
from robuststat.regression.state import Stateful

FOLDS = 5
SHARED = ("n_features_in_", "feature_names_in_", "classes_")  # with the chosen model
LOSSES = {
    "squared": lambda y, predicted: (as_floats("y", y) - predicted) ** 2,
    "absolute": lambda y, predicted: np.abs(as_floats("y", y) - predicted),
    "zero_one": lambda y, predicted: y != predicted,
}


def _complexity(model: Any) -> float:
    """Count the leaves of a tree, or the non-zero coefficients of a linear model."""
    while isinstance(model, Pipeline):
        model = model[-1]
    if hasattr(model, "get_n_leaves"):
        return float(model.get_n_leaves())
    if hasattr(model, "coef_"):
        return float(np.count_nonzero(model.coef_))
    raise ValueError(
        f"The complexity of a {type(model).__name__} is unknown; give complexity, as a number for each model "
        "or a function of a fitted one."
    )


def _fitted(model: Any, X: Any, y: Any, weights: Floats | None) -> Any:
    return clone(model).fit(X, y, **weight_params(model, weights))


class StructuralRiskMinimizer(Stateful, MetaEstimatorMixin, BaseEstimator):
    """Fit nested models, and keep the one of least ``mean loss + alpha * penalty(rows, complexity)``.

    It is a classifier if its models are.

    Parameters
    ----------
    models : list of estimators, or a decision tree, optional
        A tree stands for the subtrees of its cost-complexity pruning. By default, a regression tree.
    complexity : "auto", list of numbers or callable, default "auto"
        "auto" counts a tree's leaves or a linear model's non-zero coefficients. A callable gets each fit.
    penalty : {"linear", "sqrt"} or callable, default "linear"
        See `structural_risk`.
    alpha : "auto" or float, default "auto"
        "auto" takes the largest whose loss on `cv` is within a standard error of the least.
    loss : {"auto", "squared", "absolute", "zero_one"} or callable, default "auto"
        "auto" is "zero_one" for classifiers, and else "squared". A callable gets y and the predictions, and
        returns each row's loss.
    cv : int, splitter or list of splits, optional
        By default, five shuffled folds.
    max_subtrees : int, default 40
        A longer pruning sequence is thinned, among its larger trees first.
    random_state : int, default 0
        Shuffles the folds, and seeds a tree that has no seed.

    Attributes
    ----------
    best_estimator_, best_index_
    risks_, complexities_, criteria_ : ndarray of shape (models,)
    alpha_ : float
    alphas_, cv_errors_ : ndarray
        The strengths tried and their validation losses; empty if none was.

    Examples
    --------
    >>> X = np.arange(200.0)[:, None]
    >>> y = (X[:, 0] >= 80) + np.random.default_rng(0).normal(0, 0.1, 200)
    >>> print(StructuralRiskMinimizer(max_subtrees=10).fit(X, y).best_estimator_.get_n_leaves())
    2
    """

    def __init__(
        self,
        models: Any = None,
        *,
        complexity: Any = "auto",
        penalty: Any = "linear",
        alpha: Any = "auto",
        loss: Any = "auto",
        cv: Any = None,
        max_subtrees: int = 40,
        random_state: Any = 0,
    ) -> None:
        self.models = models
        self.complexity = complexity
        self.penalty = penalty
        self.alpha = alpha
        self.loss = loss
        self.cv = cv
        self.max_subtrees = max_subtrees
        self.random_state = random_state

    def _listed(self) -> list[Any]:
        if self.models is None:
            return [DecisionTreeRegressor()]
        return list(self.models) if isinstance(self.models, list | tuple) else [self.models]

    def _speaking(self) -> list[Any]:
        """Return the models that show what this one can do. A restored fit has only the chosen one."""
        return [self.best_estimator_] if hasattr(self, "best_estimator_") else self._listed()

    def __sklearn_tags__(self) -> Any:
        tags, models = super().__sklearn_tags__(), self._speaking()
        tags.target_tags.required = True
        if models and hasattr(models[0], "__sklearn_tags__"):
            inner = get_tags(models[0])
            tags.estimator_type, tags.input_tags = inner.estimator_type, inner.input_tags
            tags.regressor_tags, tags.classifier_tags = inner.regressor_tags, inner.classifier_tags
            if tags.classifier_tags is not None:
                tags.classifier_tags.multi_label = False
        return tags

    def _nested(self, X: Any, y: Any, weights: Floats | None) -> list[Any]:
        models, most = self._listed(), check_count("max_subtrees", self.max_subtrees, 2)
        listed = isinstance(self.models, list | tuple)
        if not models or not all(
            hasattr(m, "fit" if listed else "cost_complexity_pruning_path") for m in models
        ):
            raise TypeError(f"models must be a list of estimators, or a decision tree; got {self.models!r}.")
        if listed:
            return models
        tree = clone(models[0])
        if tree.random_state is None:  # ties between splits must fall the same way in every subtree
            tree.set_params(random_state=self.random_state or 0)
        turns = np.unique(tree.cost_complexity_pruning_path(X, y, weights).ccp_alphas.clip(0))[::-1]
        alphas = np.r_[2 * turns[0], np.sqrt(turns[1:]) * np.sqrt(turns[:-1])]
        if len(alphas) > most:
            ranks = np.geomspace(1, len(alphas), most).round().astype(int) - 1
            alphas = alphas[np.maximum(ranks, np.arange(most))]
        return [clone(tree).set_params(ccp_alpha=float(alpha)) for alpha in alphas]

    def _fit_each(self, models: list[Any], X: Any, y: Any, weights: Floats | None) -> list[Any]:
        if isinstance(self.models, list | tuple) or callable(self.complexity):  # which may want a real tree
            return [_fitted(model, X, y, weights) for model in models]
        whole = _fitted(clone(models[0]).set_params(ccp_alpha=0.0), X, y, weights)
        return subtrees(whole, np.array([model.ccp_alpha for model in models]))

    def _risks(self, models: list[Any], X: Any, y: Any, weights: Floats | None) -> Floats:
        default = LOSSES["zero_one" if is_classifier(self) else "squared"]
        loss, risks = named_function("loss", self.loss, {"auto": default} | LOSSES), []
        for model in models:
            losses = as_floats("loss", loss(y, np.ravel(model.predict(X))))
            if losses.shape != y.shape or not np.isfinite(losses).all():
                raise ValueError(
                    f"loss must give one finite number for each row, but does not for {model!r}."
                )
            risks.append(np.average(losses, weights=weights))
        return np.array(risks)

    def _complexities(self, models: list[Any]) -> Floats:
        if isinstance(self.complexity, str) or callable(self.complexity):
            measure = named_function("complexity", self.complexity, {"auto": _complexity})
            values = as_floats("complexity", [measure(model) for model in models])
        else:
            values = as_floats("complexity", self.complexity).copy()
        if values.shape != (len(models),):
            raise ValueError(f"complexity has shape {values.shape}, but there are {len(models)} models.")
        return values

    def _validate(
        self, models: list[Any], X: Any, y: Any, weights: Floats | None, alphas: Floats
    ) -> tuple[Floats, int]:
        """Return the held-out loss of the whole procedure at each alpha, and which to take.

        That is the largest alpha whose excess over the least loss is within its standard error across folds.
        """
        cv = self.cv
        if cv is None or isinstance(cv, int | np.integer):
            count = min(FOLDS, len(y)) if cv is None else check_count("cv", cv, 2)
            cv = KFold(count, shuffle=True, random_state=self.random_state)
        errors, sizes = [], []
        for split in check_cv(cv).split(X, y):
            train, test = (
                (_safe_indexing(X, rows), y[rows], None if weights is None else weights[rows])
                for rows in split
            )
            mass = [len(part[1]) if part[2] is None else part[2].sum() for part in (train, test)]
            if all(mass):
                fits = self._fit_each(models, *train)
                risks, prices = (
                    self._risks(fits, *train),
                    prices_of(self._complexities(fits), len(train[1]), self.penalty),
                )
                errors.append(
                    self._risks(fits, *test)[[best_model(risks, prices, alpha) for alpha in alphas]]
                )
                sizes.append(mass[1])
        if not errors:
            raise ValueError("cv gave no split with both training and test rows.")
        means = np.average(errors, axis=0, weights=sizes)
        excess = np.array(errors) - np.array(errors)[:, [means.argmin()]]
        margin = excess.std(axis=0) / np.sqrt(max(len(sizes) - 1, 1))
        return means, int(np.argmax(means <= means.min() + margin))

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit every model and choose one. In a pipeline, `sample_weight` goes to the last step."""
        self.__dict__.pop("best_estimator_", None)
        alpha = auto_or_number("alpha", self.alpha)
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        X, y = indexable(X, column_or_1d(y, warn=True))
        if y.dtype.kind == "f":
            check_finite("y", y)
        weights = as_precision("sample_weight", sample_weight, len(y))
        models = self._nested(X, y, weights)
        fits = self._fit_each(models, X, y, weights)
        risks, complexities = self._risks(fits, X, y, weights), self._complexities(fits)
        prices = prices_of(complexities, len(y), self.penalty)
        alphas = errors = np.empty(0)
        if alpha is None:
            candidates, chosen = deciding_strengths(risks, prices), 0
            if len(candidates) > 1:
                alphas, (errors, chosen) = candidates, self._validate(models, X, y, weights, candidates)
            alpha = float(candidates[chosen])
        self.risks_, self.complexities_, self.alpha_ = risks, complexities, alpha
        self.alphas_, self.cv_errors_ = alphas, errors
        self.criteria_ = structural_risk(risks, complexities, len(y), alpha=alpha, penalty=self.penalty)
        self.best_index_ = best_model(risks, prices, alpha)
        best = fits[self.best_index_]
        refits = isinstance(best, Subtree)
        self.best_estimator_ = _fitted(models[self.best_index_], X, y, weights) if refits else best
        for name in SHARED:
            self.__dict__.pop(name, None)
            if hasattr(self.best_estimator_, name):
                setattr(self, name, getattr(self.best_estimator_, name))
        return self

    def predict(self, X: Any) -> Any:
        """Predict with the chosen model."""
        check_is_fitted(self)
        return self.best_estimator_.predict(X)

    @available_if(lambda self: all(hasattr(model, "predict_proba") for model in self._speaking()))
    def predict_proba(self, X: Any) -> Any:
        """Return the chosen model's class probabilities."""
        check_is_fitted(self)
        return self.best_estimator_.predict_proba(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the chosen model's score."""
        check_is_fitted(self)
        return float(self.best_estimator_.score(X, y, sample_weight=sample_weight))

    def to_state(self) -> dict[str, Any]:
        """Return the fit as plain data, for `robuststat.from_state`. `models` are recorded by name only.

        The chosen model must be a decision tree, a robuststat estimator, or plain least squares, ridge, lasso
        or elastic net.
        """
        state = super().to_state()
        state["fitted"]["best_estimator_"] = save_model(self.best_estimator_)
        return state

    @classmethod
    def _from_state(cls, state: Mapping[str, Any]) -> Any:
        model = super()._from_state(state)
        shared = {name: getattr(model, name) for name in SHARED if hasattr(model, name)}
        model.best_estimator_ = load_model(model.best_estimator_, shared)
        return model
