"""Tests the six properties that define a weight function."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from robuststat._core.plugin import Failure, Report
from robuststat.weights.catalog import resolve
from robuststat.weights.function import GRID, Floats, WeightFunction, keeps_growing

ROUNDING = 1e-12
# A loss of weight that stands well clear of rounding, and still tells of the slope at 0.
VISIBLE_LOSS = 1e-9


def check(v: Any) -> Report:
    """Test domain, range, monotonicity, maximum, boundedness and uniformity on a grid of badness.

    Returns
    -------
    Report
        True if all hold. Each of its `failures` has the `property`, a badness as `witness`, and a `detail`.

    Examples
    --------
    >>> check("tukey")
    'tukey' passes every check.
    >>> [failure.property for failure in check(lambda z: 1 / (1 + z)).failures]
    ['uniformity']
    """
    function = resolve(v)
    try:
        failures = tuple(_failures(function))
    except Exception as error:
        failures = (Failure("domain", GRID, f"on an array of badness, {type(error).__name__}: {error}"),)
    return Report(function.name, failures)


def _failures(v: WeightFunction) -> Iterator[Failure]:
    coarse = v.unchecked(GRID)
    # Most of a function's shape lies near its fall, so that stretch gets a finer grid.
    fall = GRID[np.argmax(coarse <= 0.5)] or 1.0
    z = np.union1d(GRID, np.linspace(0, min(20 * fall, GRID[-1]), 20_001))
    weights = v.unchecked(z)

    def at(name: str, i: Any, fault: str) -> Failure:
        return Failure(name, float(z[i]), f"v({z[i]:g}) = {weights[i]:.12g}, {fault}.")

    if np.isnan(weights).any():
        yield at("domain", np.isnan(weights).argmax(), "which is not a number")
    beyond = np.nan_to_num(np.maximum(-weights, weights - 1))
    if beyond.max() > 0:
        yield at("range", beyond.argmax(), "outside [0, 1]")
    with np.errstate(invalid="ignore"):
        rise = np.nan_to_num(weights - np.fmin.accumulate(weights))
    if rise.max() > ROUNDING:
        i = rise.argmax()
        lowest = np.nanargmin(weights[:i])
        yield at("monotonicity", i, f"above v({z[lowest]:g}) = {weights[lowest]:.12g}")
    if abs(weights[0] - 1) > ROUNDING:
        yield at("maximum", 0, "not 1")
    with np.errstate(over="ignore"):
        if keeps_growing(GRID * coarse):
            yield at("boundedness", -1, "so z * v(z) keeps growing")
    yield from _uniformity(v, z, weights)


def _uniformity(v: WeightFunction, z: Floats, weights: Floats) -> Iterator[Failure]:
    """The slope at 0 vanishes if the chord from 0 gets flatter as it gets shorter."""
    if not np.isfinite(weights[0]) or not (visible := np.abs(weights - weights[0]) > VISIBLE_LOSS).any():
        return
    steps = z[visible.argmax()] * np.array([1 / 16, 1])
    short, long = (v.unchecked(steps) - weights[0]) / steps
    if abs(short) > 0.999 * abs(long):
        yield Failure(
            "uniformity", float(steps[0]), f"the slope from 0 to {steps[0]:g} is {short:.3g}, not 0."
        )
