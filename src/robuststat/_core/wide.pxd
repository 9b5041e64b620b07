from robuststat._core.matrix cimport Matrix, Pass
from robuststat._core.parallel cimport Crew
from robuststat._core.segments cimport Part


cdef enum:
    SHARED_GRAM = 128  # beyond this many columns, threads share out one Gram matrix, and not the rows


cdef void fill_rows(
    const Matrix* a, const Part* part, const Py_ssize_t* picked, const double* weights, Py_ssize_t n, double* rows,
    Py_ssize_t ld,
) noexcept nogil
cdef int wide_pass(const Pass* job, const Crew* crew, Py_ssize_t chunks) noexcept nogil
