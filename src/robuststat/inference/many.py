"""Thousands of regressions in one call: one for each response, or for each group of rows."""

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat._core.arrays import Array
from robuststat._core.caller import warn
from robuststat._core.progress import Progress
from robuststat._core.segments import Segments
from robuststat._core.workers import abreast, count_workers
from robuststat.inference.estimates import INFINITE, NO_DATA, OK, STATUSES, estimate
from robuststat.inference.fits import Fits
from robuststat.inference.options import Options, check_options
from robuststat.inference.rows import read_matrix
from robuststat.regression.batch import Batch, Floats, Mask
from robuststat.regression.inputs import as_matrix, as_precision, check_finite, check_flag
from robuststat.summary.frames import as_frame
from robuststat.summary.keys import find_groups

BLOCK_ROWS = 1 << 17  # rows fitted together: enough to keep threads busy, and few enough to stay in cache
BLOCK_VALUES = 1 << 20  # and no more entries of their designs and normal equations than this
ABREAST = 4  # the most blocks in memory at once
MAX_RESULTS = 1 << 32  # numbers in the results: 32 GB


@dataclass(frozen=True)
class _Block:
    """Some regressions, with their rows end to end. `cells` locates each row in Y."""

    fits: slice
    sizes: NDArray[np.intp]
    rows: NDArray[np.intp]
    labels: Floats
    cells: Any


