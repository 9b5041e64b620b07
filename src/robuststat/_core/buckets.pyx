"""Keeps a bounded list of buckets, in the order of their means, that is fine where an outlier rule looks.

A bucket may be `grain` times as wide as its *reach*: the distance to the median of the values on either
side of it, whichever is nearer. That needs no centre, which a sorted or a skewed stream does not show
until its end. It resolves the tails on a logarithmic scale, and never closes a gap that could stop a rule.

The reach is shorter where values crowd, so that real data that follow a run of garbage are not fused with it.
"""

from libc.math cimport INFINITY, fabs

cdef double OUTWARD = 3  # the reach to the side with fewer values counts this many times: finer is wasted
cdef double CROWDED = 2  # a reach holds at most this many times all the values, at their density beside the item
cdef double HEAVY = 1.0 / 128  # an item with this share of the values is a crowd by itself
cdef double LOPSIDED = 16  # a run is this many times as wide as its half only at the edge of a crowd
cdef double FIRST_GRAIN = 0.01, COARSER = 1.2
cdef double HOPELESS = 1e4  # a grain at which only reaches of 0 keep buckets apart; they are then ignored

cdef enum:
    RUN = 32  # sorted values that are fused at once, where that is safe
    BESIDE = 8  # items over which a density is taken


cdef void mind_crowds(const Bucket* items, Py_ssize_t n, double* reach) noexcept nogil:
    """Shorten the reach beside a crowd of items. Crowds may be countless, so this cannot be insisted on."""
    cdef double total = 0, between = 0, most
    cdef Py_ssize_t i
    for i in range(n):
        total += items[i].count
    for i in range(1, min(<Py_ssize_t>BESIDE, n)):
        between += items[i].count
    for i in range(n - BESIDE):
        most = (items[i + BESIDE].high - items[i].low) * (CROWDED * total / max(between, 1))
        reach[i], reach[i + BESIDE] = min(reach[i], most), min(reach[i + BESIDE], most)
        between += items[i + BESIDE].count - items[i + 1].count


cdef void find_reach(const Bucket* items, Py_ssize_t n, double* reach) noexcept nogil:
    cdef double total = 0, before = 0, to_left = 0, to_right = 0, tightest = INFINITY, crowd = 0, left, right, own
    cdef Py_ssize_t i, lower = -1, upper = -1
    for i in range(n):
        total += items[i].count
    for i in range(n):
        while lower < i and 2 * to_left < before + items[i].count:
            lower += 1
            to_left += items[lower].count
        while upper < n - 1 and 2 * to_right <= before + total:
            upper += 1
            to_right += items[upper].count
        left, right = items[i].high - centre(&items[lower]), centre(&items[upper]) - items[i].low
        reach[i] = min(OUTWARD * left, right) if 2 * before + items[i].count < total else min(left, OUTWARD * right)
        if items[i].count > HEAVY * total and items[i].low < items[i].high:
            own = (items[i].high - items[i].low) * (CROWDED * total / items[i].count)
            if own < min(reach[i], tightest):
                tightest, crowd = own, centre(&items[i])
        before += items[i].count
    for i in range(n if tightest < INFINITY else 0):
        reach[i] = min(reach[i], tightest + OUTWARD * fabs(centre(&items[i]) - crowd))


cdef inline Py_ssize_t next_cut(
    const Bucket* items, Py_ssize_t i, Py_ssize_t n, const double* reach, double grain, double* ends
) noexcept nogil:
    """Where the bucket that starts with item i must end. Sets its extremes."""
    cdef double low = items[i].low, high = items[i].high, least = reach[i], lower, higher
    i += 1
    while i < n:
        lower, higher, least = min(low, items[i].low), max(high, items[i].high), min(least, reach[i])
        if not (higher - lower <= grain * least or (grain > HOPELESS and i % 2)) or higher - lower == INFINITY:
            break
        low, high = lower, higher
        i += 1
    ends[0], ends[1] = low, high
    return i


