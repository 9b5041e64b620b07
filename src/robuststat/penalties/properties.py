"""Tries a penalty on made-up data."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from robuststat._core.arguments import check_number
from robuststat._core.plugin import Failure, Report
from robuststat.penalties.catalog import resolve
from robuststat.penalties.penalty import Penalty
from robuststat.penalties.validation import Floats, InvalidPenalty


def check(f: Any, *, n_features: int | None = None) -> Report:
    """Test that a penalty is valid and repeatable, and ignores rows of zero weight.

    Parameters
    ----------
    f : name, Penalty, callable or array
    n_features : int, optional
        The width of the trial data: by default that of a fixed penalty's array, or else 5.

    Returns
    -------
    Report
        True if all hold. Each of its `failures` has the `property`, the ``(X, y, weights)`` that
        show it as `witness`, and a `detail`.

    Examples
    --------
    >>> check("relatedness")
    'relatedness' passes every check.
    >>> check(lambda X, y, weights: X.var(axis=0)).failures[0].property
    'weighting'
    """
    penalty = resolve(f)
    if n_features is None:
        values: Any = penalty.params.get("values", penalty.params.get("adjacency"))
        n_features = (*np.shape(values), 5)[0]
    p, rng = int(check_number("n_features", n_features, 1)), np.random.default_rng(0)
    X = rng.normal(size=(4 * p + 20, p)) + rng.normal(size=(4 * p + 20, 1))
    data = X, X @ rng.normal(size=p) + rng.normal(size=len(X)), rng.uniform(0.1, 1, len(X))
    try:
        failures = tuple(_failures(penalty, data))
    except InvalidPenalty as error:
        failures = (Failure(error.lacks, data, str(error)),)
    except Exception as error:
        failures = (Failure("domain", data, f"on ordinary data, {type(error).__name__}: {error}"),)
    return Report(penalty.name, failures)


def _failures(penalty: Penalty, data: tuple[Floats, ...]) -> Iterator[Failure]:
    base = penalty.build(*data)

    def differs(*trial: Floats) -> bool:
        other = penalty.build(*trial)
        slack = 1e-9 * np.abs(base[np.isfinite(base)]).max(initial=0)
        return other.shape != base.shape or not np.allclose(other, base, rtol=1e-6, atol=slack)

    if differs(*data):
        yield Failure("repeatability", data, "two calls on the same data disagree.")
        return
    padded = tuple(np.concatenate([part, np.zeros_like(part)]) for part in data)
    if differs(*padded):
        yield Failure("weighting", padded, "adding rows of zero weight changes it.")
