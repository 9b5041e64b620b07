from libc.stdint cimport int64_t

from robuststat._core.order cimport Ordered
from robuststat._core.vector cimport Window


cdef struct Impact:
    double core, max_impact


cdef Py_ssize_t start_depth(const Impact* rule, Py_ssize_t count) noexcept nogil
cdef Py_ssize_t printed_depth(const Impact* rule, Py_ssize_t count) noexcept nogil
cdef void screen_tile(
    const double* u, Py_ssize_t rows, const int64_t* counts, double tie, const Impact* rule, Window* bounds
) noexcept nogil
cdef int safeguarded_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil
cdef void printed_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil
