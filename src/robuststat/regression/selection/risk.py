"""The structural risk of nested models: their training error plus a price for complexity."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_count, check_finite

PENALTIES = {
    "linear": lambda rows, complexity: complexity,
    "sqrt": lambda rows, complexity: np.sqrt(complexity / rows),
}


def named_function(name: str, value: Any, table: dict[str, Any]) -> Any:
    """Return a user's function, or the one that it names."""
    if callable(value):
        return value
    check_choice(name, value, table)
    return table[value]


def prices_of(complexities: Floats, rows: int, penalty: Any) -> Floats:
    """Return what alpha multiplies for each model."""
    check_finite("complexities", complexities)
    if (complexities < 0).any():
        raise ValueError(f"complexities must not be negative, but hold {complexities.min():g}.")
    prices = as_floats("penalty", named_function("penalty", penalty, PENALTIES)(rows, complexities.copy()))
    if prices.shape != complexities.shape or not np.isfinite(prices).all():
        raise ValueError("penalty must return one finite number for each complexity.")
    return prices


def structural_risk(
    risks: ArrayLike, complexities: ArrayLike, n_samples: int, *, alpha: float, penalty: Any = "linear"
) -> Floats:
    """Each model's training error plus ``alpha * penalty(n_samples, complexity)``. The least one wins.

    Parameters
    ----------
    risks, complexities : array of shape (models,)
    n_samples : int
    alpha : float
    penalty : {"linear", "sqrt"} or callable, default "linear"
        The complexity itself, ``sqrt(complexity / n_samples)``, or ``f(n_samples, complexities)``.

    Examples
    --------
    >>> structural_risk([0.5, 0.2, 0.18], [1, 2, 3], 100, alpha=0.05)
    array([0.55, 0.3 , 0.33])
    """
    errors, sizes = (
        np.atleast_1d(as_floats(*pair)) for pair in (("risks", risks), ("complexities", complexities))
    )
    if errors.ndim != 1 or errors.shape != sizes.shape or not errors.size:
        raise ValueError(
            f"risks and complexities must hold a number for each model, got {errors.shape} and {sizes.shape}."
        )
    check_finite("risks", errors)
    return errors + check_number("alpha", alpha, 0) * prices_of(
        sizes, check_count("n_samples", n_samples), penalty
    )


def best_model(risks: Floats, prices: Floats, alpha: float) -> int:
    """Return the model of least penalised risk and, among equals, of least price."""
    return int(np.lexsort((prices, risks + alpha * prices))[0])


def deciding_strengths(risks: Floats, prices: Floats) -> Floats:
    """Return, in falling order, an alpha for each model that some alpha selects."""
    at, turns = int(np.lexsort((risks, prices))[0]), []
    while (better := np.flatnonzero((risks < risks[at]) & (prices > prices[at]))).size:
        slopes = (risks[at] - risks[better]) / (prices[better] - prices[at])
        at = better[slopes.argmax()]
        turns.append(slopes.max())
    if not turns:
        return np.zeros(1)
    roots = np.sqrt(turns)
    return np.r_[4 * turns[0], roots[1:] * roots[:-1], turns[-1] / 4]
