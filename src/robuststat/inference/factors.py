"""The variables of a formula: read from any frame as pandas series, and sorted into numbers and levels."""

from collections.abc import Mapping
from typing import Any, cast

import narwhals as nw
import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues
from formulaic.parser.types import Factor

from robuststat.regression.batch import Floats
from robuststat.summary.frames import Frame, PandasFrame, as_frame


def read_frame(data: Any, name: str) -> Frame:
    """Wrap a frame, or a mapping of columns or of one row's values."""
    if isinstance(data, Mapping):
        data = pd.DataFrame([data] if not any(map(np.ndim, data.values())) else dict(data))
    frame = as_frame(data)
    if frame is None or frame.is_series:
        raise TypeError(f"{name} must be a data frame or a dict of columns, got {type(data).__name__}.")
    return frame


def read_column(frame: Frame, name: str, as_levels: bool) -> pd.Series:
    """Return a column, numbered from 0. Numbers become float64, in which powers do not wrap around."""
    position = frame.position(frame.names[list(map(str, frame.names)).index(name)], "The formula")
    if frame.is_numeric(position) and not as_levels:
        values = frame.column(position)
        return pd.Series(
            values if values.dtype == bool else values.astype(np.float64, copy=False), copy=False
        )
    if isinstance(frame, PandasFrame):
        return frame.native.iloc[:, position].reset_index(drop=True)
    series = nw.from_native(frame.native, eager_only=True).get_column(name)
    if series.dtype == nw.Enum:
        return pd.Series(pd.Categorical(series.to_list(), list(cast(nw.Enum, series.dtype).categories)))
    exact = series.null_count() and frame.is_numeric(position)
    return pd.Series(series.to_list(), dtype=object) if exact else pd.Series(series.to_numpy())


def as_column(values: Any, name: str, as_levels: bool) -> pd.Series:
    """Return a vector from the caller's scope as if it were a column."""
    frame = as_frame(values)
    if frame is not None and not isinstance(frame, PandasFrame):
        values = values.to_numpy()
    return read_column(PandasFrame(pd.DataFrame({name: values})), name, as_levels)


def has_rows(value: Any, rows: int) -> bool:
    """Tell whether a variable holds a value for each row."""
    shape = (len(value),) if isinstance(value, list | tuple) else getattr(value, "shape", ())
    return isinstance(shape, tuple) and shape[:1] == (rows,)


def _as_categorical(values: Any) -> pd.Categorical:
    """Return levels that JSON can hold: dates, intervals and the like go by their text."""
    found = pd.Categorical(values)
    return found.rename_categories(
        [v if isinstance(v, str | int | float) else str(v) for v in found.categories.tolist()]
    )


def is_categorical(factor: Any) -> bool:
    """Tell whether a classified factor has levels."""
    return isinstance(factor.__wrapped__, pd.Categorical)


def blocks(values: Any) -> list[Floats]:
    """Return the arrays that make up a numeric factor."""
    if isinstance(values, dict):
        return [np.asarray(v, np.float64) for k, v in values.items() if not str(k).startswith("__")]
    return [np.asarray(values, np.float64)]


def classify(text: str, value: Any, rows: int, has_levels: bool) -> Any:
    """Return a factor as a Categorical or as numbers, wrapped with formulaic's metadata."""
    metadata = getattr(value, "__formulaic_metadata__", None)
    values = value if metadata is None else value.__wrapped__
    if not isinstance(values, dict) and np.shape(values)[:1] != (rows,):
        raise ValueError(
            f"{text!r} must give a value for each of {rows} rows, but has shape {np.shape(values)}."
        )
    if metadata is not None and metadata.kind is Factor.Kind.CATEGORICAL:
        return FactorValues(_as_categorical(values), metadata=metadata)
    if not isinstance(values, dict) and np.ndim(values) == 1:
        column = PandasFrame(pd.Series(values, copy=False))
        if column.dtypes[0].kind in "mMc":
            raise TypeError(
                f"{text!r} has the dtype {column.dtypes[0]}; make it numbers, or a factor with C()."
            )
        if has_levels or not column.is_numeric(0):
            return FactorValues(_as_categorical(values), kind="categorical", spans_intercept=True)
        values = column.column(0).astype(np.float64, copy=False)
    return FactorValues(values, metadata=metadata, kind="numerical")
