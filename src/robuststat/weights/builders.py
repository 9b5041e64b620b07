"""Ways to make a weight function, and to bring scores into its domain."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robuststat._core.arguments import check_number
from robuststat._core.arrays import as_floats
from robuststat.weights.catalog import get
from robuststat.weights.function import Floats, WeightFunction
from robuststat.weights.properties import check


@dataclass(frozen=True)
class _Generated:
    generator: Callable[[Floats], Any]
    at_zero: float

    def __call__(self, z: Floats) -> Floats:
        rise = np.asarray(self.generator(z)) - self.at_zero
        # Near 0 a generator such as (exp(z) - 1) / z is noisy; that noise must not pass for a fall.
        excess = np.where(z > 0, z * rise, 0)
        return 1 / (1 + np.where(np.abs(excess) < 4 * np.finfo(float).eps, 0, excess))


def _at_zero(f: Callable[[Floats], Any]) -> float:
    """Return f(0), or its limit where that is NaN."""
    with np.errstate(all="ignore"):
        exact, nearest, near, twice, far = np.broadcast_to(f(np.array([0, 1e-100, 1e-5, 2e-5, 1e-2])), 5)
        if not np.isnan(exact):
            return float(exact)
        # If f is not heading for its nearest value, that one was lost to cancellation.
        return float(nearest if abs(near - nearest) <= 0.9 * abs(far - nearest) else 2 * near - twice)


def from_generator(
    f: Callable[[Floats], Any], *, harshness: float = 1, name: str | None = None
) -> WeightFunction:
    """Make the weight function ``1 / (1 + u * (f(u) - f(0)))``, where ``u = harshness * z``.

    Parameters
    ----------
    f : callable
        Vectorised, non-decreasing, not constant, and continuous near 0. It may return infinity.
        If it is NaN at 0, as ``expm1(z) / z`` is, its limit is used.
    harshness : float, default 1
    name : str, optional

    Examples
    --------
    >>> from_generator(lambda z: z**3)([0, 1, 2]).round(3)
    array([1.   , 0.5  , 0.059])
    """
    if not callable(f):
        raise TypeError(f"f must be a vectorised function, got {f!r}.")
    at_zero = _at_zero(f)
    if not math.isfinite(at_zero):
        raise ValueError(f"f must be finite at 0, but gives {at_zero}.")
    v = WeightFunction(_Generated(f, at_zero), name or getattr(f, "__name__", "generated"))
    if not (report := check(v)):
        raise ValueError(
            f"f must be vectorised, non-decreasing, not constant, and continuous near 0. {report}"
        )
    return v if harshness == 1 else v.with_params(harshness=harshness)


def through_points(first: tuple[float, float], second: tuple[float, float]) -> WeightFunction:
    """Return the rational weight function through two points, each (badness, weight).

    Examples
    --------
    >>> v = through_points((20, 0.9), (60, 0.1))
    >>> v([20, 60]), round(v.params["p"], 9)
    (array([0.9, 0.1]), 3.0)
    """
    (z0, v0), (z1, v1) = sorted([_point("first", first), _point("second", second)])
    if z0 == z1 or v0 <= v1:
        raise ValueError(f"The weight must fall as the badness rises, got {first!r} and {second!r}.")
    odds0, odds1 = (math.log1p(-v) - math.log(v) for v in (v0, v1))
    exponent = (odds1 - odds0) / math.log(z1 / z0)
    if exponent <= 1:
        raise ValueError(
            f"The curve through {first!r} and {second!r} is not flat at 0, so it fails uniformity; "
            "bring the badnesses closer together, or move the weights further apart."
        )
    return get("rational", p=exponent - 1, harshness=math.exp(odds0 / exponent) / z0)


def _point(name: str, point: Any) -> tuple[float, float]:
    if np.shape(point) != (2,):
        raise TypeError(f"{name} must be a pair (badness, weight), got {point!r}.")
    z, weight = point
    return (
        check_number(f"The badness of {name}", z, 0, ends="()"),
        check_number(f"The weight of {name}", weight, 0, 1, "()"),
    )


def to_badness(scores: ArrayLike, best: float = 0, worst: float = math.inf) -> Floats:
    """Map scores that run from `best` to `worst`, in either direction, onto [0, inf].

    The result is ``|score - best|`` if `worst` is infinite, and otherwise
    ``|score - best| / |worst - score|``. NaN stays NaN.

    Examples
    --------
    >>> to_badness([100, 50, 20, 0], best=100, worst=0)
    array([ 0.,  1.,  4., inf])
    """
    best, worst = check_number("best", best, ends="()"), check_number("worst", worst, ends="[]")
    if best == worst:
        raise ValueError(f"best and worst must differ, but both are {best:g}.")
    values = as_floats("scores", scores)
    outside = (values < min(best, worst)) | (values > max(best, worst))
    if outside.any():
        raise ValueError(f"scores must lie between {best:g} and {worst:g}, but holds {values[outside][0]:g}.")
    with np.errstate(divide="ignore"):
        return np.abs(values - best) / (1 if math.isinf(worst) else np.abs(worst - values))
