"""An X whose columns lie apart in memory, as a Polars frame's do. The kernels read them where they are."""

from typing import Any

import numpy as np

from robuststat._core.design import NARROW_WIDTH, Design
from robuststat._core.segments import Segments
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_finite
from robuststat.summary.frames import is_from

FEWEST_ROWS = 20_000  # a copy of fewer takes no memory to speak of


def has_loose_columns(X: Any) -> bool:
    """Tell whether X is a tall Polars frame of numbers. A wide one is quicker to fit as one block."""
    return (
        is_from(X, "polars", "DataFrame")
        and X.height >= FEWEST_ROWS
        and 0 < X.width < NARROW_WIDTH
        and all(dtype.is_float() or dtype.is_integer() for dtype in X.dtypes)
        and any(column.to_numpy().dtype == np.float64 for column in X.clear())
    )


class Columns:
    """The X of a fit. Only the columns that are not already one run of float64 are copied."""

    def __init__(self, frame: Any) -> None:
        self._columns = tuple(np.require(column.to_numpy(), np.float64, ["C", "A"]) for column in frame)
        self.shape, self.size = frame.shape, frame.height * frame.width
        for name, column in zip(frame.columns, self._columns, strict=True):
            check_finite("X", column, [name])

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: Any) -> Floats:
        return np.column_stack([column[rows] for column in self._columns])

    def design(self, segments: Segments, *arguments: Any) -> Design:
        """Return the design of these columns."""
        return Design(self._columns, segments, *arguments)
