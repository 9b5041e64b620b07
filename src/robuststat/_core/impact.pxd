from robuststat._core.order cimport Ordered
from robuststat._core.vector cimport Walk, Window


cdef struct Impact:
    double core, max_impact


cdef Py_ssize_t start_depth(const Impact* rule, Py_ssize_t count) noexcept nogil
cdef Py_ssize_t printed_depth(const Impact* rule, Py_ssize_t count) noexcept nogil
cdef void plan_walk(const Impact* rule, Py_ssize_t rows, double tie, Walk* plan) noexcept nogil
cdef bint unsorted_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil
cdef int safeguarded_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil
cdef void printed_bounds(const Ordered* o, const Impact* rule, Window* bounds) noexcept nogil
