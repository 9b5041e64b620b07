"""The covariance of a robust fit's coefficients, in standardised units.

An M-estimate behaves like least squares on the pseudo-residuals psi / mean(psi'), so the usual three
forms apply to those. Without reweighting they are the ordinary residuals, and the forms are exact.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from robuststat._core import cholesky, reweighting
from robuststat.inference.skew import allow_for_tail
from robuststat.regression.batch import Floats, Mask
from robuststat.regression.fitting import Outcome
from robuststat.regression.tails import profile

LEAST_SLOPE = 0.05  # psi's mean slope can be tiny or negative under absurd harshness
# Harsher weights are adopted where they look best, which flatters them. Their variance is low by this over
# the residual degrees of freedom, in simulations of t, Laplace and exponential noise at 48 to 2,000 rows.
SELECTION = 12.0
FULL_LEVERAGE = 1 - 1e-8


@dataclass(frozen=True)
class Uncertainty:
    """One entry for each segment, but `inside` and `leverage` are flat."""

    cov: Floats
    df: Floats  # of the covariance
    df_resid: Floats
    noise: Floats  # the variance of a new row about the fit
    disputed_cov: Floats | None  # the part of cov that rests on disputed rows,
    disputed_df: Floats  # and its own few degrees of freedom
    inside: Mask  # the rows that count as observations
    leverage: Floats | None


def _pseudo_residuals(outcome: Outcome) -> tuple[Mask, Floats]:
    """Return the rows that count as observations, and psi / mean(psi')."""
    loop, start, solver = outcome.loop, outcome.start, outcome.solver
    segments, residuals = solver.segments, solver.fit.residuals
    if loop is None:
        return start.keep, residuals
    weighed = loop.weights > 0 if start.disputed is None else (loop.weights > 0) & ~start.disputed
    inside = weighed & (loop.weights > 0.5) | start.keep & (loop.weights > 0.05)
    if (moved := outcome.recentring) is not None:
        inside = np.where(segments.spread(moved.adopted), start.keep, inside)
        residuals = residuals + segments.spread(moved.shift) * (
            1 if solver.batch.root is None else solver.batch.root
        )
    function = loop.settings.function
    factor, table = loop.harshness / function.half_point, profile(function)
    rows = np.maximum(segments.sums(None, inside), 1)
    slope, square = (
        reweighting.psi_sums(segments, residuals, loop.badness, weighed, factor, power, None)[1] / rows
        for power in (table, table**2)
    )
    slope = np.clip(slope, LEAST_SLOPE, 1)
    # Huber's small-sample correction, for a slope that varies from row to row.
    correction = 1 + solver.fit.dof / rows * np.maximum(square / slope**2 - 1, 0)
    if moved is not None:
        correction *= np.sqrt(1 + moved.adopted * SELECTION / np.maximum(start.df, 1))
    return inside, residuals * loop.weights * weighed * segments.spread(correction / slope)


def _sandwich(
    scores: Floats, clusters: NDArray[np.integer] | None, rows: float, df: float
) -> tuple[Floats, float]:
    """Return the covariance from each row's pull on the coefficients, and its degrees of freedom."""
    if clusters is None:
        return scores.T @ scores, df
    used = np.unique(clusters[scores.any(axis=1)])
    count = len(used)
    if count < 2 or df <= 0:
        return np.full(2 * scores.shape[1:], np.nan), np.nan
    place = np.minimum(np.searchsorted(used, clusters), count - 1)
    totals = np.array([np.bincount(place, column, count) for column in scores.T])
    return totals @ totals.T * (count / (count - 1) * (rows - 1) / df), count - 1


def assess(
    outcome: Outcome, cov_type: str, clusters: NDArray[np.integer] | None, leverage: bool
) -> Uncertainty:
    """Estimate each segment's covariance. It is valid only for a fit without a penalty."""
    start, fit, batch, moved = outcome.start, outcome.solver.fit, outcome.solver.batch, outcome.recentring
    segments, design = batch.segments, fit.design
    inside, errors = _pseudo_residuals(outcome)
    weights = inside.astype(np.float64)
    if start.disputed is not None:
        weights[start.disputed] = start.weights[start.disputed]
    gram, factor = np.empty_like(fit.gram), np.empty_like(fit.gram)
    design.gram(weights, None, gram, None)
    cholesky.solve(segments, gram, fit.penalty, None, factor, None, None)
    factor[:, :, int(batch.intercept) :] *= design.scale[:, None] > 0  # a dropped column has no variance
    inverse = factor.swapaxes(1, 2) @ factor

    rows = segments.sums(None, inside)
    h, df_resid = None, rows - (np.count_nonzero(design.scale, axis=1) + batch.intercept)
    if leverage or cov_type == "HC3" or start.disputed is not None or fit.penalty is not None:
        h = design.leverage(factor, np.empty(segments.total))
        inexact = (fit.penalty is not None) | (
            0 if start.disputed is None else segments.sums(None, start.disputed) > 0
        )
        df_resid = np.where(inexact, rows - segments.sums(h, inside), df_resid)
    divisor = np.where(df_resid > 0.5, df_resid, np.nan)
    variance = noise = segments.sums(errors * errors) / divisor
    cov, df = variance[:, None, None] * inverse, divisor.copy()

    # After harsher weights the intercept is a plain mean of residuals, and as noisy as one.
    extra = np.zeros(segments.total) if moved is not None else None
    if moved is not None:
        plain = np.where(moved.averaged, fit.residuals, 0)
        squares = segments.sums(plain * plain) / (segments.sums(None, moved.averaged) - rows + divisor)
        noise = np.where(moved.adopted, squares, variance)
        cov[:, 0, 0] += np.maximum(noise - variance, 0) / gram[:, 0, 0]
        extra = (plain - errors) * segments.spread(moved.adopted / gram[:, 0, 0])

    for index in range(segments.count if cov_type != "classical" else 0):
        span, matrix = batch.span(index), design.dense(index)
        scores = matrix @ inverse[index] * errors[span, None]
        if extra is not None:
            scores[:, 0] += extra[span] * matrix[:, 0]
        if h is not None and cov_type == "HC3":
            own = h[span] * inside[span]
            scores /= np.where(own < FULL_LEVERAGE, 1 - own, 1)[:, None]
            # A row that is fitted exactly shows nothing of its noise: assume the usual.
            scores[own >= FULL_LEVERAGE] = (
                matrix[own >= FULL_LEVERAGE] @ inverse[index] * np.sqrt(variance[index])
            )
        groups = None if clusters is None else clusters[span]
        cov[index], df[index] = _sandwich(scores, groups, rows[index], divisor[index])

    cov[:, 0, 0] = allow_for_tail(outcome, cov[:, 0, 0])

    disputed_cov, disputed_df = None, np.ones(segments.count)
    if start.disputed is not None and h is not None:
        design.gram(weights * start.disputed, None, gram, None)
        unit = inverse @ gram @ inverse
        disputed_cov = start.scale[:, None, None] ** 2 * unit
        cov += disputed_cov - (variance[:, None, None] * unit if cov_type == "classical" else 0)
        share = np.maximum.reduceat(weights * h * start.disputed, segments.offsets[:-1])
        disputed_df = np.maximum(1 / np.maximum(share, 1e-12) - 1, 1)
    return Uncertainty(
        cov, df, df_resid, noise, disputed_cov, disputed_df, inside, None if h is None else h * weights
    )


def contrast_df(
    variance: Floats, disputed_variance: Floats | None, df: Floats, disputed_df: Floats
) -> Floats:
    """Return Satterthwaite's degrees of freedom for a variance that rests in part on disputed rows."""
    if disputed_variance is None:
        return np.broadcast_to(df, variance.shape)
    with np.errstate(invalid="ignore", divide="ignore"):
        share = np.clip(np.nan_to_num(disputed_variance / variance), 0, 1)
    return np.where(share > 1e-6, 1 / ((1 - share) ** 2 / df + share**2 / disputed_df), df)
