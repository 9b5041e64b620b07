"""The elastic net and its group and fused forms."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import ElasticNet, LassoCV, LinearRegression, Ridge, lasso_path
from sklearn.model_selection import KFold, cross_val_predict

import robuststat as rs
from robuststat._core import descent
from robuststat.regression.sparse import problem
from robuststat.regression.sparse.norms import FusedLasso, GroupLasso, Lasso
from tests.conformance import with_checks

Net = rs.StabilizedElasticNet
SHAPES = [(30, 50), (40, 12), (120, 8)]


def sample(rows, columns, seed=0, true=5, bad=0, noise=1.0):
    rng = np.random.default_rng(seed)
    X, coef = rng.normal(size=(rows, columns)), np.zeros(columns)
    coef[:true] = rng.uniform(1, 3, true)
    y = X @ coef + noise * rng.normal(size=rows)
    y[:bad] += rng.uniform(50, 100, bad)
    return X, y, coef


def error(model, coef):
    return np.square(model.coef_ - coef).sum() + model.intercept_**2


@with_checks([Net(), Net(0.01, harshness=0, fusion=0.5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("l1_ratio", [1, 0.4])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
def test_without_protection_it_is_elastic_net(shape, l1_ratio, intercept, weighted):
    X, y, _ = sample(*shape)
    X, y = (X + 1) * np.geomspace(0.3, 30, shape[1]), 10 * y + 7
    weights = np.arange(len(y)) % 4 if weighted else None
    options = {"l1_ratio": l1_ratio, "fit_intercept": intercept}
    ours = Net(2.0, harshness=0, **options).fit(X, y, weights)
    theirs = ElasticNet(2.0, tol=1e-13, max_iter=10**6, **options).fit(X, y, weights)
    assert_allclose(np.r_[ours.intercept_, ours.coef_], np.r_[theirs.intercept_, theirs.coef_], atol=1e-6)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_the_ends_are_ridge_and_least_squares():
    X, y, _ = sample(40, 12)
    assert_allclose(Net(0.5, l1_ratio=0, harshness=0).fit(X, y).coef_, Ridge(20).fit(X, y).coef_)
    assert_allclose(Net(0, harshness=0).fit(X, y).coef_, LinearRegression().fit(X, y).coef_)


def test_a_robust_fit_is_elastic_net_under_its_own_weights():
    X, y, _ = sample(60, 80, bad=6)
    for model in (Net().fit(X, y), Net(5.0, l1_ratio=0.5).fit(X, y)):
        peer = ElasticNet(model.alpha_, l1_ratio=model.l1_ratio, tol=1e-12, max_iter=10**5)
        assert_allclose(model.coef_, peer.fit(X, y, model.robustness_weights_).coef_, atol=1e-7)
        assert_array_equal(np.flatnonzero(model.robustness_weights_ < 0.5), np.arange(6))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("fusion", [0.3, 1.0])
def test_the_fused_lasso_matches_admm(shape, fusion):
    X, y, _ = sample(*shape)
    n, p = shape
    D = np.r_[(1 - fusion) * np.eye(p), fusion * np.diff(np.eye(p), axis=0)]
    inverse = np.linalg.inv(X.T @ X / n + 0.02 * np.eye(p) + D.T @ D)
    z = u = np.zeros(len(D))
    for _ in range(3000):
        b = inverse @ (y @ X / n + (z - u) @ D)
        v = D @ b + u
        z = np.sign(v) * np.maximum(np.abs(v) - 0.18, 0)
        u = v - z
    model = Net(0.2, l1_ratio=0.9, fusion=fusion, harshness=0, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, b, atol=1e-7)
    assert_array_equal(np.diff(model.coef_) == 0, np.abs(np.diff(b)) < 1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("groups", [3, 5])
def test_the_group_lasso_matches_a_smooth_reformulation(shape, groups):
    X, y, _ = sample(*shape, true=2)
    X, codes = X + X[:, :1], np.arange(shape[1]) % groups
    prices = 0.4 * np.sqrt(np.bincount(codes))

    def objective(both):  # |b| is the least (s ** 2 + |v| ** 2) / 2 with b = s * v
        s, v = both[:groups], both[groups:]
        r = y - X @ (s[codes] * v)
        pull = r @ X / len(y)
        value = r @ r / len(y) + prices @ (s * s + np.bincount(codes, v * v))
        return value / 2, np.r_[
            prices * s - np.bincount(codes, pull * v), prices[codes] * v - pull * s[codes]
        ]

    best = minimize(objective, np.ones(groups + shape[1]), jac=True, tol=1e-12).x
    model = Net(0.4, groups=[f"g{c}" for c in codes], harshness=0, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, best[codes] * best[groups:], atol=1e-6)
    assert_array_equal(model.coef_ == 0, np.abs(best[codes]) < 1e-4)


@pytest.mark.parametrize("options", [{}, {"groups": np.arange(40) // 3}, {"fusion": 0.5}, {"fusion": 1}])
@pytest.mark.parametrize("rows", [25, 200])
def test_ill_conditioned_problems_are_solved(options, rows):
    X, y, _ = sample(rows, 40)
    X = (0.02 * X + X[:, :1]) * np.random.default_rng(0).permutation(np.geomspace(1e-2, 1e2, 40))
    X[:, 7], X[:, 9] = X[:, 6], 3
    assert Net(1e-3, harshness=0, **options).fit(X, y).converged_


@pytest.mark.parametrize("norm", [Lasso(), GroupLasso(np.arange(12) // 3), FusedLasso(0.5)])
def test_leverage_is_the_slope_of_each_fitted_value(norm):
    X, y, _ = sample(20, 12)

    def fitted(labels):
        b = np.zeros(12)
        problem.Problem(X, labels, norm).minimise(b, 6.0, 1.0, 1e-13)
        return b

    b, posed = fitted(y), problem.Problem(X, y, norm)
    slopes = [X[i] @ (fitted(y + 1e-5 * (np.arange(20) == i)) - b) / 1e-5 for i in range(20)]
    assert_allclose(posed.leverage(posed.face(b, 6.0), None, 6.0, 1.0), slopes, atol=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_five_true_features_of_200_with_label_outliers(seed):
    X, y, coef = sample(150, 200, seed, bad=15)
    assert error(Net().fit(X, y), coef) < 1.5 * error(LassoCV().fit(X[15:], y[15:]), coef)


@pytest.mark.parametrize("shape", [(100, 120), (400, 10)])
@pytest.mark.parametrize("fault", ["none", "many", "cluster", "cell", "huge"])
def test_the_bad_rows_lose_weight(shape, fault):
    bad = {"none": 0, "many": 3 * shape[0] // 10}.get(fault, 8)
    X, y, _ = sample(*shape, bad=bad * (fault == "many"))
    if fault == "cluster":
        X[:bad], y[:bad] = X[:bad] + 3, -20
    elif fault == "cell":
        X[:bad, 0] = -9999
    elif fault == "huge":
        y[:4], X[4:bad, 1] = 1e300, 1e300
    lost = Net().fit(X, y).robustness_weights_ < 0.3
    assert lost[:bad].all()
    assert lost[bad:].sum() <= 1  # a good row far out in X shares the fate of the bad ones there


@pytest.mark.parametrize("options", [{"groups": np.arange(100) // 10}, {"fusion": 0.7}])
def test_structure_beats_the_lasso_where_it_holds(options):
    X, y, _ = sample(70, 100, true=0, bad=6)
    coef = (np.arange(100) < 20) * 1.0
    y += X @ coef
    assert error(Net(**options).fit(X, y), coef) < error(LassoCV(tol=0.01).fit(X[6:], y[6:]), coef) / 2


@pytest.mark.parametrize("seed", range(3))
def test_a_rare_level_with_a_large_effect_is_no_outlier(seed):
    X, noise, _ = sample(150, 100, seed, true=0, noise=0.01)
    X = 1.0 * (X > 1.5)
    y = X[:, :3] @ [5, -7, 9] + noise
    y[:5] = 9999
    assert_allclose(Net().fit(X, y).coef_, np.r_[5, -7, 9, np.zeros(97)], atol=0.1)


def test_many_bad_labels_on_one_side_of_the_data():
    X, y, _ = sample(150, 200)
    y[:45] += np.linspace(8, 16, 45)
    assert Net().fit(X, y).robustness_weights_[:45].max() < 0.5


@pytest.mark.parametrize("seed", range(6))
def test_the_weights_settle_with_as_many_parameters_as_rows(seed):
    assert Net().fit(*sample(11, 10, seed, true=10)[:2]).converged_


@pytest.mark.parametrize("seed", [1008, 1144, 1293, 1973, 2067])
def test_a_fit_that_nearly_interpolates_does_not_reject_every_row(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(10, 30), rng.integers(3, 120)
    X = rng.normal(size=(rows, columns)) * np.exp(rng.normal(0, seed % 3, columns))
    model = Net().fit(X, X[:, :3].sum(axis=1) + rng.standard_t(2 + seed % 5, rows))
    assert model.converged_
    assert model.robustness_weights_.mean() > 0.7


def test_columns_that_only_work_together_are_found():
    X, noise, _ = sample(200, 30, true=0)
    X[:, 1] = X[:, 0] + 0.05 * X[:, 1]
    assert_allclose(Net().fit(X, 100 * (X[:, 1] - X[:, 0]) + noise).coef_[:2], [-100, 100], rtol=0.1)


def test_row_order_and_standardized_units_do_not_matter():
    X, y, _ = sample(60, 70, bad=5)
    units = np.geomspace(1e-50, 1e50, 70)
    first, second = (Net(standardize=True).fit(*data) for data in ((X, y), (X[::-1] * units, 1e9 * y[::-1])))
    assert_allclose(second.coef_ * units / 1e9, first.coef_, atol=1e-6)


@pytest.mark.parametrize("shape", [(80, 100), (400, 30), (1500, 30)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"groups": True}])
def test_self_tuning_does_not_suffer_from_unlike_units(shape, options):
    X, y, coef = sample(*shape, bad=6)
    options = {"groups": np.arange(shape[1]) // 2} if "groups" in options else options
    units = np.geomspace(1e-3, 1e3, shape[1])
    model = Net(**options).fit(X * units, y)
    assert np.square(model.coef_ * units - coef).sum() < 1.5 * error(Net(**options).fit(X, y), coef)
    assert_array_equal(np.flatnonzero(model.robustness_weights_ < 0.5), np.arange(6))
    again = Net(model.alpha_, standardize=model.standardized_, **options).fit(X * units, y)
    assert_allclose(again.coef_ * units, model.coef_ * units, atol=1e-6)


def test_raw_units_stay_where_they_predict_better_or_the_strength_is_given():
    X, y, _ = sample(60, 200, bad=4)
    X[:, 10:] /= 30
    assert not Net().fit(X, y).standardized_
    X[:, :3] /= 1000
    assert Net().fit(X, y).standardized_
    assert Net().path(X, y, alphas=2).standardized
    model = Net(0.1).fit(X, y)
    assert_allclose(model.coef_, ElasticNet(0.1, l1_ratio=1).fit(X, y, model.robustness_weights_).coef_, 1e-3)
    assert_allclose(Net().path(X, y, alphas=[0.1]).coefs[0], model.coef_, atol=1e-8)


@pytest.mark.parametrize("l1_ratio", [1, 0.5, 0])
@pytest.mark.parametrize("budget", [1e-3, 0.5, 4, 1000])
def test_a_budget_gives_constrained_least_squares(l1_ratio, budget):
    X, y, _ = sample(60, 6, bad=4)
    model = Net(budget=budget, l1_ratio=l1_ratio).fit(X, y)

    def squares(v):  # the intercept, and the positive and negative parts of the slopes
        return np.average((y - v[0] - X @ (v[1:7] - v[7:])) ** 2, weights=model.robustness_weights_)

    def spent(v):
        return l1_ratio * v[1:].sum() + (1 - l1_ratio) * np.square(v[1:7] - v[7:]).sum() / 2

    limits = {"type": "ineq", "fun": lambda v: budget - spent(v)}
    best = minimize(
        squares, np.zeros(13), bounds=[(None, None)] + [(0, None)] * 12, constraints=limits, tol=1e-12
    )
    assert_allclose(model.coef_, best.x[1:7] - best.x[7:], atol=1e-4)
    ours = spent(np.r_[0, model.coef_.clip(0), (-model.coef_).clip(0)])
    assert model.alpha_ == 0 if budget == 1000 else ours == pytest.approx(budget, rel=1e-5)


def test_a_budget_holds_where_many_fits_are_exact():
    X, y, _ = sample(20, 60, noise=0)
    for budget in (5, 15, 20):
        assert np.abs(Net(budget=budget, harshness=0).fit(X, y).coef_).sum() <= budget * (1 + 1e-7)


def test_the_graph_lasso_matches_proximal_descent_on_the_edges():
    X, y, _ = sample(40, 8, true=3)
    edges = [(0, 1), (1, 2), (0, 2), (2, 3), (4, 5), (5, 6)]
    groups, step = [*map(list, edges), [7]], len(y) / (3 * np.linalg.norm(X, 2) ** 2)
    parts = np.zeros((len(groups), 8))
    for _ in range(2000):
        pull = (y - X @ parts.sum(axis=0)) @ X / len(y)
        for part, group in zip(parts, groups, strict=True):
            moved = part[group] + step * pull[group]
            part[group] = moved * max(1 - step * 0.3 * np.sqrt(len(group)) / np.linalg.norm(moved), 0)
    model = Net(0.3, edges=[*edges, (1, 0), (7, 7)], harshness=0, fit_intercept=False).fit(X, y)
    assert_allclose(model.coef_, parts.sum(axis=0), atol=1e-7)
    assert_array_equal(model.coef_ == 0, parts.sum(axis=0) == 0)


def test_the_graph_lasso_beats_the_lasso_on_linked_features():
    ours = theirs = 0
    for seed in range(3):
        X, y, _ = sample(70, 100, seed, true=0, bad=6)
        coef = (np.arange(100) < 14) * 1.0
        y += X @ coef
        ours += error(Net(edges=np.c_[:99, 1:100]).fit(X, y), coef)
        theirs += error(LassoCV(eps=0.01, max_iter=10_000).fit(X[6:], y[6:]), coef)
    assert ours < 0.9 * theirs


def test_weights_that_decay_do_not_make_outliers_of_heavy_rows():
    X, y, _ = sample(150, 100)
    y[-3:] += 80
    weights = Net().fit(X, y, 0.96 ** np.arange(150)[::-1]).robustness_weights_
    assert weights[-3:].max() < 0.01
    assert weights[-40:-3].mean() > 0.95


def test_folds_give_the_errors_of_refits():
    X, y, _ = sample(60, 10)
    model = Net(harshness=0, cv=KFold(3)).fit(X, y)
    predicted = cross_val_predict(ElasticNet(model.alpha_, l1_ratio=1), X, y, cv=3)
    assert model.cv_errors_.min() == pytest.approx(np.mean((y - predicted) ** 2), rel=0.01)


def test_paths():
    X, y, _ = sample(50, 8, bad=4)
    path = (model := Net(harshness=0)).path(X, y, alphas=20)
    coefs = lasso_path(X - X.mean(0), y - y.mean(), alphas=path.alphas, tol=1e-12)[1]
    assert_allclose(path.coefs, coefs.T, atol=1e-7)
    assert not path.coefs[0].any()
    assert path.coefs[1].any()
    assert not hasattr(model, "n_features_in_")
    path = Net().path(X, y, alphas=[0.1, 1, 0])
    for alpha, coef, intercept in zip(path.alphas, path.coefs, path.intercepts, strict=True):
        assert_allclose(Net(alpha).fit(X, y).predict(X), X @ coef + intercept, atol=1e-7)


@pytest.mark.parametrize(
    "model", [Net(), Net(fusion=1), Net(groups=[0, 0, 1]), Net(budget=1, edges=[]), rs.SubsetSelection()]
)
@pytest.mark.parametrize("rows", [1, 2, 5, 40])
def test_constant_data(model, rows):
    X = sample(rows, 3, true=0)[0]
    assert_allclose(model.fit(X, np.full(rows, 1000.0)).predict(X), 1000)
    assert_allclose(model.fit(np.full_like(X, 0.1), X[:, 0]).coef_, 0, atol=1e-12)


@pytest.mark.parametrize(
    "model", [Net(groups=list("aabbcc")), Net(budget=3, edges=[(0, 1)]), rs.SubsetSelection("bic")]
)
def test_frames_states_and_pickles(model):
    X, y, _ = sample(50, 6, true=2, bad=3)
    X.flags.writeable = y.flags.writeable = False
    frame = pd.DataFrame(X, columns=list("uvwxyz"))
    model.fit(frame, np.c_[y, -y])
    assert_allclose(model.coef_[0], -model.coef_[1], atol=1e-8)
    text = json.dumps(model.to_state(), default=np.ndarray.tolist)
    for other in (rs.from_state(json.loads(text)), pickle.loads(pickle.dumps(model))):
        assert_array_equal(other.predict(frame), model.predict(frame))
        assert_array_equal(other.fit(frame, y).coef_, model.coef_[0])


def test_it_says_when_it_did_not_converge(monkeypatch):
    X, y, _ = sample(50, 8, bad=4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not Net(max_iter=1).fit(X, y).converged_
    monkeypatch.setattr(problem, "MAX_ROUNDS", 0)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert not Net(0.1, harshness=0).fit(X, y).converged_
    assert ["minimum" in str(warning.message) for warning in caught] == [True]


@pytest.mark.parametrize(
    "options",
    [
        {"alpha": -1},
        {"l1_ratio": 2},
        {"fusion": -0.1},
        {"groups": [0, 1]},
        {"groups": [0, np.nan, 1]},
        {"groups": [[0], [1, 2], []]},
        {"groups": [0, 0, 1], "fusion": 0.5},
        {"standardize": "yes"},
        {"budget": 0},
        {"budget": 1, "alpha": 1},
        {"edges": [[0, 3]]},
        {"edges": [0, 1]},
        {"edges": [[0, 0.5]]},
        {"edges": [[0, 1]], "l1_ratio": 0.5},
        {"edges": [[0, 1]], "groups": [0, 0, 1]},
        {"cv": 1},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises((ValueError, TypeError), match=next(iter(options))):
        Net(**options).fit(*sample(20, 3, true=1)[:2])


def test_oversized_input_is_refused():
    with pytest.raises(ValueError, match="limit"):
        Net().fit(np.broadcast_to(0.0, (10**5, 10**4)), np.zeros(10**5))
    for alphas in (10**12, 0, [], [-1.0]):
        with pytest.raises(ValueError, match="alphas"):
            Net().path(*sample(20, 3, true=1)[:2], alphas=alphas)


def test_the_steepest_stretch_matches_a_search_of_all():
    rng = np.random.default_rng(0)
    for _ in range(30):
        b, pull = rng.integers(-1, 2, 6).astype(float), rng.normal(size=6)
        moves = [
            s * np.r_[np.zeros(i), np.ones(j - i), np.zeros(6 - j)]
            for s in (1, -1)
            for j in range(7)
            for i in range(j + 1)
        ]
        norm = FusedLasso(0.3)
        slopes = [4 * (norm(b + d / 4) - norm(b)) - pull @ d for d in moves]
        assert descent.fused_slope(pull, np.zeros(6), b, 0.7, 0.3) == pytest.approx(min(slopes), abs=1e-12)
