"""A block of regressions on one X, each with its own rows, in standardised units."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from robuststat._core.design import Design
from robuststat._core.segments import Segments, some
from robuststat._core.survey import survey
from robuststat.summary.statistics import NORMAL_MAD

Floats: TypeAlias = NDArray[np.float64]
Mask: TypeAlias = NDArray[np.bool_]

# The search for a clean core looks at this many rows, or this many for each parameter if that is more.
SAMPLE_ROWS = 1000
SAMPLE_ROWS_PER_PARAMETER = 6
FARTHEST = 1e100  # labels are clamped as the kernels clamp the columns, so that squares stay finite


def sample_size(width: int) -> int:
    """Return the most rows that the search for a core looks at."""
    return max(SAMPLE_ROWS, SAMPLE_ROWS_PER_PARAMETER * width)


def _design(X: Any, *arguments: Any) -> Design:
    return Design(X, *arguments) if isinstance(X, np.ndarray) else X.design(*arguments)


class Batch:
    """The data of one or more regressions. Every per-row vector is flat, one segment after another.

    A user's weights enter as `root`, their square root, which multiplies the rows of `design` and
    `y`. From there on, all rows have the same precision.

    Parameters
    ----------
    X : ndarray of shape (n, p)
        Finite float64 or float32 values. It is only read. With one segment, it may be a `RemoteMatrix`
        or `Columns`.
    labels, precision : ndarray, flat
        Finite labels, and positive weights or None.
    rows : ndarray, flat, optional
        The row of X for each label; by default all rows, in order.
    dropped : ndarray of bool, optional
        Columns to leave out.
    """

    def __init__(
        self,
        X: NDArray[Any],
        labels: Floats,
        segments: Segments,
        *,
        rows: NDArray[np.intp] | None = None,
        precision: Floats | None = None,
        intercept: bool = True,
        dropped: Mask | None = None,
    ) -> None:
        self.X, self.rows, self.labels, self.segments, self.intercept = X, rows, labels, segments, intercept
        self.mean_precision, self.root = np.ones(segments.count), None
        if precision is not None:
            self.mean_precision = segments.sums(precision / segments.spread(segments.sizes))
            self.root = np.sqrt(precision / segments.spread(self.mean_precision))

        self.sample = self._draw_sample()
        self.sample_segments, sample_rows = segments, rows
        if self.sample is not None:
            self.sample_segments = Segments(segments.sums(None, self.sample), segments.workers)
            self._sampled_rows = np.flatnonzero(self.sample)
            sample_rows = self._sampled_rows if rows is None else rows[self._sampled_rows]
        if not isinstance(X, np.ndarray):
            X, sample_rows = X[slice(None) if sample_rows is None else sample_rows], None
        self.median, spread, self.sparse, self.few = survey(X, self.sample_segments, sample_rows)
        self.centre, self.scale = self._units(self.median, spread)
        self.mad = spread * NORMAL_MAD
        inverse = 1 / np.where(spread > 1e-300, spread, np.inf)
        self.far_scale, self.sparse_scale = inverse * ~self.sparse, inverse * self.sparse
        if dropped is not None:
            self.drop(dropped)

        median, spread = survey(self.sampled(labels)[:, None], self.sample_segments, None)[:2]
        self.label_median, self.label_spread = median[:, 0], np.where(spread > 0, spread, 1.0)[:, 0]
        self.label_centre, self.label_scale = (unit[:, 0] for unit in self._units(median, spread))
        self.y = self.standardized(labels)
        if self.root is not None:
            self.y *= self.root

    def _units(self, median: Floats, spread: Floats) -> tuple[Floats, Floats]:
        """Return what to subtract, and what to multiply by."""
        if some(constant := ~(spread > 1e-300)):
            spread = np.where(constant, np.maximum(np.abs(median), 1), spread)
        if self.intercept:
            return median, 1 / spread
        return np.zeros_like(median), 1 / np.hypot(median, spread)

    def standardized(self, labels: Floats) -> Floats:
        """Put labels in the units of `y`, without the weights."""
        with np.errstate(over="ignore"):
            y = labels - self.segments.spread(self.label_centre)
            y *= self.segments.spread(self.label_scale)
        return y.clip(-FARTHEST, FARTHEST, out=y)

    def drop(self, columns: Mask) -> None:
        """Leave more columns out; `columns` has a row for each segment, or one for all."""
        self.scale, self.far_scale, self.sparse_scale = (
            np.where(columns, 0, scale) for scale in (self.scale, self.far_scale, self.sparse_scale)
        )
        vars(self).pop("design", None)

    @cached_property
    def design(self) -> Design:
        """The standardised design."""
        return _design(self.X, self.segments, self.rows, self.centre, self.scale, self.intercept, self.root)

    @property
    def width(self) -> int:
        """The number of parameters."""
        return int(self.X.shape[1] + self.intercept)

    def sampled(self, values: Any) -> Any:
        """Return the sample's part of a flat vector, or of a design."""
        if self.sample is None:
            return values
        return values[self._sampled_rows] if isinstance(values, np.ndarray) else values.take(self.sample)

    def span(self, index: int) -> slice:
        """Locate one segment in the flat vectors."""
        return slice(*self.segments.offsets[index : index + 2])

    def _draw_sample(self) -> Mask | None:
        """Take evenly spaced ranks of the labels, so that neither row order nor units matter."""
        limit = sample_size(self.width)
        if self.segments.total <= limit or not (long := np.flatnonzero(self.segments.sizes > limit)).size:
            return None
        sample = np.ones(self.segments.total, bool)
        for index in long.tolist():
            span = self.span(index)
            y = self.labels[span]
            ranks = ((np.arange(limit) + 0.5) * (len(y) / limit)).astype(np.intp)
            order = np.argsort(y)
            if any((y[order[ranks]] == y[order[(ranks + step) % len(y)]]).any() for step in (-1, 1)):
                place = np.r_[0, np.cumsum(np.diff(y[order]) != 0)]
                order = order[np.argsort(place + self._fingerprints(span)[order])]
            sample[span] = False
            sample[span][order[ranks]] = True
        return sample

    def _fingerprints(self, span: slice) -> Floats:
        """Give each row of X a number in [0, 1) that looks random, and depends on its values alone."""
        rows = None if self.rows is None else self.rows[span]
        size, width = span.stop - span.start, self.X.shape[1]
        plain = _design(
            self.X, Segments([size], self.segments.workers), rows, np.zeros(width), np.ones(width), False
        )
        bits = plain.residuals(np.sqrt(np.arange(2.0, width + 2)), None, np.empty(size)).view(np.uint64)
        return ((bits ^ bits >> 32) * np.uint64(0x9E3779B97F4A7C15) >> 11) / 2.0**53
