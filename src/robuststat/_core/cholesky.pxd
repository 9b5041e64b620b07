from robuststat._core.parallel cimport Crew


cdef int factorize(
    const Crew* crew, const double* gram, const double* penalty, Py_ssize_t q, double* factor, bint invert
) noexcept nogil
cdef void substitute(
    const double* factor, bint inverted, const double* moment, Py_ssize_t q, double* coef
) noexcept nogil
