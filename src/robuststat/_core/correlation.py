"""Weighted centring and scaling of columns, from which covariances and correlations follow."""

from contextlib import nullcontext
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat._core.blas import one_blas_thread

BLOCK_VALUES = 1 << 16  # centred at a time, so that they stay in the cache
LEAST_BLOCK_ROWS = 1024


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


@np.errstate(all="ignore")
def plain_correlations(
    X: NDArray[Any], weights: NDArray[Any]
) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """Return ``Z.T @ Z`` and the standard deviations of `unit_columns` in one pass, without making Z.

    None if that could lose digits: for NaN, infinities, constant columns and extreme scales.
    """
    if not X.size:
        return None
    step = max(BLOCK_VALUES // X.shape[1], LEAST_BLOCK_ROWS)
    share = weights / weights.sum()
    centre = X[:: max(len(X) // 64, 1)].mean(axis=0, dtype=np.float64)
    shift, products = np.zeros(X.shape[1]), np.zeros((X.shape[1], X.shape[1]))
    with one_blas_thread() if len(X) > step > LEAST_BLOCK_ROWS else nullcontext():  # for many small products
        for start in range(0, len(X), step):
            root = np.sqrt(share[start : start + step])
            Z = np.subtract(X[start : start + step], centre, dtype=np.float64)
            Z *= root[:, None]
            shift += root @ Z
            products += Z.T @ Z
            if not np.isfinite(shift).all():
                return None
    products -= np.outer(shift, shift)
    spread = np.sqrt(products.diagonal())
    if not ((spread > 1e-140) & (spread < 1e140) & (10 * spread > np.abs(shift))).all():
        return None
    return products / np.outer(spread, spread), spread
