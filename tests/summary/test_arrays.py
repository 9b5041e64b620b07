"""The array interface: axes, missing values, weights, results and errors."""

import warnings

import numpy as np
import pytest
from numpy import inf, nan
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robuststat as rs
from tests import twins
from tests.awkward import RULES

pytestmark = pytest.mark.filterwarnings("error")

STATISTICS = [rs.mean, rs.var, rs.std, rs.median, rs.mad]
FUNCTIONS = [*STATISTICS, rs.describe, rs.clean, rs.outliers]
AXES = [None, 0, 1, -1, (0,), (0, 1), (3, 0), (1, -1), (0, 1, 3), (0, 1, 2, 3)]
SPIKED = np.r_[1:10, 500.0]


@pytest.fixture
def cube():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 7, 2, 9))
    x[rng.random(x.shape) < 0.02] = 1e4
    return x


def slices(x, axis):
    axes = range(x.ndim) if axis is None else np.atleast_1d(axis)
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    return moved.reshape(-1, np.prod(moved.shape[-len(axes) :]))


@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize("axis", AXES)
def test_without_a_rule_results_are_numpys(cube, axis, keepdims):
    options = {"axis": axis, "keepdims": keepdims}
    assert_allclose(rs.mean(cube, rule=None, **options), cube.mean(**options), rtol=1e-11, strict=True)
    for ddof in (0, 1):
        assert_allclose(rs.var(cube, rule=None, ddof=ddof, **options), cube.var(ddof=ddof, **options))
        assert_allclose(rs.std(cube, rule=None, ddof=ddof, **options), cube.std(ddof=ddof, **options))
    assert_array_equal(rs.median(cube, **options), np.median(cube, **options), strict=True)


@pytest.mark.parametrize("axis", AXES)
def test_any_axes(cube, axis):
    for x in (cube, cube.transpose(2, 0, 3, 1)[::-1, :, ::2]):
        summary = rs.describe(x, axis, keepdims=True)
        twins.assert_matches(summary, slices(x, axis), RULES["impact"])
        assert_allclose(rs.mean(x, axis, keepdims=True), summary.mean, strict=True)
        assert_allclose(rs.std(x, axis, keepdims=True), summary.std, strict=True)
        assert_array_equal(rs.clean(x, axis), np.clip(x, summary.lower, summary.upper), strict=True)


def test_no_axes_and_no_dimensions(cube):
    assert_array_equal(rs.mean(cube, axis=()), cube)
    assert rs.mean(3) == rs.median(np.float32(3)) == rs.clean(np.array(3.0)) == 3


@pytest.mark.parametrize("statistic", STATISTICS)
def test_results_are_float64(statistic):
    assert isinstance(statistic(np.arange(5, dtype=np.float32)), float)
    assert statistic(np.ones((2, 5), dtype=np.uint8), axis=1).dtype == np.float64


@pytest.mark.parametrize(
    "x", [[1, 2, 6], (1, 2, 6), range(7), np.array([1, 2, 6], dtype=object), [1, None, 5]]
)
def test_array_likes(x):
    assert rs.mean(x) == 3


def test_mad_scales():
    assert rs.mad(SPIKED, scale="normal") == pytest.approx(stats.median_abs_deviation(SPIKED, scale="normal"))
    assert rs.mad(SPIKED, scale=2.0) == stats.median_abs_deviation(SPIKED, scale=2.0)


def test_float32_is_accumulated_in_float64():
    assert rs.mean(np.ones(20_000_000, dtype=np.float32)) == 1
    x = np.random.default_rng(0).normal(1000, 1, (300_000, 2)).astype(np.float32)
    assert_allclose(rs.mean(x, axis=0), x.mean(axis=0, dtype=np.float64), rtol=1e-12)


def test_a_memory_mapped_file(cube, tmp_path):
    np.save(tmp_path / "cube.npy", cube)
    mapped = np.load(tmp_path / "cube.npy", mmap_mode="r")
    assert_array_equal(rs.mean(mapped, axis=1), rs.mean(cube, axis=1))
    assert_array_equal(rs.clean(mapped, axis=1), rs.clean(cube, axis=1))


