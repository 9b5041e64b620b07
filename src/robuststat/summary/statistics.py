"""The public summaries."""

from typing import Any, Literal

import numpy as np

from robuststat._core import rules as kernel
from robuststat._core.arguments import check_choice, check_number
from robuststat._core.laziness import is_lazy
from robuststat.summary.arrays import Axis
from robuststat.summary.dispatch import lay_out, lazily
from robuststat.summary.driver import Fields, NanPolicy, Request
from robuststat.summary.labels import Labels
from robuststat.summary.result import Summary
from robuststat.summary.rules import RuleLike, resolve

NORMAL_MAD = 0.6744897501960817  # scipy.stats.norm.ppf(0.75)
SUMMARY_FIELDS = ("count", "mean", "raw_mean", "std", "lower", "upper", "n_low", "n_high")
_MEDIAN, _MAD = kernel.Rule(kernel.Method.MEDIAN), kernel.Rule(kernel.Method.MAD)


def _summarize(
    request: Request, x: Any, axis: Axis, by: Any, weights: Any, keepdims: bool, progress: bool
) -> tuple[Fields, Labels]:
    layout = lay_out(x, axis, by, weights, keepdims, request.workers)
    found = request.over(layout, weights, progress)
    request.warn_of_empty()
    return found, layout.labels


def _statistic(
    request: Request, x: Any, axis: Axis, by: Any, weights: Any, keepdims: bool, progress: bool
) -> Any:
    if type(x) is not np.ndarray and is_lazy(x):
        return lazily().statistic(request, x, axis, by, weights, keepdims)
    found, labels = _summarize(request, x, axis, by, weights, keepdims, progress)
    return labels.attach(found[request.fields[0]])


def describe(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    rule: RuleLike = "impact",
    weights: Any = None,
    ddof: float = 1,
    nan_policy: NanPolicy = "omit",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Summary:
    """Summarise each slice of `x` safely, and say what the rule did.

    Parameters
    ----------
    x : array-like, masked array, series or frame
        Real numbers or booleans. A frame's other columns are skipped. A Dask array or frame gives a
        lazy result.
    axis : int, tuple of ints or None
        The axes to reduce. None means all of an array, but each column of a frame; ``(0, 1)``
        pools a frame.
    by : array-like, column name, or a list of those, optional
        Summarise the rows of each group. Groups come out sorted by key, and missing keys form the last.
    rule : {"impact", "mad", "winsorize"}, None or a rule object
        What counts as an outlier. None gives the ordinary statistics.
    weights : array-like or column name, optional
        Relative precisions, in the shape of `x` or of the reduced axes. Bounds come from the
        values of positive weight, and moments are weighted.
    ddof : float, default 1
        The variance divides by ``count - ddof``.
    nan_policy : {"omit", "propagate", "raise"}, default "omit"
        What NaN and null do. Masked values are always omitted.
    keepdims : bool, default False
        Return arrays that broadcast against `x`.
    workers : int, optional
        The most threads to use; by default the available cores. Results do not depend on it.
    progress : bool, default False
        Show progress on standard error.

    Returns
    -------
    Summary
        Each field has one float64 or int64 entry for each slice.

    Examples
    --------
    >>> summary = describe([1, 2, 3, 4, 5, 6, 7, 8, 9, 500, float("nan")])
    >>> print(summary.count, summary.mean, summary.raw_mean, summary.upper, summary.n_high)
    10 5.4 54.5 9.0 1
    """
    rule = resolve(rule)
    fields = SUMMARY_FIELDS if weights is None else (*SUMMARY_FIELDS, "effective")
    request = Request(rule, fields, nan_policy, workers, check_number("ddof", ddof, 0))
    if type(x) is not np.ndarray and is_lazy(x):
        return lazily().describe(request, x, axis, by, weights, keepdims)
    return Summary(*_summarize(request, x, axis, by, weights, keepdims, progress), rule, ddof)


def mean(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    rule: RuleLike = "impact",
    weights: Any = None,
    nan_policy: NanPolicy = "omit",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the mean after the rule has dealt with outliers. See `describe` for the arguments.

    Examples
    --------
    >>> mean([[1, 2, 3, 4, 100], [1, 2, 3, 4, 5]], axis=1)
    array([2.8, 3. ])
    """
    return _statistic(
        Request(resolve(rule), ("mean",), nan_policy, workers), x, axis, by, weights, keepdims, progress
    )


def var(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    rule: RuleLike = "impact",
    weights: Any = None,
    ddof: float = 1,
    nan_policy: NanPolicy = "omit",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the variance after the rule has dealt with outliers. See `describe` for the arguments.

    With weights it is ``sum(w * (x - mean)**2) / (sum(w) - ddof * sum(w**2) / sum(w))``.

    Examples
    --------
    >>> print(var([1, 2, 3, 4, 100]).round(6))
    1.7
    """
    request = Request(resolve(rule), ("var",), nan_policy, workers, check_number("ddof", ddof, 0))
    return _statistic(request, x, axis, by, weights, keepdims, progress)


def std(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    rule: RuleLike = "impact",
    weights: Any = None,
    ddof: float = 1,
    nan_policy: NanPolicy = "omit",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the square root of `var`, even where the variance would overflow.

    Examples
    --------
    >>> print(std([1, 2, 3, 4, 100]).round(3))
    1.304
    """
    request = Request(resolve(rule), ("std",), nan_policy, workers, check_number("ddof", ddof, 0))
    return _statistic(request, x, axis, by, weights, keepdims, progress)


def median(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    nan_policy: NanPolicy = "omit",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Return the exact median. See `describe` for the arguments.

    Examples
    --------
    >>> print(median([1, 2, 3, 100]))
    2.5
    """
    return _statistic(
        Request(_MEDIAN, ("median",), nan_policy, workers), x, axis, by, None, keepdims, progress
    )


def mad(
    x: Any,
    axis: Axis = None,
    *,
    by: Any = None,
    scale: float | Literal["normal"] = 1.0,
    nan_policy: NanPolicy = "omit",
    keepdims: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Any:
    """Return ``median(abs(x - median(x))) / scale``. See `describe` for the other arguments.

    ``scale="normal"`` makes it estimate the standard deviation of normal data.

    Examples
    --------
    >>> print(mad([1, 2, 3, 4, 100]))
    1.0
    """
    if isinstance(scale, str):
        check_choice("scale", scale, ["normal"])
    divisor = NORMAL_MAD if isinstance(scale, str) else check_number("scale", scale, 0, ends="()")
    request = Request(_MAD, ("mad",), nan_policy, workers)
    if type(x) is not np.ndarray and is_lazy(x):
        return lazily().statistic(request, x, axis, by, None, keepdims, divisor)
    found, labels = _summarize(request, x, axis, by, None, keepdims, progress)
    return labels.attach(found["mad"] if divisor == 1 else found["mad"] / divisor)
