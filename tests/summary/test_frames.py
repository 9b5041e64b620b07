"""pandas, Polars and Arrow containers."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs
from robuststat.summary.dispatch import lay_out
from robuststat.summary.driver import Request

pytestmark = pytest.mark.filterwarnings("error")

COLUMNS = {
    "level": [1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 8.0, 9.0, 500.0, None],
    "name": list("abcdefghijk"),
    "visits": [None, 3, 1, 2, 2, 3, 1, 2, -9999, 2, 3],
}
NUMBERS = np.array([COLUMNS["level"], COLUMNS["visits"]], dtype=float).T
INDEX = pd.Index(list("zyxwvutsrqq"), name="key")
FRAMES = {
    "pandas": lambda: pd.DataFrame(COLUMNS, index=INDEX),
    "pandas_nullable": lambda: pd.DataFrame(COLUMNS, index=INDEX).convert_dtypes(),
    "pandas_arrow": lambda: pd.DataFrame(COLUMNS, index=INDEX).convert_dtypes(dtype_backend="pyarrow"),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "arrow": lambda: pa.table(COLUMNS),
}


@pytest.fixture(params=FRAMES)
def frame(request):
    return FRAMES[request.param]()


def listed(column):
    """Return the values of a column, with None for nulls (and for pandas's NaN)."""
    return pa.array(column).to_pylist()


def test_a_frame_is_summarised_column_by_column(frame):
    summary = rs.describe(frame)
    assert_allclose(np.ravel(summary.mean), [5.4, 2])
    assert_array_equal(np.ravel(summary.count), [10, 10])
    assert_array_equal(np.ravel(summary.missing), [1, 1])
    assert all(label in repr(summary) for label in ("level", "visits", "name"))


def test_a_summary_becomes_a_frame_of_the_same_library(frame):
    table = rs.describe(frame).to_frame()
    assert type(table) is type(frame)
    assert_allclose(listed(table["mean"]), [5.4, 2])


def test_both_axes_pool_the_columns(frame):
    assert rs.mean(frame, axis=(0, 1)) == pytest.approx(rs.mean(NUMBERS))


def test_rows_of_a_frame(frame):
    assert_allclose(listed(rs.mean(frame, axis=1)), rs.mean(NUMBERS, axis=1))


def test_a_series(frame):
    assert rs.mean(frame["level"]) == pytest.approx(5.4)
    assert rs.median(frame["visits"]) == 2
    assert np.isnan(rs.mean(frame["visits"], nan_policy="propagate"))
    with pytest.raises(ValueError, match=r"NaN|missing"):
        rs.mean(frame["visits"], nan_policy="raise")
    with pytest.raises(TypeError, match=r"text|[Ss]tr|numeric"):
        rs.mean(frame["name"])


def test_clean_keeps_the_container_and_other_columns(frame):
    cleaned = rs.clean(frame)
    assert type(cleaned) is type(frame)
    assert cleaned.shape == frame.shape
    assert listed(cleaned["level"]) == [*range(1, 10), 9, None]
    assert listed(cleaned["visits"]) == [None, 3, 1, 2, 2, 3, 1, 2, 1, 2, 3]
    assert listed(cleaned["name"]) == COLUMNS["name"]
    assert pa.array(cleaned["visits"]).type == pa.array(frame["visits"]).type
    assert listed(frame["level"]) == COLUMNS["level"]


def test_a_removed_value_becomes_null(frame):
    assert listed(rs.clean(frame, rule="mad")["level"]) == [*range(1, 10), None, None]
    assert listed(rs.clean(frame["level"], rule="mad")) == [*range(1, 10), None, None]


def test_outliers_of_a_frame(frame):
    flags = rs.outliers(frame)
    assert type(flags) is type(frame)
    assert listed(flags["level"]) == [False] * 9 + [True, False]


def test_a_column_as_weights(frame):
    weights = np.arange(11.0)
    expected = rs.describe(NUMBERS, axis=0, weights=weights).mean
    for column in (weights, pd.Series(weights, index=INDEX), pl.Series(weights)):
        assert_allclose(np.ravel(rs.describe(frame, weights=column).mean), expected)


@pytest.mark.parametrize("statistic", [rs.mean, rs.var, rs.std, rs.median, rs.mad])
def test_statistics_keep_their_labels(statistic):
    expected = dict(zip(["level", "visits"], statistic(NUMBERS, axis=0), strict=True))
    assert statistic(FRAMES["pandas"]()).to_dict() == pytest.approx(expected)
    assert statistic(FRAMES["polars"]()).to_dicts() == [pytest.approx(expected)]


def test_pandas_indexes_and_names_survive():
    frame = FRAMES["pandas"]()
    for result in (rs.clean(frame), rs.outliers(frame), rs.clean(frame["level"]), rs.mean(frame, axis=1)):
        pd.testing.assert_index_equal(result.index, INDEX)
    assert rs.clean(frame["level"]).name == rs.outliers(pl.Series("level", [1, 2])).name == "level"
    assert rs.clean(pd.Series([1, 2])).name is None


@pytest.mark.parametrize(
    "columns", [pd.RangeIndex(2), pd.Index(["a", "a"]), pd.MultiIndex.from_tuples([("a", 1), ("a", 2)])]
)
def test_unusual_pandas_column_labels(columns):
    frame = pd.DataFrame(NUMBERS, columns=columns)
    pd.testing.assert_series_equal(rs.mean(frame), pd.Series([5.4, 2], index=columns), check_names=False)
    pd.testing.assert_frame_equal(rs.clean(frame), pd.DataFrame(rs.clean(NUMBERS, axis=0), columns=columns))


@pytest.mark.parametrize("library", [pl.DataFrame, lambda data: pd.DataFrame(data, dtype="Int64")])
def test_large_integers_beside_nulls_stay_exact(library):
    values = [2**60 + 1001 * i for i in range(1, 9)] + [None]
    assert listed(rs.clean(library({"id": values}))["id"]) == values


def test_booleans_with_nulls_are_numbers():
    values = [True, False, None, True, True]
    assert rs.mean(pl.Series(values)) == rs.mean(pd.Series(values, dtype="boolean")) == 0.75


def test_empty_columns_warn_once():
    frame = pd.DataFrame({"a": [nan, nan], "b": [1, 3], "c": [nan, nan]})
    with pytest.warns(RuntimeWarning) as caught:
        assert_array_equal(rs.mean(frame), [nan, 2, nan])
    assert len(caught) == 1


def test_a_frame_without_numbers():
    with pytest.raises((TypeError, ValueError), match="numeric"):
        rs.mean(pd.DataFrame({"name": ["a", "b"]}))


def test_labelled_weights_are_matched_to_columns_by_label():
    frame = pd.DataFrame({"a": [1, 2], "b": [3, 5]})
    assert_array_equal(rs.mean(frame, axis=1, weights=pd.Series({"b": 1, "a": 0})), [3, 5])
    assert_array_equal(rs.mean(frame, weights=pd.DataFrame({"b": [1, 0], "a": [0, 1]})), [2, 3])


def test_labelled_weights_are_matched_to_rows_by_label():
    assert rs.mean(pd.Series([1, 2, 3]), weights=pd.Series([1, 0, 0])[::-1]) == 1


@pytest.mark.parametrize("series", [pd.Series, pl.Series, pa.array])
@pytest.mark.parametrize("values", [[], [None, None]])
def test_a_series_of_nulls_without_a_dtype_is_empty(series, values):
    with pytest.warns(RuntimeWarning):
        summary = rs.describe(series(values))
    assert summary.count == 0
    assert np.isnan(summary.mean)


def test_a_record_batch_is_a_frame():
    assert_array_equal(np.ravel(rs.mean(pa.record_batch({"a": [1, 2], "b": [5, 6]}))), [1.5, 5.5])


@pytest.mark.parametrize("axis", [None, 1, (0, 1)])
def test_cleaning_a_frame_without_rows(frame, axis):
    assert rs.clean(frame[:0], axis).shape == rs.outliers(frame[:0], axis).shape == (0, 3)


@pytest.mark.parametrize("rule", ["impact", "mad", None])
@pytest.mark.parametrize("rows", [40_000, 150_000])
def test_long_columns_that_share_a_call_equal_those_done_alone(rows, rule):
    rng = np.random.default_rng(0)
    types = ["f8", "f4", "i4", "u2"] * 3
    columns = {f"x{j}": (500 + 20 * rng.standard_t(3, rows)).clip(0).astype(t) for j, t in enumerate(types)}
    columns["x4"][::7] = np.nan
    alone = pd.concat([rs.describe(x, rule=rule).to_frame() for x in columns.values()]).to_numpy()
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns)):
        together = rs.describe(frame, rule=rule, workers=3).to_frame()
        assert_allclose(together.to_numpy()[:, -10:].astype(float), alone, rtol=1e-13)


def test_progress_is_reported_after_each_long_column():
    frame = pl.DataFrame({name: np.arange(40_000.0) for name in "abcd"})
    seen = []
    lay_out(frame, None, None).summarize(Request(None, ("mean",), progress=seen.append), None)
    assert seen == [0.25, 0.5, 0.75, 1]
