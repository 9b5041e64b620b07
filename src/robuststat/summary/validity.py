"""Chooses a weight function by external validity."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from robuststat._core.arguments import check_number
from robuststat._core.arrays import Array, as_array
from robuststat._core.correlation import unit_columns
from robuststat.summary.frames import Frame, as_frame
from robuststat.weights import WeightFunction, resolve

# Half weight is tried at these quantiles of the badness, so its units do not matter.
QUANTILES = np.linspace(0, 1, 41)
MIN_ROWS = 3  # any two points correlate perfectly


@dataclass(frozen=True, eq=False)
class TunedWeights:
    """The best weight function, each row's weight under it, and the correlation that it reaches."""

    function: WeightFunction
    weights: Array = field(repr=False)
    correlation: float
    unweighted_correlation: float


def tune_weights(
    badness: Any,
    values: Any,
    reference: Any,
    *,
    weight_function: Any = "exponential",
    grid: Mapping[str, Sequence[Any]] | None = None,
    min_share: float = 0.5,
) -> TunedWeights:
    """Find the weights under which `values` correlate most strongly with an outside `reference`.

    Parameters
    ----------
    badness, values, reference : array-like of shape (rows,)
        The badness is at least 0, and should be independent of the true values. A row with a
        missing entry gets no weight.
    weight_function : name, WeightFunction or callable, default "exponential"
    grid : dict of lists, optional
        Parameters to try in every combination, such as ``{"p": [1, 3, 5]}``. Unless it lists
        ``harshness``, that runs from 0 over the whole range of the badness.
    min_share : float, default 0.5
        The least effective share of the rows, ``sum(w)**2 / sum(w**2) / rows``, to keep. A few
        rows can correlate well by chance.

    Examples
    --------
    >>> tuned = tune_weights([0, 1, 0, 1, 9], [1, 2, 3, 4, -20], [2, 4, 6, 8, 10])
    >>> round(tuned.unweighted_correlation, 2), round(tuned.correlation, 2), bool(tuned.weights[-1] < 0.01)
    (-0.62, 1.0, True)
    """
    check_number("min_share", min_share, 0, 1, "[]")
    given = {"badness": badness, "values": values, "reference": reference}
    columns = [_column(name, column, as_frame(badness)) for name, column in given.items()]
    if len(set(map(len, columns))) > 1:
        raise ValueError(
            f"badness, values and reference must have one length, got {list(map(len, columns))}."
        )
    if (columns[0] < 0).any():
        raise ValueError("badness must not be negative; see weights.to_badness.")
    pair = np.column_stack(columns[1:])
    usable = np.isfinite(pair).all(axis=1) & ~np.isnan(columns[0])
    z, pair = columns[0][usable], pair[usable]
    if len(z) < MIN_ROWS or np.isnan(plain := _correlation(pair, np.ones(len(z)))):
        raise ValueError(f"values and reference need {MIN_ROWS} complete rows, and neither may be constant.")

    best, reached = None, 0.0
    for candidate in _candidates(resolve(weight_function), dict(grid or {}), z):
        w = candidate(z)
        if not w.any() or (w := w / w.max()).sum() ** 2 < max(min_share * len(z), MIN_ROWS) * (w @ w):
            continue
        correlation = _correlation(pair, w)
        if not np.isnan(correlation) and (best is None or abs(correlation) > abs(reached) + 1e-12):
            best, reached = candidate, correlation
    if best is None:
        raise ValueError(
            "Every combination in grid keeps too few rows; add a lower harshness, or lower min_share."
        )
    weights = np.zeros(len(usable))
    weights[usable] = best(z)
    return TunedWeights(best, weights, reached, plain)


def _column(name: str, column: Any, leader: Frame | None) -> Array:
    values, mask = as_array(column if leader is None else leader.aligned(column, name), name)
    if values.ndim != 1:
        raise ValueError(f"{name} must be a vector, but has shape {values.shape}.")
    return np.where(False if mask is None else mask, np.nan, values.astype(np.float64))


def _candidates(family: WeightFunction, grid: dict[str, Sequence[Any]], z: Array) -> Iterator[WeightFunction]:
    positive = z[(z > 0) & (z < np.inf)]
    halves = np.unique(np.quantile(positive, QUANTILES)) if len(positive) else np.ones(1)
    halves = np.concatenate(
        [[np.inf], halves[-1] * np.array([4, 2]), halves[::-1], halves[0] / np.array([2, 8])]
    )
    for combination in product(*grid.values()):
        v = family.with_params(**{"harshness": 1} | dict(zip(grid, combination, strict=True)))
        if "harshness" in grid:
            yield v
        else:
            yield from (v.with_params(harshness=float(v.half_point / half)) for half in halves)


def _correlation(pair: Array, weights: Array) -> float:
    unit, spread = unit_columns(pair, weights)
    return float(np.clip(unit[:, 0] @ unit[:, 1], -1, 1)) if spread.all() else np.nan
