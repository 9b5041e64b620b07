"""One regression from a design matrix."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat._core import reweighting
from robuststat._core.arrays import Array
from robuststat._core.caller import warn
from robuststat._core.segments import Segments
from robuststat._core.workers import count_workers
from robuststat.inference.estimates import STATUSES, TOO_FEW, Estimates, estimate
from robuststat.inference.options import Options, check_options
from robuststat.inference.record import DISPUTED, FAR, INFLUENCE, RESIDUAL, Record
from robuststat.inference.result import LinearFit
from robuststat.inference.rows import complete_rows, read_design, read_groups, read_vector, read_weights
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.fitting import Outcome
from robuststat.regression.inputs import check_finite
from robuststat.summary.frames import as_frame


def lm_fit(
    X: Any,
    y: Any,
    *,
    names: Sequence[str] | None = None,
    weights: Any = None,
    alpha: Any = 0.0,
    harshness: Any = "auto",
    weight_function: Any = "rational",
    cov_type: str = "classical",
    groups: Any = None,
    max_iter: int = 100,
    workers: int | None = None,
) -> LinearFit:
    """Fit a robust linear model to a design matrix. Rows with a missing value are dropped.

    Parameters
    ----------
    X : array or frame of shape (rows, terms)
        The whole design. A leading column of ones is the intercept; none is added.
    y : array or series of shape (rows,)
    names : sequence of str, optional
        One for each column of `X`.
    weights, alpha, harshness, weight_function, cov_type, groups, max_iter, workers
        As in `lm`.

    Returns
    -------
    LinearFit
        Its results are arrays, or labelled if `X` is a frame.

    Examples
    --------
    >>> x = np.arange(12.0)
    >>> y = 1 + 2 * x + np.sin(9 * x) / 100
    >>> y[3] = 900
    >>> lm_fit(np.c_[np.ones(12), x], y).params.round(1)
    array([1., 2.])
    """
    options = check_options(alpha, harshness, weight_function, cov_type, groups is not None, max_iter)
    frame, response = as_frame(X), getattr(y, "name", None)
    X = read_design(X, frame, "X")
    if names is not None and (isinstance(names, str) or len(names) != X.shape[1]):
        raise ValueError(f"names must hold one name for each of X's {X.shape[1]} columns, got {names!r}.")
    if names is None and frame is not None:
        names = list(map(str, frame.names))
    y = read_vector(y, frame, len(X), "y")
    precision, clusters = read_weights(weights, frame, len(X)), read_groups(groups, frame, len(X))
    present = complete_rows(len(X), X, y, precision, clusters)
    record = fit_design(X, y, precision, clusters, present, names, str(response or "y"), options, workers)
    return LinearFit(record, frame and frame.without_data(True))


def fit_design(
    X: Array,
    y: Floats,
    precision: Floats | None,
    clusters: Floats | None,
    present: Mask,
    names: Sequence[str] | None,
    response: str,
    options: Options,
    workers: int | None,
) -> Record:
    """Fit the rows that are `present`. Those of zero weight get fitted values, but have no say."""
    rows = np.flatnonzero(present)
    if not X.shape[1]:
        raise ValueError("The design has no columns, not even an intercept: there is nothing to fit.")
    whole = len(rows) == len(X)
    check_finite("The design", X if whole else np.where(present[:, None], X, 0), names)
    check_finite("The response", np.where(present, y, 0), [response])
    if not whole:
        X, y = X[rows], y[rows]
    weights = np.ones(len(rows)) if precision is None else precision[rows]
    used = None if weights.all() else np.flatnonzero(weights)
    part = slice(None) if used is None else used
    if not (nobs := np.count_nonzero(weights)):
        raise ValueError(f"None of the {len(present):,} rows is complete and has a positive weight.")

    intercept = bool((X[:, 0] == 1).all())
    batch = Batch(
        X[:, int(intercept) :], np.ascontiguousarray(y[part]),
        Segments([nobs], count_workers(workers, 2 * X.size)),
        rows=used, precision=None if precision is None else weights[part], intercept=intercept,
    )  # fmt: skip
    found = estimate(batch, options, None if clusters is None else clusters[rows][part].astype(np.intp), True)
    outcome, doubt, loop = found.outcome, found.uncertainty, found.outcome.loop
    fitted = X @ np.where(found.aliased[0], 0, found.params[0])
    resid = y - fitted
    counted = doubt.inside if outcome.start.disputed is None else doubt.inside | outcome.start.disputed
    rsquared = _rsquared(y[part][counted], resid[part][counted], weights[part][counted], intercept)
    df_resid = float(doubt.df_resid[0])
    stretch = (np.count_nonzero(doubt.inside) - intercept) / df_resid if df_resid > 0.5 else np.nan
    if names is None:
        names = ["Intercept"] * intercept + [f"x{j + 1}" for j in range(batch.X.shape[1])]

    def spread(values: Array) -> Any:
        return values if used is None else np.bincount(used, values, len(rows)).astype(values.dtype)

    curve, unit = outcome.curves[0] if outcome.curves else None, batch.label_scale[0]
    record = Record(
        terms=list(map(str, names)), response=response, intercept=intercept, cov_type=options.cov_type,
        status=STATUSES[found.status[0]], converged=loop is None or bool(loop.converged[0]),
        nobs=int(nobs), n_missing=len(present) - len(rows), alpha=float(outcome.solver.alpha[0]),
        harshness=0.0 if loop is None else float(loop.harshness[0]), scale=float(found.scale[0]),
        rsquared=rsquared, rsquared_adj=float(1 - (1 - rsquared) * stretch),
        df_resid=df_resid, df_cov=float(doubt.df[0]), df_disputed=float(doubt.disputed_df[0]),
        params=found.params[0], bse=found.bse[0], pvalues=found.pvalues[0], df=found.df[0].copy(),
        centre=found.centre[0], cov=found.cov[0],
        disputed_cov=np.zeros_like(found.cov[0]) if found.disputed_cov is None else found.disputed_cov[0],
        aliases=_aliases(X[part], found.centre[0], found.aliased[0]),
        alphas=np.empty(0) if curve is None else curve.alphas,
        cv_errors=np.empty(0) if curve is None else curve.errors / unit / unit,
        rows=rows, fitted=fitted, resid=resid, weights=weights,
        robustness_weights=spread(outcome.weights),
        badness=spread(np.zeros(nobs) if loop is None else loop.badness),
        leverage=spread(_leverage(found)), reasons=spread(_reasons(outcome)),
    )  # fmt: skip
    if not record.converged:
        warn("The robustness weights did not converge; raise max_iter or lower harshness.", RuntimeWarning)
    if found.status[0] == TOO_FEW:
        warn("There are too few rows, or clusters, for standard errors.", RuntimeWarning)
    return record


def _rsquared(y: Floats, resid: Floats, weights: Floats, intercept: bool) -> float:
    if intercept and len(y):
        y = y - y[0]  # makes a constant exactly zero
        y -= np.average(y, weights=weights)
    if not (unit := np.abs(y).max(initial=0)):
        return np.nan
    return float(1 - (weights * (resid / unit) ** 2).sum() / (weights * (y / unit) ** 2).sum())


def _aliases(X: Array, centre: Floats, aliased: Mask) -> Floats:
    """Express each aliased column through the others."""
    relations = np.zeros((np.count_nonzero(aliased), len(aliased)))
    if len(relations):
        X = X - centre
        unit = np.abs(X).max(axis=0)
        unit[unit == 0] = 1
        X /= unit
        relations[:, ~aliased] = -np.linalg.lstsq(X[:, ~aliased], X[:, aliased])[0].T
        relations[:, aliased] = np.eye(len(relations))
        relations /= unit
    return relations


def _leverage(found: Estimates) -> Floats:
    """Return hat values. A rejected row gets the one that it would have if it were let in."""
    hat, loop = found.uncertainty.leverage, found.outcome.loop
    assert hat is not None
    return hat if loop is None else np.where(found.uncertainty.inside, hat, 1 - 1 / (1 + loop.leverage))


def _reasons(outcome: Outcome) -> NDArray[np.intp]:
    loop, start = outcome.loop, outcome.start
    reasons = np.full(len(start.weights), RESIDUAL, np.intp)
    if loop is None:
        return reasons
    surprise = reweighting.badness(
        loop.segments, loop.residuals, loop.weights, loop.leverage, 1 / loop.scale,
        None, None, np.empty(len(reasons)), None,
    )  # fmt: skip
    reasons[(loop.leverage > 1) & (loop.badness > 1.01 * surprise)] = INFLUENCE
    reasons[start.far] = FAR
    if start.disputed is not None:
        reasons[start.disputed] = DISPUTED
    return reasons
