"""`lm_fit`, and what a fit reports and stores."""

import json
import math
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs
from tests.inference.samples import sample
from tests.interpreter import run


def design(data):
    return np.c_[np.ones(len(data)), data.x, data.z, data.g == "b"]


def through_json(state):
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


def test_a_design_matrix_gives_what_the_formula_gives():
    data = sample()
    data.loc[3, "y"], data.loc[4, "x"] = 99, np.nan
    fit, expected = rs.lm_fit(design(data), data.y), rs.lm("y ~ x + z + I(g == 'b')", data)
    assert isinstance(fit.params, np.ndarray)
    assert_allclose(fit.conf_int(), expected.conf_int())
    assert_allclose(fit.predict(design(data), "prediction"), expected.predict(data, "prediction"))
    contrast = fit.predict([[0, 1, 0, 0]], "confidence")
    assert_allclose(contrast[0, 1:], fit.conf_int()[1])


def test_frames_are_matched_by_name():
    data = sample()
    fit = rs.lm_fit(data[["x", "z"]], data.y[::-1])
    assert_allclose(fit.predict(data[["z", "x"]]), rs.lm("y ~ 0 + x + z", data).fittedvalues)
    with pytest.raises(ValueError, match="has the columns"):
        fit.predict(data[["x", "w"]])
    with pytest.raises(ValueError, match="names must hold"):
        rs.lm_fit(design(data), data.y, names=["a"])


def test_a_design_matrix_needs_no_heavy_library():
    printed = run("""
        import sys
        import robuststat as rs
        fit = rs.lm_fit([[1, 2], [1, 3], [1, 5], [1, 7]], [1, 2, 4, 3], names=["a", "b"])
        str(rs.from_state(fit.to_state()))
        print([name for name in ("sklearn", "pandas", "formulaic", "matplotlib") if name in sys.modules])
    """)
    assert printed == "[]"


@pytest.mark.filterwarnings("error")
def test_aliased_columns_are_reported():
    data = sample().assign(both=lambda d: d.x + 2 * d.z + 5, constant=7)
    fit, expected = rs.lm("y ~ x + z + both + constant + g", data), rs.lm("y ~ x + z + g", data)
    assert fit.aliased == ["both", "constant"]
    assert "singularities (aliased): both, constant" in str(fit)
    assert fit.cov_params()["both"].isna().all()
    assert_allclose(fit.conf_int().dropna(), expected.conf_int(), 1e-6)
    assert_allclose(fit.predict(data, "confidence"), expected.predict(data, "confidence"), 1e-5)
    with pytest.warns(RuntimeWarning, match="cannot determine 80"):
        fit.predict(data.assign(both=0))


def test_rows_of_zero_weight_have_no_say():
    data = sample()
    data.loc[:4, ["w", "y"]] = 0, 1e6
    fit, expected = (rs.lm("y ~ x + z + g", rows, weights="w") for rows in (data, data[5:]))
    assert_allclose(fit.conf_int(), expected.conf_int())
    assert_allclose(fit.fittedvalues, expected.predict(data))
    assert (fit.nobs, len(fit.downweighted())) == (75, 0)


def test_lost_rows_come_with_their_reason():
    data = sample().set_axis([f"r{k}" for k in range(80)])
    data.loc["r1", "x"] = np.nan
    data.loc["r5", "y"] += 60
    data.loc["r9", "x"] = 500
    lost = rs.lm("y ~ x + z + g", data).downweighted()
    assert lost.reason.to_dict() == {"r9": "far in X", "r5": "large residual"}
    assert lost.row.tolist() == [9, 5]
    assert lost.leverage["r9"] > 0.99


def test_a_row_can_lose_weight_for_its_influence():
    rng = np.random.default_rng(0)
    fits = [rs.lm_fit(np.c_[np.ones(12), rng.normal(size=(12, 3))], rng.normal(size=12)) for _ in range(30)]
    lost = pd.concat(fit.downweighted(1) for fit in fits)
    leverage = lost.groupby("reason").leverage
    assert leverage.min()["influence"] > 0.65 > leverage.median()["large residual"]


