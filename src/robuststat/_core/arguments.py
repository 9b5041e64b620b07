"""Checks of scalar arguments, with one wording for every error."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"Unknown {name} {value!r}; choose from {', '.join(map(repr, choices))}.")


def check_number(
    name: str, value: Any, low: float = -math.inf, high: float = math.inf, ends: str = "[)"
) -> float:
    """Return `value` as a float if it lies in the interval, whose `ends` are brackets as in mathematics."""
    if not isinstance(value, float | int | Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, got {value!r}.")
    number = float(value)
    if not (low < number < high or (number == low and ends[0] == "[") or (number == high and ends[1] == "]")):
        raise ValueError(f"{name} must lie in {ends[0]}{low:g}, {high:g}{ends[1]}, got {value!r}.")
    return number
