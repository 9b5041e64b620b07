"""Checks of the arguments that several bounds share."""

from typing import Any

from robuststat._core.arguments import check_number
from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_finite

SIDES = ("upper", "lower")


def check_positive(name: str, value: Any) -> float:
    """Return a finite number above zero."""
    return check_number(name, value, 0, ends="()")


def check_delta(delta: Any) -> float:
    """Return the probability with which a bound may fail."""
    return check_number("delta", delta, 0, 1, "()")


def as_finite(name: str, data: Any, *shape: int | str) -> Floats:
    """Return finite numbers in the given shape, where a name stands for any positive length."""
    values = as_floats(name, data)
    if values.ndim == 0 and all(length == 1 for length in shape):
        values = values.reshape((1,) * len(shape))
    fits = all(isinstance(want, str) or want == got for want, got in zip(shape, values.shape, strict=False))
    if values.ndim != len(shape) or not fits or not values.size:
        wanted = ", ".join(map(str, shape)) + "," * (len(shape) == 1)
        raise ValueError(f"{name} must have shape ({wanted}) and hold values, but has shape {values.shape}.")
    check_finite(name, values)
    return values
