"""The robust start: find a clean core of rows, and grow it to all the rows that agree with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from robuststat._core import concentration
from robuststat._core.design import Design
from robuststat._core.segments import some
from robuststat._core.survey import label_ties
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.disputes import UNSUPPORTED, settle_disputes
from robuststat.regression.far_rows import FarRows
from robuststat.regression.least_squares import LeastSquares
from robuststat.regression.leave_one_out import leave_one_out
from robuststat.regression.small_samples import readmit_chance_rejections
from robuststat.summary.rules import ImpactClipping

CUT = 4.0  # rows are rejected beyond this many normal sd; Student's t widens it when rows are few
MARGIN = 0.5  # the scale is measured this far inside the cut
PREDICTION_CAP = 6.0  # the widest cut for prediction; for inference a cap would add false positives
CAP_ROWS = 8  # with fewer rows the scale is too uncertain for a cap
AGREE = 3.0  # far rows are fitted if their median studentized residual is under this
CLOSE = 2.5  # or else those under this, if they far outnumber those in the shells of the same width beyond
SPARE_ROWS = 5  # a core with fewer may line up by chance, so it takes up to three quarters of the rows
MAX_ROUNDS = 6  # of growth; a borderline row can flip for ever
DECISIVE = 100.0  # deleted leverage from which a row's own label is all that is known about it


@dataclass
class Start:
    """What the reweighting loop starts from. Vectors are flat, or have one entry for each segment."""

    weights: Floats
    keep: Mask  # the rows that define the scale
    far: Mask  # outlying in X, or decisive: no part of the scale, and not judged by influence
    fixed: Floats | None  # the weights that the loop must not change; NaN for the others
    scale: Floats
    cut: Floats  # in units of the scale
    df: Floats
    smooth: Mask  # whether the residuals come from continuous noise, not from ties or an exact fit
    typical: Floats  # 1 for the rows over which a feature's variance is taken
    disputed: Mask | None = None
    crowd: Mask | None = None  # rows at one spot of X, which may have a noise of their own


class Search:
    """Runs the start for every segment of a batch.

    Parameters
    ----------
    fit : LeastSquares
        On the batch's design, or on another basis for it.
    shrink : ndarray of bool
        The segments with so few rows that the search itself needs a ridge penalty.
    predicting : bool
        Whether the aim is prediction, and not inference.
    """

    def __init__(self, batch: Batch, fit: LeastSquares, shrink: Mask, predicting: bool) -> None:
        self.batch, self.fit, self.segments, self.shrink = batch, fit, batch.segments, shrink
        self.rank = (fit.design.scale != 0).sum(1) + float(batch.intercept)
        self.cap = np.where(predicting & (self.segments.sizes >= CAP_ROWS), PREDICTION_CAP, np.inf)
        self.ridge = np.zeros(self.segments.count)

    def run(self) -> Start:
        """Set far rows aside, concentrate on a core, and grow it."""
        rows = FarRows(self.batch, self.rank)
        keep = self._find_core(rows.far, rows.starts)
        if (crowd := rows.crowd_in(keep)) is not None:
            others = FarRows(self.batch, self.rank, crowd)
            core = self._find_core(others.far, others.starts)
            if some(wrong := crowd & self._contradicted(crowd, core, others.far)):
                rows = FarRows(self.batch, self.rank, wrong)
                keep = self._find_core(rows.far, rows.starts)
        start = self._grow(keep, rows, *scale_floor(self.batch, keep, rows.far))
        start.crowd = crowd
        return start

    def _contradicted(self, crowd: Mask, core: Mask, far: Mask) -> Any:
        """Tell where the other rows, grown from their own core, would reject most of a crowd."""
        segments = self.segments
        limits = self._limits(far, scale_floor(self.batch, core, far)[0])
        t, scale = np.empty(segments.total), np.empty(segments.count)
        for _ in range(2):
            self.fit.studentize(core.astype(np.float64), t)
            limits[:, 1] = self.fit.dof
            concentration.grow(segments, np.where(far, np.inf, t), limits, CUT, MARGIN, core, scale, None)
        cut = concentration.student_cut(CUT, self._df(core), self.cap)
        return segments.spread(segments.medians(t, crowd) > cut * scale)

    def _limits(self, far: Mask, floor: Floats) -> Floats:
        """Return the limits of growth, but for the fit's degrees of freedom."""
        limits = np.empty((self.segments.count, 5))
        limits[:, 0] = self._half(self.segments.sizes - self.segments.sums(None, far))
        limits[:, 2], limits[:, 3], limits[:, 4] = self.shrink / 4, floor, self.cap
        return limits

    def _half(self, rows: Floats) -> Floats:
        """Return the size of a core: about half the rows that the parameters leave over."""
        return concentration.core_sizes(rows, self.rank, self.shrink, SPARE_ROWS)

    def _tune_ridge(self, weights: Floats, far: Mask, active: Mask) -> None:
        fit, width = self.fit, self.fit.design.width
        shape = np.diag(np.arange(width) >= self.batch.intercept).astype(np.float64)
        fit.gather(weights, active)
        for index in np.flatnonzero(active).tolist():
            span = self.batch.span(index)
            self.ridge[index] = leave_one_out(
                fit, index, shape, weights[span], weights[span] > 0, far[span]
            ).best
        fit.penalty = self.ridge[:, None, None] * shape

    def _find_core(self, far: Mask, starts: Floats) -> Mask:
        batch = self.batch
        eligible = ~batch.sampled(far)
        rows = batch.sample_segments.sums(None, eligible)
        if some(self.shrink):  # such segments are short, and so sampled whole
            central = np.zeros(self.segments.total)
            central[slice(None) if batch.sample is None else batch.sample] = batch.sample_segments.lowest(
                starts[0], eligible, (0.8 * rows + 0.5) // 1
            )
            self._tune_ridge(central, far, self.shrink)
        design: Design = batch.sampled(self.fit.design)
        core = concentration.concentrate(
            design, batch.sampled(batch.y), eligible, starts, self._half(rows), self.ridge
        )
        if batch.sample is None:
            return core
        keep = np.zeros(self.segments.total, bool)
        keep[batch.sample] = core
        return keep

    def _df(self, keep: Mask) -> Floats:
        rows = self.segments.sums(None, keep)
        return np.maximum(rows - self.fit.dof, rows * self.shrink / 4)

    def _grow(self, keep: Mask, rows: FarRows, floor: Floats, tied: Mask) -> Start:
        fit, segments, count, far = self.fit, self.segments, self.segments.count, rows.far
        limits = self._limits(far, floor)
        t, scale, active = np.empty(segments.total), np.empty(count), np.ones(count, bool)
        barred, plain = far, segments.spread(~self.shrink)
        extreme = far
        for round_ in range(MAX_ROUNDS):
            weights = keep.astype(np.float64)
            if some(active & self.shrink):
                self._tune_ridge(weights, far, active & self.shrink)
            fit.studentize(weights, t, active)
            if some(unsupported := fit.last_leverage > UNSUPPORTED):
                unsupported &= ~keep & ~far & plain
            if round_ == 1 and some(far):
                barred, extreme = self._bar(rows, t / segments.spread(scale), self._df(keep))
            limits[:, 1] = fit.dof
            if some(excluded := barred | unsupported):
                t[excluded] = np.inf
            changed = concentration.grow(segments, t, limits, CUT, MARGIN, keep, scale, active)
            if round_ == 0:
                readmit_chance_rejections(fit, keep, barred, scale, ~self.shrink, self.rank)
            else:
                active = changed > segments.sizes // 1000
                if not some(active):
                    break
        if some(decisive := fit.last_leverage > DECISIVE):
            decisive &= keep & (weights > 0) & plain
        readmit_chance_rejections(fit, keep, barred, scale, ~self.shrink, self.rank)
        barred = barred | (far & ~keep)  # at such leverage, even a small weight has a large say
        del t, weights

        df = self._df(keep)
        cut = concentration.student_cut(CUT, df, self.cap)
        verdict = settle_disputes(
            self.batch, fit, keep, barred, unsupported, scale * cut, scale, ~self.shrink
        )
        fixed = None
        if verdict is not None:
            decisive, df = np.where(verdict.heard, verdict.alone, decisive), self._df(keep)
        if verdict is not None or some(barred) or some(decisive):
            fixed = np.full(segments.total, np.nan)
            fixed[decisive & ~far], fixed[barred] = 1, 0
        weights, disputed = keep.astype(np.float64), None
        if fixed is not None and verdict is not None and some(verdict.disputed):
            disputed = verdict.disputed
            weights[disputed] = fixed[disputed] = verdict.weights
        smooth, typical = ~tied & (scale > floor), weights
        if disputed is not None or some(extreme & keep):
            typical = ((weights > 0) & ~extreme).astype(np.float64)
        return Start(weights, keep, far | decisive, fixed, scale, cut, df, smooth, typical, disputed)

    def _bar(self, rows: FarRows, t: Floats, df: Floats) -> tuple[Mask, Mask]:
        """Return the far rows to bar for good, and the extreme ones. `t` is in units of the scale."""
        limit = concentration.student_cut(AGREE, df, self.cap)
        barred, others = rows.remote.copy(), rows.far.copy()
        if rows.crowd is not None:
            barred, others = barred | rows.crowd, others & ~rows.crowd
        if rows.heavy is not None:
            barred, others = barred | self._vet(t, others & rows.heavy, limit), others & ~rows.heavy
        extreme = others & (self.fit.last_leverage > DECISIVE) & self.segments.spread(~self.shrink)
        # A bad extreme row costs t ** 2 times what a good one gains, so a few must agree closely.
        strict = limit * np.minimum(self.segments.sums(None, extreme) / AGREE, 1)
        return barred | self._vet(t, others & ~extreme, limit) | self._vet(t, extreme, strict), extreme

    def _vet(self, t: Floats, group: Mask, limit: Floats) -> Mask:
        """Return the rows of a group of far ones to bar for good. `t` is in units of the scale.

        The fit says little about a far row, so some bad ones agree with it by chance. They are
        judged together: if most disagree, those that agree are admitted only when they are far
        more than the rows in the next shells make likely.
        """
        segments = self.segments
        if not some(group):
            return group
        doubted = group & segments.spread(segments.medians(t, group) > limit)
        close = doubted & (t <= CLOSE)
        if not some(close):
            return doubted
        chance = segments.sums(None, doubted & (t > CLOSE) & (t <= 5 * CLOSE)) / 4
        return doubted & ~(close & segments.spread(segments.sums(None, close) > 4 * chance + 3))


