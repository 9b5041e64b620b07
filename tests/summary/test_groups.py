import datetime
import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import robuststat as rs

FIELDS = ("count", "missing", "mean", "raw_mean", "std", "sem", "lower", "upper", "n_low", "n_high")
DAY = datetime.date(2024, 2, 29)


@dataclass
class Deciles:
    def bounds(self, values):
        return tuple(np.quantile(values, [0.1, 0.9]))


def table(sizes=(1, 3, 40, 200, 3000, 300_000), seed=0):
    rng = np.random.default_rng(seed)
    key = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x = rng.normal(10 * key + 100, 1 + key) * np.where(rng.random(len(key)) < 0.02, 100, 1)
    x[(rng.random(len(key)) < 0.02) & (key > 1)] = np.nan
    return x, key


@pytest.mark.parametrize("rule", ["impact", "mad", "winsorize", None, Deciles()], ids=str)
@pytest.mark.parametrize("form", ["plain", "float32", "weighted", "masked", "swapped"])
def test_each_group_is_summarised_as_if_alone(rule, form):
    x, key = table()
    w = np.random.default_rng(1).integers(key < 2, 4, len(x)) if form == "weighted" else None
    x = {"float32": x.astype("f4"), "masked": np.ma.masked_greater(x, 153), "swapped": x.astype(">f8")}.get(
        form, x
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        together = rs.describe(x, by=key, rule=rule, weights=w, workers=3)
        alone = [
            rs.describe(x[key == g], rule=rule, weights=w if w is None else w[key == g]) for g in range(6)
        ]
    assert_array_equal(together.groups, range(6))
    for field in FIELDS:
        assert_allclose(getattr(together, field), [getattr(one, field) for one in alone], rtol=1e-12)


def test_medians_by_group_and_threads():
    x, key = table()
    assert_array_equal(rs.median(x, by=key), pd.Series(x).groupby(key).median())
    assert_array_equal(rs.std(x, by=key, workers=1), rs.std(x, by=key, workers=5))


KEYS = {
    "small integers": [7, -3, 200],
    "sparse integers": [2**62, -(2**62), 5],
    "unsigned": np.array([2**63 + 1, 3, 2**63], np.uint64),
    "bytes of 8 bits": np.array([255, 0, 128], np.uint8),
    "swapped": np.array([256, 1, 2], ">i4"),
    "floats": [0.5, -2.0, 1e300],
    "text": ["é", "b", "a longer key"],
    "objects": np.array(["c", "a", "b"], object),
    "new strings": np.array(["c", "a", "b"], "T"),
    "dates": np.array(["2020-03-01", "1960-01-01", "2020-01-01"], "M8[D]"),
}


@pytest.mark.parametrize("keys", KEYS.values(), ids=KEYS)
def test_groups_come_out_sorted_by_key(keys):
    keys, which = np.asarray(keys), np.arange(30) % 3
    summary = rs.describe(which, by=keys[which])
    assert list(summary.groups) == list(np.sort(keys))
    assert_array_equal(summary.mean, np.argsort(keys))


@pytest.mark.parametrize(
    "by",
    [
        [2.0, np.nan, 1.0, -np.nan, 2.0],
        ["b", None, "a", np.nan, "b"],
        np.ma.array([2, 9, 1, 8, 2], mask=[0, 1, 0, 1, 0]),
        pd.Series(["b", None, "a", None, "b"]),
        pd.Series(["b", pd.NA, "a", None, "b"], dtype=object),
        pd.Series([2, None, 1, None, 2], dtype="Int64"),
        pd.Series(pd.to_datetime(["2021", None, "2020", None, "2021"], utc=True)),
        pd.Series(pd.to_datetime(["2021", None, "2020", None, "2021"])),
        pd.Categorical(["a", None, "z", None, "a"], ["unused", "z", "a"]),
        pl.Series(["b", None, "a", None, "b"]),
        pl.Series(["b", None, "a", None, "b"], dtype=pl.Categorical),
        pl.Series(["a", None, "z", None, "a"], dtype=pl.Enum(["z", "a"])),
        pl.Series([2**60 + 1, None, 2**60, None, 2**60 + 1]),
        pl.Series([2.0, None, 1.0, np.nan, 2.0]),
        pl.Series([True, None, False, None, True]),
        pl.Series([DAY, None, DAY.replace(day=1), None, DAY]),
        pa.array(["b", None, "a", None, "b"]),
    ],
)
def test_missing_keys_form_the_last_group(by):
    summary = rs.describe([1, 10, 100, 20, 3], by=by)
    assert_array_equal(summary.mean, [100, 2, 15])
    assert pd.isna(summary.groups[-1])
    assert len(summary.to_frame()) == 3


def test_both_zeros_are_one_key():
    assert_array_equal(rs.mean([1, 3], by=[0.0, -0.0]), [2])


@pytest.mark.parametrize(
    "container", [np.array, pd.Series, pl.Series, lambda keys: pa.array(["x", *keys])[1:]]
)
@pytest.mark.parametrize("workers", [1, 3])
def test_many_distinct_text_keys_of_every_length(container, workers):
    key = np.random.default_rng(0).integers(0, 30_000, 250_000)
    names = ["é" * (i % 11) + str(i) for i in range(30_000)]
    names[:2] = "", "none" if container is np.array else None
    text = [names[i] for i in key]
    expected = pd.Series(key).groupby(np.array(text, object), dropna=False).mean()
    assert_allclose(rs.mean(key, by=container(text), workers=workers), expected)


def test_text_keys_that_differ_in_one_byte_or_in_length():
    names = ["\0" * length for length in range(41)]
    names += [name[:i] + "\1" + name[i + 1 :] for name in names for i in range(len(name))]
    key = np.random.default_rng(0).permutation(np.repeat(np.arange(len(names)), 70))
    found = rs.describe(key, by=pa.array(names).take(key))
    assert found.groups.tolist() == sorted(names)
    assert [names[int(i)] for i in found.mean] == sorted(names)
    assert_array_equal(found.count, 70)


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def frame(request):
    rows = np.arange(48)
    sales = np.where(rows == 5, 9000, 10 * (rows % 2) + rows // 6)
    return request.param(
        {
            "shop": np.array(["s", "n"])[rows % 2],
            "year": 2000 + rows % 3,
            "sales": sales,
            "cost": rows / 4,
            "note": ["x"] * 48,
        }
    )


def test_frames_by_several_names(frame):
    summary = rs.describe(frame, by=["shop", "year"])
    assert summary.groups.tolist() == [(shop, year) for shop in "ns" for year in (2000, 2001, 2002)]
    assert summary.skipped == ("note",)
    assert type(summary.mean) is type(summary.to_frame()) is type(frame)
    arrays = [np.array(frame[name]) for name in ("shop", "year")]
    assert_array_equal(summary.mean["sales"], rs.mean(np.array(frame["sales"]), by=arrays))
    assert np.array(summary.to_frame()["n_high"]).tolist() == [0, 0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0]
    assert "n, 2002, sales" in repr(summary)


def test_cleaning_a_frame_by_group_keeps_everything_else(frame):
    cleaned, marks = rs.clean(frame, by="shop"), rs.outliers(frame, by="shop")
    assert type(cleaned) is type(frame)
    assert np.flatnonzero(np.array(cleaned["sales"]) != np.array(frame["sales"])).tolist() == [5]
    assert np.array(cleaned["sales"])[5] == 17
    assert np.flatnonzero(np.array(marks["sales"])).tolist() == [5]
    assert_array_equal(np.array(cleaned["shop"]), np.array(frame["shop"]))


@pytest.mark.parametrize("rule", ["impact", "mad"])
def test_cleaning_a_matrix_by_group(rule):
    x, key = table((30, 50, 400))
    X = np.c_[x, -x]
    cleaned = rs.clean(X, by=key, rule=rule)
    for group in range(3):
        assert_array_equal(cleaned[key == group], rs.clean(X[key == group], 0, rule=rule))
    assert_array_equal(rs.outliers(X, by=key, rule=rule), (cleaned != X) & ~np.isnan(X))


def test_pandas_keys_are_matched_by_label_and_label_the_result():
    x = pd.Series([1.0, 2, 10], index=list("abc"))
    result = rs.mean(x, by=pd.Series(["q", "p", "p"], index=list("cba"), name="kind"))
    assert result.to_dict() == {"p": 1.5, "q": 10}
    assert result.index.name == "kind"


def test_nan_policies_and_empty_groups():
    x, key = [1, np.nan, 3, 4, np.nan], [0, 0, 1, 1, 2]
    with pytest.warns(RuntimeWarning, match="1 of 3"):
        assert_array_equal(rs.mean(x, by=key, nan_policy="propagate"), [np.nan, 3.5, np.nan])
    with pytest.raises(ValueError, match="NaN"):
        rs.mean(x, by=key, nan_policy="raise")
    assert rs.describe([], by=[]).mean.shape == (0,)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        ([1, 2, 3], {"by": [0, 1]}, "by has shape"),
        ([1, 2, 3], {"by": "g"}, "not a frame"),
        (pd.DataFrame({"a": [1], "g": [1]}), {"by": "h"}, "'h'"),
        (pd.DataFrame({"a": [1, 2, 3], "g": 1}), {"by": ["g", "h"]}, "'h'"),
        (np.ones((2, 2)), {"by": [0, 1], "axis": 1}, "axis must be 0"),
        (np.ones((2, 2, 2)), {"by": [0, 1]}, "one or two dimensions"),
        ([1, 2], {"by": pd.Series([[1], [2]])}, "cannot be keys"),
    ],
)
def test_bad_keys_are_named(x, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rs.describe(x, **options)


def test_compare_is_welchs_test_on_clean_data():
    rng = np.random.default_rng(0)
    arms = {"a": rng.normal(5, 1, 40), "b": rng.normal(6, 3, 25), "c": rng.normal(4, 1, 60)}
    result = rs.compare(
        np.concatenate(list(arms.values())), by=np.repeat(list(arms), [40, 25, 60]), control="b"
    )
    assert list(result.arms) == ["a", "c"]
    for i, arm in enumerate("ac"):
        expected = stats.ttest_ind(arms[arm], arms["b"], equal_var=False)
        assert_allclose(result.pvalue[i], expected.pvalue)
        assert_allclose(np.array(result.interval(0.9))[:, i], expected.confidence_interval(0.9))
        assert_allclose(result.relative[i], arms[arm].mean() / arms["b"].mean() - 1)


@pytest.mark.parametrize("rows", [1000, 10_000])
@pytest.mark.parametrize("glitch", [False, True])
def test_false_positives_on_zero_inflated_revenue(rows, glitch):
    rng, trials, pvalues = np.random.default_rng([rows, glitch]), 250, []
    for _ in range(8):
        x = np.zeros((trials, 2 * rows))
        bought = rng.random(x.shape, np.float32) < 0.1
        x[bought] = rng.lognormal(3, 1.5, bought.sum())
        x[:, 0] = 1e7 if glitch else x[:, 0]
        pvalues.append(rs.compare(x.T, by=np.arange(2 * rows) >= rows, control=False).pvalue)
    assert 0.035 <= np.mean(np.array(pvalues) < 0.05) <= 0.065


def test_a_real_shift_in_a_small_arm_is_kept():
    rng = np.random.default_rng(0)
    small = np.arange(10_000) < 500
    x = rng.normal(size=10_000) + 50 * small
    x[-1] = 1e7
    result = rs.compare(x, by=small, control=False)
    assert abs(result.difference[0] - 50) < 0.2
    assert result.summary.n_high.tolist() == [1, 0]


def test_the_relative_interval_covers():
    x = np.random.default_rng(0).normal(np.repeat([10, 12], 100)[:, None], 3, (200, 3000))
    low, high = rs.compare(x, by=np.repeat([0, 1], 100), control=0).interval(relative=True)
    assert 0.935 < np.mean((low < 0.2) & (high > 0.2)) < 0.965


def test_comparing_the_columns_of_a_frame(frame):
    result = rs.compare(frame, by="shop", control="s")
    assert type(result.to_frame()) is type(frame)
    assert_allclose(np.array(result.difference["cost"]), [0.25])
    assert np.array(result.to_frame()["n_high"]).tolist() == [0, 1, 0]
    assert "Against 's'" in repr(result)


@pytest.mark.parametrize(
    ("by", "message"), [("aabb", "not one of the arms: 'a', 'b'"), ("cccc", "only the control")]
)
def test_compare_needs_the_control_and_another_arm(by, message):
    with pytest.raises(ValueError, match=message):
        rs.compare([1, 2, 3, 4], by=list(by), control="c")


@pytest.mark.parametrize("rule", ["impact", "mad"])
@pytest.mark.parametrize(("key", "rows"), [(None, 1), ("A", 2), ("z", 15)])
def test_an_error_in_a_stray_arm_does_not_reach_the_real_ones(key, rows, rule):
    x, arm = np.random.default_rng(0).gamma(2, 10, (4000, 2)), ["a", "b"] * 2000
    x[0, 0] = 1e6
    expected = rs.compare(x, by=arm, control="a", rule=rule)
    found = rs.compare(np.vstack([x, [[1e6, 20]] * rows]), by=arm + [key] * rows, control="a", rule=rule)
    real = found.arms == "b"
    assert_array_equal(found.difference[real], expected.difference)
    assert_array_equal(found.pvalue[real], expected.pvalue)
    assert found.difference[~real][0, 0] == pytest.approx(1e6 - 20, abs=1)
