import numpy as np
import pytest
from sklearn.linear_model import HuberRegressor, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import Pipeline

import robuststat as rs
from robuststat.regression.scoring import stabilized_error
from tests.conformance import with_checks

rng = np.random.default_rng(0)
X = rng.normal(size=(100, 3))
Y = X @ [1, 2, 3] + rng.normal(size=100)


def test_errors_are_pooled_before_they_are_winsorized():
    y = np.r_[np.full(4, 1e3), Y[4:]]
    folds = KFold(5).split(X)
    errors = np.sort(np.concatenate([(Ridge().fit(X[a], y[a]).predict(X[b]) - y[b]) ** 2 for a, b in folds]))
    assert rs.stabilized_cv_error(Ridge(), X, y) == pytest.approx(
        np.clip(errors, errors[5], errors[-6]).mean()
    )
    search = rs.StabilizedSearchCV(
        Pipeline([("model", Ridge())]), {"model": [Ridge(), HuberRegressor()]}
    ).fit(X, y)
    assert isinstance(search.best_params_["model"], HuberRegressor)
    assert np.mean((search.predict(X) - Y) ** 2) < 1.5


def test_the_scorer_protects_small_folds():
    y = np.r_[1e3, Y[1:]]
    errors = np.sort((Ridge().fit(X[10:], y[10:]).predict(X[:10]) - y[:10]) ** 2)
    first = cross_val_score(Ridge(), X, y, cv=10, scoring=rs.stabilized_scorer())[0]
    assert first == pytest.approx(-np.clip(errors, errors[1], errors[-2]).mean())
    plain = cross_val_score(Ridge(), X, y, scoring="neg_mean_squared_error")
    assert cross_val_score(Ridge(), X, y, scoring=rs.stabilized_scorer(0)) == pytest.approx(plain)


def test_failed_predictions_cannot_win():
    errors = np.ones((3, 20))
    errors[0, 0], errors[1, :10], errors[2, 0] = np.inf, np.inf, np.nan
    rare, common, missing = stabilized_error(errors, axis=1)
    assert rare == 1
    assert common > 1e200
    assert np.isnan(missing)


@with_checks([rs.StabilizedSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2)])
def test_scikit_learn_conformance(estimator, check):
    check(estimator)
