"""Add or remove one point of a kernel matrix, and of the Cholesky factor of its regularised form.

Both lie in the top left corner of square buffers with room to grow. The factor is upper triangular, R with
R.T @ R the matrix, so LAPACK sees it as lower. `solved` holds right-hand sides, one a row, times inv(R).
"""

import numpy as np

from libc.math cimport hypot
from libc.string cimport memmove
from scipy.linalg.cython_blas cimport dtrsv


cdef int check(const double[:, ::1] square, Py_ssize_t size, Py_ssize_t index) except -1:
    if not 0 <= index < size <= min(square.shape[0], square.shape[1]):
        raise ValueError("The point lies outside the buffer.")
    return 0


def substitute(const double[:, ::1] factor not None, double[::1] vector not None, bint forward):
    """Overwrite vector with solve(R.T, vector) if forward, or else with solve(R, vector)."""
    cdef int size = vector.shape[0], stride = factor.shape[1], one = 1
    cdef char transpose = b"N" if forward else b"T"
    check(factor, size, 0)
    with nogil:
        dtrsv("L", &transpose, "N", &size, <double*>&factor[0, 0], &stride, &vector[0], &one)


def extend_factor(
    double[:, ::1] factor not None, double[:, ::1] solved not None, const double[::1] column not None,
    const double[::1] right not None,
):
    """Give R one more column, which ends in its pivot, and each right-hand side one more entry."""
    cdef Py_ssize_t i, k, last = column.shape[0] - 1
    cdef double rest
    check(factor, last + 1, last)
    if solved.shape[0] != right.shape[0] or solved.shape[1] <= last:
        raise ValueError("The right-hand sides do not match the factor.")
    with nogil:
        for i in range(last + 1):
            factor[i, last] = column[i]
        for k in range(right.shape[0]):
            rest = right[k]
            for i in range(last):
                rest -= column[i] * solved[k, i]
            solved[k, last] = rest / column[last]


cdef inline void rotate(
    const double* row, double* spill, double* out, Py_ssize_t n, double cosine, double sine
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double a, b
    for j in range(n):
        a, b = row[j], spill[j]
        out[j], spill[j] = cosine * a + sine * b, cosine * b - sine * a


def shrink_factor(double[:, ::1] factor not None, double[:, ::1] solved not None, Py_ssize_t size, Py_ssize_t index):
    """Delete a point, keeping the others in order. Givens rotations fold its row into the later ones."""
    check(factor, size, index)
    if solved.shape[1] < size:
        raise ValueError("The right-hand sides do not match the factor.")
    cdef double[::1] spill = np.array(factor[index, :size]), right = np.array(solved[:, index])
    cdef Py_ssize_t i, k
    cdef double pivot, cosine, sine
    with nogil:
        for i in range(index):
            memmove(&factor[i, index], &factor[i, index] + 1, (size - index - 1) * sizeof(double))
        for i in range(index + 1, size):
            pivot = hypot(factor[i, i], spill[i])
            cosine, sine = factor[i, i] / pivot, spill[i] / pivot
            rotate(&factor[i, i], &spill[i], &factor[i - 1, i - 1], size - i, cosine, sine)
            for k in range(right.shape[0]):
                rotate(&solved[k, i], &right[k], &solved[k, i - 1], 1, cosine, sine)


def place_point(double[:, ::1] matrix not None, const double[::1] values not None, Py_ssize_t slot):
    """Set one row and column of a symmetric matrix."""
    cdef Py_ssize_t i
    check(matrix, values.shape[0], slot)
    with nogil:
        for i in range(values.shape[0]):
            matrix[slot, i] = matrix[i, slot] = values[i]
