"""Penalties that depend only on the number of features."""

from numbers import Integral
from typing import Any

import numpy as np

from robuststat.penalties.validation import Floats, as_numbers


def ridge(X: Floats, y: Floats, weights: Floats) -> Floats:
    """The same penalty on every feature."""
    return np.ones(X.shape[1])


def diagonal(X: Floats, y: Floats, weights: Floats, values: Any = None) -> Any:
    """A penalty for each feature: 0 leaves it free, and infinity drops it."""
    return _required(values)


def matrix(X: Floats, y: Floats, weights: Floats, values: Any = None) -> Any:
    """A symmetric, positive semi-definite matrix."""
    return _required(values)


def differences(X: Floats, y: Floats, weights: Floats, order: int = 1) -> Floats:
    """The sum of the squared differences, of this order, along the coefficients."""
    if isinstance(order, bool) or not isinstance(order, Integral) or order < 1:
        raise ValueError(f"order must be a whole number from 1, got {order!r}.")
    steps = np.diff(np.eye(X.shape[1]), min(order, X.shape[1]), axis=0)
    return steps.T @ steps


def graph(X: Floats, y: Floats, weights: Floats, edges: Any = None, adjacency: Any = None) -> Floats:
    """The sum of the squared differences between linked coefficients: the graph's Laplacian.

    Give either `edges`, pairs of feature positions, or a symmetric matrix `adjacency` of link strengths.
    """
    p = X.shape[1]
    if (edges is None) == (adjacency is None):
        raise ValueError(
            "The penalty 'graph' needs either edges or adjacency, as in get('graph', edges=...)."
        )
    links = _from_edges(edges, p) if adjacency is None else as_numbers(adjacency, "adjacency")
    if links.shape != (p, p):
        raise ValueError(f"adjacency has shape {links.shape}, but {p} features need ({p}, {p}).")
    if not (np.isfinite(links).all() and (links >= 0).all() and np.allclose(links, links.T, atol=0)):
        raise ValueError("adjacency must be finite, symmetric and not negative.")
    links = (links + links.T) / 2
    np.fill_diagonal(links, 0)
    return np.diag(links.sum(axis=1)) - links


def _from_edges(edges: Any, p: int) -> Floats:
    pairs, links = as_numbers(list(edges), "edges"), np.zeros((p, p))
    if pairs.size:
        if pairs.shape[1:] != (2,) or not np.isin(pairs, np.arange(p)).all():
            raise ValueError(f"edges must be pairs of feature positions from 0 to {p - 1}.")
        i, j = pairs.astype(np.intp).T
        links[i, j] = links[j, i] = 1
    return links


def _required(values: Any) -> Any:
    if values is None:
        raise ValueError("This penalty needs values; pass the array itself as the penalty.")
    return values
