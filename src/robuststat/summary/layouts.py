"""How an array or a frame divides into slices."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from robuststat._core.arrays import Array, as_array
from robuststat.summary.arrays import Axis, as_axes, as_weights
from robuststat.summary.driver import Fields, Request
from robuststat.summary.frames import Frame, as_frame
from robuststat.summary.labels import FrameLabels, Labels

# Columns shorter than this are copied side by side, at most BATCH_VALUES at a time, because a
# call for each would cost more than the copy.
SHORT_COLUMN = 1 << 15
BATCH_VALUES = 1 << 20

_PLAIN = Labels()


class ArrayLayout:
    """An array, reduced along some axes."""

    __slots__ = ("axes", "labels", "mask", "values")
    frame = None

    def __init__(self, x: Any, axis: Axis, keepdims: bool) -> None:
        self.values, self.mask = as_array(x)
        self.axes = as_axes(axis, self.values.ndim)
        self.labels = Labels(self.axes) if keepdims else _PLAIN

    def summarize(self, request: Request, weights: Any = None) -> Fields:
        """Return the requested fields, without labels."""
        return request.run(self.values, self.mask, self.axes, plain_weights(weights))


class FrameLayout:
    """The numeric columns of a frame, or a series."""

    def __init__(self, frame: Frame, axis: Axis, weights: Any) -> None:
        self.frame = frame
        if isinstance(axis, str):
            axis = {"index": 0, "columns": 1}.get(axis, axis)
        self.axes = (0,) if axis is None else tuple(sorted(as_axes(axis, 1 if frame.is_series else 2)))
        if not self.axes:
            raise ValueError("axis must name at least one axis of a frame or a series.")
        self._weight_column = frame.position(weights, "weights") if isinstance(weights, str) else None
        numeric = {j: frame.is_numeric(j) for j in range(len(frame.names)) if j != self._weight_column}
        self.positions = [j for j, usable in numeric.items() if usable]
        if not self.positions:
            refuse(frame)
        skipped = [frame.names[j] for j, usable in numeric.items() if not usable]
        self.labels: Labels = FrameLabels(frame, self.positions, self.axes, skipped)

    def summarize(self, request: Request, weights: Any = None) -> Fields:
        """Return the requested fields, without labels."""
        frame = self.frame
        if self._weight_column is not None:
            weights = frame.numeric_column(weights, "weights")
        if frame.is_series:
            return request.run(frame.column(0), None, (0,), plain_weights(frame.aligned(weights, "weights")))
        weights = plain_weights(frame.aligned(weights, "weights", self.positions, self.axes == (1,)))
        if self.axes == (0,):
            return self._column_by_column(request, weights)
        if self.axes == (0, 1) and np.shape(weights) == (frame.rows,):
            weights = np.asarray(weights)[:, None]
        return request.run(frame.matrix(self.positions), None, self.axes, weights)

    def _column_by_column(self, request: Request, weights: Any) -> Fields:
        frame, width = self.frame, len(self.positions)
        if weights is not None:
            weights = np.broadcast_to(as_weights(weights, (frame.rows, width), (0,)), (frame.rows, width))
        found: Fields = {}
        report, done = request.progress, 0
        request.progress = None
        for batch, part in self._parts(request, weights, reported=report is not None):
            for field, result in with_missing(part).items():
                found.setdefault(field, np.empty(width, result.dtype))[batch] = result
            done += len(batch)
            if report:
                report(done / width)
        return found

    def _parts(self, request: Request, weights: Any, *, reported: bool) -> Iterator[tuple[list[int], Fields]]:
        """Yield some columns and their results. Long ones that need no copy share a call and its threads."""
        frame, in_place = self.frame, defaultdict(list)
        shares = weights is None and request.nan_policy == "omit" and frame.rows >= SHORT_COLUMN
        shares = shares and not reported  # progress is counted in columns
        for batch in self._batches(request):
            columns = [self.positions[i] for i in batch]
            values = frame.matrix(columns) if len(batch) > 1 else frame.column(columns[0])[:, None]
            if shares and _is_plain_view(values, frame, columns[0]):
                in_place[values.dtype].append((batch[0], values[:, 0]))
                continue
            name = f"column {frame.names[columns[0]]!r} of x"
            yield batch, request.run(values, None, (0,), None if weights is None else weights[:, batch], name)
        for alike in in_place.values():
            places, vectors = map(list, zip(*alike, strict=True))
            yield places, request.run(vectors[0], None, (0,), vectors=vectors)

    def _batches(self, request: Request) -> Iterator[list[int]]:
        """Group the columns that can share a call. One that may have to be named in an error cannot."""
        alone = self.frame.rows >= SHORT_COLUMN or request.nan_policy == "raise"
        step = 1 if alone else BATCH_VALUES // max(self.frame.rows, 1)
        by_dtype = defaultdict(list)
        for i, position in enumerate(self.positions):
            by_dtype[self.frame.dtypes[position]].append(i)
        for same in by_dtype.values():
            for start in range(0, len(same), step):
                yield same[start : start + step]


def _is_plain_view(values: Array, frame: Frame, position: int) -> bool:
    """Tell whether a column's values lie side by side in the frame's own memory."""
    if values.flags.writeable or not (values.flags.c_contiguous and values.flags.aligned):
        return False
    return values.dtype.isnative and np.may_share_memory(values, frame.column(position))


def refuse(frame: Frame) -> None:
    """Raise the error for a frame or a series without numbers."""
    if frame.is_series:
        raise TypeError(
            f"x must hold real numbers, not text, dates or complex numbers; its dtype is {frame.dtypes[0]}."
        )
    kinds = ", ".join(
        f"{name!r} ({dtype})" for name, dtype in zip(frame.names[:5], frame.dtypes, strict=False)
    )
    raise TypeError(f"x has no numeric column; it has {kinds or 'no columns'}.")


def plain_weights(weights: Any) -> Any:
    """Take the labels off weights."""
    frame = None if weights is None else as_frame(weights)
    if frame is None:
        return weights
    if not all(map(frame.is_numeric, range(len(frame.names)))):
        raise TypeError("weights must hold real numbers.")
    return frame.column(0) if frame.is_series else frame.matrix(range(len(frame.names)))


def with_missing(found: Fields) -> Fields:
    """Put "missing" in the place of "size", so that the results of several runs can be joined."""
    if "size" in found:
        found["missing"] = found.pop("size") - found["count"]
    return found
