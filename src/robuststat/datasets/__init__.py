"""The problems of chapter 1 of Greenberg (2016), which break least squares or ridge, and its baselines."""

from robuststat.datasets.baselines import BASELINES, fit_baseline
from robuststat.datasets.cases import CASES, Problem, make_case

__all__ = ["BASELINES", "CASES", "Problem", "fit_baseline", "make_case"]
