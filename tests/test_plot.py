"""The plots draw the right numbers, and render."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.stats import norm

import robuststat as rs
from tests.inference.samples import sample
from tests.interpreter import run


@pytest.fixture
def ax():
    axes = Figure().subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture
def data():
    frame = sample()
    frame.loc[5, "y"] += 400
    return frame


def test_sample_shows_the_bounds_and_keeps_the_bulk_visible(ax):
    x = pd.Series([*np.linspace(0, 1, 50), 1e6, np.nan, -np.inf], name=r"$\broken{$")
    assert rs.plot.sample(x, ax=ax) is ax
    found = rs.describe(x.to_numpy())
    assert [line.get_ydata()[0] for line in ax.lines[-3:]] == [found.lower, found.upper, found.mean]
    assert [line.get_marker() for line in ax.lines[:3]] == ["o", "^", "v"]
    assert ax.get_ylim()[1] < 3
    assert ax.get_ylabel() == x.name


def test_a_large_sample_is_thinned_but_keeps_its_outlier(ax):
    x = np.random.default_rng(0).normal(size=500_000)
    x[1234] = 1e4
    rs.plot.sample(x, ax=ax)
    assert sum(len(line.get_xdata()) for line in ax.lines) < 60_000
    assert [list(line.get_xdata()) for line in ax.lines if line.get_marker() == "^"] == [[1234]]


def test_weight_functions_halve_at_one(ax):
    own = rs.weights.WeightFunction(lambda z: 1 / (1 + z**2), r"$\own{$")
    rs.plot.weight_functions(["huber", "tukey", own], ax=ax)
    assert_allclose([np.interp(1, *line.get_data()) for line in ax.lines], 0.5, 1e-6)
    assert ax.get_legend().get_texts()[2].get_text() == own.name


@pytest.mark.parametrize("estimator", [False, True])
def test_residual_against_leverage(ax, data, estimator):
    fit, X = rs.lm("y ~ x + z", data, weights="w"), data[["x", "z"]]
    if estimator:
        model = rs.StabilizedRidge(0).fit(X, data.y, data.w)
        rs.plot.residual_leverage(model, X, data.y, sample_weight=data.w, ax=ax)
    else:
        rs.plot.residual_leverage(fit, ax=ax)
    order = [*range(5), *range(6, 80), 5]
    expected = np.c_[fit.leverage, fit.resid * np.sqrt(data.w) / fit.scale][order]
    assert_allclose(ax.collections[0].get_offsets(), expected, rtol=0.1, atol=0.1 * estimator)
    assert_allclose(ax.collections[0].get_offsets()[:, 0], expected[:, 0], rtol=0.1)
    assert ax.collections[0].get_array()[-1] < 0.01
    assert [text.get_text() for text in ax.texts] == ["5"]


def test_qq(ax, data):
    fit = rs.lm("y ~ x + z + g", data)
    rs.plot.qq(fit, ax=ax)
    expected = np.c_[norm.ppf((np.arange(80) + 0.5) / 80), np.sort(fit.resid) / fit.scale]
    assert_allclose(ax.collections[0].get_offsets(), expected)


def test_tuning_curve(ax, data):
    model = rs.StabilizedRidge().fit(data[["x", "z"]], data.y)
    rs.plot.tuning_curve(model, ax=ax)
    rs.plot.tuning_curve(rs.lm("y ~ x + z", data, alpha="auto"), ax=ax)
    for curve, chosen in (ax.lines[:2], ax.lines[2:]):
        assert_allclose(curve.get_data(), [model.alphas_, model.cv_errors_])
        assert chosen.get_xdata()[0] == pytest.approx(model.alpha_)


def test_bad_input_is_named(data):
    with pytest.raises(ValueError, match="alpha='auto'"):
        rs.plot.tuning_curve(rs.lm("y ~ x", data))
    with pytest.raises(ValueError, match="pass the X and y"):
        rs.plot.qq(rs.StabilizedRidge().fit(data[["x"]], data.y))
    with pytest.raises(TypeError, match="fitted StabilizedRidge"):
        rs.plot.qq(rs.StabilizedRidge())
    with pytest.raises(ValueError, match="one sample"):
        rs.plot.sample(np.ones((4, 2)))


def test_without_matplotlib_the_error_names_the_extra():
    printed = run("""
        import sys
        sys.modules["matplotlib"] = None
        import robuststat as rs
        try:
            rs.plot.sample([1, 2, 3])
        except ImportError as error:
            print(error)
    """)
    assert "robuststat[plot]" in printed
