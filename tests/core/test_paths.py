"""Every route through the kernels, against the NumPy twins.

Batches of short slices are sorted by a network, longer or lone slices are reduced to their tails by
sampled thresholds, very long ones are read in blocks, and strided ones are gathered into panels.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robuststat as rs
from tests import twins
from tests.awkward import FINITE, KINDS, LAYOUTS, RULES, batch

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHORT = [1, 2, 3, 4, 5, 9, 10, 16, 17, 20, 33, 64, 100, 127, 128, 129, 200, 256, 257, 512, 513]
LONG = [1000, 1025, 8191, 9000]
each_rule = pytest.mark.parametrize("rule", RULES.values(), ids=RULES)


@each_rule
@pytest.mark.parametrize("m", SHORT + LONG)
def test_batches(m, rule):
    x = batch(m)
    twins.assert_matches(rs.describe(x, axis=1, rule=rule), x, rule)


@each_rule
@pytest.mark.parametrize("m", [1, 3, 7, 20, 100, 300])
def test_lone_slices(m, rule):
    for x in batch(m, seed=1):
        twins.assert_matches(rs.describe(x, rule=rule), [x], rule)


@pytest.mark.parametrize("kind", KINDS)
def test_slices_of_several_blocks(kind):
    x = KINDS[kind](np.random.default_rng(2), 140_001)
    for rule in RULES.values():
        twins.assert_matches(rs.describe(x, rule=rule, workers=2), [x], rule)


@each_rule
@pytest.mark.parametrize("m", [5, 30, 300, 3000])
def test_slices_along_the_first_axis(m, rule):
    x = batch(m, seed=3)
    twins.assert_matches(rs.describe(np.ascontiguousarray(x.T), axis=0, rule=rule), x, rule)


@pytest.mark.parametrize("dtype", ["f4", "u2"])
@pytest.mark.parametrize("m", [*SHORT, 3000])
def test_types_that_are_sorted_in_float32(m, dtype):
    # Whole numbers, as the twins know no ties by rounding.
    x = np.round(16 * batch(m, KINDS if dtype == "f4" else FINITE, seed=12)).clip(-30_000, 30_000)
    x = (x + 30_000).astype(dtype)
    for view in (x, np.asfortranarray(x)):
        twins.assert_matches(rs.describe(view, axis=1), x, RULES["impact"])


def tailed(rng, shape):
    """Smooth or tied data, with outliers from just past the tail to far beyond it."""
    x = rng.gamma(10 ** rng.uniform(-0.5, 1.5, (shape[0], 1)), size=shape)
    x[::3] = rng.standard_t(4, x[::3].shape)
    x[::4] = np.round(2 * x[::4])
    reach = x.std(1, keepdims=True) * 10 ** rng.uniform(0.5, 2.5, (shape[0], 1))
    errors = reach * np.where(rng.random((shape[0], 1)) < 0.5, 1, rng.normal(size=shape))
    return x + errors * (rng.random(shape) < 10 ** rng.uniform(-3, -1.2, (shape[0], 1)))


@pytest.mark.parametrize("m", [5, 12, 40, 250, 700, 4000])
def test_short_cuts_near_their_thresholds(m):
    x = tailed(np.random.default_rng(m), (240, m))
    twins.assert_matches(rs.describe(x, axis=1), x, RULES["impact"])


@pytest.mark.parametrize("rule", [RULES["impact"], RULES["winsorize"]], ids=repr)
def test_long_strided_slices_are_swept_together(rule):
    x = batch(40_000, seed=13)
    twins.assert_matches(rs.describe(np.ascontiguousarray(x.T), axis=0, rule=rule), x, rule)


@pytest.mark.parametrize("late", [False, True])
def test_variety_that_shows_only_late_in_a_tied_slice_counts(late):
    rng = np.random.default_rng(15)
    x = rng.integers(0, 4, 400_000).astype(float)
    x[:12_000] = 12
    x[-50:] = rng.uniform(1, 2, 50) if late else 1
    summary = rs.describe(x, workers=2)
    twins.assert_matches(summary, [x], RULES["impact"])
    assert summary.upper == (3 if late else 12)


@pytest.mark.parametrize("order", "CF")
def test_unsorted_tails_sum_alike_on_any_threads(order):
    x = np.asarray(tailed(np.random.default_rng(14), (5, 300_000)), order=order)
    alone = rs.describe(x, axis=1, workers=1)
    for workers in (2, 3, 8):
        together = rs.describe(x, axis=1, workers=workers)
        assert_array_equal([together.mean, together.std], [alone.mean, alone.std])


@pytest.mark.parametrize("slices", [1, 3, 4, 15, 16, 17, 33])
def test_partly_filled_tiles(slices):
    x = np.vstack([batch(20, seed=seed) for seed in (4, 5)])[:slices]
    twins.assert_matches(rs.describe(x, axis=1), x, RULES["impact"])


@pytest.mark.parametrize("m", [3, 4, 5, 20, 21, 41, 128, 500, 2000])
@pytest.mark.parametrize(("core", "max_impact"), [(0.9, 0.2), (0.9, 0.15), (0.6, 0.05)])
def test_algorithm_5(m, core, max_impact):
    rule = rs.ImpactClipping(core=core, max_impact=max_impact, safeguards=False)
    x = batch(m, FINITE)
    twins.assert_matches(rs.describe(x, axis=1, rule=rule), x, rule)


@pytest.mark.parametrize("m", [8, 60, 1500])
@pytest.mark.parametrize(
    "rule",
    [
        rs.ImpactClipping(core=0.5),
        rs.ImpactClipping(core=0.99, max_impact=1.0),
        rs.ImpactClipping(max_impact=0.01),
        rs.ImpactClipping(side="lower"),
        rs.ImpactClipping(side="upper"),
        rs.MadRemoval(action="clip"),
        rs.MadRemoval(p=0.005, side="lower"),
        rs.MadRemoval(p=0.005, side="upper", action="clip"),
        rs.Winsorize(fraction=0.0),
        rs.Winsorize(fraction=0.45),
        rs.Winsorize(fraction=0.1, side="lower"),
        rs.Winsorize(fraction=0.1, side="upper"),
    ],
    ids=repr,
)
def test_rule_settings(m, rule):
    x = batch(m, seed=6)
    twins.assert_matches(rs.describe(x, axis=1, rule=rule), x, rule)


@each_rule
@pytest.mark.parametrize("m", [12, 100, 1500])
def test_weights(m, rule):
    x = batch(m, seed=7)
    rng = np.random.default_rng(m)
    weights = rng.exponential(size=x.shape) * ((rng.random(x.shape) < 0.8) | np.isnan(x) | (x == 1))
    twins.assert_matches(rs.describe(x, axis=1, rule=rule, weights=weights), x, rule, weights)


@pytest.mark.parametrize("m", [*SHORT, *LONG, 70_000])
def test_median_and_mad_agree_with_scipy(m):
    x = batch(m, seed=8)
    median, mad = np.nanmedian(x, axis=1), stats.median_abs_deviation(x, axis=1, nan_policy="omit")
    for view in (x, np.asfortranarray(x)):
        assert_array_equal(rs.median(view, axis=1), median)
        assert_allclose(rs.mad(view, axis=1), mad, rtol=1e-15)
    assert_array_equal([rs.median(row) for row in x], median)
    assert_allclose([rs.mad(row) for row in x], mad, rtol=1e-15)


@pytest.mark.parametrize("m", [20, 1500])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_memory_layouts(layout, m):
    x = batch(m, seed=9)
    view = LAYOUTS[layout](x)
    twins.assert_matches(rs.describe(view, axis=1), x, RULES["impact"])
    assert_array_equal(rs.clean(view, axis=1), rs.clean(x, axis=1))
    assert_array_equal(rs.outliers(view, axis=1), rs.outliers(x, axis=1))
    assert_array_equal(view, x)


@pytest.mark.parametrize("order", ["=", "swap"])
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g"])
def test_dtypes(dtype, order):
    rng = np.random.default_rng(10)
    dtype = np.dtype(dtype).newbyteorder(order)
    for m in (30, 1100):
        x = (rng.poisson(2, (18, m)) - 3 * (dtype.kind in "if")).astype(dtype)
        if dtype.kind != "b":
            x[::2, 7] = 60_000 if dtype.kind == "f" else np.iinfo(dtype).max
        for view in (x, np.asfortranarray(x)):
            twins.assert_matches(rs.describe(view, axis=1), x, RULES["impact"])
            assert_array_equal(rs.median(view, axis=1), np.median(x.astype(float), axis=1))


@each_rule
@pytest.mark.parametrize("m", [6, 100, 1500])
def test_clean_and_outliers_apply_the_bounds(m, rule):
    x = batch(m, seed=11)
    summary = rs.describe(x, axis=1, rule=rule, keepdims=True)
    outside = (x < summary.lower) | (x > summary.upper)
    removes = isinstance(rule, rs.MadRemoval)
    expected = np.where(outside, np.nan, x) if removes else np.clip(x, summary.lower, summary.upper)
    assert_array_equal(rs.outliers(x, axis=1, rule=rule), outside)
    assert_array_equal(rs.clean(x, axis=1, rule=rule), expected)
    assert_array_equal(rs.clean(np.ascontiguousarray(x.T), axis=0, rule=rule), expected.T)
