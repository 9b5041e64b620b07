"""Exact errors and the damage of one outlier, against refits and simulation."""

import numpy as np
import pytest
from scipy.optimize import minimize

import robuststat as rs
from robuststat import bounds

RNG = np.random.default_rng(0)
X, COEF, WEIGHTS = RNG.normal(size=(30, 3)), np.array([1.0, -2.0, 0.5]), RNG.uniform(0.5, 2, 30)
Y = X @ COEF + RNG.normal(size=30)
NEW = RNG.normal(size=(500, 3)) @ [[1, 0.5, 0], [0, 1, 0], [0, 0, 2]] + [1, 0, -1]
PENALTIES = ["ridge", [0, 1, 5], [1, 1, np.inf], "differences", [[2, 1, 0], [1, 2, 0], [0, 0, 1]]]
RAW = {"fit_intercept": False, "standardize": False}


@pytest.mark.parametrize("penalty", PENALTIES)
def test_the_errors_match_fits_of_the_estimator(penalty):
    options = {"alpha": 7, "penalty": penalty, "prior": [0.5, 0, 0]}
    # These 60 vectors have exactly the mean and covariance of independent noise.
    noise = 2 * np.sqrt(30) * np.hstack([np.eye(30), -np.eye(30)])
    fitted = rs.GeneralizedRidge(**options, **RAW).fit(X, (X @ COEF)[:, None] + noise, WEIGHTS).coef_
    errors = np.mean((NEW @ (fitted - COEF).T) ** 2, axis=0) + 4
    options |= {"noise_std": 2, "sample_weight": WEIGHTS, "mean": NEW.mean(0), "cov": np.cov(NEW.T, ddof=0)}
    found = bounds.ridge_error(X, COEF, **options)
    assert found.total == pytest.approx(errors.mean())
    assert found.bias == pytest.approx(np.mean((NEW @ (fitted.mean(axis=0) - COEF)) ** 2))
    assert bounds.realized_ridge_error(X, COEF, noise[:, 3], **options) == pytest.approx(errors[3])


def test_least_squares_on_a_subset_has_the_lectures_risk():
    found = bounds.ridge_error(X, COEF, noise_std=3, alpha=0, penalty=[0, 0, np.inf])
    assert found.variance == pytest.approx(9 * 2 / 30)
    assert found.bias == pytest.approx(np.linalg.lstsq(X[:, :2], X @ COEF)[1][0] / 30)
    assert bounds.ridge_error(X, COEF, noise_std=1, alpha=50, prior=COEF).bias < 1e-20


def test_the_constrained_lasso_is_covered():
    rng = np.random.default_rng(0)
    design, errors = rng.choice([-1.0, 1.0], (100, 10)), []
    both = np.hstack([design, -design])
    for _ in range(10):
        y = design[:, 0] + rng.normal(size=100)
        parts = minimize(
            lambda b, y=y: np.mean((both @ b - y) ** 2), np.zeros(20), bounds=[(0, 1)] * 20,
            constraints={"type": "ineq", "fun": lambda b: 1 - b.sum()},
        ).x  # fmt: skip
        errors.append(np.mean((both @ parts - design[:, 0]) ** 2))
    found = bounds.lasso_error(100, 10, l1_norm=1, noise_std=1)
    assert 0 < np.mean(errors) < found.value == pytest.approx(4 * np.sqrt(2 * np.log(20) / 100))
    assert bounds.lasso_error(3, 10**6, l1_norm=1, noise_std=1).vacuous


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("weight", [0, 0.3])
def test_damage_matches_a_refit(penalty, weight):
    row, labels = np.array([3.0, 1, -4]), NEW @ COEF + 1
    model = rs.GeneralizedRidge(2, penalty=penalty, **RAW)
    before = model.fit(X, Y, WEIGHTS).coef_
    after, further = (
        model.fit(np.vstack([X, row]), np.r_[Y, label], np.r_[WEIGHTS, weight]).coef_ for label in (50, 51)
    )
    found = bounds.outlier_damage(
        X, Y, row, 50, weight=weight, alpha=2, penalty=penalty, sample_weight=WEIGHTS,
        second_moment=NEW.T @ NEW / 500, cross_moment=labels @ NEW / 500,
    )  # fmt: skip
    np.testing.assert_allclose([found.coef, found.shift], [after, after - before], atol=1e-9)
    np.testing.assert_allclose(found.per_label, further - after, atol=1e-9)
    for rise, rows, y in ((found.training_error, X, Y), (found.test_error, NEW, labels)):
        assert rise == pytest.approx(np.mean((rows @ after - y) ** 2 - (rows @ before - y) ** 2), abs=1e-9)


