"""The slice driver: it owns axes, layouts and threads, and asks a rule for each slice's bounds.

Many short slices go LANES at a time through a sorting network. Longer ones go one by one, after a
panel of neighbours has been copied out if they are strided. Threads share out the slices or, when
those are few and long, the chunks of each.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport NAN, sqrt
from libc.stdint cimport int32_t, int64_t, uintptr_t
from libc.stdlib cimport calloc, free

from robuststat._core.moments cimport (
    Moments,
    count_as_weights,
    moments,
    off_centre,
    off_scale,
    place_centre,
    raw_overflow,
    settled_sums,
)
from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, Watch, fetch_add, reserve, run
from robuststat._core.rules cimport Method, Rule, Settings, judge, judge_tile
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
    release,
    slice_size,
    split_source,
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
    PANEL_WIDTH = 512  # bytes of a row read at once: shorter runs waste the memory's bandwidth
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
    Py_ssize_t large  # the size from which a group has the threads to itself
    const int32_t* pairs
    Py_ssize_t n_pairs
    Scratch* scratch  # one for each worker
    Crew within  # the threads for one slice
    int64_t empty, partial


cdef struct Tally:
    int64_t empty, partial


ctypedef fused number:
    double
    int64_t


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


cdef inline void put(
    const Job* job, int field, Py_ssize_t first, Py_ssize_t n, const number* values, size_t stride
) noexcept nogil:
    """Copy one member out of n structs, if the field was asked for."""
    cdef Py_ssize_t i
    cdef number* out = <number*>job.out[field]
    if out != NULL:
        for i in range(n):  # adding 0 turns -0.0 into 0.0, either of which a sort may put first
            out[first + i] = (<const number*>(<const char*>values + i * stride))[0] + 0


cdef inline void record(
    const Job* job, Py_ssize_t first, Py_ssize_t n, int64_t* counts, Window* windows, const Sums* sums,
    Tally* tally,
) noexcept nogil:
    """Write the results of up to LANES slices. Short loops let their divisions overlap."""
    cdef Moments[<int>LANES] m
    cdef double[<int>LANES] var, std
    cdef Py_ssize_t i
    if job.sums:
        for i in range(n):
            counts[i], m[i] = sums[i].count, moments(&sums[i], &windows[i])
        put(job, N_LOW, first, n, &sums.below, sizeof(Sums))
        put(job, N_HIGH, first, n, &sums.above, sizeof(Sums))
        put(job, MEAN, first, n, &m[0].mean, sizeof(Moments))
        put(job, RAW_MEAN, first, n, &m[0].raw_mean, sizeof(Moments))
        put(job, EFFECTIVE, first, n, &m[0].effective, sizeof(Moments))
    if job.sums and (job.out[<int>VAR] != NULL or job.out[<int>STD] != NULL):
        for i in range(n):
            var[i] = m[i].spread * (m[i].effective / (m[i].effective - job.ddof))
        for i in range(n):
            std[i] = sqrt(var[i])
        for i in range(n):
            if not m[i].effective > job.ddof:
                var[i] = std[i] = NAN
            elif windows[i].scale != 1:
                var[i], std[i] = var[i] / windows[i].scale / windows[i].scale, std[i] / windows[i].scale
        put(job, VAR, first, n, &var[0], sizeof(double))
        put(job, STD, first, n, &std[0], sizeof(double))
    for i in range(n):
        tally.partial += counts[i] < slice_size(&job.source, first + i)
        if counts[i] == 0:
            tally.empty += 1
            windows[i].lower = windows[i].upper = NAN
    put(job, LOWER, first, n, &windows.lower, sizeof(Window))
    put(job, UPPER, first, n, &windows.upper, sizeof(Window))
    put(job, MEDIAN, first, n, &windows.centre, sizeof(Window))
    put(job, MAD, first, n, &windows.scale, sizeof(Window))
    put(job, COUNT, first, n, counts, sizeof(int64_t))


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
    cdef int status = OK
    if x == NULL:
        return NO_MEMORY
    if lanes < LANES:
        for i in range(3 * rows * LANES):
            x[i] = NAN
    read(&job.source, first, lanes, 0, rows, x, w, LANES, 1)
    if job.rule.method == Method.WINDOW:
        for lane in range(LANES):
            windows[lane], counts[lane] = Window(job.rule.limits[0], job.rule.limits[1], x[lane], 1), rows
    else:
        loops.sort_tile(x, rows, job.pairs, job.n_pairs, u, counts)
        status = judge_tile(job.rule, u, rows, counts, job.source.tie, windows)
    if job.sums:
        for lane in range(LANES):
            place_centre(&windows[lane])
        loops.tile_sums(x, w, rows, windows, job.rule.remove, sums)
        for lane in range(lanes):
            if not job.weighted:
                count_as_weights(&sums[lane], job.rule.remove)
            if off_centre(&sums[lane]) or off_scale(&sums[lane]) or raw_overflow(&sums[lane]):
                s.index = first + lane
                status |= settled_sums(s, &windows[lane], job.rule.remove, &sums[lane])
    record(job, first, lanes, counts, windows, sums, tally)
    return status


cdef int do_panel(const Job* job, Slice* s, Py_ssize_t first, Py_ssize_t lanes, Tally* tally) noexcept nogil:
    cdef Py_ssize_t lane, count = s.size
    cdef Py_ssize_t pitch = (s.size + 7) // 8 * 8 | 8  # an odd number of cache lines: lanes never collide
    cdef double* x = NULL
    cdef double* w = NULL
    cdef int64_t recorded
    cdef Window window
    cdef Sums sums
    cdef int status
    s.x = s.w = NULL
    if job.lanes > 0 and (job.source.offsets == NULL or s.size <= CHUNK):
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
        recorded = count
        record(job, s.index, 1, &recorded, &window, &sums, tally)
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


cdef int do_group(Job* job, Py_ssize_t index, int worker, const Crew* crew) noexcept nogil:
    cdef Slice s = Slice(&job.source, index, slice_size(&job.source, index), NULL, NULL, job.scratch + worker, crew)
    cdef Tally tally = Tally(0, 0)
    cdef int status = do_panel(job, &s, index, 1, &tally)
    if tally.empty or tally.partial:
        fetch_add(&job.empty, tally.empty)
        fetch_add(&job.partial, tally.partial)
    return status


cdef int do_small_groups(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t index
    cdef int status = OK
    for index in range(task * job.per_task, min((task + 1) * job.per_task, job.source.outer.size)):
        if status == OK and slice_size(&job.source, index) < job.large:
            status = do_group(job, index, worker, &job.within)
    return status


cdef int do_groups(Job* job, const Crew* across) noexcept nogil:
    """Share out the small groups, and then give each large one all the threads."""
    cdef Py_ssize_t index, count = job.source.outer.size
    cdef Crew together = Crew(across.workers, False, across.watch)
    job.large = min(max(<Py_ssize_t>4 * CHUNK, job.source.inner.size // (4 * across.workers)), <Py_ssize_t>ALONE)
    job.per_task = max(CHUNK * count // (job.source.inner.size + 16 * count + 1), 1)
    cdef int status = run(across, (count + job.per_task - 1) // job.per_task, do_small_groups, job)
    for index in range(count):
        if status == OK and slice_size(&job.source, index) >= job.large:
            status = do_group(job, index, 0, &together)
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
        return min(fit, PANEL_WIDTH // source.itemsize, (slices + workers - 1) // workers)
    return min(fit, 1) if size <= CHUNK else 0


cdef Crew plan(Job* job, int workers, Watch watch):
    """Choose the path and the tasks. The choice that affects rounding never depends on `workers`."""
    cdef Py_ssize_t size = job.source.inner.size, slices = job.source.outer.size
    cdef bint calls_python = job.rule.method == Method.CALLBACK
    cdef bint grouped = job.source.offsets != NULL
    cdef bint split = not grouped and (size >= ALONE or (size >= 4 * CHUNK and slices < 4 * workers))
    cdef Crew across = Crew(1 if split or calls_python else workers, not (split and slices == 1), <void*>watch)
    cdef cnp.ndarray pairs
    job.within = Crew(workers if split else 1, not across.reports, NULL)
    if split or calls_python:
        job.within.watch = across.watch
    job.pairs = NULL
    if grouped:
        job.lanes = not job.source.direct
    elif 2 <= size <= TILE_ROWS and slices >= TILE_LEAST and not calls_python:
        pairs = network(size)
        job.pairs, job.n_pairs, job.lanes = <int32_t*>cnp.PyArray_DATA(pairs), pairs.shape[0], LANES
    else:
        job.lanes = panel_lanes(job, across.workers)
    job.per_task = max(job.lanes, 1)
    job.per_task *= max(CHUNK // (job.per_task * (size + 16)), 1)
    return across


cdef dict new_results(Job* job, tuple lengths, list order, tuple fields):
    """An array over the kept axes for each field, laid out in the order in which slices are numbered."""
    cdef cnp.npy_intp[<int>MAX_DIMS] shape
    cdef int i, axis, field
    cdef bint counts
    cdef cnp.ndarray result
    for i, axis in enumerate(order):
        shape[i] = lengths[axis]
    for field in range(N_FIELDS):
        job.out[field] = NULL
    # One large block gets huge pages from NumPy, where several smaller ones would fault page by page.
    block = np.empty((len(fields), job.source.outer.size)) if job.source.outer.size > CHUNK else None
    results = {}
    for i, name in enumerate(fields):
        field = FIELD_NUMBERS[name]
        counts = COUNT <= field <= N_HIGH
        if block is None:
            result = cnp.PyArray_EMPTY(len(order), shape, cnp.NPY_INT64 if counts else cnp.NPY_DOUBLE, 0)
        else:
            result = block[i].view(np.int64 if counts else np.float64).reshape([lengths[axis] for axis in order])
        job.out[field] = cnp.PyArray_DATA(result)
        job.sums |= field >= N_LOW
        results[name] = result.transpose([order.index(axis) for axis in sorted(order)]) if len(order) > 1 else result
    return results


def summarize(
    cnp.ndarray values not None, mask, weights, tuple axes, Rule rule not None, tuple fields, double ddof,
    int workers, progress, offsets=None,
):
    """Return the named fields, the number of empty slices, and the number with a value left out.

    With offsets, the slices are those runs of a vector.
    """
    cdef Job job
    cdef Watch watch = Watch(progress)
    cdef int status, worker
    order = open_source(&job.source, values, mask, weights, axes)
    job.rule, job.ddof, job.weighted = &rule.settings, ddof, job.source.data[<int>WEIGHTS] != NULL
    job.sums, job.empty, job.partial = rule.settings.method == Method.WINDOW, 0, 0
    lengths = (<object>values).shape
    if offsets is not None:
        split_source(&job.source, offsets)
        lengths, order = (job.source.outer.size,), [0]
    results = new_results(&job, lengths, order, fields)
    cdef Crew across = plan(&job, workers, watch)
    job.scratch = <Scratch*>calloc(across.workers, sizeof(Scratch))
    if job.scratch == NULL:
        raise MemoryError
    with nogil:
        if job.source.offsets != NULL:
            status = do_groups(&job, &across)
        else:
            status = run(&across, (job.source.outer.size + job.per_task - 1) // job.per_task, do_task, &job)
        for worker in range(across.workers):
            release(&job.scratch[worker])
        free(job.scratch)
    watch.check(status)
    if not order:
        for name in fields:
            results[name] = results[name][()]
    return results, job.empty, job.partial