cdef Py_ssize_t fuse(Bucket* items, Py_ssize_t n, const double* reach, double grain, bint really) noexcept nogil:
    """Fuse neighbours in place, or only count how many would be left."""
    cdef Py_ssize_t i, stop, start = 0, count = 0
    cdef double[2] ends
    cdef Pool pool
    while start < n:
        stop = next_cut(items, start, n, reach, grain, ends)
        if really and stop - start == 1:
            items[count] = items[start]
        elif really:
            pool = new_pool(ends[0], ends[1])
            for i in range(start, stop):
                pour(&pool, &items[i])
            items[count] = drain(&pool, ends[1])
        start = stop
        count += 1
    return count


cdef Py_ssize_t compress(Bucket* items, Py_ssize_t n, Py_ssize_t room, double* grain, double* reach) noexcept nogil:
    """Fuse the items into at most `room`, at the finest grain that allows. A grain of 0 fuses only equal values."""
    while True:
        find_reach(items, n, reach)
        mind_crowds(items, n, reach)
        n = fuse(items, n, reach, grain[0], True)
        if n <= room or grain[0] >= FIRST_GRAIN:
            break
        grain[0] = FIRST_GRAIN
    if 2 * n < room:
        grain[0] /= COARSER
    while n > room:
        find_reach(items, n, reach)
        grain[0] = max(grain[0] * COARSER, FIRST_GRAIN)
        while grain[0] <= HOPELESS and fuse(items, n, reach, grain[0], False) > room:
            grain[0] *= COARSER
        n = fuse(items, n, reach, grain[0], True)
    grain[0] = min(grain[0], HOPELESS / 2)
    return n


cdef inline Bucket of_run(const double* x, Py_ssize_t n) noexcept nogil:
    cdef Pool pool = new_pool(x[0], x[n - 1])
    cdef double z
    cdef Py_ssize_t i
    for i in range(n):
        z = (x[i] - pool.low) * pool.unit
        pool.first += z
        pool.second += z * z
    pool.count = n
    return drain(&pool, x[n - 1])


cdef Py_ssize_t interleave(
    const Bucket* old, Py_ssize_t n_old, const double* points, Py_ssize_t n, double grain, Bucket* out
) noexcept nogil:
    """List old buckets and sorted finite values together, by their means. Returns how many items that takes.

    Values are fused beforehand where they are equal, or where they are close on their own scale and no old
    bucket lies among them.
    """
    cdef Py_ssize_t stop, i = 0, j = 0, count = 0
    cdef double barrier, reach, width, half
    while i < n:
        while j < n_old and centre(&old[j]) <= points[i]:
            out[count] = old[j]
            count, j = count + 1, j + 1
        barrier = centre(&old[j]) if j < n_old else INFINITY
        stop = i + RUN
        if stop <= n and points[stop - 1] < barrier and points[i] < points[stop - 1]:
            reach = min(points[i] - points[i // 2], points[(stop - 1 + n) // 2] - points[stop - 1])
            width, half = points[stop - 1] - points[i], points[i + RUN // 2] - points[i]
            if width <= 0.5 * grain * reach < INFINITY and width <= LOPSIDED * min(half, width - half):
                out[count] = of_run(points + i, RUN)
                count, i = count + 1, stop
                continue
        stop = i + 1
        while stop < n and points[stop] == points[i]:
            stop += 1
        out[count] = Bucket(points[i], points[i], stop - i, 0, 0)
        count, i = count + 1, stop
    for j in range(j, n_old):
        out[count] = old[j]
        count += 1
    return count


cdef Py_ssize_t merge_buckets(
    const Bucket* a, Py_ssize_t n_a, const Bucket* b, Py_ssize_t n_b, Bucket* out
) noexcept nogil:
    cdef Py_ssize_t i = 0, j = 0
    while i < n_a or j < n_b:
        if j == n_b or (i < n_a and centre(&a[i]) <= centre(&b[j])):
            out[i + j] = a[i]
            i += 1
        else:
            out[i + j] = b[j]
            j += 1
    return n_a + n_b
