"""Puts results back into the caller's kind of container."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from robuststat._core.arrays import Array
from robuststat.summary.frames import Frame, keyed_pandas
from robuststat.summary.keys import Keys, key_list


class Labels:
    """Shapes the plain results of an array. It holds no data, so a result can keep it."""

    skipped: tuple[Hashable, ...] = ()
    groups: Array | None = None

    def __init__(self, kept_axes: tuple[int, ...] = ()) -> None:
        self._kept_axes = kept_axes

    def attach(self, result: Any) -> Any:
        """Return one statistic as the caller expects it."""
        return np.expand_dims(result, self._kept_axes) if self._kept_axes else result

    def row_names(self, shape: tuple[int, ...], rows: list[int]) -> list[str]:
        """Name some slices, given by their flat positions, for a printed table."""
        return [",".join(map(str, np.unravel_index(row, shape))) if shape else "" for row in rows]

    def table(self, columns: dict[Any, Array], shape: tuple[int, ...]) -> Any:
        """Return a frame with one row for each slice."""
        import pandas as pd  # arrays should not wait for it

        return pd.DataFrame(
            columns, pd.MultiIndex.from_product(map(range, shape)) if len(shape) > 1 else None
        )


class FrameLabels(Labels):
    """Labels the results of a frame: one for each column, one for each row, or a single one."""

    def __init__(
        self, frame: Frame, positions: list[int], axes: tuple[int, ...], skipped: list[Hashable]
    ) -> None:
        self._frame, self._positions = frame.without_data(keep_rows=axes == (1,)), positions
        self._per_column, self._per_row = axes == (0,), axes == (1,)
        self.skipped = tuple(skipped)

    def attach(self, result: Any) -> Any:
        if self._per_row:
            result = self._frame.by_row(result)
        elif self._per_column and not self._frame.is_series:
            result = self._frame.by_column(result, self._positions)
        if self.skipped and hasattr(result, "attrs"):
            result.attrs["skipped"] = list(self.skipped)
        return result

    def row_names(self, shape: tuple[int, ...], rows: list[int]) -> list[str]:
        if self._per_column:
            names = [self._frame.names[self._positions[row]] for row in rows]
            return ["" if name is None else str(name) for name in names]
        return self._frame.row_names(rows) if self._per_row else [""]

    def table(self, columns: dict[Any, Array], shape: tuple[int, ...]) -> Any:
        return self._frame.table(columns, self._positions if self._per_column else None, self._per_row)


class GroupLabels(Labels):
    """Labels results of shape (groups,) or, with `columns`, (groups, columns).

    `frame` is of the kind to answer in; without one the results stay arrays.
    """

    def __init__(
        self,
        keys: Keys,
        columns: Sequence[Hashable] | None,
        frame: Frame | None,
        skipped: Sequence[Hashable] = (),
    ) -> None:
        self.keys, self.columns, self.skipped = keys, columns, tuple(skipped)
        self.frame = frame and frame.without_data(keep_rows=False)

    @property
    def groups(self) -> Array:  # type: ignore[override]
        """The key of each group."""
        return key_list(self.keys)

    def only(self, groups: Array) -> "GroupLabels":
        """Return the labels of some of the groups."""
        return GroupLabels(
            {name: key[groups] for name, key in self.keys.items()}, self.columns, self.frame, self.skipped
        )

    def attach(self, result: Any) -> Any:
        if self.frame is None:
            return result
        return self.frame.keyed(self.keys, self.columns, [result] if self.columns is None else list(result.T))

    def _each_slice(self, rows: Any) -> Keys:
        if self.columns is None:
            return {name: key[rows] for name, key in self.keys.items()}
        groups, columns = np.divmod(rows, len(self.columns))
        names = np.fromiter(self.columns, object, len(self.columns))
        keys = {"column_key" if name == "column" else name: key[groups] for name, key in self.keys.items()}
        return keys | {"column": names[columns]}

    def row_names(self, shape: tuple[int, ...], rows: list[int]) -> list[str]:
        keys = self._each_slice(np.array(rows, np.intp)).values()
        return [", ".join(map(str, parts)) for parts in zip(*keys, strict=True)]

    def table(self, columns: dict[Any, Array], shape: tuple[int, ...]) -> Any:
        keys = self._each_slice(np.arange(np.prod(shape, dtype=np.intp)))
        return (keyed_pandas if self.frame is None else self.frame.keyed)(
            keys, list(columns), list(columns.values())
        )
