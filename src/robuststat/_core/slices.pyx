"""The slice driver: it owns axes, layouts and threads, and asks a rule for each slice's bounds.

Many short slices go LANES at a time through a sorting network. Longer ones go one by one; if they are
strided, a panel of neighbours is first copied out or, when very long, swept for its tails. Threads share
out the slices or, when those are few and long, the chunks of each.
"""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY, isnan
from libc.stdint cimport int64_t, uintptr_t
from libc.stdlib cimport calloc, free
from libc.string cimport memset

from robuststat._core.impact cimport plan_walk
from robuststat._core.moments cimport settled_sums
from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, Watch, fetch_add, reserve, run
from robuststat._core.rules cimport Method, Rule, Settings, find_tails, judge, judge_tile
from robuststat._core.source cimport (
    BLOCK,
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
    spread_source,
)
from robuststat._core.tails cimport COUNTED, FRESH, MAX_SWEPT, Tails
from robuststat._core.vector cimport (
    FIELD_COUNT,
    FIELD_N_HIGH,
    FIELD_N_LOW,
    FIELD_TOTAL,
    LANES,
    SORT_ROWS,
    TILE_ROWS,
    Lanes,
    Sums,
    Walk,
    Window,
    get_window,
    loops,
    set_sums,
    set_window,
)

cnp.import_array()

# In the order of vector_types.h.
FIELDS = ("lower", "upper", "median", "mad", "count", "n_low", "n_high", "mean", "raw_mean", "var", "std", "effective")
cdef dict FIELD_NUMBERS = {name: number for number, name in enumerate(FIELDS)}

cdef enum:
    TILE_LEAST = 4  # the fewest slices that pay for a tile
    PANEL_WIDTH = 512  # bytes of a row read at once: shorter runs waste the memory's bandwidth
    PANEL_BYTES = 1 << 19  # a thread may always hold this much of a panel,
    PANEL_SHARE = 10  # and all threads together a tenth of the input
    SWEPT_FROM = 2048  # longer slices would not stay in the cache, if a panel of them were copied out
    TAIL_BYTES = 1  # about what a swept slice keeps for each of its values
    ALONE = 1 << 22  # slices this long are always split, so that Ctrl-C is seen


cdef struct Job:
    Source source
    const Settings* rule
    double ddof
    bint sums, weighted, tiled, swept
    void* out[<int>FIELD_TOTAL]
    Py_ssize_t lanes, per_task  # slices read together, and slices in a task
    Py_ssize_t tasks, workers
    Py_ssize_t large  # the size from which a group has the threads to itself
    Walk walk
    Scratch* scratch  # one for each worker
    Crew within  # the threads for one slice
    int64_t empty, partial


# Results on their way out: those of the `held` slices from `first` on.
cdef struct Ledger:
    Lanes lanes
    Py_ssize_t first, held
    int64_t empty, partial


cdef inline void flush(const Job* job, Ledger* ledger) noexcept nogil:
    cdef double size = job.source.inner.size if job.source.offsets == NULL else INFINITY
    cdef Py_ssize_t i
    if loops.record(&ledger.lanes, ledger.held, size, job.sums, job.ddof, <void**>job.out, ledger.first):
        for i in range(ledger.held):
            ledger.partial += ledger.lanes.count[i] < slice_size(&job.source, ledger.first + i)
            ledger.empty += ledger.lanes.count[i] == 0
    ledger.first, ledger.held = ledger.first + ledger.held, 0


cdef inline void enter(
    const Job* job, Ledger* ledger, Py_ssize_t index, Py_ssize_t count, Window window, const Sums* sums
) noexcept nogil:
    if ledger.held == LANES or index != ledger.first + ledger.held:
        flush(job, ledger)
        ledger.first = index
    ledger.lanes.count[ledger.held] = count
    set_window(&ledger.lanes, ledger.held, window)
    if job.sums:
        set_sums(&ledger.lanes, ledger.held, sums)
    ledger.held += 1


