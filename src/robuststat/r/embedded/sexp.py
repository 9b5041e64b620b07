"""Converts between R objects and the entry's plain types for the rpy2 transport, as reticulate does."""

import math
from typing import Any

import numpy as np

from robuststat.r.embedded.interrupts import in_r
from robuststat.r.embedded.libr import ffi, r

# R's codes for its types, from Rinternals.h.
NULL, CLOSURE, LOGICAL, INTEGER, DOUBLE, STRING, LIST = 0, 3, 10, 13, 14, 16, 19
_STORAGE = {LOGICAL: (r.LOGICAL, np.int32), INTEGER: (r.INTEGER, np.int32), DOUBLE: (r.REAL, np.float64)}
_CODES = {"b": LOGICAL, "i": INTEGER, "f": DOUBLE}
_MODES = {LOGICAL: b"logical", INTEGER: b"integer", DOUBLE: b"double"}
_LARGE = 1 << 20  # values; R may fail to allocate more, and must then not jump over Python


class _Closure:
    """An R function, kept from R's garbage collector."""

    def __init__(self, function: Any) -> None:
        r.R_PreserveObject(function)
        self._function = function

    def __call__(self, first: Any, second: Any) -> Any:
        both = r.Rf_protect(to_r((first, second)))
        try:
            call = r.Rf_lang3(self._function, r.VECTOR_ELT(both, 0), r.VECTOR_ELT(both, 1))
            return from_r(in_r(_evaluate, call))
        except RuntimeError:
            raise RuntimeError("An R function left by a jump, in place of returning.") from None
        finally:
            r.Rf_unprotect(1)

    def __del__(self) -> None:
        r.R_ReleaseObject(self._function)


def _evaluate(call: Any) -> Any:
    failed = ffi.new("int *")
    result = r.R_tryEval(r.Rf_protect(call), r.R_BaseEnv, failed)
    r.Rf_unprotect(1)
    if failed[0]:
        raise RuntimeError("R cannot allocate the result.")
    return result


def _view(vector: Any, code: int, shape: Any) -> Any:
    pointer, dtype = _STORAGE[code]
    size = math.prod(shape) * np.dtype(dtype).itemsize
    return np.ndarray(shape, dtype, ffi.buffer(pointer(vector), size) if size else None, order="F")


def _strings(vector: Any) -> list[str]:
    return [
        ffi.string(r.R_CHAR(r.STRING_ELT(vector, i))).decode(errors="replace")
        for i in range(r.Rf_xlength(vector))
    ]


def from_r(value: Any) -> Any:
    """Return the Python form of what the R package's ``encode`` made. Arrays are views."""
    code = value.sxpinfo.type
    if code == NULL:
        return None
    if code == CLOSURE:
        return _Closure(value)
    if code == STRING:
        strings = _strings(value)
        return strings[0] if len(strings) == 1 else strings
    if code == LIST:
        items = [from_r(r.VECTOR_ELT(value, i)) for i in range(r.Rf_xlength(value))]
        names = r.Rf_getAttrib(value, _NAMES)
        return items if names == r.R_NilValue else dict(zip(_strings(names), items, strict=True))
    dim = r.Rf_getAttrib(value, r.R_DimSymbol)
    if dim != r.R_NilValue:
        array = _view(value, code, ffi.unpack(r.INTEGER(dim), r.Rf_length(dim)))
        return array.astype(bool) if code == LOGICAL else array
    scalar = _STORAGE[code][0](value)[0]
    return bool(scalar) if code == LOGICAL else scalar


def to_r(value: Any) -> Any:
    """Return a new, unprotected R object for what `export` made."""
    if value is None:
        return r.R_NilValue
    if isinstance(value, bool):
        return r.Rf_ScalarLogical(value)
    if isinstance(value, int):
        return r.Rf_ScalarInteger(value)
    if isinstance(value, float):
        return r.Rf_ScalarReal(value)
    if isinstance(value, str):
        return to_r([value])
    if isinstance(value, np.ndarray):
        return _array(value)
    result = r.Rf_protect(r.Rf_allocVector(STRING if isinstance(value, list) else LIST, len(value)))
    try:
        if isinstance(value, list):
            for i, text in enumerate(value):
                r.SET_STRING_ELT(result, i, r.Rf_mkCharCE(text.encode(errors="replace"), r.CE_UTF8))
        else:
            for i, item in enumerate(value.values() if isinstance(value, dict) else value):
                r.SET_VECTOR_ELT(result, i, to_r(item))
        if isinstance(value, dict):
            r.Rf_setAttrib(result, _NAMES, to_r(list(value)))
    finally:
        r.Rf_unprotect(1)
    return result


def _array(values: Any) -> Any:
    code = _CODES[values.dtype.kind]
    if values.size < _LARGE:
        result = r.Rf_allocVector(code, values.size)
    else:
        mode, length = r.Rf_install(_MODES[code]), r.Rf_ScalarReal(values.size)
        result = _evaluate(r.Rf_lang2(mode, length))
    r.Rf_protect(result)
    _view(result, code, values.shape)[...] = values
    dim = r.Rf_allocVector(INTEGER, values.ndim)
    r.INTEGER(dim)[0 : values.ndim] = values.shape
    r.Rf_setAttrib(result, r.R_DimSymbol, dim)
    r.Rf_unprotect(1)
    return result


_NAMES = r.Rf_install(b"names")
