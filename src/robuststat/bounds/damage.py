"""What one outlier does to a mean, a standard deviation or a ridge fit (Greenberg 2016, 3.3, 3.6 and 4.5)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from robuststat import weights
from robuststat._core.arguments import check_number
from robuststat.bounds.arguments import as_finite, check_positive
from robuststat.bounds.result import Bound
from robuststat.bounds.system import RidgeSystem
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_count


def outlier_for_mean(distortion: float, m: int, *, mean: float) -> float:
    """Return the last of `m` values that multiplies the `mean` of the others by ``1 + distortion``.

    Examples
    --------
    >>> outlier_for_mean(0.2, 100, mean=1)
    21.0
    """
    if (mean := check_number("mean", mean, ends="()")) == 0:
        raise ValueError("mean must not be 0, because the distortion is a share of it.")
    return mean * (1 + check_count("m", m, 2) * check_number("distortion", distortion, ends="()"))


def outlier_for_std(distortion: float, m: int, *, mean: float = 0, std: float = 1) -> float:
    """Return the last of `m` values that multiplies the `std` of the others by ``1 + distortion``.

    Both have ``ddof=1``. The value lies above the others' `mean`, and its mirror image does the same.

    Examples
    --------
    >>> round(outlier_for_std(0.2, 100), 2)
    6.71
    """
    m, d = check_count("m", m, 3), check_number("distortion", distortion, 0)
    distance = math.sqrt(m / (m - 1) + m * d * (2 + d))
    return check_number("mean", mean, ends="()") + distance * check_positive("std", std)


@dataclass(frozen=True, eq=False)
class Damage:
    """The effect of one more row on a ridge fit.

    Attributes
    ----------
    coef : ndarray of shape (p,)
        The slopes with the row.
    shift : ndarray of shape (p,)
        `coef`, less the slopes without it.
    per_label : ndarray of shape (p,)
        How `coef` changes with each unit of the row's label.
    training_error : float
        The rise in the mean squared error on the other rows, unweighted.
    test_error : float or None
        The rise on new rows, if their moments were given.
    """

    coef: Floats
    shift: Floats
    per_label: Floats
    training_error: float
    test_error: float | None


def outlier_damage(
    X: Any,
    y: Any,
    row: Any,
    label: float,
    *,
    weight: float = 1,
    alpha: float = 0,
    penalty: Any = "ridge",
    sample_weight: Any = None,
    second_moment: Any = None,
    cross_moment: Any = None,
) -> Damage:
    """Return exactly what adding one row does to a ridge fit (sections 3.3.3 and 3.6.1).

    Parameters
    ----------
    X : array of shape (m, p)
    y : array of shape (m,)
        The other rows. For an intercept, add a column of ones and give it no penalty.
    row : array of shape (p,)
    label : float
    weight : float, default 1
        The added row's.
    alpha, penalty, sample_weight
        As in ``GeneralizedRidge(fit_intercept=False, standardize=False)``, and held fixed.
    second_moment : array of shape (p, p) or (p,), optional
    cross_moment : array of shape (p,), optional
        The means of ``outer(x, x)`` and of ``x * y`` over new rows.

    Examples
    --------
    >>> outlier_damage([[1.0], [1.0], [1.0]], [2, 2, 2], [1.0], 102).coef
    array([27.])
    """
    system = RidgeSystem(X, alpha, penalty, sample_weight)
    row, label = system.vector("row", row), check_number("label", label, ends="()")
    weight = check_number("weight", weight, 0)
    return _damage(system, y, row, label, 1 / weight if weight else math.inf, second_moment, cross_moment)


def feature_outlier_limit(
    X: Any,
    y: Any,
    direction: Any,
    *,
    alpha: float = 0,
    penalty: Any = "ridge",
    sample_weight: Any = None,
    second_moment: Any = None,
    cross_moment: Any = None,
) -> Damage:
    """Return the limit of `outlier_damage` as the row goes to infinity along `direction` (Theorem 4).

    Whatever its label, such a row forces the prediction along `direction` to zero.

    Examples
    --------
    >>> feature_outlier_limit(np.eye(2), [3, 5], [1, 0]).shift.round(9) + 0
    array([-3.,  0.])
    """
    system = RidgeSystem(X, alpha, penalty, sample_weight)
    direction = system.vector("direction", direction)
    if not (direction @ system.root).any():
        raise ValueError("direction must not be zero in every feature that the fit uses.")
    return _damage(system, y, direction, 0, 0, second_moment, cross_moment)


def _damage(
    system: RidgeSystem, y: Any, row: Floats, label: float, noise: float, second: Any, cross: Any
) -> Damage:
    """Apply the Sherman-Morrison formula for a row whose weight is ``1 / noise``."""
    y = as_finite("y", y, len(system.X))
    clean = system.solve(y)
    size = float(np.abs(row).max()) or 1.0  # divided out, so that a huge row cannot overflow
    whitened = row / size @ system.root
    gain = system.root @ whitened / (noise / size / size + whitened @ whitened or 1)
    shift = gain * (label / size - row / size @ clean)
    moved = system.X @ shift
    training = float(np.mean(moved * (moved + 2 * (system.X @ clean - y))))
    test = None
    if second is not None and cross is not None:
        second, cross = system.matrix("second_moment", second), system.vector("cross_moment", cross)
        test = float(shift @ (second @ (shift + 2 * clean) - 2 * cross))
    elif second is not None or cross is not None:
        raise ValueError("Give both second_moment and cross_moment, or neither.")
    return Damage(clean + shift, shift, gain / size if noise else np.zeros_like(gain), training, test)


def direct_shift(
    alpha: float,
    harshness: float,
    *,
    weight_function: Any = "rational",
    least_eigenvalue: float = 0,
    mean_weight: float = 0.25,
) -> Bound:
    """Bound how far any one row moves reweighted slopes, with the other weights held fixed (3.6.3).

    It holds once ``StabilizedRidge(safeguards=False, standardize=False, fit_intercept=False)`` has converged.

    Parameters
    ----------
    alpha, harshness, weight_function
        The estimator's.
    least_eigenvalue : float, default 0
        At most the least eigenvalue of ``X'VX``, with weights that average 1.
    mean_weight : float, default 0.25
        At most the mean of the robustness weights. The default holds if half of them are at least 1/2.

    Examples
    --------
    >>> direct_shift(4, 0.5, mean_weight=1)
    Bound(at most 0.6373)
    """
    curvature = check_number("alpha", alpha, 0) + check_number("least_eigenvalue", least_eigenvalue, 0)
    divisor = check_number("harshness", harshness, 0) * check_number("mean_weight", mean_weight, 0, 1, "(]")
    divisor *= math.sqrt(curvature)
    constant = weights.resolve(weight_function).bound
    return Bound(constant / divisor if divisor else math.inf, math.inf)


def indirect_shift(alpha: float, m: int, *, max_label: float) -> Bound:
    """Bound how far any one of `m` rows moves reweighted slopes by changing the others' weights (3.6.2).

    `max_label` is the size of the largest other label, and the weights sum to at most `m`. Adding
    `direct_shift` bounds the whole effect of dropping the row.

    Examples
    --------
    >>> indirect_shift(4, 100, max_label=3)
    Bound(at most 15)
    """
    alpha, m = check_number("alpha", alpha, 0), check_count("m", m, 2)
    max_label = check_number("max_label", max_label, 0)
    # Under either set of weights, the slopes are no longer than half of this.
    return Bound(max_label * math.sqrt(m / alpha) if alpha else math.inf, math.inf)
