"""The steps of the reweighting loop, each over the active segments.

Leverage is *deleted* leverage, d = h / (1 - v * h): it does not depend on the row's own weight v, and
turns a residual r into the deleted residual r * (1 + v * d).
"""

import numpy as np

from libc.math cimport fabs, sqrt

from robuststat._core.parallel cimport OK
from robuststat._core.segments cimport Part, Segments, doubles, flags
from robuststat._core.vector cimport loops

cdef double LEAST_SLACK = 1e-10  # 1 - v * h under this is rounding error
cdef double WORST = 1e30  # a weight function is never asked about more


cdef struct Rows:
    const double* r
    const double* v
    const double* d
    const char* mask
    const double* first  # two numbers for each segment
    const double* second
    double* out
    double* totals


cdef int delete_step(void* context, const Part* part) noexcept nogil:
    cdef const Rows* a = <const Rows*>context
    cdef double* h = a.out + part.start
    cdef const double* v = a.v + part.start
    cdef double dof = 0
    cdef Py_ssize_t i
    for i in range(part.size):
        dof += v[i] * h[i]
    for i in range(part.size):
        h[i] /= max(1 - v[i] * h[i], LEAST_SLACK)
    a.totals[part.index] = dof
    return OK


def delete_leverage(Segments segments not None, leverage not None, weights not None, dof not None, active):
    """Turn leverage into deleted leverage in place, and set each fit's degrees of freedom."""
    cdef Py_ssize_t n = segments.total
    cdef Rows a = Rows(
        NULL, doubles(weights, n), NULL, NULL, NULL, NULL, doubles(leverage, n), doubles(dof, segments.count)
    )
    segments.each(active, 2, delete_step, &a)


cdef int badness_step(void* context, const Part* part) noexcept nogil:
    cdef const Rows* a = <const Rows*>context
    cdef const double* r = a.r + part.start
    cdef const double* v = a.v + part.start
    cdef const double* d = a.d + part.start
    cdef double* out = a.out + part.start
    cdef double surprise = a.first[part.index] ** 2, influence = a.second[part.index] ** 2 if a.second != NULL else 0
    cdef double stretch
    cdef Py_ssize_t i
    cdef const char* exempt = &a.mask[part.start] if a.mask != NULL else NULL
    cdef double first, second
    for i in range(part.size if exempt != NULL else 0):
        out[i] = influence * (exempt[i] == 0)
    for i in range(part.size if exempt == NULL else 0):
        out[i] = influence
    for i in range(part.size):
        stretch = 1 + v[i] * d[i]
        first, second = surprise * stretch / (1 + d[i]), out[i] * d[i]
        out[i] = fabs(r[i]) * sqrt(stretch * (second if second > first else first))
    return OK


def badness(
    Segments segments not None, residuals not None, weights not None, leverage not None, surprise not None, influence,
    exempt, out not None, active,
):
    """Fill out with the larger of two measures, each times a number for the segment.

    They are the studentized deleted residual and, unless the row is exempt, the influence
    sqrt(h) / (1 - v * h) * |r|.
    """
    cdef Py_ssize_t n = segments.total
    cdef Rows a = Rows(
        doubles(residuals, n), doubles(weights, n), doubles(leverage, n), flags(exempt, n),
        doubles(surprise, segments.count), doubles(influence, segments.count), doubles(out, n), NULL,
    )
    segments.each(active, 3, badness_step, &a)
    return out


def deleted_squares(
    const double[::1] y not None, const double[::1, :] fitted not None, const double[::1, :] hat not None, far not None
):
    """For each column of fitted values and of leverage, sum the squared deleted residuals, and sum 1 - hat.

    Those of far rows are studentized, by their leverage in the first column.
    """
    cdef Py_ssize_t i, k, n = y.shape[0], count = fitted.shape[1]
    if not (fitted.shape[0] == hat.shape[0] == n and hat.shape[1] == count > 0):
        raise ValueError("fitted and hat must have the same columns, and a row for each label.")
    cdef const char* is_far = flags(far, n)
    sums, terms = np.zeros((2, count)), np.empty((4, n))
    cdef double* out = doubles(sums, 2 * count)
    cdef double* weight = doubles(terms, 4 * n)
    cdef double* slack = weight + n
    cdef double* error = weight + 2 * n
    cdef double* ones = weight + 3 * n
    for i in range(n):
        weight[i], ones[i] = max(1 - hat[i, 0], 1e-12) if is_far[i] else 1, 1
    for k in range(count):
        for i in range(n):
            slack[i] = 1 - hat[i, k] if 1 - hat[i, k] > 1e-12 else 1e-12
        for i in range(n):
            error[i] = ((y[i] - fitted[i, k]) / slack[i]) ** 2
        out[k], out[count + k] = loops.dot(error, weight, n), loops.dot(slack, ones, n)
    return sums


