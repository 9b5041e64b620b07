"""Reaches R through rpy2, in a new interpreter: conda's R cannot start once NumPy is loaded."""

import json
import subprocess
from importlib.util import find_spec

import numpy as np
import pytest

from benchmarks.rscript import find_rscript
from tests import interpreter


def environment(*packages):
    """The variables under which rpy2 finds R. Skips the test without R, rpy2 or one of these packages."""
    rscript = find_rscript(*packages)
    if rscript is None or find_spec("rpy2") is None:
        pytest.skip(f"needs rpy2, and R with {', '.join(packages) or 'no package'}: see scripts/setup-r")
    home = subprocess.run([rscript, "-e", "cat(R.home())"], capture_output=True, text=True, check=True).stdout
    return {"R_HOME": home, "RPY2_CFFI_MODE": "ABI"}


def datasets(package, *names):
    """An R package's data frames, as matrices by name."""
    script = f"""
        import json
        from rpy2 import robjects
        load = robjects.r("function(name, package) get(data(list = name, package = package))")
        print(json.dumps({{name: list(map(list, load(name, {package!r}))) for name in {names!r}}}))
    """
    output = interpreter.run(script, **environment(package)).splitlines()[-1]
    return {name: np.array(columns, float).T for name, columns in json.loads(output).items()}
