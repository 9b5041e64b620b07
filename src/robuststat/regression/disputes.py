"""Coefficients that rest on no more rows than were rejected, as in a small level of a factor.

The core keeps some row of each level, perhaps the wrong one, and that row then vouches for itself. So
such rows get a second hearing, by least absolute deviations, in which the majority wins. Without a
majority all of them return, with weights that match their disagreement: the coefficient is then
their average, its variance is honest, and the other coefficients do not feel them.
"""

from dataclasses import dataclass

import numpy as np

from robuststat._core.design import Design
from robuststat._core.segments import some
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.least_squares import LeastSquares

UNSUPPORTED = 1e7  # deleted leverage of a row that no fitted row says anything about
OUTNUMBERED = 0.9  # rejected rows for each kept one; under 1, as crossed factors blur the count
MAX_STEPS = 200  # each gains a constant factor, and a gross outlier starts many factors away


@dataclass(frozen=True)
class Verdict:
    """The rows that stay in dispute with their weights, and those that decide a coefficient alone."""

    disputed: Mask
    weights: Floats
    heard: Mask
    alone: Mask


def _level_design(batch: Batch) -> Design:
    """Return the columns that can code a factor. Sparse ones count only as zero or not."""
    scale = np.where(batch.sparse | batch.few, batch.scale, 0)
    return batch.design.variant(batch.median, scale, True, None, batch.sparse)


def _outnumbered(levels: LeastSquares, keep: Mask, present: Mask, active: Mask) -> Mask:
    """Mark the rows whose level lost about half its rows or more: leverage is one over a level's size."""
    leverage = []
    for rows in (keep, present):
        levels.solve(rows.astype(np.float64), active)
        leverage.append(levels.design.leverage(levels.factor, np.zeros(len(keep)), active))
    return present & (leverage[0] > (1 + OUTNUMBERED) * leverage[1])


def _least_deviations(fit: LeastSquares, keep: Mask, heard: Mask, scale: Floats) -> Floats:
    """Refit with Huber weights on the rows in `heard`, and return their residuals."""
    part = LeastSquares(fit.design.take(heard), fit.y[heard])
    active = part.segments.sizes > 0
    fit.gather((keep & ~heard).astype(np.float64), active)
    unit, weights = part.segments.spread(scale), np.ones(len(part.y))
    previous = np.full(len(part.y), np.inf)
    for _ in range(MAX_STEPS):
        part.design.gram(weights, part.y, part.gram, part.moment, active)
        part.gram[active] += fit.gram[active]
        part.moment[active] += fit.moment[active]
        size = np.maximum(np.abs(part.solve(None, active)) / unit, 1)
        active = part.segments.sums(None, np.abs(size - previous) > 1e-3 * size) > 0
        if not some(active):
            break
        previous, weights = size, 1 / size
    return part.residuals


def settle_disputes(
    batch: Batch,
    fit: LeastSquares,
    keep: Mask,
    barred: Mask,
    unsupported: Mask,
    reach: Floats,
    scale: Floats,
    eligible: Mask,
) -> Verdict | None:
    """Rehear the rows of outnumbered levels, and update `keep` in place. Return None if there are none."""
    segments = batch.segments
    coding = batch.sparse | batch.few
    if not (some(coding) or some(unsupported)):
        return None
    active = eligible & (coding & (batch.scale > 0)).any(axis=1)
    if not (some(active) or some(unsupported)):
        return None
    present = ~barred
    active &= segments.sums(None, present & ~keep) > 0
    levels = LeastSquares(_level_design(batch), batch.y)
    heard = _outnumbered(levels, keep, present, active) | unsupported
    if not some(heard):
        return None

    residuals = np.zeros(segments.total)
    residuals[heard] = _least_deviations(fit, keep, heard, scale)
    # Such a fit passes through single rows, so each residual carries the noise of two.
    keep[heard] = (np.abs(residuals) <= segments.spread(np.sqrt(2) * reach))[heard]
    active = segments.sums(None, heard) > 0
    disputed = heard & _outnumbered(levels, keep, present, active)
    keep &= ~disputed

    # Each disputed row's variance is the spread of its level about the level's mean.
    spread = LeastSquares(levels.design.take(disputed), residuals[disputed])
    ones = np.ones(len(spread.y))
    squares = spread.solve(ones) ** 2 * (1 + np.minimum(spread.leverage(ones), 1))
    spread.y = squares
    variance = np.maximum(
        squares - spread.solve(ones), squares / spread.segments.spread(spread.segments.sizes)
    )
    with np.errstate(divide="ignore"):
        weights = np.minimum(spread.segments.spread(scale) ** 2 / variance, 1)

    kept = keep.astype(np.float64)
    fit.solve(kept, active)
    return Verdict(disputed, weights, heard, heard & keep & (fit.leverage(kept, active) > 100))
