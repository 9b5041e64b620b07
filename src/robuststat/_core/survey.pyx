"""Robust centres and scales of a design's columns, and the ties among its labels."""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs

from robuststat._core.design cimport Design
from robuststat._core.matrix cimport Matrix, raw_value
from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, crew_for, reserve, run
from robuststat._core.segments cimport NORMAL_MAD, Part, Segments, doubles, flags, median_where
from robuststat._core.vector cimport SLACK, sort


cdef enum:
    MAX_LEVELS = 12  # a column with more values is no contrast of a factor
    GROUP = 8  # columns read together: one cache line of a row


cdef struct Survey:
    const Matrix* a
    double* centre
    double* spread
    char* sparse
    char* few


cdef inline bint has_few_values(const double* x, Py_ssize_t n, Py_ssize_t most) noexcept nogil:
    cdef double[<int>MAX_LEVELS] seen
    cdef Py_ssize_t i, j, found = 0
    for i in range(n):
        for j in range(found):
            if seen[j] == x[i]:
                break
        else:
            if found == most:
                return False
            seen[found] = x[i]
            found += 1
    return True


cdef inline void survey_column(const Survey* s, Py_ssize_t at, double* x, Py_ssize_t n, double* spare) noexcept nogil:
    cdef Py_ssize_t i
    s.few[at] = has_few_values(x, n, max(min(s.a.p + 1, n // 3, <Py_ssize_t>MAX_LEVELS), min(n // 2, 3)))
    s.centre[at] = median_where(x, NULL, n, spare)
    for i in range(n):
        x[i] = fabs(x[i] - s.centre[at])
    s.spread[at] = median_where(x, NULL, n, spare) / NORMAL_MAD
    s.sparse[at] = not s.spread[at] > 1e-15 * fabs(s.centre[at])
    if s.sparse[at]:
        for i in range(n):
            x[i] = x[i] if x[i] > 1e-15 * fabs(s.centre[at]) else NAN
        s.spread[at] = median_where(x, NULL, n, spare)


cdef struct Columns:
    const Survey* survey
    const Part* part
    double* rooms  # one for each worker


cdef inline Py_ssize_t room(Py_ssize_t n) noexcept nogil:
    return GROUP * n + 2 * (n + SLACK)


cdef int survey_group(void* context, Py_ssize_t group, int worker) noexcept nogil:
    cdef const Columns* c = <const Columns*>context
    cdef Matrix a = c.survey.a[0]  # which the stores cannot change
    cdef Py_ssize_t i, j, n = c.part.size, start = c.part.start, first = group * GROUP
    cdef Py_ssize_t count = min(<Py_ssize_t>GROUP, a.p - first)
    cdef double* x = c.rooms + worker * room(n)
    for i in range(n):
        for j in range(count):
            x[j * n + i] = raw_value(&a, start + i, first + j)
    for j in range(count):
        survey_column(c.survey, c.part.index * a.p + first + j, x + j * n, n, x + GROUP * n)
    return OK


cdef int survey_step(void* context, const Part* part) noexcept nogil:
    cdef const Survey* s = <const Survey*>context
    cdef Crew crew = crew_for(part.crew, 3.0 * part.size * s.a.p)
    cdef Columns columns = Columns(s, part, reserve(part.scratch, crew.workers * room(part.size)))
    if columns.rooms == NULL:
        return NO_MEMORY
    return run(&crew, (s.a.p + GROUP - 1) // GROUP, survey_group, &columns)


def survey(X, Segments segments not None, rows):
    """For each segment and column of X[rows]: the median, the spread, and two flags.

    The spread is the MAD on the scale of a standard deviation. A column whose MAD is 0 is *sparse*;
    its spread is its median non-zero deviation, or NaN. The last flag marks columns with *few* values.
    """
    shape = (segments.count, X.shape[1])
    centre, spread, sparse, few = np.zeros(shape), np.zeros(shape), np.empty(shape, bool), np.empty(shape, bool)
    cdef Design raw = Design(X, segments, rows, centre, spread, False, keep=False)
    cdef Py_ssize_t size = centre.size
    cdef Survey s = Survey(
        &raw.matrix, doubles(centre, size), doubles(spread, size), flags(sparse, size), flags(few, size)
    )
    segments.each(None, 10.0 * shape[1], survey_step, &s)
    return centre, spread, sparse, few


cdef struct Ties:
    const double* y
    const char* core
    double* mode
    double* gap


cdef int ties_step(void* context, const Part* part) noexcept nogil:
    cdef const Ties* t = <const Ties*>context
    cdef Py_ssize_t i, j, start = 0, tied = 0, size = 0, n = part.size
    cdef const double* y = t.y + part.start
    cdef double* u = reserve(part.scratch, 2 * n + 2 * (n + SLACK))
    if u == NULL:
        return NO_MEMORY
    cdef double* gaps = u + n
    for i in range(n):
        u[i] = y[i]
    sort(u, n)
    for i in range(1, n):
        tied += u[i] == u[i - 1]
    t.mode[part.index], t.gap[part.index] = NAN, 0
    if 4 * tied < n:
        return OK

    for i in range(1, n + 1):
        if i == n or u[i] != u[start]:
            for j in range(start, i):
                gaps[j] = min(u[start] - u[start - 1] if start else INFINITY, u[i] - u[start] if i < n else INFINITY)
            start = i
    if 2 * tied >= n and u[0] < u[n - 1]:
        t.gap[part.index] = median_where(gaps, NULL, n, gaps + n)
    cdef double middle = median_where(y, t.core + part.start, n, gaps + n)
    tied = 0
    for i in range(n):
        size += t.core[part.start + i]
        tied += t.core[part.start + i] & (y[i] == middle)
    if tied > max(size // 2, 3):
        t.mode[part.index] = middle
    return OK


def label_ties(Segments segments not None, y not None, core not None):
    """The label that most of each core has, or NaN; and the usual step between heavily tied labels, or 0."""
    mode, gap = np.empty(segments.count), np.empty(segments.count)
    cdef Ties t = Ties(
        doubles(y, segments.total), flags(core, segments.total), doubles(mode, segments.count),
        doubles(gap, segments.count),
    )
    segments.each(None, 8, ties_step, &t)
    return mode, gap
