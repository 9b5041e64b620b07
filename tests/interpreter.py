"""Runs a script in a new interpreter, for behaviour that depends on the state of a whole process."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path


def run(script, **environment):
    """Return what the script prints. It can import `tests`, and must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        cwd=Path(__file__).parents[1],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
