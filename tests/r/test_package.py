"""The R package passes R's own checks, and one testthat suite over both transports."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import robuststat as rs
from tests import r

ROOT = Path(__file__).parents[2]
SUGGESTED = ("testthat", "dplyr", "data.table", "generics")


@pytest.fixture
def sources(tmp_path):
    return shutil.copytree(ROOT / "r_bridge", tmp_path / "r_bridge")


def test_suite_passes_over_rpy2(launcher, sources):
    r.environment(*SUGGESTED)
    suite = 'testthat::test_dir("tests/testthat", reporter = "check", package = "robuststat")'
    assert "WARN 0 | SKIP 0" in launcher.output("-e", suite, cwd=sources, EXPECTED_TRANSPORT="rpy2")


def test_r_cmd_check_is_clean_and_runs_the_suite_over_reticulate(rscript, sources, tmp_path):
    r.environment(*SUGGESTED)
    cmd = replace(rscript, command=[rscript.command[0].with_name("R"), "CMD"])
    cmd.output("build", sources, cwd=tmp_path)
    archive = f"robuststat_{rs.__version__}.tar.gz"
    (profile := tmp_path / "profile").write_text(
        f"options(repos = c(CRAN = '{tmp_path.as_uri()}'))\n"
    )  # offline
    (index := tmp_path / "src" / "contrib").mkdir(parents=True)
    (index / "PACKAGES").touch()
    report = cmd.output("check", "--no-manual", archive, cwd=tmp_path, R_PROFILE_USER=str(profile))
    assert "Status: OK" in report, report
    assert "WARN 0 | SKIP 0" in (tmp_path / "robuststat.Rcheck" / "tests" / "testthat.Rout").read_text()


def test_lintr_is_clean(rscript, sources):
    r.environment("lintr")
    shutil.copytree(ROOT / "examples" / "r", sources / "demo")
    assert rscript.output("-e", "for (lint in lintr::lint_package()) print(lint)", cwd=sources) == ""


def test_help_pages_are_current_and_have_examples(rscript, sources):
    r.environment("roxygen2")

    def generated():
        return {path.name: path.read_text() for path in [sources / "NAMESPACE", *sources.glob("man/*.Rd")]}

    before = generated()
    rscript.output("-e", "roxygen2::roxygenise(load_code = 'source')", cwd=sources)
    assert generated() == before
    assert [
        name for name, text in before.items() if name.startswith("rs_") and "\\examples" not in text
    ] == []


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/r/*.R")), ids=lambda path: path.name)
def test_example_prints_the_same_on_both_transports(launcher, rscript, script):
    assert launcher.output(script) == rscript.output(script) != ""


def test_guide_prints_what_it_shows(launcher, tmp_path):
    code = "".join(re.findall(r"^```r\n(.*?)^```", (ROOT / "docs" / "r.md").read_text(), re.M | re.S))
    (script := tmp_path / "guide.R").write_text(code)
    shown = " ".join(re.findall(r"^#>(.*)", code, re.M))
    assert launcher.output(script, cwd=tmp_path).split() == shown.split()
