"""Find R."""

import shutil
import subprocess
from functools import cache
from pathlib import Path


@cache
def find_rscript(*packages: str) -> str | None:
    """The Rscript that scripts/setup-r provided, or else the one on the PATH, if it has these packages."""
    rscript = shutil.which("Rscript", path=Path(__file__).parents[1] / ".r" / "bin") or shutil.which(
        "Rscript"
    )
    if rscript is None:
        return None
    probe = [rscript, "-e", "for (name in commandArgs(TRUE)) find.package(name)", *packages]
    return None if subprocess.run(probe, capture_output=True, check=False).returncode else rscript
