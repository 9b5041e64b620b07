"""Kernel ridge: its answers, its identities, its updates and its errors."""

import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import kernel_metrics, rbf_kernel

import robuststat as rs
from robuststat._core import dual_updates
from robuststat.regression.kernel.dual import DualSolver
from robuststat.regression.kernel.search import labels_batch
from tests.conformance import with_checks

Model = rs.StabilizedKernelRidge
GRID = np.linspace(-2.8, 2.8, 200)[:, None]


def wave(X):
    return np.sin(2 * X[:, 0])


def curve(rows=120, columns=1, shape=wave, share=0.05, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-3, 3, (rows, columns))
    y, bad = shape(X) + rng.normal(0, 0.1, rows), np.arange(rows) < share * rows
    y[bad] += y.std() * rng.uniform(10, 100, bad.sum())
    return X, y, bad


def error(model, shape=wave, X=GRID):
    return np.mean((model.predict(X) - shape(X)) ** 2)


def tuned_kernel_ridge(X, y):
    options = []
    for gamma in 3.0 ** np.arange(-2, 5):
        values, vectors = np.linalg.eigh(rbf_kernel(X, gamma=gamma))
        for alpha in np.logspace(-5, 1, 13):
            deleted = vectors @ (y @ vectors / (values + alpha)) / (vectors**2 @ (1 / (values + alpha)))
            options.append((deleted @ deleted, alpha, gamma))
    _, alpha, gamma = min(options)
    return KernelRidge(alpha=alpha, kernel="rbf", gamma=gamma).fit(X, y)


def expected_failures(model):
    if model.harshness == 0:
        return {}
    return {"check_sample_weight_equivalence_on_dense_data": "weights are precisions, not counts of rows"}


@with_checks(
    [Model(), Model(gamma=0.1, alpha=0.1, harshness=0)],
    expected_failed_checks=expected_failures,
)
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("shape", "share"),
    [(wave, 0), (wave, 0.05), (wave, 0.3), (lambda X: 5 * np.exp(-30 * X[:, 0] ** 2), 0.05)],
    ids=["clean", "5%", "30%", "peak"],
)
def test_the_error_is_that_of_a_tuned_fit_on_the_clean_rows(shape, share):
    ours = theirs = 0
    for seed in range(3):
        X, y, bad = curve(200, shape=shape, share=share, seed=seed)
        ours += error(Model().fit(X, y), shape)
        theirs += error(tuned_kernel_ridge(X[~bad], y[~bad]), shape)
    assert ours < 1.5 * theirs


@pytest.mark.parametrize("shape", [lambda X: 3.0 * (X[:, 0] > 1.5), lambda X: np.exp(2 * X[:, 0])])
@pytest.mark.parametrize("seed", range(3))
def test_plateaus_and_steep_rises_are_no_outliers(shape, seed):
    X, y, bad = curve(300, shape=shape, seed=seed)
    weights = Model().fit(X, y).robustness_weights_
    assert weights[bad].max() < 0.01
    assert np.mean(weights[~bad] < 0.5) < 0.03


@pytest.mark.parametrize(("height", "sharpness"), [(5, 30), (-50, 15)])
def test_no_draw_loses_a_narrow_peak(height, sharpness):
    def peak(X):
        return height * np.exp(-sharpness * X[:, 0] ** 2)

    for seed in range(12, 24):
        X, y, bad = curve(200, shape=peak, seed=seed)
        assert error(Model().fit(X, y), peak) < 1.5 * error(Model(harshness=0).fit(X[~bad], y[~bad]), peak)


@pytest.mark.parametrize("scatter", [0, 400])
@pytest.mark.parametrize("length", [4, 6, 9])
def test_a_burst_of_bad_labels_is_no_peak(length, scatter):
    for seed in range(4):
        X, y, _ = curve(200, share=0, seed=seed)
        burst = np.argsort(X[:, 0])[40 * seed + 20 :][:length]
        y[burst] += 100 + scatter * np.random.default_rng(seed).random(length)
        assert Model().fit(X, y).robustness_weights_[burst].max() < 0.01


@pytest.mark.parametrize("sentinel", [9999, -1e300])
def test_a_burst_of_sentinels_is_rejected(sentinel):
    X, y, _ = curve(200, share=0)
    y[np.argsort(X[:, 0])[90:100]] = sentinel
    assert error(Model().fit(X, y)) < 0.003


def test_rows_that_accuse_each_other_let_the_loop_settle():
    X, y, _ = curve(share=0)
    X[:2], y[:2] = 1e12, [1, -1]
    model = Model().fit(X, y)
    assert model.converged_
    assert error(model) < 0.003


def test_units_offsets_far_rows_and_copies_do_no_harm():
    def shape(X):
        return wave(X) + X[:, 1]

    (X, y, _), new = curve(200, 2, shape), curve(200, 2, seed=1)[0]
    X[-3:] = 1e7
    model = Model().fit(np.tile(X * [1e-3, 1e3] + [0, 1e9], (2, 1)), np.tile(y + 1e6, 2))
    assert np.mean((model.predict(new * [1e-3, 1e3] + [0, 1e9]) - 1e6 - shape(new)) ** 2) < 0.01


