"""The slice driver: it owns axes, layouts and threads, and asks a rule for each slice's bounds.

Many short slices go LANES at a time through a sorting network. Longer ones go one by one, after a
panel of neighbours has been copied out if they are strided. Threads share out the slices or, when
those are few and long, the chunks of each.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.stdlib cimport calloc, free

from robuststat._core.moments cimport (
    Moments,
    count_as_weights,
    moments,
    off_centre,
    off_scale,
    place_centre,
    settled_sums,
)
from robuststat._core.order cimport Ordered, sorted_values
from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, Watch, fetch_add, reserve, run
from robuststat._core.rules cimport Method, Rule, Settings, judge, judge_sorted
from robuststat._core.source cimport (
    CHUNK,
    MAX_DIMS,
    VALUES,
    WEIGHTS,
    Scratch,
    Slice,
    Source,
    address,
    open_source,
    read,
)
from robuststat._core.vector cimport LANES, Sums, Window, loops

cnp.import_array()


cdef enum:
    # What a call can ask for, in the order of FIELDS. Those from N_LOW on need the sums.
    LOWER, UPPER, MEDIAN, MAD, COUNT, N_LOW, N_HIGH, MEAN, RAW_MEAN, VAR, STD, EFFECTIVE, N_FIELDS

FIELDS = ("lower", "upper", "median", "mad", "count", "n_low", "n_high", "mean", "raw_mean", "var", "std", "effective")
cdef dict FIELD_NUMBERS = {name: number for number, name in enumerate(FIELDS)}

cdef enum:
    TILE_ROWS = 128  # the longest slices for which the network is quicker
    TILE_LEAST = 4  # the fewest slices that pay for a tile
    PANEL_BYTES = 1 << 19  # a thread may always hold this much of a panel,
    PANEL_SHARE = 10  # and all threads together a tenth of the input
    ALONE = 1 << 22  # slices this long are always split, so that Ctrl-C is seen


cdef struct Job:
    Source source
    const Settings* rule
    double ddof
    bint sums, weighted
    void* out[<int>N_FIELDS]
    Py_ssize_t lanes, per_task  # slices read together, and slices in a task
    const int32_t* pairs
    Py_ssize_t n_pairs
    Scratch* scratch  # one for each worker
    Crew within  # the threads for one slice
    int64_t empty, partial


cdef struct Tally:
    int64_t empty, partial


cdef dict networks = {}


cdef cnp.ndarray network(int rows):
    """Batcher's merge exchange (Knuth 5.2.2, Algorithm M), as pairs of offsets into a tile."""
    cdef int i, q, r, d, top = 1, p
    if rows not in networks:
        pairs = []
        while 2 * top < rows:
            top *= 2
        p = top
        while p > 0:
            q, r, d = top, 0, p
            while d > 0:
                for i in range(rows - d):
                    if i & p == r:
                        pairs.append((i * LANES, (i + d) * LANES))
                q, r, d = q // 2, p, q - p
            p //= 2
        networks[rows] = np.array(pairs, np.int32)
    return networks[rows]


cdef inline void put(const Job* job, int field, Py_ssize_t index, double value) noexcept nogil:
    if job.out[field] != NULL:
        (<double*>job.out[field])[index] = value + 0.0  # a sort may put either sign of zero first


cdef inline void put_count(const Job* job, int field, Py_ssize_t index, int64_t value) noexcept nogil:
    if job.out[field] != NULL:
        (<int64_t*>job.out[field])[index] = value


cdef inline void record(
    const Job* job, Py_ssize_t index, Py_ssize_t count, const Window* window, const Sums* sums, Tally* tally
) noexcept nogil:
    cdef Moments m
    cdef double var
    if job.sums:
        count = sums.count
        m = moments(sums, window)
        var = m.spread * (m.effective / (m.effective - job.ddof)) if m.effective > job.ddof else NAN
        put_count(job, N_LOW, index, sums.below)
        put_count(job, N_HIGH, index, sums.above)
        put(job, MEAN, index, m.mean)
        put(job, RAW_MEAN, index, m.raw_mean)
        put(job, EFFECTIVE, index, m.effective)
        if job.out[<int>VAR] != NULL:
            put(job, VAR, index, var / window.scale / window.scale)
        if job.out[<int>STD] != NULL:
            put(job, STD, index, sqrt(var) if window.scale == 1 else sqrt(var) / window.scale)
    else:
        put(job, MEDIAN, index, window.centre)
        put(job, MAD, index, window.scale)
    put(job, LOWER, index, window.lower if count else NAN)
    put(job, UPPER, index, window.upper if count else NAN)
    put_count(job, COUNT, index, count)
    tally.empty += count == 0
    tally.partial += count < job.source.inner.size


