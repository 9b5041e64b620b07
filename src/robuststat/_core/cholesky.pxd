cdef enum:
    NARROW = 64  # up to this many columns our own loops beat BLAS, whose calls cost more than the work


cdef void factorize(const double* gram, const double* penalty, Py_ssize_t q, double* factor, bint invert) noexcept nogil
cdef void substitute(
    const double* factor, bint inverted, const double* moment, Py_ssize_t q, double* coef
) noexcept nogil
