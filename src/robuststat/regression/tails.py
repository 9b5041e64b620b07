"""Heavy-tailed noise: reweight more harshly where that clearly cuts the variance without moving the mean."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from robuststat._core import reweighting
from robuststat._core.segments import some
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.linear import LinearSolver
from robuststat.regression.loop import Loop
from robuststat.weights import WeightFunction

HALF_WEIGHT_AT = np.array([2.0, 1.4, 1.0])  # the candidates, in residual sd
LEAST_DF = 40  # fewer residuals cannot show the shape of the noise
GATE = 2.0  # the variance must fall by a share GATE / sqrt(df)
SKEW = 3.0  # if the harsher fit misses the mean by this many standard errors,
SHIFT = 3.0  # its slopes may move by no more than this many times what chance explains
MEAN_CUT = 8.0  # the intercept then averages the residuals within this many sd
TABLE_SIZE = 512
SPAN = 0.12  # psi's slope is a difference over this relative span, so that a step has one too


@lru_cache(maxsize=16)
def profile(function: WeightFunction) -> Floats:
    """Tabulate a weight function and the slope of psi(z) = z v(z), in units of its half-weight point."""
    x = np.arange(TABLE_SIZE + 1.0)
    z = function.half_point * x / np.maximum(TABLE_SIZE - x, 1e-3)
    below, at, above = function(z * np.array([[1 - SPAN], [1], [1 + SPAN]]))
    return np.stack([at, at + (above - below) / (2 * SPAN)], axis=1)


@dataclass(frozen=True)
class Recentring:
    """Where harsher weights were adopted, and the rows whose mean residual sets the intercept there."""

    adopted: Mask
    averaged: Mask
    shift: Floats  # how far the intercept then moved


def _variances(loop: Loop, residuals: Floats, keep: Mask, cuts: Floats, df: Floats, active: Mask) -> Floats:
    """Return what stands for the noise variance when half weight falls at each row of `cuts`."""
    table = profile(loop.settings.function)
    squares, slopes = np.array(
        [
            reweighting.psi_sums(loop.segments, residuals, residuals, keep, 1 / cut, table, active)
            for cut in cuts
        ]
    ).swapaxes(0, 1)
    return squares / df * (loop.segments.sums(None, keep) / np.maximum(slopes, 1e-9)) ** 2


def harshen(loop: Loop, solver: LinearSolver) -> Recentring | None:
    """Run the loop again, more harshly, in the segments that gain by it."""
    start, segments, function = loop.start, loop.segments, loop.settings.function
    # A far row that the start fitted by its leverage alone may have shown itself under the penalty.
    witnesses = keep = start.keep & (np.abs(loop.residuals) <= segments.spread(MEAN_CUT * loop.scale))
    df = start.df
    # A crowd is quieter than the other rows, and would make their noise look like a heavy tail.
    if start.crowd is not None:
        df, witnesses = df - segments.sums(None, keep & start.crowd), keep & ~start.crowd
    df = np.maximum(df, 1)
    active = start.smooth & loop.converged & (df >= np.maximum(LEAST_DF, 2 * solver.fit.dof))
    if not (solver.batch.intercept and some(active)):
        return None
    root = solver.batch.root
    ones = 1.0 if root is None else root  # the intercept's column
    variance = np.maximum(segments.sums(loop.residuals**2, witnesses) / df, 1e-300)
    middle = segments.medians(loop.residuals if root is None else loop.residuals / root, keep)
    centred = loop.residuals - segments.spread(middle) * ones
    cuts = HALF_WEIGHT_AT[:, None] * np.sqrt(variance)
    options = _variances(loop, centred, witnesses, cuts, df, active)
    best = options.argmin(axis=0), np.arange(segments.count)
    active &= options[best] < variance * (1 - GATE / np.sqrt(df))
    if not some(active):
        return None

    def mean(values: Floats, where: Mask) -> Floats:
        size = segments.sums(None, where) if root is None else segments.sums(root * root, where)
        return segments.sums(values * ones, where) / np.maximum(size, 1e-300)

    before = loop.residuals.copy(), loop.weights.copy(), loop.badness.copy(), loop.harshness, loop.fixed
    chosen = segments.spread(active)
    loop.fixed = (
        np.where(keep, np.nan, 0)
        if loop.fixed is None
        else np.where(keep, loop.fixed, np.nan_to_num(loop.fixed))
    )
    np.copyto(loop.residuals, centred, where=chosen)
    del centred
    loop.run(function.half_point * loop.scale / cuts[best], active)

    gain, shift = np.maximum(variance - options[best], 0), loop.residuals - before[0]
    shift -= segments.spread(mean(shift, keep)) * ones
    skewed = np.abs(mean(loop.residuals, keep)) > SKEW * np.sqrt(gain / df)
    biased = skewed & (segments.sums(shift**2, keep) > SHIFT * (solver.fit.dof + 2) * gain)
    undone = active & (biased | ~loop.converged)
    if some(undone):
        np.copyto(loop.weights, before[1], where=segments.spread(undone))
        np.copyto(loop.badness, before[2], where=segments.spread(undone))
        loop.harshness, loop.converged = np.where(undone, before[3], loop.harshness), loop.converged | undone
        solver.solve(loop.weights, undone)
        solver.leverage(loop.weights, undone)
    loop.fixed = before[4]

    # Harsh weights find the mode of skewed noise. The aim is the mean, so the intercept goes back to it.
    adopted = active & ~undone
    off = np.abs(loop.residuals - segments.spread(mean(loop.residuals, keep)) * ones)
    averaged = keep | (~start.far & (off < segments.spread(MEAN_CUT * loop.scale)))
    move = np.where(adopted, mean(loop.residuals, averaged), 0)
    solver.move_intercept(move)
    return Recentring(adopted, averaged, move)
