"""The problems of Table 1.1 are what chapter 1 describes, and its baselines are scikit-learn's."""

import numpy as np
import pytest
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import robuststat as rs
from robuststat.datasets import BASELINES, CASES, fit_baseline, make_case
from robuststat.datasets.baselines import ALPHAS


@pytest.mark.parametrize("name", CASES)
def test_a_case_is_seeded_and_has_the_noise_that_was_asked(name):
    first, again, other = (make_case(name, n_test=50, noise_ratio=0.5, random_state=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first.X, again.X)
    assert not np.array_equal(first.y, other.y)
    if name != "nonlinear":
        signal = np.vstack([first.X, first.X_test])[1:] @ first.coef + first.intercept
        noise = np.r_[first.y, first.y_test][1:] - signal
        assert noise.std() / signal.std() == pytest.approx(0.5, rel=0.08 if "correlated" in name else 0.02)
    if name not in ("unnormalized", "feature_outlier"):
        np.testing.assert_allclose([first.X.mean(axis=0), first.X.std(axis=0) - 1], 0, atol=1e-9)


def test_each_case_has_its_own_trait():
    case = {name: make_case(name, n_test=2000) for name in CASES}
    np.testing.assert_allclose(case["feature_outlier"].X[0], 500 * case["default"].X[0])
    assert (case["feature_outlier"].y[0], case["label_outlier"].y[0]) == (1, 100_000)
    assert np.count_nonzero(np.corrcoef(case["correlated"].X_test.T) > 0.9) == 10 * 10 * 10
    assert np.count_nonzero(np.corrcoef(case["uncorrelated"].X_test.T) > 0.9) == 100
    assert np.flatnonzero(case["irrelevant"].coef).tolist() == [0]
    np.testing.assert_allclose(case["decreasing"].coef, 1 / np.arange(2, 102), rtol=0.3)
    np.testing.assert_allclose(case["unnormalized"].X_test.var(axis=0), 1.1 ** np.arange(100), rtol=0.15)
    np.testing.assert_allclose(case["unnormalized"].coef, 1.1 ** -np.arange(100))
    np.testing.assert_array_equal(case["unnormalized"].y, case["normalized"].y)
    prior = case["prior_solutions"]
    assert prior.solutions.shape == (249, 100)
    assert np.corrcoef(prior.solutions.mean(axis=0), prior.coef)[0, 1] > 0.5
    assert case["singular"].X.shape == (100, 400)
    noisy = case["varying_noise"]
    assert np.std((noisy.y - noisy.X @ noisy.coef - noisy.intercept) / noisy.noise_std) == pytest.approx(
        1, 0.1
    )
    assert noisy.noise_std.max() > 100 * noisy.noise_std.min()
    assert np.abs(case["heavy_tailed"].y_test).max() > 20 * np.median(np.abs(case["heavy_tailed"].y_test))
    bent = case["nonlinear"]
    assert bent.score(LinearRegression().fit(bent.X, bent.y).predict(bent.X_test)) < 0
    assert bent.score(LinearRegression().fit(abs(bent.X), bent.y).predict(abs(bent.X_test))) > 0.85


@pytest.mark.parametrize("name", ["label_outlier", "feature_outlier"])
@pytest.mark.parametrize("seed", range(3))
def test_stabilized_ridge_survives_the_outlier(name, seed):
    problem = make_case(name, n_test=5000, random_state=seed)
    assert problem.score(rs.StabilizedRidge().fit(problem.X, problem.y).predict(problem.X_test)) >= 0.88


def reduced(step):
    return Pipeline([("step", step), ("ols", LinearRegression(fit_intercept=False))])


@pytest.mark.parametrize(
    ("name", "model", "grid"),
    [
        ("ridge", Ridge(fit_intercept=False), {"alpha": ALPHAS}),
        ("pca", reduced(TruncatedSVD(random_state=0)), {"step__n_components": range(1, 9)}),
        ("top_features", reduced(SelectKBest(f_regression)), {"step__k": range(1, 9)}),
        ("one_feature", reduced(SelectKBest(f_regression)), {"step__k": [1]}),
    ],
)
def test_a_baseline_matches_a_grid_search(name, model, grid):
    problem = make_case("decreasing", n_samples=30, n_features=8, noise_ratio=1, n_test=5)
    search = GridSearchCV(model, grid, cv=3, scoring="neg_mean_squared_error").fit(problem.X, problem.y)
    found = fit_baseline(name, problem.X, problem.y, cv=3)
    np.testing.assert_allclose(problem.X_test @ found, search.predict(problem.X_test), atol=1e-8)


def test_the_penalised_baselines_solve_their_objectives_at_a_strength_of_the_grid():
    problem = make_case("decreasing", n_samples=30, n_features=8, noise_ratio=1, n_test=5)
    X, y = problem.X, problem.y
    lassos = [Lasso(alpha / 60, fit_intercept=False, tol=1e-12).fit(X, y).coef_ for alpha in ALPHAS]
    badness = np.diag(1 / np.corrcoef(X.T, y)[-1, :-1] ** 2 - 1)
    ridges = [np.linalg.solve(X.T @ X + alpha * badness, X.T @ y) for alpha in ALPHAS]
    for name, path in (("lasso", lassos), ("weighted_1d", ridges)):
        distance = np.abs(path - fit_baseline(name, X, y)).max(axis=1)
        assert distance.min() < 1e-8
        assert 5 < distance.argmin() < 20


def test_small_units_do_not_pass_for_rounding():
    X = np.random.default_rng(0).normal(size=(400, 3))
    y, units = X @ [1, 2, 3], np.array([1e-9, 1, 1e9])
    np.testing.assert_allclose(fit_baseline("ols", X * units, y) * units, [1, 2, 3])
    lasso = Lasso(ALPHAS[0] / 800, fit_intercept=False, tol=1e-12).fit(X / 1e4, y / 1e4)
    np.testing.assert_allclose(fit_baseline("lasso", X / 1e4, y / 1e4), lasso.coef_, rtol=1e-6)


@pytest.mark.parametrize("name", BASELINES)
def test_baselines_bear_repeated_and_empty_columns(name):
    x = np.random.default_rng(0).normal(size=40)
    X = np.c_[x, x, np.zeros(40)]
    np.testing.assert_allclose(X @ fit_baseline(name, X, 2 * x), 2 * x, atol=1e-4)
    assert not fit_baseline(name, 0 * X, x).any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_case("defualt"), "Unknown name"),
        (lambda: make_case(n_samples=1), "n_samples must"),
        (lambda: make_case(n_test=10**9), "the limit is"),
        (lambda: make_case("normalized", n_features=8000), "n_features must be at most"),
        (lambda: make_case(n_test=5).score([1]), "predictions has shape"),
        (lambda: fit_baseline("ridge", np.eye(3), [1, 2, 3]), "10 folds"),
        (lambda: fit_baseline("ols", np.eye(3), [1, 2, np.nan]), "y contains NaN"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
