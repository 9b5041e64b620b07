"""Checks array-like input, and copies nothing that the kernels can read."""

import sys
from collections.abc import Iterator, MappingView
from decimal import Decimal
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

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


def as_floats(name: str, data: Any) -> NDArray[np.float64]:
    """Return numbers as float64, with NaN where they are masked. The result may be the caller's array."""
    values, mask = as_array(data, name)
    values = values.astype(np.float64, copy=False)
    return values if mask is None else np.where(mask, np.nan, values)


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
