"""Summarise more data than a cluster can hold: ``python -m benchmarks.dask [GIGABYTES]``. Linux only.

Two workers of one thread and 1 GB each generate the blocks. The in-memory check needs room for all of them.
"""

import argparse
import time
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster

import robuststat as rs
from benchmarks.harness import resident_bytes

BLOCK = 4_000_000  # values: 32 MB
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


def block(kind: str, block_id: tuple[int]) -> np.ndarray:
    """Return normal values, of which 4% are a sentinel or are scattered without a gap."""
    rng = np.random.default_rng(block_id)
    values = rng.normal(10, 1, BLOCK)
    values[::25] = -9999 if kind == "sentinel" else rng.uniform(-1000, 1000, BLOCK // 25)
    return values


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gigabytes", nargs="?", type=float, default=8)
    parser.add_argument("--kind", choices=["sentinel", "scattered"], action="append")
    parser.add_argument("--check", action="store_true", help="compare with the result in memory")
    options = parser.parse_args()
    count = max(round(options.gigabytes * 1e9 / (8 * BLOCK)), 1)
    print(
        "| Outliers | `describe`, s | Dask's mean and std, s | Worker's peak, MB | Mean | Std | Approximate |"
    )
    print("|---|---|---|---|---|---|---|")
    for kind in options.kind or ["sentinel", "scattered"]:
        x = da.map_blocks(partial(block, kind), chunks=((BLOCK,) * count,), meta=np.empty(0))
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, memory_limit="1GB", **LOOPBACK) as cluster,
            Client(cluster) as client,
        ):
            rs.describe(x[: 2 * BLOCK]).compute()  # imports
            start = time.perf_counter()
            found = rs.describe(x).compute()
            middle = time.perf_counter()
            peak = max(client.run(resident_bytes, "VmHWM").values())
            dask.compute(x.mean(), x.std())
            figures = f"{middle - start:.1f} | {time.perf_counter() - middle:.1f} | {peak / 1e6:.0f}"
        print(
            f"| {kind} | {figures} | {found.mean:.4f} | {found.std:.4f} | {found.approximate} |", flush=True
        )
        if options.check:
            values = np.empty(x.shape)
            da.store(x, values, lock=False, scheduler="threads")
            np.testing.assert_allclose(found.to_frame(), rs.describe(values).to_frame(), rtol=1e-10)
            del values


if __name__ == "__main__":
    main()