def test_a_broadcast_array():
    assert_allclose(rs.mean(np.broadcast_to(SPIKED, (40, 10)), axis=1), np.full(40, 5.4))
    assert_array_equal(rs.mean(np.broadcast_to(SPIKED, (40, 10)), axis=0), SPIKED)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_the_input_is_left_alone(function, cube):
    before = cube.copy()
    for axis in (None, 0, -1):
        assert not np.shares_memory(getattr(result := function(cube, axis), "lower", result), cube)
    assert_array_equal(cube, before)


def test_the_summary_says_what_the_rule_did():
    summary = rs.describe(np.r_[SPIKED, nan, nan])
    assert (summary.count, summary.missing, summary.n_low, summary.n_high) == (10, 2, 0, 1)
    assert (summary.lower, summary.upper) == (1, 9)
    assert_allclose([summary.mean, summary.raw_mean], [5.4, 54.5])
    assert summary.sem == pytest.approx(np.std(np.r_[1:10, 9], ddof=1) / np.sqrt(10) * 9 / 8)
    assert_allclose(summary.interval(0.9), stats.t.interval(0.9, 8, 5.4, summary.sem))
    words = repr(summary).split()
    assert {"count", "mean", "raw_mean", "lower", "upper", "n_low", "n_high", "5.4", "54.5"} <= set(words)


def test_the_interval_after_removal_is_that_of_the_values_kept():
    assert_allclose(
        rs.describe(SPIKED, rule="mad").interval(), stats.ttest_1samp(SPIKED[:9], 0).confidence_interval()
    )


@pytest.mark.parametrize("level", [0, 1, 95, nan])
def test_a_bad_level(level):
    with pytest.raises(ValueError, match=r"level|confidence"):
        rs.describe(SPIKED).interval(level)


def test_a_large_summary_prints_briefly():
    assert len(repr(rs.describe(np.ones((100, 100, 3)), axis=2)).splitlines()) < 40


def test_clean_keeps_the_dtype_where_it_can():
    x = SPIKED.astype(np.uint16)
    assert_array_equal(rs.clean(x), np.r_[1:10, 9].astype(np.uint16), strict=True)
    assert rs.clean(x, rule="mad").dtype == rs.clean(x, rule=rs.MadRemoval(action="clip")).dtype == np.float64
    assert rs.clean(x.astype(np.float32), rule="mad").dtype == np.float32
    assert rs.clean(x > 5).dtype == rs.outliers(x).dtype == bool


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_clean_leaves_large_integers_exact(dtype):
    x = dtype(2**60) + np.arange(1, 40_000, 1001, dtype=dtype)
    assert_array_equal(rs.clean(x), x, strict=True)
    top = np.iinfo(dtype).max - np.arange(5, dtype=dtype)
    assert_array_equal(rs.clean(top), top, strict=True)


@pytest.mark.parametrize("m", [10, 1000, 70_000])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_nan_policies(statistic, m):
    x = np.random.default_rng(0).normal(size=(5, m))
    x[1, -1] = nan
    omitted = statistic(x, axis=1)
    assert omitted[1] == pytest.approx(statistic(x[1, :-1]))
    assert_allclose(statistic(x, axis=1, nan_policy="propagate"), omitted * [1, nan, 1, 1, 1])
    assert_allclose(statistic(x[2:], axis=1, nan_policy="raise"), omitted[2:])
    with pytest.raises(ValueError, match=r"NaN|missing"):
        statistic(x, axis=1, nan_policy="raise")


def test_infinities():
    assert rs.mean([1, 2, 3, inf], nan_policy="raise") == 2.25
    assert rs.mean([inf, 1, 2], rule=None) == rs.describe([inf, 1, 2]).raw_mean == inf
    assert rs.mean([1, 2, inf], rule="mad") == 1.5


