"""Sample weights as precisions, and as the many other things that people use them for."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import robuststat as rs
from robuststat._core.segments import Segments
from robuststat.regression.batch import Batch
from robuststat.regression.fitting import Recipe, fit
from robuststat.regression.linear import LinearSolver
from robuststat.regression.loop import Settings
from tests.regression.scenarios import dirty

pytestmark = pytest.mark.filterwarnings("error")

WEIGHTS = {
    "uniform": lambda rng, n: rng.uniform(size=n),
    "decay": lambda rng, n: rng.permutation(0.97 ** np.arange(n)),
    "twelve decades": lambda rng, n: 10 ** rng.uniform(-6, 6, n),
    "most nearly off": lambda rng, n: np.where(np.arange(n) % 4, 1e-6, 1),
    "half nearly off": lambda rng, n: np.where(np.arange(n) % 2, 1e-12, 1),
}


@pytest.mark.parametrize("precisions", [True, False])
@pytest.mark.parametrize("rows", [200, 3000])
@pytest.mark.parametrize("kind", WEIGHTS)
def test_matches_weighted_least_squares_on_the_clean_rows(kind, rows, precisions):
    errors = np.zeros(2)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        X, weights, bad = rng.normal(size=(rows, 3)), WEIGHTS[kind](rng, rows), rng.random(rows) < 0.08
        noise = 0.1 * (rng.normal(size=rows) + bad * rng.uniform(30, 100, rows))
        y = X @ [1, 2, 3] + noise * (np.sqrt(weights.max() / weights) if precisions else 1)
        ours = rs.StabilizedRidge().fit(X, y, weights)
        oracle = LinearRegression().fit(X[~bad], y[~bad], weights[~bad])
        errors += [np.sum((m.coef_ - [1, 2, 3]) ** 2) + m.intercept_**2 for m in (ours, oracle)]
    assert errors[0] < 1.5 * errors[1]


def test_a_majority_that_is_all_but_switched_off_has_no_say():
    X, y, coef = dirty(400)
    off = np.arange(400) % 4 > 0
    y[off] = -X[off] @ coef
    assert_allclose(rs.StabilizedRidge().fit(X, y, np.where(off, 1e-9, 1)).coef_, coef, atol=0.1)


@pytest.mark.parametrize("count", [1, 3, 12])
@pytest.mark.parametrize("weight", [10, 1e3, 1e12])
def test_a_large_weight_does_not_shelter_outliers(weight, count):
    X, y, coef = dirty()
    model = rs.StabilizedRidge().fit(X, y, np.where(np.arange(120) < count, weight, 1))
    assert_allclose(model.coef_, coef, atol=0.1)
    assert model.robustness_weights_[:12].max() < 0.01


def test_a_precise_row_is_kept():
    for seed in range(10):
        X, y, coef = dirty(seed=seed)
        y[-1] = 5 + X[-1] @ coef
        model = rs.StabilizedRidge().fit(X, y, np.r_[np.ones(119), 1e6])
        assert model.predict(X[-1:]) == pytest.approx(y[-1], abs=1e-3)


@pytest.mark.parametrize("unit", [1e-250, 7, 1e250, 1e307])
def test_only_their_ratios_matter(unit):
    X, y, _ = dirty()
    weights = np.linspace(1, 2, 120)
    alpha = "auto" if unit < 1e300 else 0  # a tuned alpha grows with the weights, and would overflow
    first, second = (rs.StabilizedRidge(alpha).fit(X, y, w) for w in (weights, weights * unit))
    assert_allclose(first.coef_, second.coef_, rtol=1e-7)


def test_zero_weight_removes_a_row():
    X, y, _ = dirty()
    used = np.arange(120) % 3 > 0
    model = rs.StabilizedRidge().fit(np.where(used[:, None], X, 1e300), y, used)
    assert_allclose(model.coef_, rs.StabilizedRidge().fit(X[used], y[used]).coef_)
    assert not model.robustness_weights_[~used].any()


def test_segments_with_different_kinds_of_weights_are_fitted_as_if_alone():
    rng = np.random.default_rng(0)
    X, y, _ = dirty(300)
    weights = [np.ones(300), *(draw(rng, 300) for draw in WEIGHTS.values()), np.r_[1e9, np.ones(299)]]
    count = len(weights)
    batch = Batch(
        X, np.tile(y, count), Segments([300] * count, 2),
        rows=np.tile(np.arange(300), count), precision=np.concatenate(weights),
    )  # fmt: skip
    together = fit(LinearSolver(batch, None), Recipe(0, None, Settings(rs.weights.get("rational"))))
    alone = [rs.StabilizedRidge(0).fit(X, y, w).coef_ for w in weights]
    assert_allclose(together.solver.coefficients()[1], alone, rtol=1e-6)
