"""Saved fits. The files in states/ stand for users' own: add to them, but never change one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import robuststat as rs
from tests.regression.scenarios import dirty


def through_json(state):
    return json.loads(json.dumps(state, default=np.ndarray.tolist))


@pytest.mark.parametrize("travel", [dict, through_json])
@pytest.mark.parametrize("targets", [(), (1,), (2,)])
@pytest.mark.parametrize(
    "model",
    [
        rs.StabilizedRidge(),
        rs.StabilizedRidge(1.0, weight_function=rs.weights.get("tukey", c=3), prior=np.ones(4)),
        rs.GeneralizedRidge(penalty=rs.penalties.get("graph", edges=[(0, 1)]), cv=3),
        rs.GeneralizedRidge(penalty=[0, 1, np.inf, 2]),
    ],
)
def test_a_state_predicts_and_refits_as_its_model_does(model, targets, travel):
    X, y, _ = dirty()
    X, y = pd.DataFrame(X, columns=list("abcd")), np.multiply.outer(y, np.ones(targets))
    copy = rs.from_state(travel(model.fit(X, y).to_state()))
    assert type(copy) is type(model)
    assert_equal(through_json(copy.to_state()), through_json(model.to_state()))
    assert_array_equal(copy.predict(X), model.predict(X))
    assert_array_equal(copy.fit(X, y).coef_, model.coef_)


def test_code_is_recorded_by_name_only():
    X, y, _ = dirty()
    model = rs.StabilizedRidge(weight_function=lambda z: 1 / (1 + z**4), cv=KFold(2)).fit(X, y)
    copy = rs.from_state(through_json(model.to_state()))
    assert_array_equal(copy.predict(X), model.predict(X))
    with pytest.raises(ValueError, match="weight_function"):
        copy.fit(X, y)


@pytest.mark.parametrize("path", sorted(Path(__file__).with_name("states").iterdir()), ids=lambda p: p.stem)
def test_states_of_earlier_releases_open(path):
    saved = json.loads(path.read_text())
    assert_allclose(rs.from_state(saved["state"]).predict(pd.DataFrame(saved["X"])), saved["predictions"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "not a saved"),
        ({"version": 2}, "upgrade"),
        ({"kind": "os.system"}, "unknown kind"),
        ({"kind": []}, "unknown kind"),
        ({"fitted": {"n_features_in_": 4}}, "damaged"),
        ({"fitted": {"n_features_in_": 4, "coef_": [1.0], "intercept_": 0.0}}, "damaged"),
        ({"fitted": {"predict": 1}}, "damaged"),
        ({"params": None}, "damaged"),
    ],
)
def test_a_bad_state_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        rs.from_state(rs.StabilizedRidge().fit(*dirty()[:2]).to_state() | change)


def test_an_unfitted_model_has_no_state():
    with pytest.raises(NotFittedError):
        rs.StabilizedRidge().to_state()
