"""The seven algorithms of Table 1.1. Each is a path of candidate slopes, from which folds choose one."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from robuststat._core.arguments import check_choice
from robuststat._core.arrays import as_floats
from robuststat.penalties.adaptive import one_dimensional
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_count, check_finite

ALPHAS = np.logspace(-6, 6, 30)  # the caption of Table 1.1
NEGLIGIBLE = 1e-11  # a direction this much weaker than the first is rounding
LARS_STEPS = 20  # for each feature that can be active; a path takes about two


def _spectrum(X: Floats, y: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the principal axes as columns, their singular values, and y's part along each."""
    left, singular, axes = np.linalg.svd(X, full_matrices=False)
    real = singular > NEGLIGIBLE * singular[0]
    return axes[real].T, singular[real], y @ left[:, real]


def _ols(X: Floats, y: Floats) -> Floats:
    unit = np.abs(X).max(axis=0)
    unit[unit == 0] = 1  # rank is judged in these units, so that no small column passes for rounding
    slopes, _, rank, _ = np.linalg.lstsq(X / unit, y)
    return np.asarray(slopes / unit if rank == len(unit) else np.linalg.lstsq(X, y)[0], np.float64)[:, None]


def _ridge(X: Floats, y: Floats) -> Floats:
    axes, singular, along = _spectrum(X, y)
    return axes @ ((singular * along)[:, None] / (singular[:, None] ** 2 + ALPHAS))


def _lasso(X: Floats, y: Floats) -> Floats:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lars_path

    unit = min(np.abs(y @ X).max() / len(X), 1) or 1  # lars_path stops at an absolute strength of 1e-7
    steps = LARS_STEPS * min(X.shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # the path ends early once the fit is exact
        knots, _, path = lars_path(X, y / unit, Gram="auto", method="lasso", max_iter=steps)
    # scikit-learn divides the squared error by twice the rows. The path is linear between its knots.
    strengths = ALPHAS / (2 * len(X) * unit)
    return unit * np.array([np.interp(strengths, knots[::-1], slopes[::-1]) for slopes in path])


def _pca(X: Floats, y: Floats) -> Floats:
    axes, singular, along = _spectrum(X, y)
    return np.cumsum(axes * (along / singular), axis=1) if len(singular) else _ols(X, y)


def _badness(X: Floats, y: Floats) -> Floats:
    """Return ``1 / r**2 - 1`` for each feature alone. A constant one explains nothing."""
    return np.where(np.ptp(X, axis=0) > 0, one_dimensional(X, y, np.ones(len(y))), np.inf)


def _top_features(X: Floats, y: Floats, most: int | None = None) -> Floats:
    ranked = np.argsort(_badness(X, y), kind="stable")[: most or len(X)]
    # A feature in the span of better ones adds nothing, and would spoil the factor for those after it.
    while True:
        basis, factor = np.linalg.qr(X[:, ranked])
        spanned = np.abs(factor.diagonal()) <= NEGLIGIBLE * np.linalg.norm(factor, axis=0)
        if not spanned.any():
            break
        ranked = np.delete(ranked, spanned.argmax())
    path = np.zeros((X.shape[1], max(len(ranked), 1)))
    if len(ranked):
        path[ranked] = np.cumsum(solve_triangular(factor, np.diag(y @ basis)), axis=1)
    return path


def _weighted_1d(X: Floats, y: Floats) -> Floats:
    unit = 1 / np.sqrt(np.maximum(_badness(X, y), NEGLIGIBLE))
    return unit[:, None] * _ridge(X * unit, y)


_PATHS: dict[str, Callable[[Floats, Floats], Floats]] = {
    "ols": _ols,
    "ridge": _ridge,
    "lasso": _lasso,
    "pca": _pca,
    "top_features": _top_features,
    "one_feature": lambda X, y: _top_features(X, y, 1),
    "weighted_1d": _weighted_1d,
}
BASELINES = tuple(_PATHS)


def fit_baseline(name: str, X: Any, y: Any, *, cv: int = 10) -> Floats:
    """Return the slopes that an algorithm of Table 1.1 finds. None fits an intercept or resists outliers.

    Parameters
    ----------
    name : str
        One of `BASELINES`. "ols" takes the pseudo-inverse where the solution is not unique.
    X : array of shape (n, p)
    y : array of shape (n,)
    cv : int, default 10
        The number of folds of consecutive rows that choose the penalty, or how many features or
        components to keep.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(50, 3))
    >>> fit_baseline("one_feature", X, 2 * X[:, 1]).round(6)
    array([0., 2., 0.])
    """
    check_choice("name", name, BASELINES)
    X, y, folds = as_floats("X", X), as_floats("y", y), check_count("cv", cv, 2)
    if X.ndim != 2 or not X.size or y.shape != X.shape[:1]:
        raise ValueError(f"X must have shape (n, p) and y shape (n,), got {X.shape} and {y.shape}.")
    check_finite("X", X)
    check_finite("y", y)
    path = _PATHS[name]
    candidates = path(X, y)
    if candidates.shape[1] == 1:
        return candidates[:, 0]
    if folds > len(y):
        raise ValueError(f"cv asks for {folds} folds, but X has {len(y)} rows.")
    errors = []
    for held in np.array_split(np.arange(len(y)), folds):
        slopes = path(np.delete(X, held, axis=0), np.delete(y, held))
        errors.append(np.sum((X[held] @ slopes - y[held, None]) ** 2, axis=0))
    shared = min(candidates.shape[1], *map(len, errors))
    return candidates[:, np.argmin(sum(error[:shared] for error in errors))].copy()
