"""Signs that a fit from the quick start has been captured by bad rows, for the price of a few products."""

import numpy as np

from robuststat.regression.batch import Floats, Mask
from robuststat.regression.impatient.spaces import LinearSpace

STRIKING = 4.0  # standard errors under normality
STEPS = 3  # towards the most skewed direction of X


def _standard(values: Floats, rows: Mask) -> Floats:
    """Return z-scores over these rows, and zeros elsewhere."""
    z = np.where(rows, values - values[rows].mean(), 0)
    return z / (z[rows].std() or 1)


def _has_two_parts(values: Floats, rows: Mask) -> bool:
    """Tell whether these rows' values are skewed, as a small second mode makes them, or flat, as a large."""
    z, count = _standard(values, rows)[rows], rows.sum()
    skewness, flatness = abs(z * z @ z) / count, 3 - np.square(z * z).mean()
    return bool(z.any() and max(skewness / 6**0.5, flatness / 24**0.5) > STRIKING / count**0.5)


def looks_captured(space: LinearSpace, y: Floats, residuals: Floats, kept: Mask) -> bool:
    """Tell whether the kept rows fall into two parts, by their residuals or along some direction of X."""
    if _has_two_parts(residuals, kept):
        return True
    # Some direction is always skewed by chance, so half the rows find it and the others judge it.
    finding = kept & (np.cumsum(kept) % 2 == 0)
    projection = y
    for _ in range(STEPS):
        z = _standard(projection, finding)
        pull = (z + (z * z - 1) * np.sign(z * z @ z)) * finding
        projection = space.scores(space.gradient(pull[None])[0])[0]
    return _has_two_parts(projection, kept & ~finding)
