"""Chooses the vector loops for this processor, and borrows NumPy's vectorised sort."""

import os

cimport numpy as cnp
from libc.stdlib cimport qsort

cnp.import_array()

ctypedef int (*Sorter)(void*, cnp.npy_intp, void*) noexcept nogil


cdef extern from "vector.h":
    const Loops loops_baseline, loops_avx2
    bint has_avx2()


cdef extern from *:
    """
    #define float64_sorter() \
        PyDataType_GetArrFuncs(PyArray_DescrFromType(NPY_DOUBLE))->sort[NPY_QUICKSORT]
    """
    Sorter float64_sorter()


cdef Sorter numpy_sort = float64_sorter()

if has_avx2() and os.environ.get("ROBUSTSTAT_BASELINE") != "1":
    loops, instruction_set = loops_avx2, "avx2"
else:
    loops, instruction_set = loops_baseline, "baseline"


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
