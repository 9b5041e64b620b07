"""Puts a slice in order, or only its tails, whose inner edges are guessed from a sample."""

from libc.math cimport isnan, sqrt
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memmove, memset

from robuststat._core.parallel cimport NO_MEMORY, OK, fetch_add, reserve, run
from robuststat._core.source cimport BLOCK, CHUNK, block, chunks
from robuststat._core.vector cimport SLACK, Tally, Window, loops, sort


cdef enum:
    SHORT = 128  # up to here, sorting everything is quicker than sampling
    MIN_SAMPLE = 16
    MAX_SAMPLE = 16384
    CACHE_SLOTS = 256
    CODES = 65536  # values of a 16-bit integer
    MISSED = -1  # the sample misled


cdef Py_ssize_t sample_size(Py_ssize_t size) noexcept nogil:
    """About size ** (2/3), which balances sorting the sample against sorting its margin of error."""
    cdef Py_ssize_t drawn = 2 * MIN_SAMPLE
    while drawn < MAX_SAMPLE and 8.0 * drawn * drawn * drawn <= 1.0 * size * size:
        drawn *= 2
    return drawn


cdef double sample_margin(Py_ssize_t size, Py_ssize_t drawn, double share) noexcept nogil:
    """How many ranks a sample quantile may be off. A miss costs time only, and more in a long slice."""
    return (2.0 if size <= CHUNK else 4.5) * sqrt(drawn * share * (1 - share))


cdef Py_ssize_t draw_sample(const Slice* s, double* sample, Py_ssize_t size) noexcept nogil:
    """One value from each of `size` equal stretches. The place varies, or a period could hide."""
    cdef double stretch = <double>s.size / size
    cdef uint64_t state = 0
    cdef Py_ssize_t i, place
    for i in range(size):
        state = state * 6364136223846793005ULL + 1442695040888963407ULL  # Knuth's MMIX generator
        place = min(<Py_ssize_t>((i + <int64_t>(state >> 40) / 16777216.0) * stretch), s.size - 1)
        sample[i] = block(s, place, 1, sample + i)[0]
    return loops.pack_present(sample, size, sample)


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


cdef struct Tail:
    double* values  # the low tail grows down from here, and the high tail up
    int64_t size, room


cdef struct Sweep:
    const Slice* slice
    Window window
    Tail[2] tails
    Tally* tallies
    int64_t* histograms  # CODES counts for each worker, if small integers are counted and not copied


cdef inline void append(Sweep* sweep, int side, const double* values, Py_ssize_t n, int worker) noexcept nogil:
    cdef Tail* tail = &sweep.tails[side]
    cdef int64_t i, start = fetch_add(&tail.size, n)
    if sweep.histograms != NULL:
        for i in range(n):
            sweep.histograms[worker * CODES + <uint16_t><int>(values[i] - sweep.slice.source.least)] += 1
    elif start + n <= tail.room:
        memcpy(tail.values + (start if side else -start - n), values, n * sizeof(double))


cdef int sweep_chunk(void* context, Py_ssize_t chunk, int worker) noexcept nogil:
    cdef Sweep* sweep = <Sweep*>context
    cdef const Slice* s = sweep.slice
    cdef double[BLOCK] buffer
    cdef double[2 * BLOCK + SLACK] low, high
    cdef Tally tally
    cdef Py_ssize_t n, start = chunk * CHUNK, stop = min(start + CHUNK, s.size)
    cdef double tie = s.source.tie * abs(sweep.window.centre)
    memset(&tally, 0, sizeof(Tally))
    while start < stop:
        n = min(<Py_ssize_t>BLOCK, stop - start)
        loops.pack_tails(
            block(s, start, n, buffer), n, &sweep.window, tie, low + tally.low, high + tally.high, &tally
        )
        start += n
        if start == stop or max(tally.low, tally.high) > BLOCK:
            append(sweep, 0, low, tally.low, worker)
            append(sweep, 1, high, tally.high, worker)
            tally.low = tally.high = 0
    sweep.tallies[chunk] = tally
    return OK


