"""Views a large R vector in place.

reticulate shares memory only with a vector that has ``dim``, and R copies a caller's vector before it lets
one with a new ``dim`` be written to. So R binds the vector, untouched, in an environment that lives as long
as the call, and sends that environment's address.
"""

import ctypes
import math
import sys
from functools import cache

import numpy as np
from numpy.typing import NDArray

_POINTER = ctypes.c_void_p
_SIGNATURES = {
    "Rf_install": (_POINTER, [ctypes.c_char_p]),
    "Rf_eval": (_POINTER, [_POINTER, _POINTER]),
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
    memory = memoryview((ctypes.c_double * size).from_address(r.DATAPTR_RO(vector))).toreadonly()
    return np.frombuffer(memory, np.float64).reshape(shape, order="F")
