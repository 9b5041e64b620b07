"""The solver for linear models with a quadratic penalty."""

from dataclasses import dataclass

import numpy as np

from robuststat._core.design import Design
from robuststat.penalties import Penalty
from robuststat.regression.batch import FARTHEST, Batch, Floats, Mask
from robuststat.regression.least_squares import LeastSquares
from robuststat.regression.leave_one_out import TuningCurve, leave_one_out, strengths
from robuststat.regression.light_rows import defer_to_heavy_rows
from robuststat.regression.row_span import RowSpan
from robuststat.regression.start import Search, Start

WIDE = 1.5  # columns for each row, from which a diagonal penalty is solved in the span of the rows
MAX_WIDTH = 20_000  # each of the normal equations' several matrices then takes 3.2 GB
MAX_STRETCH = 1e3  # of one wide column over another, as far as the grid of strengths follows it
POWER_ALPHAS = np.logspace(-3, 2, 21)  # for a penalty that grows as a power of alpha


@dataclass(frozen=True)
class Shrinkage:
    """A user's penalty.

    `units` names what it applies to: the coefficients of features of unit "sd", of unit "mad", or "raw".
    """

    penalty: Penalty
    units: str = "sd"
    prior: Floats | None = None
    base: Floats | None = None  # what a penalty that uses no data builds, if that is already known


def check_width(width: int) -> None:
    """Refuse normal equations that could not be held."""
    if width > MAX_WIDTH:
        raise ValueError(
            f"X gives {width:,} unknowns; the limit is {MAX_WIDTH:,}. More columns need at most that many "
            "rows and a diagonal penalty."
        )


