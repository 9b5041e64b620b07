"""On a real cluster of two worker processes."""

import os
from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import robuststat as rs
from tests.dask.samples import assert_same, series
from tests.dask.test_ridge import assert_same_fit, problem


@pytest.fixture
def client(_small_slices_take_passes):
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        yield client


def die_on_read(folder, fatal, client_process, block, block_id=None):
    """End the worker, as a crash would, the `fatal`-th time that it is asked for the third block."""
    if block_id[0] == 2 and os.getpid() != client_process:
        reads = len(list(folder.iterdir())) + 1
        (folder / str(reads)).touch()
        if reads == fatal:
            os._exit(1)
    return block


def test_persisted_stored_and_shuffled_sources(client, tmp_path):
    x = series("scattered")
    lazy = da.from_array(x, 13_000).persist()
    summary, cleaned = dask.compute(rs.describe(lazy), rs.clean(lazy))
    assert_same(summary, rs.describe(x))
    np.testing.assert_array_equal(cleaned, rs.clean(x))

    table = pd.DataFrame({"x": series("scattered"), "key": np.arange(60_000) % 3})
    dd.from_pandas(table, 5).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    for lazy in frame, frame.shuffle("x"), frame.persist():
        assert_same(rs.describe(lazy, by="key").compute(), rs.describe(table, by="key"))
    pd.testing.assert_frame_equal(rs.clean(frame, by="key").compute(), rs.clean(table, by="key"))


def test_a_worker_killed_in_the_recount_changes_nothing(client, tmp_path):
    x = series("scattered")
    lazy = da.from_array(x, 10_000)
    fatal = lazy.map_blocks(partial(die_on_read, tmp_path, 2, os.getpid()), meta=np.empty(0))
    found = rs.describe(fatal).compute()
    assert (tmp_path / "3").exists()
    assert_same(found, rs.describe(x))
    assert found.to_frame().equals(rs.describe(lazy).compute().to_frame())


def test_a_worker_killed_in_a_fit_changes_nothing(client, tmp_path):
    X, y = problem()
    fatal = da.from_array(X, (1000, 5)).map_blocks(partial(die_on_read, tmp_path, 6, os.getpid()), meta=X[:0])
    assert_same_fit(rs.StabilizedRidge().fit(fatal, y), rs.StabilizedRidge().fit(X, y))
    assert (tmp_path / "7").exists()

    lazy = da.from_array(X, (1000, 5)).persist()
    assert_same_fit(rs.StabilizedRidge().fit(lazy, y), rs.StabilizedRidge().fit(X, y))