def test_theorem_4_is_the_limit_of_a_far_row():
    z = np.array([1.0, -1, 2])
    limit = bounds.feature_outlier_limit(X, Y, z, alpha=3)
    assert limit.coef @ z == pytest.approx(0, abs=1e-12)
    for size in (1e9, 1e300):
        np.testing.assert_allclose(
            bounds.outlier_damage(X, Y, size * z, 5, alpha=3).coef, limit.coef, atol=1e-7
        )
    printed = (z @ np.linalg.lstsq(X, Y)[0]) ** 2 / (z @ np.linalg.solve(X.T @ X, z)) / 30
    assert bounds.feature_outlier_limit(X, Y, z).training_error == pytest.approx(printed)
    assert bounds.feature_outlier_limit(X[:, :1], Y, [2]).coef == pytest.approx([0])


@pytest.mark.parametrize("label", [0, 5, 10, 30])
def test_reweighting_limits_the_shift(label):
    y = np.r_[label, Y[1:]]
    model = rs.StabilizedRidge(1, harshness=0.5, safeguards=False, **RAW)
    others = model.fit(X[1:], y[1:]).coef_
    raw = model.fit(X, y).robustness_weights_
    v = raw / raw.mean()
    direct = bounds.outlier_damage(X[1:], y[1:], X[0], label, weight=v[0], alpha=1, sample_weight=v[1:])
    np.testing.assert_allclose(direct.coef, model.coef_, atol=1e-6)
    least = np.linalg.eigvalsh(X.T * v @ X)[0]
    bound = bounds.direct_shift(1, 0.5, least_eigenvalue=least, mean_weight=raw.mean())
    assert np.linalg.norm(direct.shift) <= bound.value < 0.4
    indirect = np.linalg.norm(direct.coef - direct.shift - others)
    assert indirect <= bounds.indirect_shift(1, 30, max_label=np.abs(y[1:]).max()).value


def test_without_reweighting_or_a_penalty_nothing_is_promised():
    assert bounds.direct_shift(1, 0).vacuous
    assert bounds.direct_shift(0, 1).vacuous
    assert bounds.indirect_shift(0, 10, max_label=1).vacuous


@pytest.mark.parametrize("m", [3, 10, 31])
def test_one_value_distorts_by_what_was_asked(m):
    x = Y[: m - 1]
    mean, std = x.mean(), x.std(ddof=1)
    assert np.r_[x, bounds.outlier_for_mean(0.2, m, mean=mean)].mean() == pytest.approx(1.2 * mean)
    assert np.r_[x, bounds.outlier_for_std(0.2, m, mean=mean, std=std)].std(ddof=1) == pytest.approx(
        1.2 * std
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.ridge_error(X[:2], COEF, noise_std=1, alpha=0), "do not determine"),
        (lambda: bounds.ridge_error(X[:, [0, 0, 1]], COEF, noise_std=1, alpha=0), "do not determine"),
        (lambda: bounds.ridge_error(X, [1, 2], noise_std=1, alpha=1), r"coef must have shape \(3,\)"),
        (lambda: bounds.ridge_error(X, COEF, noise_std=1, alpha=1, penalty="one_dimensional"), "depends on"),
        (lambda: bounds.ridge_error(X, COEF, noise_std=1, alpha=1, cov=-np.eye(3)), "cov is negative"),
        (lambda: bounds.ridge_error(X, COEF, noise_std=1, alpha=1, mean=COEF), "mean needs cov"),
        (lambda: bounds.outlier_damage(X, Y, COEF, np.inf), "label must"),
        (lambda: bounds.outlier_damage(X, Y, COEF, 1, cross_moment=COEF), "Give both"),
        (lambda: bounds.feature_outlier_limit(X, Y, [0, 0, 0]), "direction must not be zero"),
        (lambda: bounds.outlier_for_mean(0.2, 10, mean=0), "mean must not be 0"),
    ],
)
def test_assumptions_are_checked(call, message):
    with pytest.raises(ValueError, match=message):
        call()
