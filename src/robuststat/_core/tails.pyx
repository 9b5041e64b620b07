"""Reduces long slices, in one pass, to the values beyond a window and the sums of those within it.

The window is guessed from a sample. A wrong guess is noticed, and costs only time.
"""

from libc.math cimport isnan
from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint16_t
from libc.stdlib cimport calloc, free
from libc.string cimport memcpy, memset

from robuststat._core.order cimport draw_samples, finite_ends, sample_margin, sample_size, sorted_values, tied
from robuststat._core.parallel cimport NO_MEMORY, OK, fetch_add, reserve, run
from robuststat._core.source cimport BLOCK, WEIGHTS, address, read
from robuststat._core.vector cimport SLACK, loops, sort


cdef enum:
    SHORT = 128  # up to here, sorting everything is quicker than sampling
    MIN_PRESENT = 16  # values in a sample
    VARIETY = 12  # distinct values worth counting in it
    STRETCH = 16384  # rows in a task; fixed, so that sums do not depend on threads
    PANEL_ROWS = 256  # rows of several slices copied out at a time
    CODES = 65536  # values of a 16-bit integer


cdef struct Sweep:
    const Slice* slice  # the first
    Tails* tails
    Py_ssize_t lanes, rows, pitch  # rows copied out at a time; room for what one task packs of a slice
    double* buffers  # for each worker
    int64_t* histograms  # CODES counts for each worker, if small integers are counted and not copied


cdef inline Py_ssize_t stretches(const Slice* s) noexcept nogil:
    return (s.size + STRETCH - 1) // STRETCH


cdef inline Py_ssize_t buffer_size(const Sweep* job) noexcept nogil:
    return (job.lanes + 1) * job.pitch + job.lanes * (job.rows + SLACK)


cdef inline double* place(const Tails* t, int side, int64_t start, int64_t n) noexcept nogil:
    return t.edges + (2 + start if side else -start - n)


cdef inline void append(Sweep* job, Tails* t, Piece* piece, double* values, double* spare, int worker) noexcept nogil:
    """Share out what a task has packed between the two tails."""
    cdef ptrdiff_t[2] counts
    cdef Py_ssize_t i, side
    for i in range(piece.census.packed if job.histograms != NULL else 0):
        job.histograms[worker * CODES + <uint16_t><int>(values[i] - job.slice.source.least)] += 1
    loops.partition(values, piece.census.packed, t.window.centre, values, spare, counts)
    for side in range(2):
        piece.start[side], piece.size[side] = fetch_add(&t.size[side], counts[side]), counts[side]
        if job.histograms == NULL and piece.start[side] + counts[side] <= t.room[side]:
            memcpy(place(t, side, piece.start[side], counts[side]), spare if side else values, 8 * counts[side])


