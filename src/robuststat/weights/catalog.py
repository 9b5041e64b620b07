"""The registry of weight functions."""

from typing import Any

from robuststat._core.registry import Registry
from robuststat.weights.formulas import FORMULAS, Formula
from robuststat.weights.function import WeightFunction

_REGISTRY = Registry(WeightFunction, "weight_function", "robuststat.weights")
register, get, available = _REGISTRY.register, _REGISTRY.get, _REGISTRY.available

for _formula in FORMULAS:
    register(_formula.__name__, Formula(_formula))


def resolve(spec: Any) -> WeightFunction:
    """Turn a name, a `WeightFunction` or a vectorised callable into a `WeightFunction`."""
    if isinstance(spec, str):
        return get(spec)
    return spec if isinstance(spec, WeightFunction) else WeightFunction(spec)
