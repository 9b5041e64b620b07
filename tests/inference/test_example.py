"""The Computer Hardware example runs on R's copy of the data."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.rscript import find_rscript


def test_the_example_scores_every_model():
    if (rscript := find_rscript("MASS")) is None:
        pytest.skip("needs R with MASS; run scripts/setup-r")
    script = Path(__file__).parents[2] / "examples" / "computer_hardware.py"
    path = os.pathsep.join([str(Path(rscript).parent), os.environ["PATH"]])
    output = subprocess.run(
        [sys.executable, script, "--splits", "5"],
        env=os.environ | {"PATH": path}, stdout=subprocess.PIPE, text=True, check=True,
    ).stdout  # fmt: skip
    scores = [float(line.split()[1]) for line in output.splitlines() if line.startswith("StabilizedRidge")]
    assert len(scores) == 2
    assert min(scores) > 0.4
    assert "209 rows" in output
