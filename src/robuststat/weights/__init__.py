"""Weight functions: each turns a badness z >= 0 into a weight in [0, 1].

Examples
--------
>>> get("rational")([0, 1, 2]).round(3)
array([1.   , 0.5  , 0.015])
"""

from robuststat._core.registry import PluginError, PluginWarning
from robuststat.weights.builders import from_generator, through_points, to_badness
from robuststat.weights.catalog import available, get, register, resolve
from robuststat.weights.function import WeightFunction
from robuststat.weights.properties import check

__all__ = [
    "PluginError",
    "PluginWarning",
    "WeightFunction",
    "available",
    "check",
    "from_generator",
    "get",
    "register",
    "resolve",
    "through_points",
    "to_badness",
]
