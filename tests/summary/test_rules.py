"""Known answers of each rule, and the protocol for a user's own."""

import pickle

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import mstats, poisson

import robuststat as rs
from tests import twins
from tests.awkward import batch

PRINTED = rs.ImpactClipping(safeguards=False)
KNOWN_BOUNDS = [
    ([1, 2, 3, 4, 10], (1, 10)),
    ([1, 2, 3, 4, 100], (1, 4)),
    ([*range(1, 19), 1e6, 1e6], (1, 18)),
    ([*range(1, 8), 1e300], (1, 7)),
    ([-inf, 1, 2, 3, nan, inf], (1, 3)),
    ([*range(1, 97), 1e3, 1e4, 1e5, 1e6], (1, 96)),
    ([0] * 97 + [1] * 3, (0, 1)),
    ([5] * 6 + [6, 65535], (5, 6)),
    ([5] * 80 + [4] * 18 + [1] * 2, (1, 5)),
    ([0] * 90 + [*range(1, 10), -9999], (0, 9)),
    ([0] * 97 + [5, 20, 80], (0, 80)),
    ([0] * 70 + [1] * 22 + [2] * 4 + [9999] * 4, (0, 2)),
]


def bounds(x, **options):
    summary = rs.describe(x, **options)
    return summary.lower, summary.upper


def noisy(m, seed=0):
    x = np.random.default_rng(seed).standard_normal(m)
    x[::100] *= 100
    return x


@pytest.mark.parametrize(("values", "expected"), KNOWN_BOUNDS)
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (-1, 0), (1, 1e9), (1e-150, 0), (1e150, 0)])
def test_known_bounds(values, expected, scale, offset):
    with np.errstate(over="ignore"):
        x = scale * np.array(values, dtype=float) + offset
    expected = tuple(sorted(scale * float(bound) + offset for bound in expected))
    assert bounds(x) == twins.impact_bounds(x) == expected
    shuffled = np.random.default_rng(0).permuted(np.tile(x, (20, 1)), axis=1)
    assert set(zip(*bounds(shuffled, axis=1), strict=True)) == {expected}


@pytest.mark.parametrize("rule", ["impact", "mad", "winsorize", PRINTED])
@pytest.mark.parametrize("m", [50, 5000])
@pytest.mark.parametrize(
    ("scale", "offset"), [(-1, 0), (1, 1e9), (1e-150, 0), (1e150, 0), (1e-300, 0), (1e300, 0)]
)
def test_units_do_not_matter(scale, offset, m, rule):
    x = np.round(1024 * noisy(m)) / 1024
    plain, moved = rs.describe(x, rule=rule), rs.describe(scale * x + offset, rule=rule)
    assert moved.n_low + moved.n_high == plain.n_low + plain.n_high
    assert_allclose((moved.mean - offset) / scale, plain.mean, atol=1e-12 + 2e-16 * offset)
    assert_allclose(np.array([moved.std, moved.sem]) / abs(scale), [plain.std, plain.sem], rtol=1e-10)


def test_values_at_the_ends_of_the_float_range():
    x = np.array([-1.7e308, -1e308, 0, 1e308, 1.7e308])
    assert bounds(x) == (x[0], x[-1])
    assert rs.std(x) == pytest.approx(np.std(x / 1e308, ddof=1) * 1e308)
    assert rs.mean([1.7e308] * 3) == rs.median([1.7e308] * 4) == 1.7e308
    assert bounds(np.array([1, 2, 3, 4, 100]) * 5e-324) == (5e-324, 4 * 5e-324)


@pytest.mark.parametrize("m", [20_000, 200_000, 10_000_000])
def test_scattered_garbage_in_a_large_sample(m):
    assert 0.97 < rs.std(noisy(m)) < 1.15


def test_rare_ones_are_lost_only_without_safeguards():
    x = [0] * 970 + [1] * 30
    assert rs.mean(x) == pytest.approx(0.03)
    assert rs.mean(x, rule=PRINTED) == 0


def test_small_counts_are_lost_only_without_safeguards():
    x = poisson.ppf((np.arange(2000) + 0.5) / 2000, 0.3)
    assert rs.mean(x) == pytest.approx(x.mean())
    assert rs.mean(x, rule=PRINTED) == pytest.approx(0.86 * x.mean(), rel=0.04)


