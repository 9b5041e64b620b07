"""Sample weights that are no precisions: weights that decay with age, or that all but switch rows off.

Light rows then have far smaller weighted residuals than heavy ones. Left to set the scale, they would
make outliers of the very rows that the user cares about. So the heavy rows get a start of their own.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from robuststat._core.segments import Segments, some
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.least_squares import LeastSquares
from robuststat.regression.start import DECISIVE, Search, Start

HEAVY_ROWS, HEAVY_ROWS_PER_PARAMETER = 20, 4  # the fewest that count as heavy, up to half of all rows
EVIDENCE = 3.5  # three standard errors of the log of a median absolute residual, times the root of the count
LEAST_RATIO = 1.3  # of the two groups' weighted residuals; less does no harm
NOISIER = 3.0  # heavy rows this much noisier than light ones, even without their weights, are just bad


def _heavy_rows(batch: Batch, root: Floats) -> Mask:
    """Mark the rows with at least half the weight of the row that a draw by weight would give."""
    segments, weight = batch.segments, root * root
    level = segments.sums(weight * weight) / segments.sums(weight)
    fewest = np.minimum(max(HEAVY_ROWS, HEAVY_ROWS_PER_PARAMETER * batch.width), segments.sizes / 2)
    with np.errstate(divide="ignore"):
        return (weight >= segments.spread(level / 2)) | (segments.lowest(1 / root, None, fewest) > 0)


def _plain_search(part: Batch, predicting: bool) -> Start:
    unpenalised = np.zeros(part.segments.count, bool)
    return Search(part, LeastSquares(part.design, part.y), unpenalised, predicting).run()


def _start_of(
    batch: Batch, root: Floats, rows: Mask, active: Mask, search: Callable[[Batch], Start]
) -> Start:
    """Return the start of these rows of the active segments, with its scale in the units of `batch`."""
    segments = Segments(batch.segments.sums(None, rows)[active], batch.segments.workers)
    part = Batch(
        batch.X, batch.labels[rows], segments,
        rows=np.flatnonzero(rows) if batch.rows is None else batch.rows[rows],
        precision=root[rows] ** 2, intercept=batch.intercept, dropped=batch.scale[active] == 0,
    )  # fmt: skip
    start = search(part)
    unit = np.sqrt(part.mean_precision) * batch.label_scale[active] / part.label_scale
    return replace(start, scale=start.scale * unit)


def _put(base: Any, where: Mask, values: Any) -> Any:
    out = base.copy()
    out[where] = values
    return out


def defer_to_heavy_rows(
    batch: Batch,
    fit: LeastSquares,
    start: Start,
    predicting: bool,
    search: Callable[[Batch], Start] | None = None,
) -> Start:
    """Start again from the heavy rows, wherever the light ones fit too well for their weights.

    `search` replaces least squares with a start that needs no more rows than parameters.
    """
    segments, root = batch.segments, batch.root
    if root is None:
        return start
    heavy = _heavy_rows(batch, root)
    count = segments.sums(None, heavy)
    active = (count > (2 * batch.width if search is None else HEAVY_ROWS)) & (count < segments.sizes)
    if not some(active):
        return start
    size = np.abs(fit.solve(start.weights, active))
    chance = np.exp(EVIDENCE * np.sqrt(1 / np.maximum(count, 1) + 1 / np.maximum(segments.sizes - count, 1)))
    active &= segments.medians(size, heavy) > np.maximum(chance, LEAST_RATIO) * segments.medians(size, ~heavy)
    if not some(active):
        return start

    heavy, light = heavy & segments.spread(active), ~heavy & segments.spread(active)
    own = _start_of(batch, root, heavy, active, search or (lambda part: _plain_search(part, predicting)))
    scale, cut = _put(start.scale, active, own.scale), _put(start.cut, active, own.cut)
    t = fit.studentize(_put(np.zeros(segments.total), heavy, own.weights), np.zeros(segments.total), active)
    fixed = np.full(segments.total, np.nan) if start.fixed is None else start.fixed
    agree = light & (t <= segments.spread(scale * cut)) & ((fixed != 0) | (fit.last_leverage < DECISIVE))
    bare = np.abs(fit.residuals) / np.maximum(root, 1e-300)
    active &= 2 * segments.sums(None, agree) > segments.sums(None, light)
    active &= segments.medians(bare, heavy) <= NOISIER * segments.medians(bare, light)

    def merged(old: Any, of_heavy: Any, of_light: Any) -> Any:
        return np.where(segments.spread(active), _put(np.where(light, of_light, old), heavy, of_heavy), old)

    disputed = None
    if start.disputed is not None or own.disputed is not None:
        old = np.zeros(segments.total, bool) if start.disputed is None else start.disputed
        disputed = merged(old, False if own.disputed is None else own.disputed, False)
    keep = merged(start.keep, own.keep, agree)
    return Start(
        weights=merged(start.weights, own.weights, agree),
        keep=keep,
        far=merged(start.far, own.far, True),
        fixed=merged(fixed, np.nan if own.fixed is None else own.fixed, np.where(agree, np.nan, 0)),
        scale=np.where(active, scale, start.scale),
        cut=np.where(active, cut, start.cut),
        df=start.df + segments.sums(None, keep) - segments.sums(None, start.keep),
        smooth=start.smooth & ~active,  # a mixture of scales would pass for heavy tails
        typical=merged(start.typical, own.typical, agree),
        disputed=disputed,
        crowd=start.crowd,
    )