class LinearSolver:
    """Ridge, generalized ridge and least squares, for every segment of a batch.

    With many more columns than rows it fits, in their place, as many as span the rows.
    """

    def __init__(self, batch: Batch, shrinkage: Shrinkage | None) -> None:
        self.batch, self.segments, self.shrinkage = batch, batch.segments, shrinkage
        count, columns = batch.scale.shape
        self._is_wide = count == 1 and shrinkage is not None and columns > WIDE * self.segments.total
        self._unit = np.ones((count, columns))  # of each standardised column, for the penalty
        self._bases: list[Floats] = []
        self._prior = np.zeros((count, batch.width))
        self._span: RowSpan | None = None
        self.alpha = np.zeros(count)
        self.short = self.segments.sizes <= 2 * batch.width  # too few rows to judge without a penalty
        self._y = batch.y
        if self._is_wide:
            self._span_rows(np.ones(columns), self._unit[0])
            self._span = None  # these columns serve only the start, which needs no way back
        else:
            check_width(batch.width)
            self.fit = LeastSquares(batch.design, batch.y)

    def start(self, penalised: bool, predicting: bool) -> Start:
        """Find a clean core and the rows that agree with it."""
        start = Search(self.batch, self.fit, penalised & self.short, predicting).run()
        self.fit.penalty = None
        return defer_to_heavy_rows(self.batch, self.fit, start, predicting)

    def solve(self, weights: Floats, active: Mask | None = None) -> Floats:
        return self.fit.adjust(weights, active)

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        return self.fit.leverage(weights, active)

    def move_intercept(self, shift: Floats) -> None:
        """Raise each segment's fitted values."""
        self.fit.coef[:, 0] += shift
        self.fit.design.residuals(self.fit.coef, self.fit.y, self.fit.residuals)

    def build_penalty(self, weights: Floats, members: Floats | None = None) -> None:
        """Shape the penalty from the rows with these weights. Columns take their sd over `members`."""
        shrinkage, batch = self.shrinkage, self.batch
        if shrinkage is None:
            return
        if shrinkage.prior is not None and self._y is batch.y:
            np.divide(
                shrinkage.prior * batch.label_scale[:, None], batch.scale,
                out=self._prior[:, batch.intercept :], where=batch.scale > 0,
            )  # fmt: skip
            self._y = self.fit.y = batch.design.residuals(self._prior, batch.y, np.empty_like(batch.y))
        self._span = None  # as large as X, and made anew below or by set_alpha
        self._unit = self._units(shrinkage.units, weights if members is None else members)
        penalty, empty = shrinkage.penalty, np.empty(0)
        if penalty.uses_data:
            self._bases = [penalty.build(*self._penalty_data(k, weights)) for k in range(self.segments.count)]
        elif shrinkage.base is not None:
            self._bases = [shrinkage.base]
        else:
            self._bases = [penalty.build(np.empty((0, batch.X.shape[1])), empty, empty)]
        if self._is_wide and self._bases[0].ndim == 2:
            check_width(batch.width)
            self._is_wide, self.fit = False, LeastSquares(batch.design, self._y)
        if self._is_wide and penalty.linear:
            self._span_rows(self._bases[0], self._unit[0])

    def _units(self, kind: str, weights: Floats) -> Floats:
        batch = self.batch
        if kind == "raw":
            return np.where(batch.scale > 0, np.minimum(batch.scale, FARTHEST), 1)
        if kind == "mad":
            return np.where(batch.sparse, 1, batch.mad * batch.scale + (batch.scale == 0))
        if self._is_wide:
            rows = batch.design.dense(0)
            moments = (
                np.einsum("i,ij,ij->j", weights, rows, rows),
                np.einsum("i,i,ij->j", weights, rows[:, 0], rows),
            )
            squares, sums = (moment[None] for moment in moments)
        else:
            self.fit.gather(weights)
            squares, sums = self.fit.gram.diagonal(axis1=1, axis2=2), self.fit.gram[:, 0]
        if batch.intercept:
            total = np.maximum(sums[:, :1], 1e-300)
            squares = squares[:, 1:] / total
            variance = squares - (sums[:, 1:] / total) ** 2
        else:
            total = self.segments.sums(weights if batch.root is None else weights * batch.root**2)
            variance = squares = squares / np.maximum(total[:, None], 1e-300)
        return np.sqrt(np.where(variance > 1e-12 * squares, variance, 1.0))

    def _penalty_data(self, index: int, weights: Floats) -> tuple[Floats, Floats, Floats]:
        """Return a segment's columns in the penalty's units, its labels, and its overall weights."""
        batch, span = self.batch, self.batch.span(index)
        X, weights = batch.design.dense(index)[:, batch.intercept :], weights[span]
        if batch.root is not None:
            X /= batch.root[span, None]
            weights = weights * batch.root[span] ** 2
        X /= self._unit[index]
        if batch.intercept:
            X -= np.einsum("i,ij->j", weights, X) / weights.sum()
        return X, batch.labels[span], weights * batch.mean_precision[index]

    def _span_rows(self, diagonal: Floats, unit: Floats) -> None:
        """Change to columns in which this diagonal penalty is ridge, and that are no more than the rows."""
        batch, self._span = self.batch, None
        X = batch.design.variant(batch.centre, batch.scale, False).dense(0)
        free = diagonal == 0
        check_width(len(X) + int(free.sum()))
        stretch = np.where(free, 0, 1 / (unit * np.sqrt(np.where(free, 1, diagonal))))
        self._span = RowSpan(X, stretch, free, self.segments.workers)
        columns = self._span.columns
        zeros = np.zeros((1, columns.shape[1]))
        design = Design(columns, self.segments, None, zeros, zeros + 1, batch.intercept, batch.root)
        used = stretch[(stretch > 0) & (batch.scale[0] > 0)]
        ratio = min(used.max() / used.min(), MAX_STRETCH) if used.size else 1
        self.fit = LeastSquares(design, self._y, ratio**2)

    def _in_working_units(self, bases: list[Floats]) -> Floats:
        """Return each segment's penalty on the parameters that are fitted, the intercept included."""
        width, first = self.fit.design.width, int(self.batch.intercept)
        penalty, unit = np.zeros((self.segments.count, width, width)), self._unit
        diagonal = penalty.reshape(len(penalty), -1)[:, :: width + 1][:, first:]
        precision = self.batch.mean_precision[:, None]
        if self._span is not None:
            diagonal[:, : self._span.size] = bases[0] / precision
        elif all(base.ndim == 1 for base in bases):
            diagonal[:] = np.array(bases) * unit**2 / precision
        else:
            penalty[:, first:, first:] = [np.diag(base) if base.ndim == 1 else base for base in bases]
            penalty[:, first:, first:] *= unit[:, :, None] * (unit / precision)[:, None]
        return penalty

    def _shape(self) -> Floats:
        return self._in_working_units([np.ones(1)] if self._span is not None else self._bases)

    def set_alpha(self, alpha: Floats) -> None:
        """Give the penalty that was built a strength in each segment."""
        self.alpha = alpha
        if self.shrinkage is None:
            return
        penalty = self.shrinkage.penalty
        if penalty.linear:
            self.fit.penalty = shape = self._shape()
            np.multiply(shape, alpha[:, None, None], out=shape, where=shape < np.inf)
            return
        bases = [penalty.at(self._bases[k % len(self._bases)], a) for k, a in enumerate(alpha)]
        if self._is_wide:
            self._span_rows(bases[0], self._unit[0])
            bases = [np.ones(1)]
        self.fit.penalty = self._in_working_units(bases)

    def alphas(self, weights: Floats, per_decade: int) -> Floats:
        """Return the strengths worth trying for the first segment."""
        if self.shrinkage is None or not self.shrinkage.penalty.linear:
            return POWER_ALPHAS[:: 4 // per_decade]
        self.fit.gather(weights)
        return strengths(self.fit, 0, self._shape()[0], weights, per_decade)[0]

    def tune(self, start: Start) -> list[TuningCurve]:
        """Return each segment's leave-one-out errors on the start's rows. The penalty must be linear."""
        self.fit.gather(start.weights)
        curves = []
        for index, shape in enumerate(self._shape()):
            span = self.batch.span(index)
            curves.append(
                leave_one_out(self.fit, index, shape, start.weights[span], start.keep[span], start.far[span])
            )
        return curves

    def coefficients(self) -> tuple[Floats, Floats]:
        """Return each segment's intercept and slopes, in the user's units."""
        batch, first = self.batch, int(self.batch.intercept)
        slopes = self.fit.coef[:, first:]
        if self._span is not None:
            slopes = self._span.lift(slopes[0])[None]
        slopes = (slopes + self._prior[:, first:]) * batch.scale / batch.label_scale[:, None]
        if not first:
            return np.zeros(len(slopes)), slopes
        at_centre = batch.label_centre + self.fit.coef[:, 0] / batch.label_scale
        return at_centre - (batch.centre * slopes).sum(1), slopes
