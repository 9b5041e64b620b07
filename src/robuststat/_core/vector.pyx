"""Chooses the vector loops for this processor, and borrows NumPy's vectorised sort."""

import os

cimport numpy as cnp
from libc.stdlib cimport qsort

cnp.import_array()

ctypedef int (*Sorter)(void*, cnp.npy_intp, void*) noexcept nogil


cdef extern from "vector.h":
    const Loops loops_baseline, loops_avx2, loops_avx512
    bint has_avx2()
    bint has_avx512()


cdef extern from *:
    """
    #define float64_sorter() \
        PyDataType_GetArrFuncs(PyArray_DescrFromType(NPY_DOUBLE))->sort[NPY_QUICKSORT]
    """
    Sorter float64_sorter()


cdef Sorter numpy_sort = float64_sorter()

available = ("baseline", "avx2", "avx512")[:3 if has_avx512() else 2 if has_avx2() else 1]
instruction_set = os.environ.get("ROBUSTSTAT_LOOPS") or available[len(available) - 1]
if instruction_set not in available:
    raise ValueError(f"ROBUSTSTAT_LOOPS must be one of {available} on this processor, got {instruction_set!r}.")
loops = loops_avx512 if instruction_set == "avx512" else loops_avx2 if instruction_set == "avx2" else loops_baseline


cdef int compare(const void* a, const void* b) noexcept nogil:
    cdef double x = (<const double*>a)[0], y = (<const double*>b)[0]
    return (x > y) - (x < y)


cdef void sort(double* x, Py_ssize_t n) noexcept nogil:
    """Sort values that hold no NaN."""
    if n < 2:
        return
    if numpy_sort != NULL:  # NumPy's C API lets a dtype leave this slot empty
        numpy_sort(x, n, NULL)
    else:
        qsort(x, n, sizeof(double), compare)
