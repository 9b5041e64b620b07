from robuststat._core.order cimport Ordered
from robuststat._core.source cimport Slice


cdef struct Middle:
    Py_ssize_t count
    double median, mad


cdef void select(double* x, Py_ssize_t n, Py_ssize_t rank, double* spare, double* pair) noexcept nogil
cdef double select_median(double* x, Py_ssize_t n, double* spare) noexcept nogil
cdef int find_middle(const Slice* s, bint with_mad, Middle* middle) noexcept nogil
cdef void sorted_middle(const Ordered* o, bint with_mad, Middle* middle) noexcept nogil
