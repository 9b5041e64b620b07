"""Sums of a slice within its bounds, about a centre and on a scale that keep every digit."""

from libc.math cimport INFINITY, isfinite, ldexp
from libc.string cimport memset

from robuststat._core.parallel cimport NO_MEMORY, OK, reserve, run
from robuststat._core.source cimport BLOCK, CHUNK, WEIGHTS, chunks, read
from robuststat._core.tails cimport sum_tails
from robuststat._core.vector cimport FETCH_AHEAD, OFF_CENTRE, WIDEST, loops


cdef enum:
    RESCALE = 600  # a power of two that brings either end of float64's range to safety
    MAX_PASSES = 48  # each pass gains 15 digits on the centre, and float64 spans 632


cdef struct Pass:
    const Slice* slice
    const Window* window
    bint remove
    Sums* partials


cdef int sum_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef Pass* job = <Pass*>context
    cdef const Slice* s = job.slice
    cdef double[BLOCK] x, weights
    cdef double* w = &weights[0] if s.source.data[<int>WEIGHTS] != NULL else NULL
    cdef Py_ssize_t n, start = chunk * CHUNK, stop = min(start + CHUNK, s.size)
    cdef Sums sums
    # The rule has just read a short slice, so the memory is free to bring the next.
    cdef Py_ssize_t ahead = s.size if s.size <= CHUNK // 2 else FETCH_AHEAD
    memset(&sums, 0, sizeof(Sums))
    while start < stop:
        n = min(<Py_ssize_t>BLOCK, stop - start)
        if s.x != NULL:
            loops.add_sums(s.x + start, s.w + start if w != NULL else NULL, n, ahead, job.window, job.remove, &sums)
        else:
            read(s.source, s.index, 1, start, n, x, w, 1, 0)
            loops.add_sums(x, w, n, 0, job.window, job.remove, &sums)
        start += n
    job.partials[chunk] = sums
    return OK


cdef int sum_slice(const Slice* s, const Window* window, bint remove, Sums* sums) noexcept nogil:
    cdef Pass job = Pass(s, window, remove, sums)
    cdef Sums* part
    cdef Py_ssize_t i
    cdef int status
    if s.size <= CHUNK:
        return sum_chunk(&job, 0, 0)
    job.partials = <Sums*>reserve(&s.scratch.partials, chunks(s) * sizeof(Sums) // sizeof(double))
    if job.partials == NULL:
        return NO_MEMORY
    status = run(s.crew, chunks(s), sum_chunk, &job)
    if status != OK:
        return status
    sums[0] = job.partials[0]
    for i in range(1, chunks(s)):
        part = job.partials + i
        sums.count += part.count
        sums.below += part.below
        sums.above += part.above
        sums.raw += part.raw
        sums.first += part.first
        sums.second += part.second
        sums.reach = max(sums.reach, part.reach)
        sums.raw_weight += part.raw_weight
        sums.weight += part.weight
        sums.weight_squares += part.weight_squares
    return OK


cdef inline void count_as_weights(Sums* sums, bint remove) noexcept nogil:
    sums.raw_weight = sums.count
    sums.weight = sums.weight_squares = sums.count - (sums.below + sums.above if remove else 0)


cdef inline bint off_centre(const Sums* sums) noexcept nogil:
    return sums.first * sums.first > OFF_CENTRE * sums.weight * sums.second


cdef inline bint off_scale(const Sums* sums) noexcept nogil:
    return sums.reach > WIDEST or 0 < sums.reach < 1 / WIDEST


cdef inline bint raw_overflow(const Sums* sums) noexcept nogil:
    return not isfinite(sums.raw) and sums.below + sums.above > 0


cdef int settled_sums(const Slice* s, const Tails* tails, Window* window, bint remove, Sums* sums) noexcept nogil:
    """Sum a slice, again and again if the window's centre or scale must move. They rarely must."""
    cdef double centre
    cdef int status, attempt
    window.centre = min(max(window.centre, window.lower), window.upper)
    if not isfinite(window.centre):
        window.centre = 0
    for attempt in range(MAX_PASSES):
        if attempt or tails == NULL or not sum_tails(s, tails, window, remove, sums):
            status = sum_slice(s, window, remove, sums)
            if status != OK:
                return status
        if s.source.data[<int>WEIGHTS] == NULL:
            count_as_weights(sums, remove)
        centre = (window.centre * window.scale + sums.first / sums.weight) / window.scale
        if attempt == MAX_PASSES - 1:
            break
        if window.scale == 1 and off_scale(sums):
            window.scale = ldexp(1, -RESCALE if sums.reach > 1 else RESCALE)
        elif off_centre(sums) and isfinite(centre) and centre != window.centre:
            window.centre, window.scale = centre, 1
        else:
            break
    return mend_raw_sum(s, sums) if raw_overflow(sums) else OK


cdef int mend_raw_sum(const Slice* s, Sums* sums) noexcept nogil:
    """Sum the raw values on a smaller scale: two sentinels of DBL_MAX overflow, but their mean does not."""
    cdef Window everything = Window(-INFINITY, INFINITY, 0, ldexp(1, -RESCALE))
    cdef Sums scaled
    cdef int status = sum_slice(s, &everything, False, &scaled)
    sums.raw, sums.raw_weight = scaled.first, sums.raw_weight * everything.scale
    return status
