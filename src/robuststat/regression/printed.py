"""Algorithm 1 as Greenberg (2016) prints it: the same loop, without any safeguard."""

import numpy as np

from robuststat._core import reweighting
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.loop import Loop, Settings, Solver
from robuststat.regression.start import Start

HARSHNESS_GRID = 1e-6 * 2.0 ** np.arange(41)  # section 3.5; in the reciprocal of y's units


def uniform_start(batch: Batch) -> Start:
    """Start with every row at full weight. The scale is one of y's own units."""
    weights, ones = np.ones(batch.segments.total), np.ones(batch.segments.count)
    return Start(weights, weights > 0, weights < 0, None, batch.label_scale, ones, ones, ones < 0, weights)


class PrintedLoop(Loop):
    """Badness is influence alone, and the weights that the solver sees sum to the number of rows."""

    def __init__(self, solver: Solver, start: Start, settings: Settings) -> None:
        super().__init__(solver, start, settings)
        self.raw_weights = self.weights.copy()

    def _calibrate(self) -> None:
        self.scale = self.start.scale
        self._surprise, self._influence = np.zeros(1), 1 / self.scale

    def _adopt(self, proposed: Floats, iteration: int, drift: Floats, active: Mask) -> None:
        members = self.start.keep
        proposed, rows = proposed * members, np.count_nonzero(members)
        self.too_harsh |= bool(2 * np.count_nonzero(proposed[members] < 0.5) > rows)
        if not proposed.any():
            return  # nothing to normalise: the run ends without converging
        self.raw_weights = proposed
        weights = proposed * (rows / proposed.sum())
        z = reweighting.pack(self.segments, self.badness, self.harshness, active)
        active[0] = (np.abs(weights - self.weights) * np.maximum(z, 1)).max() > self.settings.tol**2
        if active[0]:
            self.weights, drift[0] = weights, np.inf
