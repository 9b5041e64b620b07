"""Applies a rule to values that are known only as buckets.

Each bucket stands in as a few weighted points with its extremes, mean and variance, and the usual rule
judges those. The moments are exact unless a bound falls inside a bucket.
"""

import numpy as np

from libc.math cimport INFINITY, NAN, fabs, isfinite, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport free, qsort

from robuststat._core.buckets cimport centre
from robuststat._core.order cimport Ordered, at, tied
from robuststat._core.parallel cimport NO_MEMORY, OK, reserve
from robuststat._core.rules cimport Rule, judge_listed
from robuststat._core.vector cimport Window

FIELDS = ("lower", "upper", "median", "mad", "count", "n_low", "n_high", "mean", "raw_mean", "std", "approximate")

cdef enum:
    INNER = 14  # stand-ins between a bucket's two extremes,
    DENSE = 254  # and in a coarse one, where wide steps would pass for gaps
    COARSE = 10  # interquartile ranges in a bucket near the data that knows nothing of them
    SPARSE = 5  # interquartile ranges between scattered outliers, from which they leave a gap by chance
    GROSS = 50  # interquartile ranges from the data, beyond which outliers most likely keep their distance


cdef struct Point:
    double value, count


cdef struct Span:
    double low, high


cdef Span middle_span(const Bucket* buckets, Py_ssize_t n) noexcept nogil:
    """Where the middle half of the values lies, if the buckets are in order."""
    cdef Span span = Span(0, 0)
    cdef double total = 0, before = 0
    cdef Py_ssize_t i
    for i in range(n):
        total += buckets[i].count
    for i in range(n):
        if 4 * before <= total:
            span.low = centre(buckets + i)
        if 4 * before <= 3 * total:
            span.high = centre(buckets + i)
        before += buckets[i].count
    return span


cdef inline bint is_coarse(const Bucket* b, Span bulk) noexcept nogil:
    """Whether these are outliers from before the real data came, in a bucket that reaches those data."""
    cdef double wide = COARSE * (bulk.high - bulk.low)
    return b.high - b.low > wide > 0 and b.low < bulk.high + wide and b.high > bulk.low - wide


cdef inline int most_inner(const Bucket* b, Span bulk) noexcept nogil:
    return DENSE if is_coarse(b, bulk) else INNER


cdef bint leaves_gap(const Bucket* b, Span bulk) noexcept nogil:
    """Whether a coarse bucket's values most likely keep clear of the real data, and so stand in at its ends."""
    cdef double unit = bulk.high - bulk.low
    return is_coarse(b, bulk) and (
        b.high - b.low > SPARSE * unit * b.count or min(bulk.low - b.low, b.high - bulk.high) > GROSS * unit
    )


cdef Py_ssize_t stand_in(const Bucket* b, Span bulk, Point* out) noexcept nogil:
    """Evenly spaced points between the extremes, moved and stretched to the bucket's mean and variance."""
    cdef double width = b.high - b.low, inner = b.count - 2, taken = 0, middle = 0, spread = 0, mean, stretch
    cdef Py_ssize_t i, n = <Py_ssize_t>min(<double>most_inner(b, bulk), inner)
    if width == 0 or inner < 0:
        out[0] = Point(b.low, b.count)
        return 1
    out[0], out[1] = Point(b.low, 1), Point(b.high, 1)
    if n == 0:
        return 2
    if leaves_gap(b, bulk):
        out[1].count += <int64_t>(inner * (b.shift / width) + 0.5)
        out[0].count = b.count - out[1].count
        return 2
    for i in range(n):
        out[2 + i] = Point(i, <int64_t>(inner * (i + 1) / n + 0.5) - taken)
        taken += out[2 + i].count
        middle += i * out[2 + i].count / inner
    for i in range(n):
        spread += (i - middle) ** 2 * out[2 + i].count / inner
    mean = (b.count * (b.shift / width) - 1) / inner
    stretch = (b.count * ((b.shift / width) ** 2 + (b.sd / width) ** 2) - 1) / inner - mean * mean
    stretch = sqrt(stretch / spread) if stretch > 0 and spread > 0 else 0
    for i in range(n):
        out[2 + i].value = min(b.low + width * max(mean + stretch * (i - middle), 0), b.high)
    return 2 + n


