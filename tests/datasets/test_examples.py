"""The commands that rebuild the thesis's table and figures run, and show what they should."""

import runpy
import sys
from pathlib import Path

import pytest

from robuststat.datasets import CASES


@pytest.fixture
def run(monkeypatch, tmp_path):
    def run(script, *arguments):
        path = Path(__file__).parents[2] / "examples" / script
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [script, *arguments])
        return runpy.run_path(str(path), run_name="__main__")

    return run


def test_the_quick_table_has_every_case(run, capsys):
    run("table_1_1.py", "--quick")
    lines = capsys.readouterr().out.split("\n\n")[1].splitlines()
    header, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines)
    table = {row[0]: dict(zip(header, row, strict=True)) for row in rows}
    assert tuple(table) == CASES
    assert "**" not in "".join(table["default"].values())
    assert table["label_outlier"]["ridge"] == "0 (0)"
    assert int(table["label_outlier"]["StabilizedRidge"]) >= 88


def test_figure_3_2_shows_only_stabilized_ridge_surviving(run, tmp_path):
    names = run("figure_3_2.py", "--seeds", "1", "--points", "2")
    assert (tmp_path / "figure_3_2.png").stat().st_size > 10_000
    for axes in names["draw"](1, 2).axes:
        _, ridge, stabilized = (line.get_ydata()[-1] for line in axes.lines)
        assert stabilized > ridge + 0.3


def test_figures_4_show_the_share_that_was_asked(run, tmp_path):
    names = run("figures_4.py", "--values", "1000")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["figure_4_1.png", "figure_4_5.png"]
    assert names["draw"]("4.1", 20_000).axes[0].lines[0].get_ydata().mean() == pytest.approx(1, rel=0.15)
