"""Views R's vectors in place: a large argument, or a result that Python writes.

reticulate shares memory only with a vector that has ``dim``, and R copies a caller's vector before it lets
one with a new ``dim`` be written to. So R binds the vector, untouched, in an environment that lives as long
as the call, and sends that environment's address.
"""

import ctypes
import math
import mmap
import sys
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from robuststat._core.r_vectors import allocate

HUGE_PAGE = 1 << 21
_KINDS = {np.float64: 14, np.int32: 10}  # R's codes for doubles and for logicals
_POINTER = ctypes.c_void_p
_SIGNATURES = {
    "Rf_install": (_POINTER, [ctypes.c_char_p]),
    "Rf_eval": (_POINTER, [_POINTER, _POINTER]),
    "Rf_defineVar": (None, [_POINTER, _POINTER, _POINTER]),
    "Rf_isReal": (ctypes.c_int, [_POINTER]),
    "Rf_xlength": (ctypes.c_ssize_t, [_POINTER]),
    "DATAPTR_RO": (_POINTER, [_POINTER]),
    "R_ToplevelExec": (ctypes.c_int, [_POINTER, _POINTER]),
}


@cache
def _r() -> ctypes.PyDLL:
    library = ctypes.PyDLL("R.dll" if sys.platform == "win32" else None)  # type: ignore[arg-type,unused-ignore]
    for name, (result, parameters) in _SIGNATURES.items():
        function = getattr(library, name)
        function.restype, function.argtypes = result, parameters
    return library


def borrow(environment: str, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Return a read-only view of the doubles bound to ``values`` at this hexadecimal address."""
    r, size = _r(), math.prod(shape)
    vector = r.Rf_eval(r.Rf_install(b"values"), int(environment, 16))
    if not r.Rf_isReal(vector) or r.Rf_xlength(vector) != size:
        raise TypeError(f"R must lend {size:,} doubles.")
    # A compact sequence is expanded here, and R's error on running out of memory must not jump over Python.
    if not r.R_ToplevelExec(ctypes.cast(r.DATAPTR_RO, _POINTER), vector):
        raise MemoryError(f"R cannot allocate the {size:,} values of this vector.")
    return np.frombuffer(_memory(vector, 8 * size).toreadonly(), np.float64).reshape(shape, order="F")


def _memory(vector: int, length: int) -> memoryview:
    return memoryview((ctypes.c_char * length).from_address(_r().DATAPTR_RO(vector)))


def new_vector(environment: str, shape: tuple[int, ...], dtype: Any) -> NDArray[Any]:
    """Bind ``values`` at this address to new doubles, or for int32 logicals, which the caller must fill."""
    r, size = _r(), math.prod(shape)
    name = r.Rf_install(b"values")
    guard, allocator = (ctypes.cast(f, _POINTER).value or 0 for f in (r.R_ToplevelExec, r.Rf_allocVector))
    if not (vector := allocate(guard, allocator, _KINDS[dtype], size)):
        raise MemoryError(f"R cannot allocate the {size:,} values of the result.")
    r.Rf_defineVar(name, vector, int(environment, 16))
    values = np.ndarray(shape, dtype, _memory(vector, size * np.dtype(dtype).itemsize), order="F")
    if values.nbytes > 2 * HUGE_PAGE and hasattr(mmap, "MADV_HUGEPAGE"):
        # As NumPy does for its own arrays. Touching small pages takes longer than the whole summary.
        skip = -values.ctypes.data % mmap.PAGESIZE
        start, length = _POINTER(values.ctypes.data + skip), ctypes.c_size_t(values.nbytes - skip)
        r.madvise(start, length, mmap.MADV_HUGEPAGE)
    return values
