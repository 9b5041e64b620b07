"""Reduces a result to the few types that both transports hand to R alike."""

import dataclasses
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np

from robuststat._core.plugin import Plugin

MAX_INTEGER = 2**31 - 1  # of R


def export(value: Any) -> Any:
    """Return None, scalars, arrays of float64, int32 or bool, lists of strings, tuples and dictionaries.

    A fit becomes its state, a frame its columns, and a dataclass its public fields and properties.

    Examples
    --------
    >>> export({"n": np.arange(2), "names": np.array(["a"]), "both": [1, "b"]})
    {'n': array([0, 1], dtype=int32), 'names': ['a'], 'both': (1, 'b')}
    """
    if isinstance(value, np.generic | np.ndarray):
        return _array(value) if value.ndim else export(value.item())
    if value is None or isinstance(value, bool | float | str):
        return value
    if isinstance(value, int):
        return value if abs(value) <= MAX_INTEGER else float(value)
    if isinstance(value, Mapping):
        return {str(key): export(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return export(value._asdict())
    if isinstance(value, list | tuple):
        is_text = value and all(isinstance(item, str) for item in value)
        return list(value) if is_text else tuple(map(export, value))
    return _object(value)


def _array(values: Any) -> Any:
    if values.dtype.kind in "OUT":
        return export(values.ravel().tolist())
    if (
        values.dtype.kind in "iu"
        and -MAX_INTEGER <= values.min(initial=0) <= values.max(initial=0) <= MAX_INTEGER
    ):
        return values.astype(np.int32, copy=False)
    return values if values.dtype.kind == "b" else values.astype(np.float64, copy=False)


def _object(value: Any) -> Any:
    if hasattr(value, "to_state"):
        return export(value.to_state())
    if isinstance(value, Plugin):
        return {"name": value.name, "params": export(value.params)}
    if dataclasses.is_dataclass(value):
        kind: Any = type(value)
        return {name: export(getattr(value, name)) for name in _public_names(kind)}
    if hasattr(value, "columns"):
        return {str(name): export(np.asarray(value[name])) for name in value.columns}
    return repr(value)


@cache
def _public_names(kind: Any) -> list[str]:
    names = [field.name for field in dataclasses.fields(kind)]
    names += [name for name in dir(kind) if isinstance(getattr(kind, name), property | cached_property)]
    return [name for name in names if not name.startswith("_")]
