"""pandas frames and series.

They have a class of their own, because the index, repeated column names and columns of Python objects all
matter here, and narwhals hides or rejects them.
"""

import copy
import sys
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robuststat._core.arrays import NUMERIC_KINDS, Array, as_array
from robuststat.summary.frames.base import Frame

_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


class PandasFrame(Frame):
    """A pandas DataFrame or Series."""

    def __init__(self, native: Any) -> None:
        self.native, self.rows = native, len(native)
        self.is_series, self.library = native.ndim == 1, "pandas"
        self._index: Any = native.index
        self._columns: Any = None if self.is_series else native.columns
        self.names = [native.name] if self.is_series else native.columns.tolist()
        self.dtypes = [native.dtype] if self.is_series else list(native.dtypes)

    @property
    def _pandas(self) -> Any:
        return sys.modules["pandas"]

    def _series(self, position: int) -> Any:
        return self.native if self.is_series else self.native.iloc[:, position]

    def is_numeric(self, position: int) -> bool:
        dtype = self.dtypes[position]
        if dtype.kind != "O" or isinstance(dtype, self._pandas.CategoricalDtype):
            return dtype.kind in NUMERIC_KINDS
        series = self._series(position)
        return self._pandas.api.types.infer_dtype(series) in _NUMERIC_OBJECTS or (
            isinstance(dtype, np.dtype) and bool(series.isna().all())
        )

    def column(self, position: int) -> Array:
        series = self._series(position)
        if isinstance(series.dtype, np.dtype):
            return as_array(series.to_numpy())[0]
        single = getattr(series.dtype, "numpy_dtype", None) == np.float32
        return series.to_numpy(np.float32 if single else np.float64, na_value=np.nan)

    def matrix(self, positions: Sequence[int]) -> Array:
        dtypes = {self.dtypes[j] for j in positions}
        if self.is_series or not all(isinstance(d, np.dtype) and d.kind in NUMERIC_KINDS for d in dtypes):
            return super().matrix(positions)
        whole = len(positions) == len(self.names)
        chosen = self.native if whole else self.native.iloc[:, list(positions)]
        return chosen.to_numpy(np.result_type(*dtypes) if dtypes else np.float64)

    def by_column(self, values: Array, positions: Sequence[int]) -> Any:
        return self._pandas.Series(values, self._columns.take(positions), copy=False)

    def by_row(self, values: Array) -> Any:
        return self._pandas.Series(values, self._index, copy=False)

    def table(self, columns: dict[Any, Any], labels: Sequence[int] | None, per_row: bool = False) -> Any:
        index = self._index if per_row else None
        if labels is not None:
            index = self.names if self.is_series else self._columns.take(labels)
        return self._pandas.DataFrame(columns, index)

    def patched(self, position: int, rows: Array, values: Array | None, to_float: bool) -> Any:
        series = self._series(position)
        if isinstance(series.dtype, np.dtype | self._pandas.SparseDtype):
            array = self.column(position)
            array = array.astype(np.float64 if to_float and array.dtype.kind != "f" else array.dtype)
            array[rows] = np.nan if values is None else values
            return array
        if to_float and series.dtype.kind != "f":
            arrow = isinstance(series.dtype, self._pandas.ArrowDtype)
            series = series.astype("float64[pyarrow]" if arrow else "Float64")
        array = series.array.copy()
        if len(rows):
            array[rows] = None if values is None else self._pandas.array(values).astype(array.dtype)
        return array

    def with_columns(self, columns: dict[int, Any]) -> Any:
        if self.is_series:
            return self._pandas.Series(columns[0], self._index, name=self.native.name, copy=False)
        result = self._pandas.DataFrame(
            {j: columns[j] if j in columns else self._series(j).array.copy() for j in range(len(self.names))},
            copy=False,
        )
        result.index, result.columns = self._index, self._columns
        result.attrs = self.native.attrs
        return result

    def without_data(self, keep_rows: bool) -> Frame:
        shell = copy.copy(self)
        shell.native, shell._index = None, self._index if keep_rows else None
        return shell

    def arrow_text(self, position: int) -> Any:
        dtype = self.dtypes[position]
        is_text = getattr(dtype, "storage", None) == "pyarrow" and dtype.type is str
        return self._series(position).array.__arrow_array__() if is_text and self.rows else None

    def key(self, position: int) -> tuple[Array, bool]:
        series = self._series(position)
        if isinstance(series.dtype, self._pandas.CategoricalDtype):
            return series.cat.codes.to_numpy(), True
        return (
            series.to_numpy() if isinstance(series.dtype, np.dtype) else series.array.factorize()[0]
        ), False

    def values_at(self, position: int, rows: Array) -> Array:
        series = self._series(position).take(rows)
        if isinstance(series.dtype, np.dtype) or (series.dtype.kind in NUMERIC_KINDS and not series.hasnans):
            return series.to_numpy()
        values = series.to_numpy(object, copy=True)
        values[series.isna().to_numpy()] = None
        return values

    def keyed(
        self, keys: dict[Hashable, Array], names: Sequence[Hashable] | None, columns: Sequence[Array]
    ) -> Any:
        return keyed_pandas(keys, names, columns)

    def row_names(self, rows: list[int]) -> list[str]:
        return list(map(str, self._index.take(rows)))

    def aligned(self, values: Any, name: str, columns: Sequence[int] = (), across: bool = False) -> Any:
        if not isinstance(values, self._pandas.Series | self._pandas.DataFrame):
            return values
        if values.ndim == 1 and across:
            return _reindexed(values, 0, self._columns.take(columns), name)
        values = self.rows_like(values, name)
        return (
            values
            if values.ndim == 1 or self.is_series
            else _reindexed(values, 1, self._columns.take(columns), name)
        )

    def rows_like(self, values: Any, name: str) -> Any:
        labelled = isinstance(values, self._pandas.Series | self._pandas.DataFrame)
        return _reindexed(values, 0, self._index, name) if labelled else values


def keyed_pandas(
    keys: dict[Hashable, Array], names: Sequence[Hashable] | None, columns: Sequence[Array]
) -> Any:
    """Do `Frame.keyed` in pandas, with the keys as the index."""
    import pandas  # arrays should not wait for it

    levels = [pandas.Index(key, name=name, tupleize_cols=False) for name, key in keys.items()]
    index = levels[0] if len(levels) == 1 else pandas.MultiIndex.from_arrays(levels)
    if names is None:
        return pandas.Series(columns[0], index)
    result = pandas.DataFrame(dict(enumerate(columns)), index)
    result.columns = list(names)
    return result


def _reindexed(values: Any, axis: int, labels: Any, name: str) -> Any:
    if values.axes[axis].equals(labels):
        return values
    if not (values.axes[axis].is_unique and labels.isin(values.axes[axis]).all()):
        raise ValueError(
            f"{name} has labels that do not match the data's; pass {name}.to_numpy() to go by position."
        )
    return values.reindex(labels, axis=axis)