def pack(Segments segments not None, badness not None, harshness not None, active not None):
    """The active segments' harshness * badness, end to end: what the weight function is asked."""
    cdef const double* z = doubles(badness, segments.total)
    cdef const double* factor = doubles(harshness, segments.count)
    cdef const char* wanted = flags(active, segments.count)
    cdef Py_ssize_t i, k, n = 0
    packed = np.empty(segments.total)
    cdef double* out = doubles(packed, segments.total)
    with nogil:
        for k in range(segments.count):
            for i in range(segments.edges[k], segments.edges[k + 1] if wanted[k] else 0):
                out[n] = factor[k] * z[i] if factor[k] * z[i] < WORST else WORST
                n += 1
    return packed[:n]


def settle(
    Segments segments not None, badness not None, harshness not None, const double[::1] proposed not None, fixed,
    leverage not None, weights not None, double step, double tolerance, drift not None, active not None,
):
    """Move the weights a `step` of the way to the packed proposals, or to `fixed` where that is not NaN.

    A segment whose weights would all move by less than the tolerance keeps them and stops being active.
    drift grows by the most that any row's move changes its leverage.
    """
    cdef Py_ssize_t k, at, n = 0, total = segments.total
    cdef const double* z = doubles(badness, total)
    cdef const double* factor = doubles(harshness, segments.count)
    cdef const double* pinned = doubles(fixed, total)
    cdef const double* d = doubles(leverage, total)
    cdef double* v = doubles(weights, total)
    cdef double* moved = doubles(drift, segments.count)
    cdef char* going = flags(active, segments.count)
    cdef Proposal p
    for k in range(segments.count):
        n += going[k] * (segments.edges[k + 1] - segments.edges[k])
    if proposed.shape[0] != n:
        raise ValueError("The proposals do not match the active segments.")
    n = 0
    with nogil:
        for k in range(segments.count):
            if going[k]:
                at = segments.edges[k]
                p = Proposal(segments.edges[k + 1] - at, z + at, factor[k], &proposed[0] + n, NULL)
                if pinned != NULL:
                    p.fixed = pinned + at
                n += p.size
                going[k] = moves(&p, v + at, tolerance)
                if going[k]:
                    moved[k] += step * move(&p, v + at, d + at, step)


cdef struct Proposal:
    Py_ssize_t size
    const double* badness
    double harshness
    const double* weights
    const double* fixed


cdef inline double target(const Proposal* p, Py_ssize_t i) noexcept nogil:
    if p.fixed != NULL and p.fixed[i] == p.fixed[i]:
        return p.fixed[i]
    return p.weights[i] if p.harshness * p.badness[i] < WORST else 0


cdef inline bint moves(const Proposal* p, const double* v, double tolerance) noexcept nogil:
    cdef Py_ssize_t i
    cdef double change, z
    for i in range(p.size):
        change, z = fabs(target(p, i) - v[i]), p.harshness * p.badness[i]
        # A weight that falls by orders of magnitude still matters, as the residual may be as large.
        if change > tolerance or (tolerance < 1 and change * (z if z < WORST else WORST) > tolerance):
            return True
    return False


cdef inline double move(const Proposal* p, double* v, const double* d, double step) noexcept nogil:
    """Returns the most that a whole step would change any row's leverage."""
    cdef Py_ssize_t i
    cdef double goal, pull = 0
    for i in range(p.size):
        goal = target(p, i)
        pull = max(pull, fabs(goal - v[i]) * d[i])
        v[i] = (1 - step) * v[i] + step * goal
    return pull


cdef struct Profile:
    const double* r
    const double* z
    const char* where
    const double* factor
    const double* table
    Py_ssize_t last
    double* out


cdef int profile_step(void* context, const Part* part) noexcept nogil:
    cdef const Profile* p = <const Profile*>context
    cdef double z, psi, slope, squares = 0, slopes = 0, factor = p.factor[part.index]
    cdef Py_ssize_t i, at
    for i in range(part.start, part.start + part.size):
        if p.where[i]:
            z = min(fabs(p.z[i]) * factor, WORST) if p.z[i] == p.z[i] else WORST
            at = 2 * <Py_ssize_t>(p.last * z / (1 + z) + 0.5)
            psi, slope = p.table[at] * p.r[i], p.table[at + 1]
            squares += psi * psi
            slopes += slope
    p.out[2 * part.index], p.out[2 * part.index + 1] = squares, slopes
    return OK


def psi_sums(
    Segments segments not None, residuals not None, z not None, where not None, factor not None, table not None, active
):
    """Sum psi ** 2 and psi's slope, where psi = v(factor * |z|) * residual, over the rows in `where`.

    Row i of the table holds v and the slope at the x with x / (1 + x) = i / (len(table) - 1).
    """
    cdef Py_ssize_t n = segments.total
    out = np.zeros((segments.count, 2))
    cdef Profile p = Profile(
        doubles(residuals, n), doubles(z, n), flags(where, n), doubles(factor, segments.count),
        doubles(table, 2 * len(table)), len(table) - 1, doubles(out, 2 * segments.count),
    )
    segments.each(active, 3, profile_step, &p)
    return out[:, 0], out[:, 1]