def scale_floor(batch: Batch, keep: Mask, far: Mask) -> tuple[Floats, Mask]:
    """Return the least credible noise scale, and where ties set it. There the core is replaced.

    Half the rows fit discrete labels exactly, which is no proof that the others are outliers.
    """
    rounding = 1e-9 + 2e-15 * np.abs(batch.label_centre) * batch.label_scale
    mode, gap = label_ties(batch.sample_segments, batch.sampled(batch.labels), batch.sampled(keep))
    floor = np.maximum(rounding, 0.5 * gap * batch.label_scale)
    tied = mode == mode
    for index in tied.nonzero()[0].tolist():
        span = batch.span(index)
        step = np.abs(batch.labels[span] - mode[index])
        noise = noise_about_mode(step, mode[index])
        floor[index] = max(rounding[index], noise * batch.label_scale[index])
        keep[span] = ~far[span] & (step <= CUT * noise)
    return floor, tied


def noise_about_mode(step: Floats, mode: float) -> float:
    """Estimate the noise of labels that mostly equal `mode`, from their distances to it."""
    others = step[step > 0]
    if len(others) == 0 or (len(others) == 1 and not (mode in (0, 1) and others[0] == 1)):
        return 0.0  # a constant, perhaps with one outlier; one event among 0/1 labels is real
    usual = float(np.median(others))
    # The others may have a long tail of their own, as sales do: keep what Impact Clipping keeps.
    return min(max(usual, ImpactClipping(core=0.5).bounds(step)[1] / (CUT / 2)), 100 * usual)
