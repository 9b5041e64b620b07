"""Penalties: each gives the matrix P in ``alpha * (coef - prior) @ P @ (coef - prior)``.

With ``standardize=True`` a penalty applies to the coefficients of the standardised features.
A prior is always in the units of ``coef_``.
"""

from robuststat._core.registry import PluginError, PluginWarning
from robuststat.penalties.catalog import available, get, register, resolve
from robuststat.penalties.penalty import Penalty
from robuststat.penalties.priors import Prior, from_solutions
from robuststat.penalties.properties import check

__all__ = [
    "Penalty",
    "PluginError",
    "PluginWarning",
    "Prior",
    "available",
    "check",
    "from_solutions",
    "get",
    "register",
    "resolve",
]
