"""The robust start of a kernel fit: which rows may steer the tuning, and the scale of their noise.

A flexible model has no core of half the rows, because the other half may be where the curve bends. So rows
are set aside only on evidence: an extreme label that the curve does not lead to, or one that its neighbours
contradict.
"""

import numpy as np

from robuststat._core import concentration, reweighting
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.far_rows import FAR
from robuststat.regression.kernel.peaks import find_peaks
from robuststat.regression.kernel.similarity import Gram, Rows, evenly
from robuststat.regression.loop import Solver
from robuststat.regression.start import AGREE, CUT, DECISIVE, MARGIN, PREDICTION_CAP, Start, scale_floor
from robuststat.summary.statistics import NORMAL_MAD

NEIGHBOURS = 11
RISE = 4.0  # a peak's labels grow by at most this factor from row to row
FLANK = 3  # most of this many nearest rows must be as high
# A plateau of labels is real within this many robust sd of the median: the second figure, if it has
# this share of the rows.
PLATEAU_REACH, PLATEAU_SHARE = (50.0, 1000.0), 0.1
PASSES = 10  # of Hampel's filter
REFERENCE_ROWS = 4000  # neighbours are sought among this many
ROUGH = 2.0  # where the neighbours' residuals are this many times the scale, they set the scale
LEAST_SCALE = 1e-4  # of the labels' spread: smaller residuals are the kernel's error, not the labels'
REMOTE = 1e4  # times the usual norm in feature space, from which a row drowns the others in rounding
HEAVY = 2.0  # rows this many times as precise, in sd, as the median one have a say in the scale,
HEAVY_ROWS = 5  # if there are this many


def studentized(solver: Solver, weights: Floats) -> tuple[Floats, Floats]:
    """Fit, and return each row's studentized deleted residual and its deleted leverage."""
    residuals, leverage = solver.solve(weights), solver.leverage(weights)
    t = np.empty(len(weights))
    reweighting.badness(solver.segments, residuals, weights, leverage, np.ones(1), None, None, t, None)
    return t, leverage


def doubt(labels: Floats, trusted: Floats, leverage: Floats) -> Floats:
    """Return factors for badness, so that a label far beyond the trusted ones cannot hide in a gap in X."""
    low, high = trusted.min(), trusted.max()
    wild = (labels < low - (high - low)) | (labels > high + (high - low))
    return np.where(wild, np.sqrt(np.maximum((1 + leverage) / DECISIVE, 1)), 1)