cdef inline void close(Job* job, Ledger* ledger) noexcept nogil:
    flush(job, ledger)
    if ledger.empty or ledger.partial:
        fetch_add(&job.empty, ledger.empty)
        fetch_add(&job.partial, ledger.partial)


cdef inline double* aligned(double* buffer) noexcept nogil:
    """The first cache line that starts in a buffer, at most 8 values in."""
    return <double*>((<uintptr_t>buffer + 63) & ~(<uintptr_t>63))


cdef int do_tile(const Job* job, Slice* s, Py_ssize_t first, Py_ssize_t lanes, Ledger* ledger) noexcept nogil:
    cdef Py_ssize_t lane, rows = s.size, room = (rows + SORT_ROWS) * LANES
    cdef double* x = aligned(reserve(&s.scratch.tile, 4 * room + 8))
    if x == NULL:
        return NO_MEMORY
    cdef double* u = x + room
    cdef float* singles = <float*>(u + room) if job.source.single else NULL
    cdef double* w = u + 2 * room if job.weighted else NULL
    cdef Lanes* t = &ledger.lanes
    cdef Window window
    cdef Sums sums
    cdef int status = OK, unsettled = 0
    if lanes < LANES:
        memset(x, 0, 4 * room * sizeof(double))
    read(&job.source, first, lanes, 0, rows, x, w, LANES, 1)
    if job.rule.method == Method.WINDOW:
        for lane in range(LANES):
            set_window(t, lane, Window(job.rule.limits[0], job.rule.limits[1], x[lane], 1))
    else:
        loops.sort_tile(x, rows, singles, u, t)
        status = judge_tile(job.rule, &job.walk, u, rows, job.source.tie, t)
    if job.sums:
        unsettled = loops.tile_sums(x, w, rows, job.rule.remove, t)
    for lane in range(lanes if unsettled else 0):
        if unsettled >> lane & 1:
            s.index, window = first + lane, get_window(t, lane)
            status |= settled_sums(s, NULL, &window, job.rule.remove, &sums)
            set_window(t, lane, window)
            set_sums(t, lane, &sums)
    ledger.first, ledger.held = first, lanes
    flush(job, ledger)
    return status


cdef int do_panel(const Job* job, Slice* s, Py_ssize_t first, Py_ssize_t lanes, Ledger* ledger) noexcept nogil:
    cdef Py_ssize_t lane, count = s.size
    cdef Py_ssize_t pitch = (s.size + 7) // 8 * 8 | 8  # an odd number of cache lines: lanes never collide
    cdef double* x = NULL
    cdef double* w = NULL
    cdef Window window
    cdef Sums sums
    cdef Tails[<int>MAX_SWEPT] tails
    cdef Tails* found = tails
    cdef int status
    s.x, s.w, s.index = NULL, NULL, first
    if job.swept:
        status = find_tails(job.rule, s, lanes, tails)
        if status != OK:
            return status
    elif job.lanes > 0 and (job.source.offsets == NULL or s.size <= CHUNK):
        x = aligned(reserve(&s.scratch.tile, (1 + job.weighted) * job.lanes * pitch + 8))
        if x == NULL:
            return NO_MEMORY
        w = x + job.lanes * pitch if job.weighted else NULL
        read(&job.source, first, lanes, 0, s.size, x, w, 1, pitch)
    for lane in range(lanes):
        s.index = first + lane
        if job.swept:
            found = &tails[lane]
        else:
            found.stage = FRESH
        if x != NULL:
            s.x, s.w = x + lane * pitch, w + lane * pitch if job.weighted else NULL
        elif job.source.direct:
            s.x = <const double*>address(&job.source, s.index)
        status = judge(job.rule, s, found, &window, &count)
        if status == OK and job.sums:
            status = settled_sums(s, found, &window, job.rule.remove, &sums)
        if status != OK:
            return status
        enter(job, ledger, s.index, count, window, &sums)
    return OK


