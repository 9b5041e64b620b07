"""Outlier rules. A rule turns one slice into a lower and an upper bound."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Protocol, TypeAlias, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from robuststat._core import rules as kernel
from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import as_array
from robuststat._core.rules import Method
from robuststat._core.slices import summarize
from robuststat._core.workers import count_workers
from robuststat.summary.cutoffs import check_distribution, cutoff_table, limits

Side: TypeAlias = Literal["both", "lower", "upper"]
SIDES = ("both", "lower", "upper")
ACTIONS = ("clip", "remove")


@runtime_checkable
class Rule(Protocol):
    """What a rule of your own must offer.

    Values outside the bounds are clipped to them, or removed if the object has an attribute
    ``action = "remove"``.
    """

    def bounds(self, values: NDArray[np.float64]) -> tuple[float, float]:
        """Return the lower and the upper bound for one slice.

        `values` is a one-dimensional copy, in no set order. It is never empty and holds no NaN,
        but may hold infinities.
        """


RuleLike: TypeAlias = Rule | Literal["impact", "mad", "winsorize"] | None


class _BuiltIn:
    """A rule that runs inside the kernels."""

    side: Side

    def _compile(self, size: int) -> kernel.Rule:
        raise NotImplementedError

    def bounds(self, values: ArrayLike) -> tuple[float, float]:
        """Return the lower and the upper bound for all the values, taken as one slice."""
        x, mask = as_array(values, "values")
        axes, workers = tuple(range(x.ndim)), count_workers(None, x.size)
        found = summarize(x, mask, None, axes, self._compile(x.size), ("lower", "upper"), 0, workers, None)[0]
        return float(found["lower"]), float(found["upper"])


@dataclass(frozen=True)
class ImpactClipping(_BuiltIn):
    """Clip only the values that would distort the standard deviation. The default rule.

    Both tails start winsorized and are unclipped one distinct value at a time. A side stops at a
    value that raises the standard deviation by more than `max_impact` and lies beyond a gap too
    wide for chance, or at a cliff where dense garbage begins. No distribution is assumed.

    Parameters
    ----------
    core : float, default 0.9
        The central share of the values that is never clipped, in (0, 1].
    max_impact : float, default 0.2
        The relative rise of the standard deviation that one step may always cause.
    side : {"both", "lower", "upper"}, default "both"
        The tail to clip. Infinities are clipped on either side.
    safeguards : bool, default True
        False gives Algorithm 5 of Greenberg (2016), which stops on impact alone and so
        biases small samples, counts and 0/1 data.

    Examples
    --------
    >>> ImpactClipping().bounds([1, 2, 3, 4, 100])
    (1.0, 4.0)
    >>> ImpactClipping().bounds([1, 2, 3, 4, 10])
    (1.0, 10.0)
    """

    core: float = 0.9
    max_impact: float = 0.2
    side: Side = "both"
    safeguards: bool = True
    action: ClassVar[str] = "clip"

    def __post_init__(self) -> None:
        check_number("core", self.core, 0, 1, "(]")
        check_number("max_impact", self.max_impact, 0)
        check_choice("side", self.side, SIDES)
        if not isinstance(self.safeguards, bool | np.bool_):
            raise TypeError(f"safeguards must be True or False, got {self.safeguards!r}.")

    def _compile(self, size: int) -> kernel.Rule:
        method = Method.IMPACT if self.safeguards else Method.PRINTED_IMPACT
        return kernel.Rule(method, side=self.side, core=self.core, max_impact=self.max_impact)


@dataclass(frozen=True)
class MadRemoval(_BuiltIn):
    """Remove the values that lie too many MADs from the median for a known distribution.

    The cutoffs depend on the count, so that clean samples of any size lose a share `p` on average.
    Where the MAD is 0, the bounds are those of `ImpactClipping`. Under four values, only
    infinities are outliers.

    Parameters
    ----------
    p : float, default 0.001
        The share of clean values to remove: half on each side, or all on the one side.
    distribution : str or SciPy continuous distribution, default "norm"
        What clean data follow, up to location and scale. Freeze any shape: ``scipy.stats.t(5)``.
    action : {"remove", "clip"}, default "remove"
    side : {"both", "lower", "upper"}, default "both"

    Examples
    --------
    >>> [round(cutoff, 2) for cutoff in MadRemoval().cutoffs(100)]
    [5.24, 5.24]
    """

    p: float = 0.001
    distribution: Any = "norm"
    action: Literal["remove", "clip"] = "remove"
    side: Side = "both"

    def __post_init__(self) -> None:
        check_number("p", self.p, 0, 1, "()")
        check_distribution(self.distribution)
        check_choice("action", self.action, ACTIONS)
        check_choice("side", self.side, SIDES)

    def cutoffs(self, m: int) -> tuple[float, float]:
        """Return how many MADs below and above the median the bounds lie, for `m` values."""
        if check_number("m", m, 0) != int(m):
            raise ValueError(f"m must be a whole number, got {m!r}.")
        return self._compile(int(m)).cutoffs(int(m))

    def _compile(self, size: int) -> kernel.Rule:
        return kernel.Rule(
            Method.MAD_REMOVAL,
            side=self.side,
            remove=self.action == "remove",
            cutoffs=cutoff_table(self.distribution, self.p, self.side, size),
            limits=limits(self.distribution, self.p, self.side),
        )


@dataclass(frozen=True)
class Winsorize(_BuiltIn):
    """Clip ``floor(fraction * count)`` values on each side, whatever they are.

    Parameters
    ----------
    fraction : float, default 0.05
        The share of each tail, in [0, 0.5].
    side : {"both", "lower", "upper"}, default "both"

    Examples
    --------
    >>> Winsorize(0.1).bounds(range(1, 11))
    (2.0, 9.0)
    """

    fraction: float = 0.05
    side: Side = "both"
    action: ClassVar[str] = "clip"

    def __post_init__(self) -> None:
        check_number("fraction", self.fraction, 0, 0.5, "[]")
        check_choice("side", self.side, SIDES)

    def _compile(self, size: int) -> kernel.Rule:
        return kernel.Rule(Method.WINSORIZE, side=self.side, fraction=self.fraction)


NAMED: dict[str, Rule] = {"impact": ImpactClipping(), "mad": MadRemoval(), "winsorize": Winsorize()}
ORDINARY = kernel.Rule(Method.WINDOW)


def resolve(rule: RuleLike) -> Rule | None:
    """Turn a user's `rule` argument into a rule object, or None for the ordinary statistic."""
    if isinstance(rule, str):
        if rule not in NAMED:
            raise ValueError(
                f"Unknown rule {rule!r}; choose from {', '.join(map(repr, NAMED))} or None, "
                "or pass a rule object."
            )
        return NAMED[rule]
    if rule is None:
        return None
    if isinstance(rule, type):
        raise TypeError(f"rule is a class; pass an instance, such as {rule.__name__}().")
    if not callable(getattr(rule, "bounds", None)):
        raise TypeError(f"rule must be a name, None or an object with a bounds method, got {rule!r}.")
    check_choice("rule.action", getattr(rule, "action", "clip"), ACTIONS)
    return rule