cdef int sort_tail(void* context, Py_ssize_t side, int worker) noexcept nogil:
    cdef Tail* tail = &(<Sweep*>context).tails[side]
    sort(tail.values if side else tail.values - tail.size, tail.size)
    return OK


cdef int choose_window(const Slice* s, double share, Sweep* sweep) noexcept nogil:
    """Set edges that very likely leave `share` of the values on or beyond each."""
    cdef Py_ssize_t rank, first, last, drawn = sample_size(s.size)
    cdef double* sample = reserve(&s.scratch.values, drawn + SLACK)
    if sample == NULL:
        return NO_MEMORY
    cdef Py_ssize_t present = draw_sample(s, sample, drawn)
    sort(sample, present)
    cdef Ordered o = sorted_values(sample, 1, present, 0)
    rank = <Py_ssize_t>(present * share + sample_margin(s.size, present, share) + 0.5)
    if present < MIN_SAMPLE or not finite_ends(&o, &first, &last):
        return MISSED
    first, last = max(first, rank), min(last, present - 1 - rank)
    if first >= last:
        return MISSED
    cdef double width = sample[last] - sample[first]
    if not (width == 0 or 1e-300 < width < 1e300):
        return MISSED
    sweep.window = Window(sample[first], sample[last], sample[(first + last) // 2], 1 / width if width else 1)
    sweep.tails[0].room = <int64_t>(1.25 * s.size * (first + 1) / drawn) + BLOCK
    sweep.tails[1].room = <int64_t>(1.25 * s.size * (present - last) / drawn) + BLOCK
    return OK


cdef int list_values(const Slice* s, Sweep* sweep, Ordered* o) noexcept nogil:
    """List the low tail, the window's two edges and the high tail."""
    cdef Tail* tails = sweep.tails
    cdef double* u
    cdef int status
    while True:
        u = reserve(&s.scratch.values, tails[0].room + 2 + tails[1].room)
        if u == NULL:
            return NO_MEMORY
        tails[0].values, tails[1].values = u + tails[0].room, u + tails[0].room + 2
        tails[0].size = tails[1].size = 0
        status = run(s.crew, chunks(s), sweep_chunk, sweep)
        if status != OK:
            return status
        if tails[0].size <= tails[0].room and tails[1].size <= tails[1].room:
            break
        tails[0].room, tails[1].room = tails[0].size, tails[1].size
    tails[0].values[0], tails[0].values[1] = sweep.window.lower, sweep.window.upper
    o.u, o.codes = tails[0].values - tails[0].size, NULL
    return run(s.crew, 2, sort_tail, sweep)


cdef int list_codes(const Slice* s, Sweep* sweep, Ordered* o) noexcept nogil:
    """list_values for small integers, by a counting sort."""
    cdef Py_ssize_t code, worker, workers = s.crew.workers
    cdef uint16_t* out
    sweep.histograms = <int64_t*>calloc(workers * CODES, sizeof(int64_t))
    if sweep.histograms == NULL:
        return NO_MEMORY
    sweep.tails[0].size = sweep.tails[1].size = 0
    cdef int status = run(s.crew, chunks(s), sweep_chunk, sweep)
    o.least = s.source.least
    o.codes = out = <uint16_t*>reserve(&s.scratch.values, (sweep.tails[0].size + sweep.tails[1].size) // 4 + 2)
    sweep.histograms[<int>(sweep.window.lower - o.least)] += 1
    sweep.histograms[<int>(sweep.window.upper - o.least)] += 1
    for code in range(CODES if out != NULL else 0):
        for worker in range(workers):
            for _ in range(sweep.histograms[worker * CODES + code]):
                out[0] = code
                out += 1
    free(sweep.histograms)
    return status if out != NULL else NO_MEMORY


cdef int list_tails(const Slice* s, Sweep* sweep, Ordered* o, Tally* total) noexcept nogil:
    cdef Py_ssize_t i
    sweep.slice, sweep.histograms = s, NULL
    sweep.tallies = <Tally*>reserve(&s.scratch.partials, chunks(s) * sizeof(Tally) // sizeof(double))
    if sweep.tallies == NULL:
        return NO_MEMORY
    cdef bint countable = s.size > 4 * CODES and not isnan(s.source.least)
    cdef int status = list_codes(s, sweep, o) if countable else list_values(s, sweep, o)
    if status != OK:
        return status
    total[0] = sweep.tallies[0]
    for i in range(1, chunks(s)):
        total.count += sweep.tallies[i].count
        total.up_to_lower += sweep.tallies[i].up_to_lower
        total.from_upper += sweep.tallies[i].from_upper
        total.under_centre += sweep.tallies[i].under_centre
        total.over_centre += sweep.tallies[i].over_centre
        total.first += sweep.tallies[i].first
        total.second += sweep.tallies[i].second
    return OK


cdef int try_tails(const Slice* s, Depth depth, const void* rule, Ordered* o) noexcept nogil:
    cdef Sweep sweep
    cdef Tally total
    cdef int status = choose_window(s, <double>depth(rule, s.size) / s.size, &sweep)
    if status == OK:
        status = list_tails(s, &sweep, o, &total)
    if status != OK:
        return status
    cdef Py_ssize_t low = sweep.tails[0].size, listed = low + 2 + sweep.tails[1].size
    if min(total.up_to_lower, total.from_upper) < depth(rule, total.count) or listed >= total.count:
        return MISSED
    cdef Window* w = &sweep.window
    cdef double a = (w.lower - w.centre) * w.scale, b = (w.upper - w.centre) * w.scale
    cdef Py_ssize_t central = total.count - total.under_centre - total.over_centre
    o[0] = Ordered(
        o.u, o.codes == NULL, listed, low + 1, total.count, central,
        w.centre, w.scale, total.first - a - b, total.second - a * a - b * b, s.source.tie, s,
        o.codes, s.source.least, NULL, 0,
    )
    # A value off the centre could be the commonest only by making up most of one side.
    if max(total.under_centre, total.over_centre) > max(central, total.count - 5 * depth(rule, total.count)):
        o.commonest = -1
    return OK


cdef int order_tails(const Slice* s, Depth depth, const void* rule, Ordered* o) noexcept nogil:
    cdef int status = MISSED if s.size <= SHORT else try_tails(s, depth, rule, o)
    return order_all(s, o) if status == MISSED else status


cdef Py_ssize_t hidden_distinct(const Ordered* o, Py_ssize_t enough) noexcept nogil:
    """Count the distinct hidden values that tie with neither edge, up to `enough`; -1 without memory."""
    cdef const Slice* s = o.origin
    cdef double lower = at(o, o.split - 1), upper = at(o, o.split), value
    cdef double[BLOCK] buffer
    cdef double[BLOCK + SLACK] inside
    cdef double[CACHE_SLOTS] recent  # spares heavily tied data the search
    cdef Tally unused
    cdef uint64_t bits
    cdef Py_ssize_t i, n, slot, left, right, start = 0, found = 0
    if o.count == o.listed or enough <= 0 or tied(lower, upper, o.tie):
        return 0
    cdef double* seen = reserve(&s.scratch.seen, enough + 2)
    if seen == NULL:
        return -1
    seen[0], seen[1] = lower, upper
    memset(&unused, 0, sizeof(Tally))
    for slot in range(CACHE_SLOTS):
        recent[slot] = lower
    while start < s.size:
        n = min(<Py_ssize_t>BLOCK, s.size - start, 16 + start)  # the first few values often settle it
        for i in range(loops.pack_between(block(s, start, n, buffer), n, lower, upper, inside, &unused)):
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
    return found