@pytest.mark.parametrize("components", [None, 10])
@pytest.mark.parametrize("rows", [1, 2, 50])
def test_a_constant_is_predicted_everywhere(rows, components):
    model = Model(n_components=components).fit(curve(rows)[0], np.full(rows, 1000))
    assert_allclose(model.predict([[0], [1e6]]), 1000, rtol=1e-12)


@pytest.mark.parametrize("kernel", [*sorted(kernel_metrics()), lambda a, b: np.exp(-np.abs(a - b).sum())])
def test_every_kernel_matches_scikit_learn_and_rejects_outliers(kernel):
    X, y, bad = curve(60, 2, lambda X: X[:, 0] / 3)
    X, weights = (X + 3) / 6, np.linspace(0.5, 2, 60)
    options = {"kernel": kernel, "alpha": 0.3, "gamma": 0.7}
    plain = Model(**options, harshness=0, fit_intercept=False).fit(X, y, weights)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of indefinite kernels
        theirs = KernelRidge(**options).fit(X, y, weights)
    assert_allclose(plain.predict(X), theirs.predict(X), atol=1e-8)
    model = Model(kernel).fit(X, y)
    assert model.robustness_weights_[bad].max() < 0.01
    assert model.score(X[~bad], y[~bad]) > 0.5


def test_the_linear_kernel_is_ridge_and_rejects_bad_features():
    X, y, _ = curve(80, 3, lambda X: X.sum(axis=1))
    model = Model("linear", alpha=2, harshness=0).fit(X + 1e6, y)
    assert_allclose(model.predict(X + 1e6), Ridge(2).fit(X, y).predict(X), atol=1e-7)
    X[-3:, 0] = 500
    assert_array_equal(
        np.flatnonzero(Model("linear").fit(X, y).robustness_weights_ < 0.01), [0, 1, 2, 3, 77, 78, 79]
    )


@pytest.mark.parametrize("omega", [None, np.ones(30)])
def test_leverage_gives_the_deleted_residuals(omega):
    X, y, _ = curve(30, share=0)
    weights = np.r_[0, 1e-9, np.linspace(0.1, 1, 28)]
    solver = DualSolver(rbf_kernel(X), labels_batch(y, np.linspace(1, 3, 30), True), 0.1, omega)
    deleted = solver.solve(weights) * (1 + weights * solver.leverage(weights))
    assert_allclose(deleted, [solver.solve(weights * (np.arange(30) != i))[i] for i in range(30)], atol=1e-9)
    before = solver.solve(weights)[0], solver.leverage(weights)[0]
    assert solver.solve(np.r_[1, weights[1:]])[0] == pytest.approx(before[0] / (1 + before[1]))


def test_500_mixed_updates_equal_a_refit():
    X, y, _ = curve(200)
    model, rng = Model().fit(X, y), np.random.default_rng(1)
    for row, label in zip(*curve(500, seed=2, share=0.1)[:2], strict=True):
        if rng.random() < 0.6:
            model.add_points([row], [label], [rng.uniform(0.5, 2)])
            X, y = np.r_[X, [row]], np.r_[y, label]
        else:
            model.remove_points([index := rng.integers(len(y))])
            X, y = np.delete(X, index, 0), np.delete(y, index)
    refit = Model(gamma=model.gamma_, alpha=model.alpha_, harshness=0)
    refit.fit(X, y, model.sample_weight_ * model.robustness_weights_)
    assert_allclose(model.predict(GRID), refit.predict(GRID), atol=1e-8, rtol=0)
    assert_allclose(model._system.matrix(), rbf_kernel(X, gamma=model.gamma_), atol=1e-12)


def test_an_added_outlier_loses_its_weight_and_a_new_region_does_not():
    model = Model().fit(*curve()[:2]).add_points([[0.0], [0.5], [40], [-40]], [5, np.sin(1), 0.5, 1e5])
    assert_allclose(model.robustness_weights_[-4:], [0, 1, 1, 0], atol=0.01)


@pytest.mark.parametrize("index", [0, 3, 6])
def test_a_shrunk_factor_is_numpys(index):
    matrix, right = rbf_kernel(curve(7)[0]) + np.eye(7), np.arange(14.0).reshape(2, 7)
    lower = np.linalg.cholesky(matrix)
    factor, solved = lower.T.copy(), np.linalg.solve(lower, right.T).T.copy()
    dual_updates.shrink_factor(factor, solved, 7, index)
    rest = np.arange(7) != index
    lower = np.linalg.cholesky(matrix[rest][:, rest])
    assert_allclose(np.triu(factor[:6, :6]), lower.T, atol=1e-13)
    assert_allclose(solved[:, :6], np.linalg.solve(lower, right.T[rest]).T, atol=1e-12)


def through_state(model):
    return rs.from_state(json.loads(json.dumps(model.to_state(), default=np.ndarray.tolist)))


