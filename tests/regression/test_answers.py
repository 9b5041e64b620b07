"""Dirty data give the fit of their clean rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import robuststat as rs
from tests import r
from tests.regression.scenarios import SCENARIOS, dirty

pytestmark = pytest.mark.filterwarnings("error")


def fit(X, y, **options):
    return rs.StabilizedRidge(**options).fit(X, y)


@pytest.mark.parametrize("name", SCENARIOS)
def test_close_to_an_oracle(name):
    scenario = SCENARIOS[name]
    assert scenario.ratio(fit, range(7000, 7060 if scenario.rows <= 20 else 7016)) < scenario.limit


def crowded(seed, shift):
    """A third of the rows share one spot of X, where their labels are off by `shift`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(300, 4))
    X[:100] = 0.1 * X[:100] + [3, -2, 0, 2]
    return X, X.sum(1) + np.r_[shift + 0.2 * rng.normal(size=100), rng.normal(size=200)]


@pytest.mark.parametrize("seed", range(5))
def test_a_crowd_is_rejected_only_if_the_other_rows_contradict_it(seed):
    assert fit(*crowded(seed, 0)).robustness_weights_[:100].min() > 0.99
    X, y = crowded(seed, 10)
    model, order = fit(X, y), np.random.default_rng(seed).permutation(300)
    assert model.robustness_weights_[:100].max() < 0.01
    assert np.abs(model.coef_ - 1).max() < 0.3
    assert model.coef_ == pytest.approx(fit(X[order], y[order]).coef_, rel=1e-9)


def test_a_crowd_with_a_dummy_of_its_own_is_a_group_like_any_other():
    X, y = crowded(0, 10)
    y[:5] += 500
    model = fit(np.c_[X, np.arange(300) < 100], y)
    assert model.coef_[-1] == pytest.approx(10, abs=1)
    assert model.robustness_weights_[:5].max() < 0.01 < 0.9 < model.robustness_weights_[5:100].min()


def test_each_response_gives_its_own_verdict_on_a_crowd():
    (X, right), (_, wrong) = crowded(1, 0), crowded(1, 10)
    together = rs.fit_many(X, np.c_[right, wrong])
    for k, y in enumerate((right, wrong)):
        assert together.params[k] == pytest.approx(rs.fit_many(X, y[:, None]).params[0])
    assert np.abs(together.params[:, 1:] - 1).max() < 0.3


@pytest.fixture(scope="module")
def robustbase():
    return r.datasets("robustbase", "hbk", "starsCYG", "telef", "wood")


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("hbk", range(1, 11)),
        ("starsCYG", [11, 20, 30, 34]),
        ("telef", range(15, 21)),
        ("wood", [4, 6, 8, 19]),
    ],
)
def test_known_outliers_of_classic_data(robustbase, name, rows):
    data = robustbase[name]
    weights = fit(data[:, :-1], data[:, -1]).robustness_weights_
    assert weights[np.array(rows) - 1].max() < 0.1
    assert np.mean(np.delete(weights, np.array(rows) - 1) > 0.5) > 0.85


@pytest.mark.parametrize("seed", range(25))
def test_a_short_line(seed):
    x = np.arange(1.0, 13)
    y = 1 + 2 * x + np.random.default_rng(seed).normal(0, 0.1, 12)
    slopes = [
        fit(x[:, None], np.where(x == seed % 12 + 1, 600, y)).coef_[0],
        fit(np.r_[x, 100, 101][:, None], np.r_[y, 0, 0]).coef_[0],
        fit(1.7e9 + 86400 * x[:, None], y).coef_[0] * 86400,
        fit(x[:, None], y * 1e6).coef_[0] / 1e6,
    ]
    assert_allclose(slopes, 2, atol=0.05)


@pytest.mark.parametrize(("rows", "slope"), [(4, 2), (5, 2), (6, -0.1), (12, 2), (5, 0), (12, 0)])
def test_an_exact_line_with_one_outlier(rows, slope):
    x = np.arange(1.0, rows + 1)
    for place in x:
        model = fit(x[:, None], np.where(x == place, 600, 1 + slope * x))
        assert_allclose([model.intercept_, *model.coef_], [1, slope], atol=1e-8)


@pytest.mark.parametrize("rows", range(1, 6))
@pytest.mark.parametrize("columns", [1, 4])
def test_a_few_clean_rows_are_all_kept(rows, columns):
    X, y, _ = dirty(rows, columns, share=0)
    model = fit(X, y)
    assert model.robustness_weights_.min() > 0.9
    assert model.predict(X).mean() == pytest.approx(y.mean(), abs=0.05)


@pytest.mark.parametrize("value", [0, 0.1, -1e300])
def test_constant_labels_give_a_flat_fit(value):
    model = fit(dirty()[0], np.full(120, value))
    assert (model.intercept_, np.abs(model.coef_).max()) == (value, 0)


