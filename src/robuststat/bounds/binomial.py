"""The chance that a binomial count reaches its mean (Greenberg 2016, chapter 8)."""

import math
from dataclasses import dataclass

from scipy.special import betainc, ndtr

from robuststat._core.arguments import check_choice, check_number
from robuststat.bounds.arguments import SIDES
from robuststat.regression.inputs import check_count

MAX_TRIALS = 10**12  # beyond this, the rounding of p blurs the mean by a noticeable part of a count
# Both from Lemma 14.
THETA = 17 / (3 * 2 ** (1 / 3)) - 3 * 2 ** (1 / 3)
CAMP_PAULSON_ERROR = 0.007


@dataclass(frozen=True)
class BinomialTail:
    """A probability, and two lower bounds on it.

    Attributes
    ----------
    exact : float
    camp_paulson : float
        The bound of Lemmas 13 and 14, which tends to 0.493 as both the mean and ``m - mean`` grow.
    bound : float
        The bound of Theorem 15, which `exact` always exceeds.
    """

    exact: float
    camp_paulson: float
    bound: float = 0.25


def binomial_tail(m: int, p: float, *, side: str = "upper") -> BinomialTail:
    """Return the chance of at least ``m * p`` successes in `m` trials, or of at most so many if "lower".

    It exceeds 1/4 if ``p > 1 / m`` (Theorem 15), or for the lower side if ``p < 1 - 1 / m`` (Corollary 16).
    Any other `p` is refused. A mean within rounding of a whole number counts as that number.

    Examples
    --------
    >>> round(binomial_tail(2, 0.501).exact, 6)
    0.251001
    """
    m, p = check_count("m", m), check_number("p", p, 0, 1, "[]")
    check_number("m", m, 1, MAX_TRIALS, "[]")
    check_choice("side", side, SIDES)
    mean = m * p
    if math.isclose(mean, round(mean), rel_tol=1e-15):
        mean = round(mean)
    # The lower side is the upper side of the failures.
    needed, chance = (math.ceil(mean), p) if side == "upper" else (m - math.floor(mean), 1 - p)
    if needed < 2:
        condition = f"above 1 / m = {1 / m:g}" if side == "upper" else f"below 1 - 1 / m = {1 - 1 / m:g}"
        raise ValueError(f"p must be {condition} for the {side} bound to hold, got {p!r}.")
    k = needed - 1
    beta, gamma = (1 + 1 / k) ** (2 / 3) / (1 + k), 1 / (m - k)
    above = ndtr(-(beta * THETA + gamma / 3) / math.sqrt(beta + gamma))
    exact = betainc(needed, m - k, chance)
    return BinomialTail(float(exact), float(above - CAMP_PAULSON_ERROR / math.sqrt(1 - 1 / m)))
