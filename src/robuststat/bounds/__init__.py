"""Generalization bounds, stability, and the exact damage that one outlier does.

`m` is the number of training rows, and a bound fails with probability at most `delta`. `alpha` multiplies
the penalty beside the *sum* of the losses, as in the estimators.
"""

from robuststat.bounds.binomial import BinomialTail, binomial_tail
from robuststat.bounds.complexity import Rademacher, dependent_rademacher, log_growth, rademacher
from robuststat.bounds.damage import (
    Damage,
    direct_shift,
    feature_outlier_limit,
    indirect_shift,
    outlier_damage,
    outlier_for_mean,
    outlier_for_std,
)
from robuststat.bounds.deviation import (
    deviation_probability,
    fast_rate_probability,
    ratio_probability,
    relative_deviation,
    unbounded_loss,
)
from robuststat.bounds.result import Bound
from robuststat.bounds.risk import RidgeError, lasso_error, realized_ridge_error, ridge_error
from robuststat.bounds.stability import (
    hypothesis_set_bound,
    margin_bound,
    mcdiarmid,
    ridge_stability,
    stability_bound,
    svm_stability,
)

__all__ = [
    "BinomialTail",
    "Bound",
    "Damage",
    "Rademacher",
    "RidgeError",
    "binomial_tail",
    "dependent_rademacher",
    "deviation_probability",
    "direct_shift",
    "fast_rate_probability",
    "feature_outlier_limit",
    "hypothesis_set_bound",
    "indirect_shift",
    "lasso_error",
    "log_growth",
    "margin_bound",
    "mcdiarmid",
    "outlier_damage",
    "outlier_for_mean",
    "outlier_for_std",
    "rademacher",
    "ratio_probability",
    "realized_ridge_error",
    "relative_deviation",
    "ridge_error",
    "ridge_stability",
    "stability_bound",
    "svm_stability",
    "unbounded_loss",
]
