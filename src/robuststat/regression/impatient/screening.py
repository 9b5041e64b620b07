"""The reweighting loop for a solver whose residuals are held-out ones, and whose every fit is dear."""

import numpy as np

from robuststat._core import concentration
from robuststat._core.segments import Segments
from robuststat._core.survey import label_ties
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.loop import Loop, Settings, Solver
from robuststat.regression.start import CUT, MARGIN, PREDICTION_CAP, Start, noise_about_mode

# Weights are adopted, and the descent is repeated, only if they change the weighted squared error, or the
# total weight, by this share. The default weight function takes 2% off normal noise.
WORTH_A_FIT = 0.05
LEAST_SCALE = 1e-6  # as a share of the labels' spread; the descent is no more exact
LEAST_WEIGHT = 0.01  # less is none: a tiny weight on a huge label would still pull
MAX_FITS = 30


def least_scale(y: Floats) -> float:
    """Return the least credible noise: discrete labels are no outliers for missing the commonest one."""
    distance = np.abs(y - np.median(y))
    (mode,), (gap,) = label_ties(Segments([len(y)], 1), y, distance <= np.median(distance))
    return 0.5 * gap if np.isnan(mode) else noise_about_mode(np.abs(y - mode), mode)


def noise(residuals: Floats, floor: float) -> tuple[float, float]:
    """Return the scale of the residuals up to their first gap, and how many such scales are too far."""
    rows, scale, cap = len(residuals), np.empty(1), np.full(1, PREDICTION_CAP)
    limits = np.array([[min(max(rows // 2 + 1, 6), rows), 1, 0.25, floor, PREDICTION_CAP]])
    keep = np.zeros(rows, bool)
    concentration.grow(Segments([rows], 1), np.abs(residuals), limits, CUT, MARGIN, keep, scale, None)
    return float(scale[0]), float(
        concentration.student_cut(CUT, np.array([max(keep.sum() - 1.0, 1)]), cap)[0]
    )


class Screening(Loop):
    """Reweights by held-out residuals. Their scale is measured anew after each fit, as they shrink."""

    def __init__(
        self, solver: Solver, weights: Floats, far: Mask, barred: Mask, floor: float, settings: Settings
    ) -> None:
        self.floor, unknown = max(floor, LEAST_SCALE), np.full(1, np.nan)
        self.barred = barred
        start = Start(
            weights, ~far & ~barred, far, None, unknown, unknown, unknown, np.ones(1, bool), weights
        )
        super().__init__(solver, start, settings)

    def _calibrate(self) -> None:
        scale, cut = noise(self.residuals[self.start.keep], self.floor)
        self.scale = np.array([scale])
        self._surprise = self._influence = CUT / cut / self.scale

    def _adopt(self, proposed: Floats, iteration: int, drift: Floats, active: Mask) -> None:
        # At great leverage even a small weight has a large say, so a far row is either in or out.
        proposed = np.where(self.start.far, proposed > 0.9, proposed) * ~self.barred
        proposed[proposed < LEAST_WEIGHT] = 0
        if iteration >= 4:  # borderline rows would come and go for ever
            proposed = np.minimum(proposed, self.weights)
        moved, squares = np.abs(proposed - self.weights), np.square(self.residuals / self.scale)
        budget = WORTH_A_FIT * self.weights.sum()
        admitted = iteration == 0 and (self.start.far & (proposed > self.weights)).sum() > budget / 10
        if proposed.any() and (admitted or max(moved @ squares, moved.sum()) > budget):
            self.weights[:] = proposed
        else:
            active[:] = False

    def _refit(self, active: Mask, drift: Floats) -> None:
        self.solver.solve(self.weights)
        self._calibrate()
