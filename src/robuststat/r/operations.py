"""The few calls that R needs beyond the public names and their methods."""

import base64
import operator
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

import robuststat as rs
from robuststat.r.memory import new_vector

OPERATIONS: dict[str, Callable[..., Any]] = {
    "r.object": SimpleNamespace,
    "r.show": repr,
    "r.invoke": operator.call,
}
NA = np.uint64(0x7FF80000000007A2).view(np.float64)  # R's, which is a NaN that ends in 1954
_CLIPPER_STATE = ("lower_", "upper_", "_infinity_bounds", "n_features_in_")


def _operation(function: Callable[..., Any]) -> Callable[..., Any]:
    OPERATIONS[f"r.{function.__name__}"] = function
    return function


@_operation
def describe(confidence: float | None, **options: Any) -> dict[str, Any]:
    """Return the columns of a summary, with an interval if `confidence` is given."""
    return _columns(rs.describe(**options), confidence)


def _columns(summary: Any, confidence: float | None) -> dict[str, Any]:
    from robuststat.summary.result import COLUMNS

    columns = {name: getattr(summary, name) for name in COLUMNS}
    if confidence is not None:
        columns["conf_low"], columns["conf_high"] = summary.interval(confidence)
    return columns


@_operation
def clean(x: Any, into: str, rule: Any, **options: Any) -> bool:
    """Clean `x` into R's memory, with NA for a removed value. Return whether integers stay whole."""
    from robuststat.summary.cleaning import clean_into
    from robuststat.summary.rules import keeps_integers, resolve

    rule = resolve(rule)
    clean_into(new_vector(into, x.shape, np.float64), NA, x, rule=rule, **options)
    return keeps_integers(rule)


@_operation
def outliers(x: Any, into: str, **options: Any) -> None:
    """Mark the outliers of `x` in R's memory."""
    new_vector(into, x.shape, np.int32)[...] = rs.outliers(x, **options)


@_operation
def distribution(name: str, **shapes: Any) -> Any:
    """Return one of SciPy's continuous distributions, with its shape parameters frozen."""
    from scipy import stats

    family = getattr(stats, name, None)
    if not isinstance(family, stats.rv_continuous):
        raise ValueError(f"Unknown distribution {name!r}; name a continuous distribution of scipy.stats.")
    return family(**shapes)


@_operation
def fit_clipper(X: Any, rule: Any) -> dict[str, Any]:
    """Return what an `OutlierClipper` learns."""
    clipper = rs.OutlierClipper(rule).fit(X)
    return {name: getattr(clipper, name) for name in _CLIPPER_STATE}


@_operation
def apply_clipper(X: Any, rule: Any, learned: dict[str, Any]) -> Any:
    """Transform `X` with what `fit_clipper` returned."""
    from robuststat.summary.rules import resolve

    clipper: Any = rs.OutlierClipper(rule)
    vars(clipper).update({name: learned[name] for name in _CLIPPER_STATE}, _rule=resolve(rule))
    return clipper.transform(X)


@_operation
def prediction_errors(fit: Any, new: Any) -> Any:
    """Return the standard errors of a linear model's predicted means."""
    fit.cov_params()  # refuses a penalised fit
    centred = new - new[:, :1] * fit.record.centre
    return np.sqrt(np.maximum(np.einsum("ij,ij->i", centred @ fit.record.cov, centred), 0))


@_operation
def search(estimator: Any, candidates: list[dict[str, Any]], X: Any, y: Any, **options: Any) -> Any:
    """Return each candidate's error, and the best one refitted."""
    grid = [{name: [value] for name, value in candidate.items()} for candidate in candidates]
    params = options.pop("params")
    found = rs.StabilizedSearchCV(estimator, grid, **options).fit(X, y, **params)
    errors = np.asarray(found.cv_results_["error"])
    return {"errors": errors, "best": np.nanargmin(errors), "state": found.best_estimator_}


@_operation
def half_width(errors: Any, df: Any, alpha: float) -> Any:
    """Return the half-widths of t intervals."""
    from robuststat.inference import estimates

    return estimates.half_width(errors, df, alpha)


@_operation
def open_stream(text: str) -> Any:
    """Undo `store_stream`."""
    return rs.StreamingSummary.from_bytes(base64.b64decode(text))


@_operation
def store_stream(stream: Any) -> str:
    """Return a stream's saved form as text, which R can keep in a list."""
    return base64.b64encode(stream.to_bytes()).decode()


@_operation
def keys(codes: Any, labels: list[str | None]) -> Any:
    """Return the label of each row."""
    return np.array(labels, object)[codes]


@_operation
def describe_stream(stream: Any, ddof: float, confidence: float | None) -> dict[str, Any]:
    """Return the columns of a stream's summary, and its groups' labels."""
    summary = stream.result(ddof=ddof)
    groups = (
        None if summary.groups is None else [key if isinstance(key, str) else None for key in summary.groups]
    )
    return {"columns": _columns(summary, confidence) | {"approximate": summary.approximate}, "groups": groups}