cdef int by_value(const void* a, const void* b) noexcept nogil:
    return ((<const Point*>a).value > (<const Point*>b).value) - ((<const Point*>a).value < (<const Point*>b).value)


cdef void sort_points(Point* points, Py_ssize_t n) noexcept nogil:
    """Sort by insertion, as the points of ordered buckets lie near their places; if they do not, by qsort."""
    cdef Py_ssize_t i, j, moves = 0
    cdef Point point
    for i in range(1, n):
        point, j = points[i], i
        while j > 0 and points[j - 1].value > point.value:
            points[j], j = points[j - 1], j - 1
        points[j], moves = point, moves + i - j
        if moves > 4 * INNER * n:
            qsort(points, n, sizeof(Point), by_value)
            return


cdef struct Total:  # about a centre, in units that keep the squares in range
    double centre, unit, count, first, second


cdef inline void add(Total* t, double low, double shift, double sd, double count) noexcept nogil:
    cdef double z = (0.5 * low - 0.5 * t.centre + 0.5 * shift) * t.unit
    if count > 0:
        t.count += count
        t.first += count * z
        t.second += count * (z * z + (0.5 * sd * t.unit) ** 2)


cdef inline double mean_of(const Total* t) noexcept nogil:
    return 2 * (0.5 * t.centre + t.first / t.count / t.unit)


cdef Total clipped_total(
    const Bucket* buckets, Py_ssize_t n, const double* infinite, Window w, bint remove, double* outside
) noexcept nogil:
    """Sum within a window. Sets the counts below and above it, and whether a bucket straddles it."""
    cdef Point[<int>DENSE + 2] points
    cdef Py_ssize_t i, j
    cdef const Bucket* b
    cdef double size = 0
    cdef Span bulk = middle_span(buckets, n)
    w.centre = min(max(w.centre, w.lower), w.upper)
    for i in range(n):
        size = max(size, fabs(0.5 * min(max(buckets[i].high, w.lower), w.upper) - 0.5 * w.centre))
        size = max(size, fabs(0.5 * min(max(buckets[i].low, w.lower), w.upper) - 0.5 * w.centre))
    cdef Total t = Total(w.centre, 1 / max(size, 1e-300), 0, 0, 0)
    outside[0], outside[1], outside[2] = infinite[0] * (w.lower > -INFINITY), infinite[1] * (w.upper < INFINITY), 0
    add(&t, -INFINITY, 0, 0, infinite[0] - outside[0])
    add(&t, INFINITY, 0, 0, infinite[1] - outside[1])
    for i in range(n):
        b = buckets + i
        if w.lower <= b.low and b.high <= w.upper:
            add(&t, b.low, b.shift, b.sd, b.count)
        elif b.high < w.lower or b.low > w.upper:
            outside[b.low > w.upper] += b.count
        else:
            outside[2] = 1 if b.count > 3 else outside[2]
            for j in range(stand_in(b, bulk, points)):
                if w.lower <= points[j].value <= w.upper:
                    add(&t, points[j].value, 0, 0, points[j].count)
                else:
                    outside[points[j].value > w.upper] += points[j].count
    if not remove:
        add(&t, w.lower, 0, 0, outside[0])
        add(&t, w.upper, 0, 0, outside[1])
    return t


cdef bint is_blurred(const Bucket* buckets, Py_ssize_t n, double value) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        if buckets[i].count > 3 and buckets[i].low < value < buckets[i].high:
            return True
    return False


