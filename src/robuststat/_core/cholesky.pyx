"""Solves the normal equations. A narrow matrix is read in its lower triangle, and a wide one in its upper.

LAPACK is not called: its threads go on spinning after a call, and would take the cores from ours.
"""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.string cimport memcpy, memset

from robuststat._core.matrix cimport NARROW
from robuststat._core.parallel cimport OK, crew_for, run
from robuststat._core.segments cimport Part, Segments, doubles
from robuststat._core.vector cimport ROW_BLOCK, Products, loops

# A pivot under SINGULAR times its diagonal entry is mostly rounding error. Every diagonal entry then
# grows by JITTER of itself, which picks nearly the least-norm solution.
cdef double SINGULAR = 1e-13, JITTER = 1e-11
cdef double ALIASED = 1e-12  # a column is aliased if the others leave less than this share of its squares
cdef double EMPTY = 1e-12  # stands in for a column that no row supports, whose leverage is then huge

cdef enum:
    ATTEMPTS = 6
    TASK_COLUMNS = 192
    NOT_POSITIVE = -1  # a status


cdef bint decompose(double* a, Py_ssize_t q, const double* gram, char* aliased) noexcept nogil:
    """a = np.linalg.cholesky(a). Given `aliased`, marks and skips the columns that earlier ones explain."""
    cdef Py_ssize_t i, j, k
    cdef double value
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
    cdef double value, inverse
    for i in range(q):
        inverse = 1 / a[i * q + i]
        for j in range(i):
            value = 0
            for k in range(j, i):
                value += a[i * q + k] * a[k * q + j]
            a[i * q + j] = -value * inverse
        a[i * q + i] = inverse


