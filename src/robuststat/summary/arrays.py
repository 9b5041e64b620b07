"""Checks array-like input, axes and weights, and copies nothing that the kernels can read."""

import math
import operator
import sys
from collections.abc import Iterator, MappingView
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Axis: TypeAlias = int | tuple[int, ...] | None

# Eight terabytes of float64. Only a broadcast view gets there, and it would run for hours.
MAX_VALUES = 1 << 40
NUMERIC_KINDS = "fiub"
_KIND_NAMES = {
    "c": "complex numbers; pass its real part or its absolute value",
    "U": "text; convert it to numbers first",
    "S": "text; convert it to numbers first",
    "T": "text; convert it to numbers first",
    "M": "dates; convert them to numbers first",
    "m": "durations; divide them by a unit first",
    "V": "records; pick one field",
}


def as_array(x: Any, name: str = "x") -> tuple[Array, Array | None]:
    """Return real numbers in their own dtype and, for a masked array, its mask."""
    mask: Any = None
    if type(x) is not np.ndarray:
        if isinstance(x, np.ndarray) and isinstance(x, np.ma.MaskedArray):
            mask = None if x.mask is np.ma.nomask else x.mask
        elif isinstance(x, range):
            _check_size(len(x), name)
        elif isinstance(x, list | tuple) and x and isinstance(x[0], np.ndarray) and _any_masked(x):
            return as_array(np.ma.stack(x), name)
        elif isinstance(x, Iterator | MappingView | set):
            raise TypeError(f"{name} is a {type(x).__name__}, not an array; pass list({name}).")
        try:
            x = np.asarray(x)
        except ValueError as error:
            cause = _odd_shape(x) or error
            raise ValueError(f"{name} is not a rectangular array of numbers: {cause}") from None
    _check_size(x.size, name)
    if x.dtype.kind == "O":
        x = _from_objects(x if mask is None else np.where(mask, np.nan, x), name)
    elif x.dtype.kind not in NUMERIC_KINDS:
        raise TypeError(f"{name} holds {_KIND_NAMES.get(x.dtype.kind, f'{x.dtype}, not real numbers')}.")
    return x, mask


def _check_size(size: int, name: str) -> None:
    if size > MAX_VALUES:
        raise ValueError(f"{name} has {size:,} values; the limit for one call is {MAX_VALUES:,}.")


def _odd_shape(items: Any) -> str:
    """Point at the first item, in a list of arrays, whose shape is not the first's."""
    if not isinstance(items, list | tuple) or not isinstance(items[0], np.ndarray):
        return ""
    for i, item in enumerate(items):
        if (shape := getattr(item, "shape", None)) != items[0].shape:
            what = f"is a {type(item).__name__}" if shape is None else f"has shape {shape}"
            return f"item {i} {what}, but the first has shape {items[0].shape}."
    return ""


def _any_masked(arrays: Any) -> bool:
    return any(isinstance(array, np.ma.MaskedArray) for array in arrays)


def _from_objects(x: Array, name: str) -> Array:
    # astype alone would read the text "1.5" as a number.
    missing = {type(None), type(getattr(sys.modules.get("pandas"), "NA", None))}
    kinds = set(map(type, x.flat))
    for kind in kinds - missing:
        if not issubclass(kind, Real | Decimal | np.bool_):
            example = next(value for value in x.flat if type(value) is kind)
            what = "text" if issubclass(kind, str | bytes) else f"an object of type {kind.__name__}"
            raise TypeError(f"{name} must hold real numbers, but holds {what}: {example!r:.60}.")
    if kinds & missing:
        x = np.array([np.nan if type(value) in missing else value for value in x.flat]).reshape(x.shape)
    try:
        return x.astype(np.float64)
    except OverflowError:
        raise ValueError(f"{name} holds a number too large for float64.") from None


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
