"""Bounded, mergeable state for any number of series: buckets, and a few values that still wait."""

import numpy as np

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport int16_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcpy, memset

from robuststat._core.buckets cimport (
    Bucket,
    Pool,
    compress,
    drain,
    find_reach,
    interleave,
    merge_buckets,
    new_pool,
    pour,
)
from robuststat._core.parallel cimport NO_MEMORY, OK, Crew, Watch, reserve, run
from robuststat._core.rules cimport Rule, Settings
from robuststat._core.source cimport (
    Scratch,
    Source,
    address,
    open_source,
    read,
    release,
    slice_size,
    split_source,
)
from robuststat._core.vector cimport SLACK, Tally, loops, sort
from robuststat._core.verdicts cimport N_FIELDS, check_buckets, is_count, judge_buckets

cnp.import_array()


cdef enum:
    BUCKETS = 576  # 23 KB,
    WAITING = 4992  # and 40 KB
    BATCH = 65536  # values taken at a time
    ROUTED = 4096  # from this many, values that fall in a fine bucket are added to it without sorting
    CELLS = 4096  # of the table that finds that bucket
    PANEL = 1 << 17  # values of neighbouring columns read together
    HEADER = 6
    PROBES = 16
    STRIDE = 512  # values looked up before any is added, so that the look-ups do not wait on the sums

cdef double ROUTED_TAIL = 0.06  # the table spans the values between these shares, and as much again
cdef double SURGE = 0.02  # a bucket that gains this share of a batch beyond its due may be too coarse for it


cdef struct Series:
    Bucket* buckets
    double* waiting
    Py_ssize_t n_buckets, n_waiting, room
    double grain, missing
    double[2] infinite


cdef struct Bin:
    double low, high, unit, count, first, second


cdef int store(Series* s, const Bucket* items, Py_ssize_t n) noexcept nogil:
    cdef Bucket* buckets = <Bucket*>realloc(s.buckets, max(n, 1) * sizeof(Bucket))
    if buckets == NULL:
        return NO_MEMORY
    memcpy(buckets, items, n * sizeof(Bucket))
    s.buckets, s.n_buckets = buckets, n
    return OK


cdef inline Bucket* room_for(Scratch* scratch, Py_ssize_t n) noexcept nogil:
    """Room for n buckets, and after them for their reaches."""
    return <Bucket*>reserve(&scratch.spare, 6 * n)


cdef int absorb(Series* s, double* x, Py_ssize_t n, Scratch* scratch) noexcept nogil:
    """Add finite values to the buckets. Sorts them in place."""
    cdef Py_ssize_t i, size = s.n_buckets + n
    cdef Bucket* items = room_for(scratch, size)
    if items == NULL:
        return NO_MEMORY
    for i in range(1, n):
        if x[i] < x[i - 1]:
            sort(x, n)
            break
    n = interleave(s.buckets, s.n_buckets, x, n, s.grain, items)
    return store(s, items, compress(items, n, BUCKETS, &s.grain, <double*>(items + size)))


