"""Polars, Arrow and the other eager frames and series that narwhals knows."""

import copy
import sys
from collections.abc import Hashable, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from robuststat._core.arrays import Array
from robuststat.summary.frames.base import Frame, is_from

LONG_TEXT = 50_000  # rows from which grouping text through Arrow pays for importing it


class NarwhalsFrame(Frame):
    """A Polars or Arrow frame or series, or any other eager one that narwhals knows."""

    def __init__(self, native: Any, wrapped: Any) -> None:
        self.native, self.rows = native, len(wrapped)
        self.is_series = isinstance(wrapped, self._narwhals.Series)
        self._frame = wrapped.to_frame() if self.is_series else wrapped
        self._backend, schema = self._frame.implementation, self._frame.schema
        self.library = str(self._backend.value)
        self.names, self.dtypes = list(schema), list(schema.values())

    @property
    def _narwhals(self) -> Any:
        return sys.modules["narwhals"]

    def _series(self, position: int) -> Any:
        return self._frame.get_column(self.names[position])

    def _new_series(self, name: Any, values: Any, dtype: Any = None) -> Any:
        return self._narwhals.new_series(name, values, dtype, backend=self._backend)

    def is_numeric(self, position: int) -> bool:
        dtype = self.dtypes[position]
        if dtype == self._narwhals.Unknown:  # as is a column of nothing but nulls
            return bool(self._series(position).null_count() == self.rows)
        return bool(dtype.is_numeric() or dtype == self._narwhals.Boolean)

    def column(self, position: int) -> Array:
        series, dtype, nw = self._series(position), self.dtypes[position], self._narwhals
        exotic = dtype.is_decimal() or dtype in (nw.Int128, nw.UInt128, nw.Unknown)
        if exotic or (not dtype.is_float() and series.null_count()):
            series = series.cast(nw.Float64)
        return series.to_numpy()

    def by_column(self, values: Array, positions: Sequence[int]) -> Any:
        return self.table({self.names[j]: values[i : i + 1] for i, j in enumerate(positions)}, None)

    def by_row(self, values: Array) -> Any:
        return self._new_series("", values).to_native()

    def table(self, columns: dict[Any, Any], labels: Sequence[int] | None, per_row: bool = False) -> Any:
        if labels is not None:
            columns = {"column": [self.names[j] for j in labels]} | columns
        columns = {
            name: c.tolist() if isinstance(c, np.ndarray) and c.dtype.kind == "O" else c
            for name, c in columns.items()
        }
        return self._narwhals.from_dict(columns, backend=self._backend).to_native()

    def patched(self, position: int, rows: Array, values: Array | None, to_float: bool) -> Any:
        series, nw = self._series(position), self._narwhals
        if (to_float and not series.dtype.is_float()) or series.dtype.is_decimal():
            series = series.cast(nw.Float64)
        if not len(rows):
            return series
        if values is None:
            nulls = [None] * len(rows)
            return series.scatter(rows, self._new_series("", nulls, series.dtype))
        return series.scatter(rows, self._new_series("", values).cast(series.dtype))

    def with_columns(self, columns: dict[int, Any]) -> Any:
        result = self._frame.with_columns(
            self._new_series(self.names[j], column) if isinstance(column, np.ndarray) else column
            for j, column in columns.items()
        )
        native = (result.get_column(self.names[0]) if self.is_series else result).to_native()
        return native.combine_chunks() if is_from(self.native, "pyarrow", "Array") else native

    def without_data(self, keep_rows: bool) -> Frame:
        shell = copy.copy(self)
        shell.native = shell._frame = None
        return shell

    def arrow_text(self, position: int) -> Any:
        worthwhile = (
            self.rows > LONG_TEXT and self.dtypes[position] == self._narwhals.String and find_spec("pyarrow")
        )
        return self._series(position).to_arrow() if worthwhile else None

    def key(self, position: int) -> tuple[Array, bool]:
        series, dtype, nw = self._series(position), self.dtypes[position], self._narwhals
        if (
            (dtype.is_integer() or dtype.is_float())
            and dtype not in (nw.Int128, nw.UInt128)
            and not series.null_count()
        ):
            return series.to_numpy(), False
        native = series.to_native()
        if self._backend.is_pyarrow():
            return native.combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy(), False
        if self._backend.is_polars() and dtype in (nw.String, nw.Categorical, nw.Enum):
            polars = sys.modules["polars"]
            codes = (native.cast(polars.Categorical) if dtype == nw.String else native).to_physical()
            return codes.cast(polars.Int32).fill_null(-1).to_numpy(), dtype == nw.Enum
        return series.rank("dense").cast(nw.Int64).fill_null(0).to_numpy(), False

    def values_at(self, position: int, rows: Array) -> Array:
        series, dtype = self._series(position)[rows], self.dtypes[position]
        if (dtype.is_integer() or dtype.is_float()) and not series.null_count():
            return series.to_numpy()
        return np.fromiter(series.to_list(), object, len(rows))

    def keyed(
        self, keys: dict[Hashable, Array], names: Sequence[Hashable] | None, columns: Sequence[Array]
    ) -> Any:
        if names is None:
            return self.by_row(columns[0])
        keys = {f"{name}_key" if name in names else str(name): key for name, key in keys.items()}
        return self.table(keys | dict(zip(names, columns, strict=True)), None)