cdef int sweep_stretch(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Sweep* job = <Sweep*>context
    cdef const Slice* s = job.slice
    cdef double* packed = job.buffers + worker * buffer_size(job)
    cdef double* spare = packed + job.lanes * job.pitch
    cdef double* copied = spare + job.pitch
    cdef const char* data = <const char*>s.x
    cdef int size = sizeof(double)
    cdef Census[<int>MAX_SWEPT] census
    cdef Py_ssize_t lane, n, start = task * STRETCH, stop = min(start + STRETCH, s.size), pitch = job.rows + SLACK
    cdef Tails* t
    if data == NULL and s.source.contiguous:
        data, size = address(s.source, s.index), s.source.itemsize
    memset(census, 0, job.lanes * sizeof(Census))
    while start < stop:
        n = stop - start if data != NULL else min(job.rows, stop - start)
        if data == NULL:
            read(s.source, s.index, job.lanes, start, n, copied, NULL, 1, pitch)
        for lane in range(job.lanes):
            t = job.tails + lane
            if t.stage != MISSED:
                loops.pack_tails(
                    data + start * size if data != NULL else <const char*>(copied + lane * pitch), size, n,
                    &t.window, s.source.tie * abs(t.window.centre), packed + lane * job.pitch, &census[lane],
                )
        start += n
    for lane in range(job.lanes):
        t = job.tails + lane
        if t.stage != MISSED:
            t.pieces[task].census = census[lane]
            append(job, t, t.pieces + task, packed + lane * job.pitch, spare, worker)
    return OK


cdef void choose_window(const Slice* s, double* sample, Py_ssize_t drawn, double share, Tails* t) noexcept nogil:
    """Set edges that very likely leave `share` of the values on or beyond each."""
    cdef Py_ssize_t i, rank, first, last, present = loops.pack_present(sample, drawn, sample)
    sort(sample, present)
    cdef Ordered o = sorted_values(sample, 1, present, 0)
    t.stage, t.room[0], t.room[1] = MISSED, 0, 0
    rank = <Py_ssize_t>(present * share + sample_margin(s.size, present, share) + 0.5)
    if present < MIN_PRESENT or not finite_ends(&o, &first, &last):
        return
    first, last = max(first, rank), min(last, present - 1 - rank)
    if first >= last:
        return
    cdef double width = sample[last] - sample[first]
    if not (width == 0 or 1e-300 < width < 1e300):
        return
    t.stage, t.order.variety = UNSORTED, 1
    t.window = Window(sample[first], sample[last], sample[(first + last) // 2], 1)
    if width and not 1e-100 < width < 1e100:
        t.window.scale = 1 / width
    t.room[0] = min(<int64_t>(1.25 * s.size * (first + 1) / drawn) + BLOCK, s.size)
    t.room[1] = min(<int64_t>(1.25 * s.size * (present - last) / drawn) + BLOCK, s.size)
    for i in range(first, min(last, first + VARIETY)):
        t.order.variety += not tied(sample[i], sample[i + 1], s.source.tie)


cdef int list_values(Sweep* job) noexcept nogil:
    """List each slice's low tail, the window's two edges and its high tail."""
    cdef const Slice* s = job.slice
    cdef Tails* t
    cdef double* u
    cdef Py_ssize_t lane, side, room
    cdef bint cramped = True
    cdef int status = OK
    while cramped and status == OK:
        cramped, room = False, 0
        for lane in range(job.lanes):
            room += job.tails[lane].room[0] + 2 + job.tails[lane].room[1]
        u = reserve(&s.scratch.tails, room)
        if u == NULL:
            return NO_MEMORY
        for lane in range(job.lanes):
            t = job.tails + lane
            t.edges, t.size[0], t.size[1] = u + t.room[0], 0, 0
            t.edges[0], t.edges[1] = t.window.lower, t.window.upper
            u = t.edges + 2 + t.room[1]
        status = run(s.crew, stretches(s), sweep_stretch, job) if s.size > STRETCH else sweep_stretch(job, 0, 0)
        for lane in range(job.lanes):
            t = job.tails + lane
            t.order.u, t.order.codes = t.edges - min(t.size[0], t.room[0]), NULL
            for side in range(2):
                cramped |= t.size[side] > t.room[side]
                t.room[side] = t.size[side]
    return status


cdef int list_codes(Sweep* job) noexcept nogil:
    """list_values for one slice of small integers, by a counting sort."""
    cdef const Slice* s = job.slice
    cdef Tails* t = job.tails
    cdef Py_ssize_t code, worker, workers = s.crew.workers
    cdef uint16_t* out
    job.histograms = <int64_t*>calloc(workers * CODES, sizeof(int64_t))
    if job.histograms == NULL:
        return NO_MEMORY
    t.stage, t.size[0], t.size[1] = SORTED, 0, 0
    cdef int status = run(s.crew, stretches(s), sweep_stretch, job)
    t.order.codes = out = <uint16_t*>reserve(&s.scratch.tails, (t.size[0] + t.size[1]) // 4 + 2)
    job.histograms[<int>(t.window.lower - s.source.least)] += 1
    job.histograms[<int>(t.window.upper - s.source.least)] += 1
    for code in range(CODES if out != NULL else 0):
        for worker in range(workers):
            for _ in range(job.histograms[worker * CODES + code]):
                out[0] = code
                out += 1
    free(job.histograms)
    return status if out != NULL else NO_MEMORY


cdef Census total(const Slice* s, const Tails* t) noexcept nogil:
    """The census of the whole slice, with its sums in their first lane."""
    cdef Census found = t.pieces.census
    cdef const Census* part
    cdef Py_ssize_t i, lane
    for i in range(1, stretches(s)):
        part = &t.pieces[i].census
        found.inside += part.inside
        found.up_to_lower += part.up_to_lower
        found.from_upper += part.from_upper
        found.under_centre += part.under_centre
        found.over_centre += part.over_centre
        for lane in range(SLACK):
            found.first[lane] += part.first[lane]
            found.second[lane] += part.second[lane]
    for lane in range(1, SLACK):
        found.first[0] += found.first[lane]
        found.second[0] += found.second[lane]
    return found


cdef void conclude(const Slice* s, Depth depth, const void* rule, Tails* t) noexcept nogil:
    cdef Census found = total(s, t)
    cdef Py_ssize_t listed = t.size[0] + 2 + t.size[1], count = listed - 2 + found.inside, deep = depth(rule, count)
    if min(found.up_to_lower, found.from_upper) < deep or listed >= count:
        t.stage = MISSED
        return
    cdef Window* w = &t.window
    cdef double a = (w.lower - w.centre) * w.scale, b = (w.upper - w.centre) * w.scale
    cdef Py_ssize_t central = count - found.under_centre - found.over_centre
    t.order = Ordered(
        t.order.u, t.order.codes == NULL, listed, t.size[0] + 1, count, central,
        w.centre, w.scale, found.first[0] - a - b, found.second[0] - a * a - b * b, s.source.tie, s,
        t.order.codes, s.source.least, NULL, 0, max(t.order.variety, 2),
    )
    # A value off the centre could be the commonest only by making up most of one side.
    if max(found.under_centre, found.over_centre) > max(central, count - 5 * deep):
        t.order.commonest = -1


cdef int sweep(const Slice* s, Py_ssize_t lanes, Depth depth, const void* rule, Tails* tails) noexcept nogil:
    """Find the tails of `lanes` slices, from this one on. Only strided slices can be swept together."""
    cdef Py_ssize_t lane, drawn = sample_size(s.size), workers = min(s.crew.workers, stretches(s))
    cdef bint any_window = False
    if s.size <= SHORT:
        tails.stage = MISSED
        return OK
    cdef Py_ssize_t pitch = (min(s.size, <Py_ssize_t>STRETCH) + 2 * SLACK) // 8 * 8 | 8
    cdef Sweep job = Sweep(s, tails, lanes, PANEL_ROWS if lanes > 1 else <int>BLOCK, pitch, NULL, NULL)
    cdef double* samples = reserve(&s.scratch.values, lanes * (drawn + SLACK))
    cdef Piece* pieces = <Piece*>reserve(&s.scratch.pieces, lanes * stretches(s) * sizeof(Piece) // sizeof(double))
    job.buffers = reserve(&s.scratch.spare, workers * buffer_size(&job))
    if samples == NULL or pieces == NULL or job.buffers == NULL:
        return NO_MEMORY
    draw_samples(s, lanes, samples, drawn)
    for lane in range(lanes):
        choose_window(s, samples + lane * (drawn + SLACK), drawn, <double>depth(rule, s.size) / s.size, tails + lane)
        tails[lane].pieces = pieces + lane * stretches(s)
        any_window |= tails[lane].stage != MISSED
    if not any_window:
        return OK
    cdef bint countable = lanes == 1 and s.size >= COUNTED and not isnan(s.source.least)
    cdef int status = list_codes(&job) if countable else list_values(&job)
    for lane in range(lanes):
        if status == OK and tails[lane].stage != MISSED:
            conclude(s, depth, rule, tails + lane)
    return status


cdef int sort_tail(void* context, Py_ssize_t side, int worker) noexcept nogil:
    cdef Tails* t = <Tails*>context
    sort(place(t, side, 0, t.size[side]), t.size[side])
    return OK


cdef int sort_tails(const Slice* s, Tails* tails) noexcept nogil:
    cdef Py_ssize_t i, side
    for i in range(stretches(s)):  # the pieces keep their sizes, and so still divide the sums
        for side in range(2):
            tails.pieces[i].start[side] = tails.pieces[i - 1].start[side] + tails.pieces[i - 1].size[side] if i else 0
    tails.stage = SORTED
    if s.size > STRETCH:
        return run(s.crew, 2, sort_tail, tails)
    return sort_tail(tails, 0, 0) | sort_tail(tails, 1, 0)


cdef bint sum_tails(const Slice* s, const Tails* tails, const Window* window, bint remove, Sums* sums) noexcept nogil:
    """Sum a slice without reading it again, if its tails allow."""
    cdef const Ordered* o = &tails.order
    cdef const Piece* piece
    cdef Py_ssize_t i, side, hidden = o.count - o.listed
    if tails.stage < UNSORTED or o.codes != NULL or s.source.data[<int>WEIGHTS] != NULL or not (
        window.lower <= tails.window.lower and tails.window.upper <= window.upper
        and window.centre == o.centre and window.scale == o.scale
    ):
        return False
    sums[0] = Sums(hidden, 0, 0, hidden * o.centre + o.first, o.first, o.second, 0, 0, 0, 0)
    if s.size <= STRETCH:
        loops.add_sums(o.u, NULL, o.listed, 0, window, remove, sums)
        return True
    loops.add_sums(tails.edges, NULL, 2, 0, window, remove, sums)
    for i in range(stretches(s)):  # in the order of the tasks, not that in which the threads finished them
        piece = tails.pieces + i
        for side in range(2):
            loops.add_sums(
                place(tails, side, piece.start[side], piece.size[side]), NULL, piece.size[side], 0, window, remove, sums
            )
    return True
