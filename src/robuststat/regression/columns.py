"""An X whose columns lie apart in memory, as a Polars frame's do. The kernels read them where they are."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from robuststat._core.design import NARROW_WIDTH, Design
from robuststat._core.segments import Segments
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_finite
from robuststat.summary.frames import is_from

FEWEST_ROWS = 20_000  # a copy of fewer takes no memory to speak of
FEWEST_BLOCK_ROWS = 2000  # on average; a frame in smaller chunks is quicker to copy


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
    """The X of a fit. Only the pieces that are not float64 are copied."""

    def __init__(self, frame: Any) -> None:
        self._frame, self.shape, self.size = frame, frame.shape, frame.height * frame.width
        ends = {end for column in frame for end in accumulate(column.chunk_lengths(), initial=0)}
        edges = sorted(ends) if (len(ends) - 1) * FEWEST_BLOCK_ROWS <= len(frame) else [0, len(frame)]
        self._blocks = tuple(
            tuple(np.require(column.to_numpy(), np.float64, ["C", "A"]) for column in frame[start:stop])
            for start, stop in pairwise(edges)
        )
        for name, pieces in zip(frame.columns, zip(*self._blocks, strict=True), strict=True):
            check_finite("X", np.concatenate(pieces) if len(pieces) > 1 else pieces[0], [name])

    def __len__(self) -> int:
        return int(self.shape[0])

    def __getitem__(self, rows: Any) -> Floats:
        return np.column_stack([column.to_numpy() for column in self._frame[rows]]).astype(np.float64)

    def design(self, segments: Segments, *arguments: Any) -> Design:
        """Return the design of these columns."""
        return Design(self._blocks, segments, *arguments)
