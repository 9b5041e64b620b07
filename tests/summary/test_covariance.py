import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs

rng = np.random.default_rng(0)
X = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 3))
W = rng.uniform(size=50)
HOLES = np.where(rng.uniform(size=X.shape) < [0, 0.2, 0.2], np.nan, X)


@pytest.mark.parametrize("ddof", [0, 1, 2])
def test_weighted_covariance_equals_numpy(ddof):
    assert_allclose(rs.cov(X, weights=W, ddof=ddof), np.cov(X.T, aweights=W, ddof=ddof))


def test_offsets_scales_and_rejected_rows_do_no_harm():
    dirty = np.r_[[[np.inf, 1e300, np.nan]], X * [1e200, 1e-200, 1] + [0, 0, 1e9]]
    assert_allclose(rs.corr(dirty, weights=np.r_[0, np.ones(50)]), np.corrcoef(X.T), atol=1e-6)


def test_many_rows_with_a_misleading_first_one():
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(40_000, 5)) @ rng.normal(size=(5, 5)), rng.exponential(size=40_000)
    assert_allclose(rs.cov(X, weights=weights), np.cov(X.T, aweights=weights), rtol=1e-11)
    X[0], weights[0] = 1e9, 0
    assert_allclose(rs.cov(X, weights=weights), np.cov(X[1:].T, aweights=weights[1:]), rtol=1e-11)


def test_missing_values_are_omitted_pair_by_pair():
    frame = pd.DataFrame(HOLES, columns=["a", "b", "a"])
    pd.testing.assert_frame_equal(rs.cov(frame.assign(text="t")), frame.cov())
    pd.testing.assert_frame_equal(rs.corr(frame), frame.corr())
    assert_allclose(rs.cov(np.ma.masked_invalid(HOLES), nan_policy="raise"), frame.cov())
    assert_allclose(rs.cov(HOLES, weights=W).diagonal(), rs.var(HOLES, 0, weights=W, rule=None))
    assert np.isnan(rs.cov(HOLES, nan_policy="propagate")).sum() == 8
    with pytest.raises(ValueError, match="X contains"):
        rs.cov(HOLES, nan_policy="raise")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_keep_their_kind_and_may_hold_the_weights(make):
    frame = make({"a": X[:, 0], "w": W, "b": X[:, 1]})
    result = rs.cov(frame, weights="w")
    assert type(result) is type(frame)
    assert_allclose(np.asarray(result["b"]), np.cov(X.T, aweights=W)[1, :2])


def test_undefined_entries_are_nan_with_a_warning():
    with pytest.warns(RuntimeWarning, match="3 of 4 entries"):
        assert_array_equal(rs.corr([[1, 0.1], [2, 0.1], [4, 0.1]]), [[1, np.nan], [np.nan, np.nan]])
    with pytest.warns(RuntimeWarning, match="too few rows"):
        assert np.isnan(rs.cov(X[:1])).all()


def test_external_validity_finds_the_noisy_rows_in_any_units():
    truth, shake = rng.normal(size=400), rng.exponential(size=400)
    measured = truth + 20 * (shake > 2) * rng.normal(size=400)
    measured[0] = np.nan
    tuned = rs.tune_weights(shake, measured, -truth, grid={"p": [1, 5]})
    assert tuned.correlation < -0.99 < -0.5 < tuned.unweighted_correlation
    assert tuned.weights[0] == 0
    assert tuned.weights.sum() ** 2 / (tuned.weights**2).sum() >= 199
    assert_allclose(
        rs.tune_weights(1e9 * shake, measured, truth, grid={"p": [1, 5]}).weights, tuned.weights, atol=1e-9
    )
    with pytest.raises(ValueError, match="too few rows"):
        rs.tune_weights(shake, measured, truth, grid={"harshness": [1e3]})