cdef int subtract_columns(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Products part = (<const Products*>context)[0]
    part.left += task * TASK_COLUMNS
    part.right = min(part.left + TASK_COLUMNS, part.right)
    loops.add_products(&part)
    return OK


cdef int subtract(
    const Crew* crew, double* a, Py_ssize_t q, Py_ssize_t first, Py_ssize_t middle, Py_ssize_t stop, bint lower
) noexcept nogil:
    """Take rows first to middle out of the rows from there to stop, left of `middle` if `lower`, or else right."""
    cdef Py_ssize_t left = 0 if lower else middle, right = middle if lower else q
    cdef Products products = Products(a, q, first, middle, middle, stop, left, right, lower, -1, a, q)
    cdef Crew some = crew_for(crew, (middle - first) * (stop - middle) * (right - left) / 100.0)
    return run(&some, (right - left + TASK_COLUMNS - 1) // TASK_COLUMNS, subtract_columns, &products)


cdef inline Py_ssize_t halfway(Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    return first + ((stop - first) // 2 + ROW_BLOCK - 1) // ROW_BLOCK * ROW_BLOCK


cdef int decompose_rows(
    const Crew* crew, double* a, Py_ssize_t q, const double* gram, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Turn these rows of a wide matrix, from which the earlier ones have been taken, into those of L.T."""
    cdef Py_ssize_t i, k, middle = halfway(first, stop)
    cdef double* row
    if stop - first > ROW_BLOCK:
        return (
            decompose_rows(crew, a, q, gram, first, middle) or subtract(crew, a, q, first, middle, stop, False)
            or decompose_rows(crew, a, q, gram, middle, stop)
        )
    for i in range(first, stop):
        row = a + i * q
        memset(row, 0, i * sizeof(double))
        for k in range(first, i):
            loops.add_scaled(row + i, a + k * q + i, q - i, -a[k * q + i])
        if not row[i] > SINGULAR * gram[i * q + i]:
            return NOT_POSITIVE
        multiply(row + i, q - i, 1 / sqrt(row[i]))
    return OK


cdef int invert_rows(const Crew* crew, double* a, Py_ssize_t q, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """Build these rows of inv(L) under the diagonal, and clear L.T above it as it is used up."""
    cdef Py_ssize_t i, k, middle = halfway(first, stop)
    cdef double inverse
    cdef int status
    if stop - first > ROW_BLOCK:
        status = invert_rows(crew, a, q, first, middle) or subtract(crew, a, q, first, middle, stop, True)
        for k in range(first, middle):
            memset(a + k * q + middle, 0, (stop - middle) * sizeof(double))
        return status or invert_rows(crew, a, q, middle, stop)
    for i in range(first, stop):
        for k in range(first, i):
            loops.add_scaled(a + i * q, a + k * q, k + 1, -a[k * q + i])
            a[k * q + i] = 0
        inverse, a[i * q + i] = 1 / a[i * q + i], 1
        multiply(a + i * q, i + 1, inverse)
    return OK


cdef inline void multiply(double* x, Py_ssize_t n, double factor) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        x[i] *= factor


cdef inline void set_up(
    const double* gram, const double* penalty, Py_ssize_t q, double jitter, double* a
) noexcept nogil:
    """One triangle of a = gram + penalty, with a diagonal that is positive and finite."""
    cdef Py_ssize_t i, j
    for i in range(q):
        if q > NARROW:
            memcpy(a + i * q + i, gram + i * q + i, (q - i) * sizeof(double))
            if penalty != NULL:
                loops.add_scaled(a + i * q + i, penalty + i * q + i, q - i, 1)
        else:
            for j in range(q):
                a[i * q + j] = gram[i * q + j] + (penalty[i * q + j] if penalty != NULL else 0) if j <= i else 0
        a[i * q + i] = min(a[i * q + i] * (1 + jitter), 1e300) if a[i * q + i] > 0 else EMPTY


cdef int factorize(
    const Crew* crew, const double* gram, const double* penalty, Py_ssize_t q, double* factor, bint invert
) noexcept nogil:
    """factor = inv(L), where L @ L.T = gram + penalty. An infinite penalty drops its column.

    A wide factor need not be inverted, and is then L.T.
    """
    cdef Py_ssize_t i, j
    cdef double jitter = 0
    cdef int status = OK
    for _ in range(ATTEMPTS):
        set_up(gram, penalty, q, jitter, factor)
        if q > NARROW:
            status = decompose_rows(crew, factor, q, gram, 0, q)
        else:
            status = OK if decompose(factor, q, gram, NULL) else NOT_POSITIVE
        if status != NOT_POSITIVE:
            break
        jitter = jitter * 1000 if jitter else JITTER
    if status > OK or not invert:
        return max(status, <int>OK)
    if q > NARROW:
        status = invert_rows(crew, factor, q, 0, q)
    else:
        invert_triangle(factor, q)
    for i in range(q if penalty != NULL else 0):
        if penalty[i * q + i] == INFINITY:
            memset(factor + i * q, 0, q * sizeof(double))
            for j in range(q):
                factor[j * q + i] = 0
    return max(status, <int>OK)


cdef void substitute(
    const double* factor, bint inverted, const double* moment, Py_ssize_t q, double* coef
) noexcept nogil:
    """coef = inv(L @ L.T) @ moment, from what `factorize` gave."""
    cdef Py_ssize_t i, j
    cdef double value
    if not inverted:
        memcpy(coef, moment, q * sizeof(double))
        for i in range(q):
            coef[i] /= factor[i * q + i]
            loops.add_scaled(coef + i + 1, factor + i * q + i + 1, q - i - 1, -coef[i])
        for i in range(q - 1, -1, -1):
            coef[i] = (coef[i] - loops.dot(factor + i * q + i + 1, coef + i + 1, q - i - 1)) / factor[i * q + i]
        return
    memset(coef, 0, q * sizeof(double))
    for i in range(q):
        if i >= 2 * ROW_BLOCK:
            loops.add_scaled(coef, factor + i * q, i + 1, loops.dot(factor + i * q, moment, i + 1))
            continue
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
    cdef int status = OK
    if s.gram != NULL:
        status = factorize(
            part.crew, s.gram + at * q, s.penalty + at * q if s.penalty != NULL else NULL, q, s.factor + at * q, True
        )
    if s.moment != NULL:
        substitute(s.factor + at * q, True, s.moment + at, q, s.coef + at)
    return status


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
    segments.each(active, (100.0 + q * q * q) * segments.count / (segments.total + 1), solve_step, &s)


def solve_tridiagonal(
    const double[::1] diagonal not None, const double[::1] beside not None, const double[::1] pull not None,
    const double[::1] ratios not None,
):
    """Solve S @ x = pull, where S = I - T + ratio * T, for each ratio. T is tridiagonal, with eigenvalues in [0, 1].

    Returns a row x for each, and each trace of inv(S) @ (I - T): the slope of log det S along I - T.
    """
    cdef Py_ssize_t i, k, q = diagonal.shape[0], count = ratios.shape[0]
    if pull.shape[0] != q or beside.shape[0] != q - 1:
        raise ValueError("The diagonals and the right-hand side do not match.")
    solutions, traces = np.empty((count, q)), np.zeros(count)
    cdef double[:, ::1] x = solutions
    cdef double[::1] trace = traces, lower = np.zeros(q)
    cdef double ratio, off, pivot, slope, carried
    for k in range(count):
        ratio, pivot, slope, carried = ratios[k], 1, 0, 0
        for i in range(q):
            off = beside[i - 1] if i else 0
            lower[i] = (ratio - 1) * off / pivot
            slope = 1 - diagonal[i] + lower[i] * (2 * off + lower[i] * slope)
            pivot = max(1 - diagonal[i] + ratio * diagonal[i] - lower[i] * (ratio - 1) * off, min(ratio, 1))
            carried = pull[i] - lower[i] * carried
            x[k, i] = carried / pivot
            trace[k] += slope / pivot
        for i in range(q - 1, 0, -1):
            x[k, i - 1] -= lower[i] * x[k, i]
    return solutions, traces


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
