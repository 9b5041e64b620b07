"""The other estimators and model tools, on correlated features with heavy-tailed noise and 3% bad labels."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from sklearn import linear_model as linear
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.tree import DecisionTreeRegressor

import robuststat as rs
from benchmarks.harness import Call, Case, Row, Settings, contest

PACKAGES = ["scikit-learn", "statsmodels"]
ALPHAS = np.logspace(-3, 3, 30)

Array = np.ndarray
Pairing = tuple[Call, str, Call]  # ours, and the peer's name and call


def _sample(rows: int, columns: int, settings: Settings) -> tuple[Array, Array]:
    rng = np.random.default_rng(5)
    rows = max(round(rows * settings.scale), 4 * columns, 100)
    X = rng.laplace(size=(rows, columns)) + rng.normal(size=(rows, 1))
    y = X[:, :4] @ [3, -2, 1, 2] + rng.standard_t(5, rows)
    return X, np.where(rng.random(rows) < 0.03, -300, y)


def _fits(ours: object, theirs: object, X: Array, y: Array) -> Pairing:
    return partial(ours.fit, X, y), type(theirs).__name__, partial(theirs.fit, X, y)


def _predict(X: Array, y: Array) -> Pairing:
    ours, theirs = rs.StabilizedRidge().fit(X, y), linear.Ridge().fit(X, y)
    return partial(ours.predict, X), "Ridge.predict", partial(theirs.predict, X)


def _lm_fit(X: Array, y: Array) -> Pairing:
    from statsmodels.api import RLM, add_constant

    return partial(rs.lm_fit, X, y), "statsmodels RLM", lambda: RLM(y, add_constant(X)).fit().pvalues


def _each_group(X: Array, y: Array) -> Pairing:
    from statsmodels.api import OLS, add_constant

    groups = len(y) // 50
    parts = list(zip(np.array_split(y, groups), np.array_split(add_constant(X), groups), strict=True))
    by = np.repeat(np.arange(groups), [len(labels) for labels, _ in parts])
    return (
        partial(rs.fit_many, X, y, by=by),
        "a loop over OLS",
        lambda: [OLS(*part).fit().pvalues for part in parts],
    )


def _classifier(X: Array, y: Array) -> Pairing:
    theirs = linear.LogisticRegressionCV()
    return _fits(rs.ImpatientClassifier(), theirs, X, y > 0)


def _subsets(X: Array, y: Array) -> Pairing:
    theirs = SequentialFeatureSelector(linear.LinearRegression(), n_features_to_select=4)
    return _fits(rs.SubsetSelection(), theirs, X, y)


def _pruning(X: Array, y: Array) -> Pairing:
    theirs = GridSearchCV(DecisionTreeRegressor(), {"ccp_alpha": np.logspace(-2, 2, 10)})
    return _fits(rs.StructuralRiskMinimizer(), theirs, X, y)


def _search(X: Array, y: Array) -> Pairing:
    grid = {"alpha": ALPHAS[::5]}
    return _fits(rs.StabilizedSearchCV(linear.Ridge(), grid), GridSearchCV(linear.Ridge(), grid), X, y)


def _cv_error(X: Array, y: Array) -> Pairing:
    data = linear.Ridge(), X, y
    return partial(rs.stabilized_cv_error, *data), "cross_val_score", partial(cross_val_score, *data)


def _harshness(X: Array, y: Array) -> Pairing:
    ours = partial(rs.tune_harshness, linear.Ridge(), X, y, np.abs(y))
    return (
        ours,
        "GridSearchCV of as many",
        partial(GridSearchCV(linear.Ridge(), {"alpha": ALPHAS[:14]}).fit, X, y),
    )


def _weights(X: Array, y: Array) -> Pairing:
    badness = np.abs(y)
    ours = partial(rs.weights.get("rational"), badness)
    return ours, "its formula in NumPy", lambda: 1 / (1 + badness**6)


# The usual rows and columns, and what to race on them.
MODELS: dict[str, tuple[int, int, Callable[[Array, Array], Pairing]]] = {
    "StabilizedRidge": (30_000, 30, partial(_fits, rs.StabilizedRidge(), linear.HuberRegressor())),
    "StabilizedRidge, smoothness penalty": (
        8000,
        80,
        partial(_fits, rs.StabilizedRidge(penalty="differences"), linear.HuberRegressor()),
    ),
    "predict": (300_000, 12, _predict),
    "GeneralizedRidge": (30_000, 30, partial(_fits, rs.GeneralizedRidge(), linear.RidgeCV(ALPHAS))),
    "lm_fit": (30_000, 8, _lm_fit),
    "fit_many by group of 50": (30_000, 4, _each_group),
    "ImpatientClassifier": (8000, 80, _classifier),
    "SubsetSelection": (5000, 16, _subsets),
    "StructuralRiskMinimizer": (1500, 6, _pruning),
    "StabilizedSearchCV": (20_000, 12, _search),
    "stabilized_cv_error": (20_000, 12, _cv_error),
    "tune_harshness": (20_000, 12, _harshness),
    "a weight function": (300_000, 4, _weights),
}


def _run(name: str, settings: Settings, label: str) -> list[Row]:
    rows, columns, pairing = MODELS[name]
    ours, peer, theirs = pairing(*_sample(rows, columns, settings))
    return contest(label, ours, {peer: (theirs, None)}, settings, threaded=False)


def cases(settings: Settings) -> Iterator[Case]:
    """Every case of this suite."""
    for name, (rows, columns, _) in MODELS.items():
        yield Case(f"models/{name}, {rows:,} by {columns}", partial(_run, name, settings))