cdef int judge_buckets(
    const Bucket* buckets, Py_ssize_t n, const double* infinite, const Settings* rule, double tie, double ddof,
    Buffer* scratch, double* out,
) noexcept nogil:
    """Fill out with the FIELDS. `infinite` counts the negative and the positive infinities."""
    cdef Py_ssize_t i, listed = 0, runs = 0, room = 2
    cdef int64_t count = 0, commonest = 0
    cdef Span bulk = middle_span(buckets, n)
    cdef Window window
    cdef double[3] outside
    for i in range(n):
        room += 1 if buckets[i].low == buckets[i].high else most_inner(buckets + i, bulk) + 2
    cdef double* u = reserve(scratch, 4 * room)
    if u == NULL:
        return NO_MEMORY
    cdef int64_t* ends = <int64_t*>(u + room)
    cdef Point* points = <Point*>(u + 2 * room)
    points[0], listed = Point(-INFINITY, infinite[0]), 1
    for i in range(n):
        listed += stand_in(buckets + i, bulk, points + listed)
    points[listed] = Point(INFINITY, infinite[1])
    sort_points(points, listed + 1)
    for i in range(listed + 1):
        if points[i].count > 0:
            count += <int64_t>points[i].count
            runs += runs == 0 or points[i].value != u[runs - 1]
            u[runs - 1], ends[runs - 1] = points[i].value, count
    for i in range(N_FIELDS):
        out[i] = 0 if COUNT <= i <= N_HIGH or i == APPROXIMATE else NAN
    if count == 0:
        return OK
    listed = 0  # the first run that ties with run i
    for i in range(runs):
        while listed < i and not tied(u[i], u[listed], tie):
            listed += 1
        if isfinite(u[i]):
            commonest = max(commonest, ends[i] - (ends[listed - 1] if listed else 0))

    cdef Ordered o = Ordered(u, 0, count, count // 2, count, commonest, 0, 1, 0, 0, tie, NULL, NULL, 0, ends, runs, 2)
    o.centre = at(&o, count // 2)
    cdef int status = judge_listed(rule, &o, &window)
    out[<int>LOWER], out[<int>UPPER], out[<int>COUNT] = window.lower, window.upper, count
    out[<int>MEDIAN], out[<int>MAD] = window.centre, window.scale
    window.centre = o.centre if isfinite(o.centre) else centre(buckets) if n else 0
    cdef Total t = clipped_total(buckets, n, infinite, Window(-INFINITY, INFINITY, window.centre, 1), False, outside)
    out[<int>RAW_MEAN] = mean_of(&t)
    if not window.lower <= window.upper:  # a median or a MAD, or nothing but infinities
        out[<int>APPROXIMATE] = (
            is_blurred(buckets, n, out[<int>MEDIAN]) or is_blurred(buckets, n, out[<int>MEDIAN] + window.scale)
            or is_blurred(buckets, n, out[<int>MEDIAN] - window.scale)
        )
        return status
    t = clipped_total(buckets, n, infinite, window, rule.remove, outside)
    out[<int>N_LOW], out[<int>N_HIGH], out[<int>APPROXIMATE] = outside[0], outside[1], outside[2]
    if rule.cutoffs != NULL and is_blurred(buckets, n, out[<int>MEDIAN]):
        out[<int>APPROXIMATE] = 1
    out[<int>MEAN] = mean_of(&t)
    if t.count > ddof and isfinite(t.first):
        out[<int>STD] = 2 * (sqrt(max(t.second - t.first * t.first / t.count, 0) / (t.count - ddof)) / t.unit)
    return status


cdef int check_buckets(const double[:, ::1] buckets) except -1:
    cdef Py_ssize_t i
    cdef const Bucket* b
    cdef double total = 0
    if buckets.shape[1] != 5:
        raise ValueError("A bucket has five numbers.")
    for i in range(buckets.shape[0]):
        b = <const Bucket*>&buckets[i, 0]
        total += b.count
        if not (
            0 <= b.shift <= b.high - b.low < INFINITY and 0 <= b.sd <= b.high - b.low
            and is_count(b.count) and is_count(total) and b.count >= 1 + (b.low < b.high)
        ):
            raise ValueError(f"Bucket {i} is impossible.")
    return 0


def judge(const double[:, ::1] buckets not None, infinite, Rule rule not None, double tie, double ddof):
    """Return the FIELDS for buckets in any order and number: rows of low, high, count, mean - low, and sd."""
    cdef double[2] infinities = infinite
    cdef double[::1] out = np.empty(N_FIELDS)
    cdef Buffer scratch = Buffer(NULL, 0)
    cdef Py_ssize_t n = buckets.shape[0]
    cdef const Bucket* items = <const Bucket*>&buckets[0, 0] if n else NULL
    cdef int status
    check_buckets(buckets)
    if not (is_count(infinities[0]) and is_count(infinities[1])) or rule.callback is not None:
        raise ValueError("infinite must hold two counts, and the rule must be built in.")
    with nogil:
        status = judge_buckets(items, n, infinities, &rule.settings, tie, ddof, &scratch, &out[0])
        free(scratch.data)
    if status != OK:
        raise MemoryError
    return dict(zip(FIELDS, out))
