"""Weighted centring and scaling of columns, from which covariances and correlations follow."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def unit_columns(X: NDArray[Any], weights: NDArray[Any]) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Return Z, with ``Z.T @ Z`` the weighted correlations, and each column's standard deviation.

    Rows of zero weight are left out, whatever they hold; at least one must remain. A constant
    column becomes 0. The standard deviation divides by the sum of the weights.
    """
    kept = weights > 0
    share = weights[kept] / weights.max()
    share /= share.sum()
    Z = X[kept].astype(np.float64, copy=False)
    Z *= 0.5  # so that no difference overflows
    Z -= Z[share.argmax()].copy()  # exact for a constant column, and removes a large offset
    Z -= share @ Z
    Z *= np.sqrt(share)[:, None]
    reach = np.maximum(Z.max(axis=0), -Z.min(axis=0))
    Z /= np.where(reach > 0, reach, 1)
    norm = np.sqrt(np.einsum("ij,ij->j", Z, Z))
    Z /= np.where(norm > 0, norm, 1)
    return Z, reach * norm * 2
