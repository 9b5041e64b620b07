"""The centres and spreads of the columns of X, and the rows that lie far from the rest."""

from typing import Any

import numpy as np
from scipy import sparse

from robuststat._core.segments import Segments
from robuststat._core.survey import survey
from robuststat.regression.batch import FARTHEST, Floats, Mask
from robuststat.regression.far_rows import FAR_SPARSE, REMOTE
from robuststat.regression.impatient import tiles
from robuststat.regression.impatient.losses import ratio
from robuststat.summary.statistics import NORMAL_MAD

# The rough units come from at least this many rows, and from more while they fit in this many values.
SURVEY_ROWS, SURVEY_CELLS = 63, 1 << 15
FAR = 5.0  # the robust z-score of a far row's distance from the centre
FAR_VALUE = 7.0  # it must also be as far as a usual row with one value of this many sd


class Columns:
    """Measures X in rough, robust units, so that neither offsets nor huge values spoil the sums.

    Attributes
    ----------
    far, remote : ndarray of bool
        The rows that must prove themselves, and those among them that would drown the rest in rounding.
    """

    def __init__(self, X: Any, weights: Floats, screen: bool) -> None:
        self.X, used = X, weights > 0
        self.origin, spread = _sparse_units(X, used) if sparse.issparse(X) else _dense_units(X, used)
        self.inverse = 1 / np.where(spread > 1e-300, spread, 1)
        self._weights = weights
        self._moments, squares = self._scan(weights)
        self.far = self.remote = np.zeros(len(weights), bool)
        if screen:
            distance = np.sqrt(squares)
            usual = distance[used & (distance > 0)]
            middle = np.median(usual) if usual.size else 0.0
            width = np.median(np.abs(usual - middle)) / NORMAL_MAD if usual.size else 0.0
            self.far = distance > max(middle + FAR * width, np.hypot(middle, FAR_VALUE))
            self.remote = self.far & (distance > REMOTE)

    def _scan(self, weights: Floats) -> tuple[Floats, Floats]:
        """Return each column's weighted mean and mean square, and each row's sum of squares."""
        (rows, columns), share = self.X.shape, weights / weights.sum()
        moments, squares = np.zeros((2, columns)), np.zeros(rows)
        with np.errstate(over="ignore", invalid="ignore"):
            if sparse.issparse(self.X):
                for i, j, values in tiles.stored(self.X):
                    z = (values * self.inverse[j]).clip(-FARTHEST, FARTHEST)
                    moments += [np.bincount(j, share[i] * power, columns) for power in (z, z * z)]
                    squares += np.bincount(i, z * z, rows)
                return moments, squares
            for span in tiles.spans(rows, columns):
                z = self.X[span] - self.origin
                z *= self.inverse
                squares[span] = np.vecdot(z, z)
                if not squares[span].max() < FARTHEST:
                    z.clip(-FARTHEST, FARTHEST, out=z)
                moments[0] += share[span] @ z
                moments[1] += share[span] @ np.square(z, out=z)
        return moments, squares

    def units(self, weights: Floats, centred: bool) -> tuple[Floats, Floats]:
        """Return the weighted centre of each column, and its root mean square about that; 0 if constant."""
        if not np.array_equal(weights, self._weights):
            self._weights, self._moments = weights, self._scan(weights)[0]
        mean, square = self._moments
        variance = square - mean * mean
        centre = self.origin + mean / self.inverse
        spread = np.sqrt(np.where(variance > 1e-12 * square, variance, 0)) / self.inverse
        spread[spread < np.maximum(1e-14 * np.abs(centre), 1e-300)] = 0
        return (centre, spread) if centred else (np.zeros_like(centre), np.hypot(centre, spread))


def _dense_units(X: Any, used: Mask) -> tuple[Floats, Floats]:
    """Return the medians and robust spreads of a sample of the rows."""
    rows, count = np.flatnonzero(used), max(SURVEY_ROWS, SURVEY_CELLS // X.shape[1])
    sample = rows if len(rows) <= count else np.sort(np.random.default_rng(0).choice(rows, count, False))
    median, spread, mostly_constant, _ = (
        found[0] for found in survey(np.asarray(X[sample], np.float64), Segments([len(sample)], 1), None)
    )
    # A sample says little about the few other values of a mostly constant column.
    doubtful = np.flatnonzero(mostly_constant)
    for span in tiles.spans(len(doubtful), len(rows)):
        group = doubtful[span]
        values = np.asarray(X[np.ix_(rows, group)], np.float64)
        median[group], spread[group] = (
            found[0] for found in survey(values, Segments([len(rows)], 1), None)[:2]
        )
    return median, spread


def _sparse_units(X: Any, used: Mask) -> tuple[Floats, Floats]:
    """Return zeros, and each column's usual non-zero size: a geometric mean that sheds the largest."""
    columns = X.shape[1]
    limit = np.full(columns, np.inf)
    for _ in range(2):
        logs, counts = np.zeros(columns), np.zeros(columns)
        for i, j, values in tiles.stored(X):
            taken = used[i] & (values != 0) & (np.abs(values) <= limit[j])
            logs += np.bincount(j[taken], np.log(np.abs(values[taken])), columns)
            counts += np.bincount(j[taken], minlength=columns)
        usual = np.exp(ratio(logs, counts))
        limit = FAR_SPARSE * usual
    return np.zeros(columns), usual