def fit_many(
    X: Any,
    Y: Any,
    *,
    by: Any = None,
    weights: Any = None,
    alpha: Any = 0.0,
    harshness: Any = "auto",
    weight_function: Any = "rational",
    cov_type: str = "classical",
    groups: Any = None,
    fit_intercept: bool = True,
    max_iter: int = 100,
    workers: int | None = None,
    progress: bool = False,
) -> Fits:
    """Regress each column of `Y` on `X`, or one response within each group, as `lm` would.

    Each fit leaves out its own missing values and has its own status. One warning sums up those
    that are not "ok".

    Parameters
    ----------
    X : array or frame of shape (rows, columns), or (rows,)
        The features, without a column of ones. Rows with NaN are left out of every fit.
    Y : array, masked array or frame of shape (rows, responses), or (rows,)
    by : array or series of shape (rows,), column name of X, or a list of those, optional
        Fit one regression for each key, in sorted order. `Y` must then be a single response.
    weights : array of shape (rows,) or like `Y`, optional
        Relative precisions.
    alpha, harshness, weight_function, cov_type, groups, max_iter
        As in `lm`.
    fit_intercept : bool, default True
    workers : int, optional
        The most threads to use. Results do not depend on it.
    progress : bool, default False

    Returns
    -------
    Fits

    Examples
    --------
    >>> x = np.arange(8.0)
    >>> Y = np.c_[1 + 2 * x, 5 - x] + np.sin(9 * x)[:, None] / 100
    >>> Y[3, 0], Y[5, 1] = 900, np.nan
    >>> fit_many(x, Y).params.round(1)
    array([[ 1.,  2.],
           [ 5., -1.]])
    """
    options = check_options(alpha, harshness, weight_function, cov_type, groups is not None, max_iter)
    intercept, x_frame, y_frame = check_flag("fit_intercept", fit_intercept), as_frame(X), as_frame(Y)
    found = None
    if x_frame is not None:
        Y, weights, groups = map(x_frame.rows_like, (Y, weights, groups), ("Y", "weights", "groups"))
        y_frame = as_frame(Y)
        found = None if by is None else find_groups(by, x_frame.rows, "by", x_frame, workers)
    X, hidden, terms = read_matrix(X, x_frame, "X", () if found is None else found.positions)
    X = as_matrix(X if hidden is None else np.where(hidden, np.nan, X))
    Y, masked, responses = read_matrix(Y, y_frame, "Y")
    if len(X) != len(Y):
        raise ValueError(
            f"X has {len(X):,} rows, but Y has {len(Y):,}. Y takes one column for each response."
        )
    if not (intercept or X.shape[1]):
        raise ValueError("X has no columns and fit_intercept is False: there is nothing to fit.")
    usable = ~np.isnan(X).any(axis=1)
    check_finite("X", X if usable.all() else np.where(usable[:, None], X, 0), terms)
    precision = _read_weights(weights, Y.shape)
    clusters = None if groups is None else find_groups(groups, len(X), "groups").codes

    width = X.shape[1] + intercept
    if by is None:
        keys: dict[Hashable, Array] = {
            "response": np.arange(Y.shape[1]) if responses is None else np.array(responses)
        }
        blocks = _response_blocks(Y, masked, usable, precision, width)
    elif Y.shape[1] != 1:
        raise ValueError(f"With by, Y must be a single response, but it has {Y.shape[1]} columns.")
    else:
        found = found or find_groups(by, len(X), "by", workers=workers)
        keys, blocks = found.keys, _group_blocks(Y, masked, usable, precision, width, *found.order())
    count = len(next(iter(keys.values())))
    if count * width * 4 + Y.size > MAX_RESULTS:
        raise ValueError(f"The results would hold over {MAX_RESULTS:,} numbers; split Y and call again.")
    names = ["Intercept"] * intercept + (terms or [f"x{j + 1}" for j in range(X.shape[1])])
    template = y_frame or x_frame
    result = Fits.empty(
        names, keys, Y.shape if by is None else (len(Y),), template and template.without_data(False)
    )
    threads = count_workers(workers, 200 * Y.size)
    fit = partial(_fit_block, X, precision, clusters, intercept, options, result)
    with Progress("fit_many") if progress else nullcontext() as report:
        # Blocks run abreast so that their steps in NumPy overlap too. A large one has the threads to itself.
        built_in = options.recipe.settings.function.built_in
        for large, alike in groupby(blocks, lambda block: len(block.rows) > BLOCK_ROWS):
            lanes = max(min(threads, Y.size // BLOCK_ROWS, ABREAST), 1) if built_in and not large else 1
            for done in abreast((partial(fit, block, -(-threads // lanes)) for block in alike), lanes):
                if report:
                    report(done / count)
    _warn_of_trouble(result)
    return result


def _read_weights(weights: Any, shape: tuple[int, ...]) -> Floats | None:
    if weights is None:
        return None
    if np.shape(weights) == shape:
        flat = as_precision("weights", np.ravel(weights), shape[0] * shape[1])
    else:
        flat = as_precision("weights", weights, shape[0])
    assert flat is not None
    return np.broadcast_to(flat.reshape(shape[0], -1), shape) if shape[0] else None


def _present(labels: Floats, masked: Any, usable: Any, precision: Any) -> Mask:
    present = ~np.isnan(labels) & usable
    if masked is not None:
        present &= ~masked
    return present if precision is None else present & (precision > 0)


def _response_blocks(
    Y: Array, masked: Mask | None, usable: Mask, precision: Floats | None, width: int
) -> Iterator[_Block]:
    rows, count = Y.shape
    step = max(min(BLOCK_ROWS // max(rows, 1), BLOCK_VALUES // (width * (rows + width))), 1)
    for first in range(0, count, step):
        part = slice(first, min(first + step, count))
        labels = np.ascontiguousarray(Y[:, part].T, np.float64)
        hidden, weights = (None if table is None else table[:, part].T for table in (masked, precision))
        present = _present(labels, hidden, usable, weights)
        columns, picked = np.divmod(np.flatnonzero(present), max(rows, 1))
        yield _Block(
            part, np.count_nonzero(present, axis=1), picked, labels[present], (picked, columns + first)
        )


def _group_blocks(
    Y: Array,
    masked: Mask | None,
    usable: Mask,
    precision: Floats | None,
    width: int,
    order: NDArray[np.intp],
    sizes: NDArray[np.intp],
) -> Iterator[_Block]:
    y = Y[:, 0].astype(np.float64, copy=False)
    hidden, weights = (None if table is None else table[:, 0] for table in (masked, precision))
    present = _present(y, hidden, usable, weights)
    present, ends = present[order], np.cumsum(sizes)
    sizes = np.diff(np.cumsum(present)[ends - 1], prepend=0)
    order, ends = order[present], np.cumsum(sizes)
    load = np.cumsum(np.maximum(sizes / BLOCK_ROWS, width * (sizes + width) / BLOCK_VALUES))
    first = 0
    while first < len(sizes):  # a large group is a block of its own, and then has the threads to itself
        stop = max(int(np.searchsorted(load, (load[first - 1] if first else 0) + 1, side="right")), first + 1)
        rows = order[ends[first] - sizes[first] : ends[stop - 1]]
        yield _Block(slice(first, stop), sizes[first:stop], rows, y[rows], (rows, 0))
        first = stop


def _fit_block(
    X: Array,
    precision: Floats | None,
    clusters: Array | None,
    intercept: bool,
    options: Options,
    result: Fits,
    block: _Block,
    workers: int,
) -> int:
    """Fill in a block's results, and return the number of the fit after its last."""
    sizes, rows, labels, cells = block.sizes, block.rows, block.labels, block.cells
    weights = result.robustness_weights
    weights = weights if weights.ndim == 2 else weights[:, None]
    infinite = np.zeros(len(sizes), bool)
    if not (finite := np.isfinite(labels)).all():  # such as log(0): left out, with a weight of 0
        weights[cells] = 0
        left = Segments(sizes, 1).sums(None, finite).astype(np.intp)
        infinite, sizes, rows, labels = left < sizes, left, rows[finite], labels[finite]
        cells = rows, np.broadcast_to(cells[1], finite.shape)[finite]
    status = np.full(len(sizes), NO_DATA)
    if len(rows):
        batch = Batch(
            X, labels, Segments(sizes[sizes > 0], workers),
            rows=rows, precision=None if precision is None else precision[cells], intercept=intercept,
        )  # fmt: skip
        found = estimate(batch, options, None if clusters is None else clusters[rows])
        at = block.fits.start + np.flatnonzero(sizes)
        for name in ("params", "bse", "pvalues", "df", "scale"):
            getattr(result, name)[at] = getattr(found, name)
        status[sizes > 0], weights[cells] = found.status, found.outcome.weights
    result.nobs[block.fits] = sizes
    result.status[block.fits] = np.array(STATUSES, object)[
        np.maximum(status, np.where(infinite, INFINITE, OK))
    ]
    return int(block.fits.stop)


def _warn_of_trouble(result: Fits) -> None:
    counts = Counter(result.status.tolist())
    if trouble := [f"{counts[status]:,} {status}" for status in STATUSES[1:] if counts[status]]:
        total = len(result.status)
        warn(
            f"{total - counts['ok']:,} of {total:,} fits are not ok ({', '.join(trouble)}); see .status.",
            RuntimeWarning,
        )
