"""Exact agreement with scikit-learn, and with the lemmas and algorithms of Greenberg (2016)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.model_selection import KFold

import robuststat as rs
from robuststat._core.design import Design
from robuststat._core.segments import Segments
from robuststat.regression.least_squares import LeastSquares
from robuststat.regression.scoring import stabilized_error
from tests.regression.scenarios import dirty

pytestmark = pytest.mark.filterwarnings("error")


def problem(rows=40, columns=5):
    """X, y, row weights and a positive definite matrix."""
    rng = np.random.default_rng([rows, columns])
    X, root = (
        rng.normal(3, rng.uniform(0.1, 10, columns), (rows, columns)),
        rng.normal(size=(columns, columns)),
    )
    return X, X[:, 0] + rng.normal(size=rows), rng.uniform(0.1, 3, rows), root @ root.T + np.eye(columns)


def plain(alpha=1, **options):
    return rs.GeneralizedRidge(alpha, fit_intercept=False, standardize=False, **options)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("alpha", [1e-2, 1e4])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (40, 5), (30, 40), (20, 300), (200, 70), (3000, 4)])
def test_without_harshness_it_is_ridge(shape, alpha, intercept, weighted):
    X, y, weights, _ = problem(*shape)
    data = X, np.c_[y, y**2], weights if weighted else None
    ours = rs.StabilizedRidge(alpha, harshness=0, standardize=False, fit_intercept=intercept).fit(*data)
    theirs = Ridge(alpha, fit_intercept=intercept, solver="svd").fit(*data)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8, atol=1e-8)
    assert_allclose(ours.intercept_, theirs.intercept_, rtol=1e-8, atol=1e-8)


@pytest.mark.parametrize("shape", [(40, 5), (20, 100)])
def test_standardize_penalises_features_of_unit_weighted_variance(shape):
    X, y, weights, _ = problem(*shape)
    sd = np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal())
    assert_allclose(
        rs.GeneralizedRidge(9).fit(X, y, weights).coef_, Ridge(9).fit(X / sd, y, weights).coef_ / sd
    )


def test_tuning_is_exact_leave_one_out():
    X, y, _, _ = problem()
    ours = rs.GeneralizedRidge(standardize=False).fit(X, y)
    assert_allclose(
        ours.cv_errors_, RidgeCV(ours.alphas_, store_cv_results=True).fit(X, y).cv_results_.mean(0)
    )


@pytest.mark.parametrize("columns", [6, 80])
@pytest.mark.parametrize("penalty", ["ridge", "differences", "uneven"])
def test_tuning_on_many_rows_is_generalized_cross_validation(columns, penalty):
    X, y, _ = dirty(1200, columns, share=0)
    X[:, 3] = 7
    matrix = {
        "ridge": np.eye(columns),
        "differences": np.diff(np.eye(columns)) @ np.diff(np.eye(columns)).T,
        "uneven": np.diag(np.r_[0, np.geomspace(1e-7, 1e7, columns - 1)]),
    }[penalty]
    ours = rs.GeneralizedRidge(penalty=matrix, standardize=False).fit(X, y)
    X, y = X - X.mean(0), y - y.mean()
    for alpha, error in zip(ours.alphas_[1:40], ours.cv_errors_[1:], strict=False):
        inverse = np.linalg.inv(X.T @ X + alpha * matrix)
        dof = 1 + np.sum(inverse * (X.T @ X))
        assert error == pytest.approx(np.mean((y - X @ (inverse @ (X.T @ y))) ** 2) / (1 - dof / 1200) ** 2)


@pytest.mark.parametrize("function", ["rational", "tukey"])
@pytest.mark.parametrize("alpha", ["auto", 0, 30])
def test_a_wide_fit_minimises_its_objective(function, alpha):
    """Its later steps take conjugate gradients, not new normal equations."""
    X, y, _ = dirty(1500, 200)
    model = rs.StabilizedRidge(alpha, weight_function=function, standardize=False).fit(X, y)
    twin = Ridge(model.alpha_).fit(X, y, model.robustness_weights_)
    assert_allclose(model.coef_, twin.coef_, rtol=0, atol=1e-8)


@pytest.mark.parametrize("alpha", [0, 0.2, 300])
def test_leverage_is_kept_only_under_a_slight_penalty(alpha):
    X, y, _ = dirty(1500, 80)
    ones, A = np.ones(1500), np.c_[np.ones(1500), X]
    fit = LeastSquares(Design(A, Segments([1500], 1), None, np.zeros(81), np.ones(81), False), y)
    fit.studentize(ones, np.empty(1500))
    fit.penalty = alpha * np.eye(81)[None]
    fit.solve(ones)
    hat = np.sum(A @ np.linalg.inv(A.T @ A + fit.penalty[0]) * A, axis=1)
    assert_allclose(fit.leverage(ones), hat / (1 - hat), rtol=0, atol=5e-5)
    assert fit.dof[0] == pytest.approx(hat.sum())


@pytest.mark.parametrize("shape", [(40, 5), (10, 30)])
@pytest.mark.parametrize("diagonal", [False, True])
def test_lemma_3_the_closed_form(shape, diagonal):
    X, y, v, matrix = problem(*shape)
    matrix, prior = np.diag(matrix.diagonal()) if diagonal else matrix, np.linspace(-1, 1, shape[1])
    expected = np.linalg.solve(X.T * v @ X + matrix, X.T * v @ y + matrix @ prior)
    assert_allclose(plain(penalty=matrix, prior=prior).fit(X, y, v).coef_, expected)


@pytest.mark.parametrize("rows", ["distinct", "repeated", "nearly repeated", "swamped by a column"])
def test_more_columns_than_rows_lose_no_digits(rows):
    X, y, _, _ = problem(80, 300)
    if "repeated" in rows:
        X[1] = X[0] + 1e-6 * X[1] * (rows != "repeated")
    X[:, 0] *= 1e7 if "column" in rows else 1
    stacked = np.linalg.qr(np.r_[np.c_[X, y], np.eye(300, 301) * 0.1], mode="r")
    assert_allclose(
        plain(0.01).fit(X, y).coef_, np.linalg.solve(stacked[:300, :300], stacked[:300, 300]), atol=1e-9
    )


def test_lemma_6_repeating_a_feature_divides_its_penalty():
    X, y, _, _ = problem()
    repeats = np.array([1, 2, 3, 1, 5])
    once = plain(50, penalty=1 / repeats).fit(X, y).coef_
    assert_allclose(plain(50).fit(X.repeat(repeats, 1), y).coef_, (once / repeats).repeat(repeats))


def test_theorem_8_weights_and_penalty_are_a_change_of_features():
    X, y, v, matrix = problem()
    mapped = np.linalg.solve(np.linalg.cholesky(matrix), X.T).T
    ordinary = plain().fit(mapped * np.sqrt(v)[:, None], y * np.sqrt(v))
    assert_allclose(plain(penalty=matrix).fit(X, y, v).predict(X), ordinary.predict(mapped))


def test_theorem_10_a_penalty_on_principal_components():
    X, y, _, _ = problem()
    X -= X.mean(0)
    axes, inner = np.linalg.svd(X, full_matrices=False)[2].T, np.array([1.0, 5, 20, 100, 400])
    ours = plain(penalty=rs.penalties.get("principal_components", badness=inner)).fit(X, y)
    assert_allclose(ours.predict(X), plain(penalty=inner).fit(X @ axes, y).predict(X @ axes))


@pytest.mark.parametrize("columns", [5, 100])
def test_zero_frees_a_feature_and_infinity_drops_it(columns):
    X, y, _, _ = problem(40, columns)
    model = rs.GeneralizedRidge(1e14, penalty=np.r_[0, 0, np.inf, np.ones(columns - 3)]).fit(X, y)
    assert model.coef_[2] == 0
    assert_allclose(model.predict(X), LinearRegression().fit(X[:, :2], y).predict(X[:, :2]), atol=1e-7)


def algorithm_1(X, y, alpha, harshness):
    """The coefficients, intercept first, and the weights before they are normalised."""
    A, v = np.c_[np.ones(len(y)), X], np.ones(len(y))
    for _ in range(60):
        inverse = np.linalg.inv(A.T * v @ A + np.diag([0] + [alpha] * X.shape[1]))
        coef, h = inverse @ (A.T * v @ y), np.sum(A @ inverse * A, axis=1)
        raw = 1 / (1 + (harshness * np.sqrt(h) / (1 - v * h) * np.abs(y - A @ coef)) ** 2)
        v = raw / raw.mean()
    return coef, raw


def printed(alpha, **options):
    function = rs.weights.get("rational", p=1)
    return rs.StabilizedRidge(alpha, weight_function=function, standardize=False, safeguards=False, **options)


@pytest.mark.parametrize("harshness", [0.05, 1])
def test_without_safeguards_it_is_algorithm_1(harshness):
    X, y, _ = dirty(60)
    model, (coef, weights) = printed(2, harshness=harshness).fit(X, y), algorithm_1(X, y, 2, harshness)
    assert_allclose(np.r_[model.intercept_, model.coef_], coef, rtol=1e-6)
    assert_allclose(model.robustness_weights_, weights, rtol=1e-5)


def test_without_safeguards_it_tunes_by_algorithm_2():
    X, y, _ = dirty(60, share=0.04)
    folds, errors = list(KFold(3, shuffle=True, random_state=0).split(X)), {}
    for harshness in 1e-6 * 2.0 ** np.arange(41):
        fits = [(*algorithm_1(X[train], y[train], 2, harshness), test) for train, test in folds]
        if any(np.mean(weights < 0.5) > 0.5 for _, weights, _ in fits):
            break
        residuals = np.concatenate([y[test] - coef[0] - X[test] @ coef[1:] for coef, _, test in fits])
        errors[harshness] = stabilized_error(residuals**2)
    model = printed(2, cv=folds).fit(X, y)
    assert model.harshness_ == min(errors, key=errors.get)
    assert model.cv_errors_[0] == pytest.approx(min(errors.values()), rel=1e-3)


def test_a_penalty_sees_robustness_weights_and_no_held_out_row():
    X, y, _ = dirty()
    seen = []

    def spy(X, y, weights):
        seen.append(y.copy())
        return np.ones(X.shape[1])

    folds = list(KFold(3).split(X))
    rs.StabilizedRidge(penalty=spy, cv=folds).fit(X, y)
    assert not any(labels[:12].any() for labels in seen)
    for _, test in folds:
        assert any(not labels[test].any() for labels in seen)
