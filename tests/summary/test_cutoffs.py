import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robuststat as rs
from robuststat.summary.cutoffs import TABLE_SIZE, check_distribution, cutoff_table, limits


def removed(rule, law, m, values):
    """The shares of clean values removed below and above."""
    x = law.rvs(size=(values // m, m), random_state=np.random.default_rng(m))
    summary = rs.describe(x, axis=1, rule=rule)
    return np.array([summary.n_low.sum(), summary.n_high.sum()]) / x.size


@pytest.mark.parametrize("m", [4, 5, 6, 9, 14, 25, 55, 100, 333, 1000])
@pytest.mark.parametrize(
    ("name", "p"), [("norm", 0.001), ("norm", 0.01), ("laplace", 0.001), ("expon", 0.01), ("uniform", 0.02)]
)
def test_a_share_p_of_clean_values_is_removed(name, p, m):
    shares = removed(rs.MadRemoval(p=p, distribution=name), getattr(stats, name)(3, 2), m, 600_000)
    assert 0.8 * p < shares.sum() < 1.25 * p
    assert_allclose(shares, p / 2, rtol=0.3)


@pytest.mark.parametrize("m", [4, 7, 20, 200])
@pytest.mark.parametrize(
    ("law", "p", "side", "expected"),
    [
        (stats.norm(), 0.6, "both", [0.3, 0.3]),
        (stats.t(5), 0.2, "both", [0.1, 0.1]),
        (stats.gamma(2), 0.05, "upper", [0, 0.05]),
        (stats.gamma(2), 0.05, "lower", [0.05, 0]),
    ],
)
def test_large_rates_shapes_and_sides(law, p, side, expected, m):
    shares = removed(rs.MadRemoval(p=p, distribution=law, side=side), law, m, 200_000)
    assert_allclose(shares, expected, rtol=0.1)


def test_simulation_agrees_with_the_published_curves():
    published, simulated = (cutoff_table("norm", p, "both", 200)[1, 4:] for p in (0.001, 0.00100001))
    assert_allclose(simulated[:8], published[:8], rtol=0.06)
    assert_allclose(simulated[8:], published[8:], rtol=0.02)


def test_rare_rates_follow_the_power_law_of_small_samples():
    # A cutoff c is passed when m // 2 gaps are all about 1 / c, so the rate falls as c ** -(m // 2).
    rare, rarer = (cutoff_table("norm", p, "both", 7)[1, 4:] for p in (1e-6, 1e-12))
    assert_allclose(rarer / rare, [1e3, 1e3, 1e2, 1e2], rtol=0.06)


@pytest.mark.parametrize(("p", "limit"), [(0.01, 3.81893), (0.001, 4.87854), (0.0001, 5.7682)])
def test_normal_limits(p, limit):
    assert limits("norm", p, "both") == (limit, limit)
    assert limits(stats.norm(5, 2), p / 2, "lower") == (limit, np.inf)
    assert limit == pytest.approx(stats.norm.isf(p / 2) / stats.norm.isf(0.25), rel=1e-5)


def test_limits_of_a_skewed_distribution():
    median, mad = np.log(2), np.arcsinh(0.5)
    expected = (median + np.log(0.995)) / mad, (-np.log(0.005) - median) / mad
    assert_allclose(limits("expon", 0.01, "both"), expected, rtol=1e-4)


@pytest.mark.parametrize("name", ["norm", "laplace"])
def test_an_entry_does_not_depend_on_the_size_of_the_table(name):
    full = cutoff_table(name, 0.001, "both", 10**9)
    assert full.shape == (2, TABLE_SIZE + 1)
    assert full.flags.c_contiguous
    assert not full.flags.writeable
    assert np.isinf(full[:, :4]).all()
    assert_allclose(full[:, -1], limits(name, 0.001, "both"), rtol=1e-3)
    assert_allclose(rs.MadRemoval(distribution=name).cutoffs(10**9), limits(name, 0.001, "both"), rtol=1e-6)
    for m in (0, 3, 4, 5, 15, 48, 999):
        assert_array_equal(cutoff_table(name, 0.001, "both", m), full[:, : m + 1])


def test_calibration_is_seeded_and_ignores_location_and_scale():
    first, second, moved = (
        cutoff_table(law, 0.01, "both", 6) for law in ("logistic", stats.logistic, stats.logistic(7, 3))
    )
    assert_array_equal(first, second)
    assert_allclose(moved, first, rtol=1e-5)


@pytest.mark.parametrize(("p", "side"), [(1e-300, "both"), (0.999999, "both"), (0.9, "upper")])
def test_extreme_rates_give_positive_finite_cutoffs(p, side):
    upper = cutoff_table("cauchy", p, side, 6)[1, 4:]
    assert ((upper > 0) & np.isfinite(upper)).all()


@pytest.mark.parametrize(
    ("distribution", "error", "cause"),
    [
        ("gaussian", ValueError, "continuous distribution.*'gaussian'"),
        ("poisson", ValueError, "continuous"),
        ("describe", ValueError, "continuous"),
        (stats.poisson(3), TypeError, "continuous"),
        (3.0, TypeError, "continuous"),
        ("t", ValueError, r"shape parameters.*t\(df\)"),
        (stats.t(-1), ValueError, "valid value"),
        (stats.norm([0, 1]), ValueError, "one valid value"),
    ],
)
def test_bad_distributions(distribution, error, cause):
    with pytest.raises(error, match=cause):
        check_distribution(distribution)
    with pytest.raises(error, match=cause):
        rs.MadRemoval(distribution=distribution)


@pytest.mark.skipif(not hasattr(stats, "Binomial"), reason="needs SciPy 1.16")
def test_scipys_random_variables():
    table = cutoff_table(stats.Uniform(a=2, b=5), 0.01, "both", 6)
    assert_allclose(table, cutoff_table("uniform", 0.01, "both", 6), rtol=1e-5)
    assert limits(stats.Normal(), 0.001, "both") == pytest.approx(limits("norm", 0.001, "both"), rel=1e-4)
    with pytest.raises(TypeError, match="continuous"):
        check_distribution(stats.Binomial(n=10, p=0.5))
