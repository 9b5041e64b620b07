"""The registry of penalties."""

from typing import Any

from robuststat._core.registry import Registry
from robuststat.penalties import adaptive, fixed
from robuststat.penalties.penalty import Penalty
from robuststat.penalties.validation import as_numbers

_REGISTRY = Registry(Penalty, "penalty", "robuststat.penalties")
register, get, available = _REGISTRY.register, _REGISTRY.get, _REGISTRY.available

for _fixed in (fixed.ridge, fixed.diagonal, fixed.matrix, fixed.differences, fixed.graph):
    register(_fixed.__name__, Penalty(_fixed, uses_data=False))
for _adaptive in (adaptive.one_dimensional, adaptive.relatedness, adaptive.principal_components):
    register(_adaptive.__name__, _adaptive)


def resolve(spec: Any) -> Penalty:
    """Turn a name, a `Penalty`, a callable ``f(X, y, weights)``, a diagonal or a matrix into a `Penalty`."""
    if isinstance(spec, str):
        return get(spec)
    if callable(spec):
        return spec if isinstance(spec, Penalty) else Penalty(spec)
    values = as_numbers(spec, "penalty, unless it is a name or a function,")
    if values.ndim not in (1, 2):
        raise ValueError(
            f"penalty must be a diagonal or a matrix, but has shape {values.shape}; alpha sets its strength."
        )
    return get("diagonal" if values.ndim == 1 else "matrix", values=values)