class Screen:
    """Holds the rows to `keep`: first without a model, and then revised against each tuned one."""

    def __init__(self, gram: Gram, batch: Batch) -> None:
        self.gram, self.batch = gram, batch
        labels, size = batch.standardized(batch.labels), len(gram)
        self._labels, self._reference = labels, evenly(size, REFERENCE_ROWS)
        self._count = min(NEIGHBOURS, (size - 1) // 2)

        norm = np.sqrt(np.abs(gram.diagonal))
        usual = np.median(norm)
        self._far = norm > max(2 * usual, usual + FAR * np.median(np.abs(norm - usual)) / NORMAL_MAD)
        self._far &= usual > 0
        self.remote = self._far & (norm > REMOTE * usual)

        distance = np.abs(labels - np.median(labels))
        plausible = distance <= np.median(distance)
        floor, tied = scale_floor(batch, plausible, np.zeros(size, bool))
        self._floor = max(floor[0], LEAST_SCALE * batch.label_spread[0] * batch.label_scale[0])
        spread = max(float(np.median(distance)) / NORMAL_MAD, self._floor)
        if not tied[0]:
            plausible = distance <= CUT * spread
        self._credible = plausible & ~self._far if (plausible & ~self._far).any() else plausible
        if self._count >= FLANK:
            self._climb_peaks(labels - np.median(labels), spread)
            for _ in range(PASSES):
                contradicted = self._contradicted()
                self._credible[contradicted] = False
                if len(contradicted) <= len(self._reference) // 200:
                    break
            near = self._reference[~self._far[self._reference]]
            suspects, credible = near[~self._credible[near]], near[self._credible[near]]
            self._credible[find_peaks(gram, labels, suspects, credible, self._count)] = True
        self.keep, self.disputed = self._credible.copy(), np.zeros(size, bool)

    def _climb_peaks(self, height: Floats, spread: float) -> None:
        """Credit extreme labels that the nearest rows share, on a plateau or up a gradual rise."""
        rows = np.flatnonzero(~self._credible & ~self._far)
        # A wide neighbourhood bridges chance gaps between rows.
        around = self.gram.neighbours(rows, self._reference, min(3 * self._count, len(self._reference) - 1))
        share = height[around] / height[rows, None]
        in_step = (share > 1 / RISE) & (share < RISE)
        supported = 2 * in_step[:, :FLANK].sum(axis=1) > FLANK
        level = in_step[:, : self._count].mean(axis=1) > 2 / 3
        reach = PLATEAU_REACH[int(level.sum() > PLATEAU_SHARE * len(height))] * spread
        self._credible[rows[level & (np.abs(height[rows]) < reach)]] = True
        for _ in range(len(self._reference)):
            reached = supported & (in_step & self._credible[around]).any(axis=1) & ~self._credible[rows]
            if not reached.any():
                break
            self._credible[rows[reached]] = True

    def _contradicted(self) -> Rows:
        """Return the rows whose labels are far from their neighbours' median (Hampel's filter)."""
        labels, reference = self._labels, self._reference[self._credible[self._reference]]
        if len(reference) <= self._count:
            return reference[:0]
        around = labels[self.gram.neighbours(reference, reference, self._count)]
        middle = np.median(around, axis=1)
        off, local = np.abs(labels[reference] - middle), np.median(np.abs(around - middle[:, None]), axis=1)
        return reference[off > CUT * np.maximum(np.maximum(local, np.median(off)) / NORMAL_MAD, self._floor)]

    def _least_scale(self, t: Floats) -> float:
        """Weights may express importance and not precision. Then the heavy rows set the scale."""
        root = self.batch.root
        if root is None or np.count_nonzero(heavy := root > HEAVY * np.median(root)) < HEAVY_ROWS:
            return float(self._floor)
        return float(max(self._floor, np.median(t[heavy]) / NORMAL_MAD))

    def _excused(self, solver: Solver, suspects: Mask, t: Floats, scale: float, cut: float) -> Mask:
        """Mark the suspects whose neighbours miss as widely: at a jump, a sharp peak, or louder noise."""
        excused = np.zeros_like(suspects)
        rows, others = np.flatnonzero(suspects), self.keep & ~suspects
        if not (rows.size and others.any() and self._count >= FLANK):
            return excused
        around = self.gram.neighbours(rows, self._reference, self._count)

        def agree(t: Floats) -> Mask:
            local = np.median((t * self._credible)[around], axis=1) / NORMAL_MAD
            return (local > ROUGH * scale) & (t[rows] <= cut * local)

        excused[rows] = agree(t)
        if (excused & self.keep).any():  # a suspect in the fit may itself be why its neighbours miss
            excused[rows] &= agree(studentized(solver, others.astype(np.float64))[0])
        return excused

    def revise(self, solver: Solver) -> Start:
        """Fit the rows kept so far, keep those that agree with the fit, and return the start they make."""
        size, before = len(self.keep), self.keep
        t, leverage = studentized(solver, before.astype(np.float64))
        factor = doubt(self._labels, self._labels[before], leverage)
        t *= factor
        dof = (leverage / (1 + leverage))[before].sum()
        keep, scale, cap = before.copy(), np.empty(1), np.array([PREDICTION_CAP])
        limits = np.array([size // 2 + 1, dof, 0.25, self._least_scale(t), PREDICTION_CAP])
        concentration.grow(solver.segments, t, limits, CUT, MARGIN, keep, scale, None)
        df = np.array([max(keep.sum() - dof, keep.sum() / 4)])
        cut = concentration.student_cut(CUT, df, cap)

        suspects = (t > (cut - 1) * scale) & ~self._far & (factor == 1)
        excused = self._excused(solver, suspects, t, scale[0], cut[0])

        # The fit says little about rows far out in feature space, so they are judged together.
        barred = self.remote | self.disputed | (~keep & ~excused & (self._far | (factor > 1)))
        if self._far.any() and np.median(t[self._far]) > AGREE * scale[0]:
            barred |= self._far
        if (keep := (keep | excused) & ~barred).any():
            self.keep = keep
        else:
            barred[:] = False
        weights, fixed = self.keep.astype(np.float64), np.where(barred, 0, np.where(excused, 1, np.nan))
        # All rows count as far, so none is judged by influence: under a local kernel a lone row is no fault.
        return Start(weights, self.keep, np.ones(size, bool), fixed, scale, cut, df, scale < 0, weights)
