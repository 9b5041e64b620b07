"""Skewed noise: how far the intercept may be from the mean because a real tail lost its weight.

The far end of a long tail cannot be told from outliers, so it stays rejected. That moves no slope, but it
leaves a bias in the intercept that does not shrink as rows are added.
"""

import numpy as np

from robuststat._core.segments import some
from robuststat.regression.batch import Floats
from robuststat.regression.fitting import Outcome

# The kept residuals are skewed from this many standard errors or, as few rows prove little, this skewness.
SIGNIFICANT, SKEWED = 2.0, 0.3
LEAP, LEAPS = 3.0, 4  # a tail goes on to residuals this many times its last one, this many times over
# What lies beyond a residual c sums to at most this many times c for each row between c / 2 and c.
# That allows for a Pareto tail of index 1.4.
HEAVIEST = 2.0
QUANTILE = 1.645  # the allowance suffices for intervals of 90% and over


def allow_for_tail(outcome: Outcome, variance: Floats) -> Floats:
    """Raise each intercept's variance, until its interval holds the one in which a skewed tail counts."""
    loop, start, batch = outcome.loop, outcome.start, outcome.solver.batch
    segments, residuals = batch.segments, outcome.solver.fit.residuals
    if loop is None or not batch.intercept:
        return variance
    kept = residuals * (start.keep & ~start.far)
    rows, powers = np.maximum(segments.sums(None, start.keep), 1), kept * kept
    second = segments.sums(powers) / rows
    third = segments.sums(np.multiply(powers, kept, out=powers))
    least = np.minimum(SIGNIFICANT * np.sqrt(6 * rows), SKEWED * rows) * second**1.5
    skewed = start.smooth & (np.abs(third) > least)
    if not some(skewed):
        return variance

    def largest(values: Floats) -> Floats:
        return np.maximum.reduceat(values, segments.offsets[:-1])

    side = segments.spread(np.sign(third))
    height = residuals * side * ~start.far
    edge = reach = largest(kept * side)
    for _ in range(LEAPS):
        reach = largest(height * (height <= segments.spread(LEAP * reach)))
    counted, moved = loop.weights, outcome.recentring
    if moved is not None:
        counted = np.where(segments.spread(moved.adopted), moved.averaged, counted)
    lost = height * (1 - counted) * (1 if batch.root is None else batch.root)
    lost *= np.abs(height) <= segments.spread(reach)  # on both sides, as the short tail offsets the long
    skewed &= segments.sums(None, (lost > 0) & (counted < 0.5)) > 0
    shoulder = segments.sums(None, kept * side > segments.spread(edge / 2))
    bias = segments.sums(lost).clip(0, HEAVIEST * shoulder * edge) / segments.sizes
    scatter = np.minimum(segments.sums(lost * lost) / segments.sizes**2, bias**2)
    return np.where(skewed & (bias > 0), (np.sqrt(variance + scatter) + bias / QUANTILE) ** 2, variance)