def test_samples_of_five_are_overclipped_without_safeguards():
    x = np.random.default_rng(0).normal(size=(20_000, 5))
    assert rs.outliers(x, axis=1, rule=PRINTED).mean() == pytest.approx(0.25, abs=0.02)
    assert rs.var(x, axis=1, rule=PRINTED).mean() == pytest.approx(0.43, abs=0.03)


def test_a_pair_of_outliers_is_missed_only_without_safeguards():
    x = np.r_[np.random.default_rng(0).normal(size=18), 1e6, 1e6]
    assert rs.describe(x).n_high == 2
    assert rs.describe(x, rule=PRINTED).n_high == 0


def test_scattered_garbage_is_missed_without_safeguards():
    assert rs.std(noisy(200_000), rule=PRINTED) == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize("m", [3, 4, 5, 6, 8, 10, 20, 50, 300, 5000])
def test_clean_normal_values_are_rarely_clipped(m):
    x = np.random.default_rng(m).normal(size=(400_000 // m, m))
    assert rs.outliers(x, axis=1).mean() < 0.005


@pytest.mark.parametrize("m", [200, 5000, 100_000])
def test_clean_discrete_data_keep_their_ordinary_mean(m):
    rng = np.random.default_rng(m)
    ratings = rng.choice([1, 2, 3, 4, 5], m, p=[0.02, 0.02, 0.06, 0.2, 0.7])
    x = np.array(
        [rng.poisson(0.3, m), rng.poisson(20, m), ratings, rng.random(m) < 0.01, rng.random(m) < 0.5]
    )
    assert_allclose(rs.mean(x, axis=1), x.mean(axis=1), rtol=1e-13)


@pytest.mark.parametrize("rule", ["impact", "mad"])
@pytest.mark.parametrize("repeats", [1, 50])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_values_that_differ_by_rounding_are_ties(dtype, repeats, rule):
    exact = np.array([0.3] * 90 + [0.3] * 7 + [1.3] * 3, dtype=dtype)
    rounded = exact.copy()
    rounded[50:97] = np.nextafter(exact[0], dtype(1))
    assert not rs.outliers(np.tile(rounded, repeats), rule=rule).any()
    assert not rs.outliers(np.tile(rounded, (20, repeats)), axis=1, rule=rule).any()


def test_one_sided_rules():
    x = np.r_[-1e6, 1:39, 1e6]
    assert bounds(x, rule=rs.ImpactClipping(side="upper")) == (-1e6, 38)
    assert bounds(np.r_[x, inf], rule=rs.ImpactClipping(side="lower")) == (1, 1e6)
    assert bounds(x, rule=rs.Winsorize(side="upper")) == (-inf, 37)
    assert rs.mean(x, rule=rs.MadRemoval(p=0.0005, side="lower")) == pytest.approx(x[1:].mean())


def test_mad_removal_removes_or_clips():
    x = np.r_[1:10, 500.0]
    upper = 5.5 + 2.5 * rs.MadRemoval().cutoffs(10)[1]
    assert rs.mean(x, rule="mad") == pytest.approx(5)
    assert rs.describe(x, rule="mad").count == 10
    assert_array_equal(rs.clean(x, rule="mad"), np.r_[1:10, nan])
    assert_allclose(rs.clean(x, rule=rs.MadRemoval(action="clip")), np.r_[1:10, upper])


def test_mad_removal_without_a_mad_falls_back_to_impact_bounds():
    assert bounds([5] * 6 + [6, 65535], rule="mad") == (5, 6)


def test_mad_removal_keeps_fewer_than_four_finite_values():
    assert not rs.outliers([1, 2, 1e9], rule="mad").any()


@pytest.mark.parametrize(("m", "fraction"), [(19, 0.05), (20, 0.05), (100, 0.1), (1001, 0.25)])
def test_winsorize_agrees_with_scipy(m, fraction):
    x = noisy(m)
    assert_array_equal(rs.clean(x, rule=rs.Winsorize(fraction)), mstats.winsorize(x, (fraction, fraction)))


def test_winsorize_counts_are_not_lost_to_rounding():
    assert rs.describe(np.arange(100), rule=rs.Winsorize(0.29)).n_low == 29  # 0.29 * 100 < 29 in floats


@pytest.mark.parametrize(
    ("name", "rule"),
    [("impact", rs.ImpactClipping()), ("mad", rs.MadRemoval()), ("winsorize", rs.Winsorize())],
)
def test_rules_are_named_immutable_and_picklable(name, rule):
    x = noisy(300)
    expected = rs.std(x, rule=rule)
    copy = pickle.loads(pickle.dumps(rule))
    assert copy == rule
    assert hash(copy) == hash(rule)
    assert rs.std(x, rule=name) == rs.std(x, rule=copy) == expected
    with pytest.raises(AttributeError):
        rule.side = "upper"


@pytest.mark.parametrize(
    ("rule", "argument", "values"),
    [
        (rs.ImpactClipping, "core", [-0.1, 1.5, nan, "0.9", None]),
        (rs.ImpactClipping, "max_impact", [-0.1, nan, "0.2"]),
        (rs.ImpactClipping, "side", ["left", None]),
        (rs.MadRemoval, "p", [0, 1, -1, nan, ".001"]),
        (rs.MadRemoval, "action", ["drop", None]),
        (rs.MadRemoval, "side", ["left"]),
        (rs.Winsorize, "fraction", [-0.1, 0.6, nan, (0.1, 0.1)]),
        (rs.Winsorize, "side", ["left"]),
    ],
)
def test_bad_settings_are_named(rule, argument, values):
    for value in values:
        with pytest.raises((ValueError, TypeError), match=rf"\b{argument}\b"):
            rule(**{argument: value})


class Quartiles:
    def bounds(self, values):
        assert values.dtype == np.float64
        assert not np.isnan(values).any()
        values.sort()  # must not reach the caller's array
        return values[len(values) // 4], values[-1 - len(values) // 4]


class Fixed:
    def __init__(self, answer, action="clip"):
        self.answer, self.action = answer, action

    def bounds(self, values):
        if isinstance(self.answer, Exception):
            raise self.answer
        return self.answer


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("m", [20, 3000])
@pytest.mark.parametrize("workers", [1, 2])
def test_a_users_rule(m, workers):
    x = batch(m)
    twins.assert_matches(rs.describe(x, axis=1, rule=Quartiles(), workers=workers), x, rs.Winsorize(0.25))
    assert_array_equal(x, batch(m))


def test_a_users_rule_can_remove():
    rule = Fixed((0, 10), "remove")
    assert rs.mean([-5, 1, 3, 50], rule=rule) == 2
    assert_array_equal(rs.clean([-5, 1, 3, 50], rule=rule), [nan, 1, 3, nan])
    assert_array_equal(rs.clean([-5, 1, 3, 50], rule=Fixed((0.5, 9.5))), [0.5, 1, 3, 9.5])


def test_an_error_in_a_users_rule_reaches_the_caller():
    with pytest.raises(KeyError, match="mine"):
        rs.mean(np.ones((400, 1000)), axis=1, rule=Fixed(KeyError("mine")), workers=2)


@pytest.mark.parametrize("answer", [(2, 1), None, (1, 2, 3), ("a", "b")])
def test_bad_bounds_from_a_users_rule(answer):
    with pytest.raises((TypeError, ValueError), match="bounds"):
        rs.mean([1, 2, 3], rule=Fixed(answer))


def test_a_bad_action_of_a_users_rule():
    with pytest.raises(ValueError, match="action"):
        rs.mean([1, 2, 3], rule=Fixed((0, 1), "drop"))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("share", [0.001, 0.01])
def test_a_sentinel_does_not_make_a_cliff_of_a_real_tail(seed, share):
    real = np.random.default_rng(seed).lognormal(size=300_000)
    x = np.r_[real, np.full(int(share * len(real)), 999999.0)]
    assert np.count_nonzero(real > rs.describe(x).upper) <= 3


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, ">i2"])
@pytest.mark.parametrize("rule", ["impact", "winsorize"])
def test_long_slices_of_small_integers_equal_floats(dtype, rule):
    rng, limits = np.random.default_rng(0), np.iinfo(np.dtype(dtype))
    x = rng.normal(limits.min / 2 + limits.max / 2, 2 + limits.max / 300, 400_000).astype(dtype)
    x[::97], x[::1013] = limits.max, limits.min
    ours, expected = rs.describe(x, rule=rule), rs.describe(x.astype(float), rule=rule)
    assert (ours.lower, ours.upper, ours.mean) == (expected.lower, expected.upper, expected.mean)
