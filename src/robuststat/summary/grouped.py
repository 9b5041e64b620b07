"""Summaries by group: the rows of each group become one slice."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from robuststat._core.arrays import Array, as_array
from robuststat._core.grouping import Sorter
from robuststat._core.workers import count_workers
from robuststat.summary.arrays import Axis, as_axes, as_weights
from robuststat.summary.driver import Fields, Request
from robuststat.summary.frames import Frame
from robuststat.summary.keys import find_groups
from robuststat.summary.labels import GroupLabels
from robuststat.summary.layouts import plain_weights, refuse, with_missing


class GroupLayout:
    """A vector, or the columns of a matrix or a frame, with the rows in groups."""

    def __init__(
        self, x: Any, frame: Frame | None, axis: Axis, by: Any, weights: Any, workers: int | None = None
    ) -> None:
        self.frame, self.axes = frame, (0,)
        self._sorter: Sorter | None = None
        if frame is None:
            self.values, self.mask = as_array(x)
            if self.values.ndim not in (1, 2):
                raise ValueError(
                    f"With by, x must have one or two dimensions, but has shape {self.values.shape}."
                )
        self.flat = frame.is_series if frame is not None else self.values.ndim == 1
        if axis is not None and as_axes(axis, 2 - self.flat) != (0,):
            raise ValueError(f"by groups the rows, so axis must be 0 or None, got {axis!r}.")
        self.rows = frame.rows if frame is not None else len(self.values)
        self.groups = find_groups(by, self.rows, "by", frame, workers)

        names: list[Any] | None
        skipped: list[Hashable] = []
        if frame is None:
            self.positions = [0] if self.flat else list(range(self.values.shape[1]))
            names = None if self.flat else self.positions
        else:
            taken = {
                *self.groups.positions,
                *([frame.position(weights, "weights")] if isinstance(weights, str) else []),
            }
            others = [j for j in range(len(frame.names)) if j not in taken]
            self.positions = [j for j in others if frame.is_numeric(j)]
            if not self.positions:
                refuse(frame)
            names = None if self.flat else [frame.names[j] for j in self.positions]
            skipped = [frame.names[j] for j in sorted({*others} - {*self.positions})]
        self.labels = GroupLabels(self.groups.keys, names, frame, skipped)

    def columns(self) -> Iterator[tuple[Array, Array | None]]:
        """Yield each column's values and mask, in the order of the rows."""
        for j in self.positions:
            if self.frame is not None:
                yield self.frame.column(j), None
            else:
                part = slice(None) if self.flat else (slice(None), j)
                yield self.values[part], None if self.mask is None else self.mask[part]

    def sorter(self, workers: int | None) -> Sorter:
        """Return what puts a column in the order of the groups."""
        if self._sorter is None:
            self._sorter = Sorter(self.groups.codes, self.groups.count, count_workers(workers, self.rows))
        return self._sorter

    def _weights(self, weights: Any) -> Array:
        frame = self.frame
        if frame is not None and isinstance(weights, str):
            weights = frame.numeric_column(weights, "weights")
        elif frame is not None:
            weights = frame.aligned(weights, "weights", self.positions)
        shape = (self.rows,) if self.flat else (self.rows, len(self.positions))
        weights = np.broadcast_to(as_weights(plain_weights(weights), shape, (0,)), shape)
        return weights.reshape(self.rows, len(self.positions))

    def summarize(self, request: Request, weights: Any = None, rules: Sequence[Any] = ()) -> Fields:
        """Return the requested fields, without labels. `rules` may give each column a rule of its own."""
        sorter, width = self.sorter(request.workers), len(self.positions)
        weights = None if weights is None else self._weights(weights)
        report, parts = request.progress, []
        for i, (values, mask) in enumerate(self.columns()):
            if report:
                request.progress = lambda done, i=i: report((i + done) / width)
            if rules:
                request.rule = rules[i]
            name = "x" if self.labels.columns is None else f"column {self.labels.columns[i]!r} of x"
            hidden, w = (
                None if v is None else sorter.arrange(v)
                for v in (mask, None if weights is None else weights[:, i])
            )
            part = request.run(sorter.arrange(values), hidden, (0,), w, name, sorter.offsets)
            parts.append(with_missing(part))
        if self.flat:
            return parts[0]
        fields = parts[0] if parts else (*request.fields, "missing")
        return {
            field: np.array([part[field] for part in parts]).reshape(width, self.groups.count).T
            for field in fields
        }
