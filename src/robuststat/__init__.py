"""Means, spreads and regressions that bad values cannot ruin.

Every name loads on first use, so importing the package costs next to nothing.
"""

from importlib import import_module

__version__ = "0.1.0"

_MODULES = {
    "inference.many": ("fit_many",),
    "inference.fits": ("Fits",),
    "inference.formula": ("lm",),
    "inference.single": ("lm_fit",),
    "inference.result": ("LinearFit",),
    "summary.statistics": ("describe", "mad", "mean", "median", "std", "var"),
    "summary.comparison": ("Comparison", "compare"),
    "summary.streaming": ("StreamingSummary",),
    "summary.cleaning": ("clean", "outliers"),
    "summary.result": ("Summary",),
    "summary.rules": ("ImpactClipping", "MadRemoval", "Rule", "Winsorize"),
    "summary.covariance": ("corr", "cov"),
    "summary.validity": ("TunedWeights", "tune_weights"),
    "regression.clipper": ("OutlierClipper",),
    "regression.kernel.estimator": ("StabilizedKernelRidge",),
    "regression.kernel.identities": ("removal_penalty", "to_feature_penalty", "to_point_penalty"),
    "regression.impatient.estimators": ("ImpatientClassifier", "ImpatientRegressor"),
    "regression.ridge": ("GeneralizedRidge", "StabilizedRidge"),
    "regression.scoring": ("StabilizedSearchCV", "stabilized_cv_error", "stabilized_scorer"),
    "regression.sparse.elastic_net": ("SparsePath", "StabilizedElasticNet"),
    "regression.sparse.subsets": ("SubsetSelection",),
    "regression.selection.minimizer": ("StructuralRiskMinimizer",),
    "regression.selection.risk": ("structural_risk",),
    "regression.selection.weighted": ("TunedHarshness", "tune_harshness"),
    "regression.state": ("from_state",),
}
_PACKAGES = ("bounds", "datasets", "penalties", "plot", "weights")
_HOMES = {name: module for module, names in _MODULES.items() for name in names}

__all__ = sorted([*_HOMES, *_PACKAGES])


def __getattr__(name: str) -> object:
    if name in _PACKAGES:
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
