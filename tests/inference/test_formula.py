"""From a formula and a frame to the design, and back to labelled results."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from formulaic import model_matrix
from numpy.testing import assert_allclose

import robuststat as rs
from tests.inference.samples import sample

FORMULAS = [
    "y ~ 1", "y ~ 0 + g", "y ~ x * g", "y ~ x:g + z", "y ~ g / x", "log(z) ~ x + I(x**2)", "y ~ C(shop) + x",
    "y ~ C(g, Sum) * z", "y ~ C(g, Treatment('b'))", "y ~ C(g, levels=['c', 'a', 'b'])", "y ~ poly(z, 3)",
    "y ~ scale(x) + center(z)", "y ~ bs(z, df=5)", "y ~ 0 + cr(z, df=4)", "y ~ I(x > 0) + np.sqrt(z)",
    "y ~ 2:x",
]  # fmt: skip


@pytest.mark.parametrize("formula", FORMULAS)
def test_columns_are_formulaics_and_new_rows_reuse_the_encoding(formula):
    data = sample()
    y, X = model_matrix(formula, data)
    fit = rs.lm(formula, data, harshness=0)
    assert list(fit.params.index) == list(X.columns)
    assert_allclose(fit.params, np.linalg.lstsq(np.asarray(X, float), np.ravel(y))[0], 1e-8)
    for model in (fit, rs.from_state(fit.to_state())):
        assert_allclose(model.predict(data.iloc[[7, 4]]), fit.fittedvalues[[7, 4]])


@pytest.mark.parametrize("formula", [formula for formula in FORMULAS if "z" in formula])
def test_missing_rows_are_dropped_and_predictions_stay_aligned(formula):
    data = sample()
    data.index = np.arange(len(data)) // 2
    data.iloc[[2, 9], 1] = np.nan
    fit, complete = rs.lm(formula, data), rs.lm(formula, data.dropna())
    assert_allclose(fit.fittedvalues, complete.fittedvalues)
    assert fit.resid.index.equals(data.dropna().index)
    assert "missing values: 2" in str(fit)
    predicted = fit.predict(data)
    assert predicted.index.equals(data.index)
    assert np.flatnonzero(predicted.isna()).tolist() == ([] if formula.startswith("log") else [2, 9])


def test_missing_levels_weights_and_groups_drop_their_rows():
    data = sample().convert_dtypes()
    for row, name in enumerate(["g", "w", "shop", "y", "x"]):
        data.loc[row, name] = None
    options = {"weights": "w", "cov_type": "cluster", "groups": "shop"}
    expected = rs.lm("y ~ x + g", sample()[5:], **options)
    for frame in (data, pl.from_pandas(data), pa.table(data)):
        fit = rs.lm("y ~ x + g", frame, **options)
        assert fit.rows.tolist() == list(range(5, 80))
        assert_allclose(fit.bse, expected.bse)
        assert np.isnan(np.asarray(fit.predict(frame))).nonzero()[0].tolist() == [0, 4]


def test_a_formula_may_fill_or_make_missing_values():
    data = sample()
    data.loc[5, "z"] = np.nan
    assert rs.lm("y ~ z.fillna(0)", data).nobs == 80
    assert rs.lm("y ~ lag(x)", data).nobs == 79
    assert rs.lm("y ~ log(x)", data).nobs == (data.x > 0).sum()


@pytest.mark.parametrize("factor", ["g", "C(g)", "C(g, levels=['none', 'a', 'c', 'b'])"])
@pytest.mark.parametrize("polars", [False, True])
def test_unused_levels_are_dropped(factor, polars):
    data, levels = sample(), ["none", "a", "c", "b"]
    data.loc[data.g == "a", "x"] = np.nan
    if polars:
        data = pl.from_pandas(data).cast({"g": pl.Enum(levels)})
    else:
        data["g"] = pd.Categorical(data.g, levels)
    fit = rs.lm(f"y ~ x + {factor}", data)
    assert fit.terms == ["Intercept", "x", f"{factor}[T.b]"]
    with pytest.raises(ValueError, match=r"new levels \['a'\]"):
        fit.predict({"x": 0, "g": "a"})


def test_new_data_is_checked():
    fit = rs.lm("y ~ x + g + C(shop)", sample())
    assert rs.lm("y ~ scale(x)", sample()).predict(sample()[:0]).empty
    row = {"x": 0, "g": "a", "shop": 1}
    assert fit.predict(row | {"shop": 1.0})[0] == fit.predict(row)[0]
    assert fit.predict(row | {"x": None}).isna().all()
    assert len(fit.predict(sample()[:0], "confidence")) == 0
    for change, message in [
        ({"shop": 99}, "99"),
        ({"g": 4}, "4"),
        ({"x": "a"}, "'x'"),
        ({"x": np.inf}, "inf"),
    ]:
        with pytest.raises(ValueError, match=message):
            fit.predict(row | change)
    with pytest.raises(ValueError, match="no column 'shop'"):
        fit.predict({"x": 0, "g": "a"})


def test_polars_gets_polars_back():
    data = sample()
    data.loc[4, "y"] = 500
    frame = pl.from_pandas(data).cast({"g": pl.Categorical})
    fit, expected = rs.lm("y ~ x * g + C(shop)", frame), rs.lm("y ~ x * g + C(shop)", data)
    pd.testing.assert_series_equal(fit.params, expected.params)
    assert_allclose(frame.with_columns(p=fit.predict(frame))["p"], expected.fittedvalues)
    assert isinstance(fit.resid, pl.Series)
    for table in (fit.to_frame(), fit.downweighted(), fit.predict(frame, "prediction")):
        assert isinstance(table, pl.DataFrame)
    assert fit.downweighted()["row"][0] == 4


def test_names_come_from_the_data_and_then_from_the_caller():
    data = sample()
    power, x, scale, outside = 2, "a column comes first", "no function", data.w[::-1]  # noqa: F841

    def double(values):
        return 2 * values

    fit = rs.lm("y ~ double(x) + I(z**power) + scale(shop) + outside", data)
    expected = rs.lm("y ~ I(2 * x) + I(z**2) + scale(shop) + w", data)
    assert_allclose(fit.params, expected.params)
    assert_allclose(fit.predict(data.assign(outside=data.w, power=7)), expected.fittedvalues)
    with pytest.raises(ValueError, match="no column 'outside'"):
        fit.predict(data)


@pytest.mark.parametrize(
    "name",
    ["unit price", "class", "2x", "a.b", "größe", "C", "log", "np", "it's", "a-b", "1", "e", "Intercept"],
)
def test_awkward_column_names(name):
    data = sample()
    expected = rs.lm("y ~ z + scale(log(z)) + C(g)", data).fittedvalues
    data = data.rename(columns={"z": name}).assign(unit_price=0)
    for quoted in (f"`{name}`", f"Q({name!r})"):
        fit = rs.lm(f"y ~ {quoted} + scale(log({quoted})) + C(g)", data)
        assert_allclose(rs.from_state(fit.to_state()).predict(data[:3]), expected[:3])


def test_a_dot_covers_numbered_columns():
    data = sample()
    fit = rs.lm("y ~ .", data[["x", "z", "y"]].set_axis([0, 1, "y"], axis=1))
    assert fit.terms == ["Intercept", "0", "1"]
    assert_allclose(fit.params, rs.lm("y ~ x + z", data).params)


def test_small_integers_do_not_wrap_around_and_dates_can_be_levels():
    data = sample()
    data["n"], data["day"] = (data.z * 20).astype(np.uint8), pd.to_datetime(data.shop % 3, unit="D")
    fit = rs.lm("y ~ I(n**2) + C(day)", data)
    assert_allclose(fit.params, rs.lm("y ~ I((1.0 * n)**2) + C(shop % 3)", data).params)
    assert_allclose(rs.from_state(fit.to_state()).predict(data), fit.fittedvalues)
    with pytest.raises(TypeError, match="'day' has the dtype datetime"):
        rs.lm("y ~ day", data)


def test_the_data_is_left_alone_and_labelled_weights_are_aligned():
    data = sample()
    fit = rs.lm("y ~ x + g", data, weights=data.w[::-1])
    assert_allclose(fit.params, rs.lm("y ~ x + g", data, weights="w").params)
    pd.testing.assert_frame_equal(data, sample())


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("x + z", {}, "response ~ terms"),
        ("y + z ~ x", {}, "one response"),
        ("y ~ x +* (", {}, "cannot be read"),
        ("y ~ 0", {}, "nothing to fit"),
        ("g ~ x", {}, "'g' must be one column of numbers"),
        ("y ~ typo", {}, "'typo'"),
        ("y ~ log(g)", {}, r"Cannot evaluate 'log\(g\)'"),
        ("y ~ log(shop)", {}, r"infinity in column 'log\(shop\)'"),
        ("log(shop) ~ x", {}, r"response contains infinity in column 'log\(shop\)'"),
        ("y ~ log(-z)", {}, "None of"),
        ("y ~ C(x):C(z):C(w)", {}, "too large"),
        ("y ~ x", {"weights": "x"}, "negative"),
        ("y ~ x", {"weights": "typo"}, "weights names the column 'typo'"),
        ("y ~ x", {"weights": [1, 2]}, "weights has shape"),
        ("y ~ x", {"cov_type": "cluster"}, "needs groups"),
    ],
)
def test_bad_input_is_named(formula, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        rs.lm(formula, sample(), **options)
