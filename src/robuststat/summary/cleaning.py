"""Applies a rule's bounds to the values themselves."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from robuststat._core.arrays import Array
from robuststat._core.laziness import is_lazy
from robuststat.summary.arrays import Axis
from robuststat.summary.dispatch import lay_out, lazily
from robuststat.summary.driver import NanPolicy, Request
from robuststat.summary.grouped import GroupLayout
from robuststat.summary.layouts import FrameLayout
from robuststat.summary.rules import Rule, RuleLike, keeps_integers, removes, resolve


def clean(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    rule: RuleLike = "impact",
    nan_policy: NanPolicy = "omit",
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Return a copy of `x` with its outliers dealt with. See `describe` for the arguments.

    A clipped value becomes the bound. A removed one becomes NaN, or null in a frame. Integers
    become float64 under a rule that removes or may have fractional bounds. Missing values, and a
    frame's other columns, stay as they are. Under ``nan_policy="propagate"`` a slice with NaN has
    no bounds, and stays as it is too.

    Examples
    --------
    >>> clean([1, 2, 3, 4, 100])
    array([1, 2, 3, 4, 4])
    >>> clean([1, 2, 3, 4, 100], rule="mad")
    array([ 1.,  2.,  3.,  4., nan])
    """
    rule = resolve(rule)
    request = Request(rule, ("lower", "upper"), nan_policy, workers)
    return _with_bounds(partial(_cleaned, rule), x, axis, by, request, progress)


def clean_into(
    out: Array,
    removed: Any,
    x: Array,
    axis: Axis,
    by: Any,
    rule: Rule | None,
    nan_policy: NanPolicy = "omit",
    workers: int | None = None,
    progress: bool = False,
) -> None:
    """Do `clean` of a plain array into memory that the caller owns, with `removed` in place of NaN."""

    def fill(_: Any, layout: Any, lower: Array, upper: Array) -> None:
        out[...] = x
        _correct(out, x, None, *_spread(layout, lower, upper), removed if removes(rule) else None)

    _with_bounds(fill, x, axis, by, Request(rule, ("lower", "upper"), nan_policy, workers), progress)


def _cleaned(rule: Rule | None, x: Any, layout: Any, lower: Array, upper: Array) -> Any:
    lower, upper = _spread(layout, lower, upper)
    if layout.frame is None:
        cleaned = apply_bounds(layout.values, layout.mask, lower, upper, rule)
        if isinstance(x, np.ndarray) and isinstance(x, np.ma.MaskedArray):
            return np.ma.array(cleaned, mask=x.mask.copy(), fill_value=x.fill_value)
        return cleaned if layout.mask is None else np.ma.array(cleaned, mask=layout.mask)
    columns = {}
    for position, values, low, high in _columns(layout, lower, upper):
        rows = np.flatnonzero(_outside(values, None, low, high))
        bounds = (np.broadcast_to(bound, values.shape)[rows] for bound in (low, high))
        new = None if removes(rule) else np.clip(values[rows], *bounds)
        columns[position] = layout.frame.patched(position, rows, new, _needs_floats(layout, rule))
    return layout.frame.with_columns(columns)


def outliers(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    rule: RuleLike = "impact",
    nan_policy: NanPolicy = "omit",
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Mark the values outside the rule's bounds. See `describe` for the arguments.

    The result has the shape and the labels of `x`. Missing values, and a frame's other columns,
    are False.

    Examples
    --------
    >>> outliers([1, 2, 3, 4, 100])
    array([False, False, False, False,  True])
    """
    request = Request(resolve(rule), ("lower", "upper"), nan_policy, workers)
    return _with_bounds(_marked, x, axis, by, request, progress)


def _marked(_: Any, layout: Any, lower: Array, upper: Array) -> Any:
    lower, upper = _spread(layout, lower, upper)
    if layout.frame is None:
        return _outside(layout.values, layout.mask, lower, upper)
    marks = {j: _outside(values, None, low, high) for j, values, low, high in _columns(layout, lower, upper)}
    frame = layout.frame
    return frame.with_columns({j: marks.get(j, np.zeros(frame.rows, bool)) for j in range(len(frame.names))})


def _with_bounds(
    apply: Callable[..., Any], x: Any, axis: Axis, by: Any, request: Request, progress: bool
) -> Any:
    if type(x) is not np.ndarray and is_lazy(x):
        return lazily().applied(request, x, axis, by, apply)
    layout = lay_out(x, axis, by, workers=request.workers)
    found = request.over(layout, None, progress)
    return apply(x, layout, found["lower"], found["upper"])


def _spread(layout: Any, lower: Array, upper: Array) -> tuple[Array, Array]:
    """Return bounds that broadcast against an array; for a frame's groups, a row for each."""
    if not isinstance(layout, GroupLayout):
        return np.expand_dims(lower, layout.axes), np.expand_dims(upper, layout.axes)
    if layout.frame is None:
        return lower.take(layout.groups.codes, 0), upper.take(layout.groups.codes, 0)
    return lower, upper


def _columns(
    layout: FrameLayout | GroupLayout, lower: Array, upper: Array
) -> Iterator[tuple[int, Array, Array, Array]]:
    """Yield each numeric column's position, values and bounds."""
    assert layout.frame is not None
    shape = (len(lower), len(layout.positions))
    lower, upper = (np.broadcast_to(b.reshape(len(b), *b.shape[1:] or [1]), shape) for b in (lower, upper))
    rows = layout.groups.codes if isinstance(layout, GroupLayout) else slice(None)
    for i, position in enumerate(layout.positions):
        yield position, layout.frame.column(position), lower[:, i][rows], upper[:, i][rows]


def _needs_floats(layout: FrameLayout, rule: Rule | None) -> bool:
    """Tell whether a bound may not fit an integer column, as when it comes from another column."""
    mixed = layout.axes != (0,) and len({layout.frame.dtypes[j] for j in layout.positions}) > 1
    return mixed or not keeps_integers(rule)


def _outside(values: Array, mask: Array | None, lower: Array, upper: Array) -> Array:
    if values.itemsize > lower.itemsize:  # the bounds were found on these values as float64
        values = values.astype(np.float64)
    marks = np.asarray(values < lower)
    marks |= values > upper
    if mask is not None:
        marks &= ~mask
    return marks


def apply_bounds(values: Array, mask: Array | None, lower: Array, upper: Array, rule: Rule | None) -> Array:
    """Return a copy of the values with those outside the bounds clipped or removed."""
    as_they_are = values.dtype.kind == "f" or keeps_integers(rule)
    cleaned = values.astype(values.dtype if as_they_are else np.float64)
    _correct(cleaned, values, mask, lower, upper, np.nan if removes(rule) else None)
    return cleaned


def _correct(copy: Array, values: Array, mask: Array | None, lower: Array, upper: Array, gap: Any) -> None:
    """In a copy of the values, set those outside the bounds to `gap`, or without one to the bound."""
    marks = _outside(values, mask, lower, upper)
    if gap is not None:
        np.copyto(copy, gap, where=marks)
    elif marks.ndim:
        order: Any = "F" if marks.flags.f_contiguous else "C"  # either way without a copy
        where = np.unravel_index(np.flatnonzero(marks.ravel(order)), marks.shape, order)
        low, high = (np.broadcast_to(bound, marks.shape)[where] for bound in (lower, upper))
        copy[where] = np.clip(values[where], low, high)
    elif marks:
        copy[()] = np.clip(values, lower, upper)
