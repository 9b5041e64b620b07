"""The prediction error of penalised least squares, when the labels are linear in X plus noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from robuststat._core.arguments import check_number
from robuststat.bounds.arguments import as_finite, check_positive
from robuststat.bounds.result import Bound
from robuststat.bounds.system import RidgeSystem
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_count


@dataclass(frozen=True)
class RidgeError:
    """The expected squared error on a new row, and its three parts.

    Attributes
    ----------
    total : float
    bias : float
        From the penalty's pull towards a wrong prior. It is already squared.
    variance : float
        From the noise in the training labels.
    noise : float
        From the noise in the new label.
    """

    total: float
    bias: float
    variance: float
    noise: float


def ridge_error(
    X: Any,
    coef: Any,
    *,
    noise_std: float,
    alpha: float,
    penalty: Any = "ridge",
    prior: Any = None,
    sample_weight: Any = None,
    mean: Any = None,
    cov: Any = None,
) -> RidgeError:
    """Return the exact error of generalized ridge on new rows, averaged over the noise (Corollary 2).

    Only means and covariances enter, so nothing need be normal.

    Parameters
    ----------
    X : array of shape (m, p)
        The training rows. For an intercept, add a column of ones and give it no penalty.
    coef : array of shape (p,)
        The true slopes.
    noise_std : float
        Of every label's noise, which has mean zero and is uncorrelated.
    alpha, penalty, prior, sample_weight
        As in ``GeneralizedRidge(fit_intercept=False, standardize=False)``. None may depend on the labels.
    mean : array of shape (p,), optional
    cov : array of shape (p, p) or (p,), optional
        Of new rows. With neither, new rows are drawn from `X`. With `cov` alone, the mean is zero.

    Examples
    --------
    Least squares has a variance of ``noise_std**2 * p / m`` on its own rows:

    >>> X = np.random.default_rng(0).normal(size=(100, 5))
    >>> round(ridge_error(X, np.ones(5), noise_std=2, alpha=0).variance, 9)
    0.2
    """
    system = RidgeSystem(X, alpha, penalty, sample_weight)
    noise, moments = _variance(noise_std), _second_moment(system, mean, cov)
    miss = _miss(system, coef, prior)
    bias = max(float(miss @ moments @ miss), 0.0)
    variance = noise * float(np.sum(moments @ system.smoother * system.smoother))
    return RidgeError(bias + variance + noise, bias, variance, noise)


def realized_ridge_error(
    X: Any,
    coef: Any,
    noise: Any,
    *,
    noise_std: float,
    alpha: float,
    penalty: Any = "ridge",
    prior: Any = None,
    sample_weight: Any = None,
    mean: Any = None,
    cov: Any = None,
) -> float:
    """Return the error on new rows of the one fit to ``X @ coef + noise`` (Theorem 5). See `ridge_error`.

    Examples
    --------
    >>> round(realized_ridge_error([[1.0], [1.0]], [5.0], [1.0, 3.0], noise_std=1, alpha=0), 9)
    5.0
    """
    system = RidgeSystem(X, alpha, penalty, sample_weight)
    miss = _miss(system, coef, prior) + system.solve(as_finite("noise", noise, len(system.X)))
    return float(miss @ _second_moment(system, mean, cov) @ miss) + _variance(noise_std)


def lasso_error(m: int, n_features: int, *, l1_norm: float, noise_std: float, max_rms: float = 1) -> Bound:
    """Bound the expected ``mean((X @ (fitted - coef))**2)`` of least squares within an L1 ball.

    The bound is ``4 * l1_norm * max_rms * noise_std * sqrt(2 * log(2 * n_features) / m)``.

    Parameters
    ----------
    m, n_features : int
    l1_norm : float
        The radius of the ball, which must hold the true slopes.
    noise_std : float
        The noise is independent and normal, or sub-Gaussian with this parameter.
    max_rms : float, default 1
        The largest root mean square of a column of X.

    Examples
    --------
    >>> lasso_error(10_000, 1_000_000, l1_norm=3, noise_std=1)
    Bound(at most 0.6464)
    """
    m, p = check_count("m", m), check_count("n_features", n_features)
    reach = 2 * check_positive("l1_norm", l1_norm) * check_positive("max_rms", max_rms)
    noise_std = check_number("noise_std", noise_std, 0)
    return Bound(2 * reach * noise_std * math.sqrt(2 * math.log(2 * p) / m), reach * reach)


def _variance(noise_std: float) -> float:
    noise_std = check_number("noise_std", noise_std, 0)
    return noise_std * noise_std


def _miss(system: RidgeSystem, coef: Any, prior: Any) -> Floats:
    """Return the error in the slopes of a fit to noiseless labels."""
    coef = system.vector("coef", coef)
    return system.solve(system.X @ coef, prior) - coef


def _second_moment(system: RidgeSystem, mean: Any, cov: Any) -> Floats:
    if cov is None:
        if mean is not None:
            raise ValueError("mean needs cov as well; give neither to draw new rows from X.")
        return system.X.T @ system.X / len(system.X)
    spread = system.matrix("cov", cov)
    if mean is None:
        return spread
    centre = system.vector("mean", mean)
    return spread + np.outer(centre, centre)