cdef Py_ssize_t route(Series* s, const double* x, Py_ssize_t n, double* rest) noexcept nogil:
    """Add the values that fall inside fine buckets, and copy out the rest. Returns how many, or -1 to decline."""
    cdef double[<int>BUCKETS] reach
    cdef Bin[<int>BUCKETS + 1] bins
    cdef int16_t[<int>CELLS] table
    cdef int[<int>STRIDE] place
    cdef Bucket* b = s.buckets
    cdef Py_ssize_t i, cell, some, left = 0, done = 0, m = s.n_buckets
    cdef double z, total = 0, before = 0, low = b[0].low, high = b[m - 1].high
    cdef int inside
    cdef Bin* bin
    cdef Pool pool
    for i in range(m):
        total += b[i].count
    for i in range(m):
        if before <= ROUTED_TAIL * total:
            low = b[i].low
        if before < (1 - ROUTED_TAIL) * total:
            high = b[i].high
        before += b[i].count
    inside = 0
    for i in range(PROBES):
        inside += low <= x[i * (n // PROBES)] <= high
    if 3 * inside < PROBES:  # the stream has moved on, as a sorted one does
        return -1
    low, high = low - (high - low) / 2, high + (high - low) / 2
    cdef double scale = (CELLS - 1) / (high - low) if high > low else 1
    if not (0 < scale < INFINITY and high - low < INFINITY):
        return -1

    find_reach(b, m, reach)
    bins[m] = Bin(INFINITY, -INFINITY, 0, 0, 0, 0)
    for cell in range(CELLS):
        table[cell] = m
    for i in range(m):
        bins[i] = Bin(b[i].low, b[i].high, new_pool(b[i].low, b[i].high).unit, 0, 0, 0)
        if b[i].high - b[i].low <= 2 * s.grain * reach[i] and low <= b[i].low and b[i].high <= high:
            for cell in range(<Py_ssize_t>((b[i].low - low) * scale), <Py_ssize_t>((b[i].high - low) * scale) + 1):
                if table[cell] == m or b[table[cell]].count < b[i].count:
                    table[cell] = i
    while done < n:
        some = min(<Py_ssize_t>STRIDE, n - done)
        loops.cells(x, some, low, scale, CELLS - 1, place)
        for i in range(some):  # arithmetic in place of branches, which could not be predicted
            cell = table[place[i]]
            inside = (bins[cell].low <= x[i]) & (x[i] <= bins[cell].high)
            place[i] = m + inside * (cell - m)
            rest[left] = x[i]
            left += 1 - inside
        for i in range(some):
            bin = &bins[place[i]]
            z = (x[i] - bin.low) * bin.unit
            bin.count += 1
            bin.first += z
            bin.second += z * z
        x, done = x + some, done + some

    for i in range(m):
        if b[i].low < b[i].high and bins[i].count > (SURGE + 2 * b[i].count / total) * n:
            return -1
    for i in range(m):
        if bins[i].count:
            pool = Pool(b[i].low, bins[i].unit, bins[i].count, bins[i].first, bins[i].second)
            pour(&pool, &b[i])
            b[i] = drain(&pool, b[i].high)
    return left


cdef int feed(Series* s, const double* x, Py_ssize_t n, Scratch* scratch) noexcept nogil:
    """Add at most BATCH values of any kind."""
    cdef Tally tally
    cdef double* waiting
    cdef double* finite = reserve(&scratch.values, 2 * (n + WAITING + SLACK))
    if finite == NULL:
        return NO_MEMORY
    memset(&tally, 0, sizeof(Tally))
    cdef double* rest = finite + n + WAITING + SLACK
    cdef Py_ssize_t left, room, count = loops.pack_between(x, n, -INFINITY, INFINITY, finite, &tally)
    s.missing += n - tally.count
    s.infinite[0] += tally.up_to_lower
    s.infinite[1] += tally.from_upper
    if s.n_waiting + count <= WAITING:
        if s.n_waiting + count > s.room:
            room = min(2 * (s.n_waiting + count), <Py_ssize_t>WAITING)
            waiting = <double*>realloc(s.waiting, room * sizeof(double))
            if waiting == NULL:
                return NO_MEMORY
            s.waiting, s.room = waiting, room
        if count:
            memcpy(s.waiting + s.n_waiting, finite, count * sizeof(double))
        s.n_waiting += count
        return OK
    if s.n_waiting:
        memcpy(finite + count, s.waiting, s.n_waiting * sizeof(double))
    count, s.n_waiting = count + s.n_waiting, 0
    left = route(s, finite, count, rest) if count >= ROUTED and s.n_buckets else -1
    return absorb(s, finite, count, scratch) if left < 0 else absorb(s, rest, left, scratch)


cdef struct Job:
    Series* series
    const Py_ssize_t* slots
    Py_ssize_t count, per_task
    Scratch* scratch
    Source* source  # to update,
    Py_ssize_t start, stop
    const Settings* rule  # or to judge
    double tie, ddof
    double* out


cdef int update_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef const Source* source = job.source
    cdef Scratch* scratch = job.scratch + worker
    cdef Py_ssize_t lane, n, start, stop, first = task * job.per_task, last = min(first + job.per_task, job.count)
    cdef Py_ssize_t lanes = 1 if source.direct or source.offsets != NULL else min(last - first, 8)
    cdef Py_ssize_t step = min(<Py_ssize_t>BATCH, PANEL // lanes)
    cdef const double* x
    cdef int status = OK
    while first < last and status == OK:
        lanes = min(lanes, last - first)
        start, stop = job.start, min(job.stop, slice_size(source, first))
        while start < stop and status == OK:
            n = min(step, stop - start)
            x = <double*>address(source, first) + start if source.direct else reserve(&scratch.tile, lanes * (n + 8))
            if x == NULL:
                return NO_MEMORY
            if not source.direct:
                read(source, first, lanes, start, n, <double*>x, NULL, 1, n + 8)
            for lane in range(lanes):
                status |= feed(job.series + job.slots[first + lane], x + lane * (n + 8), n, scratch)
            start += n
        first += lanes
    return status


cdef int judge_task(void* context, Py_ssize_t task, int worker) noexcept nogil:
    cdef const Job* job = <const Job*>context
    cdef Scratch* scratch = job.scratch + worker
    cdef const Series* s
    cdef Py_ssize_t k, n
    cdef int status = OK
    cdef double* x
    cdef Bucket* items
    for k in range(task * job.per_task, min((task + 1) * job.per_task, job.count)):
        s = job.series + job.slots[k]
        x, items = reserve(&scratch.values, s.n_waiting), room_for(scratch, s.n_buckets + s.n_waiting)
        if x == NULL or items == NULL:
            return NO_MEMORY
        if s.n_waiting:
            memcpy(x, s.waiting, s.n_waiting * sizeof(double))
        sort(x, s.n_waiting)
        n = interleave(s.buckets, s.n_buckets, x, s.n_waiting, 0, items)
        status |= judge_buckets(
            items, n, s.infinite, job.rule, job.tie, job.ddof, &scratch.tile, job.out + k * N_FIELDS
        )
    return status


cdef class Sketches:
    """The state of numbered series. It is not for two threads at once."""

    cdef Series* series
    cdef readonly Py_ssize_t count
    cdef Py_ssize_t room

    def __dealloc__(self):
        cdef Py_ssize_t k
        for k in range(self.count):
            free(self.series[k].buckets)
            free(self.series[k].waiting)
        free(self.series)

    def grow(self, Py_ssize_t count):
        """Add empty series, until there are `count`."""
        cdef Series* series
        if count > self.room:
            series = <Series*>realloc(self.series, max(count, 2 * self.room) * sizeof(Series))
            if series == NULL:
                raise MemoryError
            self.series, self.room = series, max(count, 2 * self.room)
        if count > self.count:
            memset(self.series + self.count, 0, (count - self.count) * sizeof(Series))
            self.count = count

    cdef const Py_ssize_t* checked(self, const Py_ssize_t[::1] slots, Py_ssize_t count) except? NULL:
        cdef Py_ssize_t k
        cdef char[::1] used = np.zeros(self.count, np.int8) if count > 1 else None
        if slots.shape[0] != count:
            raise ValueError("There must be one slot for each series.")
        for k in range(count):
            if not 0 <= slots[k] < self.count or (count > 1 and used[slots[k]]):
                raise ValueError("A slot is out of range, or is given twice.")
            if count > 1:
                used[slots[k]] = True
        return &slots[0] if count else NULL

    cdef int work(self, Job* job, bint update, Py_ssize_t longest, int workers) except -1:
        cdef Watch watch = Watch()
        cdef Crew crew = Crew(workers, False, <void*>watch)
        cdef int worker, status = OK
        job.series, job.scratch = self.series, <Scratch*>calloc(workers, sizeof(Scratch))
        if job.scratch == NULL:
            raise MemoryError
        job.start = 0
        with nogil:
            while status == OK and job.start < longest:  # in stretches, so that Ctrl-C is seen
                job.stop = job.start + 64 * BATCH
                status = run(
                    &crew, (job.count + job.per_task - 1) // job.per_task, update_task if update else judge_task, job
                )
                job.start = job.stop
            for worker in range(workers):
                release(&job.scratch[worker])
            free(job.scratch)
        return watch.check(status)

    def update(self, cnp.ndarray values not None, mask, offsets, slots not None, int workers):
        """Add a vector, each column of a matrix, or each of the runs of a vector, to the series in `slots`."""
        cdef Source source
        cdef Job job
        cdef Py_ssize_t k, longest = 0
        if not 1 <= values.ndim <= 2:
            raise ValueError("values must have one or two dimensions.")
        open_source(&source, values, mask, None, (0,))
        if offsets is not None:
            split_source(&source, offsets)
        job.source, job.count, job.slots = &source, source.outer.size, self.checked(slots, source.outer.size)
        for k in range(job.count):
            longest = max(longest, slice_size(&source, k))
        job.per_task = max(BATCH // (longest + 16), 1 if source.direct or offsets is not None else 8)
        self.work(&job, True, longest, workers)

    def judge(self, Rule rule not None, slots not None, double tie, double ddof, int workers):
        """Return a row of verdicts.FIELDS for each series in `slots`, and its count of missing values."""
        cdef Job job
        cdef Py_ssize_t k
        if rule.callback is not None:
            raise ValueError("The rule must be built in.")
        out, missing = np.empty((len(slots), N_FIELDS)), np.empty(len(slots), np.int64)
        job.count, job.slots, job.out = len(slots), self.checked(slots, len(slots)), <double*>cnp.PyArray_DATA(out)
        job.rule, job.tie, job.ddof, job.per_task = &rule.settings, tie, ddof, 16
        self.work(&job, False, 1, workers)
        for k in range(job.count):
            (<cnp.int64_t*>cnp.PyArray_DATA(missing))[k] = <cnp.int64_t>self.series[job.slots[k]].missing
        return out, missing

    def export(self):
        """Return the state as arrays: a header for each series, and all buckets and waiting values end to end.

        A header holds the numbers of buckets, waiting values, missing values, and negative and positive
        infinities, and the grain.
        """
        cdef Py_ssize_t k, n_buckets = 0, n_waiting = 0
        cdef const Series* s
        cdef double[:, ::1] header = np.empty((self.count, HEADER))
        for k in range(self.count):
            s = self.series + k
            header[k, 0], header[k, 1], header[k, 2] = s.n_buckets, s.n_waiting, s.missing
            header[k, 3], header[k, 4], header[k, 5] = s.infinite[0], s.infinite[1], s.grain
            n_buckets, n_waiting = n_buckets + s.n_buckets, n_waiting + s.n_waiting
        buckets, waiting = np.empty((n_buckets, 5)), np.empty(n_waiting)
        cdef Bucket* bucket = <Bucket*>cnp.PyArray_DATA(buckets)
        cdef double* value = <double*>cnp.PyArray_DATA(waiting)
        for k in range(self.count):
            s = self.series + k
            if s.n_buckets:
                memcpy(bucket, s.buckets, s.n_buckets * sizeof(Bucket))
            if s.n_waiting:
                memcpy(value, s.waiting, s.n_waiting * sizeof(double))
            bucket, value = bucket + s.n_buckets, value + s.n_waiting
        return np.asarray(header), buckets, waiting

    def merge(
        self, const double[:, ::1] header not None, const double[:, ::1] buckets not None,
        const double[::1] waiting not None, slots not None,
    ):
        """Add exported series to those in `slots`. Raises ValueError, and adds nothing, if they are impossible."""
        cdef const Py_ssize_t* slot = self.checked(slots, header.shape[0])
        cdef Py_ssize_t k, n_buckets, n_waiting, bucket = 0, value = 0
        cdef Scratch scratch
        cdef int status = OK
        check_export(header, buckets, waiting)
        memset(&scratch, 0, sizeof(Scratch))
        with nogil:
            for k in range(header.shape[0]):
                n_buckets, n_waiting = <Py_ssize_t>header[k, 0], <Py_ssize_t>header[k, 1]
                if n_buckets:
                    status |= add_buckets(
                        self.series + slot[k], <const Bucket*>&buckets[bucket, 0], n_buckets, header[k, 5], &scratch
                    )
                if n_waiting:
                    status |= feed(self.series + slot[k], &waiting[value], n_waiting, &scratch)
                self.series[slot[k]].missing += header[k, 2]
                self.series[slot[k]].infinite[0] += header[k, 3]
                self.series[slot[k]].infinite[1] += header[k, 4]
                bucket, value = bucket + n_buckets, value + n_waiting
            release(&scratch)
        if status != OK:
            raise MemoryError


cdef int add_buckets(Series* s, const Bucket* more, Py_ssize_t n, double grain, Scratch* scratch) noexcept nogil:
    cdef Py_ssize_t size = s.n_buckets + n
    if s.n_buckets == 0:
        s.grain = grain
        return store(s, more, n)
    cdef Bucket* items = room_for(scratch, size)
    if items == NULL:
        return NO_MEMORY
    merge_buckets(s.buckets, s.n_buckets, more, n, items)
    s.grain = min(s.grain, grain)
    return store(s, items, compress(items, size, BUCKETS, &s.grain, <double*>(items + size)))


cdef int check_export(const double[:, ::1] header, const double[:, ::1] buckets, const double[::1] waiting) except -1:
    cdef Py_ssize_t j, k, bucket = 0
    cdef double values = 0
    if header.shape[1] != HEADER:
        raise ValueError("A header has six numbers.")
    for k in range(header.shape[0]):
        for j in range(HEADER - 1):
            if not is_count(header[k, j]):
                raise ValueError(f"Series {k} has an impossible count.")
        if header[k, 0] > min(<Py_ssize_t>BUCKETS, buckets.shape[0] - bucket) or header[k, 1] > WAITING:
            raise ValueError(f"Series {k} is too large.")
        if not 0 <= header[k, 5] < INFINITY:
            raise ValueError(f"Series {k} has an impossible grain.")
        if header[k, 0]:
            check_buckets(buckets[bucket : bucket + <Py_ssize_t>header[k, 0]])
        bucket, values = bucket + <Py_ssize_t>header[k, 0], values + header[k, 1]
    if bucket != buckets.shape[0] or values != waiting.shape[0] or not np.isfinite(waiting).all():
        raise ValueError("The series do not match their headers.")
    return 0
