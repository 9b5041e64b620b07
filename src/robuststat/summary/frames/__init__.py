"""Gives data frames and series one face: numeric columns out, labelled results back in."""

import sys
from collections.abc import Hashable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from robuststat.summary.frames.base import Frame, is_from
from robuststat.summary.frames.with_narwhals import NarwhalsFrame
from robuststat.summary.frames.with_pandas import PandasFrame, keyed_pandas

__all__ = ["Frame", "PandasFrame", "as_frame", "blank_frame", "for_sklearn", "keyed_pandas"]


def as_frame(x: Any) -> Frame | None:
    """Wrap a frame or a series; return None for anything else."""
    if isinstance(x, np.ndarray | list | tuple | range | float | int | str | np.generic):
        return None
    if is_from(x, "pandas", "Series", "DataFrame"):
        return PandasFrame(x)
    import narwhals as nw  # arrays should not wait for it

    source = x
    if is_from(x, "pyarrow", "Array"):
        source = sys.modules["pyarrow"].chunked_array([x])
    elif is_from(x, "pyarrow", "RecordBatch"):
        source = sys.modules["pyarrow"].table(x)
    wrapped = nw.from_native(source, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError(f"x is a lazy frame ({type(x).__name__}); collect it first.")
    return NarwhalsFrame(x, wrapped) if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def blank_frame(library: str, names: Sequence[Hashable] | None) -> Frame | None:
    """Return a frame without rows, or without names a series, to label results like a library's own."""
    if library not in ("pandas", "polars", "pyarrow") or find_spec(library) is None:
        return None
    module = import_module(library)
    if names is None:
        return as_frame(module.array(np.empty(0)) if library == "pyarrow" else module.Series(np.empty(0)))
    if library == "pandas":
        return as_frame(module.DataFrame(np.empty((0, len(names))), columns=list(names)))
    return as_frame(
        (module.table if library == "pyarrow" else module.DataFrame)({str(n): np.empty(0) for n in names})
    )


def for_sklearn(x: Any) -> Any:
    """Turn a Polars or Arrow table into pandas', as older scikit-learn would not see its column names."""
    if not (is_from(x, "polars", "DataFrame") or is_from(x, "pyarrow", "Table")):
        return x
    import pandas

    return pandas.DataFrame(np.asarray(x), columns=getattr(x, "column_names", x.columns), copy=False)
