"""Weighted covariance and correlation."""

from collections import defaultdict
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import Array, as_array
from robuststat._core.caller import warn
from robuststat._core.correlation import plain_correlations, unit_columns
from robuststat.summary.arrays import as_weights
from robuststat.summary.driver import NAN_POLICIES, NanPolicy
from robuststat.summary.frames import PandasFrame, as_frame
from robuststat.summary.layouts import FrameLayout

MAX_COLUMNS = 1 << 16  # 32 GB for the result


def cov(X: Any, *, weights: Any = None, ddof: float = 1, nan_policy: NanPolicy = "omit") -> Any:
    """Return the weighted covariance matrix of the columns.

    No rule is applied: robustness comes from the weights, such as a fit's ``robustness_weights_``.

    Parameters
    ----------
    X : array-like, masked array or frame of shape (rows, columns)
        A frame's non-numeric columns are skipped. A vector counts as one column.
    weights : array-like of shape (rows,) or column name, optional
        Relative precisions. A row of zero weight is ignored, whatever it holds.
    ddof : float, default 1
        The divisor is ``sum(w) - ddof * sum(w**2) / sum(w)``, as in `var`.
    nan_policy : {"omit", "propagate", "raise"}, default "omit"
        With "omit", each pair of columns uses the rows that hold both, so the matrix need not be
        positive semi-definite. Masked values are always omitted.

    Returns
    -------
    array or frame of shape (columns, columns)
        A frame of the caller's kind. Without an index, its rows are in the order of its columns.

    Examples
    --------
    >>> cov([[1, 2], [2, 4], [3, 6], [500, -9]], weights=[1, 1, 1, 0])
    array([[1., 2.],
           [2., 4.]])
    """
    return _labelled(X, weights, check_number("ddof", ddof, 0), nan_policy)


def corr(X: Any, *, weights: Any = None, nan_policy: NanPolicy = "omit") -> Any:
    """Return the weighted correlation matrix of the columns. See `cov` for the arguments.

    A constant column has NaN for every correlation.

    Examples
    --------
    >>> corr([[1, 2], [2, 4], [3, 6], [500, -9]], weights=[1, 1, 1, 0])
    array([[1., 1.],
           [1., 1.]])
    """
    return _labelled(X, weights, None, nan_policy)


def _labelled(X: Any, weights: Any, ddof: float | None, nan_policy: str) -> Any:
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    frame = as_frame(X)
    if frame is None:
        return _matrix(*as_array(X, "X"), weights, ddof, nan_policy)
    layout = FrameLayout(frame, None, weights)
    if isinstance(weights, str):
        column = frame.position(weights, "weights")
        if not frame.is_numeric(column):
            raise TypeError(f"weights names the column {weights!r}, which does not hold numbers.")
        weights = frame.column(column)
    result = _matrix(
        frame.matrix(layout.positions), None, frame.aligned(weights, "weights"), ddof, nan_policy
    )
    if isinstance(frame, PandasFrame):  # its names may repeat, so they cannot be keys
        table = layout.labels.table({str(j): row for j, row in enumerate(result)}, result.shape[:1])
        table.columns = table.index
        if layout.labels.skipped:
            table.attrs["skipped"] = list(layout.labels.skipped)
        return table
    return frame.table({frame.names[j]: row for j, row in zip(layout.positions, result, strict=True)}, None)


def _matrix(X: Array, mask: Array | None, weights: Any, ddof: float | None, nan_policy: str) -> Array:
    """Return covariances, or correlations if `ddof` is None."""
    if X.ndim == 1:
        X, mask = X[:, None], None if mask is None else mask[:, None]
    if X.ndim != 2:
        raise ValueError(f"X must have shape (rows, columns), but has {X.shape}.")
    rows, width = X.shape
    if width > MAX_COLUMNS:
        raise ValueError(f"X has {width:,} columns; the limit is {MAX_COLUMNS:,}. Rows are observations.")
    weights = np.broadcast_to(1.0 if weights is None else as_weights(weights, (rows,), (0,)), rows)
    if mask is None and (plain := plain_correlations(X, weights)) is not None:
        result = _finish(*plain, None, weights, ddof)
    else:
        result = _pairwise(X, mask, weights, ddof, nan_policy)
    if undefined := np.count_nonzero(np.isnan(result)) * (nan_policy != "propagate"):
        causes = (
            "too few rows or an infinity" if ddof is not None else "too few rows, an infinity or a constant"
        )
        warn(f"{undefined:,} of {result.size:,} entries are NaN, because of {causes}.", RuntimeWarning)
    return result


def _pairwise(X: Array, mask: Array | None, weights: Array, ddof: float | None, nan_policy: str) -> Array:
    width = X.shape[1]
    present = np.broadcast_to((weights > 0)[:, None], X.shape) & (True if mask is None else ~mask)
    if nan_policy == "raise" and (nan := np.count_nonzero(np.isnan(X) & present)):
        raise ValueError(f"X contains {nan:,} NaN or null values, and nan_policy is 'raise'.")
    if nan_policy == "omit":
        present &= ~np.isnan(X)

    alike = defaultdict(list)  # columns that miss the same rows share their products
    for j in range(width):
        alike[np.packbits(present[:, j]).tobytes()].append(j)
    result = np.full((width, width), np.nan)
    for left, right in combinations_with_replacement(alike.values(), 2):
        shared = weights * (present[:, left[0]] & present[:, right[0]])
        if shared.any():
            block = _block(X, left, right, shared, ddof)
            result[np.ix_(left, right)], result[np.ix_(right, left)] = block, block.T
    return result


def _block(X: Array, left: list[int], right: list[int], weights: Array, ddof: float | None) -> Array:
    with np.errstate(invalid="ignore", over="ignore"):
        a, spread_a = unit_columns(X if len(left) == X.shape[1] else X[:, left], weights)
        b, spread_b = (a, None) if right is left else unit_columns(X[:, right], weights)
        return _finish(a.T @ b, spread_a, spread_b, weights, ddof)


def _finish(
    correlation: Array, spread_a: Array, spread_b: Array | None, weights: Array, ddof: float | None
) -> Array:
    """Turn correlations into the result. Without `spread_b`, they are among one set of columns."""
    correlation = np.clip(correlation, -1, 1)
    if spread_b is None:
        spread_b = spread_a
        np.fill_diagonal(correlation, 1)
    if ddof is None:
        return np.where(np.outer(spread_a > 0, spread_b > 0), correlation, np.nan)
    share = weights / weights.sum()
    # 1 - sum(share**2), without the cancellation where one row has nearly all the weight
    divisor = 1 - ddof + ddof * 2 * (share[1:] @ np.cumsum(share[:-1]))
    if divisor <= 1e-12 * (ddof - 1) or divisor <= 0:
        return np.full_like(correlation, np.nan)
    return correlation * np.outer(spread_a, spread_b) / divisor