cdef inline double* aligned(double* buffer) noexcept nogil:
    """The first cache line that starts in a buffer, at most 8 values in."""
    return <double*>((<uintptr_t>buffer + 63) & ~(<uintptr_t>63))


cdef int do_tile(const Job* job, Slice* s, Py_ssize_t first, Py_ssize_t lanes, Tally* tally) noexcept nogil:
    cdef Py_ssize_t lane, i, rows = s.size
    cdef double* x = aligned(reserve(&s.scratch.tile, 3 * rows * LANES + 8))
    cdef double* u = x + rows * LANES
    cdef double* w = u + rows * LANES if job.weighted else NULL
    cdef int64_t[<int>LANES] counts
    cdef Window[<int>LANES] windows
    cdef Sums[<int>LANES] sums
    cdef Ordered o
    cdef int status = OK
    if x == NULL:
        return NO_MEMORY
    if lanes < LANES:
        for i in range(3 * rows * LANES):
            x[i] = NAN
    read(&job.source, first, lanes, 0, rows, x, w, LANES, 1)
    if job.rule.method == Method.ORDINARY:
        for lane in range(LANES):
            windows[lane], counts[lane] = Window(-INFINITY, INFINITY, x[lane], 1), rows
    else:
        loops.sort_tile(x, rows, job.pairs, job.n_pairs, u, counts)
        for lane in range(LANES):
            o = sorted_values(u + lane, LANES, counts[lane], job.source.tie)
            status |= judge_sorted(job.rule, &o, &windows[lane])
    if job.sums:
        for lane in range(LANES):
            place_centre(&windows[lane])
        loops.tile_sums(x, w, rows, windows, job.rule.remove, sums)
    for lane in range(lanes):
        if job.sums:
            if not job.weighted:
                count_as_weights(&sums[lane], job.rule.remove)
            if off_centre(&sums[lane]) or off_scale(&sums[lane]):
                s.index = first + lane
                status |= settled_sums(s, &windows[lane], job.rule.remove, &sums[lane])
        record(job, first + lane, counts[lane], &windows[lane], &sums[lane], tally)
    return status


cdef int do_panel(const Job* job, Slice* s, Py_ssize_t first, Py_ssize_t lanes, Tally* tally) noexcept nogil:
    cdef Py_ssize_t lane, count = s.size
    cdef Py_ssize_t pitch = (s.size + 7) // 8 * 8 | 8  # an odd number of cache lines: lanes never collide
    cdef double* x = NULL
    cdef double* w = NULL
    cdef Window window
    cdef Sums sums
    cdef int status
    if job.lanes > 0:
        x = aligned(reserve(&s.scratch.tile, (1 + job.weighted) * job.lanes * pitch + 8))
        if x == NULL:
            return NO_MEMORY
        w = x + job.lanes * pitch if job.weighted else NULL
        read(&job.source, first, lanes, 0, s.size, x, w, 1, pitch)
    for lane in range(lanes):
        s.index = first + lane
        if x != NULL:
            s.x, s.w = x + lane * pitch, w + lane * pitch if job.weighted else NULL
        elif job.source.direct:
            s.x = address(&job.source, s.index)
        status = judge(job.rule, s, &window, &count)
        if status == OK and job.sums:
            status = settled_sums(s, &window, job.rule.remove, &sums)
        if status != OK:
            return status
        record(job, s.index, count, &window, &sums, tally)
    return OK


cdef int do_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t lanes, first = task * job.per_task, stop = min(first + job.per_task, job.source.outer.size)
    cdef Slice s = Slice(&job.source, first, job.source.inner.size, NULL, NULL, job.scratch + worker, &job.within)
    cdef Tally tally = Tally(0, 0)
    cdef int status = OK
    while first < stop and status == OK:
        lanes = min(max(job.lanes, 1), stop - first)
        if job.pairs != NULL:
            status = do_tile(job, &s, first, lanes, &tally)
        else:
            status = do_panel(job, &s, first, lanes, &tally)
        first += lanes
    fetch_add(&job.empty, tally.empty)
    fetch_add(&job.partial, tally.partial)
    return status