def test_a_penalty_gives_no_inference_and_says_why():
    data = sample()
    fit = rs.lm("y ~ x + z", data, alpha=5)
    assert_allclose(fit.params[1:], rs.StabilizedRidge(5).fit(data[["x", "z"]], data.y).coef_)
    assert fit.pvalues.isna().all()
    assert fit.to_frame().iloc[:, 2:].isna().all(axis=None)
    assert "P>|t|" not in str(fit)
    assert "penalty biases" in str(fit)
    for call in (fit.conf_int, fit.cov_params, lambda: fit.predict(data, "confidence")):
        with pytest.raises(ValueError, match="penalty biases"):
            call()


def test_trouble_is_announced():
    data = sample()
    data.loc[:6, "y"] += np.linspace(2, 8, 7)
    with pytest.warns(RuntimeWarning, match="did not converge"):
        assert not rs.lm("y ~ x + z + g", data, max_iter=1).converged
    with pytest.warns(RuntimeWarning, match="too few rows"):
        assert rs.lm("y ~ x", data[:2]).bse.isna().all()
    assert "fit is exact" in str(rs.lm("I(2 * x) ~ x", data))


def test_html_keeps_names_as_text():
    data = sample().replace({"g": {"b": "<script>&"}}).rename(columns={"y": "<b>"})
    html = rs.lm("`<b>` ~ g", data).summary().as_html()
    assert "<script>" not in html
    assert "<b>" not in html
    assert "&lt;b&gt;" in html


def test_a_state_survives_lists_and_scalars():
    data = sample()
    for X in (design(data), design(data)[:, :1]):
        fit = rs.lm_fit(X, data.y)
        state = through_json(fit.to_state())
        for name, value in state["fitted"].items():
            state["fitted"][name] = np.ravel(value).item() if np.size(value) == 1 else value
        restored = rs.from_state(state)
        assert str(restored) == str(fit)
        assert_array_equal(restored.predict(X, "prediction"), fit.predict(X, "prediction"))
    state["fitted"]["cov"] = [1, 2, 3]
    with pytest.raises(ValueError, match="damaged"):
        rs.from_state(state)


def test_a_state_of_version_1_still_predicts():
    stored = json.loads(Path(__file__).with_name("linear_fit_v1.json").read_text())
    found = rs.from_state(stored["state"]).predict(stored["new"], "prediction")
    assert_allclose(found, stored["expected"], 1e-10)


def test_pickles_and_states_keep_what_they_can_of_the_callers_names():
    data = sample()
    names = {"knots": np.array([3.0, 6.0]), "math": math, "half": lambda x: x / 2}
    fit = rs.lm("y ~ bs(z, knots=knots) + half(x)", data, context=names)
    for restored in (pickle.loads(pickle.dumps(fit)), rs.from_state(through_json(fit.to_state()))):
        with pytest.raises(ValueError, match="'half', which could not be stored"):
            restored.predict(data)
        assert_allclose(restored.predict(data, context={"half": names["half"]}), fit.fittedvalues)
    fit = rs.lm("y ~ I(x * math.pi) + g", data, context=names)
    pd.testing.assert_series_equal(pickle.loads(pickle.dumps(fit)).predict(data), fit.predict(data))


@pytest.mark.parametrize("code", ["open(PATH, 'w')", "x.to_csv(PATH)", "np.save(PATH, x)", "eval('1')"])
def test_a_stored_formula_runs_no_foreign_code(code, tmp_path):
    state = rs.lm("y ~ x", sample()).to_state()
    content = json.loads(state["formula"])
    content["terms"][1] = [[code.replace("PATH", repr(str(tmp_path / "written"))), "python"]]
    fit = rs.from_state(state | {"formula": json.dumps(content)})
    with pytest.raises(ValueError, match=r"could run any code|nor a known name"):
        fit.predict(sample())
    assert not list(tmp_path.iterdir())
