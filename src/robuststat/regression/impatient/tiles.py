"""Products with X, and sums over it, that never copy more than a tile of its rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from robuststat.regression.batch import Floats

TILE_CELLS = 1 << 16  # what stays in cache
PRODUCT_ROWS = 64  # the fewest in a product's tile, or adding up the tiles would cost more than making them


def spans(rows: int, columns: int, cells: int = TILE_CELLS) -> Iterator[slice]:
    """Divide the rows into tiles."""
    size = max(cells // columns, 8)
    return (slice(first, first + size) for first in range(0, rows, size))


def _tiles(X: Any) -> Iterator[tuple[slice, Floats]]:
    direct = X.dtype == np.float64 and X.flags.forc
    for span in spans(len(X), X.shape[1], max(TILE_CELLS, PRODUCT_ROWS * X.shape[1])):
        yield span, X[span] if direct else np.ascontiguousarray(X[span], np.float64)


def scores(X: Any, coef: Floats) -> Floats:
    """Return ``coef @ X.T``."""
    if sparse.issparse(X):
        return np.ascontiguousarray((X @ coef.T).T)
    out = np.empty((len(coef), len(X)))
    for span, tile in _tiles(X):
        np.matmul(coef, tile.T, out=out[:, span])
    return out


def totals(X: Any, weights: Floats) -> Floats:
    """Return ``weights @ X``."""
    if sparse.issparse(X):
        return np.ascontiguousarray(weights @ X)
    out = np.zeros((len(weights), X.shape[1]))
    for span, tile in _tiles(X):
        out += weights[:, span] @ tile
    return out


def stored(X: Any) -> Iterator[tuple[Any, Any, Floats]]:
    """Yield the rows, columns and values of a CSR or CSC matrix's entries, some at a time."""
    for span in spans(int(X.indptr[-1]), 1, max(TILE_CELLS, *X.shape)):
        places = np.arange(span.start, min(span.stop, int(X.indptr[-1])))
        major, minor = np.searchsorted(X.indptr, places, "right") - 1, X.indices[places]
        rows, columns = (major, minor) if X.format == "csr" else (minor, major)
        yield rows, columns, X.data[places].astype(np.float64)
