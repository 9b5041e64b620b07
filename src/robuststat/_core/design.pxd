cimport numpy as cnp

from robuststat._core.matrix cimport Matrix, Pass
from robuststat._core.segments cimport Part, Segments


cdef class Design:
    cdef Matrix matrix
    cdef readonly Segments segments
    cdef readonly Py_ssize_t width
    cdef readonly object X, rows, centre, scale, root, indicator
    cdef readonly bint intercept
    cdef object places, tiles, tile_offsets

    cdef Py_ssize_t take_matrix(self, cnp.ndarray X) except -1
    cdef Py_ssize_t take_pieces(self, tuple blocks) except -1


cdef int run_pass(Pass job, Py_ssize_t rows) noexcept nogil
cdef int part_gram(
    const Matrix* a, const Part* part, const double* w, const char* before, const double* y, double* gram,
    double* moment,
) noexcept nogil
cdef int part_apply(
    const Matrix* a, const Part* part, const double* coef, const double* y, double* residuals,
    const double* factor, double* leverage, const double* fitted,
) noexcept nogil
