cimport numpy as cnp

from robuststat._core.segments cimport Part, Segments


cdef struct Matrix:
    const char* data
    Py_ssize_t row_stride, column_stride
    bint single  # float32
    Py_ssize_t p, q  # the columns of X, and of the design
    const Py_ssize_t* rows
    const double* centre
    const double* scale
    const double* root
    const char* indicator
    double* tiles  # the whole standardised design, if it is small
    const Py_ssize_t* tile_offsets


cdef class Design:
    cdef Matrix matrix
    cdef readonly Segments segments
    cdef readonly Py_ssize_t width
    cdef readonly object X, rows, centre, scale, root, indicator
    cdef readonly bint intercept
    cdef object tiles, tile_offsets


cdef int part_gram(
    const Matrix* a, const Part* part, const double* w, const double* y, double* gram, double* moment
) noexcept nogil
cdef int part_apply(
    const Matrix* a, const Part* part, const double* coef, const double* y, double* residuals,
    const double* factor, double* leverage,
) noexcept nogil


cdef inline double raw_value(const Matrix* a, Py_ssize_t position, Py_ssize_t j) noexcept nogil:
    """X[rows[position], j]"""
    cdef Py_ssize_t row = position if a.rows == NULL else a.rows[position]
    cdef const char* place = a.data + row * a.row_stride + j * a.column_stride
    return (<const float*>place)[0] if a.single else (<const double*>place)[0]
