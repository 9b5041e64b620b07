"""The examples in the README and the manual run, their links lead somewhere, and the demo shows its point."""

import doctest
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
EXAMPLE = re.compile(r"^```(python|pycon)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def pages_matching(pattern):
    return [
        pytest.param(page, id=str(page.relative_to(ROOT)))
        for page in PAGES
        if re.search(pattern, page.read_text(encoding="utf-8"))
    ]


@pytest.mark.parametrize("page", pages_matching(EXAMPLE))
def test_examples_print_what_the_page_shows(page, tmp_path, monkeypatch):
    """A page's blocks share their names. `python` blocks are run; `pycon` blocks are doctests."""
    monkeypatch.chdir(tmp_path)
    text = page.read_text(encoding="utf-8")
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    names = {"__name__": "__main__"}
    for block in EXAMPLE.finditer(text):
        language, code = block.groups()
        line = text.count("\n", 0, block.start(2))
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), names)
        else:
            test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
            runner.run(test, clear_globs=False)
            names = test.globs
    assert runner.failures == 0


LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")


@pytest.mark.parametrize("page", pages_matching(LINK))
def test_links_lead_somewhere(page):
    for path, anchor in LINK.findall(page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def test_demo_recovers_what_numpy_loses():
    command = [sys.executable, ROOT / "examples" / "demo.py"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    row = next(line for line in output.splitlines() if line.startswith("air_time"))
    true_mean, true_std, numpy_mean, numpy_std, mean, std, _ = map(float, row.split()[1:])
    assert numpy_mean > 2 * true_mean
    assert numpy_std > 100 * true_std
    assert (mean, std) == pytest.approx((true_mean, true_std), rel=0.03)


def test_the_architecture_note_matches_the_folders():
    text = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = set(re.findall(r"`([\w/]+(?:/|\.(?:py|pyx|pxd|h|R)))`", text))
    package = ROOT / "src" / "robuststat"
    paths = [package, ROOT / "r_bridge", *package.rglob("*"), *ROOT.glob("r_bridge/R/*")]
    spelt = {path: path.as_posix() + "/" * path.is_dir() for path in paths}
    found = {name: {path for path in paths if spelt[path].endswith(f"/{name}")} for name in named}
    assert [name for name in named if not found[name]] == []
    assert {path.parent for path in package.rglob("__init__.py")} - set().union(*found.values()) == set()
    assert len(text.split()) < 900, "It is no longer one page."