cdef Py_ssize_t panel_lanes(const Job* job, int workers) noexcept:
    """How many slices to copy out together; 0 if they are read where they are."""
    cdef const Source* source = &job.source
    cdef Py_ssize_t size = source.inner.size, slices = source.outer.size
    cdef Py_ssize_t budget = max(<Py_ssize_t>PANEL_BYTES, size * slices * source.itemsize // PANEL_SHARE // workers)
    cdef Py_ssize_t fit = budget // (max(size, 1) * <Py_ssize_t>sizeof(double) * (1 + job.weighted))
    cdef Py_ssize_t along = abs(source.inner.strides[source.inner.ndim - 1][<int>VALUES])
    if source.direct:
        return 0
    if slices > 1 and abs(source.outer.strides[source.outer.ndim - 1][<int>VALUES]) < along:
        return min(fit, max(<Py_ssize_t>LANES, 64 // source.itemsize), (slices + workers - 1) // workers)
    return min(fit, 1) if size <= CHUNK else 0


cdef Crew plan(Job* job, int workers, Watch watch):
    """Choose the path and the tasks. The choice that affects rounding never depends on `workers`."""
    cdef Py_ssize_t size = job.source.inner.size, slices = job.source.outer.size
    cdef bint calls_python = job.rule.method == Method.CALLBACK
    cdef bint split = size >= ALONE or (size >= 4 * CHUNK and slices < 4 * workers)
    cdef Crew across = Crew(1 if split or calls_python else workers, not (split and slices == 1), <void*>watch)
    cdef cnp.ndarray pairs
    job.within = Crew(workers if split else 1, not across.reports, NULL)
    if split or calls_python:
        job.within.watch = across.watch
    job.pairs = NULL
    if 2 <= size <= TILE_ROWS and slices >= TILE_LEAST and not calls_python:
        pairs = network(size)
        job.pairs, job.n_pairs, job.lanes = <int32_t*>cnp.PyArray_DATA(pairs), pairs.shape[0], LANES
    else:
        job.lanes = panel_lanes(job, across.workers)
    job.per_task = max(job.lanes, 1)
    job.per_task *= max(CHUNK // (job.per_task * (size + 16)), 1)
    return across


cdef cnp.ndarray new_result(cnp.ndarray values, list order, int type_number):
    """An array over the kept axes, laid out in the order in which slices are numbered."""
    cdef cnp.npy_intp[<int>MAX_DIMS] shape
    cdef int i, axis
    for i, axis in enumerate(order):
        shape[i] = values.shape[axis]
    result = cnp.PyArray_EMPTY(len(order), shape, type_number, 0)
    if len(order) > 1:
        return result.transpose([order.index(axis) for axis in sorted(order)])
    return result


def summarize(
    cnp.ndarray values not None, mask, weights, tuple axes, Rule rule not None, tuple fields, double ddof,
    int workers, progress,
):
    """Return the named fields, the number of empty slices, and the number with a value left out."""
    cdef Job job
    cdef Watch watch = Watch(progress)
    cdef cnp.ndarray result
    cdef int field, status, worker
    order = open_source(&job.source, values, mask, weights, axes)
    job.rule, job.ddof, job.weighted = &rule.settings, ddof, job.source.data[<int>WEIGHTS] != NULL
    job.sums, job.empty, job.partial = rule.settings.method == Method.ORDINARY, 0, 0
    for field in range(N_FIELDS):
        job.out[field] = NULL
    results = {}
    for name in fields:
        field = FIELD_NUMBERS[name]
        result = new_result(values, order, cnp.NPY_INT64 if COUNT <= field <= N_HIGH else cnp.NPY_DOUBLE)
        results[name], job.out[field] = result, cnp.PyArray_DATA(result)
        job.sums |= field >= N_LOW

    cdef Crew across = plan(&job, workers, watch)
    job.scratch = <Scratch*>calloc(across.workers, sizeof(Scratch))
    if job.scratch == NULL:
        raise MemoryError
    with nogil:
        status = run(&across, (job.source.outer.size + job.per_task - 1) // job.per_task, do_task, &job)
        for worker in range(across.workers):
            free(job.scratch[worker].tile.data)
            free(job.scratch[worker].values.data)
            free(job.scratch[worker].spare.data)
            free(job.scratch[worker].partials.data)
            free(job.scratch[worker].seen.data)
        free(job.scratch)
    watch.check(status)
    if not order:
        for name in fields:
            results[name] = results[name][()]
    return results, job.empty, job.partial
