"""Penalties that measure the badness of each feature, or component, on the weighted rows."""

from typing import Any

import numpy as np

from robuststat._core.arguments import check_choice, check_number
from robuststat._core.correlation import unit_columns
from robuststat.penalties.validation import Floats, validated

# The badness of a feature about which the rows say nothing: that of plain ridge.
NEUTRAL = 1.0
# Components share one dense matrix, which cannot hold infinity.
MAX_COMPONENT_BADNESS = 1e8
# A component this much weaker than the first is rounding, as eigenvalues of X'X go.
NULL_VARIANCE = 1e-13


def one_dimensional(X: Floats, y: Floats, weights: Floats, stretch: bool = True) -> Floats:
    """The error of predicting y from each feature alone (Wgt-1d).

    That is ``1 - r**2``, or ``1 / r**2 - 1`` with `stretch`. Several targets average their ``r**2``.
    """
    features, spread = unit_columns(X, weights)
    return np.where(spread > 0, _error(features, y, weights, stretch), NEUTRAL)


def relatedness(
    X: Floats, y: Floats, weights: Floats, p: float = 2, favor: str = "related", stretch: bool = False
) -> Floats:
    """One minus the mean of ``|correlation|**p`` with the other features.

    ``favor="unique"`` takes the mean itself, and so penalises redundant features. `stretch` maps
    the badness z to ``z / (1 - z)``.
    """
    check_number("p", p, 0, ends="()")
    check_choice("favor", favor, ("related", "unique"))
    features, spread = unit_columns(X, weights)
    others = np.count_nonzero(spread) - 1
    if others < 1:
        return np.full(X.shape[1], NEUTRAL)
    strength = np.minimum(np.abs(features.T @ features), 1) ** p
    np.fill_diagonal(strength, 0)
    related = strength.sum(axis=1) / others
    return np.where(spread > 0, _badness(related if favor == "related" else 1 - related, stretch), NEUTRAL)


def principal_components(X: Floats, y: Floats, weights: Floats, badness: Any = "singular_value") -> Floats:
    """A penalty on the coefficients of the principal components, strongest component first.

    `badness` is "singular_value" (the largest singular value over the component's own),
    "one_dimensional" (as in that penalty), or a finite diagonal or matrix of your own.
    """
    features, spread = unit_columns(X, weights)
    features *= spread / (spread.max() or 1)
    variances, axes = np.linalg.eigh(features.T @ features)
    variances, axes = variances[::-1], axes[:, ::-1]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(len(axes))])
    if isinstance(badness, str):
        check_choice("badness", badness, ("singular_value", "one_dimensional"))
        real = variances > NULL_VARIANCE * variances[0]
        singular = np.sqrt(variances[real])
        if badness == "singular_value":
            found = singular[:1] / singular
        else:
            found = _error(features @ axes[:, real] / singular, y, weights, stretch=True)
        inner = np.full(len(axes), found.max(initial=NEUTRAL))
        inner[real] = found
        inner = np.minimum(inner, MAX_COMPONENT_BADNESS)
    else:
        inner = validated(badness, len(axes), "badness")
        if np.isinf(inner).any():
            raise ValueError("badness must be finite; use a large number to suppress a component.")
    return (axes * inner if inner.ndim == 1 else axes @ inner) @ axes.T


def _error(features: Floats, y: Floats, weights: Floats, stretch: bool) -> Floats:
    targets, spread = unit_columns(y.reshape(len(y), -1), weights)
    if not spread.any():
        return np.full(features.shape[1], NEUTRAL)
    return _badness(np.mean((features.T @ targets[:, spread > 0]) ** 2, axis=1), stretch)


def _badness(merit: Floats, stretch: bool) -> Floats:
    """Turn a merit in [0, 1] into a badness in [0, 1], or in [0, inf] if stretched."""
    merit = np.clip(merit, 0, 1)
    with np.errstate(divide="ignore", over="ignore"):
        return (1 - merit) / (merit if stretch else 1)
