"""What a bound returns."""

import math
from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class Bound:
    """A bound, beside what is known without it. ``float(bound)`` is its value.

    Attributes
    ----------
    value : float
        What the theorem gives, even if that is worse than `trivial`.
    trivial : float
        What the assumptions give by themselves, such as 1 for a probability.
    side : {"upper", "lower"}

    Examples
    --------
    >>> Bound(0.25, 1), Bound(1.5, 1)
    (Bound(at most 0.25), Bound(at most 1.5, vacuous: no better than 1))
    """

    value: float
    trivial: float
    side: str = "upper"

    @property
    def vacuous(self) -> bool:
        """Whether the value is no better than the trivial one."""
        return not (self.value < self.trivial if self.side == "upper" else self.value > self.trivial)

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        verdict = f", vacuous: no better than {self.trivial:.4g}" if self.vacuous else ""
        return f"Bound(at {'most' if self.side == 'upper' else 'least'} {self.value:.4g}{verdict})"


def probability(logarithm: float) -> Bound:
    """Return an upper bound on a probability from its logarithm."""
    try:
        return Bound(math.exp(logarithm), 1.0)
    except OverflowError:
        return Bound(math.inf, 1.0)
