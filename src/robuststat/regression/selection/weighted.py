"""Gives row weights to any scikit-learn model, and chooses their harshness by stabilized cross-validation."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import check_cv, cross_val_predict
from sklearn.pipeline import Pipeline

from robuststat._core.arguments import check_number
from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import as_precision
from robuststat.regression.scoring import stabilized_error
from robuststat.weights import WeightFunction, resolve

MULTIPLES = 2.0 ** np.arange(10)  # half weight is tried at these multiples of the median badness,
QUANTILES = (0.75, 0.9, 0.99)  # and at these quantiles


def weight_params(model: Any, weights: Floats | None) -> dict[str, Floats]:
    """Return the arguments of `fit` that bring these weights to a model, or to a pipeline's last step."""
    route = ""
    while isinstance(model, Pipeline):
        route, model = f"{route}{model.steps[-1][0]}__", model[-1]
    return {} if weights is None else {f"{route}sample_weight": weights}


@dataclass(frozen=True, eq=False)
class TunedHarshness:
    """The best weight function, the rows' weights and the model fitted under it, and validation errors."""

    function: WeightFunction
    weights: Floats = field(repr=False)
    estimator: Any
    error: float
    unweighted_error: float


def _half_points(badness: Floats) -> Floats:
    """Return the badnesses at which to try half weight, mildest first. Half the rows keep at least that."""
    positive = badness[(badness > 0) & (badness < np.inf)]
    if not positive.size:
        return np.ones(1)
    least = np.median(badness[badness < np.inf]) or np.median(positive) / 8
    points = np.unique(np.r_[least * MULTIPLES, np.quantile(positive, QUANTILES)])[::-1]
    return points[(points >= least) & (points <= 2 * positive.max())]


def tune_harshness(
    estimator: Any,
    X: Any,
    y: Any,
    badness: Any,
    *,
    weight_function: Any = "rational",
    sample_weight: Any = None,
    cv: Any = None,
    fraction: float = 0.25,
) -> TunedHarshness:
    """Turn your own measure of each row's badness into the weights under which a regressor predicts best.

    Parameters
    ----------
    estimator : regressor
        Its ``fit``, or that of a pipeline's last step, must take ``sample_weight``. It is not changed.
    badness : array of shape (n,)
        At least 0, in any units.
    weight_function : name, WeightFunction or callable, default "rational"
    sample_weight : array of shape (n,), optional
        Multiplies the weights, and weights the errors.
    cv : int, splitter or list of splits, optional
        As in `stabilized_cv_error`. Every row's error counts, whatever its badness.
    fraction : float, default 0.25
        The share of each tail of the errors to winsorize, and so the share of outliers withstood.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> X = np.arange(20.0)[:, None]
    >>> y, badness = 2 * X[:, 0], np.ones(20)
    >>> y[3], badness[3] = 500, 50
    >>> tune_harshness(LinearRegression(), X, y, badness).estimator.coef_.round(3)
    array([2.])
    """
    check_number("fraction", fraction, 0, 0.5, "[]")
    family, labels, z = resolve(weight_function), as_floats("y", y), as_floats("badness", badness)
    if z.ndim != 1 or z.shape != labels.shape[:1]:
        raise ValueError(f"badness has shape {z.shape}, but y has {labels.shape}; give one for each row.")
    if not (z >= 0).all() or np.isinf(z).all():
        raise ValueError("badness must not be negative, missing or all infinite; see weights.to_badness.")
    precision = as_precision("sample_weight", sample_weight, len(z))
    splits, family = list(check_cv(cv).split(X, y)), family.with_params(harshness=1)

    def params(function: WeightFunction) -> dict[str, Floats]:
        return weight_params(estimator, function(z) * (1 if precision is None else precision))

    def error(function: WeightFunction) -> float:
        if not all(function(z[train]).any() for train, _ in splits):
            return np.inf
        predicted = cross_val_predict(estimator, X, y, cv=splits, params=params(function))
        with np.errstate(over="ignore"):
            squares = np.square(labels - predicted.reshape(labels.shape)).reshape(len(z), -1).mean(axis=1)
        return float(stabilized_error(squares, fraction=fraction, weights=precision))

    candidates = [family.with_params(harshness=float(h)) for h in (0, *family.half_point / _half_points(z))]
    errors = [error(function) for function in candidates]
    best = candidates[np.nanargmin(errors)]
    model = clone(estimator).fit(X, y, **params(best))
    return TunedHarshness(best, best(z), model, float(np.nanmin(errors)), errors[0])
