cimport numpy as cnp

from robuststat._core.parallel cimport Buffer, Crew


cdef extern from *:
    """#define ROBUSTSTAT_NORMAL_MAD 0.6744897501960817"""
    const double NORMAL_MAD "ROBUSTSTAT_NORMAL_MAD"


# One segment, as a kernel's step sees it.
cdef struct Part:
    Py_ssize_t index, start, size
    const Crew* crew  # the threads that this segment has to itself
    Buffer* scratch


ctypedef int (*Step)(void* context, const Part* part) noexcept nogil


cdef class Segments:
    cdef readonly cnp.ndarray offsets, sizes
    cdef readonly Py_ssize_t count, total
    cdef readonly int workers
    cdef const Py_ssize_t* edges

    cdef int each(self, active, double cost, Step step, void* context) except -1


cdef double* doubles(array, Py_ssize_t size) except? NULL
cdef char* flags(array, Py_ssize_t size) except? NULL
cdef double median_where(const double* x, const char* where, Py_ssize_t n, double* spare) noexcept nogil
cdef void mark_lowest(
    const double* x, const char* where, Py_ssize_t n, Py_ssize_t count, double* spare, double* marks
) noexcept nogil
