"""The norms that make a fit sparse. Each knows how to descend, when to stop, and where it is smooth."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from robuststat._core import descent
from robuststat.regression.batch import Floats

Indices: TypeAlias = NDArray[np.intp]
# Improves b in place, given b, the residuals, the pull, its slack, l1, l2 and a number of passes.
Descent: TypeAlias = Callable[[Floats, Floats, Floats, Floats, float, float, int], None]

NEWCOMERS = 20  # columns that may join the lasso's working set in one round, or as many as it holds


@dataclass(frozen=True)
class Face:
    """The coefficients that are free to move, about a point where the norm is smooth in them.

    Each parameter is the common value of `sizes` consecutive members of `columns`.
    """

    columns: Indices
    sizes: Indices
    values: Floats
    slope: Floats  # of the norm
    bend: Floats | None = None  # its curvature across the direction of the parameter's group
    groups: Indices | None = None

    def design(self, X: Floats) -> Floats:
        """Return a new matrix with a column for each parameter."""
        return self.merge(X[:, self.columns])

    def merge(self, used: Floats) -> Floats:
        """Add up those of `columns` that share a parameter."""
        if len(self.sizes) == len(self.columns):
            return used
        return np.add.reduceat(used, np.cumsum(self.sizes) - self.sizes, axis=1)

    def stiffness(self, l1: float, l2: float) -> Floats:
        """Return a diagonal that bounds the penalty's Hessian."""
        return l2 * self.sizes + (0.0 if self.bend is None else l1 * self.bend)

    def add_hessian(self, matrix: Floats, l1: float, l2: float) -> Floats:
        """Add the penalty's Hessian in place."""
        matrix.flat[:: len(matrix) + 1] += self.stiffness(l1, l2)
        if self.bend is not None and self.groups is not None:
            radial = self.values / np.sqrt(np.bincount(self.groups, self.values**2))[self.groups]
            matrix -= (self.groups[:, None] == self.groups) * np.outer(l1 * self.bend * radial, radial)
        return matrix


class Norm(Protocol):
    """What `Problem` needs of a norm. `pull` is minus the gradient of the rest of the objective."""

    def __call__(self, b: Floats) -> float: ...

    def ceiling(self, X: Floats, y: Floats) -> float:
        """Return a strength from which the norm of the solution is zero."""

    def is_optimal(self, b: Floats, pull: Floats, slack: Floats, l1: float) -> bool:
        """Tell whether `pull` is within `slack` of a subgradient of l1 times the norm."""

    def descent(self, X: Floats, y: Floats) -> Descent:
        """Return a method that can change the face."""

    def face(self, b: Floats) -> Face:
        """Return the face on which b lies."""

    def advance(self, face: Face, step: Floats) -> Floats:
        """Return the parameters after this step, or where it leaves the face."""


def _first_zero(gaps: Floats, closing: Floats) -> tuple[float, int]:
    """Return the share of a step at which the first of these gaps closes, and which."""
    shares = np.divide(-gaps, closing, out=np.full(len(gaps), np.inf), where=gaps * closing < 0)
    return (float(shares.min()), int(shares.argmin())) if len(gaps) else (np.inf, 0)


class Lasso:
    """The sum of absolute values. Its descent is scikit-learn's, on the columns that matter."""

    def __call__(self, b: Floats) -> float:
        return float(np.abs(b).sum())

    def ceiling(self, X: Floats, y: Floats) -> float:
        return float(np.abs(y @ X).max())

    def is_optimal(self, b: Floats, pull: Floats, slack: Floats, l1: float) -> bool:
        return bool((np.abs(pull - l1 * np.sign(b)) <= slack + l1 * (b == 0)).all())

    def descent(self, X: Floats, y: Floats) -> Descent:
        def run(b: Floats, r: Floats, pull: Floats, slack: Floats, l1: float, l2: float, passes: int) -> None:
            active, waiting = np.flatnonzero(b), np.flatnonzero((b == 0) & (np.abs(pull) > l1 + slack))
            waiting = waiting[np.argsort(-np.abs(pull[waiting]))[: max(NEWCOMERS, len(active))]]
            used = np.concatenate([waiting, active])
            with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
                warnings.simplefilter("ignore", ConvergenceWarning)  # the caller judges that
                b[used] = enet_path(
                    np.asfortranarray(X[:, used]), y, l1_ratio=l1 / (l1 + l2), alphas=[(l1 + l2) / len(y)],
                    precompute=False, coef_init=b[used], check_input=False, max_iter=passes, tol=0.0,
                )[1][:, 0]  # fmt: skip

        return run

    def face(self, b: Floats) -> Face:
        columns = np.flatnonzero(b)
        return Face(columns, np.ones(len(columns), np.intp), b[columns], np.sign(b[columns]))

    def advance(self, face: Face, step: Floats) -> Floats:
        share, first = _first_zero(face.values, step)
        values = face.values + min(share, 1) * step
        if share <= 1:
            values[first] = 0
        return values