@pytest.mark.parametrize("travel", [lambda m: m, lambda m: pickle.loads(pickle.dumps(m)), through_state])
def test_precomputed_and_restored_models_update_alike(travel):
    X, y, _ = curve(60)
    K = rbf_kernel(X, gamma=0.5)
    given = travel(Model("precomputed").fit(K[:50, :50], y[:50])).add_points(K[50:], y[50:])
    named = travel(Model(gamma=0.5).fit(X[:50], y[:50])).add_points(X[50:], y[50:])
    given, named = (travel(model.remove_points([7, -1])) for model in (given, named))
    assert_allclose(given.predict(np.delete(K, [7, 59], 1)), named.predict(X), atol=1e-6)
    given, named = (model.remove_points(0) for model in (given, named))
    assert_allclose(given.dual_coef_, named.dual_coef_, atol=1e-3)


def test_many_rows_are_approximated():
    X, y, bad = curve(6000)
    model = Model().fit(pd.DataFrame(X), y)
    assert not model.exact_
    assert len(model.support_) < 100
    assert error(through_state(model)) < 1e-4
    assert model.robustness_weights_[bad].max() < 0.01
    with pytest.raises(ValueError, match="exact fit"):
        model.remove_points([0])


def test_enough_landmarks_give_the_exact_fit():
    X, y, _ = curve(80, 2)
    exact, near = (
        Model(gamma=0.5, alpha=0.1, harshness=0, n_components=count).fit(X, y, np.arange(80))
        for count in (None, 80)
    )
    assert_allclose(near.predict(X), exact.predict(X), atol=1e-6)


@pytest.mark.parametrize("shape", [(12, 3), (4, 4)])
def test_a_point_penalty_has_the_effect_of_its_feature_penalty(shape):
    rng = np.random.default_rng(0)
    X, y, root = rng.normal(size=shape), rng.normal(size=shape[0]), rng.normal(size=(shape[1],) * 2)
    penalty, weights = root @ root.T, rng.uniform(1, 2, len(y))
    omega = rs.to_point_penalty(X, penalty)
    assert not np.allclose(omega, omega.T)
    assert_allclose(rs.to_feature_penalty(X, omega), penalty, atol=1e-9)
    dual = Model("linear", alpha=2, harshness=0, point_penalty=omega).fit(X, y, weights)
    primal = rs.GeneralizedRidge(2, penalty=penalty, standardize=False).fit(X, y, weights)
    assert_allclose(dual.predict(X + 1), primal.predict(X + 1), atol=1e-8)


def test_alpha_is_tuned_for_a_point_penalty():
    X, y, _ = curve()
    assert error(Model(point_penalty=np.linspace(1e6, 2e6, 120)).fit(X, y)) < 0.003


def test_the_removal_penalty_removes_a_row():
    X, y, _ = curve(20, 3)
    penalty = rs.removal_penalty(X, y, 0, 2.0)
    assert np.linalg.matrix_rank(penalty - 2 * np.eye(3), 1e-8) == 1
    without = Ridge(2, fit_intercept=False).fit(X[1:], y[1:]).coef_
    assert_allclose(np.linalg.solve(X.T @ X + penalty, X.T @ y), without)
    with pytest.raises(ValueError, match="too few independent rows"):
        rs.to_point_penalty(X[:2], [1, 2, 3])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "gauss"}, "Unknown kernel"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": lambda a, b: a[0]}, "symmetric"),
        ({"kernel": lambda a, b: np.nan}, "NaN"),
        ({"gamma": 0}, "gamma"),
        ({"gamma": [1, 2]}, "gamma"),
        ({"alpha": 0}, "alpha"),
        ({"n_components": 0}, "n_components"),
        ({"point_penalty": np.eye(3)}, "point_penalty has shape"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        Model(**options).fit(*curve(20)[:2])


def test_an_oversized_exact_fit_is_refused():
    with pytest.raises(ValueError, match="n_components"):
        Model(n_components=None).fit(np.zeros((200_000, 1)), np.zeros(200_000))


def test_a_failed_update_changes_nothing():
    model = Model().fit(*curve(20)[:2])
    before = model.predict(GRID)
    for indices, kind in (([3, 20], IndexError), ([0.5], TypeError), (range(20), ValueError)):
        with pytest.raises(kind, match="indices"):
            model.remove_points(indices)
    with pytest.raises(ValueError, match="y contains NaN"):
        model.add_points([[0], [1]], [0, np.nan])
    assert_array_equal(model.remove_points([]).predict(GRID), before)


def test_it_says_when_the_weights_did_not_settle():
    with pytest.warns(ConvergenceWarning):
        assert not Model(max_iter=1, tol=0).fit(*curve()[:2]).converged_


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("columns", "seed"), [(2, 0), (5, 0), (5, 5)])
def test_tuning_leaves_the_ill_conditioned_plateau_of_small_gammas(columns, seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-3, 3, (2000, columns))
    truth = np.sin(X).sum(axis=1)
    y = truth + rng.normal(0, 0.1, 2000)
    bad = rng.random(2000) < 0.05
    y[bad] += rng.uniform(10, 100, bad.sum())
    assert np.mean((rs.StabilizedKernelRidge().fit(X, y).predict(X) - truth) ** 2) < 0.1**2 / 2
