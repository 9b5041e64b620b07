"""Gives data frames and series one face: numeric columns out, labelled results back in.

Polars, Arrow and the like go through narwhals. pandas has a class of its own, because its index,
repeated column names and columns of Python objects all matter here, and narwhals hides or rejects them.
"""

import copy
import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from robuststat.summary.arrays import NUMERIC_KINDS, Array, as_array

LONG_TEXT = 50_000  # rows from which grouping text through Arrow pays for importing it
_NUMERIC_OBJECTS = {"floating", "integer", "mixed-integer-float", "decimal", "boolean", "empty"}


class Frame(ABC):
    """A frame, or a series as a frame of one column. Columns are addressed by position."""

    native: Any
    is_series: bool
    names: list[Hashable]
    dtypes: list[Any]
    rows: int
    library: str

    @abstractmethod
    def is_numeric(self, position: int) -> bool:
        """Tell whether a column holds numbers or booleans."""

    @abstractmethod
    def column(self, position: int) -> Array:
        """Return a numeric column, with NaN for null."""

    @abstractmethod
    def by_column(self, values: Array, positions: Sequence[int]) -> Any:
        """Label one result for each of these columns."""

    @abstractmethod
    def by_row(self, values: Array) -> Any:
        """Label one result for each row."""

    @abstractmethod
    def table(self, columns: dict[Any, Any], labels: Sequence[int] | None, per_row: bool = False) -> Any:
        """Build a frame of this kind. Its rows stand for the columns at `labels`, or for the rows."""

    @abstractmethod
    def patched(self, position: int, rows: Array, values: Array | None, to_float: bool) -> Any:
        """Return a copy of a column with `values`, or nulls, in these rows."""

    @abstractmethod
    def with_columns(self, columns: dict[int, Any]) -> Any:
        """Return a copy in the caller's type, with these columns replaced by arrays or patched ones."""

    @abstractmethod
    def without_data(self, keep_rows: bool) -> "Frame":
        """Return a frame that can label results, but does not keep the values alive."""

    @abstractmethod
    def key(self, position: int) -> tuple[Array, bool]:
        """Return values that are equal where a column's are, and whether their order is the column's.

        If so they are a category's codes, with -1 for null.
        """

    @abstractmethod
    def values_at(self, position: int, rows: Array) -> Array:
        """Return a few of a column's values, of any type, with None or NaN for null."""

    @abstractmethod
    def keyed(
        self, keys: dict[Hashable, Array], names: Sequence[Hashable] | None, columns: Sequence[Array]
    ) -> Any:
        """Build a frame with a row for each key; without names, a series of the one column."""

    @abstractmethod
    def arrow_text(self, position: int) -> Any:
        """Return a column of text as an Arrow array, if that is cheap; otherwise None."""

    def row_names(self, rows: list[int]) -> list[str]:
        """Name some rows for a printed table."""
        return list(map(str, rows))

    def aligned(self, values: Any, name: str, columns: Sequence[int] = (), across: bool = False) -> Any:
        """Order labelled values like the rows and these columns. A series `across` follows the columns."""
        return values

    def rows_like(self, values: Any, name: str) -> Any:
        """Order the rows of a labelled series or frame like this frame's."""
        return values

    def matrix(self, positions: Sequence[int]) -> Array:
        """Return numeric columns side by side."""
        return np.array([self.column(j) for j in positions]).reshape(len(positions), self.rows).T

    def numeric_column(self, name: Hashable, argument: str) -> Array:
        """Return the column that an argument names."""
        position = self.position(name, argument)
        if not self.is_numeric(position):
            raise TypeError(f"{argument} names the column {name!r}, which does not hold numbers.")
        return self.column(position)

    def position(self, name: Hashable, argument: str) -> int:
        """Find the one column that an argument names."""
        if self.names.count(name) != 1:
            problem = "stands more than once" if name in self.names else "is not"
            raise ValueError(f"{argument} names the column {name!r}, which {problem} in the frame.")
        return self.names.index(name)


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
    pandas = import_pandas()
    levels = [pandas.Index(key, name=name, tupleize_cols=False) for name, key in keys.items()]
    index = levels[0] if len(levels) == 1 else pandas.MultiIndex.from_arrays(levels)
    if names is None:
        return pandas.Series(columns[0], index)
    result = pandas.DataFrame(dict(enumerate(columns)), index)
    result.columns = list(names)
    return result


def import_pandas() -> Any:
    """Import pandas, for a result that has no frame of the caller's to copy its kind from."""
    try:
        import pandas  # optional
    except ImportError:
        raise ImportError("to_frame() on the result for an array needs pandas: pip install pandas") from None
    return pandas


def _reindexed(values: Any, axis: int, labels: Any, name: str) -> Any:
    if values.axes[axis].equals(labels):
        return values
    if not (values.axes[axis].is_unique and labels.isin(values.axes[axis]).all()):
        raise ValueError(
            f"{name} has labels that do not match the data's; pass {name}.to_numpy() to go by position."
        )
    return values.reindex(labels, axis=axis)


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
        return native.combine_chunks() if _is_arrow(self.native, "Array") else native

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


def _is_arrow(x: Any, kind: str) -> bool:
    return "pyarrow" in sys.modules and isinstance(x, getattr(sys.modules["pyarrow"], kind))


def as_frame(x: Any) -> Frame | None:
    """Wrap a frame or a series; return None for anything else."""
    if isinstance(x, np.ndarray | list | tuple | range | float | int | str | np.generic):
        return None
    if "pandas" in sys.modules and isinstance(
        x, sys.modules["pandas"].Series | sys.modules["pandas"].DataFrame
    ):
        return PandasFrame(x)
    import narwhals as nw  # arrays should not wait for it

    source = x
    if _is_arrow(x, "Array"):
        source = sys.modules["pyarrow"].chunked_array([x])
    elif _is_arrow(x, "RecordBatch"):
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