class GroupLasso:
    """The sum of the groups' Euclidean norms, each times the root of its size. `codes` count from 0."""

    def __init__(self, codes: Indices) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.weights = np.sqrt(self.sizes)

    def _norms(self, values: Floats) -> Floats:
        return np.sqrt(np.bincount(self.codes, values * values))

    def __call__(self, b: Floats) -> float:
        return float(self.weights @ self._norms(b))

    def ceiling(self, X: Floats, y: Floats) -> float:
        return float((self._norms(y @ X) / self.weights).max())

    def is_optimal(self, b: Floats, pull: Floats, slack: Floats, l1: float) -> bool:
        norms, limits = self._norms(b), l1 * self.weights
        excess = pull - b * (limits / np.where(norms > 0, norms, 1))[self.codes]
        excess = np.maximum(np.abs(excess) - slack, 0)
        return bool((self._norms(excess) <= limits * (norms == 0)).all())

    def descent(self, X: Floats, y: Floats) -> Descent:
        # A rotation within a group leaves its norm alone, and can make its columns orthogonal.
        order, starts = np.argsort(self.codes, kind="stable"), np.cumsum(self.sizes) - self.sizes
        edges = np.r_[0, np.cumsum(np.minimum(self.sizes, len(X)))].astype(np.intp)
        rotated, squares, entries = np.empty((edges[-1], len(X))), np.empty(edges[-1]), []
        for size in np.unique(self.sizes):
            groups = np.flatnonzero(self.sizes == size)
            old = order[starts[groups, None] + np.arange(size)]
            new = edges[groups, None] + np.arange(min(size, len(X)))
            directions, lengths, columns = np.linalg.svd(X.T[old], full_matrices=False)
            rotated[new], squares[new] = columns * lengths[..., None], lengths**2
            entries.append([a.ravel() for a in np.broadcast_arrays(directions, old[..., None], new[:, None])])
        values, *places = map(np.concatenate, zip(*entries, strict=True))
        back = csr_array((values, tuple(places)), shape=(X.shape[1], edges[-1]))
        forth = back.T

        def run(b: Floats, r: Floats, pull: Floats, slack: Floats, l1: float, l2: float, passes: int) -> None:
            turned = forth @ b
            descent.sweep_groups(rotated.T, squares, edges, l1 * self.weights, l2, turned, r, passes)
            b[:] = back @ turned

        return run

    def face(self, b: Floats) -> Face:
        norms = self._norms(b)
        columns = np.flatnonzero(norms[self.codes])
        groups = self.codes[columns]
        bend = self.weights[groups] / norms[groups]
        return Face(columns, np.ones(len(columns), np.intp), b[columns], bend * b[columns], bend, groups)

    def advance(self, face: Face, step: Floats) -> Floats:
        groups = self.codes[face.columns]
        squares, closing = (np.bincount(groups, face.values * v).astype(float) for v in (face.values, step))
        share, first = _first_zero(squares, closing)
        values = face.values + min(share, 1) * step
        if share <= 1:
            values[groups == first] = 0
        return values


class FusedLasso:
    """``(1 - fusion) * abs(b).sum() + fusion * abs(diff(b)).sum()``."""

    def __init__(self, fusion: float) -> None:
        self.fusion, self.lasso = fusion, 1 - fusion

    def __call__(self, b: Floats) -> float:
        return float(self.lasso * np.abs(b).sum() + self.fusion * np.abs(np.diff(b)).sum())

    def ceiling(self, X: Floats, y: Floats) -> float:
        if self.lasso:
            return float(np.abs(y @ X).max() / self.lasso)
        level = X.sum(axis=1)  # a common value costs nothing
        rest = y - level * (level @ y / max(level @ level, 1e-300))
        return float(np.abs(np.cumsum(rest @ X)).max() or np.abs(y @ X).max())

    def is_optimal(self, b: Floats, pull: Floats, slack: Floats, l1: float) -> bool:
        return descent.fused_slope(pull, slack, b, l1 * self.lasso, l1 * self.fusion) == 0

    def descent(self, X: Floats, y: Floats) -> Descent:
        def run(b: Floats, r: Floats, pull: Floats, slack: Floats, l1: float, l2: float, passes: int) -> None:
            descent.move_stretches(X, slack, l1 * self.lasso, l1 * self.fusion, l2, b, r, passes)

        return run

    def face(self, b: Floats) -> Face:
        edges = np.concatenate([[0], np.flatnonzero(b[1:] != b[:-1]) + 1, [len(b)]])
        values, sizes = b[edges[:-1]], np.diff(edges)
        rises = np.concatenate([[0], np.sign(np.diff(values)), [0]])
        slope = self.lasso * sizes * np.sign(values) - self.fusion * np.diff(rises)
        free = (values != 0) | (self.lasso == 0)
        return Face(np.flatnonzero(np.repeat(free, sizes)), sizes[free], values[free], slope[free])

    def advance(self, face: Face, step: Floats) -> Floats:
        ends = np.cumsum(face.sizes)[:-1]
        touching = face.columns[ends] == face.columns[ends - 1] + 1
        merging, left = _first_zero(np.diff(face.values) * touching, np.diff(step))
        vanishing, first = _first_zero(face.values * bool(self.lasso), step)
        values = face.values + min(merging, vanishing, 1) * step
        if vanishing <= min(merging, 1):
            values[first] = 0
        elif merging <= 1:
            values[left + 1] = values[left]
        return values
