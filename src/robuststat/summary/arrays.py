"""Checks the axes and the weights of a summary."""

import math
import operator
from typing import Any, TypeAlias

import numpy as np

from robuststat._core.arrays import Array, as_array

Axis: TypeAlias = int | tuple[int, ...] | None


def as_axes(axis: Axis, ndim: int) -> tuple[int, ...]:
    """Return the axes to reduce, counted from 0, in the order given."""
    if axis is None:
        return tuple(range(ndim))
    given = axis if isinstance(axis, tuple | list) else (axis,)
    axes = []
    for item in given:
        if isinstance(item, bool) or not hasattr(item, "__index__") or getattr(item, "shape", ()) != ():
            raise TypeError(f"axis must be an integer, a tuple of integers or None, got {axis!r}.")
        if not -ndim <= item < ndim:
            raise np.exceptions.AxisError(item, ndim)
        axes.append(operator.index(item) % ndim)
    if len(set(axes)) < len(axes):
        raise ValueError(f"axis {axis!r} has a repeated axis.")
    return tuple(axes)


def as_weights(weights: Any, shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """Return float64 weights with as many axes as x, each of x's length or of length 1."""
    w, mask = as_array(weights, "weights")
    w = (w if mask is None else np.where(mask, 0, w)).astype(np.float64, copy=False)
    reduced = tuple(shape[axis] for axis in axes)
    if w.shape != shape and w.shape == reduced:
        kept = tuple(axis for axis in range(len(shape)) if axis not in axes)
        w = np.expand_dims(w.transpose(np.argsort(axes)), kept)
    if w.ndim != len(shape) or not all(have in (1, want) for have, want in zip(w.shape, shape, strict=True)):
        along = "" if reduced == shape else f", or {reduced} along the axis"
        raise ValueError(f"weights has shape {w.shape}, but must have the shape of x, {shape}{along}.")
    least, most = w.min(initial=0), w.max(initial=0)
    if not math.isfinite(most) or math.isnan(least):
        raise ValueError("weights must be finite, but holds NaN or infinity.")
    if least < 0:
        raise ValueError(f"weights must not be negative, but holds {least:g}.")
    # Weights are relative, so they can be scaled to where their products stay in range.
    tops = w.max(axes, initial=0, keepdims=True)
    return w if np.all((tops == 0) | ((tops > 1e-6) & (tops < 1e6))) else np.ldexp(w, -np.frexp(tops)[1])