def removes(rule: Rule | None) -> bool:
    """Tell whether outliers are removed, and not clipped."""
    return getattr(rule, "action", "clip") == "remove"


def keeps_integers(rule: Rule | None) -> bool:
    """Tell whether cleaning only ever writes values that the slice already holds."""
    return rule is None or (isinstance(rule, ImpactClipping | Winsorize) and is_compiled(rule))


def is_compiled(rule: Rule) -> bool:
    """Tell whether a rule runs inside the kernels."""
    return getattr(type(rule), "bounds", None) is _BuiltIn.bounds


def compile_rule(rule: Rule | None, size: int) -> kernel.Rule:
    """Put a rule in the kernels' form, for slices of at most `size` values."""
    if rule is None:
        return ORDINARY
    if is_compiled(rule) and isinstance(rule, _BuiltIn):
        return rule._compile(size)

    def checked_bounds(values: NDArray[np.float64]) -> tuple[float, float]:
        answer = rule.bounds(values)
        try:
            lower, upper = map(float, answer)
        except (TypeError, ValueError):
            raise TypeError(f"rule.bounds must return two numbers, got {answer!r}.") from None
        if not lower <= upper and np.isfinite(values).any():
            raise ValueError(f"rule.bounds must return lower <= upper, got {answer!r}.")
        return (lower, upper) if lower <= upper else (math.nan, math.nan)

    return kernel.Rule(Method.CALLBACK, remove=removes(rule), callback=checked_bounds)
