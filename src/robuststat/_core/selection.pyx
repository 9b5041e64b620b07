"""Exact medians and median absolute deviations, by vectorised selection."""

from libc.math cimport INFINITY, NAN, fabs, isfinite
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from robuststat._core.order cimport at, draw_samples, sample_margin, sample_size
from robuststat._core.parallel cimport NO_MEMORY, OK, fetch_add, reserve, run
from robuststat._core.source cimport BLOCK, CHUNK, block, chunks
from robuststat._core.vector cimport SLACK, Tally, loops, sort


cdef enum:
    FEW = 32  # sorted outright
    LONG = 8192  # from here, one pass first narrows the slice to a bracket round the median
    MAX_ROUNDS = 48  # more partitions than this mean an unlucky order: sort what is left


cdef inline double midpoint(double a, double b) noexcept nogil:
    return (a + b) / 2 if isfinite(a + b) else a / 2 + b / 2


cdef inline double median_of_three(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline double choose_pivot(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t step = n // 9
    return median_of_three(
        median_of_three(x[0], x[3 * step], x[6 * step]),
        median_of_three(x[step], x[4 * step], x[7 * step]),
        median_of_three(x[2 * step], x[5 * step], x[8 * step]),
    )


cdef void select(double* x, Py_ssize_t n, Py_ssize_t rank, double* spare, double* pair) noexcept nogil:
    """pair = np.sort(x)[rank - 1 : rank + 1], with pair[0] left as it is at rank 0.

    Both buffers need SLACK and are overwritten.
    """
    cdef ptrdiff_t[2] counts
    cdef double pivot
    cdef Py_ssize_t i
    for _ in range(MAX_ROUNDS):
        if n <= FEW:
            break
        pivot = choose_pivot(x, n)
        loops.partition(x, n, pivot, x, spare, counts)
        if rank < counts[0]:
            n = counts[0]
        elif rank >= n - counts[1]:
            rank, n, pair[0] = rank - (n - counts[1]), counts[1], pivot
            x, spare = spare, x
        else:
            pair[1] = pivot
            if rank > counts[0]:
                pair[0] = pivot
            elif rank > 0:
                pair[0] = x[0]
                for i in range(1, rank):
                    pair[0] = max(pair[0], x[i])
            return
    sort(x, n)
    pair[1] = x[rank]
    if rank > 0:
        pair[0] = x[rank - 1]


cdef double select_median(double* x, Py_ssize_t n, double* spare) noexcept nogil:
    """The median of values without NaN. Both buffers need SLACK and are overwritten."""
    cdef double[2] pair
    if n == 0:
        return NAN
    select(x, n, n // 2, spare, pair)
    return pair[1] if n % 2 else midpoint(pair[0], pair[1])


cdef inline const double* distances(const double* x, Py_ssize_t n, double origin, double* out) noexcept nogil:
    """abs(x - origin), or x itself if the origin is NaN."""
    cdef Py_ssize_t i
    if origin != origin:
        return x
    for i in range(n):
        out[i] = fabs(x[i] - origin)
    return out


cdef struct Bracket:
    const Slice* slice
    double origin, lower, upper
    double* values
    int64_t size, room
    Tally total


cdef int bracket_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef Bracket* b = <Bracket*>context
    cdef double[BLOCK] buffer
    cdef double[2 * BLOCK + SLACK] inside
    cdef const double* x
    cdef Tally tally
    cdef Py_ssize_t n, place, held = 0, start = chunk * CHUNK, stop = min(start + CHUNK, b.slice.size)
    memset(&tally, 0, sizeof(Tally))
    while start < stop:
        n = min(<Py_ssize_t>BLOCK, stop - start)
        x = distances(block(b.slice, start, n, buffer), n, b.origin, buffer)
        held += loops.pack_between(x, n, b.lower, b.upper, inside + held, &tally)
        start += n
        if start == stop or held > BLOCK:
            place = fetch_add(&b.size, held)
            if place + held <= b.room:
                memcpy(b.values + place, inside, held * sizeof(double))
            held = 0
    fetch_add(&b.total.count, tally.count)
    fetch_add(&b.total.low, tally.low)
    fetch_add(&b.total.high, tally.high)
    fetch_add(&b.total.up_to_lower, tally.up_to_lower)
    return OK


cdef int guess_bracket(Bracket* b) noexcept nogil:
    cdef const Slice* s = b.slice
    cdef Py_ssize_t drawn = sample_size(s.size)
    cdef double* sample = reserve(&s.scratch.values, drawn + SLACK)
    if sample == NULL:
        return NO_MEMORY
    draw_samples(s, 1, sample, drawn)
    cdef Py_ssize_t present = loops.pack_present(sample, drawn, sample)
    cdef Py_ssize_t margin = <Py_ssize_t>sample_margin(s.size, present, 0.5) + 2
    distances(sample, present, b.origin, sample)
    sort(sample, present)
    b.lower, b.upper = -INFINITY, INFINITY
    if margin < present // 2:
        b.lower, b.upper = sample[present // 2 - margin], sample[present // 2 + margin]
    b.room = <int64_t>(2.5 * margin / drawn * s.size) + BLOCK
    return OK


cdef int long_median(const Slice* s, double origin, Py_ssize_t* count, double* median) noexcept nogil:
    cdef Bracket b
    cdef double[2] pair
    cdef double* spare
    cdef Py_ssize_t rank
    b.slice, b.origin = s, origin
    cdef int status = guess_bracket(&b)
    while status == OK:
        b.values = reserve(&s.scratch.values, b.room + SLACK)
        if b.values == NULL:
            return NO_MEMORY
        b.size = 0
        memset(&b.total, 0, sizeof(Tally))
        status = run(s.crew, chunks(s), bracket_chunk, &b)
        count[0] = b.total.count
        if count[0] == 0:
            median[0] = NAN
            return status
        if (count[0] - 1) // 2 < b.total.low:
            b.lower = -INFINITY
        elif count[0] // 2 >= count[0] - b.total.high:
            b.upper = INFINITY
        elif b.size > b.room:
            b.room = b.size
        else:
            break
    if status != OK:
        return status

    # In order: copies of the lower edge, the values inside, copies of the upper edge.
    rank = count[0] // 2 - b.total.up_to_lower
    pair[0] = pair[1] = b.lower if rank < 0 else b.upper
    if 0 <= rank <= b.size:
        pair[0] = b.lower
        b.values[b.size] = b.upper
        spare = reserve(&s.scratch.spare, b.size + 1 + SLACK)
        if spare == NULL:
            return NO_MEMORY
        select(b.values, b.size + 1, rank, spare, pair)
    median[0] = pair[1] if count[0] % 2 else midpoint(pair[0], pair[1])
    return OK


cdef int find_median(const Slice* s, double origin, Py_ssize_t* count, double* median) noexcept nogil:
    """The median of a slice or, given an origin, of its distances from there."""
    if s.size >= LONG:
        return long_median(s, origin, count, median)
    cdef double* x = reserve(&s.scratch.values, s.size + SLACK)
    cdef double* spare = reserve(&s.scratch.spare, s.size + SLACK)
    if x == NULL or spare == NULL:
        return NO_MEMORY
    count[0] = loops.pack_present(distances(block(s, 0, s.size, x), s.size, origin, x), s.size, x)
    median[0] = select_median(x, count[0], spare)
    return OK


cdef int find_middle(const Slice* s, bint with_mad, Middle* middle) noexcept nogil:
    cdef int status = find_median(s, NAN, &middle.count, &middle.median)
    middle.mad = NAN
    if status == OK and with_mad and isfinite(middle.median):
        return find_median(s, middle.median, &middle.count, &middle.mad)
    return status


cdef void sorted_middle(const Ordered* o, bint with_mad, Middle* middle) noexcept nogil:
    """find_middle, for a slice that is listed whole."""
    cdef Py_ssize_t half, n = o.count, span = (n - 1) // 2, start = 0, choices = n - span
    middle[0] = Middle(n, NAN, NAN)
    if n == 0:
        return
    cdef double median = at(o, span) if n % 2 else midpoint(at(o, span), at(o, span + 1))
    middle.median = median
    if not (with_mad and isfinite(median)):
        return
    # The span + 1 values nearest the median are neighbours: bisect for where they start.
    while choices > 1:
        half = choices // 2
        start += half * (median - at(o, start + half - 1) > at(o, start + half + span) - median)
        choices -= half
    middle.mad = max(fabs(at(o, start) - median), fabs(at(o, start + span) - median))
    if n % 2 == 0:
        middle.mad = midpoint(middle.mad, min(
            median - at(o, start - 1) if start > 0 else INFINITY,
            at(o, start + span + 1) - median if start + span + 1 < n else INFINITY,
        ))
