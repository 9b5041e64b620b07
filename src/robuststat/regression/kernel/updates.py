"""An exact fit that takes and gives up points one at a time, each in O(m²)."""

from dataclasses import dataclass

import numpy as np

from robuststat._core import dual_updates
from robuststat.regression.batch import Floats
from robuststat.regression.kernel.dual import factorise
from robuststat.regression.kernel.similarity import Gram

ROUNDING = 1e-8  # a pivot this far under zero, relative to its diagonal entry, shows an indefinite kernel


def _capacity(size: int) -> int:
    return size + max(32, size // 32)


@dataclass(frozen=True)
class Forecast:
    """What the fit says about a point that it has not seen."""

    prediction: float
    leverage: float  # the prediction's variance over that of noise of unit weight
    similarities: Floats  # the kernel with each point, and last with itself
    projection: Floats
    unexplained: float


class UpdatableSystem:
    """The kernel matrix K, and the Cholesky factor of ``sqrt(W) K sqrt(W) + alpha I`` if it is `definite`.

    The factor keeps the points in order. In K the last slot moves into a vacated one, which costs only O(m).
    """

    def __init__(self, gram: Gram, y: Floats, weights: Floats, alpha: float, intercept: bool) -> None:
        size, room = len(y), _capacity(len(y))
        self._alpha, self._has_intercept, self._root = alpha, intercept, np.sqrt(weights)
        self._offset = float(np.median(y[weights >= weights.mean() / 2])) if intercept else 0.0
        self._matrix, self._factor, self._solved = (
            np.empty((room, room)),
            np.empty((room, room)),
            np.zeros((2, room)),
        )
        self._slots = np.arange(size)
        self.definite = factorise(gram.dense(self._matrix[:size, :size]), self._root, alpha, self._factor)
        if self.definite:
            self._solved[:, :size] = self._root, self._root * y - self._root * self._offset
            for side in self._solved:
                dual_updates.substitute(self._factor, side[:size], True)

    def matrix(self) -> Floats:
        """Return a copy of K, with the points in order."""
        return self._matrix[np.ix_(self._slots, self._slots)]

    def _centred(self) -> tuple[float, Floats]:
        """Return the intercept, and the half-solved labels without it."""
        ones, labels = self._solved[:, : len(self._root)]
        shift = (ones * labels).sum() / (ones * ones).sum() if self._has_intercept else 0.0
        return float(self._offset + shift), labels - shift * ones

    def coefficients(self) -> tuple[float, Floats]:
        """Return the intercept and the dual coefficients."""
        intercept, coef = self._centred()
        dual_updates.substitute(self._factor, coef, False)
        return intercept, coef * self._root

    def forecast(self, similarities: Floats) -> Forecast:
        """Predict a point from its kernel with each point, and last with itself."""
        projection = similarities[:-1] * self._root
        dual_updates.substitute(self._factor, projection, True)
        unexplained = similarities[-1] - (projection * projection).sum()
        if unexplained < -ROUNDING * abs(similarities[-1]) - self._alpha:
            raise ValueError(
                "With the new rows of X the kernel matrix is not positive semi-definite; call fit."
            )
        variance = unexplained = max(unexplained, 0.0)
        if self._has_intercept:
            ones = self._solved[0, : len(projection)]
            variance += (1 - (projection * ones).sum()) ** 2 / (ones * ones).sum()
        intercept, labels = self._centred()
        prediction = intercept + (projection * labels).sum()
        return Forecast(prediction, variance / self._alpha, similarities, projection, unexplained)

    def append(self, point: Forecast, label: float, weight: float) -> None:
        """Add the point that was last forecast."""
        size, root = len(self._root), np.sqrt(weight)
        if size == len(self._factor):
            extra = _capacity(size) - size
            self._matrix, self._factor = np.pad(self._matrix, (0, extra)), np.pad(self._factor, (0, extra))
            self._solved = np.pad(self._solved, ((0, 0), (0, extra)))
        column = np.r_[root * point.projection, np.sqrt(weight * point.unexplained + self._alpha)]
        right = np.array([root, root * label - root * self._offset])
        dual_updates.extend_factor(self._factor, self._solved, column, right)
        self._root, self._slots = np.r_[self._root, root], np.r_[self._slots, size]
        values = np.empty(size + 1)
        values[self._slots] = point.similarities
        dual_updates.place_point(self._matrix, values, size)

    def delete(self, index: int) -> None:
        """Remove one point."""
        last, slot = len(self._root) - 1, int(self._slots[index])
        dual_updates.shrink_factor(self._factor, self._solved, last + 1, index)
        if slot != last:
            values = self._matrix[last, :last].copy()
            values[slot] = self._matrix[last, last]
            dual_updates.place_point(self._matrix, values, slot)
            self._slots[self._slots == last] = slot
        self._root, self._slots = np.delete(self._root, index), np.delete(self._slots, index)