@pytest.mark.parametrize("nan_policy", ["omit", "propagate", "raise"])
def test_masked_values_are_always_omitted(nan_policy):
    x = np.ma.masked_invalid([1, 2, nan, 6, 7])
    x[4] = np.ma.masked
    summary = rs.describe(x, nan_policy=nan_policy)
    assert (summary.mean, summary.count, summary.missing) == (3, 3, 2)


@pytest.mark.parametrize("axis", [None, 0, (1, 3)])
def test_masked_arrays(cube, axis):
    x = np.ma.array(np.round(10 * cube).astype(int), mask=np.random.default_rng(1).random(cube.shape) < 0.1)
    filled = x.astype(float).filled(nan)
    twins.assert_matches(rs.describe(x, axis), slices(filled, axis), RULES["impact"])
    cleaned = rs.clean(x, axis)
    assert_array_equal(cleaned.mask, x.mask)
    assert not np.shares_memory(cleaned.mask, x.mask)
    assert_array_equal(cleaned.astype(float).filled(nan), rs.clean(filled, axis))
    assert_array_equal(np.asarray(rs.outliers(x, axis)), rs.outliers(filled, axis))


@pytest.mark.parametrize("m", [10, 1000])
@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_empty_slices_warn_once_and_spoil_no_others(rule, m):
    x = np.random.default_rng(0).normal(size=(20, m))
    x[[3, 17]] = nan
    with pytest.warns(RuntimeWarning) as caught:
        summary = rs.describe(x, axis=1, rule=rule)
    assert [warning.filename for warning in caught] == [__file__]
    assert_array_equal(summary.count[[3, 17]], 0)
    assert np.isnan([summary.mean[3], summary.std[3], summary.sem[3], summary.raw_mean[3]]).all()
    rest = np.delete(x, [3, 17], axis=0)
    assert_allclose(np.delete(summary.std, [3, 17]), rs.std(rest, axis=1, rule=rule))


@pytest.mark.parametrize("statistic", STATISTICS)
@pytest.mark.parametrize(
    ("x", "axis"), [([], None), ([nan, nan], None), (np.empty((20, 0)), 1), (np.ma.masked_all(3), 0)]
)
def test_nothing_to_summarise(statistic, x, axis):
    with pytest.warns(RuntimeWarning) as caught:
        assert np.isnan(statistic(x, axis)).all()
    assert len(caught) == 1


def test_no_slices():
    x = np.empty((0, 5))
    assert rs.mean(x, axis=1).shape == (0,)
    assert rs.clean(x, axis=1).shape == rs.outliers(x, axis=1).shape == (0, 5)
    assert "mean" in repr(rs.describe(x, axis=1))


def test_too_few_values_for_a_variance():
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        assert np.isnan([rs.var([1]), rs.std([1, 2], ddof=2), rs.std([1, 2], ddof=3)]).all()
    assert rs.var([1], ddof=0) == 0


@pytest.mark.parametrize("m", [30, 70_000])
@pytest.mark.parametrize("unit", [1, 1e-200, 1e200])
def test_weighted_moments_are_numpys(unit, m):
    rng = np.random.default_rng(0)
    x, w = rng.normal(5, 1, m), rng.exponential(size=m)
    summary = rs.describe(x, weights=unit * w, rule=None)
    assert summary.mean == pytest.approx(np.average(x, weights=w))
    assert summary.sem == pytest.approx(np.sqrt(np.polyfit(x, x, 0, w=np.sqrt(w), cov=True)[1].item()))
    for ddof in (0, 1):
        assert rs.var(x, weights=unit * w, rule=None, ddof=ddof) == pytest.approx(
            np.cov(x, aweights=w, ddof=ddof)
        )


@pytest.mark.parametrize(
    ("axis", "shape", "spread"),
    [(1, (7,), (1, 7, 1, 1)), ((0, 3), (6, 9), (6, 1, 1, 9)), (0, (6, 1, 2, 1), (6, 1, 2, 1))],
)
def test_shapes_of_weights(cube, axis, shape, spread):
    w = np.random.default_rng(1).integers(1, 5, shape)
    full = np.broadcast_to(w.reshape(spread), cube.shape)
    twins.assert_matches(
        rs.describe(cube, axis, weights=w), slices(cube, axis), RULES["impact"], slices(full, axis)
    )


