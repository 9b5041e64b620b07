"""Solves the normal equations. Matrices are C-ordered, so LAPACK sees their lower triangle as upper."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport dtrmv, dtrsv
from scipy.linalg.cython_lapack cimport dpotrf, dtrtri

from robuststat._core.parallel cimport OK
from robuststat._core.segments cimport Part, Segments, doubles

# A pivot under SINGULAR times its diagonal entry is mostly rounding error. Every diagonal entry then
# grows by JITTER of itself, which picks nearly the least-norm solution.
cdef double SINGULAR = 1e-13, JITTER = 1e-11
cdef double ALIASED = 1e-12  # a column is aliased if the others leave less than this share of its squares
cdef double EMPTY = 1e-12  # stands in for a column that no row supports, whose leverage is then huge

cdef enum:
    ATTEMPTS = 6


cdef bint decompose(double* a, Py_ssize_t q, const double* gram, char* aliased) noexcept nogil:
    """a = np.linalg.cholesky(a). Given `aliased`, marks and skips the columns that earlier ones explain."""
    cdef Py_ssize_t i, j, k
    cdef int n = q, info = 0
    cdef double value
    if q > NARROW and aliased == NULL:
        dpotrf("U", &n, a, &n, &info)
        for i in range(q):
            info |= not a[i * q + i] ** 2 > SINGULAR * gram[i * q + i]
        return info == 0
    for i in range(q):
        for j in range(i + 1):
            value = a[i * q + j]
            for k in range(j):
                value -= a[i * q + k] * a[j * q + k]
            if j < i:
                a[i * q + j] = value / a[j * q + j]
            elif aliased != NULL:
                aliased[i] = not value > ALIASED * gram[i * q + i]
                a[i * q + i] = INFINITY if aliased[i] else sqrt(value)
            elif value > SINGULAR * gram[i * q + i]:
                a[i * q + i] = sqrt(value)
            else:
                return False
    return True


cdef void invert_triangle(double* a, Py_ssize_t q) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef int n = q, info
    cdef double value, inverse
    if q > NARROW:
        dtrtri("U", "N", &n, a, &n, &info)
        return
    for i in range(q):
        inverse = 1 / a[i * q + i]
        for j in range(i):
            value = 0
            for k in range(j, i):
                value += a[i * q + k] * a[k * q + j]
            a[i * q + j] = -value * inverse
        a[i * q + i] = inverse


cdef void factorize(
    const double* gram, const double* penalty, Py_ssize_t q, double* factor, bint invert
) noexcept nogil:
    """factor = L, or its inverse, where L @ L.T = gram + penalty. An infinite penalty drops its column."""
    cdef Py_ssize_t i, j
    cdef double jitter = 0
    cdef double* row
    for _ in range(ATTEMPTS):
        for i in range(q):
            row = factor + i * q
            memcpy(row, gram + i * q, (i + 1) * sizeof(double))
            memset(row + i + 1, 0, (q - i - 1) * sizeof(double))
            for j in range(i + 1 if penalty != NULL else 0):
                row[j] += penalty[i * q + j]
            row[i] = min(row[i] * (1 + jitter), 1e300) if row[i] > 0 else EMPTY
        if decompose(factor, q, gram, NULL):
            break
        jitter = jitter * 1000 if jitter else JITTER
    if invert:
        invert_triangle(factor, q)
        for i in range(q if penalty != NULL else 0):
            if penalty[i * q + i] == INFINITY:
                memset(factor + i * q, 0, q * sizeof(double))
                for j in range(q):
                    factor[j * q + i] = 0


cdef void substitute(
    const double* factor, bint inverted, const double* moment, Py_ssize_t q, double* coef
) noexcept nogil:
    """coef = inv(L @ L.T) @ moment, from L or from its inverse. A narrow factor must be inverted."""
    cdef Py_ssize_t i, j
    cdef int n = q, one = 1
    cdef double value
    if q > NARROW:
        memcpy(coef, moment, q * sizeof(double))
        if inverted:
            dtrmv("U", "T", "N", &n, <double*>factor, &n, coef, &one)
            dtrmv("U", "N", "N", &n, <double*>factor, &n, coef, &one)
        else:
            dtrsv("U", "T", "N", &n, <double*>factor, &n, coef, &one)
            dtrsv("U", "N", "N", &n, <double*>factor, &n, coef, &one)
        return
    memset(coef, 0, q * sizeof(double))
    for i in range(q):
        value = 0
        for j in range(i + 1):
            value += factor[i * q + j] * moment[j]
        for j in range(i + 1):
            coef[j] += factor[i * q + j] * value


cdef struct Systems:
    Py_ssize_t q
    const double* gram
    const double* penalty
    const double* moment
    double* factor
    double* coef


cdef int solve_step(void* context, const Part* part) noexcept nogil:
    cdef Systems* s = <Systems*>context
    cdef Py_ssize_t q = s.q, at = part.index * q
    if s.gram != NULL:
        factorize(s.gram + at * q, s.penalty + at * q if s.penalty != NULL else NULL, q, s.factor + at * q, True)
    if s.moment != NULL:
        substitute(s.factor + at * q, True, s.moment + at, q, s.coef + at)
    return OK


def solve(Segments segments not None, gram, penalty, moment, factor not None, coef, active):
    """For each active segment, set factor.T @ factor = inv(gram + penalty) and solve for coef.

    Without a Gram matrix the factor is used as it is; without a moment nothing is solved.
    """
    cdef Py_ssize_t q = factor.shape[1], size = segments.count * q
    cdef Systems s = Systems(
        q, doubles(gram, size * q), doubles(penalty, size * q), doubles(moment, size), doubles(factor, size * q),
        doubles(coef, size),
    )
    if s.moment != NULL and s.coef == NULL:
        raise ValueError("coef is needed to solve into.")
    segments.each(active, (100.0 + q * q * q) * segments.count / (segments.total + 1), q > NARROW, solve_step, &s)


def find_aliased(const double[:, :, ::1] gram not None):
    """Mark, in each Gram matrix, the columns that are combinations of earlier ones."""
    cdef Py_ssize_t k, q = gram.shape[1]
    if gram.shape[2] != q:
        raise ValueError("gram must hold square matrices.")
    aliased = np.zeros((gram.shape[0], q), bool)
    cdef char[:, ::1] marks = aliased.view(np.int8)
    cdef double[:, ::1] a = np.empty((q, q))
    with nogil:
        for k in range(gram.shape[0] if q else 0):
            memcpy(&a[0, 0], &gram[k, 0, 0], q * q * sizeof(double))
            decompose(&a[0, 0], q, &gram[k, 0, 0], &marks[k, 0])
    return aliased
