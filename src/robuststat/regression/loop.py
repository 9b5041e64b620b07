"""The one reweighting loop. It owns badness, weights, scale and convergence; a solver does the fitting."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from robuststat._core import reweighting
from robuststat._core.segments import Segments, some
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.start import Start
from robuststat.weights import WeightFunction

INFLUENCE = 3.0  # standardised influence counts for a third of a studentized residual
# Influence is standardised by the median leverage, but by no less than this. Otherwise every row of
# a small level would look bad, merely because the sample is large.
LEAST_TYPICAL_LEVERAGE = 0.25
STALE = 0.1  # leverage is found again once the weights have moved some row's by this much
LEAST_TOTAL_WEIGHT = 0.5
DAMP_AFTER = 15  # iterations; two rows that accuse each other would take turns for ever


class Solver(Protocol):
    """What the loop needs of a model. Methods work on the `active` segments, or on all for None."""

    segments: Segments

    def solve(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Fit with these weights and return every row's residual, in a buffer that it keeps."""

    def leverage(self, weights: Floats, active: Mask | None = None) -> Floats:
        """Return every row's deleted leverage, ``h / (1 - weights * h)``, in the last fit."""


@dataclass(frozen=True)
class Settings:
    """How the loop weighs and when it stops."""

    function: WeightFunction
    max_iter: int = 100
    tol: float = 1e-4


class Loop:
    """Iteratively reweighted fitting from a start. The solver ends up fitted with `weights`."""

    def __init__(self, solver: Solver, start: Start, settings: Settings) -> None:
        self.solver, self.start, self.settings, self.segments = solver, start, settings, solver.segments
        count = self.segments.count
        self.weights, self.fixed = start.weights.copy(), start.fixed
        self.badness, self.harshness = np.zeros(self.segments.total), np.zeros(count)
        self.n_iter, self.converged = np.zeros(count, np.intp), np.ones(count, bool)
        self.too_harsh = False  # whether most rows ever fell under half weight; only the printed loop asks
        self.residuals = solver.solve(self.weights)
        self.leverage = solver.leverage(self.weights)
        self._calibrate()

    def _calibrate(self) -> None:
        """Set the factors that take the units out of both measures of badness."""
        segments, start = self.segments, self.start
        # Residuals grow or shrink with the penalty, which is no longer the start's.
        ones, scored = np.ones(segments.count), start.keep & ~start.far
        t = reweighting.badness(
            segments, self.residuals, self.weights, self.leverage, ones, None, None, self.badness, None
        )
        squares = segments.sums(np.square(t, out=t), scored) / np.maximum(segments.sums(None, scored), 1)
        self.scale = np.where(
            (squares > 1.1 * start.scale**2)
            | (start.smooth & (squares > 0) & (squares < 0.8 * start.scale**2)),
            np.sqrt(squares),
            start.scale,
        )
        typical = ones * LEAST_TYPICAL_LEVERAGE
        high = self.leverage > LEAST_TYPICAL_LEVERAGE
        if some(high) and some(2 * segments.sums(None, high) >= segments.sizes):
            typical = np.maximum(segments.medians(self.leverage), typical)
        self._surprise = 1 / self.scale
        self._influence = self._surprise / (INFLUENCE * np.sqrt(typical))

    def run(self, harshness: Floats, active: Mask | None = None) -> None:
        """Reweight until the weights settle, going on from where the last run ended."""
        segments, settings = self.segments, self.settings
        active = np.ones(segments.count, bool) if active is None else active.copy()
        self.harshness = np.where(active, harshness, self.harshness)
        started, drift = active.copy(), np.zeros(segments.count)
        for iteration in range(settings.max_iter):
            self.n_iter += active
            reweighting.badness(
                segments, self.residuals, self.weights, self.leverage, self._surprise, self._influence,
                self.start.far, self.badness, active,
            )  # fmt: skip
            z = reweighting.pack(segments, self.badness, self.harshness, active)
            self._adopt(settings.function.weigh(z, segments.workers), iteration, drift, active)
            del z
            if not some(active):
                break
            self._refit(active, drift)
        # Weights that all fell to nothing have settled, but on no fit.
        settled = ~active & (segments.sums(self.weights) >= LEAST_TOTAL_WEIGHT)
        self.converged = np.where(started, settled, self.converged)

    def _adopt(self, proposed: Floats, iteration: int, drift: Floats, active: Mask) -> None:
        """Move to the proposed weights, and retire the segments where nothing moves."""
        step = 1.0 if iteration < DAMP_AFTER or iteration % 2 else 0.5
        reweighting.settle(
            self.segments, self.badness, self.harshness, proposed, self.fixed, self.leverage, self.weights,
            step, self.settings.tol, drift, active,
        )  # fmt: skip

    def _refit(self, active: Mask, drift: Floats) -> None:
        self.solver.solve(self.weights, active)
        stale = drift > STALE
        if some(stale):
            self.solver.leverage(self.weights, stale)
            drift[stale] = 0
