"""The built-in weight functions. Each checks its parameters and names a compiled loop."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from robuststat._core.arguments import check_number
from robuststat._core.weighting import Kernel


@dataclass(frozen=True)
class Compiled:
    """A compiled weight function, and its bounding constant where that has a closed form."""

    kernel: Kernel
    bound: float | None = None


@dataclass(frozen=True)
class Formula:
    """A family of compiled weight functions: `compile` takes the parameters."""

    compile: Callable[..., Compiled]


def _above(name: str, value: float, low: float = 0) -> float:
    return check_number(name, value, low, ends="()")


def rational(p: float = 5) -> Compiled:
    """``1 / (1 + z**(p + 1))``."""
    p = _above("p", p)
    return Compiled(Kernel("rational", p), p ** (p / (p + 1)) / (p + 1))


def exp_linear() -> Compiled:
    """``1 / (exp(z) - z)``."""
    return Compiled(Kernel("exp_linear"), 1 / (math.e - 1))


def exponential(p: float = 1) -> Compiled:
    """``exp(-z**(p + 1))``."""
    p = _above("p", p)
    return Compiled(Kernel("exponential", p), math.exp(-(1 + math.log1p(p)) / (p + 1)))


def smooth_cutoff(p: float = 5) -> Compiled:
    """``(1 - z**p) / (1 - z**p + z**(p + 1))`` below 1, then 0."""
    return Compiled(Kernel("smooth_cutoff", _above("p", p)))


def cutoff() -> Compiled:
    """1 below 1, then 0."""
    return Compiled(Kernel("cutoff"), 1.0)


def polynomial(a: float = 1, b: float = 3) -> Compiled:
    """1 up to a and 0 from b, joined by a quintic with two continuous derivatives."""
    return Compiled(Kernel("polynomial", check_number("a", a, 0), _above("b", b, a)))


def huber(k: float = 1.345) -> Compiled:
    """``min(1, k / z)``. The default is 95% efficient on normal residuals."""
    return Compiled(Kernel("huber", _above("k", k)), float(k))


def tukey(c: float = 4.685) -> Compiled:
    """``(1 - (z / c)**2)**2`` below c, then 0. The default is 95% efficient on normal residuals."""
    return Compiled(Kernel("tukey", _above("c", c)), 16 * c / 25 / math.sqrt(5))


def hampel(a: float = 2, b: float = 4, c: float = 8) -> Compiled:
    """``z * v(z)`` rises to a, stays there until b, and falls in a line to 0 at c."""
    return Compiled(Kernel("hampel", _above("a", a), check_number("b", b, a), _above("c", c, b)), float(a))


FORMULAS = (rational, exp_linear, exponential, smooth_cutoff, cutoff, polynomial, huber, tukey, hampel)
