"""The residuals and leverages by which a fit's rows are inspected."""

from typing import Any

import numpy as np

from robuststat.inference.result import LinearFit
from robuststat.inference.rows import read_design, read_vector
from robuststat.regression.batch import FARTHEST, Floats
from robuststat.summary.frames import as_frame


def diagnostics(fit: Any, X: Any, y: Any, sample_weight: Any) -> tuple[Floats, Floats, Floats, Any]:
    """Return residuals in units of the noise, leverages, robustness weights, and the rows' positions."""
    if isinstance(fit, LinearFit):
        record = fit.record
        resid, precision, robustness = record.resid, record.weights, record.robustness_weights
        scale, leverage, rows = record.scale, record.leverage, record.rows
    elif not hasattr(fit, "robustness_weights_"):
        raise TypeError(f"fit must come from lm, or be a fitted StabilizedRidge; got {type(fit).__name__}.")
    elif X is None or y is None:
        raise ValueError(f"A {type(fit).__name__} keeps no data: pass the X and y that it was fitted to.")
    else:
        robustness, scale, fitted = fit.robustness_weights_, fit.scale_, fit.predict(X)
        if robustness.ndim != 1 or fitted.shape != robustness.shape:
            raise ValueError(f"fit must have one target, and X the {len(robustness)} rows of its fit.")
        rows = np.arange(len(fitted))
        resid = read_vector(y, None, len(rows), "y") - fitted
        precision = np.ones(len(rows))
        if sample_weight is not None:
            precision = read_vector(sample_weight, None, len(rows), "sample_weight")
            scale = scale * np.sqrt(precision[precision > 0].mean())
        leverage = _ridge_leverage(fit, read_design(X, as_frame(X), "X"), precision, robustness)
    used = precision > 0
    # An exact fit has no noise to measure by.
    standardized = (resid * np.sqrt(precision) / (scale if scale > 0 else 1)).clip(-FARTHEST, FARTHEST)
    return standardized[used], leverage[used], robustness[used], rows[used]


def _ridge_leverage(fit: Any, X: Any, precision: Floats, robustness: Floats) -> Floats:
    """Return each row's hat value at full weight, under a ridge penalty of the fit's strength."""
    total, intercept = precision * robustness, getattr(fit, "fit_intercept", True)
    X = X - np.average(X, axis=0, weights=total) * intercept
    if getattr(fit, "standardize", True):
        spread = np.sqrt(np.average(X * X, axis=0, weights=total))
        X = X / np.where(spread > 0, spread, 1)
    _, singular, directions = np.linalg.svd(X * np.sqrt(total)[:, None], full_matrices=False)
    ridge = max(fit.alpha_, 1e-12 * singular[0] ** 2, 1e-300)
    squares = (X @ directions.T) ** 2
    h = squares @ (1 / (singular**2 + ridge)) + intercept / total.sum()
    if X.shape[1] > len(singular):
        h += np.maximum((X * X).sum(axis=1) - squares.sum(axis=1), 0) / ridge
    h *= precision
    return h / (1 + (1 - robustness) * h)
