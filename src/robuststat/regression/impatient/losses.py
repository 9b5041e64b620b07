"""Convex losses, and the exact line search that they share. Scores have a row for each fold."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import expit

from robuststat._core.plugin import read_only
from robuststat.regression.batch import Floats
from robuststat.summary.rules import Rule
from robuststat.summary.statistics import NORMAL_MAD, describe

HUBER_CORNER = 1.345  # in noise sd: 95% efficient on normal noise
HINGE_CORNER = 0.5  # the width over which the hinge is rounded; descent stalls at a sharp corner
LONGEST_MARGIN = 16.0  # the most that one step adds to a class score; separable classes have no minimum
SEARCH_ROUNDS = 100
SEARCH_TOL = 1e-4  # the share of the first slope that a line search leaves


def row_dots(a: Floats, b: Floats) -> Floats:
    """Return the inner product of each row of `a` with that of `b`."""
    return np.einsum("ij,ij->i", a, b)


def ratio(a: Floats, b: Floats) -> Floats:
    """Return a / b, or 0 where b is not positive."""
    return np.divide(a, b, out=np.zeros_like(a), where=b > 0)


class Loss:
    """A convex function of a label and a score."""

    reach = 1e150  # the most that one step may change a score

    def value(self, y: Floats, scores: Floats) -> Floats:
        """Return each row's loss."""
        raise NotImplementedError

    def slope(self, y: Floats, scores: Floats) -> Floats:
        """Return each row's derivative in the score."""
        raise NotImplementedError

    def adapt(self, errors: Floats) -> None:
        """Take note of the current held-out errors."""

    def step(self, y: Floats, scores: Floats, change: Floats, weights: Floats) -> Floats:
        """Return, for each fold, the t >= 0 that minimises the weighted loss of ``scores + t * change``."""
        pull = weights * change

        def slope_at(t: Floats) -> Floats:
            with np.errstate(over="ignore", invalid="ignore"):
                slopes = row_dots(pull, self.slope(y, scores + t[:, None] * change))
            return np.where(np.isfinite(slopes), slopes, np.inf)

        low = np.zeros(len(scores))
        at_low = slope_at(low)
        enough, done = -SEARCH_TOL * at_low, ~(at_low < 0)
        high, at_high, last = np.full_like(low, np.inf), np.full_like(low, np.inf), np.zeros_like(low)
        t = ratio((~done).astype(np.float64), np.where(weights > 0, np.abs(change), 0).max(axis=1))
        longest = self.reach * t
        # Grow until the slope turns, then close in by false position with the Illinois correction.
        for round_ in range(SEARCH_ROUNDS):
            slopes = slope_at(t)
            short = slopes < 0
            done |= (np.abs(slopes) <= enough) | (short & (t >= longest)) | (high - low <= 1e-6 * low)
            if done.all():
                break
            damping = np.where(last == np.sign(slopes), 0.5, 1)
            low, at_low = np.where(short, t, low), np.where(short, slopes, at_low * damping)
            high, at_high = np.where(short, high, t), np.where(short, at_high * damping, slopes)
            last, growth = np.sign(slopes), 4.0 ** (1 + round_ // 4)
            with np.errstate(invalid="ignore", divide="ignore"):
                share = np.where(np.isfinite(at_high), at_low / (at_low - at_high), 0.1).clip(0.01, 0.99)
                trial = np.where(np.isinf(high), np.minimum(growth * t, longest), low + share * (high - low))
            t = np.where(done, t, trial)
        return t

    def shift(self, y: Floats, scores: Floats, weights: Floats) -> Floats:
        """Return, for each fold, the best constant to add to its scores."""
        way = -np.sign(row_dots(weights, self.slope(y, scores)))
        return way * self.step(y, scores, np.broadcast_to(way[:, None], scores.shape), weights)


class Squared(Loss):
    """Half the squared error."""

    def value(self, y: Floats, scores: Floats) -> Floats:
        return 0.5 * np.square(scores - y)

    def slope(self, y: Floats, scores: Floats) -> Floats:
        return scores - y

    def step(self, y: Floats, scores: Floats, change: Floats, weights: Floats) -> Floats:
        pull = weights * change
        return np.maximum(ratio(row_dots(pull, y - scores), row_dots(pull, change)), 0)


class Clipped(Loss):
    """The loss whose slope is the error, clipped to a rule's bounds; without a rule, Huber's."""

    def __init__(self, rule: Rule | None = None) -> None:
        self.rule, self.lower, self.upper = rule, -HUBER_CORNER, HUBER_CORNER

    def adapt(self, errors: Floats) -> None:
        sizes = np.abs(errors)
        corner = HUBER_CORNER * float(np.median(sizes) / NORMAL_MAD or sizes.mean())
        self.lower, self.upper = -corner, corner
        if self.rule is not None:
            found = describe(errors, rule=self.rule)
            self.lower, self.upper = min(float(found.lower), -corner), max(float(found.upper), corner)

    def value(self, y: Floats, scores: Floats) -> Floats:
        clipped = self.slope(y, scores)
        return clipped * (scores - y - 0.5 * clipped)

    def slope(self, y: Floats, scores: Floats) -> Floats:
        return np.clip(scores - y, self.lower, self.upper)


class Logistic(Loss):
    """The logistic loss, for labels of -1 and 1."""

    reach = LONGEST_MARGIN

    def value(self, y: Floats, scores: Floats) -> Floats:
        return np.logaddexp(0, -y * scores)

    def slope(self, y: Floats, scores: Floats) -> Floats:
        return -y * expit(-y * scores)


class Hinge(Loss):
    """The hinge loss with its corner rounded, for labels of -1 and 1."""

    reach = LONGEST_MARGIN

    def value(self, y: Floats, scores: Floats) -> Floats:
        lack = 1 - y * scores
        inside = lack.clip(0, HINGE_CORNER)
        return inside * (lack - 0.5 * inside) / HINGE_CORNER

    def slope(self, y: Floats, scores: Floats) -> Floats:
        return -y * ((1 - y * scores) / HINGE_CORNER).clip(0, 1)


class Custom(Loss):
    """A user's ``function(y, scores) -> (losses, derivatives)``, which gets flat read-only arrays."""

    def __init__(self, function: Callable[[Floats, Floats], Any], reach: float = Loss.reach) -> None:
        self.function, self.reach = function, reach

    def _call(self, y: Floats, scores: Floats) -> Floats:
        answer = self.function(read_only(np.broadcast_to(y, scores.shape).ravel()), read_only(scores.ravel()))
        if (
            not isinstance(answer, tuple | list | np.ndarray)
            or [np.shape(part) for part in answer] != [(scores.size,)] * 2
        ):
            raise ValueError(
                "loss must return two arrays in the shape of y: the losses and their derivatives."
            )
        return np.array(answer, np.float64).reshape(2, *scores.shape)

    def value(self, y: Floats, scores: Floats) -> Floats:
        answer = self._call(y, scores)
        if not np.isfinite(answer).all():
            raise ValueError("loss returned NaN or infinity; it must be finite for every real score.")
        return answer[0]

    def slope(self, y: Floats, scores: Floats) -> Floats:
        return self._call(y, scores)[1]
