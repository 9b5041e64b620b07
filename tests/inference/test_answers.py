"""`lm` equals least squares when asked to, and its p-values and intervals mean what they say."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats

import robuststat as rs
from tests.inference.samples import sample


@pytest.mark.parametrize("cov_type", ["classical", "HC3", "cluster"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [True, False])
def test_without_harshness_everything_matches_statsmodels(cov_type, weighted, intercept):
    data, new = sample(), sample(7, seed=1)
    columns = slice(0 if intercept else 1, None)
    X, X_new = (np.c_[np.ones(len(d)), d.x, np.log(d.z), d.x * np.log(d.z)][:, columns] for d in (data, new))
    clustered = cov_type == "cluster"
    fit = rs.lm(
        f"y ~ {int(intercept)} + x * log(z)", data, harshness=0, cov_type=cov_type,
        weights="w" if weighted else None, groups="shop" if clustered else None,
    )  # fmt: skip
    peer = sm.WLS(data.y.to_numpy(), X, data.w.to_numpy() if weighted else 1.0).fit(
        cov_type=cov_type.replace("classical", "nonrobust"),
        cov_kwds={"groups": data.shop} if clustered else None,
        use_t=True,
    )
    names = "params bse tvalues pvalues fittedvalues resid nobs df_resid rsquared rsquared_adj"
    for name in names.split():
        assert_allclose(getattr(fit, name), getattr(peer, name), 1e-8, err_msg=name)
    assert fit.scale**2 == pytest.approx(peer.scale, 1e-8)
    assert_allclose(fit.cov_params(), peer.cov_params(), 1e-8)
    assert_allclose(fit.conf_int(0.1), peer.conf_int(0.1), 1e-8)
    assert_allclose(fit.leverage, (np.linalg.qr(peer.model.wexog)[0] ** 2).sum(1), 1e-8)
    predicted = peer.get_prediction(X_new, weights=new.w.to_numpy())
    if clustered:  # statsmodels uses the clusters' degrees of freedom for coefficients only
        predicted.dist_args = (data.shop.nunique() - 1,)
    for interval in ("confidence", "prediction"):
        found = fit.predict(new, interval, weights="w")
        assert_allclose(found[["lower", "upper"]], predicted.conf_int(obs=interval == "prediction"), 1e-8)


def simulate(X, Y):
    """Fit every response at once, and confirm on a few that `lm` gives the same."""
    fits = rs.fit_many(X, Y)
    for k in range(8):
        fit = rs.lm("y ~ .", pd.DataFrame(X, columns=list("abc")).assign(y=Y[:, k]))
        for name in ("params", "bse", "pvalues"):
            assert_allclose(getattr(fit, name), getattr(fits, name)[k], 1e-8)
        assert_allclose(fit.robustness_weights, fits.robustness_weights[:, k], atol=1e-8)
    return fits


@pytest.mark.filterwarnings("ignore:.*fits are not ok")
@pytest.mark.parametrize("rows", [12, 30, 200])
def test_false_positives_under_a_gaussian_null(rows):
    rng = np.random.default_rng(rows)
    p = np.concatenate(
        [simulate(rng.normal(size=(rows, 3)), rng.normal(size=(rows, 1500))).pvalues for _ in range(4)]
    )
    assert 0.04 <= np.mean(p < 0.05) <= 0.065
    assert np.mean(p < 0.001) <= 0.003


@pytest.mark.filterwarnings("ignore:.*fits are not ok")
@pytest.mark.parametrize("cov_type", ["classical", "HC3"])
@pytest.mark.parametrize(
    ("noise", "rows"),
    [(stats.expon(), 60), (stats.expon(), 5000), (stats.lognorm(1), 1000), (stats.chi2(6), 2000)],
    ids=["exponential-60", "exponential-5000", "lognormal-1000", "chi2-2000"],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_the_intercept_covers_the_mean_of_skewed_noise(noise, rows, sign, cov_type):
    rng = np.random.default_rng(rows)
    Y = sign * (noise.rvs((rows, max(150_000 // rows, 200)), rng) - noise.mean())
    fits = rs.fit_many(rng.normal(size=(rows, 2)), Y, cov_type=cov_type)
    assert np.mean(fits.pvalues[:, 0] < 0.05) <= 0.08
    assert np.median(fits.bse[:, 0]) < 2.5 * noise.std() / np.sqrt(rows)


@pytest.mark.parametrize("noise", [stats.norm(), stats.expon()], ids=["normal", "exponential"])
def test_gross_outliers_are_no_part_of_a_tail(noise):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(500, 2)), noise.rvs((500, 100), rng)
    clean = rs.fit_many(X[25:], Y[25:]).bse[:, 0]
    Y[:25] = 100
    assert rs.fit_many(X, Y).bse[:, 0].mean() == pytest.approx(clean.mean(), rel=0.03)


@pytest.mark.filterwarnings("ignore:.*fits are not ok")
@pytest.mark.parametrize("noise", [stats.t(1.5), stats.laplace(), stats.expon()], ids=lambda d: d.dist.name)
def test_false_positives_of_slopes_under_heavy_tails(noise):
    rng = np.random.default_rng(0)
    fits = rs.fit_many(rng.normal(size=(60, 3)), noise.rvs((60, 6000), rng))
    assert 0.04 <= np.mean(fits.pvalues[:, 1:] < 0.05) <= 0.06


def test_an_outlier_of_50_sd_is_rejected_at_12_rows():
    rng = np.random.default_rng(0)
    weights = []
    for _ in range(100):
        y = rng.normal(size=12) + 50 * (np.arange(12) == 0)
        weights.append(rs.lm_fit(np.c_[np.ones(12), rng.normal(size=(12, 3))], y).robustness_weights[0])
    assert np.mean(np.array(weights) < 0.1) >= 0.95


@pytest.mark.filterwarnings("ignore:.*fits are not ok")
@pytest.mark.parametrize("rows", [40, 200])
def test_intervals_cover_despite_gross_outliers(rows):
    rng = np.random.default_rng(1)
    X, truth = rng.normal(size=(rows, 3)), np.array([1, 2, -1, 0.5])
    noise = rng.normal(size=(rows, 2000)) + 100 * (rng.random((rows, 2000)) < 0.05)
    low, high = simulate(X, (truth[0] + X @ truth[1:])[:, None] + noise).conf_int().T
    covered = ((low <= truth[:, None]) & (truth[:, None] <= high)).mean(axis=1)
    assert ((covered >= 0.93) & (covered <= 0.97)).all()


def test_prediction_intervals_cover_new_clean_rows():
    data, new = sample(2000), sample(4000, seed=1)
    data.loc[::20, "y"] += 300
    fit = rs.lm("y ~ x + z + g", data)
    found = fit.predict(new, "prediction")
    assert 0.93 <= new.y.between(found.lower, found.upper).mean() <= 0.97
    assert fit.rsquared == pytest.approx(rs.lm("y ~ x + z + g", new, harshness=0).rsquared, abs=0.01)


def test_a_level_whose_two_rows_disagree_gets_a_wide_interval():
    data = sample()
    data.loc[[0, 3], "g"] = "rare"
    data.loc[3, "y"] += 1000
    fit = rs.lm("y ~ x + z + g", data)
    low, high = fit.conf_int().loc["g[T.rare]"]
    assert low < 0
    assert high > 1000
    assert fit.bse["x"] < 0.2
    assert fit.downweighted().reason.to_dict() == {0: "disputed level", 3: "disputed level"}
    found = fit.predict(data.loc[[0, 1]], "confidence")
    rare, common = found.upper - found.lower
    assert rare > 1000
    assert common < 2
