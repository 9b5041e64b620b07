"""Threads, forks, signals, memory and the choice of vector loops."""

import os
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs
from robuststat._core import vector
from tests.awkward import KINDS, RULES, batch
from tests.interpreter import run
from tests.twins import FIELDS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and POSIX signals")


def fields(summary):
    return np.array([getattr(summary, field) for field in FIELDS], dtype=float)


@pytest.fixture(scope="module")
def values():
    return KINDS["some_nan"](np.random.default_rng(0), 600_000)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize(
    ("shape", "axis"), [((-1,), 0), ((3, -1), 1), ((-1, 3), 0), ((-1, 20), 1), ((-1, 2000), 1), ((30, -1), 0)]
)
def test_results_are_bit_identical_for_any_workers(values, shape, axis, rule):
    x = values.reshape(shape)
    alone = fields(rs.describe(x, axis, rule=RULES[rule], workers=1))
    for workers in (2, 7, None):
        assert_array_equal(fields(rs.describe(x, axis, rule=RULES[rule], workers=workers)), alone)


def test_weighted_and_order_statistics_are_bit_identical_for_any_workers(values):
    weights = np.random.default_rng(1).random(len(values))
    results = [
        (rs.std(values, weights=weights, workers=n), rs.median(values, workers=n), rs.mad(values, workers=n))
        for n in (1, 2, 5)
    ]
    assert results[0] == results[1] == results[2]


def test_calls_from_many_threads(values):
    def job(i):
        x = values[: 200_000 + 1000 * i].reshape(-1, (20, 1000, 200_000 + 1000 * i)[i % 3])
        return fields(rs.describe(x, 1, rule=("impact", "mad")[i % 2], workers=2))

    with ThreadPoolExecutor(8) as pool:
        for i, result in enumerate(pool.map(job, range(24))):
            assert_array_equal(result, job(i))


def fingerprint():
    """Summaries by every route, for two interpreters to compare."""
    batches = [batch(m) for m in (7, 100, 1500)] + [batch(70_000)[1:4]]
    batches += [np.asfortranarray(batches[1]), np.round(batches[2][:3] * 64).astype(np.float32)]
    return np.hstack([fields(rs.describe(x, 1, rule=rule)) for x in batches for rule in RULES.values()])


@pytest.mark.parametrize("loops", vector.available)
def test_every_instruction_set_gives_the_same_results(tmp_path, loops):
    script = """
        import os
        import numpy as np
        from tests.core.test_processes import fingerprint
        np.save(os.environ["TARGET"], fingerprint())
    """
    run(script, ROBUSTSTAT_LOOPS=loops, TARGET=str(tmp_path / "other.npy"))
    assert_allclose(np.load(tmp_path / "other.npy"), fingerprint(), rtol=1e-11)


@posix
def test_a_forked_child_can_use_threads_after_its_parent():
    printed = run("""
        import os, signal
        import numpy as np
        import robuststat as rs
        x = np.random.default_rng(0).normal(size=1_000_000)
        expected = rs.std(x, workers=4)
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            os._exit(int(rs.std(x, workers=4) != expected))
        print(os.waitpid(child, 0)[1])
    """)
    assert printed == "0"


@posix
def test_ctrl_c_stops_a_call_that_would_take_hours():
    printed = run("""
        import os, signal, threading
        import numpy as np
        import robuststat as rs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        row = np.random.default_rng(0).normal(size=1_000_000)
        x = np.broadcast_to(row, (1_000_000, len(row)))
        rs.mean(row)
        for options in ({"axis": 1, "workers": 1}, {"axis": 1, "workers": 2}, {"axis": 0, "workers": 2}):
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                rs.mean(x, **options)
            except KeyboardInterrupt:
                print("stopped")
        print(rs.mean([1, 2, 3, 4, 100]))
    """)
    assert printed.split() == ["stopped", "stopped", "stopped", "2.8"]


@pytest.mark.parametrize("dtype", ["u2", "f4", ">f8"])
def test_a_stack_is_not_converted_whole_by_numpy(dtype):
    stack = np.random.default_rng(0).integers(900, 1100, (200, 100, 100), dtype="u2").astype(dtype)
    rs.mean(stack[:2], axis=0)
    tracemalloc.start()
    try:
        result = rs.mean(stack, axis=0)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - result.nbytes < 0.25 * stack.nbytes
