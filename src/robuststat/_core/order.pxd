from libc.math cimport fabs, isfinite
from libc.stdint cimport int64_t, uint16_t

from robuststat._core.source cimport Slice


# The values of one slice in ascending order. A long slice lists only its two tails: the values
# between entries split - 1 and split are hidden, and known by their sums.
cdef struct Ordered:
    const double* u
    Py_ssize_t step, listed, split  # step is 0 with codes or runs
    Py_ssize_t count  # listed and hidden
    Py_ssize_t commonest  # how often the commonest value occurs, where that can matter; -1 if unknown
    double centre, scale, first, second  # the hidden values' sums of (x - centre) * scale and its square
    double tie
    const Slice* origin
    const uint16_t* codes  # if not NULL, entry i is codes[i] + least, in a quarter of the memory
    double least
    const int64_t* ends  # if not NULL, u holds `runs` values, and value j fills the entries before ends[j]
    Py_ssize_t runs
    Py_ssize_t variety  # a number of distinct values that the core is known to have, if it has two


cdef int order_all(const Slice* s, Ordered* o) noexcept nogil
cdef Py_ssize_t hidden_distinct(const Ordered* o, Py_ssize_t enough) noexcept nogil
cdef void draw_samples(const Slice* s, Py_ssize_t lanes, double* samples, Py_ssize_t size) noexcept nogil
cdef Py_ssize_t sample_size(Py_ssize_t size) noexcept nogil
cdef double sample_margin(Py_ssize_t size, Py_ssize_t drawn, double share) noexcept nogil


cdef inline Ordered sorted_values(const double* u, Py_ssize_t step, Py_ssize_t n, double tie) noexcept nogil:
    return Ordered(u, step, n, n // 2, n, -1, u[n // 2 * step] if n else 0, 1, 0, 0, tie, NULL, NULL, 0, NULL, 0, 2)


cdef inline Py_ssize_t run_of(const Ordered* o, Py_ssize_t i) noexcept nogil:
    cdef Py_ssize_t half, first = 0, n = o.runs
    while n > 1:
        half = n // 2
        first += half * (o.ends[first + half - 1] <= i)
        n -= half
    return first


cdef inline double at(const Ordered* o, Py_ssize_t i) noexcept nogil:
    if o.step:
        return o.u[i * o.step]
    return o.codes[i] + o.least if o.codes != NULL else o.u[run_of(o, i)]


cdef inline Py_ssize_t run_end(const Ordered* o, Py_ssize_t i, int way) noexcept nogil:
    """The furthest entry on that side that is known, without looking, to equal entry i."""
    if o.ends == NULL:
        return i
    i = run_of(o, i)
    return o.ends[i] - 1 if way > 0 else o.ends[i - 1] if i else 0


cdef inline Py_ssize_t from_bottom(const Ordered* o, Py_ssize_t rank) noexcept nogil:
    """The entry with `rank` values under it. Ties with a tail's inner edge are listed once."""
    return rank if o.count == o.listed else min(rank, o.split - 1)


cdef inline Py_ssize_t from_top(const Ordered* o, Py_ssize_t rank) noexcept nogil:
    return o.listed - 1 - rank if o.count == o.listed else max(o.listed - 1 - rank, o.split)


cdef inline bint tied(double a, double b, double tie) noexcept nogil:
    """Whether two values differ only by rounding. Infinities tie with nothing."""
    return fabs(a - b) <= tie * min(fabs(a), fabs(b), 1.7e308)


cdef inline bint finite_ends(const Ordered* o, Py_ssize_t* first, Py_ssize_t* last) noexcept nogil:
    """Find the first and the last finite entry, if there is one."""
    first[0], last[0] = 0, o.listed - 1
    while first[0] <= last[0] and not isfinite(at(o, first[0])):
        first[0] = run_end(o, first[0], 1) + 1
    while first[0] <= last[0] and not isfinite(at(o, last[0])):
        last[0] = run_end(o, last[0], -1) - 1
    return first[0] <= last[0]
