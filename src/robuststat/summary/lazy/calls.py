"""What the public summaries do with a Dask collection."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da

from robuststat._core import rules as kernel
from robuststat._core.arguments import check_choice
from robuststat._core.workers import count_workers
from robuststat.summary.arrays import Axis
from robuststat.summary.driver import NAN_POLICIES, Fields, Request
from robuststat.summary.labels import Labels
from robuststat.summary.lazy import arms
from robuststat.summary.lazy.arrays import LazyArray
from robuststat.summary.lazy.pieces import Job
from robuststat.summary.lazy.rows import LazyRows
from robuststat.summary.result import Summary


def _lay_out(
    request: Request, x: Any, axis: Axis, by: Any, weights: Any = None, keepdims: bool = False
) -> LazyArray | LazyRows:
    if not hasattr(type(x), "ndim"):
        raise TypeError(f"x must be a Dask array, frame or series, not a {type(x).__name__}.")
    check_choice("nan_policy", request.nan_policy, NAN_POLICIES)
    count_workers(request.workers, 0)
    rule = request.fields[0] if isinstance(request.rule, kernel.Rule) else request.rule
    workers = 1 if request.workers in (None, -1) else request.workers  # Dask keeps the cores busy already
    job = Job(rule, request.fields, request.nan_policy, workers or 1, request.ddof)
    if isinstance(x, da.Array) and by is None:
        return LazyArray(job, x, axis, weights, keepdims)
    return LazyRows(job, x, axis, by, weights, keepdims)


def _field(name: str, divisor: float, found: Fields) -> Any:
    return found[name] / divisor


def statistic(
    request: Request, x: Any, axis: Axis, by: Any, weights: Any, keepdims: bool, divisor: float = 1
) -> Any:
    """Return the request's one field, lazily."""
    layout = _lay_out(request, x, axis, by, weights, keepdims)
    return layout.statistic(partial(_field, request.fields[0], divisor))


def _summary(rule: Any, ddof: float, gathered: tuple[Fields, Labels]) -> Summary:
    found = {name: v for name, v in gathered[0].items() if name != "approximate" or v.any()}
    return Summary(found, gathered[1], rule, ddof)


def describe(request: Request, x: Any, axis: Axis, by: Any, weights: Any, keepdims: bool) -> Any:
    """Return a delayed `Summary`."""
    layout = _lay_out(request, x, axis, by, weights, keepdims)
    summary = partial(_summary, request.rule, request.ddof)
    return layout.graph.delayed(layout.graph.one("describe", summary, layout.gathered()))


def compare(request: Request, x: Any, by: Any, control: Any) -> Any:
    """Return a delayed `Comparison`."""
    layout = _lay_out(request, x, None, by)
    if by is None or not isinstance(layout, LazyRows):
        raise ValueError("by must give the arm of each row, got None.")
    return arms.compare(layout, request.rule, control)


def applied(request: Request, x: Any, axis: Axis, by: Any, apply: Callable[..., Any]) -> Any:
    """Find the bounds, and return ``apply(block, layout, lower, upper)`` of each block, lazily."""
    return _lay_out(request, x, axis, by).applied(apply)
