"""Recognises Dask collections without importing Dask."""

from typing import Any


def is_lazy(x: Any) -> bool:
    """Tell whether x is one of Dask's own collections."""
    return type(x).__module__.startswith("dask.")
