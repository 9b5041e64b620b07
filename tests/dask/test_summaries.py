"""Lazy summaries equal those in memory."""

from dataclasses import dataclass

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import robuststat as rs
from robuststat.summary.lazy import passes
from tests.dask.samples import KINDS, assert_same, series
from tests.interpreter import run


@dataclass(frozen=True)
class Quartiles:
    def bounds(self, values):
        return np.quantile(values, [0.25, 0.75])


@pytest.mark.parametrize("kind", KINDS)
def test_long_series_are_exact(kind):
    x = series(kind)
    lazy = da.from_array(x, 13_000)
    for rule in "impact", "mad", "winsorize", None, rs.ImpactClipping(side="upper", safeguards=False):
        assert_same(rs.describe(lazy, rule=rule).compute(), rs.describe(x, rule=rule))
    assert dask.compute(rs.median(lazy), rs.mad(lazy, scale=2)) == (rs.median(x), rs.mad(x, scale=2))


@pytest.mark.parametrize("rule", ["impact", "mad", "winsorize"])
def test_windows_too_full_to_list_are_narrowed(rule, monkeypatch):
    monkeypatch.setattr(passes, "LISTED", 400)
    monkeypatch.setattr(passes, "LISTED_EACH", 400)
    x = series("scattered", 400_000)
    assert_same(rs.describe(da.from_array(x, 90_000), rule=rule).compute(), rs.describe(x, rule=rule))


def test_a_result_still_in_doubt_says_so(monkeypatch):
    monkeypatch.setattr(passes, "RECOUNTS", 0)
    x = da.from_array(series("scattered"), 13_000)
    assert rs.describe(x).compute().approximate
    with pytest.warns(RuntimeWarning, match="approximate"):
        rs.mean(x).compute()


@pytest.mark.parametrize(("kind", "passes_"), [("normal", 1), ("sentinel", 1), ("scattered", 2)])
def test_the_source_is_read_late_and_only_as_often_as_needed(kind, passes_):
    reads = []
    x = da.from_array(series(kind), 15_000).map_blocks(lambda b: reads.append(1) or b, meta=np.empty(0))
    result = rs.mean(x)
    assert not reads
    result.compute()
    assert len(reads) == 4 * passes_


def test_a_source_that_changes_is_an_error():
    sizes = iter(range(20_000, 30_000))
    parts = [dask.delayed(lambda: series("normal", next(sizes)))() for _ in range(2)]
    x = da.concatenate([da.from_delayed(part, (np.nan,), float) for part in parts])
    with pytest.raises(ValueError, match="read again"):
        rs.median(x).compute()


@pytest.mark.parametrize("axis", [None, 0, 1, (2, 0), (1, 2)])
def test_axes_and_masks(axis):
    x = np.ma.masked_less(series("infinite", 36_000).reshape(6000, 2, 3), -900)
    lazy = da.from_array(x, (2500, 1, 2))
    assert_same(rs.describe(lazy, axis).compute(), rs.describe(x, axis))
    for keepdims in False, True:
        found, expected = (rs.var(v, axis, keepdims=keepdims, nan_policy="propagate") for v in (lazy, x))
        assert found.shape == expected.shape
        np.testing.assert_allclose(found.compute(), expected)
    for function in rs.clean, rs.outliers:
        found, expected = function(lazy, axis), function(x, axis)
        assert (found.chunks, found.dtype) == (lazy.chunks, expected.dtype)
        np.testing.assert_array_equal(np.ma.filled(found.compute(), 7), np.ma.filled(expected, 7))


def test_weights_own_rules_and_unknown_sizes():
    x, w = series("gross", 9000).reshape(-1, 3), np.random.default_rng(0).integers(0, 4, 3000)
    lazy = da.from_array(x, (700, 2))
    for weights in w, da.from_array(w, 1000):
        assert_same(rs.describe(lazy, 0, weights=weights).compute(), rs.describe(x, 0, weights=w))
    assert_same(rs.describe(lazy, rule=Quartiles()).compute(), rs.describe(x, rule=Quartiles()))
    assert_same(rs.describe(lazy[lazy > 9]).compute(), rs.describe(x[x > 9]))


