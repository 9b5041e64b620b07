"""Means, spreads and regressions that bad values cannot ruin.

Every name loads on first use, so importing the package costs next to nothing.
"""

from importlib import import_module

__version__ = "0.1.0"

_MODULES = {
    "summary.statistics": ("describe", "mad", "mean", "median", "std", "var"),
    "summary.cleaning": ("clean", "outliers"),
    "summary.result": ("Summary",),
    "summary.rules": ("ImpactClipping", "MadRemoval", "Rule", "Winsorize"),
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
