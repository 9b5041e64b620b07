"""A chosen scikit-learn model as plain data, and a model that predicts from those."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, is_classifier
from sklearn.linear_model import ElasticNet, Lasso, LinearRegression, Ridge
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils.validation import validate_data

from robuststat.regression.batch import Floats
from robuststat.regression.state import from_state

LINEAR = (ElasticNet, Lasso, LinearRegression, Ridge)
NODES = {
    "children_left": np.intp, "children_right": np.intp, "feature": np.intp,
    "threshold": float, "missing_go_to_left": bool,
}  # fmt: skip


class _Tree(BaseEstimator):
    def _read(self, saved: Mapping[str, Any], columns: int) -> Self:
        self.nodes_ = {name: np.array(saved[name], kind, ndmin=1) for name, kind in NODES.items()}
        left, right, feature = (self.nodes_[name] for name in list(NODES)[:3])
        self.values_, inner = (
            np.array(saved["value"], float).reshape(len(left), -1),
            np.flatnonzero(left >= 0),
        )
        if {array.shape for array in self.nodes_.values()} != {(len(left),)} or not (
            all(((inner < child[inner]) & (child[inner] < len(left))).all() for child in (left, right))
            and np.isin(feature[inner], np.arange(columns)).all()
        ):
            raise ValueError("the nodes are no tree on these columns")
        return self

    def _leaf_values(self, X: Any) -> Floats:
        X = validate_data(self, X, reset=False, dtype=np.float32, ensure_all_finite="allow-nan")
        left, right, feature, threshold, missing_left = self.nodes_.values()
        at = np.zeros(len(X), np.intp)
        while (rows := np.flatnonzero(left[at] >= 0)).size:
            node = at[rows]
            x = X[rows, feature[node]]
            goes_left = np.where(np.isnan(x), missing_left[node], x <= threshold[node])
            at[rows] = np.where(goes_left, left[node], right[node])
        return self.values_[at]


class _RegressionTree(RegressorMixin, _Tree):
    def predict(self, X: Any) -> Floats:
        return self._leaf_values(X)[:, 0]


class _ClassificationTree(ClassifierMixin, _Tree):
    def predict_proba(self, X: Any) -> Floats:
        return self._leaf_values(X)

    def predict(self, X: Any) -> Any:
        return self.classes_[self._leaf_values(X).argmax(axis=1)]


def _tree_kind(model: Any) -> str:
    return "classification tree" if is_classifier(model) else "regression tree"


def save_model(model: Any) -> dict[str, Any]:
    """Return what a fitted model needs to predict."""
    if hasattr(model, "to_state"):
        return dict(model.to_state())
    if isinstance(model, _Tree):
        return {"kind": _tree_kind(model), "value": model.values_.copy(), **deepcopy(model.nodes_)}
    if type(model) in LINEAR:
        return {"kind": "linear", "coef": model.coef_.copy(), "intercept": float(model.intercept_)}
    if type(model) in (DecisionTreeClassifier, DecisionTreeRegressor):
        nodes = {name: np.array(getattr(model.tree_, name), dtype) for name, dtype in NODES.items()}
        return {"kind": _tree_kind(model), "value": model.tree_.value[:, 0].copy(), **nodes}
    raise TypeError(
        f"A state cannot hold the chosen {type(model).__name__}, only a decision tree, a robuststat "
        f"estimator or one of {', '.join(kind.__name__ for kind in LINEAR)}; use pickle."
    )


def load_model(saved: Mapping[str, Any], shared: Mapping[str, Any]) -> Any:
    """Undo `save_model`. `shared` holds the attributes that describe the columns and the classes."""
    if "format" in saved:
        return from_state(saved)
    columns = shared["n_features_in_"]
    if saved["kind"] == "linear":
        model = LinearRegression()
        model.coef_, model.intercept_ = (
            np.array(saved["coef"], float).reshape(columns),
            float(saved["intercept"]),
        )
    else:
        kind = {"classification tree": _ClassificationTree, "regression tree": _RegressionTree}[saved["kind"]]
        model = kind()._read(saved, columns)
        if model.values_.shape[1] != (len(shared["classes_"]) if is_classifier(model) else 1):
            raise ValueError("the leaves do not match classes_")
    vars(model).update(shared)
    return model