def test_weights_follow_the_order_of_the_axes_as_in_numpy(cube):
    w = np.random.default_rng(1).random((9, 6))
    assert_allclose(rs.mean(cube, (3, 0), weights=w, rule=None), np.average(cube, (3, 0), weights=w))


def test_a_slice_without_weight_is_empty():
    with pytest.warns(RuntimeWarning):
        summary = rs.describe([1, 2, 3], weights=[0, 0, 0])
    assert summary.count == 0
    assert np.isnan(summary.mean)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (["a", "b"], "text|str"),
        (["1", "2"], "text|str"),
        (np.array([1, "2"], dtype=object), "text|str"),
        ([1j, 2], "complex"),
        (np.array([1, np.complex128(2j)], dtype=object), "complex"),
        (np.array(["2020-01-01"], dtype="M8[D]"), "date"),
        ({"a": 1}, "dict"),
    ],
)
def test_data_that_are_not_real_numbers(function, x, cause):
    with pytest.raises(TypeError, match=cause):
        function(x)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"axis": 2}, "axis"),
        ({"axis": -3}, "axis"),
        ({"axis": (0, 0)}, "axis"),
        ({"axis": 1.5}, "axis"),
        ({"axis": "rows"}, "axis"),
        ({"axis": 1, "weights": [1, -1, 1]}, "weights.*negative"),
        ({"axis": 1, "weights": [1, nan, 1]}, "weights"),
        ({"axis": 1, "weights": [1, inf, 1]}, "weights"),
        ({"axis": 1, "weights": ["a", "b", "c"]}, "weights"),
        ({"axis": 1, "weights": [1j, 1, 1]}, "weights"),
        ({"axis": 1, "weights": [1, 1]}, "weights.*shape"),
        ({"axis": 0, "weights": [1, 1, 1]}, "weights.*shape"),
        ({"rule": "impcat"}, "rule.*impcat.*impact"),
        ({"rule": 0.05}, "rule"),
        ({"rule": rs.Winsorize}, "rule"),
        ({"nan_policy": "skip"}, "nan_policy.*skip.*omit"),
        ({"workers": 0}, "workers"),
        ({"workers": 1.5}, "workers"),
        ({"ddof": "1"}, "ddof"),
    ],
)
def test_bad_options_are_named(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        rs.std(np.ones((2, 3)), **options)


@pytest.mark.parametrize("scale", ["gauss", 0, nan])
def test_a_bad_mad_scale(scale):
    with pytest.raises(ValueError, match="scale"):
        rs.mad(SPIKED, scale=scale)


@pytest.mark.parametrize("unit", [1e-170, 1e170])
def test_each_slice_has_its_own_unit_of_weight(unit):
    x = np.array([[1, 2, 3], [1, 2, 6]])
    assert_allclose(rs.std(x, axis=1, weights=[[unit] * 3, [1] * 3]), x.std(axis=1, ddof=1))


def test_the_raw_mean_does_not_overflow():
    assert rs.describe(np.r_[:100, 1.7e308, 1.7e308]).raw_mean == pytest.approx(1.7e308 / 51)


def test_frames_that_cannot_be_stacked_are_pointed_out():
    frames = [np.zeros((4, 4), np.uint16)] * 3
    with pytest.raises(ValueError, match=r"item 3 has shape \(4, 5\), but the first has shape \(4, 4\)"):
        rs.mean([*frames, np.zeros((4, 5))], axis=0)
    with pytest.raises(ValueError, match="item 3 is a NoneType"):
        rs.mean([*frames, None], axis=0)
    for unlisted in (frame for frame in frames), dict(enumerate(frames)).values():
        with pytest.raises(TypeError, match=r"pass list\(x\)"):
            rs.mean(unlisted, axis=0)
