"""Bounds and linear constraints on the coefficients, as a region to project onto."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import LinearConstraint, nnls

from robuststat._core.arrays import as_floats
from robuststat.regression.batch import Floats
from robuststat.regression.inputs import check_finite

MAX_COLUMNS = 2000  # under linear constraints, whose projection is dense
SLACK = 1e-11  # relative; rounding must not make an equality look broken


@dataclass(frozen=True)
class Region:
    """The points with ``lower <= x <= upper`` and ``normals @ x <= limits``."""

    lower: Floats
    upper: Floats
    normals: Floats
    limits: Floats

    def rescaled(self, scale: Floats) -> "Region":
        """Return the region of ``x / scale``, with a free intercept appended and normals of unit length."""
        normals = np.pad(self.normals * (scale / scale.max()), ((0, 0), (0, 1)))
        lengths = np.hypot.reduce(normals, axis=1)
        lengths[lengths == 0] = 1
        return Region(
            np.append(self.lower / scale, -np.inf), np.append(self.upper / scale, np.inf),
            normals / lengths[:, None], self.limits / scale.max() / lengths,
        )  # fmt: skip

    def project(self, points: Floats) -> Floats:
        """Return the nearest point of the region to each row."""
        if len(self.limits):
            points = np.array([self._nearest(point) for point in points])
        return points.clip(self.lower, self.upper)

    def _nearest(self, point: Floats) -> Floats:
        """Solve the least-distance problem by non-negative least squares, adding bounds as they break."""
        below, above, unit = point < self.lower, point > self.upper, np.eye(len(point))
        while True:
            normals = np.vstack([self.normals, -unit[below], unit[above]])
            limits = np.r_[self.limits, -self.lower[below], self.upper[above]]
            excess = normals @ point - limits - SLACK * (np.abs(normals) @ np.abs(point) + np.abs(limits))
            if (size := excess.max()) <= 0:
                return point
            system, target = np.vstack([-normals.T, excess / size]), np.append(np.zeros(len(point)), 1)
            multipliers, distance = nnls(system, target, maxiter=30 * len(limits))
            if distance < 1e-10:
                raise ValueError("No coefficients satisfy all of bounds and constraints.")
            nearest = point - size * (multipliers @ normals) / distance**2
            broken = below | (nearest < self.lower), above | (nearest > self.upper)
            if np.array_equal(broken, (below, above)):
                return nearest
            below, above = broken

    def room(self, points: Floats, moves: Floats) -> Floats:
        """Return how many times each point can make its move, which is known to be allowed once."""
        gaps = np.hstack([self.upper - points, points - self.lower, self.limits - points @ self.normals.T])
        rates = np.hstack([moves, -moves, moves @ self.normals.T])
        least = 1e-7 * np.abs(moves).max(axis=1, keepdims=True)
        times = np.divide(gaps, rates, out=np.full_like(gaps, np.inf), where=rates > least)
        return np.maximum(times.min(axis=1), 1)


def _interval(name: str, lower: Any, upper: Any, size: int) -> tuple[Floats, Floats]:
    ends = [
        as_floats(name, end if end is not None else free) for end, free in ((lower, -np.inf), (upper, np.inf))
    ]
    if any(end.shape not in ((), (1,), (size,)) for end in ends):
        raise ValueError(f"Each limit in {name} must be one number or {size}, got {[e.shape for e in ends]}.")
    low, high = (np.broadcast_to(end, size) for end in ends)
    if not ((low <= high) & (low < np.inf) & (high > -np.inf)).all():
        raise ValueError(f"{name} must have lower limits that are at most the upper ones, and no NaN.")
    return low, high


def as_region(bounds: Any, constraints: Any, columns: int) -> Region | None:
    """Check a user's `bounds` and `constraints`."""
    if bounds is None and constraints is None:
        return None
    if bounds is not None and (not isinstance(bounds, tuple | list | np.ndarray) or len(bounds) != 2):
        raise TypeError(f"bounds must be a pair (lower, upper), got {bounds!r}.")
    low, high = (None, None) if bounds is None else bounds
    lower, upper = _interval("bounds", low, high, columns)
    if constraints is None:
        return Region(lower, upper, np.empty((0, columns)), np.empty(0))
    if isinstance(constraints, LinearConstraint):
        constraints = constraints.A, constraints.lb, constraints.ub
    if not isinstance(constraints, tuple | list) or len(constraints) != 3:
        raise TypeError(f"constraints must be (A, lower, upper) or a LinearConstraint, got {constraints!r}.")
    if columns > MAX_COLUMNS:
        raise ValueError(f"With constraints, X may have {MAX_COLUMNS:,} columns, but it has {columns:,}.")
    A, low, high = constraints
    A = np.atleast_2d(as_floats("constraints", A.toarray() if sparse.issparse(A) else A))
    if A.ndim != 2 or A.shape[1] != columns:
        raise ValueError(f"The matrix in constraints has shape {A.shape}, but X has {columns} columns.")
    check_finite("constraints", A)
    low, high = _interval("constraints", low, high, len(A))
    limits = np.r_[high, -low]
    return Region(lower, upper, np.vstack([A, -A])[np.isfinite(limits)], limits[np.isfinite(limits)])
