"""What a summary needs from a frame or a series, whatever its library."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robuststat._core.arrays import Array
from robuststat._core.text import listed


def is_from(x: Any, library: str, *kinds: str) -> bool:
    """Tell whether `x` is of one of a library's classes, without importing the library."""
    module = sys.modules.get(library)
    return module is not None and isinstance(x, tuple(getattr(module, kind) for kind in kinds))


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
            shown = listed(self.names)
            raise ValueError(
                f"{argument} names the column {name!r}, which {problem} in the frame. It has {shown}."
            )
        return self.names.index(name)
