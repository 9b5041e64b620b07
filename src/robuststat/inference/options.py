"""The options that `lm` and `fit_many` share, checked once."""

from dataclasses import dataclass
from typing import Any

from robuststat import penalties, weights
from robuststat._core.arguments import check_choice
from robuststat.regression.fitting import Recipe
from robuststat.regression.inputs import auto_or_number, check_count
from robuststat.regression.linear import Shrinkage
from robuststat.regression.loop import Settings

COV_TYPES = ("classical", "HC3", "cluster")


@dataclass(frozen=True)
class Options:
    """How to fit, and which covariance to report."""

    recipe: Recipe
    shrinkage: Shrinkage | None
    cov_type: str


def check_options(
    alpha: Any, harshness: Any, weight_function: Any, cov_type: Any, has_groups: bool, max_iter: Any = 100
) -> Options:
    """Check a user's options."""
    check_choice("cov_type", cov_type, COV_TYPES)
    if has_groups != (cov_type == "cluster"):
        raise ValueError(
            "groups is only used with cov_type='cluster'."
            if has_groups
            else "cov_type='cluster' needs groups: the cluster of each row."
        )
    strength = auto_or_number("alpha", alpha)
    settings = Settings(weights.resolve(weight_function), check_count("max_iter", max_iter))
    recipe = Recipe(strength, auto_or_number("harshness", harshness), settings, predicting=strength != 0)
    return Options(recipe, None if strength == 0 else Shrinkage(penalties.resolve("ridge")), cov_type)
