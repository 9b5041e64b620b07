"""The benchmark harness judges and measures correctly. Nothing here depends on a time."""

import sys

import numpy as np
import pytest

from benchmarks.harness import Row, extra_memory
from benchmarks.report import table


def test_table_puts_the_worst_ratio_for_its_target_first():
    rows = [
        Row("narrow win", "s", 1, 2, "peer", 1.5, target=1),
        Row("no target", "s", 1, 2, "peer", 1.2),
        Row("wide miss", "s", 1, 2, "peer", 5, target=10),
    ]
    assert table(rows).splitlines()[2:] == [
        "| wide miss | s | 1 | 2 | peer | 5 | 5 | ≥ 10, **missed** |",
        "| no target | s | 1 | 2 | peer | 1.2 | 1.2 |  |",
        "| narrow win | s | 1 | 2 | peer | 1.5 | 1.5 | ≥ 1, met |",
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(("call", "copies"), [(np.sum, 0), (np.negative, 0), (np.median, 1)])
def test_memory_counts_temporaries_but_not_input_or_output(call, copies):
    x = np.arange(4e6)
    assert extra_memory(call, x, x[:10]) / x.nbytes == pytest.approx(copies, abs=0.15)