@pytest.mark.parametrize("kind", ["binary", "rare", "counts", "stars", "sales"])
def test_discrete_labels_are_no_outliers(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    z = X[:, 0] + rng.normal(size=1000)
    y = {
        "binary": z > 0,
        "rare": z > 2.8,
        "counts": rng.poisson(np.exp(X[:, 0] / 2 - 1)),
        "stars": np.clip(np.round(z + 5), 1, 5),
        "sales": (z > 1) * rng.gamma(3, 10, 1000),
    }[kind]
    assert_allclose(fit(X, y).predict(X), LinearRegression().fit(X, y).predict(X), atol=0.15 * np.std(y))


@pytest.mark.parametrize("garbage", [None, 1e10, 1e25, 1.7e308])
@pytest.mark.parametrize("name", rs.weights.available())
def test_every_weight_function(name, garbage):
    X, y, coef = dirty()
    y[:12] = garbage or y[:12]
    assert_allclose(fit(X, y, weight_function=name).coef_, coef, atol=0.1)


@pytest.mark.parametrize("growth", ["linear", "power"])
@pytest.mark.parametrize(
    "name", ["ridge", "differences", "one_dimensional", "relatedness", "principal_components"]
)
def test_every_penalty(name, growth):
    X, y, coef = dirty()
    assert_allclose(fit(X, y, penalty=rs.penalties.get(name, growth=growth)).coef_, coef, atol=0.1)


@pytest.mark.parametrize("alpha", [0, 10, 1e3, 1e300])
@pytest.mark.parametrize("options", [{}, {"standardize": False}, {"prior": [4, 3, 2, 1]}, {"cv": 3}], ids=str)
def test_a_fixed_alpha_gives_ridge_on_the_clean_rows(alpha, options):
    X, y, _ = dirty()
    y[:12] += 100
    expected = rs.GeneralizedRidge(alpha, **options).fit(X[12:], y[12:]).predict(X)
    assert_allclose(fit(X, y, alpha=alpha, **options).predict(X), expected, atol=0.3)


def test_without_an_intercept():
    X, y, coef = dirty()
    model = fit(X + 2, y - 5 + 2 * coef.sum(), fit_intercept=False)
    assert_allclose(model.coef_, coef, atol=0.1)
    assert model.intercept_ == 0


@pytest.mark.parametrize(
    "options", [{}, {"cv": 3}, {"penalty": "one_dimensional"}, {"penalty": "differences"}], ids=str
)
def test_ten_columns_for_each_row(options):
    X, y, _ = dirty(30, 300, share=0)
    y[0] = 1e7
    model = fit(X, y, **options)
    assert model.robustness_weights_[0] < 1e-6
    assert np.abs(model.predict(X)).max() < 2 * np.abs(y[1:]).max()


@pytest.mark.parametrize("alpha", ["auto", 0])
def test_collinear_and_constant_columns(alpha):
    X, y, coef = dirty()
    model = fit(np.c_[X, X[:, 0], np.full(120, 0.1), np.zeros(120)], y, alpha=alpha)
    assert_allclose(model.coef_, [0.5, *coef[1:], 0.5, 0, 0], atol=0.1)


def test_repeated_rows():
    X, y, coef = dirty(40)
    assert_allclose(fit(X.repeat(5, 0), y.repeat(5)).coef_, coef, atol=0.15)


@pytest.mark.parametrize(
    "name", ["15% labels", "factor", "wide", "clean, rounded labels", "5,000 rows, 20% labels"]
)
def test_order_and_units_do_not_matter(name):
    X, y, *_ = SCENARIOS[name].draw(1)
    expected, order = fit(X, y).predict(X), np.random.default_rng(0).permutation(len(y))
    assert_allclose(fit(X[order], y[order]).predict(X), expected, atol=1e-6)
    moved = (X + 1000) * np.logspace(-150, 150, X.shape[1])
    assert_allclose(fit(moved, (y + 1e4) * 1e9).predict(moved) / 1e9 - 1e4, expected, atol=1e-4)


@pytest.mark.parametrize("alpha", [1, 30, 1000])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_what_a_fixed_penalty_leaves_unexplained_is_not_held_against_a_row(alpha, noise):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.lognormal(size=(100, 4))
        y = X @ [1, 2, 3, 4] + noise * rng.normal(size=100)
        y[:5] += 10
        model, clean = fit(X, y, alpha=alpha), rs.GeneralizedRidge(alpha).fit(X[5:], y[5:])
        assert model.robustness_weights_[:5].max() < 0.01
        assert_allclose(model.coef_, clean.coef_, rtol=0.1)


@pytest.mark.parametrize("where", ["a cell of a dummy", "a level of its own"])
def test_a_huge_row_that_nothing_contradicts_drowns_no_other(where):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=200), np.arange(200) < (1 if where == "a level of its own" else 50)]
    y = 2 * X[:, 0] + rng.normal(size=200)
    X[0, 1], y[0] = 1 if where == "a level of its own" else 1e60, 1e58
    fit = rs.StabilizedRidge().fit(X, y)
    assert abs(fit.coef_[0] - 2) < 0.2
    assert 0.8 < fit.scale_ < 1.2


def test_tuning_interpolates_noise_less_than_plain_leave_one_out_when_rows_equal_features():
    from sklearn.linear_model import RidgeCV

    errors = np.zeros(2)
    for seed in range(100):
        rng = np.random.default_rng(seed)
        X, coef = rng.normal(size=(60, 60)), 0.6 * 0.8 ** np.arange(60)
        y = X @ coef + 0.3 * rng.normal(size=60)
        fits = rs.GeneralizedRidge(standardize=False).fit(X, y), RidgeCV(np.logspace(-4, 5, 37)).fit(X, y)
        errors += [np.sum((fit.coef_ - coef) ** 2) for fit in fits]
    assert errors[0] < 0.85 * errors[1]


@pytest.mark.parametrize("seed", range(8))
def test_a_disputed_level_does_not_set_the_penalty(seed):
    rng = np.random.default_rng(seed)
    X = np.eye(150)[np.r_[0, 0, rng.integers(1, 150, 1500)]]
    truth = X @ rng.normal(0, 10, 150)
    y = truth + rng.normal(0, 1e-4, len(X))
    y[0] += 600
    y[-150:] += 600
    model = rs.StabilizedRidge().fit(X, y)
    assert np.median(np.abs(model.predict(X) - truth)) < 1e-4
