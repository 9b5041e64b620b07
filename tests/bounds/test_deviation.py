"""Chapters 7 and 8, against their printed special cases, exact probabilities and simulation."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import integrate, stats

from robuststat import bounds


@pytest.mark.parametrize("error", [0, 1e-12, 0.01, 0.3])
def test_order_two_solves_the_quadratic_behind_corollary_6(error):
    u = math.sqrt((7 + math.log(4 / 0.01)) / 5000)
    found = bounds.relative_deviation(error, 5000, log_growth=7, delta=0.01).value
    assert found == pytest.approx((u + math.sqrt(u * u + error)) ** 2, rel=1e-12)
    assert found <= (error + 2 * u * math.sqrt(error) + 4 * u * u) * (1 + 1e-12)


@pytest.mark.parametrize("order", [1.3, 1.7, 2])
@pytest.mark.parametrize("error", [0, 0.1])
def test_the_bound_inverts_theorem_11(order, error):
    options = {"m": 10**7, "log_growth": 3, "order": order}
    true = bounds.relative_deviation(error, **options).value
    epsilon = (true - error) / true ** (1 / order)
    assert bounds.deviation_probability(epsilon, **options).value == pytest.approx(0.05)
    lower = bounds.relative_deviation(0.5, side="lower", **options).value
    assert (0.5 - lower) / 0.5 ** (1 / order) == pytest.approx(epsilon)


def test_corollaries_7_and_8_follow_from_theorem_12():
    v, epsilon, common = 0.5, 0.03, {"m": 4000, "log_growth": 2}
    fast = bounds.fast_rate_probability(epsilon, slack=v, **common).value
    assert fast == pytest.approx(4 * math.exp(2 - 4000 * v * epsilon / (4 * (1 + v))))
    assert fast == pytest.approx(
        bounds.ratio_probability(v / (2 + v), offset=2 * epsilon / v, **common).value
    )
    assert math.log(bounds.fast_rate_probability(epsilon, **common).value / 4) == pytest.approx(2 - 30)


def test_bounds_cover_all_of_many_classifiers_at_once():
    m, true = 400, np.linspace(0.01, 0.5, 200)
    counts = np.random.default_rng(0).binomial(m, true, (2000, 200))
    options = {"m": m, "log_growth": math.log(200), "delta": 0.1}
    upper, lower = (
        np.array([bounds.relative_deviation(k / m, side=side, **options).value for k in range(m + 1)])
        for side in ("upper", "lower")
    )
    assert np.mean((true > upper[counts]).any(axis=1)) < 0.1
    assert np.mean((true < lower[counts]).any(axis=1)) < 0.1
    assert np.median(upper[counts] - true) < 0.25


def test_corollaries_11_and_13():
    radius = 2 * math.sqrt((bounds.log_growth(4, 10**5) + math.log(80)) / 10**5)
    assert bounds.log_growth(4, 10**5) == pytest.approx(4 * math.log(2 * math.e * 10**5 / 4))
    options = {"m": 10**5, "log_growth": bounds.log_growth(4, 10**5)}
    gap = 3 * radius * (0.5 + math.sqrt(1 + 0.5 * math.log(1 / radius)))
    assert bounds.unbounded_loss(1, moment=9, **options).value == pytest.approx(1 + gap)
    assert bounds.unbounded_loss(1, moment=9, side="lower", **options).value == pytest.approx(1 - gap)
    assert bounds.unbounded_loss(1, moment=81, order=4, **options).value == pytest.approx(
        1 + 3 * radius * 0.5**0.5 * 2**0.75
    )


@pytest.mark.parametrize("order", [1.2, 1.5, 2, 2.5, 4, 10])
@pytest.mark.parametrize("excess", [0.2, 1, 5])
def test_the_gap_covers_the_worst_sample_that_theorem_11_allows(order, excess):
    """Every tail probability of a Pareto loss falls short by as much as it may."""
    m, shape, a = 10**12, order + excess, min(order, 2)
    radius = math.sqrt(math.log(80) * 2 ** (1 + 2 / a) / m ** (2 - 2 / a))
    shortfall = integrate.quad(
        lambda s: math.exp(s) * min(math.exp(-shape * s), radius * math.exp(-shape * s / a)),
        0,
        300,
        limit=500,
    )[0]
    gap = bounds.unbounded_loss(0, m, moment=shape / excess, log_growth=0, order=order).value
    assert radius + shortfall <= gap < 8 * (radius + shortfall)


@pytest.mark.parametrize("order", [1.8, 2, 2.9])
def test_heavy_tailed_losses_are_covered(order):
    losses = np.random.default_rng(1).pareto(3, (50, 20_000)) + 1
    options = {"m": 20_000, "log_growth": bounds.log_growth(1, 20_000), "order": order}
    for sample in losses:
        assert bounds.unbounded_loss(sample.mean(), moment=3 / (3 - order), **options).value > 1.5
        lower = bounds.unbounded_loss(sample.mean(), moment=np.mean(sample**order), side="lower", **options)
        assert 0 < lower.value < 1.5


def test_useless_results_say_so():
    useless = [
        bounds.relative_deviation(0.1, 10, log_growth=5),
        bounds.relative_deviation(0.01, 100, log_growth=5, side="lower"),
        bounds.relative_deviation(0.1, 10**6, log_growth=5, order=1.0001),
        bounds.deviation_probability(0.1, 10, log_growth=1e6),
        bounds.unbounded_loss(1, 10, moment=4, log_growth=5),
        bounds.unbounded_loss(1, 1000, moment=1.1, log_growth=5),
    ]
    assert all(bound.vacuous and "vacuous" in repr(bound) for bound in useless)
    assert not bounds.relative_deviation(0.1, 1000, log_growth=5).vacuous


def test_growth_never_exceeds_every_labelling_nor_falls_below_sauers_count():
    for d in range(15):
        count = sum(math.comb(10, k) for k in range(d + 1))
        assert math.log(count) - 1e-12 <= bounds.log_growth(d, 5) <= 10 * math.log(2)


@pytest.mark.parametrize("m", [2, 3, 7, 25, 100, 1000])
def test_binomial_tails_exceed_both_bounds(m):
    for p in (Fraction(k, 100) for k in range(101) if k * m > 100):
        upper, lower = bounds.binomial_tail(m, float(p)), bounds.binomial_tail(m, float(1 - p), side="lower")
        assert upper.exact == pytest.approx(stats.binom.sf(math.ceil(m * p) - 1, m, float(p)))
        assert lower.exact == pytest.approx(upper.exact)
        assert upper.exact > upper.bound == 0.25
    for k in range(1, m):  # the worst p lies just above k / m
        worst = bounds.binomial_tail(m, k / m + 1e-12)
        assert worst.exact > max(worst.camp_paulson, 0.25)
        assert k < 2 or worst.camp_paulson > 1 - 0.7153  # Corollary 15


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bounds.binomial_tail(2, 0.5), "p must be above 1 / m"),
        (lambda: bounds.binomial_tail(10, 0.9, side="lower"), "p must be below"),
        (lambda: bounds.binomial_tail(2.5, 0.9), "m must be a whole"),
        (lambda: bounds.relative_deviation(1.1, 10, log_growth=1), "error must"),
        (lambda: bounds.relative_deviation(0.1, 10, log_growth=1, order=3), "order must"),
        (lambda: bounds.relative_deviation(0.1, 10, log_growth=1, delta=0), "delta must"),
        (lambda: bounds.relative_deviation(0.1, 10, log_growth=math.nan), "log_growth must"),
        (lambda: bounds.unbounded_loss(1, 10, moment=math.inf, log_growth=1), "moment must"),
        (lambda: bounds.unbounded_loss(1, 10, moment=2, log_growth=1, order=1), "order must"),
        (lambda: bounds.unbounded_loss(3, 10, moment=2, log_growth=1, side="lower"), "no losses"),
    ],
)
def test_assumptions_are_checked(call, message):
    with pytest.raises(ValueError, match=message):
        call()
