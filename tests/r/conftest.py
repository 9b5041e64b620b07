import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from robuststat.r.launcher import package_sources
from tests import r


@dataclass(frozen=True)
class Runner:
    """A program that takes Rscript's arguments."""

    name: str
    command: list
    variables: dict

    def start(self, *arguments, cwd=None, **variables):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        environment = os.environ | self.variables | variables
        return subprocess.Popen([*self.command, *arguments], cwd=cwd, env=environment, text=True, **pipes)

    def run(self, *arguments, stdin="", **options):
        """Return the exit status, the output and the error output."""
        with self.start(*arguments, **options) as process:
            try:
                output, errors = process.communicate(stdin, timeout=300)
            finally:
                process.kill()
        return process.returncode, output, errors

    def output(self, *arguments, **options):
        status, output, errors = self.run(*arguments, **options)
        assert status == 0, output + errors
        return output


@pytest.fixture(scope="session")
def launcher():
    return Runner("rpy2", [sys.executable, "-m", "robuststat.r"], r.environment())


@pytest.fixture(scope="session")
def rscript(tmp_path_factory):
    """Plain Rscript, with the package installed."""
    programs, library = Path(r.environment("reticulate")["R_HOME"], "bin"), tmp_path_factory.mktemp("library")
    install = [
        programs / "R",
        "CMD",
        "INSTALL",
        "--no-docs",
        "--no-byte-compile",
        "-l",
        library,
        package_sources(),
    ]
    subprocess.run(install, check=True, capture_output=True)
    variables = {"R_LIBS": str(library), "RETICULATE_PYTHON": sys.executable}
    return Runner("reticulate", [programs / "Rscript"], variables)


@pytest.fixture(params=["launcher", "rscript"])
def transport(request):
    return request.getfixturevalue(request.param)