@pytest.fixture(scope="module")
def table():
    rng, size = np.random.default_rng(1), 30_000
    return pd.DataFrame({
        "x": series("infinite", size),
        "n": (100 * series("gross", size)).astype(int),
        "w": rng.random(size),
        "city": pd.array(rng.choice(np.array(["b", "a", None]), size, p=[0.7, 0.2, 0.1]), "string"),
        "size": pd.Categorical(rng.choice(["small", "large"], size), ["small", "large"]),
        "user": pd.array([None, *rng.integers(0, 300, size - 1)], "Int64"),
    })  # fmt: skip


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"axis": 1},
        {"axis": (0, 1)},
        {"by": "city"},
        {"by": "user", "rule": "mad"},
        {"by": ["size", "city"], "rule": "winsorize"},
        {"by": "city", "rule": Quartiles()},
    ],
    ids=str,
)
def test_frames(table, options):
    lazy = dd.from_pandas(table, 6)
    found, expected = rs.describe(lazy, **options).compute(), rs.describe(table, **options)
    assert_same(found, expected)
    assert found.skipped == expected.skipped
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame())
    np.testing.assert_allclose(rs.std(lazy, **options).compute(), expected.std)
    for function in rs.clean, rs.outliers:
        found, expected = function(lazy, **options), function(table, **options)
        pd.testing.assert_frame_equal(found.compute(), expected, check_dtype=False)
        assert found.dtypes["n"] == expected.dtypes["n"]


def test_series_weights_and_empty_partitions(table):
    lazy = dd.from_pandas(table, 6)
    lazy, table = lazy[lazy.index.to_series() >= 11_000], table[table.index >= 11_000]
    assert_same(rs.describe(lazy.x, by=lazy.city).compute(), rs.describe(table.x, by=table.city))
    assert_same(rs.describe(lazy.x, weights=lazy.w).compute(), rs.describe(table.x, weights=table.w))
    options = {"by": "user", "weights": "w"}
    assert_same(rs.describe(lazy, **options).compute(), rs.describe(table, **options))
    pd.testing.assert_series_equal(rs.clean(lazy.x).compute(), rs.clean(table.x))


@pytest.mark.parametrize("shape", [(-1,), (-1, 2)])
def test_arrays_by_group(shape):
    x = series("scattered", 40_000).reshape(shape)
    keys = np.random.default_rng(0).choice([2.5, 0.0, -0.0, np.nan], len(x))
    lazy = da.from_array(x, (3000, 1)[: x.ndim])
    for by in keys, da.from_array(keys, 7000):
        found, expected = rs.describe(lazy, by=by).compute(), rs.describe(x, by=keys)
        assert_same(found, expected)
        np.testing.assert_array_equal(found.groups, expected.groups)
    np.testing.assert_array_equal(rs.clean(lazy, by=keys).compute(), rs.clean(x, by=keys))


@pytest.mark.parametrize("rule", ["impact", "mad", None])
def test_compare(table, rule):
    table = table.sort_values("city", ignore_index=True).assign(constant=0.1)
    table.loc[len(table) // 2, ["city", "constant"]] = "stray", 1e6
    options = {"by": "city", "control": "a", "rule": rule}
    found, expected = rs.compare(dd.from_pandas(table, 6), **options).compute(), rs.compare(table, **options)
    pd.testing.assert_frame_equal(found.to_frame(), expected.to_frame(), rtol=1e-8)
    assert_same(found.summary, expected.summary)


def test_bad_input_is_refused_before_any_work(table):
    x, frame = da.ones(5000, chunks=1000), dd.from_pandas(table, 2)
    for call, error, words in [
        (lambda: rs.mean(x.astype(complex)), TypeError, "complex"),
        (lambda: rs.mean(x, 1), np.exceptions.AxisError, "axis 1"),
        (lambda: rs.mean(x, nan_policy="drop"), ValueError, "nan_policy"),
        (lambda: rs.mean(x, by=[1, 2]), ValueError, "by has shape"),
        (lambda: rs.mean(x, weights=x[:3]), ValueError, "weights has shape"),
        (lambda: rs.mean(x[x > 0], rule=Quartiles()), ValueError, "compute_chunk_sizes"),
        (lambda: rs.mean(frame, by="town"), ValueError, "'town'"),
        (lambda: rs.mean(frame, by=table.city), TypeError, "partitions of x"),
        (lambda: rs.mean(frame.city), TypeError, "real numbers"),
        (lambda: rs.mean(dask.delayed([1])), TypeError, "Dask array"),
    ]:
        with pytest.raises(error, match=words):
            call()


def test_nan_and_nothing():
    x = da.full(5000, np.nan, chunks=1000)
    with pytest.raises(ValueError, match="5,000 NaN"):
        rs.mean(x, nan_policy="raise").compute()
    with pytest.warns(RuntimeWarning, match="empty"):
        assert np.isnan(rs.mean(x).compute())


def test_data_in_memory_import_no_dask():
    script = "import sys, robuststat as rs; rs.describe([1, 2], by=[0, 1]); print('dask' in sys.modules)"
    assert run(script) == "False"
