"""A prior, and a penalty to match, from the solutions of earlier problems."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from robuststat._core.arguments import check_number
from robuststat._core.correlation import unit_columns
from robuststat.penalties.catalog import resolve
from robuststat.penalties.penalty import Penalty
from robuststat.penalties.validation import Floats, as_numbers

# A coefficient that never varied is held to within this share of its size, and not fixed outright.
LEAST_SPREAD = 1e-3


@dataclass(frozen=True, eq=False)
class Prior:
    """A normal prior on the coefficients. Both parts are in the units of ``coef_``."""

    prior: Floats
    penalty: Penalty

    @property
    def options(self) -> dict[str, Any]:
        """An estimator's arguments. They turn `standardize` off, which keeps the penalty in its units."""
        return {"prior": self.prior, "penalty": self.penalty, "standardize": False}


def from_solutions(solutions: Iterable[Any], *, shrinkage: float | None = None) -> Prior:
    """Make a prior from earlier solutions: their mean, and their inverse covariance as the penalty.

    With this penalty the Bayesian `alpha` is the variance of the noise. Solutions that are all
    the same, or a single one, give the ridge penalty.

    Parameters
    ----------
    solutions : iterable
        Coefficient vectors, or fitted models with ``coef_``, on the same features in the same units.
    shrinkage : float in [0, 1], optional
        How far their correlations are pulled to 0. By default ``p / (p + k - 1)``, for k solutions
        of p coefficients.

    Examples
    --------
    >>> earlier = from_solutions([[1.0, 10.0], [1.2, 30.0], [0.8, 20.0]])
    >>> earlier.prior, sorted(earlier.options)
    (array([ 1., 20.]), ['penalty', 'prior', 'standardize'])
    """
    rows = solutions if hasattr(solutions, "__array__") else [getattr(s, "coef_", s) for s in solutions]
    coefs = as_numbers(rows, "solutions")
    if coefs.ndim != 2 or not coefs.size or not np.isfinite(coefs).all():
        raise ValueError(
            "solutions must be one or more finite coefficient vectors of one length, or fitted models."
        )
    k, p = coefs.shape
    shrinkage = p / (p + k - 1) if shrinkage is None else check_number("shrinkage", shrinkage, 0, 1, "[]")
    mean, (unit, spread) = coefs.mean(axis=0), unit_columns(coefs, np.ones(k))
    if not spread.any():
        return Prior(mean, resolve("ridge"))
    floor = LEAST_SPREAD * np.where(mean == 0, spread[spread > 0].min(), np.abs(mean))
    spread = np.where(spread > 1e-12 * np.abs(mean), spread * np.sqrt(k / (k - 1)), floor)
    correlation = (1 - shrinkage) * (unit.T @ unit)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 1e-12:
        raise ValueError(f"These {k} solutions do not vary in all {p} directions; raise shrinkage.")
    root = vectors / np.sqrt(values) / spread[:, None]
    return Prior(mean, resolve(root @ root.T))
