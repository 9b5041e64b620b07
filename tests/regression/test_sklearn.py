"""The estimators behave as scikit-learn expects."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GridSearchCV, GroupKFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import robuststat as rs
from tests.conformance import with_checks
from tests.regression.scenarios import dirty


@with_checks(
    [
        rs.StabilizedRidge(),
        rs.StabilizedRidge(1.0, harshness=0),
        rs.GeneralizedRidge(),
        rs.GeneralizedRidge(1.0, standardize=False),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline():
    X, y, _ = dirty(columns=2)
    y = y + 3 * X[:, 0] ** 2
    pipeline = make_pipeline(PolynomialFeatures(), rs.StabilizedRidge())
    grid = {"polynomialfeatures__degree": [1, 2], "stabilizedridge__weight_function": ["rational", "tukey"]}
    search = GridSearchCV(pipeline, grid, scoring="neg_median_absolute_error", cv=3).fit(X, y)
    assert search.best_params_["polynomialfeatures__degree"] == 2
    assert search.best_estimator_[-1].coef_[3] == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_frames_keep_their_names(frame):
    X, y, _ = dirty(columns=2)
    data = frame({"a": X[:, 0], "b": X[:, 1], "y": y})
    model = pickle.loads(pickle.dumps(rs.StabilizedRidge().fit(data[["a", "b"]], data["y"])))
    assert list(model.feature_names_in_) == ["a", "b"]
    assert_allclose(model.predict(data[["a", "b"]]), rs.StabilizedRidge().fit(X, y).predict(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(data[["b", "a"]])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, lambda d: pd.DataFrame(d).convert_dtypes()])
def test_a_missing_value_names_its_column(frame):
    data = frame({"a": [1.0, 2, 3], "b": [1.0, None, 3]})
    with pytest.raises(ValueError, match="X contains NaN in column 'b', first at row 1"):
        rs.StabilizedRidge().fit(data, data["a"])
    for y in (data["b"], data):
        with pytest.raises(ValueError, match="y contains NaN in column 'b'"):
            rs.StabilizedRidge().fit(data[["a"]], y)


def test_every_form_of_cv_names_the_same_folds():
    X, y, _ = dirty()
    folds = list(TimeSeriesSplit(3).split(X))
    first, second = (rs.StabilizedRidge(cv=cv).fit(X, y) for cv in (TimeSeriesSplit(3), folds))
    assert_array_equal(first.cv_errors_, second.cv_errors_)
    grouped = list(GroupKFold(3).split(X, groups=np.arange(len(y)) % 7))
    assert not np.array_equal(rs.StabilizedRidge(cv=grouped).fit(X, y).cv_errors_, first.cv_errors_)
