import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression

from robuststat import penalties

rng = np.random.default_rng(0)
X = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 4))
Y = X @ [1, 0, 2, -1] + rng.normal(size=60)
W = rng.uniform(0.1, 1, 60)
COV = np.cov(np.c_[X, Y].T, aweights=W)
R = COV / np.sqrt(np.outer(COV.diagonal(), COV.diagonal()))
ADAPTIVE = ["one_dimensional", "relatedness", "principal_components"]


def build(name, **params):
    return penalties.get(name, **params).build(X, Y, W)


def test_feature_badness_follows_the_weighted_correlations():
    assert_allclose(build("one_dimensional"), 1 / R[4, :4] ** 2 - 1)
    assert_allclose(build("one_dimensional", stretch=False), 1 - R[4, :4] ** 2)
    related = ((np.abs(R[:4, :4]) ** 3).sum(axis=0) - 1) / 3
    assert_allclose(build("relatedness", p=3), 1 - related)
    assert_allclose(build("relatedness", p=3, favor="unique"), related)


def test_a_component_penalty_equals_ridge_on_the_components():
    centred, inner = X - X.mean(axis=0), np.array([0.1, 5, 20, 300])
    _, singular, axes = np.linalg.svd(centred)
    scores = centred @ axes.T
    P = penalties.get("principal_components", badness=inner).build(centred, Y)
    assert_allclose(
        centred @ np.linalg.solve(centred.T @ centred + P, centred.T @ Y),
        scores @ np.linalg.solve(scores.T @ scores + np.diag(inner), scores.T @ Y),
    )
    power = penalties.get("principal_components", growth="power")
    assert_allclose(
        np.linalg.eigvalsh(power.at(power.build(centred, Y), 2)), (1 + singular[0] / singular) ** 2 - 1
    )


@pytest.mark.parametrize("spec", [*ADAPTIVE, lambda X, y, w: w @ X**2])
def test_rejected_rows_do_not_leak(spec):
    penalty, garbage = penalties.resolve(spec), np.full((3, 4), 1e300)
    dirty = penalty.build(np.r_[garbage, X], np.r_[garbage[:, 0], Y], np.r_[0, 0, 0, W])
    assert_allclose(dirty, penalty.build(X, Y, W))
    assert penalty.uses_data
    assert penalties.check(spec)


@pytest.mark.parametrize("name", ADAPTIVE)
@pytest.mark.parametrize(
    ("x", "y"),
    [(X[:3], Y[:3]), (X[:, :1], Y), (X * [1, 0, 1, 1], Y), (X * 0, Y), (X, Y * 0), (X, np.c_[Y, -Y])],
)
def test_degenerate_data_give_a_finite_penalty(name, x, y):
    assert np.isfinite(penalties.get(name).build(x, y)).all()


def test_smoothness_penalties_sum_squared_differences():
    b = np.array([1.0, 4, 9, 20])
    assert b @ build("differences", order=2) @ b == (np.diff(b, 2) ** 2).sum()
    assert_array_equal(build("graph", edges=[(0, 1), (2, 1), (2, 3)]), build("differences"))
    assert_array_equal(build("graph", adjacency=np.eye(4, k=1) + np.eye(4, k=-1)), build("differences"))
    with pytest.raises(ValueError, match="from 0 to 3"):
        build("graph", edges=[(0, 4)])


def test_a_diagonal_frees_and_drops_at_any_strength():
    values = np.array([0, 1, 3, np.inf])
    penalty = penalties.resolve(values)
    values[0] = 9
    base = pickle.loads(pickle.dumps(penalty)).build(X[:0], Y[:0], W[:0])
    assert not penalty.uses_data
    assert_array_equal(penalty.at(base, 0), [0, 0, 0, np.inf])
    assert_allclose(penalty.with_params(growth="power").at(base, 2), [0, 3, 15, np.inf])


@pytest.mark.parametrize(
    ("values", "lacks"),
    [
        ([1, -1], "semi-definiteness"),
        ([[1e12, 2e6], [2e6, 1]], "semi-definiteness"),
        ([[1, 0.5], [0, 1]], "symmetry"),
        ([1, np.nan], "numbers"),
        ([[np.inf, 1], [1, 1]], "numbers"),
        ([1, 2, 3], "shape"),
    ],
)
def test_an_invalid_penalty_is_named(values, lacks):
    penalty = penalties.Penalty(lambda X, y, w: values, "mine")
    with pytest.raises(ValueError, match="The penalty 'mine'"):
        penalty.build(X[:, :2], Y, W)
    assert penalties.check(penalty, n_features=2).failures[0].property == lacks


def test_a_prior_is_the_mean_and_precision_of_earlier_solutions():
    earlier = penalties.from_solutions(X, shrinkage=0)
    assert_allclose(earlier.prior, X.mean(axis=0))
    assert_allclose(earlier.penalty.build(X, Y), np.linalg.inv(np.cov(X.T)))
    fits = [LinearRegression().fit(X[k::2], Y[k::2]) for k in range(2)]
    few = penalties.from_solutions(fits)
    assert_allclose(few.prior, (fits[0].coef_ + fits[1].coef_) / 2)
    assert np.linalg.eigvalsh(few.penalty.build(X, Y))[0] > 0
    assert penalties.from_solutions(fits[:1]).penalty.name == "ridge"
