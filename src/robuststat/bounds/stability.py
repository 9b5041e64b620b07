"""Bounds from stability: how little a loss can change when one training row does."""

import math
from typing import Any

from robuststat._core.arguments import check_choice, check_number
from robuststat.bounds.arguments import as_finite, check_delta, check_positive
from robuststat.bounds.complexity import Rademacher
from robuststat.bounds.result import Bound, probability
from robuststat.regression.inputs import check_count

_STEPS = {"replace": 2, "remove": 1}  # to replace a row is to remove one and add another


def mcdiarmid(epsilon: float, differences: Any) -> Bound:
    """Bound the chance that a function of independent values exceeds its mean by `epsilon` (Theorem 17).

    `differences` holds, for each value, the most that changing it can change the function.

    Examples
    --------
    >>> mcdiarmid(0.1, [1 / 200] * 200)
    Bound(at most 0.01832)
    """
    epsilon, changes = check_positive("epsilon", epsilon), as_finite("differences", differences, "m")
    if changes.min() < 0:
        raise ValueError(f"differences must not be negative, but holds {changes.min():g}.")
    ratio = epsilon / math.hypot(*changes) if changes.any() else math.inf
    return probability(-2 * ratio * ratio)


def hypothesis_set_bound(
    loss: float,
    m: int,
    *,
    stability: float | Bound,
    complexity: float | Rademacher | None = None,
    radius: float | None = None,
    max_loss: float = 1,
    delta: float = 0.05,
) -> Bound:
    """Bound the expected loss of every hypothesis in a set that depends on the sample (Theorem 16).

    Parameters
    ----------
    loss : float
        The mean loss on the `m` training rows, which are independent and from one distribution.
    m : int
    stability : float or Bound
        When one row is replaced, each hypothesis has a counterpart whose loss is nowhere further from its
        own than this. It is 0 for a fixed set.
    complexity : float or Rademacher, optional
        The D-Rademacher complexity. An estimate is taken at its value.
    radius : float, optional
        The most that the losses of two hypotheses of one set differ anywhere. Give it, `complexity` or both.
    max_loss : float, default 1
        Every loss lies between 0 and this.
    delta : float, default 0.05

    Examples
    --------
    >>> hypothesis_set_bound(0.1, 10_000, stability=1e-4, radius=0.02)
    Bound(at most 0.1568)
    """
    m, max_loss = check_count("m", m), check_positive("max_loss", max_loss)
    loss, stability = check_number("loss", loss, 0, max_loss, "[]"), _as_stability(stability)
    if isinstance(complexity, Rademacher):
        if not complexity.exhaustive:
            raise ValueError("complexity is a low estimate, which gives no bound; raise max_subsets.")
        complexity = complexity.value
    gaps = []
    if complexity is not None:
        gaps.append(2 * check_number("complexity", complexity, 0))
    if radius is not None:
        gaps.append(stability + check_number("radius", radius, 0))
    if not gaps:
        raise ValueError("Give complexity, radius or both. A set of one hypothesis has radius=0.")
    spread = (max_loss + 2 * m * stability) * math.sqrt(-math.log(check_delta(delta)) / (2 * m))
    return Bound(loss + min(gaps) + spread, max_loss)


def stability_bound(
    loss: float, m: int, *, stability: float | Bound, max_loss: float = 1, delta: float = 0.05
) -> Bound:
    """Bound the expected loss of a uniformly stable algorithm: `hypothesis_set_bound` with a radius of 0.

    Examples
    --------
    >>> stability_bound(0.1, 10_000, stability=1e-4)
    Bound(at most 0.1368)
    """
    return hypothesis_set_bound(loss, m, stability=stability, radius=0, max_loss=max_loss, delta=delta)


def margin_bound(
    loss: float, m: int, *, stability: float | Bound, margin: float = 1, delta: float = 0.05
) -> Bound:
    """Bound the error rate of a classifier whose scores move by at most `stability` when a row is replaced.

    `loss` is the training mean of ``clip(1 - y * score / margin, 0, 1)``, with labels of -1 and 1. The
    margin must be chosen before seeing the rows.

    Examples
    --------
    >>> margin_bound(0.1, 10_000, stability=svm_stability(1000, max_norm=1))
    Bound(at most 0.358)
    """
    scaled = _as_stability(stability) / check_positive("margin", margin)
    return stability_bound(loss, m, stability=scaled, delta=delta)


def ridge_stability(
    alpha: float,
    m: int,
    *,
    max_norm: float,
    max_label: float,
    max_residual: float | None = None,
    change: str = "replace",
) -> Bound:
    """Bound how far one row can move the squared error of ridge or kernel ridge, anywhere (Theorem 3).

    Parameters
    ----------
    alpha : float
        The penalty, fixed in advance. There is no intercept, and no standardising.
    m : int
    max_norm : float
        No row is longer. For a kernel, the root of the largest ``K(x, x)``.
    max_label : float
        No label is larger in size.
    max_residual : float, optional
        No fit misses any label by more. The default follows from the other arguments.
    change : {"replace", "remove"}, default "replace"
        What happens to the row. `stability_bound` needs "replace".

    Returns
    -------
    Bound
        Its `trivial` is the largest possible loss.

    Examples
    --------
    >>> ridge_stability(1000, 4000, max_norm=1, max_label=1)
    Bound(at most 0.016)
    """
    alpha, m, max_norm = (
        check_positive("alpha", alpha),
        check_count("m", m),
        check_positive("max_norm", max_norm),
    )
    # The slopes are no longer than |y| times the largest s / (s**2 + alpha), which is 1 / (2 * sqrt(alpha)).
    miss = check_positive("max_label", max_label) * (1 + max_norm * math.sqrt(m / alpha) / 2)
    if max_residual is not None:
        miss = min(miss, check_positive("max_residual", max_residual))
    return Bound(_loss_change(2 * miss, alpha, max_norm, change), miss * miss)


def svm_stability(alpha: float, *, max_norm: float, m: int | None = None, change: str = "replace") -> Bound:
    """Bound how far one row can move the score, and so the hinge loss, of a support vector machine.

    The fit minimises ``sum(hinge) + alpha * |f|**2`` with no intercept; scikit-learn's C is
    ``1 / (2 * alpha)``. The value also holds for the logistic loss. The other arguments are as in
    `ridge_stability`. With `m`, the result's `trivial` is the largest possible hinge loss.

    Examples
    --------
    >>> svm_stability(100, max_norm=2)
    Bound(at most 0.04)
    """
    alpha, max_norm = check_positive("alpha", alpha), check_positive("max_norm", max_norm)
    # The fit does no worse than f = 0, whose objective is m.
    largest = math.inf if m is None else 1 + max_norm * math.sqrt(check_count("m", m) / alpha)
    return Bound(_loss_change(1, alpha, max_norm, change), largest)


def _loss_change(slope: float, alpha: float, max_norm: float, change: str) -> float:
    """Return the stability of a penalised convex loss that is no steeper than `slope`."""
    check_choice("change", change, _STEPS)
    reach = slope * max_norm
    return _STEPS[change] * reach * reach / (2 * alpha)


def _as_stability(stability: float | Bound) -> float:
    value = stability.value if isinstance(stability, Bound) else stability
    return check_number("stability", value, 0, ends="[]")
