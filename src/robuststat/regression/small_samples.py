"""A guard for regressions with few rows to spare, where some subset always fits suspiciously well."""

import numpy as np
from scipy.special import betainc, gammaln

from robuststat._core.segments import some
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.least_squares import LeastSquares

FEW_DF = 16  # the guard applies under this many residual degrees of freedom, or fewer than parameters
LEVEL = 0.1  # a rejection must be this unlikely on clean data; the union bound makes the true rate far less
HOPELESS = -60.0  # a log-probability from which no larger set of rows comes back


def readmit_chance_rejections(
    fit: LeastSquares, keep: Mask, barred: Mask, scale: Floats, eligible: Mask, rank: Floats
) -> None:
    """Take back rejected rows unless the gain in fit is too large for any subset of that size.

    Rows return one at a time, best first. With k of them on trial the test is F on k rows, times the
    number of ways to pick k; if they pass, they stay. Updates `keep` and `scale` in place.
    """
    segments = fit.segments
    rows = segments.sums(None, keep)
    active = eligible & (rows - rank < np.maximum(FEW_DF, rank))
    if not some(active):
        return
    waiting = ~keep & ~barred
    active &= segments.sums(None, waiting) > 0
    if not some(active):
        return
    trial, t, ones = keep.astype(np.float64), np.zeros(segments.total), np.ones(segments.count)
    fit.studentize(trial, t, active)
    squares, df = segments.sums(fit.residuals**2, keep), rows - fit.dof
    while some(active):
        best = (segments.lowest(t, waiting, ones) > 0) & segments.spread(active)
        trial[best], waiting[best] = 1, False
        fit.studentize(trial, t, active)
        inside = trial > 0
        total, new_squares = segments.sums(None, inside), segments.sums(fit.residuals**2, inside)
        new_df = total - fit.dof
        with np.errstate(divide="ignore", invalid="ignore"):
            ways = gammaln(total + 1) - gammaln(rows + 1) - gammaln(total - rows + 1)
            chance = np.log(betainc(df / 2, (new_df - df) / 2, np.minimum(squares / new_squares, 1))) + ways
            passed = active & ((df < 0.5) | ~(chance < np.log(LEVEL)))
            np.maximum(scale, np.sqrt(new_squares / new_df), out=scale, where=passed & (new_df > 0.5))
        rows, squares, df = np.where(passed, [total, new_squares, new_df], [rows, squares, df])
        keep |= inside & segments.spread(passed)
        active &= (passed | (chance > HOPELESS)) & (segments.sums(None, waiting) > 0)
        active &= segments.sums(None, best) > 0
