"""The kernels at their limits: 64-bit sizes, misleading orders, little memory, and long use."""

import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import robuststat as rs
from tests import twins
from tests.interpreter import run

linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def test_more_values_than_a_32_bit_index_holds():
    row = np.random.default_rng(0).integers(100, 200, 1 << 16).astype(np.uint8)
    row[:64] = 0
    x = np.broadcast_to(row, ((1 << 15) + 1, len(row)))
    summary = rs.describe(x, rule=rs.Winsorize(0.01))
    assert (summary.count, summary.n_low) == (x.size, len(x) * np.count_nonzero(row < summary.lower))
    assert x.size > 2**31
    assert_allclose(summary.mean, np.clip(row, summary.lower, summary.upper).mean(), rtol=1e-12)


def sampled_places(size):
    """Where the kernels draw their sample: see draw_sample in order.pyx."""
    drawn, state, places = 32, 0, []
    while drawn < 16384 and 8 * drawn**3 <= size**2:
        drawn *= 2
    for i in range(drawn):
        state = (state * 6364136223846793005 + 1442695040888963407) % 2**64
        places.append(min(int((i + (state >> 40) / 2**24) * (size / drawn)), size - 1))
    return places


@pytest.mark.parametrize("size", [500, 20_000, 300_000])
@pytest.mark.parametrize("decoy", [-1e3, 1e-3, 1e3, np.nan, np.inf])
def test_a_sample_made_to_mislead_changes_no_answer(size, decoy):
    rng = np.random.default_rng(size)
    x, places = rng.normal(size=size), sampled_places(size)
    x[places] = decoy * (1 + rng.random(len(places)))
    assert rs.median(x) == np.nanmedian(x)
    assert rs.mad(x) == np.nanmedian(np.abs(x - np.nanmedian(x)))
    twins.assert_matches(rs.describe(x), [x], rs.ImpactClipping())


def test_an_order_made_to_defeat_the_pivots():
    size = 8001
    x, left = np.full(size, np.nan), np.arange(size)
    for least in range(0, 900, 9):  # each round's nine candidates are the smallest values left
        candidates = left[np.arange(9) * (len(left) // 9)]
        fresh = candidates[np.isnan(x[candidates])]
        x[fresh] = least + np.arange(len(fresh))
        pivot = np.median(np.median(x[candidates].reshape(3, 3), axis=0))
        left = left[~(x[left] <= pivot)]
    x[np.isnan(x)] = 1000 + np.random.default_rng(0).permutation(np.isnan(x).sum())
    assert_array_equal(rs.median(x), np.median(x))


@linux
def test_a_memory_cap_gives_a_memory_error_and_harms_nothing():
    printed = run("""
        import re, resource
        import numpy as np
        import robuststat as rs
        x = np.broadcast_to(np.random.default_rng(0).normal(size=10**6), (3000, 10**6))
        X = np.broadcast_to(x[0, :3], (10**8, 3))
        rs.mean(x[0]), rs.fit_many(x[0, :9], x[0, 9:18])
        used = int(re.findall(r"VmSize:\\s+(\\d+)", open("/proc/self/status").read())[0]) * 1024
        resource.setrlimit(resource.RLIMIT_AS, (used + (100 << 20), -1))
        for call in (lambda: rs.describe(x), lambda: rs.median(x), lambda: rs.fit_many(X, X[:, 0])):
            try:
                call()
            except MemoryError:
                print("refused")
        print(rs.mean([1, 2, 3, 4, 100]))
    """)
    assert printed.split() == ["refused", "refused", "refused", "2.8"]


@linux
def test_nothing_leaks_over_100_000_calls():
    printed = run(
        """
        import gc, os
        import numpy as np
        import robuststat as rs
        x = np.random.default_rng(0).normal(size=(20, 300))
        keys = np.arange(300) % 7 / 2

        class Failing:
            def bounds(self, values):
                raise KeyError

        def failing():
            try:
                rs.mean(x[0], rule=Failing())
            except KeyError:
                pass

        calls = [lambda: rs.describe(x[0]), lambda: rs.mad(x[:5, :9], 1), failing] * 32
        calls += [lambda: rs.mean(x[0], by=keys), lambda: rs.StreamingSummary().update(x.ravel()).result()]
        calls += [lambda: rs.fit_many(x[0, :30], x[1, :30]), lambda: rs.clean(x[0], rule="mad")]

        def resident(rounds):
            for _ in range(rounds):
                for call in calls:
                    call()
            gc.collect()
            return int(open("/proc/self/statm").read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        print(-resident(50) + resident(1000))
        """,
        ASAN_OPTIONS="detect_leaks=0:quarantine_size_mb=0:thread_local_quarantine_size_kb=0",
    )
    assert int(printed) < 500_000


@linux
def test_ctrl_c_stops_each_long_call():
    printed = run("""
        import os, signal, threading
        import numpy as np
        import robuststat as rs
        signal.signal(signal.SIGINT, signal.default_int_handler)
        row = np.random.default_rng(0).normal(size=1000)
        long = np.broadcast_to(row[:1], 10**10)
        many = np.broadcast_to(row[:, None], (1000, 20_000))
        X = np.random.default_rng(1).normal(size=(1000, 60))
        calls = [
            lambda: rs.median(long),
            lambda: rs.describe(long),
            lambda: rs.StreamingSummary().update(long),
            lambda: rs.fit_many(X, many),
            lambda: rs.StabilizedRidge().fit(X, many),
        ]
        rs.fit_many, rs.StabilizedRidge, rs.StreamingSummary, rs.describe
        for call in calls:
            threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                call()
            except KeyboardInterrupt:
                print("stopped")
    """)
    assert printed.split() == ["stopped"] * 5


@linux
def test_regressions_work_on_many_threads_and_after_a_fork():
    printed = run("""
        import os, signal
        from concurrent.futures import ThreadPoolExecutor
        import numpy as np
        import robuststat as rs
        X = np.random.default_rng(0).standard_t(3, (30_000, 9))
        def fit(_=None):
            return rs.StabilizedRidge(workers=3).fit(X[:, 1:], X[:, 0]).coef_.tobytes()
        expected = fit()
        with ThreadPoolExecutor(6) as pool:
            print(set(pool.map(fit, range(12))) == {expected})
        if (child := os.fork()) == 0:
            signal.alarm(60)
            os._exit(int(fit() != expected))
        print(os.waitpid(child, 0)[1])
    """)
    assert printed.split() == ["True", "0"]