cdef Py_ssize_t claim(Job* job, int worker) noexcept nogil:
    """A task from this worker's own run, while that lasts. Neighbours would both clear each page of the results."""
    cdef int64_t task
    while True:
        task = worker * job.tasks // job.workers + fetch_add(&job.scratch[worker].claimed, 1)
        if task < (worker + 1) * job.tasks // job.workers:
            return task
        worker = (worker + 1) % job.workers


cdef int do_task(void* context, Py_ssize_t turn, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t lanes, first = claim(job, worker) * job.per_task
    cdef Py_ssize_t stop = min(first + job.per_task, job.source.outer.size)
    cdef Slice s = Slice(&job.source, first, job.source.inner.size, NULL, NULL, job.scratch + worker, &job.within)
    cdef Ledger ledger
    cdef int status = OK
    memset(&ledger, 0, sizeof(Ledger))
    while first < stop and status == OK:
        lanes = min(max(job.lanes, 1), stop - first)
        if job.tiled:
            status = do_tile(job, &s, first, lanes, &ledger)
        else:
            status = do_panel(job, &s, first, lanes, &ledger)
        first += lanes
    close(job, &ledger)
    return status


cdef int do_group(const Job* job, Py_ssize_t index, int worker, const Crew* crew, Ledger* ledger) noexcept nogil:
    cdef Slice s = Slice(&job.source, index, slice_size(&job.source, index), NULL, NULL, job.scratch + worker, crew)
    return do_panel(job, &s, index, 1, ledger)


cdef int do_small_groups(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t index
    cdef Ledger ledger
    cdef int status = OK
    memset(&ledger, 0, sizeof(Ledger))
    for index in range(task * job.per_task, min((task + 1) * job.per_task, job.source.outer.size)):
        if status == OK and slice_size(&job.source, index) < job.large:
            status = do_group(job, index, worker, &job.within, &ledger)
    close(job, &ledger)
    return status


cdef int do_groups(Job* job, const Crew* across) noexcept nogil:
    """Share out the small groups, and then give each large one all the threads."""
    cdef Py_ssize_t index, count = job.source.outer.size
    cdef Crew together = Crew(across.workers, False, across.watch)
    cdef Ledger ledger
    memset(&ledger, 0, sizeof(Ledger))
    job.large = min(max(<Py_ssize_t>4 * CHUNK, job.source.inner.size // (4 * across.workers)), <Py_ssize_t>ALONE)
    job.per_task = max(CHUNK * count // (job.source.inner.size + 16 * count + 1), 1)
    cdef int status = run(across, (count + job.per_task - 1) // job.per_task, do_small_groups, job)
    for index in range(count):
        if status == OK and slice_size(&job.source, index) >= job.large:
            status = do_group(job, index, 0, &together, &ledger)
    close(job, &ledger)
    return status


cdef void plan_panels(Job* job, int workers) noexcept:
    """Set how many slices to copy out or sweep together; 0 if each is read where it is."""
    cdef const Source* source = &job.source
    cdef Py_ssize_t size = source.inner.size, slices = source.outer.size
    cdef Py_ssize_t budget = max(<Py_ssize_t>PANEL_BYTES, size * slices * source.itemsize // PANEL_SHARE // workers)
    cdef Py_ssize_t fit = budget // (max(size, 1) * <Py_ssize_t>sizeof(double) * (1 + job.weighted))
    cdef Py_ssize_t along = abs(source.inner.strides[source.inner.ndim - 1][<int>VALUES])
    cdef Py_ssize_t across = abs(source.outer.strides[source.outer.ndim - 1][<int>VALUES])
    cdef Py_ssize_t wanted = min(PANEL_WIDTH // source.itemsize, (slices + workers - 1) // workers)
    cdef bint one_pass = job.rule.method in (Method.IMPACT, Method.PRINTED_IMPACT, Method.WINSORIZE)
    one_pass = one_pass and not job.weighted
    if source.direct or (source.contiguous and one_pass):
        job.lanes = 0
    elif slices <= 1 or source.shifts != NULL or across >= along:
        job.lanes = min(fit, 1) if size <= CHUNK else 0
    elif one_pass and size > SWEPT_FROM and (size < COUNTED or isnan(source.least)):
        job.swept, job.lanes = True, max(min(budget // (size * TAIL_BYTES), wanted, <Py_ssize_t>MAX_SWEPT), 1)
    else:
        job.lanes = min(fit, wanted)


cdef Crew plan(Job* job, int workers, Watch watch):
    """Choose the path and the tasks. The choice that affects rounding never depends on `workers`."""
    cdef Py_ssize_t size = job.source.inner.size, slices = job.source.outer.size
    cdef bint calls_python = job.rule.method == Method.CALLBACK
    cdef Py_ssize_t longest = TILE_ROWS if job.source.single else TILE_ROWS // 2  # for which a tile is quicker
    cdef bint grouped = job.source.offsets != NULL
    cdef bint split = not grouped and (size >= ALONE or (size >= 4 * CHUNK and slices < 4 * workers))
    cdef Crew across = Crew(1 if split or calls_python else workers, not (split and slices == 1), <void*>watch)
    job.within = Crew(workers if split else 1, not across.reports, NULL)
    if split or calls_python:
        job.within.watch = across.watch
    job.tiled = job.swept = False
    if grouped:
        job.lanes = not job.source.direct
    elif 2 <= size <= longest and slices >= TILE_LEAST and not calls_python and job.source.shifts == NULL:
        job.tiled, job.lanes = True, LANES
        plan_walk(&job.rule.impact, size, job.source.tie, &job.walk)
    else:
        plan_panels(job, across.workers)
    job.per_task = max(job.lanes, 1)
    job.per_task *= max(CHUNK // (job.per_task * (size + 16)), 1)
    job.tasks, job.workers = (slices + job.per_task - 1) // job.per_task, across.workers
    return across


cdef dict new_results(Job* job, tuple lengths, list order, tuple fields):
    """An array over the kept axes for each field, laid out in the order in which slices are numbered."""
    cdef cnp.npy_intp[<int>MAX_DIMS] shape
    cdef int i, axis, field
    cdef bint counts
    cdef cnp.ndarray result
    for i, axis in enumerate(order):
        shape[i] = lengths[axis]
    for field in range(FIELD_TOTAL):
        job.out[field] = NULL
    # One large block is reused by malloc or gets huge pages, where several smaller ones would fault page by page.
    block = np.empty((len(fields), job.source.outer.size)) if job.source.outer.size > BLOCK else None
    results = {}
    for i, name in enumerate(fields):
        field = FIELD_NUMBERS[name]
        counts = FIELD_COUNT <= field <= FIELD_N_HIGH
        if block is None:
            result = cnp.PyArray_EMPTY(len(order), shape, cnp.NPY_INT64 if counts else cnp.NPY_DOUBLE, 0)
        else:
            result = block[i].view(np.int64 if counts else np.float64).reshape([lengths[axis] for axis in order])
        job.out[field] = cnp.PyArray_DATA(result)
        job.sums |= field >= FIELD_N_LOW
        results[name] = result.transpose([order.index(axis) for axis in sorted(order)]) if len(order) > 1 else result
    return results


def summarize(
    cnp.ndarray values not None, mask, weights, tuple axes, Rule rule not None, tuple fields, double ddof,
    int workers, progress, offsets=None, list vectors=None,
):
    """Return the named fields, the number of empty slices, and the number with a value left out.

    With offsets, the slices are those runs of a vector. With vectors, they are those; `values` is the first.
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
    elif vectors is not None:
        _shifts = spread_source(&job.source, vectors)
    if offsets is not None or vectors is not None:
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
            status = run(&across, job.tasks, do_task, &job)
        for worker in range(across.workers):
            release(&job.scratch[worker])
        free(job.scratch)
    watch.check(status)
    if not order:
        for name in fields:
            results[name] = results[name][()]
    return results, job.empty, job.partial
