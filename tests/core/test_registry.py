import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from robuststat._core.registry import PluginError, PluginWarning, Registry
from robuststat.weights import WeightFunction
from tests.interpreter import run


@pytest.fixture
def registry():
    return Registry(WeightFunction, "weight_function", "robuststat.trial")


def test_a_taken_name_needs_replace_unless_the_function_is_redefined(registry):
    for power in (2, 4):

        @registry.register("mine")
        def mine(z, power=power):
            return 1 / (1 + z**power)

    assert registry.get("mine")(2) == 1 / 17
    with pytest.raises(PluginError, match="'mine' is already registered"):
        registry.register("mine", np.ones_like)
    registry.register("mine", WeightFunction(mine, params={"power": 1}), replace=True)
    assert registry.get("mine")(3) == 1 / 4


def test_broken_and_clashing_plugins_are_named_and_harm_no_other(registry, tmp_path, monkeypatch):
    packages = {
        "first": "good = numpy:ones_like\ntwice = numpy:sin\ntaken = numpy:cos\nnumber = math:pi",
        "second": "twice = numpy:tan\nbroken = robuststat_no_such_module:v",
    }
    for name, entries in packages.items():
        info = tmp_path / f"{name}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(f"[robuststat.trial]\n{entries}\n")
    monkeypatch.syspath_prepend(tmp_path)
    registry.register("taken", np.zeros_like)
    with pytest.warns(PluginWarning) as caught:
        assert registry.available() == ["good", "taken"]
    assert sorted(str(w.message).split("'")[1] for w in caught) == ["broken", "number", "taken", "twice"]
    assert (registry.get("good")(2), registry.get("taken")(2)) == (1, 0)
    with pytest.raises(PluginError, match=r"'broken' of second .* ModuleNotFoundError"):
        registry.get("broken")
    with pytest.raises(PluginError, match=r"first .* second|second .* first"):
        registry.get("twice")


def test_the_example_package_installs_and_serves_a_fit(tmp_path):
    source = shutil.copytree(Path(__file__).parents[2] / "examples" / "plugin", tmp_path / "source")
    pip = [sys.executable, "-m", "pip", "install", "-q", "--no-index", "--no-deps", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", source], check=True)
    printed = run(f"""
        import sys
        sys.path.append({str(tmp_path / "site")!r})
        import numpy as np
        import robuststat as rs
        print(bool(rs.weights.check("cauchy")), bool(rs.penalties.check("lags")))
        rng = np.random.default_rng(0)
        X = rng.normal(size=(200, 2))
        y = X @ [1, 2] + 0.1 * rng.normal(size=200)
        y[:5] = 500
        fit = rs.StabilizedRidge(weight_function="cauchy", penalty="lags").fit(X, y)
        print(fit.coef_.round(1).tolist(), fit.robustness_weights_[:5].max() < 0.01)
    """)
    assert printed.splitlines() == ["True True", "[1.0, 2.0] True"]
