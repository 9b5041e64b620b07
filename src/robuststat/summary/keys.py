"""Turns the keys of groups into codes that count up in the order of the keys."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat.summary.arrays import Array
from robuststat.summary.frames import as_frame


@dataclass(frozen=True)
class Groups:
    """Each row's group, and each group's key in one array for each key column. Missing keys come last."""

    codes: NDArray[np.intp]
    keys: dict[Hashable, Array]

    @property
    def count(self) -> int:
        """The number of groups."""
        return len(next(iter(self.keys.values())))

    def order(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the rows sorted by group, in their own order within each, and the groups' sizes."""
        return np.argsort(self.codes, kind="stable"), np.bincount(self.codes, minlength=self.count)


def find_groups(key: Any, rows: int, argument: str) -> Groups:
    """Group `rows` rows by one array or series of keys."""
    frame = as_frame(key)
    values = np.asarray(key if frame is None else key.to_numpy())
    if values.shape != (rows,):
        raise ValueError(
            f"{argument} has shape {values.shape}, but must have one key for each of {rows} rows."
        )
    missing = (
        np.array([v is None or str(v != v) != "False" for v in values], bool)
        if values.dtype.kind == "O"
        else values != values
    )
    keys, inverse = np.unique(values[~missing], return_inverse=True)
    codes = np.full(rows, len(keys))
    codes[~missing] = inverse
    name = (frame and frame.names[0]) or "group"
    return Groups(codes, {name: np.concatenate([keys, values[missing][:1]])})
