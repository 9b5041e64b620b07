"""The benchmark harness judges and measures correctly. Nothing here depends on a time."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import benchmarks
import robuststat as rs
from benchmarks.harness import Row, extra_memory
from benchmarks.report import table


def test_table_puts_the_worst_ratio_for_its_target_first():
    usual = [
        Row("narrow win", "s", 1, 2, "slow peer", 9),
        Row("narrow win", "s", 1, 2, "peer", 1.5, target=1),
        Row("loses when large", "s", 1, None, "peer", 4),
        Row("wide miss", "s", 1, 2, "peer", 5, target=10),
    ]
    tenfold = [Row("loses when large", "s", 10, None, "peer", 8)]
    assert table({"usual": usual, "tenfold": tenfold}, "usual").splitlines()[2:] == [
        "| wide miss | 1 s | 2 | peer | 10 | **5** |  |  |",
        "| loses when large | 1 s |  | peer |  | 4 | **0.8** |  |",
        "| narrow win | 1 s | 2 | peer | 1 | 1.5 |  | slow peer 9 |",
    ]


def test_every_public_name_is_timed():
    text = "".join(path.read_text() for path in Path(benchmarks.__file__).parent.glob("*.py"))
    untimed = {name for name in rs.__all__ if not re.search(rf"\brs\.{name}\b", text)}
    results = {
        "Comparison",
        "LinearFit",
        "SparsePath",
        "Summary",
        "TunedHarshness",
        "TunedWeights",
        "from_state",
    }
    named_by_text = {"ImpactClipping", "MadRemoval", "Winsorize", "Rule", "penalties", "stabilized_scorer"}
    formulas = {"bounds", "removal_penalty", "structural_risk", "to_feature_penalty", "to_point_penalty"}
    assert untimed == results | named_by_text | formulas | {"datasets", "plot", "tune_weights"}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("call", "copies"), [(np.sum, 0), (np.negative, 0), (np.median, 1)])
def test_memory_counts_temporaries_but_not_input_or_output(call, copies):
    x = np.arange(4e6)
    assert extra_memory(call, x, x[:10]) / x.nbytes == pytest.approx(copies, abs=0.15)
