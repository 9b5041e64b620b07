"""Finds a crowd: a minority of the rows that share one spot, with empty space around it."""

import numpy as np

from libc.math cimport sqrt

from robuststat._core.design cimport Design, part_apply
from robuststat._core.matrix cimport Matrix, raw_value
from robuststat._core.parallel cimport NO_MEMORY, OK, reserve
from robuststat._core.segments cimport Part, Segments, doubles, flags, median_where
from robuststat._core.vector cimport SLACK, sort


cdef enum:
    FEWEST_ROWS = 8
    LEAST_SHARE = 8  # one in this many rows; a smaller crowd cannot capture a core
    HALVINGS = 3

cdef double MOST_SHARE = 0.45
# From just inside a crowd to just outside, the distance from its centre grows this many times, and more when
# its rows or the columns are few. In smooth data it grows by at most about 1.3.
cdef double LEAP = 1.5, LEAP_ROWS = 8


cdef struct Search:
    Matrix around  # the design, centred on each segment's spot and without an intercept
    const char* core
    const double* keys
    Py_ssize_t total
    double* radius


cdef Py_ssize_t densest_half(const double* key, Py_ssize_t* rows, Py_ssize_t n, double* spare) noexcept nogil:
    """Keep the rows in the shortest interval that holds half their keys, and return their number."""
    cdef Py_ssize_t i, best = 0, kept = 0, half = n // 2
    for i in range(n):
        spare[i] = key[rows[i]]
    sort(spare, n)
    for i in range(n - half):
        if spare[i + half] - spare[i] < (1 - 1e-9) * (spare[best + half] - spare[best]):
            best = i
    for i in range(n):
        rows[kept] = rows[i]
        kept += (spare[best] <= key[rows[i]]) & (key[rows[i]] <= spare[best + half])
    return kept


cdef double crowd_radius(const double* squares, Py_ssize_t n, double leap) noexcept nogil:
    """Given the rows' sorted squared distances from a spot, return one that encloses a crowd, or 0."""
    cdef Py_ssize_t i, size, edge, ties = 0, best = 0
    cdef double inside, outside, most = 1
    for size in range(max(<Py_ssize_t>FEWEST_ROWS, n // LEAST_SHARE), <Py_ssize_t>(MOST_SHARE * n) + 1):
        inside = (squares[size - size // 8 - 1] + 1e-18) * (leap * (1 + LEAP_ROWS / size)) ** 2
        outside = squares[size + size // 8 + 1]
        if outside > most * inside:
            best, most = size, outside / inside
    if not best:
        return 0
    edge = best
    for i in range(best - best // 8, best + best // 8 + 2):
        if squares[i] * (squares[edge - 1] + 1e-18) > squares[edge] * (squares[i - 1] + 1e-18):
            edge = i
    for i in range(edge + 1, n):
        ties += squares[i] <= squares[i - 1] * (1 + 1e-9)
    # Where the other rows share their places too, as in a designed experiment, no spot stands out.
    return 0 if 2 * ties > n - edge else sqrt((squares[edge - 1] + 1e-18) * squares[edge])


cdef int search_step(void* context, const Part* part) noexcept nogil:
    cdef const Search* s = <const Search*>context
    cdef Py_ssize_t i, j, count = 0, n = part.size
    cdef double* values = reserve(part.scratch, 2 * n + 2 * (n + SLACK))
    if values == NULL:
        return NO_MEMORY
    cdef Py_ssize_t* rows = <Py_ssize_t*>(values + n)
    for i in range(n):
        rows[count] = i
        count += s.core[part.start + i]
    if count < FEWEST_ROWS:
        return OK
    for i in range(HALVINGS):
        count = densest_half(s.keys + i % 2 * s.total + part.start, rows, count, values)
    for j in range(s.around.p):
        for i in range(count):
            values[i] = raw_value(&s.around, part.start + rows[i], j)
        (<double*>s.around.centre)[part.index * s.around.p + j] = median_where(values, NULL, count, values + 2 * n)
    cdef int status = part_apply(&s.around, part, NULL, NULL, NULL, NULL, values, NULL)
    if status == OK:
        sort(values, n)
        s.radius[part.index] = crowd_radius(values, n, LEAP + 0.5 / s.around.p)
    return status


def find_crowds(Design design not None, core not None, keys not None, active):
    """Look for a crowd at the densest spot of each core. Returns the spots, and squared radii or 0.

    Distances are those between the design's rows. `keys` holds two vectors, without NaN, on which a crowd's
    rows would be alike.
    """
    cdef Segments segments = design.segments
    cdef Py_ssize_t total = segments.total, p = design.matrix.p
    spots, radii = np.zeros((segments.count, p)), np.zeros(segments.count)
    cdef Search s = Search(
        design.matrix, flags(core, total), doubles(keys, 2 * total), total, doubles(radii, segments.count)
    )
    s.around.q, s.around.centre, s.around.tiles = p, doubles(spots, segments.count * p), NULL
    segments.each(active, 20 + p, search_step, &s)
    return spots, radii
