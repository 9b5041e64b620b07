"""A fit on a Dask array equals the fit in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import robuststat as rs


def problem(rows=4000, columns=5):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    X[:, -1] = rng.random(rows) < 0.02
    y = X @ np.arange(columns) + rng.normal(size=rows) + 60 * (rng.random(rows) < 0.05)
    X[: rows // 50, 0] += 40
    return X, y


def assert_same_fit(found, expected):
    for name in "coef_", "intercept_", "alpha_", "robustness_weights_", "n_iter_":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), 1e-6, 1e-8, err_msg=name)


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((4000, 5), {}),
        ((3000, 70), {}),
        ((60, 3), {}),
        ((30, 90), {}),
        ((4000, 5), {"harshness": 0, "prior": 1.0}),
        ((4000, 5), {"alpha": 3.0, "fit_intercept": False, "penalty": [1, 1, np.inf, 0, 1]}),
        ((1500, 3), {"alpha": 1.0, "penalty": "relatedness"}),
        ((1500, 3), {"harshness": 0, "cv": 2}),
    ],
    ids=str,
)
def test_fits_agree(shape, options):
    X, y = problem(*shape)
    found = rs.StabilizedRidge(**options).fit(da.from_array(X, (900, 40)), da.from_array(y, 1000))
    assert_same_fit(found, rs.StabilizedRidge(**options).fit(X, y))


def test_weights_tied_labels_and_several_targets():
    X, y = problem()
    X, Y = X.astype(np.float32), np.c_[y.round(), -y]
    weights = np.r_[np.zeros(1000), np.geomspace(1e-4, 1, 3000)]
    lazy = da.from_array(X, (900, 2))
    found = rs.StabilizedRidge().fit(lazy, Y, da.from_array(weights))
    assert_same_fit(found, rs.StabilizedRidge().fit(X, Y, weights))
    assert found.predict(lazy).shape == Y.shape
    np.testing.assert_allclose(found.predict(lazy).compute(), found.predict(X))


def test_frames_keep_their_names():
    X, y = problem()
    table = pd.DataFrame(X, columns=list("abcde"))
    lazy = dd.from_pandas(table.assign(y=y), 3)
    found = rs.StabilizedRidge().fit(lazy[list("abcde")], lazy.y)
    assert_same_fit(found, rs.StabilizedRidge().fit(table, y))
    np.testing.assert_allclose(found.predict(lazy[list("abcde")]).compute(), found.predict(table))
    with pytest.raises(ValueError, match="feature names"):
        found.predict(lazy[list("edcba")])


def test_bad_input():
    X, y = problem()
    with pytest.raises(ValueError, match="two dimensions"):
        rs.StabilizedRidge().fit(da.from_array(y), y)
    with pytest.raises(ValueError, match="4000 rows"):
        rs.StabilizedRidge().fit(da.from_array(X), y[1:])
    X[2000, 3] = np.nan
    with pytest.raises(ValueError, match="NaN in column 3"):
        rs.StabilizedRidge().fit(da.from_array(X, (900, 2)), y)
