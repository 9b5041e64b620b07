"""Fits a block of regressions for inference. `lm` is a block of one, and `fit_many` many blocks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from robuststat._core.arguments import check_number
from robuststat._core.cholesky import find_aliased
from robuststat.inference.options import Options
from robuststat.inference.uncertainty import Uncertainty, assess, contrast_df
from robuststat.regression import fitting
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.fitting import Outcome
from robuststat.regression.linear import LinearSolver, check_width

# The worst that applies to a fit, from best to worst.
STATUSES = ("ok", "aliased", "exact fit", "not converged", "too few rows", "infinite values", "no data")
OK, ALIASED, EXACT, NOT_CONVERGED, TOO_FEW, INFINITE, NO_DATA = range(len(STATUSES))
ROUNDING = 1e-11  # residuals and coefficients under this, in robust sd of y, are zero


@dataclass(frozen=True)
class Estimates:
    """In the user's units, with a row for each segment and the intercept first. Aliased entries are NaN.

    `cov` and `disputed_cov` are for the design with `centre` subtracted from its other columns, which
    keeps their digits when a column has a large offset; `uncentred` gives the usual form.
    """

    params: Floats
    bse: Floats
    df: Floats  # for each coefficient
    aliased: Mask
    centre: Floats
    cov: Floats
    disputed_cov: Floats | None
    scale: Floats  # the noise's sd in a row of weight 1
    status: NDArray[np.intp]
    pvalues: Floats
    outcome: Outcome
    uncertainty: Uncertainty  # in standardised units


def uncentred(cov: Floats, centre: Floats) -> Floats:
    """Turn covariances for centred columns into those for the given ones. The intercept's centre is 0."""
    cov = cov.copy()
    cov[..., 0, :] -= (centre[..., None] * cov).sum(-2)
    cov[..., :, 0] -= (cov * centre[..., None, :]).sum(-1)
    return cov


def half_width(se: Floats, df: Floats, alpha: float) -> Floats:
    """Return the half-width of t intervals that miss with probability `alpha`."""
    level = 1 - check_number("alpha", alpha, 0, 1, "()") / 2
    distinct, where = np.unique(df, return_inverse=True)
    return stdtrit(distinct, level)[where.reshape(np.shape(df))] * se


def _aliased_columns(batch: Batch) -> Mask:
    """Mark the columns that earlier ones explain, with no row long enough to hide the others."""
    design, segments, first = batch.design, batch.segments, int(batch.intercept)
    weights = design.leverage(None, np.empty(segments.total))
    weights = 1 / np.maximum(weights, design.width, out=weights)
    gram = np.empty((segments.count, design.width, design.width))
    design.gram(weights, None, gram, None)
    squares = gram.diagonal(axis1=1, axis2=2)[:, first:]
    constant = squares <= (1e-15 * batch.centre * batch.scale) ** 2 * gram[:, :1, 0]
    gram[:, first:] *= ~constant[:, :, None]
    gram[:, :, first:] *= ~constant[:, None]
    return find_aliased(gram)[:, first:]


def estimate(
    batch: Batch, options: Options, clusters: NDArray[np.integer] | None = None, leverage: bool = False
) -> Estimates:
    """Fit each segment, none of them empty. With a penalty, errors and p-values are NaN."""
    check_width(batch.width)
    count, first = batch.segments.count, int(batch.intercept)
    aliased = np.zeros((count, batch.width), bool)
    if options.shrinkage is None and batch.X.shape[1]:
        aliased[:, first:] = _aliased_columns(batch)
        if aliased.any():
            batch.drop(aliased[:, first:])
    outcome = fitting.fit(LinearSolver(batch, options.shrinkage), options.recipe)
    doubt = assess(outcome, options.cov_type, clusters, leverage)
    intercepts, slopes = outcome.solver.coefficients()
    params = np.concatenate([intercepts[:, None][:, :first], slopes], axis=1)
    unit = np.concatenate([np.ones((count, first)), batch.scale], axis=1) / batch.label_scale[:, None]
    centre = np.concatenate([np.zeros((count, first)), batch.centre], axis=1)

    rounding = ROUNDING + 1e-15 * np.abs(batch.label_centre) * batch.label_scale
    exact = doubt.noise <= rounding**2
    offsets = centre * unit * batch.label_scale[:, None]  # in standardised units, where nothing overflows
    disputed = doubt.disputed_cov
    if options.shrinkage is None:
        working = np.where(exact[:, None, None], 0 if disputed is None else disputed, doubt.cov)
    else:
        working, disputed = np.full((count, batch.width, batch.width), np.nan), None
    variance, disputed_variance = (
        None if cov is None else uncentred(cov, offsets).diagonal(axis1=1, axis2=2)
        for cov in (working, disputed)
    )
    assert variance is not None
    df = contrast_df(variance, disputed_variance, doubt.df[:, None], doubt.disputed_df[:, None])
    bse = np.sqrt(np.maximum(variance, 0)) * unit
    params[aliased] = bse[aliased] = np.nan
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        pvalues = 2 * stdtr(df, -np.abs(params / bse))
        # With no noise at all, a coefficient of zero is neither significant nor not.
        noise_floor = 100 * rounding[:, None] * unit
        noise_floor[:, :first] *= 1 + np.abs(offsets).sum(1, keepdims=True)
        pvalues[(bse == 0) & (np.abs(params) <= noise_floor)] = np.nan
        square = unit[:, :, None] * unit[:, None]
        cov, disputed_cov = working * square, None if disputed is None else disputed * square

    status = np.where(exact, EXACT, np.where(aliased.any(axis=1), ALIASED, OK))
    if outcome.loop is not None:
        status[~outcome.loop.converged] = NOT_CONVERGED
    status[np.isnan(doubt.df)] = TOO_FEW
    scale = np.sqrt(np.where(exact, 0, doubt.noise) * batch.mean_precision) / batch.label_scale
    return Estimates(
        params, bse, df, aliased, centre, cov, disputed_cov, scale, status, pvalues, outcome, doubt
    )
