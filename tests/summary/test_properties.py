"""Properties that hold for any data. Values are whole numbers, so that every transformation is exact."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs
from tests import twins
from tests.awkward import RULES

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
value = st.one_of(st.integers(-3, 3), st.integers(-100, 100), st.integers(-(10**9), 10**9))
runs = st.lists(st.tuples(value, st.sampled_from([1, 1, 1, 1, 2, 5, 60])), min_size=1, max_size=30)
samples = runs.map(lambda pairs: np.repeat(*np.transpose(pairs)).astype(float))
rules = st.sampled_from(list(RULES.values()))


@seeded
@given(samples, st.lists(st.sampled_from([np.nan, np.inf, -np.inf]), max_size=3), rules)
def test_kernels_agree_with_the_twins(x, extra, rule):
    x = np.r_[x, extra]
    twins.assert_matches(rs.describe(x, rule=rule), [x], rule)
    twins.assert_matches(rs.describe(np.tile(x, (4, 1)), axis=1, rule=rule), [x] * 4, rule)


@seeded
@given(samples, rules, st.sampled_from([1.0, -1.0, 2.0**-500, -(2.0**500)]), st.sampled_from([0, 10**9]))
def test_order_sign_shift_and_scale_do_not_matter(x, rule, scale, shift):
    order = np.random.default_rng(0).permutation(len(x))
    moved = scale * (x[order] + shift)
    assert_array_equal(rs.outliers(moved, rule=rule), rs.outliers(x, rule=rule)[order])
    assert_allclose(rs.std(moved, rule=rule) / abs(scale), rs.std(x, rule=rule), rtol=1e-9)


@seeded
@given(samples, rules)
def test_a_summary_is_the_ordinary_one_of_the_cleaned_values(x, rule):
    cleaned = rs.clean(x, rule=rule)
    assert_allclose(rs.mean(x, rule=rule), np.nanmean(cleaned), atol=1e-12 * np.nanmax(np.abs(cleaned)))
    assert_allclose(rs.var(x, rule=rule), np.nanvar(cleaned, ddof=1), rtol=1e-9)
    assert_array_equal(rs.outliers(x, rule=rule), cleaned != x)


@seeded
@given(samples, rules, st.lists(value, max_size=5))
def test_missing_masked_and_weightless_values_are_absent(x, rule, extra):
    longer = np.r_[extra, x]
    absent = np.arange(len(longer)) < len(extra)
    results = [
        rs.std(np.where(absent, np.nan, longer), rule=rule),
        rs.std(np.ma.array(longer, mask=absent), rule=rule),
        rs.std(longer, rule=rule, weights=3.0 * ~absent),
    ]
    assert_allclose(results, rs.std(x, rule=rule), rtol=1e-9)


@seeded
@given(samples)
def test_impact_bounds_are_data_values_around_the_median(x):
    summary = rs.describe(x)
    assert {summary.lower, summary.upper} <= set(x)
    assert summary.lower <= np.median(x) <= summary.upper
    assert max(summary.n_low, summary.n_high) <= np.ceil(len(x) / 20) + 1
