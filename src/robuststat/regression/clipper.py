"""An outlier rule as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from robuststat._core.arrays import Array
from robuststat.summary.cleaning import apply_bounds
from robuststat.summary.driver import Request
from robuststat.summary.frames import for_sklearn
from robuststat.summary.rules import RuleLike, resolve


class OutlierClipper(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Learn each column's bounds from the training rows, and hold new data to them.

    NaN stays NaN. Under a rule that removes, an outlier becomes NaN.

    Parameters
    ----------
    rule : {"impact", "mad", "winsorize"}, None or a rule object, default "impact"

    Attributes
    ----------
    lower_, upper_ : ndarray of shape (n_features,)
        The bounds. They are infinite on a side that the rule leaves open, and for a column that
        had no finite value.

    Examples
    --------
    >>> OutlierClipper().fit([[1], [2], [3], [4], [100]]).transform([[2.5], [70]])
    array([[2.5],
           [4. ]])
    """

    def __init__(self, rule: RuleLike = "impact") -> None:
        self.rule = rule

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the bounds of each column of `X`."""
        rule = resolve(self.rule)
        found = Request(rule, ("lower", "upper")).run(self._validated(X, reset=True), None, (0,), name="X")
        side = None if rule is None else getattr(rule, "side", "both")
        lower, upper = found["lower"], found["upper"]
        unknown = ~(lower <= upper) | (lower == np.inf) | (upper == -np.inf) | (side is None)
        self._infinity_bounds = np.where(unknown, -np.inf, lower), np.where(unknown, np.inf, upper)
        self.lower_ = np.where(unknown | (side == "upper"), -np.inf, lower)
        self.upper_ = np.where(unknown | (side == "lower"), np.inf, upper)
        self._rule = rule
        return self

    def transform(self, X: Any) -> Array:
        """Return a copy of `X` within the bounds."""
        check_is_fitted(self)
        result = apply_bounds(self._validated(X, reset=False), None, self.lower_, self.upper_, self._rule)
        if (infinite := np.isinf(result)).any():  # as in `clean`, even an open side lets no infinity pass
            result = apply_bounds(result, ~infinite, *self._infinity_bounds, self._rule)
        return result

    def _validated(self, X: Any, reset: bool) -> Array:
        X = for_sklearn(X)
        values = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        return np.where(X.mask, np.nan, values) if isinstance(X, np.ma.MaskedArray) else values

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
