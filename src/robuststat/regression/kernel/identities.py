"""Identities between regularization matrices (Greenberg 2016, Theorems 6 and 9). Rows are observations."""

from typing import Any

import numpy as np
from scipy import linalg

from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_count, check_finite
from robuststat.regression.kernel.dual import check_room

MISMATCH = 1e-7  # relative error in the defining equation that rounding does not explain


def _features(X: Any) -> Floats:
    values = as_floats("X", X)
    if values.ndim != 2 or not values.size:
        raise ValueError(f"X must be a matrix with rows and columns, but has shape {values.shape}.")
    check_finite("X", values)
    return values


def _square(penalty: Any, size: int) -> Floats:
    check_room(size, size, 3, "Use a smaller X.")
    values = as_floats("penalty", penalty)
    if values.shape not in ((), (size,), (size, size)):
        raise ValueError(
            f"penalty has shape {values.shape}, but must be a number, ({size},) or ({size}, {size})."
        )
    check_finite("penalty", np.atleast_1d(values))
    return values if values.ndim == 2 else np.diag(np.broadcast_to(values, size))


def _carried(A: Floats, penalty: Floats, missing: str) -> Floats:
    """Return the M of least norm with ``A @ M == penalty @ A``."""
    check_room(A.shape[1], A.shape[1], 2, "Use a smaller X.")
    target = penalty @ A
    carried = linalg.pinv(A) @ target
    if np.abs(A @ carried - target).max() > MISMATCH * np.abs(target).max():
        raise ValueError(f"No matrix has the effect of this penalty, as X has too few independent {missing}.")
    return np.asarray(carried)


def to_point_penalty(X: Any, penalty: Any) -> Floats:
    """Turn a feature regularization matrix Λ into a point one, Ω, with ``Λ @ X.T == X.T @ Ω``.

    Parameters
    ----------
    X : array of shape (n, p)
    penalty : number, or array of shape (p,) or (p, p)

    Returns
    -------
    ndarray of shape (n, n)
        Seldom symmetric. With more rows than columns many matrices qualify; this one is the smallest plus a
        multiple of the identity outside the span of X, which keeps ``X @ X.T + Ω`` invertible.

    Examples
    --------
    >>> to_point_penalty([[1, 0], [2, 1]], [2, 1]).round(9) + 0
    array([[2., 2.],
           [0., 1.]])
    """
    X = _features(X)
    penalty = _square(penalty, X.shape[1])
    omega, span = _carried(X.T, penalty, "rows"), linalg.orth(X)
    level = np.abs(penalty.diagonal()).mean() or 1.0
    omega -= level * span @ span.T
    omega.flat[:: len(X) + 1] += level
    return omega


def to_feature_penalty(X: Any, penalty: Any) -> Floats:
    """Turn a point regularization matrix Ω into the smallest feature one, Λ, with ``Λ @ X.T == X.T @ Ω``.

    Parameters
    ----------
    X : array of shape (n, p)
    penalty : number, or array of shape (n,) or (n, n)

    Returns
    -------
    ndarray of shape (p, p)

    Examples
    --------
    >>> to_feature_penalty([[1, 0], [2, 1]], [[2, 2], [0, 1]]).round(9) + 0
    array([[2., 0.],
           [0., 1.]])
    """
    X = _features(X)
    return _carried(X, _square(penalty, len(X)).T, "columns").T


def removal_penalty(X: Any, y: Any, index: int, penalty: Any = 1.0) -> Floats:
    """Return the matrix nearest to `penalty` under which all rows give the fit without row `index`.

    The fit is ``solve(X.T @ X + Λ, X.T @ y)``. The change has rank one, and is seldom symmetric.

    Parameters
    ----------
    X : array of shape (n, p)
    y : array of shape (n,)
    index : int
    penalty : number, or array of shape (p,) or (p, p)

    Returns
    -------
    ndarray of shape (p, p)

    Examples
    --------
    >>> X, y = np.array([[1.0], [1], [1]]), np.array([3.0, 3, 90])
    >>> np.linalg.solve(X.T @ X + removal_penalty(X, y, 2), X.T @ y)
    array([2.])
    """
    X, y = _features(X), as_floats("y", y)
    if y.shape != (len(X),):
        raise ValueError(f"y has shape {y.shape}, but must have one value for each of {len(X)} rows of X.")
    check_finite("y", y)
    index, penalty = check_count("index", index, -len(X)), _square(penalty, X.shape[1])
    if index >= len(X):
        raise ValueError(f"index must pick one of the {len(X)} rows of X, got {index}.")
    others = np.delete(X, index, axis=0)
    try:
        coef = linalg.solve(others.T @ others + penalty, others.T @ np.delete(y, index))
    except linalg.LinAlgError:
        raise ValueError("Without that row the fit is singular; strengthen penalty.") from None
    pull = X[index] * (y[index] - X[index] @ coef)
    if pull.any() and not coef.any():
        raise ValueError("Without that row of y all coefficients are 0, which no finite penalty gives.")
    length = linalg.norm(coef) or 1.0
    return np.asarray(penalty + np.outer(pull / length, coef / length))
