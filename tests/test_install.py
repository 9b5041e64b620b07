"""The package installs and works outside the checkout. Each build is slow, so there are only two."""

import os
import subprocess
import sys
import venv
import zipfile
from pathlib import Path

import pytest

from tests import r

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip"]
USE = """
import robuststat as rs
x = [1, 2, 3, 4, 100]
assert rs.describe(x).upper == 4
assert rs.mean(x, rule=rs.MadRemoval(p=0.05, distribution="logistic")) == 2.5
print(rs.__file__)
"""
one_wheel = pytest.mark.xdist_group("wheel")  # so that only one process builds it


def run(*command, cwd=None, **variables):
    return subprocess.run(
        command, cwd=cwd, env=os.environ | variables, stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the work tree as it is now, without its ignored build products."""
    path = tmp_path_factory.mktemp("repository")
    git = ["git", "-C", path, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init")
    run(*git, f"--work-tree={ROOT}", "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Snapshot")
    run(*git, "checkout", "--", ".")
    return path


@pytest.fixture(scope="module")
def wheel(repository, tmp_path_factory):
    """The wheel that pip builds from the sdist, as it does to install one."""
    dist = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--sdist", "--outdir", dist, repository)
    (sdist,) = dist.glob("*.tar.gz")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", dist, sdist, cwd=dist)
    (path,) = dist.glob("*.whl")
    return path


@one_wheel
def test_wheel_from_sdist_works_with_only_its_declared_dependencies(wheel, tmp_path):
    venv.create(tmp_path)
    python = tmp_path / "bin" / "python"
    run(*PIP, "--python", python, "install", wheel)
    assert Path(run(python, "-I", "-c", USE, cwd=tmp_path).strip()).is_relative_to(tmp_path)


@one_wheel
def test_wheel_runs_an_r_script_with_nothing_installed_in_r(wheel, tmp_path):
    variables = r.environment() | {"PYTHONPATH": str(tmp_path)}
    run(*PIP, "install", "--no-deps", "--target", tmp_path, wheel)
    script = "cat(rs_mean(c(1, 2, 3, 4, 100)))"
    assert run(tmp_path / "bin" / "robuststat-r", "-e", script, cwd=tmp_path, **variables) == "2.8"


@one_wheel
def test_wheel_carries_types_and_licence_but_no_c_sources(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    stubs = {path.relative_to(ROOT / "src").as_posix() for path in ROOT.glob("src/**/*.pyi")}
    assert stubs | {"robuststat/py.typed"} <= set(names)
    assert any(name.endswith("/LICENSE") for name in names)
    assert not [name for name in names if name.endswith((".c", ".cpp"))]


def test_git_url_installs_and_passes_the_tests_with_bounds_checks(repository, tmp_path):
    run(
        *PIP, "install", "--no-deps", "--target", tmp_path, f"git+{repository.as_uri()}", ROBUSTSTAT_DEBUG="1"
    )
    location = run(sys.executable, "-c", USE, cwd=tmp_path, PYTHONPATH=str(tmp_path))
    assert Path(location.strip()).is_relative_to(tmp_path)
    tests = [sys.executable, "-m", "pytest", "-q", "tests/core", "tests/summary/test_streams.py"]
    assert (
        subprocess.run(
            tests, cwd=repository, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=False
        ).returncode
        == 0
    )
