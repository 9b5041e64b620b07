"""The Python half, without R."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from robuststat.r.entry import call
from tests import interpreter


def test_arrays_from_r_cannot_be_written():
    x = np.array([2.0, 1.0])
    assert "read-only" in call("sort", {".self": x})["error"]["message"]
    assert x.tolist() == [2, 1]


def test_private_names_are_out_of_reach():
    assert "not a public name" in call("_core.workers.available_cores", {})["error"]["message"]


def test_r_function_is_not_called_from_another_thread():
    bounds = {".function": lambda args, kwargs: {"value": [0, 2]}, "name": "bounds"}
    arguments = {"x": [1, 9], "rule": {".call": "r.object", "bounds": bounds}}
    assert call("mean", arguments) == {"value": 1.5}
    with ThreadPoolExecutor(1) as pool:
        assert "main thread" in pool.submit(call, "mean", arguments).result()["error"]["message"]


def test_launcher_imports_no_numpy():
    assert interpreter.run("import sys, robuststat.r.launcher; print('numpy' in sys.modules)") == "False"


def test_a_failing_plugin_is_named():
    data = {"X": np.arange(9.0)[:, None], "y": np.arange(9.0) % 4}
    reply = call("lm_fit", data | {"weight_function": lambda z: 1 if z < 1 else 0})
    assert "weight function '<lambda>' raised this" in reply["error"]["message"]
