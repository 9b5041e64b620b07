"""Puts a slice in order, or draws a sample of it."""

from libc.math cimport sqrt
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memmove

from robuststat._core.parallel cimport NO_MEMORY, OK, fetch_add, reserve, run
from robuststat._core.source cimport BLOCK, CHUNK, address, block, chunks, read
from robuststat._core.vector cimport SLACK, loops, sort


cdef enum:
    MIN_SAMPLE = 32
    MAX_SAMPLE = 16384
    CACHE_SLOTS = 256
    FEW_SEEN = 24  # values that it pays to filter out by vector


cdef Py_ssize_t sample_size(Py_ssize_t size) noexcept nogil:
    """About size ** (2/3), which balances sorting the sample against sorting its margin of error."""
    cdef Py_ssize_t drawn = MIN_SAMPLE
    while drawn < MAX_SAMPLE and 8.0 * drawn * drawn * drawn <= 1.0 * size * size:
        drawn *= 2
    return drawn


cdef double sample_margin(Py_ssize_t size, Py_ssize_t drawn, double share) noexcept nogil:
    """How many ranks a sample quantile may be off. A miss costs time only, and more in a long slice."""
    return (2.0 if size <= BLOCK else 3.0 if size <= CHUNK else 4.5) * sqrt(drawn * share * (1 - share))


cdef void draw_samples(const Slice* s, Py_ssize_t lanes, double* samples, Py_ssize_t size) noexcept nogil:
    """For each of `lanes` slices from this one on, one value from each of `size` equal stretches, and SLACK.

    The place in the stretch varies, or a period could hide.
    """
    cdef const double* x = s.x
    cdef const char* data = address(s.source, s.index) if x == NULL and s.source.contiguous else NULL
    cdef uint64_t state = 0, last = s.size - 1, stretch = (last << 16) // size  # with 16 binary places
    cdef Py_ssize_t i, place, itemsize = s.source.itemsize
    for i in range(size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's MMIX generator
        place = min((i * stretch + ((state >> 48) * stretch >> 16)) >> 16, last)
        if x != NULL:
            samples[i] = x[place]
        elif data != NULL and itemsize == sizeof(float):
            samples[i] = (<const float*>data)[place]
        elif data != NULL and itemsize == sizeof(uint16_t):
            samples[i] = (<const uint16_t*>data)[place]
        else:
            read(s.source, s.index, lanes, place, 1, samples + i, NULL, 1, size + SLACK)


cdef int order_all(const Slice* s, Ordered* o) noexcept nogil:
    cdef double[BLOCK] buffer
    cdef double* u = reserve(&s.scratch.values, s.size + SLACK)
    cdef Py_ssize_t n, start = 0, count = 0
    if u == NULL:
        return NO_MEMORY
    while start < s.size:
        n = min(<Py_ssize_t>BLOCK, s.size - start)
        count += loops.pack_present(block(s, start, n, buffer), n, u + count)
        start += n
    sort(u, count)
    o[0] = sorted_values(u, 1, count, s.source.tie)
    return OK


cdef struct Lookout:
    const Slice* slice
    const double* seen  # the two edges, and between them
    Py_ssize_t found  # this many values
    int64_t unseen


cdef int look_out(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef Lookout* job = <Lookout*>context
    cdef double[BLOCK] buffer
    cdef double[BLOCK + SLACK] unseen
    cdef Py_ssize_t n, count = 0, start = chunk * CHUNK, stop = min(start + CHUNK, job.slice.size)
    while start < stop and count == 0:
        n = min(<Py_ssize_t>BLOCK, stop - start)
        count = loops.pack_unseen(
            block(job.slice, start, n, buffer), n, job.seen[0], job.seen[job.found + 1], job.seen + 1, job.found, unseen
        )
        start += n
    fetch_add(&job.unseen, count)
    return OK


cdef Py_ssize_t hidden_distinct(const Ordered* o, Py_ssize_t enough) noexcept nogil:
    """Count the distinct hidden values that tie with neither edge, up to `enough`; -1 without memory."""
    cdef const Slice* s = o.origin
    cdef double lower = at(o, o.split - 1), upper = at(o, o.split), value
    cdef double[BLOCK] buffer
    cdef double[BLOCK + SLACK] inside
    cdef double[CACHE_SLOTS] recent  # spares heavily tied data the search
    cdef Lookout lookout
    cdef uint64_t bits
    cdef Py_ssize_t i, n, few, slot, left, right, start = 0, found = 0
    if o.count == o.listed or enough <= 0 or tied(lower, upper, o.tie):
        return 0
    cdef double* seen = reserve(&s.scratch.seen, enough + 2)
    if seen == NULL:
        return -1
    seen[0], seen[1] = lower, upper
    for slot in range(CACHE_SLOTS):
        recent[slot] = lower
    while start < s.size:
        n = min(<Py_ssize_t>BLOCK, s.size - start, 16 + start)  # the first few values often settle it
        few = found if found <= FEW_SEEN else 0
        for i in range(loops.pack_unseen(block(s, start, n, buffer), n, lower, upper, seen + 1, few, inside)):
            value = inside[i]
            memcpy(&bits, &value, sizeof(double))
            slot = (bits * 0x9E3779B97F4A7C15ULL) >> 56
            if recent[slot] == value:
                continue
            recent[slot] = value
            left, right = 0, found + 1
            while right - left > 1:
                if seen[(left + right) // 2] < value:
                    left = (left + right) // 2
                else:
                    right = (left + right) // 2
            if tied(seen[left], value, o.tie) or tied(seen[right], value, o.tie):
                continue
            memmove(seen + right + 1, seen + right, (found + 2 - right) * sizeof(double))
            seen[right] = value
            found += 1
            if found == enough:
                return found
        start += n
        if start - n < CHUNK <= start and found <= FEW_SEEN and s.crew.workers > 1:  # likely all: let threads confirm
            lookout = Lookout(s, seen, found, 0)
            if run(s.crew, chunks(s), look_out, &lookout) != OK:
                return -1
            if lookout.unseen == 0:
                break
    return found
