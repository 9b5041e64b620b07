"""Relative deviation bounds, and the bounds for unbounded losses that follow (Greenberg 2016, chapter 7).

Each holds for every hypothesis of a set at once, given independent rows from one distribution.
"""

import math

from scipy.optimize import brentq

from robuststat._core.arguments import check_choice, check_number
from robuststat.bounds.arguments import SIDES, check_delta, check_positive
from robuststat.bounds.result import Bound, probability
from robuststat.regression.inputs import check_count

ROUNDING = 1e-12


def _rate(m: int, order: float) -> float:
    """Return the factor of -epsilon**2 in the exponent of Theorem 11."""
    return check_count("m", m) ** (2 - 2 / order) / 2 ** (1 + 2 / order)


def _log_factor(log_growth: float) -> float:
    """Return the logarithm of the factor before the exponential in Theorem 11."""
    return math.log(4) + check_number("log_growth", log_growth, 0)


def _radius(m: int, log_growth: float, delta: float, order: float) -> float:
    """Return the epsilon at which Theorem 11 gives `delta`."""
    return math.sqrt((_log_factor(log_growth) - math.log(check_delta(delta))) / _rate(m, order))


def deviation_probability(epsilon: float, m: int, *, log_growth: float, order: float = 2) -> Bound:
    """Bound the chance that some classifier has ``true - training > epsilon * true**(1 / order)``.

    This is Theorem 11, for `order` in (1, 2]. It also holds with the two error rates exchanged.

    Examples
    --------
    >>> deviation_probability(0.2, 1000, log_growth=math.log(50))
    Bound(at most 0.00908)
    """
    epsilon, order = check_positive("epsilon", epsilon), check_number("order", order, 1, 2, "(]")
    return probability(_log_factor(log_growth) - _rate(m, order) * epsilon * epsilon)


def ratio_probability(epsilon: float, m: int, *, log_growth: float, offset: float) -> Bound:
    """Bound the chance that some classifier has ``(true - training) / (true + training + offset) > epsilon``.

    This is Theorem 12. It also holds with the two error rates exchanged.

    Examples
    --------
    >>> ratio_probability(0.5, 1000, log_growth=math.log(50), offset=0.06)
    Bound(at most 0.00908)
    """
    epsilon, offset = check_number("epsilon", epsilon, 0, 1, "()"), check_positive("offset", offset)
    return probability(_log_factor(log_growth) - _rate(m, 2) * 2 * offset * epsilon**2 / (1 - epsilon**2))


def fast_rate_probability(epsilon: float, m: int, *, log_growth: float, slack: float = math.inf) -> Bound:
    """Bound the chance that some classifier has ``true > (1 + slack) * training + epsilon``.

    This is Corollary 7. Infinite `slack` gives Corollary 8, about classifiers with no training error.

    Examples
    --------
    >>> fast_rate_probability(0.04, 1000, log_growth=math.log(50))
    Bound(at most 0.00908)
    """
    epsilon, slack = check_positive("epsilon", epsilon), check_number("slack", slack, 0, ends="(]")
    return probability(_log_factor(log_growth) - _rate(m, 2) * epsilon / (1 + 1 / slack))


def relative_deviation(
    error: float, m: int, *, log_growth: float, delta: float = 0.05, order: float = 2, side: str = "upper"
) -> Bound:
    """Bound a classifier's true error rate, by solving the inequalities of Corollary 5.

    Parameters
    ----------
    error : float in [0, 1]
        The error rate on the training rows.
    m : int
    log_growth : float
        At least the logarithm of the expected number of ways in which the hypotheses label ``2 * m`` rows:
        the logarithm of their number, or what `log_growth` returns.
    delta : float, default 0.05
    order : float in (1, 2], default 2
        The deviation is measured against this root of the error rate.
    side : {"upper", "lower"}, default "upper"

    Examples
    --------
    >>> relative_deviation(0.01, 10_000, log_growth=math.log(1000))
    Bound(at most 0.01935)
    """
    error, order = check_number("error", error, 0, 1, "[]"), check_number("order", order, 1, 2, "(]")
    check_choice("side", side, SIDES)
    radius = _radius(m, log_growth, delta, order)
    if side == "lower":
        return Bound(error - radius * error ** (1 / order), 0.0, side)

    def excess(true: float) -> float:
        return true - error - radius * true ** (1 / order)

    if excess(1) <= 0:
        return Bound(1.0, 1.0)
    # Excess is convex. It is zero at 0 for a perfect classifier, so start from its other root for one.
    least = max(radius ** (order / (order - 1)), error)
    return Bound(least if excess(least) >= 0 else brentq(excess, least, 1, xtol=1e-300, maxiter=2000), 1.0)


def unbounded_loss(
    loss: float,
    m: int,
    *,
    moment: float,
    log_growth: float,
    delta: float = 0.05,
    order: float = 2,
    side: str = "upper",
) -> Bound:
    """Bound the expected value of a loss that is not negative and has a finite moment (Corollaries 9 to 13).

    Parameters
    ----------
    loss : float
        The mean loss on the training rows.
    m : int
    moment : float
        The mean of ``loss**order``. The upper bound needs at least its *true* value, which a sample of a
        heavy tail understates. The lower bound needs its value on the training rows.
    log_growth : float
        As in `relative_deviation`, for the classifiers ``loss > t`` over all hypotheses and thresholds.
        Their VC dimension is the pseudo-dimension of the losses.
    delta : float, default 0.05
    order : float above 1, default 2
    side : {"upper", "lower"}, default "upper"

    Returns
    -------
    Bound
        An upper one is vacuous from ``moment**(1 / order)``, which Jensen's inequality already gives.

    Examples
    --------
    >>> unbounded_loss(1.0, 100_000, moment=9.0, log_growth=50)
    Bound(at most 1.293)
    """
    loss, moment = check_number("loss", loss, 0), check_number("moment", moment, 0)
    order = check_number("order", order, 1, ends="()")
    check_choice("side", side, SIDES)
    norm, radius = moment ** (1 / order), _radius(m, log_growth, delta, min(order, 2))
    if loss > norm * (1 + ROUNDING) and (side == "lower" or moment == 0):
        raise ValueError(f"moment is {moment:g}, which no losses with a mean of {loss:g} can have.")
    gap = _integral_factor(order, radius) * radius * norm if radius <= 1 else math.inf
    return Bound(loss + gap, norm) if side == "upper" else Bound(loss - gap, 0.0, side)


def _integral_factor(order: float, radius: float) -> float:
    """Return Gamma of Theorem 13 or Lambda of Theorem 14, as tau goes to 0."""
    share = 1 - 1 / order
    if order > 2:
        return 0.5 ** (2 / order) * (order / (order - 2)) ** share
    return share + (share**-order - math.log(radius) / share) ** share / order
