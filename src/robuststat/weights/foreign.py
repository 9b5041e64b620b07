"""Accepts a C function, wrapped in a `scipy.LowLevelCallable`, as a weight function."""

import ctypes
import re
import sys
from typing import Any

from robuststat._core.weighting import Kernel

SIGNATURE = "void (double *, double *, intptr_t, void *)"
_SIZES = ["intptr_t", "npy_intp", "Py_ssize_t", "ssize_t", "ptrdiff_t"] + [
    name
    for name, kind in (("int", ctypes.c_int), ("long", ctypes.c_long), ("longlong", ctypes.c_longlong))
    if ctypes.sizeof(kind) == ctypes.sizeof(ctypes.c_void_p)
]


def is_low_level(function: object) -> bool:
    """Tell whether this is a LowLevelCallable, without importing SciPy."""
    return "scipy" in sys.modules and isinstance(function, sys.modules["scipy"].LowLevelCallable)


def foreign_kernel(function: Any, title: str) -> Kernel:
    """Check the signature, and return a kernel that calls the function."""
    bare = re.sub(r"\bconst\b|\s", "", function.signature or "")
    if bare not in [f"void(double*,double*,{size},void*)" for size in _SIZES]:
        raise TypeError(f"{title} has the signature {function.signature!r}, but needs {SIGNATURE!r}.")
    return Kernel(tuple.__getitem__(function, 0))  # the capsule, where SciPy's own C code reads it
