import dask
import pytest


@pytest.fixture(autouse=True)
def _small_slices_take_passes():
    with dask.config.set({"robuststat.whole-slice": 1000, "scheduler": "synchronous"}):
        yield
